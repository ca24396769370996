mod journal;
mod options;
mod outputs;
mod pair;
mod plan;
mod run;
mod setup;
mod table;

use std::io::Write;

use anyhow::Result;
use options::Options;
use outputs::Outputs;
use setup::Start;
use table::Table;
use truesum_md::Settings;

use crate::options::Common;
use crate::paths::{check_is_no_job, extension};

/// Lennard-Jones molecular dynamics, with the same trajectory on every machine
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  truesum md
  truesum md run liquid.data --steps 10000 --trajectory out.xyz --checkpoint state.ckpt --plot thermo.svg
  truesum md run --cells 10 --langevin 0.7 --steps 20000 --rdf rdf.svg --rdf-from 5000 --final liquid.data
  truesum md run state.ckpt --steps 5000 --device cuda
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
    Run(Run),
}

#[derive(clap::Args)]
struct Run {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    options: Options,
}

impl Md {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let Job::Run(Run { common, mut options }) = self.job.unwrap_or(Job::Run(self.run));
        options.input.iter().try_for_each(|path| check_is_no_job(path, &["run"]))?;
        let run_file = options.input.clone().filter(|path| extension(path) == "toml");
        if let Some(path) = &run_file {
            options = options.over_file(path)?;
        }
        options.check()?;
        outputs::check(&options, run_file.into_iter().collect())?;

        let mut settings = Settings::default();
        settings.device = common.chosen_device(options.device.as_deref())?;
        (settings.skin, settings.kernel) = (options.skin, options.kernel);
        let mut start = Start::new(&options, settings)?;
        start.plan.adopt(&options, &start.simulation)?;
        let outputs = Outputs::open(&options, &start)?;
        run::run(&options, start, outputs, Table::new(out, common.json))
    }
}
