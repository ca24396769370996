//! Other libraries' arrays, read where they are.

use std::marker::PhantomData;
use std::slice;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use truesum::driver::{Api, Buffer, Gpu};
use truesum::{DType, View};

use super::*;
use crate::errors::translate;

/// Another library's array. The capsule is not consumed, so it frees the array when Python drops it.
pub struct Tensor<'a> {
    first: usize,
    /// On a GPU: the bytes that the array spans, and how far into them the first element is.
    buffer: Option<(Buffer, usize)>,
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<isize>,
    capsule: PhantomData<&'a ()>,
}

impl<'a> Tensor<'a> {
    pub fn new(capsule: &'a Bound<'_, PyCapsule>) -> PyResult<Tensor<'a>> {
        // SAFETY: a capsule with either name holds that struct, whose arrays have `rank` entries.
        let (header, shape, strides) = unsafe {
            let header = if capsule.is_valid_checked(Some(VERSIONED_NAME)) {
                let versioned = capsule.pointer_checked(Some(VERSIONED_NAME))?.cast::<Versioned>().as_ref();
                if versioned.version[0] != 1 {
                    return Err(PyBufferError::new_err(format!(
                        "DLPack version {} is unknown",
                        versioned.version[0]
                    )));
                }
                &versioned.header
            } else {
                capsule.pointer_checked(Some(NAME))?.cast::<Header>().as_ref()
            };
            let per_axis = |first: *const i64| {
                (!first.is_null()).then(|| slice::from_raw_parts(first, header.rank.max(0) as usize))
            };
            (header, per_axis(header.shape).unwrap_or_default(), per_axis(header.strides))
        };
        let Header { code, bits, lanes, device: [kind, index], .. } = *header;
        let Some(&dtype) = DType::ALL.iter().find(|&&dtype| type_code(dtype) == (code, bits) && lanes == 1)
        else {
            return Err(PyTypeError::new_err(format!(
                "truesum cannot reduce DLPack type {code} with {bits} bits"
            )));
        };
        let shape: Vec<_> = shape.iter().map(|&len| len as usize).collect();
        let strides = strides.map_or_else(|| dense_strides(&shape), <[i64]>::to_vec);
        let strides: Vec<_> =
            strides.iter().map(|&stride| (stride as isize).wrapping_mul(dtype.size() as isize)).collect();
        let first = header.data as usize + header.byte_offset as usize;

        if header.data.is_null() && !shape.contains(&0) {
            return Err(PyBufferError::new_err("the array has no memory behind it"));
        }
        let buffer = match kind {
            CPU | CUDA_PINNED_HOST => None,
            CUDA | CUDA_MANAGED => {
                let extent = View::extent(dtype, &shape, &strides).map_err(translate)?;
                let (low, bytes) =
                    (first.wrapping_add_signed(extent.start), extent.len().next_multiple_of(dtype.size()));
                // SAFETY: the capsule keeps these bytes alive.
                let buffer = Gpu::open(Api::Cuda, index as usize)
                    .and_then(|gpu| unsafe { gpu.borrow(low as u64, bytes) });
                Some((buffer.map_err(|error| translate(error.into()))?, extent.start.unsigned_abs()))
            }
            _ => {
                return Err(PyBufferError::new_err(format!(
                    "DLPack device type {kind} cannot be read; move the array to the CPU"
                )));
            }
        };
        Ok(Tensor { first, buffer, dtype, shape, strides, capsule: PhantomData })
    }

    pub fn view(&self) -> truesum::Result<View<'_>> {
        match &self.buffer {
            Some((buffer, offset)) => {
                View::from_buffer(buffer, self.dtype)?.as_strided(&self.shape, &self.strides, *offset)
            }
            // SAFETY: the capsule keeps the elements alive.
            None => unsafe {
                View::from_raw_parts(self.first as *const u8, self.dtype, &self.shape, &self.strides)
            },
        }
    }
}
