//! The greatest of the keys that `min` and `max` use.

use truesum_cpu::round::{Outcome, encode};
use truesum_exact::{DType, Keying, Number};
use truesum_simd::lanes::*;

use super::{Form, Setting, State};

#[derive(Clone, Copy)]
pub struct Extremum<S: Simd>(i64x8<S>);

impl<S: Simd> Extremum<S> {
    /// Among floats, the keys of NaN and of nothing both give NaNs.
    #[inline(always)]
    fn bits(self, keying: Keying) -> u64x8<S> {
        let flipped = self.0 ^ keying.flip;
        (flipped ^ ((flipped >> 63) & keying.magnitude)).cast_unsigned()
    }
}

impl<S: Simd> State<S> for Extremum<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        Extremum(i64x8::splat(simd, i64::MIN))
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, form: Form) {
        let (Keying { magnitude, infinity, flip }, bits) = (form.keying, x.to_bits().cast_signed());
        let key = bits ^ ((bits >> 63) & magnitude) ^ flip;
        let key = (bits & magnitude).simd_gt(infinity).select(i64x8::splat(x.simd, i64::MAX), key);
        self.0 = self.0.max(keep.select(key, i64x8::splat(x.simd, i64::MIN)));
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        Extremum(self.0.max(other.0))
    }

    #[inline(always)]
    fn glances_at(form: Form) -> bool {
        form.lane == DType::F64 && matches!(form.output, DType::F32 | DType::F64)
    }

    #[inline(always)]
    fn glance(self, _: f64x8<S>, form: Form) -> Outcome<S> {
        Outcome::certain(form.encoded(f64x8::from_bits(self.bits(form.keying))))
    }

    #[inline(always)]
    fn finish(
        self,
        count: f64x8<S>,
        Setting { rule, form: Form { lane, keying, .. }, .. }: &Setting,
    ) -> Outcome<S> {
        let (simd, bits) = (count.simd, self.bits(*keying));
        match (*lane, rule.output.format()) {
            (DType::F64, Some(format)) => Outcome::certain(encode(f64x8::from_bits(bits), format)),
            _ if rule.output == rule.input => Outcome::certain(bits),
            (DType::I64, _) if rule.output == DType::F64 => {
                Outcome::certain(bits.cast_signed().to_float::<f64x8<S>>().to_bits())
            }
            _ => {
                let (cast, mut fits) =
                    (bits.to_array().map(|bits| Number::decode(*lane, bits).cast(rule.output)), 0);
                cast.iter().enumerate().for_each(|(lane, bits)| fits |= u64::from(bits.is_some()) << lane);
                Outcome {
                    bits: u64x8::load_array(simd, cast.map(Option::unwrap_or_default)),
                    decided: mask64x8::from_bitmask(simd, fits),
                }
            }
        }
    }
}
