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

#[derive(Clone, Copy)]
pub struct WideMoments<S: Simd> {
    negated_pivot: f64x8<S>,
    sum: (f64x8<S>, f64x8<S>),
    squares: (f64x8<S>, f64x8<S>),
    /// Zero, but for its sign, while nothing has been rounded or has underflowed.
    lost_bits: u64x8<S>,
}

impl<S: Simd> Estimator<S> for WideMoments<S> {
    type Lanes = f64x8<S>;
    type Partial = Pair<S>;

    #[inline(always)]
    fn begin(pivot: f64x8<S>) -> Self {
        let zero = splat(pivot.simd, 0.0);
        WideMoments {
            negated_pivot: -pivot,
            sum: (zero, zero),
            squares: (zero, zero),
            lost_bits: zero.to_bits(),
        }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, _: f64x8<S>, keep: Keep<S>, _: &Keying) {
        let (d, d_low) = two_sum(x.or_neutral(keep, -self.negated_pivot), self.negated_pivot);
        let (square, square_low) = two_product(d, d);
        let ((sum, sum_carry), (squares, squares_carry)) =
            (two_sum(self.sum.0, d), two_sum(self.squares.0, square));
        self.sum = (sum, self.sum.1 + (sum_carry + d_low));
        self.squares = (squares, self.squares.1 + (squares_carry + (d + d).mul_add(d_low, square_low)));
        let underflowed = only(square.simd_lt(TINY), d).to_bits();
        self.lost_bits |= d_low.to_bits()
            | square_low.to_bits()
            | sum_carry.to_bits()
            | squares_carry.to_bits()
            | underflowed;
    }

    /// A low sum stays below (n + 3) u of the magnitudes' sum and is rounded n times, and each step loses
    /// 10 u^2 more in forming its term: g = (n + 8)^2 u^2. The squares are all positive, so their sum is NaN
    /// only if an element is.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Pair<S> {
        let (high, low) = self.squares;
        let bound = high * (3.0 * (steps.count + 8).pow(2) as f64 * two_to(-106)) + UNDERFLOW;
        let error = only((self.lost_bits << 1).simd_ne(0), bound);
        Pair(Ball { high, low, error }.guarded(high.is_nan()), Ball::exact_pair(self.sum))
    }
}
