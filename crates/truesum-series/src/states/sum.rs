//! Counts, and sums of floats and of integers.

use truesum_cpu::ball::Ball;
use truesum_cpu::finish::Finish;
use truesum_cpu::round::{Outcome, encode};
use truesum_exact::{DType, Format, Ratio};
use truesum_simd::lanes::*;

use super::{Setting, State, with_special};

/// Every state has a count beside it, so this needs nothing.
#[derive(Clone, Copy)]
pub struct Count;

impl<S: Simd> State<S> for Count {
    #[inline(always)]
    fn empty(_: S) -> Self {
        Count
    }

    #[inline(always)]
    fn add(&mut self, _: f64x8<S>, _: mask64x8<S>, _: &Setting) {}

    #[inline(always)]
    fn join(self, _: Self, _: f64x8<S>) -> Self {
        Count
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        Outcome::certain(encode(count, setting.rule.output.format().unwrap_or(Format::F64)))
    }
}

/// A ball that measures what it loses, which for ordinary data is nothing.
#[derive(Clone, Copy)]
pub struct Sum<S: Simd> {
    ball: Ball<S>,
    specials: f64x8<S>,
}

impl<S: Simd> Sum<S> {
    /// The commonest results, of sums that lost nothing. An infinity, a NaN or an overflow makes the error NaN.
    #[inline(always)]
    fn finish_plainly(self, count: f64x8<S>, rule: &truesum_exact::Rule) -> Option<u64x8<S>> {
        let (Ball { high, low, error }, is_mean) = (self.ball, rule.definition.ratio() != Ratio::TOTAL);
        let (nearest, is_exact) = (high + low, error.simd_eq(0.0));
        match rule.output {
            DType::F64 if !is_mean => is_exact.all_true().then_some(nearest.to_bits()),
            // The sum's rounding, the quotient's and the error, which is held to 2^-53 of the sum, move it less than four of its last
            // places. So it rounds as the exact value does unless it is that near a tie. With no `low` and no error it is one f64,
            // whose mean may be rounded twice, as `PLAIN_MEAN_COUNT` explains. Subnormal results have their ties elsewhere.
            DType::F32 => {
                let value = if is_mean { nearest / count } else { nearest };
                let past_tie = (value.to_bits() - ((1 << 28) - 4)) & ((1 << 29) - 1);
                let is_clear = past_tie.cast_signed().simd_gt(8)
                    & value.abs().simd_gt(two_to(-126))
                    & (error * two_to(53)).simd_le(nearest.abs());
                let is_one_number = is_exact & low.simd_eq(0.0) & count.simd_lt(two_to(28));
                (is_clear | is_one_number).all_true().then(|| encode(value, Format::F32))
            }
            _ => None,
        }
    }
}

impl<S: Simd> State<S> for Sum<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        Sum { ball: Ball::zero(simd), specials: splat(simd, 0.0) }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, _: &Setting) {
        let x = only(keep, x);
        *self = Sum { ball: self.ball.plus_number(x), specials: with_special(self.specials, x) };
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        Sum { ball: self.ball.plus(other.ball), specials: self.specials + other.specials }
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        if let Some(bits) = self.finish_plainly(count, &setting.rule) {
            return Outcome::certain(bits);
        }
        let (simd, is_finite) = (count.simd, self.specials.is_finite());
        let ball = self.ball.guarded(mask64x8::splat(simd, false)).or(is_finite, Ball::exact(self.specials));
        // An integer too long for f64 is loaded as infinity.
        ball.finish(&setting.ending, count, count)
            .only_if(is_finite | mask64x8::splat(simd, setting.rule.input.is_float()))
    }

    #[inline(always)]
    fn tidied(self) -> Self {
        Sum { ball: self.ball.normalized(), ..self }
    }

    #[inline(always)]
    fn restarted(self, mask: mask64x8<S>, sum: [f64; 3]) -> Self {
        let simd = self.specials.simd;
        let fresh = Ball { high: splat(simd, sum[0]), low: splat(simd, sum[1]), error: splat(simd, sum[2]) };
        Sum { ball: fresh.or(mask, self.ball), ..self }
    }
}

/// A sum of integers in 128 bits, for an integer result.
#[derive(Clone, Copy)]
pub struct WholeSum<S: Simd> {
    low: u64x8<S>,
    high: i64x8<S>,
}

impl<S: Simd> State<S> for WholeSum<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        WholeSum { low: u64x8::splat(simd, 0), high: i64x8::splat(simd, 0) }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, setting: &Setting) {
        let low = only(keep, x).to_bits();
        let high = (low.cast_signed() >> 63) & -i64::from(setting.lane == DType::I64);
        *self = self.join(WholeSum { low, high }, x);
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        let low = self.low + other.low;
        WholeSum { low, high: self.high + other.high - low.simd_lt(other.low).to_vector() }
    }

    /// One that does not fit is undecided, and the exact path reports it.
    #[inline(always)]
    fn finish(self, _: f64x8<S>, setting: &Setting) -> Outcome<S> {
        let (WholeSum { low, high }, unused) = (self, 64 - 8 * setting.rule.output.size() as u32);
        let decided = match setting.rule.output.is_signed_integer() {
            true => {
                high.simd_eq(low.cast_signed() >> 63)
                    & ((low << unused).cast_signed() >> unused).simd_eq(low.cast_signed())
            }
            false => high.simd_eq(0) & (low << unused >> unused).simd_eq(low),
        };
        Outcome { bits: low, decided }
    }
}
