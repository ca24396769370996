//! Which of a table's records are its rows.

use super::blocks::Block;
use super::fields::{Fields, Separator};
use super::findings::LineCounts;
use super::headings::Headings;
use super::numbers::{Notation, may_be_one};
use super::record::aside;
use super::survey::{Convention, Survey};
use super::top::is_a_year;
use super::{Findings, Lines, Totals, is_among, totals};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const fn set_of(bytes: &[u8]) -> [bool; 256] {
    let (mut set, mut at) = ([false; 256], 0);
    while at < bytes.len() {
        (set[bytes[at] as usize], at) = (true, at + 1);
    }
    set
}

/// A quick test that a cell passes if it is the label of a total, or starts a comment, a ruler or a joined file.
#[inline(always)]
fn is_worth_a_look(cell: &[u8]) -> bool {
    static FIRST: [bool; 256] = set_of(b"gGsStT#`(\xe2\xef");
    static LAST: [bool; 256] = set_of(b"lL:-=+|");
    let (Some(&first), Some(&last)) = (cell.first(), cell.last()) else { return false };
    LAST[usize::from(last)]
        || (FIRST[usize::from(first)] && (!first.is_ascii_alphabetic() || totals::starts_as_one(cell)))
}

/// Why a record can be neither read nor skipped.
pub enum Fault {
    CommentOrData,
    Total,
    /// It repeats the header, and so a row of units probably follows.
    Joined,
    /// It has so many cells.
    Width(usize),
}

pub const COMMENT_OR_DATA: &str = "could be a comment or data; remove it, or put its first cell in quotes";
pub const JOINED: &str = "repeats the header; with --units-row, give the files that were joined one by one";

/// What has been found of a table, from which each record can be read by itself.
pub struct Layout<'a> {
    pub separator: Separator,
    /// With no header, they are the columns' numbers.
    pub headings: Headings,
    /// Its cells as they were written, if it has one.
    pub(super) header: Vec<String>,
    /// The first of those that is not empty.
    pub(super) header_label: Vec<u8>,
    pub(super) has_units_row: bool,
    pub columns: Vec<Survey>,
    pub convention: Convention,
    /// The columns after the first that may hold the label of a total.
    pub(super) worded: Vec<usize>,
    pub(super) missing: &'a [String],
    pub(super) totals: Option<Totals>,
}

impl Layout<'_> {
    pub fn has_header(&self) -> bool {
        !self.header.is_empty()
    }

    /// Whether the record at this byte is a row of data. Any other is counted, unless it is empty.
    #[inline(always)]
    pub fn is_row(
        &self,
        block: &Block,
        byte: usize,
        record: Fields<'_>,
        counts: &mut LineCounts,
    ) -> Result<bool, Fault> {
        let Some(label) = record.label() else { return Ok(false) };
        let is_plain = record.len() == self.headings.all.len()
            && label != self.header_label
            && !is_worth_a_look(label)
            && !self.worded.iter().any(|&column| is_worth_a_look(record.get(column)));
        if is_plain { Ok(true) } else { self.is_unusual_row(block, byte, record, label, counts) }
    }

    #[inline(never)]
    fn is_unusual_row(
        &self,
        block: &Block,
        byte: usize,
        record: Fields<'_>,
        label: &[u8],
        counts: &mut LineCounts,
    ) -> Result<bool, Fault> {
        let aside = aside(&block.text[byte..], record, self.separator)
            .filter(|_| !is_among(self.missing, &String::from_utf8_lossy(label)));
        let kind = match aside {
            _ if self.has_units_row && self.is_header(record) => return Err(Fault::Joined),
            _ if self.is_header(record) => Some(self.kind_of_header()),
            Some(Lines::Comments) if self.could_be_data(record) => return Err(Fault::CommentOrData),
            Some(aside) => Some(aside),
            None if record.len() == 1 || self.totals == Some(Totals::Keep) => None,
            None if self.totals.is_none() && totals::is_a_label(label) => return Err(Fault::Total),
            None => {
                let mut cells = self.worded.iter().map(|&column| record.get(column)).chain([label]);
                (totals::is_a_label(label) || label == totals::PIVOTS || cells.any(totals::may_be_a_label))
                    .then_some(if self.totals.is_some() { Lines::Totals } else { Lines::LikeTotals })
            }
        };
        kind.into_iter().for_each(|kind| counts.add(kind, || block.line_of(byte)));
        let is_row = matches!(kind, None | Some(Lines::LikeTotals | Lines::LikeHeaders));
        if is_row && !self.fits(record) { Err(Fault::Width(record.len())) } else { Ok(is_row) }
    }

    fn is_header(&self, record: Fields<'_>) -> bool {
        let mut cells = record.iter().map(|cell| cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell));
        record.len() == self.header.len()
            && self.header.iter().all(|cell| cells.next() == Some(cell.as_bytes()))
    }

    /// A row can be the same as a header of numbers, unless those are years.
    fn kind_of_header(&self) -> Lines {
        let is_numbers = self.header.iter().all(|cell| cell.is_empty() || may_be_one(cell));
        let is_years = self.header.len() > 1 && self.header.iter().all(|cell| is_a_year(cell));
        if is_numbers && !is_years { Lines::LikeHeaders } else { Lines::Headers }
    }

    /// Whether a comment is as wide as a row, with its mark in a column of labels and a number where rows have one.
    fn could_be_data(&self, record: Fields<'_>) -> bool {
        let is_numeric = |column: &usize| self.columns[*column].has_number;
        let is_number = |column| may_be_one(&String::from_utf8_lossy(record.get(column)));
        let mut numeric = (0..record.len()).filter(is_numeric).peekable();
        self.separator != Separator::Spaces
            && record.len() == self.headings.all.len().max(2)
            && record.len() <= self.columns.len()
            && !is_numeric(&0)
            && (numeric.peek().is_none() || numeric.any(is_number))
    }

    /// Between marks, empty cells at the end of a row may be there or not.
    fn fits(&self, record: Fields<'_>) -> bool {
        let (len, width) = (record.len(), self.headings.all.len());
        (len >= width || self.separator != Separator::Spaces)
            && (width..len).all(|at| record.get(at).is_empty())
    }

    /// For a row that does not fit.
    pub fn describe_width(&self, cells: usize) -> String {
        let advice = match self.separator {
            Separator::Mark(b',') => "a cell with a comma needs quotes; or else see",
            _ => "see",
        };
        format!(
            "has {cells} cells, and the table has {} columns; {advice} --separator and --header",
            self.headings.all.len()
        )
    }

    /// How each of these columns is read, which is also noted.
    pub fn notations(&self, places: &[usize], findings: &mut Findings) -> Vec<Notation> {
        let (notations, doubts): (Vec<_>, Vec<_>) =
            places.iter().map(|&place| self.convention.of_column(&self.columns[place])).unzip();
        let named = |(doubt, &place): (Option<String>, _)| {
            Some(format!("column {:?}: {}", self.headings.name_of(place), doubt?))
        };
        findings.doubts.extend(doubts.into_iter().zip(places).filter_map(named));
        let is_used = |mark: &char| notations.iter().any(|notation| notation.mark() == *mark);
        findings.decimal_marks = ['.', ','].into_iter().filter(is_used).collect();
        notations
    }
}
