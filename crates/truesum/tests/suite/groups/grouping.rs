use rand::seq::SliceRandom;
use truesum::{Complex, Grouping, View};

use super::*;

fn grouping(asked: Asked, device: &Device) -> Grouping {
    let grouping =
        Grouping::new(asked.statistic).skip_nan(asked.skip_nan).ddof(asked.ddof).device(device.clone());
    asked.dtype.into_iter().fold(grouping, Grouping::dtype)
}

/// Also each GPU with room for only a few groups at a time.
fn devices() -> Vec<Device> {
    let devices = backends::reproducible();
    let cramped =
        devices.iter().filter(|device| device.gpu().is_some()).map(|gpu| backends::cramped(gpu, 4096));
    devices.iter().cloned().chain(cramped).collect()
}

#[test]
fn each_group_has_the_oracles_result() {
    let devices = devices();
    each_case(2, |asked, rng| {
        let (groups, longest) = *[(1, 700), (3, 150), (9, 20), (40, 3)].choose(rng).unwrap();
        let row = [&[][..], &[], &[3], &[2, 5], &[17]].choose(rng).unwrap().to_vec();
        let least = usize::from(rng.random_ratio(2, 3));
        let (lens, width) = (
            Vec::from_iter((0..groups).map(|_| rng.random_range(least..=longest))),
            row.iter().product::<usize>(),
        );
        let elements = asked.elements(rng, (0..groups * width).map(|output| lens[output / width]));
        let has_initial =
            matches!(asked.statistic, Statistic::Min | Statistic::Max) && rng.random_ratio(1, 3);
        let initial = || has_initial.then(|| Value::of(DType::U8, 1));
        let expected = elements.iter().map(|elements| asked.answer_of_group(elements, initial())).collect();

        let mut rows: Vec<_> =
            (0..groups).flat_map(|group| (0..lens[group]).map(move |at| (group, at))).collect();
        let offsets: Vec<u32> =
            (0..=groups).map(|group| lens[..group].iter().sum::<usize>() as u32).collect();
        let shape = [&[rows.len()], &row[..]].concat();
        for is_sorted in [true, false] {
            let flat: Vec<_> = rows
                .iter()
                .flat_map(|&(group, at)| {
                    elements[group * width..][..width].iter().map(move |column| column[at])
                })
                .collect();
            let values = Arrangement::random(rng, shape.len()).lay_out(asked.input, &shape, &flat);
            let weights = asked.weights_of(&flat, &shape, &Arrangement::random(rng, shape.len()));
            let key_type = *[DType::U8, DType::I16, DType::I32, DType::I64, DType::U64].choose(rng).unwrap();
            let keys = Arrangement::random(rng, 1).lay_out(
                key_type,
                &shape[..1],
                &Vec::from_iter(rows.iter().map(|(group, _)| *group as u64)),
            );
            for device in &devices {
                let (resident, resident_keys) = (values.upload(device), keys.upload(device));
                let grouping =
                    if has_initial { grouping(asked, device).initial(1) } else { grouping(asked, device) };
                let (values, keys) = (values.view(resident.as_ref()), keys.view(resident_keys.as_ref()));
                let found = match (is_sorted, weights.as_ref().map(|weights| weights.view(None))) {
                    (true, None) => grouping.by_offsets(values, &offsets),
                    (true, Some(weights)) => grouping.weighted_by_offsets(values, weights, &offsets),
                    (false, None) => grouping.size(groups).by_keys(values, keys),
                    (false, Some(weights)) => grouping.size(groups).weighted_by_keys(values, weights, keys),
                };
                assert!(
                    found.iter().all(|found| found.shape()[1..] == row
                        && (found.device() == *device || resident.is_none()))
                );
                asked.assert_is(found, &expected, (device, &shape, is_sorted));
            }
            rows.shuffle(rng);
        }
    });
}

