//! An exact running sum, for code that makes its terms as it goes.

use super::wide::{Span, Wide};
use super::{Format, Number};
use crate::DType;

/// The exact sum of any number of f32, or of f64 that are exact sums of some f32.
#[derive(Clone)]
pub struct ExactSum(Wide);

impl Default for ExactSum {
    fn default() -> ExactSum {
        let f32_span = Span::of(DType::F32);
        // An f64's magnitude ends up to 52 zeros below its last set bit.
        ExactSum(Wide::new(Span { least: f32_span.least - 64, bits: f32_span.bits + 128 }))
    }
}

impl ExactSum {
    /// Adds a multiple of 2^-149 below 2^180, an infinity or a NaN.
    pub fn add(&mut self, term: f64) {
        if term != 0.0 {
            self.0.add(Number::from_f64(term));
        }
    }

    /// Adds another sum.
    pub fn merge(&mut self, other: &ExactSum) {
        self.0.add_words(other.0.words());
    }

    /// The sum, rounded once.
    pub fn total(self) -> f64 {
        let rounded = |sum: super::dyadic::Dyadic| sum.store(DType::F64).unwrap_or(Format::F64.nan());
        f64::from_bits(self.0.total().map_or_else(|special| special.round(Format::F64), rounded))
    }
}
