//! Rounds on the host. A thread takes a bundle of chains at one temperature.

use std::ops::Range;

use bytemuck::Zeroable;
use truesum::Result;
use truesum_exact::try_filled;
use truesum_simd::{Level, Threads, vectorized};

use super::super::Spins;
use super::super::cpu::{LANES, Sweep};
use super::super::pairs::Tally;
use super::clusters::Forest;
use super::{Bath, SWEEPS_PER_ROUND, Study};

/// Chains go side by side if that fills enough of a vector and leaves most threads some work.
pub fn lanes(study: &Study<'_>, threads: &Threads) -> usize {
    let has_enough = study.chains * study.baths.len() >= LANES / 4 * threads.count();
    if study.chains >= LANES / 4 && has_enough { LANES } else { 1 }
}

/// The tally after each round, by temperature, chain and round.
pub fn advance(
    study: &Study<'_>,
    level: Level,
    threads: &Threads,
    spins: &mut [Spins],
    rounds: Range<u32>,
) -> Result<Vec<Tally>> {
    let (lanes, per_bath) = (spins[0].lanes, study.chains * rounds.len());
    let mut tallies = try_filled(Tally::zeroed(), study.baths.len() * per_bath)?;
    let baths = study.baths.iter().zip(spins).zip(tallies.chunks_mut(per_bath));
    let bundles = baths.flat_map(|((bath, spins), tallies)| {
        let states =
            spins.values.chunks_mut(lanes * study.graph.held.len()).zip(spins.excess.chunks_mut(lanes));
        let parts = states.zip(tallies.chunks_mut(lanes * rounds.len())).zip((0..).step_by(lanes));
        parts.map(move |(((values, excess), tallies), chain)| Bundle { bath, chain, values, excess, tallies })
    });
    let advance = |bundle: Bundle<'_>| match lanes {
        1 => bundle.advance::<1>(study, level, rounds.clone()),
        _ => bundle.advance::<LANES>(study, level, rounds.clone()),
    };
    threads.map(bundles, advance).into_iter().collect::<Result<()>>()?;
    Ok(tallies)
}

struct Bundle<'a> {
    bath: &'a Bath,
    /// The number of its first.
    chain: u32,
    values: &'a mut [i8],
    excess: &'a mut [i32],
    /// Lanes past the last chain have no room here.
    tallies: &'a mut [Tally],
}

impl Bundle<'_> {
    fn advance<const LANES: usize>(self, study: &Study<'_>, level: Level, rounds: Range<u32>) -> Result<()> {
        let (Bundle { bath, chain, values, excess, tallies }, mut forest) =
            (self, Forest::<LANES>::new(study)?);
        let draws = |number| Sweep::new(&study.graph, &bath.rules, chain, number, bath.temperature);
        for (at, round) in rounds.clone().enumerate() {
            (0..SWEEPS_PER_ROUND)
                .for_each(|turn| draws(round * SWEEPS_PER_ROUND + turn).bundle(level, values, excess));
            let spins = values.as_chunks_mut().0;
            if !study.is_counted() {
                vectorized!(level, simd => forest.flip_clusters(simd, study, bath, &draws(round), spins));
            }
            let found = vectorized!(level, study.pairs.tally(spins));
            tallies.chunks_mut(rounds.len()).zip(found).for_each(|(tallies, tally)| tallies[at] = tally);
        }
        Ok(())
    }
}
