//! Values as text: as a CSV file would have them, and so that no two keys read the same.

use std::io::{self, Write};

use parquet::record::Field;

use super::column::{Kind, Value};
use crate::rows::EMPTY_TEXT;

fn write_date(days: i128, text: &mut Vec<u8>) -> io::Result<()> {
    // The library's calendar ends some 260,000 years off, and databases store infinity as a date past that.
    match days {
        -90_000_000..=90_000_000 => write!(text, "{}", Field::Date(days as i32)),
        _ => write!(text, "1970-01-01 {days:+} days"),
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

/// Without the zeros that end its fraction.
fn shortest(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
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

pub fn write_key(value: &Value, kind: Kind, text: &mut Vec<u8>) -> io::Result<()> {
    match (value, kind) {
        (Value::Null, _) => Ok(()),
        (Value::Whole(truth), Kind::Truth) => write!(text, "{}", *truth != 0),
        (Value::Whole(ticks), Kind::Duration { places }) => {
            let (seconds, rest) = seconds_of(ticks.unsigned_abs().into(), places);
            write!(text, "{}{seconds}{} s", if *ticks < 0 { "-" } else { "" }, shortest(&rest))
        }
        (Value::Whole(whole), _) => write!(text, "{whole}"),
        (Value::Real(real), Kind::F64) => write!(text, "{:?}", real + 0.0),
        (Value::Real(real), _) => write!(text, "{:?}", *real as f32 + 0.0),
        (Value::Decimal(decimal), _) => write!(text, "{decimal}"),
        (Value::Ticks(ticks), Kind::Time { places }) => {
            let (seconds, rest) = seconds_of(*ticks, places);
            write_clock(seconds, text).and_then(|()| write!(text, "{rest}"))
        }
        (Value::Ticks(ticks), Kind::Instant { places, is_zoned }) => {
            let (seconds, rest) = seconds_of(*ticks, places);
            write_date(seconds.div_euclid(86_400), text)?;
            text.push(b' ');
            write_clock(seconds.rem_euclid(86_400), text)?;
            write!(text, "{}{}", shortest(&rest), if is_zoned { "+00:00" } else { "" })
        }
        (Value::Ticks(days), _) => write_date(*days, text),
        (Value::Bytes(bytes), Kind::Uuid) => bytes.data().iter().enumerate().try_for_each(|(at, byte)| {
            write!(text, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })
        }),
        (Value::Bytes(bytes), _) => match std::str::from_utf8(bytes.data()) {
            Ok(words) if words.is_empty() || (kind == Kind::Text && words.trim().is_empty()) => {
                text.write_all(EMPTY_TEXT)
            }
            Ok(words) if kind == Kind::Text => text.write_all(words.trim().as_bytes()),
            _ => write_binary(bytes.data(), text),
        },
    }
}

/// Whether a word of `--missing` is this value.
pub fn is_spelt(value: &Value, kind: Kind, word: &str) -> bool {
    match (value, kind) {
        (Value::Real(real), _) if real.is_nan() => word.eq_ignore_ascii_case("nan"),
        (Value::Real(real), Kind::F32) => word.parse() == Ok(*real as f32),
        (Value::Real(real), _) => word.parse() == Ok(*real),
        (Value::Whole(whole), _) if kind != Kind::Truth => word.parse() == Ok(*whole),
        (Value::Decimal(decimal), _) => shortest(&decimal.to_string()) == shortest(word),
        _ => {
            let mut text = Vec::new();
            write_key(value, kind, &mut text).is_ok()
                && (text.eq_ignore_ascii_case(word.as_bytes()) || (text == EMPTY_TEXT && word.is_empty()))
        }
    }
}
