//! Sums of products, and if `WEIGHTED` of the second factors. All that is lost is measured, not bounded,
//! so ties and exact cancellation are decided.

use super::{Estimator, Keep, Steps};
use crate::ball::{Ball, TINY, UNDERFLOW, two_product, two_sum};
use crate::partial::{Pair, Partial};
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// The product of two f32s is exact in f64.
#[derive(Clone, Copy)]
pub struct NarrowDot<S: Simd, const WEIGHTED: bool>(Pair<S>);

#[inline(always)]
fn add_roughly<S: Simd>(ball: &mut Ball<S>, x: f64x8<S>) {
    let (high, lost) = two_sum(ball.high, x);
    ball.high = high;
    ball.error += lost.abs();
}

impl<S: Simd, const WEIGHTED: bool> Estimator<S> for NarrowDot<S, WEIGHTED> {
    type Lanes = f32x8<S>;
    type Partial = Pair<S>;
    const PAIRED: bool = true;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        NarrowDot(Pair::empty(origin.simd))
    }

    #[inline(always)]
    fn add(&mut self, x: f32x8<S>, y: f32x8<S>, keep: Keep<S>, _: &Keying) {
        let zero = f32x8::splat(x.simd, 0.0);
        let (x, y) = (to_f64(x.or_neutral(keep, zero)), to_f64(y.or_neutral(keep, zero)));
        add_roughly(&mut self.0.0, x * y);
        if WEIGHTED {
            add_roughly(&mut self.0.1, y);
        }
    }

    #[inline(always)]
    fn close(self, _: Steps, _: f64x8<S>) -> Pair<S> {
        self.0
    }
}

#[derive(Clone, Copy)]
pub struct WideDot<S: Simd, const WEIGHTED: bool> {
    sums: Pair<S>,
    /// The IEEE sum of the products that have a factor which is not finite, and NaN once a second factor is not.
    special: f64x8<S>,
    special_weight: f64x8<S>,
}

impl<S: Simd, const WEIGHTED: bool> Estimator<S> for WideDot<S, WEIGHTED> {
    type Lanes = f64x8<S>;
    type Partial = Pair<S>;
    const PAIRED: bool = true;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        let zero = splat(origin.simd, 0.0);
        WideDot { sums: Pair::empty(origin.simd), special: zero, special_weight: zero }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, y: f64x8<S>, keep: Keep<S>, _: &Keying) {
        let zero = splat(x.simd, 0.0);
        let (x, y) = (x.or_neutral(keep, zero), y.or_neutral(keep, zero));
        let (high, low) = two_product(x, y);
        let underflows = high.abs().simd_lt(TINY) & x.simd_ne(0.0) & y.simd_ne(0.0);
        self.sums.0 = self.sums.0.plus(Ball { high, low, error: only(underflows, splat(x.simd, UNDERFLOW)) });
        self.special += only(x.mul_add(0.0, y * 0.0).is_nan(), high);
        if WEIGHTED {
            self.sums.1 = self.sums.1.plus_number(y);
            self.special_weight += y * 0.0;
        }
    }

    #[inline(always)]
    fn close(self, _: Steps, origin: f64x8<S>) -> Pair<S> {
        let products = self.sums.0.guarded(mask64x8::splat(origin.simd, false));
        Pair(
            products.or(self.special.simd_eq(0.0), Ball::exact(self.special)),
            self.sums.1.guarded(self.special_weight.is_nan()),
        )
    }
}
