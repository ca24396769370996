//! Finds a table's header.
//!
//! The file alone says which rows could be it, and which of those is likeliest. The names that the user gave only
//! choose among them.

use std::cmp::Ordering;

use super::fields::Separator;
use super::headings::Headings;
use super::numbers::may_be_one;
use super::record::{Record, counts, has_digit};
use super::top::{Top, is_a_year};
use crate::{Cause, reject};

/// Where a table starts, as one of its [`Top::rows`].
#[derive(Clone, Copy)]
pub enum Start {
    Header(usize),
    Data(usize),
}

struct Candidate {
    at: usize,
    /// It is no comment.
    is_plain: bool,
    words: usize,
    heads_numbers: bool,
}

impl Top<'_> {
    /// The rows of words above the first number that are as wide as the table.
    fn fitting(&self) -> Vec<Candidate> {
        // Empty cells at the end of the rows need no heading.
        let widest = self.rows[self.first..].iter().map(|row| row.width()).max().unwrap_or(self.width);
        let first = self.rows.get(self.first).map_or(self.width, |first| first.cells.len());
        let candidate = |at: usize| {
            let (row, headings) = (self.rows[at], self.headings(at));
            let fits = match (self.separator, row.aside) {
                (Separator::Spaces, _) | (_, Some(_)) => headings.len() == self.width,
                _ => {
                    headings.len() >= self.width.min(widest).min(first)
                        && (!self.is_title(at) || headings.len() > row.cells.len())
                }
            };
            let words = headings.iter().filter(|cell| self.is_word(cell)).count();
            (fits && words > 0 && !headings.iter().any(|cell| may_be_one(cell))).then(|| Candidate {
                at,
                is_plain: row.aside.is_none(),
                // An index has no heading, and its header is no less full for that.
                words: words + usize::from(headings[0].is_empty() && words + 1 == headings.len()),
                heads_numbers: self.heads_numbers(headings.iter().enumerate()),
            })
        };
        (0..self.first).filter_map(candidate).collect()
    }

    /// The header, or its rivals: the fullest rows that head the numbers, or else one below other matter.
    fn likeliest(&self, fitting: &[Candidate]) -> Vec<usize> {
        if self.first == self.rows.len() {
            // Among words alone, nothing but its place shows a header.
            return Vec::from_iter(
                fitting.iter().find(|row| row.is_plain).or(fitting.last()).map(|row| row.at),
            );
        }
        let fullness = |row: &&Candidate| (row.is_plain, row.words);
        let Some(best) = fitting.iter().rev().filter(|row| row.heads_numbers).max_by_key(fullness) else {
            return Vec::from_iter(self.below_other_matter());
        };
        let rivals = fitting.iter().filter(|row| fullness(row) == fullness(&best) && row.at >= best.at);
        let rivals = Vec::from_iter(rivals.map(|row| row.at));
        // It is the last of some comments. Over a single column, only an empty line tells a title from it.
        let last = rivals[rivals.len() - 1];
        if !best.is_plain || (self.width == 1 && self.rows[last].follows_a_gap) { vec![last] } else { rivals }
    }

    /// A row of words under lines that have numbers, and are not shaped like the rows under it.
    fn below_other_matter(&self) -> Option<usize> {
        let at = (self.first..self.rows.len()).find(|&at| self.starts_afresh(at))?;
        let next = self.below(at).next()?;
        let is_other_matter = |row: &&Record| {
            let mut pairs = row.cells.iter().zip(&next.cells);
            row.aside.is_some()
                || row.width() < self.width
                || pairs.any(|(cell, under)| self.is_word(cell) && !has_digit(cell) && has_digit(under))
        };
        self.rows[..at].iter().all(is_other_matter).then_some(at)
    }

    /// Whether a row of words starts a table below other matter: it is wider than all that, or two of its words
    /// stand over digits.
    fn starts_afresh(&self, at: usize) -> bool {
        let (row, Some(next)) = (self.rows[at], self.below(at).next()) else { return false };
        let over_digits = row
            .cells
            .iter()
            .zip(&next.cells)
            .filter(|(cell, under)| self.is_heading(cell) && !has_digit(cell) && has_digit(under));
        let mut above = self.rows[..at].iter().filter(|above| above.aside.is_none());
        row.aside.is_none()
            && !row.has_number()
            && (over_digits.count() > 1 || above.all(|above| above.width() < row.width()))
    }

    /// Whether a row could be the header, if it has these names.
    fn could_head(&self, at: usize, names: &[&str], is_headed: bool) -> bool {
        let headings = Headings::new(self.headings(at));
        // A number that can be a position shows nothing.
        let shown = names.iter().filter(|name| headings.numbered(name).is_none());
        let shown = Vec::from_iter(shown.flat_map(|name| headings.named(name)).copied());
        if shown.is_empty() || !names.iter().all(|name| headings.has(name)) {
            return false;
        }
        let row = self.rows[at];
        let is_set_apart = row.follows_a_gap
            && self.below(at).next().is_some_and(|next| !next.follows_a_gap)
            && (at < 2 || self.rows[at - 1].cells.len() != row.cells.len());
        let is_over_numbers = self.heads_numbers(shown.iter().map(|&place| (place, &headings.all[place])));
        match (at.cmp(&self.first), row.has_number()) {
            (Ordering::Less, _) if row.aside.is_some() || at <= self.first_row() || is_over_numbers => true,
            (Ordering::Equal, _) if !is_headed => true,
            (_, true) => self.has_years(at) && row.cells.iter().filter(|cell| is_a_year(cell)).count() > 1,
            (_, false) => {
                row.aside.is_none()
                    && (is_set_apart || (row.follows_a_gap && is_over_numbers) || self.starts_afresh(at))
            }
        }
    }

    /// With no row of words above the numbers, their first row is data unless it may well be a header.
    fn without_words(
        &self,
        line_of: &dyn Fn(usize) -> usize,
        doubts: &mut Vec<String>,
    ) -> Result<Start, Cause> {
        let is_a_row = |&at: &usize| {
            let row = self.rows[at];
            row.aside.is_none() && row.cells.len() == self.width && !self.is_title(at)
        };
        let start = (0..self.first).find(is_a_row).unwrap_or(self.first);
        let Some(row) = self.rows.get(self.first) else { return Ok(Start::Data(start)) };
        let (line, cells) = (line_of(self.rows[start].first_byte), || row.cells.iter().map(String::as_str));
        let is_labelled = row.cell(0).is_empty() || cells().any(|cell| self.is_word(cell));
        let is_numbering = row.cells.len() > 1 && counts(cells(), 0);
        let is_unlike_the_rest = self.is_first_unlike_the_rest();
        if start == self.first && (is_numbering || (is_labelled && is_unlike_the_rest)) {
            reject!("line {line} could be a header or data; add --header {line} or --no-header");
        } else if let Some(above) =
            self.rows[..start].last().filter(|above| above.aside.is_none() && above.width() > 1)
        {
            doubts.push(format!(
                "line {} was not taken as the header, for it has {} cells and the next has {}; see --separator and --header",
                line_of(above.first_byte),
                above.cells.len(),
                self.rows[start].cells.len()
            ));
        } else if is_labelled || is_unlike_the_rest || start < self.first {
            doubts.push(format!(
                "line {line} was taken as data; if it is the header, add --header {line}, or else --no-header"
            ));
        }
        Ok(Start::Data(start))
    }

    /// `line_of` gives a byte's line.
    pub fn guess(
        &self,
        names: &[&str],
        has_units_row: bool,
        line_of: &dyn Fn(usize) -> usize,
        doubts: &mut Vec<String>,
    ) -> Result<Start, Cause> {
        let line = |at: usize| line_of(self.rows[at].first_byte);
        let fitting = self.fitting();
        let likeliest = self.likeliest(&fitting);
        let has_names = |&at: &usize| {
            let headings = Headings::new(self.headings(at));
            names.iter().all(|name| headings.has(name))
        };
        let named = || (0..self.rows.len()).find(|&at| self.could_head(at, names, !likeliest.is_empty()));
        // Its words over the numbers may all stand for no value.
        let weak =
            || fitting.iter().find(|row| row.is_plain && !self.has_missing_word(row.at)).map(|row| row.at);
        let (at, is_sure) = match likeliest[..] {
            [only] if has_names(&only) => (only, !self.has_a_lone_heading_like_a_number(only)),
            _ if let Some(at) =
                likeliest.iter().copied().find(|&at| self.could_head(at, names, true)).or_else(named) =>
            {
                (at, at != self.first || self.is_first_unlike_the_rest())
            }
            [] => match weak().filter(|_| !self.is_first_unlike_the_rest()) {
                Some(at) => (at, false),
                None => return self.without_words(line_of, doubts),
            },
            [only] => (only, true),
            [first, _] if has_units_row => (first, true),
            [first, .., last] => {
                let [earlier, later] =
                    [first, last].map(|at| format!("{:.60}", self.rows[at].cells.join(" ")));
                reject!(
                    "{earlier:?} and {later:?} could each be the header; add --header {} or --header {}, or --units-row if the second has the units",
                    line(first),
                    line(last)
                )
            }
        };
        if !is_sure {
            doubts.push(format!(
                "line {0} was taken as the header; if it is data, add --no-header, or else --header {0}",
                line(at)
            ));
        }
        Ok(Start::Header(at))
    }
}
