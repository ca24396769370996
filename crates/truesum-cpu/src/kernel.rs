//! What a walker hands to a kernel, and what it asks of one.

use std::ops::Range;

use crate::estimates::{Estimates, Finishing};
use crate::families::Steps;
use truesum_exact::DType;
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// Steps that a family takes before its state is closed into a partial.
pub const MAX_STEPS: usize = 256;

/// A core fetches several distant stretches of memory faster than one: by a fifth on Zen 3, and by a
/// quarter on a Xeon.
pub const STREAMS: usize = 4;

/// Up to this length, a row's lanes are joined before its tile is closed.
pub const JOINED_ROW: usize = 512;

/// Where one operand's vectors are: the first, and the bytes to the next octet's and the next step's.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub first: *const u8,
    pub octet: isize,
    pub step: isize,
}

impl Cursor {
    /// An absent mask, which keeps everything.
    pub const ALL_TRUE: Cursor = Cursor { first: [1u8; LANES].as_ptr(), octet: 0, step: 0 };

    #[inline(always)]
    pub fn at(&self, octet: usize, step: usize) -> *const u8 {
        self.first.wrapping_offset(octet as isize * self.octet + step as isize * self.step)
    }
}

/// Vectors of eight elements: each of `octets` accumulators takes `steps` of them.
pub struct Tile {
    pub cursors: [Cursor; 3],
    pub octets: usize,
    pub steps: Steps,
    /// Elements in one more, partial step.
    pub tail: usize,
    /// Steps that one octet takes before the next has its turn, so that memory is read nearly in order.
    pub turn: usize,
    /// Whether turns go round [`STREAMS`] parts of the steps, not through them in order. `turn` then
    /// divides [`MAX_STEPS`], and the steps' positions mean nothing.
    pub interleaved: bool,
    /// Bytes ahead of each load to prefetch.
    pub ahead: isize,
    pub masked: bool,
    pub skip_nan: bool,
    pub keying: Keying,
    /// Whether to overwrite the octets' estimates, not add to them.
    pub fresh: bool,
}

impl Tile {
    pub fn part(&self, octets: Range<usize>) -> Tile {
        let cursors = self.cursors.map(|cursor| Cursor { first: cursor.at(octets.start, 0), ..cursor });
        Tile { cursors, octets: octets.len(), ..*self }
    }
}

/// # Safety
/// `len` elements must be readable from `at`.
#[inline(always)]
pub unsafe fn read<E: bytemuck::Pod>(at: *const u8, len: usize) -> [E; LANES] {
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
pub unsafe fn present<S: Simd>(simd: S, mask: Option<*const u8>, len: usize) -> mask32x8<S> {
    let lanes = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]).simd_lt(len as i32);
    match mask {
        // SAFETY: the caller's promise.
        Some(at) => lanes & <u8 as Stored<S, i32x8<S>>>::widen(simd, unsafe { read(at, len) }).simd_gt(0),
        None => lanes,
    }
}

pub trait Kernel: Sync {
    /// The type that it reads.
    fn stored(&self) -> DType;
    /// Words in each octet's partial.
    fn words(&self) -> usize;

    fn is_lossless(&self) -> bool {
        false
    }

    /// For a kernel of one sum: the words whose exact sum that is, where they are finite and all others are zero.
    fn summands(&self) -> Range<usize> {
        0..self.words() - 1
    }

    /// Adds a tile to the octets from `first` on. `states` is scratch.
    ///
    /// # Safety
    /// Every vector of the tile, and its tail, must be readable.
    unsafe fn accumulate(&self, tile: &Tile, octets: &mut Estimates, first: usize, states: &mut Vec<Word>);

    /// The most elements in a row that [`Kernel::whole_rows`] takes.
    fn longest_whole_row(&self) -> usize {
        0
    }

    /// Takes each octet of an unmasked tile as all the elements of one output, from output `first` on,
    /// which is a multiple of eight. Returns whether it could.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    unsafe fn whole_rows(&self, _tile: &Tile, _outputs: &mut Estimates, _first: usize) -> bool {
        false
    }

    fn merge(&self, into: &mut [Word], from: &[Word]);

    /// Joins the lanes of each of `used` octets of `rows` into one lane of `into`. There is a spare octet
    /// after an odd number.
    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize);

    /// Writes the results side by side, and lists those that are undecided.
    fn finish(
        &self,
        finishing: &Finishing<'_>,
        estimates: &mut Estimates,
        results: &mut [Word],
        undecided: &mut Vec<usize>,
    );
}
