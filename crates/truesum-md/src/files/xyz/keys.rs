//! The second line of an extended XYZ frame.

use truesum::Result;

use crate::Units;
use crate::files::line::{Line, reject};

pub struct Keys<'a> {
    line: Line<'a>,
    pairs: Vec<(&'a str, &'a str)>,
}

/// The first column of each property.
#[derive(Default)]
pub struct Columns {
    pub len: usize,
    pub position: usize,
    pub species: Option<usize>,
    pub kind: Option<usize>,
    pub element: Option<usize>,
    pub id: Option<usize>,
    pub mass: Option<usize>,
    pub charge: Option<usize>,
    pub velocity: Option<usize>,
    pub momentum: Option<usize>,
    pub image: Option<usize>,
}

/// The value that a text starts with, which may be in quotes or brackets, and what follows it.
fn value(text: &str) -> (&str, &str) {
    let ends = [("\"", "\""), ("'", "'"), ("“", "”"), ("{", "}"), ("[[", "]]"), ("[", "]")];
    let enclosed = ends.iter().find_map(|(open, close)| text.strip_prefix(open)?.split_once(close));
    enclosed.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}

impl<'a> Keys<'a> {
    pub fn parse(line: Line<'a>) -> Keys<'a> {
        let (mut rest, mut pairs) = (line.text, Vec::new());
        while let Some((before, after)) = rest.split_once('=') {
            let (value, after) = value(after.trim_start());
            pairs.push((before.split_whitespace().last().unwrap_or_default(), value));
            rest = after;
        }
        Keys { line, pairs }
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.pairs.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    }

    fn words(&self, name: &str) -> Option<Vec<&'a str>> {
        let words = self.get(name)?.split(|c: char| c.is_whitespace() || ",[]".contains(c));
        Some(words.filter(|word| !word.is_empty()).collect())
    }

    /// Other programs use this key in ways of their own, which are passed over.
    pub fn units(&self) -> Option<Units> {
        self.get("units")?.parse().ok()
    }

    pub fn bounds(&self) -> Result<[[f64; 3]; 2]> {
        let line = self.line;
        let Some(lattice) = self.words("lattice") else {
            reject!(line, "it gives no box; extended XYZ has one here, as Lattice=\"10 0 0 0 10 0 0 0 10\"");
        };
        let lattice: [f64; 9] = line.reals(&lattice)?;
        let edges = [lattice[0], lattice[4], lattice[8]];
        // A right angle's cosine comes out near 6e-17.
        if (0..9).any(|at| at % 4 != 0 && lattice[at].abs() > 1e-14 * edges[at / 3].abs()) {
            return Err(line.unsupported("a triclinic or rotated box is"));
        } else if self
            .words("pbc")
            .is_some_and(|flags| flags.iter().any(|flag| !flag.starts_with(['T', 't', '1'])))
        {
            return Err(line.unsupported("a box with walls, as pbc gives, is"));
        }
        let lower: [f64; 3] = self.words("origin").map_or(Ok([0.0; 3]), |origin| line.reals(&origin))?;
        Ok([lower, [0, 1, 2].map(|axis| lower[axis] + edges[axis])])
    }

    pub fn columns(&self) -> Result<Columns> {
        let (line, mut columns, mut position) = (self.line, Columns::default(), None);
        let described = self.get("properties").unwrap_or("species:S:1:pos:R:3").to_lowercase();
        let fields: Vec<_> = described.split(':').collect();
        let (properties, []) = fields.as_chunks() else {
            reject!(line, "Properties must be a name, a type and a count for each, as species:S:1:pos:R:3");
        };
        for &[name, _, count] in properties {
            let count = usize::from(line.whole::<u16>("a count of columns", count)?);
            let (place, expected) = match name {
                "pos" | "position" | "positions" => (&mut position, 3),
                "velo" | "vel" | "velocity" | "velocities" => (&mut columns.velocity, 3),
                "momenta" | "momentum" => (&mut columns.momentum, 3),
                "image" | "images" => (&mut columns.image, 3),
                "species" | "element" => (&mut columns.species, 1),
                "type" | "types" => (&mut columns.kind, 1),
                "z" | "numbers" => (&mut columns.element, 1),
                "move_mask" => return Err(line.unsupported("fixed atoms, as move_mask gives, are")),
                "id" => (&mut columns.id, 1),
                "mass" | "masses" => (&mut columns.mass, 1),
                "charge" | "charges" | "initial_charges" => (&mut columns.charge, 1),
                _ => (&mut None, count),
            };
            if count != expected || place.replace(columns.len).is_some() {
                reject!(line, "Properties must have {name} once, with {expected} columns");
            }
            columns.len += count;
        }
        columns.position = position.ok_or_else(|| line.error("Properties has no pos"))?;
        Ok(columns)
    }
}
