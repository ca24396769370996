//! From the records of a text table to its rows of keys and numbers.

use truesum_frames::Decimal;

use super::{Cell, Chosen, KEY_SEPARATOR, Selection, Sink};
use crate::table::blocks::Block;
use crate::table::decimals::typed_decimal;
use crate::table::fields::Fields;
use crate::table::findings::LineCounts;
use crate::table::layout::{COMMENT_OR_DATA, Fault, JOINED, Layout};
use crate::table::may_mean_no_value;
use crate::table::numbers::{Notation, as_whole};
use crate::table::record::ends_in_a_gap;
use crate::{Cause, Lines};

pub struct Parser<'a> {
    selection: &'a Selection,
    layout: Layout<'a>,
    header_line: Option<usize>,
    /// Each one's place, and whether its numbers have decimal commas.
    keys: Vec<(usize, bool)>,
    columns: Vec<NumberColumn>,
}

struct NumberColumn {
    place: usize,
    notation: Notation,
    /// The words for an empty cell that are numbers. A cell may spell one in any way, as pandas writes -999 as `-999.0`.
    sentinels: Vec<f64>,
}

impl NumberColumn {
    fn new(place: usize, notation: Notation, missing: &[String]) -> NumberColumn {
        let numbers = missing.iter().filter(|word| word.contains(|letter: char| letter.is_ascii_digit()));
        let sentinels = numbers.filter_map(|word| word.parse().ok().or(notation.read(word).ok())).collect();
        NumberColumn { place, notation, sentinels }
    }

    #[inline(always)]
    fn is_sentinel(&self, number: f64) -> bool {
        !self.sentinels.is_empty() && self.sentinels.contains(&number)
    }
}

/// What one thread has seen besides what its sink has.
pub struct Seen {
    pub lines: LineCounts,
    pub rows: usize,
    /// Roughly, to tell whether the last row is a total.
    pub sums: Vec<f64>,
    /// The first line of its last block with any row, and the last row of that.
    pub last: Option<(usize, Vec<f64>)>,
    /// Whether there has been an empty row since the last of data.
    is_in_gap: bool,
}

impl Seen {
    pub fn new(columns: usize) -> Seen {
        Seen { lines: LineCounts::default(), rows: 0, sums: vec![0.0; columns], last: None, is_in_gap: false }
    }
}

#[inline(always)]
fn roughly(cell: Cell<'_>) -> f64 {
    match cell {
        Cell::Whole(whole) => whole as f64,
        Cell::Real(real) => real,
        _ => 0.0,
    }
}

/// A column, and what is wrong with its cell.
type Problem = (usize, String);

impl<'a> Parser<'a> {
    pub fn new(selection: &'a Selection, layout: Layout<'a>, chosen: &mut Chosen) -> Self {
        let [keys, columns] = chosen.places();
        let notations = layout.notations(&columns, &mut chosen.findings);
        let key = |place: usize| (place, layout.convention.has_commas_in_keys(&layout.columns[place]));
        let column = |(place, notation)| NumberColumn::new(place, notation, &selection.missing);
        let (keys, columns) =
            (keys.into_iter().map(key).collect(), columns.into_iter().zip(notations).map(column).collect());
        Parser { selection, layout, header_line: chosen.findings.header, keys, columns }
    }

