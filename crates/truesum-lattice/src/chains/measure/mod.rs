//! Observables along chains, with errors. A round is some sweeps, a move of whole clusters, and a reading.

mod clusters;
mod cpu;
mod estimates;
mod gpu;
mod measured;

use bytemuck::{Pod, Zeroable};
pub use estimates::Estimate;
use estimates::{Block, Blocks};
pub use gpu::kernel_source;
pub use measured::Measured;
use truesum::{Device, Progress, Result, View, refuse};
use truesum_exact::try_filled;
use truesum_simd::Threads;

use super::graph::Graph;
use super::pairs::Pairs;
use super::spins::{Origin, Spins, Start, mixed};
use super::{Rules, check_temperature, device_for};
use crate::Model;
use crate::schedule::segments;

/// A move of clusters takes about as long as this many sweeps, less one.
const SWEEPS_PER_ROUND: u32 = 4;
const LEAST_READINGS: u32 = 8;
/// However long a chain is, its readings are kept as at most this many blocks.
const MOST_BLOCKS: u32 = 128;
const MOST_TEMPERATURES: usize = 1 << 16;

/// How to measure. A temperature's row depends only on it, the model and these.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Measure {
    /// At each temperature. 16 by default.
    pub chains: u32,
    /// Of each chain, with the warm-up. 2,000 by default.
    pub sweeps: u32,
    /// The first sweeps, which are not measured. By default a fifth of them.
    pub warm_up: Option<u32>,
    /// Zero by default.
    pub seed: u64,
    /// By default the fastest for the work.
    pub device: Option<Device>,
}

impl Default for Measure {
    fn default() -> Measure {
        Measure { chains: 16, sweeps: 2000, warm_up: None, seed: 0, device: None }
    }
}

/// What the chains at one temperature share. The twin is in `kernels/measure.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bath {
    rules: Rules,
    temperature: f32,
    /// A pair of each kind is bound if its random word is below its limit, and its cells are as its weight prefers.
    limits: [u32; 2],
    /// A bit for each kind that prefers unlike cells.
    prefers_unlike: u32,
}

impl Bath {
    /// Each temperature has random numbers of its own, so that the errors of two rows are independent.
    fn new(pairs: &Pairs<'_>, rules: Rules, temperature: f64) -> Bath {
        let chance = |weight: f64| 1.0 - truesum_math::exp(-weight.abs() / temperature);
        Bath {
            rules: Rules { seed: mixed(rules.seed, (temperature as f32).to_bits().into()), ..rules },
            temperature: temperature as f32,
            limits: pairs.weights.map(|weight| (chance(weight) * 4_294_967_296.0) as u32),
            prefers_unlike: u32::from(pairs.weights[0] < 0.0) | u32::from(pairs.weights[1] < 0.0) << 1,
        }
    }
}

/// All the chains of one call.
struct Study<'a> {
    graph: Graph,
    pairs: Pairs<'a>,
    baths: Vec<Bath>,
    /// At each temperature.
    chains: usize,
}

impl Study<'_> {
    /// A count joins every cell to every other, so that no cluster can move alone.
    fn is_counted(&self) -> bool {
        self.baths[0].rules.count_weight != 0.0
    }
}

impl Model {
    /// The energy, magnetization, heat capacity and susceptibility at each temperature, with their errors.
    pub fn measure(
        &self,
        temperatures: &[f64],
        settings: &Measure,
        progress: &mut dyn Progress,
    ) -> Result<Vec<Measured>> {
        self.measure_chains(None, temperatures, settings, progress)
    }

