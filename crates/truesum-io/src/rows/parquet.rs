//! Parquet, a row group to a thread.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{Type, TypePtr};

use super::{Cell, Chosen, Column, KEY_SEPARATOR, Selection, Sink, share_out};
use crate::bytes::Bytes;
use crate::{Cause, reject};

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

fn is_flat(field: &Type) -> bool {
    field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED
}

fn is_float16(field: &Type) -> bool {
    matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Float16))
}

fn is_temporal(field: &Type) -> bool {
    let info = field.get_basic_info();
    let is_old_style =
        info.converted_type().to_string().starts_with("TIME") || info.converted_type() == ConvertedType::DATE;
    is_old_style
        || matches!(info.logical_type_ref(), Some(LogicalType::Timestamp { .. } | LogicalType::Time { .. }))
}

fn has_numbers(field: &Type) -> bool {
    let is_plain = || {
        let kinds = [Physical::BOOLEAN, Physical::INT32, Physical::INT64, Physical::FLOAT, Physical::DOUBLE];
        kinds.contains(&field.get_physical_type()) && !is_temporal(field)
    };
    is_flat(field)
        && (is_plain()
            || is_float16(field)
            || field.get_basic_info().converted_type() == ConvertedType::DECIMAL)
}

/// Anything but a number is a cell to count.
fn cell_of(field: &Field) -> Cell {
    match *field {
        Field::Null => Cell::Empty,
        Field::Bool(truth) => Cell::Whole(truth.into()),
        Field::Byte(whole) => Cell::Whole(whole.into()),
        Field::Short(whole) => Cell::Whole(whole.into()),
        Field::Int(whole) => Cell::Whole(whole.into()),
        Field::Long(whole) => Cell::Whole(whole),
        Field::UByte(whole) => Cell::Whole(whole.into()),
        Field::UShort(whole) => Cell::Whole(whole.into()),
        Field::UInt(whole) => Cell::Whole(whole.into()),
        Field::ULong(whole) => whole.try_into().map_or(Cell::Real(whole as f64), Cell::Whole),
        Field::Float16(real) => Cell::Real(real.to_f64()),
        Field::Float(real) => Cell::Real(real.into()),
        Field::Double(real) => Cell::Real(real),
        Field::Decimal(_) => {
            let text = field.to_string();
            text.trim_end_matches('.')
                .parse()
                .map_or_else(|_| Cell::Real(text.parse().unwrap_or(f64::NAN)), Cell::Whole)
        }
        _ => Cell::Whole(0),
    }
}

fn is_spelt(field: &Field, word: &str) -> bool {
    match (field, cell_of(field)) {
        (Field::Str(text), _) => text.trim().eq_ignore_ascii_case(word),
        (Field::Float(real), _) => {
            word.parse() == Ok(*real) || (real.is_nan() && word.eq_ignore_ascii_case("nan"))
        }
        (_, Cell::Real(real)) => {
            word.parse() == Ok(real) || (real.is_nan() && word.eq_ignore_ascii_case("nan"))
        }
        _ => field.to_string().trim_end_matches('.') == word,
    }
}

/// As a CSV file would have it.
fn write_key(field: &Field, kind: &Type, key: &mut Vec<u8>) -> std::io::Result<()> {
    let is_instant =
        || matches!(kind.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp { .. }));
    let (seconds, nanoseconds) = match *field {
        Field::Null => return Ok(()),
        Field::Str(ref text) => return key.write_all(text.trim().as_bytes()),
        Field::Float(real) => return write!(key, "{:?}", real + 0.0),
        Field::Double(real) => return write!(key, "{:?}", real + 0.0),
        Field::TimestampMillis(ticks) => (ticks.div_euclid(1000), ticks.rem_euclid(1000) * 1_000_000),
        Field::TimestampMicros(ticks) => (ticks.div_euclid(1_000_000), ticks.rem_euclid(1_000_000) * 1000),
        Field::Long(ticks) if is_instant() => {
            (ticks.div_euclid(1_000_000_000), ticks.rem_euclid(1_000_000_000))
        }
        _ => return write!(key, "{field}"),
    };
    let (day, second) = (Field::Date(seconds.div_euclid(86_400) as i32), seconds.rem_euclid(86_400));
    write!(key, "{day} {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60)?;
    key.write_all(format!(".{nanoseconds:09}").trim_end_matches('0').trim_end_matches('.').as_bytes())
}

pub fn read<S: Sink>(
    bytes: Bytes,
    selection: &Selection,
    threads: usize,
    sink: impl Fn(&Chosen) -> S,
) -> Result<(Chosen, Vec<S>), Cause> {
    let file = guarded(|| Ok(SerializedFileReader::new(::bytes::Bytes::from_owner(bytes.clone()))?))?;
    let schema = file.metadata().file_metadata().schema();
    let fields = guarded(|| Ok(schema.get_fields()))?;
    let headings: Vec<_> = fields.iter().map(|field| field.name().to_string()).collect();
    // pandas stores its index under such a name.
    let mut chosen = selection
        .find(&headings, |at| has_numbers(&fields[at]) && !headings[at].starts_with("__index_level_"))?;
    let [keys, columns] = chosen.places();
    let mut read = [&keys[..], &columns].concat();
    if let Some(&at) = read.iter().find(|&&at| !is_flat(&fields[at])) {
        reject!(
            "column {} ({}) holds lists or records, which cannot be reduced or be keys",
            at + 1,
            headings[at]
        );
    } else if let Some(Column { place: at, name, .. }) =
        chosen.columns.iter().find(|column| !selection.takes_text && !has_numbers(&fields[column.place]))
    {
        reject!("column {} ({name}) does not hold numbers", at + 1);
    }
    read.sort_unstable();
    read.dedup();
    let projected: Vec<TypePtr> = read.iter().map(|&at| fields[at].clone()).collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(projected).build()?;
    let place_of = |at: usize| read.partition_point(|&other| other < at);
    let is_narrow = |at: usize| fields[at].get_physical_type() == Physical::FLOAT || is_float16(&fields[at]);
    chosen.columns.iter_mut().for_each(|column| column.is_narrow = is_narrow(column.place));
    let places: Vec<_> = columns.into_iter().map(place_of).collect();

    let read_group = |group: usize, sink: &mut S| {
        let (group, mut key, mut cells) =
            (file.get_row_group(group)?, Vec::new(), vec![Cell::Empty; places.len()]);
        for row in group.get_row_iter(Some(projection.clone()))? {
            let row = row?.into_columns();
            key.clear();
            for (number, &at) in keys.iter().enumerate() {
                key.extend((number > 0).then_some(KEY_SEPARATOR));
                write_key(&row[place_of(at)].1, &fields[at], &mut key)?;
            }
            cells.iter_mut().zip(&places).for_each(|(cell, &place)| {
                let field = &row[place].1;
                *cell = if selection.missing.iter().any(|word| is_spelt(field, word)) {
                    Cell::Empty
                } else {
                    cell_of(field)
                }
            });
            sink.row(&key, &cells)?;
        }
        bytes.release();
        Ok(())
    };
    let mut sinks = Vec::from_iter((0..threads).map(|_| sink(&chosen)));
    share_out((0..file.num_row_groups()).map(Ok), &mut sinks, |group, sink| {
        guarded(|| read_group(group, sink))
    })?;
    Ok((chosen, sinks))
}