#[test]
fn inputs_that_break_other_libraries() {
    let ones = View::from(&[1f32]).as_strided(&[20_000_000], &[0], 0).unwrap();
    for device in backends::reproducible() {
        let of = |statistic| Grouping::new(statistic).device(device.clone());
        let zeros = View::from(&[0u8]).as_strided(&[20_000_000], &[0], 0).unwrap();
        assert_eq!(of(Statistic::Sum).by_keys(&ones, zeros).unwrap().to_vec::<f32>().unwrap(), [2e7]);
        let var = of(Statistic::Var).by_keys(&[1e9, 1e9 + 1.0, 1e9 + 2.0], &[0; 3]).unwrap();
        assert_eq!(var.to_vec::<f64>().unwrap(), [2.0 / 3.0]);
        let parts = [Complex::new(1e30f32, 1.0), Complex::new(4.0, 2.0), Complex::new(-1e30, 3.0)];
        let means = of(Statistic::Mean).by_keys(&parts, &[1, 0, 1]).unwrap();
        assert_eq!(means.to_vec::<Complex<f32>>().unwrap(), [Complex::new(4.0, 2.0), Complex::new(0.0, 2.0)]);
    }
}

#[test]
fn a_weight_for_each_row_serves_all_its_columns() {
    let table = View::from(&[1.0, 10.0, 3.0, 30.0, 5.0, 50.0, 7.0, 70.0]).reshape(&[4, 2]).unwrap();
    for device in backends::reproducible() {
        let of = |statistic| Grouping::new(statistic).device(device.clone());
        let means = of(Statistic::Average).weighted_by_keys(&table, &[3, 1, 2, -2], &[0, 0, 1, 1]).unwrap();
        assert_eq!(bits_of(means), [1.5, 15.0, f64::NAN, f64::NAN].map(f64::to_bits));
        let dots = of(Statistic::Dot).weighted_by_offsets(&table, &[3, 1, 2, -2], &[0, 3, 4]).unwrap();
        assert_eq!(dots.to_vec::<f64>().unwrap(), [16.0, 160.0, -14.0, -140.0]);
        let problems = [
            (of(Statistic::Dot).by_keys(&table, &[0; 4]), "dot needs a second array"),
            (of(Statistic::Sum).weighted_by_keys(&table, &table, &[0; 4]), "only dot and average take two"),
            (of(Statistic::Average).weighted_by_keys(&table, &[1; 3], &[0; 4]), "do not broadcast"),
            (of(Statistic::Average).weighted_by_keys(&[1, 2], &table, &[0; 2]), "into other rows"),
            (of(Statistic::Rms).ddof(1).by_keys(&table, &[0; 4]), "ddof is for var, std and sem, not rms"),
        ];
        for (outcome, words) in problems {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(words), "{device}: {error}");
        }
    }
    for name in ["prod", "argmax", "logsumexp"] {
        let error = name.parse::<Statistic>().unwrap_err().to_string();
        assert!(error.contains(&format!("{name:?}, which has no exact state")), "{error}");
    }
}

/// Most rows go to one group, and the rest to many. Sorted, each group is a plain slice.
fn assert_skewed_groups_are_right(rows: usize, groups: u32, statistic: Statistic, decades: f64) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut row = |_| {
        (
            if rng.random() { 7 } else { rng.random_range(0..groups) },
            (rng.random::<f64>() - 0.5) * 10f64.powf(rng.random::<f64>() * decades),
        )
    };
    let mut pairs: Vec<(u32, f64)> = (0..rows).map(&mut row).collect();
    let (keys, values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    pairs.sort_by_key(|(key, _)| *key);
    let sorted: Vec<_> = pairs.iter().map(|(_, value)| *value).collect();
    let offsets: Vec<_> =
        (0..=groups).map(|group| pairs.partition_point(|(key, _)| *key < group) as u64).collect();
    let plain: fn(&[f64]) -> f64 = if statistic == Statistic::Mean { truesum::mean } else { truesum::std };
    let expected: Vec<_> =
        offsets.windows(2).map(|ends| plain(&sorted[ends[0] as usize..ends[1] as usize]).to_bits()).collect();
    for device in backends::reproducible().into_iter().rev().take(3) {
        let device = device.gpu().map_or(device.clone(), |gpu| gpu.specialising(true).into());
        let grouping = Grouping::new(statistic).device(device.clone());
        assert!(bits_of(grouping.by_offsets(&sorted, &offsets).unwrap()) == expected, "{device}");
        assert!(
            bits_of(grouping.size(groups as usize).by_keys(&values, &keys).unwrap()) == expected,
            "{device}"
        );
    }
}

