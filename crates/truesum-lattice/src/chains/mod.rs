//! Markov chains of binary boards: sampled at one temperature, or annealed until they obey the rules.

mod count;
mod cpu;
mod gpu;
mod graph;

use bytemuck::{Pod, Zeroable};
use count::Sizes;
pub use gpu::kernel_source;
use graph::Graph;
use truesum::driver::Api;
use truesum::workload::{self, Team, try_filled};
use truesum::{Array, Cpu, DType, Device, Progress, Result, refuse};
use truesum_math::random::{philox, uniform};

use crate::schedule::{default_device, segments};
use crate::{Energy, Model, Record};

/// Philox's counter is (quad of sites, sweep, chain, one of these).
const START_STREAM: u32 = 2;
const FLIP_STREAM: u32 = 3;
const TRADE_STREAM: u32 = 4;
const PARTNER_STREAM: u32 = 5;
const REPAIR_STREAM: u32 = 6;

/// With a count each chain has one thread, so a GPU gains only from this many.
const COUNTED_CHAINS_FOR_A_GPU: u32 = 4096;

/// The chains to run. Chain k depends only on the model, the seed, the sweeps and k.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Chains {
    /// How many: each gives one board. One by default.
    pub count: u32,
    /// How many times each free cell is visited. 1,000 by default.
    pub sweeps: u32,
    /// Zero by default.
    pub seed: u64,
    /// How many times to record the energy, from the start to the end. Each reads the boards back.
    pub records: u32,
    /// By default the fastest for the work.
    pub device: Option<Device>,
}

impl Default for Chains {
    fn default() -> Chains {
        Chains { count: 1, sweeps: 1000, seed: 0, records: 0, device: None }
    }
}

/// The last boards of some chains.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sampled {
    /// u8 of 0 and 1, on the host, with the shape (chain, row, column).
    pub boards: Array,
    /// What was recorded.
    pub history: Vec<Record>,
}

/// Annealed boards.
#[derive(Debug)]
#[non_exhaustive]
pub struct Solved {
    /// u8 of 0 and 1, on the host, with the shape (board, row, column).
    pub boards: Array,
    /// For each, whether the pins hold, and the mirrors, count and center where their weight is positive.
    pub valid: Vec<bool>,
    /// Why no board can be valid, if so. The boards then come as near as they can.
    pub unmet: Option<String>,
    /// What was recorded.
    pub history: Vec<Record>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rules {
    seed: u64,
    count_weight: f32,
    /// The target, less its whole part.
    count_fraction: f32,
}

/// Bundles of `lanes` chains, each by spin and then by lane.
struct Spins {
    lanes: usize,
    values: Vec<i8>,
    /// Each chain's count, less the whole part of the target.
    excess: Vec<i32>,
}

impl Spins {
    /// Each site is on with the chance `share`.
    fn random(
        team: &Team,
        graph: &Graph,
        (seed, share, target): (u64, f32, f64),
        lanes: usize,
        chains: usize,
    ) -> Result<Spins> {
        let (chains, len) = (chains.next_multiple_of(lanes), graph.held.len());
        let mut spins = Spins {
            lanes,
            values: try_filled(0, chains * len)?,
            excess: try_filled(graph.held_on as i32 - target as i32, chains)?,
        };
        team.map(
            spins.values.chunks_mut(lanes * len).zip(spins.excess.chunks_mut(lanes)).enumerate(),
            |(bundle, (values, excess))| {
                values.chunks_mut(lanes).zip(&graph.held).for_each(|(spins, &held)| spins.fill(held));
                for (lane, (sites, quad)) in
                    (0..lanes).flat_map(|lane| graph.sites.chunks(4).zip(0..).map(move |quad| (lane, quad)))
                {
                    let words = philox(seed, [quad, 0, (bundle * lanes + lane) as u32, START_STREAM]);
                    for (site, is_on) in sites
                        .iter()
                        .zip(words.map(|word| uniform(word) < share))
                        .filter(|(site, _)| site.size > 0)
                    {
                        values[site.cell as usize * lanes + lane] = if is_on { -1 } else { 1 };
                        excess[lane] += site.size * i32::from(is_on);
                    }
                }
            },
        );
        Ok(spins)
    }
}

/// One run of chains.
#[derive(Clone, Copy)]
struct Run<'a> {
    model: &'a Model,
    graph: &'a Graph,
    chains: &'a Chains,
    count_weight: f64,
    temperature: &'a dyn Fn(u32) -> f64,
    /// The free cells to turn on in the end, if that is a rule.
    repair: Option<(&'a Sizes, usize)>,
}

impl Run<'_> {
    fn boards(&self, team: &Team, spins: &Spins, is_last: bool) -> Result<Array> {
        let (Run { model, graph, repair, .. }, seed, len) = (*self, self.chains.seed, self.graph.held.len());
        let mut boards = workload::allocate(
            DType::U8,
            &[self.chains.count as usize, model.rows, model.columns],
            &Device::CPU,
        )?;
        team.map(
            workload::elements_mut::<u8>(&mut boards).chunks_mut(spins.lanes * model.cells()).enumerate(),
            |(bundle, boards)| {
                for (lane, board) in boards.chunks_mut(model.cells()).enumerate() {
                    let (chain, values) =
                        (bundle * spins.lanes + lane, &spins.values[bundle * spins.lanes * len + lane..]);
                    let mut own: Vec<_> =
                        values.iter().step_by(spins.lanes).take(len).map(|&spin| [spin]).collect();
                    if let Some((sizes, cells)) = repair.filter(|_| is_last) {
                        sizes.repair(graph, &mut own, cells, (seed, chain as u32));
                    }
                    board
                        .iter_mut()
                        .zip(&graph.owners)
                        .for_each(|(cell, &owner)| *cell = u8::from(own[owner as usize][0] < 0));
                }
            },
        );
        Ok(boards)
    }

