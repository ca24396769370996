//! NetCDF-3: a header, the variables of a fixed size, and then records, each with one row of every other variable.
//! All of it is big-endian. Format 2 has offsets of 64 bits, and format 5 has such counts too, and more types.

use truesum::DType;

use crate::bytes::Bytes;
use crate::netcdf::{Attribute, Conventions};
use crate::stored::{Description, StoredArray, choose};
use crate::{Cause, reject};

const DIMENSIONS: usize = 10;
const VARIABLES: usize = 11;
const ATTRIBUTES: usize = 12;

fn damaged(what: impl std::fmt::Display) -> Cause {
    Cause::Contents(format!("it is a truncated or damaged NetCDF file ({what})"))
}

struct Variable<'a> {
    name: String,
    /// Text has none.
    dtype: Option<DType>,
    /// The dimension of the records has the length 0 here.
    shape: Vec<usize>,
    dimensions: Vec<&'a [u8]>,
    attributes: Vec<StoredAttribute<'a>>,
    /// Of all its elements, or of those in one record.
    size: usize,
    start: usize,
}

impl Variable<'_> {
    fn is_in_records(&self) -> bool {
        self.shape.first() == Some(&0)
    }

    fn attribute(&self, name: &str) -> Option<Attribute> {
        let found = self.attributes.iter().find(|attribute| attribute.name == name.as_bytes())?;
        match found.dtype {
            Some(dtype) => Attribute::of_numbers(found.bytes, dtype, true).ok(),
            None => Some(Attribute::Text(String::from_utf8_lossy(found.bytes).replace('\0', ""))),
        }
    }
}

struct StoredAttribute<'a> {
    name: &'a [u8],
    dtype: Option<DType>,
    bytes: &'a [u8],
}

/// The part of the header that is still to be read.
struct Header<'a> {
    rest: &'a [u8],
    count_bytes: usize,
    offset_bytes: usize,
}

