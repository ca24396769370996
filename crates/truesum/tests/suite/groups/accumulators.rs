use truesum::{Accumulator, Reduction, View};

use super::*;

#[test]
fn any_chunks_on_any_devices_give_the_oracles_result_and_the_same_bytes() {
    let devices = backends::reproducible();
    each_case(2, |asked, rng| {
        let geometries: [(&[usize], &[isize]); 8] = [
            (&[4500], &[0]),
            (&[600, 3], &[0]),
            (&[40, 75], &[0]),
            (&[20, 150], &[1]),
            (&[300, 4], &[1]),
            (&[4, 5, 9, 12], &[0, 2, 3]),
            (&[3, 30, 16], &[1]),
            (&[7, 11], &[0, 1]),
        ];
        let (shape, axes) = *geometries.choose(rng).unwrap();
        let is_kept = |axis: &usize| !axes.contains(&(*axis as isize));
        let (len, outputs) = (
            shape.iter().product::<usize>(),
            (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).product::<usize>(),
        );
        let mut elements = asked.elements(rng, (0..outputs).map(|_| len / outputs));
        let expected = elements.iter().map(|elements| asked.answer(elements, None)).collect();
        let output_of = |index: Vec<usize>| {
            (0..shape.len()).filter(is_kept).fold(0, |output, axis| output * shape[axis] + index[axis])
        };
        let flat: Vec<_> =
            (0..len).map(|flat| elements[output_of(index_of(flat, shape))].pop().unwrap()).collect();

        let empty = Accumulator::new(asked.statistic).axes(axes).skip_nan(asked.skip_nan).ddof(asked.ddof);
        let (empty, mut all_bytes) = (asked.dtype.into_iter().fold(empty, Accumulator::dtype), Vec::new());
        // Extremes come from the plain reduction, which a GPU compiles anew for each type and layout.
        let is_costly =
            matches!(asked.statistic, Statistic::Min | Statistic::Max) && asked.input != DType::I16;
        for device in devices.iter().filter(|device| device.gpu().is_none() || !is_costly) {
            let arrangement = if rng.random() {
                Arrangement::plain(shape.len())
            } else {
                Arrangement::random(rng, shape.len())
            };
            let (laid, axis) =
                (arrangement.lay_out(asked.input, shape, &flat), *axes.choose(rng).unwrap() as usize);
            let (resident, cut) = (laid.upload(device), rng.random_range(0..=shape[axis]));
            let [mut head, mut tail] = [(); 2].map(|()| empty.clone().device(device.clone()));
            let weights = asked.weights_of(&flat, shape, &arrangement);
            for (accumulator, range) in [(&mut head, 0..cut), (&mut tail, cut..shape[axis])] {
                let chunk = laid.view(resident.as_ref()).slice(axis, range.clone()).unwrap();
                match &weights {
                    Some(weights) => {
                        accumulator.add_weighted(chunk, weights.view(None).slice(axis, range).unwrap())
                    }
                    None => accumulator.add(chunk),
                }
                .unwrap();
            }
            tail.merge(&Accumulator::from_bytes(&head.to_bytes().unwrap()).unwrap()).unwrap();
            asked.assert_is(tail.result(), &expected, (device, shape, &arrangement, cut));
            all_bytes.push(tail.to_bytes().unwrap());
        }
        assert!(all_bytes.iter().all(|bytes| *bytes == all_bytes[0]), "{asked:?}");
    });
}

