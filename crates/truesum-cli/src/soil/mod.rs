mod agents;
mod baseline;
mod follow;
mod pictures;
mod report;
mod response;
mod rows;
mod sensitivity;
mod setup;
mod shards;
mod summaries;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use follow::Follow;
use report::Report;
use rows::Rows;
use setup::Setup;
use summaries::Summaries;
use truesum_soil::{Layouts, Parameter, Span, Sweep};

use crate::options::{Common, count};
use crate::paths::check_output_as;
use crate::present::{self, Bar};

/// Reproducible ensembles of the MIOR model of soil microbes
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  truesum soil
  truesum soil run world.toml --replicates 50 --plot co2.svg --map map.svg
  truesum soil sweep --vary radius=10:50:9 --replicates 1000 -o runs.csv --plot response.svg
  truesum soil sweep --vary radius=10:50 --vary growth_rate=0:0.1 --samples 500 --shard 3/16 -o shard3.csv
  truesum soil summary shard*.csv
  truesum soil sweep --depth 50 --vary colony_clusters=0,2,5 --paired -o paired.csv
  truesum soil summary paired.csv --baseline colony_clusters=0 -o differences.csv --plot differences.png
  truesum soil sensitivity --vary radius=10:50 --vary growth_rate=0.01:0.1 --samples 500 --plot sobol.svg"
)]
pub struct Soil {
    #[command(subcommand)]
    job: Option<Job>,

    #[command(flatten)]
    run: Follow,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Follow a world step by step; this is the default
    Run(Follow),
    /// Run many worlds for each setting of some parameters
    Sweep(Explore),
    /// Summarise the rows of a sweep, or of all its shards
    Summary(Summarise),
    /// Sobol indices: how much of the variance each parameter explains
    Sensitivity(sensitivity::Apportion),
}

#[derive(clap::Args)]
struct Explore {
    /// A parameter and its values: 10,20,50, or 10:50:9 for nine from 10 to 50, or 10:50 with --samples
    #[arg(long, value_name = "NAME=VALUES", value_parser = variation)]
    vary: Vec<(Parameter, Span)>,

    /// The points of a Latin hypercube over the ranges
    #[arg(long, value_name = "N", value_parser = count::<u64>)]
    samples: Option<u64>,

    /// The worlds of each setting
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count::<u64>)]
    replicates: u64,

    /// Give replicate r the same random places in every setting, and compare each setting with a baseline
    #[arg(long)]
    paired: bool,

    /// Run only this part of the worlds, such as 3/16; parts are numbered from 1
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "1/1")]
    shard: (u64, u64),

    /// Write a row for each world. If the file holds the start of this sweep, it goes on from there
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,

    #[command(flatten)]
    report: Report,

    #[command(flatten)]
    setup: Setup,
}

#[derive(clap::Args)]
struct Summarise {
    /// The files that sweeps wrote
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// The same as --summary
    #[arg(short, long, value_name = "OUT.csv", conflicts_with = "summary")]
    output: Option<PathBuf>,

    #[command(flatten)]
    report: Report,

    #[command(flatten)]
    common: Common,
}

fn variation(text: &str) -> Result<(Parameter, Span)> {
    let (name, values) = text.split_once('=').context("it must be NAME=VALUES, such as radius=10:50:9")?;
    Ok((name.parse()?, values.parse()?))
}

fn shard(text: &str) -> Result<(u64, u64)> {
    let (index, count) = text.split_once('/').context("it must be I/N, such as 3/16")?;
    Ok((index.trim().parse()?, count.trim().parse()?))
}

impl Soil {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        match self.job.unwrap_or(Job::Run(self.run)) {
            Job::Run(job) => job.run(out),
            Job::Sweep(job) => job.run(out),
            Job::Summary(Summarise { files, output, mut report, common }) => {
                report.summary = report.summary.or(output);
                report.check(&files)?;
                let mut summaries = shards::read(&files, report.baseline.clone())?;
                summaries.close()?;
                if let Some(baseline) = &report.baseline {
                    baseline.check_is_among(
                        summaries.settings.iter().map(|setting| (setting.number, setting.parameters)),
                    )?;
                }
                report.write(out, summaries, None, common.json)
            }
            Job::Sensitivity(job) => job.run(out),
        }
    }
}

impl Explore {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let (mut ensemble, mut files) = self.setup.ensemble()?;
        self.setup.check_has_no_flag(&self.vary)?;
        if self.vary.is_empty() && self.report.has_plot() {
            bail!("--plot draws the response to a parameter, and needs --vary");
        }
        let sweep = Sweep::new(&ensemble, &self.vary, self.samples, self.replicates)?;
        ensemble.rounding_warnings(sweep.values(Parameter::Radius)).iter().for_each(present::warn);
        ensemble.warnings(sweep.settings(ensemble.parameters)).iter().for_each(present::warn);
        if self.paired {
            ensemble.layouts = Layouts::Repeating(sweep.replicates());
        }
        if let Some(baseline) = &self.report.baseline {
            let firsts = (0..sweep.worlds()).step_by(sweep.replicates() as usize);
            baseline.check_is_among((0..).zip(firsts.map(|world| rows::stated(&ensemble, &sweep, world))))?;
        }
        let mut worlds = sweep.shard(self.shard.0, self.shard.1)?;
        self.output
            .iter()
            .try_for_each(|path| check_output_as(path, "a sweep's table", &["csv", "txt"], &files))?;
        files.extend(self.output.clone());
        self.report.check(&files)?;

        let mut summaries = Summaries::new(self.report.baseline.clone(), self.paired);
        let mut summarise = |world: u64, measures| {
            summaries.add(
                world / sweep.replicates(),
                world % sweep.replicates(),
                || rows::stated(&ensemble, &sweep, world),
                measures,
            )
        };
        let mut rows = None;
        if let Some(path) = &self.output {
            let (opened, next) = Rows::resume(path, &ensemble, &sweep, worlds.clone(), &mut summarise)?;
            (rows, worlds.start) = (Some(opened), next);
        }
        ensemble.stream(
            worlds,
            &|world, parameters| sweep.vary(world, parameters),
            &mut Bar::new("worlds"),
            |first, outcomes| {
                rows.iter_mut().try_for_each(|rows| rows.append(first, outcomes))?;
                (first..).zip(outcomes).try_for_each(|(world, outcome)| summarise(world, outcome.measures()))
            },
        )?;
        summaries.close()?;
        self.report.write(out, summaries, Some(sweep.varied()), self.setup.common.json)
    }
}
