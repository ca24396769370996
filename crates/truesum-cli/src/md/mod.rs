mod average;
mod journal;
mod matter;
mod minimize;
mod options;
mod outputs;
mod pair;
mod plan;
mod plots;
mod run;
mod sample;
mod setup;
mod table;

use std::io::Write;

use anyhow::Result;
use options::Options;
use setup::{Start, check_unchanged, is_checkpoint};
use table::Table;

use crate::options::Common;
use crate::paths::{check_is_no_job, extension};

/// Molecular dynamics of metals and Lennard-Jones atoms, with the same trajectory on every machine
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  truesum md
  truesum md run liquid.data --steps 10000 --trajectory out.xyz --checkpoint state.ckpt --plot thermo.svg
  truesum md run --cells 10 --langevin 0.7 --steps 20000 --rdf rdf.svg --rdf-from 5000 --final liquid.data
  truesum md run state.ckpt --steps 5000 --device cuda
  truesum md run cu.data --units metal --eam Cu_u3.eam --bussi 300:1400 --pressure 0 --steps 50000 -o table.csv
  truesum md average table.csv --from 10000
  truesum md minimize liquid.data --final inherent.data
  truesum md run run.toml --resume"
)]
pub struct Md {
    #[command(subcommand)]
    job: Option<Job>,

    #[command(flatten)]
    run: Run,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Run a system, or go on from a checkpoint; this is the default
    Run(Box<Run>),
    /// Move the atoms to the nearest minimum of the energy
    Minimize(Box<minimize::Minimize>),
    /// Average a run's table, with errors that allow for the correlation between its rows
    Average(average::Averages),
}

#[derive(clap::Args)]
struct Run {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    options: Options,
}

impl Run {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let Run { common, mut options } = self;
        options
            .matter
            .input
            .iter()
            .try_for_each(|path| check_is_no_job(path, &["run", "minimize", "average"]))?;
        let run_file = options.matter.input.clone().filter(|path| extension(path) == "toml");
        if let Some(path) = &run_file {
            options = options.over_file(path)?;
        }
        if options.matter.input.as_deref().is_some_and(is_checkpoint) {
            check_unchanged(options.physical())?;
        }
        options.check()?;
        outputs::check(&options, run_file.into_iter().collect())?;

        let mut start = Start::new(&options, options.matter.speed(&common)?)?;
        start.plan.adopt(&options, &start.simulation)?;
        run::run(&options, start, Table::new(out, common.json))
    }
}

impl Md {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        match self.job {
            None => self.run.run(out),
            Some(Job::Run(job)) => job.run(out),
            Some(Job::Minimize(job)) => job.run(out),
            Some(Job::Average(job)) => job.run(out),
        }
    }
}
