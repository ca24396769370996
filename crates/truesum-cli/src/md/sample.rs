//! From flags and files to atoms and their potential.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use truesum_io::read_text;
use truesum_md::{Assumption, Eam, Interaction, Lattice, LennardJones, Settings, Simulation, System, Units};

use super::matter::Matter;
use super::pair::two;
use crate::paths::in_file;
use crate::present::warn;

/// The melt benchmark's crystal, and in physical units room temperature.
const USUAL_CELLS: u32 = 20;
const USUAL_DENSITY: f64 = 0.8442;
const REDUCED_TEMPERATURE: f64 = 1.44;
const ROOM_TEMPERATURE: f64 = 300.0;

enum Potential {
    LennardJones(LennardJones),
    Eam(Eam),
}

pub struct Sample {
    system: System,
    potential: Potential,
}

fn usual_units(matter: &Matter) -> Units {
    if matter.eam.is_empty() && matter.elements.is_empty() { Units::Lj } else { Units::Metal }
}

fn read(matter: &Matter, path: &Path) -> Result<System> {
    let text = read_text(path)?;
    let mut system = System::parse_in(&text, matter.units, usual_units(matter)).map_err(in_file(path))?;
    if matter.is_of_first_release && system.units() != Units::Lj {
        let (name, units) = (path.display(), system.units());
        warn(format_args!(
            "{name} is in {units} units, but runs in reduced ones; add units = \"{units}\" to the run file"
        ));
        system = System::parse_in(&text, Some(Units::Lj), Units::Lj).map_err(in_file(path))?;
    }
    let (flagged, kinds, is_metal) =
        (matter.flagged_pairs()?, system.species().len() as u32, !matter.eam.is_empty());
    let mut unlike = (1..=kinds).flat_map(|a| (a + 1..=kinds).map(move |b| [a, b]));
    let has_unlike = is_metal || unlike.all(|types| flagged.contains(&types));
    let has_like = is_metal || (1..=kinds).all(|kind| flagged.contains(&[kind, kind]));
    if system.potential().is_none() && kinds == 1 && !has_like && system.units() == Units::Lj {
        warn(format_args!(
            "{}: it has no coefficients, so it runs as Lennard-Jones with epsilon and sigma of 1; give --pair, or --eam",
            path.display()
        ));
    }
    for assumption in system.assumptions() {
        let (advice, is_settled) = match assumption {
            Assumption::Cutoff => {
                ("give --cutoff, or write_data with `pair ij`", matter.cutoff.is_some() || has_like)
            }
            Assumption::Mixing => (
                "give --mixing or --pair, or write_data with `pair ij`",
                matter.mixing.is_some() || has_unlike,
            ),
            Assumption::PairStyle => ("make the remark `# lj/cut`", has_like && has_unlike),
            Assumption::Masses => {
                ("give --masses", matter.masses.is_some() || usual_units(matter) != Units::Lj)
            }
            _ => ("give --units, if they are real or metal", matter.units.is_some()),
        };
        if !is_settled {
            warn(format_args!("{}: {assumption}; {advice}", path.display()));
        }
    }
    Ok(system)
}

fn crystal(matter: &Matter) -> Result<System> {
    let cells = match matter.cells.as_ref().map_or(&[USUAL_CELLS][..], |cells| &cells.0)[..] {
        [side] => [side; 3],
        [x, y, z] => [x, y, z],
        _ => bail!("--cells must be one number, or three"),
    };
    let lattice = matter.c_over_a.map(Lattice::Hcp).or(matter.crystal).unwrap_or(Lattice::Fcc);
    let units = matter.units.unwrap_or(usual_units(matter));
    let constant = match matter.lattice_constant {
        Some(constant) => constant,
        None if units == Units::Lj => lattice.constant_for(matter.density.unwrap_or(USUAL_DENSITY))?,
        None => bail!("a crystal in {units} units needs --lattice-constant, in Å"),
    };
    if units != Units::Lj && usual_units(matter) == Units::Lj && matter.masses.is_none() {
        bail!("a crystal in {units} units needs --element or --masses");
    }
    Ok(System::crystal(lattice, cells, constant)?.in_units(units))
}

fn with_masses(system: System, masses: &[f64]) -> Result<System> {
    let mut species = system.species().to_vec();
    if masses.len() != species.len() {
        bail!("there are {} types, and --masses gives {}", species.len(), masses.len());
    }
    species.iter_mut().zip(masses).for_each(|(species, &mass)| species.mass = mass);
    Ok(system.with_species(species)?)
}

