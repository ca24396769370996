use rand::Rng;
use rand::seq::IndexedRandom;
use truesum::DType::*;
use truesum::{Device, ErrorKind, Matmul, View, matmul};
use truesum_testkit::data::{STYLES, Style};

use super::{Product, Stack, rng};
use crate::backends;
use crate::case::Arrangement;
use crate::properties::variable;

pub(super) fn native_gpus() -> Vec<Device> {
    backends::reproducible().into_iter().filter(|device| device.gpu().is_some()).collect()
}

/// The CPU's tiles are up to 8 by 24, and a GPU's stages 32 deep. Either factor lies either way.
#[test]
fn every_remainder_of_the_tiles() {
    let rng = &mut rng();
    for dtype in [F32, F64] {
        for at in 0..66 {
            let (rows, columns, depth) = (1 + at % 33, 17 + at * 7 % 48, at);
            let [a, b] =
                [rows, columns].map(|lines| Stack::drawn(rng, dtype, [1, lines, depth], Style::Ordinary));
            let [a, b] = if at < 33 { [a, b.in_fortran_order()] } else { [a.in_fortran_order(), b] };
            Product::new(&a, &b, None, None).check_everywhere();
        }
    }
}

/// These reach each tile of a GPU, with whole and split depths, and several of the CPU's blocks, slabs and depths.
#[test]
fn products_of_many_tiles() {
    let rng = &mut rng();
    let mut shapes = vec![
        [1, 250, 253, 37],
        [1, 3, 1100, 530],
        [1, 1100, 1, 2100],
        [1, 30, 257, 400],
        [1, 500, 13, 200],
        [1, 20, 21, 5003],
        [37, 60, 50, 20],
    ];
    if native_gpus().iter().all(|device| !device.gpu().unwrap().info().software)
        || variable("TRUESUM_TEST_SCALE", 1) > 1
    {
        shapes.extend([
            [1, 1409, 1531, 211],
            [1, 1031, 1009, 137],
            [1, 31, 4099, 1021],
            [1, 7, 4099, 1021],
            [1, 4099, 15, 1021],
        ]);
    }
    for (at, [matrices, rows, columns, depth]) in shapes.into_iter().enumerate() {
        for dtype in [F32, F64] {
            let [a, b] = [rows, columns]
                .map(|lines| Stack::drawn(rng, dtype, [matrices, lines, depth], Style::Ordinary));
            let b = if at % 2 == 1 { b.in_fortran_order() } else { b };
            Product::new(&a, &b, None, None).check_everywhere();
        }
    }
}

#[test]
fn every_style_of_data_with_and_without_a_bias() {
    let rng = &mut rng();
    for (dtype, [rows, columns, depth]) in
        [(F32, [11, 19, 70]), (F64, [11, 19, 70]), (BF16, [3, 20, 9]), (F16, [19, 2, 300]), (I64, [9, 9, 5])]
    {
        for style in STYLES {
            let partner = if matches!(style, Style::Cancelling | Style::BesideATie) {
                Style::NearlyConstant
            } else {
                style
            };
            let (a, b) = (
                Stack::drawn(rng, dtype, [1, rows, depth], style),
                Stack::drawn(rng, dtype, [1, columns, depth], partner),
            );
            Product::new(&a, &b, None, None).check_everywhere();
            Product::new(&a, &b, Some(&Stack::drawn(rng, dtype, [1, rows, columns], style)), None)
                .check_everywhere();
        }
    }
}

