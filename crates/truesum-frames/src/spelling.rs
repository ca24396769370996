//! Values as text: as a CSV file would have them, and so that no two keys read the same.

use std::io::{self, Write};

use truesum::DType;

use crate::{Decimal, Kind, Value};

/// The Gregorian year, month and day, so many days from 1970.
fn calendar(days: i128) -> (i128, i128, i128) {
    const CYCLE: i128 = 146_097;
    // Years are counted from the first of March 2000, so that a leap day ends its year, its four, its century and its cycle.
    let (cycles, day) = ((days - 11_017).div_euclid(CYCLE), (days - 11_017).rem_euclid(CYCLE));
    let centuries = (day / 36_524).min(3);
    let (fours, day) = ((day - 36_524 * centuries) / 1461, (day - 36_524 * centuries) % 1461);
    let years = (day / 365).min(3);
    let (year, mut day) = (2000 + 400 * cycles + 100 * centuries + 4 * fours + years, day - 365 * years);
    let mut month = 3;
    for len in [31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31] {
        if day < len {
            break;
        }
        (month, day) = (month + 1, day - len);
    }
    if month > 12 { (year + 1, month - 12, day + 1) } else { (year, month, day + 1) }
}

fn write_date(days: i128, text: &mut Vec<u8>) -> io::Result<()> {
    match calendar(days) {
        // Databases store infinity as a date that no calendar reaches.
        _ if days.abs() > 90_000_000 => write!(text, "1970-01-01 {days:+} days"),
        (year @ 0..10_000, month, day) => write!(text, "{year:04}-{month:02}-{day:02}"),
        (year, month, day) => write!(text, "{year:+05}-{month:02}-{day:02}"),
    }
}

fn write_clock(seconds: i128, text: &mut Vec<u8>) -> io::Result<()> {
    write!(text, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Whole seconds, and the rest with its point and all its places.
fn seconds_of(ticks: i128, places: u32) -> (i128, String) {
    let second = 10i128.pow(places);
    (ticks.div_euclid(second), format!(".{:01$}", ticks.rem_euclid(second), places as usize))
}

/// Without the zeros that end it.
fn shortest(fraction: &str) -> &str {
    fraction.trim_end_matches('0').trim_end_matches('.')
}

/// What is printable stays, and the rest is escaped.
fn write_binary(bytes: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() || character == '\\' {
                true => text.extend(character.to_string().as_bytes().escape_ascii()),
                false => write!(text, "{character}")?,
            }
        }
        text.extend(chunk.invalid().escape_ascii());
    }
    Ok(())
}

fn write_whole(whole: i128, kind: Kind, text: &mut Vec<u8>) -> io::Result<()> {
    match kind {
        Kind::Number(DType::Bool) => write!(text, "{}", whole != 0),
        Kind::Decimal { scale: scale @ 1.., .. } => write!(text, "{}", Decimal::new(whole, scale)),
        Kind::Date => write_date(whole, text),
        Kind::Duration { places } => {
            let (seconds, rest) = seconds_of(whole.abs(), places);
            write!(text, "{}{seconds}{} s", if whole < 0 { "-" } else { "" }, shortest(&rest))
        }
        Kind::Time { places } => {
            let (seconds, rest) = seconds_of(whole, places);
            write_clock(seconds, text).and_then(|()| write!(text, "{rest}"))
        }
        Kind::Instant { places, is_zoned } => {
            let (seconds, rest) = seconds_of(whole, places);
            write_date(seconds.div_euclid(86_400), text)?;
            text.push(b' ');
            write_clock(seconds.rem_euclid(86_400), text)?;
            write!(text, "{}{}", shortest(&rest), if is_zoned { "+00:00" } else { "" })
        }
        _ => match i64::try_from(whole) {
            Ok(short) => write!(text, "{short}"),
            Err(_) => write!(text, "{whole}"),
        },
    }
}

/// Adds a value to some text, which stays UTF-8. A null adds nothing, and text loses the spaces around it.
pub fn spell(value: Value<'_>, kind: Kind, text: &mut Vec<u8>) {
    let written = match (value, kind) {
        (Value::Null, _) => Ok(()),
        (Value::Whole(whole), _) => write_whole(whole, kind, text),
        (Value::Real(real), Kind::Number(DType::F64)) => write!(text, "{:?}", real + 0.0),
        (Value::Real(real), _) => write!(text, "{:?}", real as f32 + 0.0),
        (Value::Wide(decimal), _) => write!(text, "{decimal}"),
        (Value::Bytes(bytes), Kind::Uuid) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
            write!(text, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })
        }),
        (Value::Bytes(bytes), _) => match std::str::from_utf8(bytes) {
            Ok(words) if kind == Kind::Text => text.write_all(words.trim().as_bytes()),
            _ => write_binary(bytes, text),
        },
    };
    written.expect("a vector takes any bytes");
}
