use super::{Estimator, Keep, Steps};
use crate::ball::{Ball, two_product};
use crate::partial::Scaled;
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// A compensated product of mantissas, which a tile cannot take past 2^257, with the exponents apart.
#[derive(Clone, Copy)]
pub struct Product<S: Simd> {
    high: f64x8<S>,
    low: f64x8<S>,
    exponent: i64x8<S>,
    sign: f64x8<S>,
    rounded: mask64x8<S>,
}

impl<S: Simd> Estimator<S> for Product<S> {
    type Lanes = f64x8<S>;
    type Partial = Scaled<S>;

    #[inline(always)]
    fn begin(f64x8 { simd, .. }: f64x8<S>) -> Self {
        let (one, rounded) = (splat(simd, 1.0), mask64x8::splat(simd, false));
        Product { high: one, low: splat(simd, 0.0), exponent: i64x8::splat(simd, 0), sign: one, rounded }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, _: f64x8<S>, keep: Keep<S>, _: &Keying) {
        let one = splat(x.simd, 1.0);
        let x = x.or_neutral(keep, one);
        let subnormal = x.abs().simd_lt(f64::MIN_POSITIVE);
        let bits = (x.abs() * subnormal.select(splat(x.simd, two_to(64)), one)).to_bits();
        self.exponent += (bits >> 52).cast_signed() - 1023 - (subnormal.to_vector() & 64);
        self.sign *= (x.simd_ne(0.0) & x.is_finite()).select(one.copysign(x), x);

        let mantissa = f64x8::from_bits((bits & ((1 << 52) - 1)) | 1f64.to_bits());
        let (high, lost) = two_product(self.high, mantissa);
        self.rounded |= self.low.simd_ne(0.0);
        (self.high, self.low) = (high, self.low.mul_add_precise(mantissa, lost));
    }

    /// Only the update of `low` rounds, and only once `low` is not zero. After k steps `low` is at most
    /// k u of `high`, so n steps lose at most n^2 u^2 of it.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Scaled<S> {
        let error = only(self.rounded, self.high * (steps.count.pow(2) as f64 * two_to(-106)));
        let mantissa = Ball { high: self.high, low: self.low, error };
        Scaled { mantissa, exponent: self.exponent.to_float(), sign: self.sign }.rescaled()
    }
}
