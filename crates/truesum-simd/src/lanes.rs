//! The vector types that kernels are written in: eight lanes, on every instruction set.

pub use fearless_simd::prelude::*;
pub use fearless_simd::{f32x8, f64x4, f64x8, i32x8, i64x8, mask32x8, mask64x8, u32x8, u32x16, u64x8};

pub use truesum_exact::superaccumulator::prefetch;
use truesum_exact::{Element, bf16, f16};

pub const LANES: usize = 8;
pub const EXPONENT_BITS: u64 = 0x7ff << 52;

/// Eight 64-bit lanes in memory.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Word(pub [f64; LANES]);

impl Word {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array(simd, self.0)
    }
}

/// Makes a scratch buffer at least `bytes` long. Its contents are whatever was there.
#[inline]
pub fn reserve(buffer: &mut Vec<Word>, bytes: usize) -> *mut u8 {
    let words = bytes.div_ceil(size_of::<Word>());
    if buffer.len() < words {
        buffer.resize(words, Word::default());
    }
    buffer.as_mut_ptr().cast()
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> f64x8<S> {
    f64x8::splat(simd, value)
}

/// 2^exponent, for a normal f64.
#[inline]
pub const fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `value` in the lanes of `mask`, and zero in the others.
#[inline(always)]
pub fn only<S: Simd>(mask: mask64x8<S>, value: f64x8<S>) -> f64x8<S> {
    mask.select(value, splat(value.simd, 0.0))
}

#[inline(always)]
pub fn to_f64<S: Simd>(x: f32x8<S>) -> f64x8<S> {
    f64x8::load_array(x.simd, x.to_array().map(f64::from))
}

#[inline(always)]
pub fn to_i64<S: Simd>(x: i32x8<S>) -> i64x8<S> {
    i64x8::load_array(x.simd, x.to_array().map(i64::from))
}

#[inline(always)]
pub fn whole_to_f64<S: Simd>(x: i32x8<S>) -> f64x8<S> {
    f64x8::load_array(x.simd, x.to_array().map(f64::from))
}

/// A vector that kernels take elements in. Masks of left-out lanes travel as 32-bit masks.
pub trait Lanes<S: Simd>: SimdBase<S> {
    fn own_mask(mask: mask32x8<S>) -> Self::Mask;
    fn common_mask(mask: Self::Mask) -> mask32x8<S>;

    /// These lanes, with `neutral` in those that are left out.
    #[inline(always)]
    fn or_neutral(self, keep: Option<mask32x8<S>>, neutral: Self) -> Self {
        match keep {
            Some(keep) => Self::own_mask(keep).select(self, neutral),
            None => self,
        }
    }

    #[inline(always)]
    fn is_number(self) -> mask32x8<S> {
        Self::common_mask(self.simd_eq(self))
    }
}

macro_rules! lanes {
    ($($vector:ident),*; $mask:ident => $own:expr, $common:expr) => {$(
        impl<S: Simd> Lanes<S> for $vector<S> {
            #[inline(always)]
            fn own_mask($mask: mask32x8<S>) -> Self::Mask {
                $own
            }

            #[inline(always)]
            fn common_mask($mask: Self::Mask) -> mask32x8<S> {
                $common
            }
        }
    )*};
}

lanes!(f32x8, i32x8; mask => mask, mask);
lanes!(f64x8, i64x8; mask => widened(mask), narrowed(mask));

/// AVX-512 keeps a mask as bits. Elsewhere it is a vector, and a trip through bits takes a dozen instructions.
const fn masks_are_bits<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN == LANES
}

#[inline(always)]
fn widened<S: Simd>(mask: mask32x8<S>) -> mask64x8<S> {
    let simd = mask.token();
    if const { masks_are_bits::<S>() } {
        return mask64x8::from_bitmask(simd, mask.to_bitmask());
    }
    let (low, high) = simd.widen_mask32x8(mask);
    simd.combine_mask64x4(low, high)
}

#[inline(always)]
fn narrowed<S: Simd>(mask: mask64x8<S>) -> mask32x8<S> {
    let simd = mask.token();
    if const { masks_are_bits::<S>() } {
        return mask32x8::from_bitmask(simd, mask.to_bitmask());
    }
    let (low, high) = simd.split_mask64x8(mask);
    simd.narrow_mask64x4(low, high)
}

/// An element type that kernels read straight from memory into lanes `V`.
pub trait Stored<S: Simd, V>: Element + bytemuck::Pod {
    fn widen(simd: S, elements: [Self; LANES]) -> V;
}

macro_rules! stored {
    ($($type:ty => $vector:ident, $convert:expr;)*) => {$(
        impl<S: Simd> Stored<S, $vector<S>> for $type {
            #[inline(always)]
            fn widen(simd: S, elements: [$type; LANES]) -> $vector<S> {
                $vector::load_array(simd, elements.map($convert))
            }
        }
    )*};
}

