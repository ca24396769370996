//! Finds columns by their names or numbers.

use std::collections::HashMap;

use crate::{Cause, reject};

/// A table's headings. A column is named in any letter case, with or without its unit, or numbered from 1.
pub struct Headings {
    pub all: Vec<String>,
    /// The cells of any row of units.
    units: Vec<String>,
    /// The columns by each of three ever looser spellings.
    places: [HashMap<String, Vec<usize>>; 3],
}

/// A heading's name, and any unit in brackets after it.
fn name_and_unit(heading: &str) -> (&str, Option<&str>) {
    match heading.split_once(['(', '[']) {
        Some((name, unit)) => (name.trim(), Some(unit.trim_end_matches([')', ']']).trim())),
        None => (heading, None),
    }
}

impl Headings {
    pub fn new(all: Vec<String>) -> Headings {
        let mut places: [HashMap<_, Vec<_>>; 3] = Default::default();
        for (place, heading) in all.iter().enumerate() {
            let bare = name_and_unit(heading).0.trim_start_matches('#').trim();
            let spellings = [heading.clone(), heading.trim().to_lowercase(), bare.to_lowercase()];
            places
                .iter_mut()
                .zip(spellings)
                .for_each(|(places, name)| places.entry(name).or_default().push(place));
        }
        Headings { all, units: Vec::new(), places }
    }

    pub fn with_units(self, units: Vec<String>) -> Headings {
        Headings { units, ..self }
    }

    pub fn unit_of(&self, place: usize) -> Option<&str> {
        let in_row = self.units.get(place).map(|unit| unit.trim_matches(['(', ')', '[', ']']));
        name_and_unit(&self.all[place]).1.or(in_row).filter(|unit| !unit.is_empty())
    }

    /// The columns that a name may mean: those spelt just so, or else those in another letter case or with a unit.
    pub fn named(&self, name: &str) -> &[usize] {
        let ([exact, looser @ ..], lower) = (&self.places, name.trim().to_lowercase());
        exact
            .get(name)
            .or_else(|| looser.iter().find_map(|places| places.get(&lower)))
            .map_or(&[], Vec::as_slice)
    }

    /// The column that a name means if it is taken as a number.
    pub fn numbered(&self, name: &str) -> Option<usize> {
        name.parse::<usize>().ok()?.checked_sub(1).filter(|&place| place < self.all.len())
    }

    pub fn has(&self, name: &str) -> bool {
        !self.named(name).is_empty() || self.numbered(name).is_some()
    }

    pub fn place_of(&self, name: &str) -> Result<usize, Cause> {
        match (self.named(name), self.numbered(name)) {
            (&[only], _) | ([], Some(only)) => Ok(only),
            ([], None) => reject!("it has no column {name:?}; it has {:.300}", format!("{:?}", self.all)),
            (&[first, second, ..], _) => {
                reject!("columns {} and {} are both {name:?}; give one's number", first + 1, second + 1)
            }
        }
    }

    /// What finds this column and no other: its heading, or else its number.
    pub fn name_of(&self, place: usize) -> String {
        let heading = &self.all[place];
        if !heading.is_empty() && self.named(heading) == [place] {
            heading.clone()
        } else {
            (place + 1).to_string()
        }
    }
}
