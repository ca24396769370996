//! MATLAB's .mat files of level 5, which `save -v6` and `-v7` write: a header, then tagged elements. A
//! variable is an element of sub-elements, perhaps deflated. Version 7.3 is HDF5.

use std::io::{self, Read};
use std::ops::Range;

use flate2::read::ZlibDecoder;
use truesum::{DType, View};

use crate::bytes::Bytes;
use crate::convert::{complex_of, joined};
use crate::stored::{Description, StoredArray, choose};
use crate::{Cause, reject};

const HEADER_BYTES: usize = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const STRUCT_CLASS: u32 = 2;
const COMPLEX_FLAG: u32 = 0x800;
const LOGICAL_FLAG: u32 = 0x200;
const DEEPEST_STRUCT: usize = 16;
/// No list of names or of dimensions is longer.
const LONGEST_LIST: usize = 1 << 20;

fn damaged(error: impl std::fmt::Display) -> Cause {
    Cause::Contents(format!("it is a truncated or damaged .mat file ({error})"))
}

fn class_type(class: u32) -> Option<DType> {
    use DType::*;
    [F64, F32, I8, U8, I16, U16, I32, U32, I64, U64].get(class.wrapping_sub(6) as usize).copied()
}

fn stored_type(tag: u32) -> Option<DType> {
    use DType::*;
    let types =
        [(1, I8), (2, U8), (3, I16), (4, U16), (5, I32), (6, U32), (7, F32), (9, F64), (12, I64), (13, U64)];
    types.into_iter().find(|(number, _)| *number == tag).map(|(_, dtype)| dtype)
}

/// A numeric array, and where its parts' elements start: in the file, or in a deflated element.
struct Variable {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    parts_at: usize,
    deflated: Option<Range<usize>>,
}

struct Elements<R> {
    reader: R,
    position: usize,
    big_endian: bool,
}

impl<R: Read> Elements<R> {
    fn word(&mut self) -> Result<u32, Cause> {
        let mut bytes = [0; 4];
        self.reader.read_exact(&mut bytes).map_err(damaged)?;
        self.position += 4;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// An element's type, and where its contents are. One of up to four bytes shares a word with its size.
    fn tag(&mut self) -> Result<(u32, Range<usize>), Cause> {
        let first = self.word()?;
        let (kind, len) =
            if first >> 16 == 0 { (first, self.word()?) } else { (first & 0xffff, first >> 16) };
        Ok((kind, self.position..self.position + len as usize))
    }

    fn skip_to(&mut self, end: usize) -> Result<(), Cause> {
        let len = end.checked_sub(self.position).ok_or_else(|| damaged("an element overruns its parent"))?;
        self.position +=
            io::copy(&mut self.reader.by_ref().take(len as u64), &mut io::sink()).map_err(damaged)? as usize;
        Ok(())
    }

    /// The items of a short element, each read by `item` from `size` bytes.
    fn list<T>(
        &mut self,
        size: usize,
        item: impl Fn(&mut Self) -> Result<T, Cause>,
    ) -> Result<Vec<T>, Cause> {
        let (start, contents) = (self.position, self.tag()?.1);
        if contents.len() > LONGEST_LIST {
            return Err(damaged(format!("a header claims {} bytes", contents.len())));
        }
        let items = (0..contents.len() / size).map(|_| item(self)).collect::<Result<_, _>>()?;
        self.skip_to(start + (contents.end - start).next_multiple_of(8))?;
        Ok(items)
    }

    fn text(&mut self) -> Result<Vec<u8>, Cause> {
        self.list(1, |this| {
            let mut byte = [0];
            this.position += 1;
            this.reader.read_exact(&mut byte).map(|()| byte[0]).map_err(damaged)
        })
    }

    /// Lists the numeric arrays in the matrix whose tag was just read. `path` is its name in a struct.
    fn matrix(&mut self, path: &[String], found: &mut Vec<Variable>) -> Result<(), Cause> {
        let flags = self.list(4, Self::word)?.first().copied().unwrap_or(0);
        let class = class_type(flags & 0xff);
        if class.is_none() && flags & 0xff != STRUCT_CLASS {
            return Ok(());
        }
        let shape: Vec<_> = self.list(4, Self::word)?.into_iter().map(|len| len as usize).collect();
        let own = [String::from_utf8_lossy(&self.text()?).into_owned()];
        let path = if path.is_empty() { &own[..] } else { path };
        if let Some(real) = class.filter(|_| !path[0].is_empty()) {
            let dtype = if flags & COMPLEX_FLAG != 0 {
                complex_of(real)
            } else if flags & LOGICAL_FLAG != 0 {
                DType::Bool
            } else {
                real
            };
            found.push(Variable {
                name: path.join("."),
                dtype,
                shape,
                parts_at: self.position,
                deflated: None,
            });
        } else if class.is_none() && shape.iter().all(|&len| len == 1) && path.len() < DEEPEST_STRUCT {
            let width = self.list(4, Self::word)?.first().map_or(1, |&width| width.max(1) as usize);
            for field in self.text()?.chunks(width) {
                let field =
                    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default());
                let contents = self.tag()?.1;
                if !contents.is_empty() {
                    self.matrix(&[path, &[field.into_owned()]].concat(), found)?;
                }
                self.skip_to(contents.end)?;
            }
        }
        Ok(())
    }
}

