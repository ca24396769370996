//! Arrays of any library, on their way in and out.

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use truesum::{Array, Device, Scalar, View};

use crate::errors::translate;
use crate::{dlpack, ndarray};

/// An array that the caller keeps alive for the length of the call.
pub enum Input<'a> {
    NumPy(View<'a>),
    Tensor(Box<dlpack::Tensor<'a>>),
}

impl<'a> Input<'a> {
    pub fn new(object: &'a Bound<'_, PyAny>) -> PyResult<Input<'a>> {
        match object.cast::<PyUntypedArray>() {
            Ok(array) => ndarray::view(array).map(Input::NumPy),
            Err(_) => {
                let tensor = object
                    .cast::<PyCapsule>()
                    .map_or_else(|_| dlpack::Tensor::exchanged(object), dlpack::Tensor::new);
                Ok(Input::Tensor(Box::new(tensor?)))
            }
        }
    }

    pub fn view(&self) -> PyResult<View<'_>> {
        match self {
            Input::NumPy(view) => Ok(view.clone()),
            Input::Tensor(tensor) => tensor.view().map_err(translate),
        }
    }
}

pub fn scalar_of(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let whole = value.extract().map(Scalar::Int).or_else(|_| value.extract().map(Scalar::UInt));
    whole.or_else(|_| value.extract().map(Scalar::Float))
}

pub fn open(device: Option<&str>) -> truesum::Result<Option<Device>> {
    device.map(Device::open).transpose()
}

/// NumPy's array, or with `export` an object that has `__dlpack__`.
pub fn deliver(py: Python<'_>, array: Array, export: bool) -> PyResult<Bound<'_, PyAny>> {
    if export {
        Ok(Bound::new(py, dlpack::DeviceArray::new(array))?.into_any())
    } else {
        ndarray::from_array(
            py,
            if array.as_buffer().is_some() {
                array.into_device(&Device::CPU).map_err(translate)?
            } else {
                array
            },
        )
    }
}
