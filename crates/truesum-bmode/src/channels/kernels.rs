//! The kernels for channel data, and what their launches share. The other side is `kernels/channels.h`.

use bytemuck::Pod;
use truesum::driver::{Api, Arg, BLOCK_SIZE, Buffer, Gpu, Source, kernel_file};
use truesum::{Array, DType, Device, Result, View, refuse};

use crate::gpu::{echo_defines, is_aligned};

/// The highest degree of a wall filter.
pub const MOST_DEGREE: usize = 15;
/// The samples that extend each end of a line for its filter, as in SciPy's `filtfilt`.
pub const EXTENSION: usize = 18;

#[derive(Clone, Copy)]
pub enum Kernel {
    Demodulate(DType),
    Gather(DType),
    /// For groups of so many frames.
    DelayAndSum(usize),
    Residuals(DType),
    Flow,
}

impl Kernel {
    fn source(self) -> Source {
        let (entry, file, input) = match self {
            Kernel::Demodulate(input) => ("demodulate", kernel_file!("demodulate.cl"), input),
            Kernel::Gather(input) => ("gather", kernel_file!("gather.cl"), input),
            Kernel::DelayAndSum(_) => ("delay_and_sum", kernel_file!("beamform.cl"), DType::C64),
            Kernel::Residuals(input) => ("residuals", kernel_file!("doppler.cl"), input),
            Kernel::Flow => ("flow", kernel_file!("doppler.cl"), DType::C64),
        };
        let width = if let Kernel::DelayAndSum(width) = self { width } else { 0 };
        let sizes =
            [("REAL_SIZE", 8), ("WIDTH", width), ("MOST_DEGREE", MOST_DEGREE), ("EXTENSION", EXTENSION)];
        let mut defines = echo_defines(input);
        defines.extend(sizes.map(|(name, size)| (name, size as i64)));
        let headers = [kernel_file!("real.h"), kernel_file!("echo.h"), kernel_file!("channels.h")];
        Source { entry, files: [&[truesum_math::C_HEADER], &headers[..], &[file]].concat(), defines }
    }

    /// Queues one thread for each of `count` items.
    ///
    /// # Safety
    /// `job` and `buffers` must be the kernel's own, and cover all the items.
    pub unsafe fn launch(self, gpu: &Gpu, count: usize, job: &impl Pod, buffers: &[&Buffer]) -> Result<()> {
        let (kernel, most) = (gpu.kernel(&self.source())?, gpu.limits().groups.saturating_mul(BLOCK_SIZE));
        for first in (0..count).step_by(most) {
            truesum_simd::check_interrupt()?;
            let span = [first, count];
            let mut args = vec![Arg::Value(bytemuck::bytes_of(&span)), Arg::Value(bytemuck::bytes_of(job))];
            args.extend(buffers.iter().map(|buffer| Arg::Buffer(buffer)));
            // SAFETY: the caller's promise, and threads past `count` return at once.
            unsafe { kernel.launch_grid([most.min(count - first).div_ceil(BLOCK_SIZE), 1], &args) }?;
        }
        Ok(())
    }
}

/// Variants that between them use every kernel, for checking that they compile.
pub fn sources() -> Vec<Source> {
    use Kernel::*;
    [Demodulate(DType::I16), DelayAndSum(16), Gather(DType::C128), Residuals(DType::C64)]
        .map(Kernel::source)
        .into()
}

/// Where a call runs: on the device that was chosen, or else where its data is.
pub fn device_for(chosen: Option<&Device>, home: &Device) -> Result<Device> {
    let device = chosen.unwrap_or(home);
    if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
        refuse!(
            Unsupported,
            "channel data needs f64 arithmetic, which {device} lacks; use cpu, cuda or opencl"
        );
    }
    Ok(device.clone())
}

/// A copy of `view` on `device`, unless that can read it where it is.
pub fn brought(view: &View<'_>, device: &Device) -> Result<Option<Array>> {
    let is_there = view.device().gpu() == device.gpu() && (device.gpu().is_none() || is_aligned(view));
    (!is_there).then(|| view.to_device(device)).transpose()
}

/// An array of four axes in a buffer, in bytes.
#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Strided {
    offset: usize,
    strides: [isize; 4],
}

impl Strided {
    /// Axes of one element are put before the view's own.
    pub fn of<'v>(view: &View<'v>) -> (Strided, &'v Buffer) {
        let ((buffer, offset), view) = (view.as_buffer().expect("it was brought there"), view.with_rank(4));
        (Strided { offset, strides: std::array::from_fn(|axis| view.strides()[axis]) }, buffer)
    }
}

/// Processors differ in the NaN that an operation gives, so results hold only this one.
#[inline(always)]
pub fn canonical(x: f32) -> f32 {
    if x.is_nan() { f32::from_bits(0x7fc0_0000) } else { x }
}
