//! Types, shapes, errors and the places where results go.

use truesum::{Complex, Cpu, DType, Device, Error, Op, Reduction, View, bf16};

use crate::backends;
use crate::case::bits_of;

fn message(outcome: truesum::Result<impl std::fmt::Debug>) -> String {
    outcome.unwrap_err().to_string()
}

fn output(op: Op, input: DType, second: Option<DType>) -> DType {
    let one = |dtype: DType| View::from_bytes(&[1; 16][..dtype.size()], dtype).unwrap();
    second.map(one).into_iter().fold(Reduction::new(op), Reduction::with).run(one(input)).unwrap().dtype()
}

#[test]
fn slices_need_no_setup() {
    assert_eq!(truesum::sum(&Vec::from([0.5f32; 7])), 3.5);
    assert_eq!(truesum::sum(&[true, true, false]).unwrap(), 2);
    assert_eq!(truesum::sum(&[i64::MAX, 1, -2]).unwrap(), i64::MAX - 1);
    assert!(matches!(truesum::sum(&[u64::MAX, 1]), Err(Error::Overflow(DType::U64))));
    assert_eq!(truesum::prod(&[i64::MIN, 1]).unwrap(), i64::MIN);
    assert_eq!(truesum::prod(&[i64::MAX, i64::MAX, 0]).unwrap(), 0);
    assert_eq!(
        (truesum::mean(&[1u8, 2]), truesum::var(&[1u8, 2]), truesum::std(&[1u8, 2])),
        (1.5, 0.25, 0.5)
    );
    assert_eq!((truesum::min(&[bf16::ONE, bf16::ZERO]), truesum::max::<i8>(&[])), (Some(bf16::ZERO), None));
    let backwards = View::from(&[1f32, 9.0, 2.0, 9.0, 4.0]).as_strided(&[3], &[-8], 16).unwrap();
    assert_eq!(Reduction::new(Op::Sum).run(backwards).unwrap().item::<f32>().unwrap(), 7.0);
    assert_eq!(truesum::sum(&[-0.0f64]).to_bits(), 0);
    assert!(truesum::mean::<f32>(&[]).is_nan());
}

#[test]
fn output_types_follow_the_rules() {
    use DType::*;
    let singles = [
        (Op::Sum, F16, F16),
        (Op::Sum, Bool, I64),
        (Op::Sum, U8, U64),
        (Op::Prod, I8, I64),
        (Op::Mean, I8, F64),
    ];
    let more = [
        (Op::Std, U64, F64),
        (Op::Max, U16, U16),
        (Op::ArgMin, F32, I64),
        (Op::Any, F64, Bool),
        (Op::Mean, C64, C64),
    ];
    for (op, input, expected) in singles.into_iter().chain(more) {
        assert_eq!(output(op, input, None), expected, "{op} of {input}");
    }
    let pairs = [
        (F16, F32, F32),
        (F16, BF16, F32),
        (I8, F16, F16),
        (I16, F16, F32),
        (I32, F32, F64),
        (U8, I8, I64),
        (U8, U32, U64),
    ];
    for (a, b, expected) in pairs.into_iter().chain([(U64, I8, F64), (Bool, F32, F32)]) {
        assert_eq!([output(Op::Dot, a, Some(b)), output(Op::Dot, b, Some(a))], [expected; 2], "{a} with {b}");
    }
    assert_eq!(message(Reduction::new(Op::Sum).dtype(I32).run(&[1f32])), "sum of f32 gives a float, not i32");
    assert!(message(Reduction::new(Op::Max).run(&[Complex::new(1f32, 0.0)])).contains("complex"));
    assert!(
        message(Reduction::new(Op::Dot).with(&[Complex::new(1f32, 0.0)]).run(&[1f32])).contains("complex")
    );
}

