//! Groups of rows. Each thread has a superaccumulator of its own, for some of the rows.

use std::ops::Range;

use truesum_exact::{BATCH, DType, Error, Result, Superaccumulator};
use truesum_plan::{Dim, Dims, GroupJob, Index, KEYS, OUT, Offsets, Plan, locate, runs};
use truesum_simd::{Cpu, Level, Threads, vectorized};

use crate::accumulate::{add_plan, in_parts};
use crate::queue::{Queue, gather, widened};
use crate::results::finish;

/// Superaccumulators may take this much, and as much as the values, and this much more for each output.
const BASE_BYTES: usize = 256 << 20;
const BYTES_AN_OUTPUT: usize = 64;
/// Segments are taken in batches of about this many outputs, whose planes stay in cache.
const SEGMENT_OUTPUTS: usize = 1 << 12;
/// Planes of its own repay a thread that has this many rows for each group.
const ROWS_A_GROUP: usize = 8;
/// An element, and an output, cost about as much as this many elements of a plain sum.
const ELEMENT_COST: usize = 4;
const OUTPUT_COST: usize = 32;

/// Writes each group's results.
pub fn reduce_groups(cpu: &Cpu, job: &GroupJob<'_>, out: &mut [u8]) -> Result<()> {
    let (groups, width, level) = (job.groups(), job.width(), cpu.level()?);
    let threads = Threads::for_work(cpu, (ELEMENT_COST * job.rows.len + OUTPUT_COST * groups) * width)?;
    if matches!(job.index, Index::Keys(_)) {
        let bytes = BASE_BYTES + (job.rows.len * job.rule.input.size() + BYTES_AN_OUTPUT * groups) * width;
        return some_groups(level, &threads, job, 0..groups, bytes, out);
    }
    let batch = (SEGMENT_OUTPUTS / width).max(1);
    let batches = out.chunks_mut(batch * width * job.rule.output.size()).zip((0..).step_by(batch));
    let of_batch = |(out, first): (_, usize)| {
        some_groups(level, &threads, job, first..groups.min(first + batch), usize::MAX, out)
    };
    threads.map(batches, of_batch).into_iter().collect()
}

/// Data with many exponents makes many planes. If those of all the groups do not fit, fewer are taken at a time.
fn some_groups(
    level: Level,
    threads: &Threads,
    job: &GroupJob<'_>,
    groups: Range<usize>,
    bytes: usize,
    mut out: &mut [u8],
) -> Result<()> {
    let (mut first, mut span, width) = (groups.start, groups.len(), job.width());
    loop {
        let some = first..groups.end.min(first + span);
        match state_of(level, threads, job, &some, if span > 1 { bytes } else { usize::MAX }) {
            Err(Error::Resources(_)) if span > 1 => span = span.div_ceil(3),
            sums => {
                let out =
                    out.split_off_mut(..some.len() * width * job.rule.output.size()).unwrap_or_default();
                let finishing = threads.for_part(OUTPUT_COST * some.len() * width);
                finish(
                    &finishing,
                    &job.rule,
                    &sums?,
                    &|output| truesum_exact::empty_group(job.rule.name, first + output / width),
                    out,
                )?;
                first = some.end;
                if first == groups.end {
                    return Ok(());
                }
            }
        }
    }
}

/// The state of some groups, in about so many bytes. After theirs, it has the outputs of one more, for other rows.
fn state_of(
    level: Level,
    threads: &Threads,
    job: &GroupJob<'_>,
    groups: &Range<usize>,
    bytes: usize,
) -> Result<Superaccumulator> {
    let (rows, outputs) = (job.rows_of(groups), (groups.len() + 1) * job.width());
    let threads = threads.for_part(ELEMENT_COST * rows.len() * job.width());
    let parts = threads.count().min(rows.len() / ROWS_A_GROUP / (groups.len() + 1)).max(1);
    let share = rows.len().div_ceil(parts);
    in_parts(&threads, parts, &|part| {
        let (first, mut sums) = (rows.start + part * share, Superaccumulator::within(outputs, bytes / parts));
        add_rows(level, &threads, job, groups, first..rows.end.min(first + share), &mut sums).map(|()| sums)
    })
}

