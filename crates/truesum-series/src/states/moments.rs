//! The sums of d and d^2, where d is an element less the first that was added. Throughout, u = 2^-53.

use truesum_cpu::ball::{Ball, UNDERFLOW, two_product, two_sum};
use truesum_cpu::finish::Finish;
use truesum_cpu::partial::Pair;
use truesum_cpu::round::Outcome;
use truesum_exact::DType;
use truesum_simd::lanes::*;

use super::{Form, Setting, State, with_special};

/// A compensated sum, whose error is at most 4u `drift`.
///
/// Only the two additions that make `low` round. The second loses at most u of the new `low`, and the first u of its difference from
/// the old one. So all steps together lose at most 3u of the sum of the magnitudes that `low` has had. That sum is `drift`, and it
/// is zero if one f64 held everything.
#[derive(Clone, Copy)]
struct Compensated<S: Simd> {
    high: f64x8<S>,
    low: f64x8<S>,
    drift: f64x8<S>,
}

impl<S: Simd> Compensated<S> {
    #[inline(always)]
    fn of(Ball { high, low, error }: Ball<S>) -> Self {
        Compensated { high, low, drift: error.mul_add(two_to(51), low.abs()) }
    }

    /// `drift` covers the term's own error.
    #[inline(always)]
    fn plus(self, term: Self) -> Self {
        let (high, lost) = two_sum(self.high, term.high);
        let low = self.low + (lost + term.low);
        Compensated { high, low, drift: self.drift + (low.abs() + term.drift) }
    }

    #[inline(always)]
    fn ball(self) -> Ball<S> {
        let error = only(self.drift.simd_ne(0.0), self.drift.mul_add(two_to(-51), UNDERFLOW));
        Ball { high: self.high, low: self.low, error }
    }

    #[inline(always)]
    fn normalized(self) -> Self {
        let (high, low) = two_sum(self.high, self.low);
        Compensated { high, low, drift: self.drift + low.abs() }
    }
}

#[derive(Clone, Copy)]
pub struct Moments<S: Simd> {
    /// NaN until there is an element.
    pivot: f64x8<S>,
    sum: Compensated<S>,
    squares: Compensated<S>,
    specials: f64x8<S>,
}

