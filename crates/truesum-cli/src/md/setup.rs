//! From settings to a simulation, new or resumed.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use sha2::{Digest, Sha256};
use truesum_md::{Assumption, Checkpoint, Interaction, Langevin, LennardJones, Settings, Simulation, System};

use super::options::Options;
use super::pair::two;
use super::plan::Plan;
use crate::paths::{check_distinct, in_file, start_of};
use crate::present::warn;

/// Only a plain file is looked into, since a pipe can be read only once.
pub fn is_checkpoint(path: &Path) -> bool {
    path.is_file() && start_of(path).is_ok_and(|start| Checkpoint::is_one(&start))
}

fn read(options: &Options, path: &Path) -> Result<System> {
    let system = System::parse(&truesum_io::read_text(path)?).map_err(in_file(path))?;
    let flagged = options.pair.iter().map(|pair| two(&pair.types)).collect::<Result<Vec<_>>>()?;
    let kinds = system.species().len() as u32;
    let mut unlike = (1..=kinds).flat_map(|a| (a + 1..=kinds).map(move |b| [a, b]));
    let has_unlike = unlike.all(|types| flagged.contains(&types));
    let has_like = (1..=kinds).all(|kind| flagged.contains(&[kind, kind]));
    if system.potential().is_none() && kinds == 1 && !has_like {
        warn(format_args!(
            "{}: it has no coefficients, so it runs as Lennard-Jones with epsilon and sigma of 1; give --pair. \
             EAM and other potentials are not supported",
            path.display()
        ));
    }
    for assumption in system.assumptions() {
        let (advice, is_settled) = match assumption {
            Assumption::Cutoff => {
                ("give --cutoff, or write_data with `pair ij`", options.cutoff.is_some() || has_like)
            }
            Assumption::Mixing => (
                "give --mixing or --pair, or write_data with `pair ij`",
                options.mixing.is_some() || has_unlike,
            ),
            Assumption::PairStyle => ("make the remark `# lj/cut`", has_like && has_unlike),
            Assumption::Masses => ("give --masses", options.masses.is_some()),
            _ => ("convert it to units in which Boltzmann's constant is 1, and change its title", false),
        };
        if !is_settled {
            warn(format_args!("{}: {assumption}; {advice}", path.display()));
        }
    }
    Ok(system)
}

fn crystal(options: &Options) -> Result<System> {
    let cells = match options.cells.as_ref().map_or(&[20][..], |cells| &cells.0)[..] {
        [side] => [side; 3],
        [x, y, z] => [x, y, z],
        _ => bail!("--cells must be one number, or three"),
    };
    Ok(System::fcc(cells, options.density.unwrap_or(0.8442), 0.0, 0)?)
}

/// With any new masses, and then any new velocities.
fn adjusted(options: &Options, mut system: System) -> Result<System> {
    if let Some(masses) = &options.masses {
        let mut species = system.species().to_vec();
        if masses.0.len() != species.len() {
            bail!("there are {} types, and --masses gives {}", species.len(), masses.0.len());
        }
        species.iter_mut().zip(&masses.0).for_each(|(species, &mass)| species.mass = mass);
        system = System::new(system.bounds(), species, system.particles().to_vec())?;
    }
    Ok(match options.temperature.or(options.input.is_none().then_some(1.44)) {
        Some(temperature) => system.thermalized(temperature, options.seed.unwrap_or(0))?,
        None => system,
    })
}

