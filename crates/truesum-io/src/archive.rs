//! A file that is opened once for many of its arrays, such as the fields of a struct.

use crate::bytes::Bytes;
use crate::formats::reader_for;
use crate::stored::Fetch;
use crate::{Cause, Error, Input, StoredArray, mat};

/// The arrays of numbers in a MATLAB or HDF5 file, by name.
pub struct Archive {
    names: Vec<String>,
    fetch: Fetch,
    is_matlab: bool,
}

impl Input {
    /// Its arrays, if it is a MATLAB or HDF5 file.
    pub fn into_archive(self) -> Result<Option<Archive>, Error> {
        let path = self.path().to_owned();
        let read = || {
            reader_for(self.start())?;
            let is_matlab = self.start().starts_with(b"MATLAB");
            if !is_matlab && !crate::formats::is_hdf5(self.start()) {
                return Ok(None);
            }
            let (mut names, fetch) = list(self.into_bytes()?, is_matlab)?;
            names.sort();
            Ok(Some(Archive { names, fetch, is_matlab }))
        };
        read().map_err(|cause: Cause| cause.at(&path))
    }
}

fn list(bytes: Bytes, is_matlab: bool) -> Result<(Vec<String>, Fetch), Cause> {
    match is_matlab.then(|| mat::names(&bytes)).transpose()?.flatten() {
        Some(names) => Ok((names, Box::new(move |name| mat::read(bytes.clone(), Some(name))))),
        #[cfg(feature = "hdf5")]
        None => crate::hdf5::list(bytes, is_matlab),
        #[cfg(not(feature = "hdf5"))]
        None => Err(Cause::left_out("of MATLAB 7.3", "hdf5")),
    }
}

impl Archive {
    /// In order. MATLAB's fields follow a `.`, and HDF5's members a `/`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether it is a .mat file.
    pub fn is_matlab(&self) -> bool {
        self.is_matlab
    }

    /// The array of this name, exactly or else in another letter case.
    pub fn get(&self, name: &str) -> Result<Option<StoredArray>, Cause> {
        let exact = self.names.binary_search_by(|own| own.as_str().cmp(name)).ok().map(|at| &self.names[at]);
        let found = exact.or_else(|| self.names.iter().find(|own| own.eq_ignore_ascii_case(name)));
        found.map(|name| (self.fetch)(name)).transpose()
    }
}
