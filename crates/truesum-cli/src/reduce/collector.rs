//! Hands one thread's rows of one file to a summary, as batches.

use truesum::{DType, Error, Result};
use truesum_frames::{BATCH_ROWS, Batch, Cells, Decimal, Kind, Value, Values, Worker};
use truesum_io::{BATCH_CELLS, Cell, Chosen, Column, KEY_SEPARATOR, Selection, Sink};

use super::heading::Heading;

/// A batch ends early once its keys have so many bytes.
const KEY_BYTES: usize = 1 << 20;

/// A column's cells in text, which wait for their batch to fill. Each is at its row's place among those of its type.
#[derive(Default)]
struct Waiting {
    types: Vec<Type>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    decimals: Vec<Decimal>,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Empty,
    Whole,
    Real,
    Decimal,
}

/// The values that are present in some rows, unless none is.
fn strand<'a>(present: impl Iterator<Item = bool>, values: impl FnOnce() -> Values<'a>) -> Option<Cells<'a>> {
    let present = Vec::from_iter(present);
    let count = present.iter().filter(|&&is_present| is_present).count();
    (count > 0).then(|| Cells { values: values(), present: (count < present.len()).then(|| present.into()) })
}

impl Waiting {
    fn new(rows: usize, is_exact: bool) -> Waiting {
        let decimals = vec![Decimal::default(); if is_exact { rows } else { 0 }];
        Waiting { types: vec![Type::Empty; rows], wholes: vec![0; rows], reals: vec![0.0; rows], decimals }
    }

    #[inline(always)]
    fn put(&mut self, row: usize, cell: &Cell<'_>, skips_nan: bool) {
        match *cell {
            Cell::Empty => self.types[row] = Type::Empty,
            Cell::Whole(whole) if self.decimals.is_empty() => {
                (self.types[row], self.wholes[row]) = (Type::Whole, whole)
            }
            Cell::Whole(whole) => {
                (self.types[row], self.decimals[row]) = (Type::Decimal, Decimal::new(whole.into(), 0))
            }
            // It would make floats of the column's decimals.
            Cell::Real(real) if skips_nan && real.is_nan() => self.types[row] = Type::Empty,
            Cell::Real(real) => (self.types[row], self.reals[row]) = (Type::Real, real),
            Cell::Decimal(decimal) => (self.types[row], self.decimals[row]) = (Type::Decimal, *decimal),
        }
    }

    /// Decimals are given the greatest `scale` so far, which they may raise.
    fn strands(&self, rows: usize, scale: &mut Option<u8>) -> Vec<Cells<'_>> {
        let are = |wanted: Type| self.types[..rows].iter().map(move |&own| own == wanted);
        let mut strands =
            Vec::from_iter(strand(are(Type::Whole), || Values::Whole(self.wholes[..rows].into())));
        strands.extend(strand(are(Type::Real), || Values::Real(self.reals[..rows].into())));
        let decimals = || self.decimals.iter().zip(are(Type::Decimal));
        if let Some(most) = decimals().filter(|(_, is_one)| *is_one).map(|(decimal, _)| decimal.scale()).max()
        {
            let scale = *scale.insert(most.max(scale.unwrap_or(0)));
            let unscaled = Vec::from_iter(decimals().map(|(decimal, _)| decimal.unscaled_at(scale)));
            let fit = |fits: bool| {
                are(Type::Decimal).zip(&unscaled).map(move |(is_one, own)| is_one && own.is_some() == fits)
            };
            strands.extend(strand(fit(true), || {
                Values::Unscaled(unscaled.iter().map(|own| own.unwrap_or(0)).collect(), scale)
            }));
            strands.extend(strand(fit(false), || Values::Decimals(self.decimals[..rows].into())));
        }
        strands
    }
}

