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

    /// Adds many terms, in loops that become vectors of the caller's instruction set.
    ///
    /// Each pass takes the terms within 2^20 of the greatest that is left. Those are multiples of its last
    /// place over 2^20, and 512 of them sum to less than 2^(24 + 20 + 9) of that, so f64 adds them exactly in
    /// any order.
    #[inline(always)]
    pub fn add_all(&mut self, terms: &[f32]) {
        const LANES: usize = 16;
        for tile in terms.chunks(512) {
            let (size, mut ceiling) = (|term: &f32| (term.to_bits() & 0x7fff_ffff) as i32, i32::MAX);
            loop {
                let top = tile
                    .iter()
                    .map(size)
                    .fold(0, |top, size| top.max(if size <= ceiling { size } else { 0 }));
                if top == 0 {
                    break;
                }
                let floor = ((top >> 23) - 20).max(0) << 23;
                let taken = |term: &f32| {
                    f64::from(if (floor <= size(term)) & (size(term) <= ceiling) { *term } else { 0.0 })
                };
                let ((whole, rest), mut sums) = (tile.as_chunks::<LANES>(), [0.0; LANES]);
                for terms in whole {
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += taken(term));
                }
                self.add(sums.into_iter().chain(rest.iter().map(taken)).sum());
                ceiling = floor - 1;
            }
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
