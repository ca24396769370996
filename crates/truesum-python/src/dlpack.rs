//! DLPack, through which arrays pass to and from PyTorch, CuPy and JAX with no copy.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::slice;
use std::sync::Arc;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use truesum::driver::{Api, Buffer, Gpu};
use truesum::{Array, DType, Device, View};

use crate::errors::translate;

const NAME: &CStr = c"dltensor";
const VERSIONED_NAME: &CStr = c"dltensor_versioned";

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

/// `DLTensor`.
#[repr(C)]
struct Header {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements; null for C order.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Managed {
    header: Header,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context_and_deleter: [usize; 2],
    flags: u64,
    header: Header,
}

fn type_code(dtype: DType) -> (u8, u8) {
    let code = match dtype {
        DType::Bool => 6,
        DType::BF16 => 4,
        _ if dtype.is_complex() => 5,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed_integer()),
    };
    (code, 8 * dtype.size() as u8)
}

fn dense_strides(shape: &[usize]) -> Vec<i64> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().fold(1i64, |all, &len| all.saturating_mul(len as i64)))
        .collect()
}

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

/// A result that any library's `from_dlpack` can take, with no copy.
#[pyclass(frozen, module = "truesum")]
pub struct DeviceArray(Arc<Array>);

/// What an exported tensor points into.
#[repr(C)]
struct Export {
    managed: Managed,
    shape: Vec<i64>,
    strides: Vec<i64>,
    array: Arc<Array>,
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: this is the first field of a boxed `Export`, and DLPack calls the deleter once.
    drop(unsafe { Box::from_raw(managed.cast::<Export>()) });
}

unsafe extern "C" fn delete_unless_consumed(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule, so one with its first name still owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, NAME.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, NAME.as_ptr()).cast());
        }
    }
}

impl DeviceArray {
    pub fn new(array: Array) -> DeviceArray {
        DeviceArray(Arc::new(array))
    }

    pub fn array(&self) -> &Array {
        &self.0
    }
}

#[pymethods]
impl DeviceArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// NumPy's name for the type of the elements.
    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().numpy_name()
    }

    fn __repr__(&self) -> String {
        format!("truesum.DeviceArray({}, shape {:?}, on {})", self.dtype(), self.0.shape(), self.0.device())
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        match self.0.device() {
            Device::Gpu(gpu) => (CUDA, gpu.info().index as i32),
            _ => (CPU, 0),
        }
    }

    /// A result is complete before it is returned, so no stream needs to wait for it.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] stream: Option<&Bound<'py, PyAny>>,
        #[allow(unused_variables)] max_version: Option<&Bound<'py, PyAny>>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (device, (code, bits)) = (self.__dlpack_device__(), type_code(self.0.dtype()));
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != device) {
            return Err(PyBufferError::new_err(
                "a truesum result is shared where it is; copy it after taking it",
            ));
        }
        let address = self.0.as_buffer().and_then(Buffer::lend).map(|address| address as *const u8);
        let data = address.unwrap_or(self.0.as_bytes().unwrap_or_default().as_ptr()).cast_mut().cast();
        let (shape, strides) =
            (self.0.shape().iter().map(|&len| len as i64).collect::<Vec<_>>(), dense_strides(self.0.shape()));
        let header = Header {
            data,
            device: device.into(),
            rank: shape.len() as i32,
            code,
            bits,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let managed = Managed { header, context: null_mut(), deleter: delete };
        let export = Box::into_raw(Box::new(Export { managed, shape, strides, array: self.0.clone() }));
        // SAFETY: the name is static, and the capsule or its consumer frees the export.
        unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyCapsule_New(export.cast(), NAME.as_ptr(), Some(delete_unless_consumed)),
            )
        }
    }
}
