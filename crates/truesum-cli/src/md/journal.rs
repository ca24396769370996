//! A file that grows by whole records as a run goes, and that a resumed run continues.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use crate::claim;
use crate::paths::in_file;

/// How a file's records are laid out.
pub struct Framing<'a> {
    /// What comes before the first.
    pub header: &'a str,
    pub lines: usize,
    /// A record's step, from its first four lines at most, if it is one of this run's.
    pub step_of: &'a dyn Fn(&[String]) -> Option<u64>,
}

/// Where a file's whole records end.
#[derive(Clone, Copy, Default)]
struct End {
    len: u64,
    /// The last one's step and checksum.
    last: Option<(u64, u32)>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    end: End,
}

/// What a resumed run knows: the steps that it will take, and the checksum of the last record that it wrote.
pub struct Resumed {
    pub steps: RangeInclusive<u64>,
    pub mark: Option<u32>,
}

/// Reads up to so many lines. Returns the first four, whether all were there, and their length and checksum.
fn read_record(reader: &mut impl BufRead, lines: usize) -> std::io::Result<(Vec<String>, bool, u64, u32)> {
    let (mut opening, mut line, mut len, mut sum) = (Vec::new(), Vec::new(), 0, crc32fast::Hasher::new());
    for at in 0..lines {
        line.clear();
        len += reader.read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") {
            return Ok((opening, false, len, 0));
        }
        sum.update(&line);
        opening.extend((at < 4).then(|| String::from_utf8_lossy(&line).trim_end().into()));
    }
    Ok((opening, true, len, sum.finalize()))
}

/// The end of what stands up to the checkpoint. The run will write the rest again.
fn standing(path: &Path, framing: &Framing<'_>, Resumed { steps, mark }: Resumed) -> Result<End> {
    let foreign = || anyhow!("it holds something other than this run's output, and is left as it is");
    let mut reader = BufReader::new(File::open(path)?);
    let (header, _, len, _) = read_record(&mut reader, framing.header.lines().count())?;
    let own = framing.header.trim_end();
    match &header[..] {
        _ if len == 0 || header == [own] => {}
        [other] if other.starts_with("step,") => {
            bail!("its columns are {other:.200}, and this run's are {own}, so it is left as it is")
        }
        _ => return Err(foreign()),
    }
    let (start, mut end, mut has_past) = (End { len, last: None }, End { len, last: None }, false);
    loop {
        let (opening, is_whole, len, sum) = read_record(&mut reader, framing.lines)?;
        match ((framing.step_of)(&opening), is_whole) {
            // A record that was cut short can follow only a whole one, or be the start of one.
            (None, false) if opening.len() < 4 && (end.len > 0 || len == 0) => break,
            (None, _) => return Err(foreign()),
            (Some(_), false) => break,
            (Some(step), true) if step <= *steps.start() => {
                (end, has_past) =
                    (End { len: end.len + len, last: Some((step, sum)) }, has_past || step < *steps.start());
            }
            (Some(step), true) if step > *steps.end() => {
                bail!(
                    "it goes on past step {}, where this run ends, and that part would be lost",
                    steps.end()
                )
            }
            (Some(_), true) => {}
        }
    }
    match end.last {
        Some((_, sum)) if Some(sum) == mark => Ok(end),
        _ if has_past => Err(foreign()),
        // It may be from an earlier try, which another release could have written in other bytes.
        _ => Ok(start),
    }
}

impl Journal {
    /// Checks a file, and changes nothing until [`Journal::begin`].
    pub fn open(path: &Path, framing: &Framing<'_>, resumed: Option<Resumed>) -> Result<Journal> {
        let open = || -> Result<Journal> {
            let end = resumed
                .filter(|_| path.is_file())
                .map(|resumed| standing(path, framing, resumed))
                .transpose()?;
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            Ok(Journal { path: path.into(), file, end: end.unwrap_or_default() })
        };
        let journal = open().map_err(in_file(path))?;
        // A claim holds only the name, which neither a sweep nor a run given a hard link would ask for.
        claim::lock(&journal.file, path).map(|()| journal)
    }

    pub fn mark(&self) -> Option<u32> {
        self.end.last.map(|(_, sum)| sum)
    }

    pub fn begin(&mut self, header: &str) -> Result<()> {
        self.cut().map_err(in_file(&self.path))?;
        if self.end.len == 0 { self.write(header.as_bytes()) } else { Ok(()) }
    }

    fn cut(&mut self) -> std::io::Result<()> {
        if truesum_io::is_plain_file(&self.file)? {
            self.file.set_len(self.end.len)?;
            self.file.seek(SeekFrom::Start(self.end.len))?;
        }
        Ok(())
    }

    /// Writes all of it or, on a full disk, none.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(error) = self.file.write_all(bytes) {
            let _ = self.cut();
            return Err(in_file(&self.path)(error));
        }
        self.end.len += bytes.len() as u64;
        Ok(())
    }

    /// Writes a step's record, unless it has it.
    pub fn append(&mut self, step: u64, record: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        if self.end.last.is_none_or(|(last, _)| last != step) {
            let record = record()?;
            self.write(&record)?;
            self.end.last = Some((step, crc32fast::hash(&record)));
        }
        Ok(())
    }

    /// Waits for the disk, so that no checkpoint is ahead of it.
    pub fn settle(&self) -> Result<()> {
        let is_plain = truesum_io::is_plain_file(&self.file).unwrap_or(false);
        if is_plain { self.file.sync_data().map_err(in_file(&self.path)) } else { Ok(()) }
    }
}
