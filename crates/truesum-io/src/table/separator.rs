//! Finds what separates a table's cells: that which, with quotes respected, cuts the most rows to a steady width.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fields::Separator;
use super::numbers::resembles_one;
use super::record::{Record, counts, records};
use super::{Header, Stated};

/// Of marks that do equally well, the first is taken, for a later one is likelier to be within a cell.
const MARKS: [char; 4] = ['\t', ';', '|', ','];
const COMMA: Separator = Separator::Mark(b',');

/// The commonest number of cells in the rows that have several: in those with digits, if there are any.
pub fn usual_width<'a>(rows: impl Iterator<Item = &'a Record>) -> Option<usize> {
    let mut widths = BTreeMap::new();
    for row in rows.filter(|row| row.cells.len() > 1) {
        *widths.entry((row.has_digit(), row.cells.len())).or_insert(0) += 1;
    }
    widths.into_iter().max_by_key(|&((has_digit, _), rows)| (has_digit, rows)).map(|((_, width), _)| width)
}

/// The start of a table, cut by a separator that gives it a steady width.
struct Trial {
    separator: Separator,
    rows: Vec<Record>,
    /// Where the longest run of rows with several cells starts. What is above it may be a title or the like.
    first: usize,
    /// How many from there on have the usual width.
    steady: usize,
}

fn rows_of(text: &[u8], from: usize, separator: Separator) -> Vec<Record> {
    let is_a_row = |row: &Record| row.aside.is_none() && (row.width() > 0 || row.cells.len() > 1);
    records(text, from, separator).into_iter().filter(is_a_row).collect()
}

/// Whether a cell looks as if it still has a separator in it, or has been cut out of quotes.
fn is_miscut(cell: &str) -> bool {
    !resembles_one(cell)
        && (cell.contains('"')
            || cell.split(MARKS).any(|piece| resembles_one(piece.trim()))
            || (cell.contains(' ') && cell.split_whitespace().all(resembles_one)))
}

impl Trial {
    fn of(text: &[u8], from: usize, separator: Separator) -> Option<Trial> {
        let rows = rows_of(text, from, separator);
        let width = usual_width(rows.iter())?;
        // Between marks, empty cells at the end of a row may be there or not.
        let is_steady = |row: &&Record| match separator {
            Separator::Spaces => row.cells.len() == width,
            _ => row.cells.len() > 1 && row.width() <= width,
        };
        let run = rows.split(|row| row.cells.len() < 2).max_by_key(|run| run.len())?;
        let first = rows.partition_point(|row| row.first_byte < run[0].first_byte);
        let steady = Vec::from_iter(rows[first..].iter().filter(is_steady));
        let with_digits =
            |rows: &mut dyn Iterator<Item = &Record>| rows.filter(|row| row.has_digit()).count();
        let is_a_table = 2 * steady.len() > rows.len()
            || 2 * with_digits(&mut steady.iter().copied()) >= with_digits(&mut rows.iter()).max(1)
            || rows.last_chunk::<2>().is_some_and(|last| last.iter().all(|row| is_steady(&row)));
        let steady = steady.len();
        is_a_table.then_some(Trial { separator, rows, first, steady })
    }

    fn table(&self) -> &[Record] {
        &self.rows[self.first..]
    }

