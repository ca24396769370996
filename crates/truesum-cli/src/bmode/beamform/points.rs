//! The point targets that stand in for a recording.

use anyhow::{Result, bail};
use truesum_bmode::{Probe, Target};

use super::stated::Stated;
use super::transmits::outline;
use super::units::{Degrees, Hertz, Metres, Seconds, Speed};

/// The simulated points: x and z in mm below the array's middle, and the speed toward it in m/s.
const TARGETS: [[f64; 3]; 7] = [
    [0.0, 10.0, 0.0],
    [0.0, 20.0, 0.0],
    [0.0, 30.0, 0.0],
    [-8.0, 15.0, 0.1],
    [8.0, 15.0, -0.1],
    [-8.0, 25.0, 0.25],
    [8.0, 25.0, -0.25],
];
/// How deep the simulation listens, in metres.
const DEPTH: f64 = 0.038;
/// Its frames, for Doppler.
pub const FRAMES: usize = 8;

/// The probe of the simulation, as far as no flag says otherwise.
pub fn usual_probe() -> Stated {
    Stated {
        elements: Some(128),
        pitch: Some(Metres(0.3e-3)),
        fc: Some(Hertz(5e6)),
        fs: Some(Hertz(20e6)),
        c: Some(Speed(1540.0)),
        t0: Some(Seconds(0.0)),
        bandwidth: Some(60.0),
        prf: Some(Hertz(5e3)),
        angles: Some(Degrees(vec![-6.0, -3.0, 0.0, 3.0, 6.0])),
        ..Stated::default()
    }
}

/// The targets, and the samples that hold their echoes.
pub fn scene(probe: &Probe) -> Result<(Vec<Target>, usize)> {
    let [_, apex] = outline(probe)?;
    let target = |[x, z, speed]: [f64; 3]| Target::new([x / 1e3, z / 1e3 + apex], [0.0, -speed]);
    let end = (2.0 * DEPTH + apex) / probe.c;
    if probe.t0 >= end {
        bail!("the simulated echoes are over by {:.0} us, before a t0 of {} s", end * 1e6, probe.t0);
    }
    Ok((TARGETS.map(target).into(), ((end - probe.t0) * probe.fs) as usize))
}
