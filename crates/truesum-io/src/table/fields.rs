//! Cuts a block of text into records, and those into cells.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use memchr::memchr;
use truesum_simd::fearless_simd::prelude::*;
use truesum_simd::fearless_simd::{self, Level, u8x64};

/// The cells of one record, each [`bare`].
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

/// A cell without the spaces around it, nor quotes that those spaces hid from the reader.
#[inline(always)]
fn bare(cell: &[u8]) -> &[u8] {
    if matches!(cell, [first, .., last] if *first > b' ' && *last > b' ') {
        return cell;
    }
    match (cell.trim_ascii(), cell.first()) {
        ([b'"', inner @ .., b'"'], Some(b' ' | b'\t')) => inner.trim_ascii(),
        (trimmed, _) => trimmed,
    }
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    /// One past the last is empty.
    #[inline(always)]
    pub fn get(self, column: usize) -> &'a [u8] {
        match self.spans.get(column) {
            Some(span) => bare(&self.bytes[span.clone()]),
            None => &[],
        }
    }

    /// The first cell that is not empty.
    #[inline(always)]
    pub fn label(self) -> Option<&'a [u8]> {
        let first = self.get(0);
        if first.is_empty() { self.iter().find(|cell| !cell.is_empty()) } else { Some(first) }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.len()).map(move |column| self.get(column))
    }
}

/// What separates cells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Separator {
    /// One ASCII character.
    Mark(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

const NAMES: [(&str, Separator); 9] = [
    ("tab", Separator::Mark(b'\t')),
    ("comma", Separator::Mark(b',')),
    ("semicolon", Separator::Mark(b';')),
    ("bar", Separator::Mark(b'|')),
    ("spaces", Separator::Spaces),
    ("none", Separator::NONE),
    ("\\t", Separator::Mark(b'\t')),
    ("space", Separator::Spaces),
    (" ", Separator::Spaces),
];

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Separator, Self::Err> {
        match (NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)), text.as_bytes()) {
            (Some(&(_, separator)), _) => Ok(separator),
            (None, &[mark]) if !b"\"\r\n".contains(&mark) => Ok(Separator::Mark(mark)),
            _ => Err(
                "it is one ASCII character other than a quote, or tab, comma, semicolon, bar, spaces or none",
            ),
        }
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (NAMES.iter().find(|(_, separator)| separator == self), self) {
            (None, &Separator::Mark(mark)) => write!(f, "{:?}", char::from(mark)),
            (name, _) => f.write_str(name.map_or("", |(name, _)| name)),
        }
    }
}

/// Bytes that are searched at a time, a bit for each.
const STRETCH: usize = 64;
/// And so many of those before their records are visited.
const STRETCHES: usize = 128;

/// For each stretch from one on, its bytes that end a line and those that end a cell. A line ends after the text.
fn find_ends(text: &[u8], first: usize, marks: [u8; 2], ends: &mut [[u64; 2]]) {
    let ((stretches, rest), mut last) = (text.as_chunks::<STRETCH>(), [b'\n'; STRETCH]);
    last[..rest.len()].copy_from_slice(rest);
    fearless_simd::dispatch!(Level::new(), simd => {
        for (index, ends) in (first..).zip(ends) {
            let bytes = u8x64::load_array(simd, *stretches.get(index).unwrap_or(&last));
            let lines = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
            let cells = lines | bytes.simd_eq(marks[0]) | bytes.simd_eq(marks[1]);
            *ends = [lines.to_bitmask(), cells.to_bitmask()];
        }
    });
}

/// Visits each line that is not empty, cut at either of two marks.
#[inline(always)]
fn each_line<E>(
    text: &[u8],
    marks: [u8; 2],
    mut visit: impl FnMut(usize, &mut Vec<Range<usize>>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut spans, mut line, mut cell) = (Vec::new(), 0, 0);
    let mut found = [[0; 2]; STRETCHES];
    for index in 0..=text.len() / STRETCH {
        if index % STRETCHES == 0 {
            find_ends(text, index, marks, &mut found);
        }
        let [line_ends, mut ends] = found[index % STRETCHES];
        while ends != 0 {
            let (bit, end) = (ends & ends.wrapping_neg(), STRETCH * index + ends.trailing_zeros() as usize);
            spans.push(cell..end);
            (ends, cell) = (ends ^ bit, end + 1);
            if line_ends & bit != 0 {
                if end > line {
                    visit(line, &mut spans)?;
                }
                spans.clear();
                line = cell;
            }
        }
    }
    Ok(())
}

/// Makes one cell of the words from an opening quote to the next closing one, less the quotes.
fn join_quoted(text: &[u8], spans: &mut Vec<Range<usize>>) {
    let (mut kept, mut next, mut is_ever_closed) = (0, 0, true);
    while let Some(mut span) = spans.get(next).cloned() {
        if text[span.start] == b'"' && is_ever_closed {
            let closes = |word: &Range<usize>| word.end > span.start + 1 && text[word.end - 1] == b'"';
            match spans[next..].iter().position(closes) {
                Some(words) => (span, next) = (span.start + 1..spans[next + words].end - 1, next + words),
                None => is_ever_closed = false,
            }
        }
        spans[kept] = span;
        (kept, next) = (kept + 1, next + 1);
    }
    spans.truncate(kept);
}

impl Separator {
    /// For a table of one column, whose cells may hold anything.
    pub const NONE: Separator = Separator::Mark(0x1f);

    /// Visits each record, with its first byte.
    #[inline(always)]
    pub(crate) fn each_record<E>(
        self,
        text: &[u8],
        mut visit: impl FnMut(usize, Fields<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Separator::Spaces => each_line(text, *b" \t", |first, spans| {
                spans.retain(|span| !span.is_empty());
                join_quoted(text, spans);
                visit(first, Fields { bytes: text, spans })
            }),
            // With no quotes to follow, a byte at a time is needlessly slow.
            Separator::Mark(mark) if memchr(b'"', text).is_none() => each_line(
                text,
                [mark; 2],
                #[inline(always)]
                |first, spans| visit(first, Fields { bytes: text, spans }),
            ),
            Separator::Mark(mark) => {
                let (mut record, mut spans, mut first) = (csv::ByteRecord::new(), Vec::new(), 0);
                let mut reader = csv::ReaderBuilder::new()
                    .delimiter(mark)
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(text);
                // Bytes in memory, with any number of cells, cannot fail to be read.
                while let Ok(true) = reader.read_byte_record(&mut record) {
                    // A record's position is before the empty lines that it follows.
                    first += text[first..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
                    spans.clear();
                    spans.extend((0..record.len()).filter_map(|column| record.range(column)));
                    visit(first, Fields { bytes: record.as_slice(), spans: &spans })?;
                    first = reader.position().byte() as usize;
                }
                Ok(())
            }
        }
    }
}
