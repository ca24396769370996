//! The native half of `truesum.md`. Tables cross as flat arrays, row by row.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum::Result;
use truesum_io::{read_text, write_whole};
use truesum_md::{
    Checkpoint, Interaction, Langevin, LennardJones, Mixing, Particle, Rdf, Settings, Simulation, Species,
    System, TrajectoryFormat,
};

use crate::arrays::open;
use crate::errors::{translate, translate_file};
use crate::signals::interruptibly;

type Flat<'py, T> = Bound<'py, PyArray1<T>>;
/// The pairs, the mixing rule, the shift and the tail.
type Potential = (Vec<([u32; 2], [f64; 3])>, String, bool, bool);
/// The skin, the device and the kernel.
type Speed = (Option<f64>, Option<String>, Option<String>);
/// The temperature, any damping, and the seed.
type Bath = (f64, Option<f64>, u64);

fn potential_of((pairs, mixing, shift, tail): Potential) -> Result<LennardJones> {
    let mut potential = LennardJones::default();
    (potential.mixing, potential.shift, potential.tail) = (mixing.parse()?, shift, tail);
    pairs.into_iter().try_for_each(|(types, [epsilon, sigma, cutoff])| {
        potential.add(types, Interaction { epsilon, sigma, cutoff })
    })?;
    Ok(potential)
}

fn settings_of((skin, device, kernel): Speed) -> Result<Settings> {
    let mut settings = Settings::default();
    (settings.skin, settings.device) = (skin, open(device.as_deref())?);
    settings.kernel = kernel.map(|kernel| kernel.parse()).transpose()?;
    Ok(settings)
}

fn thermostat_of(bath: Option<Bath>, timestep: f64) -> Option<Langevin> {
    bath.map(|(temperature, damping, seed)| Langevin::new(temperature, damping, seed, timestep))
}

fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(translate)
}

/// Checks a potential, and gives the coefficients of any pair of types.
#[pyfunction]
pub fn md_between(potential: Potential, types: Option<[u32; 2]>) -> PyResult<Option<[f64; 3]>> {
    let potential = potential_of(potential).map_err(translate)?;
    let found = types.map(|[a, b]| potential.between(a, b)).transpose().map_err(translate)?;
    Ok(found.map(|pair| [pair.epsilon, pair.sigma, pair.cutoff]))
}

#[pyclass(frozen, module = "truesum._native")]
pub struct MdSystem(System);

