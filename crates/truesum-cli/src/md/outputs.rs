//! The files that a run writes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use truesum_io::{PLOT_EXTENSIONS, Panel, Series, write_plot, write_whole};
use truesum_md::{Simulation, System, TrajectoryFormat};

use super::journal::{Framing, Journal, Resumed};
use super::options::Options;
use super::plan::{Histogram, Plan};
use super::plots::panels;
use super::setup::{Start, is_checkpoint};
use super::table::{Columns, Row};
use crate::claim::Claim;
use crate::paths::{check_distinct, check_output, extension};
use crate::present;

/// Checks, before the run, that each output can be written and is no other file of the run.
pub fn check(options: &Options, mut in_use: Vec<PathBuf>) -> Result<()> {
    in_use.extend(options.matter.files());
    let outputs: [(_, &[&str]); 6] = [
        (&options.output, &["csv"]),
        (&options.plot, PLOT_EXTENSIONS),
        (&options.trajectory, &["xyz", "extxyz", "dump", "lammpstrj"]),
        (&options.last, &[]),
        (&options.rdf, &[&["csv"], PLOT_EXTENSIONS].concat()),
        (&options.checkpoint, &[]),
    ];
    for (at, (path, extensions)) in outputs.into_iter().enumerate() {
        let Some(path) = path else { continue };
        // A run may save over the checkpoint that it came from.
        if at == 5 && is_checkpoint(path) {
            in_use.retain(|other| {
                Some(other) != options.matter.input.as_ref() || check_distinct(other, path).is_ok()
            });
        }
        check_output(path, extensions, &in_use)?;
        in_use.push(path.clone());
    }
    options
        .checkpoint
        .iter()
        .try_for_each(|path| truesum_io::check_name(path, "a checkpoint", &["ckpt", "state"]))?;
    options.last.iter().try_for_each(|path| check_last(path))
}

/// Checks the name of the file for the last state.
pub fn check_last(path: &Path) -> Result<()> {
    truesum_io::check_name(path, "a system", System::EXTENSIONS)?;
    if is_checkpoint(path) {
        bail!("{} is a checkpoint, and would be lost; give --final another name", path.display());
    }
    Ok(())
}

pub fn write_last(path: &Path, simulation: &Simulation) -> Result<()> {
    let (system, potential) = (simulation.system()?, simulation.potential());
    if (potential.shift || potential.tail) && TrajectoryFormat::of_extension(&extension(path)).is_some() {
        present::warn(format_args!(
            "{} has no place for --shift or --tail; a .data file keeps them",
            path.display()
        ));
    }
    Ok(write_whole(path, |file| system.write_as(&extension(path), simulation.step(), file))?)
}

pub struct Outputs<'a> {
    options: &'a Options,
    table: Option<Journal>,
    trajectory: Option<(Journal, TrajectoryFormat)>,
    _claims: Vec<Option<Claim>>,
}

impl Outputs<'_> {
    pub fn open<'a>(options: &'a Options, start: &Start, columns: &Columns) -> Result<Outputs<'a>> {
        let _claims =
            options.outputs().into_iter().map(|(_, path)| Claim::on(path)).collect::<Result<_>>()?;
        let (header, atoms) = (columns.csv_header(), start.simulation.atom_count());
        let resumed = |which: usize| {
            start.is_resumed.then(|| Resumed {
                steps: start.simulation.step()..=start.plan.end,
                mark: start.plan.marks[which],
            })
        };
        let row_step = |lines: &[String]| lines.first()?.split_once(',')?.0.parse().ok();
        let rows = Framing { header: &header, lines: 1, step_of: &row_step };
        let mut table =
            options.output.as_deref().map(|path| Journal::open(path, &rows, resumed(0))).transpose()?;
        let frames = |path: &Path| -> Result<_> {
            let format = TrajectoryFormat::of_extension(&extension(path)).context("it has no format")?;
            let step_of = |lines: &[String]| format.step_in(lines, atoms);
            let framing = Framing { header: "", lines: format.header_lines() + atoms, step_of: &step_of };
            Ok((Journal::open(path, &framing, resumed(1))?, format))
        };
        let mut trajectory = options.trajectory.as_deref().map(frames).transpose()?;
        table.iter_mut().try_for_each(|table| table.begin(&header))?;
        trajectory.iter_mut().try_for_each(|(frames, _)| frames.begin(""))?;
        Ok(Outputs { options, table, trajectory, _claims })
    }

    pub fn add_row(&mut self, step: u64, row: &Row) -> Result<()> {
        self.table.iter_mut().try_for_each(|table| table.append(step, || Ok(row.csv().into())))
    }

    pub fn add_frame(&mut self, simulation: &Simulation) -> Result<()> {
        let Some((frames, format)) = &mut self.trajectory else { return Ok(()) };
        frames.append(simulation.step(), || {
            let mut frame = Vec::new();
            format.write(&simulation.system()?, simulation.step(), &mut frame)?;
            Ok(frame)
        })
    }

    pub fn save(&self, simulation: &Simulation, plan: &mut Plan) -> Result<()> {
        let Some(path) = &self.options.checkpoint else { return Ok(()) };
        let journals = [self.table.as_ref(), self.trajectory.as_ref().map(|(frames, _)| frames)];
        for (journal, mark) in journals.into_iter().zip(&mut plan.marks) {
            journal.map(Journal::settle).transpose()?;
            *mark = journal.map_or(*mark, Journal::mark);
        }
        let mut checkpoint = simulation.checkpoint()?;
        checkpoint.note = serde_json::to_string(plan)?;
        let bytes = checkpoint.to_bytes()?;
        Ok(write_whole(path, |file| file.write_all(&bytes))?)
    }

    /// The plot and g(r), of as much as was run. If no row was counted, g(r) is that of the last step. This comes after the
    /// checkpoint is saved, so that a run which goes further has only the steps that an unbroken one would.
    pub fn summarise(&self, plan: &mut Plan, columns: &Columns, simulation: &Simulation) -> Result<()> {
        self.options.plot.iter().try_for_each(|path| write_plot(path, &panels(plan, columns, simulation)))?;
        let has_ended = simulation.step() == plan.end;
        let empty = plan.histogram.as_mut().filter(|histogram| has_ended && histogram.is_empty());
        empty.map(|histogram| histogram.sample(simulation)).transpose()?;
        let mut rdf = self.options.rdf.iter().zip(&plan.histogram);
        rdf.try_for_each(|(path, histogram)| write_rdf(path, histogram, simulation.units().symbols().length))
    }
}

fn write_rdf(path: &Path, histogram: &Histogram, length: &str) -> Result<()> {
    let rdf = histogram.rdf()?;
    if rdf.reach < rdf.range {
        present::warn(format_args!(
            "g(r) ends at {:.4}, since the barostat shrank the box to twice that",
            rdf.reach
        ));
    }
    if rdf.ideal == 0.0 {
        present::warn(format_args!("{} is not written, since no step was counted", path.display()));
    } else if extension(path) != "csv" {
        write_plot(
            path,
            &[Panel::new("r", "g(r)", vec![Series::line("", rdf.curve())]).with_units(length, "")],
        )?;
    } else {
        let bins = rdf.curve().into_iter().zip(&rdf.counts);
        write_whole(path, |file| {
            present::csv(file, bins.map(|([r, g], pairs)| json!({"r": r, "g": g, "pairs": pairs})))
        })?;
    }
    Ok(())
}