#[test]
fn axes_give_numpys_shapes() {
    let values = [0f32; 24];
    let view = View::from(&values).reshape(&[2, 3, 4]).unwrap();
    let shape = |reduction: Reduction<'_>| reduction.run(&view).unwrap().shape().to_vec();
    let sum = Reduction::new(Op::Sum);
    assert_eq!(shape(sum.clone()), [0; 0]);
    assert_eq!(shape(sum.clone().axes(&[-1, 0])), [3]);
    assert_eq!(shape(sum.clone().axes(&[1]).keepdims(true)), [2, 1, 4]);
    assert_eq!(shape(sum.clone().axes(&[])), [2, 3, 4]);
    assert!(matches!(sum.clone().axes(&[-4]).run(&view), Err(Error::Axis { axis: -4, rank: 3 })));
    assert_eq!(message(sum.clone().axes(&[2, -1]).run(&view)), "axis -1 is given twice");
    assert!(message(sum.coarsen(&[2, 4, 4]).run(&view)).contains("cannot coarsen"));
}

#[test]
fn two_arrays_pair_up_as_in_numpy() {
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let table = View::from(&values).reshape(&[3, 2]).unwrap();
    let run = |reduction: Reduction<'_>| reduction.run(&table).and_then(|result| result.to_vec::<f64>());
    assert_eq!(run(Reduction::new(Op::Dot).with(&[1.0, 10.0]).axes(&[-1])).unwrap(), [21.0, 43.0, 65.0]);
    assert_eq!(run(Reduction::new(Op::Dot).with(&[1u8, 0, 2]).axes(&[0])).unwrap(), [11.0, 14.0]);
    assert_eq!(run(Reduction::new(Op::Average).with(&[1u8, 0, 3]).axes(&[0])).unwrap(), [4.0, 5.0]);
    assert!(message(run(Reduction::new(Op::Dot).with(&table))).contains("needs an axis"));
    assert!(message(run(Reduction::new(Op::Dot).with(&[1.0]).axes(&[-1]))).contains("differ along axis"));
    assert!(message(run(Reduction::new(Op::Average).with(&[1.0; 5]))).contains("do not broadcast"));
    assert!(message(run(Reduction::new(Op::Sum).mask(&[true; 3]))).contains("does not broadcast"));
    assert!(message(run(Reduction::new(Op::Sum).ddof(1))).contains("ddof"));
}

#[test]
fn views_cannot_leave_their_memory_or_the_limits() {
    let flat = View::from(&[0u16; 6]);
    assert!(flat.as_strided(&[3], &[4], 2).is_ok());
    for (shape, strides, offset) in [(3, 4, 4), (2, -2, 0), (2, isize::MAX, 0), (1, 0, usize::MAX)] {
        assert!(flat.as_strided(&[shape], &[strides], offset).is_err());
    }
    assert!(message(flat.as_strided(&[1 << 40, 1 << 40], &[0, 0], 0)).contains("2^53"));
    assert!(message(flat.as_strided(&[1; 65], &[0; 65], 0)).contains("64 dimensions"));
    let too_many_outputs = flat.as_strided(&[1 << 50], &[0], 0).unwrap();
    assert!(matches!(Reduction::new(Op::Sum).axes(&[]).run(too_many_outputs), Err(Error::Resources(_))));
}

#[test]
fn rank_64_and_zero_strides_work_everywhere() {
    let values: Vec<f32> = (0..1024).map(|i| i as f32).collect();
    let shape: Vec<usize> = (0..64).map(|axis| if axis % 6 == 0 { 2 } else { 1 }).collect();
    let strides: Vec<isize> = (0..64).map(|axis| if axis < 60 { 4 << (axis / 6) } else { 0 }).collect();
    // Every other axis that matters, so that none can be joined.
    let axes: Vec<isize> = (0..64).step_by(12).collect();
    let kept_sum =
        |output: usize| (0..5).map(|bit| (output >> (4 - bit) & 1) << (2 * bit + 1)).sum::<usize>();
    let expected: Vec<f32> =
        (0..32).map(|output| (64 * kept_sum(output) + 32 * 0b01_0101_0101) as f32).collect();
    for device in backends::all() {
        let resident = View::from(&values).to_device(&device).unwrap();
        let view = resident.view().as_strided(&shape, &strides, 0).unwrap();
        let sums = Reduction::new(Op::Sum).axes(&axes).device(device.clone()).run(view).unwrap();
        assert_eq!(sums.to_vec::<f32>().unwrap(), expected, "{device:?}");
    }
}

