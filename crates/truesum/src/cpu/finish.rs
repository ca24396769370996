//! Each operation's last step, from a partial to a result. The twins are in `kernels/families/`.

use truesum_math::{log_1p, log_scaled};

use super::ball::Ball;
use super::partial::{Best, Found, Pair, Partial, Rough, Scaled};
use super::round::{Outcome, Rounded, encode, to_float, to_integer};
use super::simd::*;
use crate::Op;
use crate::exact::Format;
use crate::job::{Keying, Rule};

/// A rule, with what finishing needs of it worked out once.
pub(super) struct Ending {
    rule: Rule,
    /// `None` for an integer result.
    format: Option<Format>,
    keying: Keying,
    key_of_nothing: Option<(i64, bool)>,
}

impl Ending {
    pub fn new(rule: &Rule) -> Ending {
        let key_of_nothing = rule.key_of_nothing();
        Ending { rule: *rule, format: rule.output.format(), keying: rule.keying(), key_of_nothing }
    }

    #[inline(always)]
    fn float(&self) -> Format {
        self.format.unwrap_or(Format::F64)
    }

    /// A sum as it stands, in either kind of type.
    #[inline(always)]
    fn total<S: Simd>(&self, sum: Ball<S>) -> Outcome<S> {
        match self.format {
            Some(format) => to_float(sum, format).unless(!sum.high.is_finite(), sum.high).encode(format),
            None => to_integer(sum, self.rule.output),
        }
    }

    /// `var`, `std` or `norm2`, given the sum of squares that says whether there was an infinity or a NaN.
    #[inline(always)]
    fn spread<S: Simd>(&self, result: Outcome<S>, squares: f64x8<S>, count: f64x8<S>) -> Outcome<S> {
        let (format, simd) = (self.float(), count.simd);
        let (special, infinite) = match self.rule.op {
            Op::Norm2 => (!squares.is_finite(), squares.is_infinite()),
            _ => (!squares.is_finite() | count.simd_le(self.rule.ddof as f64), mask64x8::splat(simd, false)),
        };
        let bits = infinite.select(u64x8::splat(simd, format.infinity()), u64x8::splat(simd, format.nan()));
        Outcome { bits: special.select(bits, result.bits), decided: result.decided | special }
    }
}

pub(super) trait Finish<S: Simd>: Partial<S> {
    /// `count` is the elements of each output, and `origin` what its family measured them from.
    fn finish(self, ending: &Ending, count: f64x8<S>, origin: f64x8<S>) -> Outcome<S>;

    /// A shortcut for a whole batch in the commonest case. Returns whether it applied.
    #[inline(always)]
    fn finish_all_plainly(_: S, _: &Ending, _partials: &[Word], _count: f64, _results: &mut [Word]) -> bool {
        false
    }
}

/// Up to this count, rounding a mean to f64 and then to a narrow format is harmless. For a tie m of that
/// format, count * m is an f64, so a sum that differs from it does so by more than u |sum|, and the
/// quotient rounds past m.
const PLAIN_MEAN_COUNT: f64 = two_to(28);

impl<S: Simd> Finish<S> for Ball<S> {
    /// Short f32 rows spend as long in finishing as in adding, and their sums are nearly always one f64.
    #[inline(always)]
    fn finish_all_plainly(
        simd: S,
        ending: &Ending,
        partials: &[Word],
        count: f64,
        results: &mut [Word],
    ) -> bool {
        let divides = match (ending.rule.op, ending.format) {
            (Op::Sum | Op::Norm1, Some(Format::F32)) => false,
            (Op::Mean, Some(Format::F32)) if count < PLAIN_MEAN_COUNT => true,
            _ => return false,
        };
        let mut rest = u64x8::splat(simd, 0);
        for (partial, result) in
            partials.chunks_exact(Self::WORDS).zip(bytemuck::cast_slice_mut::<_, [f32; LANES]>(results))
        {
            let Ball { high, low, error } = Ball::load(simd, partial);
            rest |= low.to_bits() | error.to_bits();
            let rounded = f32x8::load_array(
                simd,
                if divides { high / count } else { high }.to_array().map(|x| x as f32),
            );
            *result = rounded
                .is_number()
                .select(rounded, f32x8::splat(simd, f32::from_bits(0x7fc0_0000)))
                .to_array();
        }
        (rest << 1).simd_eq(0).all_true()
    }

