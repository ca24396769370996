//! NumPy's .npy format, versions 1 to 3: a magic string, a Python dict as text, then the elements.
//!
//! The header is parsed here so that each size it claims is checked before anything is allocated.

use std::ops::Range;
use std::path::Path;

use truesum::{Array, DType, Device};

use crate::bytes::Bytes;
use crate::stored::{Description, StoredArray};
use crate::{Cause, Error, reject, write_whole};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    if let Some(name) = name {
        reject!("a .npy file holds one array with no name, so there is no {name:?}");
    }
    let description = describe(&bytes, 0..bytes.len())?;
    StoredArray::new(bytes, description)
}

/// Reads the header of the .npy file that fills `extent`. `start` is at least that header.
pub(crate) fn describe(start: &[u8], extent: Range<usize>) -> Result<Description, Cause> {
    let (header_len, rest) = match start.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (usize::from(u16::from_le_bytes([*a, *b])), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        Some([major @ (0 | 4..), ..]) => reject!("its .npy version, {major}, is unknown"),
        None if !MAGIC.starts_with(start) => reject!("it is not in the .npy format"),
        _ => reject!("it is truncated, within its header"),
    };
    let Some(header) = rest.get(..header_len) else {
        reject!("it is truncated or damaged: its header claims {header_len} bytes");
    };
    let header = String::from_utf8_lossy(header);
    let (dtype, big_endian) = parse_type(field(&header, "descr")?)?;
    let shape = parse_shape(field(&header, "shape")?)?;
    let fortran_order = match field(&header, "fortran_order")? {
        order if order.starts_with("True") => true,
        order if order.starts_with("False") => false,
        _ => reject!("its header's fortran_order is neither True nor False"),
    };

    let data = extent.start + (start.len() - rest.len()) + header_len..extent.end;
    match shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len)) {
        Some(bytes) if bytes == data.len() => {
            Ok(Description { dtype, shape, fortran_order, big_endian, data })
        }
        Some(bytes) if bytes < data.len() => reject!(
            "its header promises {bytes} bytes of {dtype} in the shape {shape:?}, but {} follow; \
             it is damaged, or several arrays were saved into it",
            data.len()
        ),
        _ => reject!(
            "it is truncated: its header promises {dtype} in the shape {shape:?}, but only {} bytes follow",
            data.len()
        ),
    }
}

/// The header from a key's value on.
fn field<'a>(header: &'a str, key: &str) -> Result<&'a str, Cause> {
    let value = header
        .split_once(key)
        .and_then(|(_, rest)| rest.strip_prefix(['\'', '"'])?.trim_start().strip_prefix(':'));
    match value {
        Some(value) => Ok(value.trim_start()),
        None => reject!("its header is damaged: it has no {key}"),
    }
}

fn parse_shape(text: &str) -> Result<Vec<usize>, Cause> {
    let inside = text.strip_prefix('(').and_then(|text| Some(text.split_once(')')?.0));
    // Python 2 wrote an L after long integers.
    let lens = inside.map(|inside| {
        inside.split(',').map(|len| len.trim().trim_end_matches('L')).filter(|len| !len.is_empty())
    });
    match lens.and_then(|lens| lens.take(truesum::MAX_RANK + 1).map(|len| len.parse().ok()).collect()) {
        Some(shape) => Ok(shape),
        None => reject!("its header's shape is not a tuple of lengths"),
    }
}

fn type_code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 => return None,
        DType::Bool => 'b',
        _ if dtype.is_complex() => 'c',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.size()))
}

/// The type, and whether it is big-endian.
fn parse_type(text: &str) -> Result<(DType, bool), Cause> {
    let Some(descr) = text.strip_prefix(['\'', '"']).and_then(|text| text.split(['\'', '"']).next()) else {
        reject!("it holds records with named fields; save one field as an array of its own");
    };
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    match DType::ALL.iter().find(|&&dtype| type_code(dtype).as_deref() == Some(code)) {
        Some(&dtype) => Ok((dtype, descr.starts_with('>'))),
        None if code.starts_with('O') => {
            reject!("it holds pickled Python objects, which are never run; save numbers instead")
        }
        None if code == "V2" => {
            reject!("its type has no name in .npy; if it is bfloat16, save it as safetensors")
        }
        None if code.starts_with(['U', 'S']) => reject!("it holds text, not numbers"),
        None if code.starts_with(['M', 'm']) => reject!("it holds dates or durations; save them as int64"),
        None => reject!("its type, {descr:.20}, is not supported"),
    }
}

/// Writes a .npy file, whole or not at all.
pub fn write_npy(path: &Path, array: &Array) -> Result<(), Error> {
    let header = npy_header(array.dtype(), array.shape()).map_err(|cause| cause.at(path))?;
    let copy = array.as_buffer().map(|_| array.view().to_device(&Device::CPU)).transpose();
    let copy = copy.map_err(|error| Cause::from(error).at(path))?;
    write_whole(path, |file| {
        file.write_all(&header)?;
        file.write_all(copy.as_ref().unwrap_or(array).as_bytes().unwrap_or_default())
    })
}

/// What comes before the elements, which are little-endian and in C order.
pub fn npy_header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>, Cause> {
    let Some(code) = type_code(dtype) else {
        reject!(".npy has no {} type; ask for the result as f32", dtype);
    };
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let dict = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The elements start on a multiple of 64 bytes, and the header ends with a newline.
    let prefix_len = MAGIC.len() + 4;
    let len = (prefix_len + dict.len() + 1).next_multiple_of(64) - prefix_len;
    Ok([MAGIC, &[1, 0], &(len as u16).to_le_bytes(), format!("{dict:0$}\n", len - 1).as_bytes()].concat())
}
