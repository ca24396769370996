//! The model on every back end, against the original kernel's integers and a plain reading of its rules.

mod comparing;
mod depth;

use std::ops::{ControlFlow, Range};

use serde_json::Value;
use truesum::{Device, Error};
use truesum_math::random::{philox, uniform};
use truesum_soil::Parameter::{self, *};
use truesum_soil::{Agents, Ensemble, Outcome, Parameters, Run, Stop, World};
use truesum_testkit::devices::{self, is_webgpu};

fn run(world: &World, max_steps: Option<u64>, device: &Device) -> Run {
    world.run(max_steps, Some(device), &mut ()).unwrap()
}

/// The world's outcome by the kernel that runs many at once.
fn as_ensemble(world: &World, max_steps: Option<u64>, device: &Device) -> Outcome {
    let mut ensemble = Ensemble::default();
    (ensemble.colonies, ensemble.deposits) = (Some(world.colonies.clone()), Some(world.deposits.clone()));
    (ensemble.parameters, ensemble.max_steps, ensemble.device) =
        (world.parameters, max_steps, Some(device.clone()));
    ensemble.outcomes(0..1, &mut ()).unwrap()[0]
}

fn agents(rows: impl IntoIterator<Item = [f64; 3]>) -> Agents {
    let mut agents = Agents::default();
    rows.into_iter().for_each(|[x, y, carbon]| agents.push(x, y, carbon).unwrap());
    agents
}

#[test]
fn the_original_kernels_integers_are_met() {
    let file: Value = serde_json::from_str(include_str!("../data/soil.json")).unwrap();
    let list = |value: &Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
    for case in file["cases"].as_array().unwrap() {
        let [colonies, deposits] = ["colonies", "deposits"].map(|kind| {
            let [x, y, carbon] = ["x", "y", "carbon"].map(|name| list(&case[kind][name]));
            agents((0..x.len()).map(|at| [x[at], y[at], carbon[at]]))
        });
        let mut world = World { colonies, deposits, parameters: Parameters::default() };
        for (name, value) in case["world"].as_object().unwrap() {
            world.parameters[name.parse::<Parameter>().unwrap()] = value.as_f64().unwrap();
        }
        for device in devices::reproducible() {
            let run = run(&world, None, &device);
            let actual = serde_json::json!({
                "links": run.outcome.links,
                "steps": run.outcome.steps,
                "co2_after_step": Vec::from_iter(run.history.iter().map(|step| step.co2)),
                "dormant_after_step": Vec::from_iter(run.history.iter().map(|step| step.dormant)),
                "final_colony_carbon": run.colony_carbon,
                "final_colony_dormant": Vec::from_iter(run.colony_dormant.iter().map(|&dormant| u8::from(dormant))),
                "final_deposit_carbon": run.deposit_carbon,
            });
            assert_eq!(actual, case["expected"], "{} on {device:?}", case["name"]);
            assert_eq!((run.outcome.stop, as_ensemble(&world, None, &device)), (Stop::NoCo2, run.outcome));
        }
    }
}

/// Every pair is tested and every colony visited. Returns the links, each step's CO2, and the agents' carbon.
fn by_the_rules(world: &World, max_steps: u64) -> (u64, Vec<u64>, Vec<u64>, Vec<u64>) {
    let (mut colonies, mut deposits, rate) =
        (world.colonies.carbon().to_vec(), world.deposits.carbon().to_vec(), |name| {
            world.parameters[name] as f32
        });
    let (mut co2, mut history) = (world.parameters[InitialCo2] as u64, Vec::new());
    let total = colonies.iter().chain(&deposits).sum::<u64>() + co2;
    let mul = |rate: f32, carbon: u64| ((rate * carbon as f32) as u64).min(total + 1);
    let place =
        |agents: &Agents, at: usize| (agents.places()[at], agents.depths().get(at).map_or(0.0, |&z| z));
    let is_linked = |c: usize, d: usize| {
        let (([x, y], z), ([u, v], w)) = (place(&world.colonies, c), place(&world.deposits, d));
        (x - u) * (x - u) + (y - v) * (y - v) + (z - w) * (z - w) <= rate(Radius) * rate(Radius)
    };
    let links: Vec<Vec<_>> =
        (0..colonies.len()).map(|c| (0..deposits.len()).filter(|&d| is_linked(c, d)).collect()).collect();
    let sharers: Vec<_> =
        (0..deposits.len()).map(|d| links.iter().filter(|own| own.contains(&d)).count() as u64).collect();
    for _ in 0..max_steps {
        let shares: Vec<_> = deposits
            .iter()
            .zip(&sharers)
            .map(|(&carbon, &n)| mul(rate(DecompositionRate), carbon).min(carbon).checked_div(n).unwrap_or(0))
            .collect();
        let before = co2;
        for (c, (carbon, own)) in colonies.iter_mut().zip(&links).enumerate() {
            let [respiration, growth] = world.colonies.rates().get(c).copied().unwrap_or_default();
            let (breath, growth, offered) = (
                mul(respiration.unwrap_or(rate(RespirationRate)), *carbon),
                mul(growth.unwrap_or(rate(GrowthRate)), *carbon),
                own.iter().map(|&d| shares[d]).sum::<u64>(),
            );
            let mut taken = if offered < breath { continue } else { offered.min(breath + growth) };
            (co2, *carbon) = (co2 + breath, *carbon + taken - breath);
            for &d in own {
                (deposits[d], taken) = (deposits[d] - taken.min(shares[d]), taken.saturating_sub(shares[d]));
            }
        }
        history.push(co2);
        if co2 == before {
            break;
        }
    }
    (links.iter().map(|own| own.len() as u64).sum(), history, colonies, deposits)
}

