//! Attacks on the products' error bounds, as `crate::bounds` has for the reductions.

use rand::Rng;
use truesum::{DType, Op};

use super::{Product, Stack, rng};
use crate::bounds::{bits_in, rounds, steered};

/// The two lines make the first entry. The other entries are zeros, so that no second pass mends the first's mistake.
/// The CPU has a kernel for many rows, and for few it has one for each way that the second factor can lie.
fn check_pair(dtype: DType, output: DType, x: &[u64], y: &[u64], bias: Option<f64>) {
    let lines = |first: &[u64], count: usize| {
        let mut bits = first.to_vec();
        bits.resize(count * first.len(), 0);
        Stack::new(dtype, [1, count, first.len()], bits)
    };
    let (bias, b) = (bias.map(|bias| Stack::of(dtype, [1, 1], |_, _| bias)), lines(y, 17));
    Product::new(&lines(x, 9), &b, bias.as_ref(), Some(output)).check_everywhere();
    for b in [b.clone(), b.in_fortran_order()] {
        let product = Product::new(&lines(x, 1), &b, bias.as_ref(), Some(output));
        crate::backends::cpus().iter().for_each(|device| _ = product.check(device, false));
    }
}

fn check_steered(dtype: DType, x: &[f64], y: &[f64]) {
    let [x, y] = [x, y].map(|line| Vec::from_iter(line.iter().map(|&x| bits_in(dtype, x))));
    steered(Op::Dot, dtype, x, Some(&y), 4).iter().for_each(|x| check_pair(dtype, dtype, x, &y, None));
}

/// The first eight products are large, and every later one rounds the same way. The two norms are no greater than they must be.
#[test]
fn products_that_round_one_way() {
    let rng = &mut rng();
    for round in 0..rounds(12) {
        let (len, small) = (
            [15, 60, 120][round as usize % 3],
            rng.random_range(1.0..2.0) * 2f64.powi(-rng.random_range(22..28)),
        );
        let line = Vec::from_iter((0..len).map(|at| if at < 8 || at + 4 >= len { 1.0 } else { small }));
        check_steered(DType::F32, &line, &line);
    }
}

/// Each later product is lost whole, so the error grows with the depth, far past what a GPU's first leg loses.
#[test]
fn a_long_run_of_products_that_are_lost() {
    let line = Vec::from_iter((0..6000).map(|at| if at < 8 { 1.0 } else { 0.97 * 2f64.powi(-25) }));
    let mut other = line.clone();
    other[5996..].fill(2f64.powi(-10));
    check_steered(DType::F32, &line, &other);
}

/// Every product is too small for the high sum, so the low sum grows, and rounds the same way at each step.
#[test]
fn residuals_that_round_one_way() {
    let rng = &mut rng();
    for _ in 0..rounds(12) {
        let small = rng.random_range(1.0..2.0) * 2f64.powi(-26);
        let line = Vec::from_iter((0..120).map(|at| if at == 0 || at >= 116 { 1.0 } else { small }));
        check_steered(DType::F64, &line, &line);
    }
}

/// One, half its last place, and a tiny product that breaks the tie. Near some size of that, a sum that is called exact would lose it.
#[test]
fn the_least_bit_of_the_least_product() {
    for (dtype, precision, tiny) in [(DType::F32, 24, 46..60), (DType::F64, 53, 98..112)] {
        for power in tiny {
            let x =
                [1.0 + 2f64.powi(-5), 2f64.powi(-precision), 2f64.powi(-power)].map(|x| bits_in(dtype, x));
            check_pair(dtype, dtype, &x, &[bits_in(dtype, 1.0); 3], None);
        }
    }
}

/// The products are exact and make a tie, which only the bias breaks, from far below the sum's last place.
#[test]
fn a_bias_that_breaks_a_tie() {
    for (odd, sign) in [(0.0, 1.0), (1.0, -1.0)] {
        let x = [1.0 + odd * 2f64.powi(-23), 2f64.powi(-24), 0.0].map(|x| bits_in(DType::F32, x));
        check_pair(DType::F32, DType::F32, &x, &[bits_in(DType::F32, 1.0); 3], Some(sign * 2f64.powi(-70)));
    }
}

/// Each product is under half the least subnormal, and together they are several.
#[test]
fn products_that_underflow() {
    let x = [(1.3 * 2f64.powi(-538)).to_bits(); 15];
    check_pair(DType::F64, DType::F64, &x, &x, None);
}

/// A line's squares are too small for the type that a GPU sums them in, and its products cancel down to what was rounded away.
#[test]
fn squares_that_underflow() {
    let x = [1.0, 2f64.powi(-60), -1.0].map(|x| bits_in(DType::F32, x * 2f64.powi(-80)));
    check_pair(DType::F32, DType::F32, &x, &[bits_in(DType::F32, 2f64.powi(50)); 3], None);
}
