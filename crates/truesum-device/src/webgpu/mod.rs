//! WebGPU, through wgpu: Vulkan, Metal or Direct3D 12. A device is opened with no optional feature, and
//! with WebGPU's default limits but for the sizes of buffers, so a kernel that runs here runs anywhere.

mod memory;
mod pipeline;
mod queue;

use std::sync::{Arc, OnceLock};

use memory::Segments;
use pipeline::Pipeline;
use pollster::block_on;
use queue::Queue;
use wgpu::{Adapter, DeviceType};

use crate::handle::driver::{Driver, Memory, Program, QueueHandle};
use crate::{Api, Error, Info, Limits, Result, Source};

/// Kernels hold byte offsets in signed 32-bit integers.
const MOST_BINDING_BYTES: u64 = 1 << 31;

/// Discrete GPUs first, and software last.
fn adapters() -> &'static [Adapter] {
    static ADAPTERS: OnceLock<Vec<Adapter>> = OnceLock::new();
    ADAPTERS.get_or_init(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::PRIMARY,
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let mut adapters = block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::Cpu => 2,
            _ => 1,
        });
        adapters
    })
}

pub(crate) fn devices() -> Result<Vec<Info>> {
    if adapters().is_empty() {
        let reason = "no adapter was found; install your GPU's Vulkan driver and the Vulkan loader \
                      (Debian: libvulkan1, and mesa-vulkan-drivers for AMD, Intel or software)";
        return Err(Error::unavailable(Api::WebGpu, reason));
    }
    Ok(adapters().iter().enumerate().map(describe).collect())
}

fn required_limits(adapter: &Adapter) -> wgpu::Limits {
    let offered = adapter.limits();
    wgpu::Limits {
        max_buffer_size: offered.max_buffer_size,
        max_storage_buffer_binding_size: offered.max_storage_buffer_binding_size,
        // The defaults for compute; those for graphics, which nothing here uses, stay lower.
        max_storage_buffers_per_shader_stage: 8,
        max_compute_workgroup_storage_size: 16 << 10,
        ..wgpu::Limits::downlevel_defaults()
    }
}

fn describe((index, adapter): (usize, &Adapter)) -> Info {
    let (about, limits) = (adapter.get_info(), required_limits(adapter));
    let fits = limits.check_limits(&adapter.limits());
    Info {
        api: Api::WebGpu,
        index,
        name: about.name,
        driver: format!("{:?}, {} {}", about.backend, about.driver, about.driver_info).trim_end().into(),
        memory: 0,
        compute_units: match about.device_type {
            DeviceType::DiscreteGpu => 128,
            DeviceType::Cpu => 2,
            _ => 32,
        },
        has_fast_f64: false,
        has_f64_tensor_cores: false,
        software: about.device_type == DeviceType::Cpu,
        problem: (!fits).then(|| "the adapter is below WebGPU's default limits; use cpu".into()),
        limits: Limits {
            buffer_bytes: limits.max_buffer_size,
            binding_bytes: limits.max_storage_buffer_binding_size.min(MOST_BINDING_BYTES),
            groups: limits.max_compute_workgroups_per_dimension as usize,
        },
    }
}

pub(crate) fn connect(info: &Info) -> Result<Box<dyn Driver>> {
    let adapter = &adapters()[info.index];
    let wanted = wgpu::DeviceDescriptor { required_limits: required_limits(adapter), ..Default::default() };
    let (device, queue) = block_on(adapter.request_device(&wanted))
        .map_err(|error| Error::failed("opening a device", error))?;
    Ok(Box::new(WebGpu(Arc::new(Queue::new(device, queue, info.software)?))))
}

struct WebGpu(Arc<Queue>);

impl Driver for WebGpu {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        self.allocate_in_segments(bytes, bytes)
    }

    fn allocate_in_segments(&self, bytes: usize, segment_bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Segments::allocate(&self.0, bytes, segment_bytes)?))
    }

    fn build(&self, source: &Source) -> Result<Box<dyn Program>> {
        Ok(Box::new(Pipeline::build(&self.0, source)?))
    }

    fn finish_queue(&self, _: QueueHandle) -> Result<()> {
        self.0.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handle::driver::{Launch, OWN_QUEUE};

    /// A device of its own, since the tests ruin it.
    fn private_queue() -> Option<Arc<Queue>> {
        let Some(adapter) = adapters().first() else {
            let required = std::env::var("TRUESUM_REQUIRE_DEVICES").unwrap_or_default().contains("webgpu");
            assert!(!required, "TRUESUM_REQUIRE_DEVICES names webgpu, but there is no adapter");
            std::io::Write::write_all(&mut std::io::stderr(), b"SKIPPED webgpu: no adapter\n").unwrap();
            return None;
        };
        let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
        Some(Arc::new(Queue::new(device, queue, false).unwrap()))
    }

    #[test]
    fn every_call_on_a_lost_device_is_an_error() {
        let Some(queue) = private_queue() else { return };
        let driver = WebGpu(queue.clone());
        let text = "@compute @workgroup_size(1) fn idle() {}";
        let source =
            Source { entry: "idle", files: vec![crate::File { name: "idle", text }], defines: vec![] };
        let (memory, program) = (driver.allocate(512).unwrap(), driver.build(&source).unwrap());
        queue.device.destroy();
        let outcomes = [
            memory.read(0, &mut [0; 4]),
            memory.write(0, &[0; 4]),
            memory.zero(4),
            // SAFETY: the kernel has no parameters and touches nothing.
            unsafe { program.launch(Launch { grid: [1, 1], queue: OWN_QUEUE, overlaps: false }, &[]) },
            driver.finish_all(),
            driver.allocate(512).map(drop),
            driver.build(&source).map(drop),
        ];
        for outcome in outcomes {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains("the device was lost"), "{message}");
        }
    }

    #[test]
    fn a_refused_allocation_is_an_error_and_leaves_the_device_usable() {
        let Some(driver) = private_queue().map(WebGpu) else { return };
        assert!(matches!(driver.allocate(1 << 32), Err(Error::OutOfMemory { .. })));
        driver.allocate(512).unwrap().write(0, &[1; 4]).unwrap();
    }

    #[test]
    fn bytes_cross_segments_at_any_alignment() {
        let Some(driver) = private_queue().map(WebGpu) else { return };
        let (memory, mut expected) = (driver.allocate_in_segments(2048, 512).unwrap(), [0u8; 2048]);
        for (fill, (offset, len)) in
            [(0, 2048), (1, 1), (3, 2), (510, 5), (7, 1500), (2047, 1)].iter().enumerate()
        {
            let bytes: Vec<u8> = (0..*len).map(|at| (at * 7 + fill) as u8).collect();
            memory.write(*offset, &bytes).unwrap();
            expected[*offset..][..*len].copy_from_slice(&bytes);
            let mut actual = [0u8; 2047];
            memory.read(1, &mut actual).unwrap();
            assert_eq!(actual, expected[1..]);
        }
    }
}
