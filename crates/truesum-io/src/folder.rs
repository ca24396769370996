//! A table that is a folder of parts, as Spark, pandas, Polars and DuckDB write one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::{Cause, Error, Input, reject};

const PARQUET: [&str; 3] = ["parquet", "parq", "pq"];
const TEXT: [&str; 2] = ["csv", "tsv"];
/// What may come after those. Parquet is compressed within, and text is read only in the first two.
const PACKED: [&str; 9] = ["gz", "gzip", "br", "bz2", "lz4", "snappy", "xz", "zst", "zstd"];
/// What marks a table whose log says which of its files still count.
const LOGS: [(&str, &str); 4] = [
    ("_delta_log", "Delta Lake"),
    (".hoodie", "Hudi"),
    (".metadata.json", "Iceberg"),
    ("_spark_metadata", "streamed Spark"),
];

/// The files in a folder and below it, in the order of their paths.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Folder {
    /// They are all Parquet, or all text.
    pub parts: Vec<PathBuf>,
    /// Any other files, but for those whose names start with a dot or an underscore.
    pub others: Vec<PathBuf>,
    is_parquet: Option<bool>,
    /// With no links in them.
    visited: HashSet<PathBuf>,
}

impl Folder {
    /// Lists one, which must have a part.
    pub fn open(path: &Path) -> Result<Folder, Error> {
        let mut folder = Folder::default();
        folder.take(path)?;
        if folder.parts.is_empty() {
            return Err(Cause::Contents("it is a folder with no Parquet or CSV file in it".into()).at(path));
        }
        Ok(folder)
    }

    fn take(&mut self, path: &Path) -> Result<(), Error> {
        let inside = self.look_at(path).map_err(|cause| cause.at(path))?;
        inside.iter().try_for_each(|path| self.take(path))
    }

    /// Notes a file, or gives what a folder holds.
    fn look_at(&mut self, path: &Path) -> Result<Vec<PathBuf>, Cause> {
        let (metadata, name) = (path.metadata()?, name_of(path));
        if !self.visited.insert(path.canonicalize()?) {
            reject!("a link leads to it a second time, so its rows would count twice");
        } else if metadata.is_dir() {
            let entries = path.read_dir()?.map(|entry| entry.map(|entry| entry.path()));
            let mut inside = entries.collect::<Result<Vec<_>, _>>()?;
            if let Some((_, format)) =
                LOGS.iter().find(|(mark, _)| inside.iter().any(|path| name_of(path).ends_with(mark)))
            {
                reject!(
                    "it belongs to a {format} table, whose log decides which files count; give those files"
                );
            }
            let is_hidden =
                |name: String| name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
            inside.retain(|path| !is_hidden(name_of(path)));
            inside.sort();
            return Ok(inside);
        }
        let mut extensions = name.rsplit('.').take(name.matches('.').count()).peekable();
        let packing = extensions.next_if(|last| PACKED.contains(last));
        let is_parquet = match extensions.next().unwrap_or_default() {
            _ if !metadata.is_file() => None,
            extension if PARQUET.contains(&extension) => Some(true),
            extension
                if TEXT.contains(&extension) && packing.is_some_and(|own| !PACKED[..2].contains(&own)) =>
            {
                reject!("text is read plain or in gzip; unpack it first")
            }
            // Spark writes a part with no rows as a file with no bytes.
            extension if TEXT.contains(&extension) => (metadata.len() > 0).then_some(false),
            // Hive gives its parts no extension.
            "" => Input::open(path).map_err(|error| error.cause)?.is_parquet().then_some(true),
            _ => None,
        };
        match is_parquet {
            None => self.others.push(path.into()),
            Some(is_parquet) if *self.is_parquet.get_or_insert(is_parquet) == is_parquet => {
                self.parts.push(path.into())
            }
            Some(_) => reject!(
                "its folder has both Parquet and CSV, such as {}, which may be the same rows twice; give the files that you mean",
                self.parts[0].display()
            ),
        }
        Ok(Vec::new())
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// With each `%` and two hexadecimal digits as the byte that they stand for.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(&piece.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}

/// The names and values of the folders `name=value` that a file's path goes through, the innermost first. No value is empty text.
pub fn columns_in_path(file: &Path) -> Vec<(String, String)> {
    let column = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let value = if value == "__HIVE_DEFAULT_PARTITION__" { String::new() } else { unescaped(value) };
        Some((unescaped(name), value.trim().into()))
    };
    file.parent().into_iter().flat_map(|folders| folders.iter().rev()).filter_map(column).collect()
}
