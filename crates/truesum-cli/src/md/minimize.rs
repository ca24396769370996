//! The nearest minimum of the energy.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use truesum_md::{Minimum, Thermo};

use super::matter::Matter;
use super::outputs::{check_last, write_last};
use super::sample::Sample;
use super::setup::{check_unchanged, is_checkpoint, resumed};
use crate::claim::Claim;
use crate::options::{Common, Steps};
use crate::paths::{check_output, extension};
use crate::present::{self, Bar};

#[derive(clap::Args)]
#[command(mut_arg("input", |input| input.help("A LAMMPS data file, an extended XYZ file or a checkpoint [default: a crystal]")))]
pub struct Minimize {
    /// Stop once no force is greater than this
    #[arg(long, value_name = "FORCE", default_value_t = Minimum::USUAL_TOLERANCE)]
    tolerance: f64,

    /// Give up after so many moves [default: 100000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<Steps>,

    /// Write the atoms at the minimum as a LAMMPS data file, or as extended XYZ
    #[arg(long = "final", value_name = "OUT.data")]
    last: Option<PathBuf>,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    matter: Matter,
}

impl Minimize {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let Minimize { tolerance, max_iterations, last, common, matter } = self;
        matter.check()?;
        for path in last.iter() {
            check_output(path, &[], &Vec::from_iter(matter.files()))?;
            check_last(path)?;
        }
        let _claim = last.as_deref().map(Claim::on).transpose()?;
        let settings = matter.speed(&common)?;
        let mut simulation = match matter.input.as_deref() {
            Some(path) if extension(path) == "toml" => {
                bail!("{} is a run file; minimize takes the atoms' own file, and flags", path.display())
            }
            Some(path) if is_checkpoint(path) => {
                check_unchanged(matter.physical())?;
                resumed(path, &settings)?.0
            }
            _ => Sample::of(&matter, None)?.simulate(&settings)?,
        };
        let (before, most) =
            (simulation.thermo()?.pe, max_iterations.map_or(Minimum::USUAL_ITERATIONS, |most| most.0));
        let outcome = simulation.minimize(tolerance, most, &mut Bar::new("iterations"));
        // A search that ran out of iterations can go on from this file.
        if let Some(path) =
            last.filter(|_| outcome.is_ok() || simulation.thermo().is_ok_and(|now| now.pe < before))
        {
            write_last(&path, &simulation)?;
            outcome.is_err().then(|| {
                present::warn(format_args!("{} has the atoms where the search stopped", path.display()))
            });
        }
        let Minimum { iterations, force, .. } = outcome?;
        let (Thermo { pe, .. }, atoms) = (simulation.thermo()?, simulation.atom_count());
        let record =
            json!({"atoms": atoms, "iterations": iterations, "force": force, "pe_before": before, "pe": pe});
        Ok(present::records(out, [record], common.json)?)
    }
}