impl<S: Simd> State<S> for Moments<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        let sum = Compensated { high: zero, low: zero, drift: zero };
        Moments { pivot: splat(simd, f64::NAN), sum, squares: sum, specials: zero }
    }

    /// d is two f64s. Where the second is not zero, its square is dropped and the cross term is rounded, which loses at most
    /// 4 u^2 d^2. A tiny d may lose to underflow, which any drift at all covers.
    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, _: Form) {
        self.pivot = (keep & self.pivot.is_nan()).select(x, self.pivot);
        let x = only(keep, x);
        let (high, low) = two_sum(x, -only(keep, self.pivot));
        let (square, rest) = two_product(high, high);
        let is_tiny = high.simd_ne(0.0) & square.simd_lt(two_to(-800));
        let drift = is_tiny.select(splat(x.simd, two_to(-850)), only(low.simd_ne(0.0), square * two_to(-53)));
        self.sum = self.sum.plus(Compensated { high, low, drift: splat(x.simd, -0.0) });
        self.squares = self.squares.plus(Compensated {
            high: square,
            low: (high + high).mul_add_precise(low, rest),
            drift,
        });
        self.specials = with_special(self.specials, x);
    }

    /// Measured from a pivot that is s lower, n elements have the sum of d plus n s, and their squares grow by s times both sums.
    #[inline(always)]
    fn join(self, other: Self, count: f64x8<S>) -> Self {
        let pivot = self.pivot.is_nan().select(other.pivot, self.pivot);
        let shift =
            Ball::exact_pair(two_sum(other.pivot, -pivot)).or(count.simd_gt(0.0), Ball::zero(count.simd));
        let sum = other.sum.ball().plus(shift.times(Ball::exact(count)));
        let squares = other.squares.ball().plus(shift.times(sum.plus(other.sum.ball())));
        Moments {
            pivot,
            sum: Compensated::of(self.sum.ball().plus(sum)),
            squares: Compensated::of(self.squares.ball().plus(squares)),
            specials: self.specials + other.specials,
        }
    }

    #[inline(always)]
    fn sequel(self, simd: S) -> Self {
        Moments { pivot: self.pivot, ..Self::empty(simd) }
    }

    /// It keeps the suffix's pivot, which is NaN if the pivot is not among these elements.
    #[inline(always)]
    fn with_sequel(self, sequel: Self, _: f64x8<S>) -> Self {
        let specials = self.specials + sequel.specials;
        Moments {
            sum: self.sum.plus(sequel.sum),
            squares: self.squares.plus(sequel.squares),
            specials,
            ..self
        }
    }

    #[inline(always)]
    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S> {
        let (simd, mut sum) = (count.simd, self.sum.ball());
        // Of the pivot and one more element, the sum is their difference, to which only zeros were added.
        sum.error = only(count.simd_ne(2.0) | self.pivot.is_nan(), sum.error);
        let (squares, never) =
            (self.squares.ball().guarded(!self.specials.is_finite()), mask64x8::splat(simd, false));
        Pair(squares, sum.guarded(never)).finish(&setting.ending, count, self.pivot)
    }

    #[inline(always)]
    fn glances_at(form: Form) -> bool {
        matches!(form.output, DType::F32 | DType::F64)
    }

    /// The spread is n Q - S^2, with p the leading part of n Q. Each `low` is at most its drift, so the sums' errors and the roundings of
    /// the terms that have a `low` come to less than 16u (n drift(Q) + drift(S) (|S| + 2 drift(S))). All other roundings, those of the
    /// quotient and the root included, come to less than 64 u^2 p. The reach is twice both. A root's Newton step c is off by less than c^2 / root.
    #[inline(always)]
    fn glance(self, count: f64x8<S>, form: Form) -> Outcome<S> {
        let (Moments { sum, squares, .. }, simd) = (self, count.simd);
        let ((whole, whole_rest), (square, square_rest)) =
            (two_product(squares.high, count), two_product(sum.high, sum.high));
        let (high, lost) = two_sum(whole, -square);
        let low = lost
            + (squares.low.mul_add(count, whole_rest)
                - sum.low.mul_add(sum.high.mul_add(2.0, sum.low), square_rest));
        let drift = sum.drift.mul_add(sum.drift.mul_add(2.0, sum.high.abs()), count * squares.drift);

        let divisor = (count - form.ddof) * if form.ratio.counts == 2 { count * count } else { count };
        let scale = splat(simd, 1.0) / divisor;
        let mut leading = high * scale;
        let mut rest = ((-leading).mul_add_precise(divisor, high) + low) * scale;
        let mut reach = whole.mul_add(two_to(-99), drift * two_to(-48)) * scale;
        if form.ratio.root {
            let root = leading.sqrt();
            let inverse = splat(simd, 1.0) / root;
            rest = ((-root).mul_add_precise(root, leading) + rest) * (inverse * 0.5);
            (leading, reach) = (root, (rest + rest).mul_add(rest, reach) * inverse);
        }
        if form.output == DType::F32 {
            reach = leading.abs().mul_add(two_to(-51), reach);
        }
        let (below, above) = (leading + (rest - reach), leading + (rest + reach));
        let is_constant = squares.high.simd_eq(0.0) & squares.drift.simd_eq(0.0);
        let (bits, is_in_range) =
            (form.encoded(only(!is_constant, below)), whole.simd_gt(two_to(-700)) & below.simd_gt(0.0));
        let is_certain = is_constant | (is_in_range & bits.simd_eq(form.encoded(above)));
        Outcome { bits, decided: is_certain & divisor.simd_gt(0.0) & divisor.simd_lt(two_to(53)) }
    }

    #[inline(always)]
    fn tidied(self) -> Self {
        Moments { sum: self.sum.normalized(), squares: self.squares.normalized(), ..self }
    }
}
