//! The settings of a run, which flags and run files give under the same names.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail};
use serde::Deserialize;
use truesum_md::{Barostat, Bussi, Langevin, Precision, Settings, Units};

use super::matter::{Matter, given, prefer_flags};
use crate::options::{Numbers, Steps, first_given};
use crate::settings::{self, as_flag, beside};

#[derive(clap::Args, Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The steps to take [default: 1000, or from a checkpoint what its run had left]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "as_flag")]
    pub steps: Option<Steps>,

    /// If --checkpoint's file exists, go on from it to the same last step
    #[arg(long)]
    pub resume: bool,

    #[command(flatten)]
    #[serde(skip)]
    pub matter: Matter,

    /// In physical units, it is 1 fs unless it is given [default: 0.005]
    #[arg(long, value_name = "DT", help_heading = "Motion")]
    pub timestep: Option<f64>,

    /// The arithmetic of pairs: double, the default, or mixed
    #[arg(long, help_heading = "Motion")]
    #[serde(deserialize_with = "as_flag")]
    pub precision: Option<Precision>,

    /// Hold this temperature by Bussi's rescaling, or ramp between two, such as 300:1400 [default: conserve the energy]
    #[arg(long, value_name = "T[:T]", help_heading = "Motion")]
    #[serde(deserialize_with = "as_flag")]
    pub bussi: Option<Ramp>,

    /// The same with a Langevin bath
    #[arg(long, value_name = "T[:T]", help_heading = "Motion")]
    #[serde(deserialize_with = "as_flag")]
    pub langevin: Option<Ramp>,

    /// The thermostat's damping time [default: 100 timesteps]
    #[arg(long, value_name = "TIME", help_heading = "Motion")]
    pub damping: Option<f64>,

    /// Hold this pressure, under either thermostat [default: keep the box]
    #[arg(long, value_name = "P", allow_hyphen_values = true, help_heading = "Motion")]
    pub pressure: Option<f64>,

    /// The barostat's damping time [default: 100 timesteps]
    #[arg(long, value_name = "TIME", help_heading = "Motion")]
    pub pressure_damping: Option<f64>,

    /// Let each edge of the box follow the pressure along its own axis
    #[arg(long, help_heading = "Motion")]
    pub anisotropic: bool,

    /// The steps between rows of the table [default: 100]
    #[arg(long, value_name = "N", help_heading = "Output")]
    #[serde(deserialize_with = "as_flag")]
    pub thermo_every: Option<Steps>,

    /// Add the mean squared displacement about the centre of mass to the table
    #[arg(long, help_heading = "Output")]
    pub msd: bool,

    /// Add it for each type too, as msd_1, msd_2 and so on
    #[arg(long, help_heading = "Output")]
    pub msd_by_type: bool,

    /// Also write the table here
    #[arg(short, long, value_name = "OUT.csv", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Plot the table
    #[arg(long, value_name = "OUT.svg|png", help_heading = "Output")]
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

    /// Write g(r), averaged over the table's steps, as .csv, .svg or .png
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

/// A temperature, and any that it moves to over the run.
#[derive(Clone, Copy)]
pub struct Ramp(pub f64, pub Option<f64>);

/// A comma could be a decimal mark, so it separates the two only in a run file's list.
impl FromStr for Ramp {
    type Err = String;

    fn from_str(text: &str) -> Result<Ramp, String> {
        let (ends, mark) = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .map_or((text, ':'), |ends| (ends, ','));
        let number = |word: &str| {
            word.trim()
                .parse()
                .map_err(|_| format!("{text:?} is neither a temperature nor a ramp, such as 300:1400"))
        };
        match ends.split_once(mark) {
            Some((first, last)) => Ok(Ramp(number(first)?, Some(number(last)?))),
            None => Ok(Ramp(number(ends)?, None)),
        }
    }
}

impl Options {
    /// These flags over a run file's settings.
    pub fn over_file(mut self, path: &Path) -> Result<Options> {
        let (matter, mut file): (Matter, Options) = settings::read_in_two(path, &["pairs", "element"])?;
        let Options { output, plot, trajectory, last, checkpoint, rdf, .. } = &mut file;
        for named in [output, plot, trajectory, last, checkpoint, rdf].into_iter().flatten() {
            *named = beside(path, named);
        }
        // A flag for either thermostat replaces the file's.
        if self.langevin.is_none() && self.bussi.is_none() {
            (self.langevin, self.bussi) = (file.langevin, file.bussi);
        }
        prefer_flags!(self, file, steps timestep precision damping pressure pressure_damping);
        prefer_flags!(self, file, thermo_every output plot trajectory trajectory_every last checkpoint);
        prefer_flags!(self, file, checkpoint_every rdf rdf_bins rdf_range rdf_types rdf_from);
        let mut matter = self.matter.over(matter, path)?;
        let has_new_motion = self.bussi.is_some() || self.pressure.is_some();
        matter.is_of_first_release =
            matter.units.is_none() && matter.eam.is_empty() && matter.elements.is_empty() && !has_new_motion;
        Ok(Options {
            matter,
            anisotropic: self.anisotropic | file.anisotropic,
            msd: self.msd | file.msd,
            msd_by_type: self.msd_by_type | file.msd_by_type,
            resume: self.resume | file.resume,
            ..self
        })
    }

    /// The first setting that is given of those that decide a trajectory.
    pub fn physical(&self) -> Option<&'static str> {
        self.matter
            .physical()
            .or(first_given(given!(self, timestep precision langevin bussi damping pressure)))
    }

    /// Either thermostat's temperatures.
    pub fn ramp(&self) -> Option<Ramp> {
        self.langevin.or(self.bussi)
    }

    /// The settings that decide how atoms in these units move, added to those of speed.
    pub fn motion(&self, units: Units, mut settings: Settings) -> Settings {
        let (timestep, seed) = (self.timestep.unwrap_or(units.timestep()), self.matter.seed.unwrap_or(0));
        (settings.timestep, settings.precision) = (timestep, self.precision.unwrap_or_default());
        settings.thermostat =
            self.langevin.map(|Ramp(first, _)| Langevin::new(first, self.damping, seed, timestep));
        settings.bussi = self.bussi.map(|Ramp(first, _)| Bussi::new(first, self.damping, seed, timestep));
        settings.ramp_to = self.ramp().and_then(|Ramp(_, last)| last);
        settings.barostat =
            self.pressure.map(|pressure| Barostat::new(pressure, self.pressure_damping, timestep));
        settings.barostat.iter_mut().for_each(|barostat| barostat.is_anisotropic = self.anisotropic);
        settings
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
        let shapes_barostat = self.pressure_damping.is_some() | self.anisotropic;
        let (lacks_trajectory, lacks_checkpoint) = (self.trajectory.is_none(), self.checkpoint.is_none());
        let problems = [
            ("--damping needs --langevin or --bussi", self.damping.is_some() && self.ramp().is_none()),
            ("give --langevin or --bussi, not both", self.langevin.is_some() && self.bussi.is_some()),
            ("--pressure needs --bussi or --langevin", self.pressure.is_some() && self.ramp().is_none()),
            ("the settings of the barostat need --pressure", shapes_barostat && self.pressure.is_none()),
            ("--trajectory-every needs --trajectory", self.trajectory_every.is_some() && lacks_trajectory),
            ("--checkpoint-every needs --checkpoint", self.checkpoint_every.is_some() && lacks_checkpoint),
            ("--resume needs --checkpoint", self.resume && lacks_checkpoint),
            ("the settings of g(r) need --rdf", shapes_rdf && self.rdf.is_none()),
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
        self.matter.check()
    }
}
