//! Markov chains of binary boards: sampled at one temperature, measured at many, or annealed until they obey the
//! rules.

mod count;
mod cpu;
mod gpu;
mod graph;
mod measure;
mod pairs;
mod run;
mod spins;
mod watch;

use bytemuck::{Pod, Zeroable};
use count::Sizes;
use graph::Graph;
pub use measure::{Estimate, Measure, Measured};
use run::Run;
use spins::{Spins, Start};
use truesum::driver::{Api, Source};
use truesum::{Array, Device, Progress, Result, View, refuse};
use watch::Watch;

use crate::schedule::default_device;
use crate::{Model, Record};

/// With a count each chain has one thread, so a GPU gains only from this many.
const COUNTED_CHAINS_FOR_A_GPU: usize = 4096;

/// Philox's counter is (quad of sites, sweep, chain, one of these).
const START_STREAM: u32 = 2;
const FLIP_STREAM: u32 = 3;
const TRADE_STREAM: u32 = 4;
const PARTNER_STREAM: u32 = 5;
const REPAIR_STREAM: u32 = 6;
const BOND_STREAM: u32 = 7;
const CLUSTER_STREAM: u32 = 8;
/// For making one seed from another.
const SEED_STREAM: u32 = 9;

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
    /// What to warn of, if the chains disagree, so that their boards are not yet from the distribution.
    pub disagreement: Option<String>,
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

impl Rules {
    /// Chains that go on from boards draw other numbers than those that led to them.
    fn new(model: &Model, count_weight: f64, seed: u64, start: Option<&Start>) -> Rules {
        let seed = start.map_or(seed, |start| start.mixed_into(seed));
        Rules {
            seed,
            count_weight: count_weight as f32,
            count_fraction: model.terms.count_target.fract() as f32,
        }
    }
}

pub fn kernel_sources() -> impl Iterator<Item = Source> {
    [true, false]
        .into_iter()
        .flat_map(|is_counted| [gpu::kernel_source, measure::kernel_source].map(|of| of(is_counted)))
}

fn check_temperature(temperature: f64) -> Result<()> {
    if !(1e-20..=1e20).contains(&temperature) {
        refuse!(Invalid, "the temperature must be positive, from 1e-20 to 1e20, not {temperature:?}");
    }
    Ok(())
}

fn device_for(
    chosen: Option<&Device>,
    graph: &Graph,
    count_weight: f64,
    chains: usize,
    sweeps: u32,
) -> Result<Device> {
    let is_serial = count_weight != 0.0 && chains < COUNTED_CHAINS_FOR_A_GPU;
    let updates = if is_serial { 0.0 } else { graph.sites.len() as f64 * chains as f64 * f64::from(sweeps) };
    let device = chosen.cloned().unwrap_or_else(|| default_device(updates));
    if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
        refuse!(
            Unsupported,
            "solve, sample and measure need the same floats on every device, which {device} does not promise; use cpu, cuda or opencl"
        );
    } else if chains == 0 {
        refuse!(Invalid, "there must be at least one board or chain, not 0");
    }
    Ok(device)
}

impl Model {
    /// Binary boards from the distribution exp(-E / temperature), after some sweeps from a random start.
    pub fn sample(&self, temperature: f64, chains: &Chains, progress: &mut dyn Progress) -> Result<Sampled> {
        self.sample_chains(None, temperature, chains, progress)
    }

    /// The same, going on from binary boards: one for all the chains, or one for each.
    pub fn sample_from<'v>(
        &self,
        start: impl Into<View<'v>>,
        temperature: f64,
        chains: &Chains,
        progress: &mut dyn Progress,
    ) -> Result<Sampled> {
        self.sample_chains(
            Some(&Start::new(self, &start.into(), chains.count)?),
            temperature,
            chains,
            progress,
        )
    }

    fn sample_chains(
        &self,
        start: Option<&Start>,
        temperature: f64,
        chains: &Chains,
        progress: &mut dyn Progress,
    ) -> Result<Sampled> {
        check_temperature(temperature)?;
        self.check_room(chains.count.into(), 2)?;
        let (graph, count_weight) = (&Graph::new(self, false)?, self.terms.count_weight);
        Run { model: self, graph, chains, count_weight, temperature: &|_| temperature, start, repair: None }
            .run(Watch::new(self, chains), progress)
    }

    /// Binary boards that obey the rules, with the other terms annealed to a low energy.
    ///
    /// Mirrors and the center are built into the moves. The count is a stiff term while annealing, and is
    /// then made exact by the fewest flips. So every board is valid if any can be.
    pub fn solve(&self, chains: &Chains, progress: &mut dyn Progress) -> Result<Solved> {
        self.check_room(chains.count.into(), 2)?;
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

        let images = self.images(0).count().max(3) as f32;
        let most_cost = |site: &graph::Site| {
            f64::from(site.bias.abs() + 4.0 * site.coupling.abs() + images * graph.symmetry.abs())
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
        let Sampled { boards, history, .. } = Run {
            model: self,
            graph: &graph,
            chains,
            count_weight,
            temperature: &temperature,
            start: None,
            repair,
        }
        .run(None, progress)?;
        let valid = boards.as_slice()?.chunks(self.cells()).map(|board| self.is_valid(board)).collect();
        Ok(Solved { boards, valid, unmet: graph.unmet.clone().or(unmet), history })
    }

    /// Asks once for all that a run will allocate, so that one too large is refused before any work.
    fn check_room(&self, chains: u64, bytes_per_spin: u64) -> Result<()> {
        let per_cell =
            chains.saturating_mul(bytes_per_spin).saturating_add(3 * size_of::<graph::Site>() as u64);
        let bytes = self.cells().saturating_mul(per_cell as usize);
        if Vec::<u8>::new().try_reserve_exact(bytes).is_err() {
            refuse!(
                Resources,
                "{chains} boards of {} x {} need about {bytes} bytes, which could not be allocated",
                self.rows,
                self.columns
            );
        }
        Ok(())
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
