//! Cuts vectors of f64 into digits at fixed places, and sums each place's exactly.
//!
//! Adding `1.5 * 2^52` units to a number of up to 2^51 units rounds it to a whole number of them, which the sum's low
//! bits then hold; and what that rounding left over is an exact difference. So each addition takes off one digit.

use std::ops::Range;

use truesum_math::ROUNDER;

use crate::lanes::*;

/// Bits from one place to the next. A digit of one number is at most 2^45 units, so the sum of a turn's is at most 2^50,
/// and fits beside a rounder.
const WIDTH: i32 = 46;
/// The most vectors that are cut at a time.
pub const TURN: usize = 32;
/// The exponent of the least place's unit.
const BASE: i32 = -1074;
/// Numbers must be below two to this power.
pub const LIMIT: i32 = 900;

/// The greatest and least nonzero magnitudes of f64 elements: their bits shifted left, to drop the sign. The least is
/// less one, which sends zeros to the top. Only the upper half of each 64-bit lane means anything.
#[derive(Clone, Copy)]
pub struct Extent<S: Simd> {
    pub greatest: u32x16<S>,
    pub least: u32x16<S>,
}

impl<S: Simd> Extent<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Extent { greatest: u32x16::splat(simd, 0), least: u32x16::splat(simd, u32::MAX) }
    }

    #[inline(always)]
    pub fn take(&mut self, x: f64x8<S>) {
        let magnitude = x.to_bits() + x.to_bits();
        self.greatest = self.greatest.max(magnitude.bitcast::<u32x16<S>>());
        self.least = self.least.min((magnitude - 1).bitcast::<u32x16<S>>());
    }
}

/// The least place where a number with this exponent is at most 2^45 units.
pub const fn place_above(exponent: i32) -> usize {
    ((exponent + 1 - BASE) / WIDTH) as usize
}

/// The greatest place of whose unit a number is a multiple, if its last bit has this exponent.
pub const fn place_below(exponent: i32) -> usize {
    if exponent < BASE { 0 } else { ((exponent - BASE) / WIDTH) as usize }
}

#[inline(always)]
fn rounder(place: usize) -> f64 {
    two_to(BASE + place as i32 * WIDTH + 52) * (ROUNDER / two_to(52))
}

/// The nearest multiple of a place's unit.
#[inline(always)]
pub fn rounded_to<S: Simd>(x: f64x8<S>, place: usize) -> f64x8<S> {
    (x + rounder(place)) - rounder(place)
}

/// The places that numbers of so many bits reach, or `None` if one of them is not finite or is past the limit.
#[inline(always)]
pub fn places<S: Simd>(simd: S, numbers: &[f64x8<S>], precision: i32) -> Option<Range<usize>> {
    let mut extent = Extent::new(simd);
    for &x in numbers {
        extent.take(x);
    }
    let (greatest, least, mut highest, mut lowest) =
        (extent.greatest.to_array(), extent.least.to_array(), 0, u32::MAX);
    for lane in 0..LANES {
        (highest, lowest) = (highest.max(greatest[2 * lane + 1]), lowest.min(least[2 * lane + 1]));
    }
    let [highest, lowest] = [highest, lowest].map(|upper| (upper >> 21) as i32 - 1023);
    (highest < LIMIT).then(|| place_below(lowest - (precision - 1))..place_above(highest) + 1)
}

/// Takes the digit at one place off each of at most [`TURN`] vectors, and returns their sum. Places are taken from the
/// top down.
#[inline(always)]
pub fn split_off<S: Simd>(simd: S, numbers: &mut [f64x8<S>], place: usize) -> f64x8<S> {
    // Beside the rounder, a digit is the low bits, so integers can do the adding.
    let rounder = rounder(place);
    let surplus = rounder.to_bits().wrapping_mul(numbers.len() as u64 - 1);
    let mut bits = u64x8::splat(simd, surplus.wrapping_neg());
    for x in numbers {
        let rounded = *x + rounder;
        bits += rounded.to_bits();
        *x -= rounded - rounder;
    }
    f64x8::from_bits(bits) - rounder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_add_up_to_their_number_and_leave_nothing() {
        let simd = fearless_simd::Fallback::new();
        for x in (0..1900).map(|field| -f64::from_bits(field << 52 | 0xf_ffff_ffff_fffd)) {
            let mut numbers = [splat(simd, x); TURN];
            let digits = places(simd, &numbers, 53)
                .unwrap()
                .rev()
                .map(|place| split_off(simd, &mut numbers, place)[0]);
            assert_eq!((digits.sum::<f64>(), numbers[0][0]), (x * TURN as f64, 0.0));
        }
        assert_eq!(places(simd, &[splat(simd, two_to(LIMIT))], 53), None);
    }
}
