//! The two types that the stages work in. The kernels' twin is `kernels/real.h`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use truesum::Element;

pub trait Real:
    Element
    + bytemuck::Pod
    + PartialOrd
    + From<f32>
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const BITS: u32;
    /// The greatest exponent.
    const BIAS: i32;

    fn nearest(x: f64) -> Self;
    fn bits(self) -> u64;
    fn of_bits(bits: u64) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;

    /// log2 of a positive, normal number, as a whole number and a rest from -1/2 to 1/2.
    fn log2(self) -> (i32, Self);

    /// A number from 0 to 255, rounded to nearest with ties to even.
    fn to_byte(self) -> u8;

    #[inline(always)]
    fn two_to(exponent: i32) -> Self {
        Self::of_bits(((exponent + Self::BIAS) as u64) << (Self::BITS - 2 - Self::BIAS.ilog2() - 1))
    }
}

macro_rules! real {
    ($type:ty, $bits:ty, $log2:expr) => {
        impl Real for $type {
            const BITS: u32 = <$bits>::BITS;
            const BIAS: i32 = <$type>::MAX_EXP - 1;

            #[inline(always)]
            fn nearest(x: f64) -> Self {
                x as $type
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                <$type>::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
            #[inline(always)]
            fn log2(self) -> (i32, Self) {
                $log2(self)
            }
            #[inline(always)]
            fn to_byte(self) -> u8 {
                (self + 1.0 / <$type>::EPSILON).to_bits() as u8
            }
        }
    };
}

real!(f32, u32, truesum_math::log2_f32);
real!(f64, u64, log2_f64);

#[inline(always)]
fn log2_f64(x: f64) -> (i32, f64) {
    let whole = (x.to_bits().wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits()) as i64) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((whole << 52) as u64));
    (whole as i32, truesum_math::log_scaled(mantissa, 0) * std::f64::consts::LOG2_E)
}
