//! `reduce` on tables.

use std::io::Write;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use truesum::Statistic;
use truesum_io::{Cell, Chosen, Column, Input, Selection, Sink, Totals};

use super::Reduce;
use super::summary::{Question, Summary};
use crate::options::first_given;
use crate::paths::in_file;
use crate::present::Bar;
use crate::tables::{TextFlags, as_json, report};

/// A thread adds its cells to their groups this many rows at a time, or in a wide table about so many cells.
const BATCH_ROWS: usize = 1 << 12;
const BATCH_CELLS: usize = 1 << 20;
/// Bounds the memory that short keys take beside the summary's own.
const MOST_SHORT_KEYS: usize = 1 << 16;

/// A key of up to 16 bytes as its length, first bytes and last bytes, which between them are all of it.
type ShortKey = (u8, u64, u64);

#[inline(always)]
fn shortened(key: &[u8]) -> Option<ShortKey> {
    #[inline(always)]
    fn ends<const LEN: usize>(key: &[u8]) -> Option<ShortKey> {
        let word = |bytes: &[u8; LEN]| {
            let mut word = [0; 8];
            word[..LEN].copy_from_slice(bytes);
            u64::from_le_bytes(word)
        };
        Some((key.len() as u8, word(key.first_chunk()?), word(key.last_chunk()?)))
    }
    match key.len() {
        0 => ends::<0>(key),
        1 => ends::<1>(key),
        2..4 => ends::<2>(key),
        4..8 => ends::<4>(key),
        8..=16 => ends::<8>(key),
        _ => None,
    }
}

/// One thread's summary, and the cells that wait to be added: each column's whole ones and its others, with their
/// groups.
struct Collector {
    summary: Summary,
    rows_until_flush: usize,
    /// The groups of short keys again, which are found here with no pointer to follow.
    short_keys: foldhash::HashMap<ShortKey, u32>,
    wholes: Vec<(Vec<i64>, Vec<u32>)>,
    reals: Vec<(Vec<f64>, Vec<u32>)>,
}

impl Collector {
    #[inline(always)]
    fn group_of(&mut self, key: &[u8]) -> truesum::Result<u32> {
        let short = shortened(key).filter(|_| self.short_keys.len() < MOST_SHORT_KEYS);
        if let Some(&group) = short.and_then(|short| self.short_keys.get(&short)) {
            return Ok(group);
        }
        let group = self.summary.keys.group_of(key)?;
        if let Some(short) = short
            && self.short_keys.try_reserve(1).is_ok()
        {
            self.short_keys.insert(short, group);
        }
        Ok(group)
    }

    fn flush(&mut self) -> truesum::Result<()> {
        let batch = batch_of(self.wholes.len());
        self.summary.rows += (batch - std::mem::replace(&mut self.rows_until_flush, batch)) as u64;
        for ((column, wholes), reals) in
            self.summary.columns.iter_mut().zip(&mut self.wholes).zip(&mut self.reals)
        {
            column.state.grow(self.summary.keys.len())?;
            column.state.add(&wholes.0, &wholes.1)?;
            column.state.add(&reals.0, &reals.1)?;
            wholes.0.clear();
            wholes.1.clear();
            reals.0.clear();
            reals.1.clear();
        }
        Ok(())
    }
}

fn batch_of(columns: usize) -> usize {
    BATCH_ROWS.min(BATCH_CELLS.div_ceil(columns))
}

#[inline(always)]
fn push<T>((cells, groups): &mut (Vec<T>, Vec<u32>), cell: T, group: u32) {
    cells.push(cell);
    groups.push(group);
}

impl Sink for Collector {
    #[inline(always)]
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> truesum::Result<()> {
        let group = self.group_of(key)?;
        for (column, cell) in cells.iter().enumerate() {
            match *cell {
                Cell::Empty => self.summary.columns[column].empty += 1,
                Cell::Whole(whole) => push(&mut self.wholes[column], whole, group),
                Cell::Real(real) => push(&mut self.reals[column], real, group),
                Cell::Decimal(decimal) => {
                    self.summary.columns[column].state.add_decimal(decimal, group as usize)?
                }
            }
        }
        self.rows_until_flush -= 1;
        if self.rows_until_flush == 0 { self.flush() } else { Ok(()) }
    }
}

#[derive(clap::Args)]
pub struct Flags {
    /// The columns to reduce, by name or from 1 [default: all that hold numbers]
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

impl Flags {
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
fn names(flags: &[String]) -> Vec<String> {
    let split = |flag: &String| {
        Vec::from_iter(flag.replace("\\,", "\0").split(',').map(|name| name.trim().replace('\0', ",")))
    };
    flags.iter().flat_map(split).collect()
}

fn names_of(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

impl Reduce {
    pub(super) fn reduce_tables(&self, first: Input, out: &mut dyn Write) -> Result<()> {
        let for_arrays = [
            ("--axis", self.axis.is_some()),
            ("--keepdims", self.keepdims),
            ("--device", !self.device.eq_ignore_ascii_case("cpu")),
        ];
        if let Some(flag) = self.plain_flag().or(first_given(for_arrays)) {
            bail!("{} is a table, and {flag} is for arrays", first.path().display());
        }
        let statistic: Statistic = self.op.parse()?;
        if statistic == Statistic::Dot {
            bail!("{} is a table, and dot is for arrays", first.path().display());
        }
        let question = Question {
            statistic,
            skip_nan: self.skip_nan,
            ddof: self.ddof.unwrap_or(statistic.definition().usual_ddof()),
            dtype: self.dtype,
            by: names(&self.tables.by),
        };
        question.check()?;
        let mut selection = Selection::default();
        (selection.columns, selection.keys, selection.missing) =
            (names(&self.tables.column), question.by.clone(), self.tables.missing.clone());
        (selection.stated, selection.takes_text) = (self.tables.text.stated(), statistic == Statistic::Count);
        selection.totals = self.tables.totals;

        let threads = self.common.cpu()?.threads_in_use()?;
        truesum::set_threads(threads)?;
        let (mut whole, mut files) = (None, Vec::new());
        selection.reports_others = selection.columns.is_empty();
        for input in [Ok(first)].into_iter().chain(self.files[1..].iter().map(|path| Input::open(path))) {
            let input = input?;
            let path = input.path().to_owned();
            if !input.is_table() {
                bail!("{} is not a table, as the first file is", path.display());
            }
            let collector = |Chosen { keys, columns, .. }: &Chosen| Collector {
                summary: Summary::new(Question { by: names_of(keys), ..question.clone() }, columns),
                rows_until_flush: batch_of(columns.len()),
                short_keys: Default::default(),
                wholes: vec![Default::default(); columns.len()],
                reals: vec![Default::default(); columns.len()],
            };
            let (chosen, collectors) =
                input.into_rows(&selection, threads, &mut Bar::new("MiB"), collector)?;
            report(&path, &chosen.findings);
            files.push(as_json(&path, &chosen.findings));
            (selection.keys, selection.columns) = (names_of(&chosen.keys), names_of(&chosen.columns));
            for mut collector in collectors {
                collector.flush()?;
                whole = Some(Summary::joined(whole, collector.summary).map_err(in_file(&path))?);
            }
        }
        whole.map_or(Ok(()), |whole| self.delivery.deliver_table(&whole, &files, self.common.json, out))
    }
}
