//! The Lennard-Jones potential between each pair of types.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::str::FromStr;

use truesum::{Error, Result, refuse};

use crate::MOST_TYPES;
use crate::limits::{check_not_negative, check_positive};

/// `u = 4 epsilon ((sigma/r)^12 - (sigma/r)^6)` for `r < cutoff`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interaction {
    /// The depth of the well. Zero turns the interaction off.
    pub epsilon: f64,
    /// Where the energy is zero.
    pub sigma: f64,
    /// Where it ends.
    pub cutoff: f64,
}

impl Interaction {
    /// In sigma, the cutoff of a pair that is given none.
    #[doc(hidden)]
    pub const USUAL_CUTOFF: f64 = 2.5;

    /// `(sigma/cutoff)^3`.
    fn cube_at_cutoff(&self) -> f64 {
        let ratio = self.sigma / self.cutoff;
        ratio * ratio * ratio
    }

    pub(crate) fn energy_at_cutoff(&self) -> f64 {
        let sixth = self.cube_at_cutoff() * self.cube_at_cutoff();
        4.0 * self.epsilon * sixth * (sixth - 1.0)
    }
}

/// How unlike types interact, where that is not given. Epsilon is always the geometric mean.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mixing {
    /// Sigma and the cutoff are arithmetic means.
    #[default]
    LorentzBerthelot,
    /// They are geometric means, as in LAMMPS by default.
    Geometric,
}

impl FromStr for Mixing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Mixing> {
        match &text.to_lowercase().replace(|c: char| !c.is_alphabetic(), "")[..] {
            "lorentzberthelot" | "arithmetic" => Ok(Mixing::LorentzBerthelot),
            "geometric" => Ok(Mixing::Geometric),
            _ => refuse!(Invalid, "the mixing rule must be lorentz-berthelot or geometric, not {text:?}"),
        }
    }
}

/// The interactions between types, which are numbered from 1.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LennardJones {
    given: BTreeMap<[u32; 2], Interaction>,
    /// The rule for pairs that are not given.
    pub mixing: Mixing,
    /// Whether the energy at the cutoff is subtracted from each pair's. No force changes.
    pub shift: bool,
    /// Whether the energy and the pressure include what a uniform fluid beyond the cutoff would add.
    pub tail: bool,
}

impl LennardJones {
    /// One type, whose epsilon and sigma are 1.
    pub fn unit(cutoff: f64) -> LennardJones {
        let given = [([1, 1], Interaction { epsilon: 1.0, sigma: 1.0, cutoff })].into();
        LennardJones { given, ..LennardJones::default() }
    }

    /// Gives a pair of types, in either order, its interaction. Giving it another one later is an error.
    pub fn add(&mut self, [a, b]: [u32; 2], interaction: Interaction) -> Result<()> {
        if a.min(b) == 0 || a.max(b) as usize > MOST_TYPES {
            refuse!(Invalid, "types are from 1 to {MOST_TYPES}, so there is no pair {a} {b}");
        }
        check(a, b, &interaction)?;
        if *self.given.entry([a.min(b), a.max(b)]).or_insert(interaction) != interaction {
            refuse!(Invalid, "the pair of types {a} {b} is given twice, with different coefficients");
        }
        Ok(())
    }

    /// The pairs that were given, each with its lower type first.
    pub fn pairs(&self) -> impl Iterator<Item = ([u32; 2], Interaction)> {
        self.given.iter().map(|(&types, &interaction)| (types, interaction))
    }

    /// The interaction of two types, given or mixed.
    pub fn between(&self, a: u32, b: u32) -> Result<Interaction> {
        if let Some(given) = self.given.get(&[a.min(b), a.max(b)]) {
            return Ok(*given);
        }
        let own = |kind: u32| match self.given.get(&[kind, kind]) {
            Some(own) => Ok(own),
            None => refuse!(Invalid, "no epsilon and sigma are given for the pair of types {kind} {kind}"),
        };
        let (a, b) = (own(a)?, own(b)?);
        let mean = |a: f64, b: f64| match self.mixing {
            Mixing::LorentzBerthelot => (a + b) / 2.0,
            Mixing::Geometric => (a * b).sqrt(),
        };
        let epsilon = (a.epsilon * b.epsilon).sqrt();
        Ok(Interaction { epsilon, sigma: mean(a.sigma, b.sigma), cutoff: mean(a.cutoff, b.cutoff) })
    }

    /// Every ordered pair of so many types, row by row.
    pub(crate) fn table(&self, kinds: usize) -> Result<Vec<Interaction>> {
        let kinds = kinds as u32;
        if let Some([a, b]) = self.given.keys().find(|[_, greater]| *greater > kinds) {
            refuse!(Invalid, "there are coefficients for the pair {a} {b}, but the types are 1 to {kinds}");
        }
        self.pairs().try_for_each(|([a, b], interaction)| check(a, b, &interaction))?;
        (1..=kinds).flat_map(|a| (1..=kinds).map(move |b| self.between(a, b))).collect()
    }

    /// What `tail` adds to the energy and to the pressure: the integrals of `u` and of `r f` from the cutoff
    /// on, with g(r) = 1.
    pub(crate) fn tail_terms(&self, census: &[f64], volume: f64) -> Result<[f64; 2]> {
        let [mut energy, mut pressure] = [0.0; 2];
        let pairs = census.iter().flat_map(|a| census.iter().map(move |b| a * b));
        for (pairs, interaction) in pairs.zip(self.table(census.len())?) {
            let (Interaction { epsilon, sigma, .. }, cube) = (interaction, interaction.cube_at_cutoff());
            if epsilon > 0.0 {
                let scale = 8.0 / 3.0 * PI * pairs * epsilon * (sigma * sigma * sigma / volume);
                energy += scale * cube * (cube * cube / 3.0 - 1.0);
                pressure += 2.0 * scale / volume * cube * (2.0 * cube * cube / 3.0 - 1.0);
            }
        }
        Ok([energy, pressure])
    }
}

fn check(a: u32, b: u32, &Interaction { epsilon, sigma, cutoff }: &Interaction) -> Result<()> {
    let check_length = if epsilon == 0.0 { check_not_negative } else { check_positive };
    check_not_negative(format!("epsilon of the pair {a} {b}"), epsilon)?;
    check_length(format!("sigma of the pair {a} {b}"), sigma)?;
    check_length(format!("the cutoff of the pair {a} {b}"), cutoff)?;
    if epsilon > 0.0 && cutoff < sigma / 2.0 {
        refuse!(Invalid, "the cutoff of the pair {a} {b}, {cutoff}, is less than half its sigma, {sigma}");
    }
    Ok(())
}
