//! Reads each output of a superaccumulator, and finishes it.

use crate::dyadic::Dyadic;
use crate::finisher::{Sums, Total, exactly};
use crate::superaccumulator::{COUNT, GREATEST_KEY, LINEAR, QUADRATIC, Sum};
use crate::{DType, Finisher, Format, Number, Pivot, Ratio, Result, Rule, Superaccumulator};

/// The planes of one sum.
struct Planes<'a> {
    /// With their exponents, the least first.
    digits: Vec<(i32, &'a [i64])>,
    specials: Option<[&'a [i64]; 3]>,
}

impl<'a> Planes<'a> {
    fn of(all: &'a Superaccumulator, sum: Sum) -> Self {
        let specials = [0, 1, 2].map(|kind| all.words(sum.specials.start + kind));
        Planes {
            digits: all
                .among(sum.digits.clone())
                .map(|(slot, words)| (sum.exponent_of(slot), words))
                .collect(),
            specials: Some(specials).filter(|specials| specials.iter().any(|counts| !counts.is_empty())),
        }
    }

    #[inline]
    fn special(&self, output: usize) -> Option<Number> {
        Number::of_specials(&self.specials?.map(|counts| counts.get(output).copied().unwrap_or(0)))
    }

    fn total(&self, output: usize) -> Total {
        let digits = self.digits.iter().map(|(exponent, words)| (*exponent, words[output]));
        self.special(output).map_or_else(|| Ok(Dyadic::of_digits(digits)), Err)
    }

    /// The same as a whole number and an exponent, if it is finite and fits 127 bits.
    #[inline]
    fn short_total(&self, output: usize) -> Option<(i128, i32)> {
        let (mut sum, mut place) = (0i128, 0);
        for &(exponent, words) in self.digits.iter().rev().filter(|(_, words)| words[output] != 0) {
            let gap = if sum == 0 { 0 } else { (place - exponent) as u32 };
            if gap + 2 > sum.unsigned_abs().leading_zeros() {
                return None;
            }
            (sum, place) = ((sum << gap) + i128::from(words[output]), exponent);
        }
        self.special(output).is_none().then_some((sum, place))
    }
}

/// A superaccumulator, ready to be finished by a rule.
pub struct Totals<'a> {
    rule: &'a Rule,
    format: Option<Format>,
    counts: &'a [i64],
    keys: &'a [i64],
    linear: Planes<'a>,
    quadratic: Planes<'a>,
}

impl<'a> Totals<'a> {
    pub fn new(rule: &'a Rule, all: &'a Superaccumulator) -> Self {
        let (counts, keys, format) = (all.words(COUNT), all.words(GREATEST_KEY), rule.output.format());
        Totals {
            rule,
            format,
            counts,
            keys,
            linear: Planes::of(all, LINEAR),
            quadratic: Planes::of(all, QUADRATIC),
        }
    }

    /// The bits of an output's result.
    #[inline]
    pub fn finish(&self, output: usize) -> Result<u64> {
        let count = self.count(output);
        match (self.quickly(output, count), self.rule.definition.finisher) {
            (Some(bits), _) => Ok(bits),
            (_, Finisher::Extreme) => exactly(self.extreme(output, count)?, self.rule.output),
            _ => {
                let has_pivot =
                    self.rule.definition.pivot == Pivot::Maximum && word_of(self.keys, output) != 0;
                let pivot = has_pivot.then(|| self.rule.number_of_stored(self.keys[output] as u64).to_f64());
                Sums { count, totals: self.totals(output), unit: None, pivot }.finish(self.rule)
            }
        }
    }

    #[inline]
    pub fn count(&self, output: usize) -> u64 {
        word_of(self.counts, output)
    }

    /// The linear sum and the quadratic one.
    pub fn totals(&self, output: usize) -> [Total; 2] {
        [self.linear.total(output), self.quadratic.total(output)]
    }

    /// A sum or a float mean of a short total, with no big number. With the top bit set, its quotient has 74 bits or more.
    #[inline]
    fn quickly(&self, output: usize, count: u64) -> Option<u64> {
        let Finisher::Ratio(ratio) = self.rule.definition.finisher else { return None };
        let (sum, exponent) =
            (!self.rule.terms().has_quadratic_sum()).then(|| self.linear.short_total(output))??;
        let Some(format) = self.format else {
            let magnitude = sum.unsigned_abs().try_into().ok().filter(|_| ratio == Ratio::TOTAL)?;
            return Number::Finite { negative: sum < 0, magnitude, exponent }.cast(self.rule.output);
        };
        let shift = sum.unsigned_abs().leading_zeros() % 128;
        let (leading, divisor) = (sum.unsigned_abs() << shift, u128::from(count));
        let (floor, sticky) = match ratio {
            Ratio::TOTAL => (leading, false),
            Ratio::MEAN if count > 0 => (leading / divisor, leading % divisor != 0),
            _ => return None,
        };
        Some(format.round(sum < 0, floor, i64::from(exponent) - i64::from(shift), sticky))
    }

    /// That of no floats is NaN.
    fn extreme(&self, output: usize, count: u64) -> Result<Number> {
        let (rule, key) = (self.rule, word_of(self.keys, output));
        let is_empty = if rule.input.lane() == DType::F64 { key == 0 } else { count == 0 };
        match rule.stored_initial_key() {
            None if is_empty && !rule.input.is_float() => Err(rule.empty()),
            initial => Ok(rule.number_of_stored(key.max(initial.unwrap_or(0)))),
        }
    }
}

#[inline]
fn word_of(plane: &[i64], output: usize) -> u64 {
    plane.get(output).copied().unwrap_or(0) as u64
}
