//! Scans and moving windows.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use truesum::DType::{self, *};
use truesum::{Complex, Device, ErrorKind, Op, Quantile, Rolling, Scalar, Scan, Statistic, Stream, View};
use truesum_testkit::data::STYLES;
use truesum_testkit::data::Style::*;

use super::{Sweep, assert_alike, devices, gpus, nan_of, rng, series_of, styled};
use crate::backends;
use crate::bounds::{bits_in, rounds};
use crate::case::{Arrangement, bits_of, enqueue};
use crate::properties::TYPES;

const SCANS: [&str; 8] = ["sum", "mean", "prod", "var", "std", "sem", "min", "max"];
const WINDOWS: [&str; 9] = ["sum", "mean", "var", "std", "sem", "min", "max", "count", "median"];

fn random_sweep(rng: &mut ChaCha8Rng, name: &'static str, input: DType, has_window: bool) -> Sweep {
    let mut among = |lens: &[usize]| *lens.choose(rng).unwrap();
    let (shape, axis) = match among(&[0, 1, 2, 3, 4]) {
        0 => (vec![among(&[1, 2, 7, 47, 48, 129, 385, 500])], 0),
        1 => (vec![among(&[2, 8, 13]), among(&[3, 50, 67])], 1),
        2 => (vec![among(&[1, 9, 70]), among(&[3, 8, 21])], 0),
        3 => (vec![among(&[1, 2]), among(&[5, 60]), among(&[2, 5])], 1),
        _ => (vec![2, 3, 2, among(&[1, 3]), 2], among(&[0, 1, 4])),
    };
    let len = among(&[1, 2, 2, 3, 4, 7, 20, 64, 65, 150, 1000]);
    let window = has_window.then_some([len, among(&[0, 1, len / 2, len])]);
    let is_whole = !has_window && !input.is_float() && matches!(name, "sum" | "prod" | "min" | "max");
    let dtypes = if is_whole { [I8, U64, I32, F32] } else { [F16, BF16, F32, F64] };
    Sweep {
        dtype: rng.random_ratio(1, 4).then(|| *dtypes.choose(rng).unwrap()),
        is_turned: rng.random_ratio(1, 3),
        skip_nan: rng.random_ratio(1, 3),
        ddof: if matches!(name, "var" | "std" | "sem") { rng.random_range(0..3) } else { 0 },
        arrangement: Arrangement::random(rng, shape.len()),
        ..Sweep::new(name, input, &shape, axis, window)
    }
}

