//! What the replicates of one setting show, by the library's reductions.

use truesum::{Op, Reduction};

/// The 97.5th percentile of Student's t, for 1 to 12 degrees of freedom.
const T_TABLE: [f64; 12] = [
    12.7062047, 4.30265273, 3.18244631, 2.77644511, 2.57058184, 2.44691185, 2.36462425, 2.30600414,
    2.26215716, 2.22813885, 2.20098516, 2.17881283,
];

/// The mean of some values, their spread, and how well the mean is known. All but the mean are NaN for one
/// value.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Exact, rounded once.
    pub mean: f64,
    /// The sample's standard deviation: exact, rounded once.
    pub sd: f64,
    /// The lower end of the mean's 95% confidence interval, by Student's t.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Summary {
    /// The order of the values does not matter.
    pub fn of(values: &[f64]) -> truesum::Result<Summary> {
        let (mean, sd): (f64, f64) = (
            Reduction::new(Op::Mean).run(values)?.item()?,
            Reduction::new(Op::Std).ddof(1).run(values)?.item()?,
        );
        let margin = student(values.len().saturating_sub(1).max(1)) * sd / (values.len() as f64).sqrt();
        Ok(Summary { mean, sd, low: mean - margin, high: mean + margin })
    }

    /// The difference of the means of two independent samples, each given with its size, and Welch's interval. The
    /// `sd` is that of the difference of one value from each. For paired samples, take the summary of the differences.
    #[doc(hidden)]
    pub fn difference(samples @ [(ours, _), (theirs, _)]: [(Summary, usize); 2]) -> Summary {
        let variances = samples.map(|(summary, count)| summary.sd * summary.sd / count as f64);
        let (mean, variance) = (ours.mean - theirs.mean, variances[0] + variances[1]);
        let [a, b] = [0, 1].map(|at| variances[at] * variances[at] / (samples[at].1 as f64 - 1.0));
        let margin = student(((variance * variance / (a + b)) as usize).max(1)) * variance.sqrt();
        Summary {
            mean,
            sd: (ours.sd * ours.sd + theirs.sd * theirs.sd).sqrt(),
            low: mean - margin,
            high: mean + margin,
        }
    }
}

/// Past the table, Fisher's expansion in 1 / freedom (Abramowitz and Stegun, 26.7.5), which is then within
/// 1e-5.
fn student(freedom: usize) -> f64 {
    const Z: f64 = 1.959963984540054;
    let odd = |coefficients: &[f64]| {
        Z * coefficients.iter().fold(0.0, |sum, coefficient| sum * (Z * Z) + coefficient)
    };
    let terms = [
        odd(&[79.0, 776.0, 1482.0, -1920.0, -945.0]) / 92160.0,
        odd(&[3.0, 19.0, 17.0, -15.0]) / 384.0,
        odd(&[5.0, 16.0, 3.0]) / 96.0,
        odd(&[1.0, 1.0]) / 4.0,
        Z,
    ];
    T_TABLE
        .get(freedom - 1)
        .copied()
        .unwrap_or_else(|| terms.iter().fold(0.0, |sum, term| sum / freedom as f64 + term))
}
