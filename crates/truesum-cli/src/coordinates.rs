//! Whether two NetCDF files have the same grid along a dimension.

use std::path::Path;

use anyhow::{Result, bail};
use truesum::DType;

use crate::present;

/// The variable named as its dimension. It is read as f32, since one file may store in f64 what another stores in f32.
/// A pipe cannot be read twice, and so has none.
fn coordinates(path: &Path, dimension: &str, len: usize) -> Option<Vec<f32>> {
    let values = truesum_io::read_array(Some(path).filter(|path| path.is_file())?, Some(dimension)).ok()?;
    let view = Some(values.view()).filter(|view| view.shape() == [len])?;
    view.cast(DType::F32, &view.device()).ok()?.to_vec().ok()
}

/// Whether `other` has the coordinates of `first` in reverse. Any other order of them is refused. Different
/// coordinates may be the same places in other units, so they are a warning.
pub fn are_reversed(other: &Path, first: &Path, dimension: &str, len: usize) -> Result<bool> {
    let read = |path| coordinates(path, dimension, len).filter(|_| len > 1);
    let both = read(other).and_then(|theirs| Some((theirs, read(first)?)));
    let Some((mut theirs, mut ours)) = both.filter(|(theirs, ours)| theirs != ours) else {
        return Ok(false);
    };
    if theirs.iter().rev().eq(&ours) {
        return Ok(true);
    }
    let (other, first) = (other.display(), first.display());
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
