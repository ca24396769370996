//! The yardstick: an ordinary sum, with no care for rounding, at the speed of reading its bytes.

use std::hint::black_box;

use anyhow::{Context, Result};
use rayon::prelude::*;
use truesum::driver::{Api, Arg, Buffer, Gpu, Source, Window, kernel_file};
use truesum::{Array, DType, Device};

pub enum Plain {
    Cpu(rayon::ThreadPool),
    Gpu { gpu: Gpu, source: Source, totals: Buffer },
}

impl Plain {
    pub fn new(device: &Device) -> Result<Plain> {
        Ok(match device {
            Device::Cpu(cpu) => {
                Plain::Cpu(rayon::ThreadPoolBuilder::new().num_threads(cpu.threads_in_use()?).build()?)
            }
            Device::Gpu(gpu) => Plain::Gpu {
                source: Source {
                    entry: "plain_sum",
                    files: vec![match gpu.info().api {
                        Api::WebGpu => kernel_file!("plain_sum.wgsl"),
                        _ => kernel_file!("plain_sum.cl"),
                    }],
                    defines: Vec::new(),
                },
                totals: gpu.allocate(4 * 32 * gpu.info().compute_units)?,
                gpu: gpu.clone(),
            },
            _ => anyhow::bail!("there is no plain sum for {device}"),
        })
    }

    /// Sums the first `bytes` of an array, which are a multiple of 16 KiB. A GPU's groups leave their totals
    /// unjoined, which favours the yardstick.
    pub fn sum(&self, array: &Array, bytes: usize) -> Result<()> {
        match self {
            Plain::Cpu(pool) => {
                let bytes = &array.as_bytes().context("the data is not on the host")?[..bytes];
                let chunks = bytes
                    .par_chunks(bytes.len().div_ceil(8 * pool.current_num_threads()).next_multiple_of(512));
                let level = fearless_simd::Level::new();
                let total: f64 = pool.install(|| match array.dtype().part() {
                    DType::F64 => chunks
                        .map(|chunk| fearless_simd::dispatch!(level, _simd => in_lanes::<f64, 32>(chunk)))
                        .sum(),
                    _ => chunks
                        .map(|chunk| fearless_simd::dispatch!(level, _simd => in_lanes::<f32, 64>(chunk)))
                        .sum(),
                });
                black_box(total);
            }
            Plain::Gpu { gpu, source, totals } if gpu.info().api == Api::WebGpu => {
                let buffer = array.as_buffer().context("the data is not on the device")?;
                let most = 1 << gpu.limits().binding_bytes.ilog2();
                for start in (0..bytes).step_by(most) {
                    let values = Window { buffer, start, end: bytes.min(start + most), written: false };
                    let job = [(values.end - start) as u32 / 16, totals.len() as u32 / 4];
                    let job = bytemuck::bytes_of(&job);
                    let buffers = [Arg::Window(values), Arg::Buffer(totals)];
                    // SAFETY: as below.
                    unsafe { gpu.kernel(source)?.launch(totals.len() / 4, job, &buffers) }?;
                }
                gpu.finish()?;
            }
            Plain::Gpu { gpu, source, totals } => {
                let values = Arg::Buffer(array.as_buffer().context("the data is not on the device")?);
                let [vectors, groups] = [bytes / 16, totals.len() / 4].map(usize::to_le_bytes);
                let args = [values, Arg::Value(&vectors), Arg::Value(&groups), Arg::Buffer(totals)];
                // SAFETY: these are the kernel's parameters; it reads whole blocks of 16 KiB, and writes one
                // total for each group.
                unsafe { gpu.kernel(source)?.launch_grid([totals.len() / 4, 1], &args) }?;
                gpu.finish()?;
            }
        }
        Ok(())
    }
}

/// Enough independent sums that the compiler uses several whole vectors.
#[inline(always)]
fn in_lanes<T: bytemuck::Pod + std::ops::AddAssign + Into<f64>, const LANES: usize>(bytes: &[u8]) -> f64 {
    let mut sums = [T::zeroed(); LANES];
    for block in bytemuck::cast_slice::<u8, T>(bytes).as_chunks::<LANES>().0 {
        sums.iter_mut().zip(block).for_each(|(sum, &x)| *sum += x);
    }
    sums.into_iter().map(Into::into).sum()
}
