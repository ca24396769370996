//! The CPU back end.
//!
//! Outputs are handled in batches. For each, `walk` feeds tiles to a `kernel`, which keeps an estimate
//! for every output; `finish` rounds those it can decide; and `redo` recomputes the rest exactly.

mod ball;
mod convert;
mod families;
mod finish;
mod float_mode;
mod groups;
mod kernel;
mod load;
mod partial;
mod redo;
mod round;
mod select;
mod settings;
pub(crate) mod simd;
mod threads;
mod walk;

use std::ops::Range;

pub use float_mode::with_default_float_mode;
pub use settings::{Cpu, InstructionSet, set_threads};
pub use simd::Level;
pub use threads::Team;
use walk::Walker;

use crate::Result;
use crate::job::Job;

/// One output recomputed exactly costs about as much as this many estimated again in wider lanes.
const EXACT_COST: usize = 16;

/// Runs a job on host memory, and returns how many outputs were recomputed exactly.
pub(crate) fn run(settings: &Cpu, job: &Job<'_>) -> Result<usize> {
    let (level, plan) = (settings.level()?, &job.plan);
    // Each output costs about as much as a few elements.
    let team = Team::for_work(settings, plan.outputs().saturating_mul(plan.positions() + 4))?;
    let choice = select::usual(level, &job.rule);
    let walker = Walker::new(job, level, &choice, &team);
    let batch = |outputs: Range<usize>| {
        let mut undecided = walker.estimate(outputs.clone());
        if undecided.len() * EXACT_COST >= outputs.len()
            && let Some(wider) = select::wider(level, &job.rule)
        {
            undecided = walker.with_kernel(&wider).estimate(outputs);
        }
        redo::settle(job, &team, &undecided)?;
        Ok(undecided.len())
    };
    team.enter(|| team.fold(0..walker.batches(), &|index| batch(walker.batch(index)), &|a, b| Ok(a? + b?)))
}
