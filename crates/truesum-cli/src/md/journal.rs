//! A file that grows by whole records as a run goes, and that a resumed run continues.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

/// How a file's records are laid out.
pub struct Framing<'a> {
    /// What comes before the first.
    pub header: &'a str,
    pub lines: usize,
    /// A record's step, from its first four lines at most, if it is one of this run's.
    pub step_of: &'a dyn Fn(&[String]) -> Option<u64>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// The bytes of its header and whole records.
    len: u64,
    last_step: Option<u64>,
}

/// The length and last step of what stands up to the first of `steps`. The run will write the rest again.
fn standing(path: &Path, framing: &Framing<'_>, steps: &RangeInclusive<u64>) -> Result<(u64, Option<u64>)> {
    let (mut reader, mut kept) = (BufReader::new(File::open(path)?), (0, None));
    let (mut read, mut line) = (0, Vec::new());
    let mut next_line = |read: &mut u64| -> Result<Option<String>> {
        line.clear();
        *read += reader.read_until(b'\n', &mut line)? as u64;
        Ok(line.ends_with(b"\n").then(|| String::from_utf8_lossy(&line).trim_end().into()))
    };
    let foreign = || anyhow!("it holds something other than this run's output, and is left as it is");
    if !framing.header.is_empty()
        && next_line(&mut read)?.is_none_or(|first| first != framing.header.trim_end())
        && read > 0
    {
        return Err(foreign());
    }
    kept.0 = read;
    loop {
        let (mut opening, mut lines) = (Vec::new(), 0);
        while let Some(line) = if lines < framing.lines { next_line(&mut read)? } else { None } {
            opening.extend((lines < 4).then_some(line));
            lines += 1;
        }
        // A record that was cut short can follow only a whole one, or be the start of one.
        match ((framing.step_of)(&opening), lines == framing.lines) {
            (None, false) if lines < 4 && (kept.0 > 0 || read == 0) => return Ok(kept),
            (None, _) => return Err(foreign()),
            (Some(_), false) => return Ok(kept),
            (Some(step), true) if step <= *steps.start() => kept = (read, Some(step)),
            (Some(step), true) if step > *steps.end() => bail!(
                "it goes on past step {}, where this run ends, and that part would be lost",
                steps.end()
            ),
            (Some(_), true) => {}
        }
    }
}

impl Journal {
    /// Checks a file, and changes nothing until [`Journal::begin`]. A resumed run gives the steps that it will take.
    pub fn open(path: &Path, framing: &Framing<'_>, resumed: Option<RangeInclusive<u64>>) -> Result<Journal> {
        let open = || -> Result<Journal> {
            let (len, last_step) = match resumed.filter(|_| path.is_file()) {
                Some(steps) => standing(path, framing, &steps)?,
                None => (0, None),
            };
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            Ok(Journal { path: path.into(), file, len, last_step })
        };
        open().map_err(|error| anyhow!("{}: {error}", path.display()))
    }

    pub fn begin(&mut self, header: &str) -> Result<()> {
        self.cut().map_err(|error| self.named(error))?;
        if self.len == 0 { self.write(header.as_bytes()) } else { Ok(()) }
    }

    fn cut(&mut self) -> std::io::Result<()> {
        if self.file.metadata()?.is_file() {
            self.file.set_len(self.len)?;
            self.file.seek(SeekFrom::Start(self.len))?;
        }
        Ok(())
    }

    fn named(&self, error: std::io::Error) -> anyhow::Error {
        truesum_io::Cause::from(error).at(&self.path).into()
    }

    /// Writes all of it or, on a full disk, none.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(error) = self.file.write_all(bytes) {
            let _ = self.cut();
            return Err(self.named(error));
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Writes a step's record, unless it has it.
    pub fn append(&mut self, step: u64, record: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        if self.last_step != Some(step) {
            self.write(&record()?)?;
            self.last_step = Some(step);
        }
        Ok(())
    }

    /// Waits for the disk, so that no checkpoint is ahead of it.
    pub fn settle(&self) -> Result<()> {
        let is_plain = self.file.metadata().is_ok_and(|found| found.is_file());
        if is_plain { self.file.sync_data().map_err(|error| self.named(error)) } else { Ok(()) }
    }
}
