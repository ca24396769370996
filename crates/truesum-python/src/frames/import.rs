//! Reads rows of an Arrow array. Numbers of 64 bits stay where they are, and others are widened a batch at a time.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::Pod;
use truesum::{DType, Result, f16, refuse};
use truesum_frames::{Cells, Decimal, Values};

use super::abi::ArrowArray;
use super::field::{DAY_MILLISECONDS, Field, Layout};

/// Places in an array's buffers: its own offset has been added, and they are within its length.
trait Rows: ExactSizeIterator<Item = usize> + Clone {
    /// All of them, if they are known to follow one another.
    fn range(&self) -> Option<Range<usize>> {
        None
    }
}

impl Rows for Range<usize> {
    fn range(&self) -> Option<Range<usize>> {
        Some(self.clone())
    }
}

impl Rows for std::iter::Copied<std::slice::Iter<'_, usize>> {}

/// One of an array's buffers. By the interface, it has an element for each of [`Rows`], and whatever those point to.
#[derive(Clone, Copy)]
struct Buffer<'a>(*const u8, std::marker::PhantomData<&'a ArrowArray>);

impl<'a> Buffer<'a> {
    fn of(array: &'a ArrowArray, at: usize) -> Buffer<'a> {
        Buffer(array.buffer(at), Default::default())
    }

    #[inline(always)]
    fn get<T: Pod>(self, at: usize) -> T {
        // SAFETY: as the type says.
        unsafe { self.0.cast::<T>().add(at).read_unaligned() }
    }

    #[inline(always)]
    fn bytes(self, start: usize, len: usize) -> &'a [u8] {
        // SAFETY: as the type says. A buffer with nothing in it may be null.
        if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0.add(start), len) } }
    }

    fn bits(self, rows: impl Rows) -> Vec<bool> {
        let Some(Range { start, end }) = rows.range() else {
            return rows.map(|row| self.get::<u8>(row / 8) >> (row % 8) & 1 == 1).collect();
        };
        let spread = |&byte: &u8| [0, 1, 2, 3, 4, 5, 6, 7].map(|bit| byte >> bit & 1 == 1);
        let mut bits = Vec::from_iter(self.bytes(start / 8, end.div_ceil(8) - start / 8).iter().map(spread))
            .into_flattened();
        bits.drain(..start % 8);
        bits.truncate(end - start);
        bits
    }

    fn widened<T: Pod, Wide: Clone>(self, rows: impl Rows, widen: impl Fn(T) -> Wide) -> Cow<'a, [Wide]> {
        rows.map(|row| widen(self.get(row))).collect()
    }

    /// They are copied only if they are scattered or unaligned.
    fn borrowed<T: Pod>(self, rows: impl Rows) -> Cow<'a, [T]> {
        let bytes =
            rows.range().map(|rows| self.bytes(rows.start * size_of::<T>(), rows.len() * size_of::<T>()));
        bytes
            .and_then(|bytes| bytemuck::try_cast_slice(bytes).ok())
            .map_or_else(|| self.widened(rows, |x: T| x), Cow::Borrowed)
    }

    fn wholes(self, dtype: DType, rows: impl Rows) -> Cow<'a, [i64]> {
        match dtype {
            DType::I8 => self.widened::<i8, _>(rows, i64::from),
            DType::I16 => self.widened::<i16, _>(rows, i64::from),
            DType::I32 => self.widened::<i32, _>(rows, i64::from),
            DType::U8 => self.widened::<u8, _>(rows, i64::from),
            DType::U16 => self.widened::<u16, _>(rows, i64::from),
            DType::U32 => self.widened::<u32, _>(rows, i64::from),
            _ => self.borrowed(rows),
        }
    }
}

fn present_in(array: &ArrowArray, rows: impl Rows) -> Option<Vec<bool>> {
    let validity = Buffer::of(array, 0);
    (array.null_count != 0 && !validity.0.is_null()).then(|| validity.bits(rows))
}

/// A view has its length, and then its bytes if they are few, or else their start, buffer and offset.
#[inline(always)]
fn viewed<'a>(array: &'a ArrowArray, views: Buffer<'a>, row: usize) -> &'a [u8] {
    match views.get::<[u32; 4]>(row).map(|word| word as usize) {
        [len @ ..=12, ..] => views.bytes(16 * row + 4, len),
        [len, _, buffer, offset] => Buffer::of(array, 2 + buffer).bytes(offset, len),
    }
}

