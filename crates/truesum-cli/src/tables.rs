//! The flags that say how a table is read, and the report of how one was read.

use std::path::Path;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Map, Value, json};
use truesum_io::{Findings, Header, Lines, Selection, Separator, Stated, Totals};

use crate::options::first_given;
use crate::present::{say, warn};

#[derive(clap::Args, Default)]
pub struct TextFlags {
    /// What is between cells: a character, or tab, comma, semicolon, bar, spaces or none [default: guessed]
    #[arg(long, value_name = "MARK", help_heading = "Tables")]
    separator: Option<Separator>,

    /// The decimal mark, . or , [default: guessed]
    #[arg(long, value_name = "MARK", value_parser = decimal_mark, help_heading = "Tables")]
    decimal_mark: Option<char>,

    /// The header's line, from 1 [default: guessed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Tables")]
    header: Option<u32>,

    /// The first row is data
    #[arg(long, conflicts_with = "header", help_heading = "Tables")]
    no_header: bool,

    /// The row under the header has the units, and is no data
    #[arg(long, conflicts_with = "no_header", help_heading = "Tables")]
    units_row: bool,
}

fn decimal_mark(text: &str) -> Result<char, &'static str> {
    match &text.to_lowercase()[..] {
        "." | "point" => Ok('.'),
        "," | "comma" => Ok(','),
        _ => Err("it is . or ,"),
    }
}

impl TextFlags {
    pub fn stated(&self) -> Stated {
        let header =
            self.header.map(|line| Header::Line(line as usize)).or(self.no_header.then_some(Header::Absent));
        Stated {
            separator: self.separator,
            decimal_mark: self.decimal_mark,
            header,
            has_units_row: self.units_row,
        }
    }

    pub fn first_given(&self) -> Option<&'static str> {
        first_given([
            ("--separator", self.separator.is_some()),
            ("--decimal-mark", self.decimal_mark.is_some()),
            ("--header", self.header.is_some()),
            ("--no-header", self.no_header),
            ("--units-row", self.units_row),
        ])
    }

    pub fn check_used(&self, has_text: bool) -> Result<()> {
        match self.first_given().filter(|_| !has_text) {
            Some(flag) => bail!("{flag} is for tables in text, and none is read"),
            None => Ok(()),
        }
    }
}

/// Which cells of a table's rows are read.
#[derive(clap::Args)]
pub struct RowFlags {
    /// The columns of numbers, by name or from 1 [default: all that hold numbers]
    #[arg(long, visible_alias = "columns", value_name = "NAME", help_heading = "Tables")]
    column: Vec<String>,

    /// The columns whose cells make a group
    #[arg(long, value_name = "NAME", help_heading = "Tables")]
    by: Vec<String>,

    /// A word that stands for an empty cell, such as NA
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = "Tables")]
    missing: Vec<String>,

    #[command(flatten)]
    text: TextFlags,

    /// What becomes of rows labelled Total, Sum or the like [default: they are an error]
    #[arg(long, value_name = "ACTION", ignore_case = true, help_heading = "Tables")]
    #[arg(value_parser = PossibleValuesParser::new(["skip", "keep"]).map(totals))]
    totals: Option<Totals>,
}

impl RowFlags {
    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        (selection.columns, selection.keys) = (names(&self.column), names(&self.by));
        (selection.missing, selection.stated, selection.totals) =
            (self.missing.clone(), self.text.stated(), self.totals);
        selection
    }

    pub fn first_given(&self) -> Option<&'static str> {
        first_given([
            ("--column", !self.column.is_empty()),
            ("--by", !self.by.is_empty()),
            ("--missing", !self.missing.is_empty()),
            ("--totals", self.totals.is_some()),
        ])
        .or(self.text.first_given())
    }
}

fn totals(action: String) -> Totals {
    if action.eq_ignore_ascii_case("skip") { Totals::Skip } else { Totals::Keep }
}

/// Names as they are typed: one to a flag, or several with commas. `\,` is a comma within a name.
pub fn names(flags: &[String]) -> Vec<String> {
    let split = |flag: &String| {
        Vec::from_iter(flag.replace("\\,", "\0").split(',').map(|name| name.trim().replace('\0', ",")))
    };
    flags.iter().flat_map(split).collect()
}

pub fn note(message: impl std::fmt::Display) {
    say(format_args!("note: {message}"));
}

/// Says on standard error what was left out of a table, and what is in doubt.
pub fn report(path: &Path, findings: &Findings) {
    findings.notes().iter().for_each(|words| note(format_args!("{}: {words}", path.display())));
    findings.warnings().iter().for_each(|words| warn(format_args!("{}: {words}", path.display())));
}

pub fn as_json(path: &Path, findings: &Findings) -> Value {
    let skipped = Lines::SKIPPED.map(|(kind, name)| (name.into(), findings.count(kind).into()));
    json!({
        "path": path.to_string_lossy(),
        "separator": findings.separator.map(|separator| match separator {
            Separator::Mark(mark) if separator != Separator::NONE => char::from(mark).into(),
            _ => separator.to_string(),
        }),
        "decimal_mark": Some(&findings.decimal_marks).filter(|marks| !marks.is_empty()),
        "header": findings.header,
        "skipped": Map::from_iter(skipped),
        "left_out": findings.left_out,
        "warnings": findings.warnings(),
    })
}
