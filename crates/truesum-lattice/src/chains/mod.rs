//! Markov chains of binary boards: sampled at one temperature, or annealed until they obey the rules.

mod count;
mod cpu;
mod gpu;
mod graph;
mod run;

use bytemuck::{Pod, Zeroable};
use count::Sizes;
pub use gpu::kernel_source;
use graph::Graph;
use run::{Run, Spins};
use truesum::{Array, Device, Progress, Result, refuse};

use crate::{Model, Record};

/// Philox's counter is (quad of sites, sweep, chain, one of these).
const START_STREAM: u32 = 2;
const FLIP_STREAM: u32 = 3;
const TRADE_STREAM: u32 = 4;
const PARTNER_STREAM: u32 = 5;
const REPAIR_STREAM: u32 = 6;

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

impl Model {
    /// Binary boards from the distribution exp(-E / temperature), after some sweeps from a random start.
    pub fn sample(&self, temperature: f64, chains: &Chains, progress: &mut dyn Progress) -> Result<Sampled> {
        if !(1e-20..=1e20).contains(&temperature) {
            refuse!(Invalid, "the temperature must be positive, from 1e-20 to 1e20, not {temperature:?}");
        }
        self.check_room(chains)?;
        let (graph, count_weight) = (&Graph::new(self, false)?, self.terms.count_weight);
        Run { model: self, graph, chains, count_weight, temperature: &|_| temperature, repair: None }
            .run(progress)
    }

    /// Binary boards that obey the rules, with the other terms annealed to a low energy.
    ///
    /// Mirrors and the center are built into the moves. The count is a stiff term while annealing, and is
    /// then made exact by the fewest flips. So every board is valid if any can be.
    pub fn solve(&self, chains: &Chains, progress: &mut dyn Progress) -> Result<Solved> {
        self.check_room(chains)?;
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

    /// Asks once for all that a run will allocate, so that one too large is refused before any work.
    fn check_room(&self, chains: &Chains) -> Result<()> {
        let bytes = self.cells() * (3 * size_of::<graph::Site>() + 2 * chains.count as usize);
        if Vec::<u8>::new().try_reserve_exact(bytes).is_err() {
            refuse!(
                Resources,
                "{} boards of {} x {} need about {bytes} bytes, which could not be allocated",
                chains.count,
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
