//! Opens an array file of any format, which its first bytes tell.

use std::ops::Range;
use std::path::Path;

use truesum::{DType, View};

use crate::bytes::Bytes;
use crate::{Cause, Error, Input, hdf5, mat, npy, npz, reject, safetensors};

/// What a header says of an array, and where in the file its elements are.
pub(crate) struct Description {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    pub big_endian: bool,
    pub data: Range<usize>,
}

/// An array in a file. The file is mapped, not read. What is compressed, or comes from a pipe, is first
/// unpacked: into a temporary file, if it is large.
pub struct StoredArray {
    bytes: Bytes,
    description: Description,
    from_matlab: bool,
}

impl StoredArray {
    pub(crate) fn new(bytes: Bytes, description: Description) -> Result<StoredArray, Cause> {
        let stored = StoredArray { bytes, description, from_matlab: false };
        stored.checked_view()?;
        Ok(stored)
    }

    pub(crate) fn saved_by_matlab(self) -> StoredArray {
        StoredArray { from_matlab: true, ..self }
    }

    pub(crate) fn is_from_matlab(&self) -> bool {
        self.from_matlab
    }

    pub(crate) fn release(&self) {
        self.bytes.release();
    }

    /// Its elements, where they lie.
    pub fn view(&self) -> View<'_> {
        self.checked_view().expect("it was checked when it was opened")
    }

    fn checked_view(&self) -> Result<View<'_>, Cause> {
        let Description { dtype, shape, fortran_order, big_endian, data } = &self.description;
        let Some(bytes) = self.bytes.get(data.clone()) else {
            reject!("it is truncated");
        };
        let flat = View::from_bytes(bytes, *dtype)?;
        let view = match fortran_order {
            true => flat.reshape(&shape.iter().rev().copied().collect::<Vec<_>>())?.transpose(),
            false => flat.reshape(shape)?,
        };
        Ok(if *big_endian { view.swap_bytes() } else { view })
    }
}

/// Opens an array in a .npy, .npz, safetensors, MATLAB or HDF5 file. `name` may be left out if there is only
/// one.
pub fn read_array(path: &Path, name: Option<&str>) -> Result<StoredArray, Error> {
    Input::open(path)?.into_array(name)
}

type Reader = fn(Bytes, Option<&str>) -> Result<StoredArray, Cause>;

pub(crate) fn reader_for(start: &[u8]) -> Result<Reader, Cause> {
    match start {
        [] => reject!("it is empty"),
        _ if npy::MAGIC.starts_with(&start[..start.len().min(npy::MAGIC.len())]) => Ok(npy::read),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(npz::read),
        [_, _, _, _, _, _, _, 0, b'{', ..] => Ok(safetensors::read),
        _ if start.starts_with(b"MATLAB") => Ok(mat::read),
        // An HDF5 file may begin with a block of the user's, whose size is a power of two.
        _ if [0, 512, 1024, 2048, 4096]
            .iter()
            .any(|&at| start.get(at..).is_some_and(|rest| rest.starts_with(hdf5::MAGIC))) =>
        {
            Ok(hdf5::read)
        }
        _ if start.starts_with(b"# Created") => {
            reject!("it is in Octave's text format; write it with save -v7")
        }
        [0x80, 2..=5, ..] => {
            reject!("it is a Python pickle, which is never run; save the array with numpy.save")
        }
        _ => reject!("it is not a .npy, .npz, safetensors, MATLAB (v5 to v7.3) or HDF5 file"),
    }
}

/// The array that `wanted` names: exactly, or else as the only match in another letter case.
pub(crate) fn choose(mut names: Vec<String>, wanted: Option<&str>) -> Result<String, Cause> {
    names.sort();
    let alike: Vec<_> =
        names.iter().filter(|name| wanted.is_none_or(|wanted| name.eq_ignore_ascii_case(wanted))).collect();
    match (wanted, &alike[..]) {
        _ if names.is_empty() => reject!("it holds no arrays of numbers"),
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => Ok(wanted.into()),
        (_, [only]) => Ok((*only).clone()),
        (None, _) => Err(Cause::SeveralArrays(names)),
        (Some(wanted), _) => reject!("it has no array named {wanted:?}; it holds {}", names.join(", ")),
    }
}
