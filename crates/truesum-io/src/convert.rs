//! Arrays whose stored form is not an element type: narrower numbers, or real and imaginary parts apart.

use std::io::Write;

use truesum::{DType, Device, MAX_RANK, View};

use crate::bytes::Bytes;
use crate::slabs::{SLAB_LEN, slabs};
use crate::{Cause, StoredArray};

/// The complex type that holds parts of this type.
pub(crate) fn complex_of(part: DType) -> DType {
    if part == DType::F32 || part.size() <= 2 { DType::C64 } else { DType::C128 }
}

/// A complex array of `shape` from its parts, which are read in the order in which they are stored.
pub(crate) fn complex_from(
    parts: [View<'_>; 2],
    shape: &[usize],
    fortran_order: bool,
    release: &dyn Fn(),
) -> Result<StoredArray, Cause> {
    let dtype = complex_of(parts[0].dtype());
    let parts = parts.map(|part| if fortran_order { part.transpose() } else { part });
    StoredArray::dense(joined(&parts, dtype, release)?, dtype, shape, fortran_order)
}

/// Little-endian elements of `dtype` in C order, from one array or from the two parts of a complex one. `release`
/// gives back what has been read of them.
pub(crate) fn joined(parts: &[View<'_>], dtype: DType, release: &dyn Fn()) -> Result<Bytes, Cause> {
    let mut parts: Vec<_> = parts.iter().map(|part| slabs(part.clone(), SLAB_LEN / 8, MAX_RANK)).collect();
    Bytes::spool(|spool| {
        while let Some(slabs) = parts.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
            write_as(spool, &slabs, dtype)?;
            release();
        }
        Ok(())
    })
}

fn write_as(to: &mut dyn Write, parts: &[View<'_>], dtype: DType) -> Result<(), Cause> {
    let size = dtype.part().size();
    let mut elements = vec![0; parts[0].len() * dtype.size()];
    for (at, part) in parts.iter().enumerate() {
        let part = part.cast(dtype.part(), &Device::CPU)?;
        for (element, bytes) in elements
            .chunks_exact_mut(dtype.size())
            .zip(part.as_bytes().unwrap_or_default().chunks_exact(size))
        {
            element[at * size..][..size].copy_from_slice(bytes);
        }
    }
    Ok(to.write_all(&elements)?)
}
