//! Measured values against exact ones, and whether their errors are honest.

use std::ops::ControlFlow;

use truesum::Error;
use truesum_lattice::{Estimate, Measure, Measured};

use super::*;
use crate::ising::{kaufman, onsager, yang};

fn settings(chains: u32, sweeps: u32, seed: u64) -> Measure {
    let mut settings = Measure::default();
    (settings.chains, settings.sweeps, settings.seed, settings.device) =
        (chains, sweeps, seed, Some(Device::CPU));
    settings
}

/// The model with its second cell held on.
fn pinned(model: Model) -> Model {
    let shape = model.shape();
    let pins = Vec::from_iter((0..shape[0] * shape[1]).map(|at| if at == 1 { 1.0 } else { f32::NAN }));
    model.with_pins(View::from(&pins).reshape(&shape).unwrap()).unwrap()
}

/// The four observables, from every board whose cells in the mask are on.
fn by_enumeration(model: &Model, held: usize, temperature: f64) -> [f64; 4] {
    let [rows, columns] = model.shape();
    let states = (0..1usize << (rows * columns)).filter(|state| state & held == held);
    let boards =
        Vec::from_iter(states.flat_map(|state| (0..rows * columns).map(move |at| (state >> at & 1) as u8)));
    let shape = [boards.len() / (rows * columns), rows, columns];
    let energies = model.energy(View::from(&boards).reshape(&shape).unwrap(), None).unwrap();
    let total = |of: &dyn Fn(&Energy) -> f64| {
        energies.iter().map(|energy| of(energy) * (-energy.total / temperature).exp()).sum::<f64>()
    };
    let moments = |of: &dyn Fn(&Energy) -> f64| {
        let mean = total(of) / total(&|_| 1.0);
        (mean, total(&|energy| (of(energy) - mean).powi(2)) / total(&|_| 1.0))
    };
    let cells = (rows * columns) as f64;
    let (energy, energy_variance) = moments(&|energy| energy.total);
    let (m, m_variance) = moments(&|energy| (2.0 * energy.sum / cells - 1.0).abs());
    [
        energy / cells,
        m,
        energy_variance / (cells * temperature * temperature),
        cells * m_variance / temperature,
    ]
}

/// About 68% must be within one error and 95% within two, with no bias. A lone chain's errors are a little generous,
/// and hold 73%. Each share may also be off by chance.
fn assert_honest(estimates: impl Iterator<Item = Estimate>, exact: f64, what: &str) {
    let scores = Vec::from_iter(estimates.map(|found| (found.value - exact) / found.error));
    let count = scores.len() as f64;
    let [one, two] =
        [1.0, 2.0].map(|most| scores.iter().filter(|score| score.abs() < most).count() as f64 / count);
    let (chance, bias) = (3.0 / count.sqrt(), truesum::mean(&scores));
    let found = format!("{what}: {one:.3} within one error, {two:.3} within two, a bias of {bias:.2} errors");
    println!("{found}");
    assert!((0.66 - 0.47 * chance..0.73 + 0.47 * chance).contains(&one), "{found}");
    assert!(two > 0.954 - 0.02 - 0.21 * chance && bias.abs() < 0.1 + chance, "{found}");
}

/// Returns the first seed's row.
fn assert_honest_by_enumeration(
    model: &Model,
    held: usize,
    temperature: f64,
    [chains, sweeps]: [u32; 2],
) -> Measured {
    let row = |seed| model.measure(&[temperature], &settings(chains, sweeps, seed), &mut ()).unwrap()[0];
    let rows = Vec::from_iter((0..250).map(row));
    assert!(rows.iter().filter(|row| row.converged).count() > 240);
    for (at, exact) in by_enumeration(model, held, temperature).into_iter().enumerate() {
        let what = format!("{} of {:?}", Measured::NAMES[at], model.shape());
        assert_honest(rows.iter().map(|row| row.estimates()[at]), exact, &what);
    }
    rows[0]
}

#[test]
fn errors_are_honest_on_boards_that_can_be_enumerated() {
    assert_honest_by_enumeration(&ising(4), 0, 2.3, [16, 400]);
    assert_honest_by_enumeration(&ising(3), 0, 2.5, [1, 2000]);
    assert_honest_by_enumeration(&pinned(every_term([3, 3], true, 0.0)), 2, 0.9, [16, 400]);
    assert_honest_by_enumeration(&pinned(every_term([3, 4], true, 0.5)), 2, 0.9, [16, 400]);
}