/// Each setting costs a GPU some compiles, so GPUs take only the first few.
fn check_random_settings(names: &[&'static str], has_window: bool) {
    for (number, &name) in names.iter().enumerate() {
        for round in 0..rounds(TYPES.len() as u64) {
            let rng = &mut rng(round << 8 | (number as u64) << 1 | u64::from(has_window));
            let sweep =
                random_sweep(rng, name, TYPES[(round as usize + 3 * number) % TYPES.len()], has_window);
            sweep.check_styles(rng, &STYLES, &if round < rounds(1) { devices() } else { backends::cpus() });
        }
    }
}

#[test]
fn each_entry_of_a_scan_is_the_reduction_of_its_elements() {
    check_random_settings(&SCANS, false);
}

#[test]
fn each_entry_of_a_window_is_the_reduction_of_its_elements() {
    check_random_settings(&WINDOWS, true);
}

#[test]
fn long_series_cross_tiles_segments_and_threads() {
    let cases: [(_, _, &[usize], _, _); 15] = [
        ("sum", F32, &[70_001], 0, None),
        ("sum", F32, &[9, 9001], 1, None),
        ("sum", I64, &[20_011, 5], 0, None),
        ("sum", I64, &[101, 700], 0, None),
        ("mean", F32, &[9001, 3], 0, Some([33, 1])),
        ("std", F64, &[40_003], 0, None),
        ("prod", F64, &[9001], 0, None),
        ("mean", F64, &[70_001], 0, Some([20, 20])),
        ("mean", F64, &[70_001], 0, Some([30_000, 1])),
        ("std", F64, &[20_011], 0, Some([9000, 2])),
        ("std", F64, &[20_011], 0, Some([2, 2])),
        ("var", F32, &[8003, 9], 0, Some([7000, 2])),
        ("max", F32, &[3, 20_011], 1, Some([1300, 1])),
        ("median", F64, &[20_011], 0, Some([301, 300])),
        ("median", F64, &[1500, 3], 0, Some([8, 1])),
    ];
    for (at, (name, input, shape, axis, window)) in cases.into_iter().enumerate() {
        let sweep = Sweep { is_turned: at % 3 == 1, ..Sweep::new(name, input, shape, axis, window) };
        // Redoing every entry of a spread of f64 would take a software GPU minutes.
        let styles: &[_] = match (name, input) {
            ("prod", _) => &[NearOne, Special],
            ("std", F64) => &[Ordinary, Special, NearlyConstant],
            _ => &[Ordinary, Cancelling, Special, NearlyConstant],
        };
        let cramped = gpus().into_iter().map(|gpu| backends::cramped(&gpu, 1 << 30));
        let devices =
            if at % 2 == 0 { devices() } else { Vec::from_iter(backends::cpus().into_iter().chain(cramped)) };
        sweep.check_styles(&mut rng(at as u64), styles, &devices);
    }
}

/// No estimate can hold a huge element's square, or a product on a tie that a tiny part breaks.
#[test]
fn entries_far_into_a_series_are_settled_from_the_totals_before_them() {
    let (rng, len) = (&mut rng(0), 30_011);
    let mut elements = Vec::from_iter((0..len).map(|_| rng.random_range(-1.0..1.0f64).to_bits()));
    elements[len - 40] = 1e200f64.to_bits();
    for window in [None, Some([9001, 1]), Some([7, 1])] {
        assert!(Sweep::new("std", F64, &[len], 0, window).check(rng, &elements, &devices(), "huge") >= 7);
    }
    let (mut factors, t) = (Vec::from_iter((0..len).map(|at| [2.0, -0.5][at % 2])), 2f64.powi(-26));
    [factors[0], factors[1], factors[9000], factors[9001], factors[len - 9]] =
        [134_217_727.0, 134_217_725.0, 1.0 - t, 1.0 + t, 1.0 + t * t];
    let factors = Vec::from_iter(factors.into_iter().map(f64::to_bits));
    assert!(Sweep::new("prod", F64, &[len], 0, None).check(rng, &factors, &devices(), "tie") > 0);
}

#[test]
fn gaps_of_nans_are_skipped_in_any_window() {
    for (at, (name, len)) in
        [("std", 2), ("std", 5), ("std", 90), ("median", 6), ("min", 3), ("sum", 70)].into_iter().enumerate()
    {
        let (rng, sweep) = (
            &mut rng(at as u64),
            Sweep { skip_nan: true, ..Sweep::new(name, F64, &[2500], 0, Some([len, 1])) },
        );
        for style in [Ordinary, NearlyConstant, Wide, Special] {
            let (mut elements, mut is_gap) = (styled(rng, F64, style, &series_of(&sweep.shape, &[0])), false);
            for element in &mut elements {
                is_gap ^= rng.random_ratio(1, len as u32);
                *element = if is_gap { nan_of(F64) } else { *element };
            }
            sweep.check(rng, &elements, &devices(), style);
        }
    }
}

#[test]
fn ordinary_and_awkward_series_need_no_exact_path() {
    let rng = &mut rng(0);
    let noise = Vec::from_iter((0..50_000).map(|_| rng.random_range(-1.0..1.0f64).powi(3)));
    let walk =
        Vec::from_iter(noise.iter().scan(100.0, |total, step| Some(std::mem::replace(total, *total + step))));
    let spiked = Vec::from_iter(noise.iter().enumerate().map(|(at, &x)| if at == 777 { 1e30 } else { x }));
    let steps = Vec::from_iter((0..noise.len()).map(|at| walk[at / 97 * 97]));
    let kinds = [
        ("sum", F32, None),
        ("std", F64, None),
        ("mean", F64, Some([20, 20])),
        ("std", F64, Some([2, 2])),
        ("std", F64, Some([50, 50])),
    ];
    for (name, input, window) in kinds {
        for (label, series) in [("noise", &noise), ("walk", &walk), ("spiked", &spiked), ("steps", &steps)] {
            let elements = Vec::from_iter(series.iter().map(|&x| bits_in(input, x)));
            let recomputed = Sweep::new(name, input, &[elements.len()], 0, window).check(
                rng,
                &elements,
                &devices(),
                label,
            );
            assert!(recomputed <= 2, "{recomputed} entries of {name} {window:?} on {label} data");
        }
    }
}

#[test]
fn a_scan_recovers_from_a_spike_that_cancels() {
    let rng = &mut rng(1);
    let mut elements = Vec::from_iter((0..400_000).map(|_| rng.random_range(-1.0..1.0f64).to_bits()));
    (elements[500], elements[900]) = (1e30f64.to_bits(), (-1e30f64).to_bits());
    let recomputed = Sweep::new("sum", F64, &[elements.len()], 0, None).check(
        rng,
        &elements,
        &backends::cpus(),
        "cancelled",
    );
    assert!((1..elements.len() / 10).contains(&recomputed), "{recomputed}");
}

#[test]
fn one_plan_serves_every_style_of_data_on_a_stream() {
    let sweeps =
        [Sweep::new("sum", F32, &[3, 5000], 1, None), Sweep::new("mean", F64, &[2500], 0, Some([1100, 2]))];
    for (sweep, device) in
        sweeps.iter().flat_map(|sweep| gpus().into_iter().map(move |device| (sweep, device)))
    {
        let (stream, rng, mut prepared) = (Stream::new(&device).unwrap(), &mut rng(2), None);
        for style in STYLES {
            let elements = styled(rng, sweep.input, style, &series_of(&sweep.shape, &[sweep.axis]));
            let laid = sweep.arrangement.lay_out(sweep.input, &sweep.shape, &elements);
            let resident = laid.upload(&device);
            let values = laid.view(resident.as_ref());
            let (result, _scratch) =
                enqueue(prepared.get_or_insert_with(|| sweep.prepare(&values)), &stream, &[values]);
            stream.synchronize().unwrap();
            assert_alike(
                &Ok(bits_of(result)),
                &Ok(bits_of(sweep.run(&laid, &Device::CPU).unwrap().0)),
                || format!("{style:?}"),
            );
        }
    }
}

#[test]
fn a_column_of_groups_has_each_groups_own_entries() {
    let rng = &mut rng(3);
    let groups = Vec::from_iter((0..700).map(|_| rng.random_range(0..3u32)));
    let kinds = SCANS.map(|name| (name, None)).into_iter().chain(WINDOWS.map(|name| (name, Some([6, 3]))));
    for ((name, window), input) in kinds.flat_map(|kind| [(kind, F64), (kind, I64)]) {
        let styles: &[_] = if input == F64 {
            &STYLES[..]
        } else if name == "prod" {
            &[Coarse]
        } else {
            &[Ordinary, Coarse]
        };
        for (at, &style) in styles.iter().enumerate() {
            let elements = styled(rng, input, style, &series_of(&[groups.len()], &[0]));
            let sweep = |len| Sweep {
                skip_nan: at % 2 == 1 || at == 12,
                ..Sweep::new(name, input, &[len], 0, window)
            };
            let scalar = |bits: u64, dtype| {
                if dtype == F64 { Scalar::Float(f64::from_bits(bits)) } else { Scalar::Int(bits as i64) }
            };
            let (mut column, mut results) = (
                window
                    .map_or_else(
                        || sweep(0).scan().for_column(),
                        |window| sweep(0).rolling(window).for_column(),
                    )
                    .unwrap(),
                Vec::new(),
            );
            for (cells, groups) in elements.chunks(301).zip(groups.chunks(301)) {
                column
                    .push(
                        &Vec::from_iter(cells.iter().map(|&bits| Some(scalar(bits, input)))),
                        groups,
                        &mut results,
                    )
                    .unwrap();
            }
            for group in 0..3 {
                let rows = Vec::from_iter((0..groups.len()).filter(|&row| groups[row] == group));
                let (sweep, own) = (sweep(rows.len()), Vec::from_iter(rows.iter().map(|&row| elements[row])));
                let expected = bits_of(
                    sweep.run(&sweep.arrangement.lay_out(input, &sweep.shape, &own), &Device::CPU).unwrap().0,
                );
                for (&row, bits) in rows.iter().zip(expected) {
                    assert_eq!(
                        format!("{:?}", results[row]),
                        format!("{:?}", scalar(bits, sweep.output())),
                        "{style:?} {sweep:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn without_an_axis_the_elements_are_one_series_in_c_order() {
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0f32].map(|x| Complex::new(x, -10.0 * x));
    for device in devices() {
        let table = View::from(&values).reshape(&[2, 3]).unwrap().to_device(&device).unwrap();
        let totals = Scan::new(Op::Sum).device(device).run(table.view().transpose()).unwrap();
        assert_eq!(
            totals.to_vec::<Complex<f32>>().unwrap(),
            [1.0, 5.0, 7.0, 12.0, 15.0, 21.0].map(|x| Complex::new(x, -10.0 * x))
        );
    }
}

#[test]
fn what_has_no_result_is_refused_by_name() {
    let refusal = |outcome: truesum::Result<truesum::Array>| {
        outcome.map(drop).map_err(|error| (error.kind(), error.to_string())).unwrap_err()
    };
    let mut cases = vec![
        (Rolling::new(Statistic::Sum, 0).run(&[1.0]), ErrorKind::Invalid, "at least one element"),
        (Rolling::new(Statistic::Sum, 2).min_count(3).run(&[1.0]), ErrorKind::Invalid, "min_count"),
        (Rolling::new(Statistic::Dot, 2).run(&[1.0]), ErrorKind::Invalid, "not dot"),
        (Rolling::median(2).dtype(I32).run(&[1]), ErrorKind::Type, "gives a float"),
        (Scan::new(Op::ArgMax).run(&[1.0]), ErrorKind::Invalid, "not argmax"),
        (Scan::new(Op::Sum).axis(1).run(&[1.0]), ErrorKind::Axis, "axis 1"),
        (Scan::new(Op::Sum).run(&[i64::MAX, 1, -5]), ErrorKind::Overflow, "does not fit in i64"),
        (Quantile::new(1.5).run(&[1.0]), ErrorKind::Invalid, "from 0 to 1"),
        (Quantile::new(f64::NAN).percent(true).run(&[1.0]), ErrorKind::Invalid, "from 0 to 100"),
        (Quantile::median().run(&[0.0; 0]), ErrorKind::Invalid, "empty"),
    ];
    for web in backends::gpus().into_iter().filter(backends::is_webgpu) {
        cases.push((
            Scan::new(Op::Sum).device(web.clone()).run(&[1f32]),
            ErrorKind::Unsupported,
            "scans and windows do not run on webgpu",
        ));
        cases.push((Quantile::median().device(web).run(&[1f32]), ErrorKind::Unsupported, "use cpu"));
    }
    for (outcome, kind, words) in cases {
        let (found, message) = refusal(outcome);
        assert!(found == kind && message.contains(words), "{message}");
    }
    assert_eq!(Rolling::median(usize::MAX).run(&[0.0; 0]).unwrap().shape(), [0]);
    assert!(
        Rolling::new(Statistic::Sum, usize::MAX)
            .center(true)
            .run(&[1.0])
            .unwrap()
            .item::<f64>()
            .unwrap()
            .is_nan()
    );
}
