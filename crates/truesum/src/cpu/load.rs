//! Presents any block of elements to a kernel as rows of vectors: in place if it already is that, or
//! else gathered and converted into scratch memory that stays in cache.

use smallvec::SmallVec;

use super::convert::{Conversion, convert};
use super::select::Choice;
use super::simd::*;
use crate::DType;
use crate::array::copy::{self, Side};
use crate::job::{Job, Operand};
use crate::op::{Family, Term};
use crate::plan::{Dim, MASK, Offsets, SECOND, VALUES};

/// A rectangle of elements, and the row and column of the block at which it belongs.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub at: Offsets,
    pub rows: Dim,
    pub columns: Dim,
    pub row: usize,
    pub column: usize,
}

impl Patch {
    /// Whether an operand's elements fill one stretch of memory, by rows or by columns.
    fn is_dense(&self, slot: usize, size: usize) -> bool {
        let follows = |inner: Dim, outer: Dim| {
            inner.step[slot] == size as isize
                && (outer.len == 1 || outer.step[slot] == (inner.len * size) as isize)
        };
        follows(self.columns, self.rows) || follows(self.rows, self.columns)
    }
}

/// Rows whose elements are adjacent: the first, and the bytes to the next.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub first: *const u8,
    pub pitch: isize,
    pub size: isize,
    /// For rows in scratch memory: the bytes from them to the source that is likely to be wanted next.
    pub to_next: Option<isize>,
}

#[derive(Default)]
pub(super) struct Scratch {
    gathered: Vec<Word>,
    /// One for each feed.
    ready: [Vec<Word>; 4],
}

/// One operand's way into one of a kernel's planes.
#[derive(Clone, Copy)]
struct Feed<'a> {
    operand: Operand<'a>,
    slot: usize,
    plane: usize,
    conversion: Conversion,
    target: DType,
}

impl Feed<'_> {
    fn is_adjacent(&self, columns: Dim) -> bool {
        !self.operand.swapped && columns.step[self.slot] == self.operand.dtype.size() as isize
    }

    fn is_identity(&self) -> bool {
        self.conversion.is_identity(self.operand.dtype, self.target)
    }
}

pub(super) struct Loader<'a> {
    level: Level,
    feeds: SmallVec<[Feed<'a>; 4]>,
    /// Whether the kernel must look for NaNs itself.
    pub skip_nan: bool,
}

