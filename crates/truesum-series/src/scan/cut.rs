//! How a scan's work is shared among lanes and threads.

use truesum_plan::{Dim, Dims, Offsets, ScanPlan, locate, simplify};
use truesum_simd::Threads;
use truesum_simd::lanes::LANES;

/// Rows from this length on are read eight at a time, and transposed in registers.
const TRANSPOSED_FROM: usize = 48;
/// From this length on, a few series are cut into segments to fill the lanes.
const SEGMENTED_FROM: usize = 2048;
/// With fewer long rows than this, the last octet's idle lanes would cost more than a first pass over segments.
const FEW_ROWS: usize = 48;
/// The octets that go side by side, and the words in a tile of them.
const MOST_ABREAST: usize = 64;
const MOST_WINDOWS_ABREAST: usize = 8;
const TILE_WORDS: usize = 512;

/// Lanes that are walked together.
#[derive(Clone, Copy)]
pub struct Strip {
    /// The first lane's series.
    pub at: Offsets,
    pub series: Dim,
    /// If this is zero, each lane has a series. Otherwise each octet has one, and each of its lanes is so many positions ahead of the last.
    pub shift: usize,
    pub is_transposed: bool,
}

impl Strip {
    pub fn lanes(&self) -> usize {
        self.series.len * if self.shift == 0 { 1 } else { LANES }
    }

    pub fn octets(&self) -> usize {
        self.lanes().div_ceil(LANES)
    }

    /// A lane's series, and its position when the first lane is at `position`.
    #[inline]
    pub fn lane(&self, lane: usize, position: isize) -> (Offsets, isize) {
        let series = if self.shift == 0 { lane } else { lane / LANES };
        (self.at + self.series.step * series, position + (lane % LANES * self.shift) as isize)
    }
}

/// A task is one strip's walk over one segment of its positions. The tasks of a strip are consecutive.
pub struct Cut {
    start: Offsets,
    outer: Dims,
    /// The series that go side by side, and how many of them make a strip.
    across: Dim,
    abreast: usize,
    has_segments_in_lanes: bool,
    is_transposed: bool,
    /// The tasks of each strip.
    pub parts: usize,
    /// The positions in a segment.
    pub segment: usize,
    /// The positions in a tile.
    pub steps: usize,
}

impl Cut {
    pub fn new(plan: &ScanPlan, threads: &Threads) -> Cut {
        let (mut outer, along) = (plan.series.clone(), plan.along);
        let is_row = |dim: &Dim| along.pace() < dim.pace();
        let fills_lanes = |dim: &Dim| match along.len {
            ..SEGMENTED_FROM => dim.len >= LANES / 2 || along.len < TRANSPOSED_FROM,
            _ => dim.len >= if is_row(dim) { FEW_ROWS } else { LANES } || dim.len.is_multiple_of(LANES),
        };
        let filling = (0..outer.len()).filter(|&axis| fills_lanes(&outer[axis]));
        let best = filling.min_by_key(|&axis| (LANES.saturating_sub(outer[axis].len), outer[axis].pace()));
        let has_segments_in_lanes = best.is_none();
        // A few columns share their cache lines, so they still go together.
        let across =
            best.or(outer.iter().rposition(|dim| !is_row(dim))).map_or(Dim::ONCE, |axis| outer.remove(axis));
        simplify(&mut outer);

        let is_transposed = has_segments_in_lanes || (is_row(&across) && along.len >= TRANSPOSED_FROM);
        let (others, octets) = (plan.count() / across.len, across.len.div_ceil(LANES));
        let most = if plan.window.is_some() { MOST_WINDOWS_ABREAST } else { MOST_ABREAST };
        let strips = octets
            .div_ceil(most)
            .next_multiple_of(threads.count().div_ceil(others))
            .min(octets.div_ceil(MOST_WINDOWS_ABREAST));
        let abreast = across.len.min(LANES * if is_transposed { 1 } else { octets.div_ceil(strips) });

        let (tasks, lanes) =
            (others * across.len.div_ceil(abreast), if has_segments_in_lanes { LANES } else { 1 });
        // Segments of a scan need a first pass for their totals, so there are no more than it takes to keep the threads busy.
        let parts = if tasks >= threads.count() {
            1
        } else {
            threads.parts(tasks, 4 * along.len * abreast).min(2 * threads.count())
        };
        // An odd number of cache lines keeps the lanes' streams out of each other's sets.
        let segment = (along.len.div_ceil(parts * lanes).div_ceil(16) | 1) * 16;
        let steps = TILE_WORDS / (abreast * lanes).div_ceil(LANES).max(2) / LANES * LANES;
        let parts = along.len.div_ceil(segment * lanes);
        Cut {
            start: plan.start,
            outer,
            across,
            abreast,
            has_segments_in_lanes,
            is_transposed,
            parts,
            segment,
            steps,
        }
    }

    fn strips_across(&self) -> usize {
        self.across.len.div_ceil(self.abreast)
    }

    pub fn tasks(&self) -> usize {
        self.outer.iter().map(|dim| dim.len).product::<usize>() * self.strips_across() * self.parts
    }

    /// A task's strip, and its first lane's first position.
    pub fn task(&self, task: usize) -> (Strip, usize) {
        let (strip, first) = (task / self.parts, task % self.parts * self.segment);
        let (before, is_transposed) = (strip % self.strips_across() * self.abreast, self.is_transposed);
        let at = self.start + locate(&self.outer, strip / self.strips_across()) + self.across.step * before;
        let series = Dim { len: self.abreast.min(self.across.len - before), ..self.across };
        let (shift, first) =
            if self.has_segments_in_lanes { (self.segment, first * LANES) } else { (0, first) };
        (Strip { at, series, shift, is_transposed }, first)
    }
}
