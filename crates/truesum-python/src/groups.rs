//! The native half of `group`, `segment` and `Accumulator`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use truesum::{Device, Grouping, Statistic};

use crate::arrays::{Input, deliver, open, scalar_of};
use crate::errors::translate;
use crate::ndarray;
use crate::queued::Caller;
use crate::reduce::{axes_of, warn_if_enlarged};
use crate::signals::watched;

/// The operation, the result's type, `skip_nan`, `ddof` and the device.
type Options = (String, Option<String>, bool, Option<u64>, Option<String>);

/// With `are_offsets`, it reduces segments. The last says whether to export the result, and who to queue the call for.
#[pyfunction]
pub fn group<'py>(
    options: Options,
    arrays: (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>),
    index: &Bound<'py, PyAny>,
    are_offsets: bool,
    size: Option<usize>,
    initial: Option<&Bound<'py, PyAny>>,
    delivery: (bool, Option<Caller<'py>>),
) -> PyResult<Bound<'py, PyAny>> {
    let ((values, weights), (export, caller)) = (arrays, delivery);
    if let Ok(keys) = index.cast::<PyUntypedArray>()
        && !are_offsets
        && b"MmOSTU".contains(&keys.dtype().kind())
    {
        return Err(PyTypeError::new_err(format!(
            "keys must be integers, not {}; number them with np.unique(keys, return_inverse=True)",
            ndarray::contents(keys)?
        )));
    }
    let (py, inputs, initial) =
        (values.py(), [Input::new(&values)?, Input::new(index)?], initial.map(scalar_of).transpose()?);
    let (op, dtype, skip_nan, ddof, device) = options;
    let weights = weights.as_ref().map(Input::new).transpose()?;
    let (values, index, weights) =
        (inputs[0].view()?, inputs[1].view()?, weights.as_ref().map(Input::view).transpose()?);
    let statistic = op.parse().map_err(translate)?;
    let grouping = || {
        let mut grouping = ddof.into_iter().fold(Grouping::new(statistic).skip_nan(skip_nan), Grouping::ddof);
        grouping = dtype.map(|dtype| dtype.parse()).transpose()?.into_iter().fold(grouping, Grouping::dtype);
        grouping = open(device.as_deref())?.into_iter().fold(grouping, Grouping::device);
        truesum::Result::Ok(
            size.into_iter().fold(initial.into_iter().fold(grouping, Grouping::initial), Grouping::size),
        )
    };
    let warn = || match (statistic, &weights) {
        (Statistic::Average, Some(weights)) => warn_if_enlarged(py, values.shape(), weights.shape(), &[0]),
        _ => Ok(()),
    };
    if let (Some(caller), Device::Gpu(gpu)) = (caller, values.device()) {
        let prepared =
            py.detach(|| grouping()?.prepare(&values, weights.as_ref(), &index)).map_err(translate)?;
        let inputs =
            Vec::from_iter([Some(&values), weights.as_ref(), Some(&index)].into_iter().flatten().cloned());
        return warn().and_then(|()| caller.run(&gpu, &prepared, &inputs));
    }
    let run = || {
        let grouping = grouping()?;
        let result = match (are_offsets, &weights) {
            (true, Some(weights)) => grouping.weighted_by_offsets(&values, weights, index),
            (true, None) => grouping.by_offsets(&values, index),
            (false, Some(weights)) => grouping.weighted_by_keys(&values, weights, index),
            (false, None) => grouping.by_keys(&values, index),
        };
        if export { result } else { result?.into_device(&Device::CPU) }
    };
    let result = watched(py, run)?;
    warn()?;
    deliver(py, result, export)
}

/// Threads may share one. The lock is never held while waiting for the GIL.
#[pyclass(frozen, module = "truesum._native")]
pub struct Accumulator(Mutex<truesum::Accumulator>);

impl Accumulator {
    fn lock(&self) -> MutexGuard<'_, truesum::Accumulator> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Accumulator {
    #[new]
    fn new(options: Options, axis: Option<&Bound<'_, PyAny>>) -> PyResult<Accumulator> {
        let ((op, dtype, skip_nan, ddof, device), axes) = (options, axis.map(axes_of).transpose()?);
        let make = || {
            let mut made = truesum::Accumulator::new(op.parse()?).skip_nan(skip_nan);
            made = ddof.into_iter().fold(made, truesum::Accumulator::ddof);
            made = dtype
                .map(|dtype| dtype.parse())
                .transpose()?
                .into_iter()
                .fold(made, truesum::Accumulator::dtype);
            made = open(device.as_deref())?.into_iter().fold(made, truesum::Accumulator::device);
            Ok(axes.iter().fold(made, |made, axes| made.axes(axes)))
        };
        make().map(|made| Accumulator(made.into())).map_err(translate)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Accumulator> {
        py.detach(|| truesum::Accumulator::from_bytes(bytes))
            .map(|read| Accumulator(read.into()))
            .map_err(translate)
    }

    fn add(&self, chunk: &Bound<'_, PyAny>, weights: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let (py, inputs) = (chunk.py(), (Input::new(chunk)?, weights.map(Input::new).transpose()?));
        let (chunk, weights) = (inputs.0.view()?, inputs.1.as_ref().map(Input::view).transpose()?);
        let (statistic, axes) = watched(py, || {
            // A signal's handler may use this accumulator, so the lock is not held while the chunk is read.
            let mut part = self.lock().emptied();
            match &weights {
                Some(weights) => part.add_weighted(&chunk, weights),
                None => part.add(&chunk),
            }?;
            self.lock()
                .merge(&part)
                .map(|()| (part.statistic(), part.reduced_axes().unwrap_or_default().to_vec()))
        })?;
        match (statistic, &weights) {
            (Statistic::Average, Some(weights)) => {
                warn_if_enlarged(py, chunk.shape(), weights.shape(), &axes)
            }
            _ => Ok(()),
        }
    }

    fn add_masked(&self, chunk: &Bound<'_, PyAny>, mask: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, inputs) = (chunk.py(), [Input::new(chunk)?, Input::new(mask)?]);
        let (chunk, mask) = (inputs[0].view()?, inputs[1].view()?);
        watched(py, || {
            let mut part = self.lock().emptied();
            part.add_masked(chunk, mask).and_then(|()| self.lock().merge(&part))
        })
    }

    fn merge(&self, py: Python<'_>, other: &Accumulator) -> PyResult<()> {
        // A copy, so that two locks are never held.
        let merge = || {
            let copy = other.lock().clone();
            self.lock().merge(&copy)
        };
        py.detach(merge).map_err(translate)
    }

    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        deliver(py, py.detach(|| self.lock().result()).map_err(translate)?, false)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| self.lock().to_bytes()).map_err(translate)
    }

    fn memory(&self, py: Python<'_>) -> usize {
        py.detach(|| self.lock().memory())
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        py.detach(|| format!("<{:?}>", *self.lock()))
    }
}
