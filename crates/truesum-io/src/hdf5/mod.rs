//! HDF5, and the formats that are built on it: NetCDF-4, and MATLAB's .mat files of version 7.3. Nothing outside
//! this module needs hdf5-reader or its codecs.

mod chunks;
mod element;
mod filters;
mod layout;
mod listing;
mod matlab;
mod netcdf4;
mod storage;

use element::Element;
use hdf5_reader::error::Error;
use hdf5_reader::{Dataset, Hdf5File, OpenOptions};
use listing::Listing;
use truesum::{DType, View};

use crate::Cause;
use crate::bytes::Bytes;
use crate::convert::{complex_from, joined};
use crate::netcdf::{Conventions, default_fill};
use crate::stored::{Description, Fetch, StoredArray};

fn damaged(what: impl std::fmt::Display) -> Cause {
    Cause::Contents(format!("it is a damaged or unsupported HDF5 file ({what})"))
}

impl From<Error> for Cause {
    fn from(error: Error) -> Cause {
        match &error {
            Error::Context { path, source } if matches!(**source, Error::UnsupportedLayoutClass(3)) => {
                damaged(format!("{path:?} is a virtual dataset"))
            }
            Error::UnsupportedLayoutClass(3) => damaged("it has a virtual dataset"),
            _ => damaged(error),
        }
    }
}

struct File {
    bytes: Bytes,
    hdf5: Hdf5File,
    listing: Listing,
    is_matlab: bool,
}

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    open(bytes, name.map(|name| name.trim_matches('/')), false)
}

pub(crate) fn read_matlab(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    Ok(open(bytes, name, true)?.saved_by_matlab())
}

/// The names of its datasets of numbers, and a way to each that does not search the rest.
pub(crate) fn list(bytes: Bytes, is_matlab: bool) -> Result<(Vec<String>, Fetch), Cause> {
    let file = File::new(bytes, None, is_matlab)?;
    let names = file.listing.numbers().map(|(name, _)| name.clone()).collect();
    Ok((names, Box::new(move |name| file.read(name, &[file.listing.dataset(name)]))))
}

/// A variable of `len` texts, which NetCDF stores as strings or as rows of characters.
pub(crate) fn texts(bytes: Bytes, path: &str, len: usize) -> Option<Vec<String>> {
    let dataset = File::new(bytes, Some(path), false).ok()?.hdf5.dataset(path).ok()?;
    let width = match *dataset.shape() {
        [rows] if rows == len as u64 => 1,
        [rows, width @ 1..=1024] if rows == len as u64 => width as usize,
        _ => return None,
    };
    Some(dataset.read_strings().ok()?.chunks(width).map(<[String]>::concat).collect())
}

fn open(bytes: Bytes, name: Option<&str>, is_matlab: bool) -> Result<StoredArray, Cause> {
    let file = File::new(bytes, name, is_matlab)?;
    let (name, datasets) = file.listing.choose(name)?;
    file.read(&name, &datasets)
}

impl File {
    fn new(bytes: Bytes, wanted: Option<&str>, is_matlab: bool) -> Result<File, Cause> {
        let hdf5 = Hdf5File::from_owner(bytes.clone(), OpenOptions::default().with_chunk_cache_bytes(0))?;
        Ok(File { listing: Listing::new(&hdf5, is_matlab, wanted)?, bytes, hdf5, is_matlab })
    }

    /// An array's dataset, or those of its two parts.
    fn read(&self, name: &str, datasets: &[&Dataset]) -> Result<StoredArray, Cause> {
        let array = match *datasets {
            [real, imaginary] => self.complex(real, imaginary),
            _ if self.is_matlab && matlab::is_empty(datasets[0]) => matlab::empty_array(datasets[0]),
            _ if self.listing.is_netcdf => self.variable(datasets[0]).map(|array| array.at_path(name)),
            _ => self.dataset(datasets[0]),
        };
        array.map_err(|cause| match cause {
            Cause::Contents(what) => Cause::Contents(format!("{}: {what}", name.escape_debug())),
            other => other,
        })
    }

    fn dataset(&self, dataset: &Dataset) -> Result<StoredArray, Cause> {
        let mut element = Element::of_dataset(dataset)?;
        if element.dtype() == DType::U8 && matlab::class_type(dataset) == Some(DType::Bool) {
            element.part = DType::Bool;
        }
        let shape: Vec<_> = dataset.shape().iter().map(|&len| len as usize).collect();
        let warning = netcdf4::convention_of(dataset).map(|name| {
            format!("the attribute {name} is not applied, since this is HDF5 and not NetCDF; the numbers are as stored")
        });
        Ok(self.array(dataset, &element, shape, None)?.with_warnings(Vec::from_iter(warning)))
    }

    fn complex(&self, real: &Dataset, imaginary: &Dataset) -> Result<StoredArray, Cause> {
        let parts = [self.dataset(real)?, self.dataset(imaginary)?];
        let release = || parts.iter().for_each(StoredArray::release);
        let array = complex_from(
            parts.each_ref().map(StoredArray::view),
            parts[0].shape(),
            self.is_matlab,
            &release,
        )?;
        Ok(array.with_warnings(parts[0].warnings().to_vec()))
    }

    fn variable(&self, dataset: &Dataset) -> Result<StoredArray, Cause> {
        let (element, shape) =
            (Element::of_dataset(dataset)?, netcdf4::shape_of(dataset, self.listing.datasets()));
        let mut warnings = Vec::new();
        let conventions =
            Conventions::new(element.dtype(), &|name| netcdf4::attribute(dataset, name), &mut warnings);
        let own_fill = dataset.fill_value().and_then(|fill| fill.value.as_ref());
        let padding = default_fill(element.dtype(), element.big_endian).filter(|_| own_fill.is_none());
        let dimensions = netcdf4::dimensions_of(dataset, self.listing.datasets());
        let names = dimensions.iter().map_while(|address| self.listing.names.get(address).cloned()).collect();
        let array = self.array(dataset, &element, shape, padding.as_deref())?;
        Ok(array.by_conventions(conventions, warnings).with_dimensions(names))
    }

    fn array(
        &self,
        dataset: &Dataset,
        element: &Element,
        mut shape: Vec<usize>,
        padding: Option<&[u8]>,
    ) -> Result<StoredArray, Cause> {
        // A dataset may have no space at all, not even a single element's.
        if shape.is_empty() && dataset.num_elements()? == 0 {
            shape.push(0);
        }
        let (bytes, data) = storage::stored_bytes((&self.hdf5, &self.bytes), dataset, &shape, padding)?;
        let (dtype, big_endian, fortran_order) = (element.dtype(), element.big_endian, self.is_matlab);
        if fortran_order {
            shape.reverse();
        }
        if element.is_plain() {
            return StoredArray::new(bytes, Description { dtype, shape, fortran_order, big_endian, data });
        }
        let numbers = View::from_bytes(&bytes[data.clone()], element.part)?;
        let part = |&offset: &usize| {
            let part = numbers.as_strided(
                &[data.len() / element.size],
                &[element.size as isize],
                offset.min(data.len()),
            )?;
            Ok(if big_endian { part.swap_bytes() } else { part })
        };
        let parts = element.offsets.iter().map(part).collect::<truesum::Result<Vec<_>>>()?;
        StoredArray::dense(joined(&parts, dtype, &|| bytes.release())?, dtype, &shape, fortran_order)
    }
}
