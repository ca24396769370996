//! Each ensemble against statistical mechanics. The bounds are about four standard errors, and the seeds are fixed.

use truesum::{mean, var};
use truesum_math::random::{normals, philox};
use truesum_md::{Barostat, Bussi, Langevin, Particle, Species, Thermo, Units, block_average};

use super::metals::start;
use super::potentials::{Format, alloy, made_up};
use super::*;

fn rows(simulation: &mut Simulation, count: usize, every: u64) -> Vec<Thermo> {
    (0..count).map(|_| simulation.run(every, &mut ()).and_then(|()| simulation.thermo()).unwrap()).collect()
}

fn column(rows: &[Thermo], of: impl Fn(&Thermo) -> f64) -> Vec<f64> {
    rows.iter().map(of).collect()
}

fn assert_near(found: f64, expected: f64, part: f64) {
    assert!((found / expected - 1.0).abs() < part, "{found} is not within {part} of {expected}");
}

#[test]
fn a_metal_conserves_its_energy_to_the_second_order() {
    let (system, eam) = (alloy([3; 3], 3, 2000.0), made_up(Format::FinnisSinclair, 3));
    for precision in PRECISIONS {
        let [coarse, fine] = [5, 10].map(|every| {
            let mut settings = settings(precision, &Device::CPU, None);
            settings.timestep = 0.01 / every as f64;
            let rows = rows(&mut start(&system, &eam, &settings).unwrap(), 100, every);
            (var(&column(&rows, |row| row.energy)) / var(&column(&rows, |row| row.ke))).sqrt()
        });
        assert!(fine < 1e-3, "{fine}");
        assert_near(coarse / fine, 4.0, 0.1);
    }
}

#[test]
fn bussi_gives_the_canonical_kinetic_energy_and_keeps_the_momentum() {
    let (still, eam, mut settings) = (alloy([3; 3], 2, 0.0), made_up(Format::Setfl, 2), Settings::default());
    settings.bussi = Some(Bussi::new(600.0, Some(0.03), 5, 0.003));
    let mut simulation = start(&still, &eam, &settings).unwrap();
    let kinetic =
        column(&rows(&mut simulation, 2100, 10)[100..], |row| row.ke / (600.0 * Units::Metal.boltzmann()));
    let half_freedoms = (3.0 * 108.0 - 3.0) / 2.0;
    assert_near(mean(&kinetic), half_freedoms, 0.01);
    assert_near(var(&kinetic), half_freedoms, 0.15);

    simulation.set_velocities(&Vec::from_iter((0..108).map(|at| [1.0, f64::from(at % 5), 0.0]))).unwrap();
    let momentum = |simulation: &Simulation| {
        let system = simulation.system().unwrap();
        system
            .particles()
            .iter()
            .map(|one| system.species()[one.kind as usize - 1].mass * one.velocity[0])
            .sum()
    };
    let before = momentum(&simulation);
    simulation.run(200, &mut ()).unwrap();
    assert_near(momentum(&simulation), before, 1e-12);
}

/// With `n` free atoms, the volume has the gamma distribution of order `n + 1`. A thermostat that keeps the momentum frees one less.
#[test]
fn the_barostat_gives_an_ideal_gas_its_exact_volumes() {
    let particles = (0..12).map(|id| Particle::new(id, 1, [id as f64; 3])).collect();
    let gas = System::new([[0.0; 3], [12.0; 3]], vec![Species::new(1.0)], particles).unwrap();
    for has_bussi in [false, true] {
        let (mut settings, barostat) = (Settings::default(), Barostat::new(0.01, None, 0.005));
        settings.thermostat = (!has_bussi).then(|| Langevin::new(1.5, None, 0, 0.005));
        (settings.bussi, settings.barostat) =
            (has_bussi.then(|| Bussi::new(1.5, None, 0, 0.005)), Some(barostat));
        let mut simulation = after(1000, &gas, &potential(&[([1, 1], [0.0; 3])]), &settings);
        let volumes = column(&rows(&mut simulation, 5000, 100), |row| row.volume * 0.01 / 1.5);
        let order = if has_bussi { 12.0 } else { 13.0 };
        assert_near(mean(&volumes), order, 0.025);
        assert_near(var(&volumes), order, 0.15);
    }
}

#[test]
fn a_solids_volume_fluctuates_as_its_compressibility_says() {
    let (system, eam) = (alloy([3; 3], 1, 300.0), made_up(Format::Setfl, 1));
    let thermal = 300.0 * Units::Metal.boltzmann() * 1.602_176_5e6;
    for is_anisotropic in [false, true] {
        let [stretched, squeezed] = [-5e3, 5e3].map(|pressure| {
            let (mut settings, mut barostat) =
                (Settings::default(), Barostat::new(pressure, Some(0.1), 0.004));
            barostat.is_anisotropic = is_anisotropic;
            (settings.timestep, settings.barostat) = (0.004, Some(barostat));
            settings.bussi = Some(Bussi::new(300.0, Some(0.1), pressure as u64, 0.004));
            let rows = rows(&mut start(&system, &eam, &settings).unwrap(), 1100, 20).split_off(100);
            for axis in 0..3 {
                let found = block_average(&column(&rows, |row| row.pressure_tensor[axis])).unwrap();
                assert!((found.mean - pressure).abs() < 4.0 * found.error, "{found:?}");
            }
            column(&rows, |row| row.volume)
        });
        let slope = (mean(&stretched) - mean(&squeezed)) / 1e4;
        assert_near((var(&stretched) + var(&squeezed)) / 2.0, thermal * slope, 0.2);
    }
}

#[test]
fn a_ramp_is_followed_and_its_end_is_kept() {
    for has_bussi in [false, true] {
        let mut settings = Settings::default();
        settings.thermostat = (!has_bussi).then(|| Langevin::new(1.0, Some(0.05), 0, 0.005));
        (settings.bussi, settings.ramp_to) =
            (has_bussi.then(|| Bussi::new(1.0, Some(0.05), 0, 0.005)), Some(3.0));
        let mut simulation = after(0, &liquid().0, &liquid().1, &settings);
        simulation.plan_ramp(2000);
        let temperatures = column(&rows(&mut simulation, 300, 10), |row| row.temp);
        temperatures
            .chunks(100)
            .zip([1.5, 2.5, 3.0])
            .for_each(|(part, expected)| assert_near(mean(part), expected, 0.04));
    }
}

#[test]
fn two_thirds_of_block_averages_are_within_their_error() {
    let is_within = |seed: &u64| {
        let mut value = 0.0;
        let series = Vec::from_iter((0..4000).map(|at| {
            let words = philox(*seed, [at, 0, 0, 0]);
            value = 0.9 * value + f64::from(normals(words[0], words[1])[0]);
            value
        }));
        let average = block_average(&series).unwrap();
        average.is_converged && average.mean.abs() < average.error
    };
    let within = (0..400).filter(is_within).count();
    assert!((230..=300).contains(&within), "{within}");
    // A jump in the last few values, which no block of a power of two would hold.
    let melting = Vec::from_iter((0..501).map(|at| f64::from(at * at % 7 + if at > 480 { 1000 } else { 0 })));
    assert!(block_average(&melting).unwrap().error > 30.0);
    assert!(!block_average(&Vec::from_iter((0..1000).map(f64::from))).unwrap().is_converged);
}
