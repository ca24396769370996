//! Whether two NetCDF files have the same grid along a dimension.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use truesum_io::{Coordinate, Coordinates, StoredArray};

use crate::present;

/// The first file's coordinates, which are read once however many files are compared with it.
pub struct Grid<'a> {
    path: &'a Path,
    values: StoredArray,
    known: HashMap<usize, Option<Coordinates>>,
}

fn ends(Coordinates { places, epoch, .. }: &Coordinates) -> String {
    let epoch = epoch.as_ref().map_or(String::new(), |epoch| format!(" {}", epoch.escape_debug()));
    format!("{} to {}{epoch}", places[0], places[places.len() - 1])
}

impl<'a> Grid<'a> {
    pub fn of(path: &'a Path, values: &StoredArray) -> Grid<'a> {
        Grid { path, values: values.clone(), known: HashMap::new() }
    }

    /// Whether an axis of `array`, which is from `other`, has these coordinates in reverse. Any other order of them is refused.
    /// Different coordinates may be the same places in other units, so they are a warning.
    pub fn is_reversed_in(&mut self, other: &Path, array: &StoredArray, axis: usize) -> Result<bool> {
        let (dimension, len) = (&array.dimensions().expect("the axis has a name")[axis], array.shape()[axis]);
        let own_axis =
            self.values.dimensions().and_then(|names| names.iter().position(|name| name == dimension));
        let Some(own_axis) = own_axis.filter(|&own| self.values.shape()[own] == len && len > 1) else {
            return Ok(false);
        };
        let known =
            self.known.entry(own_axis).or_insert_with(|| Coordinates::of(self.path, &self.values, own_axis));
        let Some((known, found)) =
            known.as_ref().and_then(|known| Some((known, Coordinates::of(other, array, axis)?)))
        else {
            return Ok(false);
        };
        // One file may store in f64 what another stores in f32.
        let [mut ours, mut theirs] = [known, &found].map(|own| match known.are_narrow == found.are_narrow {
            true => own.places.clone(),
            false => own.places.iter().map(Coordinate::narrowed).collect(),
        });
        let (other, first) = (other.display(), self.path.display());
        if known.epoch == found.epoch {
            if theirs == ours || theirs.iter().rev().eq(&ours) {
                return Ok(theirs != ours);
            }
            theirs.sort();
            ours.sort();
            if theirs == ours {
                bail!("{other}: its coordinates along {dimension:?} are those of {first} in another order");
            }
        }
        present::warn(format_args!(
            "{other}: its coordinates along {dimension:?} ({}) are not those of {first} ({}); the two are paired by position",
            ends(&found),
            ends(known)
        ));
        Ok(false)
    }
}