    fn device(&self) -> Result<Device> {
        let Chains { count, sweeps, ref device, .. } = *self.chains;
        let is_serial = self.count_weight != 0.0 && count < COUNTED_CHAINS_FOR_A_GPU;
        let updates = if is_serial {
            0.0
        } else {
            self.graph.sites.len() as f64 * f64::from(count) * f64::from(sweeps)
        };
        let device = device.clone().unwrap_or_else(|| default_device(updates));
        if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
            refuse!(
                Unsupported,
                "solve and sample need the same floats on every device, which {device} does not promise; use cpu, cuda or opencl"
            );
        } else if count == 0 {
            refuse!(Invalid, "there must be at least one board or chain");
        }
        Ok(device)
    }

    fn run(&self, progress: &mut dyn Progress) -> Result<Sampled> {
        let (Run { model, graph, chains, .. }, device, target) =
            (*self, self.device()?, self.model.terms.count_target);
        let (count, host) =
            (chains.count as usize, if let Device::Cpu(cpu) = device { cpu } else { Cpu::new() });
        let rules = Rules {
            seed: chains.seed,
            count_weight: self.count_weight as f32,
            count_fraction: target.fract() as f32,
        };
        let on_host = if count >= cpu::LANES / 2 * host.threads_in_use()? { cpu::LANES } else { 1 };
        let lanes = device.gpu().map_or(on_host, |gpu| gpu::lanes(gpu, graph, &rules, count));
        let free: i32 = graph.sites.iter().map(|site| site.size).sum();
        let share = if self.count_weight > 0.0 {
            (target - graph.held_on as f64) / f64::from(free.max(1))
        } else {
            0.5
        };
        let team = Team::for_work(&host, 16 * count * model.cells())?;
        let mut spins = Spins::random(&team, graph, (chains.seed, share as f32, target), lanes, count)?;
        let resident = device.gpu().map(|gpu| gpu::Resident::new(gpu, graph, &rules, &spins)).transpose()?;

        // A GPU takes as long over a few chains as over many.
        let is_hardware = device.gpu().is_some_and(|gpu| !gpu.info().software);
        let (abreast, updates) = if is_hardware {
            (count.max(if self.count_weight == 0.0 { 32 } else { 1 << 14 }), 1 << 31)
        } else {
            (count, 1 << 26)
        };
        let (mut history, mut last) = (Vec::new(), None);
        for (sweeps, is_recorded) in
            segments(chains.sweeps, chains.records, abreast * graph.sites.len(), updates)
        {
            let temperatures: Vec<_> = sweeps.clone().map(|sweep| (self.temperature)(sweep) as f32).collect();
            match &resident {
                Some(resident) => resident.sweep(sweeps.start, &temperatures)?,
                None => cpu::sweep(&host, graph, &rules, &mut spins, sweeps.start, &temperatures)?,
            }
            if is_recorded || sweeps.end == chains.sweeps {
                resident.iter().try_for_each(|resident| resident.read(&mut spins))?;
                let boards = last.insert(self.boards(&team, &spins, sweeps.end == chains.sweeps)?);
                if is_recorded {
                    history.push(Record {
                        step: sweeps.end,
                        energy: Energy::mean(&model.energy(&*boards, Some(&host.into()))?),
                    });
                }
            }
            progress.report(sweeps.end.into(), chains.sweeps.into())?;
        }
        Ok(Sampled { boards: last.map_or_else(|| self.boards(&team, &spins, true), Ok)?, history })
    }
}

