//! Sweeps on the host: the definition. The twin is `kernels/moves.h`.
//!
//! A move is taken if it changes the energy by less than T ln(u / (1 - u)), for a uniform u. That is the heat
//! bath, which unlike Metropolis's rule stays ergodic when sites are visited in a fixed order. With a count,
//! each site also tries to trade places with another, which keeps the count where a flip could not.

use truesum::{Cpu, Result};
use truesum_math::random::philox;
use truesum_simd::{Level, Threads, vectorized};

use super::graph::{Graph, Site};
use super::{FLIP_STREAM, PARTNER_STREAM, Rules, Spins, TRADE_STREAM};

/// Chains that go side by side, where there are enough.
pub const LANES: usize = 16;
/// Thresholds are drawn for this many quads of sites and lanes at a time.
pub const DRAWS: usize = 64;

/// For each of a quad's four sites, the thresholds by quad and then by lane.
pub type Thresholds = [[f32; DRAWS]; 4];

pub fn sweep(
    cpu: &Cpu,
    graph: &Graph,
    rules: &Rules,
    spins: &mut Spins,
    first_sweep: u32,
    temperatures: &[f32],
) -> Result<()> {
    let (level, lanes, work) =
        (cpu.level()?, spins.lanes, spins.values.len().saturating_mul(8 * temperatures.len()));
    let bundles = spins
        .values
        .chunks_mut(lanes * graph.held.len())
        .zip(spins.excess.chunks_mut(lanes))
        .zip((0..).step_by(lanes));
    Threads::for_work(cpu, work)?.map(bundles, |((values, excess), chain)| {
        for (&temperature, sweep) in temperatures.iter().zip(first_sweep..) {
            let sweep = Sweep::new(graph, rules, chain, sweep, temperature);
            sweep.bundle(level, values, excess);
        }
    });
    Ok(())
}

/// One sweep of the chains from `chain` on.
pub struct Sweep<'a> {
    graph: &'a Graph,
    rules: &'a Rules,
    chain: u32,
    sweep: u32,
    scale: f32,
}

