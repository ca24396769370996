//! A run, and what is measured on it.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum::Result;
use truesum_io::write_whole;
use truesum_md::{Barostat, Bussi, Checkpoint, Langevin, Rdf, Settings, Simulation, TrajectoryFormat};

use super::potentials::{MdEam, Potential, potential_of};
use super::system::MdSystem;
use super::{Flat, detached};
use crate::arrays::open;
use crate::errors::{translate, translate_file};
use crate::signals::interruptibly;

/// The skin, the device and the kernel.
type Speed = (Option<f64>, Option<String>, Option<String>);
/// Whether it is Bussi's, the temperature, any that it ramps to, any damping, and the seed.
type Bath = (bool, f64, Option<f64>, Option<f64>, u64);
/// The pressure, any damping, and whether each edge follows its own.
type Piston = (f64, Option<f64>, bool);

/// The step, the first numbers of Python's `Thermo` in its order, the pressure tensor, and the volume and edges.
type Measures = (u64, [f64; 9], [f64; 6], [f64; 4]);

#[derive(FromPyObject)]
enum Forces<'py> {
    Eam(Bound<'py, MdEam>),
    LennardJones(Potential),
}

fn settings_of((skin, device, kernel): Speed) -> Result<Settings> {
    let mut settings = Settings::default();
    (settings.skin, settings.device) = (skin, open(device.as_deref())?);
    settings.kernel = kernel.map(|kernel| kernel.parse()).transpose()?;
    Ok(settings)
}

fn with_bath(mut settings: Settings, bath: Option<Bath>) -> Settings {
    (settings.thermostat, settings.bussi, settings.ramp_to) = match bath {
        None => (None, None, None),
        Some((true, first, last, damping, seed)) => {
            (None, Some(Bussi::new(first, damping, seed, settings.timestep)), last)
        }
        Some((false, first, last, damping, seed)) => {
            (Some(Langevin::new(first, damping, seed, settings.timestep)), None, last)
        }
    };
    settings
}

fn barostat_of(piston: Option<Piston>, timestep: f64) -> Option<Barostat> {
    piston.map(|(pressure, damping, is_anisotropic)| {
        let mut barostat = Barostat::new(pressure, damping, timestep);
        barostat.is_anisotropic = is_anisotropic;
        barostat
    })
}

#[pyclass(module = "truesum._native")]
pub struct MdSimulation(Simulation);

#[pymethods]
impl MdSimulation {
    /// The motion is any timestep, the precision, any thermostat and any barostat.
    #[new]
    fn new(
        py: Python<'_>,
        system: &MdSystem,
        forces: Forces<'_>,
        motion: (Option<f64>, String, Option<Bath>, Option<Piston>),
        speed: Speed,
    ) -> PyResult<MdSimulation> {
        let (timestep, precision, bath, piston) = motion;
        let settings = || {
            let mut settings = settings_of(speed)?;
            (settings.timestep, settings.precision) =
                (timestep.unwrap_or(system.0.units().timestep()), precision.parse()?);
            settings.barostat = barostat_of(piston, settings.timestep);
            Result::Ok(with_bath(settings, bath))
        };
        match forces {
            Forces::Eam(eam) => {
                let MdEam(eam) = eam.get();
                detached(py, || Simulation::with_eam(&system.0, eam, &settings()?))
            }
            Forces::LennardJones(pairs) => {
                detached(py, || Simulation::new(&system.0, &potential_of(pairs)?, &settings()?))
            }
        }
        .map(MdSimulation)
    }

    #[staticmethod]
    fn resume(py: Python<'_>, checkpoint: &[u8], speed: Speed) -> PyResult<MdSimulation> {
        detached(py, || {
            Simulation::resume(Checkpoint::from_bytes(checkpoint)?, &settings_of(speed)?).map(MdSimulation)
        })
    }

    fn run(&mut self, py: Python<'_>, steps: u64) -> PyResult<()> {
        interruptibly(py, |progress| self.0.run(steps, progress))
    }

    fn thermostat(&self) -> Option<Bath> {
        let Settings { thermostat, bussi, ramp_to, .. } = *self.0.settings();
        let langevin =
            thermostat.map(|bath| (false, bath.temperature, ramp_to, Some(bath.damping), bath.seed));
        langevin.or(bussi.map(|bath| (true, bath.temperature, ramp_to, Some(bath.damping), bath.seed)))
    }

