//! A table of results as one Arrow batch.

use std::ffi::{CString, c_void};
use std::ptr::null;

use truesum::{DType, Error, Result};
use truesum_exact::{Number, try_filled};
use truesum_frames::{Decimal, Outcome, Value};

use super::abi::{ArrowArray, ArrowSchema, NULLABLE};
use super::field::{DAY_MILLISECONDS, Field, Layout};

/// What an exported struct points to. A consumer may take a child away, and leaves a released one in its place.
struct Held<T> {
    /// As words, for their alignment.
    buffers: Vec<Vec<u128>>,
    starts: Vec<*const c_void>,
    children: Vec<T>,
    pointers: Vec<*mut T>,
}

impl<T> Held<T> {
    fn new(buffers: Vec<Vec<u128>>, mut children: Vec<T>) -> &'static mut Held<T> {
        let starts = buffers
            .iter()
            .map(|buffer| if buffer.is_empty() { null() } else { buffer.as_ptr().cast() })
            .collect();
        let pointers = children.iter_mut().map(std::ptr::from_mut).collect();
        Box::leak(Box::new(Held { buffers, starts, children, pointers }))
    }
}

unsafe extern "C" fn release_schema(schema: *mut ArrowSchema) {
    // SAFETY: it was made below, and is released once.
    unsafe {
        drop(Box::from_raw((*schema).private_data.cast::<Held<ArrowSchema>>()));
        (*schema).release = None;
    }
}

unsafe extern "C" fn release_array(array: *mut ArrowArray) {
    // SAFETY: it was made below, and is released once.
    unsafe {
        drop(Box::from_raw((*array).private_data.cast::<Held<ArrowArray>>()));
        (*array).release = None;
    }
}

/// So many bytes of zeros. It is never empty, for that stands for no buffer.
fn buffer(bytes: usize) -> Result<Vec<u128>> {
    try_filled(0, bytes / 16 + 1)
}

fn buffer_of(bytes: &[u8]) -> Result<Vec<u128>> {
    let mut words = buffer(bytes.len())?;
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    Ok(words)
}

fn schema(
    format: &str,
    name: &str,
    metadata: &[[Vec<u8>; 2]],
    children: Vec<ArrowSchema>,
) -> Result<ArrowSchema> {
    let text = |text: &str| {
        CString::new(text).map_err(|_| Error::Invalid(format!("the name {text:?} has a NUL in it")))
    };
    let mut pairs = Vec::from((metadata.len() as i32).to_ne_bytes());
    metadata
        .iter()
        .flatten()
        .for_each(|bytes| pairs.extend((bytes.len() as i32).to_ne_bytes().iter().chain(bytes)));
    let pairs = if metadata.is_empty() { Vec::new() } else { buffer_of(&pairs)? };
    let held = Held::new(
        vec![buffer_of(text(format)?.as_bytes())?, buffer_of(text(name)?.as_bytes())?, pairs],
        children,
    );
    let [format, name, metadata] = [0, 1, 2].map(|at| held.starts[at].cast());
    Ok(ArrowSchema {
        format,
        name,
        metadata,
        flags: NULLABLE,
        n_children: held.children.len() as i64,
        children: held.pointers.as_mut_ptr(),
        dictionary: std::ptr::null_mut(),
        release: Some(release_schema),
        private_data: std::ptr::from_mut(held).cast(),
    })
}

fn array(rows: usize, nulls: usize, buffers: Vec<Vec<u128>>, children: Vec<ArrowArray>) -> ArrowArray {
    let held = Held::new(buffers, children);
    ArrowArray {
        length: rows as i64,
        null_count: nulls as i64,
        offset: 0,
        n_buffers: held.buffers.len() as i64,
        n_children: held.children.len() as i64,
        buffers: held.starts.as_mut_ptr(),
        children: held.pointers.as_mut_ptr(),
        dictionary: std::ptr::null_mut(),
        release: Some(release_array),
        private_data: std::ptr::from_mut(held).cast(),
    }
}

fn bits(all: impl ExactSizeIterator<Item = bool>) -> Result<Vec<u128>> {
    let mut words = buffer(all.len() / 8)?;
    all.enumerate().for_each(|(row, is_set)| words[row / 128] |= u128::from(is_set) << (row % 128));
    Ok(words)
}

