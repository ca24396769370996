//! `scan` on tables. Rows pass through in batches, and only each group's window stays.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Result, anyhow, bail};
use truesum::{DType, RunningColumn, Scalar};
use truesum_exact::Number;
use truesum_frames::Decimal;
use truesum_io::{Chosen, Column, EMPTY_TEXT, Input, KEY_SEPARATOR, shortest_decimal};

use super::output::Output;
use super::plot::Plot;
use super::rows::{self, Message, Rows};
use super::{Request, Scan};
use crate::options::first_given;
use crate::paths::in_file;
use crate::stdout::is_unread;
use crate::tables::{names, note};

struct Scanned {
    name: String,
    /// The places of its decimals.
    scale: u8,
    /// What its durations count, once a file has said.
    unit: Option<&'static str>,
    state: RunningColumn,
    results: Vec<Scalar>,
    empty: u64,
}

impl Scanned {
    /// Refuses a later file's column whose whole numbers count something else.
    fn go_on_with(&mut self, column: &Column, unit: Option<&'static str>) -> Result<()> {
        let (name, scale) = (&column.name, scale_of(column));
        if scale != self.scale {
            bail!("its column {name:?} has {scale} decimal places, and the first file's {}", self.scale);
        } else if let Some((ours, unit)) = self.unit.zip(unit).filter(|(ours, unit)| ours != unit) {
            bail!("its column {name:?} counts {unit}, and those before it {ours}");
        }
        self.unit = self.unit.or(unit);
        Ok(())
    }

    fn spell(&self, row: usize, text: &mut Vec<u8>) {
        let _ = match (self.results[row], self.state.dtype()) {
            (Scalar::Int(whole), _) if self.scale > 0 => {
                write!(text, "{}", Decimal::new(whole.into(), self.scale))
            }
            (Scalar::Int(whole), _) => write!(text, "{whole}"),
            (Scalar::UInt(whole), _) => write!(text, "{}", Decimal::new(whole.into(), self.scale)),
            (Scalar::Float(real), DType::F64) if real.is_finite() => write!(text, "{real:?}"),
            (real, dtype) => {
                let bits = Number::from_scalar(real).cast(dtype).unwrap_or_default();
                write!(text, "{}", shortest_decimal(dtype, &bits.to_le_bytes()[..dtype.size()]))
            }
        };
    }

    fn height(&self, row: usize) -> f64 {
        let number = Number::from_scalar(self.results[row]).to_f64();
        if let Scalar::Float(_) = self.results[row] { number } else { number / 10f64.powi(self.scale.into()) }
    }
}

struct Pass<'a> {
    scan: &'a Scan,
    request: &'a Request,
    /// How many of a row's labels make its group, and how many it has.
    keys: usize,
    labels: usize,
    groups: foldhash::HashMap<Box<[u8]>, u32>,
    columns: Vec<Scanned>,
    output: Output<'a>,
    plot: Option<Plot>,
    /// The file that is being read.
    path: PathBuf,
    rows: u64,
}

fn cells_of(labels: &[u8]) -> impl Iterator<Item = &[u8]> {
    labels.split(|&byte| byte == KEY_SEPARATOR).map(|cell| if cell == EMPTY_TEXT { &[] } else { cell })
}

fn scale_of(column: &Column) -> u8 {
    column.kind.map_or(0, |kind| kind.scale())
}

