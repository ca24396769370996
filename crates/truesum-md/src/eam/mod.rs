//! The embedded-atom method: an atom's energy is `F(rho) + sum of phi(r) / 2`, where `rho` is the sum of the densities
//! that its neighbours give it.

pub mod arithmetic;
mod bytes;
pub mod splines;

use std::sync::Arc;

use truesum::{Result, refuse};

use crate::limits::check_positive;
use crate::{MOST_TYPES, Species, System, Units, elements};

/// The fewest values that a spline can be drawn through.
pub const LEAST_KNOTS: usize = 5;
/// The most in all the tables. Below it, f32 counts them exactly.
pub const MOST_KNOTS: usize = 1 << 24;

#[derive(Debug, Clone, PartialEq)]
pub struct Element {
    pub name: String,
    pub mass: f64,
    /// F, in eV.
    pub embedding: Vec<f64>,
    /// The density that it gives to any element, or to each in turn.
    pub densities: Vec<Vec<f64>>,
}

/// Functions at even steps from zero.
#[derive(Debug, Clone, PartialEq)]
pub struct Tables {
    pub elements: Vec<Element>,
    /// `r phi` in eV Å, for each element with those up to it.
    pub pairs: Vec<Vec<f64>>,
    pub density_step: f64,
    pub distance_step: f64,
    pub most_density: f64,
    pub cutoff: f64,
}

/// The place of two elements' table in [`Tables::pairs`].
pub fn pair_index(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

/// Files round masses differently, and the nearest neighbours in the periodic table, cobalt and nickel, are 0.4% apart.
fn is_same_mass(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 0.002
}

impl Tables {
    fn names(&self) -> Vec<&str> {
        self.elements.iter().map(|element| &element.name[..]).collect()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.elements.iter().position(|element| element.name.eq_ignore_ascii_case(name))
    }

    /// Those of some elements, in that order.
    fn only(&self, kept: &[usize]) -> Tables {
        let element = |&at: &usize| {
            let Element { name, mass, embedding, densities } = &self.elements[at];
            let densities = match &densities[..] {
                [_] => densities.clone(),
                each => kept.iter().map(|&other| each[other].clone()).collect(),
            };
            Element { name: name.clone(), mass: *mass, embedding: embedding.clone(), densities }
        };
        let pairs = (0..kept.len()).flat_map(|a| (0..=a).map(move |b| pair_index(kept[a], kept[b])));
        Tables {
            elements: kept.iter().map(element).collect(),
            pairs: pairs.map(|at| self.pairs[at].clone()).collect(),
            ..*self
        }
    }
}

/// A potential for metals and their alloys, as [`Eam::parse`] reads it.
#[derive(Clone, PartialEq)]
pub struct Eam {
    pub(crate) tables: Arc<Tables>,
    /// Each type's element, once that is known.
    pub(crate) types: Vec<usize>,
    /// Whether it is from a file that does not state its units, and so was taken to be in eV.
    pub(crate) lacks_units: bool,
}

impl std::fmt::Debug for Eam {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Eam").field("elements", &self.elements()).finish_non_exhaustive()
    }
}

impl Eam {
    pub(crate) fn new(tables: Tables) -> Result<Eam> {
        check_positive("the step in density", tables.density_step)?;
        check_positive("the step in distance", tables.distance_step)?;
        check_positive("the greatest density", tables.most_density)?;
        check_positive("the cutoff", tables.cutoff)?;
        // LAMMPS holds a function at its last value, and files rely on that for a step or two.
        let reach = tables.distance_step * (tables.pairs[0].len() + 2) as f64;
        if tables.cutoff > reach {
            refuse!(Invalid, "the cutoff, {}, is past the end of the tables, {reach:.4}", tables.cutoff);
        }
        let functions = tables.pairs.len() + tables.elements.len() * tables.elements[0].densities.len();
        if functions * tables.pairs[0].len() > MOST_KNOTS {
            refuse!(Invalid, "its functions of distance may have at most {MOST_KNOTS} values in all");
        }
        for (at, Element { name, mass, .. }) in tables.elements.iter().enumerate() {
            check_positive(format_args!("the mass of {name}"), *mass)?;
            if tables.position(name) != Some(at) {
                refuse!(Invalid, "the element {name} is there twice");
            }
        }
        Ok(Eam { tables: Arc::new(tables), types: Vec::new(), lacks_units: false })
    }

    /// The same potential, with the element of each type from type 1.
    ///
    /// Without this, a type's name tells its element, or else its mass does.
    pub fn with_elements(self, names: &[impl AsRef<str>]) -> Result<Eam> {
        if !(1..=MOST_TYPES).contains(&names.len()) {
            refuse!(Invalid, "there must be from 1 to {MOST_TYPES} elements, not {}", names.len());
        }
        let types = names.iter().map(|name| self.element_named(name.as_ref())).collect::<Result<_>>()?;
        Ok(Eam { types, ..self })
    }

