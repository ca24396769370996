//! Sweeps, paired layouts, intervals and Sobol indices.

use std::f64::consts::PI;

use truesum_soil::{Index, Indices, Layouts, Sensitivity, Span, Summary, Sweep};

use super::*;

#[test]
fn a_sweep_crosses_its_grid_with_a_latin_hypercube() {
    let spans = [(Radius, "0:0.3:4"), (Colonies, "1:10"), (Width, "50,60"), (GrowthRate, "0:1")]
        .map(|(name, span)| (name, span.parse::<Span>().unwrap()));
    let sweep = Sweep::new(&Ensemble::default(), &spans, Some(10), 3).unwrap();
    let of = |world, name| {
        let mut parameters = Parameters::default();
        sweep.vary(world, &mut parameters);
        parameters[name]
    };
    assert_eq!(
        [0, 59, 60, 239].map(|world| [of(world, Radius), of(world, Width)]),
        [[0.0, 50.0], [0.0, 60.0], [0.1, 50.0], [0.3, 60.0]]
    );
    let strata =
        |name, scale: f64| (0..10).map(|sample| (scale * of(3 * sample, name)) as usize).collect::<Vec<_>>();
    let (mut colonies, mut rates) = (strata(Colonies, 1.0), strata(GrowthRate, 10.0));
    assert!(
        !colonies.is_sorted() && colonies.iter().zip(&rates).any(|(colonies, rate)| *colonies != rate + 1)
    );
    [&mut colonies, &mut rates].into_iter().for_each(|strata| strata.sort());
    assert_eq!((colonies, rates), ((1..=10).collect(), (0..10).collect()));
    assert_eq!(
        (1..=7).flat_map(|shard| sweep.shard(shard, 7).unwrap()).collect::<Vec<_>>(),
        Vec::from_iter(0..240)
    );
}

#[test]
fn a_summary_has_students_interval() {
    for (count, t) in [(2, 12.706205), (13, 2.178813), (14, 2.160369), (1001, 1.962339)] {
        let summary = Summary::of(&(0..count).map(f64::from).collect::<Vec<_>>()).unwrap();
        assert_eq!(
            (summary.mean, summary.sd),
            (f64::from(count - 1) / 2.0, (f64::from(count * (count + 1)) / 12.0).sqrt())
        );
        assert!(((summary.high - summary.mean) / summary.sd * f64::from(count).sqrt() - t).abs() < 1e-5);
    }
}

#[test]
fn paired_worlds_have_the_places_of_their_layout_on_every_device() {
    let vary =
        |world: u64, parameters: &mut Parameters| parameters[Radius] = [30.0, 31.0][world as usize / 40];
    let (own, mut paired) = (Ensemble::default(), Ensemble::default());
    let at = |radius| streamed(&own, 0..40, &|_, all| all[Radius] = radius, &Device::CPU).unwrap();
    let expected = [at(30.0), at(31.0)].concat();
    for layouts in [Layouts::Repeating(40), Layouts::Listed(3, (3..80).map(|world| world % 40).collect())] {
        paired.layouts = layouts;
        for device in devices::reproducible() {
            assert_eq!(streamed(&paired, 3..80, &vary, &device).unwrap(), expected[3..], "{device:?}");
        }
    }
    assert!(paired.world(2).unwrap_err().to_string().contains("no layout is given for world 2"));
}

/// Ishigami's function, of three parameters that are each uniform over a turn.
fn of_ishigami(seed: u64, samples: u64) -> Vec<Indices> {
    let (mut ensemble, names) = (Ensemble::default(), [Radius, Width, Depth]);
    ensemble.seed = seed;
    let study = Sensitivity::new(&ensemble, &names.map(|name| (name, Span::Between(0.0, 2.0 * PI))), samples)
        .unwrap();
    let outcome = |setting: Parameters| {
        let [x, y, z] = names.map(|name| setting[name] - PI);
        1e6 + x.sin() * (1.0 + 0.1 * z.powi(4)) + 7.0 * y.sin().powi(2)
    };
    study.indices(&Vec::from_iter(study.settings().map(outcome))).unwrap()
}

