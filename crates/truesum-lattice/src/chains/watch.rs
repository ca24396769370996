//! Finds whether sampled chains disagree, from a few looks at them in the second half of their run.

use truesum_simd::Threads;

use super::pairs::Pairs;
use super::{Chains, Spins};
use crate::Model;

const LOOKS: u32 = 8;
/// The chains that are watched have about this many cells in all, and are from the least to the most in number.
const WATCHED_CELLS: usize = 1 << 22;
const WATCHED_CHAINS: [usize; 2] = [4, 64];
/// The share of the variance that may lie between chains. It is about 1 / `LOOKS` if each look is independent, and 1
/// if each chain is stuck in a place of its own. By chance two chains pass it once in 2,000 runs, and more far less.
const MOST_BETWEEN: f64 = 0.6;

pub struct Watch<'a> {
    pairs: Pairs<'a>,
    sweeps: u32,
    /// How many are watched, from the first.
    pub chains: usize,
    /// Each look's energy and magnetization of each chain.
    seen: Vec<Vec<[f64; 2]>>,
}

impl<'a> Watch<'a> {
    /// There is none with too few chains to compare, or too few sweeps to look between.
    pub fn new(model: &'a Model, chains: &Chains) -> Option<Watch<'a>> {
        let most = (WATCHED_CELLS / model.cells()).clamp(WATCHED_CHAINS[0], WATCHED_CHAINS[1]);
        (chains.count >= 2 && chains.sweeps >= 2 * LOOKS).then(|| Watch {
            pairs: Pairs::new(model),
            sweeps: chains.sweeps,
            chains: most.min(chains.count as usize),
            seen: Vec::new(),
        })
    }

    /// After how many sweeps it looks next.
    pub fn next_look(&self) -> Option<u32> {
        let later = (LOOKS - 1).checked_sub(self.seen.len() as u32)?;
        Some(self.sweeps - later * (self.sweeps / (2 * LOOKS)))
    }

    pub fn look(&mut self, threads: &Threads, spins: &Spins) {
        let observe = |chain| self.pairs.observables(&self.pairs.tally(&spins.of_chain(chain))[0]);
        self.seen.push(threads.map(0..self.chains, observe));
    }

    pub fn disagreement(self) -> Option<String> {
        let of_observable = |(which, name): (usize, &str)| {
            let chains =
                (0..self.chains).flat_map(|chain| self.seen.iter().map(move |look| look[chain][which]));
            let all = Vec::from_iter(chains);
            let means = Vec::from_iter(all.chunks(LOOKS as usize).map(truesum::mean));
            let [least, greatest] =
                [f64::min, f64::max].map(|extreme| means.iter().copied().fold(means[0], extreme));
            (truesum::var(&means) > MOST_BETWEEN * truesum::var(&all)).then(|| {
                format!(
                    "the chains disagree: their {name} is from {least:.3} to {greatest:.3}, and each keeps near its own \
                     value, so the boards are not yet from the distribution; take more sweeps, or use measure for averages"
                )
            })
        };
        [(1, "magnetization"), (0, "energy per cell")].into_iter().find_map(of_observable)
    }
}