stored! {
    f32 => f32x8, f32::from;
    f32 => f64x8, f64::from;
    f64 => f64x8, f64::from;
    u8 => i32x8, i32::from;
    i8 => i32x8, i32::from;
    u16 => i32x8, i32::from;
    i16 => i32x8, i32::from;
    i32 => i32x8, i32::from;
    i32 => i64x8, i64::from;
    i64 => i64x8, i64::from;
    u64 => i64x8, u64::cast_signed;
}

impl<S: Simd> Stored<S, f32x8<S>> for bf16 {
    #[inline(always)]
    fn widen(simd: S, elements: [bf16; LANES]) -> f32x8<S> {
        (u32x8::load_array(simd, bytemuck::cast::<_, [u16; LANES]>(elements).map(u32::from)) << 16).bitcast()
    }
}

impl<S: Simd> Stored<S, f32x8<S>> for f16 {
    #[inline(always)]
    fn widen(simd: S, elements: [f16; LANES]) -> f32x8<S> {
        #[cfg(target_arch = "x86_64")]
        if simd.level().as_avx2().is_some() {
            // SAFETY: the AVX2 level includes F16C.
            let wide = unsafe { std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(elements)) };
            return f32x8::load_array(simd, bytemuck::cast(wide));
        }
        #[cfg(target_arch = "aarch64")]
        if !simd.level().is_fallback() {
            use std::arch::aarch64::{float32x4_t, uint16x8_t};
            let (low, high): (float32x4_t, float32x4_t);
            // SAFETY: these touch only registers. Every NEON has them, with or without arithmetic in f16.
            unsafe {
                std::arch::asm!(
                    "fcvtl {low:v}.4s, {halves:v}.4h",
                    "fcvtl2 {high:v}.4s, {halves:v}.8h",
                    halves = in(vreg) bytemuck::cast::<_, uint16x8_t>(elements),
                    low = out(vreg) low,
                    high = lateout(vreg) high,
                    options(pure, nomem, nostack),
                );
            }
            return f32x8::load_array(simd, bytemuck::cast([low, high]));
        }
        f32x8::load_array(simd, elements.map(f16::to_f32))
    }
}

/// A vector whose lane r joins all the lanes of `rows[r]`. Only the last round of shuffles crosses 128-bit
/// halves, which is slow on AVX2.
#[inline(always)]
pub fn across_lanes<S: Simd>(
    rows: [u32x8<S>; LANES],
    join: impl Fn(u32x8<S>, u32x8<S>) -> u32x8<S> + Copy,
) -> u32x8<S> {
    /// Indices from 8 on pick from `b`. The compiler finds the instruction.
    #[inline(always)]
    fn round<S: Simd>(
        a: u32x8<S>,
        b: u32x8<S>,
        picks: [usize; LANES],
        apart: usize,
        join: impl Fn(u32x8<S>, u32x8<S>) -> u32x8<S>,
    ) -> u32x8<S> {
        let both = [a.to_array(), b.to_array()];
        let (mut first, mut second) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            let (from, at) = (both[picks[lane] / LANES], picks[lane] % LANES);
            (first[lane], second[lane]) = (from[at], from[at + apart]);
        }
        join(u32x8::load_array(a.simd, first), u32x8::load_array(a.simd, second))
    }
    const EVEN: [usize; LANES] = [0, 2, 8, 10, 4, 6, 12, 14];
    let [a, b, c, d, e, f, g, h] = rows;
    let low = round(round(a, b, EVEN, 1, join), round(c, d, EVEN, 1, join), EVEN, 1, join);
    let high = round(round(e, f, EVEN, 1, join), round(g, h, EVEN, 1, join), EVEN, 1, join);
    round(low, high, [0, 1, 2, 3, 8, 9, 10, 11], 4, join)
}

/// A vector whose lane r is the sum of the lanes of `rows[r]`, in no particular order.
#[inline(always)]
pub fn sums_across_lanes<S: Simd>(rows: [f64x8<S>; LANES]) -> f64x8<S> {
    #[inline(always)]
    fn two<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> f64x4<S> {
        let ((a_low, a_high), (b_low, b_high)) = (a.split(), b.split());
        let (a, b) = (a_low + a_high, b_low + b_high);
        f64x4::load_array(a.simd, [a[0], b[0], a[2], b[2]])
            + f64x4::load_array(a.simd, [a[1], b[1], a[3], b[3]])
    }
    #[inline(always)]
    fn four<S: Simd>(a: f64x4<S>, b: f64x4<S>) -> f64x4<S> {
        let ((a_low, a_high), (b_low, b_high)) = (a.split(), b.split());
        a_low.combine(b_low) + a_high.combine(b_high)
    }
    let [a, b, c, d, e, f, g, h] = rows;
    four(two(a, b), two(c, d)).combine(four(two(e, f), two(g, h)))
}
