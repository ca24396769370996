//! The covariance and the correlation of two variables, from their exact sums.

use crate::dyadic::Dyadic;
use crate::{Format, Totals};

/// n sum(x y) - sum(x) sum(y), which is n times the sum of the products of the deviations.
#[derive(Clone)]
pub struct Comoment(Dyadic);

impl Comoment {
    /// The first output has the sums of the products and of one variable, and the second the sum of the other. There is
    /// none unless every element was finite.
    pub fn of(sums: &Totals<'_>, count: usize) -> Option<Comoment> {
        let ([y, products], [x, _]) = (sums.totals(0), sums.totals(1));
        Some(Comoment(Dyadic::whole(count as u64).times(&products.ok()?).minus(x.ok()?.times(&y.ok()?))))
    }

    /// The count must be greater than `ddof`.
    pub fn covariance(&self, count: usize, ddof: u64, format: Format) -> u64 {
        self.0.round_quotient(&Dyadic::whole(count as u64).times(&Dyadic::whole(count as u64 - ddof)), format)
    }

    /// `x` and `y` are each variable's comoment with itself.
    pub fn correlation(&self, x: &Comoment, y: &Comoment, format: Format) -> u64 {
        match x.0.times(&y.0) {
            spreads if spreads.is_zero() => format.nan(),
            spreads => format.sign(self.0.negative) | self.0.times(&self.0).round_root(&spreads, format),
        }
    }
}
