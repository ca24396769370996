//! What Unix and Windows do differently with files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Component, Path, Prefix};

/// Opens a file, or for `-` standard input.
pub(crate) fn open_input(path: &Path) -> io::Result<File> {
    if path == "-" { own::standard_input() } else { File::open(path) }
}

/// Whether it is an ordinary file, which has a length and can be mapped, rather than a pipe or a device.
pub fn is_plain_file(file: &File) -> io::Result<bool> {
    Ok(own::is_on_disk(file) && file.metadata()?.is_file())
}

/// Whether a name stands for a pipe, a device or a folder.
pub fn is_special(path: &Path) -> bool {
    // Windows turns a name such as NUL into \\.\NUL. Asking for a named pipe's metadata would connect to it.
    let is_a_device = std::path::absolute(path).is_ok_and(|path| match path.components().next() {
        Some(Component::Prefix(prefix)) => {
            matches!(prefix.kind(), Prefix::DeviceNS(name) if !name.as_encoded_bytes().ends_with(b":"))
        }
        _ => false,
    });
    is_a_device || path.metadata().is_ok_and(|found| !found.is_file())
}

/// Takes a lock that lasts until the file is closed. It keeps out only those who ask for it too.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    own::try_lock(file)
}

#[cfg(not(windows))]
mod own {
    use super::*;

    pub fn standard_input() -> io::Result<File> {
        File::open("/dev/stdin")
    }

    pub fn is_on_disk(_: &File) -> bool {
        true
    }

    pub fn try_lock(file: &File) -> Result<(), TryLockError> {
        file.try_lock()
    }
}

#[cfg(windows)]
mod own {
    use std::os::windows::io::{AsHandle, AsRawHandle};

    use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType, LockFile};

    use super::*;

    pub fn standard_input() -> io::Result<File> {
        Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
    }

    /// Metadata calls a pipe a file, and fails for a console.
    pub fn is_on_disk(file: &File) -> bool {
        // SAFETY: the handle is open.
        unsafe { GetFileType(file.as_raw_handle()) == FILE_TYPE_DISK }
    }

    /// Nobody else may read locked bytes, so this locks one at 2^62, and a run's output can be watched as it grows.
    pub fn try_lock(file: &File) -> Result<(), TryLockError> {
        // SAFETY: the handle is open.
        if unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) } != 0 {
            return Ok(());
        }
        Err(match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => TryLockError::WouldBlock,
            error => TryLockError::Error(error),
        })
    }
}
