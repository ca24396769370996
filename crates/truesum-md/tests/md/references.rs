//! Other people's numbers, and what physics demands.

use serde_json::Value;
use truesum_md::{Langevin, Mixing, Particle, Rdf, Species};

use super::*;

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// The rows of a file, less their ids.
fn rows(text: &str) -> Vec<Vec<f64>> {
    text.lines()
        .skip(1)
        .map(|line| line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect())
        .collect()
}

#[test]
fn it_follows_lammps() {
    let cases: Value = serde_json::from_str(data!("cases.json")).unwrap();
    let files = [
        (liquid(), data!("lj_liquid_500.forces0.txt"), data!("lj_liquid_500.state100.txt")),
        (mixture(), data!("ka_mixture_600.forces0.txt"), data!("ka_mixture_600.state100.txt")),
    ];
    for (case, ((system, potential), forces, last)) in cases["cases"].as_array().unwrap().iter().zip(files) {
        for (precision, force_tolerance, tolerance) in
            [(Precision::Double, 1e-7, 1e-7), (Precision::Mixed, 2e-3, 1e-3)]
        {
            let mut simulation = after(0, &system, &potential, &settings(precision, &Device::CPU, None));
            let (found, expected) = (simulation.forces().unwrap().concat(), rows(forces).concat());
            assert_eq!(found.len(), expected.len());
            found
                .into_iter()
                .zip(expected)
                .for_each(|(found, expected)| assert_near(found, expected, force_tolerance));
            let tensor = &case["expected"]["step0"]["pressure_tensor_xx_yy_zz_xy_xz_yz"];
            for (at, found) in simulation.thermo().unwrap().pressure_tensor.into_iter().enumerate() {
                assert_near(found, tensor[at].as_f64().unwrap(), tolerance);
            }

            for row in case["expected"]["thermo"].as_array().unwrap() {
                simulation.run(row["step"].as_u64().unwrap() - simulation.step(), &mut ()).unwrap();
                let (thermo, expected) =
                    (simulation.thermo().unwrap(), |name: &str| row[name].as_f64().unwrap());
                for (found, name) in [(thermo.temp, "temp"), (thermo.pe, "pe"), (thermo.ke, "ke")] {
                    assert_near(found / expected(name), 1.0, tolerance);
                }
                assert_near(thermo.press, expected("press"), tolerance);
            }
            for (particle, row) in simulation.system().unwrap().particles().iter().zip(rows(last)) {
                let found = particle.position.into_iter().chain(particle.velocity);
                found.zip(row).for_each(|(found, expected)| assert_near(found, expected, 10.0 * tolerance));
            }
        }
    }
}

#[test]
fn it_gives_the_energies_that_nist_published() {
    let Some(folder) = std::env::var_os("TRUESUM_EXTERNAL_DATA") else {
        return devices::skip("NIST's configurations", "TRUESUM_EXTERNAL_DATA is not set");
    };
    let read = |name: &str| {
        std::fs::read_to_string(std::path::Path::new(&folder).join("nist-lj").join(name)).unwrap()
    };
    let (cases, mut checked) = (serde_json::from_str::<Value>(&read("cases.json")).unwrap(), 0);
    for case in cases["cases"].as_array().unwrap() {
        let system = System::parse(&read(case["lammps_data"].as_str().unwrap())).unwrap();
        for row in case["values"].as_array().unwrap().iter().filter(|row| row["scheme"] == "truncated") {
            let mut potential = LennardJones::unit(row["cutoff"].as_f64().unwrap());
            potential.tail = true;
            let thermo = after(0, &system, &potential, &Settings::default()).thermo().unwrap();
            let found = [
                ("pair_energy", thermo.pe - thermo.tail_energy),
                ("pair_virial", thermo.virial),
                ("tail_energy", thermo.tail_energy),
            ];
            for (name, found) in found {
                assert_eq!(
                    format!("{found:.4e}"),
                    format!("{:.4e}", row["published"][name].as_f64().unwrap()),
                    "{name}"
                );
                checked += 1;
            }
        }
    }
    assert_eq!(checked, 24);
}

#[test]
fn energy_is_conserved_to_second_order_and_momentum_is_kept() {
    let (system, mut potential) = liquid();
    potential.shift = true;
    for precision in PRECISIONS {
        let wobble = |timestep: f64| {
            let mut settings = settings(precision, &Device::CPU, None);
            settings.timestep = timestep;
            let (mut simulation, mut energies) = (after(0, &system, &potential, &settings), Vec::new());
            for _ in 0..100 {
                simulation.run((0.05 / timestep).round() as u64, &mut ()).unwrap();
                energies.push(simulation.thermo().unwrap().energy / 500.0);
            }
            let momentum =
                |system: &System| system.particles().iter().map(|particle| particle.velocity[0]).sum::<f64>();
            assert_near(momentum(&simulation.system().unwrap()), momentum(&system), 1e-11);
            truesum::std(&energies)
        };
        let (coarse, fine) = (wobble(0.005), wobble(0.0025));
        assert!(coarse < 3e-4 && fine < coarse / 2.0, "{coarse} {fine}");
    }
}

