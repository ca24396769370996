//! Running totals and their kin.

use super::call;
use super::sweep::{Sweep, sweep_methods};
use crate::{Array, DType, Device, Op, Prepared, Report, Result, View};

/// An operation of each element and all those before it. Each entry has the bits and the type that a [`Reduction`](crate::Reduction)
/// of those elements has.
///
/// The operations are `sum`, `prod`, `mean`, `var`, `std`, `sem`, `min` and `max`.
///
/// ```
/// use truesum::{Op, Scan, View};
///
/// let totals = Scan::new(Op::Sum).run(&[1e16, 1.0, 1.0, -1e16])?;
/// assert_eq!(totals.to_vec::<f64>()?, [1e16, 1e16, 1e16 + 2.0, 2.0]);
///
/// let table = View::from(&[3, 1, 2, 5]).reshape(&[2, 2])?;
/// assert_eq!(Scan::new(Op::Max).axis(0).run(table)?.to_vec::<i32>()?, [3, 1, 3, 5]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Scan(Sweep);

impl Scan {
    /// `op` along all the elements in C order, where they are. The result then has one dimension.
    pub fn new(op: Op) -> Scan {
        Scan(Sweep::new(op.name(), op.definition(), None, None))
    }

    /// Covers each element and those after it instead.
    pub fn reverse(mut self, reverse: bool) -> Self {
        self.0.is_reversed = reverse;
        self
    }

    sweep_methods!();
}
