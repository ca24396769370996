//! From RF to IQ: a mixer, then a Butterworth filter run both ways. The twin is `kernels/demodulate.cl`.

use std::f64::consts::{PI, TAU};

use bytemuck::{Pod, Zeroable};
use truesum::driver::Gpu;
use truesum::{Array, Cpu, DType, Device, Result, View, refuse};
use truesum_simd::{Level, Threads, vectorized, with_default_float_mode};

use super::kernels::{EXTENSION, Kernel, Strided, brought, canonical, device_for};
use super::probe::Probe;
use crate::cpu::{decode, with_bytes};
use crate::gpu::buffer_of;

/// Real RF, as (frame, sample, element), to complex64 IQ of the same shape and where the RF is. There may be no axis of
/// frames, or one of transmits after it. It runs on `device`, or else where the RF is.
pub fn demodulate<'v>(rf: impl Into<View<'v>>, probe: &Probe, device: Option<&Device>) -> Result<Array> {
    let rf = rf.into();
    let (home, dtype) = (rf.device(), rf.dtype());
    let device = device_for(device, &home)?;
    probe.check()?;
    let [samples, _] = probe.check_shape(rf.shape())?;
    if dtype.is_complex() || dtype == DType::Bool {
        refuse!(Type, "RF is real, and this is {dtype}; complex data is IQ, which needs no demodulation");
    } else if rf.shape().len() > 4 {
        refuse!(Invalid, "the shape {:?} has more axes than (frame, transmit, sample, element)", rf.shape());
    }
    let filter = with_default_float_mode(|| Filter::new(probe))?;
    let mut iq = Array::allocate(DType::C64, rf.shape(), &device)?;
    if !rf.is_empty() {
        let (carrier, copy) = (with_default_float_mode(|| carrier(probe, samples))?, brought(&rf, &device)?);
        let rf = copy.as_ref().map_or(rf, Array::view).with_rank(4);
        match device.gpu() {
            Some(gpu) => on_gpu(gpu, &filter, &carrier, &rf, &iq)?,
            None => on_cpu(&device.host(), &filter, &carrier, &rf, iq.elements_mut())?,
        }
    }
    iq.into_device(&home)
}

/// `2 exp(-2 pi i fc t)` at each sample.
fn carrier(probe: &Probe, samples: usize) -> Result<Vec<[f64; 2]>> {
    let mut carrier = truesum_exact::try_filled([0.0; 2], samples)?;
    for (sample, value) in carrier.iter_mut().enumerate() {
        let turns = probe.fc * (probe.t0 + sample as f64 / probe.fs);
        let (sine, cosine) = libm::sincos(TAU * (turns - turns.round()));
        *value = [2.0 * cosine, -2.0 * sine];
    }
    Ok(carrier)
}

/// A section of the first order and two of the second, which stay accurate in a narrow band where one of the fifth
/// does not. Each has its gain, then its feedback from one and from two samples before.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Filter([[f64; 3]; 3]);

type State = [f64; 5];

impl Filter {
    /// The bilinear transform of `1 / ((s + 1) (s^2 + 2 cos(36) s + 1) (s^2 + 2 cos(72) s + 1))`.
    fn new(probe: &Probe) -> Result<Filter> {
        let Some(bandwidth) = probe.bandwidth else {
            refuse!(Invalid, "demodulation needs the probe's bandwidth, as a percentage of fc");
        };
        if probe.modulation() != probe.fc {
            refuse!(Invalid, "RF is demodulated by fc; modulation_frequency is only for recorded IQ");
        }
        let band = probe.fc * bandwidth / 100.0;
        if band >= probe.fs {
            refuse!(
                Invalid,
                "a bandwidth of {bandwidth}% is {band:e} Hz, and must be below fs, {:e}",
                probe.fs
            );
        }
        let k = libm::tan(PI * band / (2.0 * probe.fs));
        let second = |angle: f64| {
            let damping = 2.0 * libm::cos(angle) * k;
            [k * k, 2.0 * (1.0 - k * k), damping - 1.0 - k * k].map(|term| term / (1.0 + damping + k * k))
        };
        Ok(Filter([[k / (1.0 + k), (1.0 - k) / (1.0 + k), 0.0], second(PI / 5.0), second(2.0 * PI / 5.0)]))
    }

    /// The state after an input that has always been `x`, which each section passes unchanged.
    #[inline(always)]
    fn settled(&self, x: f64) -> State {
        let [a, b, c] = self.0;
        [(1.0 - a[0]) * x, (1.0 - b[0]) * x, (b[0] + b[2]) * x, (1.0 - c[0]) * x, (c[0] + c[2]) * x]
    }

    #[inline(always)]
    fn step(&self, state: &mut State, x: f64) -> f64 {
        let [gain, last, _] = self.0[0];
        let mut y = gain * x + state[0];
        state[0] = last.mul_add(y, gain * x);
        for section in 1..3 {
            let [gain, last, earlier] = self.0[section];
            let fed = gain * y;
            y = fed + state[2 * section - 1];
            state[2 * section - 1] = last.mul_add(y, fed.mul_add(2.0, state[2 * section]));
            state[2 * section] = earlier.mul_add(y, fed);
        }
        y
    }

