//! What one element adds to one pixel: the definition. The twin is `kernels/beamform.cl`.
//!
//! Paths are thousands of radians long, so they are in f64. What is left of them for a sample is in f32.

use bytemuck::{Pod, Zeroable};
use truesum_math::ROUNDER;

use crate::channels::probe::Probe;
use crate::channels::wave::distance;

/// The row of a tap that does not count.
pub const NO_ROW: u32 = u32::MAX;

/// How the elements listen.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Receiver {
    samples_a_metre: f64,
    sample_at_zero: f64,
    last_sample: f64,
    half_turns_a_metre: f64,
    twice_f_number: f64,
}

/// The IQ at `row + fraction`, turned by `half_turns + rest` times pi.
#[derive(Clone, Copy)]
pub struct Tap {
    pub row: u32,
    pub fraction: f32,
    /// Only its last bit matters.
    pub half_turns: u32,
    /// At most a half in size.
    pub rest: f32,
}

/// A tap's place among samples that lie as (sample, element), or one past their end if it does not count.
#[inline(always)]
pub fn place(row: u32, element: u32, elements: u32) -> u32 {
    if row == NO_ROW { u32::MAX } else { row.wrapping_mul(elements).wrapping_add(element) }
}

/// Adds a tap to the sums of `PARTS / 2` frames. The products with cosines and with sines are summed apart, so that real
/// and imaginary parts go through the same instructions.
#[inline(always)]
pub fn add_tap<const PARTS: usize>(
    [before, after]: [&[f32; PARTS]; 2],
    [fraction, cosine, sine]: [f32; 3],
    by_cosine: &mut [f32; PARTS],
    by_sine: &mut [f32; PARTS],
) {
    for part in 0..PARTS {
        let value = (after[part] - before[part]).mul_add(fraction, before[part]);
        by_cosine[part] = value.mul_add(cosine, by_cosine[part]);
        by_sine[part] = value.mul_add(sine, by_sine[part]);
    }
}

/// The complex sums that those make.
#[inline(always)]
pub fn finished<const PARTS: usize>(by_cosine: &[f32; PARTS], by_sine: &[f32; PARTS]) -> [f32; PARTS] {
    let mut sums = *by_cosine;
    for part in 0..PARTS {
        sums[part] += if part % 2 == 0 { -by_sine[part ^ 1] } else { by_sine[part ^ 1] };
    }
    sums
}

impl Receiver {
    pub fn new(probe: &Probe, samples: usize, f_number: f64) -> Receiver {
        Receiver {
            samples_a_metre: probe.fs / probe.c,
            sample_at_zero: -probe.t0 * probe.fs,
            last_sample: (samples - 2) as f64,
            half_turns_a_metre: 2.0 * probe.modulation() / probe.c,
            twice_f_number: 2.0 * f_number,
        }
    }

    /// Whether a point is within an element's cone, about the way that it faces.
    #[inline(always)]
    pub fn sees(&self, [x, z]: [f64; 2], [own_x, own_z, sine, cosine]: [f64; 4]) -> bool {
        let (dx, dz) = (x - own_x, z - own_z);
        self.twice_f_number * dx.mul_add(cosine, -(dz * sine)).abs() <= dx.mul_add(sine, dz * cosine)
    }

    /// Whether the recording has ended before an echo comes by so long a path.
    pub fn has_ended(&self, path: f64) -> bool {
        path.mul_add(self.samples_a_metre, self.sample_at_zero) > self.last_sample
    }

    /// It has no branch and no conversion that saturates, so that loops of it become vectors.
    #[inline(always)]
    pub fn tap(&self, arrival: f64, point: [f64; 2], element: [f64; 4]) -> Tap {
        let path = arrival + distance(point[0] - element[0], point[1] - element[1]);
        let sample = path.mul_add(self.samples_a_metre, self.sample_at_zero);
        let counts = self.sees(point, element) & (sample >= 0.0) & (sample <= self.last_sample);
        let (whole, phase) = (sample.floor(), path * self.half_turns_a_metre);
        let shifted = phase + ROUNDER;
        let row = if counts { (whole + ROUNDER).to_bits() as u32 } else { NO_ROW };
        let (half_turns, rest) = (shifted.to_bits() as u32, (phase - (shifted - ROUNDER)) as f32);
        Tap { row, fraction: (sample - whole) as f32, half_turns, rest }
    }
}

/// The cosine and the sine of a tap's angle. The half turns give the sign, and the rest is at most pi/2, where the first
/// terms that Taylor's series leave out are below 7e-9 and 6e-8. It has no f64, so a loop of its own has twice the lanes.
#[inline(always)]
pub fn turned(half_turns: u32, rest: f32) -> [f32; 2] {
    let angle = rest * std::f32::consts::PI;
    let (square, mut cosine, mut sine) = (angle * angle, 1.0f32 / 479_001_600.0, -1.0f32 / 39_916_800.0);
    for coefficient in [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0] {
        cosine = cosine.mul_add(square, coefficient);
    }
    for coefficient in [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0] {
        sine = sine.mul_add(square, coefficient);
    }
    let sign = half_turns << 31;
    [f32::from_bits(cosine.to_bits() ^ sign), f32::from_bits((sine * angle).to_bits() ^ sign)]
}
