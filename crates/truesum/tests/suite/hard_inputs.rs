//! Inputs on which other libraries go wrong.

use truesum::{Cpu, DType, Device, Element, InstructionSet, Op, Reduction, View, f16};

use crate::backends;

/// Checks the bits on every back end.
#[track_caller]
pub fn check<'a, R: Element + std::fmt::Debug>(
    reduction: Reduction<'_>,
    values: impl Into<View<'a>>,
    expected: &[R],
) {
    let values = values.into();
    for device in backends::all() {
        let result = reduction.clone().device(device.clone()).run(&values).unwrap().to_vec::<R>().unwrap();
        let same = bytemuck::cast_slice::<R, u8>(&result) == bytemuck::cast_slice::<R, u8>(expected);
        assert!(same, "{result:?}, not {expected:?}, on {device:?}");
    }
}

fn shaped<'a, T: Element>(values: &'a [T], shape: &[usize]) -> View<'a> {
    View::from(values).reshape(shape).unwrap()
}

fn over(op: Op, axes: &[isize]) -> Reduction<'static> {
    Reduction::new(op).axes(axes)
}

#[test]
fn long_columns_do_not_stall() {
    check(over(Op::Mean, &[0]), shaped(&vec![1f32; 40_000_000], &[20_000_000, 2]), &[1f32, 1.0]);
    check(over(Op::Std, &[0]), shaped(&[100f32, -100.0].repeat(1_000_000), &[1_000_000, 2]), &[0f32, 0.0]);
}

#[test]
fn half_precision_does_not_overflow_or_stall() {
    check(Reduction::new(Op::Var), &[f16::ONE, f16::NEG_ONE].repeat(50_000), &[f16::ONE]);
    check(over(Op::Mean, &[1, 2]), shaped(&vec![f16::ONE; 512 * 512 * 4], &[1, 512, 512, 4]), &[f16::ONE; 4]);
    check(over(Op::Sum, &[0]), shaped(&vec![f16::ONE; 8192], &[4096, 2]), &[f16::from_f32(4096.0); 2]);
}

#[test]
fn nothing_overflows_on_the_way() {
    check(Reduction::new(Op::Mean), &[3e38f32; 3], &[3e38f32]);
    check(Reduction::new(Op::Var), &[3e38f32; 3], &[0f32]);
    check(Reduction::new(Op::Sum), &[1e308, 1e308, -1e308], &[1e308]);
    check(Reduction::new(Op::Prod), &[2f64.powi(1000), 2f64.powi(1000), 2f64.powi(-999)], &[2f64.powi(1001)]);
}

#[test]
fn a_huge_whole_product_that_two_f64_hold_is_an_overflow() {
    for device in backends::all() {
        for last in [(1 << 30) - 1, 1 - (1 << 30)] {
            let factors = [1i64 << 50, 1 << 50, 1 << 50, 1 << 50, (1 << 30) + 1, last];
            let error = Reduction::new(Op::Prod).device(device.clone()).run(&factors).unwrap_err();
            assert_eq!(error.kind(), truesum::ErrorKind::Overflow, "on {device}");
        }
    }
}

#[test]
fn an_overflow_in_the_compensation_alone_is_noticed() {
    let a = -(2f64.powi(1022) + 3.0 * 2f64.powi(970));
    let values = [a, f64::MAX, -f64::MAX, -a - 2f64.powi(970)];
    check(Reduction::new(Op::Sum), &values, &[-2f64.powi(970)]);
    check(Reduction::new(Op::Sum).dtype(truesum::DType::F32), &values, &[f32::NEG_INFINITY]);
}

#[test]
fn short_rows_of_negative_zeros_sum_to_positive_zero() {
    check(over(Op::Sum, &[1]), shaped(&[-0f64; 1024], &[256, 4]), &[0f64; 256]);
}

#[test]
fn results_are_rounded_once() {
    check(Reduction::new(Op::Sum), &[1f32, 2f32.powi(-24), 2f32.powi(-60)], &[1.000_000_1f32]);
    check(Reduction::new(Op::Mean), &[0.1; 3], &[0.1]);
    check(Reduction::new(Op::Sum), &[0.1; 12], &[1.200_000_000_000_000_2]);
    check(over(Op::Mean, &[1]), shaped(&[0f32, 1.0, 2.0, 3.0, 4.0, 5.0], &[2, 3]), &[1f32, 4.0]);
    check(Reduction::new(Op::Var), &[1e9, 1e9 + 1.0, 1e9 + 2.0], &[2.0 / 3.0]);
}

#[test]
fn every_f16_is_widened_exactly() {
    // Each fills a row, so that it passes through every lane of a vector.
    let halves = (0..=u16::MAX).map(f16::from_bits).filter(|x| !x.is_nan());
    let values: Vec<_> = halves.clone().flat_map(|x| [x; 64]).collect();
    let rows = View::from(&values).reshape(&[values.len() / 64, 64]).unwrap();
    let expected: Vec<_> = halves.map(|x| 64.0 * x.to_f32_const()).collect();
    for set in InstructionSet::available() {
        let sum =
            Reduction::new(Op::Sum).axes(&[1]).dtype(DType::F32).device(Cpu::new().instruction_set(set));
        assert!(sum.run(&rows).unwrap().as_slice::<f32>().unwrap() == expected, "{set}");
    }
}

#[test]
fn extremes_keep_infinities_and_nans() {
    check(Reduction::new(Op::Max), &[f32::NEG_INFINITY; 2], &[f32::NEG_INFINITY]);
    check(Reduction::new(Op::Max), &[1.0, f32::NAN], &[f32::NAN]);
    check(Reduction::new(Op::Max), &[-f32::NAN, 1.0], &[f32::NAN]);
    check(Reduction::new(Op::Max), &[-0f32, 0.0], &[0f32]);
    check(Reduction::new(Op::ArgMax), &[0.0, f32::NAN], &[1i64]);
    check(Reduction::new(Op::ArgMax), &[-0f32, 0.0], &[0i64]);
}

fn past_32_bits(devices: &[Device]) {
    let mut values = vec![0u8; (1 << 32) + 1];
    values[u32::MAX as usize] = 1;
    let repeated = View::from(&[3u8; 1 << 16]).as_strided(&[(1 << 16) + 1, 1 << 16], &[0, 1], 0).unwrap();
    for device in devices {
        let argmax = Reduction::new(Op::ArgMax).device(device.clone());
        assert_eq!(
            argmax.run(&values[..1 << 32]).unwrap().item::<i64>().unwrap(),
            4_294_967_295,
            "{device:?}"
        );
        let sum = Reduction::new(Op::Sum).device(device.clone()).run(&repeated).unwrap();
        assert_eq!(sum.item::<u64>().unwrap(), 3 * ((1 << 32) + (1 << 16)), "{device:?}");
    }
}

#[test]
fn indices_and_counts_pass_32_bits() {
    past_32_bits(&[Device::CPU]);
}

#[test]
#[ignore = "slow: 4 GiB through every back end"]
fn indices_and_counts_pass_32_bits_everywhere() {
    past_32_bits(&backends::all());
}
