//! Each turn by itself, where no mirror can hide a mistake in it.

use super::*;
use crate::chains::chains;

fn turning(mirror: Mirror, shape: [usize; 2], count: usize) -> Model {
    model(shape, |terms| {
        (terms.mirrors, terms.count_target, terms.count_weight) = (vec![mirror], count as f64, 0.2)
    })
}

/// How far a board is from its image, at most.
fn asymmetry(mirror: Mirror, shape @ [rows, columns]: [usize; 2], board: &[f64]) -> f64 {
    let distance = |at: usize| {
        let (row, column) = image(mirror, shape, at / columns, at % columns);
        (board[at] - board[row * columns + column]).abs()
    };
    (0..rows * columns).map(distance).fold(0.0, f64::max)
}

#[test]
fn relaxed_boards_are_the_same_when_turned() {
    for (mirror, shape, count) in [
        (Mirror::HalfTurn, [5, 13], 9),
        (Mirror::HalfTurn, [6, 131], 1),
        (Mirror::QuarterTurn, [7, 7], 9),
        (Mirror::QuarterTurn, [18, 18], 1),
    ] {
        let model = turning(mirror, shape, shape[0] * shape[1] / 2);
        let start = model.random_boards(count, 1).unwrap();
        let energy = model.energy(&start, None).unwrap()[0].symmetry;
        assert!((energy / by_definition(&model, &widened(&start))[1] - 1.0).abs() < 2e-6);
        let on = |device: &Device, steps| {
            let settings = relax(|relax| (relax.steps, relax.device) = (steps, Some(device.clone())));
            model.relax(&start, &settings, &mut ()).unwrap().boards
        };
        for board in widened(&on(&Device::CPU, 300)).chunks(shape[0] * shape[1]) {
            assert!(
                asymmetry(mirror, shape, board) < 1e-5 && asymmetry(Mirror::LeftRight, shape, board) > 0.1
            );
        }
        for device in devices::reproducible() {
            assert!(
                bits(&on(&device, 3)) == bits(&on(&Device::CPU, 3)),
                "{mirror} of {shape:?} on {device:?}"
            );
        }
    }
}

#[test]
fn solved_boards_are_the_same_when_turned() {
    for (mirror, shape, count, is_possible) in [
        (Mirror::HalfTurn, [5, 7], 15, true),
        (Mirror::HalfTurn, [6, 7], 15, false),
        (Mirror::QuarterTurn, [9, 9], 33, true),
        (Mirror::QuarterTurn, [9, 9], 34, false),
    ] {
        let solved = turning(mirror, shape, count).solve(&chains(8, 20, &Device::CPU), &mut ()).unwrap();
        assert_eq!((solved.valid, solved.unmet.is_none()), (vec![is_possible; 8], is_possible));
        let cells = Vec::from_iter(solved.boards.as_slice::<u8>().unwrap().iter().map(|&on| f64::from(on)));
        let boards = || cells.chunks(shape[0] * shape[1]);
        assert!(boards().all(|board| asymmetry(mirror, shape, board) == 0.0));
        assert!(boards().any(|board| asymmetry(Mirror::LeftRight, shape, board) == 1.0));
    }
    let mut terms = Terms::default();
    terms.mirrors = vec!["quarter-turn".parse().unwrap()];
    assert!(Model::new([3, 4], terms).unwrap_err().to_string().contains("square board, not 3 x 4"));
}
