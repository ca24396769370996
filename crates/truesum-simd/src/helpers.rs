//! Lets a pool's threads join in the caller's work as they wake. The caller never waits for one that has not begun, so a short
//! job takes no longer than it would alone.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use rayon_core::ThreadPool;

use crate::{check_interrupt, interrupt};

/// How long the caller spins for the last helpers, before it sleeps. Waking it again takes about as long.
const SPIN: Duration = Duration::from_micros(100);

const CLOSED: usize = 1;
const HELPER: usize = 2;

struct Call {
    /// Whether it is closed to new helpers, and how many are at work.
    state: AtomicUsize,
    /// It is used only between a helper's counting itself in, before the call is closed, and its counting itself out.
    work: *const (dyn Fn() + Sync),
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the pointer stands for a shared borrow of something that is `Sync`.
unsafe impl Send for Call {}
// SAFETY: as for `Send`.
unsafe impl Sync for Call {}

impl Call {
    /// Each helper wakes others, so that the caller pays for one.
    fn help(self: Arc<Call>, others: usize) {
        if self.state.fetch_add(HELPER, Ordering::Acquire) & CLOSED == 0 {
            for count in [others / 2, others.div_ceil(2)].into_iter().filter(|&count| count > 0) {
                let call = self.clone();
                rayon_core::spawn(move || call.help(count - 1));
            }
            // SAFETY: the caller does not return while this helper is counted.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(unsafe { &*self.work })) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        }
        if self.state.fetch_sub(HELPER, Ordering::Release) == CLOSED + HELPER {
            self.caller.unpark();
        }
    }
}

/// Closes a call and waits for its helpers, even if the caller's own part panics.
struct Closing<'a>(&'a Call);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.state.fetch_or(CLOSED, Ordering::AcqRel) >= HELPER {
            if start.elapsed() < SPIN {
                std::thread::yield_now();
            } else {
                std::thread::park_timeout(interrupt::INTERVAL);
                // Only the caller's thread may ask whether to stop, and the helpers see the answer.
                let _ = check_interrupt();
            }
        }
    }
}

/// Calls `work` on this thread, and on as many of `helpers` as wake before that ends.
pub fn together(pool: &ThreadPool, helpers: usize, work: &(dyn Fn() + Sync)) {
    // SAFETY: this only erases the lifetime, which `Closing` upholds.
    let erased =
        unsafe { std::mem::transmute::<*const (dyn Fn() + Sync + '_), *const (dyn Fn() + Sync)>(work) };
    let call = Arc::new(Call {
        state: 0.into(),
        work: erased,
        caller: std::thread::current(),
        panic: Mutex::default(),
    });
    let (closing, first) = (Closing(&call), call.clone());
    pool.spawn(move || first.help(helpers - 1));
    work();
    drop(closing);
    if let Some(panic) = call.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
        resume_unwind(panic);
    }
}
