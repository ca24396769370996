//! Results that other libraries share, and may write.

use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use smallvec::SmallVec;
use truesum::driver::Buffer;
use truesum::{Array, Device};

use super::*;
use crate::errors::translate;

/// `DLPACK_FLAG_BITMASK_IS_COPIED`.
const IS_COPIED: u64 = 2;

/// Keeps an array's memory alive. A small array holds its elements inline, so no reference to it may be
/// made once another library can write them.
struct Owner(UnsafeCell<Array>);

// SAFETY: once it is shared, the array is only dropped.
unsafe impl Sync for Owner {}

/// A result that any library's `from_dlpack` can take, with no copy.
#[pyclass(frozen, module = "truesum")]
pub struct DeviceArray {
    owner: Arc<Owner>,
    data: *mut c_void,
    dtype: DType,
    shape: SmallVec<[usize; 4]>,
    device: Device,
}

// SAFETY: the pointer is into the owner's memory, and is only handed on.
unsafe impl Send for DeviceArray {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceArray {}

/// A [`Managed`] or a [`Versioned`], and what it points into.
#[repr(C)]
struct Export<T> {
    tensor: T,
    shape: Vec<i64>,
    strides: Vec<i64>,
    owner: Arc<Owner>,
}

unsafe extern "C" fn delete<T>(tensor: *mut T) {
    // SAFETY: this is the first field of a boxed `Export`, and DLPack calls the deleter once.
    drop(unsafe { Box::from_raw(tensor.cast::<Export<T>>()) });
}

unsafe extern "C" fn delete_unless_consumed(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule, so one with its first name still owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, NAME.as_ptr()) == 1 {
            delete::<Managed>(ffi::PyCapsule_GetPointer(capsule, NAME.as_ptr()).cast());
        } else if ffi::PyCapsule_IsValid(capsule, VERSIONED_NAME.as_ptr()) == 1 {
            delete::<Versioned>(ffi::PyCapsule_GetPointer(capsule, VERSIONED_NAME.as_ptr()).cast());
        }
    }
}

impl DeviceArray {
    pub fn new(array: Array) -> DeviceArray {
        let (dtype, shape, device) = (array.dtype(), array.shape().into(), array.device());
        let owner = Arc::new(Owner(array.into()));
        // SAFETY: nothing else can reach the array yet, and it does not move again.
        let array = unsafe { &mut *owner.0.get() };
        let data = match array.as_buffer().and_then(Buffer::lend) {
            Some(address) => address as *mut c_void,
            None => array.as_bytes_mut().unwrap_or_default().as_mut_ptr().cast(),
        };
        DeviceArray { owner, data, dtype, shape, device }
    }

    /// Its elements in C order, which may be read and written while it lives.
    pub fn data(&self) -> *mut c_void {
        self.data
    }

    /// With `flags`, a capsule of DLPack 1. Without them, one from before versions.
    fn capsule<'py>(&self, py: Python<'py>, flags: Option<u64>) -> PyResult<Bound<'py, PyCapsule>> {
        let shape: Vec<_> = self.shape.iter().map(|&len| len as i64).collect();
        let (strides, (code, bits), owner) =
            (dense_strides(&self.shape), type_code(self.dtype), self.owner.clone());
        let header = Header {
            data: self.data,
            device: self.__dlpack_device__().into(),
            rank: shape.len() as i32,
            code,
            bits,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let (export, name) = match flags {
            Some(flags) => {
                let tensor =
                    Versioned { version: [1, 0], context: null_mut(), deleter: Some(delete), flags, header };
                (Box::into_raw(Box::new(Export { tensor, shape, strides, owner })).cast(), VERSIONED_NAME)
            }
            None => {
                let tensor = Managed { header, context: null_mut(), deleter: delete };
                (Box::into_raw(Box::new(Export { tensor, shape, strides, owner })).cast(), NAME)
            }
        };
        // SAFETY: the name is static, and the capsule or its consumer frees the export.
        let capsule = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyCapsule_New(export, name.as_ptr(), Some(delete_unless_consumed)),
            )
        };
        Ok(capsule?.cast_into()?)
    }

    /// It is read as any other library's array is, since one may have written it.
    fn copy_to(&self, py: Python<'_>, device: &Device) -> PyResult<DeviceArray> {
        let capsule = self.capsule(py, None)?;
        let tensor = Tensor::new(&capsule)?;
        let copy = || {
            let copied = tensor.view()?.to_device(device)?;
            device.gpu().map_or(Ok(()), |gpu| gpu.finish())?;
            Ok(copied)
        };
        py.detach(copy).map(DeviceArray::new).map_err(translate)
    }
}

#[pymethods]
impl DeviceArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    /// NumPy's name for the type of the elements.
    #[getter]
    fn dtype(&self) -> &'static str {
        self.dtype.numpy_name()
    }

    fn __repr__(&self) -> String {
        format!("truesum.DeviceArray({}, shape {:?}, on {})", self.dtype(), &self.shape[..], self.device)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        self.device.gpu().map_or((CPU, 0), |gpu| (CUDA, gpu.info().index as i32))
    }

    /// A result is complete before it is returned, so no stream needs to wait for it.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<[u32; 2]>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let flags = |flags| max_version.is_some_and(|[major, _]| major >= 1).then_some(flags);
        let stays = dl_device.is_none_or(|wanted| wanted == self.__dlpack_device__());
        let destination = match copy {
            None | Some(false) if stays => return self.capsule(py, flags(0)),
            _ if stays => &self.device,
            Some(false) => return Err(PyBufferError::new_err("reaching another device needs a copy")),
            _ if dl_device == Some((CPU, 0)) => &Device::CPU,
            _ => {
                return Err(PyBufferError::new_err(
                    "a result can be copied only to its own device or the CPU",
                ));
            }
        };
        self.copy_to(py, destination)?.capsule(py, flags(IS_COPIED))
    }
}
