//! What one pair of atoms contributes: the definition that `cpu/lennard_jones.rs` and `kernels/lennard_jones.h` follow,
//! operation for operation.

use std::ops::{Mul, Sub};

use bytemuck::{Pod, Zeroable};
use truesum_math::ROUNDER;
use truesum_simd::fearless_simd::SimdFloatElement;

/// One pair of types, here as Lennard-Jones has it. Its twin is in `kernels/job.h`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pair {
    /// The cutoff squared; sigma squared; `48 epsilon / sigma^2`, in quanta to a unit; and sigma.
    pub double: [f64; 4],
    /// The same in coarse units and mixed precision's quanta.
    pub mixed: [f32; 4],
    /// `4 epsilon`, and what `shift` takes off, in quanta of energy.
    pub energy: [f64; 2],
}

/// One precision.
pub trait Arithmetic: 'static {
    /// A coordinate, whose differences are exact.
    type Place: Pod + Send + Sync + Sub<Output = Self::Place> + Mul<Output = Self::Place> + From<i8>;
    type Real: Pod + Send + Sync + SimdFloatElement + From<f32>;
    /// A number of quanta.
    type Count: Pod + Send + Sync + From<i32> + Into<i64>;

    /// Quanta to the greatest `epsilon / sigma`, when that is rounded down to a power of two.
    const QUANTA: f64;
    /// The most quanta in a pair's force.
    const PAIR_LIMIT: f32;
    /// The most in an atom's total. For that to wrap and seem to be within this, 48 pairs or more would have to
    /// push one way, each at its limit.
    const TOTAL_LIMIT: i64;

    fn place(place: f64) -> Self::Place;
    fn coefficients(pair: &Pair) -> [Self::Real; 4];
    fn real(separation: Self::Place) -> Self::Real;
    fn narrowed(x: f64) -> Self::Real;
    /// Its own of a table that is kept in both precisions.
    fn cubics<'a>(fine: &'a [[f64; 4]], mixed: &'a [[f32; 4]]) -> &'a [[Self::Real; 4]];
    fn mul_add(a: Self::Real, b: Self::Real, c: Self::Real) -> Self::Real;
    fn sqrt(x: Self::Real) -> Self::Real;
    fn floor(x: Self::Real) -> Self::Real;
    fn min(a: Self::Real, b: Self::Real) -> Self::Real;
    fn index(whole: Self::Real) -> usize;
    /// The whole number nearest to a product. It is odd in each factor, so action equals reaction.
    fn rounded(a: Self::Real, b: Self::Real) -> Self::Count;
    fn wrapping_add(a: Self::Count, b: Self::Count) -> Self::Count;
}

pub struct Double;
pub struct Mixed;

/// The whole number below 2^51 that was added to [`ROUNDER`].
#[inline(always)]
fn low_bits(sum: f64) -> i64 {
    sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// The greatest power of two that is not above a positive, normal number.
pub fn power_below(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 52 << 52)
}

/// What each float type has under the same name.
macro_rules! float_functions {
    ($real:ty, $cubics:tt) => {
        #[inline(always)]
        fn narrowed(x: f64) -> $real {
            x as $real
        }

        #[inline(always)]
        fn cubics<'a>(fine: &'a [[f64; 4]], mixed: &'a [[f32; 4]]) -> &'a [[$real; 4]] {
            (fine, mixed).$cubics
        }

        #[inline(always)]
        fn mul_add(a: $real, b: $real, c: $real) -> $real {
            a.mul_add(b, c)
        }

        #[inline(always)]
        fn sqrt(x: $real) -> $real {
            x.sqrt()
        }

        #[inline(always)]
        fn floor(x: $real) -> $real {
            x.floor()
        }

        #[inline(always)]
        fn min(a: $real, b: $real) -> $real {
            a.min(b)
        }

        #[inline(always)]
        fn index(whole: $real) -> usize {
            whole as usize
        }
    };
}

impl Arithmetic for Double {
    type Place = f64;
    type Real = f64;
    type Count = i64;

    const QUANTA: f64 = (1u64 << 32) as f64;
    const PAIR_LIMIT: f32 = (1u64 << 49) as f32;
    const TOTAL_LIMIT: i64 = (1 << 51) - 1;

    #[inline(always)]
    fn place(place: f64) -> f64 {
        place
    }

