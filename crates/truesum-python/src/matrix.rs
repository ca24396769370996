//! Matrix products and covariances.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use truesum::{Covariance, DType, Device, Matmul, View};

use crate::arrays::{Input, deliver, open};
use crate::errors::translate;
use crate::queued::{self, Caller};
use crate::signals;

/// Smaller products keep the GIL, since getting it back could take far longer than they do.
const RELEASE_GIL_FROM: usize = 1 << 20;

/// A Python number's bytes, in a type that holds it and keeps a product of integers whole. Anything else gives `None`.
fn number_of(value: &Bound<'_, PyAny>) -> PyResult<Option<([u8; 8], DType)>> {
    if value.is_exact_instance_of::<PyFloat>() {
        return Ok(Some((value.extract::<f64>()?.to_le_bytes(), DType::F64)));
    }
    let whole = value.is_exact_instance_of::<PyInt>().then(|| value.extract::<i64>()).transpose()?;
    Ok(whole.map(|whole| {
        (whole.to_le_bytes(), if u32::try_from(whole).is_ok() { DType::U32 } else { DType::I64 })
    }))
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
    let (py, number) = (a.py(), bias.map(number_of).transpose()?.flatten());
    let arrays = [Some(a), Some(b), bias.filter(|_| number.is_none())].into_iter().flatten();
    let inputs = arrays.map(Input::new).collect::<PyResult<Vec<_>>>()?;
    let mut views = inputs.iter().map(Input::view).collect::<PyResult<Vec<_>>>()?;
    let mut dtype = dtype.map(str::parse).transpose().map_err(translate)?;
    if let Some((bytes, own)) = &number {
        views.push(
            View::from_bytes(&bytes[..own.size()], *own)
                .and_then(|one| one.reshape(&[]))
                .map_err(translate)?,
        );
        // As in NumPy, a Python number does not widen floats. It is not rounded to their type either.
        dtype = dtype.or(Some(views[0].dtype().promote(views[1].dtype())).filter(|usual| usual.is_float()));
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
