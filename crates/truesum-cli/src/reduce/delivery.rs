//! Where the results of `reduce` and `merge` go.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use truesum::{Accumulator, Array, Device, Statistic};
use truesum_io::{EMPTY_TEXT, write_whole};

use super::state::is_a_state;
use super::summary::{Summary, cells_of, text_of};
use crate::paths::{check_distinct, check_output, check_output_as, start_of};
use crate::present;

#[derive(clap::Args)]
pub struct Delivery {
    /// Write the result here, and do not print it: .npy for an array, and CSV for a table
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Write the exact partial result here, for `truesum merge`, and do not print it
    #[arg(long, value_name = "OUT.state")]
    pub save_state: Option<PathBuf>,
}

/// A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell.into() }
}

impl Delivery {
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.output
            .iter()
            .zip(&self.save_state)
            .try_for_each(|(output, state)| check_distinct(output, state))?;
        self.output.iter().try_for_each(|path| check_output(path, &[], inputs))?;
        let Some(path) = &self.save_state else { return Ok(()) };
        check_output_as(path, "a state", &["state"], inputs)?;
        // With the state's name forgotten, the first input's is taken for it.
        if path.is_file() && start_of(path).is_ok_and(|start| !start.is_empty() && !is_a_state(&start)) {
            bail!("{} is not a state, and would be lost; give --save-state another name", path.display());
        }
        Ok(())
    }

    /// Once it is known which the result is.
    pub fn check_kind(&self, is_table: bool) -> Result<()> {
        let (what, own) = if is_table {
            ("a table's result", &["csv", "txt"][..])
        } else {
            ("an array's result", &["npy"][..])
        };
        Ok(self.output.iter().try_for_each(|path| truesum_io::check_name(path, what, own))?)
    }

    /// Saves any state, and says whether the result is wanted too.
    fn save(&self, bytes: impl FnOnce() -> Result<Vec<u8>>) -> Result<bool> {
        let Some(path) = &self.save_state else { return Ok(true) };
        let bytes = bytes()?;
        write_whole(path, |file| file.write_all(&bytes))?;
        Ok(self.output.is_some())
    }

    pub fn result_of(&self, accumulator: &Accumulator) -> Result<Option<Array>> {
        Ok(self.save(|| Ok(accumulator.to_bytes()?))?.then(|| accumulator.result()).transpose()?)
    }

    pub fn deliver_array(
        &self,
        op: &str,
        device: &Device,
        result: &Array,
        is_json: bool,
        out: &mut dyn Write,
    ) -> Result<()> {
        if let Some(path) = &self.output {
            truesum_io::write_npy(path, result)?;
        }
        if is_json {
            let (dtype, shape) = (result.dtype(), result.shape());
            write!(out, r#"{{"op":"{op}","device":"{device}","dtype":"{dtype}","shape":{shape:?}"#)?;
            if self.output.is_none() {
                write!(out, r#","result":"#)?;
                present::json_array(out, result, shape, 0)?;
            }
            writeln!(out, "}}")?;
        } else if self.output.is_none() {
            present::array(out, result)?;
        }
        Ok(())
    }

    pub fn deliver_table(&self, summary: &Summary, is_json: bool, out: &mut dyn Write) -> Result<()> {
        for column in summary.columns.iter().filter(|column| column.empty > 0 && !is_json) {
            let _ = writeln!(
                io::stderr(),
                "note: {:?}: skipped {} empty of {} cells",
                column.name,
                column.empty,
                summary.rows
            );
        }
        for column in &summary.columns {
            if let Some(unit) = &column.unit {
                let _ = writeln!(io::stderr(), "note: {:?}: its cells are {unit:.20}", column.name);
            }
        }
        if !self.save(|| summary.to_bytes())? {
            return Ok(());
        }
        let report = Report::of(summary)?;
        if let Some(path) = &self.output {
            write_whole(path, |file| present::csv_rows(file, report.rows()))?;
        }
        match (is_json, &self.output) {
            (true, _) => report.write_json(out, self.output.is_none())?,
            (_, Some(_)) => {}
            _ if summary.question.by.is_empty() && summary.columns.len() == 1 && !report.order.is_empty() => {
                writeln!(out, "{}", report.result(0, 0))?
            }
            _ => present::rows(out, report.rows())?,
        }
        Ok(())
    }
}

struct Report<'a> {
    summary: &'a Summary,
    results: Vec<Option<Array>>,
    order: Vec<u32>,
    /// For each column of keys, whether it has both empty text and no value, which must then look different.
    has_both_blanks: Vec<bool>,
}

