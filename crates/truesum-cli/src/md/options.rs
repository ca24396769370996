//! The settings of a run, which flags and run files give under the same names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use truesum_md::{Kernel, Mixing, Precision};

use super::pair::{Pair, pairs, two};
use crate::options::{Numbers, Steps, first_given};
use crate::settings::{self, as_flag, beside};

#[derive(clap::Args, Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A LAMMPS data file, an extended XYZ file, a run file in TOML or a checkpoint [default: an fcc crystal]
    pub input: Option<PathBuf>,

    /// The steps to take [default: 1000, or from a checkpoint what its run had left]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "as_flag")]
    pub steps: Option<Steps>,

    /// If --checkpoint's file exists, go on from it to the same last step
    #[arg(long)]
    pub resume: bool,

    /// The crystal's cells along each edge, such as 20 or 10x10x40 [default: 20]
    #[arg(long, value_name = "N", help_heading = "System")]
    pub cells: Option<Numbers<u32>>,

    /// The crystal's density [default: 0.8442]
    #[arg(long, help_heading = "System")]
    pub density: Option<f64>,

    /// Draw new velocities at this temperature [default: 1.44 for the crystal; a file keeps its own]
    #[arg(long, value_name = "T", help_heading = "System")]
    pub temperature: Option<f64>,

    /// Each type's mass, in place of the file's
    #[arg(long, value_name = "M,M", help_heading = "System")]
    pub masses: Option<Numbers<f64>>,

    /// For new velocities and the bath [default: 0]
    #[arg(long, help_heading = "System")]
    pub seed: Option<u64>,

    /// Two types with their epsilon, sigma and any cutoff, such as 1,2=1.5,0.8,2 [default: the file's, or 1,1=1,1]
    #[arg(long, value_name = "A,B=E,S,C", help_heading = "Forces")]
    #[serde(alias = "pairs", deserialize_with = "pairs")]
    pub pair: Vec<Pair>,

    /// For every pair that --pair gives none [default: the file's, or 2.5 sigma]
    #[arg(long, value_name = "R", help_heading = "Forces")]
    pub cutoff: Option<f64>,

    /// For pairs that are not given: lorentz-berthelot, the default, or geometric
    #[arg(long, value_name = "RULE", help_heading = "Forces")]
    #[serde(deserialize_with = "as_flag")]
    pub mixing: Option<Mixing>,

    /// Make each pair's energy zero at its cutoff [default: as a --final file had it, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Forces")]
    pub shift: Option<bool>,

    /// Add the long-range corrections to the energy and the pressure [default: as for --shift]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Forces")]
    pub tail: Option<bool>,

    /// [default: 0.005]
    #[arg(long, value_name = "DT", help_heading = "Motion")]
    pub timestep: Option<f64>,

    /// The arithmetic of pairs: double, the default, or mixed
    #[arg(long, help_heading = "Motion")]
    #[serde(deserialize_with = "as_flag")]
    pub precision: Option<Precision>,

    /// Hold the system at this temperature with a Langevin bath [default: conserve the energy]
    #[arg(long, value_name = "T", help_heading = "Motion")]
    pub langevin: Option<f64>,

    /// The bath's damping time [default: 100 timesteps]
    #[arg(long, value_name = "TIME", help_heading = "Motion")]
    pub damping: Option<f64>,

    /// cpu, cuda[:N] or opencl[:N] [default: the fastest]
    #[arg(long, value_name = "DEVICE", help_heading = "Speed (no result changes)")]
    pub device: Option<String>,

    /// How far past the cutoff the lists reach [default: 0.3 of the least sigma]
    #[arg(long, value_name = "R", help_heading = "Speed (no result changes)")]
    pub skin: Option<f64>,

    /// The CPU's kernel: 4xn, 2xnn or all-pairs [default: the fastest]
    #[arg(long, help_heading = "Speed (no result changes)")]
    #[serde(deserialize_with = "as_flag")]
    pub kernel: Option<Kernel>,

    /// The steps between rows of the table [default: 100]
    #[arg(long, value_name = "N", help_heading = "Output")]
    #[serde(deserialize_with = "as_flag")]
    pub thermo_every: Option<Steps>,

    /// Add the mean squared displacement about the centre of mass to the table
    #[arg(long, help_heading = "Output")]
    pub msd: bool,

    /// Also write the table here
    #[arg(short, long, value_name = "OUT.csv", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Plot the table
    #[arg(long, value_name = "OUT.svg", help_heading = "Output")]
    pub plot: Option<PathBuf>,

    /// Write frames as extended XYZ (.xyz) or a LAMMPS dump (.dump, .lammpstrj)
    #[arg(long, value_name = "OUT.xyz", help_heading = "Output")]
    pub trajectory: Option<PathBuf>,

    /// The steps between frames [default: as for the table]
    #[arg(long, value_name = "N", help_heading = "Output")]
    #[serde(deserialize_with = "as_flag")]
    pub trajectory_every: Option<Steps>,

    /// Write the last state as a LAMMPS data file
    #[arg(long = "final", value_name = "OUT.data", help_heading = "Output")]
    #[serde(rename = "final")]
    pub last: Option<PathBuf>,

    /// Save the run here every five minutes, at its end, and on Ctrl-C
    #[arg(long, value_name = "OUT.ckpt", help_heading = "Output")]
    pub checkpoint: Option<PathBuf>,

    /// Also save it every so many steps
    #[arg(long, value_name = "N", help_heading = "Output")]
    #[serde(deserialize_with = "as_flag")]
    pub checkpoint_every: Option<Steps>,

    /// Write g(r), averaged over the table's steps, as .csv or .svg
    #[arg(long, value_name = "OUT.csv", help_heading = "g(r)")]
    pub rdf: Option<PathBuf>,

    /// [default: 200]
    #[arg(long, value_name = "N", help_heading = "g(r)")]
    pub rdf_bins: Option<usize>,

    /// Where it ends [default: 4 sigma, or half the box]
    #[arg(long, value_name = "R", help_heading = "g(r)")]
    pub rdf_range: Option<f64>,

    /// Count only the pairs of these two types
    #[arg(long, value_name = "A,B", help_heading = "g(r)")]
    pub rdf_types: Option<Numbers<u32>>,

    /// The first step to count [default: 1, or 0 in a run of no steps]
    #[arg(long, value_name = "STEP", help_heading = "g(r)")]
    #[serde(deserialize_with = "as_flag")]
    pub rdf_from: Option<Steps>,
}

