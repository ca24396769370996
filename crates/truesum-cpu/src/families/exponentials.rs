use truesum_math::{EXP_FLOOR, exp_lanes};

use super::{Estimator, Keep, Steps};
use crate::ball::Ball;
use crate::partial::Pair;
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// The sum of e^(x - maximum). The ones are counted apart, so that taking one away loses nothing.
#[derive(Clone, Copy)]
pub struct ExponentialSum<S: Simd> {
    maximum: f64x8<S>,
    below_one: Ball<S>,
    ones: f64x8<S>,
}

impl<S: Simd> Estimator<S> for ExponentialSum<S> {
    type Lanes = f64x8<S>;
    type Partial = Pair<S>;

    #[inline(always)]
    fn begin(maximum: f64x8<S>) -> Self {
        ExponentialSum { maximum, below_one: Ball::zero(maximum.simd), ones: splat(maximum.simd, 0.0) }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, _: f64x8<S>, keep: Keep<S>, _: &Keying) {
        let d = (x - self.maximum).or_neutral(keep, splat(x.simd, EXP_FLOOR));
        // Terms that round to zero are not computed: underflow is slow on some processors.
        let between = d.simd_gt(EXP_FLOOR) & d.simd_lt(0.0);
        let term = exp_lanes(
            only(between, d),
            #[inline(always)]
            |k| ((k.to_bits() + 1023) << 52).bitcast(),
        );
        self.below_one = self.below_one.plus_number(only(between, term));
        self.ones += only(d.simd_eq(0.0), splat(x.simd, 1.0));
    }

    #[inline(always)]
    fn close(self, _: Steps, _: f64x8<S>) -> Pair<S> {
        Pair(self.below_one, Ball::exact(self.ones))
    }
}
