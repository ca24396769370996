//! Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random words as a function of a seed and a
//! counter, so that no result depends on who draws them, or in what order.

/// The twin in the kernel dialect of `truesum-device`.
pub const C_HEADER: truesum_device::File = truesum_device::kernel_file!("random.h");

/// The four words for a counter.
#[inline(always)]
pub fn philox(seed: u64, counter: [u32; 4]) -> [u32; 4] {
    let ([mut a, mut b, mut c, mut d], mut low, mut high) = (counter, seed as u32, (seed >> 32) as u32);
    for _ in 0..10 {
        let (first, second) = (u64::from(a) * 0xd251_1f53, u64::from(c) * 0xcd9e_8d57);
        [a, b, c, d] =
            [(second >> 32) as u32 ^ b ^ low, second as u32, (first >> 32) as u32 ^ d ^ high, first as u32];
        (low, high) = (low.wrapping_add(0x9e37_79b9), high.wrapping_add(0xbb67_ae85));
    }
    [a, b, c, d]
}

/// A word as one of the 2^24 evenly spaced numbers from 0 to just below 1.
#[inline(always)]
pub fn uniform(word: u32) -> f32 {
    (word >> 8) as i32 as f32 * (1.0 / 16_777_216.0)
}

/// Two words as two independent standard normal numbers, by Box and Muller's method. The radius is cut
/// off at 5.8, and each number is within 1e-3 of its true value near zero and 1e-5 elsewhere.
#[inline(always)]
pub fn normals(radial: u32, angular: u32) -> [f32; 2] {
    let (whole, rest) = crate::log2_f32(1.0 - uniform(radial));
    let radius = ((whole as f32 + rest) * (-2.0 * std::f32::consts::LN_2)).sqrt();
    // Taylor's series within a quarter turn either way; a spare bit picks the half of the circle.
    let angle = (uniform(angular) - 0.5) * std::f32::consts::PI;
    let (square, mut sine) = (angle * angle, -1.0f32 / 39_916_800.0);
    for coefficient in [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0] {
        sine = sine.mul_add(square, coefficient);
    }
    let mut cosine = -1.0f32 / 3_628_800.0;
    for coefficient in [1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0] {
        cosine = cosine.mul_add(square, coefficient);
    }
    [radius * (sine * angle), f32::from_bits((radius * cosine).to_bits() ^ angular << 31)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox(0, [0; 4]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(philox(u64::MAX, [u32::MAX; 4]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        let pi = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
        assert_eq!(philox(0x299f_31d0_a409_3822, pi), [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]);
    }

    #[test]
    fn normals_have_the_moments_of_independent_ones() {
        let pairs: Vec<_> = (0..1_000_000)
            .map(|at| philox(1, [at, 0, 0, 0]))
            .map(|words| normals(words[0], words[1]))
            .collect();
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            pairs.iter().map(|[x, y]| of((*x).into(), (*y).into())).sum::<f64>() / 1e6
        };
        // Each bound is about four standard errors.
        for (power, expected, bound) in [(1, 0.0, 0.004), (2, 1.0, 0.006), (4, 3.0, 0.04)] {
            assert!((mean(&|x, _| x.powi(power)) - expected).abs() < bound);
            assert!((mean(&|_, y| y.powi(power)) - expected).abs() < bound);
        }
        assert!(mean(&|x, y| x * y).abs() < 0.004);
    }
}