impl<'a> Header<'a> {
    /// Everything is padded to a multiple of four bytes.
    fn take(&mut self, len: usize) -> Result<&'a [u8], Cause> {
        let padded = len.checked_next_multiple_of(4).and_then(|padded| self.rest.split_off(..padded));
        Ok(&padded.ok_or_else(|| damaged("its header runs past the end"))?[..len])
    }

    fn number(&mut self, bytes: usize) -> Result<usize, Cause> {
        Ok(self.take(bytes)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn count(&mut self) -> Result<usize, Cause> {
        self.number(self.count_bytes)
    }

    fn name(&mut self) -> Result<&'a [u8], Cause> {
        self.count().and_then(|len| self.take(len))
    }

    fn dtype(&mut self) -> Result<Option<DType>, Cause> {
        use DType::*;
        match self.number(4)? {
            1 => Ok(Some(I8)),
            2 => Ok(None),
            code @ 3..=11 => Ok(Some([I16, I32, F32, F64, U8, U16, U32, I64, U64][code - 3])),
            code => Err(damaged(format!("there is no type {code}"))),
        }
    }

    fn list<T>(&mut self, tag: usize, item: impl Fn(&mut Self) -> Result<T, Cause>) -> Result<Vec<T>, Cause> {
        match (self.number(4)?, self.count()?) {
            (found, count) if found == tag || (found, count) == (0, 0) => {
                (0..count).map(|_| item(self)).collect()
            }
            _ => Err(damaged("a list in its header has the wrong tag")),
        }
    }

    fn attributes(&mut self) -> Result<Vec<StoredAttribute<'a>>, Cause> {
        self.list(ATTRIBUTES, |header| {
            let (name, dtype, count) = (header.name()?, header.dtype()?, header.count()?);
            Ok(StoredAttribute {
                name,
                dtype,
                bytes: header.take(count.saturating_mul(dtype.map_or(1, DType::size)))?,
            })
        })
    }

    fn variable(&mut self, dimensions: &[(&'a [u8], usize)]) -> Result<Variable<'a>, Cause> {
        let (name, rank) = (String::from_utf8_lossy(self.name()?).into_owned(), self.count()?);
        let dimension = |axis| {
            let found = dimensions.get(self.count()?).copied().filter(|&(_, len)| len > 0 || axis == 0);
            found.ok_or_else(|| damaged(format!("{name:?} has a dimension that it cannot have")))
        };
        let (dimensions, shape): (Vec<_>, Vec<_>) = (0..rank).map(dimension).collect::<Result<_, _>>()?;
        // The size that is written is wrong past 4 GiB, so it is worked out.
        let (attributes, dtype, _size) = (self.attributes()?, self.dtype()?, self.count()?);
        let size =
            shape.iter().fold(dtype.map_or(1, DType::size), |size, &len| size.saturating_mul(len.max(1)));
        Ok(Variable {
            name,
            dtype,
            shape,
            dimensions,
            attributes,
            size,
            start: self.number(self.offset_bytes)?,
        })
    }
}

/// Each variable's row is padded, unless there is only one.
fn record_size(variables: &[Variable<'_>]) -> usize {
    let rows: Vec<_> =
        variables.iter().filter(|variable| variable.is_in_records()).map(|variable| variable.size).collect();
    match rows[..] {
        [only] => only,
        _ => rows.iter().fold(0, |size, row| size.saturating_add(row.saturating_add(3) & !3)),
    }
}

/// The count of records and the variables, and the header at its end.
fn contents(bytes: &[u8]) -> Result<(usize, Vec<Variable<'_>>, Header<'_>), Cause> {
    let (count_bytes, offset_bytes) = match bytes.get(3) {
        Some(1) => (4, 4),
        Some(2) => (4, 8),
        _ => (8, 8),
    };
    let mut header = Header { rest: bytes.get(4..).unwrap_or_default(), count_bytes, offset_bytes };
    let records = header.count()?;
    let dimensions = header.list(DIMENSIONS, |header| Ok((header.name()?, header.count()?)))?;
    header.attributes()?;
    let variables = header.list(VARIABLES, |header| header.variable(&dimensions))?;
    Ok((records, variables, header))
}

/// A variable of `len` texts, each a row of characters.
pub(crate) fn texts(bytes: &[u8], name: &str, len: usize) -> Option<Vec<String>> {
    let (_, variables, _) = contents(bytes).ok()?;
    let variable = variables.iter().find(|variable| variable.name == name && variable.dtype.is_none())?;
    let (width, stride) = match variable.shape[..] {
        [0, width] => (width, record_size(&variables)),
        [rows, width] if rows == len => (width, width),
        _ => return None,
    };
    let text = |row: usize| bytes.get(variable.start..)?.get(row.checked_mul(stride)?..)?.get(..width);
    (0..len).map(|row| Some(String::from_utf8_lossy(text(row)?).into())).collect()
}

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    let (records, variables, header) = contents(&bytes)?;
    let of_numbers = || variables.iter().filter_map(|variable| Some((variable, variable.dtype?)));
    let name = choose(
        of_numbers().map(|(variable, _)| variable.name.clone()).collect(),
        name.map(|name| name.trim_start_matches('/')),
    )?;
    let (variable, dtype) =
        of_numbers().find(|(variable, _)| variable.name == name).expect("it was chosen from these");
    let (mut shape, mut size, record_size) = (variable.shape.clone(), variable.size, record_size(&variables));
    if variable.is_in_records() {
        // A file that was written to a stream has all ones for its count.
        let first = variables.iter().find(|variable| variable.is_in_records()).unwrap_or(variable).start;
        let is_streamed = records == usize::MAX >> (64 - 8 * header.count_bytes);
        shape[0] =
            if is_streamed { bytes.len().saturating_sub(first).div_ceil(record_size) } else { records };
        size =
            shape[0].checked_sub(1).map_or(0, |last| last.saturating_mul(record_size).saturating_add(size));
    }
    let data = if size == 0 { 0..0 } else { variable.start..variable.start.saturating_add(size) };
    if size > 0 && (data.start < bytes.len() - header.rest.len() || data.end > bytes.len()) {
        return Err(damaged(format!("{name:?} is not within its data")));
    } else if shape.len() > truesum::MAX_RANK {
        reject!("{name:?} has {} dimensions, past the limit of {}", shape.len(), truesum::MAX_RANK);
    }
    let description = Description { dtype, shape, fortran_order: false, big_endian: true, data };
    let row_stride = (variable.is_in_records() && size > variable.size).then_some(record_size);
    let mut warnings = Vec::new();
    let conventions = Conventions::new(dtype, &|name| variable.attribute(name), &mut warnings);
    Ok(StoredArray::with_rows_apart(bytes.clone(), description, row_stride)?
        .by_conventions(conventions, warnings)
        .with_dimensions(
            variable.dimensions.iter().map(|name| String::from_utf8_lossy(name).into()).collect(),
        ))
}
