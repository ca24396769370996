//! Rounding into a float format. No float instruction is involved, so the caller's flush-to-zero and rounding modes
//! cannot matter.

/// A binary floating-point format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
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
    #[inline]
    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the least subnormal.
    #[inline]
    pub fn least_exponent(self) -> i32 {
        2 - self.bias() - self.precision as i32
    }

    #[inline]
    pub fn sign(self, negative: bool) -> u64 {
        u64::from(negative) << (self.precision - 1 + self.exponent_bits)
    }

    #[inline]
    pub fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << (self.precision - 1)
    }

    /// The one NaN that results use: positive, quiet and with no payload.
    #[inline]
    pub fn nan(self) -> u64 {
        self.infinity() | 1 << (self.precision - 2)
    }

    /// What an estimate stores for a result that it cannot decide: a NaN that no result is. Its twin is `undecided_bits` in the kernels.
    pub fn undecided(self) -> u64 {
        self.sign(true) - 3
    }

    /// Rounds `significand * 2^exponent` to nearest, ties to even. `sticky` says that the true value is
    /// a fraction of the last place above that; the significand then has two bits more than the format.
    #[inline]
    pub fn round(self, negative: bool, significand: u128, exponent: i64, sticky: bool) -> u64 {
        debug_assert!(!sticky || significand >> self.precision >= 2, "too few bits to round");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_even_and_a_sticky_bit_breaks_them() {
        let rounded =
            |quarters, sticky| f32::from_bits(Format::F32.round(false, quarters, -2, sticky) as u32);
        let base = 1 << 23;
        for (quarters, sticky, up) in
            [(2, false, 0), (2, true, 1), (6, false, 2), (1, true, 0), (3, false, 1)]
        {
            assert_eq!(rounded(4 * base + quarters, sticky), (base + up) as f32);
        }
    }

    #[test]
    fn the_ends_of_the_range() {
        let rounded =
            |significand, exponent| f64::from_bits(Format::F64.round(true, significand, exponent, false));
        assert_eq!([rounded(1, -1074), rounded(3, -1076), rounded(3, -1075)], [-5e-324, -5e-324, -1e-323]);
        assert_eq!(rounded(1, -1075).to_bits(), (-0f64).to_bits());
        assert_eq!([rounded((1 << 55) - 3, 969), rounded((1 << 54) - 1, 970)], [f64::MIN, f64::NEG_INFINITY]);
    }
}
