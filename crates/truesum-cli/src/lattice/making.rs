//! What the jobs that make boards share: their flags, and what becomes of the boards.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use truesum::{Array, DType, Device};
use truesum_io::PLOT_EXTENSIONS;
use truesum_lattice::{Chains, Energy, Model, Record};

use super::{Place, show};
use crate::options::count_within;
use crate::paths::check_output;
use crate::present;

/// The points of a plot.
const RECORDS: u32 = 101;
const MOST_SHEET_PIXELS: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Run {
    /// How many boards to make
    #[arg(long, visible_alias = "chains", value_name = "N", default_value_t = 1, value_parser = count_within(1..=u32::MAX))]
    pub boards: u32,

    /// Fixes the result on the CPU, CUDA and OpenCL
    #[arg(long, default_value_t = 0)]
    pub seed: u64,

    /// Write the boards to a .npy file or a .png contact sheet; it may be given twice
    #[arg(short, long, value_name = "OUT")]
    output: Vec<PathBuf>,

    /// The pixels along a cell of a contact sheet [default: to suit its size]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    zoom: Option<u8>,

    /// Plot the energy's terms over time
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    pub(super) place: Place,
}

impl Run {
    pub fn records(&self) -> u32 {
        if self.plot.is_some() { RECORDS } else { 0 }
    }

    /// Finds what would be wrong with the outputs before the work is done.
    pub fn prepare(&mut self, boards: Option<(&Array, &Path)>) -> Result<(Model, Option<Device>)> {
        let (model, inputs) = std::mem::take(&mut self.place.description).build(boards, &self.place.text)?;
        self.output.iter().try_for_each(|path| check_output(path, &["npy", "png"], &inputs))?;
        self.plot.iter().try_for_each(|path| check_output(path, PLOT_EXTENSIONS, &inputs))?;
        let cells = (self.boards as usize * model.shape()[0] * model.shape()[1])
            .max(boards.map_or(0, |(boards, _)| boards.len()));
        if self.zoom.is_some_and(|zoom| cells.saturating_mul(usize::from(zoom).pow(2)) > MOST_SHEET_PIXELS) {
            bail!("with that --zoom, the sheet would be past the limit of 2^30 pixels");
        }
        Ok((model, self.place.common.chosen_device(self.place.device.as_deref())?))
    }

    /// A batch to start from sets the number of chains, unless that is given.
    pub fn chains(&mut self, sweeps: u32, start: Option<(&Array, &Path)>) -> Result<(Model, Chains)> {
        self.boards = chains_for(Some(self.boards).filter(|&boards| boards > 1), start, 1);
        let ((model, device), mut chains) = (self.prepare(start)?, Chains::default());
        (chains.count, chains.sweeps, chains.seed, chains.records, chains.device) =
            (self.boards, sweeps, self.seed, self.records(), device);
        Ok((model, chains))
    }

    /// `unit` is what the history counts. Only solving has boards that are `valid` or not.
    pub fn finish(
        &self,
        out: &mut dyn Write,
        model: &Model,
        boards: &Array,
        history: &[Record],
        valid: &[bool],
        unit: &str,
    ) -> Result<()> {
        let levels = boards.view().cast(DType::F32, &Device::CPU)?;
        for path in &self.output {
            match crate::paths::extension(path).as_str() {
                "png" => show::contact_sheet(levels.as_slice()?, model.shape(), self.zoom.map(usize::from))
                    .write(path)?,
                _ => truesum_io::write_npy(path, boards)?,
            }
        }
        self.plot
            .iter()
            .try_for_each(|path| truesum_io::write_plot(path, &[show::energy_plot(history, unit)]))?;
        let energies = model.energy(&levels, None)?;
        if self.place.common.json {
            write!(out, r#"{{"energy":{}"#, Value::from(records(&energies, valid)))?;
            if self.output.is_empty() {
                write!(out, r#","boards":"#)?;
                present::json_array(out, boards, boards.shape(), 0)?;
            }
            return Ok(writeln!(out, "}}")?);
        }
        let (count, totals) = (energies.len(), Vec::from_iter(energies.iter().map(|energy| energy.total)));
        let drawn =
            if self.output.is_empty() { show::draw(out, levels.as_slice()?, model.shape())? } else { count };
        let verdict = if valid.is_empty() {
            String::new()
        } else {
            format!(", {} valid", valid.iter().filter(|&&valid| valid).count())
        };
        let (noun, which) = if count == 1 { ("board", "energy") } else { ("boards", "mean energy") };
        let [rows, columns] = model.shape();
        let hint = if drawn < count { "; use -o to keep them" } else { "" };
        Ok(writeln!(
            out,
            "{count} {noun} of {rows} x {columns}{verdict}, {which} {}{hint}",
            truesum::mean(&totals)
        )?)
    }
}

/// As many as are asked for, or else as a batch to start from has boards.
pub fn chains_for(asked: Option<u32>, start: Option<(&Array, &Path)>, default: u32) -> u32 {
    let batch = start.and_then(|(boards, _)| boards.shape().first_chunk::<3>()).map(|shape| shape[0] as u32);
    asked.or(batch.filter(|&boards| boards > 1)).unwrap_or(default)
}

pub fn records(energies: &[Energy], valid: &[bool]) -> Vec<Value> {
    let record = |(board, energy): (usize, &Energy)| {
        let terms = Energy::NAMES.into_iter().zip(energy.values().map(Value::from));
        let entries = [("board", json!(board))]
            .into_iter()
            .chain(valid.get(board).map(|valid| ("valid", json!(valid))))
            .chain(terms);
        Value::from(Map::from_iter(entries.map(|(name, value)| (name.into(), value))))
    };
    energies.iter().enumerate().map(record).collect()
}
