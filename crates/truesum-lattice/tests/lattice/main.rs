//! Energies, gradients and relaxation on every back end; solving, sampling and measuring on those that promise bits.

mod chains;
mod ising;
mod measuring;
mod relaxation;
mod turns;

use serde_json::Value;
use truesum::{Array, Device, View, f16};
use truesum_lattice::{Energy, Method, Mirror, Model, Relax, Terms};
use truesum_testkit::devices::{self, cramped, is_webgpu};

fn model(shape: [usize; 2], set: impl FnOnce(&mut Terms)) -> Model {
    let mut terms = Terms::default();
    set(&mut terms);
    Model::new(shape, terms).unwrap()
}

fn classic(side: usize, count: usize) -> Model {
    model([side; 2], |terms| {
        *terms = Model::classic().terms().clone();
        terms.count_target = count as f64;
    })
}

fn ising(side: usize) -> Model {
    model([side; 2], |terms| (terms.coupling, terms.periodic) = (2.0, true))
}

fn field_of([rows, columns]: [usize; 2]) -> Vec<f32> {
    (0..rows * columns).map(|at| (at * 7 % 11) as f32 / 8.0 - 0.6).collect()
}

fn every_term(shape @ [rows, columns]: [usize; 2], periodic: bool, count_weight: f64) -> Model {
    let model = model(shape, |terms| {
        terms.mirrors = vec![Mirror::LeftRight, Mirror::TopBottom, Mirror::HalfTurn];
        terms.mirrors.extend([Mirror::Transpose, Mirror::QuarterTurn].iter().filter(|_| rows == columns));
        (terms.symmetry_weight, terms.binarize_weight, terms.coupling, terms.periodic) =
            (0.4, 0.3, -0.25, periodic);
        (terms.center_weight, terms.center_target) = (0.7, 0.25);
        (terms.count_weight, terms.count_target) = (count_weight, (rows * columns) as f64 * 0.4);
    });
    model.with_field(View::from(&field_of(shape)).reshape(&shape).unwrap()).unwrap()
}

fn image(mirror: Mirror, [rows, columns]: [usize; 2], i: usize, j: usize) -> (usize, usize) {
    match mirror {
        Mirror::LeftRight => (i, columns - 1 - j),
        Mirror::TopBottom => (rows - 1 - i, j),
        Mirror::Transpose => (j, i),
        Mirror::HalfTurn => (rows - 1 - i, columns - 1 - j),
        Mirror::QuarterTurn => (columns - 1 - j, i),
        _ => unreachable!("{mirror} has no definition here"),
    }
}

/// The energy of a model from [`every_term`], by a plain reading of its definition in f64.
fn by_definition(model: &Model, x: &[f64]) -> [f64; 8] {
    let (terms, [rows, columns]) = (model.terms(), model.shape());
    let cells = || (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
    let over_pairs = |other: &dyn Fn(usize, usize) -> (usize, usize)| {
        let pairs =
            cells().map(|(i, j)| ((i, j), other(i, j))).filter(|(_, (i, j))| *i < rows && *j < columns);
        let unordered: std::collections::BTreeSet<_> = pairs.map(|(a, b)| (a.min(b), a.max(b))).collect();
        unordered.iter().map(|(a, b)| (x[a.0 * columns + a.1] - x[b.0 * columns + b.1]).powi(2)).sum::<f64>()
    };
    let mirrored: f64 =
        terms.mirrors.iter().map(|&mirror| over_pairs(&|i, j| image(mirror, [rows, columns], i, j))).sum();
    let next = |at: usize, len: usize| if terms.periodic { (at + 1) % len } else { at + 1 };
    let sum: f64 = x.iter().sum();
    let mut energy = [
        sum,
        terms.symmetry_weight * mirrored,
        terms.count_weight * (sum - terms.count_target).powi(2),
        terms.center_weight * (x[rows / 2 * columns + columns / 2] - terms.center_target).powi(2),
        terms.binarize_weight * x.iter().map(|x| x * (1.0 - x)).sum::<f64>(),
        terms.coupling * (over_pairs(&|i, j| (next(i, rows), j)) + over_pairs(&|i, j| (i, next(j, columns)))),
        field_of(model.shape()).iter().zip(x).map(|(&field, x)| f64::from(field) * x).sum(),
        0.0,
    ];
    energy[7] = energy[1..7].iter().sum();
    energy
}

fn widened(boards: &Array) -> Vec<f64> {
    boards.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect()
}

fn bits(boards: &Array) -> Vec<u32> {
    boards.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits).collect()
}

fn relax(set: impl FnOnce(&mut Relax)) -> Relax {
    let mut settings = Relax::default();
    settings.device = Some(Device::CPU);
    set(&mut settings);
    settings
}

