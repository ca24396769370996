//! Finds the cluster pairs within reach: first by their bounding boxes, eight at a time, then by their atoms.

use std::ops::Range;

use truesum_simd::fearless_simd::{f32x8, i32x8};

use super::block::{SLOTS, Triples, four};
use super::columns::Columns;
use super::lanes::{Simd, SimdBase, SimdFloat, SimdInt, SimdMask, load, rows, spread};
use super::list::{List, Row};
use crate::model::{COARSE, Model};

const BATCH: usize = 8;

/// The bounding box of each j cluster, in coarse units, and a batch more so that any batch can be loaded.
#[derive(Default)]
pub struct Boxes {
    low: [Vec<i32>; 3],
    high: [Vec<i32>; 3],
    /// How many of its slots hold an atom.
    filled: Vec<u8>,
}

impl Boxes {
    #[inline(always)]
    pub fn measure<const CLUSTER: usize>(&mut self, columns: &Columns) {
        for (axis, (low, high)) in self.low.iter_mut().zip(&mut self.high).enumerate() {
            let len = columns.anchors.len() * SLOTS / CLUSTER;
            low.resize(len + BATCH, 0);
            high.resize(len + BATCH, 0);
            for (at, (low, high)) in low[..len].iter_mut().zip(high).enumerate() {
                let places = columns.anchors[at * CLUSTER / SLOTS].0[axis].as_chunks::<CLUSTER>().0
                    [at % (SLOTS / CLUSTER)];
                (*low, *high) =
                    (places.into_iter().fold(i32::MAX, i32::min), places.into_iter().fold(0, i32::max));
            }
        }
        self.filled.clear();
        for &atoms in &columns.filled[..columns.len()] {
            self.filled.extend((0..atoms).step_by(CLUSTER).map(|before| (atoms - before).min(CLUSTER) as u8));
        }
    }
}

/// One image of a column near the i atoms' own.
struct Neighbour {
    shift: [i8; 3],
    /// Its clusters that are not wholly below the i atoms' reach.
    clusters: Range<usize>,
    is_own: bool,
}

/// A cluster of i atoms, moved against one image of the j atoms.
struct Four {
    slot: usize,
    atoms: usize,
    shift: [i8; 3],
    places: [[i32; 4]; 3],
}

pub struct Search<'a> {
    pub model: &'a Model,
    pub columns: &'a Columns,
    pub boxes: &'a Boxes,
}

