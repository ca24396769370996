//! The flags that overrule what is guessed of a table in text, and the report of how one was read.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use truesum_io::{Findings, Header, Lines, Separator, Stated};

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
        Stated { separator: self.separator, decimal_mark: self.decimal_mark, header }
    }

    pub fn first_given(&self) -> Option<&'static str> {
        first_given([
            ("--separator", self.separator.is_some()),
            ("--decimal-mark", self.decimal_mark.is_some()),
            ("--header", self.header.is_some()),
            ("--no-header", self.no_header),
        ])
    }

    pub fn check_used(&self, has_text: bool) -> Result<()> {
        match self.first_given().filter(|_| !has_text) {
            Some(flag) => bail!("{flag} is for tables in text, and none is read"),
            None => Ok(()),
        }
    }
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
