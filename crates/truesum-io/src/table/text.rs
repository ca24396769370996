//! Opens a table in text, and finds its layout.

use std::io::{self, Read};
use std::path::Path;

use memchr::{memchr_iter, memrchr};

use super::blocks::{BLOCK_BYTES, Block, Blocks, LONGEST_RECORD};
use super::fields::Separator;
use super::header::Start;
use super::headings::Headings;
use super::layout::Layout;
use super::numbers::may_be_one;
use super::record::{Record, aside, records};
use super::survey::{Convention, Survey};
use super::top::Top;
use super::{Findings, Header, Lines, Stated, Totals, separator};
use crate::{Cause, reject};

pub const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// What is wanted of a table.
#[derive(Default)]
pub struct Request<'a> {
    pub stated: Stated,
    /// The columns that it should have.
    pub names: Vec<&'a str>,
    pub missing: &'a [String],
    pub totals: Option<Totals>,
    /// Its first row is data, unless its header is stated.
    pub is_grid: bool,
    /// All of it is taken in, and not only its first MiB, to judge its columns.
    pub is_whole: bool,
}

pub struct Text<'a> {
    pub layout: Layout<'a>,
    pub findings: Findings,
    /// What is under the header: the blocks that its columns were judged by, and the rest.
    pub sample: Vec<Block>,
    pub rest: Blocks<Box<dyn Read + Send + 'a>>,
    /// How many records were judged, and whether those were all.
    pub judged: (usize, bool),
}

