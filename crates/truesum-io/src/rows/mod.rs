//! The rows of a table of any length, as keys and numbers.

mod blocks;
mod fields;
mod head;
pub(crate) mod parquet;
mod parser;
mod record;
pub(crate) mod text;

use std::sync::{Mutex, PoisonError};

use truesum::workload::Decimal;

use crate::table::is_headed;
use crate::{Cause, reject};

/// Stands between the cells of a key. No UTF-8 has it.
pub const KEY_SEPARATOR: u8 = 0xff;
/// The cell of a key that is empty text, where a format tells that from no value, whose cell has no bytes.
pub const EMPTY_TEXT: &[u8] = &[0xfe];

/// What to read of a table. A column is named in any letter case, with or without its unit, or numbered from 1.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The columns of numbers. With none, it is all those that hold numbers and are not keys.
    pub columns: Vec<String>,
    /// The columns of keys.
    pub keys: Vec<String>,
    /// Words that stand for an empty cell.
    pub missing: Vec<String>,
    /// The first row is data.
    pub has_no_header: bool,
    /// Cells are only counted, so any text will do.
    pub takes_text: bool,
    /// With none, a row of text that is labelled as a total is an error.
    pub totals: Option<Totals>,
}

/// What becomes of a row that is labelled as a total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Totals {
    Skip,
    Keep,
}

/// The columns that a selection found in a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Chosen {
    pub keys: Vec<Column>,
    pub columns: Vec<Column>,
}

impl Chosen {
    fn places(&self) -> [Vec<usize>; 2] {
        [&self.keys, &self.columns].map(|columns| columns.iter().map(|column| column.place).collect())
    }
}

/// A column of keys or numbers.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// As the selection has it, or else as the table does, so that it finds the same column in another table.
    pub name: String,
    /// Whether the table stores it as f32 or narrower.
    pub is_narrow: bool,
    /// If the table stores it as decimals, their places.
    pub scale: Option<u8>,
    /// If the table stores it as durations, what they count.
    pub unit: Option<&'static str>,
    place: usize,
}

/// One cell of such a column.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Empty,
    Whole(i64),
    Real(f64),
    Decimal(&'a Decimal),
}

/// What one thread does with its rows.
pub trait Sink: Send {
    /// Takes a row's keys, as UTF-8 joined by [`KEY_SEPARATOR`], and its cells.
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> truesum::Result<()>;
}

/// The columns that a name may mean: those spelt just so, or else those in another letter case or with a unit.
fn headed(headings: &[String], name: &str) -> Vec<usize> {
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|heading| heading == name,
        &|heading| heading.to_lowercase() == name.trim().to_lowercase(),
        &|heading| is_headed(heading, name),
    ];
    let found = tests.map(|test| (0..headings.len()).filter(|&at| test(&headings[at])).collect::<Vec<_>>());
    found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

fn position(headings: &[String], name: &str) -> Result<usize, Cause> {
    match (&headed(headings, name)[..], name.parse::<usize>()) {
        (&[only], _) => Ok(only),
        ([], Ok(number)) if (1..=headings.len()).contains(&number) => Ok(number - 1),
        ([], _) => reject!("it has no column {name:?}; it has {:.300}", format!("{headings:?}")),
        (&[first, second, ..], _) => {
            reject!("columns {} and {} are both {name:?}; give one's number", first + 1, second + 1)
        }
    }
}

impl Selection {
    fn find(&self, headings: &[String], has_numbers: impl Fn(usize) -> bool) -> Result<Chosen, Cause> {
        let at = |place: usize| {
            let is_told_apart = !headings[place].is_empty() && headed(headings, &headings[place]) == [place];
            let name = if is_told_apart { headings[place].clone() } else { (place + 1).to_string() };
            Column { name, is_narrow: false, scale: None, unit: None, place }
        };
        let named = |name: &String| {
            let column = at(position(headings, name)?);
            Ok(if headed(headings, name).is_empty() {
                column
            } else {
                Column { name: name.clone(), ..column }
            })
        };
        let all_named = |names: &[String]| names.iter().map(named).collect::<Result<Vec<_>, Cause>>();
        let chosen = Chosen { keys: all_named(&self.keys)?, columns: all_named(&self.columns)? };
        let [keys, columns] = chosen.places();
        if !columns.is_empty() {
            return Ok(chosen);
        }
        let others: Vec<_> =
            (0..headings.len()).filter(|at| !keys.contains(at) && !headings[*at].is_empty()).collect();
        let numeric: Vec<_> = others.iter().copied().filter(|&at| has_numbers(at)).collect();
        let choices = if self.takes_text { vec![numeric, others, keys.clone()] } else { vec![numeric] };
        let Some(columns) = choices.into_iter().find(|columns| !columns.is_empty()) else {
            reject!("no column seems to hold numbers; name one with --column");
        };
        Ok(Chosen { columns: columns.into_iter().map(at).collect(), ..chosen })
    }
}

/// Gives each sink a thread, which takes pieces in their order. Of several errors, the first piece's is returned.
fn share_out<P, S: Sink>(
    pieces: impl Iterator<Item = Result<P, Cause>> + Send,
    sinks: &mut [S],
    read: impl Fn(P, &mut S) -> Result<(), Cause> + Sync,
) -> Result<(), Cause> {
    let pieces = Mutex::new(Some(pieces.enumerate()));
    let lock = || pieces.lock().unwrap_or_else(PoisonError::into_inner);
    let work = |sink: &mut S| loop {
        let (number, piece) = lock().as_mut()?.next()?;
        if let Err(cause) = piece.and_then(|piece| read(piece, sink)) {
            *lock() = None;
            return Some((number, cause));
        }
    };
    std::thread::scope(|scope| {
        let threads =
            sinks.iter_mut().map(|sink| std::thread::Builder::new().spawn_scoped(scope, || work(sink)));
        let threads = threads.collect::<std::io::Result<Vec<_>>>()?;
        let errors = threads
            .into_iter()
            .filter_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        errors.min_by_key(|(number, _)| *number).map_or(Ok(()), |(_, cause)| Err(cause))
    })
}
