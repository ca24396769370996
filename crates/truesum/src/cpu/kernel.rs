//! What a walker hands to a kernel, and what it asks of one.

use std::ops::Range;

use super::families::Steps;
use super::groups::{Finishing, Groups};
use super::simd::*;
use crate::DType;
use crate::job::Keying;

/// Steps that a family takes before its state is closed into a partial.
pub(super) const MAX_STEPS: usize = 256;

/// A core fetches several distant stretches of memory faster than one: by a fifth on Zen 3, and by a
/// quarter on a Xeon.
pub(super) const STREAMS: usize = 4;

/// Where one operand's vectors are: the first, and the bytes to the next group's and the next step's.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub first: *const u8,
    pub group: isize,
    pub step: isize,
}

impl Plane {
    /// An absent mask, which keeps everything.
    pub const ALL_TRUE: Plane = Plane { first: [1u8; LANES].as_ptr(), group: 0, step: 0 };

    #[inline(always)]
    pub fn at(&self, group: usize, step: usize) -> *const u8 {
        self.first.wrapping_offset(group as isize * self.group + step as isize * self.step)
    }
}

/// Vectors of eight elements: each of `groups` accumulators takes `steps` of them.
pub(super) struct Tile {
    pub planes: [Plane; 3],
    pub groups: usize,
    pub steps: Steps,
    /// Elements in one more, partial step.
    pub tail: usize,
    /// Steps that one group takes before the next has its turn, so that memory is read nearly in order.
    pub turn: usize,
    /// Whether turns go round [`STREAMS`] parts of the steps, not through them in order. `turn` then
    /// divides [`MAX_STEPS`], and the steps' positions mean nothing.
    pub interleaved: bool,
    /// Bytes ahead of each load to prefetch.
    pub ahead: isize,
    pub masked: bool,
    pub skip_nan: bool,
    pub keying: Keying,
    /// Whether to overwrite the groups' estimates, not add to them.
    pub fresh: bool,
}

impl Tile {
    pub fn part(&self, groups: Range<usize>) -> Tile {
        let planes = self.planes.map(|plane| Plane { first: plane.at(groups.start, 0), ..plane });
        Tile { planes, groups: groups.len(), ..*self }
    }
}

/// # Safety
/// `len` elements must be readable from `at`.
#[inline(always)]
pub(super) unsafe fn read<E: bytemuck::Pod>(at: *const u8, len: usize) -> [E; LANES] {
    let (at, mut elements) = (at.cast::<E>(), [E::zeroed(); LANES]);
    // SAFETY: the caller's promise.
    unsafe {
        if len == LANES {
            return at.cast::<[E; LANES]>().read_unaligned();
        }
        for (lane, element) in elements.iter_mut().enumerate() {
            *element = at.add(lane.min(len - 1)).read_unaligned();
        }
    }
    elements
}

/// The first `len` lanes, less those that the mask leaves out, if there is one.
///
/// # Safety
/// `len` bytes of the mask must be readable.
#[inline(always)]
pub(super) unsafe fn present<S: Simd>(simd: S, mask: Option<*const u8>, len: usize) -> mask32x8<S> {
    let lanes = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]).simd_lt(len as i32);
    match mask {
        // SAFETY: the caller's promise.
        Some(at) => lanes & <u8 as Stored<S, i32x8<S>>>::widen(simd, unsafe { read(at, len) }).simd_gt(0),
        None => lanes,
    }
}

pub(super) trait Kernel: Sync {
    /// The type that it reads.
    fn stored(&self) -> DType;
    /// Words in each group's partial.
    fn words(&self) -> usize;

    /// Adds a tile to the groups from `first` on. `states` is scratch.
    ///
    /// # Safety
    /// Every vector of the tile, and its tail, must be readable.
    unsafe fn accumulate(&self, tile: &Tile, groups: &mut Groups, first: usize, states: &mut Vec<Word>);

    /// Whether [`Kernel::whole_rows`] exists.
    fn joins_lanes(&self) -> bool {
        false
    }

    /// Takes each group of an unmasked tile as all the elements of one output, from output `first` on,
    /// which is a multiple of eight.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    unsafe fn whole_rows(&self, _tile: &Tile, _outputs: &mut Groups, _first: usize) {
        unreachable!("this kernel joins lanes as partials")
    }

    fn merge(&self, into: &mut [Word], from: &[Word]);

    /// Joins the lanes of each of `used` groups of `rows` into one lane of `into`. There is a spare group
    /// after an odd number.
    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize);

    /// Writes the results side by side, and lists those that are undecided.
    fn finish(&self, finishing: &Finishing<'_>, results: &mut [Word], undecided: &mut Vec<usize>);
}
