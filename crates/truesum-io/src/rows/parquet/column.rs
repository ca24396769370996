//! What a column of Parquet holds, and its values in their plain encoding.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, Type};
use truesum::DType;
use truesum_frames::{Decimal, Kind, Values};

use crate::{Cause, reject};

pub const TIME_UNITS: [(TimeUnit, u32); 3] =
    [(TimeUnit::MILLIS, 3), (TimeUnit::MICROS, 6), (TimeUnit::NANOS, 9)];

fn places_of(unit: &TimeUnit) -> u32 {
    TIME_UNITS.iter().find(|(own, _)| own == unit).map_or(0, |(_, places)| *places)
}

/// `duration` is what Arrow's schema says of it.
pub fn kind_of(field: &Type, duration: Option<u32>) -> Kind {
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
        (Some(LogicalType::Float16), ..) => Kind::Number(DType::F16),
        (Some(LogicalType::Uuid), ..) => Kind::Uuid,
        (Some(LogicalType::Unknown), _, Physical::INT32) => Kind::Null,
        (_, ConvertedType::TIMESTAMP_MILLIS, _) => Kind::Instant { places: 3, is_zoned: true },
        (_, ConvertedType::TIMESTAMP_MICROS, _) => Kind::Instant { places: 6, is_zoned: true },
        (_, ConvertedType::TIME_MILLIS, _) => Kind::Time { places: 3 },
        (_, ConvertedType::TIME_MICROS, _) => Kind::Time { places: 6 },
        (_, ConvertedType::DATE, _) => Kind::Date,
        (_, ConvertedType::DECIMAL, _) => {
            let [digits, scale] =
                [field.get_precision(), field.get_scale()].map(|n| n.try_into().unwrap_or(u8::MAX));
            Kind::Decimal { digits, scale }
        }
        (_, ConvertedType::UINT_32, _) => Kind::Number(DType::U32),
        (_, ConvertedType::UINT_64, _) => Kind::Number(DType::U64),
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => Kind::Text,
        (.., Physical::BOOLEAN) => Kind::Number(DType::Bool),
        (.., Physical::INT32) => Kind::Number(DType::I64),
        (.., Physical::INT64) => {
            duration.map_or(Kind::Number(DType::I64), |places| Kind::Duration { places })
        }
        (.., Physical::INT96) => Kind::Instant { places: 9, is_zoned: false },
        (.., Physical::FLOAT) => Kind::Number(DType::F32),
        (.., Physical::DOUBLE) => Kind::Number(DType::F64),
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Kind::Binary,
    }
}

pub fn cut_short() -> Cause {
    Cause::Contents("it is damaged: a column has fewer values than there are rows".into())
}

/// It holds the nanoseconds of a Julian day, and reaches years that those of an i64 do not.
fn instant([nanoseconds @ .., a, b, c, d]: [u8; 12]) -> i128 {
    const DAY_OF_1970: i128 = 2_440_588;
    let day = i128::from(i32::from_le_bytes([a, b, c, d])) - DAY_OF_1970;
    day * 86_400_000_000_000 + i128::from(i64::from_le_bytes(nanoseconds))
}

fn fixed<const WIDTH: usize, T>(
    bytes: &mut &[u8],
    count: usize,
    value: impl Fn([u8; WIDTH]) -> T,
) -> Result<Vec<T>, Cause> {
    let taken = count.checked_mul(WIDTH).and_then(|len| bytes.split_off(..len)).ok_or_else(cut_short)?;
    Ok(taken.as_chunks().0.iter().map(|&stored| value(stored)).collect())
}

/// Each of the width given, or else after its own length.
fn strings<'a>(bytes: &mut &'a [u8], count: usize, width: Option<usize>) -> Result<Vec<&'a [u8]>, Cause> {
    let mut strings = Vec::with_capacity(count.min(bytes.len()));
    for _ in 0..count {
        let len = width.or_else(|| Some(u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize));
        strings.push(len.and_then(|len| bytes.split_off(..len)).ok_or_else(cut_short)?);
    }
    Ok(strings)
}

/// From big-endian two's complements.
fn decimals(strings: &[&[u8]], scale: u8) -> Result<Values<'static>, Cause> {
    let short = |bytes: &&[u8]| {
        let sign = bytes.first().map_or(0, |&first| i128::from(first as i8) >> 7);
        match bytes.last_chunk().zip(bytes.first_chunk()) {
            Some((low, high)) => {
                let high = i64::from_be_bytes(*high) >> (8 * (16 - bytes.len())).min(63);
                i128::from(high) << 64 | i128::from(u64::from_be_bytes(*low))
            }
            None => bytes.iter().fold(sign, |whole, &byte| whole << 8 | i128::from(byte)),
        }
    };
    let wide = |bytes: &&[u8]| Decimal::from_le_bytes(&Vec::from_iter(bytes.iter().rev().copied()), scale);
    Ok(match strings.iter().map(|bytes| bytes.len()).max().unwrap_or(0) {
        ..=16 => Values::Unscaled(strings.iter().map(short).collect(), scale),
        17..=32 => Values::decimals(strings.iter().map(wide).collect(), scale),
        _ => reject!("it has a decimal past the limit of {} digits", Decimal::MOST_DIGITS),
    })
}

/// Takes so many values of a column that is neither nested nor bool.
pub fn plain<'a>(
    bytes: &mut &'a [u8],
    count: usize,
    column: &ColumnDescriptor,
    kind: Kind,
) -> Result<Values<'a>, Cause> {
    let (scale, is_decimal) = (kind.scale(), matches!(kind, Kind::Decimal { .. }));
    let (int, long) = (i32::from_le_bytes, i64::from_le_bytes);
    if scale > Decimal::MOST_DIGITS {
        reject!("it has a decimal past the limit of {} digits", Decimal::MOST_DIGITS);
    }
    Ok(match (column.physical_type(), kind) {
        (Physical::INT32, _) if is_decimal => {
            Values::Unscaled(fixed(bytes, count, |x| int(x).into())?.into(), scale)
        }
        (Physical::INT64, _) if is_decimal => {
            Values::Unscaled(fixed(bytes, count, |x| long(x).into())?.into(), scale)
        }
        (Physical::INT32, Kind::Number(DType::U32)) => {
            Values::Whole(fixed(bytes, count, |x| u32::from_le_bytes(x).into())?.into())
        }
        (Physical::INT64, Kind::Number(DType::U64)) => Values::unsigned(fixed(bytes, count, long)?.into()),
        (Physical::INT32, _) => Values::Whole(fixed(bytes, count, |x| int(x).into())?.into()),
        (Physical::INT64, _) => Values::Whole(fixed(bytes, count, long)?.into()),
        (Physical::INT96, _) => Values::Unscaled(fixed(bytes, count, instant)?.into(), 0),
        (Physical::FLOAT, _) => Values::Real(fixed(bytes, count, |x| f32::from_le_bytes(x).into())?.into()),
        (Physical::DOUBLE, _) => Values::Real(fixed(bytes, count, f64::from_le_bytes)?.into()),
        (_, Kind::Number(DType::F16)) => {
            Values::Real(fixed(bytes, count, |x| f16::from_le_bytes(x).to_f64())?.into())
        }
        (Physical::BOOLEAN, _) => reject!("it is damaged: its truths have an encoding of other types"),
        (physical, _) => {
            let width =
                (physical == Physical::FIXED_LEN_BYTE_ARRAY).then(|| column.type_length().max(1) as usize);
            let strings = strings(bytes, count, width)?;
            if is_decimal { decimals(&strings, scale)? } else { Values::Bytes(strings) }
        }
    })
}