fn elements_at(bytes: &Bytes, position: usize, big_endian: bool) -> Elements<impl Read> {
    Elements { reader: bytes.reader(bytes.get(position..).unwrap_or_default()), position, big_endian }
}

fn variables(bytes: &Bytes, big_endian: bool) -> Result<Vec<Variable>, Cause> {
    let (mut found, mut position) = (Vec::new(), HEADER_BYTES);
    while position < bytes.len() {
        let (mut file, known) = (elements_at(bytes, position, big_endian), found.len());
        let (kind, contents) = file.tag()?;
        let stored = bytes.get(contents.clone()).ok_or_else(|| damaged("a variable runs past the end"))?;
        if kind == COMPRESSED {
            let mut inflated =
                Elements { reader: ZlibDecoder::new(bytes.reader(stored)), position: 0, big_endian };
            inflated.tag()?;
            inflated.matrix(&[], &mut found)?;
            found[known..].iter_mut().for_each(|variable| variable.deflated = Some(contents.clone()));
        } else if kind == MATRIX && !contents.is_empty() {
            file.matrix(&[], &mut found)?;
        }
        position = contents.end;
    }
    Ok(found)
}

/// Whether it is big-endian, unless it is of version 7.3.
fn byte_order(file: &Bytes) -> Result<Option<bool>, Cause> {
    match file.get(HEADER_BYTES - 4..HEADER_BYTES) {
        Some(b"\0\x01IM") => Ok(Some(false)),
        Some(b"\x01\0MI") => Ok(Some(true)),
        Some(b"\0\x02IM" | b"\x02\0MI") => Ok(None),
        _ => Err(damaged("its header has no known version")),
    }
}

/// Those of its arrays, unless it is of version 7.3.
pub(crate) fn names(file: &Bytes) -> Result<Option<Vec<String>>, Cause> {
    let found = byte_order(file)?.map(|big_endian| variables(file, big_endian)).transpose()?;
    Ok(found.map(|found| found.into_iter().map(|variable| variable.name).collect()))
}

pub(crate) fn read(file: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    let Some(big_endian) = byte_order(&file)? else {
        #[cfg(feature = "hdf5")]
        return crate::hdf5::read_matlab(file, name);
        #[cfg(not(feature = "hdf5"))]
        return Err(Cause::left_out("of MATLAB 7.3", "hdf5"));
    };
    let found = variables(&file, big_endian)?;
    let name = choose(found.iter().map(|variable| variable.name.clone()).collect(), name)?;
    let Variable { dtype, shape, mut parts_at, deflated, .. } =
        found.into_iter().rfind(|variable| variable.name == name).expect("it was chosen from these");
    let bytes = match deflated {
        Some(range) => Bytes::spool(|spool| {
            let mut inflated = ZlibDecoder::new(file.reader(&file[range])).take(1 << 33);
            io::copy(&mut inflated, spool).map(drop).map_err(|error| {
                if error.kind() == io::ErrorKind::Other { error.into() } else { damaged(error) }
            })
        })?,
        None => file,
    };

    let (len, mut parts) = (shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis)), Vec::new());
    for _ in 0..1 + usize::from(dtype.is_complex()) {
        let (kind, data) = elements_at(&bytes, parts_at, big_endian).tag()?;
        let fits = |stored: &DType| {
            data.end <= bytes.len() && len.and_then(|len| len.checked_mul(stored.size())) == Some(data.len())
        };
        let stored = stored_type(kind)
            .filter(fits)
            .ok_or_else(|| damaged(format!("{name} does not fill its shape, {shape:?}")))?;
        parts_at += (data.end - parts_at).next_multiple_of(8);
        parts.push((stored, data));
    }
    let array = match &parts[..] {
        [(stored, data)] if *stored == dtype || (*stored, dtype) == (DType::U8, DType::Bool) => {
            StoredArray::new(
                bytes,
                Description { dtype, shape, fortran_order: true, big_endian, data: data.clone() },
            )
        }
        _ if dtype == DType::Bool => reject!("{name} is logical, but is not stored as bytes"),
        // MATLAB stores numbers in the narrowest type that holds them, and the imaginary parts after the real.
        _ => {
            let view = |(stored, data): &(DType, Range<usize>)| {
                View::from_bytes(&bytes[data.clone()], *stored)
                    .map(|view| if big_endian { view.swap_bytes() } else { view })
            };
            let parts = parts.iter().map(view).collect::<truesum::Result<Vec<_>>>()?;
            StoredArray::dense(joined(&parts, dtype, &|| bytes.release())?, dtype, &shape, true)
        }
    };
    Ok(array?.saved_by_matlab())
}
