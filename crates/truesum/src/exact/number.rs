//! Elements as exact numbers, and rounding into a float format. No float instruction is involved, so
//! the caller's flush-to-zero and rounding modes cannot matter.

use crate::{DType, Scalar};

/// A binary floating-point format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    /// Bits in the significand, the hidden one included.
    pub precision: u32,
    pub exponent_bits: u32,
}

impl Format {
    pub const F16: Format = Format { precision: 11, exponent_bits: 5 };
    pub const BF16: Format = Format { precision: 8, exponent_bits: 8 };
    pub const F32: Format = Format { precision: 24, exponent_bits: 8 };
    pub const F64: Format = Format { precision: 53, exponent_bits: 11 };

    /// Finite values are below 2^(bias + 1), and normal ones at least 2^(1 - bias).
    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the least subnormal.
    pub fn least_exponent(self) -> i32 {
        2 - self.bias() - self.precision as i32
    }

    pub fn sign(self, negative: bool) -> u64 {
        u64::from(negative) << (self.precision - 1 + self.exponent_bits)
    }

    pub fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << (self.precision - 1)
    }

    /// The one NaN that results use: positive, quiet and with no payload.
    pub fn nan(self) -> u64 {
        self.infinity() | 1 << (self.precision - 2)
    }

    /// Rounds `significand * 2^exponent` to nearest, ties to even. `sticky` says that the true value is
    /// a fraction of the last place above that; the significand then has two bits more than the format.
    pub fn round(self, negative: bool, significand: u128, exponent: i64, sticky: bool) -> u64 {
        let top = exponent + i64::from(128 - significand.leading_zeros());
        let least = i64::from(self.least_exponent());
        if significand == 0 || top < least {
            return self.sign(negative);
        }
        if top > i64::from(self.bias()) + 1 {
            return self.sign(negative) | self.infinity();
        }
        let unit = least.max(top - i64::from(self.precision));
        let units = match unit - exponent {
            ..=0 => significand << (exponent - unit),
            dropped => {
                let (halves, below) =
                    (significand >> (dropped - 1), significand & ((1 << (dropped - 1)) - 1));
                (halves >> 1) + (halves & u128::from(sticky || below != 0 || halves & 2 != 0))
            }
        };
        // The hidden bit, or a carry out of the significand, adds into the exponent field.
        self.sign(negative) | ((((unit - least) as u64) << (self.precision - 1)) + units as u64)
    }
}

/// Any real element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Number {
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
    pub const ONE: Number = Number::whole(false, 1);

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

    pub fn abs(self) -> Number {
        match self {
            Number::Finite { magnitude, exponent, .. } => {
                Number::Finite { negative: false, magnitude, exponent }
            }
            Number::Infinite { .. } => Number::Infinite { negative: false },
            Number::Nan => Number::Nan,
        }
    }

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
