use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use crate::system::is_special;
use crate::{Cause, Error};

/// The temporary files that are being written.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes what every unfinished [`WholeFile`] has written, and calls `end`, which is to end the process,
/// before another can be started.
pub fn abandon_unfinished(end: impl FnOnce()) {
    let paths = unfinished();
    paths.iter().for_each(|path| _ = fs::remove_file(path));
    end();
}

/// A file that is put in place only once it is complete. Until then an existing one is untouched. A pipe or
/// a device is written directly. Errors in writing name the file.
pub struct WholeFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// Where it is being written, and where it goes.
    moves: Option<(TempPath, PathBuf)>,
}

impl WholeFile {
    /// Starts the file.
    pub fn create(path: &Path) -> Result<WholeFile, Error> {
        WholeFile::start(path).map_err(|error| Cause::from(error).at(path))
    }

    fn start(path: &Path) -> io::Result<WholeFile> {
        if is_special(path) {
            return Ok(WholeFile {
                path: path.into(),
                writer: BufWriter::new(File::options().write(true).open(path)?),
                moves: None,
            });
        }
        let existing = fs::metadata(path).ok();
        // A link keeps pointing at its file. Other paths are not resolved, which some of Windows' drives cannot do.
        let is_link = existing.is_some() && path.is_symlink();
        let target = if is_link { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let folder = target.parent().unwrap_or(&target);
        let mut unfinished = unfinished();
        unfinished.retain(|path| path.exists());
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".truesum")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        unfinished.push(temporary.to_path_buf());
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(WholeFile { path: path.into(), writer: BufWriter::new(file), moves: Some((temporary, target)) })
    }

    /// Puts it in place.
    pub fn finish(mut self) -> Result<(), Error> {
        let finished = self.writer.flush().and_then(|()| match self.moves {
            // On Windows, `TempPath::persist` could neither take a long path nor replace a file that is being read.
            Some((mut temporary, target)) => (self.writer.get_ref().sync_all())
                .and_then(|()| fs::rename(&temporary, target))
                .map(|()| temporary.disable_cleanup(true)),
            None => Ok(()),
        });
        finished.map_err(|error| Cause::from(error).at(&self.path))
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), Cause::from(error).at(&self.path))
    }
}

impl Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

/// Writes a [`WholeFile`] through `write`.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut file = WholeFile::create(path)?;
    write(&mut file.writer).map_err(|error| Cause::from(error).at(path))?;
    file.finish()
}

/// Refuses a name that says another format than the one to be written, which is `what` and has the `own` extensions.
pub fn check_name(path: &Path, what: &str, own: &[&str]) -> Result<(), Error> {
    const FORMATS: &str = "arrow bmp bz2 cdf ckpt csv data dcd dump extxyz feather fits gif grb grb2 grib grib2 gro gz \
        h4 h5 hdf hdf4 hdf5 he5 html jpeg jpg json jsonl lammpstrj mat nc nc3 nc4 netcdf nii npy npz ods parquet pdb \
        pdf pickle pkl png pq pt pth rdata rds safetensors state svg tar tif tiff toml tsv txt wav xls xlsx xml xtc \
        xyz xz yaml yml zarr zip zst";
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if FORMATS.split(' ').any(|known| known == extension) && !own.contains(&&extension[..]) {
        let advice = format!("{what} is not a .{extension} file; give it a name that ends in .{}", own[0]);
        return Err(Cause::Contents(advice).at(path));
    }
    Ok(())
}
