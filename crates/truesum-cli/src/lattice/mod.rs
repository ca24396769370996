mod making;
mod measure;
mod model;
mod show;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use making::{Run, records};
use model::{Description, read_boards};
use truesum::{Array, Device};
use truesum_lattice::{Chains, Method, Model, Relax};

use crate::options::{Common, count};
use crate::paths::check_output;
use crate::present::{self, Bar};
use crate::tables::TextFlags;

/// Energies, solving, sampling and measuring for patterns on a grid
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    allow_negative_numbers = true,
    after_help = "Examples:
  truesum lattice
  truesum lattice solve --size 32 --mirror left-right --count 400 --boards 16 -o sheet.png
  truesum lattice sample --size 64 --coupling 2 --periodic --temperature 2.3 --chains 9 -o ising.npy
  truesum lattice sample --start ising.npy --coupling 2 --periodic --temperature 2.5 -o later.npy
  truesum lattice measure --size 16 --coupling 2 --periodic --temperature 1.5:3:16 -o ising.csv --plot ising.svg
  truesum lattice relax --model tiles.toml --plot energy.svg -o relaxed.png
  truesum lattice energy board.csv --mirror left-right,top-bottom --count 12
  truesum lattice gradient board.csv --coupling 1 -o gradient.npy"
)]
pub struct Lattice {
    #[command(subcommand)]
    job: Option<Job>,

    #[command(flatten)]
    solve: Solve,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Anneal to binary boards that obey the rules; this is the default
    #[command(allow_negative_numbers = true)]
    Solve(Solve),
    /// Binary boards from the Boltzmann distribution
    #[command(allow_negative_numbers = true)]
    Sample(Sample),
    /// Energy, magnetization, heat capacity and susceptibility by temperature, with errors
    #[command(allow_negative_numbers = true)]
    Measure(measure::Study),
    /// Projected gradient descent on boards from 0 to 1
    #[command(allow_negative_numbers = true)]
    Relax(Descend),
    /// Each board's energy, term by term
    #[command(allow_negative_numbers = true)]
    Energy(Evaluate),
    /// The gradient of each board's energy
    #[command(allow_negative_numbers = true)]
    Gradient(Differentiate),
}

#[derive(clap::Args)]
struct Solve {
    /// How many times each cell is visited
    #[arg(long, default_value_t = Chains::default().sweeps, value_parser = count::<u32>)]
    sweeps: u32,

    #[command(flatten)]
    run: Run,
}

#[derive(clap::Args)]
struct Sample {
    /// The temperature, in the energy's units
    #[arg(long, short, value_name = "T")]
    temperature: f64,

    /// Go on from these boards, in .npy, CSV or PNG: one for all the chains, or one for each [default: random ones]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,

    #[command(flatten)]
    chains: Solve,
}

#[derive(clap::Args)]
struct Descend {
    /// The boards to start from, in .npy, CSV or PNG [default: uniform random ones]
    #[arg(conflicts_with = "boards")]
    start: Option<PathBuf>,

    /// How many steps to take
    #[arg(long, default_value_t = Relax::default().steps, value_parser = count::<u32>)]
    steps: u32,

    /// descent or adam
    #[arg(long, default_value = "descent")]
    method: Method,

    /// [default: one that is stable for the weights]
    #[arg(long, value_name = "H")]
    step_size: Option<f64>,

    /// Of Langevin noise
    #[arg(long, short, value_name = "T", default_value_t = 0.0)]
    temperature: f64,

    #[command(flatten)]
    run: Run,
}

#[derive(clap::Args)]
struct Evaluate {
    /// A board or a batch, in .npy, CSV or PNG
    boards: PathBuf,

    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
struct Differentiate {
    /// Write the gradient to this .npy file, and do not print it
    #[arg(short, long, value_name = "OUT.npy")]
    output: Option<PathBuf>,

