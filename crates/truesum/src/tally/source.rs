//! Where the elements are, and which output each goes to.

use std::ops::Range;

use crate::array::dense_strides;
use crate::error::refuse;
use crate::job::Operand;
use crate::plan::{Dim, Dims, OUT, Offsets, SECOND, VALUES, simplify};
use crate::{Array, Device, Result, View};

/// The slot of an [`Offsets`] that holds a row's index. [`OUT`] holds an output's index.
pub const ROW: usize = SECOND;

/// Each axis of a view, and last the parts of a complex number. Outputs are in C order over those that are kept.
pub fn dims_of(view: &View<'_>, is_kept: impl Fn(usize) -> bool) -> Dims {
    let parts = view.dtype.is_complex().then_some((2, view.dtype.part().size() as isize));
    let axes: Vec<_> = view.shape.iter().copied().zip(view.strides.iter().copied()).chain(parts).collect();
    let is_kept = |axis: usize| axis == view.shape.len() || is_kept(axis);
    let grid: Vec<_> =
        axes.iter().enumerate().map(|(axis, &(len, _))| if is_kept(axis) { len } else { 1 }).collect();
    let dim = |(axis, (&(len, stride), next)): (usize, (&(usize, isize), isize))| Dim {
        len,
        step: Offsets::of(VALUES, stride) + Offsets::of(OUT, if is_kept(axis) { next } else { 0 }),
    };
    axes.iter().zip(dense_strides(&grid, 1)).enumerate().map(dim).collect()
}

/// A view where `device` can read it. `moved` holds any copy.
pub fn on<'a>(device: &Device, view: &View<'a>, moved: &'a mut Option<Array>) -> Result<View<'a>> {
    if view.memory.gpu() == device.gpu() {
        return Ok(view.clone());
    }
    Ok(moved.insert(view.to_device(device)?).view())
}

/// An array as rows along its first axis.
pub struct Rows<'a> {
    pub values: Operand<'a>,
    pub start: Offsets,
    pub rows: Dim,
    /// The axes of one row, whose elements go to `width` consecutive outputs.
    pub columns: Dims,
    pub width: usize,
}

impl<'a> Rows<'a> {
    pub fn of(view: &View<'a>) -> Result<Rows<'a>> {
        if view.shape.is_empty() {
            refuse!(Invalid, "groups are of rows, and a single number has none");
        }
        let mut columns = dims_of(view, |axis| axis > 0);
        let mut rows = columns.remove(0);
        rows.step[ROW] = 1;
        simplify(&mut columns);
        let width = columns.iter().map(|dim| dim.len).product();
        Ok(Rows { values: view.operand(), start: Offsets::of(VALUES, view.offset), rows, columns, width })
    }
}

/// Which group each row is in.
#[derive(Clone, Copy)]
pub enum Index<'a> {
    /// A vector of integers, which must be below a size.
    Keys(&'a View<'a>, usize),
    /// Each segment's first row, and the end of the last.
    Segments(&'a [usize]),
}

impl Index<'_> {
    pub fn groups(self) -> usize {
        match self {
            Index::Keys(_, size) => size,
            Index::Segments(offsets) => offsets.len() - 1,
        }
    }

    /// The rows that may be in some groups.
    pub fn rows(self, groups: &Range<usize>) -> Range<usize> {
        match self {
            Index::Keys(keys, _) => 0..keys.len(),
            Index::Segments(offsets) => offsets[groups.start]..offsets[groups.end],
        }
    }
}

/// The error for a row whose key is out of range.
pub fn bad_key<T>(keys: &View<'_>, row: usize, size: usize) -> Result<T> {
    let key = keys.slice(0, row..row + 1)?.to_device(&Device::CPU)?;
    let lane = super::cpu::whole_lanes(&key.view())[0];
    let key = if keys.dtype.is_signed_integer() { i128::from(lane as i64) } else { i128::from(lane) };
    match key {
        ..0 => refuse!(Invalid, "the key at position {row} is {key}, and keys cannot be negative"),
        _ => refuse!(Invalid, "the key at position {row} is {key}, and keys must be below the size, {size}"),
    }
}

pub fn check_integers(name: &str, view: &View<'_>) -> Result<()> {
    if view.dtype.range().is_none() && !view.is_empty() {
        refuse!(Type, "{name} must be integers, not {}", view.dtype);
    } else if view.shape.len() != 1 {
        refuse!(Invalid, "{name} must have one dimension, not the shape {:?}", view.shape());
    }
    Ok(())
}
