//! The CPU back end.
//!
//! Outputs are handled in batches. For each, `walk` feeds tiles to a `kernel`, which keeps an estimate
//! for every output, and `finish` rounds those it can decide. If many are left, a finer kernel takes the
//! batch again. `redo` recomputes the rest exactly.

mod ball;
mod convert;
mod digits;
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
mod tuned;
mod walk;

use std::ops::Range;

pub use float_mode::with_default_float_mode;
pub use settings::{Cpu, InstructionSet, set_threads};
pub use simd::Level;
pub use threads::Team;
use walk::Walker;

use crate::Result;
use crate::job::Job;

/// Whether a finer kernel, with this many words a group, takes less time over a whole batch than `redo`
/// over its undecided outputs. The costs are rough counts of cycles for each output.
fn repays(words: usize, undecided: usize, outputs: usize, positions: usize) -> bool {
    let (finer, exact) = (6 * words as u128 + 3 * positions as u128, 400 + 60 * positions as u128);
    undecided as u128 * exact > outputs as u128 * finer
}

/// Runs a job on host memory, and returns how many outputs were recomputed exactly.
pub(crate) fn run(settings: &Cpu, job: &Job<'_>) -> Result<usize> {
    let (level, plan) = (settings.level()?, &job.plan);
    // Each output costs about as much as a few elements.
    let team = Team::for_work(settings, plan.outputs().saturating_mul(plan.positions() + 4))?;
    let choice = select::usual(level, &job.rule);
    let walker = Walker::new(job, level, &choice, &team);
    let batch = |outputs: Range<usize>| {
        let mut undecided = walker.estimate(outputs.clone());
        if !undecided.is_empty()
            && let Some(finer) = select::finer(level, &job.rule)
            && repays(finer.kernel.words(), undecided.len(), outputs.len(), plan.positions())
        {
            undecided = walker.with_kernel(&finer).estimate(outputs);
        }
        redo::settle(job, &team, &undecided)?;
        Ok(undecided.len())
    };
    team.enter(|| team.fold(0..walker.batches(), &|index| batch(walker.batch(index)), &|a, b| Ok(a? + b?)))
}
