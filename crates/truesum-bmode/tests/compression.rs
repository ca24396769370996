//! Compression on every back end, against the original kernel's values and a plain reading of the formulas.

use serde_json::Value;
use truesum::{Array, Complex, DType, Device, Element, Error, View, bf16, f16};
use truesum_bmode::{Compression, Mode, Reference, Tally};
use truesum_math::random::{normals, philox};
use truesum_testkit::devices::{self, cramped, is_webgpu};

fn shaped<'a, T: Element>(values: &'a [T], shape: &[usize]) -> View<'a> {
    View::from(values).reshape(shape).unwrap()
}

fn levels(grey: &Array) -> Vec<f64> {
    match grey.dtype() {
        DType::U8 => grey.to_vec::<u8>().unwrap().into_iter().map(f64::from).collect(),
        DType::F32 => grey.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
        _ => grey.to_vec().unwrap(),
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, context: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len());
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "pixel {at} is {actual}, not {expected}; {context:?}"
        );
    }
}

/// Runs from the host and from the device, everywhere. All but WebGPU must give the same bits.
#[track_caller]
fn everywhere(compression: &Compression, echoes: &View<'_>, expected: &[f64], tolerance: f64) -> Tally {
    let first = compression.run(echoes).unwrap();
    let is_wide = echoes.dtype().part() == DType::F64 || first.grey.dtype() == DType::F64;
    for device in devices::all() {
        let (compression, resident) =
            (compression.clone().device(device.clone()), echoes.to_device(&device).unwrap());
        for (input, home) in [(echoes.clone(), Device::CPU), (resident.view(), resident.device())] {
            let outcome = compression.run(input);
            if is_wide && is_webgpu(&device) {
                assert!(matches!(outcome, Err(Error::Unsupported(message)) if message.contains("use cpu")));
                continue;
            }
            let result = outcome.unwrap();
            assert_eq!(
                (result.grey.device(), result.grey.shape(), result.tally),
                (home, echoes.shape(), first.tally)
            );
            assert_close(&levels(&result.grey), expected, tolerance, &compression);
            let bits = result.grey.into_device(&Device::CPU).unwrap();
            assert!(is_webgpu(&device) || bits.as_bytes() == first.grey.as_bytes(), "{compression:?}");
        }
    }
    first.tally
}

fn log_level(r: f64, range: f64, gain: f64) -> f64 {
    255.0 * (((20.0 * r.log10()).max(-range) + gain).clamp(-range, 0.0) + range) / range
}

/// The default levels, where `reference` is given each frame's finite magnitudes in order.
fn by_formula(magnitudes: &[f64], frame_len: usize, reference: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let frame = |frame: &[f64]| {
        let mut finite: Vec<_> = frame.iter().map(|x| x.abs()).filter(|x| x.is_finite()).collect();
        finite.sort_by(f64::total_cmp);
        let top = reference(&finite);
        frame
            .iter()
            .map(|x| if x.is_nan() { 0.0 } else { log_level(x.abs() / top, 60.0, 0.0) })
            .collect::<Vec<_>>()
    };
    magnitudes.chunks(frame_len).flat_map(frame).collect()
}

fn greatest(sorted: &[f64]) -> f64 {
    sorted[sorted.len() - 1]
}

/// Over about 80 dB.
fn speckle(len: usize) -> Vec<f32> {
    (0..len as u32)
        .map(|at| philox(9, [at, 0, 0, 0]))
        .map(|words| (1.5 * normals(words[0], words[1])[0]).exp())
        .collect()
}

fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&x| x.into()).collect()
}

fn unrounded() -> Compression {
    Compression::new().dtype(DType::F32)
}

#[test]
fn the_original_kernels_values_are_met() {
    let file: Value = serde_json::from_str(include_str!("data/bmode.json")).unwrap();
    let numbers =
        |list: &Value| list.as_array().unwrap().iter().map(|x| x.as_f64().unwrap()).collect::<Vec<_>>();
    for case in file["cases"].as_array().unwrap() {
        let number = |key: &str| case[key].as_f64().unwrap();
        let envelope: Vec<_> = numbers(&case["envelope"]).into_iter().map(|x| x as f32).collect();
        let frame = shaped(&envelope, &[number("rows") as usize, number("cols") as usize]);
        let mode: Mode = case["mode"].as_str().unwrap().parse().unwrap();
        let compression =
            unrounded().mode(mode).dynamic_range(number("dynamic_range_db")).gain(number("gain_db"));
        everywhere(&compression, &frame, &numbers(&case["expected"]), 1e-3);
        everywhere(&compression.clone().dtype(DType::U8), &frame, &numbers(&case["expected"]), 0.501);
        if number("frame_max") > 0.0 {
            let fixed = compression.clone().reference(Reference::Fixed(number("frame_max")));
            assert_eq!(
                fixed.run(&frame).unwrap().grey.as_bytes(),
                compression.run(&frame).unwrap().grey.as_bytes()
            );
        }
    }
}

