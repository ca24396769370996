//! Presents any panel of elements to a kernel as rows of vectors: in place if it already is that, or
//! else gathered and converted into scratch memory that stays in cache.

use smallvec::SmallVec;
use truesum_exact::{DType, Terms};
use truesum_plan::copy::{self, Side};
use truesum_plan::{Dim, Job, MASK, Offsets, Operand, SECOND, VALUES};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use crate::convert::{Conversion, convert};
use crate::select::Choice;

/// A rectangle of elements, and the row and column of the panel at which it belongs.
#[derive(Clone, Copy)]
pub struct Patch {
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
pub struct Loaded {
    pub first: *const u8,
    pub pitch: isize,
    pub size: isize,
    /// For rows in scratch memory: the bytes from them to the source that is likely to be wanted next.
    pub to_next: Option<isize>,
}

#[derive(Default)]
pub struct Scratch {
    gathered: Vec<Word>,
    /// One for each route.
    ready: [Vec<Word>; 4],
}

/// One operand's way into one of a kernel's cursors.
#[derive(Clone, Copy)]
struct Route<'a> {
    operand: Operand<'a>,
    slot: usize,
    cursor: usize,
    conversion: Conversion,
    target: DType,
}

impl Route<'_> {
    fn is_adjacent(&self, columns: Dim) -> bool {
        !self.operand.swapped && columns.step[self.slot] == self.operand.dtype.size() as isize
    }

    fn is_identity(&self) -> bool {
        self.conversion.is_identity(self.operand.dtype, self.target)
    }
}

pub struct Loader<'a> {
    level: Level,
    routes: SmallVec<[Route<'a>; 4]>,
    /// Whether the kernel must look for NaNs itself.
    pub skip_nan: bool,
}

impl<'a> Loader<'a> {
    pub fn new(job: &Job<'a>, level: Level, choice: &Choice) -> Loader<'a> {
        let (terms, stored) = (job.rule.terms(), choice.kernel.stored());
        let as_mask = |slot, operand| Route {
            operand,
            slot,
            cursor: MASK,
            conversion: Conversion::IsNumber,
            target: DType::U8,
        };
        let route = |(slot, operand)| match slot {
            MASK => Route { conversion: Conversion::Bits, ..as_mask(slot, operand) },
            SECOND if !terms.is_paired() => as_mask(slot, operand),
            _ => Route { operand, slot, cursor: slot, conversion: choice.conversion, target: stored },
        };
        let mut routes: SmallVec<_> = job.streamed().map(route).collect();
        // A NaN that has become a byte can no longer be told from a number.
        let hides_nan = job.rule.skip_nan && terms == Terms::Nonzeros;
        routes.extend(hides_nan.then(|| as_mask(VALUES, job.values())));
        Loader { level, routes, skip_nan: job.rule.skip_nan && !hides_nan }
    }

    /// Whether a panel with these columns needs no scratch memory, so that it may have any size.
    pub fn is_in_place(&self, columns: Dim) -> bool {
        self.routes.iter().all(|route| route.is_adjacent(columns) && route.is_identity())
    }

    /// The cursors of a panel of `rows` by `columns`, made of `patches`. Unless `exact`, each row can be
    /// read to the end of its last vector.
    ///
    /// # Safety
    /// The patches must lie within the job's plan, and tile the panel.
    pub unsafe fn load(
        &self,
        patches: &[Patch],
        shape: (usize, usize),
        exact: bool,
        scratch: &mut Scratch,
    ) -> [Option<Loaded>; 3] {
        let mut cursors: [Option<Loaded>; 3] = [None; 3];
        for (route, ready) in self.routes.iter().zip(&mut scratch.ready) {
            let in_place = exact || shape.1.is_multiple_of(LANES);
            // Two masks are joined in the second one's scratch memory.
            let in_place = in_place && cursors[route.cursor].is_none();
            // SAFETY: the caller's promise.
            let rows = unsafe { self.route(route, patches, shape, in_place, &mut scratch.gathered, ready) };
            if let Some(earlier) = cursors[route.cursor].replace(rows) {
                for (row, column) in
                    (0..shape.0 as isize).flat_map(|row| (0..shape.1).map(move |column| (row, column)))
                {
                    // SAFETY: both cursors hold the whole panel, and `rows` is scratch memory.
                    unsafe {
                        let kept = *earlier.first.offset(row * earlier.pitch).add(column) != 0;
                        *rows.first.offset(row * rows.pitch).add(column).cast_mut() *= u8::from(kept);
                    }
                }
            }
        }
        cursors
    }

    /// # Safety
    /// As [`Loader::load`].
    unsafe fn route(
        &self,
        route: &Route<'_>,
        patches: &[Patch],
        (rows, columns): (usize, usize),
        in_place: bool,
        gathered: &mut Vec<Word>,
        ready: &mut Vec<Word>,
    ) -> Loaded {
        let Route { operand, slot, conversion, target, .. } = *route;
        let (size, types) = (operand.dtype.size(), (operand.dtype, target));
        let whole = match patches {
            [patch] if route.is_adjacent(patch.columns) => {
                Some((operand.memory.host(patch.at[slot]), patch.rows.step[slot]))
            }
            _ => None,
        };
        if let Some((first, pitch)) = whole.filter(|_| in_place && route.is_identity()) {
            return Loaded { first, pitch, size: size as isize, to_next: None };
        }
        // Rows a power of two apart would compete for the same cache sets.
        let pitch = columns.next_multiple_of(LANES) + if columns.is_multiple_of(128) { 2 * LANES } else { 0 };
        let to = reserve(ready, rows * pitch * target.size());
        // SAFETY: the patches are readable, and each buffer was given room for the panel.
        unsafe {
            match whole {
                _ if route.is_identity() => self.gather(route, patches, to, pitch),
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
                    self.gather(route, patches, raw, pitch);
                    convert(self.level, conversion, types, raw, to, rows * pitch);
                }
            }
        }
        // A kernel that prefetches at this distance fetches the next panel while it works on this one.
        let to_next = match patches {
            [patch] if patch.is_dense(slot, size) => {
                operand.memory.host(patch.at[slot] + (rows * columns * size) as isize) as isize - to as isize
            }
            _ => 0,
        };
        Loaded {
            first: to,
            pitch: (pitch * target.size()) as isize,
            size: target.size() as isize,
            to_next: Some(to_next),
        }
    }

    /// # Safety
    /// As [`Loader::load`], and `to` has room for the panel's rows, `pitch` elements apart.
    unsafe fn gather(&self, route: &Route<'_>, patches: &[Patch], to: *mut u8, pitch: usize) {
        let (Route { operand, slot, .. }, size) = (*route, route.operand.dtype.size());
        vectorized!(self.level, {
            for patch in patches {
                let rows =
                    Side { len: patch.rows.len, from: patch.rows.step[slot], to: (pitch * size) as isize };
                let columns =
                    Side { len: patch.columns.len, from: patch.columns.step[slot], to: size as isize };
                // SAFETY: the caller's promise.
                unsafe {
                    let (from, to) = (
                        operand.memory.host(patch.at[slot]),
                        to.add((patch.row * pitch + patch.column) * size),
                    );
                    copy::rectangle(size, operand.swapped, from, to, rows, columns);
                }
            }
        })
    }
}
