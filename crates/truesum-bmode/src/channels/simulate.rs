//! The echoes of point targets, for trying things without a recording.

use std::f64::consts::{LN_2, PI, TAU};
use std::ops::Range;

use truesum::{Array, DType, Result, refuse};

use super::probe::Probe;
use super::wave::{Wave, distance};

/// A pulse is cut off so many standard deviations from its middle.
const PULSE_REACH: f64 = 5.0;

/// A point that reflects sound.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// Its x and z in frame 0.
    pub position: [f64; 2],
    /// Along x and z, in m/s.
    pub velocity: [f64; 2],
}

impl Target {
    /// One that starts at this position, and keeps this velocity.
    pub const fn new(position: [f64; 2], velocity: [f64; 2]) -> Target {
        Target { position, velocity }
    }
}

/// What an element as wide as the pitch hears of a point that is `across` from it and `ahead` of it.
fn directivity(probe: &Probe, [across, ahead]: [f64; 2], distance: f64) -> f64 {
    let phase = PI * probe.pitch / probe.wavelength() * across / distance;
    match phase {
        _ if ahead <= 0.0 => 0.0,
        0.0 => 1.0,
        _ => libm::sin(phase) / phase * ahead / distance,
    }
}

/// Some frames of one transmit's RF, as f32 (frame, sample, element). Each target returns to each element a Gaussian
/// pulse, whose spectrum is the probe's bandwidth wide at half its height. Its amplitude is 1 straight ahead.
pub fn simulate(
    probe: &Probe,
    wave: &Wave,
    targets: &[Target],
    frames: Range<usize>,
    samples: usize,
) -> Result<Array> {
    let (elements, shape) = (probe.laid_out()?, [frames.len(), samples, probe.elements]);
    let front = wave.front(probe, &elements)?;
    probe.check_shape(&shape)?;
    let is_moving = frames.end > 1 && targets.iter().any(|target| target.velocity != [0.0; 2]);
    let Some(bandwidth) = probe.bandwidth else {
        refuse!(Invalid, "a simulation needs the probe's bandwidth, as a percentage of fc");
    };
    let Some(prf) = probe.prf.or((!is_moving).then_some(1.0)) else {
        refuse!(Invalid, "moving targets need the probe's prf, the frames a second");
    };
    let is_near = |target: &&Target| target.position.iter().all(|length| length.abs() <= 1.0);
    if let Some(Target { position, .. }) = targets.iter().find(|target| !is_near(target)) {
        refuse!(
            Invalid,
            "a target is within 1 m of the probe, not at {position:?}; were millimetres given as metres?"
        );
    } else if targets.iter().flat_map(|target| target.velocity).any(|speed| !speed.is_finite()) {
        refuse!(Invalid, "a target's velocity must be finite");
    }
    let deviation = (2.0 * LN_2).sqrt() / (PI * probe.fc * bandwidth / 100.0);
    let mut rf = Array::zeros(DType::F32, &shape)?;
    for (frame, rf) in frames.zip(rf.elements_mut::<f32>().chunks_mut(samples * probe.elements)) {
        for Target { position, velocity } in targets {
            truesum_simd::check_interrupt()?;
            let [x, z] = [0, 1].map(|axis| position[axis] + velocity[axis] * frame as f64 / prf);
            let arrival = front.arrival(&elements, x, z);
            for element in 0..probe.elements {
                let [own_x, own_z, sine, cosine] = elements.get(element);
                let (dx, dz) = (x - own_x, z - own_z);
                let way_back = distance(dx, dz);
                let middle = (arrival + way_back) / probe.c - probe.t0;
                let amplitude =
                    directivity(probe, [dx * cosine - dz * sine, dx * sine + dz * cosine], way_back);
                let [first, end] = [-PULSE_REACH, PULSE_REACH]
                    .map(|side| ((middle + side * deviation) * probe.fs).ceil() as usize);
                for sample in first..end.min(samples) {
                    let time = sample as f64 / probe.fs - middle;
                    let envelope = truesum_math::exp(-0.5 * (time / deviation) * (time / deviation));
                    rf[sample * probe.elements + element] +=
                        (amplitude * envelope * libm::cos(TAU * probe.fc * time)) as f32;
                }
            }
        }
    }
    Ok(rf)
}
