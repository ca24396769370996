//! A data file's header, and its rows by section.

use truesum::{Result, refuse};

use crate::MOST_TYPES;
use crate::files::line::{Line, lines, reject, shortened};
use crate::limits::check_count;
use crate::system::AXES;

const SECTIONS: [&str; 6] =
    ["atoms", "velocities", "masses", "pair coeffs", "pairij coeffs", "atom type labels"];
/// What the header may count, but only as none.
const ABSENT: [&str; 8] =
    ["bonds", "angles", "dihedrals", "impropers", "ellipsoids", "lines", "triangles", "bodies"];
/// Types of bonded terms. They do no harm while there are no such terms.
const BONDED: [&str; 4] = ["bond", "angle", "dihedral", "improper"];

pub struct Section<'a> {
    name: String,
    pub heading: Line<'a>,
    /// The heading's comment.
    pub remark: &'a str,
    /// Each with its comment.
    pub rows: Vec<(Line<'a>, &'a str)>,
}

impl<'a> Section<'a> {
    /// The rows, if there are as many as the header says.
    pub fn counted(&self, expected: usize, unit: &str) -> Result<&[(Line<'a>, &'a str)]> {
        let (name, found) = (self.heading.text, self.rows.len());
        if found != expected {
            reject!(self.heading, "{name} has {found} rows, but the header has {expected} {unit}");
        }
        Ok(&self.rows)
    }
}

pub struct Outline<'a> {
    pub atoms: usize,
    pub kinds: usize,
    pub bounds: [[f64; 3]; 2],
    sections: Vec<Section<'a>>,
}

#[derive(Default)]
struct Header {
    atoms: Option<u64>,
    kinds: Option<u64>,
    bounds: [Option<[f64; 2]>; 3],
}

fn set<T: PartialEq>(place: &mut Option<T>, value: T, line: Line<'_>) -> Result<bool> {
    if place.as_ref().is_some_and(|before| *before != value) {
        reject!(line, "the header has already given this another value");
    }
    *place = Some(value);
    Ok(true)
}

impl Header {
    fn is_empty(&self) -> bool {
        self.atoms.or(self.kinds).is_none() && self.bounds == [None; 3]
    }

    /// Whether the line is one of a header's.
    fn read(&mut self, line: Line<'_>) -> Result<bool> {
        let lower = line.text.to_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let (values, keyword) =
            words.split_at(words.iter().take_while(|word| !word.starts_with(char::is_alphabetic)).count());
        let count = |word| line.whole::<u64>("a count", word);
        match (values, keyword) {
            ([atoms], ["atoms"]) => set(&mut self.atoms, count(atoms)?, line),
            ([kinds], ["atom", "types"]) => set(&mut self.kinds, count(kinds)?, line),
            (_, ["xlo", "xhi"]) => set(&mut self.bounds[0], line.reals(values)?, line),
            (_, ["ylo", "yhi"]) => set(&mut self.bounds[1], line.reals(values)?, line),
            (_, ["zlo", "zhi"]) => set(&mut self.bounds[2], line.reals(values)?, line),
            (_, ["xy", "xz", "yz"]) if line.reals(values)? == [0.0; 3] => Ok(true),
            (_, ["xy", "xz", "yz"] | ["avec" | "bvec" | "cvec"] | ["abc", "origin"]) => {
                Err(line.unsupported("a triclinic box is"))
            }
            ([number], [what]) if ABSENT.contains(what) && count(number)? > 0 => {
                Err(line.unsupported(format_args!("{what} are")))
            }
            ([_], [what]) => Ok(ABSENT.contains(what)),
            ([_], [what, "types"]) => Ok(BONDED.contains(what)),
            ([_], ["extra", _, "per", "atom"]) => Ok(true),
            _ => Ok(false),
        }
    }
}

/// The name of the section that a line starts, if it starts one.
fn heading(line: Line<'_>) -> Option<String> {
    if !line.text.chars().all(|c| c.is_ascii_alphabetic() || c.is_whitespace()) {
        return None;
    }
    Some(line.words().join(" ").to_lowercase())
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Result<Outline<'a>> {
        let (mut header, mut sections) = (Header::default(), Vec::<Section<'a>>::new());
        for (line, comment) in
            lines(text).map(Line::without_comment).filter(|(line, _)| !line.text.is_empty())
        {
            if let Some(name) = heading(line).filter(|_| !header.is_empty()) {
                let is_bonded = |word: &&str| {
                    name.starts_with(word) && (name.ends_with("coeffs") || name.ends_with("labels"))
                };
                if ABSENT.contains(&&name[..]) {
                    return Err(line.unsupported(format_args!("{name} are")));
                } else if !SECTIONS.contains(&&name[..])
                    && !BONDED.iter().chain(&["middlebond", "endbond"]).any(is_bonded)
                {
                    reject!(line, "{:?} is not a section of an atomic data file", shortened(line.text));
                } else if sections.iter().any(|section| section.name == name) {
                    reject!(line, "there are two {} sections", line.text);
                }
                sections.push(Section { name, heading: line, remark: comment, rows: Vec::new() });
            } else if let Some(section) = sections.last_mut() {
                section.rows.push((line, comment));
            } else if header.is_empty() && line.number == 1 {
                // LAMMPS skips the first line whatever it is, but people leave the title out.
                let is_repeated =
                    || lines(text).skip(1).take(50).any(|later| later.words().last() == line.words().last());
                let _ = !is_repeated() && header.read(line).is_ok();
            } else if !header.read(line)? && !header.is_empty() {
                reject!(line, "{:?} is not a line of a data file's header", shortened(line.text));
            }
        }

        let (Some(atoms), Some(kinds)) = (header.atoms, header.kinds) else {
            let lacking = if header.atoms.is_none() { "N atoms" } else { "N atom types" };
            refuse!(
                Invalid,
                "it is neither extended XYZ nor a LAMMPS data file, whose header has a line \"{lacking}\""
            );
        };
        if kinds > MOST_TYPES as u64 {
            refuse!(Invalid, "there are {kinds} types of atom, and the limit is {MOST_TYPES}");
        }
        let mut bounds = [[0.0; 3]; 2];
        for (axis, (name, ends)) in AXES.iter().zip(header.bounds).enumerate() {
            let Some(ends) = ends else { refuse!(Invalid, "the header has no line for {name}lo {name}hi") };
            [bounds[0][axis], bounds[1][axis]] = ends;
        }
        Ok(Outline { atoms: check_count(atoms.into())?, kinds: kinds as usize, bounds, sections })
    }

    /// The lines above its first section.
    pub fn opening(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        text.lines().take(self.sections.first().map_or(0, |section| section.heading.number))
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }
}
