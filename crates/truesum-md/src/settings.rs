//! How a simulation is run.

use std::fmt;
use std::str::FromStr;

use truesum::{Device, Error, Result, refuse};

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
        Langevin { temperature, damping: damping.unwrap_or(100.0 * timestep), seed }
    }
}

/// The first three settings decide the trajectory, and the others only its speed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// 0.005 by default.
    pub timestep: f64,
    /// Double by default.
    pub precision: Precision,
    /// With none, the energy is conserved.
    pub thermostat: Option<Langevin>,
    /// How far beyond the cutoff the lists reach: by default 0.3 of the least sigma.
    pub skin: Option<f64>,
    /// By default the fastest for the system's size.
    pub device: Option<Device>,
    /// By default the fastest for the instruction set. Naming one asks for the CPU.
    pub kernel: Option<Kernel>,
}

impl Default for Settings {
    fn default() -> Settings {
        let precision = Precision::default();
        Settings { timestep: 0.005, precision, thermostat: None, skin: None, device: None, kernel: None }
    }
}
