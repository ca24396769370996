//! Estimates with a rigorous bound. The twin of `ball.h` in `truesum-gpu`.
//!
//! Throughout, u = 2^-53 is f64's unit roundoff. Bounds are themselves computed with rounding, so they
//! can fall short by a few u for each operation; `round` doubles the final one to cover that.

use truesum_math::ROUNDER;

use truesum_simd::apart_if_scalar;
use truesum_simd::lanes::*;
use truesum_simd::splitter;

/// Estimates stay between these, where `two_product` is exact and nothing overflows. Outputs beyond
/// them are left undecided.
pub const TINY: f64 = two_to(-800);
pub const HUGE: f64 = two_to(splitter::LIMIT);

/// More than any number of underflows in one operation or tile can lose.
pub const UNDERFLOW: f64 = two_to(-1000);

/// More than one double-double operation can lose, relative to its result: 64 u^2.
const PAIR_ROUNDING: f64 = two_to(-100);

/// The true value is within `error` of `high + low`. An error of zero means that nothing was lost,
/// which is what decides a tie.
///
/// If `high` is not finite, it is the IEEE result of the infinities and NaNs among the elements.
#[derive(Clone, Copy)]
pub struct Ball<S: Simd> {
    pub high: f64x8<S>,
    pub low: f64x8<S>,
    pub error: f64x8<S>,
}

/// The rounded sum, and exactly what the rounding lost (Knuth).
#[inline(always)]
pub fn two_sum<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The rounded product, and exactly what the rounding lost, barring underflow.
#[inline(always)]
pub fn two_product<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let product = a * b;
    (product, a.mul_add_precise(b, -product))
}

#[inline(always)]
fn in_range<S: Simd>(x: f64x8<S>) -> mask64x8<S> {
    x.abs().simd_ge(TINY) & x.abs().simd_lt(HUGE)
}

impl<S: Simd> Ball<S> {
    #[inline(always)]
    pub fn around(value: f64x8<S>, error: f64x8<S>) -> Self {
        Ball { high: value, low: splat(value.simd, 0.0), error }
    }

    #[inline(always)]
    pub fn exact(value: f64x8<S>) -> Self {
        Ball::around(value, splat(value.simd, 0.0))
    }

    #[inline(always)]
    pub fn exact_pair((high, low): (f64x8<S>, f64x8<S>)) -> Self {
        Ball { high, low, error: splat(high.simd, 0.0) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Ball::exact(splat(simd, 0.0))
    }

    /// This ball in the lanes of `valid`, and one that decides nothing in the others.
    #[inline(always)]
    pub fn where_valid(self, valid: mask64x8<S>) -> Self {
        self.or(valid, Ball::around(splat(self.high.simd, 0.0), splat(self.high.simd, f64::INFINITY)))
    }

    /// This ball in the lanes of `mask`, and `other` in the rest.
    #[inline(always)]
    pub fn or(self, mask: mask64x8<S>, other: Self) -> Self {
        let (high, low) = (mask.select(self.high, other.high), mask.select(self.low, other.low));
        Ball { high, low, error: mask.select(self.error, other.error) }
    }

    /// A ball for `high + low + third`, within `error`, that has the same sum and mean once they are rounded.
    ///
    /// A tie that something far smaller breaks would defeat a plain ball. With 2^e <= |high|, take a grid
    /// of step 2^(e - 80). Every tie of the sum, and `count` times every tie of the mean, is on it if
    /// count < 2^24. So a value strictly between two grid points may be replaced by the one midway, which
    /// two f64s hold, and which is far enough from any tie to survive a division.
    #[inline(always)]
    pub fn off_ties([high, low, third]: [f64x8<S>; 3], error: f64x8<S>, count: f64x8<S>) -> Self {
        apart_if_scalar!(S, {
            let step = (high.to_bits() & EXPONENT_BITS).bitcast::<f64x8<S>>() * two_to(-80);
            let on_grid = (low + step * ROUNDER) - step * ROUNDER;
            let rest = (low - on_grid) + third;
            let applies = in_range(high) & low.abs().simd_lt(step * two_to(40)) & count.simd_lt(two_to(24));
            let is_between = rest.abs().simd_gt(error * 2.0) & (rest.abs() + error).simd_lt(step * 0.75);
            let midway = Ball::exact_pair((high, on_grid + (step * 0.5).copysign(rest)));
            midway.or(applies & is_between, Ball { high, low, error: third.abs() + error })
        })
    }

    /// For sums of f64 terms, where either part may have overflowed on the way: only the lanes of `nan` keep a NaN.
    #[inline(always)]
    pub fn guarded(self, nan: mask64x8<S>) -> Self {
        let ball = self.where_valid((self.high.abs() + self.low.abs()).simd_lt(HUGE));
        Ball { high: nan.select(splat(self.high.simd, f64::NAN), ball.high), ..ball }
    }

    /// The same ball, with `|low| <= u |high|`.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        let (high, low) = two_sum(self.high, self.low);
        Ball { high, low, ..self }
    }

