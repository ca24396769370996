//! A table that is one rectangle of numbers.

use std::collections::HashSet;
use std::path::Path;

use csv::StringRecord;
use truesum::{Array, Device, View};

use super::numbers::{may_be_one, resembles_one};
use super::record::{aside, counts};
use super::text::{Request, Text};
use super::{BLANKS, Findings, Header, Lines, Separator, Stated, is_among};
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

struct Row {
    line: usize,
    cells: StringRecord,
    starts_with_a_quote: bool,
}

impl Row {
    fn is_empty(&self) -> bool {
        self.cells.iter().all(str::is_empty)
    }
}

fn is_blank(cell: &str) -> bool {
    is_among(&BLANKS, cell)
}

/// Every record but comments and rulers, and whether it has the ruler and the outer bars of Markdown.
fn rows_of(text: &mut Text<'_>, kind: Grid) -> Result<(Vec<Row>, bool), Cause> {
    let (separator, mut rows, mut is_ruled) = (
        text.layout.separator,
        Vec::new(),
        matches!(&text.layout.header[..], [first, .., last] if first.is_empty() && last.is_empty()),
    );
    for block in &text.sample {
        block.each_record(separator, &mut |line, byte, record| {
            let rest = &block.text[byte..];
            let is_gaps = kind == Grid::SharesWithGaps
                && record.len() == 1
                && record.get(0).iter().all(|&mark| mark == b'-');
            match aside(rest, record, separator).filter(|_| !is_gaps) {
                Some(aside) => {
                    is_ruled |= aside == Lines::Rulers && rest.starts_with(b"|");
                    text.findings.lines.add(aside, || line)
                }
                None if record.len() == 0 => {}
                None => rows.push(Row {
                    line,
                    cells: record.iter().map(String::from_utf8_lossy).collect(),
                    starts_with_a_quote: rest.starts_with(b"\""),
                }),
            }
            Ok(())
        })?;
    }
    Ok((rows, is_ruled && separator == Separator::Mark(b'|')))
}

/// Gives each character a cell, if the rows are shares typed with nothing between, as in `0110`.
fn spell_out(rows: &mut [Row], kind: Grid) {
    let marks = if kind == Grid::SharesWithGaps { "01.-?_" } else { "01" };
    let is_run = |row: &Row| row.cells.len() == 1 && row.cells[0].chars().all(|mark| marks.contains(mark));
    let is_share = |cell: &str| {
        cell.len() == 1
            || (cell.contains('.') && cell.parse().is_ok_and(|share: f64| (0.0..=1.0).contains(&share)))
    };
    let first = rows.iter().position(is_run).unwrap_or(rows.len());
    let body = &mut rows[first..];
    if kind != Grid::Numbers && body.iter().all(is_run) && !body.iter().all(|row| is_share(&row.cells[0])) {
        body.iter_mut().for_each(|row| row.cells = row.cells[0].chars().map(String::from).collect());
    }
}

/// How many rows the title and the header take: those of words, and then any that numbers the columns.
fn height_of_top(rows: &[Row], kind: Grid, stated: Option<Header>) -> Result<usize, Cause> {
    // Among gaps, a row with both words and blanks could as well be a mistyped one of the grid. Its first and last
    // cells may be over the rows' names or outside the bars.
    let is_words = |row: &Row| {
        let inner = || row.cells.iter().skip(1).take(row.cells.len().saturating_sub(2));
        let is_mixed = kind == Grid::SharesWithGaps
            && (inner().any(is_blank) || (row.cells.len() > 1 && is_blank(&row.cells[row.cells.len() - 1])));
        !row.cells.iter().all(is_blank) && !is_mixed && !row.cells.iter().any(may_be_one)
    };
    let is_title = |row: &Row| rows.last().is_some_and(|last| row.cells.len() < last.cells.len());
    // A title may have a number in it, or a spreadsheet's empty cells after it.
    let is_prose = |Row { cells, .. }: &Row| {
        let is_padded = cells[0].len() > 3 && cells.len() > 1 && cells.iter().skip(1).all(str::is_empty);
        cells[0].starts_with(char::is_alphabetic)
            && !is_blank(&cells[0])
            && !may_be_one(&cells[0])
            && (is_padded || rows.last().is_some_and(|last| cells.len() != last.cells.len()))
    };
    let top = rows.iter().take_while(|row| match stated {
        None => row.is_empty() || is_words(row) || is_prose(row),
        Some(Header::Absent) => is_words(row) && is_title(row),
        Some(Header::Line(_)) => false,
    });
    let words = top.enumerate().filter(|(_, row)| !row.is_empty()).last().map_or(0, |(at, _)| at + 1);
    let at = words + rows[words..].iter().take_while(|row| row.is_empty()).count();
    let ([Row { line, cells, .. }, below @ ..], None) = (&rows[at..], stated) else { return Ok(words) };
    let names = || below.iter().filter(|row| !row.is_empty()).map(|row| &row.cells[0]);
    if cells.len() < 3 || below.is_empty() {
        Ok(words)
    } else if counts(cells, 0) && kind == Grid::Numbers {
        reject!("line {line} could be data or the columns' numbers; add --no-header or --header {line}");
    } else if counts(cells, 0) {
        Ok(at + 1)
    } else {
        let is_numbering = cells[0].is_empty() && (0..2).any(|first| counts(cells.iter().skip(1), first));
        let is_named = below.len() > 1 && ((0..2).any(|first| counts(names(), first)) || are_names(names()));
        Ok(if is_numbering && is_named { at + 1 } else { words })
    }
}

