use std::collections::HashSet;

use truesum::{Device, Error, View};
use truesum_lattice::{Chains, Mirror, Model};
use truesum_testkit::devices::{self, is_webgpu};

use crate::ising::onsager;
use crate::{by_definition, classic, every_term, ising, model};

pub fn chains(count: u32, sweeps: u32, device: &Device) -> Chains {
    let mut chains = Chains::default();
    (chains.count, chains.sweeps, chains.seed, chains.device) = (count, sweeps, 7, Some(device.clone()));
    chains
}

#[test]
fn samples_match_exact_enumeration() {
    const CHAINS: u32 = 100_000;
    for (shape, periodic) in
        [([3, 3], true), ([2, 4], true), ([3, 2], false), ([2, 2], false), ([1, 5], true)]
    {
        for count_weight in [0.5, 0.0] {
            let (model, cells, temperature) =
                (every_term(shape, periodic, count_weight), shape[0] * shape[1], 0.9);
            let board = |state: usize| (0..cells).map(|cell| (state >> cell & 1) as f64).collect::<Vec<_>>();
            let weights: Vec<_> = (0..1 << cells)
                .map(|state| (-by_definition(&model, &board(state))[7] / temperature).exp())
                .collect();
            let (mut seen, total) = (vec![0.0; 1 << cells], weights.iter().sum::<f64>());
            let boards =
                model.sample(temperature, &chains(CHAINS, 30, &Device::CPU), &mut ()).unwrap().boards;
            for board in boards.as_slice::<u8>().unwrap().chunks(cells) {
                seen[board.iter().rev().fold(0, |state, &cell| 2 * state + usize::from(cell))] += 1.0;
            }
            let bins = weights
                .iter()
                .map(|weight| weight / total * f64::from(CHAINS))
                .zip(seen)
                .filter(|(expected, _)| *expected > 5.0);
            let terms: Vec<_> = bins.map(|(expected, seen)| (seen - expected).powi(2) / expected).collect();
            let (chi_squared, freedom) = (truesum::sum(&terms), terms.len() as f64);
            assert!(
                chi_squared < freedom + 4.0 * (2.0 * freedom).sqrt(),
                "{chi_squared} for {freedom} states of {shape:?}, count {count_weight}"
            );
        }
    }
}

#[test]
fn the_ising_energy_is_onsagers_on_both_sides_of_the_transition() {
    for (side, temperature, sweeps) in [(16, 2.0, 4000), (33, 3.0, 200)] {
        let model = ising(side);
        let boards = model.sample(temperature, &chains(512, sweeps, &Device::CPU), &mut ()).unwrap().boards;
        let agreement: Vec<_> = model
            .energy(&boards, None)
            .unwrap()
            .iter()
            .map(|energy| 1.0 - energy.total / (2 * side * side) as f64)
            .collect();
        let error = truesum::std(&agreement) / 512f64.sqrt();
        assert!(
            error < 0.003 && (truesum::mean(&agreement) - onsager(temperature)).abs() < 4.0 * error,
            "T = {temperature}"
        );
    }
}

#[test]
fn a_seed_fixes_each_chain_on_every_device_however_many_run() {
    for (shape, count_weight, count, sweeps) in
        [([7, 7], 0.3, 70, 12), ([9, 12], 0.0, 70, 12), ([301, 300], 0.0, 1, 2)]
    {
        let mut pins = vec![f32::NAN; shape[0] * shape[1]];
        pins[8] = 1.0;
        let model = every_term(shape, true, count_weight)
            .with_pins(View::from(&pins).reshape(&shape).unwrap())
            .unwrap();
        let boards = |count, device: &Device| {
            let (chains, cells) =
                (chains(count, sweeps, device), |boards: truesum::Array| boards.to_vec::<u8>().unwrap());
            Ok([
                cells(model.sample(0.8, &chains, &mut ())?.boards),
                cells(model.solve(&chains, &mut ())?.boards),
            ])
        };
        let expected = boards(count, &Device::CPU).unwrap();
        assert!(expected.iter().flat_map(|boards| boards.chunks(pins.len())).all(|board| board[8] == 1));
        for device in devices::all() {
            for count in [count, count.min(3)] {
                match boards(count, &device) {
                    Err(Error::Unsupported(message)) => {
                        assert!(is_webgpu(&device) && message.contains("use cpu"))
                    }
                    outcome => assert!(
                        outcome.unwrap().iter().zip(&expected).all(|(some, all)| all.starts_with(some)),
                        "{shape:?} on {device:?}"
                    ),
                }
            }
        }
    }
}

