//! How a scan's work is shared among lanes and threads.

use truesum_plan::{Dim, Dims, Offsets, ScanPlan, locate, simplify};
use truesum_simd::Threads;
use truesum_simd::lanes::LANES;

/// Rows from this length on are read eight at a time, and transposed in registers.
const TRANSPOSED_FROM: usize = 48;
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
    pub lanes: Dim,
    /// How many positions each lane is ahead of the one before, if they are segments of one series.
    pub shift: usize,
    pub is_transposed: bool,
}

impl Strip {
    pub fn octets(&self) -> usize {
        self.lanes.len.div_ceil(LANES)
    }

    /// A lane's series, and its position when the first lane is at `position`.
    #[inline]
    pub fn lane(&self, lane: usize, position: isize) -> (Offsets, isize) {
        (self.at + self.lanes.step * lane, position + (lane * self.shift) as isize)
    }
}

/// A task is one strip's walk over one segment of its positions. The tasks of a strip are consecutive.
pub struct Cut {
    start: Offsets,
    outer: Dims,
    /// The series that go side by side. With only one, the lanes are its segments.
    across: Dim,
    abreast: usize,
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
        let fills_lanes = |dim: &Dim| match along.pace() < dim.pace() && along.len >= 4096 {
            true => dim.len >= FEW_ROWS || dim.len.is_multiple_of(LANES),
            false => dim.len >= LANES / 2 || along.len < TRANSPOSED_FROM,
        };
        let candidates = (0..outer.len()).filter(|&axis| fills_lanes(&outer[axis]));
        let best = candidates.min_by_key(|&axis| (LANES.saturating_sub(outer[axis].len), outer[axis].pace()));
        let across = best.map_or(Dim::ONCE, |axis| outer.remove(axis));
        simplify(&mut outer);

        let (others, octets) = (plan.count() / across.len, across.len.div_ceil(LANES));
        let is_transposed = across.len == 1 || (along.pace() < across.pace() && along.len >= TRANSPOSED_FROM);
        let most = if plan.window.is_some() { MOST_WINDOWS_ABREAST } else { MOST_ABREAST };
        let strips = octets
            .div_ceil(most)
            .next_multiple_of(threads.count().div_ceil(others))
            .min(octets.div_ceil(MOST_WINDOWS_ABREAST));
        let abreast = if is_transposed { 1 } else { octets.div_ceil(strips) };

        let (tasks, lanes) = (others * octets.div_ceil(abreast), if across.len == 1 { LANES } else { 1 });
        // Segments of a scan need a first pass for their totals, so there are no more than it takes to keep the threads busy.
        let parts = if tasks >= threads.count() {
            1
        } else {
            threads.parts(tasks, along.len * across.len.min(abreast * LANES))
        };
        // An odd number of cache lines keeps the lanes' streams out of each other's sets.
        let segment = (along.len.div_ceil(parts * lanes).div_ceil(16) | 1) * 16;
        let (parts, steps) =
            (along.len.div_ceil(segment * lanes), TILE_WORDS / abreast.max(2) / LANES * LANES);
        Cut { start: plan.start, outer, across, abreast, is_transposed, parts, segment, steps }
    }

    pub fn has_segments_in_lanes(&self) -> bool {
        self.across.len == 1
    }

    fn strips_across(&self) -> usize {
        self.across.len.div_ceil(self.abreast * LANES)
    }

    pub fn tasks(&self) -> usize {
        self.outer.iter().map(|dim| dim.len).product::<usize>() * self.strips_across() * self.parts
    }

    /// A task's strip, and its first lane's first position.
    pub fn task(&self, task: usize) -> (Strip, usize) {
        let (strip, first, is_transposed) =
            (task / self.parts, task % self.parts * self.segment, self.is_transposed);
        let lane = strip % self.strips_across() * self.abreast * LANES;
        let at = self.start + locate(&self.outer, strip / self.strips_across()) + self.across.step * lane;
        if self.has_segments_in_lanes() {
            return (
                Strip { at, lanes: Dim { len: LANES, ..Dim::ONCE }, shift: self.segment, is_transposed },
                first * LANES,
            );
        }
        let lanes = Dim { len: (self.abreast * LANES).min(self.across.len - lane), ..self.across };
        (Strip { at, lanes, shift: 0, is_transposed }, first)
    }
}
