//! CSV and its relatives, a block to a thread.

use std::io::Read;

use super::blocks::{BLOCK_BYTES, Block, Blocks};
use super::fields::{Fields, Separator};
use super::head::Head;
use super::record::bare;
use super::{Cell, Chosen, KEY_SEPARATOR, Selection, Sink, Totals, share_out};
use crate::table::BLANKS;
use crate::table::numbers::{Notation, as_whole, is_meant_as_one};
use crate::{Cause, reject};

struct Parser<'a> {
    selection: &'a Selection,
    head: Head,
    notation: Notation,
    keys: Vec<usize>,
    columns: Vec<usize>,
}

/// What is wrong with a record, and in which column.
type Problem = (Option<usize>, String);

#[inline(always)]
fn is_a_total(record: Fields<'_>) -> bool {
    const LABELS: [&str; 7] = ["total", "totals", "subtotal", "sum", "summe", "gesamt", "totaal"];
    let label = record.iter().map(bare).find(|cell| !cell.is_empty()).unwrap_or_default();
    let label = label.strip_suffix(b":").unwrap_or(label);
    matches!(label.last().map(u8::to_ascii_lowercase), Some(b'l' | b's' | b'm' | b'e' | b't'))
        && record.len() > 1
        && (LABELS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(label))
            || label.last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b" total")))
}

impl Parser<'_> {
    #[inline(always)]
    fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty()
            || self.selection.missing.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
    }

    #[inline(always)]
    fn cell(&self, cell: &[u8]) -> Result<Cell, String> {
        if self.is_missing(cell) {
            return Ok(Cell::Empty);
        }
        self.notation.read_plainly(cell).map_or_else(|| self.unusual_cell(cell), Ok)
    }

    #[inline(never)]
    fn unusual_cell(&self, cell: &[u8]) -> Result<Cell, String> {
        let text = std::str::from_utf8(cell).map_or_else(|_| String::from_utf8_lossy(cell), Into::into);
        if let Ok(whole) = text.parse() {
            return Ok(Cell::Whole(whole));
        }
        match self.notation.read(&text) {
            Ok(real) => Ok(as_whole(&text, real).map_or(Cell::Real(real), Cell::Whole)),
            Err(_) if self.selection.takes_text => Ok(Cell::Whole(0)),
            Err(problem)
                if BLANKS
                    .iter()
                    .chain(&["null", "none", "#n/a"])
                    .any(|blank| blank.eq_ignore_ascii_case(&text)) =>
            {
                Err(format!("{problem}; if it stands for no value, add --missing {text}"))
            }
            Err(problem) if self.selection.columns.is_empty() => {
                Err(format!("{problem}; to leave this column out, name the others with --column"))
            }
            Err(problem) => Err(problem),
        }
    }

    /// Empty rows, comments between spaces, and the header again, as joined files have it.
    #[inline(always)]
    fn is_passed_over(&self, record: Fields<'_>) -> bool {
        let (first, headings) = (bare(record.get(0)), &self.head.headings);
        let unmarked = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first);
        match first {
            [] => record.iter().all(|cell| bare(cell).is_empty()),
            [b'#'] if self.head.separator == Separator::Spaces => true,
            _ if !self.head.has_header || unmarked != headings[0].as_bytes() => false,
            _ => record.iter().map(bare).skip(1).eq(headings[1..].iter().map(String::as_bytes)),
        }
    }

    #[inline(always)]
    fn parse(&self, record: Fields<'_>, key: &mut Vec<u8>, cells: &mut [Cell]) -> Result<(), Problem> {
        let (width, cell_in) = (self.head.headings.len(), |column: usize| bare(record.get(column)));
        let is_short = record.len() < width && self.head.separator == Separator::Spaces;
        if is_short
            || (record.len() > width && (width..record.len()).any(|column| !cell_in(column).is_empty()))
        {
            let hint = if self.head.separator == Separator::Mark(b',') {
                "; a cell with a comma needs quotes"
            } else {
                ""
            };
            return Err((
                None,
                format!("it has {} cells, and the table has {width} columns{hint}", record.len()),
            ));
        }
        key.clear();
        for (at, &column) in self.keys.iter().enumerate() {
            let cell = cell_in(column);
            key.extend((at > 0).then_some(KEY_SEPARATOR));
            if cell.is_ascii() && !self.notation.has_only_commas() {
                key.extend_from_slice(cell);
                continue;
            }
            let Ok(text) = std::str::from_utf8(cell).map(str::trim) else {
                return Err((Some(column), "it is not UTF-8; save the file as CSV UTF-8".into()));
            };

            if self.notation.has_only_commas()
                && text.contains(',')
                && text.replace(',', ".").parse::<f64>().is_ok()
            {
                key.extend(text.replace(',', ".").as_bytes());
            } else {
                key.extend(text.as_bytes());
            }
        }
        for (cell, &column) in cells.iter_mut().zip(&self.columns) {
            *cell = self.cell(cell_in(column)).map_err(|problem| (Some(column), problem))?;
        }
        Ok(())
    }

    fn read(&self, block: &Block, sink: &mut impl Sink) -> Result<(), Cause> {
        let (mut key, mut cells) = (Vec::new(), vec![Cell::Empty; self.columns.len()]);
        self.head.separator.each_record(&block.text, |byte, record| {
            if self.is_passed_over(record) {
                return Ok(());
            }
            let parsed = self.parse(record, &mut key, &mut cells);
            if let [b'#', b' ' | b'#', ..] = block.text[byte..] {
                if parsed.is_ok() && record.len() == self.head.headings.len().max(2) {
                    reject!(
                        "line {}: it could be a comment or data; remove it, or put its first cell in quotes",
                        block.line_of(byte)
                    );
                }
                return Ok(());
            } else if self.selection.totals != Some(Totals::Keep) && is_a_total(record) {
                if self.selection.totals.is_none() {
                    reject!(
                        "line {}: it looks like a row of totals; add --totals skip or --totals keep",
                        block.line_of(byte)
                    );
                }
                return Ok(());
            }
            match parsed {
                Ok(()) => Ok(sink.row(&key, &cells)?),
                Err((None, problem)) => reject!("line {}: {problem}", block.line_of(byte)),
                Err((Some(column), problem)) => {
                    let heading = Some(&self.head.headings[column]).filter(|_| self.head.has_header);
                    let heading = heading.map(|heading| format!(" ({heading:.60})")).unwrap_or_default();
                    reject!("line {}, column {}{heading}: {problem}", block.line_of(byte), column + 1)
                }
            }
        })
    }
}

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
    let [keys, columns] = chosen.places();
    let parser = Parser { selection, head, notation, keys, columns };
    let mut sinks = Vec::from_iter((0..threads).map(|_| sink(&chosen)));
    share_out(blocks, &mut sinks, |block, sink| parser.read(&block, sink))?;
    Ok((chosen, sinks))
}
