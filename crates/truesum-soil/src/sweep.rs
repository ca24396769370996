//! Settings of the parameters, on a grid or a Latin hypercube, each with some replicates.

use std::ops::Range;
use std::str::FromStr;

use truesum::{Error, Result, refuse};
use truesum_math::random::{philox, uniform};

use crate::{Ensemble, Parameter, Parameters};

const MOST_SETTINGS: u64 = 1 << 22;
const MOST_WORLDS: u64 = 1 << 53;
/// Philox's counter is the sample, the parameter, zero and this. Layouts use those below it, and 8 and 9.
const HYPERCUBE_STREAM: u32 = 4;

/// What one parameter takes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Span {
    /// These values, on a grid.
    Values(Vec<f64>),
    /// Anything between two ends, in a Latin hypercube.
    Between(f64, f64),
}

/// The worlds of a sweep are numbered by setting, and then by replicate.
#[derive(Debug, Clone)]
pub struct Sweep {
    /// Each varied parameter's values, and after how many settings it takes the next.
    axes: Vec<(Parameter, Vec<f64>, u64)>,
    settings: u64,
    replicates: u64,
}

/// To twelve digits, so that a tenth of 3 is written as 0.3.
fn tidy(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.11e}").parse().unwrap_or(value) }
}

impl Sweep {
    /// Every combination of the parameters with [`Span::Values`], the last changing fastest; and for each of
    /// those, the same `samples` points of a Latin hypercube over the ones with [`Span::Between`]. Every
    /// setting is checked against `ensemble`, whose seed fixes the hypercube.
    pub fn new(
        ensemble: &Ensemble,
        spans: &[(Parameter, Span)],
        samples: Option<u64>,
        replicates: u64,
    ) -> Result<Sweep> {
        let lens = spans
            .iter()
            .map(|(_, span)| if let Span::Values(values) = span { values.len() as u64 } else { 1 });
        let settings = lens.chain(samples).fold(1, u64::saturating_mul);
        ensemble.check_varied(&Vec::from_iter(spans.iter().map(|(parameter, _)| *parameter)))?;
        if spans.iter().any(|(_, span)| matches!(span, Span::Between(..))) != samples.is_some() {
            refuse!(
                Invalid,
                "a range such as 10:50 goes with a number of samples, for a Latin hypercube; a grid is 10:50:9 or 10,20,50"
            );
        } else if !(1..=MOST_SETTINGS).contains(&settings)
            || !(1..=MOST_WORLDS).contains(&settings.saturating_mul(replicates))
        {
            refuse!(
                Invalid,
                "a sweep has from 1 to 2^22 settings and 2^53 worlds, not {settings} settings of {replicates} replicates"
            );
        }
        let (mut axes, mut period) = (Vec::new(), settings);
        for (parameter, span) in spans {
            axes.push(match *span {
                Span::Values(ref values) => {
                    period /= values.len() as u64;
                    (*parameter, values.clone(), period)
                }
                Span::Between(from, to) => {
                    [from, to].iter().try_for_each(|&end| parameter.check(end))?;
                    (
                        *parameter,
                        strata(
                            ensemble.seed,
                            *parameter,
                            [from.min(to), from.max(to)],
                            samples.unwrap_or(1) as u32,
                        ),
                        1,
                    )
                }
            });
        }
        let sweep = Sweep { axes, settings, replicates };
        sweep.settings(ensemble.parameters).try_for_each(|setting| ensemble.scatters(&setting).map(drop))?;
        Ok(sweep)
    }

    /// The worlds of each setting.
    pub fn replicates(&self) -> u64 {
        self.replicates
    }

    /// The worlds of all the settings.
    pub fn worlds(&self) -> u64 {
        self.settings * self.replicates
    }

    /// The parameters of each setting in turn, from those that it does not vary.
    pub fn settings(&self, common: Parameters) -> impl Iterator<Item = Parameters> {
        (0..self.settings).map(move |setting| {
            let mut parameters = common;
            self.vary(setting * self.replicates, &mut parameters);
            parameters
        })
    }

    /// The parameters that it varies.
    pub fn varied(&self) -> Vec<Parameter> {
        self.axes.iter().map(|(parameter, ..)| *parameter).collect()
    }

    /// The values that it gives a parameter, if it varies it.
    #[doc(hidden)]
    pub fn values(&self, parameter: Parameter) -> Option<&[f64]> {
        self.axes.iter().find(|(varied, ..)| *varied == parameter).map(|(_, values, _)| &values[..])
    }

    /// The worlds of shard `index` of `count`, from 1. The shards follow each other, and together are the
    /// whole.
    pub fn shard(&self, index: u64, count: u64) -> Result<Range<u64>> {
        if !(1..=count).contains(&index) {
            refuse!(Invalid, "shards are numbered from 1 to {count}, so there is no {index}");
        }
        let end = |index: u64| (u128::from(self.worlds()) * u128::from(index) / u128::from(count)) as u64;
        Ok(end(index - 1)..end(index))
    }

    /// Sets the varied parameters for a world, as [`Ensemble::stream`] wants.
    pub fn vary(&self, world: u64, parameters: &mut Parameters) {
        for (parameter, values, period) in &self.axes {
            parameters[*parameter] =
                values[(world / self.replicates / period % values.len() as u64) as usize];
        }
    }
}

/// The value that is this share of the way through a range. Each whole number has an equal part.
pub(crate) fn at_share(parameter: Parameter, [from, to]: [f64; 2], share: f64) -> f64 {
    if parameter.is_whole() {
        (from + share * (to + 1.0 - from)).floor()
    } else {
        tidy(from + share * (to - from))
    }
    .clamp(from, to)
}

/// One value from each of `samples` equal parts of a range, in a random order.
fn strata(seed: u64, parameter: Parameter, [from, to]: [f64; 2], samples: u32) -> Vec<f64> {
    let mut draws: Vec<_> = (0..samples)
        .map(|stratum| (philox(seed, [stratum, parameter as u32, 0, HYPERCUBE_STREAM]), stratum))
        .collect();
    draws.sort_unstable();
    let value = |(words, stratum): ([u32; 4], u32)| {
        at_share(
            parameter,
            [from, to],
            (f64::from(stratum) + f64::from(uniform(words[3]))) / f64::from(samples),
        )
    };
    draws.into_iter().map(value).collect()
}

impl FromStr for Span {
    type Err = Error;

    /// Takes `10,20,50`; `10:50:9` for nine evenly spaced values; or `10:50` for a range.
    fn from_str(text: &str) -> Result<Span> {
        let number =
            |word: &str| word.trim().parse().map_err(|_| Error::Invalid(format!("{word:?} is not a number")));
        let numbers = text
            .split(if text.contains(':') { ':' } else { ',' })
            .map(number)
            .collect::<Result<Vec<f64>>>()?;
        match numbers[..] {
            _ if !text.contains(':') => Ok(Span::Values(numbers)),
            [from, to] => Ok(Span::Between(from, to)),
            [from, to, count] if count.fract() == 0.0 && (2.0..=MOST_SETTINGS as f64).contains(&count) => {
                Ok(Span::Values(
                    (0..count as u32)
                        .map(|at| tidy(from + (to - from) * f64::from(at) / (count - 1.0)))
                        .collect(),
                ))
            }
            _ => refuse!(Invalid, "{text:?} is not FROM:TO:COUNT, with a count from 2 to 2^22"),
        }
    }
}
