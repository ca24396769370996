//! The devices that every crate's tests run on.

use std::io::Write;

use truesum::driver::{Api, Source};
use truesum::{Cpu, Device, InstructionSet};

/// Fails if `TRUESUM_REQUIRE_DEVICES` names `name`, and otherwise says that it was skipped, past the
/// harness's capture.
pub fn skip(name: &str, reason: impl std::fmt::Display) {
    let required = std::env::var("TRUESUM_REQUIRE_DEVICES").unwrap_or_default();
    let is_required = required.split(',').any(|required| required.trim() == name);
    assert!(!is_required, "TRUESUM_REQUIRE_DEVICES names {name}, but {reason}");
    let _ = writeln!(std::io::stderr(), "SKIPPED {name}: {reason}");
}

/// Each instruction set on one thread, and the widest on an odd number of threads.
pub fn cpus() -> Vec<Device> {
    let single =
        InstructionSet::available().into_iter().map(|set| Cpu::new().instruction_set(set).threads(1));
    single.chain([Cpu::new().threads(3)]).map(Device::Cpu).collect()
}

/// The first device of each API.
pub fn gpus() -> Vec<Device> {
    static GPUS: std::sync::OnceLock<Vec<Device>> = std::sync::OnceLock::new();
    let open = |api: &Api| Device::open(api.name()).map_err(|error| skip(api.name(), error)).ok();
    GPUS.get_or_init(|| Api::ALL.iter().filter_map(open).collect()).clone()
}

pub fn all() -> Vec<Device> {
    [cpus(), gpus()].concat()
}

/// Those that promise the same bits for the workloads.
pub fn reproducible() -> Vec<Device> {
    all().into_iter().filter(|device| !is_webgpu(device)).collect()
}

/// CUDA and OpenCL, each adding narrow floats in f32 and in f64.
pub fn in_both_arithmetics() -> Vec<Device> {
    let native = gpus().into_iter().filter(|device| !is_webgpu(device));
    native
        .flat_map(|device| [true, false].map(|spares| Device::Gpu(device.gpu().unwrap().sparing_f64(spares))))
        .collect()
}

pub fn is_webgpu(device: &Device) -> bool {
    matches!(device, Device::Gpu(gpu) if gpu.info().api == Api::WebGpu)
}

/// The same GPU with tiny limits, so that small arrays go through in many pieces and launches.
pub fn cramped(device: &Device, bytes: u64) -> Device {
    let Device::Gpu(gpu) = device else { return device.clone() };
    Device::Gpu(gpu.with_limits(|limits| {
        (limits.binding_bytes, limits.groups) = (bytes, 3);
        // Only WebGPU joins several buffers into one array.
        if is_webgpu(device) {
            limits.buffer_bytes = 2 * bytes;
        }
    }))
}

/// NVRTC needs no GPU, so the CUDA form of a kernel is compiled wherever it is installed.
pub fn compile_for_cuda(sources: &[Source]) {
    match truesum::driver::nvrtc::Nvrtc::get() {
        Err(error) => skip("nvrtc", error),
        Ok(nvrtc) => {
            for (source, architecture) in sources.iter().zip([75, 90, 80].into_iter().cycle()) {
                // PoCL takes these, but NVIDIA's OpenCL does not.
                assert!(
                    !source.files.iter().any(|file| file.text.contains("__VA_ARGS__")),
                    "a macro is variadic"
                );
                let cubin = nvrtc.compile(source, architecture);
                assert!(
                    cubin
                        .unwrap_or_else(|error| panic!("{error}\n{:?}", source.defines))
                        .starts_with(b"\x7fELF")
                );
            }
        }
    }
}
