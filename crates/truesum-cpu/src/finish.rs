//! The finishers on estimates, from a partial to a result. The twins are in `kernels/families/` of `truesum-gpu`.

use truesum_math::{log_1p, log_scaled};

use crate::ball::{Ball, UNDERFLOW};
use crate::partial::{Best, Found, Pair, Partial, Rough, Scaled};
use crate::round::{Outcome, Rounded, encode, to_float, to_integer};
use truesum_exact::{Finisher, Format, Keying, Ratio, Rule, Terms};
use truesum_simd::apart_if_scalar;
use truesum_simd::lanes::*;

/// A rule, with what finishing needs of it worked out once.
pub struct Ending {
    rule: Rule,
    ratio: Ratio,
    /// The greatest count that gives NaN, or else -1.
    too_few: f64,
    halves_a_pair: bool,
    /// Such an integer may be loaded as infinity, and need not be its own pivot.
    has_long_integers: bool,
    /// `None` for an integer result.
    format: Option<Format>,
    keying: Keying,
    key_of_nothing: Option<(i64, bool)>,
}

impl Ending {
    pub fn new(rule: &Rule) -> Ending {
        let key_of_nothing = rule.key_of_nothing();
        let too_few = if rule.has_count() { rule.ddof as f64 } else { -1.0 };
        Ending {
            too_few,
            halves_a_pair: rule.halves_a_pair(),
            has_long_integers: [Some(rule.input), rule.second]
                .iter()
                .flatten()
                .any(|dtype| dtype.size() == 8 && !dtype.is_float()),
            rule: *rule,
            ratio: rule.definition.ratio(),
            format: rule.output.format(),
            keying: rule.keying(),
            key_of_nothing,
        }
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

    /// Each of the counts that the ratio divides by.
    #[inline(always)]
    fn divisor<S: Simd>(&self, count: f64x8<S>, factor: u8) -> f64x8<S> {
        count - if factor < self.ratio.counts { 0.0 } else { self.rule.ddof as f64 }
    }

    #[inline(always)]
    fn divisors(&self) -> u8 {
        self.ratio.counts + u8::from(self.ratio.ddof.is_some())
    }

    #[inline(always)]
    fn ratio_of<S: Simd>(&self, mut dividend: Ball<S>, weights: Option<Ball<S>>, count: f64x8<S>) -> Ball<S> {
        apart_if_scalar!(S, {
            if weights.is_some() || self.ratio.divides() {
                let mut divisor = weights.unwrap_or(Ball::exact(self.divisor(count, 0)));
                for factor in u8::from(weights.is_none())..self.divisors() {
                    divisor = divisor.times(Ball::exact(self.divisor(count, factor)));
                }
                dividend = dividend.divided_by(divisor);
            }
            if self.ratio.root { dividend.sqrt() } else { dividend }
        })
    }

    /// A result, unless the sum that leads to it is not finite, or the count is too small.
    #[inline(always)]
    fn or_special<S: Simd>(&self, result: Outcome<S>, sum: f64x8<S>, count: f64x8<S>) -> Outcome<S> {
        apart_if_scalar!(S, {
            let (format, simd) = (self.float(), count.simd);
            let is_nan = count.simd_le(self.too_few)
                | if self.rule.terms() == Terms::Moments { !sum.is_finite() } else { sum.is_nan() };
            let infinity =
                (sum.simd_lt(0.0).to_vector().cast_unsigned() & format.sign(true)) | format.infinity();
            let bits = is_nan
                .select(u64x8::splat(simd, format.nan()), sum.is_infinite().select(infinity, result.bits));
            Outcome { bits, decided: result.decided | is_nan | sum.is_infinite() }
        })
    }
}

pub trait Finish<S: Simd>: Partial<S> {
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
        let divides = match (ending.rule.definition.finisher, ending.format) {
            (Finisher::Ratio(Ratio::TOTAL), Some(Format::F32)) => false,
            (Finisher::Ratio(Ratio::MEAN), Some(Format::F32)) if count < PLAIN_MEAN_COUNT => true,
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
        match (ending.rule.definition.finisher, ending.format) {
            (Finisher::Any, _) => Outcome::certain(sum.simd_gt(0.0).to_vector().cast_unsigned() & 1),
            (Finisher::All, _) => Outcome::certain(sum.simd_eq(count).to_vector().cast_unsigned() & 1),
            (Finisher::Ratio(Ratio::MEAN), Some(format))
                if is_one_number && count.simd_lt(PLAIN_MEAN_COUNT).all_true() =>
            {
                Outcome::certain(encode(sum / count, format))
            }
            (Finisher::Ratio(ratio), Some(format)) if ratio != Ratio::TOTAL => ending.or_special(
                to_float(ending.ratio_of(self, None, count), format).encode(format),
                sum,
                count,
            ),
            (Finisher::Log, Some(format)) => {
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
        let terms = ending.rule.terms();
        let is_trusted =
            mask64x8::splat(simd, !ending.has_long_integers) | (first.high + second.high).is_finite();
        if ending.rule.definition.is_total() {
            return ending.total(first).only_if(is_trusted);
        } else if terms == Terms::Exponentials {
            let Rounded { value, decided } =
                to_float(first.plus(second.plus_number(splat(simd, -1.0))), Format::F64);
            let value = origin + f64x8::load_array(simd, value.to_array().map(log_1p));
            let result = Rounded { value, decided }.unless(!origin.is_finite(), origin);
            return result.unless(count.simd_eq(0.0), splat(simd, f64::NEG_INFINITY)).encode(format);
        }
        let (mut dividend, mut leading) = (first, first.high);
        if terms == Terms::Moments {
            dividend = first.times(Ball::exact(count)).plus(second.times(second).negated());
        } else if terms == Terms::Weighted {
            // An infinity takes the sign of the weights. Over weights that may sum to zero, only the exact path settles it.
            let weights = second.normalized();
            leading = only(
                weights.high.abs().simd_gt(weights.error * 2.0),
                leading * splat(simd, 1.0).copysign(weights.high),
            );
            leading += second.high * 0.0;
        }
        let mut result = ending.ratio_of(dividend, (terms == Terms::Weighted).then_some(second), count);
        // A pivot that is not zero is one of two elements, so the sum is their difference, exactly.
        if ending.halves_a_pair {
            let are_two = count.simd_eq(2.0)
                & origin.simd_ne(0.0)
                & origin.abs().simd_lt(if ending.has_long_integers { two_to(53) } else { f64::INFINITY });
            if are_two.any_true() {
                result = second
                    .divided_by(Ball::exact(splat(simd, 2.0).copysign(second.high)))
                    .or(are_two, result);
            }
        }
        let is_scaled = origin.simd_ne(0.0);
        if terms == Terms::Squares && is_scaled.any_true() {
            let inverse = f64x8::from_bits(u64x8::splat(simd, 2046 << 52) - origin.to_bits());
            let unscaled = Ball {
                high: result.high * inverse,
                low: result.low * inverse,
                error: result.error * inverse + UNDERFLOW,
            };
            result = unscaled.where_valid(unscaled.high.simd_lt(two_to(1000))).or(is_scaled, result);
        }
        ending.or_special(to_float(result, format).encode(format), leading, count).only_if(is_trusted)
    }
}

impl<S: Simd> Finish<S> for Rough<S> {
    /// The spread is n squares - sum^2, where both terms are at most n squares. Forming that and scaling it
    /// takes seven roundings, each at most u n squares; 16 u is allowed. Squares alone take fewer.
    #[inline(always)]
    fn finish(self, ending: &Ending, count: f64x8<S>, _: f64x8<S>) -> Outcome<S> {
        let (mut whole, mut value, mut inherited) = (self.squares, self.squares, self.squares_error);
        if ending.rule.terms() == Terms::Moments {
            whole *= count;
            value = whole - self.sum * self.sum;
            inherited = count * inherited + (self.sum.abs() * 2.0 + self.sum_error) * self.sum_error;
        }
        let mut error = inherited + whole * two_to(-49);
        if ending.ratio.divides() {
            let mut divisor = ending.divisor(count, 0);
            for factor in 1..ending.divisors() {
                divisor *= ending.divisor(count, factor);
            }
            let scale = divisor.recip();
            (value, error) = (value * scale, error * scale);
        }
        // Rounding is monotonic, so equal ends decide all between. The error is zero or many u of the
        // value, so doubling it also covers the rounding of the ends and of their roots.
        let (mut below, mut above) = (value - error * 2.0, value + error * 2.0);
        if ending.ratio.root {
            (below, above) = (below.sqrt(), above.sqrt());
        }
        let bits = encode(below, ending.float());
        ending.or_special(
            Outcome { bits, decided: bits.simd_eq(encode(above, ending.float())) },
            self.squares,
            count,
        )
    }
}

impl<S: Simd> Scaled<S> {
    /// Rounded to f64.
    #[inline(always)]
    fn magnitude(self) -> Rounded<S> {
        let (Ball { high, low, error }, exponent) = (self.mantissa, self.exponent.max(-1100.0).min(1100.0));
        // Scaling a rounded mantissa is exact, or rightly overflows, unless the result is subnormal.
        let (Rounded { value, decided }, half) =
            (to_float(self.mantissa, Format::F64), (exponent * 0.5).floor());
        let is_normal = exponent.simd_gt(-1022.0) | value.simd_gt(1.0);
        let normal = Rounded {
            value: value * power_of_two(half) * power_of_two(exponent - half),
            decided: decided & is_normal,
        };
        let is_subnormal = exponent.simd_lt(-1022.0);
        if !is_subnormal.any_true() {
            return normal;
        }
        // The subnormals are as far apart, in units of 2^-1022, as the numbers from one to two.
        let scale = power_of_two((exponent + 1022.0).min(0.0));
        let shifted = Ball { high: high * scale, low: low * scale, error: error * scale }
            .plus_number(splat(high.simd, 1.0));
        let Rounded { value, decided } = to_float(shifted, Format::F64);
        Rounded {
            value: is_subnormal.select(f64x8::from_bits(value.to_bits() - 1f64.to_bits()), normal.value),
            decided: (is_subnormal & decided & value.simd_lt(2.0)) | (!is_subnormal & normal.decided),
        }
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
            Some(Format::F64) => {
                let Rounded { value, decided } = self.magnitude();
                Rounded { value: value.copysign(sign), decided }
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
pub fn power_of_two<S: Simd>(k: f64x8<S>) -> f64x8<S> {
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