    #[inline(always)]
    fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty()
            || self.selection.missing.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell))
    }

    /// Not so of `true` and `false`, nor of a number that is read exactly and may share its f64 with another.
    fn is_just_its_f64(&self, number: Cell<'_>, text: &str) -> bool {
        let mantissa = text.split(['e', 'E', 'd', 'D']).next().unwrap_or_default();
        let digits = mantissa.replace(|letter: char| !letter.is_ascii_digit(), "");
        match number {
            Cell::Whole(whole) => !digits.is_empty() && whole.unsigned_abs() < 1 << 53,
            _ => !self.selection.has_exact_decimals || digits.trim_matches('0').len() <= f64::DIGITS as usize,
        }
    }

    #[inline(never)]
    fn unusual_cell(&self, cell: &[u8], column: &NumberColumn) -> Result<Cell<'static>, String> {
        let text = std::str::from_utf8(cell).map_or_else(|_| String::from_utf8_lossy(cell), Into::into);
        let otherwise = |_| {
            column
                .notation
                .read(&text)
                .map(|real| as_whole(&text, real).map_or(Cell::Real(real), Cell::Whole))
        };
        match text.parse().map(Cell::Whole).or_else(otherwise) {
            Ok(number) if column.is_sentinel(roughly(number)) && self.is_just_its_f64(number, &text) => {
                Ok(Cell::Empty)
            }
            Ok(number) => Ok(number),
            Err(_) if self.selection.takes_text => Ok(Cell::Whole(0)),
            Err(problem) if may_mean_no_value(&text) => {
                Err(format!("{problem}; if it stands for no value, add --missing {text}"))
            }
            Err(problem) if self.selection.columns.is_empty() => {
                Err(format!("{problem}; to leave this column out, name the others with --column"))
            }
            Err(problem) => Err(problem),
        }
    }

    #[inline(never)]
    fn join_keys(&self, record: Fields<'_>, key: &mut Vec<u8>) -> Result<(), Problem> {
        key.clear();
        for (at, &(column, has_commas)) in self.keys.iter().enumerate() {
            let cell = record.get(column);
            key.extend((at > 0).then_some(KEY_SEPARATOR));
            if cell.is_ascii() && !has_commas {
                key.extend_from_slice(cell);
                continue;
            }
            let Ok(text) = std::str::from_utf8(cell).map(str::trim) else {
                return Err((column, "it is not UTF-8; save the file as CSV UTF-8".into()));
            };
            if has_commas && text.contains(',') && text.replace(',', ".").parse::<f64>().is_ok() {
                key.extend(text.replace(',', ".").as_bytes());
            } else {
                key.extend(text.as_bytes());
            }
        }
        Ok(())
    }

    /// Fills the cells and adds them to the sums, and returns the key, which may be put together in `room`.
    #[inline(always)]
    fn parse<'k>(
        &self,
        record: Fields<'k>,
        is_ascii: bool,
        room: &'k mut Vec<u8>,
        cells: &mut [Cell],
        sums: &mut [f64],
    ) -> Result<&'k [u8], Problem> {
        for ((cell, sum), column) in cells.iter_mut().zip(sums).zip(&self.columns) {
            let text = record.get(column.place);
            // Each usual kind is stored from its own arm, since a copy of a whole cell would wait for its parts.
            match column.notation.read_plainly(text).filter(|_| !self.is_missing(text)) {
                Some(Cell::Real(real)) if !column.is_sentinel(real) => {
                    (*cell, *sum) = (Cell::Real(real), *sum + real)
                }
                Some(Cell::Whole(whole)) if !column.is_sentinel(whole as f64) => {
                    (*cell, *sum) = (Cell::Whole(whole), *sum + whole as f64)
                }
                _ if self.is_missing(text) => *cell = Cell::Empty,
                _ => {
                    *cell = self.unusual_cell(text, column).map_err(|problem| (column.place, problem))?;
                    *sum += roughly(*cell);
                }
            }
        }
        let plain = match self.keys[..] {
            [] => Some(&[][..]),
            [(only, false)] => Some(record.get(only)).filter(|key| is_ascii || key.is_ascii()),
            _ => None,
        };
        match plain {
            Some(key) => Ok(key),
            None => self.join_keys(record, room).map(|()| &room[..]),
        }
    }

    /// The cells, with each finite float as the decimal that was typed. `room` has a place for each.
    #[inline(never)]
    fn as_typed<'r>(
        &self,
        record: Fields<'_>,
        cells: &[Cell<'static>],
        room: &'r mut [Decimal],
    ) -> Result<Vec<Cell<'r>>, Problem> {
        let typed = |((&cell, room), &NumberColumn { place, .. }): (
            (&Cell<'static>, &'r mut Decimal),
            &NumberColumn,
        )| {
            let Cell::Real(real) = cell else { return Ok(cell) };
            let Some(decimal) = typed_decimal(record.get(place), real) else { return Ok(cell) };
            *room = decimal.map_err(|problem| (place, problem))?;
            Ok(Cell::Decimal(room))
        };
        cells.iter().zip(room).zip(&self.columns).map(typed).collect()
    }

    #[cold]
    fn in_cell(&self, line: usize, (column, problem): Problem) -> Cause {
        let heading = Some(&self.layout.headings.all[column]).filter(|_| self.layout.has_header());
        let heading = heading.map(|heading| format!(" ({:.60})", heading.escape_debug().to_string()));
        let may_be_units = self.header_line.is_some_and(|header| line == header + 1);
        Cause::Contents(format!(
            "line {line}, column {}{}: {problem}{}",
            column + 1,
            heading.unwrap_or_default(),
            if may_be_units { "; if this line has the units, add --units-row" } else { "" }
        ))
    }

    #[cold]
    fn in_line(&self, line: usize, fault: Fault) -> Cause {
        let problem = match fault {
            Fault::CommentOrData => COMMENT_OR_DATA.into(),
            Fault::Total => "looks like a row of totals; add --totals skip or --totals keep".into(),
            Fault::Joined => JOINED.into(),
            Fault::Width(cells) => self.layout.describe_width(cells),
        };
        Cause::Contents(format!("line {line}: it {problem}"))
    }

    /// Whether a record is a row of a series, whose blocks come in their order.
    fn is_in_series(
        &self,
        block: &Block,
        byte: usize,
        record: Fields<'_>,
        is_row: bool,
        seen: &mut Seen,
    ) -> bool {
        let (before, rest) = block.text.split_at(byte);
        let is_empty = record.label().is_none();
        let is_row = is_row || (is_empty && self.layout.columns.len() == 1 && rest.starts_with(b"\""));
        seen.is_in_gap |= ends_in_a_gap(before) || matches!(before, b"\n" | b"\r\n") || (is_empty && !is_row);
        if is_row && std::mem::take(&mut seen.is_in_gap) && seen.rows > 0 {
            seen.lines.add(Lines::Gaps, || block.line_of(byte) - 1);
        }
        is_row
    }

    pub fn read(&self, block: &Block, sink: &mut impl Sink, seen: &mut Seen) -> Result<(), Cause> {
        let (mut room, mut cells, before) = (Vec::new(), vec![Cell::Empty; self.columns.len()], seen.rows);
        let mut decimals =
            vec![Decimal::default(); if self.selection.has_exact_decimals { cells.len() } else { 0 }];
        // It is quicker to ask this of a block than of each key.
        let is_ascii = block.text.is_ascii();
        self.layout.separator.each_record(
            &block.text,
            #[inline(always)]
            |byte, record| {
                let is_row = self.layout.is_row(block, byte, record, &mut seen.lines);
                let is_row = is_row.map_err(|fault| self.in_line(block.line_of(byte), fault))?;
                let is_taken = match self.selection.is_series {
                    true => self.is_in_series(block, byte, record, is_row, seen),
                    false => is_row,
                };
                if is_taken {
                    let parsed = self.parse(record, is_ascii, &mut room, &mut cells, &mut seen.sums);
                    let in_cell = |problem| self.in_cell(block.line_of(byte), problem);
                    let key = parsed.map_err(in_cell)?;
                    let typed;
                    let row = if decimals.is_empty() {
                        &cells
                    } else {
                        typed = self.as_typed(record, &cells, &mut decimals).map_err(in_cell)?;
                        &typed
                    };
                    sink.row(key, row)?;
                    seen.rows += 1;
                }
                Ok::<_, Cause>(())
            },
        )?;
        seen.is_in_gap |= ends_in_a_gap(&block.text);
        if seen.rows > before {
            seen.last = Some((block.first_line, cells.into_iter().map(roughly).collect()));
        }
        Ok(())
    }
}