#[test]
fn each_kind_of_reference_holds_over_ragged_frames_with_and_without_odd_values() {
    const LEN: usize = 131 * 127;
    let mut values = speckle(3 * LEN);
    for is_odd in [false, true] {
        if is_odd {
            [values[5], values[LEN], values[LEN + 9], values[2 * LEN - 1]] =
                [f32::NAN, f32::NEG_INFINITY, -1e4, -f32::NAN];
        }
        let (echoes, wide) = (shaped(&values, &[3, 131, 127]), widened(&values));
        let top = wide.iter().map(|x| x.abs()).filter(|x| x.is_finite()).fold(0.0, f64::max);
        let references = [
            (Reference::Frame, by_formula(&wide, LEN, greatest)),
            (Reference::Loop, by_formula(&wide, LEN, |_| top)),
            (Reference::Fixed(7.5), by_formula(&wide, LEN, |_| 7.5)),
            (
                Reference::Percentile(99.5),
                by_formula(&wide, LEN, |sorted| sorted[(sorted.len() * 995).div_ceil(1000) - 1]),
            ),
        ];
        for (reference, expected) in references {
            let compression = Compression::new().reference(reference);
            let tally = everywhere(&compression.clone().dtype(DType::F32), &echoes, &expected, 1e-3);
            assert_eq!(
                [tally.nan, tally.infinite, tally.negative],
                [2, 1, 1].map(|count| count * u64::from(is_odd))
            );
            everywhere(&compression, &echoes, &expected, 0.501);
            everywhere(&compression.dtype(DType::F64), &echoes, &expected, 1e-11);
        }
    }
}

#[test]
fn a_percentile_is_the_pixel_of_nearest_rank() {
    let values: Vec<f32> = (1..=1000).rev().map(|x| x as f32).collect();
    for (percentile, pixel) in
        [(0.0, 1.0), (0.1, 1.0), (0.11, 2.0), (50.0, 500.0), (99.9, 999.0), (100.0, 1000.0)]
    {
        let expected = by_formula(&widened(&values), 1000, |_| pixel);
        everywhere(
            &unrounded().reference(Reference::Percentile(percentile)),
            &shaped(&values, &[10, 100]),
            &expected,
            1e-3,
        );
    }
}

#[test]
fn frames_with_no_signal_are_black_whatever_the_gain() {
    let values = [0.0, 0.0, -0.0, 0.0, f32::NAN, f32::NAN, f32::INFINITY, f32::NAN, 0.0, 0.0, 0.0, 4.0];
    let mut expected = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 255.0, 0.0, 25.5, 25.5, 25.5, 255.0];
    everywhere(&unrounded().gain(6.0), &shaped(&values, &[3, 2, 2]), &expected, 1e-3);
    expected[8..11].fill(0.0);
    everywhere(
        &unrounded().gain(6.0).reference(Reference::Percentile(50.0)),
        &shaped(&values, &[3, 2, 2]),
        &expected,
        0.0,
    );
    everywhere(&unrounded(), &shaped::<f32>(&[], &[2, 0, 5]), &[], 0.0);
}

#[test]
fn every_type_gives_its_magnitudes() {
    fn check<T: Element>(values: [T; 5], magnitudes: [f64; 5]) -> u64 {
        everywhere(&unrounded(), &shaped(&values, &[5, 1]), &by_formula(&magnitudes, 5, greatest), 1e-3)
            .negative
    }
    assert_eq!(check([0u8, 1, 7, 200, 255], [0.0, 1.0, 7.0, 200.0, 255.0]), 0);
    assert_eq!(check([0i16, -70, 900, i16::MIN, 5], [0.0, 70.0, 900.0, 32768.0, 5.0]), 2);
    check(
        [0i64, -1 << 55, 3 << 58, i64::MIN, 5],
        [0.0, 2f64.powi(55), 3.0 * 2f64.powi(58), 2f64.powi(63), 5.0],
    );
    let small = [0.0, 2f64.powi(-20), 2f64.powi(-13), f64::INFINITY, f64::NAN];
    check(small.map(f16::from_f64), small);
    check(small.map(bf16::from_f64), small);
    for scale in [1e-30, 1.0, 1e36] {
        let parts = [(3.0, 4.0), (0.0, 0.0), (-5.0, 12.0), (0.0, -0.5), (1.0, f64::NAN)]
            .map(|(re, im)| Complex::new(re * scale, im * scale));
        let moduli = [5.0, 0.0, 13.0, 0.5, f64::NAN];
        assert_eq!(check(parts.map(|z| Complex::new(z.re as f32, z.im as f32)), moduli), 0);
        check(parts.map(|z| z * scale.powi(7)), moduli);
    }
}