    /// Takes one sample of every line through the filter, in place.
    #[inline(always)]
    fn step_all(&self, [a, b, c, d, e]: [&mut [f64]; 5], row: &mut [f64], is_first: bool) {
        for (((((x, a), b), c), d), e) in row.iter_mut().zip(a).zip(b).zip(c).zip(d).zip(e) {
            let mut state = if is_first { self.settled(*x) } else { [*a, *b, *c, *d, *e] };
            *x = self.step(&mut state, *x);
            [*a, *b, *c, *d, *e] = state;
        }
    }
}

fn on_cpu(cpu: &Cpu, filter: &Filter, carrier: &[[f64; 2]], rf: &View<'_>, iq: &mut [f32]) -> Result<()> {
    let (threads, level) = (Threads::for_work(cpu, rf.len().saturating_mul(32))?, cpu.level()?);
    let (transmits, len) = (rf.shape()[1], 2 * carrier.len() * rf.shape()[3]);
    let done = threads.map(iq.chunks_mut(len).enumerate(), |(at, iq)| {
        threads.check_interrupt()?;
        let (frame, transmit) = (at / transmits, at % transmits);
        let rf = rf.slice(0, frame..frame + 1)?.slice(1, transmit..transmit + 1)?;
        with_bytes(&rf, |bytes| filter_lines(level, filter, carrier, (rf.dtype(), bytes), iq))
    });
    done.into_iter().collect()
}

/// The lines of one transmit: each element's I and Q. Each end is extended by its reflection through the end's own
/// value, and each pass starts settled. What goes from one pass to the other is rounded to f32, and kept in `iq`.
fn filter_lines(
    level: Level,
    filter: &Filter,
    carrier: &[[f64; 2]],
    (dtype, rf): (DType, &[u8]),
    iq: &mut [f32],
) {
    let (samples, lines) = (carrier.len(), iq.len() / carrier.len());
    let (extension, row_bytes, mut values) =
        (EXTENSION.min(samples - 1), rf.len() / samples, vec![0.0; lines / 2]);
    let mut mix = |sample: usize, row: &mut [f64]| {
        decode(dtype, &rf[sample * row_bytes..][..row_bytes], &mut values);
        for (pair, value) in row.as_chunks_mut().0.iter_mut().zip(&values) {
            *pair = carrier[sample].map(|part| part * value);
        }
    };
    let [mut row, mut end, mut states @ ..] = [(); 7].map(|()| vec![0.0; lines]);
    let mut step = |row: &mut [f64], is_first: bool| {
        vectorized!(level, filter.step_all(states.each_mut().map(Vec::as_mut_slice), row, is_first));
    };
    let reflect =
        |row: &mut [f64], end: &[f64]| row.iter_mut().zip(end).for_each(|(x, end)| *x = 2.0 * end - *x);
    let keep =
        |row: &[f64], to: &mut [f32]| to.iter_mut().zip(row).for_each(|(to, &x)| *to = canonical(x as f32));
    let mut tail = vec![0.0; extension * lines];

    mix(0, &mut end);
    for sample in (1..=extension).rev() {
        mix(sample, &mut row);
        reflect(&mut row, &end);
        step(&mut row, sample == extension);
    }
    mix(samples - 1, &mut end);
    for (at, to) in iq.chunks_mut(lines).chain(tail.chunks_mut(lines)).enumerate() {
        mix(at.min(2 * (samples - 1) - at), &mut row);
        if at >= samples {
            reflect(&mut row, &end);
        }
        step(&mut row, false);
        keep(&row, to);
    }
    for (at, kept) in iq.chunks_mut(lines).chain(tail.chunks_mut(lines)).rev().enumerate() {
        row.iter_mut().zip(&*kept).for_each(|(x, &kept)| *x = kept.into());
        step(&mut row, at == 0);
        keep(&row, kept);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    rf: Strided,
    filter: Filter,
    /// The transmits, samples and elements.
    shape: [usize; 3],
}

fn on_gpu(gpu: &Gpu, filter: &Filter, carrier: &[[f64; 2]], rf: &View<'_>, iq: &Array) -> Result<()> {
    let ((strided, from), table) = (Strided::of(rf), gpu.upload(bytemuck::cast_slice(carrier))?);
    let job = Job { rf: strided, filter: *filter, shape: std::array::from_fn(|axis| rf.shape()[axis + 1]) };
    let lines = 2 * rf.len() / carrier.len();
    // SAFETY: `iq` has the shape of `rf`, and the table has an entry for each sample.
    unsafe { Kernel::Demodulate(rf.dtype()).launch(gpu, lines, &job, &[from, &table, buffer_of(iq)]) }?;
    Ok(gpu.finish()?)
}
