//! A checkpoint is refused, or else it takes steps.
#![no_main]

use truesum::Device;
use truesum_md::{Checkpoint, Settings, Simulation};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(checkpoint) = Checkpoint::from_bytes(&truesum_fuzz::with_checksum(bytes)) else { return };
    let mut settings = Settings::default();
    settings.device = Some(Device::CPU);
    if let Ok(mut simulation) = Simulation::resume(checkpoint, &settings) {
        let _ = (simulation.run(3, &mut ()), simulation.thermo(), simulation.msd(), simulation.system());
        if let Ok(saved) = simulation.checkpoint().and_then(|saved| saved.to_bytes()) {
            Checkpoint::from_bytes(&saved).unwrap();
        }
    }
});
