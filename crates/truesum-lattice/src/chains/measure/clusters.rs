//! Swendsen and Wang's move on the host: the definition. The twin is `kernels/measure.cl`.
//!
//! Each pair that is as its weight w prefers is bound with the chance 1 - exp(-|w| / T). Each cluster of bound cells
//! then flips as a whole, by the heat bath of its cells' biases alone.
//!
//! Clusters are trees of nodes. A cell's node is its index plus one, and node 0, which never flips, is the parent of
//! the pinned cells. A parent comes before its children, so a cluster's root is its first node however it was found,
//! and it is the root's random number that decides.

use truesum::Result;
use truesum_exact::try_filled;
use truesum_simd::fearless_simd::prelude::*;
use truesum_simd::fearless_simd::{i8x16, mask8x16, mask32x16, u32x16};

use super::super::cpu::{DRAWS, Sweep};
use super::super::{BOND_STREAM, CLUSTER_STREAM};
use super::{Bath, Study};

#[inline(always)]
fn lanes_where<const LANES: usize>(is_so: impl Fn(usize) -> bool) -> u16 {
    let mut lanes = 0;
    for lane in 0..LANES {
        lanes |= u16::from(is_so(lane)) << lane;
    }
    lanes
}

/// Each node, in each of one lane or sixteen.
pub struct Forest<const LANES: usize> {
    parents: Vec<[u32; LANES]>,
    /// A bit for each lane.
    flips: Vec<u16>,
    /// What flipping a node and those below it costs, in units. It is empty if there are no biases.
    costs: Vec<[i64; LANES]>,
}

impl<const LANES: usize> Forest<LANES> {
    pub fn new(study: &Study<'_>) -> Result<Self> {
        let nodes = if study.is_counted() { 0 } else { study.graph.held.len() + 1 };
        Ok(Forest {
            parents: try_filled([0; LANES], nodes)?,
            flips: try_filled(0, nodes)?,
            costs: try_filled([0; LANES], if study.pairs.biases.is_empty() { 0 } else { nodes })?,
        })
    }

    /// `draws` gives the random numbers.
    #[inline(always)]
    pub fn flip_clusters<S: Simd>(
        &mut self,
        simd: S,
        study: &Study<'_>,
        bath: &Bath,
        draws: &Sweep<'_>,
        spins: &mut [[i8; LANES]],
    ) {
        self.bind(simd, study, bath, draws, spins);
        self.add_costs(&study.pairs.biases, spins);
        let (cells, mut thresholds) = (spins.len() - 1, [[0.0; DRAWS]; 4]);
        for (first_quad, run) in
            (0..).step_by(DRAWS / LANES).zip(spins[..cells].chunks_mut(4 * DRAWS / LANES))
        {
            draws.draw::<LANES>(first_quad as u32, CLUSTER_STREAM, &mut thresholds);
            for (at, spins) in run.iter_mut().enumerate() {
                let (node, threshold) =
                    (4 * first_quad + at + 1, thresholds[at % 4].as_chunks::<LANES>().0[at / 4]);
                // As if it were a root. It then takes its parent's answer, which for a root is that one.
                self.flips[node] = match self.costs.get(node) {
                    None => lanes_where::<LANES>(|lane| 0.0 < threshold[lane]),
                    Some(costs) => lanes_where::<LANES>(|lane| {
                        costs[lane] as f64 * study.pairs.unit < f64::from(threshold[lane])
                    }),
                };
                let (all, mut flips) = (&self.flips[..=node], 0);
                for (lane, &parent) in self.parents[node].iter().enumerate() {
                    flips |= all[parent as usize] & 1 << lane;
                }
                self.flips[node] = flips;
                if LANES == 1 {
                    spins[0] *= 1 - 2 * flips as i8;
                } else {
                    let own = i8x16::from_slice(simd, spins);
                    spins.copy_from_slice(
                        &mask8x16::from_bitmask(simd, flips.into()).select(-own, own).to_array(),
                    );
                }
            }
        }
    }

