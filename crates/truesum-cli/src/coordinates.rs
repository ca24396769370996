//! Whether two NetCDF files have the same grid along a dimension.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use truesum::DType;

use crate::present;

/// The variable named as its dimension. It is read as f32, since one file may store in f64 what another stores in f32.
/// A pipe cannot be read twice, and so has none.
fn coordinates(path: &Path, dimension: &str) -> Option<Vec<f32>> {
    let values = truesum_io::read_array(Some(path).filter(|path| path.is_file())?, Some(dimension)).ok()?;
    let view = Some(values.view()).filter(|view| view.shape().len() == 1)?;
    view.cast(DType::F32, &view.device()).ok()?.to_vec().ok()
}

/// The first file's coordinates, which are read once however many files are compared with it.
pub struct Grid<'a> {
    path: &'a Path,
    known: HashMap<String, Option<Vec<f32>>>,
}

impl<'a> Grid<'a> {
    pub fn of(path: &'a Path) -> Grid<'a> {
        Grid { path, known: HashMap::new() }
    }

    /// Whether `other` has these coordinates in reverse. Any other order of them is refused. Different
    /// coordinates may be the same places in other units, so they are a warning.
    pub fn is_reversed_in(&mut self, other: &Path, dimension: &str, len: usize) -> Result<bool> {
        let ours = self.known.entry(dimension.into()).or_insert_with(|| coordinates(self.path, dimension));
        let Some(mut ours) = ours.clone().filter(|ours| ours.len() == len && len > 1) else {
            return Ok(false);
        };
        let Some(mut theirs) =
            coordinates(other, dimension).filter(|theirs| theirs.len() == len && *theirs != ours)
        else {
            return Ok(false);
        };
        if theirs.iter().rev().eq(&ours) {
            return Ok(true);
        }
        let (other, first) = (other.display(), self.path.display());
        let ends = |values: &[f32]| format!("{} to {}", values[0], values[len - 1]);
        let (their_ends, our_ends) = (ends(&theirs), ends(&ours));
        theirs.sort_by(f32::total_cmp);
        ours.sort_by(f32::total_cmp);
        if theirs == ours {
            bail!("{other}: its coordinates along {dimension:?} are those of {first} in another order");
        }
        present::warn(format_args!(
            "{other}: its coordinates along {dimension:?} ({their_ends}) are not those of {first} ({our_ends}); the two \
         are paired by position"
        ));
        Ok(false)
    }
}