#[test]
fn any_types_layouts_and_batches() {
    let rng = &mut rng();
    let types = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F32, F32, F64, F64];
    for round in 0..400 * variable("TRUESUM_TEST_SCALE", 1) as usize {
        let mut side = || *[1, 2, 3, 7, 8, 9, 17, 26].choose(rng).unwrap();
        let (rows, columns, depth, matrices) = (side(), side(), side() * side() - 1, 1 + round % 3);
        let (first, is_mixed) = (*types.choose(rng).unwrap(), rng.random_ratio(1, 3));
        let bias_sides = [[1, columns], [rows, 1], [rows, columns]]
            .choose(rng)
            .copied()
            .filter(|_| rng.random_ratio(1, 3));
        let mut stack = |[lines, depth]: [usize; 2]| {
            let dtype = if is_mixed { *types.choose(rng).unwrap() } else { first };
            let (shape, style) =
                ([if rng.random() { matrices } else { 1 }, lines, depth], *STYLES.choose(rng).unwrap());
            let style = if rng.random() { Style::Ordinary } else { style };
            Stack { arrangement: Arrangement::random(rng, 3), ..Stack::drawn(rng, dtype, shape, style) }
        };
        let (a, b) = (stack([rows, depth]), stack([columns, depth]));
        let bias = bias_sides.map(stack).filter(|bias| bias.shape[0] <= a.shape[0].max(b.shape[0]));
        let dtype = [F16, BF16, F32, F64].choose(rng).copied().filter(|_| rng.random_ratio(1, 3));
        let product = Product::new(&a, &b, bias.as_ref(), dtype);
        // A GPU compiles for each case.
        let gpus = backends::in_turn(backends::gpus(), round / 20).into_iter().filter(|_| round % 20 == 0);
        for device in backends::cpus()
            .into_iter()
            .chain(gpus)
            .filter(|device| bias.is_none() || !backends::is_webgpu(device))
        {
            product.check(&device, round % 3 > 0);
        }
    }
}

/// Each would leave a large part of its entries to the exact path, if only a bound on the norms decided them.
#[test]
fn awkward_matrices_are_seldom_recomputed() {
    // A GPU has a second pass only for a product that is large for it.
    let units =
        native_gpus().iter().flat_map(Device::gpu).map(|gpu| gpu.info().compute_units).fold(2, usize::max);
    let side = 16 + (64.0 * (units as f64).cbrt()) as usize;
    let rng = &mut rng();
    let noise: Vec<f64> = (0..side * side).map(|_| rng.random_range(-1.0..1.0)).collect();
    let noise = |row: usize, k: usize| noise[row * side + k];
    // A reflection, whose rows are orthogonal but for their rounding.
    let squares: f64 = (0..side).map(|k| noise(0, k).powi(2)).sum();
    let mirror = |row: usize, k: usize| f64::from(row == k) - 2.0 * noise(0, row) * noise(0, k) / squares;
    type Element<'a> = &'a dyn Fn(usize, usize) -> f64;
    let cases: [(&str, Element<'_>, Element<'_>); 5] = [
        ("whole numbers", &|row, k| (2.0 * noise(row, k)).round(), &|row, k| noise(k, row).round()),
        ("triangles", &|row, k| noise(row, k) * f64::from(k >= row), &|row, k| {
            noise(row, k) * f64::from(k <= row)
        }),
        ("a mask", &|row, k| f64::from(noise(k, row) > 0.97), &noise),
        ("orthogonal rows", &mirror, &mirror),
        ("huge channels", &|row, k| noise(row, k) * if k % 50 == 0 { 1e5 } else { 1.0 }, &|row, k| {
            noise(k, row) * if k % 50 == 0 { 1e-5 } else { 1.0 }
        }),
    ];
    for (name, a, b) in cases {
        for dtype in [F32, F64] {
            let product =
                Product::new(&Stack::of(dtype, [side; 2], a), &Stack::of(dtype, [side; 2], b), None, None);
            for device in backends::reproducible() {
                let recomputed = product.check(&device, true);
                assert!(
                    recomputed <= side * side / 12,
                    "{recomputed} entries of {name} in {dtype} on {device:?}"
                );
            }
        }
    }
}

