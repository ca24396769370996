//! A sweep's CSV: a row for each world, written as it ends. Each row holds all that its world depends on, so
//! a file shows by itself which sweep it is the start of.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};
use truesum_soil::{Ensemble, Layouts, Outcome, Parameter, Parameters, Sweep};

use super::summaries::Measures;
use crate::claim;
use crate::paths::in_file;

/// The latest version of the format. A row's last cell has its own, which is 1 unless it needs the columns `paired` and
/// `depth`, so that a sweep of a plane is the same file as ever.
pub const FORMAT: u32 = 2;
/// No row is longer, even with the least and the greatest parameters written out.
const LONGEST_ROW: u64 = 1 << 13;

/// The parameters of a world, as its row states them. Of agents that are given there is only their number.
pub fn stated(ensemble: &Ensemble, sweep: &Sweep, world: u64) -> Parameters {
    let mut parameters = ensemble.parameters;
    sweep.vary(world, &mut parameters);
    Parameter::ALL
        .iter()
        .filter(|&&parameter| ensemble.check_matters(parameter).is_err())
        .for_each(|&parameter| parameters[parameter] = 0.0);
    for (agents, count) in
        [(&ensemble.colonies, Parameter::Colonies), (&ensemble.deposits, Parameter::Deposits)]
    {
        parameters[count] = agents.as_ref().map_or(parameters[count], |agents| agents.len() as f64);
    }
    parameters
}

fn parameters_in(format: u32) -> impl Iterator<Item = Parameter> {
    Parameter::ALL.iter().copied().filter(move |&parameter| format > 1 || parameter != Parameter::Depth)
}

pub struct Rows<'a> {
    ensemble: &'a Ensemble,
    sweep: &'a Sweep,
    path: PathBuf,
    file: BufWriter<File>,
    format: u32,
    /// The number of worlds, the seed, the most steps, the layout, and whether it is paired.
    constants: String,
    /// The latest setting, and its parameters as text.
    setting: Option<(u64, String)>,
}

impl<'a> Rows<'a> {
    /// Opens the file, and gives `take` the worlds that it already has. Returns the first that it lacks.
    pub fn resume(
        path: &Path,
        ensemble: &'a Ensemble,
        sweep: &'a Sweep,
        worlds: Range<u64>,
        take: impl FnMut(u64, Measures) -> Result<()>,
    ) -> Result<(Rows<'a>, u64)> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map_err(in_file(path))?;
        claim::lock(&file, path)?;
        let mut digest = Sha256::new();
        for agents in [&ensemble.colonies, &ensemble.deposits].into_iter().flatten() {
            digest.update(bytemuck::cast_slice(agents.places()));
            digest.update(bytemuck::cast_slice(agents.carbon()));
            digest.update(bytemuck::cast_slice(agents.depths()));
            agents
                .rates()
                .as_flattened()
                .iter()
                .for_each(|rate| digest.update(rate.unwrap_or(-1.0).to_le_bytes()));
        }
        let is_random = ensemble.colonies.is_none() && ensemble.deposits.is_none();
        let layout = if is_random { "random".into() } else { format!("given-{:.16x}", digest.finalize()) };
        let is_paired = ensemble.layouts != Layouts::Own;
        let is_deep = ensemble.parameters[Parameter::Depth] > 0.0 || sweep.values(Parameter::Depth).is_some();
        let format = if is_paired || is_deep { FORMAT } else { 1 };
        let paired = if format > 1 { format!(",{}", u8::from(is_paired)) } else { String::new() };
        let constants = format!(
            "{},{},{},{layout}{paired}",
            sweep.worlds(),
            ensemble.seed,
            ensemble.max_steps.map_or(String::new(), |steps| steps.to_string())
        );
        let mut rows = Rows {
            ensemble,
            sweep,
            path: path.into(),
            file: BufWriter::new(file),
            format,
            constants,
            setting: None,
        };
        let next = rows.replay(worlds, take).map_err(in_file(path))?;
        Ok((rows, next))
    }

