//! Tells an array file's format by its first bytes.

use crate::bytes::Bytes;
use crate::{Cause, StoredArray, mat, netcdf3, npy, npz, reject, safetensors};

const HDF5_MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";

type Reader = fn(Bytes, Option<&str>) -> Result<StoredArray, Cause>;

/// It may begin with a block of the user's, whose size is a power of two.
pub(crate) fn is_hdf5(start: &[u8]) -> bool {
    [0, 512, 1024, 2048, 4096]
        .iter()
        .any(|&at| start.get(at..).is_some_and(|rest| rest.starts_with(HDF5_MAGIC)))
}

pub(crate) fn reader_for(start: &[u8]) -> Result<Reader, Cause> {
    match start {
        [] => reject!("it is empty"),
        _ if npy::MAGIC.starts_with(&start[..start.len().min(npy::MAGIC.len())]) => Ok(npy::read),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(npz::read),
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => Ok(netcdf3::read),
        [_, _, _, _, _, _, _, 0, b'{', ..] => Ok(safetensors::read),
        _ if start.starts_with(b"MATLAB") => Ok(mat::read),
        _ if is_hdf5(start) => {
            #[cfg(feature = "hdf5")]
            return Ok(crate::hdf5::read);
            #[cfg(not(feature = "hdf5"))]
            return Err(Cause::left_out("HDF5 or NetCDF-4", "hdf5"));
        }
        _ if start.starts_with(b"# Created") => {
            reject!("it is in Octave's text format; write it with save -v7")
        }
        [14, 3, 19, 1, ..] => reject!("it is HDF4, which is not read; convert it to HDF5 or NetCDF"),
        [b'G', b'R', b'I', b'B', ..] => reject!("it is GRIB, which is not read; convert it to NetCDF"),
        [0x80, 2..=5, ..] => {
            reject!("it is a Python pickle, which is never run; save the array with numpy.save")
        }
        _ => reject!("it is not a .npy, .npz, safetensors, MATLAB (v5 to v7.3), NetCDF or HDF5 file"),
    }
}
