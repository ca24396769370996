//! LAMMPS's systems of units, with its constants.

use std::fmt;
use std::str::FromStr;

use truesum::{Error, Result, refuse};

/// What a system's numbers mean. In `real` and `metal`, lengths are in Å, masses in g/mol and temperatures in K.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Units {
    /// Any consistent units in which Boltzmann's constant is 1.
    #[default]
    Lj,
    /// kcal/mol, fs and atm.
    Real,
    /// eV, ps and bar.
    Metal,
}

/// The symbols of a system's units. Reduced units have empty ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
#[doc(hidden)]
pub struct Symbols {
    pub length: &'static str,
    pub time: &'static str,
    pub temperature: &'static str,
    pub energy: &'static str,
    pub pressure: &'static str,
}

impl Units {
    pub(crate) const ALL: [Units; 3] = [Units::Lj, Units::Real, Units::Metal];

    /// Boltzmann's constant.
    pub fn boltzmann(self) -> f64 {
        [1.0, 0.001_987_206_7, 8.617_343e-5][self as usize]
    }

    /// The usual timestep: 0.005 in reduced units, and otherwise 1 fs.
    pub fn timestep(self) -> f64 {
        [0.005, 1.0, 0.001][self as usize]
    }

    /// What each quantity is measured in.
    #[doc(hidden)]
    pub fn symbols(self) -> Symbols {
        let (length, temperature) = ("Å", "K");
        match self {
            Units::Lj => Symbols::default(),
            Units::Real => Symbols { length, time: "fs", temperature, energy: "kcal/mol", pressure: "atm" },
            Units::Metal => Symbols { length, time: "ps", temperature, energy: "eV", pressure: "bar" },
        }
    }

    /// A unit of velocity in ASE's, whose time is an Å times the root of u / eV. Reduced velocities pass as they are.
    #[doc(hidden)]
    pub fn ase_velocity(self) -> f64 {
        const FEMTOSECOND: f64 = 0.098_226_947_884_640_63;
        [1.0, 1.0 / FEMTOSECOND, 0.001 / FEMTOSECOND][self as usize]
    }

    /// A unit of mass times the square of a unit of velocity, as an energy.
    pub(crate) fn inertia(self) -> f64 {
        [1.0, 48.888_212_91 * 48.888_212_91, 1.036_426_9e-4][self as usize]
    }

    /// A unit of energy in a unit of volume, as a pressure.
    pub(crate) fn pressure(self) -> f64 {
        [1.0, 68_568.415, 1.602_176_5e6][self as usize]
    }

    /// An electronvolt, as an energy.
    pub(crate) fn electronvolt(self) -> f64 {
        if self == Units::Real { 23.060_549 } else { 1.0 }
    }

    /// The units of a file that may state its own. Reduced units can always be asked for, and convert nothing.
    pub(crate) fn agreed(stated: Option<Units>, asked: Option<Units>, usual: Units) -> Result<Units> {
        match (stated, asked) {
            (Some(stated), Some(asked)) if stated != asked && asked != Units::Lj => {
                refuse!(
                    Invalid,
                    "it says that it is in {stated} units, not {asked}, and nothing is converted"
                )
            }
            _ => Ok(asked.or(stated).unwrap_or(usual)),
        }
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["lj", "real", "metal"][*self as usize])
    }
}

impl FromStr for Units {
    type Err = Error;

    fn from_str(text: &str) -> Result<Units> {
        match Units::ALL.into_iter().find(|units| text.trim().eq_ignore_ascii_case(&units.to_string())) {
            Some(units) => Ok(units),
            None => refuse!(Invalid, "the units must be lj, real or metal, not {text:?}"),
        }
    }
}
