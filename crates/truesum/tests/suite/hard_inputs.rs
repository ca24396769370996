//! Inputs on which other libraries go wrong.

use truesum::{Device, Element, Op, Reduction, View, f16};

use crate::backends;

/// Checks the bits on every back end.
#[track_caller]
fn check<'a, R: Element + std::fmt::Debug>(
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

#[test]
#[cfg(target_arch = "x86_64")]
fn the_callers_flush_to_zero_changes_nothing_and_is_kept() {
    const FLUSHING_AND_TRUNCATING: u32 = 0xffc0;
    let subnormals = vec![f32::from_bits(3); 1 << 19];
    // Compilers need not work in this mode, so the kernels are built first.
    let run = || {
        check(Reduction::new(Op::Sum), &subnormals[..5], &[f32::from_bits(15)]);
        check(Reduction::new(Op::Mean), &subnormals, &[f32::from_bits(3)]);
    };
    run();
    let (mut before, mut after) = (0u32, 0u32);
    // SAFETY: the mode is put back, and the test does no float arithmetic of its own meanwhile.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut before, in(reg) &FLUSHING_AND_TRUNCATING)
    };
    run();
    // No other test uses five threads, so this pool starts in the caller's mode.
    let fresh_pool = Reduction::new(Op::Mean).device(truesum::Cpu::new().threads(5)).run(&subnormals);
    // SAFETY: as above.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut after, in(reg) &before) };
    assert_eq!(after & 0xffc0, FLUSHING_AND_TRUNCATING);
    assert_eq!(fresh_pool.unwrap().item::<f32>().unwrap().to_bits(), 3);
}