    /// Most bonds only hang a cell that is still alone under its partner's parent, which all lanes do at once.
    #[inline(always)]
    fn bind<S: Simd>(
        &mut self,
        simd: S,
        study: &Study<'_>,
        bath: &Bath,
        draws: &Sweep<'_>,
        spins: &[[i8; LANES]],
    ) {
        for ((node, parents), &held) in (1..).zip(&mut self.parents[1..]).zip(&study.graph.held) {
            *parents = [if held == 0 { node } else { 0 }; LANES];
        }
        for (first_quad, run) in (0..).step_by(DRAWS / LANES).zip(study.pairs.all.chunks(4 * DRAWS / LANES)) {
            let words = draws.words::<LANES>(first_quad, BOND_STREAM);
            for (at, pair) in run.iter().enumerate() {
                let (later, earlier, node) = (pair.later as usize, pair.earlier as usize, pair.later + 1);
                let (limit, prefers_unlike) =
                    (bath.limits[pair.kind as usize & 1], bath.prefers_unlike >> pair.kind & 1 == 1);
                let (words, [own, other]) =
                    (words[at % 4].as_chunks::<LANES>().0[at / 4], [spins[later], spins[earlier]]);
                let (ours, theirs) = (self.parents[later + 1], self.parents[earlier + 1]);
                let mut meetings = if LANES == 1 {
                    let is_bound = ((own != other) == prefers_unlike) & (words[0] < limit);
                    let wanted = std::hint::select_unpredictable(is_bound, theirs[0], ours[0]);
                    self.parents[later + 1][0] = ours[0].min(wanted);
                    u64::from((ours[0] != node) & (ours[0] != wanted))
                } else {
                    let alike =
                        i8x16::from_slice(simd, &own).simd_eq(i8x16::from_slice(simd, &other)).to_bitmask();
                    let preferred =
                        mask32x16::from_bitmask(simd, if prefers_unlike { !alike } else { alike });
                    let is_bound = preferred & u32x16::from_slice(simd, &words).simd_lt(limit);
                    let ours = u32x16::from_slice(simd, &ours);
                    let wanted = is_bound.select(u32x16::from_slice(simd, &theirs), ours);
                    self.parents[later + 1].copy_from_slice(&ours.min(wanted).to_array());
                    (!(ours.simd_eq(node) | ours.simd_eq(wanted))).to_bitmask()
                };
                while meetings != 0 {
                    let lane = meetings.trailing_zeros() as usize % LANES;
                    let root = self.join(lane, [ours[lane], theirs[lane]]);
                    self.parents[later + 1][lane] = root;
                    meetings &= meetings - 1;
                }
            }
        }
    }

    /// Joins the trees of two nodes, and returns their root.
    #[inline(always)]
    fn join(&mut self, lane: usize, nodes: [u32; 2]) -> u32 {
        let [first, second] = nodes.map(|mut node| {
            loop {
                // Each node on the way is hung under its grandparent, which keeps the trees shallow.
                let above = self.parents[self.parents[node as usize][lane] as usize][lane];
                (self.parents[node as usize][lane], node) = (above, above);
                if self.parents[node as usize][lane] == node {
                    return node;
                }
            }
        });
        self.parents[first.max(second) as usize][lane] = first.min(second);
        first.min(second)
    }

    #[inline(always)]
    fn add_costs(&mut self, biases: &[i64], spins: &[[i8; LANES]]) {
        self.costs.fill([0; LANES]);
        for (cell, &bias) in biases.iter().enumerate().rev() {
            for (lane, &parent) in self.parents[cell + 1].iter().enumerate() {
                let below = std::mem::take(&mut self.costs[cell + 1][lane]);
                self.costs[parent as usize][lane] += below + i64::from(spins[cell][lane]) * bias;
            }
        }
    }
}