impl Options {
    /// These flags over a run file's settings.
    pub fn over_file(mut self, path: &Path) -> Result<Options> {
        let mut file: Options = settings::read(path)?;
        let Options { input, output, plot, trajectory, last, checkpoint, rdf, .. } = &mut file;
        for named in [input, output, plot, trajectory, last, checkpoint, rdf].into_iter().flatten() {
            *named = beside(path, named);
        }
        macro_rules! prefer_flags {
            ($($name:ident)*) => { $(self.$name = self.$name.or(file.$name);)* };
        }
        prefer_flags!(steps cells density temperature masses seed cutoff mixing timestep precision langevin damping);
        prefer_flags!(device skin kernel thermo_every output plot trajectory trajectory_every last checkpoint);
        prefer_flags!(checkpoint_every rdf rdf_bins rdf_range rdf_types rdf_from shift tail);
        let flagged = self.pair.iter().map(|pair| two(&pair.types)).collect::<Result<Vec<_>>>()?;
        self.pair.extend(
            file.pair
                .into_iter()
                .filter(|pair| !two(&pair.types).is_ok_and(|types| flagged.contains(&types))),
        );
        Ok(Options { input: file.input, msd: self.msd | file.msd, resume: self.resume | file.resume, ..self })
    }

    /// The first setting that is given of those that decide a trajectory.
    pub fn physical(&self) -> Option<&'static str> {
        macro_rules! given {
            ($($name:ident)*) => { [$((stringify!($name), self.$name.is_some())),*] };
        }
        let switches = [
            ("pair", !self.pair.is_empty()),
            ("shift", self.shift == Some(true)),
            ("tail", self.tail == Some(true)),
        ];
        let values =
            given!(cells density temperature masses seed cutoff mixing timestep precision langevin damping);
        first_given(values.into_iter().chain(switches))
    }

    /// The files that are written, each with its flag.
    pub fn outputs(&self) -> Vec<(&str, &Path)> {
        let Options { output, plot, trajectory, last, checkpoint, rdf, .. } = self;
        let names = ["--output", "--plot", "--trajectory", "--final", "--checkpoint", "--rdf"];
        let paths = [output, plot, trajectory, last, checkpoint, rdf];
        names.into_iter().zip(paths).filter_map(|(name, path)| Some((name, path.as_deref()?))).collect()
    }

    /// Refuses a setting that would have no effect.
    pub fn check(&self) -> Result<()> {
        let shapes_rdf = self.rdf_bins.is_some()
            | self.rdf_range.is_some()
            | self.rdf_types.is_some()
            | self.rdf_from.is_some();
        let shapes_crystal = self.cells.is_some() | self.density.is_some();
        let (lacks_trajectory, lacks_checkpoint) = (self.trajectory.is_none(), self.checkpoint.is_none());
        let problems = [
            ("--damping needs --langevin", self.damping.is_some() && self.langevin.is_none()),
            ("--trajectory-every needs --trajectory", self.trajectory_every.is_some() && lacks_trajectory),
            ("--checkpoint-every needs --checkpoint", self.checkpoint_every.is_some() && lacks_checkpoint),
            ("--resume needs --checkpoint", self.resume && lacks_checkpoint),
            ("the settings of g(r) need --rdf", shapes_rdf && self.rdf.is_none()),
            (
                "--cells and --density make a crystal, and a file was given",
                shapes_crystal && self.input.is_some(),
            ),
        ];
        if let Some(problem) = first_given(problems) {
            bail!("{problem}");
        } else if [self.thermo_every, self.trajectory_every, self.checkpoint_every]
            .iter()
            .flatten()
            .any(|every| every.0 == 0)
        {
            bail!("an output's interval must be at least 1 step");
        }
        Ok(())
    }
}
