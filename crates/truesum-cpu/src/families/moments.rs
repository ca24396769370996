//! Sums of d and d^2, where d is an element less a pivot taken from the data. The pivot keeps the
//! cancellation in n sum(d^2) - sum(d)^2 small, and makes constant data come out as exactly zero.
//!
//! If a tile's sums are within g sum|d| and g sum(d^2), the first error moves sum(d)^2 by at most
//! 2 g n sum(d^2), by Cauchy and Schwarz. So both are charged to the squares, as 3 g sum(d^2).

use super::{Estimator, Keep, Steps};
use crate::ball::{Ball, TINY, UNDERFLOW, two_product, two_sum};
use crate::partial::{Pair, Rough};
use truesum_exact::Keying;
use truesum_simd::lanes::*;

#[derive(Clone, Copy)]
pub struct NarrowMoments<S: Simd> {
    pivot: f64x8<S>,
    sum: f64x8<S>,
    squares: f64x8<S>,
}

impl<S: Simd> Estimator<S> for NarrowMoments<S> {
    type Lanes = f32x8<S>;
    type Partial = Rough<S>;

    #[inline(always)]
    fn begin(pivot: f64x8<S>) -> Self {
        NarrowMoments { pivot, sum: splat(pivot.simd, 0.0), squares: splat(pivot.simd, 0.0) }
    }

    #[inline(always)]
    fn add(&mut self, x: f32x8<S>, _: f32x8<S>, keep: Keep<S>, _: &Keying) {
        let d = (to_f64(x) - self.pivot).or_neutral(keep, splat(x.simd, 0.0));
        self.sum += d;
        self.squares = d.mul_add(d, self.squares);
    }

    /// A square suffers d's rounding twice, its own if unfused, and n additions: g = (n + 3) u. Nothing
    /// can overflow or underflow, as the elements are f32.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Rough<S> {
        let squares_error = self.squares * (3.0 * (steps.count + 3) as f64 * two_to(-53));
        Rough { sum: self.sum, squares: self.squares, sum_error: splat(self.sum.simd, 0.0), squares_error }
    }

    const IS_HOT: bool = true;

    #[inline(always)]
    fn join_lanes(rows: [Self; LANES]) -> Self {
        let (sum, squares) =
            (sums_across_lanes(rows.map(|row| row.sum)), sums_across_lanes(rows.map(|row| row.squares)));
        NarrowMoments { sum, squares, ..rows[0] }
    }
}

/// How an element is measured from its output's origin: exactly, in two f64s.
pub trait Deviation<S: Simd>: Copy {
    type Lanes: Lanes<S>;

    /// Whether the deviations' own sum is wanted.
    const IS_CENTRED: bool = true;

    fn new(origin: f64x8<S>) -> Self;

    /// Also gives the element, if it is a float, or else zero.
    fn of(&self, x: Self::Lanes, keep: Keep<S>) -> [f64x8<S>; 3];
}

#[derive(Clone, Copy)]
pub struct FromPivot<S: Simd>(f64x8<S>);

impl<S: Simd> Deviation<S> for FromPivot<S> {
    type Lanes = f64x8<S>;

    #[inline(always)]
    fn new(pivot: f64x8<S>) -> Self {
        FromPivot(-pivot)
    }

    #[inline(always)]
    fn of(&self, x: f64x8<S>, keep: Keep<S>) -> [f64x8<S>; 3] {
        let x = x.or_neutral(keep, -self.0);
        let (d, d_low) = two_sum(x, self.0);
        [d, d_low, x]
    }
}

/// For a norm, whose origin is zero, or else a power of two that brings its elements near one.
#[derive(Clone, Copy)]
pub struct Rescaled<S: Simd>(f64x8<S>);

impl<S: Simd> Deviation<S> for Rescaled<S> {
    type Lanes = f64x8<S>;

    const IS_CENTRED: bool = false;

    #[inline(always)]
    fn new(scale: f64x8<S>) -> Self {
        Rescaled(scale.simd_eq(0.0).select(splat(scale.simd, 1.0), scale))
    }

    #[inline(always)]
    fn of(&self, x: f64x8<S>, keep: Keep<S>) -> [f64x8<S>; 3] {
        let x = x.or_neutral(keep, splat(x.simd, 0.0));
        [x * self.0, splat(x.simd, -0.0), x]
    }
}

/// For 64-bit integers, whose halves are each taken from the pivot's exactly. The pivot is the f64 nearest to an element.
#[derive(Clone, Copy)]
pub struct FromWholePivot<S: Simd, const SIGNED: bool> {
    upper: f64x8<S>,
    lower: f64x8<S>,
}