    #[inline(always)]
    fn finish(self, ending: &Ending, count: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        let (simd, sum) = (count.simd, self.high);
        let is_one_number = (self.low.simd_eq(0.0) & self.error.simd_eq(0.0)).all_true();
        match (ending.rule.op, ending.format) {
            (Op::Any, _) => Outcome::certain(sum.simd_gt(0.0).to_vector().cast_unsigned() & 1),
            (Op::All, _) => Outcome::certain(sum.simd_eq(count).to_vector().cast_unsigned() & 1),
            (Op::Mean, Some(format)) if is_one_number && count.simd_lt(PLAIN_MEAN_COUNT).all_true() => {
                Outcome::certain(encode(sum / count, format))
            }
            (Op::Mean, Some(format)) => {
                let mean = to_float(self.divided_by(Ball::exact(count)), format);
                mean.unless(!sum.is_finite(), sum)
                    .unless(count.simd_eq(0.0), splat(simd, f64::NAN))
                    .encode(format)
            }
            (Op::LogSum, Some(format)) => {
                let Rounded { value, decided } = to_float(self, Format::F64).unless(!sum.is_finite(), sum);
                let log = |x: f64| match x {
                    0.0 => f64::NEG_INFINITY,
                    f64::INFINITY => x,
                    _ if x > 0.0 => log_scaled(x, 0),
                    _ => f64::NAN,
                };
                let decided = decided & !value.is_subnormal();
                Rounded { value: f64x8::load_array(simd, value.to_array().map(log)), decided }.encode(format)
            }
            (_, Some(format)) if is_one_number => Outcome::certain(encode(sum, format)),
            _ => ending.total(self),
        }
    }
}

impl<S: Simd> Finish<S> for Pair<S> {
    #[inline(always)]
    fn finish(self, ending: &Ending, count: f64x8<S>, origin: f64x8<S>) -> Outcome<S> {
        let (simd, Pair(first, second), format) = (count.simd, self, ending.float());
        match ending.rule.op {
            Op::Norm2 => ending.spread(to_float(first.sqrt(), format).encode(format), first.high, count),
            op @ (Op::Var | Op::Std) => {
                let spread = first.times(Ball::exact(count)).plus(second.times(second).negated());
                let divisor = Ball::exact(count).times(Ball::exact(count - ending.rule.ddof as f64));
                let variance = spread.divided_by(divisor);
                let mut result = if op == Op::Var { variance } else { variance.sqrt() };
                // The deviation of two elements is half their difference, which is often a tie. A pivot
                // that is not zero is one of them, so the sum is that difference, exactly.
                let two = count.simd_eq(2.0) & origin.simd_ne(0.0);
                if op == Op::Std && ending.rule.ddof == 0 && two.any_true() {
                    let signed_two = splat(simd, 2.0).copysign(second.high);
                    result = second.divided_by(Ball::exact(signed_two)).or(two, result);
                }
                ending.spread(to_float(result, format).encode(format), first.high, count)
            }
            Op::Average => {
                // A NaN over weights that sum to zero is an error, which only the exact path reports.
                let weights = second.normalized();
                let weighted = weights.high.abs().simd_gt(weights.error * 2.0) | second.high.is_nan();
                let undefined = (first.high.is_nan() & weighted) | count.simd_eq(0.0);
                to_float(first.divided_by(second), format)
                    .unless(undefined, splat(simd, f64::NAN))
                    .encode(format)
            }
            Op::LogSumExp => {
                let Rounded { value, decided } =
                    to_float(first.plus(second.plus_number(splat(simd, -1.0))), Format::F64);
                let value = origin + f64x8::load_array(simd, value.to_array().map(log_1p));
                let result = Rounded { value, decided }.unless(!origin.is_finite(), origin);
                result.unless(count.simd_eq(0.0), splat(simd, f64::NEG_INFINITY)).encode(format)
            }
            _ => ending.total(first),
        }
    }
}

