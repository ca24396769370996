//! `exp` and `log` built from `+ - * /` and `fma` alone, so that every CPU and GPU gives the same bits.
//!
//! [`C_HEADER`] holds their twins for kernels. Each is within 2 units in the last place, unless it says.

pub mod random;

use std::f64::consts::{LOG2_E, SQRT_2};
use std::ops::{Add, Mul, Sub};

use truesum_device::{File, kernel_file};

/// The same functions in the kernel dialect of `truesum-device`.
pub const C_HEADER: File = kernel_file!("math.h");

/// The f32 functions and Philox in WGSL, which does not promise the same bits for floats.
pub const WGSL_HEADER: File = kernel_file!("math.wgsl");

/// The first 32 bits of ln 2, so that its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);

/// Adding this rounds a small number to an integer, which then sits in the low bits of the sum.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// Below this, e^x rounds to zero.
pub const EXP_FLOOR: f64 = -746.0;

/// e^x for `x <= 0`.
pub fn exp(x: f64) -> f64 {
    exp_lanes(x.max(EXP_FLOOR), |k| f64::from_bits(k.to_bits().wrapping_add(1023) << 52))
}

/// [`exp`] on a vector or a number from [`EXP_FLOOR`] to 0. `two_to` takes `k + ROUNDER` to 2^k.
#[inline(always)]
pub fn exp_lanes<T>(x: T, two_to: impl Fn(T) -> T) -> T
where
    T: Copy + Sub<Output = T> + Mul<Output = T> + Add<Output = T>,
    T: Add<f64, Output = T> + Sub<f64, Output = T> + Mul<f64, Output = T>,
{
    let shifted = x * LOG2_E + ROUNDER;
    let k = shifted - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    // Taylor's series to r^13. With |r| <= 0.347 the next term is below 2^-57.
    let mut tail = r * (1.0 / 6227020800.0) + 1.0 / 479001600.0;
    for factorial in [39916800.0, 3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0] {
        tail = tail * r + 1.0 / factorial;
    }
    // Scaled in two steps, so that only the second can underflow.
    (tail * r * r + r + 1.0) * two_to(shifted + 64.0) * (1.0 / (1u128 << 64) as f64)
}

/// ln(x * 2^`scale`) for a positive, normal `x`.
#[inline(always)]
pub fn log_scaled(x: f64, scale: i32) -> f64 {
    let mut exponent = (x.to_bits() >> 52) as i32 - 1023 + scale;
    let mut mantissa = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1f64.to_bits());
    if mantissa > SQRT_2 {
        mantissa *= 0.5;
        exponent += 1;
    }
    // ln(1 + f) = 2 atanh(s) = f - s (f - tail), as 2s = f - sf. With |s| <= 0.172 the series' next
    // term is below 2^-60 of the result.
    let f = mantissa - 1.0;
    let s = f / (2.0 + f);
    let tail = (1..=10).rev().fold(0.0, |tail, n| (tail + 2.0 / f64::from(2 * n + 1)) * (s * s));
    let exponent = f64::from(exponent);
    exponent * LN_2_HIGH + (f - (s * (f - tail) - exponent * LN_2_LOW))
}

/// ln(1 + x) for a finite `x >= 0`.
pub fn log_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    log_scaled(sum, 0) + (x - (sum - 1.0)) / sum
}

/// log2 of a positive, normal `x`, as a whole number and a rest from -1/2 to 1/2 that is within 4e-7.
#[inline(always)]
pub fn log2_f32(x: f32) -> (i32, f32) {
    let whole = (x.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let f = f32::from_bits(x.to_bits().wrapping_sub((whole << 23) as u32)) - 1.0;
    // The minimax polynomial of degree 7 through zero.
    let mut rest = 0.170_634_34f32;
    for coefficient in [-0.272_697_9, 0.297_262_6, -0.358_961_85, 0.480_465_02, -0.721_375_9, 1.442_699_7] {
        rest = rest.mul_add(f, coefficient);
    }
    (whole, rest * f)
}

/// 10^x, for a result that is normal. The rounding of x ln 10 adds up to 3 |x| units in the last place.
pub fn exp10(x: f64) -> f64 {
    let small = exp(-x.abs() * std::f64::consts::LN_10);
    if x > 0.0 { 1.0 / small } else { small }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_ulps(inputs: impl Fn(f64) -> f64, ours: fn(f64) -> f64, platform: fn(f64) -> f64) -> u64 {
        let ulps = |x| ours(x).to_bits().abs_diff(platform(x).to_bits());
        (0..=200_000).map(|i| ulps(inputs(f64::from(i) / 200_000.0))).max().unwrap()
    }

    #[test]
    fn each_function_is_within_an_ulp_of_the_platform() {
        assert!(worst_ulps(|t| -750.0 * t, exp, f64::exp) <= 1);
        assert!(worst_ulps(|t| -t, exp, f64::exp) <= 1);
        assert!(worst_ulps(|t| 0.5 + 2.0 * t, |x| log_scaled(x, 0), f64::ln) <= 1);
        assert!(worst_ulps(|t| (1400.0 * t - 700.0).exp(), |x| log_scaled(x, 0), f64::ln) <= 1);
        assert!(worst_ulps(|t| (80.0 * t - 50.0).exp(), log_1p, f64::ln_1p) <= 1);
    }

    #[test]
    fn log2_f32_keeps_its_bound() {
        for x in (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(997).map(f32::from_bits) {
            let (whole, rest) = log2_f32(x);
            assert!((f64::from(whole) + f64::from(rest) - f64::from(x).log2()).abs() < 4e-7, "{x}");
        }
    }

    #[test]
    fn exact_cases_are_exact() {
        assert_eq!([exp(0.0), exp(f64::NEG_INFINITY), exp(-745.0)], [1.0, 0.0, 5e-324]);
        assert_eq!(
            [log_scaled(1.0, 0), log_scaled(0.25, 2), log_1p(0.0), log_1p(1e-300)],
            [0.0, 0.0, 0.0, 1e-300]
        );
    }
}
