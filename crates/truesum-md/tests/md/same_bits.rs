//! A trajectory depends on nothing but its system and its physics.

use std::ops::ControlFlow;

use truesum::Cpu;
use truesum_math::random::{philox, uniform};
use truesum_md::{Checkpoint, Langevin, Particle, Species};

use super::*;

const BATH: Langevin = Langevin { temperature: 1.5, damping: 0.3, seed: 7 };

fn assert_all_agree(steps: u64, system: &System, potential: &LennardJones, adjust: impl Fn(&mut Settings)) {
    for precision in PRECISIONS {
        let mut expected = None;
        for mut settings in back_ends(precision) {
            adjust(&mut settings);
            let found = fingerprint(&after(steps, system, potential, &settings));
            assert_eq!(*expected.get_or_insert_with(|| found.clone()), found, "{settings:?}");
        }
    }
}

#[test]
fn every_back_end_follows_the_definition() {
    let ((liquid, one), (mixture, several)) = (liquid(), mixture());
    assert_all_agree(40, &liquid, &one, |_| {});
    assert_all_agree(25, &mixture, &several, |settings| settings.thermostat = Some(BATH));
}

/// Atoms on some sites of a grid 1.15 apart, jostled, in a box that may be much larger than they fill.
fn scattered(seed: u64, edges: [f64; 3], filled: [f64; 3], fraction: f32, kinds: u32) -> System {
    let [x, y, z] = filled.map(|edge| ((edge / 1.15) as u32).max(1));
    let particle = |at: u32| {
        let (site, draws) = ([at % x, at / x % y, at / x / y], philox(seed, [at, 0, 0, 0]));
        let position =
            [0, 1, 2].map(|axis| f64::from(site[axis]) * 1.15 + f64::from(uniform(draws[axis])) * 0.15 - 2.0);
        (at == 0 || uniform(draws[3]) < fraction)
            .then(|| Particle::new(u64::from(at) * 3 + 5, draws[3] % kinds + 1, position))
    };
    let species = (1..=kinds).map(|kind| Species::new(f64::from(kind) * 0.7)).collect();
    let system = System::new([[0.0; 3], edges], species, (0..x * y * z).filter_map(particle).collect());
    system.unwrap().thermalized(2.0, seed).unwrap()
}

#[test]
fn no_pair_is_missed_in_awkward_boxes() {
    let three = potential(&[
        ([1, 1], [1.0, 1.0, 2.5]),
        ([2, 2], [0.4, 0.9, 1.5]),
        ([3, 3], [2.0, 1.05, 2.0]),
        ([1, 3], [0.0; 3]),
    ]);
    let cases = [
        // Edges of just twice the cutoff, a needle along each axis, a slab, a droplet on a corner, a gas, a few atoms.
        ([5.0; 3], [5.0; 3], 1.0),
        ([5.0, 5.0, 23.0], [5.0, 5.0, 23.0], 0.9),
        ([23.0, 5.0, 5.1], [23.0, 5.0, 5.1], 0.9),
        ([5.3, 23.0, 5.0], [5.3, 23.0, 5.0], 0.9),
        ([14.0, 13.0, 30.0], [14.0, 13.0, 2.4], 1.0),
        ([900.0, 1000.0, 700.0], [8.0; 3], 1.0),
        ([20.0; 3], [20.0; 3], 0.04),
        ([6.0; 3], [3.5, 1.0, 1.0], 1.0),
        ([6.0; 3], [1.0; 3], 1.0),
    ];
    for (seed, (edges, filled, fraction)) in (0..).zip(cases) {
        let (kinds, potential) = if seed % 2 == 0 { (1, &LennardJones::unit(2.5)) } else { (3, &three) };
        let skin = [0.3, 0.0, 9.0][seed as usize % 3];
        assert_all_agree(20, &scattered(seed, edges, filled, fraction, kinds), potential, |settings| {
            settings.skin = Some(skin)
        });
    }
}

