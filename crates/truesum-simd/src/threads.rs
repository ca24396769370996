//! The library's own thread pool, which can be resized and is rebuilt after a `fork`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use truesum_exact::{Error, Result};

use crate::{Cpu, check_interrupt, helpers, interrupt, with_default_float_mode};

/// Below this many elements, waking threads takes longer than the work.
const PARALLEL_FROM: usize = 1 << 18;
/// The same where the caller does not wait for them.
const HELPED_FROM: usize = 1 << 16;
/// Below this many, work ends too soon to be worth interrupting.
const INTERRUPTIBLE_FROM: usize = 1 << 20;

/// Unoptimised kernels have stack frames of megabytes, which the caller's thread may not hold. A debug
/// build therefore does all its work on the pool, whose stacks are made large enough.
const UNOPTIMISED: bool = cfg!(debug_assertions);
const STACK_BYTES: usize = if UNOPTIMISED { 64 << 20 } else { 2 << 20 };

/// Pools of other sizes that stay alive, for programs that alternate between a few.
const POOLS_KEPT: usize = 3;

/// The threads that work on one job: a pool, or only the caller's. Closures reach the pool as trait objects, so that its
/// code is compiled once.
pub struct Threads {
    pool: Option<Arc<ThreadPool>>,
    is_stopped: Option<Arc<AtomicBool>>,
    /// How many of the pool's threads help the caller's, or zero if the pool works alone.
    helpers: usize,
}

type Work<'a> = &'a mut (dyn FnMut() + Send);