#[test]
fn errors_allow_for_autocorrelation() {
    // A count allows no move of clusters, so these chains seldom cross between the empty board and the full one.
    let slow =
        model([3, 4], |terms| (terms.coupling, terms.count_weight, terms.count_target) = (2.0, -0.05, 5.0));
    let row = assert_honest_by_enumeration(&slow, 0, 1.25, [16, 8000]);
    let if_independent = 1.25 * (row.heat_capacity.value / 12.0 / (16.0 * 1600.0)).sqrt();
    assert!(row.energy.error > 2.0 * if_independent, "{row:?}");
}

fn assert_honest_for_ising(side: usize, sweeps: u32, seeds: u64) {
    let temperatures = [1.8, 2.269, 3.2];
    let run = |seed| ising(side).measure(&temperatures, &settings(16, sweeps, seed), &mut ()).unwrap();
    let runs = Vec::from_iter((0..seeds).map(run));
    for (at, temperature) in temperatures.into_iter().enumerate() {
        let [finite, capacity] = kaufman(side, temperature);
        // At the transition, no board is large enough for Onsager's value.
        let energy = if at == 1 { finite } else { 2.0 * (1.0 - onsager(temperature)) };
        let rows = || runs.iter().map(|rows| rows[at]);
        assert_honest(rows().map(|row| row.energy), energy, &format!("energy at {temperature}"));
        assert_honest(
            rows().map(|row| row.heat_capacity),
            capacity,
            &format!("heat capacity at {temperature}"),
        );
    }
    assert_honest(runs.iter().map(|rows| rows[0].magnetization), yang(1.8), "magnetization");
}

#[test]
fn errors_are_honest_by_onsager() {
    assert_honest_for_ising(24, 400, 100);
}

#[test]
#[ignore = "slow: sixty runs of 64 x 64"]
fn errors_are_honest_by_onsager_at_the_default_settings() {
    assert_honest_for_ising(64, Measure::default().sweeps, 60);
}

#[test]
fn the_default_settings_cross_the_transition() {
    let temperatures = Vec::from_iter((15..=30).map(|tenths| f64::from(tenths) / 10.0));
    let rows = ising(64).measure(&temperatures, &Measure::default(), &mut ()).unwrap();
    for row @ Measured { temperature, energy, magnetization, .. } in &rows {
        let is_near = |found: &Estimate, exact: f64| (found.value - exact).abs() < 4.0 * found.error;
        assert!(
            row.converged && energy.error < 0.0025 && is_near(energy, kaufman(64, *temperature)[0]),
            "{row:?}"
        );
        assert!(*temperature > 2.15 || is_near(magnetization, yang(*temperature)), "{row:?}");
    }
}

#[test]
fn a_row_has_the_same_bits_on_every_device_and_beside_any_others() {
    for (model, chains) in [
        (ising(40), 5),
        (pinned(every_term([7, 7], true, 0.0)), 19),
        (pinned(every_term([5, 6], false, 0.3)), 5),
        (every_term([33, 17], true, 0.0), 1),
        (model([1, 1], |_| {}), 2),
    ] {
        let (temperatures, mut settings) = ([0.7, 2.3, 1.1], settings(chains, 44, 3));
        let start = model.sample(5.0, &chains::chains(chains, 1, &Device::CPU), &mut ()).unwrap().boards;
        let both = |temperatures: &[f64], settings: &Measure| {
            let from_boards = model.measure_from(&start, temperatures, settings, &mut ())?;
            Ok([model.measure(temperatures, settings, &mut ())?, from_boards])
        };
        let expected = both(&temperatures, &settings).unwrap();
        assert_eq!(both(&[2.3], &settings).unwrap(), expected.each_ref().map(|rows| vec![rows[1]]));
        let in_many_launches = devices::gpus().into_iter().map(|gpu| cramped(&gpu, 1 << 24));
        for device in devices::all().into_iter().chain(in_many_launches) {
            settings.device = Some(device.clone());
            match both(&temperatures, &settings) {
                Err(Error::Unsupported(message)) => {
                    assert!(is_webgpu(&device) && message.contains("use cpu"))
                }
                found => assert_eq!(found.unwrap(), expected, "{:?} on {device:?}", model.shape()),
            }
        }
    }
}

