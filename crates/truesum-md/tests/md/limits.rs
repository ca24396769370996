//! What stops a run, or refuses to start one.

use truesum::Error;
use truesum_md::{Checkpoint, Particle, Species};

use super::*;

fn with(mut change: impl FnMut(&mut Particle)) -> System {
    let (system, _) = liquid();
    let mut particles = system.particles().to_vec();
    particles.iter_mut().for_each(&mut change);
    System::new(system.bounds(), system.species().to_vec(), particles).unwrap()
}

/// The error that every back end gives.
fn error_of(system: &System, precision: Precision, timestep: f64) -> String {
    let mut errors = back_ends(precision).into_iter().map(|mut settings| {
        settings.timestep = timestep;
        let mut simulation = match Simulation::new(system, &LennardJones::unit(2.5), &settings) {
            Ok(simulation) => simulation,
            Err(error) => return error.to_string(),
        };
        let error = simulation.run(500, &mut ()).unwrap_err();
        assert!(matches!(error, Error::Unstable(_)));
        assert_eq!(simulation.checkpoint().unwrap_err().to_string(), error.to_string());
        error.to_string()
    });
    let first = errors.next().unwrap();
    errors.for_each(|error| assert_eq!(error, first));
    first
}

fn two_atoms(apart: f64, speed: f64) -> System {
    let mut particles =
        vec![Particle::new(4, 1, [9.9, 1.0, 1.0]), Particle::new(9, 1, [9.9 + apart, 1.0, 1.0])];
    particles[0].velocity[0] = speed;
    System::new([[0.0; 3], [10.0; 3]], vec![Species::new(1.0)], particles).unwrap()
}

#[test]
fn faults_name_the_step_and_the_atoms() {
    let spot = liquid().0.particles()[16].position;
    for precision in PRECISIONS {
        let starts = |system: &System, timestep, expected: &str| {
            let error = error_of(system, precision, timestep);
            assert!(error.starts_with(expected), "{error}");
        };
        starts(
            &with(|one| one.position = if one.id == 321 { spot } else { one.position }),
            0.005,
            "step 0: atoms 17 and 321 overlap, 0.000e0",
        );
        starts(&two_atoms(0.5, 0.0), 0.005, "step 0: atoms 4 and 9 overlap, 5.000e-1 apart");
        starts(&two_atoms(2.8, 80.0), 0.005, "step 6: atoms 4 and 9 overlap");
        starts(
            &with(|one| one.velocity[2] *= if one.id % 200 == 0 { 1e30 } else { 1.0 }),
            0.005,
            "step 1: atom 200 moves",
        );
        starts(&liquid().0, 0.04, "step ");
    }
}

#[test]
fn the_range_of_forces_is_as_documented() {
    for (precision, closest) in PRECISIONS.into_iter().zip([0.57, 0.73]) {
        for settings in back_ends(precision) {
            let start = |apart| Simulation::new(&two_atoms(apart, 0.0), &LennardJones::unit(2.5), &settings);
            let expected = 48.0 * f64::powi(closest, -13) - 24.0 * f64::powi(closest, -7);
            assert!((start(closest).unwrap().forces().unwrap()[1][0] / expected - 1.0).abs() < 1e-5);
            assert!(start(closest - 0.015).is_err());
        }
    }
}

#[test]
fn a_total_that_is_out_of_range_is_a_fault() {
    // Thirty atoms that ignore each other, and all push one.
    let pushers = (2..32).map(|id| Particle::new(id, 2, [0.73, 0.0, 0.0]));
    let particles = pushers.chain([Particle::new(1, 1, [0.0; 3])]).collect();
    let system = System::new([[0.0; 3], [6.0; 3]], vec![Species::new(1.0); 2], particles).unwrap();
    let potential = potential(&[([1, 1], [1.0, 1.0, 2.5]), ([1, 2], [1.0, 1.0, 2.5]), ([2, 2], [0.0; 3])]);
    for settings in back_ends(Precision::Mixed) {
        let error = Simulation::new(&system, &potential, &settings).err().unwrap().to_string();
        assert!(error.starts_with("step 0: the force on atom 1 is out of range"), "{error}");
    }
}

#[test]
fn a_pile_is_refused_before_its_pairs_are_listed() {
    let particles = (0..300_000).map(|id| Particle::new(id, 1, [1.0; 3])).collect();
    let system = System::new([[0.0; 3], [70.0; 3]], vec![Species::new(1.0)], particles).unwrap();
    let error = Simulation::new(&system, &LennardJones::unit(2.5), &Settings::default()).err().unwrap();
    assert!(error.to_string().starts_with("step 0: atoms 0 and 1 overlap"));
}

#[test]
fn nonsense_is_refused_by_name() {
    let ((system, unit), usual) = (liquid(), Settings::default());
    let refused = |system: &System, potential: &LennardJones, settings: &Settings, expected: &str| {
        let error = Simulation::new(system, potential, settings).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    };
    refused(&system, &LennardJones::unit(4.3), &usual, "less than twice the cutoff");
    refused(&system, &LennardJones::unit(f64::NAN), &usual, "the cutoff of the pair 1 1");
    refused(&mixture().0, &unit, &usual, "pair of types 2 2");
    refused(&system, &mixture().1, &usual, "the types are 1 to 1");
    refused(
        &System::fcc([1; 3], 1e-10, 0.0, 0).unwrap(),
        &unit,
        &settings(Precision::Mixed, &Device::CPU, None),
        "2048 times",
    );
    for webgpu in devices::gpus().iter().filter(|device| devices::is_webgpu(device)) {
        refused(&system, &unit, &settings(Precision::Mixed, webgpu, None), "use cpu, cuda or opencl");
    }
    assert!(
        System::fcc([u32::MAX; 3], 1.0, 1.0, 0).unwrap_err().to_string().contains("from 1 to 67108863 atoms")
    );
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let bytes = after(3, &two_atoms(1.2, 1.0), &LennardJones::unit(2.5), &Settings::default())
        .checkpoint()
        .unwrap()
        .to_bytes()
        .unwrap();
    for at in 0..bytes.len() {
        assert!(Checkpoint::from_bytes(&bytes[..at]).is_err());
        for flipped in [1, 0x40, 0xff] {
            let mut damaged = bytes.clone();
            damaged[at] ^= flipped;
            assert!(Checkpoint::from_bytes(&damaged).is_err());

            // With a checksum to match, it may be another sound state, but it never panics.
            let (body, sum) = damaged.split_last_chunk_mut().unwrap();
            *sum = crc32fast::hash(body).to_le_bytes();
            let resumed = Checkpoint::from_bytes(&damaged)
                .and_then(|read| Simulation::resume(read, &Settings::default()));
            let _ = resumed.and_then(|mut simulation| simulation.run(2, &mut ()));
        }
    }
}
