//! LAMMPS data files of the atomic style.

mod outline;
mod remarks;

use std::collections::HashMap;
use std::io::{self, Write};

use outline::{Outline, Section};
use remarks::{MODIFIERS, PairStyle, TITLE, stated_units};
use truesum::{Result, refuse};

use super::line::{Line, reject, shortened};
use super::{Choose, Spaced};
use crate::system::AXES;
use crate::{Assumption, Interaction, LennardJones, Particle, Species, System, Units};

struct Types(Vec<Species>);

impl Types {
    /// A type by its number or its label.
    fn number(&self, line: Line<'_>, word: &str) -> Result<u32> {
        let labelled = self.0.iter().position(|species| species.name == word && word.parse::<f64>().is_err());
        let kind = labelled.map_or_else(|| line.whole("a type", word), |at| Ok(at as u32 + 1))?;
        if !(1..=self.0.len()).contains(&(kind as usize)) {
            reject!(line, "there is no type {kind}; the header has {} atom types", self.0.len());
        }
        Ok(kind)
    }

    /// Gives each type the value of its row, which is there once.
    fn fill(
        &mut self,
        section: &Section<'_>,
        set: impl Fn(&mut Species, Line<'_>, &str, &str) -> Result<()>,
    ) -> Result<()> {
        let mut is_given = vec![false; self.0.len()];
        for &(line, comment) in section.counted(self.0.len(), "atom types")? {
            let [kind, value] = line.words()[..] else {
                reject!(line, "this row must be a type and one value");
            };
            let at = self.number(line, kind)? as usize - 1;
            if std::mem::replace(&mut is_given[at], true) {
                reject!(line, "type {kind} is given twice");
            }
            set(&mut self.0[at], line, value, comment)?;
        }
        Ok(())
    }

    fn read(outline: &Outline<'_>) -> Result<Types> {
        let mut types = Types(vec![Species::new(1.0); outline.kinds]);
        if let Some(labels) = outline.section("atom type labels") {
            types.fill(labels, |species, _, label, _| {
                species.name = label.into();
                Ok(())
            })?;
        }
        if let Some(masses) = outline.section("masses") {
            types.fill(masses, |species, line, mass, comment| {
                // ASE, VMD and others name a type in a comment.
                if species.name.is_empty() && comment.len() <= 8 && comment.chars().all(char::is_alphanumeric)
                {
                    species.name = comment.into();
                }
                line.real(mass).map(|mass| species.mass = mass)
            })?;
        }
        Ok(types)
    }
}

fn check_style(atoms: &Section<'_>) -> Result<()> {
    match &atoms.remark.split_whitespace().next().unwrap_or_default().to_lowercase()[..] {
        "charge" | "dipole" => Err(atoms.heading.unsupported("charges are")),
        "full" => Err(atoms.heading.unsupported("the atom style full, with charges and bonds, is")),
        "bond" | "angle" | "molecular" | "template" => {
            Err(atoms.heading.unsupported("molecules and bonds are"))
        }
        style @ ("sphere" | "ellipsoid" | "line" | "tri" | "body" | "hybrid" | "spin") => {
            Err(atoms.heading.unsupported(format_args!("the atom style {style} is")))
        }
        _ => Ok(()),
    }
}

fn particle(line: Line<'_>, types: &Types) -> Result<Particle> {
    let words = line.words();
    match words.len() {
        5 | 8 => {}
        len @ (6 | 7 | 9 | 10) => {
            return Err(line.unsupported(format_args!(
                "this row has {len} values, not 5 or 8: charges, molecules and bonds are"
            )));
        }
        len => reject!(line, "an atom is id, type, x, y, z and any 3 image flags, not {len} values"),
    }
    let mut particle = Particle::new(
        line.whole("an id", words[0])?,
        types.number(line, words[1])?,
        line.reals(&words[2..5])?,
    );
    for (image, word) in particle.image.iter_mut().zip(&words[5..]) {
        *image = line.whole("an image flag", word)?;
    }
    Ok(particle)
}

fn add_velocities(section: &Section<'_>, particles: &mut [Particle]) -> Result<()> {
    let mut waiting: HashMap<_, _> =
        particles.iter().enumerate().map(|(at, particle)| (particle.id, at)).collect();
    for &(line, _) in section.counted(particles.len(), "atoms")? {
        let words = line.words();
        let id: u64 = line.whole("an id", words[0])?;
        let Some(at) = waiting.remove(&id) else {
            reject!(line, "atom {id} is not in Atoms, or has two velocities");
        };
        particles[at].velocity = line.reals(&words[1..])?;
    }
    Ok(())
}

fn potential(outline: &Outline<'_>, types: &Types) -> Result<(Option<LennardJones>, Vec<Assumption>)> {
    let (mut potential, mut lacks_cutoff, mut lacks_style) = (None, false, false);
    for (name, keys) in [("pair coeffs", 1), ("pairij coeffs", 2)] {
        let Some(section) = outline.section(name) else { continue };
        match PairStyle::of(section.remark) {
            PairStyle::LennardJones => {}
            PairStyle::Unknown => lacks_style = true,
            PairStyle::Other(style) => {
                reject!(
                    section.heading,
                    "the pair style is {}, and only lj/cut is supported",
                    shortened(style)
                )
            }
        }
        for &(line, _) in &section.rows {
            let words = line.words();
            let numbers = words.iter().skip(keys).map(|word| line.real(word)).collect::<Result<Vec<_>>>()?;
            let interaction = match numbers[..] {
                [epsilon, sigma] => Interaction { epsilon, sigma, cutoff: Interaction::USUAL_CUTOFF * sigma },
                [epsilon, sigma, cutoff] => Interaction { epsilon, sigma, cutoff },
                _ => reject!(line, "lj/cut's coefficients are epsilon, sigma and any cutoff"),
            };
            lacks_cutoff |= numbers.len() == 2;
            let pair = [types.number(line, words[0])?, types.number(line, words[keys - 1])?];
            potential
                .get_or_insert_with(LennardJones::default)
                .add(pair, interaction)
                .map_err(|error| line.error(error))?;
        }
    }
    let kinds = types.0.len();
    let is_mixed = potential.as_ref().is_some_and(|given| given.pairs().count() < kinds * (kinds + 1) / 2);
    let assumptions = [
        (lacks_cutoff, Assumption::Cutoff),
        (is_mixed, Assumption::Mixing),
        (lacks_style, Assumption::PairStyle),
    ];
    Ok((
        potential,
        assumptions.into_iter().filter_map(|(holds, assumption)| holds.then_some(assumption)).collect(),
    ))
}

pub fn parse(text: &str, choose: Choose<'_>) -> Result<System> {
    let outline = Outline::of(text)?;
    let Some(atoms) = outline.section("atoms") else { refuse!(Invalid, "it has no Atoms section") };
    check_style(atoms)?;
    let types = Types::read(&outline)?;
    let particles = atoms.rows.iter().map(|&(line, _)| particle(line, &types)).collect::<Result<_>>()?;
    atoms.counted(outline.atoms, "atoms")?;
    let (mut potential, mut assumptions) = potential(&outline, &types)?;
    let opening = || outline.opening(text);
    if let Some((potential, title)) = potential.as_mut().zip(opening().find(|line| line.contains(TITLE))) {
        [potential.shift, potential.tail] = MODIFIERS.map(|words| title.contains(words));
    }
    // ASE writes velocities in metal units, and does not say so.
    let is_by_ase =
        outline.section("velocities").is_some() && opening().any(|line| line.contains("written by ASE"));
    assumptions.extend(outline.section("masses").is_none().then_some(Assumption::Masses));
    let stated = opening().find_map(stated_units);
    let units = choose(stated.and_then(|name| name.parse().ok()))?;
    match stated.filter(|&name| name != units.to_string()) {
        Some(name) if units != Units::Lj => {
            refuse!(Invalid, "it says that it is in {name} units, and nothing is converted")
        }
        other => assumptions
            .extend((units == Units::Lj && (is_by_ase || other.is_some())).then_some(Assumption::Units)),
    }
    let mut system = System::new(outline.bounds, types.0, particles)?;
    outline
        .section("velocities")
        .map(|section| add_velocities(section, &mut system.particles))
        .transpose()?;
    Ok(System { potential, assumptions, ..System::new(system.bounds, system.species, system.particles)? }
        .in_units(units))
}

pub fn write(system: &System, out: &mut dyn Write) -> io::Result<()> {
    let System { bounds: [lower, upper], species, particles, .. } = system;
    let switches = system.potential.iter().flat_map(|potential| [potential.shift, potential.tail]);
    let modifiers: String =
        switches.zip(MODIFIERS).filter_map(|(is_on, words)| is_on.then_some(words)).collect();
    let units = if system.units == Units::Lj { String::new() } else { format!(", units = {}", system.units) };
    writeln!(out, "{TITLE}{modifiers}{units}\n\n{} atoms\n{} atom types\n", particles.len(), species.len())?;
    for (axis, name) in AXES.iter().enumerate() {
        writeln!(out, "{:?} {:?} {name}lo {name}hi", lower[axis], upper[axis])?;
    }
    writeln!(out, "\nMasses\n")?;
    for (kind, Species { mass, name }) in (1..).zip(species) {
        writeln!(out, "{kind} {mass:?}{}{name}", if name.is_empty() { "" } else { " # " })?;
    }
    if let Some(potential) = &system.potential {
        writeln!(out, "\nPairIJ Coeffs # lj/cut\n")?;
        let kinds = species.len() as u32;
        for (a, b) in (1..=kinds).flat_map(|a| (a..=kinds).map(move |b| (a, b))) {
            let Interaction { epsilon, sigma, cutoff } = potential.between(a, b).map_err(io::Error::other)?;
            writeln!(out, "{a} {b}{}", Spaced([epsilon, sigma, cutoff]))?;
        }
    }
    writeln!(out, "\nAtoms # atomic\n")?;
    for &Particle { id, kind, position, image, .. } in particles {
        writeln!(out, "{id} {kind}{}{}", Spaced(position), Spaced(image))?;
    }
    writeln!(out, "\nVelocities\n")?;
    particles.iter().try_for_each(|particle| writeln!(out, "{}{}", particle.id, Spaced(particle.velocity)))
}