#[test]
fn chains_that_stick_in_stripes_are_reported_on_every_device() {
    let doubt = |temperature, sweeps, device: &Device| {
        ising(48).sample(temperature, &chains(16, sweeps, device), &mut ()).unwrap().disagreement
    };
    let expected = doubt(1.5, 100, &Device::CPU).unwrap();
    assert!(expected.contains("the chains disagree: their magnetization is from"), "{expected}");
    for device in devices::reproducible() {
        assert_eq!(doubt(1.5, 100, &device).unwrap(), expected, "{device:?}");
    }
    assert_eq!(doubt(3.0, 1000, &Device::CPU), None);
}

#[test]
fn chains_go_on_from_boards() {
    let (model, on) = (ising(24), [1u8; 24 * 24]);
    let from = |start: View<'_>, sweeps, device: &Device| {
        model.sample_from(start, 1.5, &chains(20, sweeps, device), &mut ()).unwrap()
    };
    let ordered = |device: &Device| from(View::from(&on).reshape(&[24, 24]).unwrap(), 32, device);
    let first = ordered(&Device::CPU);
    let cells = first.boards.as_slice::<u8>().unwrap();
    // Yang's magnetization at this temperature is 0.9865.
    assert!((2.0 * truesum::mean(cells) - 1.0 - 0.9865).abs() < 0.01 && first.disagreement.is_none());
    for device in devices::reproducible() {
        assert_eq!(ordered(&device).boards.as_slice::<u8>().unwrap(), cells, "{device:?}");
        assert_eq!(from(first.boards.view(), 0, &device).boards.as_slice::<u8>().unwrap(), cells);
    }
    // The same seed again must not replay the same moves.
    assert_ne!(from(first.boards.view(), 32, &Device::CPU).boards.as_slice::<u8>().unwrap(), cells);
}

#[test]
fn solved_boards_are_valid_and_varied() {
    for (side, count, least_distinct) in
        [(5, 12, 30), (5, 13, 30), (6, 16, 50), (9, 39, 100), (16, 4, 40), (33, 1000, 100)]
    {
        let model = classic(side, count);
        let solved = model.solve(&chains(100, 100, &Device::CPU), &mut ()).unwrap();
        assert_eq!((solved.valid, solved.unmet), (vec![true; 100], None));
        assert!(model.energy(&solved.boards, None).unwrap().iter().all(|energy| energy.total == 0.0));
        let distinct: HashSet<_> = solved.boards.as_slice::<u8>().unwrap().chunks(side * side).collect();
        assert!(distinct.len() >= least_distinct, "{} distinct boards of side {side}", distinct.len());
    }
}

#[test]
fn every_count_is_met_or_reported() {
    for (side, sweeps) in [(4, 20), (5, 0)] {
        let of_count = |count: usize| {
            model([side; 2], |terms| {
                terms.mirrors = vec![Mirror::LeftRight, Mirror::Transpose];
                (terms.count_target, terms.count_weight, terms.center_weight, terms.coupling) =
                    (count as f64, 1e-6, 1.0, 3.0);
            })
        };
        // With the center on, the other sets of equal cells have four or eight each.
        let is_possible = |count: usize| count >= 1 && count % 4 == side % 2;
        for count in 0..=side * side {
            let solved = of_count(count).solve(&chains(20, sweeps, &Device::CPU), &mut ()).unwrap();
            assert_eq!(
                (solved.valid, solved.unmet.is_none()),
                (vec![is_possible(count); 20], is_possible(count)),
                "{count} of side {side}"
            );
        }
    }
}

#[test]
fn annealing_finds_the_least_boundary() {
    // Half of a ring of 8 x 16 is least bounded as one band, with two edges of 8.
    let model = model([8, 16], |terms| {
        (terms.coupling, terms.periodic, terms.count_target, terms.count_weight) = (1.0, true, 64.0, 1.0)
    });
    let solved = model.solve(&chains(32, 1000, &Device::CPU), &mut ()).unwrap();
    assert!(
        model.energy(&solved.boards, None).unwrap().iter().filter(|energy| energy.total == 16.0).count()
            >= 24
    );
}

#[test]
fn a_run_can_be_stopped() {
    let outcome = Model::classic()
        .sample(1.0, &chains(1, u32::MAX, &Device::CPU), &mut |_, _| std::ops::ControlFlow::Break(()));
    assert!(matches!(outcome, Err(Error::Interrupted)));
}
