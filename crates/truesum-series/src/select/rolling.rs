//! Moving medians.

use std::ops::Range;

use truesum_exact::{Result, refuse};
use truesum_plan::{Memory, OUT, ScanJob, VALUES, locate};
use truesum_simd::{Cpu, Threads};

use super::halves::{Halves, MOST_SLOTS};
use super::{Interpolator, key_of};
use crate::shares::in_shares;

/// An entry costs about as much as this many elements of a plain sum.
const ENTRY_COST: usize = 128;

/// Writes the median of each window.
pub fn rolling_median(cpu: &Cpu, job: &ScanJob<'_>, out: Memory<'_>) -> Result<()> {
    let (ScanJob { rule, values, plan }, level) = (job, cpu.level()?);
    let (window, len) = (plan.window.expect("a median has a window"), plan.along.len);
    let (slots, keying, unused) = (window.width(), rule.keying(), 64 - 8 * rule.input.size());
    if slots > MOST_SLOTS {
        refuse!(Invalid, "the window of a median may have at most 2^31 - 1 elements");
    }
    let threads = Threads::helping_caller(cpu, (plan.count() * len).saturating_mul(ENTRY_COST))?;
    // A segment first fills its window, so it should be longer than that.
    let segment = len.div_ceil(threads.parts(plan.count(), len.saturating_mul(ENTRY_COST))).max(slots);
    let (segments, tasks) = (len.div_ceil(segment), plan.count() * len.div_ceil(segment));
    let of_share = |tasks: Range<usize>| {
        let (mut halves, mut interpolator) = (Halves::default(), Interpolator::new(rule, level));
        for task in tasks {
            let (at, first) = (plan.start + locate(&plan.series, task / segments), task % segments * segment);
            let (start, mut slot, mut last_nan) = (plan.covered_by(first).start, 0, None);
            halves.clear();
            for element in start..len.min(first + segment) + window.ahead {
                if element % 4096 == 0 {
                    threads.check_interrupt()?;
                }
                // SAFETY: it is an element of one of the job's series.
                let bits =
                    (element < len).then(|| unsafe { values.bits((at + plan.along.step * element)[VALUES]) });
                let key = bits.map(|bits| key_of((bits as i64) << unused >> unused, keying));
                let is_nan = key == Some(i64::MAX) && rule.input.is_float();
                last_nan = if is_nan && !rule.skip_nan { Some(element) } else { last_nan };
                halves.replace(slot, key.filter(|_| !is_nan));
                slot = if slot + 1 == slots { 0 } else { slot + 1 };
                if element >= first + window.ahead {
                    let has_result = halves.count() >= window.min_count
                        && last_nan.is_none_or(|nan| nan + slots <= element);
                    let to = out.host((at + plan.along.step * (element - window.ahead))[OUT]);
                    // SAFETY: this thread alone writes this entry.
                    unsafe { interpolator.push(halves.middle().filter(|_| has_result), to) };
                }
            }
        }
        interpolator.flush();
        Ok(0)
    };
    in_shares(&threads, tasks, 1, &of_share).map(drop)
}
