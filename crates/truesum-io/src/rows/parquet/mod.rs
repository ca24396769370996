//! Parquet, by columns, a row group to a thread.

mod arrow;
mod column;
mod pages;
mod runs;
pub(crate) mod writer;

use std::panic::{self, AssertUnwindSafe};

use pages::Pages;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use truesum::DType;
use truesum_frames::{BATCH_ROWS, Batch, Cells, Kind, Value, spell};

use super::{BATCH_CELLS, Chosen, Column, Selection, Sink, share_out};
use crate::bytes::Bytes;
use crate::table::headings::Headings;
use crate::{Cause, reject};

/// The pages of the file that were read are given back after about so many cells.
const HELD_CELLS: usize = 1 << 21;

impl From<ParquetError> for Cause {
    fn from(error: ParquetError) -> Cause {
        Cause::Contents(format!("it is damaged, or a kind of Parquet that is not supported ({error})"))
    }
}

/// The library panics on some damaged files. That becomes an error, with nothing printed.
fn guarded<T>(read: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    thread_local!(static IS_GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info)
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| reject!("it is damaged, or a kind of Parquet that is not supported"))
}

/// Whether a word of `--missing` is this value.
fn is_spelt(value: Value<'_>, kind: Kind, word: &str) -> bool {
    fn shortest(number: &str) -> &str {
        if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
    }
    let is_whole = |whole: i128| match word.parse::<i128>() {
        Ok(own) => own == whole,
        Err(_) => whole.unsigned_abs() < 1 << 53 && word.parse() == Ok(whole as f64),
    };
    let spelt = || {
        let mut text = Vec::new();
        spell(value, kind, &mut text);
        String::from_utf8(text).unwrap_or_default()
    };
    match (value, kind) {
        (Value::Real(real), _) if real.is_nan() => word.eq_ignore_ascii_case("nan"),
        (Value::Real(real), Kind::Number(DType::F32)) => word.parse() == Ok(real as f32),
        (Value::Real(real), _) => word.parse() == Ok(real),
        (Value::Whole(whole), Kind::Number(dtype)) if dtype != DType::Bool => is_whole(whole),
        (Value::Whole(whole), Kind::Duration { .. }) => is_whole(whole),
        (_, Kind::Decimal { .. }) => shortest(&spelt()) == shortest(word),
        _ => spelt().eq_ignore_ascii_case(word),
    }
}

struct Reading<'a> {
    missing: &'a [String],
    chosen: &'a Chosen,
    /// The columns that are read, each as its place among the file's leaves and its kind. So many are keys.
    leaves: Vec<(usize, Kind)>,
    keys: usize,
}

impl Reading<'_> {
    fn without_missing<'c>(&self, cells: Cells<'c>, kind: Kind, rows: usize) -> Cells<'c> {
        let is_present =
            |value| value != Value::Null && !self.missing.iter().any(|word| is_spelt(value, kind, word));
        match self.missing {
            [] => cells,
            _ => {
                Cells { present: Some((0..rows).map(|row| is_present(cells.value(row))).collect()), ..cells }
            }
        }
    }

    fn read(&self, group: &dyn RowGroupReader, bytes: &Bytes, sink: &mut impl Sink) -> Result<(), Cause> {
        let open = |&(leaf, kind): &(usize, Kind)| {
            let column = group.metadata().schema_descr().column(leaf);
            Ok(Pages::new(group.get_column_page_reader(leaf)?, column, kind))
        };
        let mut columns = self.leaves.iter().map(open).collect::<Result<Vec<_>, Cause>>()?;
        let Ok(mut left) = usize::try_from(group.metadata().num_rows()) else { reject!("it is damaged") };
        let (step, mut held) = (BATCH_ROWS.min(BATCH_CELLS.div_ceil(columns.len().max(1))), 0);
        while left > 0 {
            let rows = columns
                .iter_mut()
                .try_fold(step.min(left), |rows, pages| pages.ready().map(|n| rows.min(n)))?;
            let mut keys = columns.iter_mut().map(|pages| pages.take(rows)).collect::<Result<Vec<_>, _>>()?;
            let values = keys.drain(self.keys..).zip(&self.leaves[self.keys..]);
            let values =
                values.map(|(cells, &(_, kind))| vec![self.without_missing(cells, kind, rows)]).collect();
            sink.batch(Batch { rows, keys, columns: values }, self.chosen)?;
            (left, held) = (left - rows, held + rows * self.leaves.len());
            if held >= HELD_CELLS || left == 0 {
                bytes.release();
                held = 0;
            }
        }
        Ok(())
    }
}

pub fn read<S: Sink>(
    bytes: Bytes,
    selection: &Selection,
    threads: usize,
    sink: impl Fn(&Chosen) -> S,
) -> Result<(Chosen, Vec<S>), Cause> {
    let file = guarded(|| Ok(SerializedFileReader::new(::bytes::Bytes::from_owner(bytes.clone()))?))?;
    let metadata = file.metadata().file_metadata();
    let (schema, durations) = (metadata.schema_descr(), arrow::durations(metadata).unwrap_or_default());
    let (headings, kinds): (Vec<String>, Vec<_>) = guarded(|| {
        let fields = schema.root_schema().get_fields().iter();
        Ok(fields
            .map(|field| (field.name().into(), column::kind_of(field, durations.get(field.name()).copied())))
            .unzip())
    })?;
    let is_numeric =
        |kind| matches!(kind, Kind::Null | Kind::Number(_) | Kind::Decimal { .. } | Kind::Duration { .. });
    // pandas stores its index under such a name.
    let has_numbers = |at: usize| is_numeric(kinds[at]) && !headings[at].starts_with("__index_level_");
    let mut chosen = selection.find(&Headings::new(headings.clone()), has_numbers, |_| false)?;
    chosen.rows = metadata.num_rows().try_into().ok();
    let Chosen { keys, columns, weights, .. } = &mut chosen;
    let (takes_text, takes_times) = (selection.takes_text, selection.takes_times);
    let all = keys.iter_mut().map(|key| (key, true, true));
    let all = all.chain(columns.iter_mut().map(|column| (column, takes_text, takes_times)));
    for (column, takes_text, takes_times) in
        all.chain(weights.iter_mut().map(|column| (column, false, false)))
    {
        let Column { place: Some(place), ref name, .. } = *column else { continue };
        let (kind, number) = (kinds[place], place + 1);
        if kind == Kind::Nested {
            reject!("column {number} ({name}) holds lists or records, which cannot be reduced or be keys");
        } else if !(is_numeric(kind) || takes_text || (takes_times && kind.is_temporal())) {
            let only = if kind.is_temporal() {
                ", which have min, max, mean, median, quantile and count"
            } else {
                ""
            };
            reject!("column {number} ({name}) does not hold numbers, but {kind}{only}");
        }
        column.kind = Some(kind);
    }

    let roots = Vec::from_iter((0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)));
    let leaf_of = |&place: &usize| (roots.partition_point(|&root| root < place), kinds[place]);
    let [keys, columns] = chosen.places();
    let leaves = keys.iter().chain(&columns).map(leaf_of).collect();
    let reading = Reading { missing: &selection.missing, chosen: &chosen, leaves, keys: keys.len() };
    let mut sinks = Vec::from_iter((0..threads.min(file.num_row_groups()).max(1)).map(|_| sink(&chosen)));
    share_out((0..file.num_row_groups()).map(Ok), &mut sinks, |group, sink| {
        guarded(|| reading.read(&*file.get_row_group(group)?, &bytes, sink))
    })?;
    Ok((chosen, sinks))
}