    /// The same, going on from binary boards: one for all the chains, or one for each.
    pub fn measure_from<'v>(
        &self,
        start: impl Into<View<'v>>,
        temperatures: &[f64],
        settings: &Measure,
        progress: &mut dyn Progress,
    ) -> Result<Vec<Measured>> {
        self.measure_chains(
            Some(&Start::new(self, &start.into(), settings.chains)?),
            temperatures,
            settings,
            progress,
        )
    }

    fn measure_chains(
        &self,
        start: Option<&Start>,
        temperatures: &[f64],
        settings: &Measure,
        progress: &mut dyn Progress,
    ) -> Result<Vec<Measured>> {
        let (sweeps, warm_up) = (settings.sweeps, settings.warm_up.unwrap_or(settings.sweeps / 5));
        let rounds = sweeps.div_ceil(SWEEPS_PER_ROUND);
        let readings = rounds.saturating_sub(warm_up.div_ceil(SWEEPS_PER_ROUND));
        temperatures.iter().try_for_each(|&temperature| check_temperature(temperature))?;
        if !(1..=MOST_TEMPERATURES).contains(&temperatures.len()) {
            refuse!(Invalid, "there must be from 1 to 2^16 temperatures, not {}", temperatures.len());
        } else if readings < LEAST_READINGS {
            let least = LEAST_READINGS * SWEEPS_PER_ROUND;
            refuse!(
                Invalid,
                "{sweeps} sweeps with a warm-up of {warm_up} are too few; at least {least} must be left to measure"
            );
        }
        let (chains, all_chains) = (settings.chains as usize, settings.chains as usize * temperatures.len());
        self.check_room(all_chains as u64, 2)?;
        // What does not fill a block lengthens the warm-up.
        let block_len = readings.div_ceil(MOST_BLOCKS);
        let (blocks, first_read) =
            ((readings / block_len) as usize, rounds - readings / block_len * block_len);
        let mut kept = try_filled([Block::zeroed(); 2], all_chains * blocks)?;

        let (pairs, rules) =
            (Pairs::new(self), Rules::new(self, self.terms.count_weight, settings.seed, start));
        let baths = temperatures.iter().map(|&temperature| Bath::new(&pairs, rules, temperature)).collect();
        let study = Study { graph: Graph::new(self, false)?, pairs, baths, chains };
        let device =
            device_for(settings.device.as_ref(), &study.graph, self.terms.count_weight, all_chains, sweeps)?;
        let threads =
            Threads::for_work(&device.host(), (all_chains * self.cells()).saturating_mul(sweeps as usize))?;
        let lanes = if device.gpu().is_some() { 1 } else { cpu::lanes(&study, &threads) };
        // Without a count, a move of clusters crosses between the empty board and the full one.
        let origin =
            start.map_or(if study.is_counted() { Origin::Dispersed } else { Origin::Random }, Origin::Boards);
        let begin =
            |bath: &Bath| Spins::new(&threads, (self, &study.graph), &bath.rules, origin, lanes, chains);
        let mut spins = study.baths.iter().map(begin).collect::<Result<Vec<_>>>()?;
        let resident = device.gpu().map(|gpu| gpu::Resident::new(gpu, &study, &spins)).transpose()?;

        // A GPU takes as long over a few chains as over many. A round of the least board still has a reading to keep.
        let (abreast, updates) = match device.is_hardware_gpu() {
            true => (all_chains.max(if study.is_counted() { 1 << 14 } else { 128 }), 1 << 28),
            false => (all_chains, 1 << 26),
        };
        for (rounds, _) in segments(rounds, 0, abreast * self.cells().max(256), updates) {
            let tallies = match &resident {
                Some(resident) => resident.advance(rounds.clone())?,
                None => cpu::advance(&study, device.host().level()?, &threads, &mut spins, rounds.clone())?,
            };
            for (tallies, kept) in tallies.chunks(rounds.len()).zip(kept.chunks_mut(blocks)) {
                for (round, tally) in rounds.clone().zip(tallies).filter(|(round, _)| *round >= first_read) {
                    let (both, at) = (
                        &mut kept[((round - first_read) / block_len) as usize],
                        (round - first_read) % block_len,
                    );
                    both.iter_mut()
                        .zip(study.pairs.observables(tally))
                        .for_each(|(block, value)| block.add(at, value));
                }
            }
            progress.report(rounds.end.saturating_mul(SWEEPS_PER_ROUND).min(sweeps).into(), sweeps.into())?;
        }

        let (cells, began_apart) =
            (self.cells() as f64, chains > 1 && start.is_none_or(|start| start.is_varied(self)));
        let row = |(&temperature, kept): (&f64, &[[Block; 2]])| {
            let [energy, magnetization] = [0, 1].map(|which| {
                let in_order = (0..blocks).flat_map(|block| kept[block..].iter().step_by(blocks));
                Blocks::new(in_order.map(|both| both[which]), block_len, chains).moments()
            });
            Measured {
                temperature,
                energy: energy.mean,
                magnetization: magnetization.mean,
                heat_capacity: energy.variance.times(cells / (temperature * temperature)),
                susceptibility: magnetization.variance.times(cells / temperature),
                // Chains that began on one board and never moved have shown nothing.
                converged: energy.agree
                    && magnetization.agree
                    && (began_apart || energy.variance.value > 0.0),
            }
        };
        Ok(threads.map(temperatures.iter().zip(kept.chunks(chains * blocks)), row))
    }
}
