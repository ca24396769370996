//! Reductions along axes.

use std::iter::repeat;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyTuple};
use smallvec::{SmallVec, smallvec};
use truesum::{Device, Op, Reduction};

use crate::arrays::{Input, deliver, scalar_of};
use crate::errors::translate;
use crate::queued::{self, Caller};
use crate::signals;

/// Shorter reductions keep the GIL, since getting it back could take far longer than they do.
const RELEASE_GIL_FROM: usize = 1 << 12;
/// Shorter ones end too soon for Ctrl-C to matter.
const WATCH_SIGNALS_FROM: usize = 1 << 18;

pub fn axes_of(axis: &Bound<'_, PyAny>) -> PyResult<SmallVec<[isize; 4]>> {
    let one = |axis: &Bound<'_, PyAny>| match axis.is_instance_of::<PyBool>() {
        true => Err(PyTypeError::new_err("an axis must be an integer, not a bool")),
        false if axis.is_instance_of::<pyo3::types::PyString>() => Err(PyTypeError::new_err(
            "an axis must be an integer; for xarray's dimensions by name, import truesum.xarray",
        )),
        false => axis.extract(),
    };
    if axis.is_instance_of::<PyTuple>() || axis.is_instance_of::<PyList>() {
        return axis.try_iter()?.map(|axis| one(&axis?)).collect();
    }
    Ok(smallvec![one(axis)?])
}

#[inline(always)]
pub fn reduction_of(
    op: Op,
    keepdims: bool,
    skip_nan: bool,
    ddof: Option<f64>,
    dtype: Option<&str>,
) -> PyResult<Reduction<'static>> {
    if ddof.is_some_and(|ddof| ddof < 0.0 || ddof.fract() != 0.0) {
        return Err(PyValueError::new_err("ddof must be a whole number, and not negative"));
    }
    let mut reduction = Reduction::new(op);
    // It is large, and a short call would spend much of its time moving it about.
    if keepdims || skip_nan {
        reduction = reduction.keepdims(keepdims).skip_nan(skip_nan);
    }
    if let Some(ddof) = ddof {
        reduction = reduction.ddof(ddof as u64);
    }
    if let Some(dtype) = dtype {
        reduction = reduction.dtype(dtype.parse().map_err(translate)?);
    }
    Ok(reduction)
}

/// Compiles the kernels for a dense array of one shape and type.
#[pyfunction]
pub fn warm_up(
    op: &str,
    array: (Vec<usize>, String),
    axis: Option<&Bound<'_, PyAny>>,
    options: (Option<String>, bool),
    device: &str,
    py: Python<'_>,
) -> PyResult<()> {
    let ((shape, input), (dtype, skip_nan)) = (array, options);
    let reduction = reduction_of(op.parse().map_err(translate)?, false, skip_nan, None, dtype.as_deref())?;
    let reduction =
        axis.map(axes_of).transpose()?.iter().fold(reduction, |reduction, axes| reduction.axes(axes));
    py.detach(|| reduction.device(Device::open(device)?).warm_up(input.parse()?, &shape)).map_err(translate)
}

/// Reduces `a`. The result is NumPy's, or with `export` an object that has `__dlpack__`. On CUDA and with a `caller`, it is
/// that library's own.
#[pyfunction]
#[pyo3(signature = (op, a, axis, keepdims, skip_nan, device, ddof=None, initial=None, second=None, mask=None, dtype=None, grid=None, export=false, caller=None))]
#[allow(clippy::too_many_arguments)]
pub fn reduce<'py>(
    op: &str,
    a: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    keepdims: &Bound<'py, PyAny>,
    skip_nan: &Bound<'py, PyAny>,
    device: Option<&str>,
    ddof: Option<f64>,
    initial: Option<&Bound<'py, PyAny>>,
    second: Option<&Bound<'py, PyAny>>,
    mask: Option<&Bound<'py, PyAny>>,
    dtype: Option<&str>,
    grid: Option<Vec<usize>>,
    export: bool,
    caller: Option<Caller<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, op) = (a.py(), op.parse::<Op>().map_err(translate)?);
    let (input, second, mask) =
        (Input::new(a)?, second.map(Input::new).transpose()?, mask.map(Input::new).transpose()?);
    let values = input.view()?;
    let mut reduction = reduction_of(op, keepdims.is_truthy()?, skip_nan.is_truthy()?, ddof, dtype)?;
    let mut axes = SmallVec::new();
    if let Some(axis) = axis {
        // NumPy lets a scalar pass for one element in its ufuncs' reductions, but not in its statistics.
        let lenient = values.shape().is_empty()
            && !op.definition().ratio().divides()
            && !op.definition().terms.is_paired();
        if !(lenient && matches!(axis.extract(), Ok(0 | -1i8))) {
            axes = axes_of(axis)?;
            reduction = reduction.axes(&axes);
        }
    }
    if let Some(grid) = grid {
        reduction = reduction.coarsen(&grid);
    }
    if let Some(initial) = initial {
        reduction = reduction.initial(scalar_of(initial)?);
    }
    if let Some(second) = &second {
        reduction = reduction.with(second.view()?);
    }
    if let Some(mask) = &mask {
        reduction = reduction.mask(mask.view()?);
    }

    let warn = || match (op, &second) {
        (Op::Average, Some(weights)) => warn_if_enlarged(py, values.shape(), weights.view()?.shape(), &axes),
        _ => Ok(()),
    };
    if let Some(caller) = caller {
        let mut inputs: SmallVec<[_; 3]> = smallvec![values.clone()];
        for other in [&second, &mask].into_iter().flatten() {
            inputs.push(other.view()?);
        }
        if let Some(gpu) = queued::place_of(&inputs)? {
            // Only compiling takes long enough to be worth releasing the GIL for.
            let prepared = reduction
                .prepared_earlier(&values)
                .map_or_else(|| py.detach(|| reduction.prepare_once(&values)), Ok)
                .map_err(translate)?;
            return warn().and_then(|()| caller.run(&gpu, &prepared, &inputs));
        }
    }
    let is_plain = device.is_none() && second.is_none() && values.as_buffer().is_none();
    let run = || {
        let result = match device {
            Some(name) => reduction.device(Device::open(name)?).run(&values),
            None => reduction.run(&values),
        };
        if export || is_plain { result } else { result?.into_device(&Device::CPU) }
    };
    let result = match values.len() {
        ..RELEASE_GIL_FROM if is_plain => run().map_err(translate),
        ..WATCH_SIGNALS_FROM if is_plain => py.detach(run).map_err(translate),
        _ => signals::watched(py, run),
    }?;
    warn()?;
    deliver(py, result, export)
}

/// A column of values with a row of weights broadcasts to a square, whose average is the unweighted mean.
pub fn warn_if_enlarged(py: Python<'_>, values: &[usize], weights: &[usize], axes: &[isize]) -> PyResult<()> {
    let own = |axis: &isize| values.get(axis.rem_euclid(values.len().max(1) as isize) as usize);
    let are_along_axes = axes.iter().map(own).eq(weights.iter().map(Some));
    let mut lengths = values.iter().rev().chain(repeat(&1)).zip(weights.iter().rev());
    if are_along_axes || !lengths.any(|(&values, &weights)| values == 1 && weights > 1) {
        return Ok(());
    }
    let message = format!(
        "weights of shape {weights:?} enlarge the values of shape {values:?}, so each value counts many times; \
         give the weights the values' shape, or if this is meant, broadcast the values first"
    );
    py.import("truesum._plain")?.call_method1("warn", (message,)).map(drop)
}
