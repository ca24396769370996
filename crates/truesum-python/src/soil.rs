//! The native half of `truesum.soil`. Tables cross as flat arrays, row by row.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum_soil::{
    Agent, Agents, Ensemble, Indices, Layouts, Outcome, Parameter, Parameters, Sensitivity, Span, Stop,
    Summary,
};

use crate::arrays::open;
use crate::errors::translate;
use crate::signals::interruptibly;

type Counts<'py> = Bound<'py, PyArray1<i64>>;
type Numbers<'py> = PyReadonlyArray1<'py, f64>;
/// Parameters, each with a value for each world.
type Varied<'py> = Vec<(String, Numbers<'py>)>;

#[pyclass(frozen, module = "truesum._native")]
pub struct Soil(Ensemble);

/// Rows of all of `Agent::COLUMNS`, and which of the last three were given.
type Given<'py> = Option<(Numbers<'py>, [bool; 3])>;

fn agents_of(kind: &str, given: Given<'_>) -> PyResult<Option<Agents>> {
    let (Some((rows, is_there)), mut agents) = (given, Agents::default()) else { return Ok(None) };
    for (index, &[x, y, carbon, ref others @ ..]) in rows.as_slice()?.as_chunks::<6>().0.iter().enumerate() {
        agents
            .add(Agent::new([x, y, carbon], [0, 1, 2].map(|at| is_there[at].then_some(others[at]))))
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

    fn columns<'a>(&self, varied: &'a Varied<'_>) -> PyResult<Vec<(Parameter, &'a [f64])>> {
        varied.iter().map(|(name, values)| Ok((self.parameter(name)?, values.as_slice()?))).collect()
    }
}

#[pymethods]
impl Soil {
    #[new]
    fn new(
        seed: u64,
        parameters: Vec<(String, f64)>,
        colonies: Given<'_>,
        deposits: Given<'_>,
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

    /// What to warn of in its own setting, or in those with these values for each world.
    fn warnings(&self, varied: Varied<'_>) -> PyResult<Vec<String>> {
        let varied = self.columns(&varied)?;
        let radii =
            varied.iter().find(|(parameter, _)| *parameter == Parameter::Radius).map(|(_, radii)| *radii);
        let settings = (0..varied.first().map_or(1, |(_, values)| values.len())).map(|world| {
            let mut parameters = self.0.parameters;
            varied.iter().for_each(|(parameter, values)| parameters[*parameter] = values[world]);
            parameters
        });
        Ok([self.0.rounding_warnings(radii), self.0.warnings(settings)].concat())
    }

    #[staticmethod]
    fn column_warning(heading: &str) -> Option<String> {
        Agents::column_warning(heading)
    }

    /// A world's colonies and deposits, as rows of x, y and carbon, and then any z.
    fn agents<'py>(&self, py: Python<'py>, number: u64) -> PyResult<[[Bound<'py, PyArray1<f64>>; 2]; 2]> {
        let world = self.0.world(number).map_err(translate)?;
        let row = |(&[x, y], &carbon): (&[f32; 2], &u64)| [x.into(), y.into(), carbon as f64];
        Ok([world.colonies, world.deposits].map(|agents| {
            let rows = PyArray1::from_iter(py, agents.places().iter().zip(agents.carbon()).flat_map(row));
            [rows, PyArray1::from_iter(py, agents.depths().iter().map(|&z| z.into()))]
        }))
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

    /// The worlds are the first one's number, how many they are, and any layout of each.
    fn outcomes<'py>(
        &self,
        py: Python<'py>,
        worlds: (u64, usize, Option<PyReadonlyArray1<'py, u64>>),
        varied: Varied<'py>,
        max_steps: Option<u64>,
        device: Option<&str>,
    ) -> PyResult<Counts<'py>> {
        let ((first, worlds, layouts), varied) = (worlds, self.columns(&varied)?);
        let layouts = layouts.map_or(Layouts::Own, |all| Layouts::Listed(first, all.as_array().to_vec()));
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
            (ensemble.layouts, ensemble.max_steps, ensemble.device) = (layouts, max_steps, open(device)?);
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

    /// The factors' names, the indices by measure and factor, and what to warn of. A span is values, and whether they
    /// are the ends of a range.
    #[allow(clippy::type_complexity)]
    fn sensitivity(
        &self,
        py: Python<'_>,
        spans: Vec<(String, Vec<f64>, bool)>,
        samples: u64,
        max_steps: Option<u64>,
        device: Option<&str>,
    ) -> PyResult<(Vec<&'static str>, Vec<[f64; 6]>, Vec<String>)> {
        let span = |(name, values, is_range): (String, Vec<f64>, bool)| match values[..] {
            [from, to] if is_range => Ok((self.parameter(&name)?, Span::Between(from, to))),
            _ => Ok((self.parameter(&name)?, Span::Values(values))),
        };
        let spans = spans.into_iter().map(span).collect::<PyResult<Vec<_>>>()?;
        interruptibly(py, |progress| {
            let mut ensemble = self.0.clone();
            (ensemble.max_steps, ensemble.device) = (max_steps, open(device)?);
            let study = Sensitivity::new(&ensemble, &spans, samples)?;
            let found = study.run(progress)?;
            let names = found[0].iter().map(Indices::name).collect();
            Ok((names, found.iter().flatten().map(Indices::values).collect(), study.warnings()))
        })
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