/// With few entries and a long depth, the second pass is split too, and several blocks share each entry that is left.
#[test]
fn a_long_product_that_cancels_is_queued() {
    let rng = &mut rng();
    for (dtype, lines, depth, style) in [
        (F32, 12, 30_002, Style::Ordinary),
        (F64, 12, 30_002, Style::Ordinary),
        (F64, 5, 20_002, Style::Wide),
    ] {
        let [mut a, mut b] = [(); 2].map(|()| Stack::drawn(rng, dtype, [1, lines, depth], style));
        for at in (0..lines * depth).step_by(2) {
            (a.bits[at + 1], b.bits[at + 1]) = (a.bits[at] ^ 1 << (8 * dtype.size() - 1), b.bits[at]);
        }
        let product =
            Product::new(&a, &b, Some(&Stack::drawn(rng, dtype, [1, 1, lines], Style::Subnormal)), None);
        backends::cpus().iter().for_each(|device| _ = product.check(device, false));
        native_gpus().iter().for_each(|device| product.check_queued(device));
    }
}

#[test]
fn host_arrays_go_through_a_small_gpu_in_blocks() {
    let rng = &mut rng();
    let [a, b, bias] =
        [[2, 70, 30], [1, 45, 30], [1, 1, 45]].map(|shape| Stack::drawn(rng, F32, shape, Style::Ordinary));
    let product = Product::new(&a, &b, Some(&bias), None);
    native_gpus().iter().for_each(|device| _ = product.check(&backends::cramped(device, 12_000), false));
    let [a, b] = [300, 200].map(|lines| Stack::drawn(rng, F32, [1, lines, 5], Style::Ordinary));
    native_gpus().iter().for_each(|device| {
        _ = Product::new(&a, &b, None, None).check(&backends::cramped(device, 1 << 20), true)
    });
}

#[test]
fn webgpu_multiplies_through_dot() {
    let rng = &mut rng();
    for device in backends::gpus().into_iter().filter(backends::is_webgpu) {
        for (dtype, depth) in [(F32, 33), (F64, 33), (F32, 0)] {
            let [a, b] =
                [[2, 5, depth], [1, 6, depth]].map(|shape| Stack::drawn(rng, dtype, shape, Style::Ordinary));
            Product::new(&a, &b, None, None).check(&device, dtype == F32);
        }
        let refusal = Matmul::new()
            .bias(&[1f32])
            .device(device)
            .run(&[1f32], View::from(&[1f32]).reshape(&[1, 1]).unwrap())
            .unwrap_err();
        assert!(refusal.kind() == ErrorKind::Unsupported && refusal.to_string().contains("use cpu"));
    }
}

#[test]
fn what_cannot_be_multiplied_is_refused_by_its_cause() {
    let ones = |shape: &[usize]| View::from(&[1f32]).as_strided(shape, &vec![0; shape.len()], 0).unwrap();
    let cause = |outcome: truesum::Result<truesum::Array>| outcome.unwrap_err().to_string();
    assert!(
        cause(matmul(ones(&[2, 3]), ones(&[4, 5])))
            .contains("has 3 elements, and a column of the second has 4")
    );
    assert!(cause(matmul(ones(&[2, 3, 3]), ones(&[4, 3, 3]))).contains("do not broadcast"));
    assert!(cause(matmul(ones(&[]), ones(&[3]))).contains("single numbers"));
    assert!(
        cause(Matmul::new().bias(ones(&[2])).run(ones(&[2, 3]), ones(&[3, 4])))
            .contains("a bias of shape [2]")
    );
    assert!(cause(matmul(ones(&[1 << 23, 1]), ones(&[1, 1 << 23]))).contains("too large for the memory"));
    assert!(cause(matmul(&[truesum::Complex::new(1f32, 0.0)], &[1f32])).contains("complex"));
    assert!(cause(Matmul::new().dtype(I32).run(&[1f32], &[1f32])).contains("gives a float"));
    for device in backends::reproducible() {
        let hundreds = View::from(&[100i8]).as_strided(&[9, 9], &[0, 0], 0).unwrap();
        assert!(
            cause(Matmul::new().dtype(I16).device(device).run(&hundreds, &hundreds))
                .contains("does not fit in i16")
        );
    }
}
