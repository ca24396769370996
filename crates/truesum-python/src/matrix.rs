//! Matrix products and covariances.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use truesum::{Covariance, DType, Device, Matmul, View};

use crate::arrays::{Input, deliver, open};
use crate::errors::translate;
use crate::queued::{self, Caller};
use crate::signals;

/// Smaller products keep the GIL, since getting it back could take far longer than they do.
const RELEASE_GIL_FROM: usize = 1 << 20;

/// A Python number's bits, in a type that holds it. An integer keeps a product of integers, of the type `usual`, whole.
fn bits_of(number: &Bound<'_, PyAny>, usual: DType) -> PyResult<(u64, DType)> {
    let is_unsigned = usual.is_integer() && !usual.is_signed_integer();
    match (number.extract::<u64>(), number.extract::<i64>()) {
        (Ok(whole), _) if is_unsigned || usual.is_float() => Ok((whole, DType::U64)),
        (_, Ok(whole)) if usual != DType::U64 => Ok((whole as u64, DType::I64)),
        _ => match number.extract::<f64>() {
            Ok(x) if number.is_instance_of::<PyFloat>() || (usual.is_float() && number.eq(x)?) => {
                Ok((x.to_bits(), DType::F64))
            }
            _ => Err(PyOverflowError::new_err(format!(
                "the bias {number} is out of range for a product of {usual}; pass it as an array"
            ))),
        },
    }
}

/// The result is NumPy's, or with `export` an object that has `__dlpack__`. On CUDA and with a `caller`, it is that library's own.
#[pyfunction]
pub fn matmul<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    bias: Option<&Bound<'py, PyAny>>,
    dtype: Option<&str>,
    device: Option<&str>,
    export: bool,
    caller: Option<Caller<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    let is_number = |bias: &&Bound<'_, PyAny>| {
        bias.is_exact_instance_of::<PyInt>() || bias.is_exact_instance_of::<PyFloat>()
    };
    let (py, number) = (a.py(), bias.filter(is_number));
    let arrays = [Some(a), Some(b), bias.filter(|_| number.is_none())].into_iter().flatten();
    let inputs = arrays.map(Input::new).collect::<PyResult<Vec<_>>>()?;
    let mut views = inputs.iter().map(Input::view).collect::<PyResult<Vec<_>>>()?;
    let mut dtype = dtype.map(str::parse).transpose().map_err(translate)?;
    let usual = views[0].dtype().promote(views[1].dtype());
    let number = number.map(|number| bits_of(number, usual)).transpose()?;
    if let Some((bits, own)) = &number {
        views.push(View::from(std::slice::from_ref(bits)).reinterpret(*own).reshape(&[]).map_err(translate)?);
        // As in NumPy, a Python number does not widen floats. It is not rounded to their type either.
        dtype = dtype.or(usual.is_float().then_some(usual));
    }
    let (a, b) = (&views[0], &views[1]);
    let product = dtype.into_iter().fold(views[2..].iter().fold(Matmul::new(), Matmul::bias), Matmul::dtype);
    if let Some(caller) = caller
        && let Some(gpu) = queued::place_of(&views)?
    {
        let prepared = py.detach(|| product.prepare_once(a, b)).map_err(translate)?;
        return caller.run(&gpu, &prepared, &views);
    }
    let is_short = device.is_none()
        && a.len().saturating_mul(b.len()) < RELEASE_GIL_FROM
        && views.iter().all(|view| view.device() == Device::CPU);
    let run = || open(device)?.into_iter().fold(product, Matmul::device).run(a, b);
    deliver(py, if is_short { run().map_err(translate) } else { signals::watched(py, run) }?, export)
}

/// Without a `ddof`, it gives correlations. One variable gives a single number, as in NumPy.
#[pyfunction]
pub fn covariance<'py>(
    a: &Bound<'py, PyAny>,
    b: Option<&Bound<'py, PyAny>>,
    rowvar: bool,
    ddof: Option<u64>,
    device: Option<&str>,
    export: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (first, second) = (Input::new(a)?, b.map(Input::new).transpose()?);
    let (values, more): (View<'_>, _) = (first.view()?, second.as_ref().map(Input::view).transpose()?);
    let request = ddof.map_or(Covariance::correlation(), |ddof| Covariance::new().ddof(ddof)).rowvar(rowvar);
    let run = || {
        let result = open(device)?
            .into_iter()
            .fold(more.into_iter().fold(request, Covariance::with), Covariance::device)
            .run(values)?;
        if result.len() == 1 { result.into_shape(&[]) } else { Ok(result) }
    };
    deliver(a.py(), signals::watched(a.py(), run)?, export)
}