#[test]
fn complex_numbers_sum_by_parts_and_skip_whole() {
    let values = [
        Complex::new(1e30f32, 1.0),
        Complex::new(2.0, f32::NAN),
        Complex::new(-1e30, 4.0),
        Complex::new(3.0, 1.0),
    ];
    for device in backends::all() {
        let on = |op| Reduction::new(op).device(device.clone());
        assert_eq!(
            bits_of(on(Op::Sum).run(&values).unwrap()),
            [5f32, f32::NAN].map(|x| u64::from(x.to_bits()))
        );
        let mean = on(Op::Mean).skip_nan(true).dtype(DType::C128).run(&values).unwrap();
        assert_eq!(mean.item::<Complex<f64>>().unwrap(), Complex::new(1.0, 2.0), "{device:?}");
        let masked = on(Op::Mean).skip_nan(true).mask(&[false, true, false, true]).run(&values).unwrap();
        assert_eq!(masked.item::<Complex<f32>>().unwrap(), values[3], "{device:?}");
    }
}

#[test]
fn results_stay_where_the_data_is() {
    let values: Vec<f32> = (0..12).map(|i| i as f32).collect();
    let table = View::from(&values).reshape(&[3, 4]).unwrap();
    for gpu in backends::gpus() {
        let resident = table.transpose().to_device(&gpu).unwrap();
        let sums = Reduction::new(Op::Sum).axes(&[1]).mask(&[true, false, true]).run(&resident).unwrap();
        assert_eq!(
            (sums.device(), sums.to_vec::<f32>().unwrap()),
            (gpu.clone(), vec![8.0, 10.0, 12.0, 14.0])
        );
        let on_cpu = Reduction::new(Op::Max).device(Device::CPU).run(resident.view().transpose()).unwrap();
        assert_eq!((on_cpu.device(), on_cpu.item::<f32>().unwrap()), (gpu.clone(), 11.0));
        assert_eq!(Reduction::new(Op::Max).device(gpu.clone()).run(&table).unwrap().device(), Device::CPU);
        assert!(message(Reduction::new(Op::Sum).run(resident.view().swap_bytes())).contains("use cpu"));
    }
}

#[test]
fn a_full_device_is_an_error_and_stays_usable() {
    for device in backends::gpus() {
        let vast = View::from(&[1f32]).as_strided(&[1 << 45], &[0], 0).unwrap();
        assert!(message(vast.to_device(&device)).contains("out of memory"));
        let after = Reduction::new(Op::Sum).device(device).run(&[1f32, 2.0]).unwrap();
        assert_eq!(after.item::<f32>().unwrap(), 3.0);
    }
}

#[test]
fn bad_devices_and_settings_are_named() {
    assert!(message(Device::open("tpu")).contains("the devices are cpu, cuda[:N], opencl[:N], webgpu[:N]"));
    assert!(message(Device::open("opencl:99")).starts_with("opencl is not available"));
    assert!(
        message(Reduction::new(Op::Sum).device(Cpu::new().threads(0)).run(&[1f32]))
            .contains("from 1 to 1024")
    );
    assert!(message(Reduction::new(Op::Max).initial(0.5).run(&[1u8])).contains("0.5 is not a u8"));
}

#[test]
fn logsumexp_keeps_its_documented_bound() {
    let run = |values: &[f64]| Reduction::new(Op::LogSumExp).run(values).unwrap().item::<f64>().unwrap();
    assert_eq!(run(&[1e308, 1e308]), 1e308);
    assert!((run(&[0.0, -50.0]) / (-50f64).exp() - 1.0).abs() < 1e-15);
    // The terms of a geometric series, whose sum is known in closed form.
    for (n, step, top) in
        [(10, 0.5, 3.0), (1000, 1.0 / 64.0, -700.0), (100_000, 1.0 / 65536.0, 0.0), (3, 30.0, 900.0)]
    {
        let values: Vec<f64> = (0..n).map(|i| top - step * f64::from(i)).collect();
        let expected = top + ((-step * f64::from(n)).exp_m1() / (-step).exp_m1()).ln();
        let bound = (5.0 + 5.0 * f64::from(n).ln() + expected.abs()) * f64::EPSILON / 2.0;
        assert!((run(&values) - expected).abs() <= bound, "{n} terms");
    }
    let log_sum = Reduction::new(Op::LogSum).run(&[f64::MAX; 4]).unwrap().item::<f64>().unwrap();
    assert!((log_sum - 1026.0 * std::f64::consts::LN_2).abs() <= 1026.0 * f64::EPSILON);
}