#[test]
fn sobol_indices_are_ishigamis_and_their_intervals_are_honest() {
    let [x, y, xz] = [(1.0 + 0.1 * PI.powi(4) / 5.0).powi(2) / 2.0, 49.0 / 8.0, 0.08 * PI.powi(8) / 225.0];
    let exact = [x, x + xz, y, y, 0.0, xz].map(|part| part / (x + y + xz));
    let of_parameters =
        |all: &[Indices]| Vec::from_iter(all[..3].iter().flat_map(|one| [one.first, one.total]));
    let many = of_ishigami(0, 40_000);
    assert!(of_parameters(&many).iter().zip(exact).all(|(found, exact)| (found.value - exact).abs() < 0.015));
    assert_eq!((many[3].name(), many[3].values()), ("layout", [0.0; 6]));
    let runs = Vec::from_iter((1..=200).map(|seed| of_parameters(&of_ishigami(seed, 300))));
    for (at, exact) in exact.into_iter().enumerate() {
        let hits = runs.iter().filter(|run| (run[at].low..run[at].high).contains(&exact)).count();
        assert!((178..=198).contains(&hits), "{hits} of 200 intervals hold index {at}");
    }
}

#[test]
fn a_parameter_and_the_layout_share_the_variance_of_real_worlds() {
    // The CO2 is that at the start, plus what depends on the layout alone.
    let (mut ensemble, most) = (Ensemble::default(), 600.0);
    (ensemble.parameters[Colonies], ensemble.parameters[Deposits], ensemble.max_steps) = (9.0, 15.0, Some(9));
    let co2 =
        Vec::from_iter(ensemble.outcomes(0..20_000, &mut ()).unwrap().iter().map(|outcome| outcome.co2));
    let share = 1.0 / (1.0 + truesum::var(&co2) / (most * (most + 2.0) / 12.0));
    assert!((0.2..0.8).contains(&share), "{share}");
    let mut on = |device: Device, samples| {
        ensemble.device = Some(device);
        Sensitivity::new(&ensemble, &[(InitialCo2, Span::Between(0.0, most))], samples)
            .unwrap()
            .run(&mut ())
            .unwrap()
    };
    let found = on(Device::CPU, 5000);
    for (Indices { first, total, .. }, exact) in found[0].iter().zip([share, 1.0 - share]) {
        let is_near =
            |index: &Index| (index.value - exact).abs() < index.high - index.low && index.high < exact + 0.1;
        assert!(is_near(first) && is_near(total), "{first:?} and {total:?} are not {exact}");
    }
    assert_eq!(found[1][0].values(), [0.0; 6], "the CO2 at the start does nothing to the biomass");
    let expected = on(Device::CPU, 16).swap_remove(0);
    devices::reproducible().into_iter().for_each(|device| assert_eq!(on(device, 16)[0], expected));
}

#[test]
fn a_bad_study_is_named() {
    for (spans, samples, words) in [
        (vec![], 100, "no parameter is varied"),
        (vec![(Radius, "1:2")], 3, "samples, not 3"),
        (vec![(Radius, "1:2")], u64::MAX, "2^20 samples"),
        (vec![(Radius, "5:5")], 100, "radius must take at least two values"),
        (vec![(Depth, "-1:2")], 100, "not -1.0"),
        (vec![(Radius, "1:2"), (Radius, "3,4")], 100, "radius is varied twice"),
        (vec![(DepositCarbon, "1:1e15")], 100, "2^53"),
    ] {
        let spans = Vec::from_iter(spans.into_iter().map(|(name, span)| (name, span.parse().unwrap())));
        let message = Sensitivity::new(&Ensemble::default(), &spans, samples).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
