//! Extended XYZ: a count, a line of keys and values, and a row for each atom.

mod keys;

use std::collections::BTreeSet;
use std::io::{self, Write};

use keys::{Columns, Keys};
use truesum::{Result, refuse};

use super::line::{Line, lines, reject, shortened};
use super::{Choose, Spaced};
use crate::limits::check_count;
use crate::{Assumption, MOST_TYPES, Particle, Species, System, Units, elements};

fn is_count(line: &Line<'_>) -> bool {
    !line.text.is_empty() && line.text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a count alone comes before anything like a data file's header.
pub fn is_one(text: &str) -> bool {
    let is_header = |line: &Line<'_>| line.without_comment().0.text.to_lowercase().ends_with(" atom types");
    let opening = || lines(text).filter(|line| !line.text.is_empty()).take(20);
    opening().any(|line| is_count(&line)) && !opening().any(|line| is_header(&line))
}

/// The line of keys and the rows of the last frame.
fn last_frame(text: &str) -> Result<(Line<'_>, Vec<Line<'_>>)> {
    let (mut rest, mut frame) = (lines(text).skip_while(|line| !is_count(line)), None);
    while let Some(first) = rest.find(|line| !line.text.is_empty() && !line.text.starts_with('#')) {
        if !is_count(&first) {
            reject!(
                first,
                "a frame's count of atoms should be here; the last frame has more rows than its count"
            );
        }
        let atoms = check_count(first.whole("a count", first.text)?).map_err(|error| first.error(error))?;
        let mut filled = rest.by_ref().filter(|line| !line.text.is_empty());
        let keys = filled.next().unwrap_or(first);
        let rows: Vec<_> = filled
            .filter(|line| !line.text.starts_with('#'))
            .take(atoms)
            .map(|line| line.without_comment().0)
            .collect();
        if rows.len() < atoms {
            Keys::parse(keys).bounds()?;
            reject!(first, "the frame has {} rows, and should have {atoms}", rows.len());
        }
        frame = Some((keys, rows));
    }
    frame.map_or_else(|| refuse!(Invalid, "it has no frame"), Ok)
}

/// A row's species, or else the symbol of its atomic number.
fn name_in<'a>(words: &[&'a str], columns: &Columns) -> &'a str {
    let word = |column: Option<usize>| words.get(column?).copied();
    let symbol = || elements::symbol(word(columns.element)?.parse().ok()?);
    word(columns.species).or_else(symbol).or(word(columns.element)).unwrap_or_default()
}

/// ASE writes momenta, and leaves the masses out where they are the elements' own. Its X is an atom of none.
fn mass_in(row: Line<'_>, words: &[&str], columns: &Columns) -> Result<f64> {
    match (columns.mass, columns.momentum, name_in(words, columns)) {
        (Some(at), ..) => row.real(words[at]),
        (_, None, _) | (.., "X") => Ok(1.0),
        (.., name) => elements::mass(name).ok_or_else(|| {
            row.error(format_args!(
                "it has momenta and no masses, and {:?} is no element whose mass is known; add a column of masses",
                shortened(name)
            ))
        }),
    }
}

/// The species that name the types, in alphabetical order so that the order of the rows does not matter. There
/// are none where the types are numbered.
fn names<'a>(rows: &[Line<'a>], columns: &Columns) -> Vec<&'a str> {
    let rows = rows.iter().filter(|_| columns.kind.is_none());
    let names: BTreeSet<_> = rows.map(|row| name_in(&row.words(), columns)).collect();
    let are_numbers = names.iter().all(|name| name.parse::<u32>().is_ok_and(|kind| kind > 0));
    if are_numbers { Vec::new() } else { names.into_iter().collect() }
}

