//! Products that are large enough for a GPU to cut their wide factors into slices, and attacks on that estimate's bound.

use rand::Rng;
use truesum::DType::{self, F32, F64, I32, I64};
use truesum::{Device, Op};
use truesum_testkit::data::{STYLES, Style};

use super::products::native_gpus;
use super::{Product, Stack, rng};
use crate::bounds::{rounds, steered};

const DEPTH: usize = 125;

/// Each GPU that has the estimate, with rows and columns that make about one tile for each of its multiprocessors.
fn gpus_and_sides() -> impl Iterator<Item = (Device, [usize; 2])> {
    native_gpus().into_iter().filter_map(|device| {
        let info = device.gpu().unwrap().info().clone();
        let down = (info.compute_units / 2).isqrt().max(1);
        (info.software || info.has_f64_tensor_cores)
            .then_some((device, [128 * down - 3, 64 * (info.compute_units / down) - 5]))
    })
}

/// The two lines make the first entry. The other entries are zeros, so that no second pass mends the first's mistake.
fn check_pair(x: &[f64], y: &[f64]) {
    for (device, [rows, columns]) in gpus_and_sides() {
        let lines = |first: &[f64], count| {
            Stack::of(F64, [count, DEPTH], |row, k| *first.get(k).filter(|_| row == 0).unwrap_or(&0.0))
        };
        Product::new(&lines(x, rows), &lines(y, columns), None, None).check(&device, true);
    }
}

fn check_steered(x: &[f64], y: &[f64]) {
    let [x_bits, y_bits] = [x, y].map(|line| Vec::from_iter(line.iter().map(|x| x.to_bits())));
    for x in steered(Op::Dot, F64, x_bits, Some(&y_bits), 4) {
        check_pair(&Vec::from_iter(x.into_iter().map(f64::from_bits)), y);
    }
}

#[test]
fn every_style_of_data() {
    let rng = &mut rng();
    for (device, [rows, columns]) in gpus_and_sides() {
        for (at, &style) in STYLES.iter().enumerate() {
            // A few such lines are retried one by one, and many go to the finer passes.
            let mut a = Stack::drawn(rng, F64, [1, rows, DEPTH], Style::Ordinary);
            let odd = Stack::drawn(rng, F64, [1, if at % 2 == 0 { 1 } else { 40 }, DEPTH], style).bits;
            a.bits[DEPTH..][..odd.len()].copy_from_slice(&odd);
            let b = Stack::drawn(rng, F64, [1, columns, DEPTH], Style::Ordinary);
            Product::new(&a, &if at % 3 == 0 { b.in_fortran_order() } else { b }, None, None)
                .check(&device, true);
        }
    }
}

#[test]
fn types_batches_and_biases() {
    let rng = &mut rng();
    let cases: [([DType; 2], Option<DType>, Option<DType>); 3] =
        [([F64, F64], Some(F64), Some(F32)), ([F32, F64], None, None), ([I64, I32], None, Some(F64))];
    for (device, [rows, columns]) in gpus_and_sides() {
        for (types, bias, output) in cases {
            let [a, b] = [(0, rows), (1, columns)]
                .map(|(at, lines)| Stack::drawn(rng, types[at], [2, lines, 61], Style::Ordinary));
            let bias = bias.map(|dtype| Stack::drawn(rng, dtype, [1, 1, columns], Style::Ordinary));
            Product::new(&a.in_fortran_order(), &b, bias.as_ref(), output).check_queued(&device);
        }
    }
}

/// A line of equal elements fills the high sum, and its low products all round the same way.
#[test]
fn bound_on_products_that_round_one_way() {
    let rng = &mut rng();
    for _ in 0..rounds(4) {
        let line = [rng.random_range(1.0..2.0); DEPTH];
        check_steered(&line, &line);
    }
}

/// The low sum has a large product, half the result's last place, and a tiny product that breaks the tie. Near some size of that,
/// a sum that is called exact would lose it.
#[test]
fn bound_on_the_least_bit_of_the_least_product() {
    for power in 78..88 {
        check_pair(&[1.0, 2f64.powi(-28), 2f64.powi(-53), 2f64.powi(-power)], &[1.0; 4]);
    }
}

#[test]
fn bound_on_squares_and_products_out_of_range() {
    let [tiny, huge] = [-600, 400].map(|power| 2f64.powi(power));
    check_pair(&[tiny, tiny * 2f64.powi(-60), -tiny], &[huge; 3]);
    check_pair(&[1.3 * 2f64.powi(-538); DEPTH], &[1.3 * 2f64.powi(-538); DEPTH]);
    check_pair(&[1e200, 1.0, -1e200], &[1e200, 1.0, 1e200]);
}
