//! The numbers that describe a world, by name, so that any of them can be swept.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::str::FromStr;

use truesum::{Error, Result, refuse};

/// The most carbon in a world. Up to this, f64 holds every amount exactly.
pub const MOST_CARBON: u64 = 1 << 53;
/// The most colonies, deposits or clusters.
pub const MOST_AGENTS: usize = 1 << 26;

const ANY: f64 = f32::MAX as f64;
const AGENTS: f64 = MOST_AGENTS as f64;
const CARBON: f64 = MOST_CARBON as f64;

macro_rules! parameters {
    ($($variant:ident $name:literal, $reference:expr, $most:expr, $whole:literal, $doc:literal;)*) => {
        /// One of the [`Parameters`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Parameter {
            $(#[doc = $doc] $variant,)*
        }

        impl Parameter {
            /// Every parameter.
            pub const ALL: &[Parameter] = &[$(Parameter::$variant),*];

            /// Its name in files, on the command line and in Python.
            pub fn name(self) -> &'static str {
                match self { $(Parameter::$variant => $name,)* }
            }

            /// Whether it takes only whole numbers.
            pub fn is_whole(self) -> bool {
                match self { $(Parameter::$variant => $whole,)* }
            }

            /// What it is, in a sentence.
            pub fn meaning(self) -> &'static str {
                match self { $(Parameter::$variant => $doc,)* }
            }

            fn most(self) -> f64 {
                match self { $(Parameter::$variant => $most,)* }
            }
        }

        impl Default for Parameters {
            /// The reference world's.
            fn default() -> Parameters {
                Parameters([$($reference),*])
            }
        }
    };
}

parameters! {
    Colonies "colonies", 38.0, AGENTS, true, "How many colonies are placed at random.";
    Deposits "deposits", 310.0, AGENTS, true, "How many deposits are placed at random.";
    ColonyCarbon "colony_carbon", 500.0, CARBON, true, "The carbon of each random colony.";
    DepositCarbon "deposit_carbon", 10_000.0, CARBON, true, "The carbon of each random deposit.";
    Width "width", 200.0, 1e30, false, "The side of the square that agents are placed in.";
    Radius "radius", 30.0, ANY, false, "How far a colony reaches.";
    RespirationRate "respiration_rate", 0.02, ANY, false, "The share of its carbon that a colony needs to breathe, each step.";
    GrowthRate "growth_rate", 0.05, ANY, false, "The share of its carbon that a colony can grow by.";
    DecompositionRate "decomposition_rate", 0.03, 1.0, false, "The share of its carbon that a deposit offers.";
    InitialCo2 "initial_co2", 0.0, CARBON, true, "The CO2 at the start.";
    ColonyClusters "colony_clusters", 0.0, AGENTS, true, "How many clusters the colonies are placed in, or zero for uniformly.";
    DepositClusters "deposit_clusters", 0.0, AGENTS, true, "How many clusters the deposits are placed in, or zero for uniformly.";
    ColonySpread "colony_spread", 10.0, 1e30, false, "The standard deviation of a colony's place about its cluster's centre, along each axis.";
    DepositSpread "deposit_spread", 10.0, 1e30, false, "The standard deviation of a deposit's place about its cluster's centre, along each axis.";
    Depth "depth", 0.0, 1e30, false, "The depth of the box that agents are placed in, or zero for a plane.";
}

/// A value for each [`Parameter`], by which it is indexed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Parameters([f64; Parameter::ALL.len()]);

impl Parameter {
    /// Refuses a value that it cannot have.
    #[inline]
    pub fn check(self, value: f64) -> Result<()> {
        let is_allowed =
            (0.0..=self.most()).contains(&value) && (!self.is_whole() || value as i64 as f64 == value);
        if is_allowed { Ok(()) } else { Err(self.refusal(value)) }
    }

    #[cold]
    fn refusal(self, value: f64) -> Error {
        let kind = if self.is_whole() { "a whole number" } else { "a number" };
        let range = if self.most() < 1e16 {
            format!("from 0 to {}", self.most())
        } else {
            format!("from 0 to {:.1e}", self.most())
        };
        Error::Invalid(format!("{self} must be {kind} {range}, not {value:?}"))
    }
}

impl Parameters {
    pub(crate) fn check(&self) -> Result<()> {
        Parameter::ALL.iter().try_for_each(|&parameter| parameter.check(self[parameter]))
    }
}

impl Index<Parameter> for Parameters {
    type Output = f64;

    fn index(&self, parameter: Parameter) -> &f64 {
        &self.0[parameter as usize]
    }
}

impl IndexMut<Parameter> for Parameters {
    fn index_mut(&mut self, parameter: Parameter) -> &mut f64 {
        &mut self.0[parameter as usize]
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Parameter {
    type Err = Error;

    /// Takes the name in any letter case, with `_` or `-` between words.
    fn from_str(text: &str) -> Result<Parameter> {
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        match Parameter::ALL.iter().find(|parameter| parameter.name() == name) {
            Some(&parameter) => Ok(parameter),
            None => {
                let names: Vec<_> = Parameter::ALL.iter().map(|parameter| parameter.name()).collect();
                refuse!(Invalid, "unknown parameter {text:?}; the parameters are {}", names.join(", "))
            }
        }
    }
}
