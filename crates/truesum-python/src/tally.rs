//! The native half of `group`, `segment` and `Accumulator`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use truesum::{Device, Grouping};

use crate::errors::translate;
use crate::{Input, axes_of, deliver, ndarray, open, scalar_of};

/// The operation, the result's type, `skip_nan`, `ddof` and the device.
type Options = (String, Option<String>, bool, u64, Option<String>);

/// With `are_offsets`, it reduces segments.
#[pyfunction]
pub fn group<'py>(
    options: Options,
    values: &Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
    are_offsets: bool,
    size: Option<usize>,
    initial: Option<&Bound<'py, PyAny>>,
    export: bool,
) -> PyResult<Bound<'py, PyAny>> {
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
        (values.py(), [Input::new(values)?, Input::new(index)?], initial.map(scalar_of).transpose()?);
    let (op, dtype, skip_nan, ddof, device) = options;
    let (values, index) = (inputs[0].view()?, inputs[1].view()?);
    let run = || {
        let mut grouping = Grouping::new(op.parse()?).skip_nan(skip_nan).ddof(ddof);
        grouping = dtype.map(|dtype| dtype.parse()).transpose()?.into_iter().fold(grouping, Grouping::dtype);
        grouping = open(device.as_deref())?.into_iter().fold(grouping, Grouping::device);
        grouping =
            size.into_iter().fold(initial.into_iter().fold(grouping, Grouping::initial), Grouping::size);
        let result =
            if are_offsets { grouping.by_offsets(values, index) } else { grouping.by_keys(values, index) };
        if export { result } else { result?.into_device(&Device::CPU) }
    };
    deliver(py, py.detach(run).map_err(translate)?, export)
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
            let mut made = truesum::Accumulator::new(op.parse()?).skip_nan(skip_nan).ddof(ddof);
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

    fn add(&self, chunk: &Bound<'_, PyAny>) -> PyResult<()> {
        let input = Input::new(chunk)?;
        let view = input.view()?;
        chunk.py().detach(|| self.lock().add(view)).map_err(translate)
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
