//! The launches of quantiles and of moving medians.

use truesum_device::BLOCK_SIZE;
use truesum_exact::{Result, Rule, refuse};
use truesum_plan::{Layout, Place, ScanPlan, Selection, VALUES};

use super::job::{Job, by_threads};
use super::source::{self, SEARCH_BYTES, interpolating};
use crate::schedule::Schedule;

const ELEMENTS: Place = Place::Array(VALUES);
/// One thread sorts a series whose keys take up to this many registers. With several strides, finding its elements takes much code.
const SORTED_WORDS: usize = 128;
const SORTED_WITH_STRIDES: usize = 32;
/// A block takes this many columns, or rows of up to this length, side by side.
const ABREAST: usize = 8;
const ABREAST_UP_TO: usize = 2048;
/// The blocks that fill a multiprocessor, and the fewest elements that repay a block.
const RESIDENT: usize = 4;
const LEAST_SHARE: usize = 1 << 14;
/// The heaps of a moving median take about this much, or a twelfth of the input.
const HEAPS_BYTES: usize = 56 << 20;

/// Adds the launches that write each output's quantiles.
pub fn schedule_selection(
    schedule: &mut Schedule,
    Selection { rule, plan, fractions, fraction_step }: &Selection<'_>,
) -> Result<()> {
    let (outputs, len, blocks) =
        (plan.outputs(), plan.positions(), RESIDENT * schedule.gpu().info().compute_units);
    if len > u32::MAX as usize {
        refuse!(
            Unsupported,
            "a quantile on {} takes fewer than 2^32 elements in a series; use cpu",
            schedule.gpu()
        );
    }
    let mut job = Job::new(schedule, &interpolating(rule), plan.start, [&plan.kept, &plan.reduced])?;
    job.fractions = schedule
        .constant(bytemuck::cast_slice(&Vec::from_iter(fractions.iter().map(|fraction| fraction.q))))?;
    (job.fraction_count, job.fraction_step) = (fractions.len(), *fraction_step);
    (job.method, job.whole) = (fractions[0].method as usize, fractions[0].whole);
    let is_straight = plan.reduced.len() <= 1;
    if len <= if is_straight { SORTED_WORDS / rule.input.size().div_ceil(4) } else { SORTED_WITH_STRIDES } {
        let source = source::select_short(rule, len.next_power_of_two().max(8), is_straight);
        return job.launch(schedule, &source, by_threads(outputs), ELEMENTS);
    }

    let is_along = plan.layout() != Layout::Columns;
    let abreast = if outputs > 1 && (!is_along || len <= ABREAST_UP_TO) { ABREAST } else { 1 };
    let (searches, source) = (
        outputs.div_ceil(abreast) * fractions.len(),
        source::select_by_digits(rule, abreast, is_along, is_straight),
    );
    let splits = (blocks / searches).min(len * abreast / LEAST_SHARE);
    if splits > 1 {
        job.totals = schedule.reserve(searches * SEARCH_BYTES);
        schedule.fill(Place::Temporary(job.totals), &[0], searches * SEARCH_BYTES)?;
        for _ in 0..(8 * rule.input.size()).div_ceil(if abreast == 1 { 11 } else { 8 }) {
            let split = job.in_segments(len.div_ceil(splits).next_multiple_of(BLOCK_SIZE));
            split.launch(schedule, &source, [searches * split.segments; 2], ELEMENTS)?;
            job.exact.pass += 1;
        }
    }
    job.in_segments(len).launch(schedule, &source, [searches; 2], ELEMENTS)
}

/// Adds the launch that writes the median of each window.
pub fn schedule_rolling_median(schedule: &mut Schedule, rule: &Rule, plan: &ScanPlan) -> Result<()> {
    let (width, entries) =
        (plan.window.expect("a median has a window").width(), plan.count() * plan.along.len);
    if width >= 1 << 31 {
        refuse!(Invalid, "the window of a median may have at most 2^31 - 1 elements");
    }
    // A key and a slot for each node, and a place for each slot.
    let bytes = (width + 2) * (rule.input.size().max(4) + 8);
    let gpu = schedule.gpu();
    let most = (HEAPS_BYTES.max(entries * rule.input.size() / 12) / bytes)
        .clamp(1, BLOCK_SIZE * gpu.limits().groups.min(RESIDENT * gpu.info().compute_units));
    // A segment first fills its window, so it should be no shorter than that.
    let mut job = Job::along(schedule, &interpolating(rule), plan)?
        .in_segments(plan.along.len.div_ceil((most / plan.count()).max(1)).max(width));
    let tasks = job.segments * plan.count();
    job.nodes = most.min(tasks);
    job.totals = schedule.reserve(job.nodes * bytes);
    job.launch(schedule, &source::rolling_median(rule), [tasks, job.nodes.div_ceil(BLOCK_SIZE)], ELEMENTS)
}
