//! Adds the elements of a reduction along axes to a superaccumulator.
//!
//! Each sum is estimated by the kernels of a plain reduction, a piece of the positions at a time. An estimate that lost
//! nothing is a few f64s, and only those are added.

use truesum_exact::superaccumulator::{COUNT, LINEAR, QUADRATIC, Sum};
use truesum_exact::{BATCH, DType, Op, Result, Rule, Superaccumulator, Terms};
use truesum_plan::{Grid, Job, Layout, OUT, Plan, SECOND, VALUES, locate, runs};
use truesum_simd::lanes::LANES;
use truesum_simd::{Cpu, Level, Threads};

use crate::queue::Queue;
use crate::walk::Walker;
use crate::{redo, select};

/// With fewer elements, or fewer for each output, a queue is quicker than a kernel.
const LEAST_ELEMENTS: usize = 128;
const LEAST_POSITIONS: usize = 8;
/// A piece should repay its setup, and seldom hold an element that its kernel cannot add exactly.
const PIECE_ELEMENTS: usize = 1 << 15;
const LEAST_PIECE: usize = 1 << 11;

/// Fills one for each part, and merges them.
pub fn in_parts(
    threads: &Threads,
    parts: usize,
    fill: &(dyn Fn(usize) -> Result<Superaccumulator> + Sync),
) -> Result<Superaccumulator> {
    threads.enter(|| threads.fold(0..parts, fill, &|mut head, tail| head.absorb(tail).map(|()| head)))
}

/// The exact state of a job on host memory.
pub fn accumulate(cpu: &Cpu, job: &Job<'_>) -> Result<Superaccumulator> {
    let (plan, level) = (&job.plan, cpu.level()?);
    let threads = Threads::for_work(cpu, plan.outputs() * plan.positions())?;
    // Each part has words of its own for every output, which a few positions would not repay.
    let least = if plan.layout() == Layout::Rows { 2 * LEAST_PIECE } else { 128 };
    let parts = threads.count().min(plan.positions() / least).max(1);
    let boxes: Vec<_> = Grid::at_most(&plan.reduced, plan.positions().div_ceil(parts)).boxes().collect();
    in_parts(&threads, boxes.len(), &|part| {
        let ((start, reduced), mut sums) = (boxes[part].clone(), Superaccumulator::new(plan.outputs()));
        let mut queue = Queue::new(level, job.rule, job.inputs, &mut sums);
        // SAFETY: the box is part of the job's plan.
        unsafe {
            add_plan(
                &mut queue,
                level,
                &threads,
                Plan { start: plan.start + start, kept: plan.kept.clone(), reduced },
            )
        }?;
        queue.flush().map(|()| sums)
    })
}

/// Adds the elements of a plan, on this thread.
///
/// # Safety
/// The plan must lie within the queue's inputs.
pub unsafe fn add_plan(queue: &mut Queue<'_>, level: Level, threads: &Threads, plan: Plan) -> Result<()> {
    let (rule, outputs, positions) = (queue.rule, plan.outputs(), plan.positions());
    let has_kernels =
        !rule.terms().is_extremum() && (!rule.terms().has_quadratic_sum() || select::splits_products(&rule));
    if !has_kernels || positions < LEAST_POSITIONS || outputs * positions < LEAST_ELEMENTS {
        let is_across = plan.inner_kept().len >= plan.inner_reduced().len.min(LANES);
        let [outer, inner] =
            if is_across { [&plan.reduced, &plan.kept] } else { [&plan.kept, &plan.reduced] };
        let (outer_len, inner_len) = if is_across { (positions, outputs) } else { (outputs, positions) };
        for (index, at) in (0..outer_len).map(|index| (index, plan.start + locate(outer, index))) {
            for first in (0..inner_len).step_by(PIECE_ELEMENTS) {
                if first > 0 || index % BATCH == BATCH - 1 {
                    threads.check_interrupt()?;
                }
                for run in runs(inner, first..inner_len.min(first + PIECE_ELEMENTS)) {
                    // SAFETY: the caller's promise.
                    unsafe { queue.add_run(at + run.at, run.dim) }?;
                }
            }
        }
        return Ok(());
    }

    queue.flush()?;
    let (whole, alone) = (Job { rule, inputs: queue.inputs, plan }, threads.for_part(0));
    let abreast = if whole.plan.layout() == Layout::Columns { whole.plan.inner_kept().len } else { 1 };
    let pieces = Grid::at_most(&whole.plan.reduced, (PIECE_ELEMENTS / abreast).max(LEAST_PIECE));
    for (at, reduced) in pieces.boxes() {
        let piece = Job {
            plan: Plan { start: whole.plan.start + at, kept: whole.plan.kept.clone(), reduced },
            ..whole
        };
        for (index, (sum, job)) in sums_of(&piece).enumerate() {
            (queue.rule, queue.inputs) = (job.rule, job.inputs);
            add_sum(queue, level, &alone, &job, sum, index == 0 && rule.has_count())?;
        }
    }
    (queue.rule, queue.inputs) = (rule, whole.inputs);
    Ok(())
}

