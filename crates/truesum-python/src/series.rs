//! Scans, moving windows, quantiles and histograms.

use std::sync::Arc;

use pyo3::prelude::*;
use truesum::{Array, DType, Device, Histogram, Prepared, Quantile, Rolling, Scan, View};

use crate::arrays::{Input, deliver, open, scalar_of};
use crate::errors::translate;
use crate::queued::{self, Caller};
use crate::signals;

/// Shorter calls keep the GIL, since getting it back could take far longer than they do.
const RELEASE_GIL_FROM: usize = 1 << 12;

/// The result's type, whether to skip NaNs, and the device.
#[derive(FromPyObject)]
pub struct Options(Option<String>, bool, Option<String>);

/// Whether the result is exported with DLPack rather than NumPy's, and the library that it is queued for on CUDA.
#[derive(FromPyObject)]
pub struct Delivery<'py>(bool, Option<Caller<'py>>);

impl Options {
    fn dtype(&self) -> PyResult<Option<DType>> {
        self.0.as_deref().map(str::parse).transpose().map_err(translate)
    }

    /// Runs a call of one array, at once or on the caller's stream.
    fn call<'py>(
        &self,
        a: &Bound<'py, PyAny>,
        Delivery(export, caller): Delivery<'py>,
        prepare: impl FnOnce(&View<'_>) -> truesum::Result<Arc<Prepared>> + Send,
        run: impl FnOnce(&View<'_>, Option<Device>) -> truesum::Result<Array> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, input) = (a.py(), Input::new(a)?);
        let views = [input.view()?];
        if let Some((caller, gpu)) = caller.zip(queued::place_of(&views)?) {
            let prepared = py.detach(|| prepare(&views[0])).map_err(translate)?;
            return caller.run(&gpu, &prepared, &views);
        }
        let is_short =
            self.2.is_none() && views[0].len() < RELEASE_GIL_FROM && views[0].as_buffer().is_none();
        let run = || run(&views[0], open(self.2.as_deref())?);
        deliver(py, if is_short { run().map_err(translate) } else { signals::watched(py, run) }?, export)
    }
}

#[pyfunction]
pub fn scan<'py>(
    op: &str,
    a: &Bound<'py, PyAny>,
    own: (Option<isize>, bool, Option<u64>),
    options: Options,
    delivery: Delivery<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (axis, reverse, ddof) = own;
    let scan = Scan::new(op.parse().map_err(translate)?).reverse(reverse).skip_nan(options.1);
    let scan = ddof.into_iter().fold(axis.into_iter().fold(scan, Scan::axis), Scan::ddof);
    let scan = options.dtype()?.into_iter().fold(scan, Scan::dtype);
    options.call(
        a,
        delivery,
        |a| scan.prepare_once(a),
        |a, device| device.into_iter().fold(scan.clone(), Scan::device).run(a),
    )
}

#[pyfunction]
pub fn rolling<'py>(
    op: &str,
    a: &Bound<'py, PyAny>,
    own: (usize, isize, Option<usize>, bool, Option<u64>),
    options: Options,
    delivery: Delivery<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (window, axis, min_count, center, ddof) = own;
    let rolling =
        Rolling::named(op, window).map_err(translate)?.axis(axis).center(center).skip_nan(options.1);
    let rolling =
        ddof.into_iter().fold(min_count.into_iter().fold(rolling, Rolling::min_count), Rolling::ddof);
    let rolling = options.dtype()?.into_iter().fold(rolling, Rolling::dtype);
    options.call(
        a,
        delivery,
        |a| rolling.prepare_once(a),
        |a, device| device.into_iter().fold(rolling.clone(), Rolling::device).run(a),
    )
}

#[derive(FromPyObject)]
pub enum Fractions {
    Several(Vec<f64>),
    One(f64),
}

#[pyfunction]
pub fn quantile<'py>(
    q: Fractions,
    a: &Bound<'py, PyAny>,
    own: (Option<Vec<isize>>, bool, String, bool),
    options: Options,
    delivery: Delivery<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (axes, keepdims, method, is_percent) = own;
    let quantile = match q {
        Fractions::One(q) => Quantile::new(q),
        Fractions::Several(qs) => Quantile::each(&qs),
    };
    let quantile = quantile
        .percent(is_percent)
        .method(method.parse().map_err(translate)?)
        .keepdims(keepdims)
        .skip_nan(options.1);
    let quantile = options
        .dtype()?
        .into_iter()
        .fold(axes.as_deref().into_iter().fold(quantile, Quantile::axes), Quantile::dtype);
    options.call(
        a,
        delivery,
        |a| quantile.prepare_once(a),
        |a, device| device.into_iter().fold(quantile.clone(), Quantile::device).run(a),
    )
}

type Pair<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

/// `bins` is their number, or else an array of edges.
#[pyfunction]
pub fn histogram<'py>(
    arrays: (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>),
    bins: &Bound<'py, PyAny>,
    range: Option<Pair<'py>>,
    options: Options,
    delivery: Delivery<'py>,
) -> PyResult<Pair<'py>> {
    let Delivery(export, caller) = delivery;
    let (a, weights) = arrays;
    let (py, inputs) = (a.py(), weights.iter().chain([&a]).map(Input::new).collect::<PyResult<Vec<_>>>()?);
    let (views, count) =
        (inputs.iter().map(Input::view).collect::<PyResult<Vec<_>>>()?, bins.cast::<pyo3::types::PyInt>());
    let edges = count.is_err().then(|| Input::new(bins)).transpose()?;
    let mut histogram = match &edges {
        Some(edges) => Histogram::with_edges(edges.view()?),
        None => Histogram::new(bins.extract()?),
    };
    if let Some((least, greatest)) = range {
        histogram = histogram.range(scalar_of(&least)?, scalar_of(&greatest)?);
    }
    let (elements, weights) = views.split_last().expect("there are elements");
    let histogram = options
        .dtype()?
        .into_iter()
        .fold(weights.iter().fold(histogram, Histogram::weights), Histogram::dtype);
    if let Some(caller) = caller
        && let Some(gpu) = queued::place_of(&views)?
    {
        let (totals, edges) = py.detach(|| histogram.prepare_with_edges(elements)).map_err(translate)?;
        let edges = caller.run(&gpu, &edges, &[])?;
        return Ok((caller.run(&gpu, &totals, &views)?, edges));
    }
    let (totals, edges) = signals::watched(py, || {
        open(options.2.as_deref())?.into_iter().fold(histogram, Histogram::device).run(elements)
    })?;
    Ok((deliver(py, totals, export)?, deliver(py, edges, export)?))
}

#[pyfunction]
pub fn bincount<'py>(
    keys: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    minlength: usize,
    device: Option<&str>,
    export: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, keys, weights) = (keys.py(), Input::new(keys)?, weights.map(Input::new).transpose()?);
    let (keys, weights) = (keys.view()?, weights.as_ref().map(Input::view).transpose()?);
    let run = || truesum::bincount(&keys, weights, minlength, open(device)?)?.into_device(&keys.device());
    deliver(py, signals::watched(py, run)?, export)
}
