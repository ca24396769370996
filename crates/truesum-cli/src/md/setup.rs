//! From settings to a simulation, new or resumed.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use sha2::{Digest, Sha256};
use truesum_md::{Checkpoint, Interaction, Langevin, LennardJones, Settings, Simulation, System};

use super::options::{Options, two};
use super::plan::Plan;

/// In sigma, for a pair that is given none.
const USUAL_CUTOFF: f64 = 2.5;

fn in_file(path: &Path) -> impl Fn(truesum::Error) -> anyhow::Error {
    move |error| anyhow!("{}: {error}", path.display())
}

/// Only a plain file is looked into, since a pipe can be read only once.
pub fn is_checkpoint(path: &Path) -> bool {
    let mut start = [0; 8];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && Checkpoint::is_one(&start)
}

fn system(options: &Options) -> Result<System> {
    let seed = options.seed.unwrap_or(0);
    let (mut system, temperature) = match &options.input {
        Some(path) => {
            (System::parse(&truesum_io::read_text(path)?).map_err(in_file(path))?, options.temperature)
        }
        None => {
            let cells = match options.cells.as_ref().map_or(&[20][..], |cells| &cells.0)[..] {
                [side] => [side; 3],
                [x, y, z] => [x, y, z],
                _ => bail!("--cells must be one number, or three"),
            };
            (
                System::fcc(cells, options.density.unwrap_or(0.8442), 0.0, seed)?,
                options.temperature.or(Some(1.44)),
            )
        }
    };
    if let Some(masses) = &options.masses {
        let mut species = system.species().to_vec();
        if masses.0.len() != species.len() {
            bail!("there are {} types, and --masses gives {}", species.len(), masses.0.len());
        }
        species.iter_mut().zip(&masses.0).for_each(|(species, &mass)| species.mass = mass);
        system = System::new(system.bounds(), species, system.particles().to_vec())?
            .with_potential(system.potential().cloned());
    }
    Ok(match temperature {
        Some(temperature) => system.thermalized(temperature, seed)?,
        None => system,
    })
}

fn potential(options: &Options, system: &System) -> Result<LennardJones> {
    let mut potential = LennardJones::default();
    (potential.mixing, potential.shift, potential.tail) =
        (options.mixing.unwrap_or_default(), options.shift, options.tail);
    for pair in &options.pair {
        let cutoff = pair.cutoff.or(options.cutoff).unwrap_or(USUAL_CUTOFF * pair.sigma);
        potential.add(two(&pair.types)?, Interaction { epsilon: pair.epsilon, sigma: pair.sigma, cutoff })?;
    }
    let unit = (system.species().len() == 1).then(|| LennardJones::unit(USUAL_CUTOFF));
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
    settings.thermostat = options.langevin.map(|temperature| Langevin {
        temperature,
        damping: options.damping.unwrap_or(100.0 * settings.timestep),
        seed: options.seed.unwrap_or(0),
    });
    let system = system(options)?;
    let (simulation, mut plan) =
        (Simulation::new(&system, &potential(options, &system)?, &settings)?, Plan::default());
    if options.checkpoint.is_some() {
        plan.start = format!("{:x}", Sha256::digest(simulation.checkpoint()?.to_bytes()?));
    }
    plan.end = options.steps.map_or(1000, |steps| steps.0);
    Ok((simulation, plan))
}

fn resumed(path: &Path, settings: &Settings) -> Result<(Simulation, Plan)> {
    let bytes = std::fs::read(path).map_err(|error| truesum_io::Cause::from(error).at(path))?;
    let checkpoint = Checkpoint::from_bytes(&bytes).map_err(in_file(path))?;
    let plan = Plan::of_note(&checkpoint.note).map_err(|error| anyhow!("{}: {error}", path.display()))?;
    Ok((Simulation::resume(checkpoint, settings)?, plan))
}

pub struct Start {
    pub simulation: Simulation,
    pub plan: Plan,
    pub is_resumed: bool,
}

impl Start {
    pub fn new(options: &Options, settings: Settings, wants_resuming: bool) -> Result<Start> {
        if let Some(path) = options.input.as_deref().filter(|path| is_checkpoint(path)) {
            if let Some(name) = options.physical() {
                bail!(
                    "a checkpoint goes on as it was, so --{name} cannot be given; to change it, start from a --final data file"
                );
            } else if wants_resuming {
                bail!("--resume is for the command that started a run; a checkpoint goes on without it");
            }
            let (simulation, mut plan) = resumed(path, &settings)?;
            match options.steps {
                Some(steps) => plan.end = simulation.step() + steps.0,
                None if plan.end > simulation.step() => {}
                None => bail!(
                    "{}: its run ended at step {}; give --steps to go further",
                    path.display(),
                    simulation.step()
                ),
            }
            return Ok(Start { simulation, plan, is_resumed: true });
        }
        let (simulation, plan) = fresh(options, settings.clone())?;
        match options.checkpoint.as_deref() {
            None if wants_resuming => bail!("--resume needs --checkpoint"),
            Some(path) if wants_resuming && path.exists() => {
                drop(simulation);
                let (simulation, saved) = resumed(path, &settings)?;
                if saved.start != plan.start {
                    bail!(
                        "{} is of a run with other atoms or settings, and is left as it is",
                        path.display()
                    );
                } else if simulation.step() > plan.end {
                    bail!(
                        "{} is at step {}, past this run's {} steps",
                        path.display(),
                        simulation.step(),
                        plan.end
                    );
                }
                Ok(Start { simulation, plan: Plan { end: plan.end, ..saved }, is_resumed: true })
            }
            _ => Ok(Start { simulation, plan, is_resumed: false }),
        }
    }
}