impl Search<'_> {
    /// How many columns away a pair can be, along x and y.
    fn spans(&self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let count = self.columns.counts[axis];
            ((f64::from(self.model.reach) * COARSE / self.model.edges[axis] * count as f64).ceil() as usize)
                .min(count)
        })
    }

    /// Half of the images of columns in reach, grouped by their shifts. The other half list this column.
    fn neighbours(&self, column: usize, neighbours: &mut Vec<Neighbour>) {
        let ([along_x, along_y], [span_x, span_y]) =
            (self.columns.counts.map(|count| count as isize), self.spans().map(|span| span as isize));
        let (own_x, own_y) = (column as isize / along_y, column as isize % along_y);
        neighbours.clear();
        for shift_z in -1..=1 {
            for offset in (0..=span_x).flat_map(|x| (-span_y..=span_y).map(move |y| [x, y, shift_z])) {
                let (x, y) = (own_x + offset[0], own_y + offset[1]);
                let other = (x % along_x * along_y + y.rem_euclid(along_y)) as usize;
                let [first, end] =
                    [other, other + 1].map(|column| self.columns.starts[column] / self.columns.cluster);
                if offset >= [0; 3] && first < end {
                    let shift = [x / along_x, y.div_euclid(along_y), shift_z].map(|shift| shift as i8);
                    neighbours.push(Neighbour { shift, clusters: first..end, is_own: offset == [0; 3] });
                }
            }
        }
        neighbours.sort_by_key(|neighbour| neighbour.shift);
    }

    fn window(&self, share: &Range<usize>) -> Range<usize> {
        let Columns { counts: [along_x, along_y], ref starts, ref anchors, .. } = *self.columns;
        if share.is_empty() {
            return 0..0;
        }
        let end = (share.end - 1) / along_y + self.spans()[0] + 1;
        let (laps, end) = if end > along_x { (1, end - along_x) } else { (0, end) };
        starts[share.start / along_y * along_y] / SLOTS
            ..laps * anchors.len() + starts[end * along_y].div_ceil(SLOTS)
    }

    /// Lists the pairs of some columns, for a kernel that takes `N` j atoms at a time. `CLUSTER` is at least 4.
    #[inline(always)]
    pub fn list<S: Simd, const N: usize, const CLUSTER: usize>(
        &self,
        simd: S,
        share: Range<usize>,
        list: &mut List,
    ) {
        let (edges, reach) = (self.model.coarse_edges(), self.model.reach as i32 + 1);
        let (mut neighbours, mut groups, mut candidates) = (Vec::new(), Vec::new(), Vec::new());
        list.window = self.window(&share);
        list.rows.clear();
        list.partial.clear();
        for column in share.filter(|&column| self.columns.filled[column] > 0) {
            self.neighbours(column, &mut neighbours);
            groups.clear();
            groups.extend(
                neighbours.chunk_by(|a, b| a.shift == b.shift).map(|group| (group[0].shift, group.len())),
            );
            let most = neighbours.iter().map(|neighbour| neighbour.clusters.len()).sum::<usize>();
            candidates.resize(candidates.len().max(most + BATCH), 0);
            let slots =
                self.columns.starts[column]..self.columns.starts[column] + self.columns.filled[column];
            for slot in slots.clone().step_by(4) {
                let (anchors, mut rest) = (&self.columns.anchors[slot / SLOTS].0, &mut neighbours[..]);
                let [bottom, .., top] = four(&anchors[2], slot);
                for &(shift, len) in &groups {
                    let group = rest.split_off_mut(..len).unwrap_or_default();
                    if (shift[2] > 0 && top + reach < edges[2]) || (shift[2] < 0 && bottom > reach) {
                        continue;
                    }
                    let mut own = Four { slot, atoms: (slots.end - slot).min(4), shift, places: [[0; 4]; 3] };
                    for axis in 0..3 {
                        own.places[axis] = four(&anchors[axis], slot)
                            .map(|place| place - i32::from(shift[axis]) * edges[axis]);
                    }
                    let found = self.near_boxes::<S, CLUSTER>(simd, &own, group, &mut candidates);
                    self.add_row::<S, N, CLUSTER>(simd, &own, &candidates[..found], list);
                }
            }
        }
    }

    /// Lists the candidates that have an atom in reach.
    #[inline(always)]
    fn add_row<S: Simd, const N: usize, const CLUSTER: usize>(
        &self,
        simd: S,
        own: &Four,
        candidates: &[u32],
        list: &mut List,
    ) {
        let before = list.rows.last().map_or([0; 2], |row| row.ends);
        let (mut listed, most) = (before[0] as usize, before[0] as usize + candidates.len() * CLUSTER / N);
        if list.whole.len() < most {
            list.whole.resize(most + 1024, 0);
        }
        let (anchors, filled, whole) =
            (&self.columns.anchors[..], &self.boxes.filled[..], &mut list.whole[..]);
        let (reach, needed) = (self.model.reach, if own.atoms == 4 { CLUSTER as u8 } else { u8::MAX });
        let own_cluster = if own.shift == [0; 3] { (own.slot / CLUSTER) as u32 } else { u32::MAX };
        for &cluster in candidates {
            let (first, j_atoms) = (cluster as usize * CLUSTER, filled[cluster as usize]);
            let near =
                near_atoms::<S, CLUSTER>(simd, &own.places, &anchors[first / SLOTS], first % SLOTS, reach);
            for part in (0..CLUSTER).step_by(N) {
                let is_near = near >> part & ((1 << N) - 1) != 0;
                if j_atoms == needed && cluster != own_cluster {
                    whole[listed] = (first + part) as u32;
                    listed += usize::from(is_near);
                } else if is_near {
                    let start = (cluster == own_cluster).then_some(own.slot % CLUSTER);
                    let pairs = pairs_that_count::<N>(own.atoms, j_atoms.into(), start, part);
                    list.partial.extend((pairs != 0).then_some(((first + part) as u32, pairs)));
                }
            }
        }
        let ends = [listed as u32, list.partial.len() as u32];
        list.rows.extend((ends != before).then_some(Row { slot: own.slot as u32, shift: own.shift, ends }));
    }

    /// Writes the clusters whose boxes are in reach of the four atoms' box, and a few between them.
    #[inline(always)]
    fn near_boxes<S: Simd, const CLUSTER: usize>(
        &self,
        simd: S,
        &Four { slot, places, .. }: &Four,
        neighbours: &mut [Neighbour],
        candidates: &mut [u32],
    ) -> usize {
        let (reach, mut found) = (self.model.reach, 0);
        let (mut low, mut high) = ([0; 3], [0; 3]);
        for (axis, [a, b, c, d]) in places.into_iter().enumerate() {
            (low[axis], high[axis]) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
        }
        let (floor, ceiling) = (low[2] - reach as i32 - 1, high[2] + reach as i32 + 1);
        for Neighbour { clusters, is_own, .. } in neighbours {
            let mut first = if *is_own { slot / CLUSTER } else { clusters.start };
            while first < clusters.end {
                let (present, mut squared) =
                    ((1u64 << (clusters.end - first).min(BATCH)) - 1, f32x8::splat(simd, 0.0));
                let mut below = 0;
                for axis in 0..3 {
                    let their_low = i32x8::from_slice(simd, &self.boxes.low[axis][first..][..BATCH]);
                    let their_high = i32x8::from_slice(simd, &self.boxes.high[axis][first..][..BATCH]);
                    let gap: f32x8<S> =
                        (their_low - high[axis]).max(low[axis] - their_high).max(0).to_float();
                    squared = gap.mul_add(gap, squared);
                    below = their_high.simd_lt(floor).to_bitmask();
                }
                let near = squared.simd_lt(reach * reach).to_bitmask() & present;
                let skipped = near.trailing_zeros() % 64;
                for (candidate, offset) in candidates[found..][..BATCH].iter_mut().zip(0..) {
                    *candidate = first as u32 + skipped + offset;
                }
                found += (64 - near.leading_zeros() - skipped) as usize;
                // The i atoms ascend, so what is below these is below the rest.
                clusters.start += (below & present).count_ones() as usize;
                first += BATCH;
                if self.boxes.low[2][first - 1] > ceiling {
                    break;
                }
            }
        }
        found
    }
}

