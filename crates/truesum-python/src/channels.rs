//! The native half of `truesum.bmode`'s functions for channel data.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum_bmode::{Beamformer, Grid, Probe, Target, Wave, WaveShape};

use crate::arrays::{Input, deliver, open};
use crate::errors::{translate, translate_file};
use crate::signals::watched;

/// The attributes of Python's `Probe`.
#[derive(FromPyObject)]
pub struct Attributes {
    elements: usize,
    pitch: f64,
    fc: f64,
    modulation_frequency: Option<f64>,
    fs: f64,
    c: f64,
    t0: f64,
    bandwidth: Option<f64>,
    prf: Option<f64>,
    radius: Option<f64>,
}

impl From<Attributes> for Probe {
    fn from(
        Attributes { elements, pitch, fc, modulation_frequency, fs, c, t0, bandwidth, prf, radius }: Attributes,
    ) -> Probe {
        let mut probe = Probe::new(elements, pitch, fc, fs, c, t0);
        (probe.bandwidth, probe.prf, probe.radius) = (bandwidth, prf, radius);
        probe.modulation_frequency = modulation_frequency;
        probe
    }
}

/// The fields of Python's `Wave`: one of an angle, a source and delays, and then the delay of the whole.
type Parts = (Option<f64>, Option<[f64; 2]>, Option<Vec<f64>>, f64);
type Waves = Vec<Parts>;

fn waves_of(waves: Waves) -> impl Iterator<Item = Wave> {
    waves.into_iter().map(|(angle, source, delays, delay)| {
        let wave = match (angle, source) {
            (Some(angle), _) => Wave::plane(angle),
            (_, Some([x, z])) => Wave::spherical(x, z),
            _ => Wave::from_delays(delays.unwrap_or_default()),
        };
        wave.delayed(delay)
    })
}

fn parts_of(wave: Wave) -> Parts {
    match wave.into_parts() {
        (WaveShape::Plane(angle), delay) => (Some(angle), None, None, delay),
        (WaveShape::Spherical(source), delay) => (None, Some(source), None, delay),
        (WaveShape::Wavelets(delays), delay) => (None, None, Some(delays), delay),
    }
}

fn unreadable(error: anyhow::Error) -> PyErr {
    error.downcast().map_or_else(|other| PyValueError::new_err(other.to_string()), translate_file)
}

/// The fields of a probe that a file gives, by name.
#[pyfunction]
pub fn bmode_read_probe(path: PathBuf, group: Option<&str>) -> PyResult<Vec<(&'static str, f64)>> {
    truesum_cli::probe_values(&path, group).map_err(unreadable)
}

#[pyfunction]
pub fn bmode_read_waves(path: PathBuf, group: Option<&str>, probe: Attributes) -> PyResult<Waves> {
    let waves = truesum_cli::probe_waves(&path, group, &probe.into()).map_err(unreadable)?;
    Ok(waves.into_iter().map(parts_of).collect())
}

/// Checks a probe, and gives its elements' positions and any warning of aliasing.
#[pyfunction]
pub fn bmode_probe(probe: Attributes) -> PyResult<(Vec<[f64; 2]>, Option<String>)> {
    let probe = Probe::from(probe);
    Ok((probe.positions().map_err(translate)?, probe.aliasing()))
}

#[pyfunction]
pub fn bmode_demodulate<'py>(
    rf: &Bound<'py, PyAny>,
    probe: Attributes,
    device: Option<&str>,
    export: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, input) = (rf.py(), Input::new(rf)?);
    let rf = input.view()?;
    deliver(
        py,
        watched(py, || truesum_bmode::demodulate(&rf, &probe.into(), open(device)?.as_ref()))?,
        export,
    )
}

/// The images, and any warning.
#[pyfunction]
pub fn bmode_beamform<'py>(
    iq: &Bound<'py, PyAny>,
    probe: Attributes,
    grid: (Bound<'py, PyAny>, Bound<'py, PyAny>),
    waves: Waves,
    f_number: f64,
    device: Option<&str>,
    export: bool,
) -> PyResult<(Bound<'py, PyAny>, Option<String>)> {
    let (py, inputs) = (iq.py(), [Input::new(iq)?, Input::new(&grid.0)?, Input::new(&grid.1)?]);
    let (iq, x, z) = (inputs[0].view()?, inputs[1].view()?, inputs[2].view()?);
    let run = || {
        let beamformer = Beamformer::new(&probe.into(), Grid::new(&x, &z)?).waves(waves_of(waves));
        let beamformer = open(device)?.into_iter().fold(beamformer.f_number(f_number), Beamformer::device);
        Ok((beamformer.run(&iq)?, beamformer.doubt(iq.shape()[iq.shape().len() - 2])?))
    };
    let (images, doubt) = watched(py, run)?;
    Ok((deliver(py, images, export)?, doubt))
}

/// The power and the velocity.
#[pyfunction]
pub fn bmode_doppler<'py>(
    images: &Bound<'py, PyAny>,
    probe: Attributes,
    wall: Option<usize>,
    device: Option<&str>,
    export: bool,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (py, input) = (images.py(), Input::new(images)?);
    let images = input.view()?;
    let flow = watched(py, || truesum_bmode::doppler(&images, &probe.into(), wall, open(device)?.as_ref()))?;
    Ok((deliver(py, flow.power, export)?, deliver(py, flow.velocity, export)?))
}

/// Each transmit's RF. A target is its position and its velocity.
#[pyfunction]
pub fn bmode_simulate(
    py: Python<'_>,
    probe: Attributes,
    waves: Waves,
    targets: Vec<[f64; 4]>,
    frames: usize,
    samples: usize,
) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let target = |[x, z, along, down]: [f64; 4]| Target::new([x, z], [along, down]);
    let (probe, targets) = (probe.into(), targets.into_iter().map(target).collect::<Vec<_>>());
    let echoes = |wave| watched(py, || truesum_bmode::simulate(&probe, &wave, &targets, 0..frames, samples));
    waves_of(waves).map(|wave| deliver(py, echoes(wave)?, false)).collect()
}