#[test]
fn the_original_shaders_totals_are_met() {
    let file: Value = serde_json::from_str(include_str!("../data/lattice.json")).unwrap();
    for case in file["cases"].as_array().unwrap() {
        let (number, side) =
            (|key: &str| case[key].as_f64().unwrap(), case["size"].as_u64().unwrap() as usize);
        let names: Vec<_> =
            case["terms"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        let model = model([side; 2], |terms| {
            terms.mirrors =
                names.iter().filter_map(|name| name.trim_start_matches("mirror_").parse().ok()).collect();
            (terms.symmetry_weight, terms.center_target) =
                (number("symmetry_weight"), number("center_target"));
            terms.center_weight = if names.contains(&"center") { number("center_weight") } else { 0.0 };
            terms.binarize_weight = if names.contains(&"binarize") { number("binarize_weight") } else { 0.0 };
        });
        let cells: Vec<f32> =
            serde_json::from_value::<Vec<Vec<f32>>>(case["board"].clone()).unwrap().concat();
        for device in devices::all() {
            let energy =
                model.energy(View::from(&cells).reshape(&[side; 2]).unwrap(), Some(&device)).unwrap()[0];
            for (name, actual) in Energy::NAMES.iter().zip(energy.values()) {
                let expected = case["expected"][name].as_f64().unwrap_or(actual);
                assert!(
                    (actual - expected).abs() <= 2e-6 * expected.abs(),
                    "{name} of {} on {device:?}",
                    case["name"]
                );
            }
        }
    }
}

#[test]
fn energies_follow_the_definition_with_the_same_bits_everywhere() {
    for (shape, periodic) in [
        ([1, 1], true),
        ([2, 3], true),
        ([7, 7], false),
        ([9, 2], true),
        ([5, 300], false),
        ([190, 190], true),
    ] {
        let model = every_term(shape, periodic, 0.05);
        let boards = model.random_boards(3, 1).unwrap();
        let (expected, gradient) =
            (model.energy(&boards, None).unwrap(), model.gradient(&boards, None).unwrap());
        for device in devices::all() {
            let resident = boards.view().to_device(&device).unwrap();
            let (energies, slopes) = (
                model.energy(&resident, Some(&device)).unwrap(),
                model.gradient(&resident, Some(&device)).unwrap(),
            );
            assert!(
                is_webgpu(&device) || (energies == expected && bits(&slopes) == bits(&gradient)),
                "{shape:?} on {device:?}"
            );
            assert!(
                widened(&slopes)
                    .iter()
                    .zip(widened(&gradient))
                    .all(|(a, b)| (a - b).abs() <= 1e-5 * (1.0 + b.abs())),
                "{device:?}"
            );
            for (energy, board) in energies.iter().zip(widened(&boards).chunks(shape[0] * shape[1])) {
                for (actual, defined) in energy.values().into_iter().zip(by_definition(&model, board)) {
                    assert!(
                        (actual - defined).abs() <= 2e-6 * (1.0 + defined.abs()),
                        "{energy:?} of {shape:?} on {device:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn totals_are_exact_sums_and_boards_may_be_f16() {
    let field = [2f32.powi(39), 1.0, 2f32.powi(-20), -(2f32.powi(39))];
    let model = model([2, 2], |_| {}).with_field(View::from(&field).reshape(&[2, 2]).unwrap()).unwrap();
    for device in devices::all() {
        let board = View::from(&[f16::ONE; 4]).reshape(&[2, 2]).unwrap().to_device(&device).unwrap();
        assert_eq!(model.energy(&board, Some(&device)).unwrap()[0].total, 1.0 + 2f64.powi(-20), "{device:?}");
    }
}

#[test]
fn the_gradient_matches_finite_differences() {
    for (shape, periodic) in [([1, 4], true), ([2, 2], true), ([5, 5], true), ([4, 6], false)] {
        let model = every_term(shape, periodic, 0.3);
        let board = model.random_boards(1, 2).unwrap();
        for (at, slope) in widened(&model.gradient(&board, None).unwrap()).into_iter().enumerate() {
            let energy_at = |offset: f64| {
                let mut moved = widened(&board);
                moved[at] += offset;
                model.energy(View::from(&moved).reshape(&shape).unwrap(), None).unwrap()[0].total
            };
            // The energy is quadratic, so a wide central difference is exact but for rounding.
            assert!((slope - (energy_at(0.5) - energy_at(-0.5))).abs() < 1e-5, "cell {at} of {shape:?}");
        }
    }
}

#[test]
fn bad_input_is_named() {
    let failure = |shape, set: &dyn Fn(&mut Terms)| {
        let mut terms = Terms::default();
        set(&mut terms);
        Model::new(shape, terms).unwrap_err().to_string()
    };
    assert!(
        failure([3, 4], &|terms| terms.mirrors = vec![Mirror::Transpose]).contains("square board, not 3 x 4")
    );
    assert!(failure([3, 4], &|terms| terms.count_target = 13.0).contains("the board's 12 cells"));
    assert!(failure([3, 4], &|terms| terms.coupling = f64::NAN).contains("coupling is NaN"));
    assert!(failure([1 << 40, 1 << 40], &|_| {}).contains("2^30"));
    let mut cells = [f32::NAN; 25];
    (cells[0], cells[24]) = (0.0, 1.0);
    let board = View::from(&cells).reshape(&[5, 5]).unwrap();
    assert!(Model::classic().with_pins(&board).unwrap_err().to_string().contains("contradict the mirrors"));
    assert!(Model::classic().with_field(&board).unwrap_err().to_string().contains("NaN at row 0, column 1"));
    for device in devices::all() {
        let model = Model::classic();
        let relaxed = model.relax(&board, &relax(|relax| relax.device = Some(device.clone())), &mut ());
        for outcome in [
            model.energy(&board, Some(&device)).map(drop),
            model.gradient(&board, Some(&device)).map(drop),
            relaxed.map(drop),
        ] {
            assert!(outcome.unwrap_err().to_string().contains("board 0 is NaN at row 0, column 1"));
        }
    }
}

#[test]
fn every_kernel_compiles_for_cuda() {
    devices::compile_for_cuda(&truesum_lattice::kernel_sources());
}
