//! The rows of a table of any length, as keys and numbers.

#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod parser;
pub(crate) mod text;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use crate::table::headings::Headings;
use crate::{Cause, Cell, Findings, Stated, Totals, reject};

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
    /// What is not to be guessed of text.
    pub stated: Stated,
    /// The columns were not named by the user, but found in another table, so any others are reported.
    pub reports_others: bool,
    /// Cells are only counted, so any text will do.
    pub takes_text: bool,
    /// With none, a row of text that is labelled as a total is an error.
    pub totals: Option<Totals>,
}

/// The columns that a selection found in a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Chosen {
    pub keys: Vec<Column>,
    pub columns: Vec<Column>,
    pub findings: Findings,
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

/// What one thread does with its rows.
pub trait Sink: Send {
    /// Takes a row's keys, as UTF-8 joined by [`KEY_SEPARATOR`], and its cells.
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> truesum::Result<()>;
}

impl Selection {
    /// `is_void` says that a column is known to hold nothing, so that there is no need to report it.
    fn find(
        &self,
        headings: &Headings,
        has_numbers: impl Fn(usize) -> bool,
        is_void: impl Fn(usize) -> bool,
    ) -> Result<Chosen, Cause> {
        let at = |place: usize| Column {
            name: headings.name_of(place),
            is_narrow: false,
            scale: None,
            unit: None,
            place,
        };
        let named = |name: &String| {
            let column = at(headings.place_of(name)?);
            Ok(if headings.named(name).is_empty() { column } else { Column { name: name.clone(), ..column } })
        };
        let all_named = |names: &[String]| names.iter().map(named).collect::<Result<Vec<_>, Cause>>();
        let mut chosen = Chosen {
            keys: all_named(&self.keys)?,
            columns: all_named(&self.columns)?,
            findings: Findings::default(),
        };
        let others = |chosen: &Chosen| {
            let taken = HashSet::<usize>::from_iter(chosen.places().concat());
            (0..headings.all.len()).filter(move |place| !taken.contains(place))
        };
        if self.columns.is_empty() {
            let headed = Vec::from_iter(others(&chosen).filter(|&place| !headings.all[place].is_empty()));
            let numeric = Vec::from_iter(headed.iter().copied().filter(|&place| has_numbers(place)));
            let [keys, _] = chosen.places();
            let choices = if self.takes_text { vec![numeric, headed, keys] } else { vec![numeric] };
            let Some(columns) = choices.into_iter().find(|columns| !columns.is_empty()) else {
                reject!("no column seems to hold numbers; name one with --column");
            };
            chosen.columns = columns.into_iter().map(at).collect();
        }
        if self.columns.is_empty() || self.reports_others {
            chosen.findings.left_out = others(&chosen)
                .filter(|&place| !is_void(place))
                .map(|place| headings.name_of(place))
                .collect();
        }
        Ok(chosen)
    }
}

/// Gives each sink a thread, which takes pieces in their order. Of several errors, the first piece's is returned.
fn share_out<P, S: Send>(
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