#[pymethods]
impl MdSystem {
    /// Labels are rows of id, type and image. Vectors are rows of position and velocity.
    #[new]
    fn new(
        bounds: [[f64; 3]; 2],
        species: Vec<(f64, String)>,
        labels: PyReadonlyArray1<'_, i64>,
        vectors: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<MdSystem> {
        let particle = |(&[id, kind, i, j, k], &[x, y, z, u, v, w]): (&[i64; 5], &[f64; 6])| {
            let mut particle = Particle::new(id as u64, kind as u32, [x, y, z]);
            (particle.velocity, particle.image) = ([u, v, w], [i, j, k].map(|turns| turns as i32));
            particle
        };
        let particles =
            labels.as_slice()?.as_chunks().0.iter().zip(vectors.as_slice()?.as_chunks().0).map(particle);
        let named = |(mass, name)| {
            let mut species = Species::new(mass);
            species.name = name;
            species
        };
        System::new(bounds, species.into_iter().map(named).collect(), particles.collect())
            .map(MdSystem)
            .map_err(translate)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<MdSystem> {
        let text = read_text(&path).map_err(translate_file)?;
        let parsed = py.detach(|| System::parse(&text));
        parsed.map(MdSystem).map_err(|error| PyValueError::new_err(format!("{}: {error}", path.display())))
    }

    #[staticmethod]
    fn fcc(py: Python<'_>, cells: [u32; 3], density: f64, temperature: f64, seed: u64) -> PyResult<MdSystem> {
        detached(py, || System::fcc(cells, density, temperature, seed).map(MdSystem))
    }

    fn thermalized(&self, py: Python<'_>, temperature: f64, seed: u64) -> PyResult<MdSystem> {
        detached(py, || self.0.clone().thermalized(temperature, seed).map(MdSystem))
    }

    fn with_potential(&self, potential: Option<Potential>) -> PyResult<MdSystem> {
        Ok(MdSystem(
            self.0.clone().with_potential(potential.map(potential_of).transpose().map_err(translate)?),
        ))
    }

    fn potential(&self) -> Option<Potential> {
        self.0.potential().map(|potential| {
            let pairs =
                potential.pairs().map(|(types, pair)| (types, [pair.epsilon, pair.sigma, pair.cutoff]));
            let mixing =
                if potential.mixing == Mixing::Geometric { "geometric" } else { "lorentz-berthelot" };
            (pairs.collect(), mixing.into(), potential.shift, potential.tail)
        })
    }

    /// Those about its coefficients, or else the others.
    fn assumptions(&self, of_coefficients: bool) -> Vec<String> {
        let chosen = self.0.assumptions().iter().filter(|one| one.is_of_coefficients() == of_coefficients);
        chosen.map(ToString::to_string).collect()
    }

    fn bounds(&self) -> [[f64; 3]; 2] {
        self.0.bounds()
    }

    fn species(&self) -> Vec<(f64, &str)> {
        self.0.species().iter().map(|species| (species.mass, &species.name[..])).collect()
    }

    /// Labels and vectors, as they are given.
    fn arrays<'py>(&self, py: Python<'py>) -> (Flat<'py, i64>, Flat<'py, f64>) {
        let particles = || self.0.particles().iter();
        let labels = particles()
            .flat_map(|one| [one.id as i64, one.kind.into()].into_iter().chain(one.image.map(i64::from)));
        let vectors = particles().flat_map(|one| [one.position, one.velocity]).flatten();
        (PyArray1::from_iter(py, labels), PyArray1::from_iter(py, vectors))
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        truesum_io::check_name(&path, "a system", System::EXTENSIONS).map_err(translate_file)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        py.detach(|| write_whole(&path, |file| self.0.write_as(&extension, 0, file))).map_err(translate_file)
    }
}

#[pyclass(module = "truesum._native")]
pub struct MdSimulation(Simulation);

#[pymethods]
impl MdSimulation {
    /// The motion is the timestep, the precision, and any bath.
    #[new]
    fn new(
        py: Python<'_>,
        system: &MdSystem,
        potential: Potential,
        motion: (f64, String, Option<Bath>),
        speed: Speed,
    ) -> PyResult<MdSimulation> {
        detached(py, || {
            let mut settings = settings_of(speed)?;
            (settings.timestep, settings.precision) = (motion.0, motion.1.parse()?);
            settings.thermostat = thermostat_of(motion.2, motion.0);
            Simulation::new(&system.0, &potential_of(potential)?, &settings).map(MdSimulation)
        })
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
        self.0.settings().thermostat.map(|bath| (bath.temperature, Some(bath.damping), bath.seed))
    }

    fn set_thermostat(&mut self, py: Python<'_>, bath: Option<Bath>) -> PyResult<()> {
        detached(py, || self.0.set_thermostat(thermostat_of(bath, self.0.settings().timestep)))
    }

    fn set_velocities(&mut self, py: Python<'_>, velocities: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let velocities = velocities.as_slice()?.as_chunks().0;
        detached(py, || self.0.set_velocities(velocities))
    }

    /// The step, the numbers in the order of Python's `Thermo`, and the pressure tensor.
    fn thermo(&self, py: Python<'_>) -> PyResult<(u64, [f64; 9], [f64; 6])> {
        let t = detached(py, || self.0.thermo())?;
        Ok((
            t.step,
            [t.time, t.temp, t.pe, t.ke, t.energy, t.press, t.virial, t.tail_energy, t.tail_pressure],
            t.pressure_tensor,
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

    /// The step, the lists made, the device, the timestep and the precision.
    fn status(&self) -> (u64, u64, String, f64, String) {
        let Settings { timestep, precision, .. } = self.0.settings();
        (self.0.step(), self.0.builds(), self.0.device().to_string(), *timestep, precision.to_string())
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
