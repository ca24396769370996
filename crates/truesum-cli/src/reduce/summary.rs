//! The exact state of some columns of a table, group by group.

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Result, bail};
use rayon::slice::ParallelSliceMut;
use truesum::Keyed;
use truesum::{Array, Cpu, DType, Statistic};
use truesum_exact::Terms;
use truesum_io::{EMPTY_TEXT, KEY_SEPARATOR};
use truesum_simd::Threads;

use super::keys::Keys;

#[derive(Clone)]
pub struct Question {
    pub statistic: Statistic,
    pub skip_nan: bool,
    pub ddof: u64,
    pub dtype: Option<DType>,
    pub by: Vec<String>,
}

impl Question {
    /// Refuses, before any row is read, what no column could answer.
    pub fn check(&self) -> Result<()> {
        Ok(Keyed::new(self.statistic, self.skip_nan).result(self.dtype, self.ddof).map(drop)?)
    }
}

pub struct Column {
    pub name: String,
    /// Whether its results are f32 by default.
    pub is_narrow: bool,
    /// What its durations count, if it is known to hold those.
    pub unit: Option<String>,
    pub empty: u64,
    pub state: Keyed,
}

pub struct Summary {
    pub question: Question,
    pub rows: u64,
    pub keys: Keys,
    pub columns: Vec<Column>,
}

pub fn cells_of(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|&byte| byte == KEY_SEPARATOR)
}

/// A cell of a key, as text.
pub fn text_of(cell: &[u8]) -> Cow<'_, str> {
    if cell == EMPTY_TEXT { "".into() } else { String::from_utf8_lossy(cell) }
}

/// No value comes first, and then empty text.
fn in_order(cell: &[u8]) -> (bool, &[u8]) {
    (!cell.is_empty() && cell != EMPTY_TEXT, cell)
}

impl Summary {
    pub fn new(question: Question, columns: &[truesum_io::Column]) -> Summary {
        let column = |&truesum_io::Column { ref name, is_narrow, scale, unit, .. }: &_| {
            let mut state = Keyed::new(question.statistic, question.skip_nan);
            scale.into_iter().for_each(|scale| state.expect_decimals(scale));
            Column { name: name.clone(), is_narrow, unit: unit.map(String::from), empty: 0, state }
        };
        // With no keys there is one group, even of no rows.
        let keys = if question.by.is_empty() { Keys::of_one_group() } else { Keys::default() };
        Summary { rows: 0, keys, columns: columns.iter().map(column).collect(), question }
    }

    /// Both, or the second alone.
    pub fn joined(first: Option<Summary>, second: Summary) -> Result<Summary> {
        let Some(mut whole) = first else { return Ok(second) };
        let (ours, theirs) = (&whole.question, &second.question);
        let names = |summary: &Summary| {
            let lower = |names: &mut dyn Iterator<Item = &String>| {
                Vec::from_iter(names.map(|name| name.to_lowercase()))
            };
            (
                lower(&mut summary.columns.iter().map(|column| &column.name)),
                lower(&mut summary.question.by.iter()),
            )
        };
        if ours.statistic != theirs.statistic {
            bail!("a state of {} cannot be merged into one of {}", theirs.statistic, ours.statistic);
        } else if ours.skip_nan != theirs.skip_nan {
            bail!("a state that skips NaNs cannot be merged with one that does not");
        } else if names(&whole) != names(&second) {
            let [(columns, by), (other_columns, other_by)] = [&whole, &second].map(names);
            bail!("it is of {other_columns:?} by {other_by:?}, and those before it of {columns:?} by {by:?}");
        }
        second.keys.check_room(size_of::<u64>(), 0)?;
        let places =
            second.keys.iter().map(|key| whole.keys.group_of(key)).collect::<truesum::Result<Vec<_>>>()?;
        for (ours, theirs) in whole.columns.iter_mut().zip(second.columns) {
            if let Some((ours, unit)) = ours.unit.as_ref().zip(theirs.unit.as_ref()).filter(|(a, b)| a != b) {
                bail!("its column {:?} counts {unit}, and those before it {ours}", theirs.name);
            }
            ours.unit = ours.unit.take().or(theirs.unit);
            ours.state.grow(whole.keys.len())?;
            ours.state.merge(&theirs.state, &places)?;
            (ours.empty, ours.is_narrow) =
                (ours.empty.saturating_add(theirs.empty), ours.is_narrow && theirs.is_narrow);
        }
        whole.rows = whole.rows.saturating_add(second.rows);
        Ok(whole)
    }

    /// The groups by their keys: as numbers where a column has only those, and otherwise as text.
    pub fn order(&self) -> Result<Vec<u32>> {
        self.keys.check_room(2 * size_of::<f64>() * self.question.by.len() + size_of::<u32>(), 0)?;
        let numbers_in = |column: usize| -> Option<Vec<f64>> {
            let number = |cell: &[u8]| {
                // A duration is a number of seconds.
                let text = text_of(cell.strip_suffix(b" s").unwrap_or(cell));
                if text.is_empty() { Some(f64::NEG_INFINITY) } else { text.parse().ok() }
            };
            self.keys.iter().map(|key| number(cells_of(key).nth(column)?)).collect()
        };
        let numbers: Vec<_> = (0..self.question.by.len()).map(numbers_in).collect();
        let compare = |a: usize, b: usize| {
            let cells = cells_of(&self.keys[a]).zip(cells_of(&self.keys[b])).zip(&numbers);
            let by_number = |numbers: &Option<Vec<f64>>| {
                numbers.as_ref().map_or(Ordering::Equal, |numbers| numbers[a].total_cmp(&numbers[b]))
            };
            cells
                .map(|((a, b), numbers)| by_number(numbers).then_with(|| in_order(a).cmp(&in_order(b))))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        };
        let mut order: Vec<u32> = (0..self.keys.len()).map(|group| group as u32).collect();
        let threads = Threads::for_work(&Cpu::new(), usize::MAX)?;
        threads.enter(|| match threads.count() {
            1 => order.sort_unstable_by(|&a, &b| compare(a as usize, b as usize)),
            _ => order.par_sort_unstable_by(|&a, &b| compare(a as usize, b as usize)),
        });
        Ok(order)
    }

    /// Each column's result for each group, or nothing for a column whose results are its exact decimals.
    pub fn results(&self) -> Result<Vec<Option<Array>>> {
        let Question { statistic, ddof, dtype, .. } = self.question;
        // About what a group of ordinary cells takes in the copy that is made to finish a column.
        let state_bytes = if statistic.definition().terms == Terms::Moments { 96 } else { 40 };
        let result = |column: &Column| {
            self.keys.check_room(state_bytes, 0)?;
            let usual = (column.is_narrow && !statistic.definition().only_counts()).then_some(DType::F32);
            (dtype.is_some() || !column.state.gives_decimals())
                .then(|| column.state.result(dtype.or(usual), ddof))
                .transpose()
                .map_err(|error| anyhow::anyhow!("column {}: {error}", column.name))
        };
        self.columns.iter().map(result).collect()
    }
}
