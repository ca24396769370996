//! Molecular dynamics against LAMMPS, NIST and physics, and against itself on every back end.

mod ensembles;
mod files;
mod limits;
mod metals;
mod potentials;
mod references;
mod same_bits;

use truesum::Device;
use truesum_md::{Interaction, Kernel, LennardJones, Precision, Settings, Simulation, System};
use truesum_testkit::devices;

const PRECISIONS: [Precision; 2] = [Precision::Double, Precision::Mixed];

/// Built in, so that the test's executable runs on any machine.
macro_rules! data {
    ($($name:tt)*) => { include_str!(concat!("../data/", $($name)*)) };
}
use data;

fn liquid() -> (System, LennardJones) {
    (System::parse(data!("lj_liquid_500.data")).unwrap(), LennardJones::unit(2.5))
}

fn potential(pairs: &[([u32; 2], [f64; 3])]) -> LennardJones {
    let mut potential = LennardJones::default();
    for &(types, [epsilon, sigma, cutoff]) in pairs {
        potential.add(types, Interaction { epsilon, sigma, cutoff }).unwrap();
    }
    potential
}

fn mixture() -> (System, LennardJones) {
    let mut pair =
        potential(&[([1, 1], [1.0, 1.0, 2.5]), ([1, 2], [1.5, 0.8, 2.0]), ([2, 2], [0.5, 0.88, 2.2])]);
    pair.shift = true;
    (System::parse(data!("ka_mixture_600.data")).unwrap(), pair)
}

fn settings(precision: Precision, device: &Device, kernel: Option<Kernel>) -> Settings {
    let mut settings = Settings::default();
    (settings.precision, settings.device, settings.kernel) = (precision, Some(device.clone()), kernel);
    settings
}

/// The definition first, then both layouts on each CPU, and each GPU.
fn back_ends(precision: Precision) -> Vec<Settings> {
    let kernels = |device: &Device| match device {
        Device::Cpu(_) => vec![Some(Kernel::FourByN), Some(Kernel::TwoByTwoN)],
        _ => vec![None],
    };
    let devices = devices::reproducible();
    let others = devices
        .iter()
        .flat_map(|device| kernels(device).into_iter().map(|kernel| settings(precision, device, kernel)));
    [settings(precision, &Device::CPU, Some(Kernel::AllPairs))].into_iter().chain(others).collect()
}

fn after(steps: u64, system: &System, potential: &LennardJones, settings: &Settings) -> Simulation {
    let mut simulation = Simulation::new(system, potential, settings).unwrap();
    simulation.run(steps, &mut ()).unwrap();
    simulation
}

/// Every bit that a user can see.
fn fingerprint(simulation: &Simulation) -> (u32, String) {
    let forces = simulation.forces().unwrap();
    let state = simulation.checkpoint().unwrap().to_bytes().unwrap();
    // The checkpoint ends with its own checksum, which would make every whole one's the same.
    let bytes = [&state[..state.len() - 4], bytemuck::cast_slice(&forces)].concat();
    (crc32fast::hash(&bytes), format!("{:?} {:?}", simulation.thermo().unwrap(), simulation.msd().unwrap()))
}

#[test]
fn the_kernels_compile_for_cuda() {
    devices::compile_for_cuda(&truesum_md::kernel_sources());
}
