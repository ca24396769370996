//! NumPy arrays in and out, with no copy.

use std::ffi::c_void;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString};
use smallvec::SmallVec;
use truesum::{Array, DType, View};

use crate::dlpack::DeviceArray;
use crate::errors::translate;

/// Copying a result of up to this size takes less time than lending it.
const COPIED_BYTES: usize = 4096;

/// What an array of no numeric type holds, in its owner's words.
pub fn contents(array: &Bound<'_, PyUntypedArray>) -> PyResult<String> {
    let descr = array.dtype();
    let what = match descr.kind() {
        b'S' | b'T' | b'U' => "text".into(),
        b'M' | b'm' => "dates or durations".into(),
        b'O' => odd_object(array)?.unwrap_or("Python objects".into()),
        _ => "an array".into(),
    };
    Ok(format!("{what} of dtype {descr}"))
}

/// The first object that kept NumPy from making an array of numbers.
fn odd_object(array: &Bound<'_, PyUntypedArray>) -> PyResult<Option<String>> {
    for item in array.getattr("flat")?.try_iter()? {
        let item = item?;
        if item.is_instance_of::<PyString>() {
            return Ok(Some("text, in an array".into()));
        } else if item.is_instance_of::<PyInt>() {
            if item.extract::<i64>().is_err() && item.extract::<u64>().is_err() {
                return Ok(Some("an integer past 64 bits, in an array".into()));
            }
        } else if !item.is_instance_of::<PyFloat>() {
            return Ok(Some(format!("a {}, in an array", item.get_type().fully_qualified_name()?)));
        }
    }
    Ok(None)
}

fn dtype_of(array: &Bound<'_, PyUntypedArray>) -> PyResult<DType> {
    use DType::*;
    let descr = array.dtype();
    // Types that other packages add have numbers from 256 on, and any kind.
    let kind = if descr.num() < 256 { descr.kind() } else { b'V' };
    Ok(match (kind, descr.itemsize()) {
        (b'b', 1) => Bool,
        (b'u', size @ (1 | 2 | 4 | 8)) => [U8, U16, U32, U64][size.ilog2() as usize],
        (b'i', size @ (1 | 2 | 4 | 8)) => [I8, I16, I32, I64][size.ilog2() as usize],
        (b'f', size @ (2 | 4 | 8)) => [F16, F32, F64][size.ilog2() as usize - 1],
        (b'c', 8) => C64,
        (b'c', 16) => C128,
        (b'V', 2) if descr.getattr("name")?.eq("bfloat16")? => BF16,
        _ => return Err(PyTypeError::new_err(format!("truesum cannot reduce {}", contents(array)?))),
    })
}

pub fn view<'a>(array: &'a Bound<'_, PyUntypedArray>) -> PyResult<View<'a>> {
    let descr = array.dtype();
    // SAFETY: NumPy keeps the elements alive while the array is. As with its own functions, another
    // thread that writes them meanwhile gets unspecified numbers.
    let view = unsafe {
        View::from_raw_parts(
            (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
            dtype_of(array)?,
            array.shape(),
            array.strides(),
        )
    };
    let view = view.map_err(translate)?;
    Ok(if descr.is_native_byteorder() == Some(false) { view.swap_bytes() } else { view })
}

fn descr_of(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DESCRS: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] =
        [const { PyOnceLock::new() }; DType::ALL.len()];
    let make = || {
        if dtype == DType::BF16 {
            py.import("ml_dtypes")?;
        }
        PyArrayDescr::new(py, dtype.numpy_name()).map(Bound::unbind)
    };
    Ok(DESCRS[dtype as usize].get_or_try_init(py, make)?.bind(py))
}

/// A host array as a NumPy scalar, or as a NumPy array that owns it.
pub fn from_array(py: Python<'_>, mut array: Array) -> PyResult<Bound<'_, PyAny>> {
    let descr = descr_of(py, array.dtype())?;
    // NumPy makes a scalar of another package's type only by way of an array.
    if array.shape().is_empty() && array.dtype() != DType::BF16 {
        let data = array.as_bytes_mut().unwrap_or_default().as_mut_ptr().cast();
        // SAFETY: the data is one element of this type, which NumPy copies.
        return unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                PY_ARRAY_API.PyArray_Scalar(py, data, descr.as_dtype_ptr(), null_mut()),
            )
        };
    }
    let mut shape: SmallVec<[_; 4]> = array.shape().iter().map(|&len| len as npy_intp).collect();
    // SAFETY: the data is null, or has this shape and type in C order. NumPy takes over the reference to the descriptor.
    let mut over = |data: *mut c_void| unsafe {
        let (class, descr) =
            (npyffi::get_type_object(py, NpyTypes::PyArray_Type), descr.clone().into_dtype_ptr());
        let (rank, flags) = (shape.len() as i32, if data.is_null() { 0 } else { NPY_ARRAY_WRITEABLE });
        let made = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            descr,
            rank,
            shape.as_mut_ptr(),
            null_mut(),
            data,
            flags,
            null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, made)
    };
    let result = match array.as_bytes().filter(|bytes| bytes.len() <= COPIED_BYTES) {
        Some(bytes) => over(null_mut()).inspect(|result| {
            // SAFETY: NumPy has just made room for these bytes.
            unsafe {
                bytes.as_ptr().copy_to_nonoverlapping(
                    (*npyffi::_PyArray_GET_ITEM_DATA(result.as_ptr().cast())).data.cast(),
                    bytes.len(),
                )
            }
        })?,
        None => {
            let owner = Bound::new(py, DeviceArray::new(array))?;
            let result = over(owner.get().data())?;
            // SAFETY: NumPy takes over the reference to the base, which keeps the data alive.
            if unsafe { PY_ARRAY_API.PyArray_SetBaseObject(py, result.as_ptr().cast(), owner.into_ptr()) } < 0
            {
                return Err(PyErr::fetch(py));
            }
            result
        }
    };
    if shape.is_empty() { result.get_item(()) } else { Ok(result) }
}
