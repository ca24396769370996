//! A potential is refused, or else it reads back from its bytes and moves a few atoms without a panic.
#![no_main]

use truesum::Device;
use truesum_md::{Eam, Lattice, Settings, Simulation, System, Units};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(eam) = Eam::parse(&String::from_utf8_lossy(bytes)) else { return };
    assert!(Eam::from_bytes(&eam.to_bytes()).unwrap() == eam);
    let (first, mut settings) = (eam.elements()[0].to_owned(), Settings::default());
    settings.device = Some(Device::CPU);
    let Ok(system) = System::crystal(Lattice::Bcc, [3; 3], 0.7 * eam.cutoff()) else { return };
    let eam = eam.with_elements(&[first]).unwrap();
    let Ok(mut simulation) = Simulation::with_eam(&system.in_units(Units::Metal), &eam, &settings) else {
        return;
    };
    let _ = simulation.run(2, &mut ()).and_then(|()| simulation.thermo());
});
