//! Cuts text into blocks of whole records.

use std::io::Read;

use memchr::{memchr, memchr_iter, memrchr};

use super::fields::{Fields, Separator};
use crate::{Cause, reject};

pub const BLOCK_BYTES: usize = 1 << 20;
pub const LONGEST_RECORD: usize = 16 << 20;

pub struct Block {
    pub text: Vec<u8>,
    pub first_line: usize,
    pub newline: u8,
}

impl Block {
    pub fn line_of(&self, byte: usize) -> usize {
        self.first_line + memchr_iter(self.newline, &self.text[..byte]).count()
    }

    /// Visits each record, with its line and its first byte.
    pub fn each_record(
        &self,
        separator: Separator,
        visit: &mut dyn FnMut(usize, usize, Fields<'_>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let (mut line, mut counted) = (self.first_line, 0);
        separator.each_record(&self.text, |byte, record| {
            (line, counted) = (line + memchr_iter(self.newline, &self.text[counted..byte]).count(), byte);
            visit(line, byte, record)
        })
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
            self.rest.text.try_reserve_exact(wanted).map_err(std::io::Error::from)?;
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
