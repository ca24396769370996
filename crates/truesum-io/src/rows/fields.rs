//! Cuts a block of text into records, and those into cells.

use std::ops::Range;

use memchr::memchr;

/// The cells of one record.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    /// One past the last is empty.
    #[inline(always)]
    pub fn get(self, column: usize) -> &'a [u8] {
        self.spans.get(column).map_or(&[], |span| &self.bytes[span.clone()])
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }
}

/// What separates cells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Separator {
    Mark(u8),
    Spaces,
}

/// The top bit of each of a word's bytes that is `byte`.
#[inline(always)]
fn bytes_equal(word: u64, byte: u8) -> u64 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let differs = word ^ u64::from_le_bytes([byte; 8]);
    !(((differs & LOW_BITS) + LOW_BITS) | differs | LOW_BITS)
}

/// Visits each line that is not empty, cut at either of two marks, eight bytes at a time.
#[inline(always)]
fn each_line<E>(
    text: &[u8],
    marks: [u8; 2],
    mut visit: impl FnMut(usize, &mut Vec<Range<usize>>) -> Result<(), E>,
) -> Result<(), E> {
    let ((words, rest), mut last) = (text.as_chunks::<8>(), [b'\n'; 8]);
    last[..rest.len()].copy_from_slice(rest);
    let (mut spans, mut line, mut cell) = (Vec::new(), 0, 0);
    for index in 0..=words.len() {
        let word = u64::from_le_bytes(*words.get(index).unwrap_or(&last));
        let line_ends = bytes_equal(word, b'\n') | bytes_equal(word, b'\r');
        let mut ends = line_ends | bytes_equal(word, marks[0]) | bytes_equal(word, marks[1]);
        while ends != 0 {
            let (bit, end) = (ends & ends.wrapping_neg(), 8 * index + ends.trailing_zeros() as usize / 8);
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
            Separator::Mark(mark) if memchr(b'"', text).is_none() => {
                each_line(text, [mark; 2], |first, spans| visit(first, Fields { bytes: text, spans }))
            }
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
