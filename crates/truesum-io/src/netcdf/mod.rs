//! NetCDF: the classic formats, and the conventions that those share with NetCDF-4, which is HDF5.

pub(crate) mod classic;
mod conventions;
mod numbers;
mod unpacking;

pub(crate) use conventions::Conventions;
pub(crate) use numbers::{Attribute, default_fill};
