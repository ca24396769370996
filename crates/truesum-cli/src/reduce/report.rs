//! A table's results, as CSV, Parquet or JSON.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Map, Value as Json, json};
use truesum::{Cpu, DType};
use truesum_exact::Number;
use truesum_frames::{Decimal, Kind, Outcome, Value, spell};
use truesum_io::shortest_decimal;
use truesum_simd::Threads;

use super::digest::Digest;
use crate::present::{self, keep_as_text, quote};

/// A thread spells so many rows at a time, each of which costs about as much as so many elements of a plain sum.
const SHARE_ROWS: usize = 1 << 13;
const ROW_COST: usize = 256;

fn spelt(spell: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    spell(&mut text);
    String::from_utf8_lossy(&text).into()
}

pub struct Report<'a> {
    digest: &'a Digest,
    outcome: &'a Outcome,
    /// The keys' names and then the results'.
    header: Vec<String>,
    /// For each column of keys, whether it has both empty text and no value, which must then look different.
    has_both_blanks: Vec<bool>,
}

impl<'a> Report<'a> {
    pub fn of(digest: &'a Digest, outcome: &'a Outcome) -> Report<'a> {
        let (question, has) =
            (&digest.question, |column, blank| outcome.column(column).any(|key| key == blank));
        let has_both = |at: usize| {
            outcome.kinds()[at] == Kind::Text && has(at, Value::Bytes(b"")) && has(at, Value::Null)
        };
        // A column takes the operation's name too if there are several, or if it is also a key.
        let names = digest.columns().iter().flat_map(|column| {
            let is_plain = question.operations.len() == 1 && !question.by.contains(&column.name);
            let name = move |operation| {
                if is_plain { column.name.clone() } else { format!("{}_{operation}", column.name) }
            };
            question.operations.iter().map(name)
        });
        let header = question.by.iter().cloned().chain(names).collect();
        Report { digest, outcome, header, has_both_blanks: (0..outcome.keys()).map(has_both).collect() }
    }

    fn write_result(&self, column: usize, row: usize, text: &mut Vec<u8>) {
        match (self.outcome.value(column, row), self.outcome.kinds()[column]) {
            (Value::Null, _) => text.extend(b"nan"),
            (Value::Real(real), Kind::Number(DType::F64)) if real.is_finite() => _ = write!(text, "{real:?}"),
            (Value::Real(real), Kind::Number(dtype)) => {
                let bits = Number::from_f64(real).cast(dtype).unwrap_or_default();
                text.extend(shortest_decimal(dtype, &bits.to_le_bytes()[..dtype.size()]).bytes());
            }
            (value, kind) => spell(value, kind, text),
        }
    }

    /// As a spreadsheet or a person is to see it.
    fn write_cell(&self, column: usize, row: usize, text: &mut Vec<u8>) {
        let (Some(&has_both), start) = (self.has_both_blanks.get(column), text.len()) else {
            return self.write_result(column, row, text);
        };
        match (self.outcome.value(column, row), self.outcome.kinds()[column]) {
            (Value::Bytes(b""), _) if has_both => text.extend(b"''"),
            (Value::Bytes(key), Kind::Text) => text.extend_from_slice(key),
            (key, kind) => spell(key, kind, text),
        }
        keep_as_text(text, start);
    }

    fn names(&self) -> Vec<String> {
        let guarded = |name: &String| spelt(|text| (text.extend(name.bytes()), keep_as_text(text, 0)).1);
        self.header.iter().map(guarded).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let row = |row| {
            (0..self.header.len()).map(|column| spelt(|text| self.write_cell(column, row, text))).collect()
        };
        [self.names()].into_iter().chain((0..self.outcome.rows()).map(row))
    }

    /// It stops early once `is_wanted` says so.
    pub fn write_csv(&self, out: &mut dyn Write, is_wanted: impl Fn() -> bool) -> io::Result<()> {
        present::csv_rows(out, [self.names()].into_iter())?;
        let (rows, columns) = (self.outcome.rows(), self.header.len());
        let threads = Threads::for_work(&Cpu::new(), ROW_COST * rows).map_err(io::Error::other)?;
        let (share, keys) = ((4 * SHARE_ROWS / columns).clamp(1, SHARE_ROWS), self.outcome.keys());
        let lines = |&first: &usize| {
            let mut text = Vec::new();
            for (row, column) in
                (first..rows.min(first + share)).flat_map(|row| (0..columns).map(move |at| (row, at)))
            {
                let start = text.len();
                self.write_cell(column, row, &mut text);
                if column < keys {
                    quote(&mut text, start);
                }
                text.push(if column + 1 < columns { b',' } else { b'\n' });
            }
            text
        };
        let firsts = Vec::from_iter((0..rows).step_by(share));
        let mut waves = firsts.chunks(4 * threads.count()).take_while(|_| is_wanted());
        waves.try_for_each(|wave| threads.map(wave, lines).iter().try_for_each(|text| out.write_all(text)))
    }

    /// The result, if it is all that was asked for.
    pub fn only_result(&self) -> Option<String> {
        (self.header.len() == 1).then(|| spelt(|text| self.write_result(0, 0, text)))
    }

    /// The type that Parquet is to have for a column.
    fn stored_kind(&self, column: usize) -> Result<Kind> {
        let (values, keys) = (self.outcome.column(column), self.outcome.keys());
        let is_whole = |key: Value<'_>| match key {
            Value::Bytes(text) => String::from_utf8_lossy(text)
                .parse()
                .is_ok_and(|whole: i64| whole.to_string().as_bytes() == text),
            _ => true,
        };
        Ok(match self.outcome.kinds()[column] {
            Kind::Text
                if !self.digest.are_texts[column] && values.len() > 0 && values.clone().all(is_whole) =>
            {
                Kind::Number(DType::I64)
            }
            Kind::Decimal { scale, .. } if column >= keys => {
                let heading = &self.digest.headings[(column - keys) / self.digest.question.operations.len()];
                let holds = |&digits: &u8| {
                    let fits = |value| match value {
                        Value::Whole(unscaled) => Decimal::new(unscaled, scale).fits(digits),
                        Value::Wide(decimal) => decimal.fits(digits),
                        _ => true,
                    };
                    scale <= digits && values.clone().all(fits)
                };
                let widths = match heading.digits {
                    Some(..=Decimal::USUAL_DIGITS) => &[Decimal::USUAL_DIGITS][..],
                    Some(_) => &[Decimal::MOST_DIGITS],
                    None => &[Decimal::USUAL_DIGITS, Decimal::MOST_DIGITS],
                };
                let Some(digits) = widths.iter().copied().find(holds) else {
                    let kind = Kind::Decimal { digits: widths[widths.len() - 1], scale };
                    bail!("column {}: the result does not fit in {kind}; CSV can hold it", heading.name);
                };
                Kind::Decimal { digits, scale }
            }
            kind => kind,
        })
    }

    /// For a format whose readers find a column by its name.
    pub fn check_names(&self, format: &str) -> Result<()> {
        let mut names = foldhash::HashSet::default();
        if let Some(twice) = self.header.iter().find(|name| !names.insert(*name)) {
            bail!("two of the result's columns are {twice:?}, which {format}'s readers could not tell apart");
        }
        Ok(())
    }

    pub fn write_parquet(&self, path: &Path) -> Result<()> {
        self.check_names("Parquet")?;
        let columns =
            self.header.iter().enumerate().map(|(at, name)| Ok((name.clone(), self.stored_kind(at)?)));
        Ok(truesum_io::write_parquet(path, &columns.collect::<Result<Vec<_>>>()?, self.outcome)?)
    }

    fn json_cell(&self, column: usize, row: usize) -> String {
        let (value, kind) = (self.outcome.value(column, row), self.outcome.kinds()[column]);
        match self.has_both_blanks.get(column) {
            Some(true) if value == Value::Null => "null".into(),
            None if !kind.is_temporal() || value == Value::Null => {
                present::json_number(spelt(|text| self.write_result(column, row, text)))
            }
            _ => json!(spelt(|text| spell(value, kind, text))).to_string(),
        }
    }

    pub fn write_json(&self, out: &mut dyn Write, files: &[Json], has_result: bool) -> io::Result<()> {
        let Digest { question, rows, headings, .. } = self.digest;
        let empty: Map<_, _> =
            headings.iter().map(|column| (column.name.clone(), column.empty.into())).collect();
        write!(out, r#"{{"op":"{}","rows":{rows},"empty":{}"#, question.name(), Json::from(empty))?;
        if !files.is_empty() {
            write!(out, r#","files":{}"#, Json::from(files))?;
        }
        if has_result {
            write!(out, r#","result":["#)?;
            let names = Vec::from_iter(self.header.iter().map(|name| json!(name).to_string()));
            for row in 0..self.outcome.rows() {
                let fields =
                    names.iter().enumerate().map(|(at, name)| format!("{name}:{}", self.json_cell(at, row)));
                write!(out, "{}{{{}}}", if row > 0 { "," } else { "" }, Vec::from_iter(fields).join(","))?;
            }
            write!(out, "]")?;
        }
        writeln!(out, "}}")
    }
}
