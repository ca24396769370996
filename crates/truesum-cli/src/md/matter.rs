//! The atoms and the forces between them, as flags and run files give them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use truesum_md::{Kernel, Lattice, Mixing, Settings, Units};

use super::pair::{Pair, pairs, two};
use crate::options::{Common, Numbers, first_given};
use crate::settings::{as_flag, beside, one_or_several};

#[derive(clap::Args, Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Matter {
    /// A LAMMPS data file, an extended XYZ file, a checkpoint, or a run file in TOML [default: a crystal]
    pub input: Option<PathBuf>,

    /// lj, real or metal, as in LAMMPS [default: the file's; else metal with --eam or --elements; else lj]
    #[arg(long, help_heading = "System")]
    #[serde(deserialize_with = "as_flag")]
    pub units: Option<Units>,

    /// Each type's chemical symbol, such as Cu,Ni [default: as the file's names or masses say]
    #[arg(
        long,
        visible_alias = "element",
        value_name = "X,X",
        value_delimiter = ',',
        help_heading = "System"
    )]
    #[serde(alias = "element", deserialize_with = "one_or_several")]
    pub elements: Vec<String>,

    /// A run file with only the first release's keys is in reduced units, as it was then, whatever its input says.
    #[arg(skip)]
    #[serde(skip)]
    pub is_of_first_release: bool,

    /// The crystal: fcc, the default, bcc or hcp
    #[arg(long, value_name = "KIND", help_heading = "System")]
    #[serde(deserialize_with = "as_flag")]
    pub crystal: Option<Lattice>,

    /// The crystal's lattice constant, in Å or in reduced units
    #[arg(long, value_name = "A", help_heading = "System")]
    pub lattice_constant: Option<f64>,

    /// For hcp [default: 1.633, the ideal ratio]
    #[arg(long, value_name = "RATIO", help_heading = "System")]
    pub c_over_a: Option<f64>,

    /// The crystal's cells along each edge, such as 20 or 10x10x40 [default: 20]
    #[arg(long, value_name = "N", help_heading = "System")]
    pub cells: Option<Numbers<u32>>,

    /// The crystal's density, in reduced units [default: 0.8442]
    #[arg(long, help_heading = "System")]
    pub density: Option<f64>,

    /// Draw new velocities at this temperature [default: a file keeps its own; a crystal has 1.44, or in physical units the thermostat's or 300]
    #[arg(long, value_name = "T", help_heading = "System")]
    pub temperature: Option<f64>,

    /// Each type's mass, in place of the file's
    #[arg(long, value_name = "M,M", help_heading = "System")]
    pub masses: Option<Numbers<f64>>,

    /// For new velocities, the thermostat and the barostat [default: 0]
    #[arg(long, help_heading = "System")]
    pub seed: Option<u64>,

    /// A metal's potential: one .eam.alloy or .eam.fs file, or an .eam file for each element
    #[arg(long, value_name = "FILE", help_heading = "Forces")]
    #[serde(deserialize_with = "one_or_several")]
    pub eam: Vec<PathBuf>,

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

    /// cpu, cuda[:N] or opencl[:N] [default: the fastest]
    #[arg(long, value_name = "DEVICE", help_heading = "Speed (no result changes)")]
    pub device: Option<String>,

    /// How far past the cutoff the lists reach [default: 0.3 of the least sigma, or 0.7 Å with --eam]
    #[arg(long, value_name = "R", help_heading = "Speed (no result changes)")]
    pub skin: Option<f64>,

    /// The CPU's kernel: 4xn, 2xnn or all-pairs [default: the fastest]
    #[arg(long, help_heading = "Speed (no result changes)")]
    #[serde(deserialize_with = "as_flag")]
    pub kernel: Option<Kernel>,
}

/// Settings by name, each with whether it is given.
macro_rules! given {
    ($options:expr, $($name:ident)*) => { [$((stringify!($name), $options.$name.is_some())),*] };
}
pub(super) use given;

/// Takes from a run file each of these settings that no flag gave.
macro_rules! prefer_flags {
    ($flags:expr, $file:expr, $($name:ident)*) => { $($flags.$name = $flags.$name.or($file.$name);)* };
}
pub(super) use prefer_flags;

impl Matter {
    /// These flags over the settings of the run file at `path`.
    pub fn over(mut self, mut file: Matter, path: &Path) -> Result<Matter> {
        file.input.iter_mut().chain(&mut file.eam).for_each(|named| *named = beside(path, named));
        // These two say the same thing, so a flag for either replaces both.
        if self.density.is_none() && self.lattice_constant.is_none() {
            (self.density, self.lattice_constant) = (file.density, file.lattice_constant);
        }
        prefer_flags!(self, file, units crystal c_over_a cells temperature masses seed cutoff mixing shift tail);
        prefer_flags!(self, file, device skin kernel);
        let flagged = self.flagged_pairs()?;
        let is_flagged = |pair: &Pair| two(&pair.types).is_ok_and(|types| flagged.contains(&types));
        self.pair.extend(file.pair.into_iter().filter(|pair| !is_flagged(pair)));
        let eam = if self.eam.is_empty() { file.eam } else { self.eam };
        let elements = if self.elements.is_empty() { file.elements } else { self.elements };
        Ok(Matter { input: file.input, eam, elements, ..self })
    }

    pub fn flagged_pairs(&self) -> Result<Vec<[u32; 2]>> {
        self.pair.iter().map(|pair| two(&pair.types)).collect()
    }

    /// The files that are read.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.input.iter().chain(&self.eam).cloned()
    }

    /// The settings that change only the speed.
    pub fn speed(&self, common: &Common) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.device = common.chosen_device(self.device.as_deref())?;
        (settings.skin, settings.kernel) = (self.skin, self.kernel);
        Ok(settings)
    }

    fn first_of_crystal(&self) -> Option<&'static str> {
        first_given(given!(self, cells density crystal lattice_constant c_over_a))
    }

    fn first_of_lennard_jones(&self) -> Option<&'static str> {
        let switches = [
            ("pair", !self.pair.is_empty()),
            ("shift", self.shift == Some(true)),
            ("tail", self.tail == Some(true)),
        ];
        first_given(given!(self, cutoff mixing).into_iter().chain(switches))
    }

    /// The first setting that is given of those that decide a trajectory.
    pub fn physical(&self) -> Option<&'static str> {
        let lists = [("eam", !self.eam.is_empty()), ("elements", !self.elements.is_empty())];
        let other = first_given(given!(self, units temperature masses seed).into_iter().chain(lists));
        self.first_of_crystal().or(other).or(self.first_of_lennard_jones())
    }

    /// Refuses a setting that would have no effect.
    pub fn check(&self) -> Result<()> {
        if let Some(name) = self.first_of_crystal().filter(|_| self.input.is_some()) {
            bail!("--{} is to make a crystal, and a file was given", name.replace('_', "-"));
        } else if let Some(name) = self.first_of_lennard_jones().filter(|_| !self.eam.is_empty()) {
            bail!("--{name} is for Lennard-Jones atoms, and --eam was given");
        } else if !self.eam.is_empty() && self.masses.as_ref().is_some_and(|masses| masses.0.contains(&1.0)) {
            bail!(
                "with --eam a mass of exactly 1 stands for the potential's own, so --masses cannot give it"
            );
        } else if self.density.is_some() && self.lattice_constant.is_some() {
            bail!("give --density or --lattice-constant, not both");
        } else if self.c_over_a.is_some() && !matches!(self.crystal, Some(Lattice::Hcp(_))) {
            bail!("--c-over-a needs --crystal hcp");
        }
        Ok(())
    }
}