/// In a saved state, a u64 is a decimal only if it is past an i64.
fn apart(cells: &Cells<'_>, rows: usize) -> Vec<Cells<'static>> {
    let all = Vec::from_iter(
        (0..rows).map(|row| if let Value::Whole(whole) = cells.value(row) { whole } else { 0 }),
    );
    let are = |is_long: bool| {
        all.iter().enumerate().map(move |(row, long)| cells.is_present(row) && (long >> 63 != 0) == is_long)
    };
    let short = strand(are(false), || Values::Whole(all.iter().map(|&long| long as i64).collect()));
    short.into_iter().chain(strand(are(true), || Values::Unscaled(all.clone().into(), 0))).collect()
}

/// Where batches go, and what they held.
pub struct Intake {
    worker: Result<Worker>,
    chosen: Chosen,
    takes_text: bool,
    pub rows: u64,
    /// For each of the chosen values.
    pub headings: Vec<Heading>,
}

impl Intake {
    fn constant(&self, column: &Column, text: &str, rows: usize) -> Result<Cells<'static>> {
        Ok(Cells::all(match text.parse() {
            _ if text.is_empty() => return Ok(Cells::nulls(rows)),
            Ok(whole) => Values::Whole(vec![whole].into()).repeated(rows),
            Err(_) if self.takes_text => Values::Unread,
            Err(_) => {
                return Err(Error::Invalid(format!(
                    "{}={text} in its path is not a whole number",
                    column.name
                )));
            }
        }))
    }

    /// The batch has no constants yet.
    fn add(&mut self, Batch { rows, keys, columns }: Batch<'_>) -> Result<()> {
        let (mut keys, mut columns, mut batch) =
            (keys.into_iter(), columns.into_iter(), Batch { rows, ..Batch::default() });
        for key in &self.chosen.keys {
            batch.keys.extend(match key.constant.as_deref() {
                Some("") => Some(Cells::nulls(rows)),
                Some(text) => Some(Cells::all(Values::Bytes(vec![text.as_bytes()]).repeated(rows))),
                None => keys.next(),
            });
        }
        for column in self.chosen.values() {
            let strands = match &column.constant {
                Some(text) => vec![self.constant(column, text, rows)?],
                None => columns.next().unwrap_or_default(),
            };
            batch.columns.push(match (&strands[..], column.kind) {
                ([cells], Some(Kind::Number(DType::U64))) if !matches!(cells.values, Values::Whole(_)) => {
                    apart(cells, rows)
                }
                _ => strands,
            });
        }
        for (heading, strands) in self.headings.iter_mut().zip(&batch.columns) {
            heading.empty += (rows - strands.iter().map(|cells| cells.count(rows)).sum::<usize>()) as u64;
        }
        self.rows += rows as u64;
        self.worker.as_mut().map_err(|error| error.clone())?.add(&batch)
    }
}

pub struct Collector {
    intake: Intake,
    skips_nan: bool,
    /// The rows of text that wait, and how many make a batch.
    rows: usize,
    most_rows: usize,
    key_text: Vec<u8>,
    key_ends: Vec<usize>,
    /// With the greatest scale of each.
    columns: Vec<(Waiting, Option<u8>)>,
}

impl Collector {
    pub fn new(worker: Result<Worker>, chosen: &Chosen, selection: &Selection, skip_nan: bool) -> Collector {
        let (takes_text, is_exact) = (selection.takes_text, selection.has_exact_decimals);
        let headings = chosen.values().map(|column| Heading::of(column, takes_text)).collect();
        let in_text =
            chosen.values().filter(|column| column.constant.is_none() && column.kind.is_none()).count();
        let most_rows = BATCH_ROWS.min(BATCH_CELLS.div_ceil(in_text.max(1)));
        Collector {
            intake: Intake { worker, chosen: chosen.clone(), takes_text, rows: 0, headings },
            skips_nan: skip_nan && is_exact,
            rows: 0,
            most_rows,
            key_text: Vec::new(),
            key_ends: Vec::new(),
            columns: (0..in_text).map(|_| (Waiting::new(most_rows, is_exact), None)).collect(),
        }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        let (rows, mut start) = (std::mem::take(&mut self.rows), 0);
        let joined = self.key_ends.iter().map(|&end| &self.key_text[std::mem::replace(&mut start, end)..end]);
        let keys = match self.intake.chosen.keys.iter().filter(|key| key.constant.is_none()).count() {
            1 => vec![Vec::from_iter(joined)],
            count => joined.fold(vec![Vec::new(); count], |mut keys, key| {
                keys.iter_mut()
                    .zip(key.split(|&byte| byte == KEY_SEPARATOR))
                    .for_each(|(all, cell)| all.push(cell));
                keys
            }),
        };
        let of_text = |cells: Vec<_>| {
            let present =
                cells.contains(&&b""[..]).then(|| cells.iter().map(|cell| !cell.is_empty()).collect());
            Cells { values: Values::Bytes(cells), present }
        };
        let columns = self.columns.iter_mut().map(|(waiting, scale)| waiting.strands(rows, scale)).collect();
        self.intake.add(Batch { rows, keys: keys.into_iter().map(of_text).collect(), columns })?;
        self.key_text.clear();
        self.key_ends.clear();
        Ok(())
    }

    /// Returns how many rows it has had, and what each column held.
    pub fn finish(mut self) -> Result<(u64, Vec<Heading>)> {
        if self.rows > 0 {
            self.flush()?;
        }
        let Intake { worker, chosen, rows, mut headings, .. } = self.intake;
        let read = headings.iter_mut().zip(chosen.values()).filter(|(_, column)| column.constant.is_none());
        read.zip(self.columns).for_each(|((heading, _), (_, scale))| heading.scale = scale);
        worker.map(|_| (rows, headings))
    }
}

impl Sink for Collector {
    #[inline(always)]
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> Result<()> {
        self.key_text.extend_from_slice(key);
        self.key_ends.push(self.key_text.len());
        for ((waiting, _), cell) in self.columns.iter_mut().zip(cells) {
            waiting.put(self.rows, cell, self.skips_nan);
        }
        self.rows += 1;
        if self.rows == self.most_rows || self.key_text.len() > KEY_BYTES { self.flush() } else { Ok(()) }
    }

    fn batch(&mut self, batch: Batch<'_>, _: &Chosen) -> Result<()> {
        self.intake.add(batch)
    }
}
