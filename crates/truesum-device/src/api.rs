//! The ways to reach a GPU, and what each says of its devices.

use std::fmt;

/// A way to reach GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's driver, with NVRTC as the compiler.
    Cuda,
    /// Any OpenCL 1.2 driver.
    OpenCl,
    /// Vulkan, Metal or Direct3D 12, through wgpu.
    WebGpu,
}

impl Api {
    /// Every API, whether or not this build includes it.
    pub const ALL: &[Api] = &[Api::Cuda, Api::OpenCl, Api::WebGpu];

    /// The name in device strings, which is also the Cargo feature.
    pub fn name(self) -> &'static str {
        match self {
            Api::Cuda => "cuda",
            Api::OpenCl => "opencl",
            Api::WebGpu => "webgpu",
        }
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a driver says about one device.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Info {
    /// The API that reaches it.
    pub api: Api,
    /// Its number within that API.
    pub index: usize,
    /// The maker's name for it.
    pub name: String,
    /// The driver and its version.
    pub driver: String,
    /// Its memory in bytes, or zero on WebGPU, which does not say.
    pub memory: u64,
    /// Its multiprocessors or cores. On WebGPU, a guess from the kind of adapter.
    pub compute_units: usize,
    /// Whether it is a CPU standing in for a GPU.
    pub software: bool,
    /// Whether it is known to compute in f64 at a quarter or more of its rate in f32.
    pub has_fast_f64: bool,
    /// Whether its kernels can multiply f64 on tensor cores.
    pub has_f64_tensor_cores: bool,
    /// Why it cannot be used, and what to install, if so.
    pub problem: Option<String>,
    /// The most that it takes in one call.
    pub limits: Limits,
}

/// The most that a device takes in one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one of the driver's buffers. On WebGPU, a [`Buffer`](crate::Buffer) may be made of several.
    pub buffer_bytes: u64,
    /// Bytes of one buffer that one launch can reach.
    pub binding_bytes: u64,
    /// Blocks in one launch.
    pub groups: usize,
}

impl Limits {
    /// What every WebGPU device allows.
    pub const WEBGPU_DEFAULTS: Limits =
        Limits { buffer_bytes: 256 << 20, binding_bytes: 128 << 20, groups: 65_535 };
}