impl<S: Simd, const SIGNED: bool> Deviation<S> for FromWholePivot<S, SIGNED> {
    type Lanes = i64x8<S>;

    /// A half becomes an f64 by taking the low bits of 2^52, which the pivot's halves then take away. A signed upper half is
    /// first made unsigned by adding 2^31.
    #[inline(always)]
    fn new(pivot: f64x8<S>) -> Self {
        let upper = (pivot * two_to(-32)).floor();
        let bias = if SIGNED { two_to(31) } else { 0.0 };
        FromWholePivot {
            upper: upper + (two_to(52) + bias),
            lower: (pivot - upper * two_to(32)) + two_to(52),
        }
    }

    #[inline(always)]
    fn of(&self, x: i64x8<S>, keep: Keep<S>) -> [f64x8<S>; 3] {
        let (bits, zero) = (x.cast_unsigned() ^ (u64::from(SIGNED) << 63), splat(x.simd, 0.0));
        let upper = f64x8::from_bits((bits >> 32) | two_to(52).to_bits()) - self.upper;
        let lower = f64x8::from_bits((bits & 0xffff_ffff) | two_to(52).to_bits()) - self.lower;
        let (d, d_low) = two_sum(upper.or_neutral(keep, zero) * two_to(32), lower.or_neutral(keep, zero));
        [d, d_low, zero]
    }
}

#[derive(Clone, Copy)]
pub struct WideMoments<S: Simd, D> {
    deviation: D,
    /// A norm has no use for it, and keeps there a zero that becomes NaN once an element is not finite.
    sum: (f64x8<S>, f64x8<S>),
    squares: (f64x8<S>, f64x8<S>),
    /// Zero, but for its sign, while nothing has been rounded or has underflowed.
    lost_bits: u64x8<S>,
}

impl<S: Simd, D: Deviation<S>> Estimator<S> for WideMoments<S, D> {
    type Lanes = D::Lanes;
    type Partial = Pair<S>;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        let zero = splat(origin.simd, 0.0);
        WideMoments {
            deviation: D::new(origin),
            sum: (zero, zero),
            squares: (zero, zero),
            lost_bits: zero.to_bits(),
        }
    }

    #[inline(always)]
    fn add(&mut self, x: D::Lanes, _: D::Lanes, keep: Keep<S>, _: &Keying) {
        let [d, d_low, element] = self.deviation.of(x, keep);
        // An element that is not finite makes a variance NaN, which an overflow of its square must not.
        let (square, square_low) = two_product(d, if D::IS_CENTRED { element.mul_add(0.0, d) } else { d });
        // Neither is negative, so ordering them gives the carry in two subtractions, and the adders are the busiest units.
        let squares = self.squares.0 + square;
        let squares_carry = self.squares.0.min(square) - (squares - self.squares.0.max(square));
        self.squares = (squares, self.squares.1 + (squares_carry + (d + d).mul_add(d_low, square_low)));
        // A scaled element may itself underflow to zero.
        let underflowed = only(square.simd_lt(TINY), if D::IS_CENTRED { d } else { element }).to_bits();
        self.lost_bits |= square_low.to_bits() | squares_carry.to_bits() | underflowed;
        if D::IS_CENTRED {
            let (sum, sum_carry) = two_sum(self.sum.0, d);
            self.sum = (sum, self.sum.1 + (sum_carry + d_low));
            self.lost_bits |= d_low.to_bits() | sum_carry.to_bits();
        } else {
            self.sum.0 = element.mul_add(0.0, self.sum.0);
        }
    }

    /// A low sum stays below (n + 3) u of the magnitudes' sum and is rounded n times, and each step loses
    /// 10 u^2 more in forming its term: g = (n + 8)^2 u^2. The squares are all positive, so their sum is NaN
    /// only if an element is.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Pair<S> {
        let (high, low) = self.squares;
        let bound = high * (3.0 * (steps.count + 8).pow(2) as f64 * two_to(-106)) + UNDERFLOW;
        let squares = Ball { high, low, error: only((self.lost_bits << 1).simd_ne(0), bound) };
        let squares = squares.guarded(high.is_nan());
        match D::IS_CENTRED {
            true => Pair(squares, Ball::exact_pair(self.sum)),
            false => Pair(Ball::exact(high).or(self.sum.0.is_nan(), squares), Ball::zero(high.simd)),
        }
    }
}
