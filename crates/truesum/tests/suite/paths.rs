//! Cases aimed at one path each: the exact fallback, splits over threads and groups, and pieces.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{DType, Device, Op, Reduction, View};

use crate::backends;
use crate::case::{Arrangement, Setting, bits_of};
use truesum_testkit::data::{STYLES, Style, generate};

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(7)
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn data_that_defeats_the_estimate_takes_the_exact_path() {
    let cases = [
        (Op::Sum, DType::F64, Style::CancellingHuge),
        (Op::Mean, DType::F64, Style::BesideATie),
        (Op::Std, DType::F64, Style::Subnormal),
        (Op::Dot, DType::F64, Style::Wide),
        (Op::Average, DType::I64, Style::Wide),
    ];
    for (at, (op, input, style)) in cases.into_iter().enumerate() {
        let setting = Setting::new(op, input, &[40, 300], &[1]);
        let case = setting.case(&mut rng(), style);
        for device in backends::in_turn(backends::all(), at) {
            let recomputed = case.check(&device, true) > 0;
            assert_eq!(
                recomputed,
                backends::estimates_sums(&device),
                "{op} of {style:?} {input} on {device:?}"
            );
        }
    }
}

/// Two outputs in three defeat the first pass. On the CPU the second decides most of them, so few take the exact path.
#[test]
fn a_second_pass_over_hard_sums_keeps_every_kind_of_element() {
    let cases: [(Op, DType, &[usize], usize); 4] = [
        (Op::Sum, DType::F32, &[400, 75], 1),
        (Op::Mean, DType::F64, &[75, 404], 0),
        (Op::Sum, DType::F64, &[900, 7], 1),
        (Op::Mean, DType::BF16, &[700, 33], 1),
    ];
    for (at, (op, input, shape, axis)) in cases.into_iter().enumerate() {
        let setting = Setting { skip_nan: at % 2 == 1, ..Setting::new(op, input, shape, &[axis]) };
        let (len, outputs, rng) = (shape[axis], shape[1 - axis], &mut rng());
        // Most outputs cancel over some sixty decades, or over more.
        let output = |output: usize| {
            let style = [Style::BesideATie, Style::Cancelling, STYLES[output / 3 % STYLES.len()]][output % 3];
            let is_narrowed = input == DType::F64 && output % 3 < 2 && !output.is_multiple_of(5);
            let narrowed = |bits: u64| bits & !(0x7ff << 52) | ((bits >> 52 & 0x7ff) % 200 + 923) << 52;
            let elements = generate(rng, input, style, len).into_iter();
            elements.map(|bits| if is_narrowed { narrowed(bits) } else { bits }).collect::<Vec<_>>()
        };
        let rows: Vec<_> = (0..outputs).map(output).collect();
        let element =
            |at: usize| if axis == 1 { rows[at / len][at % len] } else { rows[at % outputs][at / outputs] };
        let case = setting.case_of((0..len * outputs).map(element).collect(), None, None, "hard".into());
        for device in backends::reproducible() {
            let recomputed = case.check(&device, true);
            assert!(
                device.gpu().is_some() || recomputed < outputs / 3,
                "{recomputed} of {setting:?} on {device:?}"
            );
        }
    }
}

#[test]
fn ordinary_data_is_decided_by_the_estimate_even_on_ties() {
    let cases = [
        (Op::Sum, DType::F32, 4),
        (Op::Mean, DType::F64, 4),
        (Op::Std, DType::F32, 2),
        (Op::Std, DType::F64, 2),
    ];
    for (op, input, len) in cases {
        let setting = Setting::new(op, input, &[1024, len], &[1]);
        let case = setting.case(&mut rng(), Style::Ordinary);
        for device in backends::all() {
            assert_eq!(case.check(&device, true), 0, "{op} of {input} on {device:?}");
        }
    }
}

