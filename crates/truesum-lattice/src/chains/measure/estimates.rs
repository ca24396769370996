//! Means and variances of readings along chains, with errors that allow for autocorrelation.

use bytemuck::Zeroable;
use truesum::{mean, sum, var};

/// The share of the variance that may lie between the chains' halves. It is one over the number of independent
/// readings in a half, or more if they have not all reached the same distribution.
const MOST_BETWEEN: f64 = 0.1;
/// It may be this many times what the motion within the halves predicts, and this many of that ratio's standard deviations more.
/// The first allows for the prediction, which is low when a half is short.
const EXCESS: [f64; 2] = [1.5, 5.0];
/// With fewer independent readings in all, an error is itself too uncertain.
const LEAST_INDEPENDENT: f64 = 25.0;

/// A value and its standard error.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// What was measured.
    pub value: f64,
    /// The truth is within this of it about two times in three.
    pub error: f64,
}

impl Estimate {
    pub(super) fn times(self, factor: f64) -> Estimate {
        Estimate { value: self.value * factor, error: self.error * factor }
    }
}

/// Consecutive readings of one chain. They are summed as distances from the first, so that little cancels.
#[derive(Clone, Copy, Zeroable)]
pub struct Block {
    first: f64,
    sum: f64,
    squares: f64,
}

impl Block {
    /// Adds its reading number `at`.
    pub fn add(&mut self, at: u32, reading: f64) {
        self.first = if at == 0 { reading } else { self.first };
        self.sum += reading - self.first;
        self.squares += (reading - self.first) * (reading - self.first);
    }
}

/// The mean and the variance of each block of one observable, by time and then by chain.
pub struct Blocks {
    means: Vec<f64>,
    variances: Vec<f64>,
    chains: usize,
}

pub struct Moments {
    pub mean: Estimate,
    pub variance: Estimate,
    pub agree: bool,
}

impl Blocks {
    /// Each block has `len` readings.
    pub fn new(blocks: impl Iterator<Item = Block>, len: u32, chains: usize) -> Blocks {
        let moments = |block: Block| {
            let shift = block.sum / f64::from(len);
            (block.first + shift, (block.squares / f64::from(len) - shift * shift).max(0.0))
        };
        let (means, variances) = blocks.map(moments).unzip();
        Blocks { means, variances, chains }
    }

    pub fn moments(&self) -> Moments {
        let centre = self.estimate(&self.means, 1);
        let square =
            |(mean, variance): (&f64, &f64)| variance + (mean - centre.value) * (mean - centre.value);
        let spread = self.estimate(&Vec::from_iter(self.means.iter().zip(&self.variances).map(square)), 1);

        let half = self.means.len() / self.chains / 2 * self.chains;
        let halves = [&self.means[..half], &self.means[self.means.len() - half..]];
        let of_chain = |means: &[f64], chain: usize| {
            mean(&Vec::from_iter(means[chain..].iter().step_by(self.chains).copied()))
        };
        let centres = halves.map(|half| Vec::from_iter((0..self.chains).map(|chain| of_chain(half, chain))));
        let (between, freedoms) = (var(&centres.concat()), (2 * self.chains - 1) as f64);
        // What the motion within the halves predicts for that. Chains that keep to basins of nearly one energy exceed it.
        let within = [0, 1].map(|which| {
            let own =
                halves[which].iter().zip(centres[which].iter().cycle()).map(|(mean, centre)| mean - centre);
            let error = self.estimate(&Vec::from_iter(own), self.chains).error;
            error * error * freedoms / 2.0
        });
        let is_mixed = between <= mean(&within) * (EXCESS[0] + EXCESS[1] * (2.0 / freedoms).sqrt());
        let uncertainty = centre.error * centre.error;
        Moments {
            mean: centre,
            // Readings lie nearer to their own mean than to the true one, by its variance.
            variance: Estimate { value: spread.value + uncertainty, ..spread },
            agree: is_mixed
                && between <= MOST_BETWEEN * spread.value
                && LEAST_INDEPENDENT * uncertainty <= spread.value,
        }
    }

    /// The mean's variance is the sum of the autocovariances over the number of values. The sum ends where two lags
    /// together are no longer positive (Geyer, 1992). Distances are from the mean of all the chains, so if those
    /// disagree it never ends, and the error becomes that of their scatter.
    fn estimate(&self, values: &[f64], centres: usize) -> Estimate {
        let (value, count, lags) = (mean(values), values.len() as f64, values.len() / self.chains);
        let distances = Vec::from_iter(values.iter().map(|each| each - value));
        let covariance = |lag: usize| {
            let later = distances.get(lag * self.chains..).unwrap_or_default();
            sum(&Vec::from_iter(later.iter().zip(&distances).map(|(a, b)| a * b))) / count
        };
        let twos = (0..lags).step_by(2).map(|lag| covariance(lag) + covariance(lag + 1));
        let (twos, own) = (Vec::from_iter(twos.take_while(|&two| two > 0.0)), covariance(0));
        // Each lag that is summed lacks the mean's own variance, since the values were measured from so many means of their own.
        let lacking = ((4 * twos.len()).saturating_sub(1).min(lags) as f64 * centres as f64 / count).min(0.5);
        Estimate { value, error: ((2.0 * sum(&twos) - own).max(own) / (1.0 - lacking) / count).sqrt() }
    }
}
