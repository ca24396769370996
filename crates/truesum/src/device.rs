use std::fmt;
use std::str::FromStr;

use truesum_device::{Api, Gpu};

use crate::{Cpu, Error, Result};
use truesum_exact::refuse;

/// Where a reduction runs, or an array lives.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Device {
    /// The host.
    Cpu(Cpu),
    /// An open GPU.
    Gpu(Gpu),
}

impl Device {
    /// The host, with the usual threads and instruction set.
    pub const CPU: Device = Device::Cpu(Cpu::new());

    /// Opens `cpu`, `cuda[:N]`, `opencl[:N]` or `webgpu[:N]`. The error says what is missing.
    pub fn open(name: &str) -> Result<Device> {
        let lower = name.trim().to_ascii_lowercase();
        if lower == "cpu" {
            return Ok(Device::CPU);
        }
        let (kind, index) = lower.split_once(':').unwrap_or((&lower, "0"));
        let (Some(&api), Ok(index)) = (Api::ALL.iter().find(|api| api.name() == kind), index.parse()) else {
            let apis: String = Api::ALL.iter().map(|api| format!(", {api}[:N]")).collect();
            refuse!(Invalid, "unknown device {name:?}; the devices are cpu{apis}");
        };
        Ok(Device::Gpu(Gpu::open(api, index)?))
    }

    /// The host, and every GPU that opens.
    pub fn all() -> Vec<Device> {
        let found = Api::ALL.iter().flat_map(|api| api.devices()).flatten();
        let gpus = found.flat_map(|info| Gpu::open(info.api, info.index));
        [Device::CPU].into_iter().chain(gpus.map(Device::Gpu)).collect()
    }

    /// Where a simulation runs by default: the first CUDA or OpenCL hardware that opens, or else the host.
    /// Never software, and never WebGPU, whose floats may differ.
    pub fn fastest() -> Device {
        let found = [Api::Cuda, Api::OpenCl].into_iter().flat_map(Api::devices).flatten();
        let mut gpus = found.filter(|info| !info.software).flat_map(|info| Gpu::open(info.api, info.index));
        gpus.next().map_or(Device::CPU, Device::Gpu)
    }

    /// The GPU, unless this is the host.
    pub fn gpu(&self) -> Option<&Gpu> {
        match self {
            Device::Cpu(_) => None,
            Device::Gpu(gpu) => Some(gpu),
        }
    }

    /// The settings for work on the host: its own, or for a GPU the usual ones.
    #[doc(hidden)]
    pub fn host(&self) -> Cpu {
        if let Device::Cpu(cpu) = self { *cpu } else { Cpu::new() }
    }

    /// Whether it is a GPU, and not a CPU standing in for one.
    #[doc(hidden)]
    pub fn is_hardware_gpu(&self) -> bool {
        self.gpu().is_some_and(|gpu| !gpu.info().software)
    }
}

impl From<Cpu> for Device {
    fn from(cpu: Cpu) -> Device {
        Device::Cpu(cpu)
    }
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Device {
        Device::Gpu(gpu)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device> {
        Device::open(name)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Cpu(_) => f.write_str("cpu"),
            Device::Gpu(gpu) => gpu.fmt(f),
        }
    }
}
