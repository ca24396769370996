//! DLPack's C exchange interface, by which a library lends its arrays, its stream and its allocator with no Python call.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;

use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};
use pyo3::{ffi, intern};

use super::*;

const API_NAME: &CStr = c"dlpack_exchange_api";

type SetError = unsafe extern "C" fn(context: *mut c_void, kind: *const c_char, message: *const c_char);

/// `DLPackExchangeAPI`. Each function returns zero if it succeeds.
#[repr(C)]
pub struct Exchange {
    version: [u32; 2],
    earlier: *const c_void,
    allocate: unsafe extern "C" fn(*const Header, *mut *mut Versioned, *mut c_void, SetError) -> c_int,
    own_from_object: *const c_void,
    own_to_object: *const c_void,
    lend: Option<unsafe extern "C" fn(*mut ffi::PyObject, *mut Header) -> c_int>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

// SAFETY: the table is never written.
unsafe impl Sync for Exchange {}

/// Memory from another library's allocator, which goes back to it when this is dropped.
pub struct Allocation(NonNull<Versioned>);

impl Allocation {
    pub fn address(&self) -> u64 {
        // SAFETY: the tensor lives until it is dropped.
        let header = unsafe { &self.0.as_ref().header };
        header.data as u64 + header.byte_offset
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and its deleter is called once.
        unsafe { self.0.as_ref().deleter.map(|delete| delete(self.0.as_ptr())) };
    }
}

/// The caller then takes the long way, which names the cause.
fn declined(py: Python<'_>) -> PyErr {
    PyErr::take(py);
    PyBufferError::new_err("the array cannot be read through DLPack's exchange interface")
}

impl Exchange {
    /// That of an array's type, if it has one of version 1.
    pub fn of(array: &Bound<'_, PyAny>) -> PyResult<&'static Exchange> {
        // Nearly every call is for the one type of PyTorch's tensors.
        static FIRST: OnceLock<(Py<PyType>, &Exchange)> = OnceLock::new();
        match FIRST.get() {
            Some((class, exchange)) if class.as_ptr() == array.get_type_ptr().cast() => Ok(exchange),
            _ => Exchange::look_up(array)
                .inspect(|&exchange| _ = FIRST.set((array.get_type().unbind(), exchange))),
        }
    }

    fn look_up(array: &Bound<'_, PyAny>) -> PyResult<&'static Exchange> {
        let py = array.py();
        let capsule =
            array.get_type().getattr(intern!(py, "__dlpack_c_exchange_api__")).map_err(|_| declined(py))?;
        let table =
            capsule.cast::<PyCapsule>().ok().and_then(|capsule| capsule.pointer_checked(Some(API_NAME)).ok());
        // SAFETY: a capsule of this name holds the table, which starts with its version and lasts as long as the process.
        table
            .filter(|table| unsafe { *table.cast::<u32>().as_ptr() } == 1)
            .map(|table| unsafe { table.cast().as_ref() })
            .ok_or_else(|| declined(py))
    }

    /// An array's header, which points into the array, and is good until Python runs again.
    pub(super) fn header(&self, array: &Bound<'_, PyAny>) -> PyResult<Header> {
        let mut header = MaybeUninit::uninit();
        // SAFETY: the table is that of the array's type, and fills the header if it succeeds.
        unsafe {
            match self.lend.map(|lend| lend(array.as_ptr(), header.as_mut_ptr())) {
                Some(0) => Ok(header.assume_init()),
                _ => Err(declined(array.py())),
            }
        }
    }

    pub fn address(&self, array: &Bound<'_, PyAny>) -> PyResult<u64> {
        self.header(array).map(|header| header.data as u64 + header.byte_offset)
    }

    /// The library's current `CUstream` on a device.
    pub fn stream(&self, py: Python<'_>, device: usize) -> PyResult<usize> {
        let mut stream = null_mut();
        // SAFETY: it writes one pointer.
        match unsafe { (self.current_stream)(CUDA, device as i32, &mut stream) } {
            0 => Ok(stream as usize),
            _ => Err(declined(py)),
        }
    }

    /// Bytes on a CUDA device, for use on the current stream.
    pub fn allocate(&self, device: usize, bytes: usize) -> PyResult<Allocation> {
        unsafe extern "C" fn keep(context: *mut c_void, _kind: *const c_char, message: *const c_char) {
            // SAFETY: the context is the string below, and the message is a C string.
            unsafe { *context.cast::<String>() = CStr::from_ptr(message).to_string_lossy().into() };
        }
        let (shape, (code, bits), mut tensor, mut message) =
            (bytes as i64, type_code(DType::U8), null_mut(), String::new());
        let device = [CUDA, device as i32];
        let wanted = Header {
            data: null_mut(),
            device,
            rank: 1,
            code,
            bits,
            lanes: 1,
            shape: &shape,
            strides: null(),
            byte_offset: 0,
        };
        // SAFETY: it reads the header, and writes one pointer or else calls `keep`.
        let status = unsafe { (self.allocate)(&wanted, &mut tensor, (&raw mut message).cast(), keep) };
        NonNull::new(tensor)
            .filter(|_| status == 0)
            .map(Allocation)
            .ok_or_else(|| PyMemoryError::new_err(message))
    }
}
