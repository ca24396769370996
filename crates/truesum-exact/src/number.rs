//! Elements as exact numbers.

use crate::{DType, Format, Scalar};

/// Any real element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    /// `magnitude * 2^exponent`, with a sign.
    Finite {
        negative: bool,
        magnitude: u64,
        exponent: i32,
    },
    Infinite {
        negative: bool,
    },
    Nan,
}

impl Number {
    pub const fn whole(negative: bool, magnitude: u64) -> Number {
        Number::Finite { negative, magnitude, exponent: 0 }
    }

    /// The element whose bits, zero-extended, are `bits`.
    #[inline]
    pub fn decode(dtype: DType, bits: u64) -> Number {
        let Some(format) = dtype.format() else {
            let unused = 64 - 8 * dtype.size();
            let signed = (bits as i64) << unused >> unused;
            return match dtype {
                DType::Bool => Number::whole(false, u64::from(bits != 0)),
                _ if dtype.is_signed_integer() => Number::whole(signed < 0, signed.unsigned_abs()),
                _ => Number::whole(false, bits),
            };
        };
        let (negative, rest) = (bits & format.sign(true) != 0, bits & !format.sign(true));
        if rest >= format.infinity() {
            return if rest == format.infinity() { Number::Infinite { negative } } else { Number::Nan };
        }
        let binade = (rest >> (format.precision - 1)).saturating_sub(1);
        let magnitude = rest - (binade << (format.precision - 1));
        Number::Finite { negative, magnitude, exponent: format.least_exponent() + binade as i32 }
    }

    /// What a sum is that has so many NaNs, positive and negative infinities, unless it has none.
    pub fn of_specials(counts: &[i64]) -> Option<Number> {
        match *counts {
            [0, 0, 0] => None,
            [0, positive, negative] if positive == 0 || negative == 0 => {
                Some(Number::Infinite { negative: negative != 0 })
            }
            _ => Some(Number::Nan),
        }
    }

    pub fn from_f64(value: f64) -> Number {
        Number::decode(DType::F64, value.to_bits())
    }

    pub fn from_scalar(value: Scalar) -> Number {
        match value {
            Scalar::Int(value) => Number::decode(DType::I64, value as u64),
            Scalar::UInt(value) => Number::decode(DType::U64, value),
            Scalar::Float(value) => Number::from_f64(value),
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Number::Finite { magnitude: 0, .. })
    }

    pub fn is_negative(self) -> bool {
        matches!(self, Number::Finite { negative: true, .. } | Number::Infinite { negative: true })
    }

    /// The product of two numbers, of which one at least is not finite.
    pub fn times_special(self, other: Number) -> Number {
        match [self, other].iter().any(|&factor| factor == Number::Nan || factor.is_zero()) {
            true => Number::Nan,
            false => Number::Infinite { negative: self.is_negative() != other.is_negative() },
        }
    }

    /// Its bits in `dtype`: rounded for a float, and `None` unless an integer holds it.
    #[inline]
    pub fn cast(self, dtype: DType) -> Option<u64> {
        let (None, Number::Finite { negative, magnitude, exponent }) = (dtype.format(), self) else {
            return dtype.format().map(|format| self.round(format));
        };
        let (least, greatest) = dtype.range()?;
        let whole = match exponent {
            _ if magnitude == 0 => 0,
            0..64 => i128::from(magnitude) << exponent,
            -63..0 if magnitude.trailing_zeros() >= exponent.unsigned_abs() => {
                i128::from(magnitude >> -exponent)
            }
            _ => return None,
        };
        let value = if negative { -whole } else { whole };
        (least..=greatest).contains(&value).then_some(value as u64)
    }

    #[inline]
    pub fn round(self, format: Format) -> u64 {
        match self {
            Number::Finite { negative, magnitude, exponent } => {
                format.round(negative, magnitude.into(), exponent.into(), false)
            }
            Number::Infinite { negative } => format.sign(negative) | format.infinity(),
            Number::Nan => format.nan(),
        }
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.round(Format::F64))
    }
}