#[test]
fn subnormal_frames_keep_their_contrast() {
    let values = [0, 3, 100, 2000].map(f32::from_bits);
    for device in devices::reproducible() {
        let grey = unrounded().device(device.clone()).run(shaped(&values, &[2, 2])).unwrap().grey;
        assert_close(&levels(&grey), &by_formula(&widened(&values), 4, greatest), 1e-3, device);
    }
}

#[test]
fn time_gain_undoes_attenuation() {
    let values: Vec<f32> =
        (0..2 * 300 * 70).map(|at| 10f32.powf(-0.5 * 0.2 * (at / 70 % 300) as f32 / 20.0)).collect();
    everywhere(
        &unrounded().time_gain(0.5, 0.2),
        &shaped(&values, &[2, 300, 70]),
        &vec![255.0; values.len()],
        1e-3,
    );
}

#[test]
fn rf_gives_the_envelope_of_its_carrier() {
    for depth in [200, 201] {
        let turn = |at: usize| std::f64::consts::TAU * (at / 3) as f64 / depth as f64;
        let envelope: Vec<_> =
            (0..depth * 3).map(|at| (1.0 + 0.9 * (2.0 * turn(at)).sin()) * (1 + at % 3) as f64).collect();
        let rf: Vec<_> = envelope
            .iter()
            .enumerate()
            .map(|(at, size)| (size * (40.0 * turn(at) + 1.0).cos()) as f32)
            .collect();
        let tally = everywhere(
            &unrounded().rf(true),
            &shaped(&rf, &[depth, 3]),
            &by_formula(&envelope, depth * 3, greatest),
            1e-3,
        );
        assert_eq!(tally, Tally::default());
    }
}

#[test]
fn strides_pieces_and_batches_change_nothing() {
    let values = speckle(1 + 40 * 301 * 401);
    let cases: [(&[usize], &[isize], usize, u64); 4] = [
        (&[40, 301, 401], &[4 * 301 * 401, 4 * 401, 4], 0, 1 << 23),
        (&[3, 70, 33], &[4, 12, 840], 4, 8192),
        (&[700, 3, 3], &[36, 12, 4], 0, 16384),
        (&[2, 90, 91], &[4 * 90 * 91, 364, 4], 4, 8192),
    ];
    for (shape, strides, offset, limit) in cases {
        let dense =
            View::from(&values).as_strided(shape, strides, offset).unwrap().to_device(&Device::CPU).unwrap();
        let (wide, len) = (widened(dense.as_slice().unwrap()), shape[1] * shape[2]);
        let top = wide.iter().copied().fold(0.0, f64::max);
        for (reference, expected) in [
            (Reference::Loop, by_formula(&wide, len, |_| top)),
            (Reference::Percentile(100.0), by_formula(&wide, len, greatest)),
        ] {
            for device in devices::all().iter().map(|device| cramped(device, limit)) {
                let (compression, resident) = (
                    Compression::new().reference(reference).device(device.clone()),
                    View::from(&values).to_device(&device).unwrap(),
                );
                for flat in [View::from(&values), resident.view()] {
                    let grey =
                        compression.run(flat.as_strided(shape, strides, offset).unwrap()).unwrap().grey;
                    assert_close(&levels(&grey), &expected, 0.501, (&compression, shape));
                }
            }
        }
    }
}

#[test]
fn bad_settings_are_named() {
    let frame = shaped(&[1f32; 4], &[2, 2]);
    let cases = [
        (Compression::new().dynamic_range(0.0), "dynamic range"),
        (Compression::new().dynamic_range(f64::NAN), "dynamic range"),
        (Compression::new().gain(f64::INFINITY), "gain"),
        (Compression::new().time_gain(1e3, 1.0), "time gain"),
        (Compression::new().reference(Reference::Percentile(101.0)), "percentile"),
        (Compression::new().reference(Reference::Fixed(0.0)), "positive"),
        (Compression::new().reference(Reference::Fixed(1e300)), "range of f32"),
        (Compression::new().dtype(DType::I32), "u8, f32 or f64"),
    ];
    for (compression, words) in cases {
        assert!(compression.run(&frame).unwrap_err().to_string().contains(words), "{words}");
    }
    assert!(Compression::new().run(&[1f32]).unwrap_err().to_string().contains("neither a frame"));
}

#[test]
fn every_kernel_compiles_for_cuda() {
    devices::compile_for_cuda(&truesum_bmode::kernel_sources());
}
