//! Arrays and tables, as text for people and for programs.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use truesum::{Array, DType, Device, Progress};
use truesum_io::shortest_decimal;

use crate::stdout::is_unread;

/// A terminal is shown this many rows and columns from each end of a large result.
const EDGE: usize = 10;
/// And this many records.
pub const MOST_ALIGNED: usize = 1000;

/// The element of a host array with this index in C order.
pub fn element(array: &Array, index: usize) -> String {
    let size = array.dtype().size();
    shortest_decimal(array.dtype(), &array.as_bytes().unwrap_or_default()[index * size..][..size])
}

/// One line for each row along the last axis, or for each element of a one-dimensional array.
pub fn array(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    let columns = if let [_, .., last] = array.shape() { *last } else { 1 };
    let rows = array.len() / columns.max(1);
    if !io::stdout().is_terminal() || array.len() <= 1 {
        for index in (0..array.len()).take_while(|_| !is_unread()) {
            write!(out, "{}{}", element(array, index), if (index + 1) % columns == 0 { '\n' } else { ',' })?;
        }
        return Ok(());
    }
    let shown = |len: usize, edge: usize| -> Vec<_> {
        match len > 2 * edge + 1 {
            true => (0..edge).map(Some).chain([None]).chain((len - edge..len).map(Some)).collect(),
            false => (0..len).map(Some).collect(),
        }
    };
    let (shown_rows, shown_columns) = (shown(rows, EDGE), shown(columns, EDGE / 3));
    let cell = |row: Option<usize>, column| {
        row.zip(column).map_or("...".into(), |(r, c)| element(array, r * columns + c))
    };
    let cells = shown_rows.iter().map(|&row| shown_columns.iter().map(|&column| cell(row, column)).collect());
    aligned(out, cells)?;
    if shown_rows.contains(&None) || shown_columns.contains(&None) {
        writeln!(out, "{} of shape {:?}; use -o or a pipe for all of it", array.dtype(), array.shape())?;
    }
    Ok(())
}

/// JSON has no infinity, NaN or complex number, so those are strings.
pub fn json_number(text: String) -> String {
    if text.ends_with(|last: char| last.is_ascii_digit()) { text } else { format!("\"{text}\"") }
}

/// Nested lists.
pub fn json_array(out: &mut dyn Write, array: &Array, shape: &[usize], first: usize) -> io::Result<()> {
    let [len, inner @ ..] = shape else {
        let text = element(array, first);
        return write!(out, "{}", if array.dtype() == DType::Bool { text } else { json_number(text) });
    };
    write!(out, "[")?;
    // An empty array's other axes may be of any length, so they are left to its shape.
    for at in (0..if array.is_empty() { 0 } else { *len }).take_while(|_| !is_unread()) {
        write!(out, "{}", if at > 0 { "," } else { "" })?;
        json_array(out, array, inner, first + at * inner.iter().product::<usize>())?;
    }
    write!(out, "]")
}

fn aligned(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    writeln!(out, "{}", table.trim_fmt())
}

/// Records that all have the same keys: as JSON, aligned on a terminal, or else as CSV.
pub fn records(out: &mut dyn Write, records: impl IntoIterator<Item = Value>, json: bool) -> io::Result<()> {
    let records = records.into_iter();
    if json {
        write!(out, "[")?;
        records
            .enumerate()
            .try_for_each(|(at, record)| write!(out, "{}{record}", if at > 0 { "," } else { "" }))?;
        return writeln!(out, "]");
    }
    rows(out, rows_of(records))
}

/// A header and rows: aligned on a terminal, or else as CSV.
pub fn rows(out: &mut dyn Write, mut rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return csv_rows(out, rows.take_while(|_| !is_unread()));
    }
    let printable = |cell: &String| cell.replace(is_a_code, "\u{fffd}");
    aligned(out, rows.by_ref().take(MOST_ALIGNED + 1).map(|row| row.iter().map(printable).collect()))?;
    match rows.count() {
        0 => Ok(()),
        more => writeln!(out, "and {more} more; use a file or a pipe for all of them"),
    }
}

/// The keys, and then each record's values.
fn rows_of(records: impl Iterator<Item = Value>) -> impl Iterator<Item = Vec<String>> {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let mut records = records.peekable();
    let header = records.peek().and_then(Value::as_object).map(|first| first.keys().cloned().collect());
    header
        .into_iter()
        .chain(records.filter_map(move |record| Some(record.as_object()?.values().map(text).collect())))
}

pub fn csv(out: &mut dyn Write, records: impl Iterator<Item = Value>) -> io::Result<()> {
    csv_rows(out, rows_of(records))
}

pub fn csv_rows(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row)?;
    }
    writer.flush()
}

/// A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. The cell is the end of `text`.
pub fn keep_as_text(text: &mut Vec<u8>, start: usize) {
    let cell = &text[start..];
    let is_formula =
        cell.iter().find(|&&byte| byte != b' ').is_some_and(|first| b"=+-@\t\r\n".contains(first));
    if is_formula && !String::from_utf8_lossy(cell).parse().is_ok_and(f64::is_finite) {
        text.insert(start, b'\'');
    }
}

/// Puts quotes around the end of `text`, if CSV needs them.
pub fn quote(text: &mut Vec<u8>, start: usize) {
    if text[start..].iter().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
        let cell = String::from_utf8_lossy(&text.split_off(start)).replace('"', "\"\"");
        text.extend(format!("\"{cell}\"").bytes());
    }
}

/// A bar on standard error, if that is a terminal. It is cleared when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(unit: &'static str) -> Bar {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left")
            .expect("it is well formed");
        Bar(ProgressBar::no_length()
            .with_style(style)
            .with_message(unit)
            .with_finish(ProgressFinish::AndClear))
    }

    /// Takes the bar off the terminal while something is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Progress for Bar {
    fn reached(&mut self, done: u64, whole: u64) -> ControlFlow<()> {
        self.0.set_length(whole);
        self.0.set_position(done);
        ControlFlow::Continue(())
    }
}

/// Whether a terminal would obey a character, or turn the text around, in place of showing it.
pub fn is_a_code(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Everything for standard error goes through here, since a message may quote any file.
pub fn say(message: impl Display) {
    let mut shown = String::new();
    for character in message.to_string().replace("\r\n", "\n").chars() {
        if is_a_code(character) && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    let _ = writeln!(io::stderr(), "{shown}");
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// Writes an array to `output` if there is one, and else prints it.
pub fn result(
    out: &mut dyn Write,
    op: &str,
    device: &Device,
    result: &Array,
    output: Option<&Path>,
    is_json: bool,
) -> anyhow::Result<()> {
    if let Some(path) = output {
        truesum_io::write_npy(path, result)?;
    }
    if is_json {
        let (dtype, shape) = (result.dtype(), result.shape());
        write!(out, r#"{{"op":"{op}","device":"{device}","dtype":"{dtype}","shape":{shape:?}"#)?;
        if output.is_none() {
            write!(out, r#","result":"#)?;
            json_array(out, result, shape, 0)?;
        }
        writeln!(out, "}}")?;
    } else if output.is_none() {
        array(out, result)?;
    }
    Ok(())
}
