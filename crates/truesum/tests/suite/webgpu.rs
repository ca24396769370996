//! WebGPU's limits, and the longest loops that its kernels have.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use truesum::driver::Limits;
use truesum::{DType, Device, Op, Reduction, View};

use crate::backends;
use crate::case::{Arrangement, Setting, bits_of};
use truesum_testkit::data::{STYLES, Style};

fn webgpu() -> Option<Device> {
    backends::gpus().into_iter().find(backends::is_webgpu)
}

#[test]
fn arrays_pass_the_default_limits_on_bindings_buffers_and_groups() {
    let Some(Device::Gpu(gpu)) = webgpu() else { return };
    let device = Device::Gpu(gpu.with_limits(|limits| *limits = Limits::WEBGPU_DEFAULTS));
    // 272 MB, whose rows are more outputs than 65,535 groups of 256 threads.
    let (rows, scatter) = (17_000_000u64, 0x9e37_79b9_7f4a_7c15u64);
    let values: Vec<i64> = (0..2 * rows).map(|index| index.wrapping_mul(scatter) as i64 >> 30).collect();
    let table = View::from(&values).reshape(&[rows as usize, 2]).unwrap();
    let resident = table.to_device(&device).unwrap();
    for (op, axes) in [(Op::Sum, &[0][..]), (Op::Max, &[1]), (Op::ArgMin, &[0, 1])] {
        let reduction = Reduction::new(op).axes(axes);
        assert!(
            bits_of(reduction.run(&resident).unwrap()) == bits_of(reduction.run(&table).unwrap()),
            "{op}"
        );
    }
}

#[test]
fn every_layout_passes_limits_far_below_the_defaults() {
    check_when_cramped([
        (Op::Max, DType::U8, &[9000, 3], &[1]),
        (Op::Sum, DType::F16, &[3, 9001], &[0]),
        (Op::ArgMin, DType::F64, &[40, 7, 50], &[0, 2]),
    ]);
}

#[test]
#[ignore = "slow: a software adapter takes minutes to compile these kernels"]
fn the_widest_partials_pass_limits_far_below_the_defaults() {
    check_when_cramped([
        (Op::Std, DType::F64, &[600, 5], &[0]),
        (Op::Average, DType::F32, &[7, 1500], &[1]),
        (Op::Prod, DType::BF16, &[3000, 5], &[0]),
    ]);
}

fn check_when_cramped(cases: [(Op, DType, &[usize], &[usize]); 3]) {
    let Some(device) = webgpu() else { return };
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    for (at, (op, input, shape, axes)) in cases.into_iter().enumerate() {
        let mut setting = Setting { masked: at % 2 == 0, ..Setting::new(op, input, shape, axes) };
        for style in [Style::Ordinary, Style::Wide] {
            let case = setting.case(rng, style);
            for (bytes, resident) in [(4096, true), (4096, false), (5120, true)] {
                case.check(&backends::cramped(&device, bytes), resident);
            }
            setting.arrangements = [(); 3].map(|()| Arrangement::random(rng, shape.len()));
        }
    }
}

#[test]
fn f32_sums_in_batches_hold_for_every_style_of_data() {
    let Some(device) = webgpu() else { return };
    let cases: [(Op, &[usize], usize); 7] = [
        (Op::Var, &[3, 1000], 1),
        (Op::Norm2, &[21, 40], 0),
        (Op::SumSquares, &[9, 12], 1),
        (Op::Sum, &[300, 4], 1),
        (Op::Mean, &[16, 130], 0),
        (Op::Norm1, &[5, 68], 1),
        (Op::Mean, &[4099], 0),
    ];
    for (op, shape, axis) in cases {
        let (setting, rng) =
            (Setting::new(op, DType::F32, shape, &[axis]), &mut ChaCha8Rng::seed_from_u64(4));
        STYLES.into_iter().for_each(|style| _ = setting.case(rng, style).check(&device, true));
    }
}

/// In these batches the sums are as great as they can be, and the exponents are up to 60 apart.
#[test]
fn batches_need_neither_signed_overflow_nor_long_shifts() {
    let Some(device) = webgpu() else { return };
    let element =
        |at: u64| (at / 16 % 2) << 31 | (140 - if at % 16 == 5 { at / 32 } else { 0 }) << 23 | 0x7f_ffff;
    for op in [Op::Sum, Op::Var] {
        let setting = Setting { dtype: Some(DType::F64), ..Setting::new(op, DType::F32, &[122, 16], &[1]) };
        setting
            .case_of((0..122 * 16).map(element).collect(), None, None, "batches".into())
            .check(&device, true);
    }
}

#[test]
fn long_runs_of_the_greatest_digits_carry() {
    let Some(device) = webgpu() else { return };
    // All ones, at the shift that puts the most into one cell.
    let x = f32::from_bits(128 << 23 | 0x7f_ffff);
    for op in [Op::Sum, Op::SumSquares] {
        for values in [[x; 4096], [-x; 4096]] {
            let repeated = View::from(&values).as_strided(&[4096, 2000], &[4, 0], 0).unwrap();
            let reduction = Reduction::new(op).axes(&[1]).dtype(DType::F64);
            let expected = bits_of(reduction.run(&repeated).unwrap());
            assert!(bits_of(reduction.device(device.clone()).run(&repeated).unwrap()) == expected, "{op}");
        }
    }
}
