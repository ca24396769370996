//! Deals tasks out to threads.

use std::ops::Range;

use truesum_exact::Result;
use truesum_simd::Threads;

/// Gives `work` runs of tasks, several for each thread and in multiples of `unit`. Returns the sum of what it returns.
pub fn in_shares(
    threads: &Threads,
    tasks: usize,
    unit: usize,
    work: &(dyn Fn(Range<usize>) -> Result<usize> + Sync),
) -> Result<usize> {
    let share =
        tasks.div_ceil(if threads.count() == 1 { 1 } else { 8 * threads.count() }).next_multiple_of(unit);
    let of_share = |index: usize| work(index * share..tasks.min((index + 1) * share));
    threads.enter(|| threads.fold(0..tasks.div_ceil(share), &of_share, &|head, tail| Ok(head + tail)))
}