fn cells_at<'a>(array: &'a ArrowArray, field: &Field, rows: impl Rows) -> Cells<'a> {
    let (data, text, scale) = (Buffer::of(array, 1), Buffer::of(array, 2), field.kind.scale());
    let present = present_in(array, rows.clone());
    let between = |start: i64, end: i64| text.bytes(start as usize, (end - start).max(0) as usize);
    let values = match field.layout {
        Layout::Nulls => return Cells::nulls(rows.len()),
        Layout::Bits => Values::Whole(data.bits(rows).into_iter().map(i64::from).collect()),
        Layout::Numbers(DType::F64) => Values::Real(data.borrowed(rows)),
        Layout::Numbers(DType::F32) => Values::Real(data.widened::<f32, _>(rows, f64::from)),
        Layout::Numbers(DType::F16) => Values::Real(data.widened(rows, f16::to_f64)),
        Layout::Numbers(DType::U64) => Values::unsigned(data.borrowed(rows)),
        Layout::Numbers(dtype) => Values::Whole(data.wholes(dtype, rows)),
        Layout::Milliseconds => {
            Values::Whole(data.widened(rows, |time: i64| time.div_euclid(DAY_MILLISECONDS)))
        }
        Layout::Decimals(4) => Values::Unscaled(data.widened::<i32, _>(rows, i128::from), scale),
        Layout::Decimals(8) => Values::Unscaled(data.widened::<i64, _>(rows, i128::from), scale),
        Layout::Decimals(16) => Values::Unscaled(data.borrowed(rows), scale),
        Layout::Decimals(_) => Values::decimals(
            rows.map(|row| Decimal::from_le_bytes(data.bytes(32 * row, 32), scale)).collect(),
            scale,
        ),
        Layout::Offsets(4) => Values::Bytes(
            rows.map(|row| between(data.get::<i32>(row).into(), data.get::<i32>(row + 1).into())).collect(),
        ),
        Layout::Offsets(_) => {
            Values::Bytes(rows.map(|row| between(data.get(row), data.get(row + 1))).collect())
        }
        // The view of a null may point anywhere.
        Layout::Views => Values::Bytes(match &present {
            Some(present) => {
                rows.zip(present).map(|(row, &is)| if is { viewed(array, data, row) } else { &[] }).collect()
            }
            None => rows.map(|row| viewed(array, data, row)).collect(),
        }),
        Layout::Strings(width) => Values::Bytes(rows.map(|row| data.bytes(width * row, width)).collect()),
        Layout::Other => Values::Unread,
    };
    Cells { values, present: present.map(Cow::Owned) }
}

fn within(array: &ArrowArray, rows: Range<usize>) -> Result<Range<usize>> {
    match usize::try_from(array.offset) {
        Ok(offset) if rows.end as i64 <= array.length => Ok(offset + rows.start..offset + rows.end),
        _ => refuse!(Invalid, "it is shorter than its frame"),
    }
}

/// Some rows of a column, of which there is one at least.
pub fn cells_of<'a>(array: &'a ArrowArray, field: &Field, rows: Range<usize>) -> Result<Cells<'a>> {
    let (len, rows) = (rows.len(), within(array, rows)?);
    let Some(dtype) = field.codes else { return Ok(cells_at(array, field, rows)) };
    let (mut codes, present) = (Buffer::of(array, 1).wholes(dtype, rows.clone()), present_in(array, rows));
    if let Some(present) = &present {
        if !present.contains(&true) {
            return Ok(Cells::nulls(len));
        }
        codes.to_mut().iter_mut().zip(present).for_each(|(code, &is_present)| *code *= i64::from(is_present));
    }
    let greatest = codes.iter().fold(0, |greatest, &code| greatest.max(code as u64));
    let Some(dictionary) = array.dictionary().filter(|entries| greatest < entries.length.max(0) as u64)
    else {
        refuse!(Invalid, "a value is not in its dictionary")
    };
    let entries = within(dictionary, 0..greatest as usize + 1)?;
    if entries.len() <= len
        && field.layout != Layout::Other
        && let Cells { values: entries, present: None } = cells_at(dictionary, field, entries.clone())
    {
        let codes = codes.iter().map(|&code| code as u32).collect();
        return Ok(Cells { values: Values::Coded(codes, entries.into()), present: present.map(Cow::Owned) });
    }
    let places = Vec::from_iter(codes.iter().map(|&code| entries.start + code as usize));
    let cells = cells_at(dictionary, field, places.iter().copied());
    let Some(mut present) = present else { return Ok(cells) };
    present.iter_mut().enumerate().for_each(|(row, is_present)| *is_present &= cells.is_present(row));
    Ok(Cells { present: Some(present.into()), ..cells })
}

/// The rows of a batch, as places in its columns.
pub fn rows_of(batch: &ArrowArray) -> Result<Range<usize>> {
    let rows = within(batch, 0..batch.length.max(0) as usize)?;
    if present_in(batch, rows.clone()).is_some_and(|present| present.contains(&false)) {
        refuse!(Invalid, "some of the frame's rows are null as a whole; make a table of its fields");
    }
    Ok(rows)
}
