//! Results that need the sums of several arrays, such as a correlation or the variance of complex numbers.

use crate::dyadic::Dyadic;
use crate::finisher::Total;
use crate::{DType, Error, Number, Result, Totals};

/// Exact arithmetic on one output's sums, with IEEE's rules for infinities and NaNs. An index picks one of the totals.
#[derive(Debug, Clone)]
pub enum Expression {
    Number(Number),
    Count(usize),
    Linear(usize),
    Quadratic(usize),
    Plus(Box<[Expression; 2]>),
    Minus(Box<[Expression; 2]>),
    Times(Box<[Expression; 2]>),
    /// The first, times the sign of the second.
    WithSign(Box<[Expression; 2]>),
    /// The first if it is above the second, and otherwise NaN.
    Above(Box<[Expression; 2]>),
    /// The first, which is a sum of weights. Zero is an error, unless the second, their count, is zero too.
    Weights(Box<[Expression; 2]>),
}

/// The one rounding of a quotient.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest of the type, with ties to even.
    Nearest,
    /// The same for the root of its magnitude, which keeps its sign. The type is a float.
    Root,
    /// To the nearest i64, where the least stands for NaN, as in NumPy's dates and durations.
    Ticks,
}

/// It is NaN unless the divisor is finite and not zero.
#[derive(Debug, Clone)]
pub struct Quotient {
    pub dividend: Expression,
    pub divisor: Expression,
    pub rounding: Rounding,
}

/// A number that multiplies an infinity as the total does.
fn sign_of(total: &Total) -> Number {
    total.as_ref().map_or_else(|&special| special, |sum| Number::whole(sum.negative, (!sum.is_zero()).into()))
}

fn total_of(number: Number) -> Total {
    let Number::Finite { negative, magnitude, exponent } = number else { return Err(number) };
    Ok(Dyadic::new(negative, &magnitude.into(), exponent.into()))
}

fn plus(x: Total, y: Total) -> Total {
    match (x, y) {
        (Ok(x), Ok(y)) => Ok(x.plus(&y)),
        (Err(x), Err(y)) if x != y => Err(Number::Nan),
        (Err(special), _) | (_, Err(special)) => Err(special),
    }
}

fn times(x: &Total, y: &Total) -> Total {
    match (x, y) {
        (Ok(x), Ok(y)) => Ok(x.times(y)),
        _ => Err(sign_of(x).times_special(sign_of(y))),
    }
}

fn minus(x: Total, y: Total) -> Total {
    match (x, y) {
        (Ok(x), Ok(y)) => Ok(x.minus(y)),
        (x, y) => plus(x, times(&y, &total_of(Number::whole(true, 1)))),
    }
}

impl Expression {
    fn value(&self, totals: &[Totals<'_>], output: usize) -> Result<Total> {
        use Expression::*;
        let [x, y] = match self {
            &Number(number) => return Ok(total_of(number)),
            &Count(index) => return Ok(Ok(Dyadic::whole(totals[index].count(output)))),
            &Linear(index) | &Quadratic(index) => {
                let [linear, quadratic] = totals[index].totals(output);
                return Ok(if matches!(self, Linear(_)) { linear } else { quadratic });
            }
            Plus(pair) | Minus(pair) | Times(pair) | WithSign(pair) | Above(pair) | Weights(pair) => &**pair,
        };
        let (x, y) = (x.value(totals, output)?, y.value(totals, output)?);
        Ok(match self {
            Plus(_) => plus(x, y),
            Minus(_) => minus(x, y),
            Times(_) => times(&x, &y),
            WithSign(_) => times(&x, &total_of(sign_of(&y))),
            Above(_) if sign_of(&minus(y.clone(), x.clone())).is_negative() => x,
            Above(_) => Err(crate::Number::Nan),
            Weights(_) if sign_of(&x).is_zero() && !sign_of(&y).is_zero() => return Err(Error::ZeroWeights),
            _ => x,
        })
    }
}

impl Quotient {
    /// The bits of an output's result.
    pub fn finish(&self, totals: &[Totals<'_>], output: usize, dtype: DType) -> Result<u64> {
        let quotient = match (self.dividend.value(totals, output)?, self.divisor.value(totals, output)?) {
            (Ok(dividend), Ok(divisor)) if !divisor.is_zero() => Ok((dividend, divisor)),
            (special @ Err(_), divisor @ Ok(_)) => Err(sign_of(&special).times_special(sign_of(&divisor))),
            _ => Err(Number::Nan),
        };
        let (overflow, nat) = (Error::Overflow(dtype), i64::MIN.cast_unsigned());
        match (quotient, dtype.format(), self.rounding) {
            (Err(_), None, Rounding::Ticks) => Ok(nat),
            (Err(special), ..) => special.cast(dtype).ok_or(overflow),
            (Ok((dividend, divisor)), Some(format), Rounding::Root) => {
                let is_negative = dividend.negative != divisor.negative && !dividend.is_zero();
                Ok(format.sign(is_negative) | dividend.round_root(&divisor, format))
            }
            (Ok((dividend, divisor)), Some(format), _) => Ok(dividend.round_quotient(&divisor, format)),
            (Ok((dividend, divisor)), None, rounding) => nearest_whole(&dividend, &divisor)
                .and_then(|whole| whole.cast(dtype))
                .filter(|&bits| rounding != Rounding::Ticks || bits != nat)
                .ok_or(overflow),
        }
    }
}

/// With ties to even, unless it is past 64 bits.
fn nearest_whole(dividend: &Dyadic, divisor: &Dyadic) -> Option<Number> {
    // One more bit of the quotient shows which half of the unit it is in.
    let shift = dividend.exponent - divisor.exponent + 1;
    let above = dividend.magnitude.shifted_left(shift.max(0) as usize);
    let below = divisor.magnitude.shifted_left((-shift).max(0) as usize);
    let (halves, is_past) = (above.bits() < below.bits() + 67).then(|| above.divided(&below))?;
    let nearest = (halves >> 1) + u128::from(halves & 1 == 1 && (is_past || halves & 2 != 0));
    Some(Number::whole(dividend.negative != divisor.negative, nearest.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(dividend: f64, divisor: f64, rounding: Rounding, dtype: DType) -> Option<u64> {
        let [dividend, divisor] = [dividend, divisor].map(|x| Expression::Number(Number::from_f64(x)));
        Quotient { dividend, divisor, rounding }.finish(&[], 0, dtype).ok()
    }

    #[test]
    fn ticks_are_the_nearest_with_ties_to_even() {
        for (dividend, divisor) in
            (-40..40).flat_map(|x| [-6, -4, 1, 2, 3].map(|y| (f64::from(x), f64::from(y))))
        {
            let expected = (dividend / divisor).round_ties_even() as i64;
            assert_eq!(rounded(dividend, divisor, Rounding::Ticks, DType::I64), Some(expected as u64));
        }
        assert_eq!(rounded(1.0, 0.0, Rounding::Ticks, DType::I64), Some(1 << 63));
        for too_long in [i64::MIN as f64, 1e300] {
            assert_eq!(rounded(too_long, 1.0, Rounding::Ticks, DType::I64), None);
        }
    }

    #[test]
    fn a_root_keeps_the_sign() {
        assert_eq!(rounded(-9.0, 4.0, Rounding::Root, DType::F64), Some((-1.5f64).to_bits()));
        assert_eq!(rounded(0.0, -4.0, Rounding::Root, DType::F64), Some(0));
    }
}
