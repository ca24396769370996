//! The values that an array's stored numbers stand for, of which some may be missing.

use std::io::Write;

use truesum::{DType, Device, MAX_RANK, View};

use crate::bytes::Spool;
use crate::netcdf::Conventions;
use crate::slabs::{SLAB_LEN, slabs};
use crate::{Cause, StoredArray};

/// An array's values, or those of a slab of it. Only a NetCDF variable's differ from what is stored.
pub struct Values {
    pub(crate) array: StoredArray,
    present: Option<StoredArray>,
    missing: usize,
}

impl Values {
    /// Those that are missing hold any number.
    pub fn view(&self) -> View<'_> {
        self.array.view()
    }

    /// If some are missing, a mask of the others.
    pub fn present(&self) -> Option<View<'_>> {
        self.present.as_ref().map(StoredArray::view)
    }

    /// Gives back the memory of what has been read of its file.
    pub fn release(&self) {
        self.array.release();
    }

    /// How many are missing.
    pub fn missing(&self) -> usize {
        self.missing
    }
}

impl StoredArray {
    /// The type of its values.
    pub fn dtype(&self) -> DType {
        self.conventions().ok().flatten().map_or(self.view().dtype(), Conventions::dtype)
    }

    /// Whether unpacking all of it would take a temporary file.
    pub fn is_packed_and_large(&self) -> bool {
        self.conventions().ok().flatten().is_some_and(Conventions::is_packed) && self.view().len() > SLAB_LEN
    }

    /// All its values. Packed ones are unpacked: into a temporary file, if they are many.
    pub fn values(&self) -> Result<Values, Cause> {
        let conventions = self.conventions_that_matter()?;
        self.decoded(self.view(), conventions, conventions.is_some_and(Conventions::is_packed), SLAB_LEN)
    }

    /// Its values in C order, a few MiB or `len` at a time, as far as cutting only the first `axes` allows.
    /// Values that are as they are stored come all at once.
    pub fn slabs(
        &self,
        axes: usize,
        len: usize,
    ) -> Result<impl Iterator<Item = Result<Values, Cause>>, Cause> {
        let (conventions, len) = (self.conventions_that_matter()?, len.max(SLAB_LEN));
        let slabs = slabs(self.view(), len, if conventions.is_some() { axes } else { 0 });
        Ok(slabs.map(move |slab| self.decoded(slab, conventions, true, len)))
    }

    /// All its values, with NaN for those that are missing, for which whole ones become floats.
    pub fn values_or_nan(&self) -> Result<Values, Cause> {
        let conventions = self.conventions_that_matter()?.cloned().map(Conventions::giving_floats);
        self.decoded(self.view(), conventions.as_ref(), true, SLAB_LEN)
    }

    fn conventions_that_matter(&self) -> Result<Option<&Conventions>, Cause> {
        let Some(conventions) = self.conventions()? else { return Ok(None) };
        if conventions.is_packed() {
            return Ok(Some(conventions));
        }
        for slab in slabs(self.view(), SLAB_LEN, MAX_RANK) {
            let is_missing_some = conventions.presence(&slab.to_device(&Device::CPU)?)?.contains(&0);
            self.release();
            if is_missing_some {
                return Ok(Some(conventions));
            }
        }
        Ok(None)
    }

    /// With no conventions or no call to unpack, `part` is all of it, and stays where it is. More than
    /// `in_memory` values go to a temporary file.
    fn decoded(
        &self,
        part: View<'_>,
        conventions: Option<&Conventions>,
        unpack: bool,
        in_memory: usize,
    ) -> Result<Values, Cause> {
        let mut whole = Values { array: self.clone(), present: None, missing: 0 };
        let Some(conventions) = conventions else { return Ok(whole) };
        let (mut values, mut present) = (Spool::new(in_memory.saturating_mul(8)), Spool::new(in_memory));
        for slab in slabs(part.clone(), SLAB_LEN, MAX_RANK) {
            let stored = slab.to_device(&Device::CPU)?;
            self.release();
            let presence = conventions.presence(&stored)?;
            whole.missing += presence.iter().filter(|&&present| present == 0).count();
            present.write_all(&presence)?;
            if unpack {
                values.write_all(conventions.values(stored, &presence)?.as_bytes().unwrap_or_default())?;
            }
        }
        if unpack {
            whole.array = StoredArray::dense(values.finish()?, conventions.dtype(), part.shape(), false)?;
        }
        if whole.missing > 0 {
            whole.present = Some(StoredArray::dense(present.finish()?, DType::Bool, part.shape(), false)?);
        }
        Ok(whole)
    }
}
