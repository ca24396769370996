//! From settings to a simulation, new or resumed.

use std::path::Path;

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};
use truesum_md::{Checkpoint, LennardJones, Settings, Simulation};

use super::options::Options;
use super::plan::Plan;
use super::sample::Sample;
use crate::paths::{check_distinct, in_file, start_of};
use crate::present::warn;

/// Only a plain file is looked into, since a pipe can be read only once.
pub fn is_checkpoint(path: &Path) -> bool {
    path.is_file() && start_of(path).is_ok_and(|start| Checkpoint::is_one(&start))
}

fn fresh(options: &Options, speed: Settings) -> Result<(Simulation, Plan)> {
    let sample = Sample::of(&options.matter, options.ramp().map(|ramp| ramp.0))?;
    let settings = options.motion(sample.units(), speed);
    let (mut simulation, mut plan) = (sample.simulate(&settings)?, Plan::default());
    plan.end = options.steps.map_or(1000, |steps| steps.0);
    // A ramp's length is part of its physics, so it comes before the digest.
    simulation.plan_ramp(plan.end);
    if options.checkpoint.is_some() {
        plan.start = format!("{:x}", Sha256::digest(simulation.checkpoint()?.to_bytes()?));
    }
    Ok((simulation, plan))
}

/// Refuses a setting, if one is named, that would change a checkpoint's physics.
pub fn check_unchanged(setting: Option<&str>) -> Result<()> {
    match setting.map(|name| name.replace('_', "-")) {
        Some(name) => bail!(
            "a checkpoint goes on as it was, so --{name} cannot be given; to change it, start from a --final data file"
        ),
        None => Ok(()),
    }
}

pub fn resumed(path: &Path, settings: &Settings) -> Result<(Simulation, Plan)> {
    let bytes = std::fs::read(path).map_err(in_file(path))?;
    let checkpoint = Checkpoint::from_bytes(&bytes).map_err(in_file(path))?;
    let mut plan = Plan::of_note(&checkpoint.note).map_err(in_file(path))?;
    if plan.start.is_empty() {
        plan.start = format!("{:x}", Sha256::digest(&bytes));
    }
    Ok((Simulation::resume(checkpoint, settings)?, plan))
}

pub struct Start {
    pub simulation: Simulation,
    pub plan: Plan,
    pub is_resumed: bool,
}

/// The run that the input gives. From a checkpoint, `--steps` are further ones, unless they are to be resumed.
fn of_input(options: &Options, settings: &Settings, keeps_end: bool) -> Result<Start> {
    let Some(path) = options.matter.input.as_deref().filter(|path| is_checkpoint(path)) else {
        let (simulation, plan) = fresh(options, settings.clone())?;
        return Ok(Start { simulation, plan, is_resumed: false });
    };
    let (mut simulation, mut plan) = resumed(path, settings)?;
    let LennardJones { shift, tail, .. } = *simulation.potential();
    if (shift && options.matter.shift == Some(false)) || (tail && options.matter.tail == Some(false)) {
        warn("a checkpoint goes on as it was, so it keeps its shift and tail");
    }
    let (step, is_unfinished) = (simulation.step(), plan.end > simulation.step());
    match options.steps {
        Some(steps) if keeps_end && step + steps.0 < plan.end => warn(format_args!(
            "--resume goes on to step {}; to take only {} more, leave it out",
            plan.end, steps.0
        )),
        _ if keeps_end && is_unfinished => {}
        _ if keeps_end => bail!(
            "{}: its run ended at step {step}; to go further, give --steps without --resume",
            path.display()
        ),
        Some(steps) => plan.end = step + steps.0,
        None if is_unfinished => {}
        None => bail!("{}: its run ended at step {step}; give --steps to go further", path.display()),
    }
    simulation.plan_ramp(plan.end - step);
    Ok(Start { simulation, plan, is_resumed: true })
}

impl Start {
    pub fn new(options: &Options, settings: Settings) -> Result<Start> {
        let existing =
            options.checkpoint.as_deref().filter(|path| path.metadata().is_ok_and(|found| found.len() > 0));
        let is_input = |path: &Path| {
            options.matter.input.as_deref().is_some_and(|input| check_distinct(input, path).is_err())
        };
        let Some(path) = existing.filter(|path| !is_input(path)) else {
            if let Some(path) = options.checkpoint.as_ref().filter(|_| options.resume && existing.is_none()) {
                warn(format_args!("there is no {} to resume, so the run starts afresh", path.display()));
            }
            return of_input(options, &settings, options.resume && existing.is_some());
        };
        if !options.resume {
            bail!(
                "{} exists, and would be lost; add --resume to go on from it, or delete it",
                path.display()
            );
        }
        let Start { plan, simulation: asked, .. } = of_input(options, &settings, false)?;
        let units = asked.units();
        drop(asked);
        let (simulation, saved) = resumed(path, &settings)?;
        if simulation.units() != units {
            bail!(
                "{} is in {1} units, and this run in {units}; give --units {1}",
                path.display(),
                simulation.units()
            );
        } else if saved.start != plan.start
            && simulation.settings().ramp_to.is_some()
            && saved.end != plan.end
        {
            bail!(
                "{} is of a ramp that ends at step {}, which --steps cannot change",
                path.display(),
                saved.end
            );
        } else if saved.start != plan.start {
            bail!(
                "{} is of a run with other atoms or settings, or another potential, and is left as it is",
                path.display()
            );
        } else if simulation.step() > plan.end {
            bail!("{} is at step {}, past this run's last, {}", path.display(), simulation.step(), plan.end);
        }
        Ok(Start { simulation, plan: Plan { end: plan.end, ..saved }, is_resumed: true })
    }
}
