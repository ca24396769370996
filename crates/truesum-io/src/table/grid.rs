//! A table that is one rectangle of numbers.

use csv::StringRecord;
use truesum::{Array, Device, View};

use super::{BLANKS, Table, numbers};
use crate::{Cause, reject};

/// What a rectangle's cells are.
#[derive(Clone, Copy, PartialEq)]
pub enum Grid {
    /// Any numbers.
    Numbers,
    /// Numbers from 0 to 1.
    Shares,
    /// The same, or blanks, which are NaN.
    SharesWithGaps,
}

/// Whether the cells are 0, 1, 2 and so on, as pandas numbers rows and columns.
fn counts<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.zip(0..).all(|(cell, index): (_, u64)| cell == index.to_string())
}

impl Table {
    /// The same rows with a cell for each character, if they are shares typed with nothing between, as in `0110`.
    fn spelt_out(&self, kind: Grid) -> Option<Vec<(u64, StringRecord)>> {
        let marks = if kind == Grid::SharesWithGaps { "01.-?_" } else { "01" };
        let is_run = |row: &StringRecord| row.len() == 1 && row[0].chars().all(|mark| marks.contains(mark));
        let is_share = |cell: &str| {
            cell.len() == 1
                || (cell.contains('.') && cell.parse().is_ok_and(|share: f64| (0.0..=1.0).contains(&share)))
        };
        let body = self.rows.iter().position(|(_, row)| is_run(row))?;
        let (title, body) = self.rows.split_at(body);
        let is_typed = kind != Grid::Numbers
            && body.iter().all(|(_, row)| is_run(row))
            && !body.iter().all(|(_, row)| is_share(&row[0]));
        let apart = |(line, row): &(u64, StringRecord)| (*line, row[0].chars().map(String::from).collect());
        is_typed.then(|| title.iter().cloned().chain(body.iter().map(apart)).collect())
    }

    /// A rectangle of f64, less any title or header of words, and pandas' numbering of rows and columns. Where
    /// there can be no gaps, empty rows and columns are passed over.
    pub fn grid(&self, kind: Grid) -> Result<Array, Cause> {
        let (has_gaps, spelt_out) = (kind == Grid::SharesWithGaps, self.spelt_out(kind));
        let all = spelt_out.as_ref().unwrap_or(&self.rows);
        let is_blank = |cell: &str| BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell));
        // Among gaps, a row with both words and blanks could as well be a mistyped one of the grid.
        let is_words = |row: &StringRecord| {
            let is_mixed = has_gaps && row.iter().any(is_blank);
            !row.iter().all(is_blank)
                && !is_mixed
                && row.iter().all(|cell| is_blank(cell) || !numbers::resembles_one(cell))
        };
        let first =
            all.iter().take_while(|(_, row)| is_words(row) || row.iter().all(str::is_empty)).enumerate();
        let first = first.filter(|(_, (_, row))| is_words(row)).last().map_or(0, |(at, _)| at + 1);
        let mut rows: Vec<_> = all[first..]
            .iter()
            .filter(|(_, row)| (has_gaps && row.len() > 1) || row.iter().any(|cell| !cell.is_empty()))
            .collect();
        let is_numbered = rows.len() > 2
            && rows[0].1.len() > 2
            && rows[0].1[0].is_empty()
            && counts(rows[0].1.iter().skip(1))
            && counts(rows[1..].iter().map(|(_, row)| &row[0]));
        let has_numbered_columns = rows.len() > 1 && rows[0].1.len() > 2 && counts(rows[0].1.iter());
        if has_numbered_columns && kind == Grid::Numbers {
            reject!(
                "line {} could be data or the columns' numbers; remove it, or write its 0 as 0.0",
                rows[0].0
            );
        }
        rows.drain(..usize::from(is_numbered || has_numbered_columns));
        let is_used = |&column: &usize| {
            has_gaps || rows.iter().any(|(_, row)| row.get(column).is_some_and(|cell| !cell.is_empty()))
        };
        let columns: Vec<_> = (usize::from(is_numbered)
            ..rows.iter().map(|(_, row)| row.len()).max().unwrap_or(0))
            .filter(is_used)
            .collect();
        if columns.is_empty() {
            reject!("it has no numbers");
        }
        let mut values = Vec::new();
        for (line, row) in &rows {
            for &column in &columns {
                values.push(match row.get(column) {
                    None => reject!(
                        "line {line} has {} cells, where other lines have {}",
                        row.len(),
                        columns[columns.len() - 1] + 1
                    ),
                    Some(cell) if has_gaps && is_blank(cell) => f64::NAN,
                    Some(cell) => self.number(*line, column + 1, cell)?,
                });
            }
        }
        Ok(View::from(&values).reshape(&[rows.len(), columns.len()])?.to_device(&Device::CPU)?)
    }
}
