//! The native half of `truesum.bmode`.

use pyo3::prelude::*;
use truesum::Cpu;
use truesum_bmode::{Compression, Geometry};

use crate::arrays::{Input, deliver, open};
use crate::errors::translate;
use crate::signals::watched;

/// The grey levels, and how many values were negative.
#[pyfunction]
pub fn bmode_compress<'py>(
    frames: &Bound<'py, PyAny>,
    numbers: (f64, f64, f64, f64),
    names: (String, String, String),
    rf: bool,
    device: Option<&str>,
    export: bool,
) -> PyResult<(Bound<'py, PyAny>, u64)> {
    let (py, input) = (frames.py(), Input::new(frames)?);
    let ((dynamic_range, gain, tgc, spacing), (mode, reference, dtype), echoes) =
        (numbers, names, input.view()?);
    let run = || {
        let contrast =
            Compression::new().dynamic_range(dynamic_range).gain(gain).time_gain(tgc, spacing).rf(rf);
        let compression = contrast.mode(mode.parse()?).reference(reference.parse()?).dtype(dtype.parse()?);
        open(device)?.into_iter().fold(compression, Compression::device).run(&echoes)
    };
    let compressed = watched(py, run)?;
    Ok((deliver(py, compressed.grey, export)?, compressed.tally.negative))
}

#[pyfunction]
pub fn bmode_scan_convert<'py>(
    grey: &Bound<'py, PyAny>,
    spacing: (f64, f64),
    sector: Option<(f64, f64)>,
    pixel: Option<f64>,
    export: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, input) = (grey.py(), Input::new(grey)?);
    let ((depth, lateral), levels) = (spacing, input.view()?);
    let run = || {
        let &[.., rows, columns] = levels.shape() else {
            truesum::refuse!(Invalid, "the shape {:?} is neither a frame nor a loop", levels.shape());
        };
        let geometry = sector.map_or(Geometry::linear(depth, lateral), |(degrees, radius)| {
            Geometry::sector(depth, degrees, radius)
        });
        pixel.into_iter().fold(geometry, Geometry::pixel).scan(rows, columns)?.convert(&levels, &Cpu::new())
    };
    deliver(py, py.detach(run).map_err(translate)?, export)
}

#[pyfunction]
pub fn bmode_phantom(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    deliver(py, truesum_bmode::phantom().map_err(translate)?, false)
}
