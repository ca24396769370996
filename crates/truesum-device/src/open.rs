//! Finds and opens devices, through the APIs that this build includes.

use std::sync::Mutex;

use crate::handle::driver::Driver;
use crate::{Api, Error, Gpu, Info, Result, lock};

impl Api {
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
        let gpu = Gpu::new(info.clone(), api.connect(&info)?);
        open.push(gpu.clone());
        Ok(gpu)
    }
}