/// Each in so many bytes: a float's bits, or the low bytes of a two's complement.
fn fixed<'a>(
    values: impl ExactSizeIterator<Item = Value<'a>>,
    layout: Layout,
    width: usize,
) -> Result<Vec<u128>> {
    let mut words = buffer(values.len() * width)?;
    for (value, out) in
        values.zip(bytemuck::cast_slice_mut::<_, u8>(&mut words).chunks_exact_mut(width.max(1)))
    {
        let whole = match (value, layout) {
            (Value::Real(real), Layout::Numbers(DType::F64)) => real.to_bits().into(),
            (Value::Real(real), Layout::Numbers(dtype)) => {
                Number::from_f64(real).cast(dtype).unwrap_or(0).into()
            }
            (Value::Whole(days), Layout::Milliseconds) => days * i128::from(DAY_MILLISECONDS),
            (Value::Whole(whole), _) => whole,
            _ => 0,
        };
        match (value, width) {
            (Value::Null, _) | (_, 0) => {}
            (Value::Bytes(bytes), _) => out.copy_from_slice(bytes),
            (Value::Wide(decimal), _) => out.copy_from_slice(&decimal.to_le_bytes()[..width]),
            (_, 8) => out.copy_from_slice(&(whole as u64).to_le_bytes()),
            _ => out.copy_from_slice(&Decimal::new(whole, 0).to_le_bytes()[..width]),
        }
    }
    Ok(words)
}

/// The offsets and the bytes of strings, and whether the offsets have 64 bits.
fn strings<'a>(
    values: impl ExactSizeIterator<Item = Value<'a>> + Clone,
    is_large: bool,
) -> Result<([Vec<u128>; 2], bool)> {
    let strings = values.map(|value| if let Value::Bytes(bytes) = value { bytes } else { &[] });
    let total: usize = strings.clone().map(<[u8]>::len).sum();
    let width = if is_large || total > i32::MAX as usize { 8 } else { 4 };
    let (mut offsets, mut text, mut end) = (buffer((strings.len() + 1) * width)?, buffer(total)?, 0);
    for (string, offset) in
        strings.zip(bytemuck::cast_slice_mut::<_, u8>(&mut offsets).chunks_exact_mut(width).skip(1))
    {
        bytemuck::cast_slice_mut(&mut text)[end..][..string.len()].copy_from_slice(string);
        end += string.len();
        offset.copy_from_slice(&end.to_le_bytes()[..width]);
    }
    Ok(([offsets, text], width == 8))
}

/// A column in its field's format. A dictionary is spelt out, and views become strings with offsets.
pub fn column(table: &Outcome, at: usize, name: &str, field: &Field) -> Result<(ArrowSchema, ArrowArray)> {
    let (values, mut format) = (table.column(at), field.format.clone());
    let mut buffers = vec![bits(values.clone().map(|value| value != Value::Null))?];
    let nulls = table.rows() - buffers[0].iter().map(|word| word.count_ones() as usize).sum::<usize>();
    match field.layout {
        Layout::Nulls | Layout::Other => buffers.clear(),
        Layout::Bits => buffers.push(bits(values.map(|value| value == Value::Whole(1)))?),
        Layout::Numbers(dtype) => buffers.push(fixed(values, field.layout, dtype.size())?),
        Layout::Milliseconds => buffers.push(fixed(values, field.layout, 8)?),
        Layout::Decimals(width) | Layout::Strings(width) => buffers.push(fixed(values, field.layout, width)?),
        Layout::Offsets(_) | Layout::Views => {
            let (both, is_large) = strings(values, field.layout == Layout::Offsets(8))?;
            let letter = format.trim_start_matches('v');
            format = if is_large { letter.to_uppercase() } else { letter.into() };
            buffers.extend(both);
        }
    }
    Ok((
        schema(&format, name, &field.extension, Vec::new())?,
        array(table.rows(), nulls, buffers, Vec::new()),
    ))
}

pub fn batch(rows: usize, columns: Vec<(ArrowSchema, ArrowArray)>) -> Result<(ArrowSchema, ArrowArray)> {
    let (schemas, arrays) = columns.into_iter().unzip();
    Ok((schema("+s", "", &[], schemas)?, array(rows, 0, vec![Vec::new()], arrays)))
}