impl Report<'_> {
    fn of(summary: &Summary) -> Result<Report<'_>> {
        let has_both = |column: usize| {
            let has = |blank| summary.keys.iter().any(|key| cells_of(key).nth(column) == Some(blank));
            has(EMPTY_TEXT) && has(b"")
        };
        let has_both_blanks = (0..summary.question.by.len()).map(has_both).collect();
        Ok(Report { summary, results: summary.results()?, order: summary.order()?, has_both_blanks })
    }

    /// The keys' names and then the columns'. A column that is also a key takes the statistic's name too.
    fn header(&self) -> Vec<String> {
        let Summary { question, columns, .. } = self.summary;
        let name = |name: &String| {
            if question.by.contains(name) { format!("{name}_{}", question.statistic) } else { name.clone() }
        };
        question.by.iter().cloned().chain(columns.iter().map(|column| name(&column.name))).collect()
    }

    /// Each cell of a key, and whether its column has both blanks.
    fn keys(&self, group: usize) -> impl Iterator<Item = (&[u8], bool)> {
        cells_of(&self.summary.keys[group]).zip(self.has_both_blanks.iter().copied())
    }

    fn result(&self, column: usize, group: usize) -> String {
        let is_extreme = matches!(self.summary.question.statistic, Statistic::Min | Statistic::Max);
        let state = &self.summary.columns[column].state;
        let result = || match &self.results[column] {
            Some(results) => Some(present::element(results, group)),
            None => state.decimal(group).map(|decimal| decimal.to_string()),
        };
        (!is_extreme || !state.is_empty(group)).then(result).flatten().unwrap_or_else(|| "nan".into())
    }

    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let row = move |group: usize| {
            self.keys(group)
                .map(|key| match key {
                    (EMPTY_TEXT, true) => "''".into(),
                    (key, _) => as_text(&text_of(key)),
                })
                .chain((0..self.results.len()).map(|column| self.result(column, group)))
                .collect()
        };
        [self.header().iter().map(|name| as_text(name)).collect()]
            .into_iter()
            .chain(self.order.iter().map(move |&group| row(group as usize)))
    }

    fn write_json(&self, out: &mut dyn Write, has_result: bool) -> io::Result<()> {
        let (Summary { question, rows, columns, .. }, header) = (self.summary, self.header());
        let empty: Map<_, _> =
            columns.iter().map(|column| (column.name.clone(), column.empty.into())).collect();
        write!(out, r#"{{"op":"{}","rows":{rows},"empty":{}"#, question.statistic, Value::from(empty))?;
        if has_result {
            write!(out, r#","result":["#)?;
            for (at, &group) in self.order.iter().enumerate() {
                let number = |text: String| {
                    if text.ends_with(|last: char| last.is_ascii_digit()) {
                        text
                    } else {
                        format!("\"{text}\"")
                    }
                };
                let results = (0..columns.len()).map(|column| number(self.result(column, group as usize)));
                let key = |(key, has_both): (&[u8], bool)| {
                    json!((!has_both || !key.is_empty()).then(|| text_of(key))).to_string()
                };
                let cells = self.keys(group as usize).map(key).chain(results);
                let fields: Vec<_> =
                    header.iter().zip(cells).map(|(name, cell)| format!("{}:{cell}", json!(name))).collect();
                write!(out, "{}{{{}}}", if at > 0 { "," } else { "" }, fields.join(","))?;
            }
            write!(out, "]")?;
        }
        writeln!(out, "}}")
    }
}
