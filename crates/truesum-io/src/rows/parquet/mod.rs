//! Parquet, a row group to a thread.

mod arrow;
mod column;
mod spelling;

use std::panic::{self, AssertUnwindSafe};

use column::{Kind, Value};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};

use super::{Cell, Chosen, Column, KEY_SEPARATOR, Selection, Sink, share_out};
use crate::bytes::Bytes;
use crate::table::headings::Headings;
use crate::{Cause, reject};

/// About so many values are decoded at a time.
const BATCH: usize = 1 << 13;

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

/// The columns that are read, each as its place among the file's leaves and its kind.
struct Reading<'a> {
    selection: &'a Selection,
    keys: Vec<(usize, Kind)>,
    columns: Vec<(usize, Kind)>,
}

impl Reading<'_> {
    fn cell<'v>(&self, value: &'v Value, kind: Kind) -> Cell<'v> {
        match value {
            Value::Null => Cell::Empty,
            _ if self.selection.missing.iter().any(|word| spelling::is_spelt(value, kind, word)) => {
                Cell::Empty
            }
            Value::Whole(whole) => Cell::Whole(*whole),
            Value::Real(real) => Cell::Real(*real),
            Value::Decimal(decimal) if !self.selection.takes_text => Cell::Decimal(decimal),
            // It is only to be counted.
            _ => Cell::Whole(0),
        }
    }

    fn read(&self, group: &dyn RowGroupReader, sink: &mut impl Sink) -> Result<(), Cause> {
        let open = |&(leaf, kind): &(usize, Kind)| Ok((group.get_column_reader(leaf)?, kind));
        let mut readers =
            self.keys.iter().chain(&self.columns).map(open).collect::<Result<Vec<_>, Cause>>()?;
        let Ok(rows) = usize::try_from(group.metadata().num_rows()) else { reject!("it is damaged") };
        let (step, mut key) = (BATCH.div_ceil(readers.len()).max(16), Vec::new());
        for len in (0..rows).step_by(step).map(|first| step.min(rows - first)) {
            let batch = readers.iter_mut().map(|(reader, kind)| column::values(reader, *kind, len));
            let batch = batch.collect::<Result<Vec<_>, _>>()?;
            let ((keys, columns), mut cells) = (batch.split_at(self.keys.len()), Vec::new());
            for row in 0..len {
                key.clear();
                for (number, (values, (_, kind))) in keys.iter().zip(&self.keys).enumerate() {
                    key.extend((number > 0).then_some(KEY_SEPARATOR));
                    spelling::write_key(&values[row], *kind, &mut key)?;
                }
                cells.clear();
                cells.extend(
                    columns
                        .iter()
                        .zip(&self.columns)
                        .map(|(values, (_, kind))| self.cell(&values[row], *kind)),
                );
                sink.row(&key, &cells)?;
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
            .map(|field| (field.name().into(), Kind::of(field, durations.get(field.name()).copied())))
            .unzip())
    })?;
    // pandas stores its index under such a name.
    let has_numbers = |at: usize| kinds[at].has_numbers() && !headings[at].starts_with("__index_level_");
    let mut chosen = selection.find(&Headings::new(headings.clone()), has_numbers, |_| false)?;
    if let Some(Column { place, name, .. }) =
        chosen.keys.iter().chain(&chosen.columns).find(|column| kinds[column.place] == Kind::Nested)
    {
        reject!("column {} ({name}) holds lists or records, which cannot be reduced or be keys", place + 1);
    }
    for column in chosen.columns.iter_mut().filter(|_| !selection.takes_text) {
        let kind = kinds[column.place];
        if !kind.has_numbers() {
            reject!("column {} ({}) does not hold numbers", column.place + 1, column.name);
        }
        (column.scale, column.unit) = (kind.scale(), kind.unit());
    }
    for column in &mut chosen.columns {
        column.is_narrow = matches!(kinds[column.place], Kind::F16 | Kind::F32);
    }

    let roots = Vec::from_iter((0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)));
    let leaf_of = |place: usize| (roots.partition_point(|&root| root < place), kinds[place]);
    let [keys, columns] = chosen.places().map(|places| places.into_iter().map(leaf_of).collect());
    let (reading, mut sinks) =
        (Reading { selection, keys, columns }, Vec::from_iter((0..threads).map(|_| sink(&chosen))));
    share_out((0..file.num_row_groups()).map(Ok), &mut sinks, |group, sink| {
        guarded(|| reading.read(&*file.get_row_group(group)?, sink)).map(|()| bytes.release())
    })?;
    Ok((chosen, sinks))
}
