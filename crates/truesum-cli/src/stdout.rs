//! Standard output, whose reader may go away, as `head` does.

use std::io::{self, StdoutLock, Write};
use std::sync::atomic::{AtomicBool, Ordering};

static IS_UNREAD: AtomicBool = AtomicBool::new(false);

/// Once its pipe is closed it drops what it is given, so that a command still writes its files and ends with
/// the status that its work deserves.
pub struct Stdout(StdoutLock<'static>);

/// Whether there is no point in printing more.
pub fn is_unread() -> bool {
    IS_UNREAD.load(Ordering::Relaxed)
}

fn unless_unread<T>(dropped: T, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    if !is_unread() {
        match write() {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                IS_UNREAD.store(true, Ordering::Relaxed)
            }
            written => return written,
        }
    }
    Ok(dropped)
}

impl Stdout {
    pub fn lock() -> Stdout {
        Stdout(io::stdout().lock())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_unread(bytes.len(), || self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_unread((), || self.0.flush())
    }
}
