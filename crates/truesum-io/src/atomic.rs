use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::{Cause, Error};

/// Writes a file through `write`, and puts it in place only once it is complete. If anything fails, an
/// existing file is untouched. A pipe or a device is written directly.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    replace(path, write).map_err(|error| Cause::from(error).at(path))
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut File::create(path)?);
    }
    // A link keeps pointing at its file.
    let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = target.parent().unwrap_or(&target);
    let mut temporary =
        tempfile::Builder::new().prefix(".truesum").make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    write(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist(target)?;
    Ok(())
}
