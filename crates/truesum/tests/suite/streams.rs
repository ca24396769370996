//! Prepared reductions, queued without waiting.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use truesum::{Array, DType, Device, Error, ErrorKind, Grouping, Op, Reduction, Statistic, Stream, View};
use truesum_testkit::data::STYLES;

use crate::backends;
use crate::case::{Setting, enqueue};

fn devices() -> Vec<Device> {
    backends::gpus().into_iter().filter(|device| !backends::is_webgpu(device)).collect()
}

fn queued(reduction: &Reduction<'_>, stream: &Stream, values: &Array) -> Array {
    enqueue(&reduction.prepare(values).unwrap(), stream, &[values.view()]).0
}

fn on<T: truesum::Element>(device: &Device, values: &[T], shape: &[usize]) -> Array {
    View::from(values).reshape(shape).unwrap().to_device(device).unwrap()
}

fn check_every_style(setting: &Setting, device: &Device) {
    let (stream, rng, mut prepared) = (Stream::new(device).unwrap(), &mut ChaCha8Rng::seed_from_u64(3), None);
    STYLES
        .into_iter()
        .for_each(|style| setting.case(rng, style).check_queued(device, &stream, &mut prepared));
}

/// An undecided output goes to one thread, to some of a block's columns, or to several blocks.
#[test]
fn one_plan_serves_every_style_of_data() {
    let cases: [(Op, DType, &[usize], &[usize]); 9] = [
        (Op::Var, DType::F64, &[300, 7], &[1]),
        (Op::Mean, DType::F32, &[37, 301], &[1]),
        (Op::Average, DType::F64, &[90, 43], &[0]),
        (Op::Sum, DType::F64, &[20_003], &[0]),
        (Op::Dot, DType::F32, &[3001, 11], &[0]),
        (Op::Sum, DType::I64, &[3, 2, 4, 2, 5, 3], &[0, 2, 4]),
        (Op::LogSumExp, DType::F32, &[5, 70], &[1]),
        (Op::Prod, DType::F64, &[3, 300], &[1]),
        (Op::Prod, DType::I32, &[40, 5], &[1]),
    ];
    for (at, (op, input, shape, axes)) in cases.into_iter().enumerate() {
        let setting =
            Setting { masked: at % 4 == 1, skip_nan: at % 3 == 1, ..Setting::new(op, input, shape, axes) };
        devices().iter().for_each(|device| check_every_style(&setting, device));
    }
}

/// Hardware has the first kind of kernel by default, and software the second.
#[test]
fn a_short_call_settles_its_outputs_in_the_same_kernel_or_in_another() {
    let cases: [(Op, DType, &[usize], &[usize]); 4] = [
        (Op::Std, DType::F64, &[300, 7], &[1]),
        (Op::Dot, DType::F32, &[37, 301], &[1]),
        (Op::Mean, DType::F32, &[3001, 12], &[0]),
        (Op::Var, DType::F64, &[40_003], &[0]),
    ];
    for (op, input, shape, axes) in cases {
        for gpu in devices().iter().flat_map(Device::gpu) {
            check_every_style(
                &Setting::new(op, input, shape, axes),
                &gpu.specialising(!gpu.specialises()).into(),
            );
        }
    }
}

#[test]
fn marks_lead_a_few_blocks_to_the_undecided_among_many_outputs() {
    let setting = Setting::new(Op::Sum, DType::F64, &[9001, 4], &[1]);
    devices().iter().for_each(|device| check_every_style(&setting, &backends::cramped(device, 1 << 20)));
}

#[test]
fn steps_besides_the_reduction_are_queued_too() {
    let cast = Setting {
        dtype: Some(DType::F64),
        masked: true,
        skip_nan: true,
        ..Setting::new(Op::Max, DType::F32, &[6, 3], &[1])
    };
    for setting in [cast, Setting::new(Op::Mean, DType::F16, &[0, 5], &[0])] {
        devices().iter().for_each(|device| check_every_style(&setting, device));
    }
}

#[test]
fn an_error_waits_on_its_own_stream_until_it_is_seen() {
    for device in devices() {
        let [stream, other] = [(); 2].map(|()| Stream::new(&device).unwrap());
        let (sums, values) = (Reduction::new(Op::Sum).axes(&[1]), on(&device, &[i64::MAX, 1, 2, 3], &[2, 2]));
        let (fine, weights) =
            (on(&device, &[1i64, 2, 3, 4], &[2, 2]), on(&device, &[1.0, -1.0, 1.0, 3.0], &[2, 2]));
        let average = Reduction::new(Op::Average).axes(&[1]).with(&weights).prepare(&weights).unwrap();

        let overflowed = queued(&sums, &stream, &values);
        let (weightless, _scratch) = enqueue(&average, &stream, &[weights.view(), weights.view()]);
        let later = queued(&sums, &stream, &fine);
        other.synchronize().unwrap();
        assert!(matches!(stream.synchronize(), Err(Error::Overflow(DType::I64))));
        assert_eq!([overflowed.to_vec::<i64>().unwrap(), later.to_vec().unwrap()], [[0, 5], [3, 7]]);
        assert!(matches!(weightless.to_vec::<f64>().unwrap()[..], [nan, 2.5] if nan.is_nan()));

        let (prepared, scratch) = (sums.prepare(&fine).unwrap(), device.gpu().unwrap().allocate(0).unwrap());
        let wait = || prepared.run(&stream, &[fine.view()], later.as_buffer().unwrap(), &scratch);
        assert!(matches!(wait(), Err(Error::ZeroWeights)));
        wait().and_then(|()| stream.synchronize()).unwrap();
    }
}

