//! Exact multiples of a power of two, and the one rounding of their quotients and roots.

use crate::natural::Natural;
use crate::{DType, Error, Format, Number, Result};

/// `magnitude * 2^exponent`, with a sign. The magnitude is odd, or it is zero and the sign positive.
#[derive(Debug, Clone, Default)]
pub struct Dyadic {
    pub negative: bool,
    pub magnitude: Natural,
    pub exponent: i64,
}

impl Dyadic {
    pub fn new(negative: bool, magnitude: &Natural, exponent: i64) -> Dyadic {
        let zeros = magnitude.trailing_zeros();
        let exponent = if magnitude.is_zero() { 0 } else { exponent + zeros as i64 };
        Dyadic {
            negative: negative && !magnitude.is_zero(),
            magnitude: magnitude.shifted_right(zeros).0,
            exponent,
        }
    }

    /// The sum of `word * 2^exponent`, for pairs of those with the exponents ascending.
    pub fn of_digits(digits: impl Iterator<Item = (i32, i64)>) -> Dyadic {
        let mut digits = digits.filter(|(_, word)| *word != 0).peekable();
        let least = digits.peek().map_or(0, |(exponent, _)| *exponent);
        // Two's complement, 32 bits at a time, until only the sign is left.
        let (mut halves, mut rest) = (smallvec::SmallVec::<[u32; 16]>::new(), 0i128);
        while digits.peek().is_some() || !matches!(rest, 0 | -1) || halves.len() % 2 == 1 {
            let place = least + 32 * halves.len() as i32;
            while let Some((exponent, word)) = digits.next_if(|(exponent, _)| *exponent < place + 32) {
                rest += i128::from(word) << (exponent - place);
            }
            halves.push(rest as u32);
            rest >>= 32;
        }
        let limbs =
            Natural::from_limbs(halves.chunks(2).map(|pair| u64::from(pair[1]) << 32 | u64::from(pair[0])));
        match rest {
            0 => Dyadic::new(false, &limbs, least.into()),
            _ => Dyadic::new(
                true,
                &Natural::from(1).shifted_left(32 * halves.len()).minus(&limbs),
                least.into(),
            ),
        }
    }

    pub fn whole(value: u64) -> Dyadic {
        Dyadic::new(false, &value.into(), 0)
    }

    pub fn is_zero(&self) -> bool {
        self.magnitude.is_zero()
    }

    pub fn times(&self, other: &Dyadic) -> Dyadic {
        let magnitude = self.magnitude.times(&other.magnitude);
        Dyadic::new(self.negative != other.negative, &magnitude, self.exponent + other.exponent)
    }

    pub fn plus(&self, other: &Dyadic) -> Dyadic {
        let exponent = self.exponent.min(other.exponent);
        let [ours, theirs] =
            [self, other].map(|x| x.magnitude.shifted_left((x.exponent - exponent) as usize));
        match (self.negative == other.negative, ours >= theirs) {
            (true, _) => Dyadic::new(self.negative, &ours.plus(&theirs), exponent),
            (false, true) => Dyadic::new(self.negative, &ours.minus(&theirs), exponent),
            (false, false) => Dyadic::new(other.negative, &theirs.minus(&ours), exponent),
        }
    }

    pub fn minus(&self, other: Dyadic) -> Dyadic {
        self.plus(&Dyadic { negative: !other.negative, ..other })
    }

    /// The magnitude of `self / divisor`, as a floor of at least `bits` bits, its exponent, and whether
    /// that floor is below the true value.
    fn quotient(&self, divisor: &Dyadic, bits: u32) -> (u128, i64, bool) {
        let shift = i64::from(bits) + divisor.magnitude.bits() as i64 - self.magnitude.bits() as i64;
        let (dividend, dropped) = match shift {
            0.. => (self.magnitude.shifted_left(shift as usize), false),
            _ => self.magnitude.shifted_right(shift.unsigned_abs() as usize),
        };
        let (floor, remainder) = dividend.divided(&divisor.magnitude);
        (floor, self.exponent - divisor.exponent - shift, dropped || remainder)
    }

    /// `self / divisor`, rounded once. The divisor is not zero.
    pub fn round_quotient(&self, divisor: &Dyadic, format: Format) -> u64 {
        let (floor, exponent, sticky) = self.quotient(divisor, format.precision + 2);
        format.round(self.negative != divisor.negative && !self.is_zero(), floor, exponent, sticky)
    }

    /// The square root of `self / divisor`, rounded once. Neither is negative.
    pub fn round_root(&self, divisor: &Dyadic, format: Format) -> u64 {
        let (floor, exponent, sticky) = self.quotient(divisor, 2 * format.precision + 6);
        // The floor of a root is the floor of the root of the floor.
        let odd = exponent & 1;
        let root = (floor >> odd).isqrt();
        format.round(false, root, (exponent + odd) / 2, sticky || (root * root) << odd != floor)
    }

    /// The bits of this number in `dtype`: rounded once for a float, and exact for an integer.
    pub fn store(&self, dtype: DType) -> Result<u64> {
        match dtype.format() {
            Some(format) => Ok(self.round_quotient(&Dyadic::whole(1), format)),
            None => self.integer(dtype).ok_or(Error::Overflow(dtype)),
        }
    }

    fn integer(&self, dtype: DType) -> Option<u64> {
        let (magnitude, exponent) =
            (self.magnitude.to_u128()?.try_into().ok()?, self.exponent.try_into().ok()?);
        Number::Finite { negative: self.negative, magnitude, exponent }.cast(dtype)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// IEEE division and square roots are rounded once too.
    #[test]
    fn quotients_and_roots_are_the_processors() {
        for (a, b) in (1..400u64).map(|at| (at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11, at * at)) {
            let long = Dyadic::new(false, &Natural::from(a).shifted_left(200).plus(&1.into()), -7);
            let [x, y] = [a, b].map(|whole| Dyadic::whole(whole).times(&long));
            assert_eq!(x.round_quotient(&y, Format::F64), (a as f64 / b as f64).to_bits());
            assert_eq!(x.round_root(&long, Format::F64), (a as f64).sqrt().to_bits());
        }
    }

    #[test]
    fn digits_of_either_sign_carry() {
        let sum = Dyadic::of_digits([(-8, i64::MIN), (0, 1 << 55), (40, -3), (200, 0)].into_iter());
        assert_eq!(sum.store(DType::I64).unwrap() as i64, -3 << 40);
        assert!(sum.store(DType::U64).is_err() && sum.store(DType::I32).is_err());
    }
}
