//! The agents that a user gives, and what the model cannot take of them.

use truesum::{Result, refuse};

use crate::Parameter;
use crate::parameters::{MOST_AGENTS, MOST_CARBON};

/// Rounding a place by less than this share of the radius changes about as small a share of the links.
const HARMLESS_ROUNDING: f64 = 1e-3;

/// The parameters of which a colony may have its own.
const OWN_RATES: [Parameter; 2] = [Parameter::RespirationRate, Parameter::GrowthRate];

/// One colony or deposit, as it is given.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Agent {
    pub x: f64,
    pub y: f64,
    pub carbon: f64,
    /// With none it lies at zero.
    pub z: Option<f64>,
    /// A colony's own, in place of the world's.
    pub respiration_rate: Option<f64>,
    /// Likewise.
    pub growth_rate: Option<f64>,
}

impl Agent {
    /// The names of the columns of a table of colonies, of which the first three are needed.
    #[doc(hidden)]
    pub const COLUMNS: [&str; 6] = ["x", "y", "carbon", "z", "respiration_rate", "growth_rate"];
    /// Deposits have only this many of them.
    #[doc(hidden)]
    pub const DEPOSIT_COLUMNS: usize = 4;

    /// From its values in [`COLUMNS`](Self::COLUMNS).
    #[doc(hidden)]
    pub fn new([x, y, carbon]: [f64; 3], [z, respiration_rate, growth_rate]: [Option<f64>; 3]) -> Agent {
        Agent { x, y, carbon, z, respiration_rate, growth_rate }
    }
}

/// Colonies or deposits. Their order matters: a colony empties its deposits in order.
#[derive(Debug, Clone, Default)]
pub struct Agents {
    pub(crate) places: Vec<[f32; 2]>,
    /// Nothing, or the z of each.
    pub(crate) depths: Vec<f32>,
    /// Nothing, or each one's own rates of respiration and growth.
    pub(crate) rates: Vec<[Option<f32>; 2]>,
    pub(crate) carbon: Vec<u64>,
    pub(crate) total: u64,
    /// The greatest x or y, and the greatest z.
    pub(crate) extent: f32,
    pub(crate) deepest: f32,
    /// The farthest that a coordinate was moved in rounding it.
    pub(crate) rounding: f64,
}

impl PartialEq for Agents {
    fn eq(&self, other: &Agents) -> bool {
        (&self.places, &self.depths, &self.rates, &self.carbon)
            == (&other.places, &other.depths, &other.rates, &other.carbon)
    }
}

impl Agents {
    /// Adds one. Its place is rounded to f32. No number may be negative, and its carbon must be whole.
    pub fn push(&mut self, x: f64, y: f64, carbon: f64) -> Result<()> {
        self.add(Agent::new([x, y, carbon], [None; 3]))
    }

    /// The same for one that may have a z, or rates of its own.
    pub fn add(&mut self, Agent { x, y, carbon, z, respiration_rate, growth_rate }: Agent) -> Result<()> {
        let (depth, rates) = (z.unwrap_or(0.0), [respiration_rate, growth_rate]);
        OWN_RATES.iter().zip(rates).try_for_each(|(name, rate)| name.check(rate.unwrap_or(0.0)))?;
        if let Some((name, value)) = [("x", x), ("y", y), ("z", depth)]
            .into_iter()
            .find(|(_, value)| !(0.0..=f32::MAX.into()).contains(value))
        {
            refuse!(Invalid, "{name} must be finite and not negative, not {value:?}");
        } else if !(carbon >= 0.0 && carbon.fract() == 0.0) {
            refuse!(Invalid, "carbon must be a whole number and not negative, not {carbon:?}");
        } else if carbon > (MOST_CARBON - self.total) as f64 {
            refuse!(Invalid, "carbon of {carbon:?} takes the total past the limit of 2^53");
        } else if self.len() == MOST_AGENTS {
            refuse!(Invalid, "a world has at most 2^26 colonies, and as many deposits");
        }
        if z.is_some() || !self.depths.is_empty() {
            self.depths.resize(self.len(), 0.0);
            self.depths.push(depth as f32);
        }
        if rates != [None; 2] || !self.rates.is_empty() {
            self.rates.resize(self.len(), [None; 2]);
            self.rates.push(rates.map(|rate| rate.map(|rate| rate as f32 + 0.0)));
        }
        self.deepest = self.deepest.max(depth as f32);
        self.places.push([x as f32, y as f32]);
        self.carbon.push(carbon as u64);
        (self.total, self.extent) = (self.total + carbon as u64, self.extent.max(x.max(y) as f32));
        self.rounding = [x, y, depth]
            .map(|given| (given - f64::from(given as f32)).abs())
            .into_iter()
            .fold(self.rounding, f64::max);
        Ok(())
    }