#[test]
fn a_pair_half_a_box_apart_is_not_counted_twice() {
    let particles = vec![Particle::new(1, 1, [0.0; 3]), Particle::new(2, 1, [2.55, 0.0, 0.0])];
    let system = System::new([[0.0; 3], [5.1; 3]], vec![Species::new(1.0)], particles).unwrap();
    assert_all_agree(3, &system, &LennardJones::unit(2.55), |_| {});
}

fn assert_threads_skins_and_devices_agree(cells: [u32; 3], steps: u64) {
    let (system, potential) = (System::fcc(cells, 0.8442, 1.44, 1).unwrap(), LennardJones::unit(2.5));
    for precision in PRECISIONS {
        let cpus = [1, 2, 5, 16].map(|threads| Device::from(Cpu::new().threads(threads)));
        let (gpus, mut expected) =
            (devices::reproducible().into_iter().filter(|device| device.gpu().is_some()), None);
        for (device, skin) in cpus.into_iter().chain(gpus).zip([0.3, 0.05, 1.0, 0.5].into_iter().cycle()) {
            let mut settings = settings(precision, &device, None);
            settings.skin = Some(skin);
            let found = fingerprint(&after(steps, &system, &potential, &settings));
            assert_eq!(*expected.get_or_insert_with(|| found.clone()), found, "{settings:?}");
        }
    }
}

#[test]
fn threads_and_skins_change_nothing() {
    assert_threads_skins_and_devices_agree([9, 8, 10], 60);
}

#[test]
#[ignore = "slow"]
fn a_long_melt_is_the_same_everywhere() {
    assert_threads_skins_and_devices_agree([20; 3], 1000);
}

#[test]
fn the_order_of_the_atoms_changes_nothing() {
    let (system, potential) = mixture();
    let mut renamed = system.particles().to_vec();
    renamed.iter_mut().for_each(|particle| particle.id = particle.id * 7919 % 601);
    let renamed = System::new(system.bounds(), system.species().to_vec(), renamed).unwrap();
    let [first, second] =
        [&system, &renamed].map(|system| after(50, system, &potential, &Settings::default()));
    assert_eq!(first.thermo().unwrap(), second.thermo().unwrap());
    let [first, second] = [first, second].map(|simulation| simulation.system().unwrap());
    for particle in first.particles() {
        let twin = second.particles()[(particle.id * 7919 % 601) as usize - 1];
        assert_eq!((particle.position, particle.velocity), (twin.position, twin.velocity));
    }
}

#[test]
fn a_run_passed_from_device_to_device_is_the_same_run() {
    let (system, potential) = mixture();
    for precision in PRECISIONS {
        let (mut start, back_ends) = (settings(precision, &Device::CPU, None), back_ends(precision));
        start.thermostat = Some(BATH);
        let mut relay = after(0, &system, &potential, &start);
        for settings in &back_ends {
            let bytes = relay.checkpoint().unwrap().to_bytes().unwrap();
            relay = Simulation::resume(Checkpoint::from_bytes(&bytes).unwrap(), settings).unwrap();
            assert!(relay.run(100, &mut |_, _| ControlFlow::Break(())).is_err());
            relay.run(6, &mut ()).unwrap();
        }
        assert_eq!(relay.step(), 7 * back_ends.len() as u64);
        assert_eq!(fingerprint(&relay), fingerprint(&after(relay.step(), &system, &potential, &start)));
    }
}

/// These were saved at step 20, and the checksums are those of the release that saved them, at step 120.
#[test]
fn checkpoints_of_version_1_go_on_as_they_did() {
    let saved: [(&[u8], u32); 2] = [
        (include_bytes!("../data/double-1.ckpt"), 299_751_560),
        (include_bytes!("../data/mixed-1.ckpt"), 2_714_404_688),
    ];
    for (bytes, expected) in saved {
        let checkpoint = Checkpoint::from_bytes(bytes).unwrap();
        assert_eq!(checkpoint.to_bytes().unwrap(), bytes);
        let mut simulation = Simulation::resume(checkpoint, &Settings::default()).unwrap();
        simulation.run(100, &mut ()).unwrap();
        assert_eq!(fingerprint(&simulation).0, expected);
    }
}
