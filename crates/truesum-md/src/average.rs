//! The mean of a correlated series and its error, by Flyvbjerg and Petersen's blocking.

use truesum::{Result, refuse};
use truesum_simd::with_default_float_mode;

/// With fewer blocks, their spread says too little.
const LEAST_BLOCKS: usize = 4;
/// With fewer, a spread that is small by chance would too often pass for independence.
const LEAST_CONVERGED: usize = 8;

/// A mean, with an error that allows for the correlation of each value with the next ones.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Average {
    /// The mean of all the values.
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
    /// The values in each block, not counting a share of any that are left over.
    pub block: usize,
    /// Whether the blocks are long enough to be independent. If not, the series is too short or it drifts, and the error is
    /// probably too small.
    pub is_converged: bool,
}

/// Averages a series in blocks of 1, 2, 4 and so on, and takes the error from the shortest blocks that are long enough.
///
/// That is by the rule of Lee and others (2011): the cube of the length is above twice the count of values times the fourth
/// power of the greatest factor by which blocks up to that length have raised the error.
pub fn block_average(values: &[f64]) -> Result<Average> {
    if values.len() < LEAST_BLOCKS {
        refuse!(
            Invalid,
            "an average with an error needs at least {LEAST_BLOCKS} values, not {}",
            values.len()
        );
    } else if let Some(at) = values.iter().position(|value| !value.is_finite()) {
        refuse!(Invalid, "value {} of the series is {}", at + 1, values[at]);
    }
    with_default_float_mode(|| {
        let (mean, count, mut averages) = (truesum::mean(values), values.len(), Vec::<Average>::new());
        for block in (0..).map(|power| 1 << power).take_while(|block| count / block >= LEAST_BLOCKS) {
            // Values that are left over are shared out, so that none is in the mean without being in the error.
            let len = count / block;
            let start = |at: usize| (at as u128 * count as u128 / len as u128) as usize;
            let means = match block {
                1 => values.to_vec(),
                _ => Vec::from_iter((0..len).map(|at| truesum::mean(&values[start(at)..start(at + 1)]))),
            };
            let error = truesum::std(&means) / ((len - 1) as f64).sqrt();
            // An error that is small by chance must not make its own blocks seem long enough.
            let most = averages.iter().map(|shorter| shorter.error).fold(error, f64::max);
            let raised = averages.first().map_or(1.0, |first| (most / first.error) * (most / first.error));
            let is_long = block as f64 * block as f64 * block as f64 > 2.0 * count as f64 * raised * raised;
            let is_converged = error == 0.0 || (is_long && len >= LEAST_CONVERGED);
            averages.push(Average { mean, error, block, is_converged });
            if is_converged {
                return Ok(averages[averages.len() - 1]);
            }
        }
        Ok(averages.into_iter().max_by(|a, b| a.error.total_cmp(&b.error)).expect("there are enough values"))
    })
}