    fn barostat(&self) -> Option<Piston> {
        self.0
            .settings()
            .barostat
            .map(|barostat| (barostat.pressure, Some(barostat.damping), barostat.is_anisotropic))
    }

    fn set_barostat(&mut self, py: Python<'_>, piston: Option<Piston>) -> PyResult<()> {
        detached(py, || self.0.set_barostat(barostat_of(piston, self.0.settings().timestep)))
    }

    fn plan_ramp(&mut self, steps: u64) {
        self.0.plan_ramp(steps);
    }

    fn is_ramping(&self) -> bool {
        self.0.is_ramping()
    }

    /// The iterations, and the greatest force that is left.
    fn minimize(&mut self, py: Python<'_>, tolerance: f64, most_iterations: u64) -> PyResult<(u64, f64)> {
        let minimum = interruptibly(py, |progress| self.0.minimize(tolerance, most_iterations, progress))?;
        Ok((minimum.iterations, minimum.force))
    }

    fn eam(&self) -> Option<MdEam> {
        self.0.eam().cloned().map(MdEam)
    }

    fn masses(&self) -> Vec<f64> {
        self.0.species().iter().map(|species| species.mass).collect()
    }

    fn set_thermostat(&mut self, py: Python<'_>, bath: Option<Bath>) -> PyResult<()> {
        detached(py, || self.0.set_thermostat(&with_bath(self.0.settings().clone(), bath)))
    }

    fn set_velocities(&mut self, py: Python<'_>, velocities: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let velocities = velocities.as_slice()?.as_chunks().0;
        detached(py, || self.0.set_velocities(velocities))
    }

    fn thermo(&self, py: Python<'_>) -> PyResult<Measures> {
        let t = detached(py, || self.0.thermo())?;
        Ok((
            t.step,
            [t.time, t.temp, t.pe, t.ke, t.energy, t.press, t.virial, t.tail_energy, t.tail_pressure],
            t.pressure_tensor,
            [t.volume, t.edges[0], t.edges[1], t.edges[2]],
        ))
    }

    fn system(&self, py: Python<'_>) -> PyResult<MdSystem> {
        detached(py, || self.0.system().map(MdSystem))
    }

    fn forces<'py>(&self, py: Python<'py>) -> PyResult<Flat<'py, f64>> {
        Ok(PyArray1::from_vec(py, detached(py, || self.0.forces())?.into_flattened()))
    }

    fn msd(&self, py: Python<'_>) -> PyResult<f64> {
        detached(py, || self.0.msd())
    }

    fn msd_by_type(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        detached(py, || self.0.msd_by_type())
    }

    fn frame(&self, py: Python<'_>, extension: &str) -> PyResult<Vec<u8>> {
        let unknown =
            || PyValueError::new_err("a trajectory's name must end in .xyz, .extxyz, .dump or .lammpstrj");
        let (format, mut frame) =
            (TrajectoryFormat::of_extension(extension).ok_or_else(unknown)?, Vec::new());
        let system = self.system(py)?.0;
        py.detach(|| format.write(&system, self.0.step(), &mut frame))?;
        Ok(frame)
    }

    fn checkpoint(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || self.0.checkpoint()?.to_bytes())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let bytes = self.checkpoint(py)?;
        py.detach(|| write_whole(&path, |file| file.write_all(&bytes))).map_err(translate_file)
    }

    /// The step, the lists made, the device, the timestep, the precision and the units.
    fn status(&self) -> (u64, u64, String, f64, String, String) {
        let Settings { timestep, precision, .. } = self.0.settings();
        (
            self.0.step(),
            self.0.builds(),
            self.0.device().to_string(),
            *timestep,
            precision.to_string(),
            self.0.units().to_string(),
        )
    }
}

#[pyclass(module = "truesum._native")]
pub struct MdRdf(Rdf);

#[pymethods]
impl MdRdf {
    #[new]
    fn new(bins: usize, range: f64, types: Option<[u32; 2]>) -> PyResult<MdRdf> {
        Rdf::new(bins, range, types).map(MdRdf).map_err(translate)
    }

    fn sample(&mut self, py: Python<'_>, simulation: &MdSimulation) -> PyResult<()> {
        detached(py, || self.0.sample(&simulation.0))
    }

    /// Rows of r and g; and the counts.
    fn curve<'py>(&self, py: Python<'py>) -> (Flat<'py, f64>, Flat<'py, u64>) {
        (PyArray1::from_vec(py, self.0.curve().into_flattened()), PyArray1::from_slice(py, &self.0.counts))
    }
}
