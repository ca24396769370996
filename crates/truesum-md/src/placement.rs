//! Where a simulation runs, and whether it fits.

use truesum::driver::Api;
use truesum::{Device, Result, refuse};

use crate::arithmetic::{Double, Mixed};
use crate::atom::Atom;
use crate::engine::Engine;
use crate::model::Model;
use crate::reference::AllPairs;
use crate::{Kernel, Precision, Settings, cpu, gpu};

/// A smaller system gains less from a GPU than opening one costs.
const GPU_FROM: usize = 2000;
const BYTES_AN_ATOM: usize = 600;

pub fn device_for(atoms: usize, settings: &Settings) -> Device {
    match &settings.device {
        Some(device) => device.clone(),
        None if atoms < GPU_FROM || settings.kernel.is_some() => Device::CPU,
        None => Device::fastest(),
    }
}

pub fn engine_for(
    model: &Model,
    atoms: &[Atom],
    device: &Device,
    kernel: Option<Kernel>,
) -> Result<Box<dyn Engine>> {
    Ok(match (device, kernel, model.precision) {
        (Device::Cpu(_), Some(Kernel::AllPairs), Precision::Double) => {
            Box::new(AllPairs::<Double>::new(model, atoms))
        }
        (Device::Cpu(_), Some(Kernel::AllPairs), Precision::Mixed) => {
            Box::new(AllPairs::<Mixed>::new(model, atoms))
        }
        (Device::Cpu(cpu), ..) => cpu::engine(model, atoms, cpu, kernel)?,
        (Device::Gpu(gpu), None, _) if gpu.info().api != Api::WebGpu => {
            Box::new(gpu::Resident::new(gpu, model, atoms)?)
        }
        (_, Some(_), _) => refuse!(Invalid, "a kernel can be chosen only on the cpu, not on {device}"),
        _ => refuse!(Unsupported, "{device} has no f64, which a trajectory needs; use cpu, cuda or opencl"),
    })
}

/// Refuses a system that the host could not hold, where a later allocation would end the process.
pub fn check_room(atoms: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    if probe.try_reserve_exact(BYTES_AN_ATOM * atoms).is_err() {
        refuse!(
            Resources,
            "{atoms} atoms need about {} MiB, which could not be allocated",
            (BYTES_AN_ATOM * atoms) >> 20
        );
    }
    std::hint::black_box(probe);
    Ok(())
}
