//! Ctrl-C and a scheduler's SIGTERM. They end a command at once, with no half-written file left, unless it has
//! work to save.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread;
use std::time::Duration;

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// Windows sends no SIGTERM. It has SIGBREAK, for Ctrl-Break and for a console that closes.
const STOPS: [libc::c_int; 2] = [libc::SIGINT, if cfg!(windows) { 21 } else { libc::SIGTERM }];
/// The exit status of a command that was stopped.
pub const STOPPED: u8 = 130;

/// A command that was stopped by a signal, and ended cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// No earlier handler is called: the one that some OpenCL compilers install ends the process.
fn note_them() {
    extern "C" fn note(signal: libc::c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
        if cfg!(windows) {
            // SAFETY: as below. Windows forgets a handler that it has called, and a second Ctrl-C would cut a save short.
            unsafe { libc::signal(signal, note as *const () as libc::sighandler_t) };
        }
    }
    for signal in STOPS {
        // SAFETY: the handler only stores to an atomic. A signal that the caller ignores stays so.
        unsafe {
            if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

/// Dying by the signal tells a shell to stop its script too. On Windows that would only give the status 3.
fn die_by(signal: libc::c_int) {
    if cfg!(windows) {
        std::process::exit(STOPPED.into());
    }
    // SAFETY: these take no pointers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// A handler may not touch files or locks, so a thread looks for what it has noted.
pub fn watch() {
    let watcher = || {
        while !were_received() || IS_DEFERRED.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(50));
        }
        truesum_io::abandon_unfinished(|| die_by(RECEIVED.load(Ordering::Relaxed)));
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
