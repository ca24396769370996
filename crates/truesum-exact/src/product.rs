//! A product, held between two bounds. An exact one would grow by 53 bits with each factor.

use crate::dyadic::Dyadic;
use crate::natural::Natural;
use crate::{Number, Result, Rule};

#[derive(Clone)]
pub struct Product {
    limbs: usize,
    /// The product of the finite, nonzero magnitudes is from `lower` to `upper`, times 2^exponent.
    lower: Natural,
    upper: Natural,
    exponent: i64,
    negative: bool,
    zero: bool,
    infinite: bool,
    nan: bool,
}

impl Product {
    /// The bits of some outputs, each beside its output, at whatever precision decides them. `scan` is given some
    /// outputs and an empty product, and returns each output's full one.
    pub fn decide(
        rule: &Rule,
        outputs: &[usize],
        mut scan: impl FnMut(&[usize], &Product) -> Result<Vec<Product>>,
    ) -> Result<Vec<(usize, u64)>> {
        let (mut open, mut decided, mut limbs) = (outputs.to_vec(), Vec::new(), 3);
        while !open.is_empty() {
            let products = scan(&open, &Product::new(limbs))?;
            for (output, product) in std::mem::take(&mut open).into_iter().zip(products) {
                match product.finish(rule)? {
                    Some(bits) => decided.push((output, bits)),
                    None => open.push(output),
                }
            }
            limbs *= 2;
        }
        Ok(decided)
    }

    /// The product of nothing, with bounds of so many limbs of 64 bits.
    pub fn new(limbs: usize) -> Product {
        let (lower, upper) = (Natural::from(1), Natural::from(1));
        Product {
            limbs,
            lower,
            upper,
            exponent: 0,
            negative: false,
            zero: false,
            infinite: false,
            nan: false,
        }
    }

    /// Unless a mask leaves the factor out, or it is a NaN that the rule skips.
    pub fn multiply_if_kept(&mut self, rule: &Rule, x: Number, is_kept: bool) {
        if !is_kept || (rule.skip_nan && x == Number::Nan) {
            return;
        }
        self.negative ^= x.is_negative();
        match x {
            Number::Nan => self.nan = true,
            Number::Infinite { .. } => self.infinite = true,
            Number::Finite { magnitude: 0, .. } => self.zero = true,
            Number::Finite { magnitude, exponent, .. } => {
                // With only odd factors, a product short enough to be a tie is never truncated.
                let zeros = magnitude.trailing_zeros();
                let factor = Natural::from(magnitude >> zeros);
                self.scale(&factor, &factor, i64::from(exponent) + i64::from(zeros));
            }
        }
    }

    pub fn merge(&mut self, other: &Product) {
        self.negative ^= other.negative;
        self.zero |= other.zero;
        self.infinite |= other.infinite;
        self.nan |= other.nan;
        self.scale(&other.lower, &other.upper, other.exponent);
    }

    fn scale(&mut self, lower: &Natural, upper: &Natural, exponent: i64) {
        (self.lower, self.upper) = (self.lower.times(lower), self.upper.times(upper));
        let excess = self.upper.bits().saturating_sub(64 * self.limbs);
        if excess > 0 {
            let (upper, dropped) = self.upper.shifted_right(excess);
            self.upper = upper.plus(&u64::from(dropped).into());
            self.lower = self.lower.shifted_right(excess).0;
        }
        self.exponent = self.exponent.saturating_add(exponent + excess as i64);
    }

    /// The result's bits, or `None` if the two bounds round differently.
    pub fn finish(&self, &Rule { input, output, .. }: &Rule) -> Result<Option<u64>> {
        let special = match (self.nan, self.zero, self.infinite) {
            (true, ..) | (_, true, true) => Number::Nan,
            (_, true, _) => Number::whole(self.negative && input.is_float(), 0),
            (_, _, true) => Number::Infinite { negative: self.negative },
            _ => {
                let exponent = self.exponent.clamp(-1 << 60, 1 << 60);
                let store = |bound| Dyadic::new(self.negative, bound, exponent).store(output);
                let (lower, upper) = (store(&self.lower)?, store(&self.upper)?);
                return Ok((lower == upper).then_some(lower));
            }
        };
        Ok(special.cast(output))
    }
}
