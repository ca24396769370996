//! The native half of `truesum.lattice`.

use numpy::PyArray1;
use pyo3::prelude::*;
use truesum_lattice::{Chains, Energy, Measure, Measured, Model, Record, Relax, Terms};

use crate::arrays::{Input, deliver, open};
use crate::errors::translate;
use crate::signals::interruptibly;

/// Rows of numbers, end to end.
type Rows<'py> = Bound<'py, PyArray1<f64>>;

/// The count, sweeps, seed, records and device.
type ChainSettings = (u32, u32, u64, u32, Option<String>);

#[pyclass(frozen, module = "truesum._native")]
pub struct Lattice(Model);

fn chains_of((count, sweeps, seed, records, device): ChainSettings) -> truesum::Result<Chains> {
    let mut chains = Chains::default();
    (chains.count, chains.sweeps, chains.seed, chains.records, chains.device) =
        (count, sweeps, seed, records, open(device.as_deref())?);
    Ok(chains)
}

fn energy_rows<'py>(py: Python<'py>, energies: &[Energy]) -> Rows<'py> {
    PyArray1::from_iter(py, energies.iter().flat_map(Energy::values))
}

fn history_rows<'py>(py: Python<'py>, history: &[Record]) -> Rows<'py> {
    PyArray1::from_iter(
        py,
        history.iter().flat_map(|record| [record.step.into()].into_iter().chain(record.energy.values())),
    )
}

#[pymethods]
impl Lattice {
    /// The weights are the symmetry's, binarize's and the coupling. The targets are the count and the center,
    /// each with its own weight.
    #[new]
    fn new(
        shape: [usize; 2],
        mirrors: Vec<String>,
        weights: [f64; 3],
        targets: [[Option<f64>; 2]; 2],
        periodic: bool,
        field: Option<&Bound<'_, PyAny>>,
        pins: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Lattice> {
        let mut terms = Terms::default();
        [terms.symmetry_weight, terms.binarize_weight, terms.coupling] = weights;
        let [[count, count_weight], [center, center_weight]] = targets;
        terms.set_count(count, count_weight);
        terms.set_center(center, center_weight);
        terms.mirrors =
            mirrors.iter().map(|name| name.parse()).collect::<Result<_, _>>().map_err(translate)?;
        terms.periodic = periodic;
        let mut model = Model::new(shape, terms).map_err(translate)?;
        if let Some(field) = field {
            model = model.with_field(Input::new(field)?.view()?).map_err(translate)?;
        }
        if let Some(pins) = pins {
            model = model.with_pins(Input::new(pins)?.view()?).map_err(translate)?;
        }
        Ok(Lattice(model))
    }

    /// The energies, and whether the boards were a batch.
    fn energy<'py>(&self, boards: &Bound<'py, PyAny>, device: Option<&str>) -> PyResult<(Rows<'py>, bool)> {
        let (py, input) = (boards.py(), Input::new(boards)?);
        let view = input.view()?;
        let energies = py.detach(|| self.0.energy(&view, open(device)?.as_ref())).map_err(translate)?;
        Ok((energy_rows(py, &energies), view.shape().len() == 3))
    }

    fn gradient<'py>(
        &self,
        boards: &Bound<'py, PyAny>,
        device: Option<&str>,
        export: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, input) = (boards.py(), Input::new(boards)?);
        let view = input.view()?;
        deliver(py, py.detach(|| self.0.gradient(&view, open(device)?.as_ref())).map_err(translate)?, export)
    }

    fn random_boards<'py>(&self, py: Python<'py>, count: usize, seed: u64) -> PyResult<Bound<'py, PyAny>> {
        deliver(py, py.detach(|| self.0.random_boards(count, seed)).map_err(translate)?, false)
    }

    /// The boards, their energies, and the history.
    fn relax<'py>(
        &self,
        start: &Bound<'py, PyAny>,
        settings: (u32, String, Option<f64>, f64, u64, u32),
        device: Option<&str>,
        export: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Rows<'py>, Rows<'py>)> {
        let (py, input, mut relax) = (start.py(), Input::new(start)?, Relax::default());
        let (view, method) = (input.view()?, settings.1.parse().map_err(translate)?);
        (relax.steps, _, relax.step_size, relax.temperature, relax.seed, relax.records) = settings;
        let relaxed = interruptibly(py, |progress| {
            (relax.method, relax.device) = (method, open(device)?);
            self.0.relax(&view, &relax, progress)
        })?;
        Ok((
            deliver(py, relaxed.boards, export)?,
            energy_rows(py, &relaxed.energy),
            history_rows(py, &relaxed.history),
        ))
    }

    /// The boards, and what to warn of.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        temperature: f64,
        chains: ChainSettings,
        start: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyAny>, Option<String>)> {
        let input = start.map(Input::new).transpose()?;
        let start = input.as_ref().map(Input::view).transpose()?;
        let sampled = interruptibly(py, |progress| match &start {
            Some(start) => self.0.sample_from(start, temperature, &chains_of(chains)?, progress),
            None => self.0.sample(temperature, &chains_of(chains)?, progress),
        })?;
        Ok((deliver(py, sampled.boards, false)?, sampled.disagreement))
    }

    /// Each temperature's values, each with its error, and whether it converged; and what to warn of. The settings are
    /// the chains, sweeps, warm-up and seed.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        temperatures: Vec<f64>,
        settings: (u32, u32, Option<u32>, u64),
        device: Option<&str>,
        start: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Rows<'py>, Option<String>)> {
        let (input, mut measure) = (start.map(Input::new).transpose()?, Measure::default());
        let start = input.as_ref().map(Input::view).transpose()?;
        (measure.chains, measure.sweeps, measure.warm_up, measure.seed) = settings;
        let rows = interruptibly(py, |progress| {
            measure.device = open(device)?;
            match &start {
                Some(start) => self.0.measure_from(start, &temperatures, &measure, progress),
                None => self.0.measure(&temperatures, &measure, progress),
            }
        })?;
        let numbers = |row: &Measured| {
            row.estimates()
                .into_iter()
                .flat_map(|found| [found.value, found.error])
                .chain([row.converged.into()])
        };
        Ok((PyArray1::from_iter(py, rows.iter().flat_map(numbers)), Measured::warning(&rows)))
    }

    /// The boards, whether each is valid, why none can be, and the history.
    #[allow(clippy::type_complexity)]
    fn solve<'py>(
        &self,
        py: Python<'py>,
        chains: ChainSettings,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<bool>, Option<String>, Rows<'py>)> {
        let solved = interruptibly(py, |progress| self.0.solve(&chains_of(chains)?, progress))?;
        Ok((
            deliver(py, solved.boards, false)?,
            solved.valid,
            solved.unmet,
            history_rows(py, &solved.history),
        ))
    }
}
