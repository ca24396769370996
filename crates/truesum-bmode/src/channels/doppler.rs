//! Power and velocity along the frames. The twin is `kernels/doppler.cl`.
//!
//! A tile of pixels is written, less its polynomials, as three planes (frame, pixel): re, im and -re. The power and each
//! part of the correlation are then one exact sum over two of the planes.

use std::f64::consts::{FRAC_PI_2, PI};

use bytemuck::{Pod, Zeroable};
use truesum::driver::Gpu;
use truesum::{Array, Cpu, DType, Device, Op, Reduction, Result, View, refuse};
use truesum_simd::{Threads, vectorized, with_default_float_mode};

use super::kernels::{Kernel, MOST_DEGREE, Strided, brought, canonical, device_for};
use super::probe::Probe;
use crate::cpu::{decode, with_bytes};
use crate::gpu::buffer_of;

/// The values in a tile: on the CPU one thread's, which stays in cache.
const CPU_TILE: usize = 1 << 15;
const GPU_TILE: usize = 1 << 21;

/// The result of [`doppler`]: two arrays of f32, (depth, lateral), where the images are.
#[derive(Debug)]
#[non_exhaustive]
pub struct Flow {
    /// The mean of `|x|^2`.
    pub power: Array,
    /// In m/s, and positive toward the probe.
    pub velocity: Array,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ensemble {
    frames: usize,
    /// The polynomials that are removed.
    terms: usize,
    velocity_a_radian: f64,
}

/// The flow in complex images (frame, depth, lateral). With a `wall`, each pixel's polynomial of that degree is removed
/// first. It runs on `device`, or else where the images are.
pub fn doppler<'v>(
    images: impl Into<View<'v>>,
    probe: &Probe,
    wall: Option<usize>,
    device: Option<&Device>,
) -> Result<Flow> {
    let images = images.into();
    let (home, dtype) = (images.device(), images.dtype());
    let device = device_for(device, &home)?;
    let &[frames, rows, columns] = images.shape() else {
        refuse!(
            Invalid,
            "Doppler takes images as (frame, depth, lateral), not the shape {:?}",
            images.shape()
        );
    };
    probe.check()?;
    let velocity_a_radian = with_default_float_mode(|| probe.nyquist_velocity().map(|most| most / PI))?;
    match wall {
        _ if !dtype.is_complex() => refuse!(Type, "Doppler needs the phase of complex images, not {dtype}"),
        _ if frames < 2 => refuse!(Invalid, "Doppler needs at least two frames, not {frames}"),
        Some(degree) if degree > MOST_DEGREE => {
            refuse!(Invalid, "a wall filter's degree is at most {MOST_DEGREE}, not {degree}")
        }
        // With one frame fewer, what is left alternates in sign whatever the flow, and reads as the Nyquist velocity.
        Some(degree) if degree + 3 > frames => {
            refuse!(
                Invalid,
                "a wall filter of degree {degree} leaves nothing of {frames} frames to find a speed in; it needs {}",
                degree + 3
            )
        }
        _ => {}
    }
    let ensemble = Ensemble { frames, terms: wall.map_or(0, |degree| degree + 1), velocity_a_radian };
    let map = || Array::allocate(DType::F32, &[rows, columns], &device);
    let mut flow = Flow { power: map()?, velocity: map()? };
    if !images.is_empty() {
        let basis = with_default_float_mode(|| polynomials(frames, ensemble.terms))?;
        let copy = brought(&images, &device)?;
        let images = copy.as_ref().map_or(images, Array::view);
        match device.gpu() {
            Some(gpu) => on_gpu(gpu, ensemble, &basis, &images, &flow)?,
            None => on_cpu(&device.host(), ensemble, &basis, &images, &mut flow)?,
        }
    }
    Ok(Flow { power: flow.power.into_device(&home)?, velocity: flow.velocity.into_device(&home)? })
}

