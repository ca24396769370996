//! Many worlds from one seed. World k depends only on the seed, on its layout, which is k unless it is
//! paired, and on its own parameters.

use truesum::{Cpu, Device, Result, refuse};
use truesum_simd::{vectorized, with_default_float_mode};

use crate::Parameter::*;
use crate::layout::Scatter;
use crate::world::check_carbon;
use crate::{Agents, Parameters, World};

/// Which worlds have the same random places. Of two that differ in their number of agents, the smaller has the first
/// of the larger's; another width or depth stretches them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layouts {
    /// World k has layout k.
    #[default]
    Own,
    /// It has layout k modulo this, so that a sweep with this many replicates is paired.
    Repeating(u64),
    /// The layout of each world from the first that is named.
    Listed(u64, Vec<u64>),
}

impl Layouts {
    /// The layout of the world with this number.
    pub(crate) fn of(&self, world: u64) -> Result<u64> {
        let layout = match self {
            Layouts::Own => Some(world),
            Layouts::Repeating(period) => world.checked_rem(*period),
            Layouts::Listed(first, all) => {
                world.checked_sub(*first).and_then(|at| all.get(at as usize).copied())
            }
        };
        let Some(layout) = layout else { refuse!(Invalid, "no layout is given for world {world}") };
        Ok(layout)
    }
}

/// A family of worlds. By default they are reference worlds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Ensemble {
    /// What each world has, unless it is varied.
    pub parameters: Parameters,
    /// The same colonies for every world, in place of random ones.
    pub colonies: Option<Agents>,
    /// Likewise the deposits.
    pub deposits: Option<Agents>,
    /// Fixes every world.
    pub seed: u64,
    /// By default each world has its own.
    pub layouts: Layouts,
    /// Where a run is cut off, if anywhere.
    pub max_steps: Option<u64>,
    /// By default the fastest for the work.
    pub device: Option<Device>,
}

/// Changes the parameters for the world with this number.
pub(crate) type Vary<'a> = &'a (dyn Fn(u64, &mut Parameters) + Sync);

impl Ensemble {
    /// The world with this number.
    pub fn world(&self, number: u64) -> Result<World> {
        self.varied_world(number, &|_, _| {}, &Cpu::new())
    }

    pub(crate) fn parameters_of(&self, number: u64, vary: Vary<'_>) -> Parameters {
        let mut parameters = self.parameters;
        vary(number, &mut parameters);
        parameters
    }

    pub(crate) fn given(&self) -> [Option<&Agents>; 2] {
        [self.colonies.as_ref(), self.deposits.as_ref()]
    }

    /// Checks a world's parameters, and says how its colonies and its deposits are made, and what each kind's
    /// carbon comes to. Of agents that are given, only the count and the extents are told.
    pub(crate) fn scatters(&self, parameters: &Parameters) -> Result<([Scatter; 2], [u64; 2])> {
        parameters.check()?;
        self.deposits.iter().try_for_each(Agents::check_are_deposits)?;
        let names = [
            [Colonies, ColonyCarbon, ColonyClusters, ColonySpread],
            [Deposits, DepositCarbon, DepositClusters, DepositSpread],
        ];
        let [(colonies, biomass), (deposits, stock)] = [0, 1].map(|kind| {
            let [count, carbon, clusters, spread] = names[kind].map(|name| parameters[name]);
            let scatter = Scatter {
                carbon: carbon as u64,
                count: count as u32,
                clusters: clusters as u32,
                spread: spread as f32,
                width: parameters[Width] as f32,
                depth: parameters[Depth] as f32,
                padding: 0,
            };
            match self.given()[kind] {
                Some(agents) => (
                    Scatter {
                        count: agents.len() as u32,
                        width: agents.extent,
                        depth: agents.deepest,
                        ..scatter
                    },
                    agents.total.into(),
                ),
                None => (scatter, u128::from(scatter.carbon) * u128::from(scatter.count)),
            }
        });
        check_carbon(parameters, biomass, stock)?;
        Ok(([colonies, deposits], [biomass as u64, stock as u64]))
    }

    pub(crate) fn varied_world(&self, number: u64, vary: Vary<'_>, cpu: &Cpu) -> Result<World> {
        let (parameters, level) = (self.parameters_of(number, vary), cpu.level()?);
        let ((scatters, _), layout) = (self.scatters(&parameters)?, self.layouts.of(number)?);
        let made = |kind: usize| {
            with_default_float_mode(|| {
                vectorized!(level, scatters[kind].agents(self.seed, layout, kind as u32))
            })
        };
        let [colonies, deposits] =
            [0, 1].map(|kind| self.given()[kind].map_or_else(|| made(kind), Agents::clone));
        Ok(World { colonies, deposits, parameters })
    }
}