fn eam(matter: &Matter, elements: &[&str]) -> Result<Eam> {
    let named = |path: &std::path::PathBuf| Ok((path.display().to_string(), read_text(path)?));
    let files = matter.eam.iter().map(named).collect::<Result<Vec<_>>>()?;
    let eam = Eam::parse_all(&Vec::from_iter(files.iter().map(|(name, text)| (&name[..], &text[..]))))?;
    Ok(if elements.is_empty() { eam } else { eam.with_elements(elements)? })
}

fn lennard_jones(matter: &Matter, system: &System) -> Result<LennardJones> {
    let mut potential = LennardJones::default();
    potential.mixing = matter.mixing.unwrap_or_default();
    potential.shift = matter.shift.unwrap_or(system.potential().is_some_and(|given| given.shift));
    potential.tail = matter.tail.unwrap_or(system.potential().is_some_and(|given| given.tail));
    for pair in &matter.pair {
        let types = two(&pair.types)?;
        let in_file = system.potential().and_then(|given| given.pairs().find(|(other, _)| *other == types));
        let in_file = in_file
            .map(|(_, given)| given.cutoff)
            .filter(|_| !system.assumptions().contains(&Assumption::Cutoff));
        let cutoff =
            pair.cutoff.or(matter.cutoff).or(in_file).unwrap_or(Interaction::USUAL_CUTOFF * pair.sigma);
        potential.add(types, Interaction { epsilon: pair.epsilon, sigma: pair.sigma, cutoff })?;
    }
    let unit = (system.species().len() == 1 && system.units() == Units::Lj)
        .then(|| LennardJones::unit(Interaction::USUAL_CUTOFF));
    for (types, interaction) in system.potential().or(unit.as_ref()).into_iter().flat_map(LennardJones::pairs)
    {
        if potential.pairs().all(|(given, _)| given != types) {
            potential.add(
                types,
                Interaction { cutoff: matter.cutoff.unwrap_or(interaction.cutoff), ..interaction },
            )?;
        }
    }
    for kind in 1..=system.species().len() as u32 {
        potential.between(kind, kind).map_err(|error| {
            anyhow!("{error}; add --pair {kind},{kind}=EPSILON,SIGMA, or for a metal, give --eam")
        })?;
    }
    Ok(potential)
}

impl Sample {
    /// A crystal in physical units starts at the `thermostat`'s temperature, unless it is given another.
    pub fn of(matter: &Matter, thermostat: Option<f64>) -> Result<Sample> {
        let words = matter.elements.iter().flat_map(|list| list.split([',', ' ']));
        let elements = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let eam = (!matter.eam.is_empty()).then(|| eam(matter, &elements)).transpose()?;
        let mut system =
            matter.input.as_deref().map_or_else(|| crystal(matter), |path| read(matter, path))?;
        if !elements.is_empty() && (eam.is_none() || matter.input.is_none()) {
            system = system.of_elements(&elements)?;
        }
        if let Some(eam) = &eam {
            eam.doubts(&system)?.iter().filter(|_| matter.masses.is_none()).for_each(warn);
            system = eam.fit(&system)?;
        }
        let potential = eam.map_or_else(
            || lennard_jones(matter, &system).map(Potential::LennardJones),
            |eam| Ok(Potential::Eam(eam)),
        )?;
        if let Some(masses) = &matter.masses {
            system = with_masses(system, &masses.0)?;
        }
        if matter.seed.is_some() && matter.input.is_some() && matter.temperature.or(thermostat).is_none() {
            warn(
                "--seed changes nothing here, since the atoms keep the file's velocities and there is no thermostat; to draw new ones, give --temperature",
            );
        }
        let usual = if system.units() == Units::Lj {
            REDUCED_TEMPERATURE
        } else {
            thermostat.unwrap_or(ROOM_TEMPERATURE)
        };
        if let Some(temperature) = matter.temperature.or(matter.input.is_none().then_some(usual)) {
            system = system.thermalized(temperature, matter.seed.unwrap_or(0))?;
        }
        Ok(Sample { system, potential })
    }

    pub fn units(&self) -> Units {
        self.system.units()
    }

    pub fn simulate(self, settings: &Settings) -> Result<Simulation> {
        Ok(match &self.potential {
            Potential::LennardJones(potential) => Simulation::new(&self.system, potential, settings)?,
            Potential::Eam(eam) => Simulation::with_eam(&self.system, eam, settings)?,
        })
    }
}