fn are_names<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    let mut seen = HashSet::new();
    cells.all(|cell| !is_blank(cell) && !resembles_one(cell) && seen.insert(cell))
}

/// Whether the first column names the rows: it has words, or no heading of its own, as in R and pandas.
fn has_row_names(header: Option<&StringRecord>, rows: &[Row]) -> bool {
    let names = || rows.iter().map(|row| &row.cells[0]);
    let is_counted = (rows.len() > 1 && counts(names(), 1)) || (rows.len() > 2 && counts(names(), 0));
    let is_unheaded = header.zip(rows.first()).is_some_and(|(header, first)| match first.cells.len() {
        len if len == header.len() => {
            header[0].is_empty() && !header.iter().skip(1).any(str::is_empty) && !names().any(str::is_empty)
        }
        len => len == header.len() + 1 && (is_counted || rows.iter().all(|row| row.starts_with_a_quote)),
    });
    rows.iter().all(|row| row.cells.len() > 1) && (is_unheaded || (rows.len() > 1 && are_names(names())))
}

/// A rectangle of f64, less any title, header and names of rows. Where there can be no gaps, empty rows and columns
/// are passed over.
pub fn read_grid(path: &Path, kind: Grid, stated: Stated) -> Result<(Array, Findings), Cause> {
    let mut text =
        Text::open_file(path, &Request { stated, is_grid: true, is_whole: true, ..Request::default() })?;
    let (mut rows, is_ruled) = rows_of(&mut text, kind)?;
    let (Text { layout, mut findings, .. }, has_gaps) = (text, kind == Grid::SharesWithGaps);
    for row in rows.iter_mut().filter(|row| is_ruled && row.cells.len() > 2) {
        row.cells = row.cells.iter().skip(1).take(row.cells.len() - 2).collect();
    }
    if stated.separator != Some(Separator::NONE) {
        spell_out(&mut rows, kind);
    }
    let height = height_of_top(&rows, kind, stated.header)?;
    let mut top = Vec::from_iter(rows.drain(..height).filter(|row| !row.is_empty()));
    rows.retain(|row| (has_gaps && row.cells.len() > 1) || !row.is_empty());
    let header = if layout.has_header() {
        Some(layout.header.iter().collect())
    } else {
        top.last().map(|row| row.cells.clone())
    };
    let first = usize::from(has_row_names(header.as_ref(), &rows));
    findings.left_out.extend((first > 0).then(|| "1".into()));
    if first == 0
        && header.is_some()
        && rows.len() > 2
        && (0..2).any(|first| counts(rows.iter().map(|row| &row.cells[0]), first))
    {
        findings.doubts.push(
            "its first column counts the rows, and was taken as data; if it is not, empty its heading".into(),
        );
    }
    top.drain(..).for_each(|row| findings.lines.add(Lines::Above, || row.line));

    let mut is_used = Vec::new();
    for row in &rows {
        is_used.resize(is_used.len().max(row.cells.len()), has_gaps);
        is_used.iter_mut().zip(&row.cells).for_each(|(is_used, cell)| *is_used |= !cell.is_empty());
    }
    let columns = Vec::from_iter((first..is_used.len()).filter(|&column| is_used[column]));
    let Some(last) = columns.last() else { reject!("it has no numbers") };
    let (notation, mut values) = (layout.convention.of_all(&layout.columns), Vec::new());
    for Row { line, cells, .. } in &rows {
        for &column in &columns {
            values.push(match cells.get(column) {
                None => reject!("line {line} has {} cells, where other lines have {}", cells.len(), last + 1),
                Some(cell) if has_gaps && is_blank(cell) => f64::NAN,
                Some(cell) => notation.read(cell).map_err(|problem| {
                    Cause::Contents(format!("line {line}, column {}: {problem}", column + 1))
                })?,
            });
        }
    }
    Ok((View::from(&values).reshape(&[rows.len(), columns.len()])?.to_device(&Device::CPU)?, findings))
}