    /// Each type's element, or if those are not yet known, the file's elements in its own order.
    pub fn elements(&self) -> Vec<&str> {
        let names = self.tables.names();
        if self.types.is_empty() { names } else { self.types.iter().map(|&at| names[at]).collect() }
    }

    /// Where it ends, in Å.
    pub fn cutoff(&self) -> f64 {
        self.tables.cutoff
    }

    fn element_named(&self, name: &str) -> Result<usize> {
        match self.tables.position(name) {
            Some(at) => Ok(at),
            None => {
                refuse!(Invalid, "the potential lacks {name:.70?}; it has {}", self.tables.names().join(", "))
            }
        }
    }

    /// The element that has this mass, if there is only one. A mass of 1 is a placeholder.
    fn element_weighing(&self, mass: f64) -> Option<usize> {
        let all = &self.tables.elements;
        let near = Vec::from_iter((0..all.len()).filter(|&at| is_same_mass(all[at].mass, mass)));
        (near.len() == 1 && mass != 1.0).then(|| near[0])
    }

    fn element_of(&self, kind: usize, kinds: usize, Species { name, mass }: &Species) -> Result<usize> {
        let (named, weighed) = (self.tables.position(name), self.element_weighing(*mass));
        let names = self.tables.names();
        match (self.types.get(kind - 1).copied(), named.or(weighed)) {
            (Some(given), Some(own)) if given != own => {
                let (given, own, clue) =
                    (names[given], names[own], if named.is_some() { "name" } else { "mass" });
                refuse!(
                    Invalid,
                    "type {kind} is given as {given}, but has the {clue} of {own}; list the elements by type"
                )
            }
            (Some(given), None) if [name, names[given]].map(elements::mass).iter().all(Option::is_some) => {
                refuse!(Invalid, "type {kind} is given as {}, but is named {name}", names[given])
            }
            (Some(given), _) => Ok(given),
            _ if named.is_some() || elements::mass(name).is_some() => self.element_named(name),
            (_, Some(weighed)) => Ok(weighed),
            _ if kinds == 1 && names.len() == 1 && *mass == 1.0 => Ok(0),
            _ => refuse!(
                Invalid,
                "type {kind} has neither the name nor the mass, {mass}, of one of the potential's elements ({}); give \
                 the element of each type, by --elements or elements=",
                names.join(", ")
            ),
        }
    }

    /// A system as a simulation has it: each type has its element's name, and the potential's mass if its own was 1.
    #[doc(hidden)]
    pub fn fit(&self, system: &System) -> Result<System> {
        Ok(self.fitted_to(system)?.1)
    }

    /// Warnings of the types that keep another mass than the potential's, which LAMMPS would give them.
    #[doc(hidden)]
    pub fn doubts(&self, system: &System) -> Result<Vec<String>> {
        let (eam, system) = self.fitted_to(system)?;
        let doubt = |((kind, &at), Species { mass, .. }): ((usize, &usize), &Species)| {
            let Element { name, mass: own, .. } = &eam.tables.elements[at];
            (!is_same_mass(*own, *mass)).then(|| {
                format!("type {kind} keeps its mass, {mass}, though the potential's {name} has {own}")
            })
        };
        Ok((1..).zip(&eam.types).zip(&system.species).filter_map(doubt).collect())
    }

    /// The potential with only a system's elements, and that system with their names. A mass of 1 is a placeholder,
    /// since LAMMPS takes the masses from the potential.
    pub(crate) fn fitted_to(&self, system: &System) -> Result<(Eam, System)> {
        let kinds = system.species.len();
        if system.units == Units::Lj {
            refuse!(
                Invalid,
                "an EAM potential is in eV and Å, so the system's units must be metal or real, not lj; give --units or units="
            );
        } else if system.units == Units::Real && self.lacks_units {
            refuse!(
                Invalid,
                "in real units, the potential must say whether it is in eV or kcal/mol; add UNITS: metal or UNITS: real to its first line"
            );
        } else if ![0, kinds].contains(&self.types.len()) {
            refuse!(Invalid, "there are {kinds} types of atom, and {} elements are given", self.types.len());
        }
        let (mut system, mut used, mut types) = (system.clone().with_potential(None), Vec::new(), Vec::new());
        for (kind, species) in (1..).zip(&mut system.species) {
            let at = self.element_of(kind, kinds, species)?;
            let Element { name, mass, .. } = &self.tables.elements[at];
            *species =
                Species { name: name.clone(), mass: if species.mass == 1.0 { *mass } else { species.mass } };
            types.push(used.iter().position(|&other| other == at).unwrap_or(used.len()));
            used.extend((!used.contains(&at)).then_some(at));
        }
        Ok((Eam { tables: Arc::new(self.tables.only(&used)), types, lacks_units: false }, system))
    }
}
