//! Counts, and sums of floats and of integers.

use truesum_cpu::ball::{Ball, TINY};
use truesum_cpu::finish::Finish;
use truesum_cpu::round::{Outcome, encode};
use truesum_exact::{DType, Format};
use truesum_simd::lanes::*;

use super::{Form, Setting, State, with_special};

/// Every state has a count beside it, so this needs nothing.
#[derive(Clone, Copy)]
pub struct Count;

impl<S: Simd> State<S> for Count {
    #[inline(always)]
    fn empty(_: S) -> Self {
        Count
    }

    #[inline(always)]
    fn add(&mut self, _: f64x8<S>, _: mask64x8<S>, _: Form) {}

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
    /// The sum's rounding, the quotient's and the error, which is held to 2^-53 of the sum, move it less than four of its last places. So it
    /// rounds as the exact value does unless it is that near a tie. With no `low` and no error it is one f64, whose mean may be rounded
    /// twice, as `PLAIN_MEAN_COUNT` explains. Subnormal results have their ties elsewhere.
    #[inline(always)]
    fn glance_at_f32(self, count: f64x8<S>, is_mean: bool) -> Outcome<S> {
        let Ball { high, low, error } = self.ball;
        let value = if is_mean { (high + low) / count } else { high + low };
        let past_tie = (value.to_bits() - ((1 << 28) - 4)) & ((1 << 29) - 1);
        let is_clear = past_tie.cast_signed().simd_gt(8)
            & value.abs().simd_gt(two_to(-126))
            & (error * two_to(53)).simd_le((high + low).abs());
        let is_one_number = error.simd_eq(0.0) & low.simd_eq(0.0) & count.simd_lt(two_to(28));
        Outcome { bits: encode(value, Format::F32), decided: is_clear | is_one_number }
    }

    /// Long division in two steps. If the second dividend is exact, so is all but its quotient's rounding, which cannot reach a tie of
    /// the result: that is one or three halves of a last place away, the count times it is an f64, and any other f64 is too far from that.
    #[inline(always)]
    fn glance_at_mean(self, count: f64x8<S>) -> Outcome<S> {
        let Ball { high, low, error } = self.ball.normalized();
        let leading = high / count;
        let remainder = (-leading).mul_add_precise(count, high);
        let rest = remainder + low;
        let is_exact = error.simd_eq(0.0) & (rest - remainder).simd_eq(low) & (rest - low).simd_eq(remainder);
        let is_in_range = (high.abs().simd_gt(TINY) | high.simd_eq(0.0)) & count.simd_lt(two_to(50));
        Outcome { bits: (leading + rest / count).to_bits(), decided: is_exact & is_in_range }
    }
}

impl<S: Simd> State<S> for Sum<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        Sum { ball: Ball::zero(simd), specials: splat(simd, 0.0) }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, _: Form) {
        let x = only(keep, x);
        *self = Sum { ball: self.ball.plus_number(x), specials: with_special(self.specials, x) };
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        Sum { ball: self.ball.plus(other.ball), specials: self.specials + other.specials }
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        let (simd, is_finite) = (count.simd, self.specials.is_finite());
        let ball = self.ball.guarded(mask64x8::splat(simd, false)).or(is_finite, Ball::exact(self.specials));
        // An integer too long for f64 is loaded as infinity.
        ball.finish(&setting.ending, count, count)
            .only_if(is_finite | mask64x8::splat(simd, setting.rule.input.is_float()))
    }

    #[inline(always)]
    fn glances_at(form: Form) -> bool {
        matches!(form.output, DType::F32 | DType::F64)
    }

    /// An infinity, a NaN or an overflow makes the error NaN.
    #[inline(always)]
    fn glance(self, count: f64x8<S>, form: Form) -> Outcome<S> {
        match (form.output, form.ratio.divides()) {
            (DType::F32, is_mean) => self.glance_at_f32(count, is_mean),
            (_, true) => self.glance_at_mean(count),
            _ => Outcome {
                bits: (self.ball.high + self.ball.low).to_bits(),
                decided: self.ball.error.simd_eq(0.0),
            },
        }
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
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, form: Form) {
        let low = only(keep, x).to_bits();
        let high = (low.cast_signed() >> 63) & -i64::from(form.lane == DType::I64);
        *self = self.join(WholeSum { low, high }, x);
    }

    #[inline(always)]
    fn join(self, other: Self, _: f64x8<S>) -> Self {
        let low = self.low + other.low;
        WholeSum { low, high: self.high + other.high - low.simd_lt(other.low).to_vector() }
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        self.glance(count, setting.form)
    }

    #[inline(always)]
    fn glances_at(_: Form) -> bool {
        true
    }

    /// One that does not fit is undecided, and the exact path reports it.
    #[inline(always)]
    fn glance(self, _: f64x8<S>, form: Form) -> Outcome<S> {
        let (WholeSum { low, high }, unused) = (self, 64 - 8 * form.output.size() as u32);
        let decided = match form.output.is_signed_integer() {
            true => {
                high.simd_eq(low.cast_signed() >> 63)
                    & ((low << unused).cast_signed() >> unused).simd_eq(low.cast_signed())
            }
            false => high.simd_eq(0) & (low << unused >> unused).simd_eq(low),
        };
        Outcome { bits: low, decided }
    }
}
