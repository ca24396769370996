//! A table that is read by the names of its columns, in order.

use std::path::Path;

use super::fields::Fields;
use super::findings::LineCounts;
use super::layout::{COMMENT_OR_DATA, Fault, JOINED};
use super::text::{Request, Text};
use super::{Findings, Header, Stated, totals};
use crate::{Cause, reject};

/// Each with its line.
type Rows<Cell, const N: usize> = Vec<(usize, [Cell; N])>;

/// A table in text, in memory.
pub struct Table<'a> {
    text: Text<'a>,
    stated: Stated,
}

impl<'a> Table<'a> {
    /// Reads a file that should have these columns, in any order and letter case and with any unit in brackets.
    pub fn read(path: &Path, names: &[&'a str], stated: Stated) -> Result<Table<'a>, Cause> {
        let request = Request { stated, names: names.into(), is_whole: true, ..Request::default() };
        Ok(Table { text: Text::open_file(path, &request)?, stated })
    }

    /// With no header, the columns are taken in the order of their names.
    fn places<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N], Cause> {
        let (headings, mut places) = (&self.text.layout.headings, std::array::from_fn(|place| place));
        if self.stated.header == Some(Header::Absent) && headings.all.len() == N {
            return Ok(places);
        }
        let Some(line) = self.text.findings.header else {
            reject!(
                "it needs a header with {}; or those columns alone and in that order, and --no-header",
                names.join(", ")
            )
        };
        for (name, place) in names.iter().zip(&mut places) {
            match headings.named(name) {
                &[column] => *place = column,
                [] => reject!("line {line}: the header has no column {name}; it needs {}", names.join(", ")),
                _ => reject!("line {line}: the header has the column {name} twice"),
            }
        }
        Ok(places)
    }

    /// Visits each row, with its line.
    fn each_row(
        &self,
        mut visit: impl FnMut(usize, Fields<'_>) -> Result<(), Cause>,
    ) -> Result<LineCounts, Cause> {
        let (layout, mut counts) = (&self.text.layout, self.text.findings.lines);
        for block in &self.text.sample {
            block.each_record(layout.separator, &mut |line, byte, record| match layout.is_row(
                block,
                byte,
                record,
                &mut counts,
            ) {
                Ok(true) => visit(line, record),
                Ok(false) => Ok(()),
                Err(Fault::CommentOrData) => reject!("line {line} {COMMENT_OR_DATA}"),
                Err(Fault::Total) => {
                    reject!("line {line} looks like a row of totals; remove it, or give it another label")
                }
                Err(Fault::Joined) => reject!("line {line} {JOINED}"),
                Err(Fault::Width(cells)) => reject!("line {line} {}", layout.describe_width(cells)),
            })?;
        }
        Ok(counts)
    }

    /// The cells of some columns.
    pub fn cells<const N: usize>(&self, names: [&str; N]) -> Result<Rows<String, N>, Cause> {
        let (places, mut rows) = (self.places(names)?, Vec::new());
        self.each_row(|line, record| {
            rows.push((line, places.map(|place| String::from_utf8_lossy(record.get(place)).into())));
            Ok(())
        })?;
        Ok(rows)
    }

    /// The same as numbers, and how they were read.
    pub fn numbers<const N: usize>(&self, names: [&str; N]) -> Result<(Rows<f64, N>, Findings), Cause> {
        let (Text { layout, findings, .. }, places, mut rows) = (&self.text, self.places(names)?, Vec::new());
        let mut findings = findings.clone();
        let notations = layout.notations(&places, &mut findings);
        findings.lines = self.each_row(|line, record| {
            let mut numbers = [0.0; N];
            for (at, number) in numbers.iter_mut().enumerate() {
                *number = notations[at].read(&String::from_utf8_lossy(record.get(places[at]))).map_err(
                    |problem| Cause::Contents(format!("line {line}, column {}: {problem}", names[at])),
                )?;
            }
            rows.push((line, numbers));
            Ok(())
        })?;
        let column = |at: usize| {
            (
                names[at],
                rows.iter().map(|(_, row)| row[at]).sum(),
                rows.last().map_or(0.0, |(_, row)| row[at]),
            )
        };
        findings.doubts.extend(totals::doubt_of_last_row(rows.len(), (0..N).map(column)));
        let others = (0..layout.headings.all.len()).filter(|place| !places.contains(place));
        findings.left_out = others
            .filter(|&place| layout.columns[place].has_value)
            .map(|place| layout.headings.name_of(place))
            .collect();
        Ok((rows, findings))
    }

    /// Whether the header has this column.
    pub fn has(&self, name: &str) -> bool {
        self.text.findings.header.is_some() && !self.text.layout.headings.named(name).is_empty()
    }

    /// What a column's heading has in brackets, or else its cell in a row of units.
    pub fn unit(&self, name: &str) -> Option<&str> {
        let headings = &self.text.layout.headings;
        headings.unit_of(*headings.named(name).first()?)
    }
}
