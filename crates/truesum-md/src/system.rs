//! Atoms in a periodic box, as a user gives and gets them.

use truesum::{Result, refuse};

use crate::limits::{check_count, check_positive, check_velocity};
use crate::{Assumption, LennardJones, MOST_TYPES, Units, elements};

/// A type of atom.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Species {
    /// Its mass.
    pub mass: f64,
    /// One word, such as a chemical symbol, or nothing.
    pub name: String,
}

impl Species {
    /// A type with no name.
    pub fn new(mass: f64) -> Species {
        Species { mass, name: String::new() }
    }
}

/// One atom.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Particle {
    /// A number that no other atom has.
    pub id: u64,
    /// Its type, from 1.
    pub kind: u32,
    /// Where it is, which may be outside the box.
    pub position: [f64; 3],
    /// Its velocity.
    pub velocity: [f64; 3],
    /// The box edges to add to its position, to undo the wrapping.
    pub image: [i32; 3],
}

impl Particle {
    /// An atom at rest.
    pub fn new(id: u64, kind: u32, position: [f64; 3]) -> Particle {
        Particle { id, kind, position, velocity: [0.0; 3], image: [0; 3] }
    }
}

/// Atoms in an orthogonal box that is periodic along every axis.
#[derive(Debug, Clone, PartialEq)]
pub struct System {
    pub(crate) bounds: [[f64; 3]; 2],
    pub(crate) species: Vec<Species>,
    pub(crate) particles: Vec<Particle>,
    pub(crate) units: Units,
    pub(crate) potential: Option<LennardJones>,
    pub(crate) assumptions: Vec<Assumption>,
}

impl System {
    /// A system whose box has these lower and upper corners, in reduced units. The atoms may be in any order.
    pub fn new(bounds: [[f64; 3]; 2], species: Vec<Species>, mut particles: Vec<Particle>) -> Result<System> {
        check_count(particles.len() as u128)?;
        if species.len() > MOST_TYPES {
            refuse!(Invalid, "there are {} types of atom, and the limit is {MOST_TYPES}", species.len());
        }
        for (kind, Species { mass, name }) in (1..).zip(&species) {
            check_positive(format_args!("the mass of type {kind}"), *mass)?;
            if name.len() > 64 || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
                refuse!(Invalid, "the name of type {kind} must be one short word, not {name:.70?}");
            }
        }
        particles.sort_by_key(|particle| particle.id);
        if let Some(pair) = particles.windows(2).find(|pair| pair[0].id == pair[1].id) {
            refuse!(Invalid, "two atoms have the id {}", pair[0].id);
        }
        let system =
            System { bounds, species, particles, units: Units::Lj, potential: None, assumptions: Vec::new() };
        let edges = system.edges();
        (0..3).try_for_each(|axis| {
            check_positive(format_args!("the box's {} edge", AXES[axis]), edges[axis])
        })?;
        for Particle { id, kind, position, velocity, .. } in &system.particles {
            let is_near = |axis: usize| (position[axis] - bounds[0][axis]).abs() <= 1e6 * edges[axis];
            if !(1..=system.species.len()).contains(&(*kind as usize)) {
                refuse!(Invalid, "atom {id} has type {kind}; the types are 1 to {}", system.species.len());
            } else if !(0..3).all(is_near) {
                refuse!(
                    Invalid,
                    "atom {id} is at {position:?}, which is not within a million edges of the box"
                );
            }
            check_velocity(*id, velocity)?;
        }
        Ok(system)
    }

    /// The same numbers, taken to be in these units. In physical ones, a type that is named by a chemical symbol and has
    /// a mass of 1 gets its element's.
    pub fn in_units(mut self, units: Units) -> System {
        if units != Units::Lj {
            for species in self.species.iter_mut().filter(|species| species.mass == 1.0) {
                species.mass = elements::mass(&species.name).unwrap_or(1.0);
            }
            let lacks_mass = self.species.iter().any(|species| species.mass == 1.0);
            self.assumptions.retain(|&assumption| assumption != Assumption::Masses || lacks_mass);
        }
        System { units, ..self }
    }

    /// The same atoms, with as many other types.
    pub fn with_species(self, species: Vec<Species>) -> Result<System> {
        let System { units, potential, assumptions, .. } = self;
        Ok(System { units, potential, assumptions, ..System::new(self.bounds, species, self.particles)? })
    }

    /// The same atoms in their `metal` or `real` units, with a chemical symbol for each type. A type with a mass of 1 gets
    /// its element's.
    pub fn of_elements(mut self, symbols: &[impl AsRef<str>]) -> Result<System> {
        let (units, kinds) = (self.units, self.species.len());
        if units == Units::Lj {
            refuse!(Invalid, "an element needs metal or real units, not lj");
        } else if symbols.len() != kinds {
            refuse!(Invalid, "there are {kinds} types of atom, and {} elements are given", symbols.len());
        }
        for ((kind, species), symbol) in (1..).zip(&mut self.species).zip(symbols.iter().map(AsRef::as_ref)) {
            let Some((name, _)) = elements::named(symbol) else {
                refuse!(Invalid, "{symbol:.70?} is no chemical symbol")
            };
            if species.name != name && elements::mass(&species.name).is_some() {
                refuse!(
                    Invalid,
                    "type {kind} is given as {name}, but is named {}; list the elements by type",
                    species.name
                );
            }
            species.name = name.into();
        }
        Ok(self.in_units(units))
    }

    /// What its numbers mean.
    pub fn units(&self) -> Units {
        self.units
    }

    /// The box's lower and upper corners.
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        self.bounds
    }

    /// The box's edges.
    pub fn edges(&self) -> [f64; 3] {
        edges_of(self.bounds)
    }

    /// The box's volume.
    pub fn volume(&self) -> f64 {
        self.edges().iter().product()
    }

    /// The types, from type 1.
    pub fn species(&self) -> &[Species] {
        &self.species
    }

    /// The atoms, by ascending id.
    pub fn particles(&self) -> &[Particle] {
        &self.particles
    }

    /// The coefficients that its file gave, or that its simulation had.
    pub fn potential(&self) -> Option<&LennardJones> {
        self.potential.as_ref()
    }

    /// What was assumed in reading its file.
    pub fn assumptions(&self) -> &[Assumption] {
        &self.assumptions
    }

    /// The same system, with coefficients for a data file to hold.
    pub fn with_potential(self, potential: Option<LennardJones>) -> System {
        System { potential, assumptions: Vec::new(), ..self }
    }

    /// Each atom's mass.
    pub(crate) fn masses(&self) -> Vec<f64> {
        self.particles.iter().map(|particle| self.species[particle.kind as usize - 1].mass).collect()
    }

    /// How many atoms each type has.
    pub(crate) fn census(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.species.len()];
        self.particles.iter().for_each(|particle| counts[particle.kind as usize - 1] += 1.0);
        counts
    }
}

pub(crate) fn edges_of([lower, upper]: [[f64; 3]; 2]) -> [f64; 3] {
    [0, 1, 2].map(|axis| upper[axis] - lower[axis])
}

pub(crate) const AXES: [char; 3] = ['x', 'y', 'z'];
