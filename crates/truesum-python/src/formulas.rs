//! Formulas, applied to another library's arrays and written into its own.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};
use smallvec::SmallVec;
use truesum::driver::Queue;
use truesum::{Device, Error};
use truesum_formulas::{Formula, Operand, Operands};

use crate::arrays::Input;
use crate::dlpack::Exchange;
use crate::errors::translate;

/// An input that stands for uniform random numbers. Those of one call have the same key.
#[pyclass(frozen, module = "truesum._native")]
pub struct Draws {
    key: u64,
    first: u64,
}

#[pymethods]
impl Draws {
    #[new]
    #[pyo3(signature = (key, first=0))]
    fn new(key: u64, first: u64) -> Draws {
        Draws { key, first }
    }
}

/// An input is an array, a number or `Draws`, and an output an array or `None`. On CUDA the work is queued on `stream`, or else
/// on the current stream of the first output's library.
#[pyfunction]
#[pyo3(signature = (name, inputs, outputs, stream=None))]
pub fn formula(
    name: &str,
    inputs: &Bound<'_, PyTuple>,
    outputs: &Bound<'_, PyTuple>,
    stream: Option<usize>,
) -> PyResult<()> {
    let (py, formula) = (inputs.py(), Formula::named(name).map_err(translate)?);
    let objects: SmallVec<[_; 16]> = inputs.iter().chain(outputs).collect();
    let is_array = |object: &Bound<'_, PyAny>| {
        let is_number = object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>();
        !(is_number || object.is_none() || object.is_exact_instance_of::<Draws>())
    };
    let arrays = objects.iter().map(|object| is_array(object).then(|| Input::new(object)).transpose());
    let (arrays, mut key) = (arrays.collect::<PyResult<Vec<_>>>()?, 0);
    let operand = |(object, array): (&Bound<'_, PyAny>, _)| match (array, object.cast_exact::<Draws>()) {
        (Some(array), _) => Input::view(array).map(Operand::Array),
        (_, Ok(draws)) => {
            key = draws.get().key;
            Ok(Operand::Draws(draws.get().first))
        }
        _ if object.is_none() => Ok(Operand::Unwanted),
        _ => object.extract().map(Operand::Number),
    };
    let all =
        objects.iter().zip(arrays.iter().map(Option::as_ref)).map(operand).collect::<PyResult<Vec<_>>>()?;
    let device = match all.get(inputs.len()) {
        Some(Operand::Array(first)) => first.device(),
        _ => Device::CPU,
    };
    let queue = |gpu: &truesum::driver::Gpu| {
        let current = || Exchange::of(&objects[inputs.len()])?.stream(py, gpu.info().index);
        // SAFETY: the stream is the library's own on this device, and is used only during this call.
        unsafe { Queue::borrow(gpu, stream.map_or_else(current, Ok)?) }
            .map_err(|error| translate(Error::from(error)))
    };
    let queue = device.gpu().map(queue).transpose()?;
    // SAFETY: the package passes outputs that are new, or that it has checked against the inputs.
    py.detach(|| unsafe { formula.apply(&Operands { all: &all, key }, &device, queue.as_ref()) })
        .map_err(translate)
}
