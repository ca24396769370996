//! What the start of a text table shows: its separator, its header and its decimal mark.

use super::blocks::Separator;
use super::{Selection, headed};
use crate::table::numbers::resembles_one;
use crate::table::{BLANKS, separator};
use crate::{Cause, reject};

/// A header is looked for among this many records.
const SEARCHED: usize = 1000;

pub struct Record {
    pub first_byte: usize,
    pub cells: Vec<String>,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with("# ") || self.cells[0].starts_with("##")
    }

    /// NumPy writes a header as a comment.
    fn headings(&self, separator: Separator) -> Vec<String> {
        let mut headings = self.cells.clone();
        match separator {
            Separator::Spaces => drop(headings.drain(..usize::from(headings[0] == "#"))),
            _ => headings[0] = headings[0].trim_start_matches("# ").into(),
        }
        headings
    }
}

/// A cell without the spaces around it, nor quotes that those spaces hid from the reader.
#[inline(always)]
pub fn bare(cell: &[u8]) -> &[u8] {
    match (cell.trim_ascii(), cell.first()) {
        ([b'"', inner @ .., b'"'], Some(b' ' | b'\t')) => inner.trim_ascii(),
        (trimmed, _) => trimmed,
    }
}

/// The first records that are not empty.
fn records(text: &[u8], separator: Separator, most: usize) -> Vec<Record> {
    let mut records = Vec::new();
    let _ = separator.each_record(text, |first_byte, record| {
        let cells = record.iter().map(|cell| String::from_utf8_lossy(bare(cell)).into()).collect();
        records.extend(Some(Record { first_byte, cells }).filter(|record| record.filled() > 0));
        if records.len() < most { Ok(()) } else { Err(()) }
    });
    records
}

pub struct Head {
    pub separator: Separator,
    pub headings: Vec<String>,
    pub has_header: bool,
    /// The first byte after the header.
    pub body: usize,
}

impl Head {
    /// The head whose header has every name. Of several rows, that with the most cells is taken, so that a title
    /// is not.
    fn named(text: &[u8], names: &[&String], likeliest: Option<u8>) -> Option<Head> {
        let with = |separator: Separator| {
            let records = records(text, separator, SEARCHED);
            let has_names = |record: &&Record| {
                names.iter().all(|name| !headed(&record.headings(separator), name).is_empty())
            };
            let header = records.iter().filter(has_names).rev().max_by_key(|record| record.filled())?;
            Some((header.filled(), Head::under(Some(header), &records, separator, text.len())))
        };
        let marks = likeliest.into_iter().chain(*b"\t;|,").map(Separator::Mark).chain([Separator::NONE]);
        let delimited = marks.filter_map(with).rev().max_by_key(|(filled, _)| *filled);
        delimited.or_else(|| with(Separator::Spaces).filter(|_| likeliest.is_none())).map(|(_, head)| head)
    }

    fn under(header: Option<&Record>, records: &[Record], separator: Separator, len: usize) -> Head {
        let Some(header) = header else {
            let width =
                records.iter().find(|record| !record.is_comment()).map_or(1, |record| record.cells.len());
            return Head {
                separator,
                headings: (1..=width).map(|number| number.to_string()).collect(),
                has_header: false,
                body: 0,
            };
        };
        let headings = header.headings(separator);
        let body = records
            .iter()
            .map(|record| record.first_byte)
            .find(|&first| first > header.first_byte)
            .unwrap_or(len);
        // Under one heading, a comma can only be part of a number.
        let separator = if headings.len() == 1 { Separator::NONE } else { separator };
        Head { separator, headings, has_header: true, body }
    }

    /// With no name to look for, the header is the fullest row of words before the first number.
    fn guessed(text: &[u8], likeliest: Option<u8>, selection: &Selection) -> Result<Head, Cause> {
        let has_number =
            |record: &Record| record.cells[0] != "#" && record.cells.iter().any(|cell| resembles_one(cell));
        let is_spaced = || {
            records(text, Separator::Spaces, SEARCHED)
                .last()
                .is_some_and(|last| last.cells.len() > 1 && has_number(last))
        };
        let separator = likeliest
            .map_or_else(|| if is_spaced() { Separator::Spaces } else { Separator::NONE }, Separator::Mark);
        let records = records(text, separator, SEARCHED);
        // A title with a year in it is not data, if a row of words as full as the data follows.
        let width = records.last().map_or(0, |last| last.cells.len());
        let is_data = |record: &Record| {
            !record.is_comment()
                && has_number(record)
                && (separator != Separator::Spaces || record.cells.len() == width)
        };
        let (opening, data) =
            records.split_at(records.iter().position(is_data).unwrap_or(records.len().min(1)));
        let is_blank = |cell: &String| {
            BLANKS
                .iter()
                .copied()
                .chain(selection.missing.iter().map(String::as_str))
                .any(|blank| blank.eq_ignore_ascii_case(cell))
        };
        let fits = |record: &&Record| {
            let len = record.headings(separator).len();
            !has_number(record)
                && (len >= width || (len == 1 && !record.is_comment() && separator == Separator::Mark(b',')))
        };
        let words = |record: &Record| record.cells.iter().filter(|cell| !is_blank(cell)).count();
        let header =
            opening.iter().filter(fits).filter(|record| words(record) > 0).max_by_key(|record| words(record));
        let is_numbering = |cells: &[String]| {
            cells.len() > 1 && cells.iter().zip(0..).all(|(cell, index): (_, u32)| *cell == index.to_string())
        };
        match (header, data.first()) {
            _ if selection.has_no_header => Ok(Head::under(None, &records, separator, 0)),
            (None, Some(first))
                if is_numbering(&first.cells)
                    || !first.cells.iter().all(|cell| cell.is_empty() || resembles_one(cell)) =>
            {
                reject!(
                    "its first row could be a header or data; name its columns with --column, or add --no-header"
                )
            }
            (header, _) => Ok(Head::under(header, &records, separator, text.len())),
        }
    }

    pub fn of(text: &[u8], selection: &Selection) -> Result<Head, Cause> {
        if text.contains(&0) {
            reject!("it is not text, or not in UTF-8; save it as CSV");
        } else if text.trim_ascii().is_empty() {
            reject!("it is empty");
        }
        let likeliest = separator(&String::from_utf8_lossy(text).replace('\r', "\n"));
        let names: Vec<_> =
            selection.columns.iter().chain(&selection.keys).filter(|_| !selection.has_no_header).collect();
        let (numbers, words): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.parse::<usize>().is_ok());
        let named = |names: &[&String]| Head::named(text, names, likeliest).filter(|_| !names.is_empty());
        if let Some(head) = named(&words) {
            return Ok(head);
        }
        // A number is a column's place if the table has so many, and otherwise its name.
        let guessed = Head::guessed(text, likeliest, selection);
        let width = guessed.as_ref().map_or(3, |head| head.headings.len());
        let is_name = numbers
            .iter()
            .any(|number| number.parse::<usize>().is_ok_and(|number| number == 0 || number > width));
        named(&names).filter(|_| is_name).map_or(guessed, Ok)
    }

    /// The records under the header.
    pub fn sample(&self, text: &[u8]) -> Vec<Record> {
        records(&text[self.body..], self.separator, usize::MAX)
            .into_iter()
            .filter(|record| !record.is_comment())
            .collect()
    }
}
