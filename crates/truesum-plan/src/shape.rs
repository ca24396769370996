//! The limits on a shape.

use smallvec::SmallVec;
use truesum_exact::{Result, refuse};

/// The most dimensions that an array may have.
pub const MAX_RANK: usize = 64;

/// The most elements, so that f64 holds every count and index exactly.
pub const MAX_ELEMENTS: usize = 1 << 53;

/// One value for each axis.
pub type PerAxis<T> = SmallVec<[T; 4]>;

/// The number of elements of a shape within the limits.
pub fn checked_len(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        refuse!(Invalid, "an array may have {MAX_RANK} dimensions, not {}", shape.len());
    }
    // Empty axes count as one, so that no product of some of the axes can overflow either.
    match shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis.max(1))) {
        Some(..=MAX_ELEMENTS) => Ok(shape.iter().product()),
        _ => refuse!(Invalid, "the shape {shape:?} is past the limit of 2^53 elements"),
    }
}

/// The byte strides of a C-order array.
pub fn dense_strides(shape: &[usize], size: usize) -> PerAxis<isize> {
    let mut strides = PerAxis::from_elem(size as isize, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}