#[test]
fn the_bath_brings_each_mass_to_its_temperature() {
    let (system, potential) = mixture();
    let system =
        System::new(system.bounds(), vec![Species::new(1.0), Species::new(5.0)], system.particles().to_vec())
            .unwrap();
    let mut settings = Settings::default();
    settings.thermostat = Some(Langevin { temperature: 2.0, damping: 0.2, seed: 3 });
    let (mut simulation, mut temperatures) =
        (after(400, &system, &potential, &settings), [Vec::new(), Vec::new()]);
    for _ in 0..100 {
        simulation.run(20, &mut ()).unwrap();
        for Particle { kind, velocity, .. } in simulation.system().unwrap().particles() {
            temperatures[*kind as usize - 1]
                .extend(velocity.map(|speed| speed * speed * [1.0, 5.0][*kind as usize - 1]));
        }
    }
    // The heavy type's standard error is about 0.02.
    temperatures.iter().for_each(|samples| assert_near(truesum::mean(samples), 2.0, 0.08));
}

#[test]
fn a_gas_has_the_displacement_and_the_structure_of_theory() {
    let (system, off) = (System::fcc([10; 3], 2.0, 1.0, 0).unwrap(), potential(&[([1, 1], [0.0; 3])]));
    // Free flight, through many walls.
    let mut settings = settings(Precision::Double, &Device::CPU, None);
    settings.timestep = 0.1;
    let simulation = after(500, &system, &off, &settings);
    assert_near(simulation.msd().unwrap(), 3.0 * 3999.0 / 4000.0 * 50.0 * 50.0, 1e-6);
    let mut rdf = Rdf::new(6, 6.0, None).unwrap();
    rdf.sample(&simulation).unwrap();
    rdf.curve().iter().for_each(|[_, g]| assert_near(*g, 1.0, 0.03));

    // In a bath, 6 D (t - damping) with D = T damping / m. The standard error is 1.3%.
    settings.thermostat = Some(Langevin { temperature: 1.0, damping: 2.0, seed: 0 });
    assert_near(after(500, &system, &off, &settings).msd().unwrap() / (12.0 * 48.0), 1.0, 0.05);
}

#[test]
fn runs_that_follow_each_other_have_new_noise() {
    let (mut system, off) = (System::fcc([8; 3], 2.0, 1.0, 0).unwrap(), potential(&[([1, 1], [0.0; 3])]));
    let (mut settings, mut last) = (settings(Precision::Double, &Device::CPU, None), Vec::new());
    settings.thermostat = Some(Langevin { temperature: 1.0, damping: 0.005, seed: 0 });
    for _ in 0..2 {
        system = after(20, &system, &off, &settings).system().unwrap();
        last.push(Vec::from_iter(system.particles().iter().map(|particle| particle.velocity[0])));
    }
    assert_near(last[0].iter().zip(&last[1]).map(|(a, b)| a * b).sum::<f64>() / 2048.0, 0.0, 0.1);
}

#[test]
fn a_crystal_has_its_shells() {
    let simulation = after(
        0,
        &System::fcc([6, 3, 9], 0.5, 0.0, 0).unwrap(),
        &LennardJones::unit(2.5),
        &Settings::default(),
    );
    let mut rdf = Rdf::new(10, 2.9, None).unwrap();
    rdf.sample(&simulation).unwrap();
    assert_eq!(rdf.counts, [0, 0, 0, 0, 12, 0, 6, 0, 24, 12].map(|neighbours| neighbours * 648 / 2));
}

#[test]
fn unlike_types_are_mixed_unless_they_are_given() {
    let mut mixed = potential(&[
        ([1, 1], [1.0, 1.0, 2.0]),
        ([2, 2], [4.0, 4.0, 8.0]),
        ([3, 3], [1.0; 3]),
        ([3, 1], [7.0; 3]),
    ]);
    assert_eq!(mixed.between(2, 1).unwrap(), Interaction { epsilon: 2.0, sigma: 2.5, cutoff: 5.0 });
    assert_eq!(mixed.between(1, 3).unwrap().epsilon, 7.0);
    mixed.mixing = Mixing::Geometric;
    assert_eq!(mixed.between(1, 2).unwrap(), Interaction { epsilon: 2.0, sigma: 2.0, cutoff: 4.0 });
}

#[test]
fn any_consistent_units_give_the_same_physics() {
    let ((reduced, unit), (sigma, epsilon, mass)) = (liquid(), (3.4e-10, 1.65e-21, 6.63e-26));
    let (speed, mut particles) = (f64::sqrt(epsilon / mass), reduced.particles().to_vec());
    for particle in &mut particles {
        (particle.position, particle.velocity) =
            (particle.position.map(|x| x * sigma), particle.velocity.map(|v| v * speed));
    }
    let argon = System::new(
        [[0.0; 3], reduced.edges().map(|edge| edge * sigma)],
        vec![Species::new(mass)],
        particles,
    )
    .unwrap();
    for (precision, tolerance) in PRECISIONS.into_iter().zip([1e-8, 1e-4]) {
        let mut settings = settings(precision, &Device::CPU, None);
        let expected = after(50, &reduced, &unit, &settings).thermo().unwrap();
        settings.timestep *= sigma / speed;
        let found = after(50, &argon, &potential(&[([1, 1], [epsilon, sigma, 2.5 * sigma])]), &settings)
            .thermo()
            .unwrap();
        assert_near(found.pe / epsilon / expected.pe, 1.0, tolerance);
    }
}
