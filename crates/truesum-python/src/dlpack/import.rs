//! Other libraries' arrays, read where they are.

use std::marker::PhantomData;
use std::slice;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;
use truesum::driver::{Api, Buffer, Gpu};
use truesum::{DType, View};

use super::*;
use crate::errors::translate;

/// Another library's array. A capsule is not consumed, so it frees the array when Python drops it.
pub struct Tensor<'a> {
    first: usize,
    /// On a GPU: the bytes that the array spans, and how far into them the first element is.
    buffer: Option<(Buffer, usize)>,
    dtype: DType,
    shape: SmallVec<[usize; 4]>,
    strides: SmallVec<[isize; 4]>,
    owner: PhantomData<&'a ()>,
}

impl<'a> Tensor<'a> {
    pub fn new(capsule: &'a Bound<'_, PyCapsule>) -> PyResult<Tensor<'a>> {
        // SAFETY: a capsule with either name holds that struct, and keeps the array alive.
        unsafe {
            if !capsule.is_valid_checked(Some(VERSIONED_NAME)) {
                return Tensor::of(capsule.pointer_checked(Some(NAME))?.cast::<Header>().as_ref());
            }
            match capsule.pointer_checked(Some(VERSIONED_NAME))?.cast::<Versioned>().as_ref() {
                Versioned { version: [1, _], header, .. } => Tensor::of(header),
                Versioned { version: [other, _], .. } => {
                    Err(PyBufferError::new_err(format!("DLPack version {other} is unknown")))
                }
            }
        }
    }

    pub fn exchanged(array: &'a Bound<'_, PyAny>) -> PyResult<Tensor<'a>> {
        // SAFETY: the header was just made, and the array keeps its elements alive.
        let tensor = unsafe { Tensor::of(&Exchange::of(array)?.header(array)?) }?;
        if tensor.dtype.is_complex() {
            return Err(PyBufferError::new_err(
                "a complex tensor may stand for the conjugates of its elements",
            ));
        }
        Ok(tensor)
    }

    /// # Safety
    /// The header's arrays must have `rank` entries, and the elements must live for `'a`.
    unsafe fn of(header: &Header) -> PyResult<Tensor<'a>> {
        let per_axis = |first: *const i64| {
            // SAFETY: the caller's promise.
            (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, header.rank.max(0) as usize) })
        };
        let (shape, strides) = (per_axis(header.shape).unwrap_or_default(), per_axis(header.strides));
        let Header { code, bits, lanes, device: [kind, index], .. } = *header;
        let Some(&dtype) = DType::ALL.iter().find(|&&dtype| type_code(dtype) == (code, bits) && lanes == 1)
        else {
            return Err(PyTypeError::new_err(format!(
                "truesum cannot reduce DLPack type {code} with {bits} bits"
            )));
        };
        let shape: SmallVec<_> = shape.iter().map(|&len| len as usize).collect();
        let in_bytes = |strides: &[i64]| {
            strides.iter().map(|&stride| (stride as isize).wrapping_mul(dtype.size() as isize)).collect()
        };
        let strides: SmallVec<_> = strides.map_or_else(|| in_bytes(&dense_strides(&shape)), in_bytes);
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
                // SAFETY: the caller's promise.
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
        Ok(Tensor { first, buffer, dtype, shape, strides, owner: PhantomData })
    }

    pub fn view(&self) -> truesum::Result<View<'_>> {
        match &self.buffer {
            Some((buffer, offset)) => {
                View::from_buffer(buffer, self.dtype)?.as_strided(&self.shape, &self.strides, *offset)
            }
            // SAFETY: the owner keeps the elements alive.
            None => unsafe {
                View::from_raw_parts(self.first as *const u8, self.dtype, &self.shape, &self.strides)
            },
        }
    }
}
