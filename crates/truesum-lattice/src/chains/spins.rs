//! The state of chains, and where it starts: at random, or from a user's boards.

use truesum::{DType, Device, Result, View, refuse};
use truesum_exact::try_filled;
use truesum_math::random::{philox, uniform};
use truesum_simd::Threads;

use super::graph::Graph;
use super::{Rules, SEED_STREAM, START_STREAM};
use crate::Model;

/// Another seed, which depends on this one and on a word.
pub fn mixed(seed: u64, word: u64) -> u64 {
    let [low, high, ..] = philox(seed, [word as u32, (word >> 32) as u32, 0, SEED_STREAM]);
    u64::from(high) << 32 | u64::from(low)
}

/// Whether each cell is on, for one board or for one a chain.
pub struct Start(Vec<bool>);

impl Start {
    pub fn new(model: &Model, boards: &View<'_>, chains: u32) -> Result<Start> {
        let boards = model.batch(boards)?;
        let (count, cells) = (boards.shape()[0], boards.cast(DType::F64, &Device::CPU)?);
        if count == 0 || (count != 1 && count != chains as usize) {
            refuse!(
                Invalid,
                "there are {count} boards to start {chains} chains from; give one, or one for each"
            );
        }
        let is_on = |(at, &value): (usize, &f64)| {
            let (board, cell) = (at / model.cells(), at % model.cells());
            let rule = match model.pin(cell) {
                _ if value != 0.0 && value != 1.0 => "a chain starts from cells of 0 or 1".into(),
                Some(pin) if f64::from(pin) != value => format!("that cell is pinned at {pin}"),
                _ => return Ok(value == 1.0),
            };
            refuse!(Invalid, "board {board} is {value:?} at {}; {rule}", model.place(cell))
        };
        cells.as_slice()?.iter().enumerate().map(is_on).collect::<Result<_>>().map(Start)
    }

    /// Whether any two of its boards differ.
    pub fn is_varied(&self, model: &Model) -> bool {
        self.0.chunks(model.cells()).any(|board| !self.0.starts_with(board))
    }

    /// With the same numbers again, a chain would forget its start and end on the very board that it began from.
    pub fn mixed_into(&self, seed: u64) -> u64 {
        let word = |cells: &[bool]| cells.iter().fold(0, |word, &is_on| word << 1 | u64::from(is_on));
        self.0.chunks(64).map(word).fold(seed, mixed)
    }
}

/// Where chains begin.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Boards(&'a Start),
    /// Each site is on at random, as often as any count asks.
    Random,
    /// Of every four chains, one is so, and the others are empty, full and half full. Chains that cannot cross between those phases
    /// then show it by disagreeing.
    Dispersed,
}

/// Bundles of `lanes` chains, each by spin and then by lane.
pub struct Spins {
    pub lanes: usize,
    pub values: Vec<i8>,
    /// Each chain's count, less the whole part of the target.
    pub excess: Vec<i32>,
}

impl Spins {
    pub fn new(
        threads: &Threads,
        (model, graph): (&Model, &Graph),
        rules: &Rules,
        origin: Origin<'_>,
        lanes: usize,
        chains: usize,
    ) -> Result<Spins> {
        let (chains, len, target) =
            (chains.next_multiple_of(lanes), graph.held.len(), model.terms.count_target);
        let free: i32 = graph.sites.iter().map(|site| site.size).sum();
        let wanted = (target - graph.held_on as f64) / f64::from(free.max(1));
        let share = if model.terms.count_weight > 0.0 { wanted as f32 } else { 0.5 };
        let mut spins = Spins {
            lanes,
            values: try_filled(0, chains * len)?,
            excess: try_filled(graph.held_on as i32 - target as i32, chains)?,
        };
        let bundles = spins.values.chunks_mut(lanes * len).zip(spins.excess.chunks_mut(lanes));
        threads.map(bundles.enumerate(), |(bundle, (values, excess))| {
            values.chunks_mut(lanes).zip(&graph.held).for_each(|(spins, &held)| spins.fill(held));
            for (lane, chain) in (bundle * lanes..).take(lanes).enumerate() {
                let (board, share) = match origin {
                    Origin::Boards(Start(cells)) => {
                        (Some(&cells[chain * model.cells() % cells.len()..]), share)
                    }
                    Origin::Random => (None, share),
                    Origin::Dispersed => (None, [share, 0.0, 1.0, 0.5][chain % 4]),
                };
                for (sites, quad) in graph.sites.chunks(4).zip(0..) {
                    let words = philox(rules.seed, [quad, 0, chain as u32, START_STREAM]);
                    for (site, word) in sites.iter().zip(words).filter(|(site, _)| site.size > 0) {
                        let is_on = board.map_or(uniform(word) < share, |board| board[site.cell as usize]);
                        values[site.cell as usize * lanes + lane] = if is_on { -1 } else { 1 };
                        excess[lane] += site.size * i32::from(is_on);
                    }
                }
            }
        });
        Ok(spins)
    }

    /// One chain's spins, as a bundle of its own.
    pub fn of_chain(&self, chain: usize) -> Vec<[i8; 1]> {
        let len = self.values.len() / self.excess.len();
        let values = &self.values[(chain - chain % self.lanes) * len + chain % self.lanes..];
        values.iter().step_by(self.lanes).take(len).map(|&spin| [spin]).collect()
    }
}
