//! Moves strided elements, bit for bit.

use crate::{Dim, Dims, OUT, VALUES, runs, simplify};

/// One axis of a copy: a length, and a byte stride on each side.
#[derive(Debug, Clone, Copy)]
pub struct Side {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

impl Side {
    pub const ONCE: Side = Side { len: 1, from: 0, to: 0 };
}

/// Copies a rectangle of elements of `size` bytes, reversing each one's bytes if `swap`.
///
/// # Safety
/// Every element of the rectangle must be readable at `from` and writable at `to`, with no overlap.
#[inline(always)]
pub unsafe fn rectangle(size: usize, swap: bool, from: *const u8, to: *mut u8, outer: Side, inner: Side) {
    // SAFETY: the caller's promise, passed on.
    unsafe {
        match (size, swap) {
            (1, _) => typed::<u8>(from, to, outer, inner, |x| x),
            (2, false) => typed::<u16>(from, to, outer, inner, |x| x),
            (4, false) => typed::<u32>(from, to, outer, inner, |x| x),
            (_, false) => typed::<u64>(from, to, outer, inner, |x| x),
            (2, true) => typed(from, to, outer, inner, u16::swap_bytes),
            (4, true) => typed(from, to, outer, inner, u32::swap_bytes),
            (_, true) => typed(from, to, outer, inner, u64::swap_bytes),
        }
    }
}

/// # Safety
/// As [`rectangle`].
#[inline(always)]
unsafe fn typed<T: Copy>(from: *const u8, to: *mut u8, outer: Side, inner: Side, map: impl Fn(T) -> T) {
    /// A transpose finishes with each cache line of the source before it moves on.
    const STRIP: usize = 16;
    let size = size_of::<T>() as isize;
    // The strides are arguments so that, where they are constants, the compiler can use vectors.
    let copy = |row: usize, row_from: isize, column: usize, column_from: isize, column_to: isize| {
        let (row, column) = (row as isize, column as isize);
        // SAFETY: every call below is for a row and a column of the rectangle.
        unsafe {
            let element = from.offset(row * row_from + column * column_from).cast::<T>().read_unaligned();
            to.offset(row * outer.to + column * column_to).cast::<T>().write_unaligned(map(element));
        }
    };
    macro_rules! deinterleave {
        ($rows:literal) => {
            for column in 0..inner.len {
                (0..$rows).for_each(|row| copy(row, size, column, $rows * size, size));
            }
        };
    }
    let interleaved = outer.from == size && inner.from == outer.len as isize * size && inner.to == size;
    match outer.len {
        _ if inner.from == size && inner.to == size => {
            for row in 0..outer.len {
                (0..inner.len).for_each(|column| copy(row, outer.from, column, size, size));
            }
        }
        2 if interleaved => deinterleave!(2),
        3 if interleaved => deinterleave!(3),
        4 if interleaved => deinterleave!(4),
        _ => {
            let strips = inner.len / STRIP * STRIP;
            for first in (0..strips).step_by(STRIP) {
                for row in 0..outer.len {
                    (first..first + STRIP)
                        .for_each(|column| copy(row, outer.from, column, inner.from, inner.to));
                }
            }
            for column in strips..inner.len {
                (0..outer.len).for_each(|row| copy(row, outer.from, column, inner.from, inner.to));
            }
        }
    }
}

/// Copies the elements that `dims` walk, from their [`VALUES`] offsets to their [`OUT`] offsets.
///
/// # Safety
/// As [`rectangle`], for all those elements.
pub unsafe fn strided(size: usize, swap: bool, from: *const u8, to: *mut u8, dims: &[Dim]) {
    let side = |dim: &Dim| Side { len: dim.len, from: dim.step[VALUES], to: dim.step[OUT] };
    let mut dims = Dims::from_slice(dims);
    simplify(&mut dims);
    let inner = dims.pop().map_or(Side::ONCE, |dim| side(&dim));
    simplify(&mut dims);
    for run in runs(&dims, 0..dims.iter().map(|dim| dim.len).product()) {
        // SAFETY: each run, with the inner axis, is a rectangle of the caller's elements.
        unsafe {
            rectangle(size, swap, from.offset(run.at[VALUES]), to.offset(run.at[OUT]), side(&run.dim), inner)
        }
    }
}
