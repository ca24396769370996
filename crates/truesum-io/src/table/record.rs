//! The first records of a table, from which its separator and its header are judged.

use super::Lines;
use super::fields::{Fields, Separator};
use super::numbers::may_be_one;

/// So many are looked at.
const MOST: usize = 1000;

pub struct Record {
    pub first_byte: usize,
    /// Where the next starts.
    pub end: usize,
    pub cells: Vec<String>,
    pub starts_with_a_quote: bool,
    pub follows_a_gap: bool,
    /// What it is, if it is no row.
    pub aside: Option<Lines>,
}

/// Markdown's fences, the lines that it and databases draw, and psql's count of rows.
fn is_a_ruler(record: Fields<'_>) -> bool {
    if record.label().is_none_or(|label| label[0].is_ascii_alphanumeric()) {
        return false;
    }
    let is_drawn = |cell: &[u8]| {
        std::str::from_utf8(cell)
            .is_ok_and(|cell| cell.chars().all(|mark| "-=+:| ".contains(mark) || ('─'..='╿').contains(&mark)))
    };
    let is_long = |cell: &[u8]| ["---", "===", ":-", "-:", "─"].iter().any(|line| contains(cell, line));
    let is_count = || {
        let line = Vec::from_iter(record.iter()).join(&b' ');
        let count = line.strip_suffix(b" rows)").or(line.strip_suffix(b" row)"));
        count
            .and_then(|count| count.strip_prefix(b"("))
            .is_some_and(|count| count.iter().all(u8::is_ascii_digit))
    };
    (record.len() == 1 && record.get(0).starts_with(b"```"))
        || (record.iter().all(is_drawn) && record.iter().any(is_long))
        || (record.get(0).starts_with(b"(") && is_count())
}

fn contains(cell: &[u8], part: &str) -> bool {
    cell.windows(part.len()).any(|window| window == part.as_bytes())
}

/// Whether a record that starts this text is a comment or a ruler. A cell such as `#2` or `#REF!` starts no
/// comment, and between separators a mark alone is the heading of a column.
pub fn aside(text: &[u8], record: Fields<'_>, separator: Separator) -> Option<Lines> {
    match (text, record.get(0)) {
        ([b'"', ..], _) => None,
        (_, [b'#', b' ' | b'#', ..]) => Some(Lines::Comments),
        (_, b"#") if separator == Separator::Spaces || record.iter().skip(1).all(<[u8]>::is_empty) => {
            Some(Lines::Comments)
        }
        _ => is_a_ruler(record).then_some(Lines::Rulers),
    }
}

impl Record {
    /// The cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// One past the last is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| may_be_one(cell))
    }

    pub fn has_digit(&self) -> bool {
        self.cells.iter().any(|cell| has_digit(cell))
    }
}

pub fn has_digit(cell: &str) -> bool {
    cell.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether these cells count rows or columns from `first`.
pub fn counts<'a>(cells: impl IntoIterator<Item = &'a str>, first: usize) -> bool {
    cells.into_iter().zip(first..).all(|(cell, number)| cell == number.to_string())
}

/// Whether its last line is empty.
pub fn ends_in_a_gap(text: &[u8]) -> bool {
    [&b"\n\n"[..], b"\n\r\n", b"\r\r"].iter().any(|gap| text.ends_with(gap))
}

/// The first records from a byte on.
pub fn records(text: &[u8], from: usize, separator: Separator) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    let _ = separator.each_record(&text[from..], |byte, record| {
        let (first_byte, (before, rest)) = (from + byte, text.split_at(from + byte));
        records.last_mut().into_iter().for_each(|last| last.end = first_byte);
        if records.len() == MOST {
            return Err(());
        }
        records.push(Record {
            first_byte,
            end: text.len(),
            cells: record.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect(),
            starts_with_a_quote: rest.starts_with(b"\""),
            follows_a_gap: ends_in_a_gap(before) || records.last().is_some_and(|last| last.width() == 0),
            aside: aside(rest, record, separator),
        });
        Ok(())
    });
    records
}