#[test]
fn many_rows_in_skewed_groups() {
    assert_skewed_groups_are_right(600_000, 9000, Statistic::Mean, 0.0);
    assert_skewed_groups_are_right(300_000, 9000, Statistic::Std, 40.0);
}

#[test]
#[ignore = "slow"]
fn ten_million_groups_and_tables_that_do_not_fit() {
    assert_skewed_groups_are_right(30_000_000, 10_000_000, Statistic::Mean, 0.0);
    assert_skewed_groups_are_right(2_000_000, 1_000_000, Statistic::Std, 150.0);
}

#[test]
#[ignore = "slow"]
fn more_rows_than_a_word_can_take() {
    let (rows, greatest) = (5 << 29, [u32::MAX, u32::MAX]);
    let gpus = backends::reproducible()
        .into_iter()
        .filter(|device| device.gpu().is_some_and(|gpu| !gpu.info().software));
    for device in gpus.chain([Device::CPU]) {
        let [value, key] =
            [View::from(&greatest), View::from(&[0u8])].map(|view| view.to_device(&device).unwrap());
        let [values, keys] = [&value, &key].map(|one| one.view().as_strided(&[rows], &[0], 0).unwrap());
        let sums = Grouping::new(Statistic::Sum).size(1).by_keys(values, keys).unwrap();
        assert_eq!(sums.to_vec::<u64>().unwrap(), [rows as u64 * u64::from(u32::MAX)]);
    }
}

#[test]
fn bad_keys_and_offsets_are_named() {
    let (values, mut keys) = (vec![1f32; 400_000], vec![2i32; 400_000]);
    (keys[1234], keys[300_000]) = (-5, 9);
    for device in backends::reproducible() {
        let sum = Grouping::new(Statistic::Sum).device(device.clone());
        let problems = [
            (sum.by_keys(&values, &keys), "position 1234 is -5"),
            (
                sum.clone().size(3).by_keys(&values[2000..], &keys[2000..]),
                "position 298000 is 9, and keys must be below the size, 3",
            ),
            (sum.clone().size(0).by_keys(&values, &keys), "position 0 is 2"),
            (sum.by_keys(&[1f32], &[-1]), "position 0 is -1"),
            (sum.by_keys(&[1f32], &[u64::MAX]), "limit of 2^53"),
            (sum.by_keys(&values, &keys[1..]), "399999 keys for 400000 rows"),
            (sum.by_keys(&values, &values), "keys must be integers"),
            (sum.by_offsets(&values, &[0, 5, 4]), "position 2 is 4 after 5"),
            (sum.by_offsets(&values, &[-1, 5]), "position 0 is not from 0"),
            (sum.by_offsets(&values, &[0, 400_001]), "position 1 is not from 0"),
            (
                Grouping::new(Statistic::Min).device(device.clone()).by_keys(&[1, 2], &[0, 2]),
                "group 1 is empty",
            ),
        ];
        for (outcome, words) in problems {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(words), "{device}: {error}");
        }
        assert_eq!(sum.by_keys(&values[..0], &keys[..0]).unwrap().shape(), [0]);
        assert_eq!(sum.by_offsets(&values, &[3, 3, 8]).unwrap().to_vec::<f32>().unwrap(), [0.0, 5.0]);
    }
    for webgpu in backends::gpus().into_iter().filter(backends::is_webgpu) {
        assert!(matches!(
            Grouping::new(Statistic::Sum).device(webgpu).by_keys(&[1f32], &[0]),
            Err(Error::Unsupported(_))
        ));
    }
}