pub fn parse(text: &str, choose: Choose<'_>) -> Result<System> {
    let (line, rows) = last_frame(text)?;
    let keys = Keys::parse(line);
    let (bounds, columns, units) = (keys.bounds()?, keys.columns()?, choose(keys.units())?);
    let (names, mut species, mut particles) =
        (names(&rows, &columns), Vec::<Option<Species>>::new(), Vec::new());
    for (number, row) in (1..).zip(rows) {
        let words = row.words();
        if words.len() != columns.len {
            reject!(row, "it has {} values, and Properties describes {}", words.len(), columns.len);
        } else if columns
            .charge
            .map(|at| row.real(words[at]))
            .transpose()?
            .is_some_and(|charge| charge != 0.0)
        {
            return Err(row.unsupported("charges are"));
        }
        let name = name_in(&words, &columns);
        let kind = match (names.binary_search(&name), columns.kind.or(columns.species).or(columns.element)) {
            (Ok(at), _) => at + 1,
            (_, Some(at)) => row.whole("a type", words[at])?,
            (_, None) => 1,
        };
        if !(1..=MOST_TYPES).contains(&kind) {
            reject!(row, "its type is {kind}, and types are from 1 to {MOST_TYPES}");
        }
        let mass = mass_in(row, &words, &columns)?;
        let name = if name.parse::<u32>().is_ok() { "" } else { name };
        species.resize(species.len().max(kind), None);
        let known = species[kind - 1].get_or_insert_with(|| Species { mass, name: name.into() });
        if known.mass != mass || known.name != name {
            reject!(row, "its mass or species differs from that of another atom of type {kind}");
        }

        let triple = |at: usize| row.reals::<3>(&words[at..at + 3]);
        let id = columns.id.map_or(Ok(number), |at| row.whole("an id", words[at]))?;
        let mut particle = Particle::new(id, kind as u32, triple(columns.position)?);
        let by_momentum = columns
            .momentum
            .map(triple)
            .transpose()?
            .map(|momentum| momentum.map(|part| part / mass / units.ase_velocity()));
        particle.velocity = columns.velocity.map(triple).transpose()?.or(by_momentum).unwrap_or_default();
        // ASE keeps the column that it read, beside the one that it changed. It writes eight decimals.
        let differs = |(a, b): (f64, f64)| {
            (a - b).abs() > (1e-6 + 1e-8 / mass / units.ase_velocity()) * (1.0 + a.abs())
        };
        if by_momentum.is_some_and(|other| particle.velocity.into_iter().zip(other).any(differs)) {
            reject!(row, "its velocity and its momentum disagree; remove one of those columns");
        }
        for (image, at) in particle.image.iter_mut().zip(columns.image.into_iter().flat_map(|at| at..at + 3))
        {
            *image = row.whole("an image flag", words[at])?;
        }
        particles.push(particle);
    }
    let species = species.into_iter().map(|species| species.unwrap_or(Species::new(1.0))).collect();
    let assumptions =
        Vec::from_iter(columns.mass.or(columns.momentum).is_none().then_some(Assumption::Masses));
    Ok(System { assumptions, ..System::new(bounds, species, particles)? }.in_units(units))
}

pub fn write(system: &System, step: u64, out: &mut dyn Write) -> io::Result<()> {
    // Viewers and ASE want chemical symbols, so unless every type is named by one, type n is element n.
    let mut symbols: Vec<_> = system.species.iter().map(|species| &species.name[..]).collect();
    if !symbols.iter().all(|name| elements::mass(name).is_some()) {
        symbols = (1..=MOST_TYPES).filter_map(elements::symbol).collect();
    }
    let ([x, y, z], [left, front, bottom]) = (system.edges(), system.bounds[0]);
    writeln!(out, "{}", system.particles.len())?;
    write!(out, "Lattice=\"{x:?} 0 0 0 {y:?} 0 0 0 {z:?}\" Origin=\"{left:?} {front:?} {bottom:?}\" ")?;
    // ASE knows only momenta, and a velocity divided out of one would not keep its bits.
    write!(out, "Properties=species:S:1:pos:R:3:velo:R:3:image:I:3:masses:R:1:type:I:1:id:I:1:momenta:R:3 ")?;
    let units = if system.units == Units::Lj { String::new() } else { format!(" units={}", system.units) };
    writeln!(out, "pbc=\"T T T\"{units} step={step}")?;
    system.particles.iter().try_for_each(|&Particle { id, kind, position, velocity, image }| {
        let (symbol, mass) = (symbols[kind as usize - 1], system.species[kind as usize - 1].mass);
        writeln!(
            out,
            "{symbol}{}{}{} {mass:?} {kind} {id}{}",
            Spaced(position),
            Spaced(velocity),
            Spaced(image),
            Spaced(velocity.map(|speed| mass * speed * system.units.ase_velocity()))
        )
    })
}
