//! The launches of a scan or of moving windows: totals of spans and the tree above them, then the entries, and last the exact kernels
//! for any that were left undecided.

use truesum_exact::{Result, Rule, Terms, refuse};
use truesum_plan::{Place, ScanPlan};

use super::job::{Job, by_threads};
use super::source::{self, BRANCHES, CHUNK, STATE_BYTES};
use crate::mailbox::MOST_COUNTS;
use crate::schedule::Schedule;

/// A scan has about this many segments for each multiprocessor, which is two turns of its threads. They are multiples of a tile's steps.
const SEGMENTS: usize = 1024;
const STEPS: usize = 32;
/// The totals of a window's spans may take this much, or a fourteenth of the input.
const TOTALS_BYTES: usize = 24 << 20;
/// The exact totals are of spans of at least this length, and are at most so many in a series, and in all.
const LEAST_EXACT_SPAN: usize = 1024;
const MOST_EXACT_SPANS: [usize; 2] = [2048, 8192];
/// Below this, a word of an exact total cannot overflow.
const MOST_ELEMENTS: usize = 1 << 40;

/// Adds the launches that leave the tree of totals of each series' whole spans.
fn with_totals(
    schedule: &mut Schedule,
    job: Job,
    (rule, is_along): (&Rule, bool),
    [span, spans]: [usize; 2],
    values: Place,
) -> Result<Job> {
    let levels = std::iter::successors(Some(spans), |len| Some(len / BRANCHES)).take_while(|&len| len > 0);
    let nodes = levels.clone().sum::<usize>();
    let mut job =
        Job { totals: schedule.reserve(job.exact.outputs * nodes * STATE_BYTES), span, spans, nodes, ..job };
    if spans > 0 {
        Job { segment: span, segments: spans, ..job }.over_segments(
            schedule,
            &source::scan(rule, is_along, true, span),
            values,
        )?;
    }
    for level_len in levels.filter(|&len| len >= BRANCHES) {
        Job { level_len, ..job }.launch(
            schedule,
            &source::join_level(rule),
            by_threads(level_len / BRANCHES * job.exact.outputs),
            values,
        )?;
        job.level += level_len;
    }
    Ok(job)
}

/// Adds the launches that write every entry.
pub fn schedule_scan(schedule: &mut Schedule, rule: &Rule, plan: &ScanPlan, values: Place) -> Result<()> {
    let (series, len, threads) =
        (plan.count(), plan.along.len, SEGMENTS * schedule.gpu().info().compute_units);
    if series * len > MOST_ELEMENTS {
        refuse!(Unsupported, "a scan on {} may have at most 2^40 elements; use cpu", schedule.gpu());
    }
    let is_along = plan.series.iter().all(|dim| dim.len == 1 || plan.along.pace() < dim.pace());
    let may_be_undecided = !rule.terms().is_extremum() && rule.terms() != Terms::Nothing;
    let job = Job { has_undecided: schedule.reserve(4), ..Job::along(schedule, rule, plan)? };
    if may_be_undecided {
        schedule.fill(Place::Temporary(job.has_undecided), &[0], 4)?;
    }

    let segment = len.div_ceil((threads / series).max(1)).next_multiple_of(STEPS).min(1 << 30);
    if let Some(window) = plan.window {
        let room = TOTALS_BYTES.max(series * len * rule.input.size() / 14);
        let span = (series * len * STATE_BYTES).div_ceil(room).next_multiple_of(CHUNK * CHUNK);
        let job = with_totals(
            schedule,
            job,
            (rule, is_along),
            [span, if window.width() > 4 * span { len / span } else { 0 }],
            values,
        )?;
        job.in_segments(window.width().min(CHUNK * CHUNK)).over_segments(
            schedule,
            &source::slide(rule, is_along),
            values,
        )?;
    } else {
        let job = with_totals(schedule, job, (rule, is_along), [segment, len.div_ceil(segment) - 1], values)?;
        job.in_segments(segment).over_segments(
            schedule,
            &source::scan(rule, is_along, false, len),
            values,
        )?;
    }
    if !may_be_undecided {
        return Ok(());
    }

    let span = LEAST_EXACT_SPAN
        .max(len.div_ceil(MOST_EXACT_SPANS[0]))
        .max((series * len).div_ceil(MOST_EXACT_SPANS[1]));
    let spans = if plan.window.is_none_or(|window| window.width() > 2 * span) { len / span } else { 0 };
    let job =
        Job { totals: schedule.reserve(series * spans * source::exact_bytes(rule.terms())), span, ..job };
    if spans > 0 {
        Job { segment: span, segments: spans, ..job }.over_segments(
            schedule,
            &source::settling("total_spans", rule.terms()),
            values,
        )?;
    }
    // Each block has a count in the mailbox.
    let job = Job { spans, ..job }.in_segments(segment);
    let [tasks, blocks] = by_threads(series * job.segments);
    job.launch(
        schedule,
        &source::settling("settle_entries", rule.terms()),
        [tasks, blocks.min(MOST_COUNTS)],
        values,
    )
}
