//! Some rows of a table, column by column.

use std::borrow::Cow;
use std::ops::Range;

use truesum::Result;

use crate::Decimal;
use crate::memory::collected;

/// A batch of about so many rows repays its setting up, and stays in the cache.
pub const BATCH_ROWS: usize = 1 << 13;

/// One cell. What it means is for its column's [`Kind`](crate::Kind) to say.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    /// An integer, a truth, a count of days or of a time's units, or the unscaled value of a decimal.
    Whole(i128),
    Real(f64),
    /// A decimal whose unscaled value is past an i128.
    Wide(Decimal),
    Bytes(&'a [u8]),
}

impl Value<'_> {
    pub fn of_decimal(decimal: Decimal) -> Value<'static> {
        decimal.unscaled().map_or(Value::Wide(decimal), Value::Whole)
    }
}

/// A value for each row. That of a null may be anything.
#[derive(Debug, Clone)]
pub enum Values<'a> {
    Whole(Cow<'a, [i64]>),
    Real(Cow<'a, [f64]>),
    /// The unscaled values of decimals, and their scale. With a scale of 0, they are any whole numbers that may be past an i64.
    Unscaled(Cow<'a, [i128]>, u8),
    Decimals(Cow<'a, [Decimal]>),
    Bytes(Vec<&'a [u8]>),
    /// Each row's place in a short dictionary.
    Coded(Vec<u32>, Box<Values<'a>>),
    /// They can only be counted.
    Unread,
}

#[derive(Debug, Clone)]
pub struct Cells<'a> {
    pub values: Values<'a>,
    /// Which rows have a value, unless they all do.
    pub present: Option<Cow<'a, [bool]>>,
}

#[derive(Debug, Default)]
pub struct Batch<'a> {
    pub rows: usize,
    pub keys: Vec<Cells<'a>>,
    /// A column is one *strand* of cells, or in text, which mixes types, several. No two strands have the same row present.
    pub columns: Vec<Vec<Cells<'a>>>,
}

fn taken<T: Copy>(elements: &[T], rows: &[u32]) -> Result<Vec<T>> {
    collected(rows.iter().map(|&row| elements[row as usize]))
}

impl<'a> Values<'a> {
    /// How many there are, if they were read.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        match self {
            Values::Whole(wholes) => wholes.len(),
            Values::Real(reals) => reals.len(),
            Values::Unscaled(unscaled, _) => unscaled.len(),
            Values::Decimals(decimals) => decimals.len(),
            Values::Bytes(cells) => cells.len(),
            Values::Coded(codes, _) => codes.len(),
            Values::Unread => 0,
        }
    }

    /// Any of them, in any order.
    pub fn taken(&self, rows: &[u32]) -> Result<Values<'a>> {
        Ok(match self {
            Values::Whole(wholes) => Values::Whole(taken(wholes, rows)?.into()),
            Values::Real(reals) => Values::Real(taken(reals, rows)?.into()),
            Values::Unscaled(unscaled, scale) => Values::Unscaled(taken(unscaled, rows)?.into(), *scale),
            Values::Decimals(decimals) => Values::Decimals(taken(decimals, rows)?.into()),
            Values::Bytes(cells) => Values::Bytes(taken(cells, rows)?),
            Values::Coded(codes, entries) => entries.taken(&taken(codes, rows)?)?,
            Values::Unread => Values::Unread,
        })
    }

    /// The same with nothing borrowed, where text is left unread.
    pub fn into_numbers(self) -> Values<'static> {
        match self {
            Values::Whole(wholes) => Values::Whole(wholes.into_owned().into()),
            Values::Real(reals) => Values::Real(reals.into_owned().into()),
            Values::Unscaled(unscaled, scale) => Values::Unscaled(unscaled.into_owned().into(), scale),
            Values::Decimals(decimals) => Values::Decimals(decimals.into_owned().into()),
            Values::Bytes(_) | Values::Coded(..) | Values::Unread => Values::Unread,
        }
    }

    /// The same value so many times.
    pub fn repeated(self, rows: usize) -> Values<'a> {
        Values::Coded(vec![0; rows], self.into())
    }

    #[inline]
    fn value(&self, row: usize) -> Value<'a> {
        match self {
            Values::Whole(wholes) => Value::Whole(wholes[row].into()),
            Values::Real(reals) => Value::Real(reals[row]),
            Values::Unscaled(unscaled, _) => Value::Whole(unscaled[row]),
            Values::Decimals(decimals) => Value::of_decimal(decimals[row]),
            Values::Bytes(cells) => Value::Bytes(cells[row]),
            Values::Coded(codes, entries) => entries.value(codes[row] as usize),
            Values::Unread => Value::Bytes(&[]),
        }
    }

    /// From the bits of u64s.
    pub fn unsigned(bits: Cow<'a, [i64]>) -> Values<'a> {
        match bits.iter().fold(0, |any, bits| any | bits) {
            0.. => Values::Whole(bits),
            _ => Values::Unscaled(bits.iter().map(|&bits| i128::from(bits as u64)).collect(), 0),
        }
    }

    /// In the form that is quickest to add, where they allow it. They have one scale.
    pub fn decimals(decimals: Vec<Decimal>, scale: u8) -> Values<'a> {
        match decimals.iter().map(Decimal::unscaled).collect() {
            Some(unscaled) => Values::Unscaled(unscaled, scale),
            None => Values::Decimals(decimals.into()),
        }
    }
}

