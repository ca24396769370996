//! The `exp` and `log` by which `logsumexp` and `log_sum` are defined, one rounded step at a time. Their bits are released,
//! so they stand here apart from the library's.

const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

pub fn exp(x: f64) -> f64 {
    let x = x.max(-746.0);
    let k = (x * std::f64::consts::LOG2_E).round_ties_even();
    let r = x - k * LN_2[0] - k * LN_2[1];
    let factorial = |n: u64| (1..=n).product::<u64>() as f64;
    let tail = (2..13).rev().fold(1.0 / factorial(13), |tail, n| tail * r + 1.0 / factorial(n));
    (tail * r * r + r + 1.0) * 2f64.powi(k as i32 + 64) / 2f64.powi(64)
}

/// ln(x * 2^`exponent`)
pub fn log(mut x: f64, mut exponent: i64) -> f64 {
    while x <= std::f64::consts::SQRT_2 / 2.0 {
        (x, exponent) = (x * 2.0, exponent - 1);
    }
    while x > std::f64::consts::SQRT_2 {
        (x, exponent) = (x / 2.0, exponent + 1);
    }
    let (f, exponent) = (x - 1.0, exponent as f64);
    let s = f / (2.0 + f);
    let tail = (3..=21).rev().step_by(2).fold(0.0, |tail, odd| (tail + 2.0 / f64::from(odd)) * (s * s));
    exponent * LN_2[0] + (f - (s * (f - tail) - exponent * LN_2[1]))
}

pub fn log_1p(x: f64) -> f64 {
    log(1.0 + x, 0) + (x - ((1.0 + x) - 1.0)) / (1.0 + x)
}
