mod agents;
mod pictures;
mod rows;
mod setup;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rows::Rows;
use serde_json::json;
use setup::Setup;
use summary::{Report, Summaries, measures_of};
use truesum::Progress;
use truesum_io::{WholeFile, write_plot};
use truesum_soil::{Outcome, Parameter, Span, Step, Sweep};

use crate::options::{Common, count, count_within};
use crate::paths::{check_distinct, check_output, check_output_as};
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
  truesum soil summary shard*.csv"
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
}

#[derive(clap::Args)]
struct Follow {
    /// The world's number, as in a sweep's rows
    #[arg(long, value_name = "K", default_value_t = 0)]
    world: u64,

    /// Follow this many worlds, from that one on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count_within(1..=100_000))]
    replicates: u32,

    /// Write the CO2, biomass and dormant colonies after each step
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,

    /// Plot CO2 and biomass over time, with a band if there are several worlds
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,

    /// Draw the first world as it ends
    #[arg(long, value_name = "OUT.svg")]
    map: Option<PathBuf>,

    #[command(flatten)]
    setup: Setup,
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
            Job::Summary(Summarise { files, report, common }) => {
                report.check(&files)?;
                report.write(out, Summaries::read(&files)?, None, common.json)
            }
        }
    }
}

impl Follow {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let (ensemble, inputs) = self.setup.ensemble()?;
        ensemble.rounding_warnings(None).iter().for_each(present::warn);
        self.output.iter().try_for_each(|path| check_output(path, &["csv"], &inputs))?;
        self.plot.iter().chain(&self.map).try_for_each(|path| check_output(path, &["svg"], &inputs))?;
        self.plot.iter().zip(&self.map).try_for_each(|(plot, map)| check_distinct(plot, map))?;
        let mut steps_file = self.output.as_deref().map(WholeFile::create).transpose()?;
        steps_file.iter_mut().try_for_each(|file| writeln!(file, "world,step,co2,biomass,dormant"))?;
        let mut bar = Bar::new(if self.replicates == 1 { "colonies dormant" } else { "worlds" });
        let (mut records, mut histories, mut silent) = (Vec::new(), Vec::new(), ());
        for (done, number) in (1..).zip((self.world..=u64::MAX).take(self.replicates as usize)) {
            let world = ensemble.world(number)?;
            let run = world.run(
                ensemble.max_steps,
                ensemble.device.as_ref(),
                if self.replicates == 1 { &mut bar } else { &mut silent as &mut dyn Progress },
            )?;
            if let Some(path) = self.map.as_ref().filter(|_| done == 1) {
                write_plot(path, &[pictures::map(&world, &run)])?;
            }
            let mut start = Step::default();
            (start.co2, start.biomass) =
                (world.parameters[Parameter::InitialCo2] as u64, world.colonies.carbon().iter().sum());
            let history = [&[start], &run.history[..]].concat();
            if let Some(file) = &mut steps_file {
                history.iter().enumerate().try_for_each(|(step, Step { co2, biomass, dormant, .. })| {
                    writeln!(file, "{number},{step},{co2},{biomass},{dormant}")
                })?;
            }
            histories.extend(self.plot.is_some().then_some(history));
            let Outcome { links, steps, stop, co2, biomass, dormant, .. } = run.outcome;
            records.push(json!({"world": number, "links": links, "steps": steps, "stop": stop.to_string(), "co2": co2, "biomass": biomass, "dormant": dormant}));
            bar.report(done, self.replicates.into())?;
        }
        drop(bar);
        steps_file.map(WholeFile::finish).transpose()?;
        if let Some(path) = &self.plot {
            write_plot(path, &pictures::over_time(&histories)?)?;
        }
        Ok(present::records(out, records, self.setup.common.json)?)
    }
}

impl Explore {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let (ensemble, mut files) = self.setup.ensemble()?;
        if let Some((parameter, _)) = self.vary.iter().find(|(parameter, _)| self.setup.has_flag(*parameter))
        {
            bail!("{parameter} is both varied and given one value");
        } else if self.vary.is_empty() && self.report.has_plot() {
            bail!("--plot draws the response to a parameter, and needs --vary");
        }
        let sweep = Sweep::new(&ensemble, &self.vary, self.samples, self.replicates)?;
        ensemble.rounding_warnings(sweep.values(Parameter::Radius)).iter().for_each(present::warn);
        let mut worlds = sweep.shard(self.shard.0, self.shard.1)?;
        self.output
            .iter()
            .try_for_each(|path| check_output_as(path, "a sweep's table", &["csv", "txt"], &files))?;
        files.extend(self.output.clone());
        self.report.check(&files)?;

        let mut summaries = Summaries::default();
        let mut summarise = |world: u64, measures| {
            summaries.add(world / sweep.replicates(), || rows::stated(&ensemble, &sweep, world), measures)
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
                (first..)
                    .zip(outcomes)
                    .try_for_each(|(world, outcome)| summarise(world, measures_of(outcome)))
            },
        )?;
        self.report.write(out, summaries, Some(sweep.varied()), self.setup.common.json)
    }
}