impl<S: Simd> Finish<S> for Rough<S> {
    /// n^2 var = n squares - sum^2, where both terms are at most n squares. Forming that and scaling it
    /// takes six roundings, each at most u n squares; 16 u is allowed.
    #[inline(always)]
    fn finish(self, ending: &Ending, count: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        let (value, error) = match ending.rule.op {
            Op::Norm2 => (self.squares, self.squares_error),
            _ => {
                let (whole, scale) =
                    (count * self.squares, (count * (count - ending.rule.ddof as f64)).recip());
                let inherited =
                    count * self.squares_error + (self.sum.abs() * 2.0 + self.sum_error) * self.sum_error;
                ((whole - self.sum * self.sum) * scale, (inherited + whole * two_to(-49)) * scale)
            }
        };
        // Rounding is monotonic, so equal ends decide all between. The error is zero or many u of the
        // value, so doubling it also covers the rounding of the ends and of their roots.
        let (mut below, mut above) = (value - error * 2.0, value + error * 2.0);
        if ending.rule.op != Op::Var {
            (below, above) = (below.sqrt(), above.sqrt());
        }
        let bits = encode(below, ending.float());
        ending.spread(
            Outcome { bits, decided: bits.simd_eq(encode(above, ending.float())) },
            self.squares,
            count,
        )
    }
}

impl<S: Simd> Finish<S> for Scaled<S> {
    #[inline(always)]
    fn finish(self, ending: &Ending, _: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        let Scaled { mantissa, exponent, sign } = self;
        let special = sign.abs().simd_ne(1.0);
        let scale = sign * power_of_two(exponent.max(-300.0).min(300.0));
        let scaled = Ball {
            high: mantissa.high * scale,
            low: mantissa.low * scale,
            error: mantissa.error * scale.abs(),
        };
        let rounded = match ending.format {
            None => return to_integer(scaled, ending.rule.output),
            // Scaling a rounded mantissa is exact, or rightly overflows, unless the result is subnormal.
            Some(Format::F64) => {
                let Rounded { value, decided } = to_float(mantissa, Format::F64);
                let half = (exponent.max(-1100.0).min(1100.0) * 0.5).floor();
                let value = sign
                    * value
                    * power_of_two(half)
                    * power_of_two(exponent.max(-1100.0).min(1100.0) - half);
                Rounded { value, decided: decided & (exponent.simd_ge(-1021.0) | exponent.simd_lt(-1077.0)) }
            }
            Some(format) => to_float(scaled, format),
        };
        // An integer too long for f64 is loaded as infinity, and must be recomputed.
        let certain = if ending.rule.input.is_float() { special } else { sign.simd_eq(0.0) };
        let signed = if ending.rule.input.is_float() { sign } else { splat(sign.simd, 0.0) };
        Rounded { decided: rounded.decided & !special, ..rounded }
            .unless(certain, signed)
            .encode(ending.float())
    }
}

/// 2^k for whole k from -1022 to 1023.
#[inline(always)]
pub(super) fn power_of_two<S: Simd>(k: f64x8<S>) -> f64x8<S> {
    ((k + (truesum_math::ROUNDER + 1023.0)).to_bits() << 52).bitcast()
}

impl<S: Simd> Finish<S> for Best<S> {
    #[inline(always)]
    fn finish(self, ending: &Ending, count: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        let (simd, some, keying) = (count.simd, count.simd_gt(0.0), ending.keying);
        let key = match ending.key_of_nothing {
            Some((initial, true)) => self.0.max(initial),
            Some((otherwise, false)) => some.select(self.0, i64x8::splat(simd, otherwise)),
            None => self.0,
        };
        let flipped = key ^ keying.flip;
        let mut bits = (flipped ^ ((flipped >> 63) & keying.magnitude)).cast_unsigned();
        if let Some(format) = ending.format {
            bits = key.simd_gt(keying.infinity).select(u64x8::splat(simd, format.nan()), bits);
        }
        Outcome { bits, decided: some | mask64x8::splat(simd, ending.key_of_nothing.is_some()) }
    }
}

impl<S: Simd> Finish<S> for Found<S> {
    #[inline(always)]
    fn finish(self, _: &Ending, count: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        Outcome { bits: self.position.to_int(), decided: count.simd_gt(0.0) }
    }
}