    /// Those of its last few rows, which are data.
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.table().iter().rev().take(20).flat_map(|row| &row.cells).map(String::as_str)
    }

    fn has_numbers(&self) -> bool {
        self.table().iter().any(Record::has_number)
    }

    fn merit(&self) -> (usize, Reverse<usize>) {
        (self.steady, Reverse(self.cells().filter(|cell| is_miscut(cell)).count()))
    }

    /// Spaces are in all kinds of cell, so they beat a mark only if it has no header and is itself within cells.
    fn beats(&self, marked: &Trial) -> bool {
        marked.table()[0].has_digit()
            && self.has_numbers()
            && !self.cells().any(|cell| cell.starts_with(MARKS) || cell.ends_with(MARKS))
            && self.merit() > marked.merit()
    }

    /// Whether its spaces are only those between the words of one column.
    fn is_prose(&self) -> bool {
        let is_named = self.table().iter().all(|row| row.starts_with_a_quote)
            || self.table().iter().skip(1).all(|row| row.cell(0) != self.table()[0].cell(0));
        match self.has_numbers() {
            true => self.first > 0 && !is_named && !self.table().iter().any(|row| resembles_one(row.cell(0))),
            false => self.steady < self.rows.len() && !self.table()[0].starts_with_a_quote,
        }
    }

    fn cuts_only(&self, text: &[u8], is_such: impl Fn(&str) -> bool) -> bool {
        let lines = rows_of(text, self.table()[0].first_byte, Separator::NONE);
        let mut lines = lines.iter().zip(self.table()).filter(|(_, row)| row.cells.len() > 1);
        lines.all(|(line, _)| !line.starts_with_a_quote && is_such(line.cell(0)))
    }

    /// Whether each line that it cuts is one number as well, such as `1,5` or `12 000`.
    fn cuts_numbers(&self, text: &[u8]) -> bool {
        self.cuts_only(text, resembles_one)
    }

    /// What to do with a table that `cuts_numbers`. Under a single heading, it is one column.
    fn one_column_or_several(&self, stated: &Stated, doubts: &mut Vec<String>) -> Separator {
        let is_comma = self.separator == COMMA;
        let example = self.table()[0].cells.join(if is_comma { "," } else { " " });
        let is_headed = stated.header != Some(Header::Absent)
            && self.rows[..self.first].iter().any(|row| !row.has_number());
        let is_counted = self.table().len() > 1 && counts(self.table().iter().map(|row| row.cell(0)), 1);
        let is_settled = is_comma && stated.decimal_mark.is_some();
        if is_headed || (is_comma && stated.decimal_mark == Some(',')) {
            if !is_settled && (is_counted || !is_comma) {
                doubts.push(format!(
                    "{example:?} was read as one number; if it is several cells, add --separator {}, or else --separator none",
                    self.separator
                ));
            }
            return Separator::NONE;
        } else if is_comma && !is_settled {
            doubts.push(format!(
                "{example:?} was read as several cells; if it is one number, add --separator none, or else --separator comma"
            ));
        }
        self.separator
    }
}

/// The separator of the table that starts at this byte. A grid has no headings, and no spaces within its cells.
pub fn guess(
    text: &[u8],
    from: usize,
    stated: &Stated,
    is_grid: bool,
    doubts: &mut Vec<String>,
) -> Separator {
    let marks = MARKS.into_iter().map(|mark| mark as u8).filter(|&mark| memchr::memchr(mark, text).is_some());
    let mut marked = Vec::from_iter(marks.filter_map(|mark| Trial::of(text, from, Separator::Mark(mark))));
    marked.sort_by_cached_key(|trial| Reverse(trial.merit()));
    let spaced = Trial::of(text, from, Separator::Spaces);
    let best = match (&marked[..], &spaced) {
        ([marked, ..], Some(spaced)) if spaced.beats(marked) => spaced,
        ([best, next, ..], _) if best.merit() == next.merit() && best.has_numbers() && next.has_numbers() => {
            doubts.push(format!(
                "its separator was taken to be {}, and could be {}; settle it with --separator",
                best.separator, next.separator
            ));
            best
        }
        // Under a single heading, `Doe, J` is one cell.
        ([best], _)
            if best.first > 0
                && !is_grid
                && !best.has_numbers()
                && best.cuts_only(text, |line| line.contains(", ")) =>
        {
            return Separator::NONE;
        }
        ([best, ..], _) => best,
        ([], _) if is_grid => return Separator::Spaces,
        ([], Some(spaced)) if !spaced.is_prose() || spaced.cuts_numbers(text) => {
            if !spaced.has_numbers() && spaced.rows.len() > 1 {
                doubts.push("its words were read as cells; if it is one column, add --separator none, or else --separator spaces".into());
            }
            spaced
        }
        ([], _) => return Separator::NONE,
    };
    let may_be_one_column = [COMMA, Separator::Spaces].contains(&best.separator)
        && (!is_grid || stated.decimal_mark == Some(','));
    if may_be_one_column && best.cuts_numbers(text) {
        best.one_column_or_several(stated, doubts)
    } else {
        best.separator
    }
}
