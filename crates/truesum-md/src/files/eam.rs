//! DYNAMO's tables of EAM potentials: `funcfl` (.eam), `setfl` (.eam.alloy), and Finnis and Sinclair's form of that (.eam.fs).

use truesum::{Result, refuse};

use super::line::{Line, lines, reject, shortened, with_plain_ends};
use crate::eam::{Eam, Element, LEAST_KNOTS, MOST_KNOTS, Tables};
use crate::{MOST_TYPES, Units, elements};

/// A Hartree times a Bohr radius in eV Å, rounded as `funcfl` has it.
const CHARGES_TO_ENERGY: f64 = 27.2 * 0.529;

/// The lines that are left, without their comments.
#[derive(Clone, Copy)]
struct Rest<'a, 'b>(&'b [Line<'a>]);

/// The knots and the steps, of the density and of the distance; and the cutoff.
struct Grid {
    knots: [usize; 2],
    steps: [f64; 2],
    cutoff: f64,
}

impl<'a> Rest<'a, '_> {
    fn line(&mut self, wanted: &str) -> Result<Line<'a>> {
        match self.0.split_off_first() {
            Some(line) => Ok(*line),
            None => refuse!(Invalid, "it is cut short: it ends before {wanted}"),
        }
    }

    fn grid(&mut self) -> Result<Grid> {
        let line = self.line("the sizes of its tables")?;
        let [densities, density_step, distances, distance_step, cutoff] = line.words()[..] else {
            reject!(line, "this must be the five numbers Nrho, drho, Nr, dr and the cutoff");
        };
        let knots = [line.whole("Nrho", densities)?, line.whole("Nr", distances)?];
        if knots.iter().any(|knots| !(LEAST_KNOTS + 1..MOST_KNOTS).contains(knots)) {
            reject!(line, "a table must have from {} to {MOST_KNOTS} values", LEAST_KNOTS + 1);
        }
        Ok(Grid { knots, steps: line.reals(&[density_step, distance_step])?, cutoff: line.real(cutoff)? })
    }

    /// An element's atomic number and mass.
    fn heading(&mut self, name: &str) -> Result<(usize, f64)> {
        let line = self.line(&format!("the tables of {name}"))?;
        match line.words()[..] {
            [number, mass] | [number, mass, _] | [number, mass, _, _] => {
                Ok((line.whole("an atomic number", number)?, line.real(mass)?))
            }
            _ => reject!(
                line,
                "the tables of {name} must start with its atomic number, mass, lattice constant and lattice"
            ),
        }
    }

    /// Each table starts on a new line.
    fn table(&mut self, len: usize, scale: f64, name: &str) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        while values.len() < len {
            let Some(line) = self.0.split_off_first() else {
                refuse!(Invalid, "it is cut short: {name} has {} of its {len} values", values.len());
            };
            for word in line.text.split_whitespace() {
                values.push(line.real(word)? * scale);
            }
            if values.len() > len {
                reject!(
                    line,
                    "{name} should end within this line, after {len} values; a line is missing or the sizes are wrong"
                );
            }
        }
        Ok(values)
    }

    fn end(self) -> Result<()> {
        match self.0.first() {
            Some(line) => {
                reject!(line, "more follows the last table; ADP, CD-EAM and the like are not supported")
            }
            None => Ok(()),
        }
    }
}

impl Grid {
    fn tables(&self, elements: Vec<Element>, pairs: Vec<Vec<f64>>) -> Tables {
        let Grid { knots, steps: [density_step, distance_step], cutoff } = *self;
        let most_density = (knots[0] - 1) as f64 * density_step;
        Tables { elements, pairs, density_step, distance_step, most_density, cutoff }
    }
}

/// `given` is the number of density functions that each element has.
fn setfl(mut rest: Rest<'_, '_>, names: &[&str], given: usize, to_ev: f64) -> Result<Tables> {
    let (grid, mut elements, mut pairs) = (rest.grid()?, Vec::new(), Vec::new());
    for &name in names {
        let (_, mass) = rest.heading(name)?;
        let embedding = rest.table(grid.knots[0], to_ev, &format!("the embedding energy of {name}"))?;
        let density = |_| rest.table(grid.knots[1], 1.0, &format!("the density of {name}"));
        elements.push(Element {
            name: name.into(),
            mass,
            embedding,
            densities: (0..given).map(density).collect::<Result<_>>()?,
        });
    }
    for (at, a) in names.iter().enumerate() {
        for b in &names[..=at] {
            pairs.push(rest.table(grid.knots[1], to_ev, &format!("the pair term of {a} and {b}"))?);
        }
    }
    rest.end().map(|()| grid.tables(elements, pairs))
}

