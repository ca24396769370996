//! Lets a caller stop long work.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use truesum_exact::{Error, Result};

pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

struct Watch {
    should_stop: Box<dyn FnMut() -> bool>,
    asked: Instant,
    /// What the pool's threads see.
    is_stopped: Arc<AtomicBool>,
}

thread_local! {
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
}

/// Runs `work`, and while truesum is busy within it, calls `should_stop` on this thread about twenty times a second.
/// Once that returns true, reductions, groups and accumulators end with [`Error::Interrupted`]. A kernel that a GPU has
/// begun runs to its end.
pub fn interruptibly<R>(should_stop: impl FnMut() -> bool + 'static, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Watch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WATCH.set(self.0.take());
        }
    }

    let watch =
        Watch { should_stop: Box::new(should_stop), asked: Instant::now(), is_stopped: Arc::default() };
    let _restore = Restore(WATCH.replace(Some(watch)));
    work()
}

/// The watch is out of its place meanwhile, since `should_stop` may itself reduce something.
fn with_watch<R>(visit: impl FnOnce(&mut Watch) -> R) -> Option<R> {
    let mut watch = WATCH.try_with(Cell::take).ok().flatten()?;
    let result = visit(&mut watch);
    WATCH.set(Some(watch));
    Some(result)
}

pub(crate) fn flag() -> Option<Arc<AtomicBool>> {
    with_watch(|watch| watch.is_stopped.clone())
}

/// Whether this thread's work may go on.
pub fn check_interrupt() -> Result<()> {
    let is_stopped = with_watch(|Watch { should_stop, asked, is_stopped }| {
        if !is_stopped.load(Ordering::Relaxed) && asked.elapsed() >= INTERVAL {
            is_stopped.store(should_stop(), Ordering::Relaxed);
            *asked = Instant::now();
        }
        is_stopped.load(Ordering::Relaxed)
    });
    if is_stopped == Some(true) { Err(Error::Interrupted) } else { Ok(()) }
}