#[test]
fn large_clusters_have_the_same_bits_on_a_gpu() {
    for device in devices::gpus().into_iter().filter(|gpu| !is_webgpu(gpu)) {
        // Only on a real GPU do threads race to join clusters, so there the run is long, and takes several launches.
        let (chains, sweeps) = if device.is_hardware_gpu() { (16, 1000) } else { (1, 40) };
        let (temperatures, mut settings) = ([1.5, 2.27], settings(chains, sweeps, 1));
        for model in [ising(128), pinned(every_term([96, 96], true, 0.0))] {
            settings.device = Some(Device::CPU);
            let expected = model.measure(&temperatures, &settings, &mut ()).unwrap();
            settings.device = Some(device.clone());
            assert_eq!(model.measure(&temperatures, &settings, &mut ()).unwrap(), expected, "{device:?}");
        }
    }
}

#[test]
fn chains_that_disagree_have_not_converged() {
    // A count allows no move of clusters, so the cold chains keep the shapes that they first froze in.
    let model = model([24, 24], |terms| {
        (terms.coupling, terms.periodic, terms.count_weight, terms.count_target) = (2.0, true, 0.01, 200.0)
    });
    let rows = model.measure(&[0.5, 5.0], &settings(16, 400, 0), &mut ()).unwrap();
    assert_eq!([rows[0].converged, rows[1].converged], [false, true]);
    assert!(Measured::warning(&rows).unwrap().contains("at temperature 0.5, so"));
    assert_eq!(Measured::warning(&rows[1..]), None);

    // Chains that freeze on the board that they all began from agree, and are wrong.
    let stripes = Vec::from_iter((0..24 * 24).map(|at| u8::from(at / 24 % 12 < 4)));
    let start = View::from(&stripes).reshape(&[24, 24]).unwrap();
    let frozen = model.measure_from(start, &[0.05], &settings(4, 40, 0), &mut ()).unwrap()[0];
    assert_eq!((frozen.energy.error, frozen.converged), (0.0, false));
}

#[test]
fn chains_that_keep_to_their_phases_have_not_converged() {
    let with_count = |coupling, target, weight| {
        move |terms: &mut Terms| {
            (terms.coupling, terms.periodic, terms.count_target, terms.count_weight) =
                (coupling, true, target, weight);
        }
    };
    // The count suggests the full board, but the centre makes the empty one likelier.
    let misled = model([4, 4], |terms| {
        with_count(2.0, 16.0, 0.01)(terms);
        (terms.center_weight, terms.center_target) = (6.0, 0.0);
    });
    // The two chequerboards differ by little beside the thermal noise.
    let chequered = model([4, 4], |terms| {
        with_count(-2.0, 12.0, 0.2)(terms);
        (terms.center_weight, terms.center_target) = (0.4, 1.0);
    });
    for (model, temperature) in [(misled, 0.6), (chequered, 1.0)] {
        let exact = by_enumeration(&model, 0, temperature)[0];
        for seed in 0..20 {
            let row = model.measure(&[temperature], &settings(16, 2000, seed), &mut ()).unwrap()[0];
            assert!(
                !row.converged || (row.energy.value - exact).abs() < 4.0 * row.energy.error,
                "{exact} {row:?}"
            );
        }
    }
}

#[test]
fn bad_settings_are_named() {
    let (model, mut warm) = (pinned(ising(4)), settings(2, 100, 0));
    warm.warm_up = Some(90);
    for (temperatures, settings, words) in [
        (&[2.0, -1.0][..], settings(2, 100, 0), "not -1.0"),
        (&[f64::NAN], settings(2, 100, 0), "not NaN"),
        (&[], settings(2, 100, 0), "temperatures, not 0"),
        (&[2.0], settings(0, 100, 0), "chain, not 0"),
        (&[2.0], settings(2, 20, 0), "20 sweeps with a warm-up of 4"),
        (&[2.0], warm, "100 sweeps with a warm-up of 90"),
        (&[2.0; 1 << 16], settings(u32::MAX, 100, 0), "could not be allocated"),
    ] {
        let message = model.measure(temperatures, &settings, &mut ()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    for (cells, words) in [
        (&[1.0f32; 48][..], "3 boards to start 2 chains"),
        (&[0.5; 16], "board 0 is 0.5 at row 0, column 0"),
        (&[0.0; 16], "pinned at 1"),
    ] {
        let start = View::from(cells).reshape(&[cells.len() / 16, 4, 4]).unwrap();
        let message =
            model.measure_from(start, &[2.0], &settings(2, 100, 0), &mut ()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let stopped = model.measure(&[2.0], &settings(1, u32::MAX, 0), &mut |_, _| ControlFlow::Break(()));
    assert!(matches!(stopped, Err(Error::Interrupted)));
}
