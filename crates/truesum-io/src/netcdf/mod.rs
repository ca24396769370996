//! The conventions that NetCDF-3 shares with NetCDF-4, which is HDF5.

mod conventions;
mod coordinates;
mod numbers;
mod unpacking;

pub(crate) use conventions::Conventions;
pub use coordinates::{Coordinate, Coordinates};
pub(crate) use numbers::{Attribute, default_fill};
