//! The agents that a user gives, and what the model cannot take of them.

use truesum::{Result, refuse};

use crate::Parameter;
use crate::parameters::{MOST_AGENTS, MOST_CARBON};

/// Rounding a place by less than this share of the radius changes about as small a share of the links.
const HARMLESS_ROUNDING: f64 = 1e-3;

/// Colonies or deposits. Their order matters: a colony empties its deposits in order.
#[derive(Debug, Clone, Default)]
pub struct Agents {
    pub(crate) places: Vec<[f32; 2]>,
    pub(crate) carbon: Vec<u64>,
    pub(crate) total: u64,
    /// The greatest coordinate.
    pub(crate) extent: f32,
    /// The farthest that a coordinate was moved in rounding it.
    pub(crate) rounding: f64,
}

impl PartialEq for Agents {
    fn eq(&self, other: &Agents) -> bool {
        (&self.places, &self.carbon) == (&other.places, &other.carbon)
    }
}

impl Agents {
    /// Adds one. Its place is rounded to f32. No number may be negative, and its carbon must be whole.
    pub fn push(&mut self, x: f64, y: f64, carbon: f64) -> Result<()> {
        if let Some((name, value)) =
            [("x", x), ("y", y)].into_iter().find(|(_, value)| !(0.0..=f32::MAX.into()).contains(value))
        {
            refuse!(Invalid, "{name} must be finite and not negative, not {value:?}");
        } else if !(carbon >= 0.0 && carbon.fract() == 0.0) {
            refuse!(Invalid, "carbon must be a whole number and not negative, not {carbon:?}");
        } else if carbon > (MOST_CARBON - self.total) as f64 {
            refuse!(Invalid, "carbon of {carbon:?} takes the total past the limit of 2^53");
        } else if self.len() == MOST_AGENTS {
            refuse!(Invalid, "a world has at most 2^26 colonies, and as many deposits");
        }
        self.places.push([x as f32, y as f32]);
        self.carbon.push(carbon as u64);
        (self.total, self.extent) = (self.total + carbon as u64, self.extent.max(x.max(y) as f32));
        self.rounding = [x, y]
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
                 wrong; measure x and y from a corner of the site",
                self.rounding
            )
        })
    }

    /// What to warn of, if a table of agents has a column with this heading, and its author would expect the
    /// model to use it. Case and any unit do not matter.
    pub fn column_warning(heading: &str) -> Option<String> {
        let name = heading.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
        let is_rule = |word: &&str| {
            ["rate", "respiration", "growth", "decomposition"].iter().any(|rule| word.starts_with(rule))
        };
        let reason = if ["z", "depth", "height", "elevation"].contains(&words[0]) {
            "a world is a plane"
        } else if words.iter().any(is_rule) || words[0] == Parameter::Radius.name() {
            "all of a world's agents have the same rates and radius"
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

    /// The carbon of each.
    pub fn carbon(&self) -> &[u64] {
        &self.carbon
    }
}
