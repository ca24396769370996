//! What MATLAB adds to HDF5 in its .mat files of version 7.3, whose axes are in reverse.

use hdf5_reader::Dataset;
use hdf5_reader::group::Group;
use truesum::{DType, MAX_RANK};

use super::damaged;
use crate::bytes::Bytes;
use crate::{Cause, StoredArray};

fn class(dataset: &Dataset) -> Option<String> {
    dataset.attribute("MATLAB_class").and_then(|class| class.read_string()).ok()
}

/// The type that a dataset's class names. Text is stored as integers too.
pub(super) fn class_type(dataset: &Dataset) -> Option<DType> {
    match &*class(dataset)? {
        "logical" => Some(DType::Bool),
        "double" => Some(DType::F64),
        "single" => Some(DType::F32),
        name => DType::ALL.iter().copied().find(|dtype| dtype.is_integer() && dtype.numpy_name() == name),
    }
}

pub(super) fn is_numbers(dataset: &Dataset) -> bool {
    class_type(dataset).is_some() || class(dataset).is_none() && !is_empty(dataset)
}

/// MATLAB's own groups, and sparse matrices.
pub(super) fn is_private(path: &str, group: &Group) -> bool {
    path.starts_with('#') || group.attribute("MATLAB_sparse").is_ok()
}

pub(super) fn is_empty(dataset: &Dataset) -> bool {
    dataset.attribute("MATLAB_empty").is_ok()
}

/// An empty array's dataset holds its shape.
pub(super) fn empty_array(dataset: &Dataset) -> Result<StoredArray, Cause> {
    let lens =
        if dataset.num_elements()? <= MAX_RANK as u64 { Some(dataset.read_array::<u64>()?) } else { None };
    let shape: Vec<_> = lens.iter().flatten().map(|&len| len as usize).collect();
    let dtype = class_type(dataset)
        .filter(|_| shape.contains(&0))
        .ok_or_else(|| damaged("an empty array has elements"))?;
    StoredArray::dense(Bytes::Owned(Default::default()), dtype, &shape, true)
}
