use truesum::Device;
pub use truesum_testkit::devices::*;

/// Whether it ever recomputes a sum. WebGPU's one pass is exact, so it must never do so.
pub fn estimates_sums(device: &Device) -> bool {
    !is_webgpu(device)
}

/// A software GPU takes seconds to compile each case, so outside the slow suite those among `devices` take turns.
pub fn in_turn(mut devices: Vec<Device>, turn: usize) -> Vec<Device> {
    let is_software = |device: &Device| device.gpu().is_some_and(|gpu| gpu.info().software);
    let software: Vec<_> = devices.iter().filter(|device| is_software(device)).cloned().collect();
    if std::env::var("TRUESUM_TEST_SCALE").is_ok_and(|scale| scale != "1") {
        return devices;
    }
    devices.retain(|device| !is_software(device) || *device == software[turn % software.len()]);
    devices
}
