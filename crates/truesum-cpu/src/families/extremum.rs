//! Minima and maxima of every type, as the maximum of integer keys.

use super::{Estimator, Keep, Steps};
use crate::partial::{Best, Found};
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// Integer lanes that hold elements' bits, sign-extended.
pub trait Keys<S: Simd>: Lanes<S> + SimdInt<S> {
    const BITS: u32;

    /// The low bits of `value`, in every lane.
    fn all(simd: S, value: i64) -> Self;
    fn widened(self) -> i64x8<S>;

    #[inline(always)]
    fn lowest(simd: S) -> Self {
        Self::all(simd, -1 << (Self::BITS - 1))
    }

    #[inline(always)]
    fn is_nan(self, keying: &Keying) -> Self::Mask {
        (self & Self::all(self.token(), keying.magnitude)).simd_gt(Self::all(self.token(), keying.infinity))
    }

    /// With `zeros_equal`, negative floats move up by one, so that -0 meets +0.
    #[inline(always)]
    fn key(self, keying: &Keying, zeros_equal: bool) -> Self {
        let simd = self.token();
        let reverser = (self >> (Self::BITS - 1)) & Self::all(simd, keying.magnitude);
        let ordered =
            if zeros_equal { (self ^ reverser) + (reverser & Self::all(simd, 1)) } else { self ^ reverser };
        self.is_nan(keying).select(!Self::lowest(simd), ordered ^ Self::all(simd, keying.flip))
    }
}

impl<S: Simd> Keys<S> for i32x8<S> {
    const BITS: u32 = 32;

    #[inline(always)]
    fn all(simd: S, value: i64) -> Self {
        i32x8::splat(simd, value as i32)
    }

    #[inline(always)]
    fn widened(self) -> i64x8<S> {
        to_i64(self)
    }
}

impl<S: Simd> Keys<S> for i64x8<S> {
    const BITS: u32 = 64;

    #[inline(always)]
    fn all(simd: S, value: i64) -> Self {
        i64x8::splat(simd, value)
    }

    #[inline(always)]
    fn widened(self) -> i64x8<S> {
        self
    }
}

/// Without `FLOATS`, a key takes a single step.
#[derive(Clone, Copy)]
pub struct Extremum<K, const FLOATS: bool = true>(K);

impl<S: Simd, K: Keys<S>, const FLOATS: bool> Estimator<S> for Extremum<K, FLOATS> {
    type Lanes = K;
    type Partial = Best<S>;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        Extremum(K::lowest(origin.simd))
    }

    #[inline(always)]
    fn add(&mut self, x: K, _: K, keep: Keep<S>, keying: &Keying) {
        let key = if FLOATS { x.key(keying, false) } else { x ^ K::all(x.token(), keying.flip) };
        self.0 = self.0.max(key.or_neutral(keep, K::lowest(x.token())));
    }

    #[inline(always)]
    fn close(self, _: Steps, _: f64x8<S>) -> Best<S> {
        Best(self.0.widened())
    }

    #[inline(always)]
    fn is_number(x: K, keying: &Keying) -> mask32x8<S> {
        !K::common_mask(x.is_nan(keying))
    }
}

#[derive(Clone, Copy)]
pub struct Position<K> {
    key: K,
    /// The step at which the key was first seen, or -1.
    found: K,
    step: K,
}

impl<S: Simd, K: Keys<S>> Estimator<S> for Position<K> {
    type Lanes = K;
    type Partial = Found<S>;

    #[inline(always)]
    fn begin(f64x8 { simd, .. }: f64x8<S>) -> Self {
        Position { key: K::lowest(simd), found: K::all(simd, -1), step: K::all(simd, 0) }
    }

    #[inline(always)]
    fn add(&mut self, x: K, _: K, keep: Keep<S>, keying: &Keying) {
        let (simd, key) = (x.token(), x.key(keying, true).or_neutral(keep, K::lowest(x.token())));
        // The first element is found even if its key is the lowest there is.
        let first = self.found.simd_eq(K::all(simd, -1));
        let first = match keep {
            Some(keep) => first & K::own_mask(keep),
            None => first,
        };
        self.found = (key.simd_gt(self.key) | first).select(self.step, self.found);
        self.key = self.key.max(key);
        self.step += K::all(simd, 1);
    }

    #[inline(always)]
    fn close(self, steps: Steps, lane_position: f64x8<S>) -> Found<S> {
        let (found, simd) = (self.found.widened(), lane_position.simd);
        let step = f64x8::from_bits(found.cast_unsigned() | two_to(52).to_bits()) - two_to(52);
        let position = step * steps.position_step + lane_position + steps.first_position;
        Found {
            key: self.key.widened(),
            position: found.simd_eq(-1).select(splat(simd, f64::INFINITY), position),
        }
    }

    #[inline(always)]
    fn is_number(x: K, keying: &Keying) -> mask32x8<S> {
        Extremum::<K>::is_number(x, keying)
    }
}
