//! What a file leaves unsaid.

use std::fmt;

/// Something that a file leaves to LAMMPS's input script, or to its reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assumption {
    /// A pair has no cutoff.
    Cutoff,
    /// Unlike types have no coefficients.
    Mixing,
    /// The coefficients are headed by an unknown word.
    PairStyle,
    /// There are no masses.
    Masses,
    /// The numbers seem to be in physical units, and are taken to be in reduced ones.
    Units,
}

impl Assumption {
    /// Whether it has no bearing on a run that brings a potential of its own.
    #[doc(hidden)]
    pub fn is_of_coefficients(self) -> bool {
        !matches!(self, Assumption::Masses | Assumption::Units)
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Assumption::Cutoff => "its coefficients have no cutoff, so 2.5 sigma is assumed",
            Assumption::Mixing => {
                "it has no coefficients for unlike types, so they are mixed by Lorentz-Berthelot"
            }
            Assumption::PairStyle => {
                "the remark on its coefficients is no known pair style, so lj/cut is assumed"
            }
            Assumption::Masses => "it has no masses, so every atom's mass is 1",
            Assumption::Units => {
                "its title suggests that it is in physical units, but it is taken to be in reduced \
                 units, so times, temperatures and pressures will not be LAMMPS's"
            }
        })
    }
}
