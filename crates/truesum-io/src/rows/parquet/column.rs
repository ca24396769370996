//! What a column of Parquet holds, and its values.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::schema::types::Type;
use truesum_exact::Decimal;

use crate::{Cause, reject};

/// What a column's stored values mean. Times count in so many decimal `places` of a second.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Truth,
    Signed,
    U32,
    U64,
    F16,
    F32,
    F64,
    Decimal { scale: u8 },
    Date,
    Time { places: u32 },
    Instant { places: u32, is_zoned: bool },
    Duration { places: u32 },
    Text,
    Uuid,
    Binary,
    Nested,
}

fn places_of(unit: &TimeUnit) -> u32 {
    match unit {
        TimeUnit::MILLIS => 3,
        TimeUnit::MICROS => 6,
        TimeUnit::NANOS => 9,
    }
}

impl Kind {
    /// `duration` is what Arrow's schema says of it.
    pub fn of(field: &Type, duration: Option<u32>) -> Kind {
        let info = field.get_basic_info();
        if !field.is_primitive() || info.repetition() == Repetition::REPEATED {
            return Kind::Nested;
        }
        // The older, converted type is filled in from the logical one, where it can say the same.
        match (info.logical_type_ref(), info.converted_type(), field.get_physical_type()) {
            (Some(LogicalType::Timestamp(time)), ..) => {
                Kind::Instant { places: places_of(&time.unit), is_zoned: time.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(time)), ..) => Kind::Time { places: places_of(&time.unit) },
            (Some(LogicalType::Float16), ..) => Kind::F16,
            (Some(LogicalType::Uuid), ..) => Kind::Uuid,
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => Kind::Instant { places: 3, is_zoned: true },
            (_, ConvertedType::TIMESTAMP_MICROS, _) => Kind::Instant { places: 6, is_zoned: true },
            (_, ConvertedType::TIME_MILLIS, _) => Kind::Time { places: 3 },
            (_, ConvertedType::TIME_MICROS, _) => Kind::Time { places: 6 },
            (_, ConvertedType::DATE, _) => Kind::Date,
            (_, ConvertedType::DECIMAL, _) => {
                Kind::Decimal { scale: field.get_scale().try_into().unwrap_or(u8::MAX) }
            }
            (_, ConvertedType::UINT_32, _) => Kind::U32,
            (_, ConvertedType::UINT_64, _) => Kind::U64,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => Kind::Text,
            (.., Physical::BOOLEAN) => Kind::Truth,
            (.., Physical::INT32) => Kind::Signed,
            (.., Physical::INT64) => duration.map_or(Kind::Signed, |places| Kind::Duration { places }),
            (.., Physical::INT96) => Kind::Instant { places: 9, is_zoned: false },
            (.., Physical::FLOAT) => Kind::F32,
            (.., Physical::DOUBLE) => Kind::F64,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Kind::Binary,
        }
    }

    pub fn has_numbers(self) -> bool {
        use Kind::*;
        matches!(self, Truth | Signed | U32 | U64 | F16 | F32 | F64 | Decimal { .. } | Duration { .. })
    }

    /// A u64 is summed as a decimal is, for it may be past any i64.
    pub fn scale(self) -> Option<u8> {
        match self {
            Kind::Decimal { scale } => Some(scale.min(Decimal::MOST_DIGITS)),
            Kind::U64 => Some(0),
            _ => None,
        }
    }

    pub fn unit(self) -> Option<&'static str> {
        let Kind::Duration { places } = self else { return None };
        Some(["seconds", "milliseconds", "microseconds", "nanoseconds"][places as usize / 3])
    }

    fn whole(self, stored: i64) -> Result<Value, Cause> {
        match self {
            Kind::Decimal { scale } => decimal(&stored.to_be_bytes(), scale),
            Kind::U32 => Ok(Value::Whole((stored as u32).into())),
            Kind::U64 if stored < 0 => decimal(&u128::from(stored as u64).to_be_bytes(), 0),
            Kind::Date | Kind::Time { .. } | Kind::Instant { .. } => Ok(Value::Ticks(stored.into())),
            _ => Ok(Value::Whole(stored)),
        }
    }

    fn bytes(self, stored: ByteArray) -> Result<Value, Cause> {
        match (self, stored.data()) {
            (Kind::Decimal { scale }, bytes) => decimal(bytes, scale),
            (Kind::F16, &[low, high]) => Ok(Value::Real(f16::from_le_bytes([low, high]).to_f64())),
            _ => Ok(Value::Bytes(stored)),
        }
    }
}

pub enum Value {
    Null,
    Whole(i64),
    Real(f64),
    Decimal(Decimal),
    /// Days or parts of a second, from 1970 or from midnight.
    Ticks(i128),
    Bytes(ByteArray),
}

fn decimal(bytes: &[u8], scale: u8) -> Result<Value, Cause> {
    let Some(decimal) = Decimal::from_be_bytes(bytes, scale) else {
        reject!("it has a decimal past the limit of {} digits", Decimal::MOST_DIGITS)
    };
    Ok(Value::Decimal(decimal))
}

/// It holds the nanoseconds of a Julian day, and reaches years that those of an i64 do not.
fn instant(stored: Int96) -> Value {
    const DAY_OF_1970: i128 = 2_440_588;
    let [low, high, day] = [0, 1, 2].map(|at| stored.data()[at]);
    let nanoseconds = i64::from(high as i32) << 32 | i64::from(low);
    Value::Ticks((i128::from(day as i32) - DAY_OF_1970) * 86_400_000_000_000 + i128::from(nanoseconds))
}

fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    value: impl Fn(T::T) -> Result<Value, Cause>,
) -> Result<Vec<Value>, Cause> {
    let (mut levels, mut stored) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), None, &mut stored)?.0 != rows {
        reject!("it is damaged: a column has fewer values than there are rows");
    }
    // A column that cannot be null has no levels.
    levels.resize(rows, 1);
    let mut stored = stored.into_iter();
    let next = |&level: &i16| (level > 0).then(|| stored.next()).flatten().map_or(Ok(Value::Null), &value);
    levels.iter().map(next).collect()
}

/// The next so many values of a column that is not nested.
pub fn values(reader: &mut ColumnReader, kind: Kind, rows: usize) -> Result<Vec<Value>, Cause> {
    match reader {
        ColumnReader::BoolColumnReader(reader) => read(reader, rows, |truth| kind.whole(truth.into())),
        ColumnReader::Int32ColumnReader(reader) => read(reader, rows, |whole| kind.whole(whole.into())),
        ColumnReader::Int64ColumnReader(reader) => read(reader, rows, |whole| kind.whole(whole)),
        ColumnReader::Int96ColumnReader(reader) => read(reader, rows, |stored| Ok(instant(stored))),
        ColumnReader::FloatColumnReader(reader) => read(reader, rows, |real| Ok(Value::Real(real.into()))),
        ColumnReader::DoubleColumnReader(reader) => read(reader, rows, |real| Ok(Value::Real(real))),
        ColumnReader::ByteArrayColumnReader(reader) => read(reader, rows, |bytes| kind.bytes(bytes)),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            read(reader, rows, |bytes| kind.bytes(bytes.into()))
        }
    }
}
