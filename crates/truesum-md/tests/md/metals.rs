//! Metals have one trajectory too, and their faults are named.

use truesum::Cpu;
use truesum_md::{Barostat, Bussi, Checkpoint, Eam, Langevin, Particle, Species, Units};

use super::potentials::{Format, alloy, made_up, text};
use super::*;

const TIMESTEP: f64 = 0.003;

pub fn start(system: &System, eam: &Eam, settings: &Settings) -> truesum::Result<Simulation> {
    let mut settings = settings.clone();
    settings.timestep =
        if settings.timestep == Settings::default().timestep { TIMESTEP } else { settings.timestep };
    Simulation::with_eam(system, eam, &settings)
}

/// A ramp of temperature at a high pressure, with each edge free.
fn squeeze(settings: &mut Settings) {
    let mut barostat = Barostat::new(5e4, Some(0.05), TIMESTEP);
    barostat.is_anisotropic = true;
    (settings.bussi, settings.ramp_to) = (Some(Bussi::new(900.0, Some(0.05), 3, TIMESTEP)), Some(2000.0));
    settings.barostat = Some(barostat);
}

/// What every back end gives, in each precision.
fn agreed<T: PartialEq + std::fmt::Debug>(outcome: impl Fn(Settings) -> T) -> [T; 2] {
    PRECISIONS.map(|precision| {
        let mut all = back_ends(precision).into_iter();
        let first = outcome(all.next().unwrap());
        all.for_each(|settings| assert_eq!(outcome(settings.clone()), first, "{settings:?}"));
        first
    })
}

fn after_steps(steps: u64, system: &System, eam: &Eam, settings: &Settings) -> (u32, String) {
    let mut simulation = start(system, eam, settings).unwrap();
    simulation.run(steps, &mut ()).unwrap();
    fingerprint(&simulation)
}

#[test]
fn every_back_end_follows_the_definition() {
    for (format, count) in [(Format::Funcfl, 1), (Format::Setfl, 2), (Format::FinnisSinclair, 3)] {
        let (system, eam) = (alloy([3, 4, 5], count, 3000.0), made_up(format, count));
        agreed(|settings| after_steps(25, &system, &eam, &settings));
    }
}

#[test]
fn and_does_under_thermostats_and_barostats() {
    let (system, eam) = (alloy([4, 3, 5], 3, 900.0), made_up(Format::FinnisSinclair, 3));
    agreed(|mut settings| {
        squeeze(&mut settings);
        after_steps(45, &system, &eam, &settings)
    });

    // This box grows past a power of two, where its grid changes.
    let (system, mut potential) = (System::fcc([5; 3], 0.98, 1.0, 0).unwrap(), LennardJones::unit(2.5));
    potential.tail = true;
    agreed(|mut settings| {
        (settings.thermostat, settings.ramp_to) = (Some(Langevin::new(1.0, None, 1, 0.005)), Some(1.5));
        settings.barostat = Some(Barostat::new(-1.0, Some(0.1), 0.005));
        let simulation = after(45, &system, &potential, &settings);
        assert!(system.edges()[0] < 8.0 && simulation.thermo().unwrap().edges[0] > 8.0);
        fingerprint(&simulation)
    });
}

#[test]
fn and_finds_the_same_minimum() {
    let (system, eam) = (alloy([3; 3], 2, 500.0), made_up(Format::Setfl, 2));
    agreed(|settings| {
        let mut simulation = start(&system, &eam, &settings).unwrap();
        let (before, minimum) =
            (simulation.thermo().unwrap(), simulation.minimize(1e-3, 500, &mut ()).unwrap());
        let after = simulation.thermo().unwrap();
        assert!(after.pe < before.pe && after.ke == before.ke && minimum.force <= 1e-3);
        (minimum, fingerprint(&simulation))
    });
}

#[test]
fn a_cluster_in_a_vacuum_and_a_lone_atom_agree_too() {
    let (block, eam) = (alloy([2, 3, 2], 1, 2000.0), made_up(Format::Setfl, 1));
    for particles in [block.particles(), &block.particles()[..1]] {
        let system =
            System::new([[1.0; 3], [60.0, 14.0, 33.0]], block.species().into(), particles.into()).unwrap();
        agreed(|settings| after_steps(12, &system.clone().in_units(Units::Metal), &eam, &settings));
    }
}

fn assert_threads_skins_and_devices_agree(cells: [u32; 3], steps: u64) {
    let (system, eam) = (alloy(cells, 2, 2500.0), made_up(Format::FinnisSinclair, 2));
    for precision in PRECISIONS {
        let cpus = [1, 2, 5, 16].map(|threads| Device::from(Cpu::new().threads(threads)));
        let gpus = devices::reproducible().into_iter().filter(|device| device.gpu().is_some());
        let mut expected = None;
        for (device, skin) in cpus.into_iter().chain(gpus).zip([0.7, 0.1, 2.0, 0.0].into_iter().cycle()) {
            let mut settings = settings(precision, &device, None);
            squeeze(&mut settings);
            settings.skin = Some(skin);
            let found = after_steps(steps, &system, &eam, &settings);
            assert_eq!(*expected.get_or_insert_with(|| found.clone()), found, "{settings:?}");
        }
    }
}