    #[command(flatten)]
    evaluate: Evaluate,
}

#[derive(clap::Args)]
struct Place {
    /// cpu, cuda[:N], opencl[:N], or except to solve, sample and measure webgpu[:N] [default: the fastest for
    /// the work]
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    description: Description,

    #[command(flatten)]
    text: TextFlags,
}

impl Lattice {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        match self.job.unwrap_or(Job::Solve(self.solve)) {
            Job::Solve(Solve { sweeps, mut run }) => {
                let (model, chains) = run.chains(sweeps, None)?;
                let solved = model.solve(&chains, &mut Bar::new("sweeps"))?;
                run.finish(out, &model, &solved.boards, &solved.history, &solved.valid, "sweep")?;
                solved.unmet.map_or(Ok(()), |unmet| bail!("{unmet}"))
            }
            Job::Sample(job) => job.run(out),
            Job::Measure(job) => job.run(out),
            Job::Relax(job) => job.run(out),
            Job::Energy(mut job) => {
                let (model, boards, device) = job.open(None)?;
                Ok(present::records(
                    out,
                    records(&model.energy(&boards, device.as_ref())?, &[]),
                    job.place.common.json,
                )?)
            }
            Job::Gradient(Differentiate { output, mut evaluate }) => {
                let (model, boards, device) = evaluate.open(output.as_ref())?;
                let gradient = model.gradient(&boards, device.as_ref())?;
                match output {
                    Some(path) => truesum_io::write_npy(&path, &gradient)?,
                    None if evaluate.place.common.json => {
                        present::json_array(out, &gradient, gradient.shape(), 0)
                            .and_then(|()| writeln!(out))?
                    }
                    None => present::array(out, &gradient)?,
                }
                Ok(())
            }
        }
    }
}

impl Sample {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let Sample { temperature, start, chains: Solve { sweeps, mut run } } = self;
        let given = start.as_deref().map(|path| read_boards(path, &run.place.text)).transpose()?;
        let (model, chains) = run.chains(sweeps, given.as_ref().zip(start.as_deref()))?;
        let sampled = match &given {
            Some(boards) => model.sample_from(boards, temperature, &chains, &mut Bar::new("sweeps"))?,
            None => model.sample(temperature, &chains, &mut Bar::new("sweeps"))?,
        };
        sampled.disagreement.iter().for_each(present::warn);
        run.finish(out, &model, &sampled.boards, &sampled.history, &[], "sweep")
    }
}

impl Evaluate {
    fn open(&mut self, output: Option<&PathBuf>) -> Result<(Model, Array, Option<Device>)> {
        let boards = read_boards(&self.boards, &self.place.text)?;
        let (model, inputs) = std::mem::take(&mut self.place.description)
            .build(Some((&boards, &self.boards)), &self.place.text)?;
        output.iter().try_for_each(|path| check_output(path, &["npy"], &inputs))?;
        Ok((model, boards, self.place.common.chosen_device(self.place.device.as_deref())?))
    }
}

impl Descend {
    fn run(mut self, out: &mut dyn Write) -> Result<()> {
        let given = self.start.as_deref().map(|path| read_boards(path, &self.run.place.text)).transpose()?;
        let (model, device) = self.run.prepare(given.as_ref().zip(self.start.as_deref()))?;
        let start = given.map_or_else(|| model.random_boards(self.run.boards as usize, self.run.seed), Ok)?;
        if start.is_empty() {
            bail!("there are no boards to start from");
        }
        let mut relax = Relax::default();
        (relax.steps, relax.method, relax.step_size, relax.temperature) =
            (self.steps, self.method, self.step_size, self.temperature);
        (relax.seed, relax.records, relax.device) = (self.run.seed, self.run.records(), device);
        let relaxed = model.relax(&start, &relax, &mut Bar::new("steps"))?;
        self.run.finish(out, &model, &relaxed.boards, &relaxed.history, &[], "step")
    }
}
