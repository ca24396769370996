//! Files with no header of their own, whose type and shape the user states.

use std::path::Path;

use truesum::DType;

use crate::stored::{Description, StoredArray};
use crate::{Cause, Error, Input, reject};

/// A type by its usual name, or `rgba8` or `rgba16`: an f32 or an f64 packed into four channels, the least
/// significant first, which are the same bytes.
pub fn packed_type(name: &str) -> truesum::Result<DType> {
    match name.to_ascii_lowercase().as_str() {
        "rgba8" => Ok(DType::F32),
        "rgba16" => Ok(DType::F64),
        _ => name.parse().map_err(|error| truesum::Error::Type(format!("{error}, rgba8 and rgba16"))),
    }
}

/// Opens little-endian elements in C order, after `skip` bytes. If the file holds several arrays of `shape`,
/// they make one more axis in front; an empty shape thus gives a vector.
pub fn read_raw(path: &Path, dtype: DType, shape: &[usize], skip: usize) -> Result<StoredArray, Error> {
    let input = Input::open(path)?;
    let read = || {
        // Before a stream is taken in.
        let Some(each) = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len)) else {
            reject!("no file can hold the shape {shape:?}");
        };
        let bytes = input.into_bytes()?;
        let len = bytes.len().saturating_sub(skip);
        if len == 0 || !len.is_multiple_of(each) {
            reject!(
                "it has {len} bytes of data, which are not a whole number of times the {each} of {dtype} in the shape {shape:?}"
            );
        }
        let shape = if len == each { shape.to_vec() } else { [&[len / each], shape].concat() };
        StoredArray::new(
            bytes,
            Description { dtype, shape, fortran_order: false, big_endian: false, data: skip..skip + len },
        )
    };
    read().map_err(|cause: Cause| cause.at(path))
}