/// As UTF-8, from that or UTF-16, in gzip or not.
fn decoded<'a>(mut bytes: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut mark = Vec::new();
    bytes.by_ref().take(2).read_to_end(&mut mark)?;
    let (is_packed, bytes) = (mark == GZIP_MARK, io::Cursor::new(mark).chain(bytes));
    let bytes: Box<dyn Read + Send> =
        if is_packed { Box::new(flate2::read::MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    Ok(Box::new(
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}

/// The first MiB, or more if that has no three lines; and where its last whole line ends.
fn start_of(reader: &mut impl Read) -> Result<(Block, usize), Cause> {
    let mut text = Vec::new();
    loop {
        let is_all = reader.take(BLOCK_BYTES as u64).read_to_end(&mut text)? < BLOCK_BYTES;
        let newline = if text.contains(&b'\r') && !text.contains(&b'\n') { b'\r' } else { b'\n' };
        if text.contains(&0) {
            reject!("it is not text, or not in UTF-8, for it has a NUL byte; save it as CSV");
        } else if is_all && text.trim_ascii().is_empty() {
            reject!("it is empty");
        } else if is_all || memchr_iter(newline, &text).count() > 2 || text.len() > 2 * LONGEST_RECORD {
            let Some(end) = is_all.then_some(text.len()).or_else(|| memrchr(newline, &text)) else {
                reject!("line 1 is longer than 16 MiB");
            };
            return Ok((Block { text, first_line: 1, newline }, end));
        }
    }
}

/// What Excel's first line of `sep=;` states, and the byte after it.
fn stated_in(text: &[u8]) -> Option<(Separator, usize)> {
    let end = text.iter().position(|byte| b"\r\n".contains(byte))?;
    let ([b's', b'e', b'p', b'=', mark] | [b'"', b's', b'e', b'p', b'=', mark, b'"']) = text[..end] else {
        return None;
    };
    Some((Separator::Mark(mark), end))
}

fn first_byte_of(line: usize, text: &[u8], newline: u8) -> Result<usize, Cause> {
    let mut starts = [0].into_iter().chain(memchr_iter(newline, text).map(|end| end + 1));
    let is_filled = |&byte: &usize| text.get(byte).is_some_and(|byte| !b"\r\n".contains(byte));
    match line.checked_sub(1).and_then(|line| starts.nth(line)).filter(is_filled) {
        Some(byte) => Ok(byte),
        None => reject!("line {line} cannot be the header, for it is empty, or is not in the first MiB"),
    }
}

/// Where the rows start: past the header, and any ruler under it.
fn end_of(header: &Record, all: &[Record]) -> usize {
    // Markdown's may be as short as `|-|-|`, which elsewhere is a row of blanks.
    let is_a_ruler = |next: &&Record| match &next.cells[..] {
        [first, dashes @ .., last] if first.is_empty() && last.is_empty() && header.cell(0).is_empty() => {
            next.aside == Some(Lines::Rulers) || dashes.iter().all(|cell| ["-", "--"].contains(&&cell[..]))
        }
        _ => next.aside == Some(Lines::Rulers),
    };
    all.iter().find(|next| next.first_byte == header.end).filter(is_a_ruler).unwrap_or(header).end
}

/// It must be no row of data, so it has a word over some numbers, and no number but a ratio's unit: 1, or a power such as `1e-3`.
fn units_under<'a>(top: &Top<'a>, header: usize) -> Result<&'a Record, Cause> {
    let may_be_a_unit = |cell: &String| cell == "1" || cell.starts_with("1e-") || !may_be_one(cell);
    let is_of_units = |row: &&Record| {
        row.cells.iter().all(may_be_a_unit) && top.heads_numbers(row.cells.iter().enumerate())
    };
    match top.rows.get(header + 1).copied().filter(is_of_units) {
        Some(row) => Ok(row),
        None => reject!("the row under its header has no units for --units-row to skip; see --header"),
    }
}

impl<'a> Text<'a> {
    /// A file, or for `-` standard input.
    pub fn open_file(path: &Path, request: &Request<'a>) -> Result<Text<'a>, Cause> {
        Text::open(crate::system::open_input(path)?, request)
    }

    pub fn open(bytes: impl Read + Send + 'a, request: &Request<'a>) -> Result<Text<'a>, Cause> {
        let &Request { stated, missing, totals, is_grid, .. } = request;
        let (mut reader, mut findings) = (decoded(bytes)?, Findings::default());
        let (mut start, end) = start_of(&mut reader)?;
        let (text, line_of) = (&start.text[..end], |byte| start.line_of(byte));

        let (in_file, first) = stated_in(text).map_or((None, 0), |(separator, end)| (Some(separator), end));
        let from = match stated.header {
            Some(Header::Line(line)) => first_byte_of(line, text, start.newline)?,
            _ => first,
        };
        let separator = (stated.separator.or(in_file))
            .unwrap_or_else(|| separator::guess(text, from, &stated, is_grid, &mut findings.doubts));
        let all = records(text, from, separator);
        let top = Top::of(&all, separator, missing);
        let place = match stated.header {
            Some(Header::Line(line)) if top.rows.first().is_none_or(|row| row.first_byte != from) => {
                reject!("line {line} cannot be the header, for it has no headings")
            }
            Some(Header::Line(_)) => Start::Header(0),
            _ if is_grid => Start::Data(top.rows.len()),
            Some(Header::Absent) => Start::Data(top.first_row()),
            None => top.guess(&request.names, stated.has_units_row, &line_of, &mut findings.doubts)?,
        };
        let units = match place {
            _ if !stated.has_units_row => None,
            Start::Header(at) => Some(units_under(&top, at)?),
            Start::Data(_) => {
                reject!("no header was found for --units-row to follow; give its line with --header")
            }
        };
        units.iter().for_each(|row| findings.lines.add(Lines::Units, || line_of(row.first_byte)));
        let (headings, header, above, body) = match place {
            Start::Header(at) => {
                let row = top.rows[at];
                (top.headings(at), row.cells.clone(), row.first_byte, end_of(units.unwrap_or(row), &all))
            }
            Start::Data(at) => {
                let (width, byte) =
                    top.rows.get(at).map_or((1, from), |row| (row.cells.len(), row.first_byte));
                ((1..=width).map(|number| number.to_string()).collect(), Vec::new(), byte, byte)
            }
        };
        (findings.separator, findings.header) =
            (Some(separator), (!header.is_empty()).then(|| line_of(above)));
        for row in records(&text[..above], first.min(above), separator) {
            if row.width() > 0 && row.aside != Some(Lines::Rulers) {
                findings.lines.add(Lines::Above, || line_of(row.first_byte));
            }
        }

        start.first_line = line_of(body);
        start.text.drain(..body);
        let mut rest = Blocks { reader, separator, rest: start };
        let sample: Vec<_> =
            rest.by_ref().take(if request.is_whole { usize::MAX } else { 1 }).collect::<Result<_, _>>()?;
        let (mut columns, mut judged) = (vec![Survey::default(); headings.len()], (0, true));
        for block in &sample {
            let outcome = separator.each_record(&block.text, |byte, record| {
                if byte >= BLOCK_BYTES && !request.is_whole {
                    return Err(());
                } else if record.label().is_some() && aside(&block.text[byte..], record, separator).is_none()
                {
                    Survey::add_row(&mut columns, record, missing);
                    judged.0 += 1;
                }
                Ok(())
            });
            judged.1 &= outcome.is_ok() && (request.is_whole || block.text.len() < BLOCK_BYTES);
        }
        let layout = Layout {
            separator,
            worded: (1..headings.len()).filter(|&column| columns[column].has_word).collect(),
            headings: Headings::new(headings)
                .with_units(units.map(|row| row.cells.clone()).unwrap_or_default()),
            has_units_row: stated.has_units_row,
            header_label: header.iter().find(|cell| !cell.is_empty()).cloned().unwrap_or_default().into(),
            header,
            convention: Convention::of(&columns, separator, stated.decimal_mark),
            columns,
            missing,
            totals,
        };
        Ok(Text { layout, findings, sample, rest, judged })
    }
}
