//! Tables of numbers in text, as programs, spreadsheets and people write them.

mod numbers;

use std::path::Path;

use csv::StringRecord;
use numbers::Notation;
use truesum::{Array, Device, View};

use crate::{Cause, Error, reject};

/// What stands for no value in a grid that may have gaps.
const BLANKS: [&str; 8] = ["", ".", "-", "?", "_", "na", "n/a", "free"];

/// A file's text, in UTF-8 or as its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|error| Cause::from(error).at(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The rows of a delimited file, each with its line.
pub struct Table {
    rows: Vec<(u64, StringRecord)>,
    notation: Notation,
}

/// The first of a tab, a semicolon, a bar and a comma that half the lines have, or what a first line of `sep=`
/// states. `None` is runs of spaces.
fn separator(text: &str) -> Option<u8> {
    if let [b's', b'e', b'p', b'=', stated] =
        text.lines().next().unwrap_or_default().trim_matches('"').as_bytes()
    {
        return Some(*stated);
    }
    let lines: Vec<_> = text
        .lines()
        .filter(|line| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with('#'))
        .take(1000)
        .collect();
    b"\t;|,".iter().copied().find(|&mark| {
        2 * lines.iter().filter(|line| line.trim_end().as_bytes().contains(&mark)).count()
            >= lines.len().max(1)
    })
}

impl Table {
    /// Splits a file's text into cells. Lines that start with `#` are comments.
    pub fn parse(text: &str) -> Result<Table, Cause> {
        if text.contains('\0') {
            reject!("it is not text, or not in UTF-8; save it as CSV");
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mark = separator(&text);
        let rows: Vec<_> = match mark {
            None => (1..)
                .zip(text.lines())
                .map(|(line, row)| {
                    (line, row.split_whitespace().map(|cell| cell.trim_matches('"')).collect())
                })
                .collect(),
            Some(mark) => {
                let mut reader = csv::ReaderBuilder::new()
                    .delimiter(mark)
                    .has_headers(false)
                    .flexible(true)
                    .trim(csv::Trim::All)
                    .from_reader(text.as_bytes());
                // A record's position is before the empty lines that it follows.
                let line_of = |at: &csv::Position| {
                    at.line()
                        + text.as_bytes()[at.byte() as usize..]
                            .iter()
                            .take_while(|&&byte| byte == b'\n')
                            .count() as u64
                };
                let numbered =
                    reader.records().map(|row| row.map(|row| (row.position().map_or(0, line_of), row)));
                numbered.collect::<Result<_, _>>().map_err(|error| Cause::Contents(error.to_string()))?
            }
        };
        let rows: Vec<_> = rows
            .into_iter()
            .filter(|(_, row): &(u64, StringRecord)| row.get(0).is_some_and(|first| !first.starts_with('#')))
            .collect();
        Ok(Table { notation: Notation::of(rows.iter().flat_map(|(_, row)| row), mark == Some(b';')), rows })
    }

    fn number(&self, line: u64, column: impl std::fmt::Display, cell: &str) -> Result<f64, Cause> {
        self.notation
            .read(cell)
            .map_err(|problem| Cause::Contents(format!("line {line}, column {column}: {problem}")))
    }

    /// The columns under a header that has all of `names`, in any order and letter case and with any unit in
    /// brackets. Rows above it, empty rows and other columns are passed over. Each row comes with its line.
    pub fn columns<const N: usize>(&self, names: [&str; N]) -> Result<Vec<(u64, [f64; N])>, Cause> {
        let is = |cell: &str, name: &str| {
            cell.split(['(', '[']).next().unwrap_or_default().trim().eq_ignore_ascii_case(name)
        };
        let found =
            |row: &StringRecord| names.iter().filter(|name| row.iter().any(|cell| is(cell, name))).count();
        let Some(at) = (0..self.rows.len()).take(1000).rev().max_by_key(|&at| found(&self.rows[at].1)) else {
            reject!("it is empty");
        };
        let ((line, header), mut places) = (&self.rows[at], [0; N]);
        for (name, place) in names.iter().zip(&mut places) {
            match (0..header.len()).filter(|&column| is(&header[column], name)).collect::<Vec<_>>()[..] {
                [column] => *place = column,
                [] => reject!("line {line}: the header has no column {name}; it needs {}", names.join(", ")),
                _ => reject!("line {line}: the header has the column {name} twice"),
            }
        }
        let is_data =
            |(_, row): &&(u64, StringRecord)| row.iter().any(|cell| !cell.is_empty()) && row != header;
        let read = |(line, row): &(u64, StringRecord)| {
            if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                reject!(
                    "line {line} has {} cells, and the header {}; a number with a comma needs quotes",
                    row.len(),
                    header.len()
                );
            }
            let mut numbers = [0.0; N];
            for (at, number) in numbers.iter_mut().enumerate() {
                *number = self.number(*line, names[at], row.get(places[at]).unwrap_or_default())?;
            }
            Ok((*line, numbers))
        };
        self.rows[at + 1..].iter().filter(is_data).map(read).collect()
    }

    /// A rectangle of f64, less any title or header of words, and pandas' numbering of rows and columns. With
    /// `has_gaps`, a blank is NaN; without, empty rows and columns are passed over.
    pub fn grid(&self, has_gaps: bool) -> Result<Array, Cause> {
        let is_blank = |cell: &str| BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell));
        let is_words = |row: &StringRecord| {
            !row.iter().all(is_blank)
                && row.iter().all(|cell| is_blank(cell) || !numbers::resembles_one(cell))
        };
        let first = self
            .rows
            .iter()
            .take_while(|(_, row)| is_words(row) || row.iter().all(str::is_empty))
            .enumerate();
        let first = first.filter(|(_, (_, row))| is_words(row)).last().map_or(0, |(at, _)| at + 1);
        let mut rows: Vec<_> = self.rows[first..]
            .iter()
            .filter(|(_, row)| (has_gaps && row.len() > 1) || row.iter().any(|cell| !cell.is_empty()))
            .collect();
        let counts = |cells: &mut dyn Iterator<Item = &str>| {
            cells.zip(0..).all(|(cell, index): (_, u64)| cell == index.to_string())
        };
        let is_numbered = rows.len() > 2
            && rows[0].1.len() > 2
            && rows[0].1[0].is_empty()
            && counts(&mut rows[0].1.iter().skip(1))
            && counts(&mut rows[1..].iter().map(|(_, row)| &row[0]));
        rows.drain(..usize::from(is_numbered));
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