    #[inline(always)]
    fn coefficients(pair: &Pair) -> [f64; 4] {
        pair.double
    }

    #[inline(always)]
    fn real(separation: f64) -> f64 {
        separation
    }

    float_functions!(f64, 0);

    #[inline(always)]
    fn rounded(a: f64, b: f64) -> i64 {
        low_bits(a.mul_add(b, ROUNDER))
    }

    #[inline(always)]
    fn wrapping_add(a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }
}

impl Arithmetic for Mixed {
    type Place = i32;
    type Real = f32;
    type Count = i32;

    const QUANTA: f64 = (1 << 14) as f64;
    const PAIR_LIMIT: f32 = (1 << 26) as f32;
    const TOTAL_LIMIT: i64 = 1 << 30;

    #[inline(always)]
    fn place(place: f64) -> i32 {
        (low_bits(place + ROUNDER) >> 20) as i32
    }

    #[inline(always)]
    fn coefficients(pair: &Pair) -> [f32; 4] {
        pair.mixed
    }

    #[inline(always)]
    fn real(separation: i32) -> f32 {
        separation as f32
    }

    float_functions!(f32, 1);

    #[inline(always)]
    fn rounded(a: f32, b: f32) -> i32 {
        (a * b).round_ties_even() as i32
    }

    #[inline(always)]
    fn wrapping_add(a: i32, b: i32) -> i32 {
        a.wrapping_add(b)
    }
}

#[inline(always)]
pub fn squared<A: Arithmetic>([x, y, z]: [A::Real; 3]) -> A::Real {
    A::mul_add(z, z, A::mul_add(y, y, x * x))
}

/// The force over the distance, from `(sigma/r)^2`.
#[inline(always)]
fn force_over_distance<A: Arithmetic>(second: A::Real, strength: A::Real) -> A::Real {
    let fourth = second * second;
    fourth * fourth * (A::mul_add(fourth, second, (-0.5).into()) * strength)
}

/// The force on an atom from one at this separation, or `None` if they are too close.
pub fn force<A: Arithmetic>(separation: [A::Place; 3], pair: &Pair) -> Option<[A::Count; 3]> {
    let ([cutoff_squared, sigma_squared, strength, sigma], along) =
        (A::coefficients(pair), separation.map(A::real));
    let distance_squared = squared::<A>(along);
    let second =
        if distance_squared < cutoff_squared { sigma_squared / distance_squared } else { 0.0.into() };
    let scale = force_over_distance::<A>(second, strength);
    // Only repulsion can be great, and there the distance is below 1.13 sigma.
    (scale * sigma <= A::PAIR_LIMIT.into()).then(|| along.map(|along| A::rounded(scale, along)))
}

/// The energy, and the virial's xx, yy, zz, xy, xz and yz.
pub const TERMS: usize = 7;

/// What a pair adds to each, in quanta of energy. Nothing is added unless `is_counted`.
#[inline(always)]
pub fn terms([x, y, z]: [f64; 3], pair: &Pair, lever: f64, is_counted: bool) -> [i64; TERMS] {
    let ([cutoff_squared, sigma_squared, strength, _], [depth, shift]) = (pair.double, pair.energy);
    let distance_squared = squared::<Double>([x, y, z]);
    let (is_within, ratio) =
        (is_counted & (distance_squared < cutoff_squared), sigma_squared / distance_squared);
    let (second, shift) = if is_within { (ratio, shift) } else { (0.0, 0.0) };
    let (sixth, scale) = (second * second * second, force_over_distance::<Double>(second, strength) * lever);
    terms_of((depth * sixth).mul_add(sixth - 1.0, -shift), scale, [x, y, z])
}

/// From a pair's energy and its force over distance, both in quanta of energy.
#[inline(always)]
pub fn terms_of(energy: f64, scale: f64, [x, y, z]: [f64; 3]) -> [i64; TERMS] {
    let virial = |a, b| Double::rounded(scale * a, b);
    [
        low_bits(energy + ROUNDER),
        virial(x, x),
        virial(y, y),
        virial(z, z),
        virial(x, y),
        virial(x, z),
        virial(y, z),
    ]
}

/// A total within [`Arithmetic::TOTAL_LIMIT`] as an f64, in a way that every instruction set has vectors for.
#[inline(always)]
pub fn total_as_real(total: i64) -> f64 {
    f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(total)) - ROUNDER
}
