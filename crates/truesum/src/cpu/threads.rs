//! The library's own thread pool, which can be resized and is rebuilt after a `fork`.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Cpu, with_default_float_mode};
use crate::{Error, Result};

/// Below this many elements, waking threads takes longer than the work.
const PARALLEL_FROM: usize = 1 << 18;

/// Unoptimised kernels have stack frames of megabytes, which the caller's thread may not hold. A debug
/// build therefore does all its work on the pool, whose stacks are made large enough.
const UNOPTIMISED: bool = cfg!(debug_assertions);
const STACK_BYTES: usize = if UNOPTIMISED { 64 << 20 } else { 2 << 20 };

/// Pools of other sizes that stay alive, for programs that alternate between a few.
const POOLS_KEPT: usize = 3;

/// The threads that work on one job: a pool, or only the caller's.
pub struct Team(Option<Arc<ThreadPool>>);

impl Team {
    /// The team for work that takes about as long as summing this many elements.
    pub fn for_work(settings: &Cpu, elements: usize) -> Result<Team> {
        let threads = settings.threads_in_use()?;
        let needs_pool = UNOPTIMISED || (threads > 1 && elements >= PARALLEL_FROM);
        Ok(Team(needs_pool.then(|| pool(threads)).transpose()?))
    }

    /// How many threads it has.
    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work`, which may call [`Team::fold`].
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => with_default_float_mode(work),
        }
    }

    /// Maps each index of a range that is not empty, and joins the results in order.
    pub fn fold<R: Send>(
        &self,
        range: Range<usize>,
        map: &(impl Fn(usize) -> R + Sync),
        join: &(impl Fn(R, R) -> R + Sync),
    ) -> R {
        if range.len() == 1 {
            return map(range.start);
        }
        let middle = range.start + range.len() / 2;
        let (head, tail) =
            (|| self.fold(range.start..middle, map, join), || self.fold(middle..range.end, map, join));
        let (head, tail) = if self.0.is_some() { rayon::join(head, tail) } else { (head(), tail()) };
        join(head, tail)
    }

    /// Maps each item, in parallel, and returns the results in order. It needs no [`Team::enter`].
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        map: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        self.enter(|| match self.0 {
            Some(_) => items.into_par_iter().with_max_len(1).map(&map).collect(),
            None => items.into_iter().map(&map).collect(),
        })
    }

    /// Into how many parts to cut each of `tasks`, of `elements` each, to keep every thread busy.
    pub fn parts(&self, tasks: usize, elements: usize) -> usize {
        match self.threads() {
            1 => 1,
            threads => (8 * threads).div_ceil(tasks).min(elements / (PARALLEL_FROM / 4)).max(1),
        }
    }
}

struct Pools {
    process: u32,
    /// The most recently used first.
    by_use: Mutex<Vec<Arc<ThreadPool>>>,
}

/// This process's pools. A forked child has none of its parent's threads, and may have inherited a
/// held lock, so it leaves the parent's record alone and starts its own.
fn pools() -> &'static Pools {
    static CURRENT: AtomicPtr<Pools> = AtomicPtr::new(std::ptr::null_mut());
    let (current, process) = (CURRENT.load(Ordering::Acquire), std::process::id());
    // SAFETY: the pointer is null or was leaked below.
    if let Some(pools) = unsafe { current.as_ref() }.filter(|pools| pools.process == process) {
        return pools;
    }
    let fresh = Box::into_raw(Box::new(Pools { process, by_use: Mutex::default() }));
    let _ = CURRENT.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire);
    pools()
}

fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    let mut by_use = pools().by_use.lock().unwrap_or_else(PoisonError::into_inner);
    let pool = match by_use.iter().position(|pool| pool.current_num_threads() == threads) {
        Some(at) => by_use.remove(at),
        None => {
            // A thread inherits its creator's float mode.
            let spawn = |worker: rayon::ThreadBuilder| {
                let thread = std::thread::Builder::new().name(format!("truesum-{}", worker.index()));
                thread.stack_size(STACK_BYTES).spawn(|| with_default_float_mode(|| worker.run())).map(drop)
            };
            let built = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(spawn).build();
            Arc::new(
                built.map_err(|error| {
                    Error::Resources(format!("could not start {threads} threads: {error}"))
                })?,
            )
        }
    };
    by_use.truncate(POOLS_KEPT);
    by_use.insert(0, pool.clone());
    Ok(pool)
}
