//! The small arrays that describe a recording.

use anyhow::{Result, bail};
use truesum::{DType, Device, View};
use truesum_io::Archive;

/// No field of a probe or its transmits has more numbers.
const LONGEST_FIELD: usize = 1 << 22;

/// A small array's shape, and its numbers in C order.
#[derive(Clone)]
pub struct Numeric(pub Vec<usize>, pub Vec<f64>);

impl Numeric {
    pub fn of(view: &View<'_>, name: &str) -> Result<Numeric> {
        if view.len() > LONGEST_FIELD || view.dtype().is_complex() {
            bail!("{name} must be a few real numbers, and is {} of shape {:?}", view.dtype(), view.shape());
        }
        Ok(Numeric(view.shape().into(), view.cast(DType::F64, &Device::CPU)?.to_vec()?))
    }

    /// An empty field counts as none.
    pub fn field(archive: &Archive, name: &str) -> Result<Option<Numeric>> {
        let Some(stored) = archive.get(name)? else { return Ok(None) };
        Ok(Some(Numeric::of(&stored.values_or_nan()?.view(), name)?).filter(|found| !found.1.is_empty()))
    }
}

/// A field's one number, which it may repeat.
pub fn scalar(archive: &Archive, name: &str) -> Result<Option<f64>> {
    match Numeric::field(archive, name)? {
        Some(Numeric(_, all)) if all.iter().any(|other| other.total_cmp(&all[0]).is_ne()) => {
            bail!("{name} must be one number, and has {} that differ", all.len())
        }
        found => Ok(found.map(|Numeric(_, all)| all[0])),
    }
}
