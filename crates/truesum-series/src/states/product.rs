//! A compensated product of mantissas, with the exponents apart.

use truesum_cpu::ball::{Ball, two_product};
use truesum_cpu::finish::Finish;
use truesum_cpu::partial::{Partial, Scaled};
use truesum_cpu::round::Outcome;
use truesum_simd::lanes::*;

use super::{Form, Setting, State};

impl<S: Simd> State<S> for Scaled<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        Partial::empty(simd)
    }

    /// Only the update of `low` rounds, by at most 2^-53 of its result, and not if `low` was zero or the factor is a power of two.
    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, _: Form) {
        let one = splat(x.simd, 1.0);
        let x = keep.select(x, one);
        let is_subnormal = x.abs().simd_lt(f64::MIN_POSITIVE);
        let bits = is_subnormal.select(x.abs() * two_to(64), x.abs()).to_bits();
        let exponent = f64x8::from_bits((bits >> 52) | two_to(52).to_bits()) - (two_to(52) + 1023.0);
        let factor = f64x8::from_bits((bits & ((1 << 52) - 1)) | 1f64.to_bits());

        let (high, lost) = two_product(self.mantissa.high, factor);
        let low = self.mantissa.low.mul_add_precise(factor, lost);
        let rounding = only(self.mantissa.low.simd_ne(0.0) & factor.simd_ne(1.0), low.abs() * two_to(-53));
        *self = Scaled {
            mantissa: Ball { high, low, error: self.mantissa.error.mul_add(factor, rounding) }.normalized(),
            exponent: self.exponent + (exponent - only(is_subnormal, splat(x.simd, 64.0))),
            sign: self.sign * (x.simd_ne(0.0) & x.is_finite()).select(one.copysign(x), x),
        }
        .rescaled();
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        self.merge(other)
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        Finish::finish(self, &setting.ending, count, count)
    }
}
