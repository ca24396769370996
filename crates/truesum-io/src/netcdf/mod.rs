//! The conventions that NetCDF-3 shares with NetCDF-4, which is HDF5.

mod conventions;
mod numbers;
mod unpacking;

pub(crate) use conventions::Conventions;
pub(crate) use numbers::{Attribute, default_fill};