/// The vectors take these, and must notice each element that they cannot hold.
#[test]
fn one_odd_element_among_ordinary_ones_is_not_lost() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let ordinary: Vec<f64> = (0..9000).map(|_| rng.random_range(-1.0..1.0)).collect();
    let odd = (-140..140)
        .chain([-1074, -1000, -500, -400, 470, 480, 490, 1000])
        .map(|exponent| 1.2345678901234567 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2));
    for (at, odd) in odd.enumerate() {
        let mut values = ordinary.clone();
        values[at * 31] = odd;
        let narrow: Vec<_> = values.iter().map(|&value| value as f32).collect();
        for (view, device) in [View::from(&values), View::from(&narrow)]
            .iter()
            .flat_map(|view| backends::cpus().into_iter().map(move |cpu| (view, cpu)))
        {
            let [mut whole, mut pieces] =
                [(); 2].map(|()| Accumulator::new(Statistic::Var).device(device.clone()));
            whole.add(view).unwrap();
            // Rows this short go through the queue.
            (0..9000)
                .step_by(60)
                .for_each(|first| pieces.add(view.slice(0, first..first + 60).unwrap()).unwrap());
            assert!(whole.to_bytes().unwrap() == pieces.to_bytes().unwrap(), "{odd:e} {device}");
        }
    }
}

#[test]
fn threads_and_long_rows_agree_with_the_plain_reduction() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let values: Vec<f32> = (0..1 << 20).map(|_| rng.random_range(-3.0..5.0)).collect();
    for (shape, axis) in
        [([1 << 10, 1 << 10], 0), ([1 << 10, 1 << 10], 1), ([1 << 18, 4], 0), ([2, 1 << 19], 1)]
    {
        let view = View::from(&values).reshape(&shape).unwrap();
        let expected = bits_of(Reduction::new(Op::Std).axes(&[axis]).dtype(DType::F64).run(&view).unwrap());
        for device in backends::reproducible() {
            let mut accumulator =
                Accumulator::new(Statistic::Std).axes(&[axis]).dtype(DType::F64).device(device);
            accumulator.add(&view).unwrap();
            assert!(bits_of(accumulator.result().unwrap()) == expected);
            assert!(accumulator.to_bytes().unwrap().len() < 80 + 40 * expected.len());
        }
    }
}

#[test]
fn masked_elements_leave_no_trace() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let (values, mask): (Vec<f32>, Vec<bool>) = (0..3000)
        .map(|_| rng.random_range(-3.0..5.0))
        .map(|x| if x < 0.5 { (f32::NAN, false) } else { (x, true) })
        .unzip();
    let [table, mask] =
        [View::from(&values), View::from(&mask)].map(|view| view.reshape(&[300, 10]).unwrap());
    for &statistic in Statistic::ALL.iter().filter(|&&statistic| statistic != Statistic::Dot) {
        for (device, axis) in
            backends::reproducible().into_iter().flat_map(|device| [(device.clone(), 0), (device, 1)])
        {
            let mut masked = Accumulator::new(statistic).axes(&[axis]).device(device.clone());
            let mut skipping = Accumulator::new(statistic).axes(&[axis]).skip_nan(true);
            masked.add_masked(&table, &mask).and(skipping.add(&table)).unwrap();
            assert!(
                bits_of(masked.result().unwrap()) == bits_of(skipping.result().unwrap()),
                "{statistic} {device}"
            );
        }
    }
}

#[test]
fn a_state_doubles_until_its_limit_and_stays_exact() {
    let mut accumulator = Accumulator::new(Statistic::Var);
    accumulator.add(&[f64::MAX, f64::MAX]).unwrap();
    let mut doublings = 0;
    while accumulator.merge(&accumulator.clone()).is_ok() {
        doublings += 1;
    }
    let read = Accumulator::from_bytes(&accumulator.to_bytes().unwrap()).unwrap();
    assert_eq!((doublings, read.result().unwrap().item::<f64>().unwrap()), (52, 0.0));
}

