//! A data or XYZ file is refused, or else it takes steps and is written as files that read back.
#![no_main]

use truesum::Device;
use truesum_md::{LennardJones, Settings, Simulation, System};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(system) = System::parse(&String::from_utf8_lossy(bytes)) else { return };
    let mut settings = Settings::default();
    settings.device = Some(Device::CPU);
    let Ok(mut simulation) = Simulation::new(&system, &LennardJones::unit(1.2), &settings) else { return };
    let _ = simulation.run(2, &mut ());
    let Ok(system) = simulation.system() else { return };
    for extension in ["data", "xyz"] {
        let mut written = Vec::new();
        system.write_as(extension, 0, &mut written).unwrap();
        System::parse(&String::from_utf8(written).unwrap()).unwrap();
    }
});