/// A bit for each atom of the cluster from lane `first` of a block that is in reach of one of four places.
#[inline(always)]
fn near_atoms<S: Simd, const CLUSTER: usize>(
    simd: S,
    places: &[[i32; 4]; 3],
    block: &Triples<i32>,
    first: usize,
    reach: f32,
) -> u64 {
    if CLUSTER == 4 {
        let halves = nearest::<S, true>(simd, places, block, first).simd_lt(reach * reach).to_bitmask();
        return halves | halves >> 4;
    }
    let mut near = 0;
    for part in (0..CLUSTER).step_by(8) {
        near |= nearest::<S, false>(simd, places, block, first + part).simd_lt(reach * reach).to_bitmask()
            << part;
    }
    near
}

/// The least squared distance in each lane, over the rows of a layout.
#[inline(always)]
fn nearest<S: Simd, const HALVES: bool>(
    simd: S,
    places: &[[i32; 4]; 3],
    block: &Triples<i32>,
    first: usize,
) -> f32x8<S> {
    let mut least = f32x8::splat(simd, f32::INFINITY);
    for row in 0..rows::<HALVES>() {
        let mut squared = f32x8::splat(simd, -0.0);
        for axis in 0..3 {
            let theirs: i32x8<S> =
                load::<HALVES, _, _>(simd, &block.0[axis][first..], &block.0[axis][first..]);
            let apart: f32x8<S> =
                (theirs - spread::<HALVES, _, i32x8<S>>(simd, places[axis], row)).to_float();
            squared = apart.mul_add(apart, squared);
        }
        least = if row == 0 { squared } else { least.min(squared) };
    }
    least
}

/// The mask for `N` slots of a j cluster, from slot `part` of it. In their own cluster, where the i atoms start
/// at `own`, each takes only those after it.
#[inline(never)]
fn pairs_that_count<const N: usize>(i_atoms: usize, j_atoms: usize, own: Option<usize>, part: usize) -> u64 {
    let of_atom = |i: usize| {
        let others = ((1u64 << j_atoms) - 1) & own.map_or(!0, |own| !1 << (own + i));
        if i < i_atoms { (others >> part & ((1 << N) - 1)) << (i * N) } else { 0 }
    };
    of_atom(0) | of_atom(1) | of_atom(2) | of_atom(3)
}
