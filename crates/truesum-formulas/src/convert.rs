//! Between the elements of any type in host memory and columns of f64.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use truesum::{DType, bf16, f16};
use truesum_simd::lanes::two_to;

use crate::primitives::{ROUNDER, choose};

/// # Safety
/// There must be an element at `first` and at each step from it, for as many as `to` holds.
#[inline(always)]
pub unsafe fn widen(dtype: DType, first: isize, step: isize, to: &mut [f64]) {
    macro_rules! each {
        ($type:ty, $convert:expr) => {{
            let first = with_exposed_provenance::<$type>(first as usize);
            // SAFETY: the caller's promise.
            let at = |offset: isize| $convert(unsafe { first.byte_offset(offset).read_unaligned() });
            const SIZE: isize = size_of::<$type>() as isize;
            match step {
                0 => to.fill(at(0)),
                SIZE => (0..).zip(to).for_each(|(index, to)| *to = at(index * SIZE)),
                _ => (0..).zip(to).for_each(|(index, to)| *to = at(index * step)),
            }
        }};
    }
    match dtype {
        DType::F32 => each!(f32, f64::from),
        DType::F64 => each!(f64, f64::from),
        DType::BF16 => each!(bf16, |x: bf16| f64::from(f32::from_bits(u32::from(x.to_bits()) << 16))),
        DType::F16 => each!(f16, f16::to_f64),
        DType::Bool => each!(u8, |byte| f64::from(byte != 0)),
        DType::U8 => each!(u8, f64::from),
        DType::I8 => each!(i8, f64::from),
        DType::U16 => each!(u16, f64::from),
        DType::I16 => each!(i16, f64::from),
        DType::U32 => each!(u32, f64::from),
        DType::I32 => each!(i32, f64::from),
        DType::U64 => each!(u64, |x| x as f64),
        DType::I64 => each!(i64, |x| x as f64),
        _ => unreachable!("the layout refuses complex numbers"),
    }
}

/// The bits of x in a 16-bit format. The twin of `nearest_bits` in `element.h`.
#[inline(always)]
fn nearest_16_bits<const PRECISION: u64, const BIAS: u64>(x: f64) -> u16 {
    let magnitude = choose(x.abs() < two_to(BIAS as i32 + 1), x.abs(), two_to(BIAS as i32 + 1));
    let binade = f64::from_bits(magnitude.to_bits() >> 52 << 52);
    let rounder = binade.max(two_to(1 - BIAS as i32)) * (ROUNDER * two_to(1 - PRECISION as i32));
    let bits = (((magnitude + rounder) - rounder) * two_to(BIAS as i32 - 1023)).to_bits() >> (53 - PRECISION);
    (if x.is_nan() { 0x7fff >> (PRECISION - 2) << (PRECISION - 2) } else { x.to_bits() >> 63 << 15 | bits })
        as u16
}

/// Every NaN becomes the positive quiet one.
///
/// # Safety
/// As [`widen`], and those elements must be writable.
#[inline(always)]
pub unsafe fn narrow(dtype: DType, from: &[f64], first: isize, step: isize) {
    macro_rules! each {
        ($type:ty, $convert:expr) => {{
            let first = with_exposed_provenance_mut::<$type>(first as usize);
            let put = |offset: isize, x: f64| {
                // SAFETY: the caller's promise.
                unsafe { first.byte_offset(offset).write_unaligned($convert(x)) }
            };
            const SIZE: isize = size_of::<$type>() as isize;
            match step {
                SIZE => (0..).zip(from).for_each(|(index, &x)| put(index * SIZE, x)),
                _ => (0..).zip(from).for_each(|(index, &x)| put(index * step, x)),
            }
        }};
    }
    match dtype {
        DType::F32 => {
            each!(u32, |x: f64| if (x as f32).is_nan() { 0x7fc << 20 } else { (x as f32).to_bits() })
        }
        DType::F64 => each!(u64, |x: f64| if x.is_nan() { 0x7ff8 << 48 } else { x.to_bits() }),
        DType::BF16 => each!(u16, nearest_16_bits::<8, 127>),
        DType::F16 => each!(u16, nearest_16_bits::<11, 15>),
        _ => each!(u8, |x| u8::from(x != 0.0)),
    }
}