#[test]
fn threads_and_skins_change_nothing() {
    assert_threads_skins_and_devices_agree([9, 8, 10], 40);
}

#[test]
#[ignore = "slow"]
fn a_long_run_is_the_same_everywhere() {
    assert_threads_skins_and_devices_agree([16; 3], 500);
}

#[test]
fn a_run_passed_from_device_to_device_is_the_same_run() {
    let (system, eam) = (alloy([4; 3], 2, 900.0), made_up(Format::Setfl, 3));
    for precision in PRECISIONS {
        let (mut first, back_ends) = (settings(precision, &Device::CPU, None), back_ends(precision));
        squeeze(&mut first);
        let (mut relay, steps) = (start(&system, &eam, &first).unwrap(), 15 * back_ends.len() as u64);
        relay.plan_ramp(steps);
        for settings in &back_ends {
            let bytes = relay.checkpoint().unwrap().to_bytes().unwrap();
            relay = Simulation::resume(Checkpoint::from_bytes(&bytes).unwrap(), settings).unwrap();
            relay.run(15, &mut ()).unwrap();
        }
        assert_eq!(fingerprint(&relay), after_steps(steps, &system, &eam, &first));
    }
}

/// The checkpoint was saved at step 25 of 120.
#[test]
fn a_checkpoint_of_version_2_goes_on_as_it_did() {
    let (mut settings, saved) = (Settings::default(), include_bytes!("../data/alloy-2.ckpt"));
    squeeze(&mut settings);
    let mut fresh = start(&alloy([3; 3], 2, 900.0), &made_up(Format::Setfl, 2), &settings).unwrap();
    fresh.plan_ramp(120);
    fresh.run(25, &mut ()).unwrap();
    assert!(fresh.checkpoint().unwrap().to_bytes().unwrap() == saved);
    let mut resumed =
        Simulation::resume(Checkpoint::from_bytes(saved).unwrap(), &Settings::default()).unwrap();
    resumed.run(95, &mut ()).unwrap();
    assert_eq!(fingerprint(&resumed).0, 1_201_268_054);

    // With a checksum to match, a damaged one may be another sound state, but it never panics.
    for at in (0..300).chain((300..saved.len()).step_by(397)) {
        let mut damaged = saved.to_vec();
        damaged[at] ^= [0x40, 0xff, 1][at % 3];
        let (body, sum) = damaged.split_last_chunk_mut().unwrap();
        *sum = crc32fast::hash(body).to_le_bytes();
        let resumed =
            Checkpoint::from_bytes(&damaged).and_then(|read| Simulation::resume(read, &Settings::default()));
        let _ = resumed.and_then(|mut simulation| simulation.run(7, &mut ()));
    }
}

#[test]
fn a_fault_names_its_likely_cause() {
    let (copper, eam) = (alloy([3; 3], 1, 300.0), made_up(Format::Setfl, 1));
    let changed = |scale: f64, change: &dyn Fn(&mut Particle)| {
        let mut particles = copper.particles().to_vec();
        particles.iter_mut().for_each(change);
        let bounds = copper.bounds().map(|corner| corner.map(|along| along * scale));
        System::new(bounds, vec![Species::new(63.55)], particles).unwrap().in_units(Units::Metal)
    };
    let fails = |system: &System, eam: &Eam, adjust: &dyn Fn(&mut Settings), expected: &[&str]| {
        let errors = agreed(|mut settings| {
            adjust(&mut settings);
            start(system, eam, &settings).and_then(|mut run| run.run(300, &mut ())).unwrap_err().to_string()
        });
        assert!(errors.iter().all(|error| expected.iter().all(|words| error.contains(words))), "{errors:?}");
    };
    let near = changed(1.0, &|one| one.position = if one.id == 77 { [0.9, 0.0, 0.0] } else { one.position });
    fails(&near, &eam, &|_| {}, &["step 0: the density at atom 1 is past the end", "atoms 1 and 77 overlap"]);
    fails(&copper, &eam, &|settings| settings.timestep = 2.0, &["probably in the wrong units", "time in ps"]);
    fails(&copper, &eam, &|settings| settings.timestep = 0.09, &["shorten the timestep, from 0.09"]);
    let hurled = changed(1.0, &|one| one.velocity = one.velocity.map(|speed| speed * 100.0));
    fails(&hurled, &eam, &|_| {}, &["their velocities may not be in metal units"]);
    let press = |settings: &mut Settings| {
        settings.bussi = Some(Bussi::new(300.0, None, 0, TIMESTEP));
        settings.barostat = Some(Barostat::new(3e6, None, TIMESTEP));
    };
    fails(&copper, &eam, &press, &["under the barostat", "less than twice the cutoff", "less pressure"]);
    let short = Eam::parse(&text(Format::Setfl, 1).replace("400 1 400", "400 0.2 400")).unwrap();
    fails(
        &copper,
        &short,
        &|_| {},
        &["the density at atom 1 is past the end of the potential's table, 79.8"],
    );
}