impl<'a> Loader<'a> {
    pub fn new(job: &Job<'a>, level: Level, choice: &Choice) -> Loader<'a> {
        let (family, stored) = (job.rule.op.family(), choice.kernel.stored());
        let as_mask = |slot, operand| Feed {
            operand,
            slot,
            plane: MASK,
            conversion: Conversion::IsNumber,
            target: DType::U8,
        };
        let feed = |(slot, operand)| match (slot, family) {
            (MASK, _) => Feed { conversion: Conversion::Bits, ..as_mask(slot, operand) },
            (SECOND, Family::Sum(_)) => as_mask(slot, operand),
            _ => Feed { operand, slot, plane: slot, conversion: choice.conversion, target: stored },
        };
        let mut feeds: SmallVec<_> = job.streamed().map(feed).collect();
        // A NaN that has become a byte can no longer be told from a number.
        let hides_nan = job.rule.skip_nan && family == Family::Sum(Term::Nonzero);
        feeds.extend(hides_nan.then(|| as_mask(VALUES, job.values())));
        Loader { level, feeds, skip_nan: job.rule.skip_nan && !hides_nan }
    }

    /// Whether a block with these columns needs no scratch memory, so that it may have any size.
    pub fn is_in_place(&self, columns: Dim) -> bool {
        self.feeds.iter().all(|feed| feed.is_adjacent(columns) && feed.is_identity())
    }

    /// The planes of a block of `rows` by `columns`, made of `patches`. Unless `exact`, each row can be
    /// read to the end of its last vector.
    ///
    /// # Safety
    /// The patches must lie within the job's plan, and tile the block.
    pub unsafe fn load(
        &self,
        patches: &[Patch],
        shape: (usize, usize),
        exact: bool,
        scratch: &mut Scratch,
    ) -> [Option<Rows>; 3] {
        let mut planes: [Option<Rows>; 3] = [None; 3];
        for (feed, ready) in self.feeds.iter().zip(&mut scratch.ready) {
            let in_place = exact || shape.1.is_multiple_of(LANES);
            // Two masks are joined in the second one's scratch memory.
            let in_place = in_place && planes[feed.plane].is_none();
            // SAFETY: the caller's promise.
            let rows = unsafe { self.feed(feed, patches, shape, in_place, &mut scratch.gathered, ready) };
            if let Some(earlier) = planes[feed.plane].replace(rows) {
                for (row, column) in
                    (0..shape.0 as isize).flat_map(|row| (0..shape.1).map(move |column| (row, column)))
                {
                    // SAFETY: both planes hold the whole block, and `rows` is scratch memory.
                    unsafe {
                        let kept = *earlier.first.offset(row * earlier.pitch).add(column) != 0;
                        *rows.first.offset(row * rows.pitch).add(column).cast_mut() *= u8::from(kept);
                    }
                }
            }
        }
        planes
    }

    /// # Safety
    /// As [`Loader::load`].
    unsafe fn feed(
        &self,
        feed: &Feed<'_>,
        patches: &[Patch],
        (rows, columns): (usize, usize),
        in_place: bool,
        gathered: &mut Vec<Word>,
        ready: &mut Vec<Word>,
    ) -> Rows {
        let Feed { operand, slot, conversion, target, .. } = *feed;
        let (size, types) = (operand.dtype.size(), (operand.dtype, target));
        let whole = match patches {
            [patch] if feed.is_adjacent(patch.columns) => {
                Some((operand.memory.host(patch.at[slot]), patch.rows.step[slot]))
            }
            _ => None,
        };
        if let Some((first, pitch)) = whole.filter(|_| in_place && feed.is_identity()) {
            return Rows { first, pitch, size: size as isize, to_next: None };
        }
        // Rows a power of two apart would compete for the same cache sets.
        let pitch = columns.next_multiple_of(LANES) + if columns.is_multiple_of(128) { 2 * LANES } else { 0 };
        let to = reserve(ready, rows * pitch * target.size());
        // SAFETY: the patches are readable, and each buffer was given room for the block.
        unsafe {
            match whole {
                _ if feed.is_identity() => self.gather(feed, patches, to, pitch),
                Some((first, step)) if step == (pitch * size) as isize && pitch == columns => {
                    convert(self.level, conversion, types, first, to, rows * pitch);
                }
                Some((first, step)) if columns >= 4 * LANES => {
                    for row in 0..rows {
                        let (from, to) =
                            (first.offset(row as isize * step), to.add(row * pitch * target.size()));
                        convert(self.level, conversion, types, from, to, columns);
                    }
                }
                _ => {
                    let raw = reserve(gathered, rows * pitch * size);
                    self.gather(feed, patches, raw, pitch);
                    convert(self.level, conversion, types, raw, to, rows * pitch);
                }
            }
        }
        // A kernel that prefetches at this distance fetches the next block while it works on this one.
        let to_next = match patches {
            [patch] if patch.is_dense(slot, size) => {
                operand.memory.host(patch.at[slot] + (rows * columns * size) as isize) as isize - to as isize
            }
            _ => 0,
        };
        Rows {
            first: to,
            pitch: (pitch * target.size()) as isize,
            size: target.size() as isize,
            to_next: Some(to_next),
        }
    }

    /// # Safety
    /// As [`Loader::load`], and `to` has room for the block's rows, `pitch` elements apart.
    unsafe fn gather(&self, feed: &Feed<'_>, patches: &[Patch], to: *mut u8, pitch: usize) {
        let (Feed { operand, slot, .. }, size) = (*feed, feed.operand.dtype.size());
        with_token!(self.level, simd => vectorize!(simd, {
            for patch in patches {
                let rows = Side { len: patch.rows.len, from: patch.rows.step[slot], to: (pitch * size) as isize };
                let columns = Side { len: patch.columns.len, from: patch.columns.step[slot], to: size as isize };
                // SAFETY: the caller's promise.
                unsafe {
                    let (from, to) = (operand.memory.host(patch.at[slot]), to.add((patch.row * pitch + patch.column) * size));
                    copy::rectangle(size, operand.swapped, from, to, rows, columns);
                }
            }
        }))
    }
}