#[test]
fn a_product_beside_a_tie_is_redone_at_more_precision() {
    // The first two make 2^54 - 1, which is a tie. The last four make 1 - x^6, just below one.
    let x = 2f64.powi(-26);
    let mut factors = vec![2f64.powi(27) + 1.0, 2f64.powi(27) - 1.0];
    factors.extend([1.0 + x, 1.0 - x + x * x, 1.0 - x, 1.0 + x + x * x]);
    let setting = Setting::new(Op::Prod, DType::F64, &[factors.len()], &[0]);
    let case = setting.case_of(bits(&factors), None, None, "beside a tie".into());
    let subnormal =
        setting.case_of(bits(&[1e-300, 1e-10, 3.0, 1.1, 1.3, 1e-8]), None, None, "subnormal".into());
    for device in backends::all() {
        let expected = [1, 0];
        assert_eq!([case.check(&device, true), subnormal.check(&device, false)], expected, "{device:?}");
    }
}

/// A tie times 2^210 - 1, as that number's cyclotomic factors, among enough ones for a GPU's threads to share them.
#[test]
fn a_product_very_near_a_tie_doubles_its_precision() {
    // Each factor is odd and below 2^53, so it can be found modulo 2^64.
    let inverse = |odd: u64| (0..6).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    let mut cyclotomic: Vec<(u32, u64)> = Vec::new();
    for order in (1..=210).filter(|order| 210 % order == 0) {
        let whole = 1u64.checked_shl(order).unwrap_or(0).wrapping_sub(1);
        let earlier = cyclotomic.iter().filter(|(divisor, _)| order % divisor == 0);
        cyclotomic
            .push((order, earlier.fold(whole, |rest, &(_, factor)| rest.wrapping_mul(inverse(factor)))));
    }
    let mut factors = Vec::from_iter(cyclotomic.iter().map(|&(_, factor)| factor as f64));
    factors.extend([2f64.powi(27) + 1.0, 2f64.powi(27) - 1.0]);
    for len in [factors.len(), 1100] {
        factors.resize(len, 1.0);
        let setting = Setting::new(Op::Prod, DType::F64, &[len], &[0]);
        let case = setting.case_of(bits(&factors), None, None, "very near a tie".into());
        for device in backends::reproducible() {
            assert_eq!(
                [case.check(&device, true), case.check(&backends::cramped(&device, 4096), false)],
                [1, 1],
                "{device:?}"
            );
        }
    }
}

/// Data that is awkward, but not rare.
#[test]
fn everyday_data_needs_no_exact_path() {
    let normal = |len| generate(&mut rng(), DType::F64, Style::Ordinary, len).into_iter().map(f64::from_bits);
    let scaled = |scale: f64| normal(1200).map(|x| (x * scale).to_bits()).collect::<Vec<_>>();
    let times = &mut rng();
    let stamps = (0..1200).map(|_| 1_790_000_000_000_000_000 + times.random_range(0..1u64 << 55)).collect();
    for (op, input, x) in [
        (Op::Norm2, DType::F64, scaled(1e-170)),
        (Op::Rms, DType::F64, scaled(1e200)),
        (Op::Prod, DType::F64, scaled(1e-79)),
        (Op::Var, DType::I64, stamps),
    ] {
        let setting = Setting::new(op, input, &[300, 4], &[1]);
        let case = setting.case_of(x, None, None, "everyday".into());
        backends::reproducible()
            .iter()
            .for_each(|device| assert_eq!(case.check(device, true), 0, "{op} on {device:?}"));
    }
    let mut spoilt = scaled(1.0);
    spoilt[700] = f64::NEG_INFINITY.to_bits();
    for op in [Op::Dot, Op::Average, Op::Var, Op::Norm2] {
        let setting = Setting::new(op, DType::F64, &[1200], &[0]);
        let case = setting.case_of(
            spoilt.clone(),
            setting.second.map(|_| scaled(-2.0)),
            None,
            "one infinity".into(),
        );
        backends::reproducible()
            .iter()
            .for_each(|device| assert_eq!(case.check(device, true), 0, "{op} on {device:?}"));
    }
}

#[test]
fn narrow_floats_give_the_same_bits_in_either_arithmetic() {
    let cases = [
        (Op::Sum, DType::F32),
        (Op::Mean, DType::BF16),
        (Op::Norm1, DType::F16),
        (Op::SumSquares, DType::BF16),
        (Op::Rms, DType::F32),
        (Op::SumSquares, DType::F16),
    ];
    for (op, input) in cases {
        // Rows of this length start at every remainder of a load.
        let (setting, rng) = (Setting::new(op, input, &[17, 601], &[1]), &mut rng());
        for case in STYLES.map(|style| setting.case(rng, style)) {
            backends::in_both_arithmetics().iter().for_each(|device| _ = case.check(device, true));
        }
    }
}