impl<'a> Cells<'a> {
    pub fn all(values: Values<'a>) -> Cells<'a> {
        Cells { values, present: None }
    }

    pub fn nulls(rows: usize) -> Cells<'a> {
        Cells { values: Values::Unread, present: Some(vec![false; rows].into()) }
    }

    #[inline]
    pub fn is_present(&self, row: usize) -> bool {
        self.present.as_ref().is_none_or(|present| present[row])
    }

    /// How many of its rows, of which there are so many, have a value.
    pub fn count(&self, rows: usize) -> usize {
        self.present.as_ref().map_or(rows, |present| present.iter().filter(|&&is_present| is_present).count())
    }

    #[inline]
    pub fn value(&self, row: usize) -> Value<'a> {
        if self.is_present(row) { self.values.value(row) } else { Value::Null }
    }

    /// All its rows, of which there are so many, with no dictionary, and any text unread.
    pub(crate) fn numbers(&self, rows: usize) -> Result<Cells<'_>> {
        Ok(match &self.values {
            Values::Coded(codes, entries) if !matches!(**entries, Values::Bytes(_)) => {
                Cells { values: entries.taken(codes)?, ..self.slice(0..rows) }
            }
            _ => self.slice(0..rows),
        })
    }

    /// Some rows of [`numbers`](Self::numbers).
    pub(crate) fn slice(&self, rows: Range<usize>) -> Cells<'_> {
        let present = self.present.as_ref().map(|present| present[rows.clone()].into());
        let values = match &self.values {
            Values::Whole(wholes) => Values::Whole(wholes[rows].into()),
            Values::Real(reals) => Values::Real(reals[rows].into()),
            Values::Unscaled(unscaled, scale) => Values::Unscaled(unscaled[rows].into(), *scale),
            Values::Decimals(decimals) => Values::Decimals(decimals[rows].into()),
            Values::Bytes(_) | Values::Coded(..) | Values::Unread => Values::Unread,
        };
        Cells { values, present }
    }

    pub(crate) fn taken(&self, rows: &[u32]) -> Result<Cells<'a>> {
        let present = self.present.as_ref().map(|present| taken(present, rows)).transpose()?;
        Ok(Cells { values: self.values.taken(rows)?, present: present.map(Cow::Owned) })
    }
}
