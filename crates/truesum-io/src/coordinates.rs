//! The NetCDF variable that has a dimension's name, and gives its places.

use std::fmt;
use std::path::Path;

use truesum::{DType, Device};

use crate::formats::is_hdf5;
use crate::{Input, StoredArray, netcdf3};

/// One place along a dimension. Their order serves only to compare sets of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coordinate {
    /// A whole number of any type.
    Whole(i128),
    /// The bits of any other number, as an f64.
    Real(u64),
    /// A name, such as a station's.
    Text(String),
}

impl Coordinate {
    fn of(real: f64) -> Coordinate {
        let is_whole = real as i64 as f64 == real;
        if is_whole { Coordinate::Whole(real as i128) } else { Coordinate::Real(real.to_bits()) }
    }

    /// As a file would store it in f32.
    pub fn narrowed(&self) -> Coordinate {
        match *self {
            Coordinate::Whole(whole) => Coordinate::of((whole as f32).into()),
            Coordinate::Real(bits) => Coordinate::of((f64::from_bits(bits) as f32).into()),
            Coordinate::Text(_) => self.clone(),
        }
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Coordinate::Whole(whole) => write!(f, "{whole}"),
            Coordinate::Real(bits) => write!(f, "{}", f64::from_bits(*bits) as f32),
            Coordinate::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// The places along a dimension.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Coordinates {
    /// In the file's order.
    pub places: Vec<Coordinate>,
    /// Whether they are stored in f32.
    pub are_narrow: bool,
    /// The units of times, which have the date that they count from.
    pub epoch: Option<String>,
}

impl Coordinates {
    /// Those of one axis of a variable that was read from `path`. They are in its group, or in one around that. A pipe cannot be
    /// read twice, and so has none.
    pub fn of(path: &Path, variable: &StoredArray, axis: usize) -> Option<Coordinates> {
        let (dimension, len) =
            (&variable.dimensions().filter(|_| path.is_file())?[axis], variable.shape()[axis]);
        let (group, open) = (variable.group(), || Input::open(path).ok());
        let ends = group.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        ends.map(|end| format!("{}{dimension}", &group[..end])).find_map(|name| {
            let found = match open()?.into_array(Some(&name)) {
                Ok(array) => Coordinates::of_numbers(&array)?,
                Err(_) => Coordinates::of_texts(open()?, &name, len)?,
            };
            Some(found).filter(|found| found.places.len() == len)
        })
    }

    fn of_numbers(array: &StoredArray) -> Option<Coordinates> {
        let values =
            array.values().ok().filter(|values| values.missing() == 0 && array.shape().len() == 1)?;
        let (view, dtype) = (values.view(), array.dtype());
        let cast = |dtype| view.cast(dtype, &Device::CPU).ok();
        let places = match dtype {
            DType::I64 => {
                cast(dtype)?.to_vec().ok()?.into_iter().map(|x: i64| Coordinate::Whole(x.into())).collect()
            }
            DType::U64 => {
                cast(dtype)?.to_vec().ok()?.into_iter().map(|x: u64| Coordinate::Whole(x.into())).collect()
            }
            _ => cast(DType::F64)?.to_vec().ok()?.into_iter().map(Coordinate::of).collect(),
        };
        let epoch = array.units().filter(|units| units.contains(" since ")).map(String::from);
        Some(Coordinates { places, are_narrow: dtype == DType::F32, epoch })
    }

    fn of_texts(input: Input, name: &str, len: usize) -> Option<Coordinates> {
        let texts = match is_hdf5(input.start()) {
            #[cfg(feature = "hdf5")]
            true => crate::hdf5::texts(input.into_bytes().ok()?, name, len)?,
            _ => netcdf3::texts(&input.into_bytes().ok()?, name, len)?,
        };
        let places =
            texts.into_iter().map(|text| Coordinate::Text(text.trim_end_matches(['\0', ' ']).into()));
        Some(Coordinates { places: places.collect(), are_narrow: false, epoch: None })
    }
}
