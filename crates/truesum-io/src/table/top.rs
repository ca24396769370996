//! What the first rows of a table show: which columns have numbers, and which cells could be headings.

use std::collections::HashSet;

use super::fields::Separator;
use super::numbers::{may_be_one, resembles_one};
use super::record::{Record, counts};
use super::separator::usual_width;
use super::{BLANKS, Lines, NULLS, is_among};

/// The first rows of a table, and what they show.
pub struct Top<'a> {
    /// Comments are among them, for NumPy writes a header as one.
    pub rows: Vec<&'a Record>,
    pub separator: Separator,
    missing: &'a [String],
    pub width: usize,
    /// The first row that has a number.
    pub first: usize,
    /// For each column, whether it has a number.
    pub is_numeric: Vec<bool>,
}

pub fn is_a_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year: u16| (1800..2200).contains(&year))
}

impl<'a> Top<'a> {
    pub fn of(records: &'a [Record], separator: Separator, missing: &'a [String]) -> Top<'a> {
        let rows =
            Vec::from_iter(records.iter().filter(|row| row.width() > 0 && row.aside != Some(Lines::Rulers)));
        let width = usual_width(rows.iter().copied().filter(|row| row.aside.is_none())).unwrap_or(1);
        let is_data = |row: &&Record| {
            row.aside.is_none()
                && row.has_number()
                && (separator != Separator::Spaces || row.cells.len() == width)
        };
        let (first, mut is_numeric) =
            (rows.iter().position(is_data).unwrap_or(rows.len()), vec![false; width]);
        for row in rows[first..].iter().filter(|row| row.aside.is_none()) {
            is_numeric.iter_mut().zip(&row.cells).for_each(|(is, cell)| *is = *is || may_be_one(cell));
        }
        Top { rows, separator, missing, width, first, is_numeric }
    }

    pub fn below(&self, at: usize) -> impl Iterator<Item = &'a Record> + Clone {
        self.rows[at + 1..].iter().copied().filter(|row| row.aside.is_none())
    }

    pub fn is_word(&self, cell: &str) -> bool {
        !is_among(&BLANKS, cell) && !is_among(self.missing, cell) && !may_be_one(cell)
    }

    pub fn is_heading(&self, cell: &str) -> bool {
        self.is_word(cell) && !is_among(&NULLS, cell)
    }

    pub fn is_title(&self, at: usize) -> bool {
        self.width > 1 && self.rows[at].width() == 1
    }

    /// Whether a word of these cells stands where the table has numbers, as none of its rows can.
    pub fn heads_numbers<'c>(&self, mut cells: impl Iterator<Item = (usize, &'c String)>) -> bool {
        cells.any(|(column, cell)| self.is_numeric.get(column) == Some(&true) && self.is_heading(cell))
    }

    /// Whether a row's numbers are years, and those under them are not.
    pub fn has_years(&self, at: usize) -> bool {
        let (row, next) = (self.rows[at], self.below(at).next());
        let mut numbers = row.cells.iter().enumerate().filter(|(_, cell)| may_be_one(cell)).peekable();
        numbers.peek().is_some()
            && numbers.all(|(column, cell)| {
                is_a_year(cell) && next.is_some_and(|next| next.has_number() && !is_a_year(next.cell(column)))
            })
    }

    /// Whether the first row with numbers looks more like headings than like the rows under it.
    pub fn is_first_unlike_the_rest(&self) -> bool {
        let Some(row) = self.rows.get(self.first) else { return false };
        let under = |column: usize| self.below(self.first).map(move |row| row.cell(column));
        let numbers = Vec::from_iter(row.cells.iter().enumerate().filter(|(_, cell)| may_be_one(cell)));
        let wholes = Vec::from_iter(numbers.iter().map_while(|(_, cell)| cell.parse::<u64>().ok()));
        let is_over_fractions = |&(column, _): &(usize, _)| {
            under(column).next().is_some()
                && under(column).all(|cell| resembles_one(cell) && cell.contains(['.', ',']))
        };
        let is_a_series = wholes.len() == numbers.len()
            && (wholes.len() > 1 || wholes == [0])
            && wholes.is_sorted_by(|a, b| a < b);
        let is_over_a_number = |(column, cell): (usize, &String)| {
            self.is_heading(cell) && under(column).next().is_some_and(may_be_one)
        };
        self.has_years(self.first)
            || (is_a_series && numbers.iter().any(is_over_fractions))
            || row.cells.iter().enumerate().any(is_over_a_number)
            || (row.cells.len() > 1 && counts(row.cells.iter().map(String::as_str), 0))
            || (row.cell(0).is_empty() && counts(row.cells[1..].iter().map(String::as_str), 0))
    }

    /// Such a heading may be a number in a spelling that is not read.
    pub fn has_a_lone_heading_like_a_number(&self, at: usize) -> bool {
        let headings = self.headings(at);
        let over_numbers =
            Vec::from_iter(headings.iter().zip(&self.is_numeric).filter(|(_, is_numeric)| **is_numeric));
        self.rows[at].aside.is_none()
            && matches!(over_numbers[..], [(heading, _)]
                if heading.chars().find(|mark| mark.is_alphanumeric()).is_some_and(char::is_numeric))
    }

    pub fn has_missing_word(&self, at: usize) -> bool {
        self.rows[at].cells.iter().any(|cell| is_among(self.missing, cell))
    }

    /// Whether a row is one cell short because the rows under it start with their names, as R writes them.
    pub fn has_row_names(&self, at: usize) -> bool {
        let (header, rows) = (self.rows[at], self.below(at));
        let (len, names) = (header.cells.len() + 1, rows.clone().map(|row| row.cell(0)));
        let is_data = |row: &Record| !self.heads_numbers(row.cells.iter().enumerate().skip(1));
        let is_shaped = header.aside.is_none()
            && rows.clone().all(|row| row.cells.len() == len)
            && rows.clone().any(|row| row.width() == len)
            && rows.clone().take(1).all(is_data)
            && !self.has_years(at + 1)
            && names.clone().collect::<HashSet<_>>().len() == rows.clone().count();
        if !is_shaped {
            return false;
        }
        let has_numbers = self.first < self.rows.len();
        let is_counted = counts(names.clone(), 1) || (rows.clone().count() > 2 && counts(names.clone(), 0));
        if header.starts_with_a_quote && rows.clone().all(|row| row.starts_with_a_quote) {
            return has_numbers || is_counted;
        }
        // A decimal comma that lacks its quotes makes a row one cell longer too.
        let may_be_cut = |row: &Record| row.cells.windows(2).any(|pair| resembles_one(&pair.join(",")));
        has_numbers
            && ((is_counted && rows.clone().count() > 1) || !names.clone().any(may_be_one))
            && !(self.separator == Separator::Mark(b',') && len > 2 && rows.clone().all(may_be_cut))
    }

    /// A row's cells as a header would have them.
    pub fn headings(&self, at: usize) -> Vec<String> {
        let mut headings = self.rows[at].cells.clone();
        match (self.rows[at].aside, self.separator) {
            (Some(_), Separator::Spaces) => drop(headings.remove(0)),
            (Some(_), _) => headings[0] = headings[0].trim_start_matches('#').trim_start().into(),
            _ if self.has_row_names(at) => headings.insert(0, String::new()),
            _ => {}
        }
        headings
    }

    /// The first row, past any title and comments.
    pub fn first_row(&self) -> usize {
        let is_passed = |at: usize| {
            let row = self.rows[at];
            let is_unfit = self.separator == Separator::Spaces && row.cells.len() != self.width;
            row.aside.is_some()
                || (at < self.first && (is_unfit || (self.is_title(at) && row.cells.len() == 1)))
        };
        (0..self.rows.len()).find(|&at| !is_passed(at)).unwrap_or(self.rows.len())
    }
}
