//! Tables of numbers in text, as programs, spreadsheets and people write them.

mod grid;
pub(crate) mod numbers;

use std::path::Path;

use csv::StringRecord;
pub use grid::Grid;
use numbers::Notation;

use crate::{Cause, Error, reject};

/// What stands for no value in a grid that may have gaps.
pub(crate) const BLANKS: [&str; 8] = ["", ".", "-", "?", "_", "na", "n/a", "free"];

/// The text of a file, or for `-` of standard input, in UTF-8 or as its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(if path == "-" { "/dev/stdin".as_ref() } else { path })
        .map_err(|error| Cause::from(error).at(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The rows of a delimited file, each with its line.
pub struct Table {
    rows: Vec<(u64, StringRecord)>,
    /// NumPy writes a header as one.
    comments: Vec<(u64, StringRecord)>,
    notation: Notation,
}

/// The first of a tab, a semicolon, a bar and a comma that half the lines have, or what a first line of
/// `sep=` states. `None` is runs of spaces.
pub(crate) fn separator(text: &str) -> Option<u8> {
    if let [b's', b'e', b'p', b'=', stated] =
        text.lines().next().unwrap_or_default().trim_matches('"').as_bytes()
    {
        return Some(*stated);
    }
    let mut lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(1000).collect();
    let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with("# ");
    if lines.iter().any(is_data) {
        lines.retain(is_data);
    }
    let has = |mark: &u8| lines.iter().filter(|line| line.as_bytes().contains(mark)).count();
    b"\t;|,".iter().copied().find(|mark| 2 * has(mark) >= lines.len().max(1))
}

/// Whether a heading is this name, in any letter case and with any unit in brackets.
pub(crate) fn is_headed(heading: &str, name: &str) -> bool {
    let is_alike = |heading: &str| heading.trim().to_lowercase() == name.trim().to_lowercase();
    is_alike(heading) || heading.split_once(['(', '[']).is_some_and(|(bare, _)| is_alike(bare))
}

/// Whether the first cell that is not empty calls its row a total.
#[inline(always)]
pub(crate) fn is_a_total(label: &[u8]) -> bool {
    const TOTALS: [&str; 7] = ["total", "totals", "subtotal", "sum", "summe", "gesamt", "totaal"];
    let label = label.strip_suffix(b":").unwrap_or(label);
    label.last().is_some_and(u8::is_ascii_alphabetic)
        && (TOTALS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(label))
            || label.last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b" total")))
}

/// Whether a row's only cell is the fence that Markdown puts around a table.
#[inline(always)]
pub(crate) fn is_a_fence(cell: &[u8]) -> bool {
    cell.starts_with(b"```")
}

/// A comment's cells, without its mark. A cell such as `#2` or `#REF!` starts none.
fn comment_in(row: &StringRecord, is_delimited: bool) -> Option<StringRecord> {
    let first =
        row.get(0)?.strip_prefix('#').filter(|rest| rest.is_empty() || rest.starts_with([' ', '#']))?;
    // Between separators, a mark alone is the heading of a column.
    Some(
        [first]
            .into_iter()
            .filter(|first| is_delimited || !first.is_empty())
            .chain(row.iter().skip(1))
            .collect(),
    )
}

impl Table {
    /// Splits a file's text into cells. Lines that start with `# ` are comments.
    pub fn parse(text: &str) -> Result<Table, Cause> {
        if text.contains('\0') {
            reject!("it is not text, or not in UTF-8; save it as CSV");
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mark = separator(&text);
        let mut rows: Vec<(u64, StringRecord)> = match mark {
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
        let comments =
            rows.iter().filter_map(|(line, row)| Some((*line, comment_in(row, mark.is_some())?))).collect();
        rows.retain(|(_, row)| !row.is_empty() && comment_in(row, true).is_none());
        rows.retain(|(_, row)| row.len() > 1 || !is_a_fence(row[0].as_bytes()));
        let notation = Notation::of(rows.iter().flat_map(|(_, row)| row), mark == Some(b';'));
        Ok(Table { rows, comments, notation })
    }

    fn number(&self, line: u64, column: impl std::fmt::Display, cell: &str) -> Result<f64, Cause> {
        self.notation
            .read(cell)
            .map_err(|problem| Cause::Contents(format!("line {line}, column {column}: {problem}")))
    }

    /// The numbers under a header that has all of `names`, in any order and letter case and with any unit in
    /// brackets. Rows above it, empty rows and other columns are passed over. Each row comes with its line.
    pub fn columns<const N: usize>(&self, names: [&str; N]) -> Result<Vec<(u64, [f64; N])>, Cause> {
        let read = |(line, cells): (u64, [&str; N])| {
            let mut numbers = [0.0; N];
            for (at, number) in numbers.iter_mut().enumerate() {
                *number = self.number(line, names[at], cells[at])?;
            }
            Ok((line, numbers))
        };
        self.cells(names)?.into_iter().map(read).collect()
    }

    /// The same, as text.
    pub fn cells<const N: usize>(&self, names: [&str; N]) -> Result<Vec<(u64, [&str; N])>, Cause> {
        let found = |row: &StringRecord| {
            names.iter().filter(|name| row.iter().any(|cell| is_headed(cell, name))).count()
        };
        let candidates =
            self.comments.iter().filter(|(_, row)| found(row) == N).chain(self.rows.iter().take(1000).rev());
        let Some((line, header)) = candidates.max_by_key(|(_, row)| found(row)) else {
            reject!("it is empty");
        };
        let mut places = [0; N];
        for (name, place) in names.iter().zip(&mut places) {
            match (0..header.len()).filter(|&column| is_headed(&header[column], name)).collect::<Vec<_>>()[..]
            {
                [column] => *place = column,
                [] => reject!("line {line}: the header has no column {name}; it needs {}", names.join(", ")),
                _ => reject!("line {line}: the header has the column {name} twice"),
            }
        }
        let mut all = Vec::new();
        let below = self.rows.iter().filter(|(own, row)| own > line && row != header);
        for (line, row) in below.filter(|(_, row)| row.iter().any(|cell| !cell.is_empty())) {
            if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                reject!(
                    "line {line} has {} cells, and the header {}; a number with a comma needs quotes",
                    row.len(),
                    header.len()
                );
            } else if row
                .iter()
                .find(|cell| !cell.is_empty())
                .is_some_and(|label| is_a_total(label.as_bytes()))
            {
                reject!("line {line} looks like a row of totals; remove it, or give it another label");
            }
            all.push((*line, places.map(|place| row.get(place).unwrap_or_default())));
        }
        Ok(all)
    }
}