    fn replay(
        &mut self,
        worlds: Range<u64>,
        mut take: impl FnMut(u64, Measures) -> Result<()>,
    ) -> Result<u64> {
        let names: String = parameters_in(self.format).map(|parameter| format!("{parameter},")).collect();
        let paired = if self.format > 1 { "paired," } else { "" };
        let header = format!(
            "world,setting,replicate,worlds,seed,max_steps,layout,{paired}{names}links,steps,stop,co2,biomass,dormant,format\n"
        );
        if !truesum_io::is_plain_file(self.file.get_ref())? {
            return Ok(self.file.write_all(header.as_bytes()).map(|()| worlds.start)?);
        }
        let (mut reader, mut line, mut expected) =
            (BufReader::new(self.file.get_ref().try_clone()?), Vec::new(), header.clone());
        let (mut kept, mut next) = (0, worlds.start);
        for number in 1.. {
            line.clear();
            reader.by_ref().take(LONGEST_ROW).read_until(b'\n', &mut line)?;
            let other = || {
                anyhow!(
                    "line {number} is not of this sweep; give the same settings and agents as before, or give the output another name"
                )
            };
            let (common, is_whole) = (line.len().min(expected.len()), line.ends_with(b"\n"));
            if line[..common] != expected.as_bytes()[..common]
                || line.len() as u64 == LONGEST_ROW
                || (number > 1 && next == worlds.end && !line.is_empty())
            {
                return Err(other());
            } else if !is_whole {
                break;
            } else if number > 1 {
                take(next, measures_in(&line[common..], self.format).ok_or_else(other)?)?;
                next += 1;
            }
            kept += line.len() as u64;
            self.start_row(next, &mut expected);
        }
        // An interrupted sweep may have left part of a row.
        self.file.get_ref().set_len(kept)?;
        self.file.seek(SeekFrom::Start(kept))?;
        self.file.write_all(if kept == 0 { header.as_bytes() } else { &[] })?;
        Ok(next)
    }

    /// Replaces `row` by a world's cells up to its outcome.
    fn start_row(&mut self, world: u64, row: &mut String) {
        let (setting, replicate) = (world / self.sweep.replicates(), world % self.sweep.replicates());
        self.setting.take_if(|(latest, _)| *latest != setting);
        let (_, parameters) = self.setting.get_or_insert_with(|| {
            let parameters = stated(self.ensemble, self.sweep, world);
            (
                setting,
                parameters_in(self.format).map(|parameter| format!("{},", parameters[parameter])).collect(),
            )
        });
        row.clear();
        let _ = write!(row, "{world},{setting},{replicate},{},{parameters}", self.constants);
    }

    pub fn append(&mut self, first: u64, outcomes: &[Outcome]) -> Result<()> {
        let mut row = String::new();
        let written: io::Result<()> = (first..).zip(outcomes).try_for_each(
            |(world, Outcome { links, steps, stop, co2, biomass, dormant, .. })| {
                self.start_row(world, &mut row);
                writeln!(self.file, "{row}{links},{steps},{stop},{co2},{biomass},{dormant},{}", self.format)
            },
        );
        written.and_then(|()| self.file.flush()).map_err(in_file(&self.path))
    }
}

/// From the cells of an outcome.
fn measures_in(cells: &[u8], expected_format: u32) -> Option<Measures> {
    let cells: Vec<_> = str::from_utf8(cells).ok()?.trim_end().split(',').collect();
    let [_, steps, _, co2, biomass, dormant, format] = cells[..] else { return None };
    let [co2, biomass, steps, dormant] =
        [co2, biomass, steps, dormant].map(|cell| cell.parse::<u64>().ok().map(|count| count as f64));
    Some([co2?, biomass?, steps?, dormant?]).filter(|_| format.parse() == Ok(expected_format))
}
