//! Arrays and tables, as text for people and for programs.

use std::io::{self, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use truesum::{Array, DType};
use truesum_io::shortest_decimal;

/// A terminal is shown this many rows and columns from each end of a large result.
const EDGE: usize = 10;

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
        for index in 0..array.len() {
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

/// Nested lists. JSON has no infinity, NaN or complex number, so those are strings.
pub fn json_array(out: &mut dyn Write, array: &Array, shape: &[usize], first: usize) -> io::Result<()> {
    let [len, inner @ ..] = shape else {
        let text = element(array, first);
        let is_plain = array.dtype() == DType::Bool || text.ends_with(|last: char| last.is_ascii_digit());
        return if is_plain { write!(out, "{text}") } else { write!(out, "\"{text}\"") };
    };
    write!(out, "[")?;
    // An empty array's other axes may be of any length, so they are left to its shape.
    for at in 0..if array.is_empty() { 0 } else { *len } {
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
pub fn records(out: &mut dyn Write, records: &[Value], json: bool) -> io::Result<()> {
    if json {
        return writeln!(out, "{}", Value::from(records));
    }
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let objects = || records.iter().filter_map(Value::as_object);
    let header = objects().take(1).map(|object| object.keys().cloned().collect());
    let rows = header.chain(objects().map(|object| object.values().map(text).collect()));
    if io::stdout().is_terminal() {
        return aligned(out, rows);
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row)?;
    }
    writer.flush()?;
    out.write_all(writer.get_ref())
}

/// A bar on standard error, if that is a terminal.
pub fn progress(len: u64, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left")
        .expect("it is well formed");
    ProgressBar::new(len).with_style(style).with_message(unit).with_finish(ProgressFinish::AndClear)
}

pub fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "warning: {message}");
}