/// Orthonormal polynomials over the frames, as (degree, frame). Each is the last times the time, less its share of all
/// before it. That is taken off twice, the second time for the rounding of the first.
fn polynomials(frames: usize, terms: usize) -> Result<Vec<f64>> {
    let mut basis = truesum_exact::try_filled(1.0, terms.saturating_mul(frames))?;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for degree in 0..terms {
        let (earlier, own) = basis[..(degree + 1) * frames].split_at_mut(degree * frames);
        for (frame, (own, last)) in
            own.iter_mut().zip(earlier.rchunks(frames).next().unwrap_or(&[])).enumerate()
        {
            *own = last * (frame as f64 - (frames - 1) as f64 / 2.0);
        }
        for other in earlier.chunks(frames).chain(earlier.chunks(frames)) {
            let share = dot(own, other);
            own.iter_mut().zip(other).for_each(|(own, other)| *own -= share * other);
        }
        let norm = dot(own, own).sqrt();
        own.iter_mut().for_each(|own| *own /= norm);
    }
    Ok(basis)
}

/// Runs of pixels in order, of about so many values: whole rows, or parts of one.
fn tiles<'v>(images: &View<'v>, values: usize) -> impl Iterator<Item = View<'v>> {
    let [frames, rows, columns] = std::array::from_fn(|axis| images.shape()[axis]);
    let pixels = (values / frames).max(1);
    let height = (pixels / columns).max(1);
    (0..rows).step_by(height).flat_map(move |row| {
        (0..columns).step_by(pixels).map(move |column| {
            let band = images.slice(1, row..rows.min(row + height));
            band.and_then(|band| band.slice(2, column..columns.min(column + pixels)))
                .expect("it is within them")
        })
    })
}

/// The sum of `|x|^2`, and the real and the imaginary part of that of `conj(x[n]) x[n + 1]`.
fn sums(planes: &View<'_>, device: Device) -> Result<[Array; 3]> {
    let (frames, pair) = (planes.shape()[1], planes.slice(0, 0..2)?);
    let sum = |op| Reduction::new(op).axes(&[0, 1]).dtype(DType::F64).device(device.clone());
    let (earlier, later) = (pair.slice(1, 0..frames - 1)?, planes.slice(1, 1..frames)?);
    let part = |first: usize| sum(Op::Dot).with(later.slice(0, first..first + 2)?).run(&earlier);
    Ok([sum(Op::SumSquares).run(&pair)?, part(0)?, part(1)?])
}

/// The angle of a complex number, and zero for zero. Two halvings bring the tangent below 0.2, where the first term
/// that the series leaves out is below 4e-13 of it.
#[inline(always)]
fn angle(re: f64, im: f64) -> f64 {
    let is_steep = im.abs() > re.abs();
    let mut tangent = if is_steep { re.abs() / im.abs() } else { im.abs() / re.abs() };
    for _ in 0..2 {
        tangent /= 1.0 + tangent.mul_add(tangent, 1.0).sqrt();
    }
    let series =
        (0..8).rev().fold(0f64, |sum, n| sum.mul_add(-(tangent * tangent), 1.0 / f64::from(2 * n + 1)));
    let acute = if is_steep { FRAC_PI_2 - 4.0 * tangent * series } else { 4.0 * tangent * series };
    let size = if re < 0.0 { PI - acute } else { acute };
    match (re, im) {
        (0.0, 0.0) => 0.0,
        _ if im < 0.0 => -size,
        _ => size,
    }
}

