//! From the records of a text table to its rows of keys and numbers.

use super::blocks::Block;
use super::fields::{Fields, Separator};
use super::head::Head;
use super::{Cell, Chosen, KEY_SEPARATOR, Selection, Sink, Totals};
use crate::table::numbers::{Notation, as_whole};
use crate::table::{BLANKS, is_a_fence, is_a_total};
use crate::{Cause, reject};

pub struct Parser<'a> {
    selection: &'a Selection,
    head: Head,
    notation: Notation,
    keys: Vec<usize>,
    columns: Vec<usize>,
}

/// What is wrong with a record, and in which column.
type Problem = (Option<usize>, String);

impl<'a> Parser<'a> {
    pub fn new(selection: &'a Selection, head: Head, notation: Notation, chosen: &Chosen) -> Self {
        let [keys, columns] = chosen.places();
        Parser { selection, head, notation, keys, columns }
    }

    #[inline(always)]
    fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty()
            || self.selection.missing.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
    }

    #[inline(always)]
    fn cell(&self, cell: &[u8]) -> Result<Cell<'static>, String> {
        if self.is_missing(cell) {
            return Ok(Cell::Empty);
        }
        self.notation.read_plainly(cell).map_or_else(|| self.unusual_cell(cell), Ok)
    }

    #[inline(never)]
    fn unusual_cell(&self, cell: &[u8]) -> Result<Cell<'static>, String> {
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

    /// The header again, as joined files have it.
    #[inline(always)]
    fn is_header(&self, record: Fields<'_>) -> bool {
        let (first, headings) = (record.get(0), &self.head.headings);
        self.head.has_header
            && first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first) == headings[0].as_bytes()
            && record.iter().skip(1).eq(headings[1..].iter().map(String::as_bytes))
    }

    #[inline(never)]
    fn join_keys(&self, record: Fields<'_>, key: &mut Vec<u8>) -> Result<(), Problem> {
        key.clear();
        for (at, &column) in self.keys.iter().enumerate() {
            let cell = record.get(column);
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
        Ok(())
    }

    /// Fills the cells, and returns the key, which may be put together in `room`.
    #[inline(always)]
    fn parse<'k>(
        &self,
        record: Fields<'k>,
        room: &'k mut Vec<u8>,
        cells: &mut [Cell],
    ) -> Result<&'k [u8], Problem> {
        let width = self.head.headings.len();
        let is_short = record.len() < width && self.head.separator == Separator::Spaces;
        if is_short
            || (record.len() > width && (width..record.len()).any(|column| !record.get(column).is_empty()))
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
        for (cell, &column) in cells.iter_mut().zip(&self.columns) {
            *cell = self.cell(record.get(column)).map_err(|problem| (Some(column), problem))?;
        }
        let plain = match self.keys[..] {
            [] => Some(&[][..]),
            [only] => Some(record.get(only)).filter(|key| key.is_ascii() && !self.notation.has_only_commas()),
            _ => None,
        };
        match plain {
            Some(key) => Ok(key),
            None => self.join_keys(record, room).map(|()| &room[..]),
        }
    }

    /// Refuses a comment that could as well be a row.
    #[cold]
    fn check_comment(&self, record: Fields<'_>, line: impl Fn() -> usize) -> Result<(), Cause> {
        let is_full = record.len() == self.head.headings.len().max(2);
        if is_full && self.parse(record, &mut Vec::new(), &mut vec![Cell::Empty; self.columns.len()]).is_ok()
        {
            reject!(
                "line {}: it could be a comment or data; remove it, or put its first cell in quotes",
                line()
            );
        }
        Ok(())
    }

    /// Whether the record at this byte is a row of data.
    #[inline(always)]
    fn is_data(&self, block: &Block, byte: usize, record: Fields<'_>) -> Result<bool, Cause> {
        let line = || block.line_of(byte);
        let Some(label) = record.label() else { return Ok(false) };
        let is_remark = (label == b"#" && self.head.separator == Separator::Spaces)
            || (record.len() == 1 && is_a_fence(label));
        if is_remark || self.is_header(record) {
            return Ok(false);
        } else if let [b'#', b' ' | b'#', ..] = block.text[byte..] {
            return self.check_comment(record, line).map(|()| false);
        }
        match (is_a_total(label) && record.len() > 1, self.selection.totals) {
            (true, None) => {
                reject!("line {}: it looks like a row of totals; add --totals skip or --totals keep", line())
            }
            (is_total, totals) => Ok(!is_total || totals == Some(Totals::Keep)),
        }
    }

    #[cold]
    fn located(&self, line: usize, (column, problem): Problem) -> Cause {
        let Some(column) = column else { return Cause::Contents(format!("line {line}: {problem}")) };
        let heading = Some(&self.head.headings[column]).filter(|_| self.head.has_header);
        let heading = heading.map(|heading| format!(" ({heading:.60})")).unwrap_or_default();
        Cause::Contents(format!("line {line}, column {}{heading}: {problem}", column + 1))
    }

    pub fn read(&self, block: &Block, sink: &mut impl Sink) -> Result<(), Cause> {
        let (mut room, mut cells) = (Vec::new(), vec![Cell::Empty; self.columns.len()]);
        self.head.separator.each_record(
            &block.text,
            #[inline(always)]
            |byte, record| {
                if self.is_data(block, byte, record)? {
                    let key = self.parse(record, &mut room, &mut cells);
                    sink.row(key.map_err(|problem| self.located(block.line_of(byte), problem))?, &cells)?;
                }
                Ok(())
            },
        )
    }
}
