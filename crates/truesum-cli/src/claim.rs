//! Keeps two commands that are running at once from writing one file.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use truesum_io::{is_plain_file, is_special, try_lock};

use crate::paths::in_file;

/// Holds an open file until it is closed.
pub fn lock(file: &File, path: &Path) -> Result<()> {
    // Some network file systems have no locks, and a job must still run on them.
    if is_plain_file(file)? && matches!(try_lock(file), Err(TryLockError::WouldBlock)) {
        bail!("{}: another run is writing it", path.display());
    }
    Ok(())
}

/// Holds a name whose file may be made later, or replaced, by locking an empty file beside it. If a run is
/// killed, the next one takes that over.
pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// There is none on a pipe or a device.
    pub fn on(output: &Path) -> Result<Option<Claim>> {
        if is_special(output) {
            return Ok(None);
        }
        let target = output.canonicalize().unwrap_or_else(|_| output.into());
        let digest = crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes());
        let path = target.with_file_name(format!(".truesum{digest:08x}.lock"));
        // Windows cannot lock a file that is open only for appending.
        let file =
            File::options().write(true).create(true).truncate(false).open(&path).map_err(in_file(output))?;
        lock(&file, output)?;
        Ok(Some(Claim { path, _locked: file }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
