//! Reads a table's rows in their order, on a thread of its own, and hands them over in batches.

use std::path::PathBuf;
use std::sync::mpsc::SyncSender;

use anyhow::{Result, bail};
use serde_json::Value;
use truesum::{Error, Scalar, refuse};
use truesum_io::{BATCH_CELLS, Cell, Chosen, Column, Input, Selection, Sink};

use crate::present::Bar;
use crate::tables::{as_json, report};
use crate::units::Units;

const BATCH_ROWS: usize = 1 << 12;

pub enum Message {
    /// Comes before each file's rows.
    File(PathBuf, Box<Chosen>),
    Rows(Rows),
}

#[derive(Default)]
pub struct Rows {
    /// Each row's keys, and then the cells that it keeps, one row after another.
    labels: Vec<u8>,
    ends: Vec<usize>,
    /// A decimal is its unscaled value.
    pub columns: Vec<Vec<Option<Scalar>>>,
}

impl Rows {
    pub fn labels(&self) -> impl Iterator<Item = &[u8]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.labels[start..end])
    }
}

struct Sender<'a> {
    to: &'a SyncSender<Message>,
    rows: Rows,
}

impl Sender<'_> {
    /// The other end hangs up only after an error of its own.
    fn flush(&mut self) -> truesum::Result<()> {
        self.to.send(Message::Rows(std::mem::take(&mut self.rows))).map_err(|_| Error::Interrupted)
    }
}

impl Sink for Sender<'_> {
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> truesum::Result<()> {
        let Rows { labels, ends, columns } = &mut self.rows;
        labels.extend_from_slice(key);
        ends.push(labels.len());
        columns.resize(cells.len(), Vec::new());
        for (column, cell) in columns.iter_mut().zip(cells) {
            column.push(match *cell {
                Cell::Empty => None,
                Cell::Whole(whole) => Some(Scalar::Int(whole)),
                Cell::Real(real) => Some(Scalar::Float(real)),
                Cell::Decimal(decimal) => match decimal.unscaled().and_then(|whole| whole.try_into().ok()) {
                    Some(whole) => Some(Scalar::Int(whole)),
                    None => refuse!(Unsupported, "a scan of a table takes whole numbers and decimals of up to 18 digits, and not {decimal}"),
                },
            });
        }
        if ends.len() == BATCH_ROWS.min(BATCH_CELLS.div_ceil(cells.len())) { self.flush() } else { Ok(()) }
    }
}

/// Returns how each file was read. The first is open already, and decides the columns.
pub fn read(
    first: Input,
    others: &[PathBuf],
    mut selection: Selection,
    to: SyncSender<Message>,
) -> Result<Vec<Value>> {
    let (mut files, mut units) = (Vec::new(), Units::default());
    selection.reports_others = selection.columns.is_empty();
    for input in [Ok(first)].into_iter().chain(others.iter().map(|path| Input::open(path))) {
        let (input, names) =
            (input?, |columns: &[Column]| columns.iter().map(|column| column.name.clone()).collect());
        let path = input.path().to_owned();
        if !input.is_table() {
            bail!("{} is not a table, as the first file is", path.display());
        }
        let sender = |chosen: &Chosen| {
            // A refusal shows at the first batch.
            let _ = to.send(Message::File(path.clone(), Box::new(chosen.clone())));
            Sender { to: &to, rows: Rows::default() }
        };
        let (chosen, senders) = input.into_rows(&selection, 1, &mut Bar::new("MiB"), sender)?;
        senders.into_iter().try_for_each(|mut sender| sender.flush())?;
        report(&path, &chosen.findings);
        units.compare_table(&path, &chosen);
        files.push(as_json(&path, &chosen.findings));
        (selection.keys, selection.columns) = (names(&chosen.keys), names(&chosen.columns));
    }
    Ok(files)
}
