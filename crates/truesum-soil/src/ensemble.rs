//! Many worlds from one seed. World k depends only on the seed, on k and on its own parameters.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use truesum::workload::{self, Team, with_default_float_mode};
use truesum::{Cpu, Device, Progress, Result, vectorized};

use crate::Parameter::*;
use crate::layout::Scatter;
use crate::world::{check_carbon, check_device};
use crate::{Agents, Outcome, Parameters, World, gpu};

/// Below this many agents in all its worlds, the host is done with an ensemble before a GPU has started.
const WORTH_A_GPU: f64 = 2e7;
/// The agents of a batch of worlds, for each thread or on a GPU.
const CPU_BATCH_AGENTS: usize = 1 << 20;
const GPU_BATCH_AGENTS: usize = 1 << 27;
const MOST_IN_A_BATCH: usize = 1 << 16;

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

    /// How each of some worlds ends.
    pub fn outcomes(&self, worlds: Range<u64>, progress: &mut dyn Progress) -> Result<Vec<Outcome>> {
        let mut all = Vec::new();
        self.stream(worlds, &|_, _| {}, progress, |_, outcomes| {
            all.extend(outcomes);
            truesum::Result::Ok(())
        })?;
        Ok(all)
    }

    /// Runs worlds in batches, in memory that does not grow with their number. `vary` may change the
    /// parameters of each, given its number. `take` is given each batch's first number and its outcomes, in
    /// order.
    pub fn stream<E: From<truesum::Error>>(
        &self,
        worlds: Range<u64>,
        vary: Vary<'_>,
        progress: &mut dyn Progress,
        mut take: impl FnMut(u64, &[Outcome]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (mut first, whole) = (worlds.start, worlds.end.saturating_sub(worlds.start));
        let agents_at = |number| {
            self.scatters(&self.parameters_of(number, vary))
                .map(|(scatters, _)| (scatters[0].count + scatters[1].count) as usize + 64)
        };
        let by_work = || {
            Ok(if whole > 64 && whole as f64 * agents_at(first)? as f64 >= WORTH_A_GPU {
                Device::fastest()
            } else {
                Device::CPU
            })
        };
        let device = self.device.clone().map_or_else(by_work, truesum::Result::Ok)?;
        check_device(&device)?;
        let cpu = if let Device::Cpu(cpu) = device { cpu } else { Cpu::new() };
        let threads = cpu.threads_in_use()?;
        let is_hardware = device.gpu().is_some_and(|gpu| !gpu.info().software);
        while first < worlds.end {
            let agents = if is_hardware { GPU_BATCH_AGENTS } else { CPU_BATCH_AGENTS * threads };
            let batch = first
                ..worlds.end.min(
                    first.saturating_add((agents / agents_at(first)?).clamp(threads, MOST_IN_A_BATCH) as u64),
                );
            let mut waiting = || progress.report(first - worlds.start, whole);
            let outcomes = match device.gpu() {
                Some(gpu) => gpu::outcomes(gpu, self, batch.clone(), vary, &mut waiting)?,
                None => self.on_cpu(&cpu, batch.clone(), vary, &mut waiting)?,
            };
            take(first, &outcomes)?;
            first = batch.end;
            progress.report(first - worlds.start, whole)?;
        }
        Ok(())
    }

    /// One world may last for hours, so the caller's thread only waits, and can stop the others.
    fn on_cpu(
        &self,
        cpu: &Cpu,
        worlds: Range<u64>,
        vary: Vary<'_>,
        waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let (team, stopped, (send, results)) =
            (Team::for_work(cpu, usize::MAX)?, AtomicBool::new(false), mpsc::channel());
        let run = |number| {
            let mut goes_on = |_, _| {
                if stopped.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            Ok(self
                .varied_world(number, vary, cpu)?
                .follow(self.max_steps, &Device::Cpu(*cpu), &mut drop, &mut goes_on)?
                .0)
        };
        let task = ((worlds.end - worlds.start) as usize / (16 * team.threads())).clamp(1, 32);
        let tasks = worlds
            .clone()
            .step_by(task)
            .map(|first| first..worlds.end.min(first.saturating_add(task as u64)));
        std::thread::scope(|scope| {
            let (team, run) = (&team, &run);
            scope.spawn(move || {
                send.send(team.map(tasks, |worlds| worlds.map(run).collect::<Result<Vec<_>>>()))
            });
            loop {
                match results.recv_timeout(Duration::from_millis(100)) {
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        waiting().inspect_err(|_| stopped.store(true, Ordering::Relaxed))?
                    }
                    done => {
                        return Ok(done
                            .unwrap_or_default()
                            .into_iter()
                            .collect::<Result<Vec<_>>>()?
                            .concat());
                    }
                }
            }
        })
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
    /// carbon comes to. Of agents that are given, only the count and the width are told.
    pub(crate) fn scatters(&self, parameters: &Parameters) -> Result<([Scatter; 2], [u64; 2])> {
        parameters.check()?;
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
            };
            match self.given()[kind] {
                Some(agents) => (
                    Scatter { count: agents.len() as u32, width: agents.extent, ..scatter },
                    agents.total.into(),
                ),
                None => (scatter, u128::from(scatter.carbon) * u128::from(scatter.count)),
            }
        });
        check_carbon(parameters, biomass, stock)?;
        Ok(([colonies, deposits], [biomass as u64, stock as u64]))
    }

    pub(crate) fn varied_world(&self, number: u64, vary: Vary<'_>, cpu: &Cpu) -> Result<World> {
        let (parameters, level) = (self.parameters_of(number, vary), workload::level(cpu)?);
        let (scatters, _) = self.scatters(&parameters)?;
        let made = |kind: usize| {
            with_default_float_mode(|| {
                vectorized!(level, scatters[kind].agents(self.seed, number, kind as u32))
            })
        };
        let [colonies, deposits] =
            [0, 1].map(|kind| self.given()[kind].map_or_else(|| made(kind), Agents::clone));
        Ok(World { colonies, deposits, parameters })
    }
}