fn potential(options: &Options, system: &System) -> Result<LennardJones> {
    let mut potential = LennardJones::default();
    potential.mixing = options.mixing.unwrap_or_default();
    potential.shift = options.shift.unwrap_or(system.potential().is_some_and(|given| given.shift));
    potential.tail = options.tail.unwrap_or(system.potential().is_some_and(|given| given.tail));
    for pair in &options.pair {
        let types = two(&pair.types)?;
        let in_file = system.potential().and_then(|given| given.pairs().find(|(other, _)| *other == types));
        let in_file = in_file
            .map(|(_, given)| given.cutoff)
            .filter(|_| !system.assumptions().contains(&Assumption::Cutoff));
        let cutoff =
            pair.cutoff.or(options.cutoff).or(in_file).unwrap_or(Interaction::USUAL_CUTOFF * pair.sigma);
        potential.add(types, Interaction { epsilon: pair.epsilon, sigma: pair.sigma, cutoff })?;
    }
    let unit = (system.species().len() == 1).then(|| LennardJones::unit(Interaction::USUAL_CUTOFF));
    for (types, interaction) in system.potential().or(unit.as_ref()).into_iter().flat_map(LennardJones::pairs)
    {
        if potential.pairs().all(|(given, _)| given != types) {
            potential.add(
                types,
                Interaction { cutoff: options.cutoff.unwrap_or(interaction.cutoff), ..interaction },
            )?;
        }
    }
    for kind in 1..=system.species().len() as u32 {
        potential
            .between(kind, kind)
            .map_err(|error| anyhow!("{error}; add --pair {kind},{kind}=EPSILON,SIGMA"))?;
    }
    Ok(potential)
}

fn fresh(options: &Options, mut settings: Settings) -> Result<(Simulation, Plan)> {
    settings.timestep = options.timestep.unwrap_or(settings.timestep);
    settings.precision = options.precision.unwrap_or(settings.precision);
    settings.thermostat = options.langevin.map(|temperature| {
        Langevin::new(temperature, options.damping, options.seed.unwrap_or(0), settings.timestep)
    });
    let system = options.input.as_deref().map_or_else(|| crystal(options), |path| read(options, path))?;
    let potential = potential(options, &system)?;
    let (simulation, mut plan) =
        (Simulation::new(&adjusted(options, system)?, &potential, &settings)?, Plan::default());
    if options.checkpoint.is_some() {
        plan.start = format!("{:x}", Sha256::digest(simulation.checkpoint()?.to_bytes()?));
    }
    plan.end = options.steps.map_or(1000, |steps| steps.0);
    Ok((simulation, plan))
}

fn resumed(path: &Path, settings: &Settings) -> Result<(Simulation, Plan)> {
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
    let Some(path) = options.input.as_deref().filter(|path| is_checkpoint(path)) else {
        let (simulation, plan) = fresh(options, settings.clone())?;
        return Ok(Start { simulation, plan, is_resumed: false });
    };
    if let Some(name) = options.physical() {
        bail!(
            "a checkpoint goes on as it was, so --{name} cannot be given; to change it, start from a --final data file"
        );
    }
    let (simulation, mut plan) = resumed(path, settings)?;
    let LennardJones { shift, tail, .. } = *simulation.potential();
    if (shift && options.shift == Some(false)) || (tail && options.tail == Some(false)) {
        warn("a checkpoint goes on as it was, so it keeps its shift and tail");
    }
    let (step, is_unfinished) = (simulation.step(), plan.end > simulation.step());
    match options.steps {
        _ if keeps_end && is_unfinished => {}
        _ if keeps_end => bail!(
            "{}: its run ended at step {step}; to go further, give --steps without --resume",
            path.display()
        ),
        Some(steps) => plan.end = step + steps.0,
        None if is_unfinished => {}
        None => bail!("{}: its run ended at step {step}; give --steps to go further", path.display()),
    }
    Ok(Start { simulation, plan, is_resumed: true })
}

impl Start {
    pub fn new(options: &Options, settings: Settings) -> Result<Start> {
        let existing =
            options.checkpoint.as_deref().filter(|path| path.metadata().is_ok_and(|found| found.len() > 0));
        let is_input =
            |path: &Path| options.input.as_deref().is_some_and(|input| check_distinct(input, path).is_err());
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
        let Start { plan, .. } = of_input(options, &settings, false)?;
        let (simulation, saved) = resumed(path, &settings)?;
        if saved.start != plan.start {
            bail!("{} is of a run with other atoms or settings, and is left as it is", path.display());
        } else if simulation.step() > plan.end {
            bail!("{} is at step {}, past this run's last, {}", path.display(), simulation.step(), plan.end);
        }
        Ok(Start { simulation, plan: Plan { end: plan.end, ..saved }, is_resumed: true })
    }
}