impl Pass<'_> {
    /// A column that is only counted has no unit that matters.
    fn unit_of(&self, column: &Column) -> Option<&'static str> {
        column.kind?.unit().filter(|_| self.scan.op != "count")
    }

    fn begin(&mut self, Chosen { keys, columns, .. }: &Chosen) -> Result<()> {
        if !self.columns.is_empty() {
            for (at, column) in columns.iter().enumerate() {
                let unit = self.unit_of(column);
                self.columns[at].go_on_with(column, unit)?;
            }
            return Ok(());
        }
        let mut header = Vec::from_iter(keys.iter().map(|key| key.name.clone()));
        for column @ Column { name, .. } in columns {
            let state = self
                .request
                .for_column()?
                .with_scale(scale_of(column))
                .map_err(|error| anyhow!("column {name:?}: {error}"))?;
            self.columns.push(Scanned {
                name: name.clone(),
                scale: scale_of(column),
                unit: self.unit_of(column),
                state,
                results: Vec::new(),
                empty: 0,
            });
            header.push(if header.contains(name) {
                format!("{name}_{}", self.scan.op)
            } else {
                name.clone()
            });
        }
        let titles = columns.iter().map(|column| format!("{}, {}", column.name, self.scan.title())).collect();
        self.plot = self
            .scan
            .plot
            .as_ref()
            .map(|_| Plot::new(if self.keys > 0 { "row in its group" } else { "row" }, titles));
        Ok(self.output.begin(&self.scan.op, &header)?)
    }

    fn group_of(&mut self, labels: &[u8]) -> Result<u32> {
        let len = labels
            .split(|&byte| byte == KEY_SEPARATOR)
            .take(self.keys)
            .map(|cell| cell.len() + 1)
            .sum::<usize>();
        let key = &labels[..len.saturating_sub(1)];
        if let Some(&group) = self.groups.get(key) {
            return Ok(group);
        }
        let group = u32::try_from(self.groups.len()).ok().filter(|_| self.groups.try_reserve(1).is_ok());
        let group =
            group.ok_or_else(|| anyhow!("there is no room for more than {} groups", self.groups.len()))?;
        self.groups.insert(key.into(), group);
        Ok(group)
    }

    fn take(&mut self, rows: &Rows) -> Result<()> {
        let groups = rows.labels().map(|labels| self.group_of(labels)).collect::<Result<Vec<_>>>()?;
        for (Scanned { name, state, results, empty, .. }, cells) in self.columns.iter_mut().zip(&rows.columns)
        {
            results.clear();
            *empty += cells.iter().filter(|cell| cell.is_none()).count() as u64;
            state.push(cells, &groups, results).map_err(|error| anyhow!("column {name:?}: {error}"))?;
        }
        for (row, labels) in rows.labels().enumerate() {
            cells_of(labels).take(self.labels).for_each(|cell| self.output.text(cell));
            let name =
                || Vec::from_iter(cells_of(labels).take(self.keys).map(String::from_utf8_lossy)).join(", ");
            for (panel, column) in self.columns.iter().enumerate() {
                self.output.number(|text| column.spell(row, text));
                self.plot
                    .iter_mut()
                    .for_each(|plot| plot.add(panel, groups[row] as usize, name, column.height(row)));
            }
            self.output.end_row()?;
        }
        self.rows += groups.len() as u64;
        Ok(())
    }

    /// Returns whether it went to the end. With nobody reading and nothing else to write, there is no need.
    fn take_all(&mut self, messages: mpsc::Receiver<Message>) -> Result<bool> {
        for message in messages {
            match message {
                Message::File(path, chosen) => {
                    self.path = path;
                    self.begin(&chosen)
                }
                Message::Rows(_) if is_unread() && self.scan.output.is_none() && self.plot.is_none() => {
                    return Ok(false);
                }
                Message::Rows(rows) => self.take(&rows),
            }
            .map_err(|error| if error.is::<std::io::Error>() { error } else { in_file(&self.path)(error) })?;
        }
        Ok(true)
    }
}

impl Scan {
    pub(super) fn scan_tables(&self, request: &Request, first: Input, out: &mut dyn Write) -> Result<()> {
        let is_on_cpu = self.device.eq_ignore_ascii_case("cpu");
        if let Some(flag) = first_given([
            ("--axis", self.axis.is_some()),
            ("--center", self.center),
            ("--reverse", self.reverse),
            ("--device", !is_on_cpu),
        ]) {
            bail!(
                "{} is a table, whose rows are scanned once and in their order; {flag} is for arrays",
                first.path().display()
            );
        }
        self.common.cpu().and(request.for_column().map_err(Into::into))?;
        self.output
            .iter()
            .try_for_each(|path| truesum_io::check_name(path, "a table's scan", &["csv", "txt"]))?;
        let mut selection = self.rows.selection();
        let keys = selection.keys.len();
        selection.keys.extend(names(&self.keep));
        (selection.is_series, selection.takes_text) = (true, self.op == "count");
        let output = Output::new(out, self.output.as_deref(), self.common.json)?;
        let (labels, (groups, columns, plot, path)) = (selection.keys.len(), Default::default());
        let mut pass =
            Pass { scan: self, request, keys, labels, groups, columns, output, plot, path, rows: 0 };

        let (sender, messages) = mpsc::sync_channel(2);
        let files = std::thread::scope(|scope| {
            let reader = std::thread::Builder::new()
                .spawn_scoped(scope, || rows::read(first, &self.files[1..], selection, sender))?;
            let is_whole = pass.take_all(messages);
            let files = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if is_whole? { files.map(Some) } else { Ok(None) }
        })?;
        let Some(files) = files else { return Ok(()) };
        for Scanned { name, empty, .. } in
            pass.columns.iter().filter(|column| column.empty > 0 && !self.common.json)
        {
            note(format_args!("{name:?}: skipped {empty} empty of {} cells", pass.rows));
        }
        pass.plot.iter().zip(&self.plot).try_for_each(|(plot, path)| plot.write(path))?;
        pass.output.finish(
            pass.columns.into_iter().map(|column| (column.name, column.empty.into())).collect(),
            files,
        )
    }
}
