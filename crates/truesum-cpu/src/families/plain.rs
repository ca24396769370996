//! Float sums that keep no account of what they lose, for `watched` to check by the processor's flag.

use crate::ball::Ball;
use truesum_simd::lanes::*;

/// The state of eight lanes. Every step is exact unless it raises the inexact flag.
pub trait PlainSum<S: Simd>: Copy {
    type Lanes: Lanes<S>;

    /// How many to keep side by side, so that no addition waits for the one before.
    const ABREAST: usize;
    const WORDS: usize;

    /// What elements like these are multiplied by.
    #[inline(always)]
    fn scale(_sample: Self::Lanes) -> f64 {
        1.0
    }

    fn zero_lanes(simd: S) -> Self::Lanes;
    fn from_words(words: [f64x8<S>; 2]) -> Self;
    fn to_words(self) -> [f64x8<S>; 2];
    fn add(&mut self, x: Self::Lanes, scale: f64);
    fn close(self, scale: f64) -> Ball<S>;

    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self::from_words([splat(simd, 0.0); 2])
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.to_words(), other.to_words());
        Self::from_words([a[0] + b[0], a[1] + b[1]])
    }

    /// One sum whose lane r stands for all the lanes of `rows[r]`.
    #[inline(always)]
    fn join_lanes(rows: [Self; LANES]) -> Self {
        let mut words = [[rows[0].to_words()[0]; LANES]; 2];
        for (lane, row) in rows.into_iter().enumerate() {
            [words[0][lane], words[1][lane]] = row.to_words();
        }
        Self::from_words([sums_across_lanes(words[0]), sums_across_lanes(words[1])])
    }
}

/// f32 elements in one f64, which holds those of ordinary data with bits to spare.
#[derive(Clone, Copy)]
pub struct PlainNarrowSum<S: Simd>(f64x8<S>);

impl<S: Simd> PlainSum<S> for PlainNarrowSum<S> {
    type Lanes = f32x8<S>;

    const ABREAST: usize = 4;
    const WORDS: usize = 1;

    #[inline(always)]
    fn zero_lanes(simd: S) -> f32x8<S> {
        f32x8::splat(simd, 0.0)
    }

    #[inline(always)]
    fn from_words([sum, _]: [f64x8<S>; 2]) -> Self {
        PlainNarrowSum(sum)
    }

    #[inline(always)]
    fn to_words(self) -> [f64x8<S>; 2] {
        [self.0; 2]
    }

    #[inline(always)]
    fn add(&mut self, x: f32x8<S>, _: f64) {
        self.0 += to_f64(x);
    }

    #[inline(always)]
    fn close(self, _: f64) -> Ball<S> {
        Ball::exact(self.0)
    }
}

/// f64 elements, scaled and cut into a whole number and a fraction. Rounding to a whole number raises no flag.
#[derive(Clone, Copy)]
pub struct PlainWideSum<S: Simd> {
    wholes: f64x8<S>,
    fractions: f64x8<S>,
}

impl<S: Simd> PlainSum<S> for PlainWideSum<S> {
    type Lanes = f64x8<S>;

    const ABREAST: usize = 2;
    const WORDS: usize = 2;

    /// The greatest becomes about 2^36. That leaves 17 bits for the sum of the whole numbers to grow, and the sum of the
    /// fractions holds the last place of elements down to some 2^-32 of it.
    #[inline(always)]
    fn scale(sample: f64x8<S>) -> f64 {
        let field = (sample.to_bits() & EXPONENT_BITS).to_array().into_iter().fold(0, u64::max) >> 52;
        two_to(36 - if field == 0 { 0 } else { (field as i32 - 1023).clamp(-900, 900) })
    }

    #[inline(always)]
    fn zero_lanes(simd: S) -> f64x8<S> {
        splat(simd, 0.0)
    }

    #[inline(always)]
    fn from_words([wholes, fractions]: [f64x8<S>; 2]) -> Self {
        PlainWideSum { wholes, fractions }
    }

    #[inline(always)]
    fn to_words(self) -> [f64x8<S>; 2] {
        [self.wholes, self.fractions]
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, scale: f64) {
        let whole = (x * scale).round_ties_even();
        self.wholes += whole;
        self.fractions += x.mul_add(scale, -whole);
    }

    #[inline(always)]
    fn close(self, scale: f64) -> Ball<S> {
        let inverse = f64::from_bits((2046 << 52) - scale.to_bits());
        Ball::exact_pair((self.wholes * inverse, self.fractions * inverse))
    }
}