/// Returns how many links it has.
fn assert_follows_the_rules(world: &World, max_steps: u64, round: u32) -> u64 {
    let expected = by_the_rules(world, max_steps);
    let start: u64 = world.colonies.carbon().iter().chain(world.deposits.carbon()).sum();
    for device in devices::reproducible() {
        let Run { outcome, history, colony_carbon, deposit_carbon, .. } =
            run(world, Some(max_steps), &device);
        assert_eq!(
            outcome.co2 + outcome.biomass + deposit_carbon.iter().sum::<u64>(),
            start + world.parameters[InitialCo2] as u64
        );
        assert!(
            (outcome.links, history.iter().map(|step| step.co2).collect(), colony_carbon, deposit_carbon)
                == expected,
            "round {round} on {device:?}"
        );
        assert_eq!(as_ensemble(world, Some(max_steps), &device), outcome, "round {round} on {device:?}");
        assert!(outcome.stop == Stop::NoCo2 || outcome.steps == max_steps);
    }
    expected.0
}

type Vary<'a> = &'a (dyn Fn(u64, &mut Parameters) + Sync);

fn streamed(
    ensemble: &Ensemble,
    worlds: Range<u64>,
    vary: Vary<'_>,
    device: &Device,
) -> Result<Vec<Outcome>, Error> {
    let (mut ensemble, mut outcomes) = (ensemble.clone(), Vec::new());
    ensemble.device = Some(device.clone());
    ensemble.stream(worlds, vary, &mut (), |_, batch| {
        outcomes.extend(batch);
        Ok::<_, Error>(())
    })?;
    Ok(outcomes)
}

#[test]
fn random_worlds_follow_the_rules_and_conserve_carbon() {
    for round in 0..120 {
        let mut draws = (0..).flat_map(|at| philox(11, [at, round, 0, 0]));
        let mut among = |choices: &[f64]| choices[draws.next().unwrap() as usize % choices.len()];
        let (scale, offset, carbon) =
            (among(&[1.0, 1.0, 1e-25, 1e19]), among(&[0.0, 0.0, 3e8]), among(&[50.0, 1e4, 3e6, 1e9, 2e13]));
        let mut parameters = Parameters::default();
        parameters[Radius] = scale * among(&[0.0, 3.0, 10.0, 25.0, 200.0]);
        (parameters[RespirationRate], parameters[GrowthRate]) =
            (among(&[0.0, 0.004, 0.02, 0.02, 0.3, 1e38]), among(&[0.0, 0.05, 2.5, 1e30]));
        (parameters[DecompositionRate], parameters[InitialCo2]) =
            (among(&[0.0, 0.03, 0.4, 1.0, 1.0]), among(&[0.0, 1e15]));
        let [colonies, deposits] =
            [(among(&[0.0, 1.0, 9.0, 150.0]), 0.02), (among(&[0.0, 2.0, 70.0, 300.0]), 1.0)].map(
                |(count, share)| {
                    // Whole coordinates put many pairs exactly on the radius.
                    let mut upto = |most: f64| (f64::from(uniform(draws.next().unwrap())) * most).floor();
                    agents((0..count as usize).map(|_| {
                        [scale * (offset + upto(60.0)), scale * upto(60.0), upto(share * carbon + 9.0)]
                    }))
                },
            );
        let world = World { colonies, deposits, parameters };
        assert_follows_the_rules(&world, [0, 1, 7, 140, 140][round as usize % 5], round);
    }
}

