//! The envelope of RF: the modulus of each line's analytic signal.

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;
use truesum::{Array, Cpu, DType, Device, Result, View};
use truesum_simd::Threads;

use crate::cpu::decode;

/// The samples in one thread's task, if lines are that short.
const TASK: usize = 1 << 15;

/// A sample that is not finite counts as zero for its neighbours, and stays as it is.
pub fn envelope(cpu: &Cpu, echoes: &View<'_>, dtype: DType) -> Result<Array> {
    let (lines, depth) = (echoes.move_axis(1, 2)?.to_device(&Device::CPU)?, echoes.shape()[1]);
    let mut planner = FftPlanner::new();
    let (forward, inverse) = (planner.plan_fft_forward(depth), planner.plan_fft_inverse(depth));
    let (mut envelope, task) =
        (Array::allocate(dtype, lines.shape(), &Device::CPU)?, (TASK / depth).max(1) * depth);
    let inputs = lines.as_bytes().unwrap_or_default().chunks(task * lines.dtype().size());
    let tasks = inputs.zip(envelope.elements_mut::<u8>().chunks_mut(task * dtype.size()));
    Threads::for_work(cpu, 64 * lines.len())?.map(tasks, |(input, output)| {
        let mut samples = vec![0f64; output.len() / dtype.size()];
        decode(lines.dtype(), input, &mut samples);
        let mut signal: Vec<_> =
            samples.iter().map(|&x| Complex64::from(if x.is_finite() { x } else { 0.0 })).collect();
        forward.process(&mut signal);
        for (frequency, term) in (0..depth).cycle().zip(&mut signal) {
            // Zero and the highest frequency are their own mirror images.
            let weight = if 2 * frequency % depth == 0 {
                1.0
            } else if 2 * frequency < depth {
                2.0
            } else {
                0.0
            };
            *term *= weight / depth as f64;
        }
        inverse.process(&mut signal);
        for ((x, z), bytes) in samples.iter().zip(&signal).zip(output.chunks_exact_mut(dtype.size())) {
            let modulus = if x.is_finite() { z.norm() } else { *x };
            match dtype {
                DType::F64 => bytes.copy_from_slice(&modulus.to_le_bytes()),
                _ => bytes.copy_from_slice(&(modulus as f32).to_le_bytes()),
            }
        }
    });
    envelope.view().move_axis(2, 1)?.to_device(&Device::CPU)
}
