//! Arrays whose stored form is not an element type: narrower numbers, or real and imaginary parts apart.

use std::io::Write;

use truesum::{DType, Device, View, workload};

use crate::Cause;

/// The complex type that holds parts of this type.
pub(crate) fn complex_of(part: DType) -> DType {
    if part == DType::F32 || part.size() <= 2 { DType::C64 } else { DType::C128 }
}

/// Writes little-endian elements of `dtype`, from one vector or from the two parts of a complex one.
pub(crate) fn write_as(to: &mut dyn Write, parts: &[View<'_>], dtype: DType) -> Result<(), Cause> {
    let size = dtype.part().size();
    let mut elements = vec![0; parts[0].len() * dtype.size()];
    for (at, part) in parts.iter().enumerate() {
        let part = workload::converted(part, dtype.part(), &Device::CPU)?;
        for (element, bytes) in elements
            .chunks_exact_mut(dtype.size())
            .zip(part.as_bytes().unwrap_or_default().chunks_exact(size))
        {
            element[at * size..][..size].copy_from_slice(bytes);
        }
    }
    Ok(to.write_all(&elements)?)
}
