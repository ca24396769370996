//! Sobol's indices: the shares of an outcome's variance that each parameter explains.
//!
//! A sample is two independent worlds, A and B, and for each factor a world that is A but for that factor, which is B's.
//! So a parameter's effect is a difference between two worlds of one layout. The layout is itself the last factor. The
//! estimators are those of Saltelli and others (2010) for the first order, and of Jansen (1999) for the total.

use truesum::{Progress, Result, mean, refuse};
use truesum_math::random::philox;

use crate::sweep::at_share;
use crate::{Ensemble, Layouts, Outcome, Parameter, Parameters, Span, Summary};

/// With fewer, the intervals mean little.
const LEAST_SAMPLES: u64 = 16;
const MOST_SAMPLES: u64 = 1 << 20;
/// Philox's counter is the sample, the parameter, 0 for A or 1 for B, and this.
const SAMPLE_STREAM: u32 = 5;

/// A share of the variance. It is NaN if there is no variance. Being an estimate, it may be a little outside 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Index {
    /// The estimate.
    pub value: f64,
    /// The lower end of its 95% confidence interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// What one factor explains.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Indices {
    /// The parameter, or none for the layout.
    pub factor: Option<Parameter>,
    /// By itself.
    pub first: Index,
    /// With all its interactions.
    pub total: Index,
}

impl Indices {
    /// The names of [`values`](Self::values).
    #[doc(hidden)]
    pub const NAMES: [&str; 6] = ["first", "first_low", "first_high", "total", "total_low", "total_high"];

    /// Both indices with their intervals.
    #[doc(hidden)]
    pub fn values(&self) -> [f64; 6] {
        let Indices { first, total, .. } = self;
        [first.value, first.low, first.high, total.value, total.low, total.high]
    }

    /// The parameter's name, or `layout`.
    pub fn name(&self) -> &'static str {
        self.factor.map_or("layout", Parameter::name)
    }
}

/// The worlds from which indices are found.
#[derive(Debug, Clone)]
pub struct Sensitivity {
    ensemble: Ensemble,
    /// Each parameter's values in the A and the B of each sample.
    values: Vec<(Parameter, Vec<[f64; 2]>)>,
    factors: Vec<Option<Parameter>>,
    samples: u64,
}

impl Sensitivity {
    /// Each parameter is uniform over its range, or among its values. The ensemble's seed fixes the samples, and its
    /// own layouts are not used.
    pub fn new(ensemble: &Ensemble, spans: &[(Parameter, Span)], samples: u64) -> Result<Sensitivity> {
        let varied = Vec::from_iter(spans.iter().map(|(parameter, _)| *parameter));
        ensemble.check_varied(&varied)?;
        if spans.is_empty() {
            refuse!(Invalid, "no parameter is varied, so there is no sensitivity to find");
        } else if !(LEAST_SAMPLES..=MOST_SAMPLES).contains(&samples) {
            refuse!(Invalid, "there must be from {LEAST_SAMPLES} to 2^20 samples, not {samples}");
        }
        let values = spans
            .iter()
            .map(|(parameter, span)| Ok((*parameter, drawn(ensemble.seed, *parameter, span, samples)?)));
        let layout = ensemble.given().contains(&None).then_some(None);
        let factors = varied.into_iter().map(Some).chain(layout).collect();
        let mut study = Sensitivity {
            ensemble: ensemble.clone(),
            values: values.collect::<Result<_>>()?,
            factors,
            samples,
        };
        let layouts = (0..study.worlds())
            .map(|world| study.source(world, None))
            .map(|(sample, side)| 2 * sample + side);
        study.ensemble.layouts = Layouts::Listed(0, layouts.map(|layout| layout as u64).collect());
        study.settings().try_for_each(|setting| ensemble.scatters(&setting).map(drop))?;
        Ok(study)
    }

    fn worlds_per_sample(&self) -> usize {
        2 + self.factors.len()
    }

    /// How many worlds it takes.
    pub fn worlds(&self) -> u64 {
        self.samples * self.worlds_per_sample() as u64
    }

    /// A world's sample, and whether it has this factor from A, as 0, or from B.
    fn source(&self, world: u64, factor: Option<Parameter>) -> (usize, usize) {
        let (sample, role) =
            (world as usize / self.worlds_per_sample(), world as usize % self.worlds_per_sample());
        (sample, usize::from(role == 1 || (role > 1 && self.factors[role - 2] == factor)))
    }

