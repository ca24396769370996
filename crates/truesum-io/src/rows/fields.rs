//! Cuts a block of text into records, and those into cells.

use std::ops::Range;

use memchr::memchr;
use truesum::workload::fearless_simd::prelude::*;
use truesum::workload::fearless_simd::{self, Level, u8x64};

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
    Mark(u8),
    Spaces,
}

/// Bytes that are searched at a time, a bit for each.
const STRETCH: usize = 64;

/// For each stretch, its bytes that end a line and those that end a cell. A line ends after the text.
fn find_ends(text: &[u8], marks: [u8; 2]) -> Vec<[u64; 2]> {
    let ((stretches, rest), mut last) = (text.as_chunks::<STRETCH>(), [b'\n'; STRETCH]);
    last[..rest.len()].copy_from_slice(rest);
    let mut ends = vec![[0; 2]; stretches.len() + 1];
    fearless_simd::dispatch!(Level::new(), simd => {
        for (index, ends) in ends.iter_mut().enumerate() {
            let bytes = u8x64::load_array(simd, *stretches.get(index).unwrap_or(&last));
            let lines = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
            let cells = lines | bytes.simd_eq(marks[0]) | bytes.simd_eq(marks[1]);
            *ends = [lines.to_bitmask(), cells.to_bitmask()];
        }
    });
    ends
}

/// Visits each line that is not empty, cut at either of two marks.
#[inline(always)]
fn each_line<E>(
    text: &[u8],
    marks: [u8; 2],
    mut visit: impl FnMut(usize, &mut Vec<Range<usize>>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut spans, mut line, mut cell) = (Vec::new(), 0, 0);
    for (index, [line_ends, mut ends]) in find_ends(text, marks).into_iter().enumerate() {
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

impl Separator {
    /// For a table of one column, whose cells may hold anything.
    pub const NONE: Separator = Separator::Mark(0x1f);

    /// Visits each record, with its first byte.
    #[inline(always)]
    pub fn each_record<E>(
        self,
        text: &[u8],
        mut visit: impl FnMut(usize, Fields<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Separator::Spaces => each_line(text, *b" \t", |first, spans| {
                spans.retain(|span| !span.is_empty());
                for span in spans.iter_mut().filter(|span| matches!(text[(*span).clone()], [b'"', .., b'"']))
                {
                    *span = span.start + 1..span.end - 1;
                }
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
