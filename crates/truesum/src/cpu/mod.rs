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

pub(crate) use families::NarrowSum;
pub use float_mode::with_default_float_mode;
pub use settings::{Cpu, InstructionSet, set_threads};
pub use simd::Level;
pub use threads::Team;
use walk::Walker;

use crate::Result;
use crate::job::Job;

/// Rough cycles for each element, in the three ways to settle what a first pass leaves.
const WIDER_COST: u128 = 1;
const LOSSLESS_COST: u128 = 4;
const EXACT_COST: u128 = 60;

/// Takes a batch through finer kernels, where that is quicker than `redo`, and returns what is still undecided.
fn refine(
    job: &Job<'_>,
    level: Level,
    walker: &Walker<'_>,
    outputs: Range<usize>,
    mut undecided: Vec<usize>,
) -> Vec<usize> {
    let (positions, lossless) = (job.plan.positions() as u128, select::lossless(level, &job.rule));
    // Where many sums fail together, they cancel, and twice the precision may well not do.
    let cancels = lossless.is_some() && undecided.len() >= 4 && 2 * undecided.len() > outputs.len();
    let wider = select::wider(level, &job.rule).filter(|_| !cancels);
    for (choice, cost) in [(wider, WIDER_COST), (lossless, LOSSLESS_COST)] {
        let Some(choice) = choice else { continue };
        // Each output also has a cost of its own.
        let (pass, redo) =
            (cost * positions + 6 * choice.kernel.words() as u128, EXACT_COST * (positions + 7));
        if undecided.len() as u128 * redo > outputs.len() as u128 * pass {
            undecided = walker.with_kernel(&choice).estimate(outputs.clone());
        }
    }
    undecided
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
        if !undecided.is_empty() {
            undecided = refine(job, level, &walker, outputs, undecided);
        }
        redo::settle(job, &team, &undecided)?;
        Ok(undecided.len())
    };
    team.enter(|| team.fold(0..walker.batches(), &|index| batch(walker.batch(index)), &|a, b| Ok(a? + b?)))
}