/// Its one pair table holds the element's effective charge.
fn funcfl(mut rest: Rest<'_, '_>, to_ev: f64) -> Result<Tables> {
    let ((number, mass), grid) = (rest.heading("its element")?, rest.grid()?);
    let embedding = rest.table(grid.knots[0], to_ev, "the embedding energy")?;
    let charge = rest.table(grid.knots[1], to_ev.sqrt(), "the effective charge")?;
    let densities = vec![rest.table(grid.knots[1], 1.0, "the density")?];
    let name = elements::symbol(number).unwrap_or("X").into();
    rest.end().map(|()| grid.tables(vec![Element { name, mass, embedding, densities }], vec![charge]))
}

/// A table on other knots, by Lagrange's cubic through the four values around each.
fn resampled(values: &[f64], step: f64, (knots, new_step): (usize, f64)) -> Vec<f64> {
    let value = |knot: usize| {
        let place = knot as f64 * new_step / step;
        let at = (place as usize).clamp(1, values.len() - 3);
        let p = (place - at as f64).min(2.0);
        let weights = [-p * (p - 1.0) * (p - 2.0) / 6.0, (p * p - 1.0) * (p - 2.0) / 2.0];
        let more = [-p * (p + 1.0) * (p - 2.0) / 2.0, p * (p * p - 1.0) / 6.0];
        weights.iter().chain(&more).zip(&values[at - 1..]).map(|(weight, value)| weight * value).sum()
    };
    (0..knots).map(value).collect()
}

/// The alloy of some `funcfl` files, on the coarsest of their steps. As in LAMMPS, that drops the last knot, of one file too.
fn alloy(files: &[Tables]) -> Result<Tables> {
    let greatest = |of: &dyn Fn(&Tables) -> f64| files.iter().map(of).fold(0.0, f64::max);
    let (density_step, distance_step) =
        (greatest(&|file| file.density_step), greatest(&|file| file.distance_step));
    let most_density = greatest(&|file| file.most_density);
    let reach = greatest(&|file| (file.pairs[0].len() - 1) as f64 * file.distance_step);
    let [by_density, by_distance] = [(most_density, density_step), (reach, distance_step)]
        .map(|(end, step)| ((end / step + 0.5) as usize, step));
    if by_density.0.min(by_distance.0) < LEAST_KNOTS {
        refuse!(Invalid, "the steps of its tables must be positive");
    }
    let element = |file: &Tables| Element {
        embedding: resampled(&file.elements[0].embedding, file.density_step, by_density),
        densities: vec![resampled(&file.elements[0].densities[0], file.distance_step, by_distance)],
        ..file.elements[0].clone()
    };
    let charges =
        Vec::from_iter(files.iter().map(|file| resampled(&file.pairs[0], file.distance_step, by_distance)));
    let pair = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| CHARGES_TO_ENERGY * a * b).collect();
    let pairs = (0..files.len())
        .flat_map(|a| (0..=a).map(move |b| (a, b)))
        .map(|(a, b)| pair(&charges[a], &charges[b]));
    let (elements, cutoff) = (files.iter().map(element).collect(), greatest(&|file| file.cutoff));
    Ok(Tables { elements, pairs: pairs.collect(), density_step, distance_step, most_density, cutoff })
}

/// A number that is cut short is often still a number, and can be wrong by many powers of ten.
fn check_last_number(text: &str) -> Result<()> {
    let mut lengths = text.split_whitespace().rev().map(|word| word.trim_start_matches(['-', '+']).len());
    if text.ends_with(|last: char| last.is_ascii_digit() || last == '.') && lengths.next() < lengths.next() {
        refuse!(
            Invalid,
            "it seems to be cut short within its last number; if it is whole, end its last line"
        );
    }
    Ok(())
}

