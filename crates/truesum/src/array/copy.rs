//! Moves strided elements, bit for bit.

use std::slice;

use super::{HostBytes, Memory, dense_strides};
use crate::plan::{Dim, Dims, OUT, Offsets, VALUES, runs, simplify};
use crate::{Result, View};

/// One axis of a copy: a length, and a byte stride on each side.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Side {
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
pub(crate) unsafe fn rectangle(
    size: usize,
    swap: bool,
    from: *const u8,
    to: *mut u8,
    outer: Side,
    inner: Side,
) {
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
pub(crate) unsafe fn strided(size: usize, swap: bool, from: *const u8, to: *mut u8, dims: &[Dim]) {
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

/// Fills `to`, which has room for them, with the elements of `view` in C order.
pub(super) fn to_dense(view: &View<'_>, to: Memory<'_>) -> Result<()> {
    let bytes = view.len() * view.dtype.size();
    match (view.memory, to) {
        _ if bytes == 0 => {}
        // SAFETY: the view's elements are readable, and `to` is another allocation with room for them.
        (Memory::Host(_), Memory::Host(to)) => unsafe {
            let (size, strides) = (view.dtype.part().size(), dense_strides(&view.shape, view.dtype.size()));
            let axes = (0..strides.len()).map(|axis| (view.shape[axis], view.strides[axis], strides[axis]));
            let parts = (view.dtype.size() / size, size as isize, size as isize);
            let dim = |(len, from, to)| Dim { len, step: Offsets::of(VALUES, from) + Offsets::of(OUT, to) };
            let dims: Dims = axes.chain([parts]).map(dim).collect();
            strided(size, view.swapped, view.memory.host(view.offset), to, &dims);
        },
        (Memory::Host(_), Memory::Device(to)) => upload(view, to)?,
        (Memory::Device(from), Memory::Host(to)) if view.is_dense() && !view.swapped => {
            // SAFETY: `to` has room for the bytes, and nothing else borrows it.
            from.read(view.offset as usize, unsafe { slice::from_raw_parts_mut(to, bytes) })?;
        }
        (Memory::Device(from), _) => {
            let extent = View::extent(view.dtype, &view.shape, &view.strides)?;
            let mut staged = HostBytes::zeroed(extent.len())?;
            from.read((view.offset + extent.start) as usize, &mut staged)?;
            to_dense(
                &View { memory: Memory::Host(staged.as_mut_ptr()), offset: -extent.start, ..view.clone() },
                to,
            )?;
        }
    }
    Ok(())
}

/// Sends a host view, packing it a slab at a time if it has gaps.
fn upload(view: &View<'_>, to: &truesum_device::Buffer) -> Result<()> {
    if let Some(bytes) = view.as_bytes() {
        return Ok(to.write(0, bytes)?);
    }
    let mut sent = 0;
    view.try_for_each_slab(|slab| {
        let bytes = slab.as_bytes().unwrap_or_default();
        sent += bytes.len();
        Ok(to.write(sent - bytes.len(), bytes)?)
    })
}
