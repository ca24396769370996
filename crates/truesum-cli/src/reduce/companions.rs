//! The arrays of --with and --where, which go with the one that is reduced.

use std::path::PathBuf;

use anyhow::{Result, bail};
use truesum::{Array, View};
use truesum_io::{StoredArray, Values};

use super::Reduce;
use crate::dimensions::{Alignment, Axes, Misfit};
use crate::{missing, present};

/// The array of --where.
pub(super) struct Mask {
    stored: Values,
    /// As bool, if it is a NetCDF variable.
    converted: Option<Array>,
    alignment: Alignment,
}

impl Mask {
    pub fn view(&self) -> Result<View<'_>> {
        self.alignment.apply(self.converted.as_ref().map_or(self.stored.view(), Array::view))
    }
}

impl Reduce {
    /// The array of --with or --where, how it lies beside the first, and whether it is a NetCDF variable.
    pub(super) fn companion(
        &self,
        first: &StoredArray,
        (file, name): (&Option<PathBuf>, &Option<String>),
        flag: &str,
    ) -> Result<Option<(Values, Alignment, bool)>> {
        let Some(path) = file.as_ref().or(name.as_ref().map(|_| &self.files[0])) else { return Ok(None) };
        let array = self.source.open_named(path, name.as_deref(), flag)?;
        let subject = format!("{}: {}", path.display(), name.as_deref().unwrap_or("its array"));
        let alignment = match Alignment::of(&array, first) {
            Ok(alignment) => alignment.by_coordinates([&array, first], [path, &self.files[0]])?,
            Err(Misfit::Foreign(problem)) if !self.axis.as_ref().is_some_and(Axes::has_names) => {
                present::warn(format_args!(
                    "{subject} {problem}; so the two are paired by position, and not by name"
                ));
                Alignment::default()
            }
            Err(Misfit::Foreign(problem) | Misfit::Length(problem)) => bail!("{subject} {problem}"),
        };
        Ok(Some((missing::values_of(&array, path)?, alignment, array.is_from_netcdf())))
    }

    pub(super) fn mask_for(&self, array: &StoredArray) -> Result<Option<Mask>> {
        let mask = self.companion(array, (&self.mask, &self.mask_array), "--where-array")?;
        let of = |(stored, alignment, is_netcdf): (Values, _, bool)| {
            Ok(Mask {
                converted: is_netcdf.then(|| missing::mask_of(&stored)).transpose()?,
                stored,
                alignment,
            })
        };
        mask.map(of).transpose()
    }
}
