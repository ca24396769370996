//! Ctrl-C and a scheduler's SIGTERM, for a command that has work to save.

use std::sync::atomic::{AtomicBool, Ordering};

static RECEIVED: AtomicBool = AtomicBool::new(false);

/// A command that was stopped by a signal, and ended cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// From now on, they are only noted. No earlier handler is called: the one that some OpenCL compilers install
/// ends the process.
pub fn catch() {
    extern "C" fn note(_: libc::c_int) {
        RECEIVED.store(true, Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, note as *const () as libc::sighandler_t) };
    }
}

pub fn were_received() -> bool {
    RECEIVED.load(Ordering::Relaxed)
}
