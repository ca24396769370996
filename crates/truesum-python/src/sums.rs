//! The native half of `truesum._joint`: sums that are not yet rounded, and quotients of them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use truesum_exact::{Expression, Number, Quotient, Rounding};

use crate::arrays::{Input, deliver, open, scalar_of};
use crate::errors::translate;
use crate::reduce::{axes_of, reduction_of};
use crate::signals::watched;

type Object<'py> = Bound<'py, PyAny>;
/// The result's type and shape, and each plane's slot and words.
type Pickled<'py> = (String, Vec<usize>, Vec<(usize, Bound<'py, PyBytes>)>);

#[pyclass(frozen, module = "truesum._native")]
pub struct ExactSums(truesum::ExactSums);

#[pymethods]
impl ExactSums {
    #[new]
    fn new(pickled: Pickled<'_>) -> PyResult<ExactSums> {
        let (dtype, shape, planes) = pickled;
        let planes = Vec::from_iter(planes.iter().map(|(slot, words)| (*slot, words.as_bytes())));
        let read = dtype.parse().and_then(|dtype| truesum::ExactSums::from_planes(dtype, shape, &planes));
        read.map(ExactSums).map_err(translate)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Pickled<'py>,)> {
        let planes = py.detach(|| self.0.to_planes()).map_err(translate)?;
        let planes = planes.into_iter().map(|(slot, words)| (slot, PyBytes::new(py, &words))).collect();
        Ok(((self.dtype().into(), self.0.shape.clone(), planes),))
    }

    /// The arrays are the values, the second array and the mask. The options are `keepdims`, `skip_nan`, `ddof`, the
    /// result's type and the device.
    #[staticmethod]
    fn of(
        op: &str,
        arrays: (Object<'_>, Option<Object<'_>>, Option<Object<'_>>),
        axis: Option<&Object<'_>>,
        options: (bool, bool, Option<f64>, Option<String>, Option<String>),
    ) -> PyResult<ExactSums> {
        let ((values, second, mask), (keepdims, skip_nan, ddof, dtype, device)) = (arrays, options);
        let (input, second, mask) = (
            Input::new(&values)?,
            second.as_ref().map(Input::new).transpose()?,
            mask.as_ref().map(Input::new).transpose()?,
        );
        let mut reduction =
            reduction_of(op.parse().map_err(translate)?, keepdims, skip_nan, ddof, dtype.as_deref())?;
        if let Some(axis) = axis {
            reduction = reduction.axes(&axes_of(axis)?);
        }
        if let Some(second) = &second {
            reduction = reduction.with(second.view()?);
        }
        if let Some(mask) = &mask {
            reduction = reduction.mask(mask.view()?);
        }
        let view = input.view()?;
        watched(values.py(), || {
            let reduction = open(device.as_deref())?.into_iter().fold(reduction, truesum::Reduction::device);
            reduction.exact_sums(&view).map(ExactSums)
        })
    }

    /// The sums of its elements and of those of the others.
    fn merged(&self, py: Python<'_>, others: Vec<Py<ExactSums>>) -> PyResult<ExactSums> {
        let merge = || {
            let mut whole = self.0.clone();
            others.iter().try_for_each(|other| whole.merge(&other.get().0)).map(|()| ExactSums(whole))
        };
        py.detach(merge).map_err(translate)
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype.numpy_name()
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.shape.clone()
    }
}

/// A number; or a name with the index of some sums, or with two more expressions.
fn expression_of(given: &Object<'_>, sums: usize) -> PyResult<Expression> {
    use Expression::*;
    if let Ok((name, index)) = given.extract::<(String, usize)>() {
        match &*name {
            "count" if index < sums => return Ok(Count(index)),
            "linear" if index < sums => return Ok(Linear(index)),
            "quadratic" if index < sums => return Ok(Quadratic(index)),
            _ => {}
        }
    } else if let Ok((name, x, y)) = given.extract::<(String, Object<'_>, Object<'_>)>() {
        let pair = Box::new([expression_of(&x, sums)?, expression_of(&y, sums)?]);
        match &*name {
            "plus" => return Ok(Plus(pair)),
            "minus" => return Ok(Minus(pair)),
            "times" => return Ok(Times(pair)),
            "with_sign" => return Ok(WithSign(pair)),
            "above" => return Ok(Above(pair)),
            "weights" => return Ok(Weights(pair)),
            _ => {}
        }
    }
    scalar_of(given).map(|scalar| Number(self::Number::from_scalar(scalar)))
}

/// Each part of the result has a dividend and a divisor.
#[pyfunction]
pub fn round_quotients<'py>(
    py: Python<'py>,
    sums: Vec<Py<ExactSums>>,
    parts: Vec<[Object<'py>; 2]>,
    rounding: &str,
    dtype: &str,
    export: bool,
) -> PyResult<Object<'py>> {
    let rounding = match rounding {
        _ if sums.is_empty() => return Err(PyValueError::new_err("there are no sums to round")),
        "root" => Rounding::Root,
        "ticks" => Rounding::Ticks,
        _ => Rounding::Nearest,
    };
    let quotient = |[dividend, divisor]: &[Object<'py>; 2]| {
        let (dividend, divisor) = (expression_of(dividend, sums.len())?, expression_of(divisor, sums.len())?);
        Ok(Quotient { dividend, divisor, rounding })
    };
    let parts = parts.iter().map(quotient).collect::<PyResult<Vec<_>>>()?;
    let sums = Vec::from_iter(sums.iter().map(|each| &each.get().0));
    deliver(py, watched(py, || truesum::ExactSums::round(&sums, &parts, dtype.parse()?))?, export)
}

/// A copy of one array on another's device, for any library's `from_dlpack`.
#[pyfunction]
pub fn copy_beside<'py>(a: &Object<'py>, other: &Object<'py>) -> PyResult<Object<'py>> {
    let (input, device) = (Input::new(a)?, Input::new(other)?.view()?.device());
    let values = input.view()?;
    deliver(a.py(), watched(a.py(), || values.to_device(&device))?, true)
}
