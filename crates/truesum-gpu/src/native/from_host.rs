//! Reduces the pieces of a host array, and waits for each.

use truesum_device::{Buffer, Queue};
use truesum_exact::{Number, Product, Result, Terms};
use truesum_plan::{Job, MASK, OUT, Place, Plan, SECOND, VALUES, runs};
use truesum_simd::check_interrupt;

use super::estimate::Passes;
use super::source::PARTIAL_BYTES;
use crate::exact::{TALLY_BYTES, undecided_bits};
use crate::feed::{Feed, Piece, Reducer};
use crate::schedule::{Buffers, Schedule};
use crate::variant::Variant;

pub struct FromHost<'a>(pub Variant<'a>);

impl Reducer for FromHost<'_> {
    fn room(&self) -> (usize, usize) {
        (PARTIAL_BYTES + TALLY_BYTES, usize::MAX)
    }

    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize> {
        let (gpu, rule) = (out.gpu(), self.0.rule);
        let (mut schedule, mut scratch) = (Schedule::new(gpu)?, None);
        let places = [Some(VALUES), rule.second.map(|_| SECOND), self.0.masked.then_some(MASK), Some(OUT)]
            .map(|slot| slot.map(Place::Array));
        let mut passes = Passes::new(gpu, self.0, feed.plan(), places, feed.pieces())?;
        let mut run = |schedule: &mut Schedule, piece: &Piece<'_>| {
            // The first piece reserves all that the others need.
            if scratch.is_none() {
                scratch = Some(gpu.allocate(schedule.reserve(0))?);
            }
            let [values, second, mask] = piece.inputs;
            let arrays = [values, second, mask, Some(out)].map(|buffer| Some((buffer?, 0)));
            // SAFETY: the launches were made for this piece.
            let ran =
                unsafe { schedule.run(&Queue::own(gpu), Buffers { arrays, scratch: scratch.as_ref() }) };
            schedule.clear();
            ran
        };
        let job = match feed {
            Feed::Streamed { job, .. } => job,
            Feed::Resident(piece) => {
                passes.estimate(&mut schedule, &piece.plan, 0)?;
                passes.settle(&mut schedule, &piece.plan)?;
                return run(&mut schedule, piece);
            }
        };
        feed.each(&mut |piece| {
            passes.estimate(&mut schedule, &piece.plan, piece.first_index)?;
            run(&mut schedule, piece).map(drop)
        })?;

        // The pieces are sent again only if they are needed.
        let (size, mut results) = (rule.output.size(), vec![0; out.len()]);
        out.read(0, &mut results)?;
        let is_undecided =
            |output: &usize| results[output * size..][..size] == undecided_bits(size).to_le_bytes()[..size];
        let undecided: Vec<_> = (0..feed.outputs()).filter(is_undecided).collect();
        if undecided.is_empty() || !passes.can_be_undecided() {
            return Ok(0);
        } else if rule.terms() == Terms::Factors {
            for (output, bits) in Product::decide(rule, &undecided, |outputs, empty| {
                products(job, feed.plan(), outputs, empty)
            })? {
                out.write(output * size, &bits.to_le_bytes()[..size])?;
            }
        } else {
            feed.each(&mut |piece| {
                passes.settle(&mut schedule, &piece.plan)?;
                run(&mut schedule, piece).map(drop)
            })?;
        }
        Ok(undecided.len())
    }
}

/// A product may need several passes, so one that spans pieces is recomputed where its factors are.
fn products(job: &Job<'_>, plan: &Plan, outputs: &[usize], empty: &Product) -> Result<Vec<Product>> {
    let (values, mut products) = (job.values(), vec![empty.clone(); outputs.len()]);
    for (product, &output) in products.iter_mut().zip(outputs) {
        for run in runs(&plan.reduced, 0..plan.positions()) {
            for step in 0..run.dim.len {
                if step % (1 << 16) == 0 {
                    check_interrupt()?;
                }
                let at = plan.output(output) + run.at + run.dim.step * step;
                // SAFETY: the plan is part of the job's, whose arrays are on the host.
                let (bits, is_kept) = unsafe {
                    (values.bits(at[VALUES]), job.inputs[MASK].is_none_or(|mask| mask.bits(at[MASK]) != 0))
                };
                product.multiply_if_kept(&job.rule, Number::decode(values.dtype, bits), is_kept);
            }
        }
    }
    Ok(products)
}
