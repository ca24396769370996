//! NetCDF's dimensions, by their names.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, bail};
use truesum::View;
use truesum_io::StoredArray;

use crate::coordinates::Grid;
use crate::options::Numbers;

/// Axes as they are typed: numbers, or names among which there may be numbers.
#[derive(Clone)]
pub struct Axes {
    words: Vec<String>,
    /// Names are among them once they have been found.
    pub numbers: Vec<isize>,
}

impl FromStr for Axes {
    type Err = String;

    fn from_str(text: &str) -> Result<Axes, String> {
        // Between numbers, an x is a comma.
        let is_name = |word: &str| {
            word.starts_with(char::is_alphabetic)
                || word.contains(|c: char| c.is_alphabetic() && !"xX".contains(c))
        };
        let words = text.split(',').map(|word| word.trim_matches([' ', '(', ')', '[', ']', '\'', '"']));
        if !words.clone().any(is_name) {
            return text.parse().map(|Numbers(numbers)| Axes { words: Vec::new(), numbers });
        }
        Ok(Axes {
            words: words.filter(|word| !word.is_empty()).map(String::from).collect(),
            numbers: Vec::new(),
        })
    }
}

impl Axes {
    pub fn has_names(&self) -> bool {
        !self.words.is_empty()
    }

    /// A name is spelt as the file has it, or is the only one that differs just in letter case.
    pub fn find_in(&mut self, array: &StoredArray, path: &Path) -> Result<()> {
        let (names, path) = (array.dimensions().unwrap_or_default(), path.display());
        for word in &self.words {
            let all = |is_it: &dyn Fn(&str) -> bool| {
                Vec::from_iter((0..names.len()).filter(|&axis| is_it(&names[axis])))
            };
            let exact = Some(all(&|name| name == word)).filter(|axes| !axes.is_empty());
            self.numbers.push(
                match exact.unwrap_or_else(|| all(&|name| name.to_lowercase() == word.to_lowercase()))[..] {
                    [only] => only as isize,
                    [] if let Ok(number) = word.parse() => number,
                    [] if names.is_empty() => {
                        bail!("{path}: its array's axes have no names, such as {word:?}; give their numbers")
                    }
                    [] => bail!("{path}: its array has no dimension {word:?}; it has {}", names.join(", ")),
                    [first, second, ..] => {
                        bail!("{path}: axes {first} and {second} are both {word:?}; give one's number")
                    }
                },
            );
        }
        Ok(())
    }
}

/// For a later file, whose axes are taken to be the first one's.
pub fn check_same(first: &[String], array: &StoredArray) -> Result<()> {
    match array.dimensions() {
        Some(own) if own == first => Ok(()),
        Some(own) => {
            bail!("its dimensions are {}, and the first file's are {}", own.join(", "), first.join(", "))
        }
        None => bail!("its array's axes have no names, and the first file's are {}", first.join(", ")),
    }
}

/// How another array lies beside the values.
#[derive(Default)]
pub struct Alignment {
    /// For each axis of the values, which of the other's it is. With none, the two pair by NumPy's rules.
    axes: Option<Vec<Option<usize>>>,
    /// The other's axes whose coordinates run the other way.
    reversed: Vec<usize>,
}

/// Why an array does not align with the values by name, in words that follow its own name.
pub enum Misfit {
    /// It has a dimension that they do not, and so may be meant to pair by position.
    Foreign(String),
    Length(String),
}

impl Alignment {
    /// Arrays align by name if both have names.
    pub fn of(other: &StoredArray, values: &StoredArray) -> Result<Alignment, Misfit> {
        let repeats = |names: &[String]| (0..names.len()).any(|axis| names[..axis].contains(&names[axis]));
        let both = other.dimensions().zip(values.dimensions());
        let Some((own, names)) = both.filter(|(own, names)| !repeats(own) && !repeats(names)) else {
            return Ok(Alignment::default());
        };
        if let Some(name) = own.iter().find(|name| !names.contains(name)) {
            return Err(Misfit::Foreign(format!(
                "has the dimension {name:?}, and the values have only {}",
                names.join(", ")
            )));
        }
        let axes = Vec::from_iter(names.iter().map(|name| own.iter().position(|own| own == name)));
        for ((axis, name), &wanted) in axes.iter().zip(names).zip(values.shape()) {
            // One element is the same all along an axis.
            if let Some(len) = axis.map(|axis| other.shape()[axis]).filter(|&len| len != wanted && len != 1) {
                return Err(Misfit::Length(format!(
                    "has {len} along {name:?}, and the values have {wanted}"
                )));
            }
        }
        Ok(Alignment { axes: Some(axes), reversed: Vec::new() })
    }

    /// Follows the coordinates too, where the other array is in a file of its own.
    pub fn by_coordinates(
        mut self,
        [other, values]: [&StoredArray; 2],
        [its_file, first]: [&Path; 2],
    ) -> Result<Alignment> {
        let mut grid = Grid::of(first, values);
        for axis in (0..other.shape().len()).filter(|_| self.axes.is_some() && its_file != first) {
            if grid.is_reversed_in(its_file, other, axis)? {
                self.reversed.push(axis);
            }
        }
        Ok(self)
    }

    /// The other array, or its mask, with the axes of the values. Those that it lacks have one element.
    pub fn apply<'a>(&self, view: View<'a>) -> Result<View<'a>> {
        let Some(axes) = &self.axes else { return Ok(view) };
        let view = self.reversed.iter().try_fold(view, |view, &axis| view.flip(axis))?;
        let added = axes.len() - view.shape().len();
        let mut unplaced = Vec::from_iter((0..axes.len()).map(|axis| axis.checked_sub(added)));
        let mut view = view.with_rank(axes.len());
        for (place, axis) in axes.iter().enumerate() {
            let at = unplaced.iter().position(|own| own == axis).expect("each axis has one place");
            unplaced.remove(at);
            view = view.move_axis(place + at, place)?;
        }
        Ok(view)
    }
}
