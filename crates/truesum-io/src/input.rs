//! A file or a pipe whose first bytes have been seen, which tell what it holds.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use truesum::Progress;
use truesum_frames::{Kind, Outcome};

use crate::bytes::Bytes;
use crate::formats::reader_for;
use crate::rows::{self, Chosen, Selection, Sink};
use crate::system::{is_plain_file, open_input};
use crate::{Cause, Error, StoredArray, Values};

/// An HDF5 file's mark may come after a block of the user's. A pipe is not waited on for so much.
const START_OF_A_FILE: u64 = 4200;
const START_OF_A_PIPE: u64 = 9;

/// An array or a table, not yet read.
pub struct Input {
    path: PathBuf,
    file: File,
    start: Vec<u8>,
    is_plain: bool,
}

impl Input {
    /// Opens a file, or for `-` standard input.
    pub fn open(path: &Path) -> Result<Input, Error> {
        let name = if path == "-" { "standard input".as_ref() } else { path };
        let open = || {
            let (mut file, mut start) = (open_input(path)?, Vec::new());
            // Outside Linux, standard input may be a file whose start another program has taken.
            let is_plain = is_plain_file(&file)? && file.stream_position()? == 0;
            file.by_ref()
                .take(if is_plain { START_OF_A_FILE } else { START_OF_A_PIPE })
                .read_to_end(&mut start)?;
            io::Result::Ok(Input { path: name.into(), file, start, is_plain })
        };
        open().map_err(|error| Cause::from(error).at(name))
    }

    /// What messages call it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn start(&self) -> &[u8] {
        &self.start
    }

    pub(crate) fn is_parquet(&self) -> bool {
        self.start.starts_with(b"PAR1\x15")
    }

    /// Whether it is Parquet, or text.
    pub fn is_table(&self) -> bool {
        let is_utf_16 = matches!(self.start[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        // The reader of text has more to say of a terminal's colours, or of a stray NUL.
        let is_text = self
            .start
            .iter()
            .take(64)
            .all(|byte| !byte.is_ascii_control() || b"\t\n\x0c\r\x1b\0".contains(byte))
            && !self.start.windows(2).any(|pair| pair == [0, 0]);
        let is_octave =
            self.start.starts_with(b"# Created") && self.start.windows(6).any(|word| word == b"Octave");
        let is_array =
            self.start.starts_with(b"MATLAB 5.") || self.start.starts_with(b"MATLAB 7.") || is_octave;
        self.is_parquet()
            || is_utf_16
            || self.start.starts_with(&crate::table::text::GZIP_MARK)
            || (is_text && !is_array && !self.start.is_empty())
    }

    pub(crate) fn into_bytes(self) -> io::Result<Bytes> {
        match self.is_plain {
            true => Bytes::map(&self.file),
            false => Bytes::spool(|spool| io::copy(&mut self.start.chain(self.file), spool).map(drop)),
        }
    }

    /// As [`read_array`](crate::read_array).
    pub fn into_array(self, name: Option<&str>) -> Result<StoredArray, Error> {
        let path = self.path.clone();
        // A stream may be endless, so its start is checked before the rest is taken in.
        let read = || reader_for(&self.start)?(self.into_bytes()?, name);
        read().map_err(|cause: Cause| cause.at(&path))
    }

    /// Streams a table's rows, in no order, on so many threads. Each has a sink, made for the columns that are read.
    /// The progress is in MiB, and is heard only of text in a file.
    pub fn into_rows<S: Sink>(
        self,
        selection: &Selection,
        threads: usize,
        progress: &mut (dyn Progress + Send),
        sink: impl Fn(&Chosen) -> S,
    ) -> Result<(Chosen, Vec<S>), Error> {
        let path = self.path.clone();
        let read = || match self.is_parquet() {
            #[cfg(feature = "parquet")]
            true => rows::parquet::read(self.into_bytes()?, selection, threads, sink),
            #[cfg(not(feature = "parquet"))]
            true => Err(Cause::left_out("Parquet", "parquet")),
            false => {
                let whole = if self.is_plain { self.file.metadata()?.len() } else { 0 };
                let done = self.start.len() as u64;
                let rest = Watched { file: self.file, done, whole, progress };
                rows::text::read(io::Cursor::new(self.start).chain(rest), selection, threads, sink)
            }
        };
        read().map_err(|cause: Cause| cause.at(&path))
    }
}

/// Reads an array in a .npy, .npz, safetensors, MATLAB, NetCDF or HDF5 file. `name` may be left out if there is
/// only one. One with missing values is refused.
pub fn read_array(path: &Path, name: Option<&str>) -> Result<Values, Error> {
    match Input::open(path)?.into_array(name)?.values().map_err(|cause| cause.at(path))? {
        values if values.missing() == 0 => Ok(values),
        values => Err(Cause::Contents(format!("{} of its values are missing", values.missing())).at(path)),
    }
}

/// Writes a table of results as Parquet. Each column has a name, and the kind to write it as. That is its own, or whole
/// numbers for text that spells them.
pub fn write_parquet(path: &Path, columns: &[(String, Kind)], table: &Outcome) -> Result<(), Error> {
    check_writes_parquet(path)?;
    #[cfg(feature = "parquet")]
    {
        let mut file = crate::WholeFile::create(path)?;
        rows::parquet::writer::write(&mut file, columns, table).map_err(|cause| cause.at(path))?;
        file.finish()?;
    }
    #[cfg(not(feature = "parquet"))]
    let _ = (columns, table);
    Ok(())
}

/// Refuses, before any work, in a build that cannot write Parquet.
pub fn check_writes_parquet(path: &Path) -> Result<(), Error> {
    if cfg!(feature = "parquet") { Ok(()) } else { Err(Cause::left_out("Parquet", "parquet").at(path)) }
}

struct Watched<'a> {
    file: File,
    done: u64,
    whole: u64,
    progress: &'a mut (dyn Progress + Send),
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.done += len as u64;
        if self.done < self.whole {
            self.progress.report(self.done >> 20, self.whole >> 20).map_err(io::Error::other)?;
        }
        Ok(len)
    }
}