impl Model {
    /// Binary boards from the distribution exp(-E / temperature), after some sweeps from a random start.
    pub fn sample(&self, temperature: f64, chains: &Chains, progress: &mut dyn Progress) -> Result<Sampled> {
        if !(1e-20..=1e20).contains(&temperature) {
            refuse!(Invalid, "the temperature must be positive, from 1e-20 to 1e20, not {temperature}");
        }
        let (graph, count_weight) = (&Graph::new(self, false)?, self.terms.count_weight);
        Run { model: self, graph, chains, count_weight, temperature: &|_| temperature, repair: None }
            .run(progress)
    }

    /// Binary boards that obey the rules, with the other terms annealed to a low energy.
    ///
    /// Mirrors and the center are built into the moves. The count is a stiff term while annealing, and is then
    /// made exact by the fewest flips. So every board is valid if any can be.
    pub fn solve(&self, chains: &Chains, progress: &mut dyn Progress) -> Result<Solved> {
        let (graph, terms) = (Graph::new(self, true)?, &self.terms);
        let (sizes, wanted) = (Sizes::of(&graph), terms.count_target - graph.held_on as f64);
        let repair = (terms.count_weight > 0.0).then(|| (&sizes, sizes.nearest(wanted)));
        let unmet = repair.filter(|&(_, cells)| cells as f64 != wanted).map(|(_, cells)| {
            format!(
                "no board has {} cells on and keeps its mirrors, pins and center; the nearest count is {}",
                terms.count_target,
                cells + graph.held_on
            )
        });

        let most_cost = |site: &graph::Site| {
            f64::from(site.bias.abs() + 4.0 * site.coupling.abs() + 3.0 * graph.symmetry.abs())
        };
        let scale = Some(graph.sites.iter().map(most_cost).fold(0.0, f64::max))
            .filter(|&scale| scale > 1e-20)
            .unwrap_or(1.0);
        let largest = graph.sites.iter().map(|site| f64::from(site.size)).fold(1.0, f64::max);
        let count_weight =
            if repair.is_some() { scale / (4.0 * largest * largest) } else { terms.count_weight };
        // From twice the Ising transition down by a factor of 60, and then a quench.
        let temperature = |sweep: u32| match f64::from(sweep + 1) / f64::from(chains.sweeps) / 0.95 {
            share if share < 1.0 => 0.6 * scale * truesum_math::exp(-4.1 * share),
            _ => 1e-6 * scale,
        };
        let Sampled { boards, history } =
            Run { model: self, graph: &graph, chains, count_weight, temperature: &temperature, repair }
                .run(progress)?;
        let valid = boards.as_slice()?.chunks(self.cells()).map(|board| self.is_valid(board)).collect();
        Ok(Solved { boards, valid, unmet: graph.unmet.clone().or(unmet), history })
    }

    fn is_valid(&self, board: &[u8]) -> bool {
        let (terms, mut cells) = (&self.terms, 0..self.cells());
        let is_mirrored = |cell| {
            terms.symmetry_weight <= 0.0
                || terms.mirrors.iter().all(|&mirror| board[self.image(mirror, cell)] == board[cell])
        };
        cells.all(|cell| is_mirrored(cell) && self.pin(cell).is_none_or(|pin| pin == f32::from(board[cell])))
            && (terms.count_weight <= 0.0
                || board.iter().map(|&cell| f64::from(cell)).sum::<f64>() == terms.count_target)
            && (terms.center_weight <= 0.0 || f64::from(board[self.center()]) == terms.center_target)
    }
}
