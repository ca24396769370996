//! Opens an array file of any format, which its first bytes tell.

use std::fs::File;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::Path;

use truesum::{DType, View};

use crate::{Cause, Error, npy, npz, reject, safetensors};

pub(crate) type Bytes = Box<dyn Deref<Target = [u8]> + Send + Sync>;

/// What a header says of an array, and where in the file its elements are.
pub(crate) struct Description {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    pub big_endian: bool,
    pub data: Range<usize>,
}

/// An array in a file. The file is mapped, not read, unless it is compressed or a pipe.
pub struct StoredArray {
    bytes: Bytes,
    description: Description,
}

impl StoredArray {
    pub(crate) fn new(bytes: Bytes, description: Description) -> Result<StoredArray, Cause> {
        let stored = StoredArray { bytes, description };
        stored.checked_view()?;
        Ok(stored)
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

/// Opens an array in a .npy, .npz or safetensors file. `name` may be left out if there is only one.
pub fn read_array(path: &Path, name: Option<&str>) -> Result<StoredArray, Error> {
    open(path).and_then(|bytes| parse(bytes, name)).map_err(|cause| cause.at(path))
}

fn open(path: &Path) -> Result<Bytes, Cause> {
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        // SAFETY: as with any mapped file, another program must not shorten it while it is read.
        return Ok(Box::new(unsafe { memmap2::Mmap::map(&file) }?));
    }
    // A stream may be endless, so its start must look right before the rest is taken in.
    let mut bytes = Vec::new();
    file.by_ref().take(9).read_to_end(&mut bytes)?;
    reader_for(&bytes)?;
    file.read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}

type Reader = fn(Bytes, Option<&str>) -> Result<StoredArray, Cause>;

fn reader_for(start: &[u8]) -> Result<Reader, Cause> {
    match start {
        [] => reject!("it is empty"),
        _ if npy::MAGIC.starts_with(&start[..start.len().min(npy::MAGIC.len())]) => Ok(npy::read),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(npz::read),
        [_, _, _, _, _, _, _, 0, b'{', ..] => Ok(safetensors::read),
        [0x80, 2..=5, ..] => {
            reject!("it is a Python pickle, which is never run; save the array with numpy.save")
        }
        _ => reject!("it is not a .npy, .npz or safetensors file"),
    }
}

fn parse(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    reader_for(&bytes)?(bytes, name)
}

/// The array that `wanted` names: exactly, or else as the only match in another letter case.
pub(crate) fn choose(mut names: Vec<String>, wanted: Option<&str>) -> Result<String, Cause> {
    names.sort();
    let alike: Vec<_> =
        names.iter().filter(|name| wanted.is_none_or(|wanted| name.eq_ignore_ascii_case(wanted))).collect();
    match (wanted, &alike[..]) {
        _ if names.is_empty() => reject!("it holds no arrays"),
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => Ok(wanted.into()),
        (_, [only]) => Ok((*only).clone()),
        (None, _) => Err(Cause::SeveralArrays(names)),
        (Some(wanted), _) => reject!("it has no array named {wanted:?}; it holds {}", names.join(", ")),
    }
}
