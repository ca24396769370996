//! Arrays on the host and on devices: borrowed views, and owned results.

pub(crate) mod copy;
mod host;
#[cfg(feature = "ndarray")]
mod ndarray;
mod owned;
mod view;

pub(crate) use host::HostBytes;
pub use owned::Array;
use smallvec::SmallVec;
use truesum_device::{Buffer, Gpu};
pub use view::View;

use crate::Result;
use crate::error::refuse;

/// The most dimensions that an array may have.
pub const MAX_RANK: usize = 64;

/// The most elements, so that f64 holds every count and index exactly.
pub(crate) const MAX_ELEMENTS: usize = 1 << 53;

/// One value for each axis.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// Where bytes are. Offsets from it may be negative on the host.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Memory<'a> {
    Host(*mut u8),
    Device(&'a Buffer),
}

// SAFETY: the pointer stands for a shared borrow of an input, or for an output whose bytes each have
// one writer.
unsafe impl Send for Memory<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    pub fn gpu(self) -> Option<&'a Gpu> {
        match self {
            Memory::Host(_) => None,
            Memory::Device(buffer) => Some(buffer.gpu()),
        }
    }

    pub fn host(self, offset: isize) -> *mut u8 {
        match self {
            Memory::Host(base) => base.wrapping_offset(offset),
            Memory::Device(_) => unreachable!("device memory is moved before the host reads it"),
        }
    }
}

/// The number of elements of a shape within the limits.
pub(crate) fn checked_len(shape: &[usize]) -> Result<usize> {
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
pub(crate) fn dense_strides(shape: &[usize], size: usize) -> PerAxis<isize> {
    let mut strides = PerAxis::from_elem(size as isize, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}