/// Adds some rows to the state of some groups, on this thread.
pub fn add_rows(
    level: Level,
    threads: &Threads,
    job: &GroupJob<'_>,
    groups: &Range<usize>,
    rows: Range<usize>,
    into: &mut Superaccumulator,
) -> Result<()> {
    assert!(rows.end <= job.rows.len);
    let ([values, second, _], width) = (job.inputs, job.width());
    let mut queue = Queue::new(level, job.rule, [values, second, None], into);
    match job.index {
        Index::Keys(_) => add_by_keys(&mut queue, level, threads, job, groups, rows)?,
        Index::Segments(offsets) => {
            for (group, ends) in offsets[groups.start..=groups.end].windows(2).enumerate() {
                let (first, end) = (ends[0].max(rows.start), ends[1].min(rows.end));
                let start = job.start + job.rows.step * first + Offsets::of(OUT, (group * width) as isize);
                let run = Dim { len: end.saturating_sub(first), ..job.rows };
                // SAFETY: these are some of the job's rows.
                unsafe {
                    match (width, run.len) {
                        (1, ..128) | (_, 0) => queue.add_run(start, run),
                        _ => add_plan(
                            &mut queue,
                            level,
                            threads,
                            Plan::new(start, job.columns.clone(), Dims::from_slice(&[run]), false),
                        ),
                    }
                }?;
            }
        }
    }
    queue.flush()
}

fn add_by_keys(
    queue: &mut Queue<'_>,
    level: Level,
    threads: &Threads,
    job: &GroupJob<'_>,
    groups: &Range<usize>,
    rows: Range<usize>,
) -> Result<()> {
    let (keys, width, size) =
        (job.inputs[KEYS].expect("keys are an input"), job.width(), job.groups() as u64);
    let (mut gathered, mut spare) = ([0; BATCH], [0; BATCH]);
    for first in rows.clone().step_by(BATCH) {
        if width >= 8 || (first / BATCH).is_multiple_of(64) {
            threads.check_interrupt()?;
        }
        let (at, run) =
            (job.start + job.rows.step * first, Dim { len: BATCH.min(rows.end - first), ..job.rows });
        // SAFETY: there is a key for each row.
        unsafe { gather(keys, (at[KEYS], run.step[KEYS]), run.len, &mut gathered, 0) };
        let keys = widened(level, (keys.dtype, DType::I64), &mut gathered, &mut spare, run.len);
        if vectorized!(level, keys.iter().fold(false, |any, &key| any | (key >= size))) {
            return Err(job.bad_key(first + keys.iter().take_while(|&&key| key < size).count()));
        }
        if (groups.len(), width) != (size as usize, 1) {
            let first_output =
                |key: u64| key.wrapping_sub(groups.start as u64).min(groups.len() as u64) * width as u64;
            keys.iter_mut().for_each(|key| *key = first_output(*key));
        }
        if width < 8 {
            for column in (0..width).map(|column| at + locate(&job.columns, column)) {
                // SAFETY: these are one column's elements in some of the rows.
                let outputs = unsafe { queue.push(column, run) }?;
                outputs
                    .iter_mut()
                    .zip(&*keys)
                    .for_each(|(output, first)| *output = first + column[OUT] as u64);
            }
            continue;
        }
        for (row, &first) in
            keys.iter().enumerate().filter(|(_, first)| (**first as usize) < groups.len() * width)
        {
            let at = at + run.step * row + Offsets::of(OUT, first as isize);
            for run in runs(&job.columns, 0..width) {
                // SAFETY: these are a row's elements.
                unsafe { queue.add_run(at + run.at, run.dim) }?;
            }
        }
    }
    Ok(())
}
