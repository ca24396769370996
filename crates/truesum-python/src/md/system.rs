//! Atoms in a box.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum_io::{read_text, write_whole};
use truesum_md::{Lattice, Mixing, Particle, Species, System, Units};

use super::potentials::{Potential, potential_of};
use super::{Flat, detached};
use crate::errors::{translate, translate_file};

/// A unit of velocity in ASE's.
#[pyfunction]
pub fn md_ase_velocity(units: &str) -> PyResult<f64> {
    units.parse().map(Units::ase_velocity).map_err(translate)
}

#[pyclass(frozen, module = "truesum._native")]
pub struct MdSystem(pub System);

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
    fn read(py: Python<'_>, path: PathBuf, units: Option<&str>) -> PyResult<MdSystem> {
        let units = units.map(str::parse).transpose().map_err(translate)?;
        let text = read_text(&path).map_err(translate_file)?;
        let parsed = py.detach(|| System::parse_in(&text, units, Units::Lj));
        parsed.map(MdSystem).map_err(|error| PyValueError::new_err(format!("{}: {error}", path.display())))
    }

    /// The lattice is a name and any c / a. The size is any lattice constant, and else the density.
    #[staticmethod]
    fn crystal(
        py: Python<'_>,
        lattice: (String, Option<f64>),
        cells: [u32; 3],
        size: (Option<f64>, f64),
    ) -> PyResult<MdSystem> {
        let ((name, c_over_a), (constant, density)) = (lattice, size);
        detached(py, || {
            let lattice = c_over_a.map_or_else(|| name.parse(), |ratio| Ok(Lattice::Hcp(ratio)))?;
            System::crystal(lattice, cells, constant.map_or_else(|| lattice.constant_for(density), Ok)?)
                .map(MdSystem)
        })
    }

    fn in_units(&self, units: &str) -> PyResult<MdSystem> {
        Ok(MdSystem(self.0.clone().in_units(units.parse().map_err(translate)?)))
    }

    fn of_elements(&self, symbols: Vec<String>) -> PyResult<MdSystem> {
        self.0.clone().of_elements(&symbols).map(MdSystem).map_err(translate)
    }

    fn units(&self) -> String {
        self.0.units().to_string()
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
