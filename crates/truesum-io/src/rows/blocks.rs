//! Cuts text into blocks of whole records, and blocks into records.

use std::io::Read;

use csv::ByteRecord;
use memchr::{memchr, memchr_iter, memrchr};

use crate::{Cause, reject};

pub const BLOCK_BYTES: usize = 1 << 20;
const LONGEST_RECORD: usize = 16 << 20;

/// What separates cells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Separator {
    Mark(u8),
    Spaces,
}

impl Separator {
    /// For a table of one column, whose cells may hold anything.
    pub const NONE: Separator = Separator::Mark(0x1f);

    /// Visits each record, with its first byte.
    #[inline(always)]
    pub fn each_record<E>(
        self,
        text: &[u8],
        mut visit: impl FnMut(usize, &ByteRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut record, mut first) = (ByteRecord::new(), 0);
        let Separator::Mark(mark) = self else {
            return text.split_inclusive(|byte| b"\r\n".contains(byte)).try_for_each(|line| {
                record.clear();
                record.extend(
                    line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()).map(unquoted),
                );
                first += line.len();
                visit(first - line.len(), &record)
            });
        };
        let mut reader =
            csv::ReaderBuilder::new().delimiter(mark).has_headers(false).flexible(true).from_reader(text);
        // Bytes in memory, with any number of cells, cannot fail to be read.
        while let Ok(true) = reader.read_byte_record(&mut record) {
            // A record's position is before the empty lines that it follows.
            first += text[first..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            visit(first, &record)?;
            first = reader.position().byte() as usize;
        }
        Ok(())
    }
}

fn unquoted(cell: &[u8]) -> &[u8] {
    if let [b'"', inner @ .., b'"'] = cell { inner } else { cell }
}

pub struct Block {
    pub text: Vec<u8>,
    pub first_line: usize,
    pub newline: u8,
}

impl Block {
    pub fn line_of(&self, byte: usize) -> usize {
        self.first_line + memchr_iter(self.newline, &self.text[..byte]).count()
    }

    /// Where the last whole record ends, and where a quote opens that is not closed. A quote opens only at the
    /// start of a cell.
    fn boundary(&self, separator: Separator) -> (usize, Option<usize>) {
        let (text, mut unquoted, mut next, mut end) = (&self.text[..], 0, 0, 0);
        let last_end =
            |from: usize, to: usize| memrchr(self.newline, &text[from..to]).map(|at| from + at + 1);
        while let (Separator::Mark(mark), Some(found)) = (separator, memchr(b'"', &text[next..])) {
            let quote = next + found;
            next = quote + 1;
            // Two quotes within a cell read here as its end, and a start at once.
            if quote == unquoted || [mark, b'\n', b'\r'].contains(&text[quote - 1]) {
                end = last_end(unquoted, quote).unwrap_or(end);
                let Some(len) = memchr(b'"', &text[next..]) else { return (end, Some(quote)) };
                // Text straight after lines in quotes shows that a stray quote has met another.
                let ends_cell =
                    text.get(next + len + 1).is_none_or(|&byte| byte == mark || b"\" \r\n".contains(&byte));
                if !ends_cell && text[next..next + len].contains(&self.newline) {
                    return (end, Some(quote));
                }
                (unquoted, next) = (next + len + 1, next + len + 1);
            }
        }
        (last_end(unquoted, text.len()).unwrap_or(end), None)
    }
}

pub struct Blocks<R> {
    pub reader: R,
    pub separator: Separator,
    /// What has been read, and not handed out.
    pub rest: Block,
}

impl<R: Read> Blocks<R> {
    fn read(&mut self) -> Result<Option<Block>, Cause> {
        loop {
            let wanted = BLOCK_BYTES.max(self.rest.text.len() / 2);
            self.rest.text.reserve_exact(wanted);
            let is_last = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.rest.text)? < wanted;
            let (end, open) = self.rest.boundary(self.separator);
            let end = if is_last && open.is_none() { self.rest.text.len() } else { end };
            if end > 0 {
                let next = Block {
                    text: self.rest.text.split_off(end),
                    first_line: self.rest.line_of(end),
                    ..self.rest
                };
                return Ok(Some(std::mem::replace(&mut self.rest, next)));
            }
            match (open, is_last, self.rest.text.len() > LONGEST_RECORD) {
                (None, true, _) => return Ok(None),
                (Some(at), true, _) | (Some(at), _, true) => {
                    reject!("line {}: a quote is opened and not closed", self.rest.line_of(at))
                }
                (None, _, true) => reject!("line {} is longer than 16 MiB", self.rest.first_line),
                _ => {}
            }
        }
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Block, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
