//! Results in the caller's memory, kinds of error, casts and interruption.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use truesum::{Accumulator, Cpu, DType, Device, ErrorKind, Grouping, Op, Reduction, Statistic, View, f16};

use crate::backends;
use crate::case::bits_of;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(at, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn reducing_into_a_slice_allocates_nothing() {
    let values: Vec<f32> = (0..60_000).map(|at| (at % 97) as f32 - 40.0).collect();
    let layouts: [(&[usize], &[isize]); 5] = [
        (&[60_000], &[0]),
        (&[200, 300], &[0]),
        (&[15_000, 4], &[1]),
        (&[20_000, 3], &[0]),
        (&[10, 20, 30, 10], &[0, 2]),
    ];
    for op in [Op::Sum, Op::Mean, Op::Var, Op::Max, Op::Norm2, Op::SumSquares, Op::Sem] {
        for (shape, axes) in layouts {
            let (view, reduction) = (
                View::from(&values).reshape(shape).unwrap(),
                Reduction::new(op).axes(axes).device(Cpu::new().threads(1)),
            );
            let expected = reduction.run(&view).unwrap().to_vec::<f32>().unwrap();
            let (mut out, before) = (vec![0f32; expected.len()], ALLOCATIONS.get());
            reduction.run_into(&view, &mut out).unwrap();
            assert_eq!((ALLOCATIONS.get() - before, &out), (0, &expected), "{op} of {shape:?}");
        }
    }
}

#[test]
fn the_slice_decides_the_type_and_must_fit() {
    for device in backends::all() {
        let table = View::from(&[200u8, 100, 3, 4]).reshape(&[2, 2]).unwrap().to_device(&device).unwrap();
        let (sums, mut halves, mut bytes) = (Reduction::new(Op::Sum).axes(&[1]), [f16::ZERO; 2], [9u8; 2]);
        sums.run_into(&table, &mut halves).unwrap();
        assert_eq!(halves.map(f32::from), [300.0, 7.0]);
        let problems = [
            sums.run_into(&table, &mut bytes),
            sums.run_into(&table, &mut [f16::ZERO; 3]),
            sums.clone().dtype(DType::F32).run_into(&table, &mut halves),
        ];
        assert_eq!(
            problems.map(|outcome| outcome.unwrap_err().kind()),
            [ErrorKind::Overflow, ErrorKind::Invalid, ErrorKind::Type]
        );
        assert_eq!(bytes, [0; 2]);
    }
}

#[test]
fn errors_have_kinds() {
    let errors = [
        (Reduction::new(Op::Sum).axes(&[1]).run(&[1]).err(), ErrorKind::Axis),
        (Reduction::new(Op::Max).run(&[0; 0]).err(), ErrorKind::Empty),
        (Reduction::new(Op::Average).with(&[0]).run(&[1]).err(), ErrorKind::ZeroWeights),
        (truesum::Array::zeros(DType::F64, &[1 << 52]).err(), ErrorKind::Resources),
        (Device::open("opencl:999").err(), ErrorKind::DeviceUnavailable),
    ];
    errors.into_iter().for_each(|(error, kind)| assert_eq!(error.unwrap().kind(), kind));
}

#[test]
fn a_cast_rounds_once_and_keeps_the_sign_of_zero() {
    // Through f64, the first would land on a tie of f32.
    let (whole, real) =
        ([(1i64 << 60) + (1 << 36) + 1, -300], [-0.0, 1.0 + 2f64.powi(-11) + 2f64.powi(-40), 1e9]);
    for device in backends::all() {
        let cast =
            |view: View<'_>, dtype| view.to_device(&device).unwrap().view().cast(dtype, &device).map(bits_of);
        assert_eq!(cast(View::from(&whole), DType::F32).unwrap(), [0x5d80_0001, (-300f32).to_bits().into()]);
        assert_eq!(cast(View::from(&real), DType::F16).unwrap(), [0x8000, 0x3c01, 0x7c00]);
        let odd = [0x7fc0_0123, 0x8000_0000, 1];
        assert_eq!(cast(View::from(&odd.map(f32::from_bits)), DType::F32).unwrap(), odd.map(u64::from));
        assert_eq!(cast(View::from(&whole[1..]), DType::I16).unwrap(), [u64::from(-300i16 as u16)]);
        assert_eq!(cast(View::from(&whole[1..]), DType::U16).unwrap_err().kind(), ErrorKind::Overflow);
        assert_eq!(cast(View::from(&real), DType::I64).unwrap_err().kind(), ErrorKind::Type);
    }
}

/// None of these would end within a year.
#[test]
fn endless_work_can_be_interrupted() {
    let endless =
        |view: View<'static>, shape: &[usize]| view.as_strided(shape, &vec![0; shape.len()], 0).unwrap();
    let (flat, table) =
        (endless(View::from(&[1.5f32]), &[1 << 52]), endless(View::from(&[1i64]), &[1 << 45, 100]));
    let keys = endless(View::from(&[0u8]), &[1 << 52]);
    for device in backends::cpus().into_iter().rev().take(2) {
        let calls: [&dyn Fn() -> truesum::Result<()>; 6] = [
            &|| Reduction::new(Op::Var).device(device.clone()).run(&flat).map(drop),
            &|| Reduction::new(Op::Prod).axes(&[0]).device(device.clone()).run(&table).map(drop),
            &|| Accumulator::new(Statistic::Mean).device(device.clone()).add(&flat),
            &|| Accumulator::new(Statistic::Var).axes(&[0]).device(device.clone()).add(&table),
            &|| Grouping::new(Statistic::Sum).size(1).device(device.clone()).by_keys(&flat, &keys).map(drop),
            &|| {
                Grouping::new(Statistic::Max)
                    .device(device.clone())
                    .by_offsets(&flat, &[0u64, 1 << 52])
                    .map(drop)
            },
        ];
        for call in calls {
            assert_eq!(truesum::interruptibly(|| true, call).unwrap_err().kind(), ErrorKind::Interrupted);
        }
    }
}