impl<'a> Sweep<'a> {
    pub fn new(graph: &'a Graph, rules: &'a Rules, chain: u32, sweep: u32, temperature: f32) -> Sweep<'a> {
        Sweep { graph, rules, chain, sweep, scale: temperature * std::f32::consts::LN_2 }
    }

    /// Random words, laid out as thresholds are.
    #[inline(always)]
    pub fn words<const LANES: usize>(&self, first_quad: u32, stream: u32) -> [[u32; DRAWS]; 4] {
        let mut words = [[0; DRAWS]; 4];
        #[expect(clippy::needless_range_loop, reason = "it fills four arrays at once")]
        for at in 0..DRAWS {
            let counter = [
                first_quad.wrapping_add((at / LANES) as u32),
                self.sweep,
                self.chain.wrapping_add((at % LANES) as u32),
                stream,
            ];
            [words[0][at], words[1][at], words[2][at], words[3][at]] = philox(self.rules.seed, counter);
        }
        words
    }

    #[inline(always)]
    pub fn draw<const LANES: usize>(&self, first_quad: u32, stream: u32, thresholds: &mut Thresholds) {
        let words = self.words::<LANES>(first_quad, stream);
        for (threshold, word) in thresholds.as_flattened_mut().iter_mut().zip(words.as_flattened()) {
            let odd = (word >> 8 | 1) as i32 as f32;
            let (whole, rest) = truesum_math::log2_f32(odd / (16_777_216.0 - odd));
            *threshold = (whole as f32 + rest) * self.scale;
        }
    }

    /// Sweeps a bundle of one chain or of [`LANES`].
    pub fn bundle(&self, level: Level, values: &mut [i8], excess: &mut [i32]) {
        match excess.len() {
            1 => {
                vectorized!(level, self.run::<1>(values.as_chunks_mut().0, &mut excess.as_chunks_mut().0[0]))
            }
            _ => vectorized!(
                level,
                self.run::<LANES>(values.as_chunks_mut().0, &mut excess.as_chunks_mut().0[0])
            ),
        }
    }

    #[inline(always)]
    fn run<const LANES: usize>(&self, spins: &mut [[i8; LANES]], excess: &mut [i32; LANES]) {
        let (sites, mut flips, mut trades) = (&self.graph.sites, [[0.0; DRAWS]; 4], [[0.0; DRAWS]; 4]);
        let is_counted = self.rules.count_weight != 0.0;
        for (quads, first_quad) in
            sites.as_chunks::<4>().0.chunks(DRAWS / LANES).zip((0..).step_by(DRAWS / LANES))
        {
            self.draw::<LANES>(first_quad, FLIP_STREAM, &mut flips);
            if !is_counted {
                for (at, quad) in quads.iter().enumerate() {
                    for (site, thresholds) in quad.iter().zip(&flips) {
                        let (cost, thresholds, own) = (
                            self.graph.cost(site, spins),
                            thresholds.as_chunks::<LANES>().0[at],
                            &mut spins[site.cell as usize],
                        );
                        *own = negated_where(
                            *own,
                            std::array::from_fn(|lane| f32::from(own[lane]) * cost[lane] < thresholds[lane]),
                        );
                    }
                }
                continue;
            }
            self.draw::<LANES>(first_quad, TRADE_STREAM, &mut trades);
            for (at, quad) in quads.iter().enumerate() {
                // All chains have the same partners, so that their loads are neighbours.
                let partners =
                    philox(self.rules.seed, [first_quad + at as u32, self.sweep, 0, PARTNER_STREAM]);
                for (which, site) in quad.iter().enumerate() {
                    let partner = &sites[((u64::from(partners[which]) * sites.len() as u64) >> 32) as usize];
                    let [flip, trade] =
                        [&flips, &trades].map(|thresholds| thresholds[which].as_chunks().0[at]);
                    self.visit(site, partner, [flip, trade], spins, excess);
                }
            }
        }
    }

    #[inline(always)]
    fn visit<const LANES: usize>(
        &self,
        site: &Site,
        partner: &Site,
        [flip, trade]: [[f32; LANES]; 2],
        spins: &mut [[i8; LANES]],
        excess: &mut [i32; LANES],
    ) {
        use std::array::from_fn;
        let count_cost = |excess: i32, gain: i32| {
            self.rules.count_weight
                * gain as f32
                * (2.0 * (excess as f32 - self.rules.count_fraction) + gain as f32)
        };
        let (cost, before) = (self.graph.cost(site, spins), spins[site.cell as usize]);
        let gain: [i32; LANES] = from_fn(|lane| i32::from(before[lane]) * site.size);
        let flips: [bool; LANES] = from_fn(|lane| {
            f32::from(before[lane]) * cost[lane] + count_cost(excess[lane], gain[lane]) < flip[lane]
        });
        *excess = from_fn(|lane| excess[lane] + if flips[lane] { gain[lane] } else { 0 });
        let own = negated_where(before, flips);

        // The partner's cost is found with this site already flipped, in case they share a term.
        let other = if partner.cell == site.cell { own } else { spins[partner.cell as usize] };
        spins[site.cell as usize] = own.map(i8::wrapping_neg);
        let other_cost = self.graph.cost(partner, spins);
        let gain: [i32; LANES] = from_fn(|lane| i32::from(own[lane]) * (site.size - partner.size));
        let trades: [bool; LANES] = from_fn(|lane| {
            let change =
                f32::from(own[lane]) * (cost[lane] - other_cost[lane]) + count_cost(excess[lane], gain[lane]);
            (i32::from(own[lane]) * i32::from(other[lane]) < 0) & (change < trade[lane])
        });
        *excess = from_fn(|lane| excess[lane] + if trades[lane] { gain[lane] } else { 0 });
        spins[partner.cell as usize] = negated_where(other, trades);
        spins[site.cell as usize] = negated_where(own, trades);
    }
}

/// With no branch, which would be mispredicted half the time.
#[inline(always)]
fn negated_where<const LANES: usize>(spins: [i8; LANES], flips: [bool; LANES]) -> [i8; LANES] {
    std::array::from_fn(|lane| (spins[lane] ^ -i8::from(flips[lane])).wrapping_add(flips[lane].into()))
}
