use std::io::Write;
use std::sync::OnceLock;

use truesum::driver::Api;
use truesum::{Cpu, Device, InstructionSet};

pub fn is_required(name: &str) -> bool {
    std::env::var("TRUESUM_REQUIRE_DEVICES")
        .unwrap_or_default()
        .split(',')
        .any(|required| required.trim() == name)
}

/// Fails if `name` is required, and otherwise says that it was skipped, past the harness's capture.
pub fn skip(name: &str, reason: impl std::fmt::Display) {
    assert!(!is_required(name), "TRUESUM_REQUIRE_DEVICES names {name}, but {reason}");
    std::io::stderr().write_all(format!("SKIPPED {name}: {reason}\n").as_bytes()).unwrap();
}

/// Each instruction set on one thread, and the widest on an odd number of threads.
pub fn cpus() -> Vec<Device> {
    let single =
        InstructionSet::available().into_iter().map(|set| Cpu::new().instruction_set(set).threads(1));
    single.chain([Cpu::new().threads(3)]).map(Device::Cpu).collect()
}

/// The first device of each API.
pub fn gpus() -> Vec<Device> {
    static GPUS: OnceLock<Vec<Device>> = OnceLock::new();
    let open = |api: &Api| Device::open(api.name()).map_err(|error| skip(api.name(), error)).ok();
    GPUS.get_or_init(|| Api::ALL.iter().filter_map(open).collect()).clone()
}

pub fn all() -> Vec<Device> {
    [cpus(), gpus()].concat()
}

/// The same GPU with tiny limits, so that small arrays go through in many pieces and launches.
pub fn cramped(device: &Device, bytes: u64) -> Device {
    let Device::Gpu(gpu) = device else { return device.clone() };
    Device::Gpu(gpu.with_limits(|limits| (limits.binding_bytes, limits.groups) = (bytes, 3)))
}