/// A job that totals each of a job's sums. The count alone comes with one whose total goes nowhere.
fn sums_of<'a>(job: &Job<'a>) -> impl Iterator<Item = (Option<Sum>, Job<'a>)> {
    // A narrow result picks the quickest kernels.
    let (terms, total) =
        (job.rule.terms(), Rule { definition: Op::Sum.definition(), output: DType::F32, ..job.rule });
    let linear = match terms {
        Terms::Nothing => Some((None, job.reading(total.with_terms(Terms::Nonzeros), VALUES, None))),
        Terms::Moments => Some((Some(LINEAR), job.reading(total, VALUES, None))),
        Terms::Weighted => {
            Some((Some(LINEAR), job.reading(total, SECOND, job.rule.skip_nan.then_some(VALUES))))
        }
        _ => {
            terms.has_linear_sum().then(|| (Some(LINEAR), job.reading(total.with_terms(terms), VALUES, None)))
        }
    };
    let other = Some(if terms.is_paired() { SECOND } else { VALUES });
    let quadratic = || (Some(QUADRATIC), job.reading(total.with_terms(Terms::Products), VALUES, other));
    linear.into_iter().chain(terms.has_quadratic_sum().then(quadratic))
}

fn add_sum(
    queue: &mut Queue<'_>,
    level: Level,
    threads: &Threads,
    job: &Job<'_>,
    sum: Option<Sum>,
    counts: bool,
) -> Result<()> {
    let choice = select::for_superaccumulator(level, &job.rule);
    let walker = Walker::new(job, level, &choice, threads);
    for outputs in (0..walker.batches()).map(|index| walker.batch(index)) {
        let places: Vec<_> = runs(&job.plan.kept, outputs.clone())
            .flat_map(|run| {
                (0..run.dim.len).map(move |at| {
                    (job.plan.start[OUT] + run.at[OUT] + at as isize * run.dim.step[OUT]) as u64
                })
            })
            .collect();
        let add = |walker: &Walker<'_>, left: Option<Vec<usize>>| {
            let estimates = walker.estimate(outputs.clone())?;
            if counts && left.is_none() {
                let words = queue.into.plane(COUNT)?;
                places.iter().enumerate().for_each(|(lane, &place)| {
                    words[place as usize] += walker.count(&estimates, lane) as i64
                });
            }
            let Some(sum) = &sum else { return Ok(Vec::new()) };
            let (mut left, mut numbers, mut targets) =
                (left.unwrap_or_else(|| outputs.clone().collect()), Vec::new(), Vec::new());
            left.retain(|output| {
                let Some(summands) = walker.summands(&estimates, output - outputs.start) else { return true };
                numbers.extend(summands.filter(|&number| number != 0.0).map(f64::to_bits));
                targets.resize(numbers.len(), places[output - outputs.start]);
                false
            });
            for (numbers, targets) in numbers.chunks(BATCH).zip(targets.chunks(BATCH)) {
                queue.add_numbers(sum.clone(), numbers, targets)?;
            }
            Ok(left)
        };
        let lossy = walker.refining(outputs.len(), add)?;
        if !lossy.is_empty() {
            // SAFETY: the runs are the plan's.
            redo::scan(job, threads, &lossy, 0..job.plan.positions(), &mut |_, at, run| unsafe {
                queue.add_run(at, run)
            })?;
        }
    }
    queue.flush()
}
