mod plain;

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, bail};
use plain::Plain;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde_json::{Value, json};
use truesum::{Array, DType, Device, Op, Reduction, View};

use crate::options::Common;
use crate::present;

/// Measure speed beside a plain, inexact sum of the same bytes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum bench
  truesum bench --device cuda --op var --dtype f16 --shapes")]
pub struct Bench {
    /// Only this device [default: every one that is not software]
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,

    /// The operation
    #[arg(long, value_parser = crate::reduce::operations(), ignore_case = true, default_value = "sum")]
    op: Op,

    /// The element types
    #[arg(long, value_name = "TYPES", value_delimiter = ',', default_value = "f32,f64")]
    dtype: Vec<DType>,

    /// The kinds of data
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "normal,wide")]
    data: Vec<Data>,

    /// Ten shapes of rows, columns and images, not only a flat array
    #[arg(long)]
    shapes: bool,

    /// The size of the data, a power of two [default: 256 on the CPU, 1024 on a GPU]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    mib: Option<u32>,

    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Data {
    /// Standard normal
    Normal,
    /// Normal, times powers of ten from 1e-30 to 1e30
    Wide,
}

/// Each timing is the median of this many runs, taken in turn with the plain sum's.
const RUNS: usize = 21;

fn shapes(len: usize) -> [(Vec<usize>, Vec<isize>); 10] {
    let side = 1 << (len.ilog2() / 2);
    let (images, photo) = ((len >> 20).max(1), side.min(2048) / 2);
    let channels = len / images / 4096;
    [
        (vec![len], vec![0]),
        (vec![len / side, side], vec![1]),
        (vec![len / side, side], vec![0]),
        (vec![len / 4, 4], vec![1]),
        (vec![len / 4, 4], vec![0]),
        (vec![4, len / 4], vec![0]),
        (vec![len / 64, 64], vec![1]),
        (vec![images, 64, 64, channels], vec![1, 2]),
        (vec![images, channels, 64, 64], vec![0, 2, 3]),
        (vec![len / 4 / photo / photo, photo, photo, 3], vec![1, 2]),
    ]
}

fn generate(data: Data, dtype: DType, len: usize) -> Result<Array> {
    const CHUNK: usize = 1 << 16;
    let (mut array, size) = (Array::zeros(dtype, &[len])?, dtype.part().size());
    let chunks = array.as_bytes_mut().unwrap_or_default().par_chunks_mut(CHUNK * size);
    chunks.enumerate().for_each(|(seed, chunk)| {
        let mut rng = rand::rngs::SmallRng::seed_from_u64(seed as u64);
        for element in chunk.chunks_exact_mut(size) {
            let normal: f64 = rng.sample(rand_distr::StandardNormal);
            let x = match data {
                Data::Normal => normal,
                Data::Wide => normal * 10f64.powf(rng.random_range(-30.0..30.0)),
            };
            let bits = match dtype.part() {
                DType::F16 => truesum::f16::from_f64(x).to_bits().into(),
                DType::BF16 => truesum::bf16::from_f64(x).to_bits().into(),
                DType::F32 => (x as f32).to_bits().into(),
                DType::F64 => x.to_bits(),
                _ => (16.0 * normal).abs() as u64,
            };
            element.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
    });
    Ok(array)
}

/// The median seconds of each of two jobs, after a run of each that is not timed.
fn time_in_turn(jobs: [&dyn Fn() -> Result<()>; 2]) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..=RUNS {
        for (job, samples) in jobs.iter().zip(&mut samples) {
            let start = Instant::now();
            job()?;
            samples.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(samples.map(|mut samples| *samples[1..].select_nth_unstable_by(RUNS / 2, f64::total_cmp).1))
}

impl Bench {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        if self.mib.is_some_and(|mib| !mib.is_power_of_two()) {
            bail!("--mib must be a power of two");
        }
        let devices = match &self.device {
            Some(name) => vec![self.common.device(name)?],
            None => {
                let real = Device::all().into_iter().filter(Device::is_hardware_gpu);
                [self.common.device("cpu")?].into_iter().chain(real).collect()
            }
        };
        let mut records = Vec::new();
        for device in &devices {
            for (&dtype, &data) in
                self.dtype.iter().flat_map(|dtype| self.data.iter().map(move |data| (dtype, data)))
            {
                self.measure(device, dtype, data, &mut records)?;
            }
        }
        Ok(present::records(out, records, self.common.json)?)
    }

    fn measure(&self, device: &Device, dtype: DType, data: Data, records: &mut Vec<Value>) -> Result<()> {
        let bytes = (self.mib.unwrap_or(if device.is_hardware_gpu() { 1024 } else { 256 }) as usize) << 20;
        let array = generate(data, dtype, bytes / dtype.size())?.into_device(device)?;
        let plain = Plain::new(device)?;
        for (shape, axes) in shapes(array.len()).into_iter().take(if self.shapes { 10 } else { 1 }) {
            let len = shape.iter().product();
            let view: View<'_> =
                array.view().as_strided(&[len], &[dtype.size() as isize], 0)?.reshape(&shape)?;
            let reduction = Reduction::new(self.op).axes(&axes).device(device.clone());
            let reduction = if self.op == Op::Dot { reduction.with(&view) } else { reduction };
            let seconds = time_in_turn([&|| Ok(reduction.run(&view).map(drop)?), &|| {
                plain.sum(&array, len * dtype.size())
            }])?;
            let [ours, theirs] =
                seconds.map(|seconds| ((len * dtype.size()) as f64 / seconds / 1e8).round() / 10.0);
            records.push(json!({
                "device": device.to_string(),
                "op": self.op.name(),
                "dtype": dtype.name(),
                "data": format!("{data:?}").to_lowercase(),
                "shape": shape,
                "axes": axes,
                "GB/s": ours,
                "plain GB/s": theirs,
                "ratio": (seconds[1] / seconds[0] * 100.0).round() / 100.0,
            }));
        }
        Ok(())
    }
}