#[test]
fn threads_keep_their_results_and_errors_apart() {
    for device in devices() {
        let work = |thread: i64| {
            let (stream, sum) = (Stream::new(&device).unwrap(), Reduction::new(Op::Sum));
            for round in 0..40 {
                let overflows = (thread + round) % 3 == 0;
                let values =
                    on(&device, &vec![if overflows { i64::MAX } else { thread + round }; 20_000], &[20_000]);
                let (result, _scratch) = enqueue(&sum.prepare(&values).unwrap(), &stream, &[values.view()]);
                assert_eq!([stream.synchronize().is_err(), sum.run(&values).is_err()], [overflows; 2]);
                assert_eq!(
                    result.item::<i64>().unwrap(),
                    if overflows { 0 } else { 20_000 * (thread + round) }
                );
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|thread| _ = scope.spawn(move || work(thread))));
    }
}

#[test]
fn groups_of_a_given_size_are_queued() {
    for device in devices() {
        let (stream, sums) = (Stream::new(&device).unwrap(), Grouping::new(Statistic::Sum).size(3));
        let [keys, bad_keys] = [[0i32, 2, 0, 0], [0, 2, -4, 0]].map(|keys| on(&device, &keys, &[4]));
        let [easy, hard] =
            [[1.0, 2.0, 3.0, 4.0], [1e300, 5.0, 1e-300, -1e300]].map(|values| on(&device, &values, &[4]));
        let prepared = sums.prepare(&easy.view(), None, &keys.view()).unwrap();
        let results = [(&easy, &keys), (&hard, &keys), (&easy, &bad_keys)]
            .map(|(values, keys)| enqueue(&prepared, &stream, &[values.view(), keys.view()]));
        assert_eq!(
            stream.synchronize().unwrap_err().to_string(),
            "the key at position 2 is -4, and keys cannot be negative"
        );
        assert_eq!(
            results.map(|(sums, _)| sums.to_vec::<f64>().unwrap()),
            [[8.0, 0.0, 2.0], [1e-300, 0.0, 5.0], [5.0, 0.0, 2.0]]
        );
        let error = Grouping::new(Statistic::Sum).prepare(&easy.view(), None, &keys.view()).unwrap_err();
        assert!(error.to_string().contains("only with a size"));
    }
}

#[test]
fn arrays_that_a_plan_was_not_made_for_are_refused() {
    assert_eq!(Stream::new(&Device::CPU).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(Reduction::new(Op::Sum).prepare(&[1.0]).unwrap_err().kind(), ErrorKind::Unsupported);
    for device in devices() {
        let (gpu, stream) = (device.gpu().unwrap(), Stream::default_of(&device).unwrap());
        let values = on(&device, &Vec::from_iter((0..40_000).map(f64::from)), &[40_000]);
        let part = |first: usize| values.view().slice(0, first..first + 30_000).unwrap();
        Reduction::new(Op::Sum).device(device.clone()).warm_up(DType::F64, &[30_000]).unwrap();
        let prepared = Reduction::new(Op::Sum).prepare(part(0)).unwrap();
        let [out, scratch, little] =
            [8, prepared.scratch_bytes(), 4].map(|bytes| gpu.allocate(bytes).unwrap());
        let host = vec![0.0; 30_000];
        for (inputs, out, scratch) in [
            (&[part(1)][..], &out, &scratch),
            (&[values.view()], &out, &scratch),
            (&[View::from(&host)], &out, &scratch),
            (&[part(0), part(0)], &out, &scratch),
            (&[part(0)], &little, &scratch),
            (&[part(0)], &out, &little),
            (&[part(0)], &scratch, &scratch),
        ] {
            assert_eq!(prepared.run(&stream, inputs, out, scratch).unwrap_err().kind(), ErrorKind::Invalid);
        }
        prepared.run(&stream, &[part(2)], &out, &scratch).unwrap();
        let sum = View::from_buffer(&out, DType::F64).unwrap().to_device(&Device::CPU).unwrap();
        assert_eq!(sum.item::<f64>().unwrap(), 15_000.0 * 30_003.0);
    }
}
