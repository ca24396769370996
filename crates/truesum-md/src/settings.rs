//! How a simulation is run.

use std::fmt;
use std::str::FromStr;

use truesum::{Device, Error, Result, refuse};

use crate::arithmetic::{Arithmetic, Double, Mixed};

/// The arithmetic of a pair's force. Positions, velocities and all measurements are f64 in both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// f64.
    #[default]
    Double,
    /// f32.
    Mixed,
}

impl Precision {
    pub(crate) fn pair_limit(self) -> f32 {
        [Double::PAIR_LIMIT, Mixed::PAIR_LIMIT][self as usize]
    }

    pub(crate) fn total_limit(self) -> i64 {
        [Double::TOTAL_LIMIT, Mixed::TOTAL_LIMIT][self as usize]
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["double", "mixed"][*self as usize])
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Precision> {
        match &text.trim().to_lowercase()[..] {
            "double" => Ok(Precision::Double),
            "mixed" => Ok(Precision::Mixed),
            _ => refuse!(Invalid, "the precision must be double or mixed, not {text:?}"),
        }
    }
}

/// How the CPU finds forces. All give the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// 4 x N: a vector holds one atom against N.
    FourByN,
    /// 2 x (N + N): each half of a vector holds one atom against the same N.
    TwoByTwoN,
    /// Every pair, one at a time, on one thread: the definition of the others.
    AllPairs,
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Kernel> {
        match &text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")[..] {
            "4xn" => Ok(Kernel::FourByN),
            "2xnn" => Ok(Kernel::TwoByTwoN),
            "allpairs" => Ok(Kernel::AllPairs),
            _ => refuse!(Invalid, "the kernel must be 4xn, 2xnn or all-pairs, not {text:?}"),
        }
    }
}

const DAMPING_STEPS: f64 = 100.0;

/// A heat bath: friction and noise in the middle of each step (Leimkuhler and Matthews' BAOAB).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Langevin {
    /// The bath's temperature.
    pub temperature: f64,
    /// The time in which friction alone slows an atom by a factor of e.
    pub damping: f64,
    /// The noise depends on this, the positions at step 0, the step, and an atom's place in the order of ids.
    pub seed: u64,
}

impl Langevin {
    /// A bath for a run with this timestep. Its damping time is by default 100 of them.
    pub fn new(temperature: f64, damping: Option<f64>, seed: u64, timestep: f64) -> Langevin {
        Langevin { temperature, damping: damping.unwrap_or(DAMPING_STEPS * timestep), seed }
    }
}

/// Bussi, Donadio and Parrinello's thermostat, which rescales all velocities by one random factor. It samples the canonical
/// ensemble and keeps the momentum, so diffusion is right under it. Atoms that are at rest are first given velocities.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Bussi {
    /// The bath's temperature.
    pub temperature: f64,
    /// The time in which it alone brings the kinetic energy a factor of e nearer to its mean.
    pub damping: f64,
    /// The factors depend on this, the positions at step 0 and the step.
    pub seed: u64,
}

impl Bussi {
    /// A thermostat for a run with this timestep. Its damping time is by default 100 of them.
    pub fn new(temperature: f64, damping: Option<f64>, seed: u64, timestep: f64) -> Bussi {
        Bussi { temperature, damping: damping.unwrap_or(DAMPING_STEPS * timestep), seed }
    }
}

/// Bernetti and Bussi's stochastic cell rescaling, which samples a constant pressure at the thermostat's temperature.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Barostat {
    /// The pressure.
    pub pressure: f64,
    /// About the time in which the volume comes a factor of e nearer to its mean, whatever the material.
    pub damping: f64,
    /// Whether each edge follows the pressure along its own axis. Otherwise the box keeps its shape.
    pub is_anisotropic: bool,
}

impl Barostat {
    /// One that keeps the box's shape, for a run with this timestep. Its damping time is by default 100 of them.
    pub fn new(pressure: f64, damping: Option<f64>, timestep: f64) -> Barostat {
        Barostat { pressure, damping: damping.unwrap_or(DAMPING_STEPS * timestep), is_anisotropic: false }
    }
}

/// The last three settings decide only a run's speed, and the others its trajectory.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// 0.005 by default, in any units. [`Units::timestep`](crate::Units::timestep) gives a usual one.
    pub timestep: f64,
    /// Double by default.
    pub precision: Precision,
    /// With neither this nor the next, the energy is conserved.
    pub thermostat: Option<Langevin>,
    /// The other thermostat.
    pub bussi: Option<Bussi>,
    /// A temperature that the thermostat moves to evenly over the next run, and then stays at.
    pub ramp_to: Option<f64>,
    /// With none, the box stays as it is.
    pub barostat: Option<Barostat>,
    /// How far beyond the cutoff the lists reach: by default 0.3 of the least sigma, which with EAM is 2.3 Å.
    pub skin: Option<f64>,
    /// By default the fastest for the system's size.
    pub device: Option<Device>,
    /// By default the fastest for the instruction set. Naming one asks for the CPU.
    pub kernel: Option<Kernel>,
}

impl Settings {
    /// The temperature, damping time and seed of either thermostat.
    pub(crate) fn bath(&self) -> Option<(f64, f64, u64)> {
        let langevin = self.thermostat.map(|bath| (bath.temperature, bath.damping, bath.seed));
        langevin.or(self.bussi.map(|bath| (bath.temperature, bath.damping, bath.seed)))
    }
}

impl Default for Settings {
    fn default() -> Settings {
        let precision = Precision::default();
        Settings {
            timestep: 0.005,
            precision,
            thermostat: None,
            bussi: None,
            ramp_to: None,
            barostat: None,
            skin: None,
            device: None,
            kernel: None,
        }
    }
}
