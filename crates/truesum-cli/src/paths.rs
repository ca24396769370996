//! Checks on the names of a command's files.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

/// In lower case, or empty.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Puts a file's name before an error.
pub fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> anyhow::Error {
    move |error| anyhow!("{}: {error}", path.display())
}

/// The eight bytes by which this project's own formats are known, or as many as there are.
pub fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(8).read_to_end(&mut start).map(|_| start)
}

/// With no link or `..` in it, as far as it exists.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).or(Some(path))
}

/// Refuses to write over another of a command's files, whether or not that exists yet.
pub fn check_distinct(other: &Path, output: &Path) -> Result<()> {
    // Standard input may be a file, which Linux shows by this link.
    let other = if other == "-" { Path::new("/dev/stdin") } else { other };
    if resolved(other) == resolved(output) && !truesum_io::is_special(other) {
        bail!("{} is already in use here, and would be lost; give the output another name", output.display());
    }
    Ok(())
}

pub fn is_within(path: &Path, folder: &Path) -> bool {
    resolved(path).zip(resolved(folder)).is_some_and(|(path, folder)| path.starts_with(folder))
}

/// Checks, before a long run, that its output can be written, is no input, and has one of any extensions listed.
pub fn check_output(path: &Path, extensions: &[&str], inputs: &[PathBuf]) -> Result<()> {
    if path == "-" {
        bail!("an output is a file, and cannot be -");
    } else if !extensions.is_empty() && !extensions.contains(&extension(path).as_str()) {
        bail!("{}: this output's name must end in .{}", path.display(), extensions.join(" or ."));
    }
    inputs.iter().try_for_each(|input| check_distinct(input, path))?;
    Ok(truesum_io::WholeFile::create(path).map(drop)?)
}

/// As [`check_output`], for a format whose files have no one extension. They do not have another format's.
pub fn check_output_as(path: &Path, what: &str, own: &[&str], inputs: &[PathBuf]) -> Result<()> {
    check_output(path, &[], inputs)?;
    Ok(truesum_io::check_name(path, what, own)?)
}

/// A job's name after a flag is taken for a file's.
pub fn check_is_no_job(path: &Path, jobs: &[&str]) -> Result<()> {
    if jobs.iter().any(|job| path == *job) && !path.exists() {
        bail!("{} must come before the flags", path.display());
    }
    Ok(())
}
