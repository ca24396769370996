//! Ctrl-C and a scheduler's SIGTERM. They end a command at once, with no half-written file left, unless it has
//! work to save.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread;
use std::time::Duration;

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// A command that was stopped by a signal, and ended cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// No earlier handler is called: the one that some OpenCL compilers install ends the process.
fn note_them() {
    extern "C" fn note(signal: libc::c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic. A signal that the caller ignores stays so.
        unsafe {
            if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

/// A handler may not touch files or locks, so a thread looks for what it has noted.
pub fn watch() {
    let watcher = || {
        while !were_received() || IS_DEFERRED.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(50));
        }
        let signal = RECEIVED.load(Ordering::Relaxed);
        // SAFETY: these take no pointers. Dying by the signal tells a shell to stop its script too.
        truesum_io::abandon_unfinished(|| unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        });
    };
    if thread::Builder::new().spawn(watcher).is_ok() {
        note_them();
    }
}

/// From now on, the command asks [`were_received`] and ends by itself.
pub fn defer() {
    IS_DEFERRED.store(true, Ordering::Relaxed);
    note_them();
}

pub fn were_received() -> bool {
    RECEIVED.load(Ordering::Relaxed) != 0
}
