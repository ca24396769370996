//! Writes a table of results as Parquet.

use std::io::Write;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use truesum::DType;
use truesum_frames::{BATCH_ROWS, Decimal, Kind, Outcome, Value, spell};

use super::column::TIME_UNITS;
use crate::Cause;

const GROUP_ROWS: usize = 1 << 20;

fn width_of(kind: Kind) -> usize {
    if matches!(kind, Kind::Decimal { digits, .. } if digits > Decimal::USUAL_DIGITS) { 32 } else { 16 }
}

fn field(name: &str, kind: Kind) -> parquet::errors::Result<Type> {
    let unit = |places| {
        TIME_UNITS.into_iter().find(|(_, own)| *own == places).map_or(TimeUnit::NANOS, |(unit, _)| unit)
    };
    let (physical, logical) = match kind {
        Kind::Null => (Physical::INT32, Some(LogicalType::Unknown)),
        Kind::Number(DType::Bool) => (Physical::BOOLEAN, None),
        Kind::Number(DType::F64) => (Physical::DOUBLE, None),
        Kind::Number(dtype) if dtype.is_float() => (Physical::FLOAT, None),
        Kind::Number(dtype) => {
            (Physical::INT64, (dtype == DType::U64).then(|| LogicalType::integer(64, false)))
        }
        Kind::Decimal { digits, scale } => {
            (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale.into(), digits.into())))
        }
        Kind::Date => (Physical::INT32, Some(LogicalType::Date)),
        Kind::Time { places } => (
            if places == 3 { Physical::INT32 } else { Physical::INT64 },
            Some(LogicalType::time(false, unit(places))),
        ),
        Kind::Instant { places, is_zoned } => {
            (Physical::INT64, Some(LogicalType::timestamp(is_zoned, unit(places))))
        }
        Kind::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        // Parquet has no durations, so they are spelt with their unit.
        Kind::Duration { .. } | Kind::Text | Kind::Binary | Kind::Nested => {
            (Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
    };
    let mut field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    if physical == Physical::FIXED_LEN_BYTE_ARRAY {
        field = field.with_length(width_of(kind) as i32);
    }
    if let Kind::Decimal { digits, scale } = kind {
        field = field.with_precision(digits.into()).with_scale(scale.into());
    }
    field.with_logical_type(logical).build()
}

/// Says whether `stored` had a form for each value.
fn put<T: DataType>(
    writer: &mut ColumnWriterImpl<'_, T>,
    values: &[Value<'_>],
    stored: impl Fn(Value<'_>) -> Option<T::T>,
) -> parquet::errors::Result<bool> {
    let levels = Vec::from_iter(values.iter().map(|&value| i16::from(value != Value::Null)));
    let present: Option<Vec<_>> =
        values.iter().copied().filter(|&value| value != Value::Null).map(stored).collect();
    present.map_or(Ok(false), |present| writer.write_batch(&present, Some(&levels), None).map(|_| true))
}

fn whole(value: Value<'_>) -> Option<i128> {
    match value {
        Value::Whole(whole) => Some(whole),
        Value::Bytes(text) => std::str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

fn put_any(writer: &mut ColumnWriter<'_>, values: &[Value<'_>], kind: Kind) -> parquet::errors::Result<bool> {
    let real = |value: Value<'_>| if let Value::Real(real) = value { Some(real) } else { None };
    let big_endian =
        |decimal: Decimal| Vec::from_iter(decimal.to_le_bytes()[..width_of(kind)].iter().rev().copied());
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => put(writer, values, |value| Some(whole(value)? != 0)),
        ColumnWriter::Int32ColumnWriter(writer) => put(writer, values, |value| whole(value)?.try_into().ok()),
        ColumnWriter::Int64ColumnWriter(writer) => put(writer, values, |value| match kind {
            Kind::Number(DType::U64) => Some(whole(value)? as i64),
            _ => whole(value)?.try_into().ok(),
        }),
        ColumnWriter::Int96ColumnWriter(_) => Ok(false),
        ColumnWriter::FloatColumnWriter(writer) => put(writer, values, |value| Some(real(value)? as f32)),
        ColumnWriter::DoubleColumnWriter(writer) => put(writer, values, real),
        ColumnWriter::ByteArrayColumnWriter(writer) => put(writer, values, |value| {
            let mut text = Vec::new();
            spell(value, kind, &mut text);
            Some(text.into())
        }),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => put(writer, values, |value| {
            let bytes = match value {
                Value::Bytes(bytes) => bytes.to_vec(),
                Value::Wide(decimal) => big_endian(decimal),
                _ => big_endian(Decimal::new(whole(value)?, 0)),
            };
            Some(ByteArray::from(bytes).into())
        }),
    }
}

/// Each column has a name, and the kind to write it as. That is its own, or whole numbers for text that spells them.
pub fn write(file: impl Write + Send, columns: &[(String, Kind)], table: &Outcome) -> Result<(), Cause> {
    let failed = |error| Cause::Contents(format!("it could not be written as Parquet ({error})"));
    let fields = columns.iter().map(|(name, kind)| field(name, *kind).map(Into::into));
    let schema =
        Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>().map_err(failed)?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let written = || {
        let mut writer = SerializedFileWriter::new(file, schema.build()?.into(), properties.into())?;
        for first in (0..table.rows()).step_by(GROUP_ROWS) {
            let (mut group, end) = (writer.next_row_group()?, table.rows().min(first + GROUP_ROWS));
            for (at, (name, kind)) in columns.iter().enumerate() {
                let mut column = group.next_column()?.expect("the schema has a field for each");
                for rows in (first..end).step_by(BATCH_ROWS).map(|row| row..end.min(row + BATCH_ROWS)) {
                    let values = Vec::from_iter(rows.map(|row| table.value(at, row)));
                    if !put_any(column.untyped(), &values, *kind)? {
                        return Ok(Some(format!(
                            "column {name:?} has a value that Parquet's {kind} cannot hold"
                        )));
                    }
                }
                column.close()?;
            }
            group.close()?;
        }
        writer.close().map(|_| None)
    };
    written().map_err(failed)?.map_or(Ok(()), |problem| Err(Cause::Contents(problem)))
}
