//! Worlds in three dimensions, and colonies with rates of their own.

use truesum_soil::Agent;

use super::*;

#[test]
fn deep_worlds_with_their_own_rates_follow_the_rules() {
    let mut links = 0;
    for round in 0..60 {
        let mut draws = (0..).flat_map(|at| philox(12, [at, round, 0, 0]));
        let mut among = |choices: &[f64]| choices[draws.next().unwrap() as usize % choices.len()];
        let (scale, offset) = (among(&[1.0, 1.0, 1e-25, 1e19]), among(&[0.0, 0.0, 3e8]));
        let (carbon, depth) = (among(&[1e4, 2e13]), among(&[2.0, 30.0, 900.0]));
        let mut parameters = Parameters::default();
        parameters[Radius] = scale * among(&[0.0, 3.0, 7.0, 15.0, 200.0]);
        let counts = [among(&[1.0, 9.0, 150.0]), among(&[2.0, 70.0, 300.0])];
        let [colonies, deposits] = [0, 1].map(|kind| {
            let mut agents = Agents::default();
            for at in 0..counts[kind] as usize {
                // Whole coordinates put many pairs exactly on the radius.
                let mut upto = |most: f64| (f64::from(uniform(draws.next().unwrap())) * most).floor();
                let needed = [scale * upto(30.0), scale * upto(30.0), upto([0.02, 1.0][kind] * carbon)];
                let z = (at % 7 != 3).then(|| scale * (offset + upto(depth)));
                let [respiration, growth] =
                    [2, 3].map(|n| (kind == 0 && at % n != 1).then(|| upto(9.0) / 50.0));
                agents.add(Agent::new(needed, [z, respiration, growth])).unwrap();
            }
            agents
        });
        links += assert_follows_the_rules(&World { colonies, deposits, parameters }, 40, round);
    }
    assert!(links > 10_000);
}

#[test]
fn random_deep_worlds_are_the_same_alone_and_on_every_device() {
    let vary = |world: u64, parameters: &mut Parameters| {
        parameters[Depth] = [0.0, 5.0, 80.0, 80.0, 2e4][world as usize % 5];
        (parameters[ColonyClusters], parameters[DepositClusters]) = ((world % 3) as f64, (world % 2) as f64);
        (parameters[Width], parameters[Radius]) = (if world.is_multiple_of(11) { 0.0 } else { 100.0 }, 25.0);
    };
    let (mut random, mut mixed) = (Ensemble::default(), Ensemble::default());
    (random.max_steps, mixed.max_steps) = (Some(60), Some(60));
    mixed.colonies = Some(agents((0..20).map(|at| [f64::from(at) * 5.0, 40.0, 500.0])));
    for ensemble in [random, mixed] {
        let alone = |world| {
            let mut ensemble = ensemble.clone();
            vary(world, &mut ensemble.parameters);
            let world = ensemble.world(world).unwrap();
            let outcome = run(&world, Some(60), &Device::CPU).outcome;
            assert_eq!(outcome.co2, *by_the_rules(&world, 60).1.last().unwrap());
            outcome
        };
        let expected = Vec::from_iter((0..66).map(alone));
        for device in devices::reproducible() {
            assert_eq!(streamed(&ensemble, 0..66, &vary, &device).unwrap(), expected, "{device:?}");
        }
    }
}

#[test]
fn a_cube_has_as_many_links_as_its_geometry_predicts() {
    let mut ensemble = Ensemble::default();
    (ensemble.parameters[Depth], ensemble.parameters[Radius], ensemble.max_steps) = (200.0, 50.0, Some(0));
    let links =
        Vec::from_iter(ensemble.outcomes(0..4000, &mut ()).unwrap().iter().map(|outcome| outcome.links));
    // The chance that two points of a unit cube are within r of each other.
    let (r, pi) = (0.25f64, std::f64::consts::PI);
    let chance = 4.0 / 3.0 * pi * r.powi(3) - 1.5 * pi * r.powi(4) + 1.6 * r.powi(5) - r.powi(6) / 6.0;
    assert!(
        (truesum::mean(&links) - 38.0 * 310.0 * chance).abs() < 4.0 * truesum::std(&links) / 4000f64.sqrt()
    );
}

#[test]
fn a_rate_that_rounds_to_nothing_is_warned_of() {
    let warnings = |name, rate| {
        let mut parameters = Parameters::default();
        parameters[name] = rate;
        Ensemble::default().warnings([Parameters::default(), parameters]).concat()
    };
    for (name, least) in [(RespirationRate, 0.002), (GrowthRate, 0.002), (DecompositionRate, 0.0001)] {
        assert_eq!([warnings(name, 0.0), warnings(name, least)], ["", ""]);
        assert!(warnings(name, least / 2.0).starts_with(&format!("{name} {} of a carbon of", least / 2.0)));
    }
    let (mut ensemble, mut colonies) = (Ensemble::default(), agents([[1.0, 1.0, 500.0]]));
    colonies.add(Agent::new([1.0, 1.0, 9.0], [None, Some(0.5), Some(0.1)])).unwrap();
    ensemble.colonies = Some(colonies.clone());
    let [warning] = &ensemble.warnings([Parameters::default()])[..] else { panic!("one rate is lost") };
    assert!(warning.contains("growth_rate 0.1 of colony 1"), "{warning}");
    ensemble.deposits = Some(colonies);
    assert!(ensemble.world(0).unwrap_err().to_string().contains("deposit 1 has a rate"));
}