/// Hands `work` to `run`, which calls it once.
fn called_by<R: Send>(work: impl FnOnce() -> R + Send, run: impl FnOnce(Work<'_>)) -> R {
    let (mut work, mut result) = (Some(work), None);
    run(&mut || result = work.take().map(|work| work()));
    result.expect("it was called once")
}

impl Threads {
    /// The threads for work that takes about as long as summing this many elements.
    pub fn for_work(settings: &Cpu, elements: usize) -> Result<Threads> {
        let threads = settings.threads_in_use()?;
        let needs_pool = UNOPTIMISED || (threads > 1 && elements >= PARALLEL_FROM);
        let is_stopped = if elements >= INTERRUPTIBLE_FROM { interrupt::flag() } else { None };
        Ok(Threads { pool: needs_pool.then(|| pool(threads)).transpose()?, is_stopped, helpers: 0 })
    }

    /// The same, with the caller's thread among them, which suits work that may be over before another has woken. They only
    /// [`fold`](Threads::fold), and join their results in any order.
    pub fn helping_caller(settings: &Cpu, elements: usize) -> Result<Threads> {
        if UNOPTIMISED {
            return Threads::for_work(settings, elements);
        }
        let threads = settings.threads_in_use()?;
        let helpers = threads.min(elements / (HELPED_FROM / 2)).saturating_sub(1);
        let is_stopped = if elements >= INTERRUPTIBLE_FROM { interrupt::flag() } else { None };
        Ok(Threads { pool: (helpers > 0).then(|| pool(threads - 1)).transpose()?, is_stopped, helpers })
    }

    /// The threads for a part of their work.
    pub fn for_part(&self, elements: usize) -> Threads {
        Threads {
            pool: self.pool.clone().filter(|_| elements >= PARALLEL_FROM),
            is_stopped: self.is_stopped.clone(),
            helpers: self.helpers,
        }
    }

    pub fn count(&self) -> usize {
        self.pool
            .as_ref()
            .map_or(1, |pool| if self.helpers > 0 { 1 + self.helpers } else { pool.current_num_threads() })
    }

    /// Whether the work may go on. Any of the threads may ask.
    pub fn check_interrupt(&self) -> Result<()> {
        match &self.is_stopped {
            Some(is_stopped) if is_stopped.load(Ordering::Relaxed) => Err(Error::Interrupted),
            Some(_) => check_interrupt(),
            None => Ok(()),
        }
    }

    /// Runs `work`, which may call [`Threads::fold`].
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        called_by(work, |work| self.enter_once(work))
    }

    fn enter_once(&self, work: Work<'_>) {
        match self.pool.as_ref().filter(|_| self.helpers == 0) {
            // Only the caller's thread may ask whether to stop, so it does that while it waits.
            Some(pool) if self.is_stopped.is_some() && pool.current_thread_index().is_none() => pool
                .in_place_scope(|scope| {
                    let (working, ended) = mpsc::sync_channel::<()>(0);
                    scope.spawn(move |_| {
                        work();
                        drop(working);
                    });
                    while ended.recv_timeout(interrupt::INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                        let _ = check_interrupt();
                    }
                }),
            Some(pool) => pool.install(work),
            None => with_default_float_mode(work),
        }
    }

    fn both(&self, head: Work<'_>, tail: Work<'_>) {
        if self.pool.is_some() && self.helpers == 0 {
            rayon_core::join(head, tail)
        } else {
            (head(), tail())
        };
    }

    /// Maps each index of a range that is not empty, and joins the results in order. Of several errors, the first is
    /// given. It stops early if it is interrupted.
    pub fn fold<R: Send>(
        &self,
        range: Range<usize>,
        map: &(dyn Fn(usize) -> Result<R> + Sync),
        join: &(dyn Fn(R, R) -> Result<R> + Sync),
    ) -> Result<R> {
        self.check_interrupt()?;
        if range.len() == 1 {
            return map(range.start);
        } else if let Some(pool) = self.pool.as_ref().filter(|_| self.helpers > 0) {
            return self.fold_with_helpers(pool, range, map, join);
        }
        let (middle, mut head) = (range.start + range.len() / 2, Err(Error::Interrupted));
        let tail = called_by(
            || self.fold(middle..range.end, map, join),
            |tail| self.both(&mut || head = self.fold(range.start..middle, map, join), tail),
        );
        join(head?, tail?)
    }

    fn fold_with_helpers<R: Send>(
        &self,
        pool: &ThreadPool,
        range: Range<usize>,
        map: &(dyn Fn(usize) -> Result<R> + Sync),
        join: &(dyn Fn(R, R) -> Result<R> + Sync),
    ) -> Result<R> {
        let (next, total) = (AtomicUsize::new(range.start), Mutex::new(None));
        // Each takes a long stretch at first, since neighbours are neighbours in memory, and shorter ones towards the end.
        let end_from = |first: usize| first + (range.end - first).div_ceil(2 * self.count());
        let take = || {
            next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |first| {
                (first < range.end).then(|| end_from(first))
            })
            .ok()
        };
        let add = |to: Option<Result<R>>, more: Result<R>| match to {
            Some(to) => join(to?, more?),
            None => more,
        };
        helpers::together(pool, self.helpers.min(range.len() - 1), &|| {
            let mut own = None;
            for index in std::iter::from_fn(take).flat_map(|first| first..end_from(first)) {
                own = Some(add(own, self.check_interrupt().and_then(|()| map(index))));
                if let Some(Err(_)) = own {
                    next.store(range.end, Ordering::Relaxed);
                    break;
                }
            }
            // Joins are made outside the lock, so that several go on at once.
            while let Some(result) = own.take() {
                let mut total = total.lock().unwrap_or_else(PoisonError::into_inner);
                match total.take() {
                    None => *total = Some(result),
                    other => {
                        drop(total);
                        own = Some(add(other, result));
                    }
                }
            }
        });
        total.into_inner().unwrap_or_else(PoisonError::into_inner).expect("the range is not empty")
    }

    fn each(&self, range: Range<usize>, visit: &(dyn Fn(usize) + Sync)) {
        let middle = range.start + range.len() / 2;
        match range.len() {
            ..2 => range.for_each(visit),
            _ => self.both(&mut || self.each(range.start..middle, visit), &mut || {
                self.each(middle..range.end, visit)
            }),
        }
    }

    /// Maps each item, in parallel, and returns the results in order. It needs no [`Threads::enter`].
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        map: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        let fill = |at: usize| {
            let (item, result) = &mut *slots[at].lock().unwrap_or_else(PoisonError::into_inner);
            *result = item.take().map(&map);
        };
        self.enter_once(&mut || self.each(0..slots.len(), &fill));
        slots
            .into_iter()
            .filter_map(|slot| slot.into_inner().unwrap_or_else(PoisonError::into_inner).1)
            .collect()
    }

    /// Into how many parts to cut each of `tasks`, of `elements` each, to keep every thread busy.
    pub fn parts(&self, tasks: usize, elements: usize) -> usize {
        let threads = self.count();
        // Short work is cut only once for each thread, since every part has a start and an end of its own.
        let repaid = (elements / (2 * PARALLEL_FROM)).max(1).next_multiple_of(threads.div_ceil(tasks));
        if threads == 1 {
            1
        } else {
            (8 * threads).div_ceil(tasks).min(repaid).min(elements / (HELPED_FROM / 2)).max(1)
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
            let spawn = |worker: rayon_core::ThreadBuilder| {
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
