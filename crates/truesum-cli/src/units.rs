//! Whether files that are read as one give the same units.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::Path;

use truesum_io::{Chosen, StoredArray};

use crate::present::warn;

/// The units that the files so far have given for each column, or for their one variable.
#[derive(Default)]
pub struct Units(HashMap<usize, BTreeSet<String>>);

impl Units {
    /// Warns of a unit that is new to a column which had another.
    fn compare(&mut self, column: usize, unit: Option<&str>, path: &Path, what: impl Display) {
        let Some(unit) = unit else { return };
        let (known, path) = (self.0.entry(column).or_default(), path.display());
        if let Some(earlier) = known.first().filter(|_| !known.contains(unit)) {
            warn(format_args!(
                "{path}: {what} is in {unit:?}, and an earlier file's in {earlier:?}; nothing is converted"
            ));
        }
        known.insert(unit.into());
    }

    pub fn compare_table(&mut self, path: &Path, chosen: &Chosen) {
        for (at, column) in chosen.values().enumerate() {
            self.compare(at, column.unit.as_deref(), path, format_args!("its column {:?}", column.name));
        }
    }

    pub fn compare_array(&mut self, path: &Path, array: &StoredArray) {
        self.compare(0, array.units(), path, "its variable");
    }
}
