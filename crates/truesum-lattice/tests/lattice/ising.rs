//! The exact solutions of the Ising model at J = 1, with edges that wrap. Its energy is ours less 2 for each cell.

use std::f64::consts::PI;

/// Onsager's mean of s s' over neighbours, on an endless board.
pub fn onsager(temperature: f64) -> f64 {
    let coupling = 2.0 / temperature;
    let modulus = 2.0 * coupling.sinh() / coupling.cosh().powi(2);
    let (mean, _) = (0..20).fold((1.0, (1.0 - modulus * modulus).sqrt()), |(a, b): (f64, f64), _| {
        ((a + b) / 2.0, (a * b).sqrt())
    });
    (1.0 + (2.0 / PI) * (2.0 * coupling.tanh().powi(2) - 1.0) * (PI / 2.0 / mean)) / coupling.tanh() / 2.0
}

/// Yang's magnetization, on an endless board below the transition.
pub fn yang(temperature: f64) -> f64 {
    (1.0 - (2.0 / temperature).sinh().powi(-4)).powf(0.125)
}

/// Kaufman's logarithm of the partition function for each cell, which holds for a finite board.
fn free_entropy(side: usize, beta: f64) -> f64 {
    let gamma = |mode: usize| match mode {
        0 => 2.0 * beta + beta.tanh().ln(),
        _ => ((2.0 * beta).cosh() / (2.0 * beta).tanh() - (PI * mode as f64 / side as f64).cos()).acosh(),
    };
    let angles = |parity: usize| (0..side).map(move |at| side as f64 * gamma(2 * at + parity) / 2.0);
    let logs = [0, 1].map(|parity| angles(parity).map(|angle| (2.0 * angle.cosh()).ln()).sum::<f64>());
    let part = |parity: usize| {
        (logs[parity] - logs[1]).exp() * (1.0 + angles(parity).map(f64::tanh).product::<f64>())
    };
    (2.0 * (2.0 * beta).sinh()).ln() / 2.0
        + (logs[1] + ((part(0) + part(1)) / 2.0).ln()) / (side * side) as f64
}

/// Our energy and the heat capacity for each cell, by central differences.
pub fn kaufman(side: usize, temperature: f64) -> [f64; 2] {
    const STEP: f64 = 2e-5;
    let [before, at, after] = [-STEP, 0.0, STEP].map(|step| free_entropy(side, 1.0 / temperature + step));
    [2.0 - (after - before) / (2.0 * STEP), (after - 2.0 * at + before) / (STEP * temperature).powi(2)]
}

#[test]
fn kaufmans_solution_is_onsagers_far_from_the_transition() {
    for temperature in [1.8, 3.2] {
        assert!((kaufman(24, temperature)[0] - 2.0 * (1.0 - onsager(temperature))).abs() < 1e-6);
    }
}