/// Most of the data is ordinary, so that windows which lose nothing stand between ones that do.
#[test]
fn a_window_that_raises_the_inexact_flag_is_done_again() {
    let shapes: [(&[usize], usize); 7] = [
        (&[90_003], 0),
        (&[5, 9001], 1),
        (&[70, 1203], 1),
        (&[900, 61], 1),
        (&[1100, 75], 0),
        (&[30_001, 3], 0),
        (&[9000, 9], 1),
    ];
    for (input, (shape, axis)) in
        [DType::F32, DType::F64, DType::BF16].into_iter().flat_map(|input| shapes.map(|shape| (input, shape)))
    {
        let (len, rng) = (shape.iter().product(), &mut rng());
        let setting = Setting {
            dtype: Some(if input == DType::F64 { input } else { DType::F32 }),
            ..Setting::new(Op::Sum, input, shape, &[axis])
        };
        for style in [Style::Ordinary, Style::Cancelling, Style::BesideATie, Style::Special] {
            let mut x = generate(rng, input, Style::Ordinary, len);
            for first in [3, len / 2, len - 12] {
                x[first..][..12].copy_from_slice(&generate(rng, input, style, 12));
            }
            let case = setting.case_of(x, None, None, format!("some {style:?}"));
            backends::cpus().iter().for_each(|device| _ = case.check(device, true));
        }
    }
}

#[test]
fn a_large_result_holds_nothing_of_the_one_before() {
    let sums = Reduction::new(Op::Sum).axes(&[0]);
    for (element, rows) in [(1.5f64, 2), (0.0, 2), (2.5, 3), (1.0, 0)] {
        let result =
            sums.run(View::from(&[element]).as_strided(&[rows, 600_000], &[0, 0], 0).unwrap()).unwrap();
        assert!(result.as_slice::<f64>().unwrap().iter().all(|&sum| sum == element * rows as f64));
    }
}

#[test]
fn logsumexp_beside_a_tie_takes_the_exact_path() {
    // Two terms whose sum is a tie, and a third far below them.
    let pairs = (1..200).flat_map(|i| [0.0, -0.1 - f64::from(i) * 1e-3, -0.2, -200.0]);
    let setting = Setting::new(Op::LogSumExp, DType::F64, &[199, 4], &[1]);
    let case = setting.case_of(bits(&pairs.collect::<Vec<_>>()), None, None, "ties".into());
    for device in backends::all() {
        assert_eq!(case.check(&device, true) > 0, backends::estimates_sums(&device), "{device:?}");
    }
}

#[test]
fn large_arrays_are_split_over_threads_and_groups() {
    let cases: [(Op, DType, &[usize], &[usize]); 14] = [
        (Op::Sum, DType::F32, &[300_001], &[0]),
        (Op::Mean, DType::F64, &[131, 2100], &[0]),
        (Op::Var, DType::F32, &[2, 50_001, 3], &[1]),
        (Op::Mean, DType::F16, &[70_000, 4], &[0]),
        (Op::ArgMax, DType::U8, &[90_001, 3], &[0]),
        (Op::ArgMin, DType::BF16, &[20, 3, 5000], &[0, 2]),
        (Op::Average, DType::F32, &[600, 520], &[0]),
        (Op::Max, DType::I64, &[9000, 32], &[1]),
        (Op::Mean, DType::F32, &[3, 20_004, 3], &[1]),
        (Op::Sum, DType::F32, &[2100, 70], &[1]),
        (Op::Mean, DType::F64, &[500, 70, 3], &[1]),
        // Few outputs and many short runs, so that a block takes several splits.
        (Op::ArgMax, DType::F32, &[2500, 3, 17], &[0, 2]),
        (Op::Var, DType::F64, &[2301, 9, 5], &[0, 2]),
        (Op::Mean, DType::F32, &[2500, 3, 5, 4], &[0, 2]),
    ];
    for (at, (op, input, shape, axes)) in cases.into_iter().enumerate() {
        let setting =
            Setting { masked: at % 3 == 2, skip_nan: at % 4 == 1, ..Setting::new(op, input, shape, axes) };
        for style in [Style::Special, Style::Cancelling] {
            let case = setting.case(&mut rng(), style);
            backends::in_turn(backends::all(), at + 1).iter().for_each(|device| _ = case.check(device, true));
        }
    }
}

