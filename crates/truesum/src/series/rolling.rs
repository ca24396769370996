//! Moving windows.

use super::call;
use super::sweep::{Frame, Sweep, sweep_methods};
use crate::{Array, DType, Device, Op, Prepared, Report, Result, Statistic, View};

/// A statistic of the window that ends at each element, exact and rounded once. An element that has left a window leaves no trace.
///
/// The statistics are `sum`, `mean`, `var`, `std`, `sem`, `min`, `max`, `count` and the [median](Self::median). The result has the values'
/// shape. An entry with too few elements is NaN, so it is a float: f64 for integers and for `count`.
///
/// ```
/// use truesum::{Rolling, Statistic};
///
/// let means = Rolling::new(Statistic::Mean, 2).min_count(1).run(&[1.0, f64::INFINITY, 2.0, 3.0])?;
/// assert_eq!(means.to_vec::<f64>()?, [1.0, f64::INFINITY, f64::INFINITY, 2.5]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Rolling(Sweep);

impl Rolling {
    /// Windows of so many elements, along the last axis, where the values are.
    pub fn new(statistic: Statistic, window: usize) -> Rolling {
        let frame = Frame { len: window, min_count: None, is_centred: false, is_median: false };
        Rolling(Sweep::new(statistic.name(), statistic.definition(), Some(-1), Some(frame)))
    }

    /// The same for the median.
    pub fn median(window: usize) -> Rolling {
        let frame = Frame { len: window, min_count: None, is_centred: false, is_median: true };
        Rolling(Sweep::new("median", Op::Max.definition(), Some(-1), Some(frame)))
    }

    /// The same for a statistic's name, or `median`.
    #[doc(hidden)]
    pub fn named(name: &str, window: usize) -> Result<Rolling> {
        match name.parse() {
            Ok(statistic) => Ok(Rolling::new(statistic, window)),
            Err(_) if name.eq_ignore_ascii_case("median") => Ok(Rolling::median(window)),
            Err(_) => truesum_exact::refuse!(
                Invalid,
                "a window has sum, mean, var, std, sem, min, max, count and median; not {name}"
            ),
        }
    }

    /// An entry is NaN unless its window has this many elements, after any skipping. By default it is the window's length.
    pub fn min_count(mut self, min_count: usize) -> Self {
        self.0.frame = self.0.frame.map(|frame| Frame { min_count: Some(min_count), ..frame });
        self
    }

    /// Puts each entry in the middle of its window. As in pandas, an even window has one more element before it than after.
    pub fn center(mut self, center: bool) -> Self {
        self.0.frame = self.0.frame.map(|frame| Frame { is_centred: center, ..frame });
        self
    }

    sweep_methods!();
}
