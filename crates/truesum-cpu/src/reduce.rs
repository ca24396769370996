//! A reduction along axes.
//!
//! Outputs are estimated in batches. If many are left undecided, a finer kernel takes the batch again. `redo` recomputes
//! the rest exactly.

use truesum_exact::Result;
use truesum_plan::{Job, Memory};
use truesum_simd::{Cpu, Threads};

use crate::walk::Walker;
use crate::{redo, select};

/// From this many elements on, a few long batches would leave the caller's thread idle at the end, since it cannot take over part of a
/// helper's. The pool's own threads can, and waking them no longer matters.
const STEALING_FROM: usize = 1 << 24;

/// Runs a job on host memory, and returns how many outputs were recomputed exactly.
pub fn reduce(settings: &Cpu, job: &Job<'_>, out: Memory<'_>) -> Result<usize> {
    let (level, plan) = (settings.level()?, &job.plan);
    // Each output costs about as much as a few elements.
    let work = plan.outputs().saturating_mul(plan.positions() + 4);
    let threads = if work < STEALING_FROM {
        Threads::helping_caller(settings, work)
    } else {
        Threads::for_work(settings, work)
    }?;
    let choice = select::usual(level, &job.rule);
    let walker = Walker::new(job, level, &choice, &threads);
    let batch = |index: usize| {
        let outputs = walker.batch(index);
        let estimate = |walker: &Walker<'_>, _| walker.store(outputs.clone(), out);
        let undecided = walker.refining(outputs.len(), estimate)?;
        redo::settle(job, None, level, &threads, &undecided, out).map(|()| undecided.len())
    };
    threads.enter(|| threads.fold(0..walker.batches(), &batch, &|a, b| Ok(a + b)))
}
