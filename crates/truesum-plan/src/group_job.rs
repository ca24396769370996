//! A reduction of groups of rows.

use std::ops::Range;

use truesum_exact::{Error, Number, Rule};

use crate::{Dim, Dims, Offsets, Operand};

/// Groups have no mask, and the third array says which group each row is in. For segments there is no such array, and
/// this offset is the row's index.
pub const KEYS: usize = 2;

#[derive(Clone, Copy)]
pub enum Index<'a> {
    /// A vector of integers, which must be below this size.
    Keys(usize),
    /// Each segment's first row, and the end of the last.
    Segments(&'a [usize]),
}

/// The offsets stay inside the operands.
pub struct GroupJob<'a> {
    pub rule: Rule,
    pub inputs: [Option<Operand<'a>>; 3],
    pub start: Offsets,
    pub rows: Dim,
    /// The axes of one row, whose `OUT` offsets are the indices of its group's outputs.
    pub columns: Dims,
    pub index: Index<'a>,
}

impl GroupJob<'_> {
    /// The outputs of each group.
    pub fn width(&self) -> usize {
        self.columns.iter().map(|dim| dim.len).product()
    }

    pub fn groups(&self) -> usize {
        match self.index {
            Index::Keys(size) => size,
            Index::Segments(offsets) => offsets.len() - 1,
        }
    }

    /// The rows that may be in some groups.
    pub fn rows_of(&self, groups: &Range<usize>) -> Range<usize> {
        match self.index {
            Index::Keys(_) => 0..self.rows.len,
            Index::Segments(offsets) => offsets[groups.start]..offsets[groups.end],
        }
    }

    /// The error for a row whose key is out of range, on the host.
    pub fn bad_key(&self, row: usize) -> Error {
        assert!(row < self.rows.len);
        let keys = self.inputs[KEYS].expect("only keys can be out of range");
        // SAFETY: there is a key for each row.
        match Number::decode(keys.dtype, unsafe { keys.bits((self.start + self.rows.step * row)[KEYS]) }) {
            Number::Finite { negative, magnitude, .. } => bad_key(row, (negative, magnitude), self.groups()),
            _ => unreachable!("keys are integers"),
        }
    }
}

/// The error for a key that is out of range.
pub fn bad_key(row: usize, (is_negative, magnitude): (bool, u64), size: usize) -> Error {
    Error::Invalid(match is_negative {
        true => format!("the key at position {row} is -{magnitude}, and keys cannot be negative"),
        false => format!("the key at position {row} is {magnitude}, and keys must be below the size, {size}"),
    })
}
