//! Systems as text.

mod data;
mod dump;
mod eam;
mod line;
mod xyz;

use std::io::{self, Write};

use truesum::{Result, refuse};

use crate::{System, Units};

/// Decides a file's units, given any that it states.
type Choose<'a> = &'a dyn Fn(Option<Units>) -> Result<Units>;

impl System {
    /// The extensions that the files it writes usually have.
    #[doc(hidden)]
    pub const EXTENSIONS: &[&str] = &["data", "txt", "xyz", "extxyz", "dump", "lammpstrj"];

    /// Reads a LAMMPS data file of the atomic style, or the last frame of an extended XYZ file.
    /// It is in the units that the file states, or else in reduced ones.
    pub fn parse(text: &str) -> Result<System> {
        System::parse_in(text, None, Units::Lj)
    }

    /// The same in the units that are `asked` for, or else that the file states, or else in the `usual` ones.
    pub fn parse_in(text: &str, asked: Option<Units>, usual: Units) -> Result<System> {
        let (text, choose) = (&*line::with_plain_ends(text), &|stated| Units::agreed(stated, asked, usual));
        let mut opening = line::lines(text).take(50).filter(|line| !line.text.is_empty());
        if text.contains('\0') {
            refuse!(Invalid, "it is not text; give a LAMMPS data file or an extended XYZ file, uncompressed");
        } else if opening.any(|line| line.text.starts_with("ITEM:")) {
            refuse!(
                Invalid,
                "it is a LAMMPS dump, which has no masses; give a data file or an extended XYZ file"
            );
        }
        if xyz::is_one(text) { xyz::parse(text, choose) } else { data::parse(text, choose) }
    }

    /// Writes a LAMMPS data file of the atomic style, with any [`potential`](Self::potential). Its units, shift
    /// and tail go in the title.
    pub fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        data::write(self, out)
    }

    /// Writes a frame if this is a trajectory's extension, and otherwise a data file.
    pub fn write_as(&self, extension: &str, step: u64, out: &mut dyn Write) -> io::Result<()> {
        match TrajectoryFormat::of_extension(extension) {
            Some(format) => format.write(self, step, out),
            None => self.write_data(out),
        }
    }
}

/// How the frames of a trajectory are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrajectoryFormat {
    /// Extended XYZ.
    Xyz,
    /// LAMMPS's text dump.
    Dump,
}

impl TrajectoryFormat {
    /// The format of a file with this extension.
    pub fn of_extension(extension: &str) -> Option<TrajectoryFormat> {
        match &extension.to_lowercase()[..] {
            "xyz" | "extxyz" => Some(TrajectoryFormat::Xyz),
            "dump" | "lammpstrj" => Some(TrajectoryFormat::Dump),
            _ => None,
        }
    }

    /// Writes one frame.
    pub fn write(self, system: &System, step: u64, out: &mut dyn Write) -> io::Result<()> {
        match self {
            TrajectoryFormat::Xyz => xyz::write(system, step, out),
            TrajectoryFormat::Dump => dump::write(system, step, out),
        }
    }

    /// The lines that a frame has before its atoms.
    #[doc(hidden)]
    pub fn header_lines(self) -> usize {
        match self {
            TrajectoryFormat::Xyz => 2,
            TrajectoryFormat::Dump => 9,
        }
    }

    /// The step of a frame that starts with these lines, if [`write`](Self::write) made it, of so many atoms.
    #[doc(hidden)]
    pub fn step_in(self, lines: &[String], atoms: usize) -> Option<u64> {
        let (count, step) = match (self, lines) {
            (TrajectoryFormat::Xyz, [count, keys, ..]) => (count, keys.rsplit_once(" step=")?.1),
            (TrajectoryFormat::Dump, [item, step, _, count, ..]) if item == "ITEM: TIMESTEP" => {
                (count, &step[..])
            }
            _ => return None,
        };
        step.parse().ok().filter(|_| count.parse() == Ok(atoms))
    }
}

/// Numbers with a space before each, as the shortest decimals that read back to the same bits.
struct Spaced<T>([T; 3]);

impl<T: std::fmt::Debug> std::fmt::Display for Spaced<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|value| write!(f, " {value:?}"))
    }
}
