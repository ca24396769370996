//! Exact numbers of any size over a power of ten: what decimals, whole numbers and floats add up to.

use std::cmp::Ordering;

use truesum_exact::{Dyadic, Format, Natural, Number};

use crate::Decimal;

/// `unscaled / 10^scale`.
#[derive(Debug, Clone, Default)]
pub struct Scaled {
    /// Whole, unless floats went into it.
    pub unscaled: Dyadic,
    pub scale: u8,
}

pub fn power_of_ten(exponent: u8) -> Dyadic {
    let step = |done: u8| Dyadic::whole(10u64.pow((exponent - done).min(19).into()));
    (0..exponent).step_by(19).map(step).reduce(|power, step| power.times(&step)).unwrap_or(Dyadic::whole(1))
}

impl From<&Decimal> for Scaled {
    fn from(decimal: &Decimal) -> Scaled {
        let magnitude = Natural::from_limbs(decimal.limbs().iter().copied());
        Scaled { unscaled: Dyadic::new(decimal.is_negative(), &magnitude, 0), scale: decimal.scale() }
    }
}

impl Scaled {
    /// Or else the infinity or NaN that it is.
    pub fn of_number(number: Number) -> Result<Scaled, Number> {
        let Number::Finite { negative, magnitude, exponent } = number else { return Err(number) };
        Ok(Scaled { unscaled: Dyadic::new(negative, &magnitude.into(), exponent.into()), scale: 0 })
    }

    /// The same number, with at least so many places.
    pub fn with_scale(self, scale: u8) -> Scaled {
        match scale.saturating_sub(self.scale) {
            0 => self,
            more => Scaled { unscaled: self.unscaled.times(&power_of_ten(more)), scale },
        }
    }

    pub fn plus(self, other: Scaled) -> Scaled {
        let scale = self.scale.max(other.scale);
        let (ours, theirs) = (self.with_scale(scale), other.with_scale(scale));
        match (ours.unscaled.is_zero(), theirs.unscaled.is_zero()) {
            (true, _) => theirs,
            (_, true) => ours,
            _ => Scaled { unscaled: ours.unscaled.plus(&theirs.unscaled), scale },
        }
    }

    pub fn with_sign(mut self, is_negative: bool) -> Scaled {
        self.unscaled.negative = is_negative && !self.unscaled.is_zero();
        self
    }

    pub fn minus(self, other: Scaled) -> Scaled {
        let is_negative = other.unscaled.negative;
        self.plus(other.with_sign(!is_negative))
    }

    pub fn times(&self, other: &Scaled) -> Scaled {
        Scaled { unscaled: self.unscaled.times(&other.unscaled), scale: self.scale + other.scale }
    }

    /// -1, 0 or 1.
    pub fn sign(&self) -> Number {
        Number::whole(self.unscaled.negative, (!self.unscaled.is_zero()).into())
    }

    pub fn compare(&self, other: &Scaled) -> Ordering {
        match self.clone().minus(other.clone()).unscaled {
            difference if difference.is_zero() => Ordering::Equal,
            difference if difference.negative => Ordering::Less,
            _ => Ordering::Greater,
        }
    }

    /// The bits of the nearest float.
    pub fn round(&self, format: Format) -> u64 {
        self.unscaled.round_quotient(&power_of_ten(self.scale), format)
    }

    /// That of its unscaled value, if that is whole.
    pub fn magnitude(&self) -> Option<Natural> {
        Some(self.unscaled.magnitude.shifted_left(self.unscaled.exponent.try_into().ok()?))
    }

    /// With just so many places, if it has no more and is not too long.
    pub fn into_decimal(self, scale: u8) -> Option<Decimal> {
        let own = Some(self.with_scale(scale)).filter(|own| own.scale == scale)?;
        Decimal::from_limbs(own.unscaled.negative, own.magnitude()?.limbs(), scale)
    }

    /// The whole number nearest to its quotient by `count`, with ties to even, if that is below 2^125.
    pub fn nearest_quotient(&self, count: u64) -> Option<i128> {
        let Dyadic { negative, ref magnitude, exponent } = self.unscaled;
        let Dyadic { magnitude: divisor, exponent: below, .. } =
            power_of_ten(self.scale).times(&Dyadic::whole(count));
        // Twice the quotient is found, so that its last bit is the half.
        let shift = exponent + 1 - below;
        let dividend = magnitude.shifted_left(shift.max(0) as usize);
        let divisor = divisor.shifted_left((-shift).max(0) as usize);
        let (halves, is_past) =
            (count > 0 && dividend.bits() < divisor.bits() + 126).then(|| dividend.divided(&divisor))?;
        let nearest = ((halves >> 1) + (halves & u128::from(is_past || halves & 2 != 0))) as i128;
        Some(if negative { -nearest } else { nearest })
    }
}