    /// What to warn of, if rounding their places to f32 may have changed their links at the least of these radii.
    pub(crate) fn rounding_warning(&self, radii: &[f64]) -> Option<String> {
        // A sweep may well start from 0, beside which any rounding is large.
        let radius = radii.iter().copied().filter(|&radius| radius > 0.0).reduce(f64::min).unwrap_or(0.0);
        (self.rounding > HARMLESS_ROUNDING * radius).then(|| {
            format!(
                "places are rounded to f32, which moves these by up to {:.1e}, so links at a radius of {radius} may be \
                 wrong; measure them from a corner of the site",
                self.rounding
            )
        })
    }

    /// What to warn of, if a table of agents has an unused column with this heading, and its author would
    /// expect the model to use it. Case and any unit do not matter.
    #[doc(hidden)]
    pub fn column_warning(heading: &str) -> Option<String> {
        let name = heading.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
        let is_rule = |word: &&str| {
            ["rate", "respiration", "growth", "decomposition"].iter().any(|rule| word.starts_with(rule))
        };
        let reason = if ["z", "depth", "height", "elevation"].contains(&words[0]) {
            "the third coordinate is the column z"
        } else if words.iter().any(is_rule) || words[0] == Parameter::Radius.name() {
            "only colonies have rates of their own, in the columns respiration_rate and growth_rate, and a world has one radius"
        } else {
            return None;
        };
        Some(format!("the column {heading:?} is not used, since {reason}"))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.carbon.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.carbon.is_empty()
    }

    /// The x and y of each.
    pub fn places(&self) -> &[[f32; 2]] {
        &self.places
    }

    /// The z of each, or nothing if none has one.
    pub fn depths(&self) -> &[f32] {
        &self.depths
    }

    /// Each one's own rates of respiration and growth, or nothing if none has any.
    #[doc(hidden)]
    pub fn rates(&self) -> &[[Option<f32>; 2]] {
        &self.rates
    }

    /// Whether there are some, and every one has its own value of this parameter.
    #[doc(hidden)]
    pub fn all_have_own(&self, parameter: Parameter) -> bool {
        let which = OWN_RATES.iter().position(|&rate| rate == parameter).filter(|_| !self.rates.is_empty());
        which.is_some_and(|which| self.rates.iter().all(|rates| rates[which].is_some()))
    }

    /// The rates as steps use them, where a negative one stands for the world's.
    pub(crate) fn packed_rates(&self) -> Vec<[f32; 2]> {
        self.rates.iter().map(|rates| rates.map(|rate| rate.unwrap_or(-1.0))).collect()
    }

    /// The x, y and z of one.
    #[inline(always)]
    pub(crate) fn place(&self, index: usize) -> [f32; 3] {
        [self.places[index][0], self.places[index][1], self.depths.get(index).copied().unwrap_or(0.0)]
    }

    /// Refuses deposits that were given a colony's rates.
    pub(crate) fn check_are_deposits(&self) -> Result<()> {
        match self.rates.iter().position(|rates| *rates != [None; 2]) {
            Some(index) => refuse!(
                Invalid,
                "deposit {index} has a rate of respiration or growth, which only a colony can"
            ),
            None => Ok(()),
        }
    }

    /// The carbon of each.
    pub fn carbon(&self) -> &[u64] {
        &self.carbon
    }
}
