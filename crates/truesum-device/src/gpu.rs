use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::buffer::Spares;
use crate::driver::{Driver, Program};
use crate::{Error, Kernel, Result, Source, lock};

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

    /// This API's devices, hardware before software. There is at least one.
    pub fn devices(self) -> Result<Vec<Info>> {
        match self {
            #[cfg(feature = "cuda")]
            Api::Cuda => crate::cuda::devices(),
            #[cfg(feature = "opencl")]
            Api::OpenCl => crate::opencl::devices(),
            #[cfg(feature = "webgpu")]
            Api::WebGpu => crate::webgpu::devices(),
            #[allow(unreachable_patterns)]
            _ => Err(self.left_out()),
        }
    }

    fn connect(self, _info: &Info) -> Result<Box<dyn Driver>> {
        match self {
            #[cfg(feature = "cuda")]
            Api::Cuda => crate::cuda::connect(_info),
            #[cfg(feature = "opencl")]
            Api::OpenCl => crate::opencl::connect(_info),
            #[cfg(feature = "webgpu")]
            Api::WebGpu => crate::webgpu::connect(_info),
            #[allow(unreachable_patterns)]
            _ => Err(self.left_out()),
        }
    }

    fn left_out(self) -> Error {
        Error::unavailable(self, format!("this build leaves out the Cargo feature `{self}`"))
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
    /// Groups in one launch.
    pub groups: usize,
}

impl Limits {
    /// What every WebGPU device allows.
    pub const WEBGPU_DEFAULTS: Limits =
        Limits { buffer_bytes: 256 << 20, binding_bytes: 128 << 20, groups: 65_535 };
}

pub(crate) struct Shared {
    info: Info,
    pub(crate) spares: Mutex<Spares>,
    programs: Mutex<HashMap<Source, Arc<dyn Program>>>,
    pub(crate) driver: Box<dyn Driver>,
    process: u32,
}

/// An open device. Clones share its queue and its compiled kernels.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) shared: Arc<Shared>,
    limits: Limits,
}

impl Gpu {
    /// Opens a device, once for each process.
    pub fn open(api: Api, index: usize) -> Result<Gpu> {
        static OPEN: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| (gpu.info().api, gpu.info().index) == (api, index)) {
            if gpu.inherited() {
                let reason = "a GPU driver does not survive fork(); start this process with `spawn`";
                return Err(Error::unavailable(api, reason));
            }
            return Ok(gpu.clone());
        }
        let devices = api.devices()?;
        let last = devices.len() - 1;
        let missing =
            || Error::unavailable(api, format!("there is no {api}:{index}; the last is {api}:{last}"));
        let info = devices.into_iter().nth(index).ok_or_else(missing)?;
        if let Some(problem) = &info.problem {
            return Err(Error::unavailable(api, problem));
        }
        let (driver, limits) = (api.connect(&info)?, info.limits);
        let (spares, programs, process) = (Mutex::default(), Mutex::default(), std::process::id());
        let gpu = Gpu { shared: Arc::new(Shared { info, spares, programs, driver, process }), limits };
        open.push(gpu.clone());
        Ok(gpu)
    }

    /// Whether this process is a fork of the one that opened the device.
    fn inherited(&self) -> bool {
        self.shared.process != std::process::id()
    }

    /// What the driver says about this device.
    pub fn info(&self) -> &Info {
        &self.shared.info
    }

    /// The limits that this handle keeps to.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// A handle to the same device with lower limits. None can be raised.
    pub fn with_limits(&self, lower: impl FnOnce(&mut Limits)) -> Gpu {
        let mut wanted = self.limits;
        lower(&mut wanted);
        let buffer_bytes = wanted.buffer_bytes.min(self.limits.buffer_bytes);
        let limits = Limits {
            buffer_bytes,
            binding_bytes: wanted.binding_bytes.min(self.limits.binding_bytes).min(buffer_bytes),
            groups: wanted.groups.clamp(1, self.limits.groups),
        };
        Gpu { shared: self.shared.clone(), limits }
    }

    /// The kernel built from `source`: from memory, from the disk cache, or compiled now.
    #[doc(hidden)]
    pub fn kernel(&self, source: &Source) -> Result<Kernel<'_>> {
        if let Some(program) = lock(&self.shared.programs).get(source) {
            return Ok(Kernel { gpu: self, program: program.clone() });
        }
        // Built outside the lock, so that one thread's compile does not stall another's launches.
        let built = Arc::from(self.shared.driver.build(source)?);
        let program = lock(&self.shared.programs).entry(source.clone()).or_insert(built).clone();
        Ok(Kernel { gpu: self, program })
    }

    /// Waits for everything that was launched.
    pub fn finish(&self) -> Result<()> {
        self.shared.driver.finish()
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.info().api, self.info().index)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.info().name)
    }
}