/// `values` is (frame, pixel), and what is left of it goes to `planes`.
#[inline(always)]
fn residuals(values: &mut [f64], basis: &[f64], frames: usize, planes: &mut [f32]) {
    let (len, lines) = (values.len() / 2, values.len() / frames);
    let mut shares = vec![0.0; lines];
    for polynomial in basis.chunks(frames) {
        shares.fill(0.0);
        for (frame, weight) in values.chunks(lines).zip(polynomial) {
            shares.iter_mut().zip(frame).for_each(|(share, x)| *share = x.mul_add(*weight, *share));
        }
        for (frame, weight) in values.chunks_mut(lines).zip(polynomial) {
            frame.iter_mut().zip(&shares).for_each(|(x, share)| *x = (-share).mul_add(*weight, *x));
        }
    }
    for (plane, to) in planes.chunks_mut(len).enumerate() {
        let (part, sign) = (plane % 2, if plane == 2 { -1.0 } else { 1.0 });
        to.iter_mut().zip(values.as_chunks::<2>().0).for_each(|(to, x)| *to = sign * x[part] as f32);
    }
}

fn on_cpu(cpu: &Cpu, ensemble: Ensemble, basis: &[f64], images: &View<'_>, flow: &mut Flow) -> Result<()> {
    let (threads, level) = (Threads::for_work(cpu, images.len().saturating_mul(16))?, cpu.level()?);
    let (frames, mut maps) =
        (ensemble.frames, [&mut flow.power, &mut flow.velocity].map(Array::elements_mut::<f32>));
    let tasks = tiles(images, CPU_TILE).map(|tile| {
        (maps.each_mut().map(|map| map.split_off_mut(..tile.len() / frames).unwrap_or_default()), tile)
    });
    let done = threads.map(tasks, |([power, velocity], tile)| {
        threads.check_interrupt()?;
        let mut values = truesum_exact::try_filled(0.0, 2 * tile.len())?;
        for (frame, values) in values.chunks_mut(2 * power.len()).enumerate() {
            with_bytes(&tile.slice(0, frame..frame + 1)?, |bytes| {
                decode(tile.dtype().part(), bytes, values)
            })?;
        }
        let mut planes = Array::zeros(DType::F32, &[3, frames, power.len()])?;
        vectorized!(level, residuals(&mut values, basis, frames, planes.elements_mut()));
        let sums = sums(&planes.view(), cpu.threads(1).into())?;
        let [energy, re, im] = [sums[0].as_slice::<f64>()?, sums[1].as_slice()?, sums[2].as_slice()?];
        power
            .iter_mut()
            .zip(energy)
            .for_each(|(power, sum)| *power = canonical((sum / frames as f64) as f32));
        vectorized!(level, {
            for ((velocity, &re), &im) in velocity.iter_mut().zip(re).zip(im) {
                *velocity = canonical((angle(re, im) * ensemble.velocity_a_radian) as f32);
            }
        });
        Ok(())
    });
    done.into_iter().collect()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    tile: Strided,
    ensemble: Ensemble,
    columns: usize,
    first_pixel: usize,
}

fn on_gpu(gpu: &Gpu, ensemble: Ensemble, basis: &[f64], images: &View<'_>, flow: &Flow) -> Result<()> {
    let (device, table, mut first_pixel) = (images.device(), gpu.upload(bytemuck::cast_slice(basis))?, 0);
    for tile in tiles(images, GPU_TILE) {
        let (pixels, (strided, from)) = (tile.len() / ensemble.frames, Strided::of(&tile));
        let job = Job { tile: strided, ensemble, columns: tile.shape()[2], first_pixel };
        let planes = Array::allocate(DType::F32, &[3, ensemble.frames, pixels], &device)?;
        // SAFETY: the planes have a place for each of the tile's values, and the table one for each term and frame.
        unsafe {
            Kernel::Residuals(tile.dtype()).launch(gpu, 2 * pixels, &job, &[from, &table, buffer_of(&planes)])
        }?;
        let [energy, re, im] = sums(&planes.view(), device.clone())?;
        let buffers = [&energy, &re, &im, &flow.power, &flow.velocity].map(buffer_of);
        // SAFETY: each sum has the tile's pixels, which are the maps' from `first_pixel` on.
        unsafe { Kernel::Flow.launch(gpu, pixels, &job, &buffers) }?;
        first_pixel += pixels;
    }
    Ok(gpu.finish()?)
}
