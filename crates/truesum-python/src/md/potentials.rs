//! The forces between types of atom.

use std::path::PathBuf;

use pyo3::prelude::*;
use truesum::Result;
use truesum_io::read_text;
use truesum_md::{Eam, Interaction, LennardJones};

use super::detached;
use super::system::MdSystem;
use crate::errors::{translate, translate_file};

/// The pairs, the mixing rule, the shift and the tail.
pub type Potential = (Vec<([u32; 2], [f64; 3])>, String, bool, bool);

pub fn potential_of((pairs, mixing, shift, tail): Potential) -> Result<LennardJones> {
    let mut potential = LennardJones::default();
    (potential.mixing, potential.shift, potential.tail) = (mixing.parse()?, shift, tail);
    pairs.into_iter().try_for_each(|(types, [epsilon, sigma, cutoff])| {
        potential.add(types, Interaction { epsilon, sigma, cutoff })
    })?;
    Ok(potential)
}

/// Checks a potential, and gives the coefficients of any pair of types.
#[pyfunction]
pub fn md_between(potential: Potential, types: Option<[u32; 2]>) -> PyResult<Option<[f64; 3]>> {
    let potential = potential_of(potential).map_err(translate)?;
    let found = types.map(|[a, b]| potential.between(a, b)).transpose().map_err(translate)?;
    Ok(found.map(|pair| [pair.epsilon, pair.sigma, pair.cutoff]))
}

#[pyclass(frozen, module = "truesum._native")]
pub struct MdEam(pub Eam);

#[pymethods]
impl MdEam {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>, elements: Option<Vec<String>>) -> PyResult<MdEam> {
        let named =
            |path: &PathBuf| Ok((path.display().to_string(), read_text(path).map_err(translate_file)?));
        let files = paths.iter().map(named).collect::<PyResult<Vec<_>>>()?;
        detached(py, || {
            let eam =
                Eam::parse_all(&Vec::from_iter(files.iter().map(|(name, text)| (&name[..], &text[..]))))?;
            elements.iter().try_fold(eam, |eam, names| eam.with_elements(names)).map(MdEam)
        })
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<MdEam> {
        Eam::from_bytes(bytes).map(MdEam).map_err(translate)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn elements(&self) -> Vec<&str> {
        self.0.elements()
    }

    fn cutoff(&self) -> f64 {
        self.0.cutoff()
    }

    fn doubts(&self, system: &MdSystem) -> PyResult<Vec<String>> {
        self.0.doubts(&system.0).map_err(translate)
    }
}
