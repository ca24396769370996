//! The native half of `truesum.md`. Tables cross as flat arrays, row by row.

pub mod potentials;
pub mod simulation;
pub mod system;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use truesum::Result;
use truesum_md::{Average, block_average};

use crate::errors::translate;

type Flat<'py, T> = Bound<'py, PyArray1<T>>;

fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(translate)
}

/// The mean, its error, the length of the blocks, and whether that is enough.
#[pyfunction]
pub fn md_block_average(values: PyReadonlyArray1<'_, f64>) -> PyResult<(f64, f64, usize, bool)> {
    let Average { mean, error, block, is_converged, .. } =
        block_average(values.as_slice()?).map_err(translate)?;
    Ok((mean, error, block, is_converged))
}