#[test]
fn what_does_not_fit_is_refused_and_changes_nothing() {
    let (table, of) = (View::from(&[1f32; 6]).reshape(&[2, 3]).unwrap(), |statistic, axis| {
        Accumulator::new(statistic).axes(&[axis])
    });
    let filled = |mut accumulator: Accumulator| accumulator.add(&table).map(|()| accumulator).unwrap();
    let mut sums = filled(of(Statistic::Sum, 0));
    let before = sums.to_bytes().unwrap();
    let problems = [
        (sums.add(View::from(&[1f64; 3]).reshape(&[1, 3]).unwrap()), "holds f32, and cannot take f64"),
        (sums.add(table.transpose()), "shape [3]"),
        (sums.merge(&filled(of(Statistic::Mean, 0))), "state of mean"),
        (sums.merge(&filled(of(Statistic::Sum, 1))), "different axes"),
        (sums.merge(&filled(of(Statistic::Sum, 0).skip_nan(true))), "skips NaNs"),
        (of(Statistic::Sum, 2).add(&table), "axis 2 is out of range"),
        (of(Statistic::Sum, 0).ddof(1).add(&table), "ddof is for"),
        (Accumulator::new(Statistic::Max).result().map(drop), "no elements"),
    ];
    for (outcome, words) in problems {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(sums.to_bytes().unwrap(), before);
    sums.merge(&filled(of(Statistic::Sum, -2))).unwrap();
    assert_eq!(sums.result().unwrap().to_vec::<f32>().unwrap(), [4.0; 3]);
}

const VERSION_1: [&[u8]; 3] = [
    include_bytes!("../../data/std-1.state"),
    include_bytes!("../../data/min-1.state"),
    include_bytes!("../../data/average-1.state"),
];

#[test]
fn states_of_version_1_open_whole() {
    let mut std = Accumulator::new(Statistic::Std).axes(&[0]).ddof(1).skip_nan(true).dtype(DType::F32);
    std.add(
        View::from(&[1e-300, 1.0, f64::INFINITY, f64::NAN, 3.0, 0.1, -2.5, 8.0, 0.2])
            .reshape(&[3, 3])
            .unwrap(),
    )
    .unwrap();
    let mut min = Accumulator::new(Statistic::Min);
    min.add(&[5, i64::MIN + 1]).unwrap();
    for (bytes, again) in VERSION_1.into_iter().zip([std, min]) {
        assert_eq!(again.to_bytes().unwrap(), bytes);
        assert_eq!(
            bits_of(Accumulator::from_bytes(bytes).unwrap().result().unwrap()),
            bits_of(again.result().unwrap())
        );
    }
}

#[test]
fn a_weighted_state_opens_whole_and_takes_only_like_weights() {
    let mut average = Accumulator::new(Statistic::Average).axes(&[0]);
    average
        .add_weighted(View::from(&[0.1, f64::INFINITY, -7.0, 1e-300]).reshape(&[2, 2]).unwrap(), &[3i16, -1])
        .unwrap();
    assert_eq!(average.to_bytes().unwrap(), VERSION_1[2]);
    let mut read = Accumulator::from_bytes(VERSION_1[2]).unwrap();
    assert_eq!(read.result().unwrap().to_vec::<f64>().unwrap(), [3.65, f64::INFINITY]);
    let error = read.add(View::from(&[1.0, 2.0]).reshape(&[1, 2]).unwrap()).unwrap_err().to_string();
    assert!(error.contains("holds weights of i16, and cannot take no weights"), "{error}");
}

#[test]
fn damaged_bytes_are_refused() {
    for (bytes, at) in VERSION_1.into_iter().flat_map(|bytes| (0..bytes.len()).map(move |at| (bytes, at))) {
        assert!(Accumulator::from_bytes(&bytes[..at]).is_err());
        for flipped in [1, 2, 8, 0x40, 0x80, 0xff] {
            let mut damaged = bytes.to_vec();
            damaged[at] ^= flipped;
            assert!(Accumulator::from_bytes(&damaged).is_err());

            // With a checksum to match, it may be another sound state, but it never panics.
            let (body, sum) = damaged.split_last_chunk_mut().unwrap();
            *sum = crc32fast::hash(body).to_le_bytes();
            if let Ok(mut read) = Accumulator::from_bytes(&damaged) {
                let _ = (read.merge(&read.clone()), read.to_bytes(), read.result());
            }
        }
    }
}