/// The word after `UNITS:` in the first line that is not blank.
fn units_of(text: &str) -> Option<&str> {
    let title = text.trim_start().split(['\n', '\r']).next()?;
    title.split_whitespace().skip_while(|&word| word != "UNITS:").nth(1)
}

/// A file's tables, and whether it is `funcfl`. The layout tells the format, whatever the file's name.
fn read(text: &str) -> Result<(Tables, bool)> {
    let text = with_plain_ends(text);
    check_last_number(&text)?;
    let all = Vec::from_iter(lines(&text));
    let to_ev = match units_of(&text) {
        None | Some("metal") => 1.0,
        Some("real") => 1.0 / Units::Real.electronvolt(),
        Some(other) => refuse!(Invalid, "its units are {}, and must be metal or real", shortened(other)),
    };
    let after = |comments: usize| {
        Vec::from_iter(
            all.iter()
                .skip(comments)
                .map(|line| line.without_comment().0)
                .filter(|line| !line.text.is_empty()),
        )
    };
    let is_grid = |line: Option<&Line<'_>>| line.is_some_and(|line| line.reals::<5>(&line.words()).is_ok());
    let (one, several) = (after(1), after(3));
    if is_grid(one.get(1)) && one[1].number <= 4 && Rest(&one).heading("").is_ok() {
        return Ok((funcfl(Rest(&one), to_ev)?, true));
    } else if !is_grid(several.get(1)) {
        refuse!(
            Invalid,
            "it is no EAM potential, whose line 3 (.eam) or 5 (.eam.alloy, .eam.fs) has the sizes of its tables"
        );
    }
    let (line, rest) = (several[0], Rest(&several[1..]));
    let words = line.words();
    let (count, names): (usize, _) = (line.whole("a count of elements", words[0])?, &words[1..]);
    if count != names.len() || !(1..=MOST_TYPES).contains(&count) {
        reject!(line, "this must be the number of elements, from 1 to {MOST_TYPES}, and then their names");
    }
    // In an alloy's file, the second element starts after one density.
    let (mut ahead, grid) = (Rest(&several[2..]), { rest }.grid()?);
    ahead.heading(names[0])?;
    let has_one = grid.knots.iter().all(|&len| ahead.table(len, 1.0, "").is_ok())
        && ahead.heading("").is_ok_and(|(number, mass)| number > 0 || mass >= 1.0);
    let tables = match setfl(rest, names, if has_one { 1 } else { count }, to_ev) {
        Err(error) if has_one => setfl(rest, names, count, to_ev).map_err(|_| error),
        tables => tables,
    };
    Ok((tables?, false))
}

impl Eam {
    /// Reads a potential in any of the formats of LAMMPS's `eam`, `eam/alloy` and `eam/fs`.
    pub fn parse(text: &str) -> Result<Eam> {
        Eam::parse_all(&[("the potential", text)])
    }

    /// The same for one file, or for the alloy of several that each have one element in the format of `eam`. Each text comes
    /// after the name that messages give it.
    pub fn parse_all(files: &[(&str, &str)]) -> Result<Eam> {
        let named = |name: &str, error: truesum::Error| truesum::Error::Invalid(format!("{name}: {error}"));
        if !(1..=MOST_TYPES).contains(&files.len())
            || files.iter().map(|(_, text)| text.len()).sum::<usize>() > 1 << 29
        {
            refuse!(Invalid, "a potential is from 1 to {MOST_TYPES} files, of at most 512 MiB");
        }
        let lacks_units = files.iter().any(|(_, text)| units_of(text).is_none());
        let whole = |tables: Result<Tables>| match tables.and_then(Eam::new) {
            Ok(eam) => Ok(Eam { lacks_units, ..eam }),
            Err(error) => Err(named(files[0].0, error)),
        };
        let mut parts = Vec::new();
        for &(name, text) in files {
            match read(text).map_err(|error| named(name, error))? {
                (tables, true) => parts.push(tables),
                (tables, false) if files.len() == 1 => return whole(Ok(tables)),
                _ => refuse!(
                    Invalid,
                    "{name}: only .eam files can be mixed, and this one has pair terms of its own"
                ),
            }
        }
        whole(alloy(&parts))
    }
}
