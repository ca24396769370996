//! The first records of a text table, from which its layout is judged.

use super::fields::Separator;
use crate::table::numbers::{is_meant_as_one, resembles_one};

pub struct Record {
    pub first_byte: usize,
    pub cells: Vec<String>,
    pub follows_a_gap: bool,
}

impl Record {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn has_number(&self) -> bool {
        self.cells[0] != "#" && self.cells.iter().any(|cell| is_meant_as_one(cell))
    }

    /// Whether its numbers may well be headings: pandas' own, or any beside words or above a column of labels.
    pub fn may_be_a_header(&self) -> bool {
        let is_numbering =
            self.cells.iter().zip(0..).all(|(cell, index): (_, u32)| *cell == index.to_string());
        let is_numbers = self.cells.iter().all(|cell| cell.is_empty() || resembles_one(cell));
        (self.cells.len() > 1 && is_numbering) || self.cells[0].is_empty() || !is_numbers
    }

    pub fn is_comment(&self) -> bool {
        self.cells[0].starts_with("# ") || self.cells[0].starts_with("##")
    }

    /// NumPy writes a header as a comment.
    pub fn headings(&self, separator: Separator) -> Vec<String> {
        let mut headings = self.cells.clone();
        match separator {
            Separator::Spaces => drop(headings.drain(..usize::from(headings[0] == "#"))),
            _ => headings[0] = headings[0].trim_start_matches("# ").into(),
        }
        headings
    }
}

/// The first records that are not empty.
pub fn records(text: &[u8], separator: Separator, most: usize) -> Vec<Record> {
    let mut records = Vec::new();
    let _ = separator.each_record(text, |first_byte, record| {
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect();
        let before = &text[..first_byte];
        let follows_a_gap = [&b"\n\n"[..], b"\n\r\n", b"\r\r"].iter().any(|gap| before.ends_with(gap));
        records
            .extend(Some(Record { first_byte, cells, follows_a_gap }).filter(|record| record.filled() > 0));
        if records.len() < most { Ok(()) } else { Err(()) }
    });
    records
}
