//! A decimal as a table holds it.

use std::fmt;

/// Enough for the sum of 2^53 of Arrow's widest.
const LIMBS: usize = 5;

/// `unscaled / 10^scale`. It is printed with `scale` places.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Decimal {
    /// The least limb first.
    magnitude: [u64; LIMBS],
    is_negative: bool,
    scale: u8,
}

fn negate(limbs: &mut [u64]) {
    let mut carry = true;
    for limb in limbs {
        (*limb, carry) = (!*limb).overflowing_add(carry.into());
    }
}

impl Decimal {
    /// The digits of Arrow's widest decimal, and so its greatest scale.
    pub const MOST_DIGITS: u8 = 76;
    /// Those of its usual one.
    pub const USUAL_DIGITS: u8 = 38;

    /// The most that one of these can always hold.
    pub const HELD_DIGITS: u8 = 96;

    pub fn new(unscaled: i128, scale: u8) -> Decimal {
        let magnitude = unscaled.unsigned_abs();
        Decimal {
            magnitude: [magnitude as u64, (magnitude >> 64) as u64, 0, 0, 0],
            is_negative: unscaled < 0,
            scale,
        }
    }

    /// Unless the magnitude is too long.
    pub(crate) fn from_limbs(is_negative: bool, limbs: &[u64], scale: u8) -> Option<Decimal> {
        let mut magnitude = [0; LIMBS];
        magnitude.get_mut(..limbs.len())?.copy_from_slice(limbs);
        Some(Decimal { magnitude, is_negative: is_negative && magnitude != [0; LIMBS], scale })
    }

    /// From the little-endian two's complement of its unscaled value, in at most 32 bytes.
    pub fn from_le_bytes(bytes: &[u8], scale: u8) -> Decimal {
        let is_negative = bytes.last().is_some_and(|&top| top >= 0x80);
        let mut magnitude = [if is_negative { u64::MAX } else { 0 }; LIMBS];
        bytemuck::bytes_of_mut(&mut magnitude)[..bytes.len()].copy_from_slice(bytes);
        if is_negative {
            negate(&mut magnitude);
        }
        Decimal { magnitude, is_negative, scale }
    }

    /// From the values of its digits, the greatest first, unless there are too many.
    pub fn from_digits(is_negative: bool, digits: impl Iterator<Item = u8>, scale: u8) -> Option<Decimal> {
        let mut magnitude = [0u64; LIMBS];
        for (count, digit) in digits.skip_while(|&digit| digit == 0).enumerate() {
            let mut carry = (count < Decimal::MOST_DIGITS.into()).then_some(digit.into())?;
            for limb in &mut magnitude {
                (*limb, carry) = limb.carrying_mul(10, carry);
            }
        }
        Decimal::from_limbs(is_negative, &magnitude, scale).filter(|_| scale <= Decimal::MOST_DIGITS)
    }

    /// The two's complement of its unscaled value, which must have at most [`MOST_DIGITS`](Self::MOST_DIGITS).
    pub fn to_le_bytes(&self) -> [u8; 32] {
        let [low @ .., _] = self.magnitude;
        let mut limbs = low;
        if self.is_negative {
            negate(&mut limbs);
        }
        bytemuck::cast(limbs)
    }

    pub fn scale(&self) -> u8 {
        self.scale
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.is_negative
    }

    pub(crate) fn limbs(&self) -> &[u64] {
        &self.magnitude
    }

    /// Its unscaled value, if an i128 holds that.
    #[inline]
    pub fn unscaled(&self) -> Option<i128> {
        let [low, high, 0, 0, 0] = self.magnitude else { return None };
        let magnitude = i128::try_from(u128::from(high) << 64 | u128::from(low)).ok()?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// The same with a scale that is no less than its own.
    #[inline]
    pub fn unscaled_at(&self, scale: u8) -> Option<i128> {
        match scale.checked_sub(self.scale)? {
            0 => self.unscaled(),
            more => self.unscaled()?.checked_mul(10i128.checked_pow(more.into())?),
        }
    }

    /// The digits of its unscaled magnitude, with no zero in front of another.
    fn digits(&self) -> String {
        const STEP: u128 = 10u128.pow(19);
        let (mut rest, mut lower) = (self.magnitude, String::new());
        while rest[2..] != [0; 3] {
            let mut remainder = 0;
            for limb in rest.iter_mut().rev() {
                let part = remainder << 64 | u128::from(*limb);
                (*limb, remainder) = ((part / STEP) as u64, part % STEP);
            }
            lower = format!("{remainder:019}{lower}");
        }
        format!("{}{lower}", u128::from(rest[1]) << 64 | u128::from(rest[0]))
    }

    /// Whether its unscaled value has at most so many digits.
    pub fn fits(&self, digits: u8) -> bool {
        match (self.unscaled(), 10u128.checked_pow(digits.into())) {
            (Some(unscaled), bound) => bound.is_none_or(|bound| unscaled.unsigned_abs() < bound),
            (None, _) => self.digits().len() <= digits.into(),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, scale, sign) =
            (self.digits(), self.scale.into(), if self.is_negative { "-" } else { "" });
        match digits.len().checked_sub(scale) {
            _ if scale == 0 => write!(f, "{sign}{digits}"),
            Some(point @ 1..) => write!(f, "{sign}{}.{}", &digits[..point], &digits[point..]),
            _ => write!(f, "{sign}0.{digits:0>scale$}"),
        }
    }
}
