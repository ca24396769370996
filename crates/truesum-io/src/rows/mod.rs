//! The rows of a table of any length, as keys and numbers.

#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod parser;
pub(crate) mod text;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use truesum_frames::{Batch, Decimal, Kind, Value, spell};

use crate::table::headings::Headings;
use crate::{Cause, Cell, Findings, Stated, Totals, reject};

/// Stands between the cells of a key. No UTF-8 has it.
pub const KEY_SEPARATOR: u8 = 0xff;
/// The cell of a key that is empty text, where a format tells that from no value, whose cell has no bytes.
pub const EMPTY_TEXT: &[u8] = &[0xfe];
/// A batch of a wide table has about so many cells.
pub const BATCH_CELLS: usize = 1 << 18;

/// What to read of a table. A column is named in any letter case, with or without its unit, or numbered from 1.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The columns of numbers. With none, it is all those that hold numbers and are not keys.
    pub columns: Vec<String>,
    /// The columns of keys.
    pub keys: Vec<String>,
    /// One more column of numbers, which is not among the others unless it is named there too.
    pub weights: Option<String>,
    /// Columns with the same text in every row, by their names. One is taken if it is named, and the table has no such column.
    pub constants: Vec<(String, String)>,
    /// Words that stand for an empty cell.
    pub missing: Vec<String>,
    /// What is not to be guessed of text.
    pub stated: Stated,
    /// The columns were not named by the user, but found in another table, so any others are reported.
    pub reports_others: bool,
    /// The rows are a series, so empty ones between others are reported. In a lone column, `""` is then an empty cell.
    pub is_series: bool,
    /// Cells are only counted, so any text will do.
    pub takes_text: bool,
    /// Dates and times will do, where the table stores them as such.
    pub takes_times: bool,
    /// A number in text that is not whole is the decimal that was typed, and not the nearest f64.
    pub has_exact_decimals: bool,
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
    pub weights: Option<Column>,
    /// How many the table has, if it says so before they are read.
    pub rows: Option<u64>,
    pub findings: Findings,
}

impl Chosen {
    /// The columns of numbers, and last the weights.
    pub fn values(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().chain(&self.weights)
    }

    /// Those of the keys and of the values, less the constants.
    fn places(&self) -> [Vec<usize>; 2] {
        let place = |column: &Column| column.place;
        [self.keys.iter().filter_map(place).collect(), self.values().filter_map(place).collect()]
    }
}

/// A column of keys or numbers.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// As the selection has it, or else as the table does, so that it finds the same column in another table.
    pub name: String,
    /// What the table stores it as, unless the table is text.
    pub kind: Option<Kind>,
    /// Its text, if it is one of the selection's constants. Rows and batches then leave it out.
    pub constant: Option<String>,
    /// What its heading has in brackets, or else its cell in a row of units.
    pub unit: Option<String>,
    place: Option<usize>,
}

impl Column {
    /// Whether the table stores it as f32 or narrower.
    pub fn is_narrow(&self) -> bool {
        matches!(self.kind, Some(Kind::Number(dtype)) if dtype.is_float() && dtype.size() < 8)
    }
}

/// What one thread does with its rows.
pub trait Sink: Send {
    /// Takes a row's keys, as UTF-8 joined by [`KEY_SEPARATOR`], and its cells.
    fn row(&mut self, key: &[u8], cells: &[Cell]) -> truesum::Result<()>;

    /// Takes some rows of a table that is stored by columns. By default it takes them one by one.
    fn batch(&mut self, Batch { rows, keys, columns }: Batch<'_>, chosen: &Chosen) -> truesum::Result<()> {
        let key_kinds = Vec::from_iter(chosen.keys.iter().filter_map(|key| key.kind));
        let kinds = Vec::from_iter(chosen.values().filter_map(|column| column.kind));
        let (mut key, mut decimals) = (Vec::new(), vec![Decimal::default(); columns.len()]);
        for row in 0..rows {
            key.clear();
            for (at, (cells, &kind)) in keys.iter().zip(&key_kinds).enumerate() {
                key.extend((at > 0).then_some(KEY_SEPARATOR));
                let before = key.len();
                spell(cells.value(row), kind, &mut key);
                key.extend(if key.len() == before && cells.is_present(row) { EMPTY_TEXT } else { &[] });
            }
            let cells = columns.iter().zip(&kinds).zip(&mut decimals);
            let cells = cells.map(|((strands, &kind), room)| cell_of(strands[0].value(row), kind, room));
            self.row(&key, &Vec::from_iter(cells))?;
        }
        Ok(())
    }
}

fn cell_of<'a>(value: Value<'_>, kind: Kind, room: &'a mut Decimal) -> Cell<'a> {
    *room = match value {
        Value::Null => return Cell::Empty,
        Value::Real(real) => return Cell::Real(real),
        // It is only to be counted.
        Value::Bytes(_) => return Cell::Whole(0),
        Value::Whole(whole) => match (whole.try_into(), kind) {
            (Err(_), _) | (_, Kind::Decimal { .. }) => Decimal::new(whole, kind.scale()),
            (Ok(whole), _) => return Cell::Whole(whole),
        },
        Value::Wide(decimal) => decimal,
    };
    Cell::Decimal(room)
}

impl Selection {
    fn constant(&self, name: &str) -> Option<&String> {
        let (exact, lower) = (self.constants.iter().find(|(own, _)| own == name), name.to_lowercase());
        exact
            .or_else(|| self.constants.iter().find(|(own, _)| own.to_lowercase() == lower))
            .map(|(_, text)| text)
    }

    /// `is_void` says that a column is known to hold nothing, so that there is no need to report it.
    fn find(
        &self,
        headings: &Headings,
        has_numbers: impl Fn(usize) -> bool,
        is_void: impl Fn(usize) -> bool,
    ) -> Result<Chosen, Cause> {
        let at = |place: usize| Column {
            name: headings.name_of(place),
            kind: None,
            constant: None,
            unit: headings.unit_of(place).map(String::from),
            place: Some(place),
        };
        let named = |name: &String| match (headings.named(name), self.constant(name)) {
            ([], Some(text)) => Ok(Column {
                name: name.clone(),
                kind: None,
                constant: Some(text.clone()),
                unit: None,
                place: None,
            }),
            ([], None) => headings.place_of(name).map(at).map_err(|cause| match &self.constants[..] {
                [] => cause,
                all => Cause::Contents(format!(
                    "{cause}, and its path has {:?}",
                    Vec::from_iter(all.iter().map(|x| &x.0))
                )),
            }),
            _ => Ok(Column { name: name.clone(), ..at(headings.place_of(name)?) }),
        };
        let all_named = |names: &[String]| names.iter().map(named).collect::<Result<Vec<_>, Cause>>();
        let mut chosen = Chosen {
            keys: all_named(&self.keys)?,
            columns: all_named(&self.columns)?,
            weights: self.weights.as_ref().map(named).transpose()?,
            rows: None,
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
    if let [only] = sinks {
        return work(only).map_or(Ok(()), |(_, cause)| Err(cause));
    }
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