#[test]
fn arrays_go_through_a_small_device_in_pieces() {
    let cases: [(Op, DType, &[usize], &[usize]); 7] = [
        (Op::Sum, DType::F32, &[10_001], &[0]),
        (Op::Mean, DType::F64, &[90, 101], &[0]),
        (Op::Var, DType::F32, &[5, 3, 1500], &[0, 2]),
        (Op::ArgMax, DType::I16, &[70, 90], &[0, 1]),
        (Op::Prod, DType::F64, &[2, 1100], &[1]),
        (Op::LogSumExp, DType::F32, &[3, 2048], &[1]),
        (Op::Dot, DType::F32, &[2000, 3], &[1]),
    ];
    for (at, (op, input, shape, axes)) in cases.into_iter().enumerate() {
        let (mut setting, rng) = (Setting::new(op, input, shape, axes), &mut rng());
        if at % 2 == 1 {
            setting.arrangements = [(); 3].map(|()| Arrangement::random(rng, shape.len()));
        }
        for style in [Style::Ordinary, Style::Cancelling] {
            let case = setting.case(rng, style);
            for (device, resident) in backends::in_turn(backends::gpus(), at + 1)
                .iter()
                .flat_map(|device| [(device, false), (device, true)])
            {
                case.check(&backends::cramped(device, 4096), resident);
            }
        }
    }
}

#[test]
fn more_undecided_outputs_than_a_block_has_threads_are_all_recomputed() {
    let setting = Setting::new(Op::Sum, DType::F64, &[1500, 4], &[1]);
    let case = setting.case(&mut rng(), Style::NearOverflow);
    for device in backends::gpus() {
        let recomputed = case.check(&backends::cramped(&device, 4096), true);
        assert!(if backends::estimates_sums(&device) { recomputed > 512 } else { recomputed == 0 });
    }
}

/// Too large for the oracle, so every back end is held to the scalar CPU's bits.
#[test]
#[ignore = "slow: the benchmark's shapes through every back end"]
fn the_benchmarks_shapes_agree_everywhere() {
    let shapes: [(&[usize], &[isize]); 10] = [
        (&[1 << 24], &[0]),
        (&[4096, 4096], &[1]),
        (&[4096, 4096], &[0]),
        (&[1 << 22, 4], &[1]),
        (&[1 << 22, 4], &[0]),
        (&[4, 1 << 22], &[0]),
        (&[1 << 18, 64], &[1]),
        (&[16, 64, 64, 256], &[1, 2]),
        (&[16, 256, 64, 64], &[0, 2, 3]),
        (&[4, 1024, 1024, 3], &[1, 2]),
    ];
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16] {
        let elements = generate(&mut rng(), dtype, Style::Ordinary, 1 << 24);
        let bytes: Vec<u8> =
            elements.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size())).collect();
        let flat = View::from_bytes(&bytes, dtype).unwrap();
        let copies: Vec<_> =
            backends::all().into_iter().map(|device| (flat.to_device(&device).unwrap(), device)).collect();
        for ((shape, axes), op) in
            shapes.iter().flat_map(|shape| [Op::Mean, Op::Var, Op::ArgMax].map(|op| (shape, op)))
        {
            let run = |(array, device): &(truesum::Array, Device)| {
                let view =
                    array.view().as_strided(&[shape.iter().product()], &[dtype.size() as isize], 0).unwrap();
                bits_of(
                    Reduction::new(op)
                        .axes(axes)
                        .device(device.clone())
                        .run(view.reshape(shape).unwrap())
                        .unwrap(),
                )
            };
            let expected = run(&copies[0]);
            for copy in &copies[1..] {
                assert!(run(copy) == expected, "{op} of {dtype} {shape:?} over {axes:?} on {:?}", copy.1);
            }
        }
    }
}