    /// Every rounding is caught by `two_sum`, and what does not fit `low` goes into the error.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        apart_if_scalar!(S, {
            let (lows, lost) = two_sum(self.low, other.low);
            Ball { high: self.high, low: lows, error: self.error + other.error + lost.abs() }
                .plus_number(other.high)
        })
    }

    #[inline(always)]
    pub fn plus_number(self, x: f64x8<S>) -> Self {
        let (high, carry) = two_sum(self.high, x);
        let (low, lost) = two_sum(self.low, carry);
        Ball { high, low, error: self.error + lost.abs() }
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Ball { high: -self.high, low: -self.low, ..self }
    }

    /// With both normalized and p the leading product, the two cross terms are rounded at no more than
    /// 2u|p| and 3u|p|, and `low * low <= u^2 |p|` is dropped: 6 u^2 |p| in all, and nothing if both lows
    /// are zero.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        apart_if_scalar!(S, {
            let (a, b) = (self.normalized(), other.normalized());
            let (high, low) = two_product(a.high, b.high);
            let low = a.high.mul_add_precise(b.low, a.low.mul_add_precise(b.high, low));
            let rounding = only(a.low.simd_ne(0.0) | b.low.simd_ne(0.0), high.abs() * PAIR_ROUNDING);
            let inherited = a.high.abs() * b.error + (b.high.abs() + b.error) * a.error;
            let is_zero =
                (a.high.simd_eq(0.0) & a.error.simd_eq(0.0)) | (b.high.simd_eq(0.0) & b.error.simd_eq(0.0));
            let underflow = only(!is_zero & high.abs().simd_lt(TINY), splat(high.simd, UNDERFLOW));
            Ball { high, low, error: inherited + rounding + underflow }
        })
    }

    /// Long division in two steps, whose remainders `fma` gives exactly. With both normalized, the second
    /// dividend is at most 3u|a|; forming it loses 5 u^2 |a|, and dividing it by `b.high` alone 6 u^2 |a|.
    /// Nothing is lost if the divisor is one f64 and the last remainder is zero. The inherited error is
    /// (a.error + |q| b.error) / (|b| - b.error), and b.error is held to half of |b|.
    #[inline(always)]
    pub fn divided_by(self, divisor: Self) -> Self {
        apart_if_scalar!(S, {
            let (a, b) = (self.normalized(), divisor.normalized());
            let high = a.high / b.high;
            let (rest, lost) = two_sum((-high).mul_add_precise(b.high, a.high), a.low);
            let rest = (-high).mul_add_precise(b.low, rest);
            let low = rest / b.high;
            let remainder = (-low).mul_add_precise(b.high, rest);
            let spilled = a.error + b.error + b.low.abs() + lost.abs() + remainder.abs();
            let exact = spilled.simd_eq(0.0) & (rest.simd_eq(0.0) | (in_range(rest) & in_range(low)));
            let error = (a.error + high.abs() * b.error) / b.high.abs() * 2.0 + high.abs() * PAIR_ROUNDING;
            let is_zero = a.high.simd_eq(0.0) & a.error.simd_eq(0.0);
            let valid = (is_zero | (in_range(a.high) & in_range(high)))
                & in_range(b.high)
                & (b.error * 2.0).simd_le(b.high.abs());
            // Adding zero turns an exact -0 into +0.
            Ball { high: high + 0.0, low, error: only(!exact & !is_zero, error) }.where_valid(valid)
        })
    }

    /// One Newton step from r = sqrt(high). The residual is at most 3u high, so the step's own error is
    /// 9 u^2 r / 8 and its roundings 3 u^2 r. An error e in the argument moves the root by at most e / r.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        apart_if_scalar!(S, {
            let a = self.normalized();
            let high = a.high.sqrt();
            let residual = (-high).mul_add_precise(high, a.high);
            let exact = (residual.abs() + a.low.abs() + a.error).simd_eq(0.0);
            let low = only(!exact, (residual + a.low) / (high + high));
            let error = only(!exact, a.error / high + high * PAIR_ROUNDING);
            Ball { high, low, error }
                .where_valid((exact & a.high.simd_eq(0.0)) | (a.high.simd_ge(TINY) & in_range(high)))
        })
    }
}