#[test]
fn each_world_of_an_ensemble_has_its_own_parameters_and_is_the_same_alone() {
    let vary = |world: u64, parameters: &mut Parameters| {
        let world = world / 2;
        (parameters[Colonies], parameters[Radius]) =
            ([38.0, 0.0, 300.0, 5.0][world as usize % 4], [30.0, 4.0, 70.0][world as usize % 3]);
        (parameters[ColonyClusters], parameters[DepositClusters]) =
            ((world % 5) as f64, (world / 7 % 2) as f64);
        parameters[DepositCarbon] = if world.is_multiple_of(11) { 1e12 } else { 1e4 };
    };
    let (mut ensemble, worlds) = (Ensemble::default(), (1 << 32) - 61..(1 << 32) + 60);
    (ensemble.seed, ensemble.max_steps) = (u64::MAX - 5, Some(300));
    let alone = |world| {
        let mut ensemble = ensemble.clone();
        vary(world, &mut ensemble.parameters);
        run(&ensemble.world(world).unwrap(), ensemble.max_steps, &Device::CPU).outcome
    };
    let expected: Vec<_> = worlds.clone().map(alone).collect();
    for device in devices::all() {
        match streamed(&ensemble, worlds.clone(), &vary, &device) {
            Err(Error::Unsupported(message)) => assert!(is_webgpu(&device) && message.contains("use cpu")),
            outcomes => assert_eq!(outcomes.unwrap(), expected, "{device:?}"),
        }
    }
}

#[test]
fn long_worlds_go_in_many_launches_to_the_same_ends() {
    // Short and long, narrow and wide, in a block's memory and in the device's, and more than a launch takes.
    let vary = |world: u64, parameters: &mut Parameters| {
        parameters[GrowthRate] = if world.is_multiple_of(7) { 0.0 } else { 0.5 };
        parameters[DepositCarbon] = [2e3, 1e5, 1e12][world as usize % 3];
        parameters[Deposits] = if world.is_multiple_of(70) { 3000.0 } else { 20.0 };
    };
    let mut ensemble = Ensemble::default();
    (ensemble.parameters[Colonies], ensemble.parameters[Radius], ensemble.max_steps) =
        (3.0, 40.0, Some(1000));
    let outcomes_on = |device: &Device| streamed(&ensemble, 0..250, &vary, device).unwrap();
    let expected = outcomes_on(&Device::CPU);
    assert!(
        [Stop::NoCo2, Stop::MaxSteps]
            .iter()
            .all(|&stop| expected.iter().any(|end| end.stop == stop && end.steps > 512))
    );
    for device in devices::reproducible() {
        assert_eq!(outcomes_on(&device), expected, "{device:?}");

        // This one would last for days, and the caller is asked between launches whether to go on.
        let (mut endless, mut asked) = (Ensemble::default(), 0);
        (endless.parameters[GrowthRate], endless.parameters[DepositCarbon]) = (0.0, 1e13);
        endless.device = Some(device);
        let stopped = endless.outcomes(0..1, &mut |_, _| {
            asked += 1;
            if asked < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert!(matches!(stopped, Err(Error::Interrupted)));
    }
}

#[test]
fn reference_worlds_are_as_described() {
    let outcomes = Ensemble::default().outcomes(0..2000, &mut ()).unwrap();
    let mean = |of: fn(&Outcome) -> u64| truesum::mean(&outcomes.iter().map(of).collect::<Vec<_>>());
    for (actual, about) in
        [(mean(|o| o.links), 730.0), (mean(|o| o.steps), 122.0), (mean(|o| o.co2), 883_000.0)]
    {
        assert!((actual / about - 1.0).abs() < 0.02, "{actual} is not about {about}");
    }
}

#[test]
fn a_million_agents_give_the_same_integers_everywhere() {
    let mut ensemble = Ensemble::default();
    (ensemble.parameters[Colonies], ensemble.parameters[Deposits], ensemble.parameters[Width]) =
        (110_000.0, 890_000.0, 10_700.0);
    let (world, expected) =
        (ensemble.world(0).unwrap(), run(&ensemble.world(0).unwrap(), None, &Device::CPU));
    assert!(expected.outcome.stop == Stop::NoCo2 && expected.outcome.links > 2_000_000);
    for device in devices::reproducible().into_iter().filter(|device| device.gpu().is_some()) {
        assert!(run(&world, None, &device) == expected, "{device:?}");
        (ensemble.device, ensemble.max_steps) = (Some(device), Some(3));
        assert_eq!(ensemble.outcomes(0..1, &mut ()).unwrap()[0].co2, expected.history[2].co2);
    }
}

#[test]
fn bad_input_is_named() {
    for (name, value, words) in [
        (GrowthRate, -0.1, "growth_rate"),
        (DecompositionRate, 1.5, "from 0 to 1,"),
        (Colonies, 2.5, "whole"),
        (Radius, f64::NAN, "radius"),
        (DepositCarbon, 1e14, "2^53"),
    ] {
        let mut ensemble = Ensemble::default();
        ensemble.parameters[name] = value;
        assert!(ensemble.outcomes(0..3, &mut ()).unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn every_kernel_compiles_for_cuda() {
    devices::compile_for_cuda(&truesum_soil::kernel_sources());
}
