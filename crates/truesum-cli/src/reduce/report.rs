//! A table's results, as rows or as JSON.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Map, Value, json};
use truesum::{Array, Statistic};
use truesum_io::EMPTY_TEXT;

use super::summary::{Summary, cells_of, text_of};
use crate::present;

/// A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell.into() }
}

pub struct Report<'a> {
    summary: &'a Summary,
    results: Vec<Option<Array>>,
    order: Vec<u32>,
    /// For each column of keys, whether it has both empty text and no value, which must then look different.
    has_both_blanks: Vec<bool>,
}

impl Report<'_> {
    pub fn of(summary: &Summary) -> Result<Report<'_>> {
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

    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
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

    /// The result, if it is all that was asked for.
    pub fn only_result(&self) -> Option<String> {
        let Summary { question, columns, .. } = self.summary;
        (question.by.is_empty() && columns.len() == 1 && !self.order.is_empty()).then(|| self.result(0, 0))
    }

    pub fn write_json(&self, out: &mut dyn Write, files: &[Value], has_result: bool) -> io::Result<()> {
        let (Summary { question, rows, columns, .. }, header) = (self.summary, self.header());
        let empty: Map<_, _> =
            columns.iter().map(|column| (column.name.clone(), column.empty.into())).collect();
        write!(out, r#"{{"op":"{}","rows":{rows},"empty":{}"#, question.statistic, Value::from(empty))?;
        if !files.is_empty() {
            write!(out, r#","files":{}"#, Value::from(files))?;
        }
        if has_result {
            write!(out, r#","result":["#)?;
            for (at, &group) in self.order.iter().enumerate() {
                let results = (0..columns.len())
                    .map(|column| present::json_number(self.result(column, group as usize)));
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
