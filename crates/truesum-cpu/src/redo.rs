//! Recomputes undecided outputs exactly.

use std::ops::Range;

use truesum_exact::{DType, Number, Product, Result, Rule, Superaccumulator, Terms, Totals};
use truesum_plan::{BIAS, Dim, Job, MASK, Memory, OUT, Offsets, Operand, VALUES, runs};
use truesum_simd::{Level, Threads};

use crate::queue::Queue;

/// Neighbouring outputs take turns over this many positions, so that columns share cache lines.
const TURN: usize = 128;
const TOGETHER: usize = 64;

/// Visits some positions of some outputs, in runs. Each comes with its output's place in the list.
pub fn scan(
    job: &Job<'_>,
    threads: &Threads,
    outputs: &[usize],
    positions: Range<usize>,
    visit: &mut dyn FnMut(usize, Offsets, Dim) -> Result<()>,
) -> Result<()> {
    let starts: Vec<_> = outputs.iter().map(|&output| job.plan.output(output)).collect();
    for first in positions.clone().step_by(TURN) {
        if (first - positions.start).is_multiple_of(64 * TURN) {
            threads.check_interrupt()?;
        }
        for run in runs(&job.plan.reduced, first..positions.end.min(first + TURN)) {
            // Along reduced axes, only an index has an `OUT` step.
            debug_assert_eq!(run.at[OUT], 0);
            starts
                .iter()
                .enumerate()
                .try_for_each(|(entry, &start)| visit(entry, start + run.at, run.dim))?;
        }
    }
    Ok(())
}

/// Recomputes outputs, and stores them. A sum of products may have a bias, which takes the mask's offsets.
pub fn settle(
    job: &Job<'_>,
    bias: Option<Operand<'_>>,
    level: Level,
    threads: &Threads,
    outputs: &[usize],
    out: Memory<'_>,
) -> Result<()> {
    if outputs.is_empty() {
        return Ok(());
    } else if job.rule.terms().is_extremum() {
        return Err(job.rule.empty());
    }
    let tasks = outputs.len().div_ceil(TOGETHER);
    let task = |task: usize| {
        let outputs = &outputs[task * TOGETHER..outputs.len().min((task + 1) * TOGETHER)];
        let redo = Redo {
            job,
            threads,
            parts: threads.parts(tasks, outputs.len().saturating_mul(job.plan.positions())),
        };
        let results = match job.rule.terms() {
            Terms::Factors => {
                Product::decide(&job.rule, outputs, |outputs, empty| redo.products(outputs, empty))
            }
            _ => redo.sums(level, bias, outputs),
        };
        for (output, bits) in results? {
            let to = out.host(job.plan.output(output)[OUT]);
            // SAFETY: the caller's batch alone writes this output.
            unsafe { to.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), job.rule.output.size()) };
        }
        Ok(())
    };
    threads.fold(0..tasks, &task, &|(), ()| Ok(()))
}

struct Redo<'a> {
    job: &'a Job<'a>,
    threads: &'a Threads,
    /// Into how many the positions are cut.
    parts: usize,
}

impl Redo<'_> {
    fn in_parts<R: Send>(
        &self,
        map: &(dyn Fn(Range<usize>) -> Result<R> + Sync),
        join: &(dyn Fn(R, R) -> Result<R> + Sync),
    ) -> Result<R> {
        let (positions, len) =
            (self.job.plan.positions(), self.job.plan.positions().div_ceil(self.parts).max(1));
        self.threads.fold(
            0..positions.div_ceil(len).max(1),
            &|part| map(part * len..positions.min((part + 1) * len)),
            join,
        )
    }

    fn sums(&self, level: Level, bias: Option<Operand<'_>>, outputs: &[usize]) -> Result<Vec<(usize, u64)>> {
        let Redo { job, threads, .. } = *self;
        let part = |positions| {
            let mut sums = Superaccumulator::new(outputs.len());
            let mut queue = Queue::new(level, job.rule, job.inputs, &mut sums);
            scan(job, threads, outputs, positions, &mut |entry, mut at, run| {
                at[OUT] = entry as isize;
                // SAFETY: the run is one of the plan's, for one of its outputs.
                unsafe { queue.add_run(at, run) }
            })?;
            queue.flush().map(|()| sums)
        };
        let mut sums = self.in_parts(&part, &|mut head, tail| head.absorb(tail).map(|()| head))?;
        if let Some(bias) = bias {
            let one = Operand {
                memory: Memory::Host(b"\x01".as_ptr().cast_mut()),
                dtype: DType::U8,
                swapped: false,
            };
            let rule = Rule { input: bias.dtype, second: Some(one.dtype), ..job.rule };
            let mut queue = Queue::new(level, rule, [Some(bias), Some(one), None], &mut sums);
            for (entry, &output) in outputs.iter().enumerate() {
                // SAFETY: each output has an element of the bias there.
                unsafe {
                    queue.add_run(Offsets([job.plan.output(output)[BIAS], 0, 0, entry as isize]), Dim::ONCE)
                }?;
            }
            queue.flush()?;
        }
        let totals = Totals::new(&job.rule, &sums);
        outputs.iter().enumerate().map(|(entry, &output)| Ok((output, totals.finish(entry)?))).collect()
    }

    fn products(&self, outputs: &[usize], empty: &Product) -> Result<Vec<Product>> {
        let (&Redo { job, threads, .. }, values) = (self, self.job.values());
        let part = |positions| {
            let mut products = vec![empty.clone(); outputs.len()];
            scan(job, threads, outputs, positions, &mut |entry, first, run| {
                for at in (0..run.len).map(|step| first + run.step * step) {
                    // SAFETY: the run is one of the plan's, for one of its outputs.
                    let (bits, is_kept) = unsafe {
                        (
                            values.bits(at[VALUES]),
                            job.inputs[MASK].is_none_or(|mask| mask.bits(at[MASK]) != 0),
                        )
                    };
                    products[entry].multiply_if_kept(&job.rule, Number::decode(values.dtype, bits), is_kept);
                }
                Ok(())
            })?;
            Ok(products)
        };
        self.in_parts(&part, &|mut head, tail| {
            head.iter_mut().zip(&tail).for_each(|(product, other)| product.merge(other));
            Ok(head)
        })
    }
}
