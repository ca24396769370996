//! The lane operations of the cluster kernels.
//!
//! In the layout 4 x N, a vector holds one i atom against N j atoms, and a cluster of four i atoms takes four
//! rows. In 2 x (N + N), which `HALVES` selects, each half holds one i atom against the same N, in two rows.

use bytemuck::Zeroable;
use truesum_math::ROUNDER;
pub use truesum_simd::fearless_simd::prelude::*;
use truesum_simd::fearless_simd::{self as vectors, SimdSplit};

use crate::arithmetic::{Arithmetic, Double, Mixed};
use crate::eam::splines::Cubic;

pub type Mask<V, S> = <V as SimdBase<S>>::Mask;

/// The vectors of one width at one precision.
pub trait Lanes<A: Arithmetic, S: Simd> {
    type Places: SimdSplit<S, Element = A::Place>;
    type Reals: SimdFloat<S, Element = A::Real> + SimdSplit<S>;
    type Counts: SimdSplit<S, Element = A::Count>;

    /// What [`Lanes::rounded`] adds to each lane, which is cheaper to take from a sum.
    const BIAS: A::Count;

    /// [`Arithmetic::real`].
    fn reals(separations: Self::Places) -> Self::Reals;

    /// [`Arithmetic::rounded`], plus the bias.
    fn rounded(a: Self::Reals, b: Self::Reals) -> Self::Counts;

    /// `values` in the lanes of `mask`, and zero in the others, so that adding it is a masked add.
    fn only(mask: <Self::Reals as SimdBase<S>>::Mask, values: Self::Reals) -> Self::Reals;

    /// As many cubics as fit, one after another.
    #[inline(always)]
    fn of_cubics<'a>(simd: S, cubic: impl Fn(usize) -> &'a Cubic<A::Real>) -> Self::Reals {
        let mut cubics = [[Zeroable::zeroed(); 4]; 4];
        for nth in 0..Self::Reals::LEN / 4 {
            cubics[nth] = *cubic(nth);
        }
        Self::Reals::from_slice(simd, &cubics.as_flattened()[..Self::Reals::LEN])
    }
}

/// Vectors of 256 bits.
pub struct Narrow;
/// Vectors of 512 bits.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Wide;

macro_rules! lanes {
    ($width:ident: $f64:ident $i64:ident $f32:ident $i32:ident, $has:ident => $convert:ident) => {
        impl<S: Simd> Lanes<Double, S> for $width {
            type Places = vectors::$f64<S>;
            type Reals = vectors::$f64<S>;
            type Counts = vectors::$i64<S>;

            const BIAS: i64 = ROUNDER.to_bits() as i64;

            #[inline(always)]
            fn reals(separations: Self::Places) -> Self::Reals {
                separations
            }

            #[inline(always)]
            fn rounded(a: Self::Reals, b: Self::Reals) -> Self::Counts {
                a.mul_add_precise(b, ROUNDER).bitcast()
            }

            #[inline(always)]
            fn only(mask: <Self::Reals as SimdBase<S>>::Mask, values: Self::Reals) -> Self::Reals {
                (values.bitcast::<Self::Counts>() & mask.to_vector()).bitcast()
            }
        }

        impl<S: Simd> Lanes<Mixed, S> for $width {
            type Places = vectors::$i32<S>;
            type Reals = vectors::$f32<S>;
            type Counts = vectors::$i32<S>;

            const BIAS: i32 = 0;

            #[inline(always)]
            fn reals(separations: Self::Places) -> Self::Reals {
                separations.to_float()
            }

            #[inline(always)]
            fn rounded(a: Self::Reals, b: Self::Reals) -> Self::Counts {
                #[cfg(target_arch = "x86_64")]
                if a.simd.level().$has().is_some() {
                    // SAFETY: the token proves the instruction set. The one instruction rounds to nearest.
                    return unsafe { std::arch::x86_64::$convert((a * b).into()) }.simd_into(a.simd);
                }
                (a * b).round_ties_even().to_int()
            }

            #[inline(always)]
            fn only(mask: <Self::Reals as SimdBase<S>>::Mask, values: Self::Reals) -> Self::Reals {
                (values.bitcast::<Self::Counts>() & mask.to_vector()).bitcast()
            }
        }
    };
}

lanes!(Narrow: f64x4 i64x4 f32x8 i32x8, as_avx2 => _mm256_cvtps_epi32);
lanes!(Wide: f64x8 i64x8 f32x16 i32x16, as_avx512 => _mm512_cvtps_epi32);

/// The vectors that a cluster of four i atoms takes.
pub const fn rows<const HALVES: bool>() -> usize {
    if HALVES { 2 } else { 4 }
}

/// The j atoms in a vector of `lanes`.
pub const fn columns<const HALVES: bool>(lanes: usize) -> usize {
    if HALVES { lanes / 2 } else { lanes }
}

/// A row's i atom in every lane, or its two over the halves.
#[inline(always)]
pub fn spread<const HALVES: bool, S: Simd, V: SimdSplit<S>>(
    simd: S,
    atoms: [V::Element; 4],
    row: usize,
) -> V {
    match HALVES {
        false => V::splat(simd, atoms[row]),
        true => {
            V::Split::splat(simd, atoms[2 * row % 4]).combine(V::Split::splat(simd, atoms[(2 * row + 1) % 4]))
        }
    }
}

/// The j atoms at the start of `low`, or half as many from each of `low` and `high`.
#[inline(always)]
pub fn load<const HALVES: bool, S: Simd, V: SimdSplit<S>>(
    simd: S,
    low: &[V::Element],
    high: &[V::Element],
) -> V {
    match HALVES {
        false => V::from_slice(simd, &low[..V::LEN]),
        true => V::Split::from_slice(simd, &low[..V::LEN / 2])
            .combine(V::Split::from_slice(simd, &high[..V::LEN / 2])),
    }
}

/// Subtracts from the totals of the j atoms, folding the halves first.
#[inline(always)]
pub fn subtract<const HALVES: bool, S: Simd, V: SimdSplit<S>>(totals: &mut [V::Element], amounts: V) {
    let (simd, totals) = (amounts.token(), &mut totals[..columns::<HALVES>(V::LEN)]);
    if HALVES {
        let (low, high) = amounts.split();
        (V::Split::from_slice(simd, totals) - (low + high)).store_slice(totals);
    } else {
        (V::from_slice(simd, totals) - amounts).store_slice(totals);
    }
}

/// The totals of the four i atoms: the sums of four rows, or of the halves of two.
#[inline(always)]
pub fn totals<const HALVES: bool, S: Simd, V: SimdSplit<S, Element: Zeroable>>(
    rows: [V; 4],
) -> [V::Element; 4] {
    let mut totals = [Zeroable::zeroed(); 4];
    for (atom, total) in totals.iter_mut().enumerate() {
        *total = match (HALVES, rows[atom / 2].split()) {
            (false, _) => rows[atom].reduce_sum(),
            (true, (low, high)) => if atom % 2 == 0 { low } else { high }.reduce_sum(),
        };
    }
    totals
}

/// A row's lanes of a mask that has a bit for each pair, i atom by i atom.
#[inline(always)]
pub fn mask_of<S: Simd, V: SimdBase<S>>(simd: S, pairs: u64, row: usize) -> V::Mask {
    V::Mask::from_bitmask(simd, pairs >> (row * V::LEN))
}

#[cfg(test)]
mod tests;