    fn vary(&self, world: u64, parameters: &mut Parameters) {
        for (parameter, values) in &self.values {
            let (sample, side) = self.source(world, Some(*parameter));
            parameters[*parameter] = values[sample][side];
        }
    }

    /// The parameters of each world in turn.
    pub fn settings(&self) -> impl Iterator<Item = Parameters> {
        (0..self.worlds()).map(|world| {
            self.ensemble.parameters_of(world, &|world, parameters| self.vary(world, parameters))
        })
    }

    /// What to warn of in its worlds.
    pub fn warnings(&self) -> Vec<String> {
        let radii = self.values.iter().find(|(parameter, _)| *parameter == Parameter::Radius);
        let rounding = self.ensemble.rounding_warnings(radii.map(|(_, values)| values.as_flattened()));
        [rounding, self.ensemble.warnings(self.settings())].concat()
    }

    /// Runs the worlds, and gives each factor's indices for an [`Outcome`]'s `co2`, `biomass`, `steps` and `dormant`, in that order.
    pub fn run(&self, progress: &mut dyn Progress) -> Result<Vec<Vec<Indices>>> {
        let mut columns = vec![Vec::new(); Outcome::MEASURES.len()];
        self.ensemble.stream(
            0..self.worlds(),
            &|world, parameters| self.vary(world, parameters),
            progress,
            |_, outcomes| {
                for outcome in outcomes {
                    columns
                        .iter_mut()
                        .zip(outcome.measures())
                        .for_each(|(column, measure)| column.push(measure));
                }
                truesum::Result::Ok(())
            },
        )?;
        columns.iter().map(|column| self.indices(column)).collect()
    }

    /// Each factor's indices for any outcome, given its value in each world.
    pub fn indices(&self, outcomes: &[f64]) -> Result<Vec<Indices>> {
        if outcomes.len() as u64 != self.worlds() {
            refuse!(Invalid, "there are {} outcomes for {} worlds", outcomes.len(), self.worlds());
        }
        let each =
            |of: &dyn Fn(&[f64]) -> f64| Vec::from_iter(outcomes.chunks(self.worlds_per_sample()).map(of));
        let centre = mean(&each(&|sample| (sample[0] + sample[1]) / 2.0));
        let half_square = |distance: f64| distance * distance / 2.0;
        let spreads = each(&|sample| half_square(sample[0] - centre) + half_square(sample[1] - centre));
        let variance = mean(&spreads);
        // A ratio of means has the error of the mean of its linear part.
        let index = |parts: Vec<f64>| {
            if variance == 0.0 {
                return Ok(Index { value: f64::NAN, low: f64::NAN, high: f64::NAN });
            }
            let value = mean(&parts) / variance + 0.0;
            let linear = parts.iter().zip(&spreads).map(|(part, spread)| (part - value * spread) / variance);
            let summary = Summary::of(&Vec::from_iter(linear))?;
            let margin = (summary.high - summary.low) / 2.0;
            Result::Ok(Index { value, low: value - margin, high: value + margin })
        };
        let of_factor = |(at, &factor): (usize, &Option<Parameter>)| {
            let first = index(each(&|sample| (sample[1] - centre) * (sample[at] - sample[0])))?;
            Ok(Indices { factor, first, total: index(each(&|sample| half_square(sample[at] - sample[0])))? })
        };
        (2..).zip(&self.factors).map(of_factor).collect()
    }
}

/// Independent draws, which the intervals assume.
fn drawn(seed: u64, parameter: Parameter, span: &Span, samples: u64) -> Result<Vec<[f64; 2]>> {
    let given = match *span {
        Span::Values(ref values) => values.clone(),
        Span::Between(from, to) => vec![from, to],
    };
    given.iter().try_for_each(|&value| parameter.check(value))?;
    if given.iter().all(|&value| value == given[0]) {
        refuse!(Invalid, "{parameter} must take at least two values, not only {given:?}");
    }
    let value = |sample: u32, side: u32| {
        let share =
            f64::from(philox(seed, [sample, parameter as u32, side, SAMPLE_STREAM])[0]) / 4_294_967_296.0;
        match *span {
            Span::Values(_) => given[(share * given.len() as f64) as usize],
            Span::Between(from, to) => at_share(parameter, [from.min(to), from.max(to)], share),
        }
    };
    Ok((0..samples as u32).map(|sample| [value(sample, 0), value(sample, 1)]).collect())
}
