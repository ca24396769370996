//! NetCDF-4, which is HDF5 with a dataset for each dimension, attached to the variables that have it.

use std::collections::HashMap;

use hdf5_reader::{Dataset, Hdf5File};

use super::element::Element;
use crate::netcdf::{Attribute, Conventions};

/// The prefix of a variable that has a dimension's name, but is not its coordinates.
pub(super) const NOT_COORDINATES: &str = "_nc4_non_coord_";

fn has(dataset: &Dataset, name: &str) -> bool {
    dataset.attribute(name).is_ok()
}

/// A dimension with no variable of coordinates, whose dataset holds nothing.
pub(super) fn is_bare_dimension(dataset: &Dataset) -> bool {
    let name = dataset.attribute("NAME").and_then(|name| name.read_string());
    name.is_ok_and(|name| name.starts_with("This is a netCDF dimension but not a netCDF variable"))
}

/// The first of a dataset's attributes that would change a variable's values.
pub(super) fn convention_of(dataset: &Dataset) -> Option<&'static str> {
    Conventions::NAMES.into_iter().find(|name| has(dataset, name))
}

/// Before its version 4.4.1, the library left no mark but on the dimensions, and at times none there.
pub(super) fn is_netcdf<'a>(file: &Hdf5File, mut datasets: impl Iterator<Item = &'a Dataset>) -> bool {
    let is_marked = |name| file.root_group().is_ok_and(|root| root.attribute(name).is_ok());
    ["_NCProperties", "_nc3_strict"].into_iter().any(is_marked)
        || datasets.any(|dataset| {
            has(dataset, "_Netcdf4Dimid")
                || is_bare_dimension(dataset)
                || has(dataset, "DIMENSION_LIST") && convention_of(dataset).is_some()
        })
}

pub(super) fn attribute(dataset: &Dataset, name: &str) -> Option<Attribute> {
    let found = dataset.attribute(name).ok()?;
    let numbers =
        Element::of(&found.datatype).filter(|element| element.offsets.len() == 1).and_then(|element| {
            let len = (found.num_elements().ok()? as usize).checked_mul(element.size)?;
            Attribute::of_numbers(found.raw_data.get(..len)?, element.part, element.big_endian).ok()
        });
    Some(numbers.unwrap_or_else(|| Attribute::Text(found.read_string().unwrap_or_default())))
}

fn dimension_ids(dataset: &Dataset, name: &str) -> Vec<i32> {
    dataset.attribute(name).and_then(|ids| ids.read_1d()).unwrap_or_default()
}

/// The addresses of the dimensions' datasets, by their ids.
fn dimensions_by_id<'a>(datasets: impl Iterator<Item = &'a Dataset>) -> HashMap<i32, u64> {
    let id_of =
        |dataset: &Dataset| Some((*dimension_ids(dataset, "_Netcdf4Dimid").first()?, dataset.address()));
    datasets.filter(|dataset| has(dataset, "CLASS")).filter_map(id_of).collect()
}

/// The address of the dataset of an axis' dimension. A variable of coordinates is its own first dimension, and gives any
/// others by their ids.
fn dimension_of(dataset: &Dataset, axis: usize, by_id: &HashMap<i32, u64>) -> Option<u64> {
    match dataset.attribute("DIMENSION_LIST") {
        Ok(list) => {
            let reference = list.raw_data.chunks_exact(dataset.vlen_reference_size()).nth(axis)?;
            Some(u64::from_le_bytes(*dataset.resolve_vlen_reference_bytes(reference, 8).ok()?.first_chunk()?))
        }
        Err(_) if axis == 0 => Some(dataset.address()),
        Err(_) => by_id.get(dimension_ids(dataset, "_Netcdf4Coordinates").get(axis)?).copied(),
    }
}

/// That address for each axis, as far as they have one.
pub(super) fn dimensions_of<'a>(variable: &Dataset, datasets: impl Iterator<Item = &'a Dataset>) -> Vec<u64> {
    let (by_id, is_attached) =
        (dimensions_by_id(datasets), has(variable, "DIMENSION_LIST") || has(variable, "CLASS"));
    (0..variable.ndim())
        .map_while(|axis| dimension_of(variable, axis, &by_id).filter(|_| is_attached))
        .collect()
}

/// And for each unlimited axis.
fn unlimited_dimensions(dataset: &Dataset, by_id: &HashMap<i32, u64>) -> Vec<(usize, u64)> {
    let axes = dataset.max_dims().unwrap_or_default().iter().take(dataset.ndim()).enumerate();
    let unlimited = axes.filter(|(_, len)| **len == u64::MAX);
    unlimited.filter_map(|(axis, _)| Some((axis, dimension_of(dataset, axis, by_id)?))).collect()
}

/// An unlimited dimension is as long as the longest variable along it, and the others end in cells never written.
pub(super) fn shape_of<'a>(
    variable: &Dataset,
    datasets: impl Iterator<Item = &'a Dataset> + Clone,
) -> Vec<usize> {
    let mut shape: Vec<_> = variable.shape().iter().map(|&len| len as usize).collect();
    let by_id = dimensions_by_id(datasets.clone());
    let mut lengths = HashMap::new();
    for dataset in datasets.filter(|dataset| !is_bare_dimension(dataset)) {
        for (axis, dimension) in unlimited_dimensions(dataset, &by_id) {
            let len = lengths.entry(dimension).or_insert(0);
            *len = dataset.shape()[axis].max(*len);
        }
    }
    for (axis, dimension) in unlimited_dimensions(variable, &by_id) {
        shape[axis] = shape[axis].max(lengths.get(&dimension).map_or(0, |&len| len as usize));
    }
    shape
}
