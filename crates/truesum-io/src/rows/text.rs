//! CSV and its relatives, a block to a thread.

use std::io::Read;

use super::blocks::{BLOCK_BYTES, Block, Blocks};
use super::fields::Separator;
use super::head::Head;
use super::parser::Parser;
use super::{Chosen, Selection, Sink, share_out};
use crate::table::numbers::{Notation, is_meant_as_one};
use crate::{Cause, reject};

pub fn read<S: Sink>(
    bytes: impl Read + Send,
    selection: &Selection,
    threads: usize,
    sink: impl Fn(&Chosen) -> S,
) -> Result<(Chosen, Vec<S>), Cause> {
    let mut reader =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut start = Vec::new();
    let is_all = reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut start)? < BLOCK_BYTES;
    let newline = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
    let Some(whole_lines) =
        if is_all { Some(start.len()) } else { memchr::memrchr(newline, &start) }.map(|end| &start[..end])
    else {
        reject!("its first line is longer than 1 MiB");
    };

    let head = Head::of(whole_lines, selection)?;
    let sample = head.sample(whole_lines);
    // The stump of any file could pass for a header.
    if sample.is_empty() && selection.columns.is_empty() {
        reject!("it is truncated, or a table with no rows; for such a table, name its columns with --column");
    }
    let cells_in =
        |column: usize| sample.iter().filter_map(move |record| record.cells.get(column)).map(String::as_str);
    // A column with any number is taken, so that a mistyped cell is an error and does not drop the rest.
    let chosen = selection.find(&head.headings, |column| {
        cells_in(column).any(is_meant_as_one) || cells_in(column).all(str::is_empty)
    })?;
    let numbers = chosen.columns.iter().flat_map(|column| cells_in(column.place));
    let usual = match head.separator {
        Separator::Mark(b',') => Some('.'),
        Separator::Mark(b';') => Some(','),
        _ => None,
    };
    let notation = Notation::of(numbers, usual == Some(','))
        .or_else(usual, || Notation::of((0..head.headings.len()).flat_map(cells_in), false));
    drop(sample);

    let mut rest = Block { text: start, first_line: 1, newline };
    rest.first_line = rest.line_of(head.body);
    rest.text.drain(..head.body);
    let blocks = Blocks { reader, separator: head.separator, rest };
    let parser = Parser::new(selection, head, notation, &chosen);
    let mut sinks = Vec::from_iter((0..threads).map(|_| sink(&chosen)));
    share_out(blocks, &mut sinks, |block, sink| parser.read(&block, sink))?;
    Ok((chosen, sinks))
}
