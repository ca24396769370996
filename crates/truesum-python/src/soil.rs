//! The native half of `truesum.soil`. Tables cross as flat arrays, row by row.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum_soil::{Agents, Ensemble, Outcome, Parameter, Parameters, Stop, Summary};

use crate::arrays::open;
use crate::errors::translate;
use crate::signals::interruptibly;

type Counts<'py> = Bound<'py, PyArray1<i64>>;
type Numbers<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "truesum._native")]
pub struct Soil(Ensemble);

fn agents_of(kind: &str, rows: Option<Numbers<'_>>) -> PyResult<Option<Agents>> {
    let (Some(rows), mut agents) = (rows, Agents::default()) else { return Ok(None) };
    for (index, &[x, y, carbon]) in rows.as_slice()?.as_chunks().0.iter().enumerate() {
        agents
            .push(x, y, carbon)
            .map_err(|error| PyValueError::new_err(format!("{kind}[{index}]: {error}")))?;
    }
    Ok(Some(agents))
}

fn row_of(outcome: &Outcome) -> [u64; 6] {
    [
        outcome.links,
        outcome.steps,
        (outcome.stop == Stop::NoCo2).into(),
        outcome.co2,
        outcome.biomass,
        outcome.dormant,
    ]
}

fn counts<'py>(py: Python<'py>, counts: impl IntoIterator<Item = u64>) -> Counts<'py> {
    PyArray1::from_iter(py, counts.into_iter().map(|count| count as i64))
}

impl Soil {
    fn parameter(&self, name: &str) -> PyResult<Parameter> {
        name.parse()
            .and_then(|parameter| self.0.check_matters(parameter).map(|()| parameter))
            .map_err(translate)
    }
}

#[pymethods]
impl Soil {
    /// Agents that are given are rows of x, y and carbon.
    #[new]
    fn new(
        seed: u64,
        parameters: Vec<(String, f64)>,
        colonies: Option<Numbers<'_>>,
        deposits: Option<Numbers<'_>>,
    ) -> PyResult<Soil> {
        let mut soil = Soil(Ensemble::default());
        (soil.0.seed, soil.0.colonies, soil.0.deposits) =
            (seed, agents_of("colonies", colonies)?, agents_of("deposits", deposits)?);
        for (name, value) in parameters {
            let parameter = soil.parameter(&name)?;
            parameter.check(value).map_err(translate)?;
            soil.0.parameters[parameter] = value;
        }
        Ok(soil)
    }

    /// What to warn of in the agents that are given, at its own radius or at these.
    fn rounding_warnings(&self, radii: Option<Numbers<'_>>) -> PyResult<Vec<String>> {
        Ok(self.0.rounding_warnings(radii.as_ref().map(Numbers::as_slice).transpose()?))
    }

    #[staticmethod]
    fn column_warning(heading: &str) -> Option<String> {
        Agents::column_warning(heading)
    }

    /// A world's colonies and deposits, as rows of x, y and carbon.
    fn agents<'py>(&self, py: Python<'py>, number: u64) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let world = self.0.world(number).map_err(translate)?;
        let row = |(&[x, y], &carbon): (&[f32; 2], &u64)| [x.into(), y.into(), carbon as f64];
        Ok([world.colonies, world.deposits]
            .map(|agents| PyArray1::from_iter(py, agents.places().iter().zip(agents.carbon()).flat_map(row))))
    }

    /// The first world's outcome and history; its colonies' carbon and dormancy; and its deposits' carbon.
    fn run<'py>(
        &self,
        py: Python<'py>,
        max_steps: Option<u64>,
        device: Option<&str>,
    ) -> PyResult<[Counts<'py>; 5]> {
        let run =
            interruptibly(py, |progress| self.0.world(0)?.run(max_steps, open(device)?.as_ref(), progress))?;
        Ok([
            counts(py, row_of(&run.outcome)),
            counts(py, run.history.iter().flat_map(|step| [step.co2, step.biomass, step.dormant])),
            counts(py, run.colony_carbon),
            counts(py, run.colony_dormant.into_iter().map(u64::from)),
            counts(py, run.deposit_carbon),
        ])
    }

    /// Each of `varied` has a value for each world.
    fn outcomes<'py>(
        &self,
        py: Python<'py>,
        first: u64,
        worlds: usize,
        varied: Vec<(String, Numbers<'py>)>,
        max_steps: Option<u64>,
        device: Option<&str>,
    ) -> PyResult<Counts<'py>> {
        let varied = varied
            .iter()
            .map(|(name, values)| Ok((self.parameter(name)?, values.as_slice()?)))
            .collect::<PyResult<Vec<_>>>()?;
        let vary = |world: u64, parameters: &mut Parameters| {
            varied
                .iter()
                .for_each(|(parameter, values)| parameters[*parameter] = values[(world - first) as usize])
        };
        let rows = interruptibly(py, |progress| {
            self.0.check_varied(&Vec::from_iter(varied.iter().map(|(parameter, _)| *parameter)))?;
            varied.iter().try_for_each(|(parameter, values)| {
                values.iter().try_for_each(|&value| parameter.check(value))
            })?;
            let (mut ensemble, mut rows) = (self.0.clone(), truesum_exact::try_filled([0; 6], worlds)?);
            (ensemble.max_steps, ensemble.device) = (max_steps, open(device)?);
            ensemble.stream(first..first + worlds as u64, &vary, progress, |start, outcomes| {
                rows[(start - first) as usize..]
                    .iter_mut()
                    .zip(outcomes)
                    .for_each(|(row, outcome)| *row = row_of(outcome).map(|count| count as i64));
                truesum::Result::Ok(())
            })?;
            Ok(rows)
        })?;
        Ok(PyArray1::from_vec(py, rows.into_flattened()))
    }
}

/// The reference world's parameters.
#[pyfunction]
pub fn soil_parameters() -> Vec<(&'static str, f64)> {
    Parameter::ALL.iter().map(|&parameter| (parameter.name(), Parameters::default()[parameter])).collect()
}

#[pyfunction]
pub fn soil_summary(values: Numbers<'_>) -> PyResult<[f64; 4]> {
    let Summary { mean, sd, low, high, .. } = Summary::of(values.as_slice()?).map_err(translate)?;
    Ok([mean, sd, low, high])
}
