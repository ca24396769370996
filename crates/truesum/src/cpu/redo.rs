//! Recomputes undecided outputs from host memory, with the exact states.

use std::ops::Range;

use super::Team;
use crate::Result;
use crate::exact::{self, Number, State};
use crate::job::{Job, Operand};
use crate::plan::{Dim, MASK, OUT, Offsets, SECOND, VALUES, runs};

/// Neighbouring outputs take turns over this many positions, so that columns share cache lines.
const TURN: usize = 128;
const TOGETHER: usize = 32;

/// Recomputes outputs, and stores them.
pub(super) fn settle(job: &Job<'_>, team: &Team, outputs: &[usize]) -> Result<()> {
    for (output, bits) in recompute(job, team, outputs)? {
        let to = job.out.host(job.plan.output(output)[OUT]);
        // SAFETY: the caller's batch alone writes this output.
        unsafe { to.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), job.rule.output.size()) };
    }
    Ok(())
}

/// The exact bits of some outputs.
fn recompute(job: &Job<'_>, team: &Team, outputs: &[usize]) -> Result<Vec<(usize, u64)>> {
    if outputs.is_empty() {
        return Ok(Vec::new());
    }
    let (positions, tasks) = (job.plan.positions(), outputs.len().div_ceil(TOGETHER));
    let task = |task: usize| {
        let outputs = &outputs[task * TOGETHER..outputs.len().min((task + 1) * TOGETHER)];
        exact::decide(&job.rule, outputs, |outputs, empty| {
            let part_len = positions.div_ceil(team.parts(tasks, outputs.len().saturating_mul(positions)));
            let part = |part: usize| {
                scan(job, outputs, part * part_len..positions.min((part + 1) * part_len), empty)
            };
            Ok(team.fold(0..positions.div_ceil(part_len), &part, &|mut states, others| {
                states.iter_mut().zip(&others).for_each(|(state, other)| state.merge(other));
                states
            }))
        })
    };
    team.fold(0..tasks, &task, &|head, tail| Ok([head?, tail?].concat()))
}

fn scan(job: &Job<'_>, outputs: &[usize], positions: Range<usize>, empty: &State) -> Vec<State> {
    let starts: Vec<_> = outputs.iter().map(|&output| job.plan.output(output)).collect();
    let mut states = vec![empty.clone(); outputs.len()];
    for first in positions.clone().step_by(TURN) {
        for run in runs(&job.plan.reduced, first..positions.end.min(first + TURN)) {
            for (state, &start) in states.iter_mut().zip(&starts) {
                // SAFETY: the run is one of the plan's, for one of its outputs.
                unsafe { add_run(job, state, start + run.at, run.dim) };
            }
        }
    }
    states
}

/// # Safety
/// The run must lie within the job's plan.
unsafe fn add_run(job: &Job<'_>, state: &mut State, mut at: Offsets, run: Dim) {
    let ([_, second, mask], values) = (job.inputs, job.values());
    for _ in 0..run.len {
        // SAFETY: the caller's promise.
        let number =
            |operand: Operand<'_>, slot| Number::decode(operand.dtype, unsafe { read(operand, at[slot]) });
        let (x, y) = (number(values, VALUES), second.map_or(Number::ONE, |second| number(second, SECOND)));
        let skipped = job.rule.skip_nan && (x == Number::Nan || y == Number::Nan);
        if !skipped && mask.is_none_or(|mask| !number(mask, MASK).is_zero()) {
            state.add(x, y);
        }
        at = at + run.step;
    }
}

/// An element's bits, zero-extended.
///
/// # Safety
/// There must be an element at `offset`.
#[inline(always)]
pub(super) unsafe fn read(operand: Operand<'_>, offset: isize) -> u64 {
    let (from, size) = (operand.memory.host(offset), operand.dtype.size());
    // SAFETY: the caller's promise.
    let bits = unsafe {
        match size {
            1 => from.read().into(),
            2 => from.cast::<u16>().read_unaligned().into(),
            4 => from.cast::<u32>().read_unaligned().into(),
            _ => from.cast::<u64>().read_unaligned(),
        }
    };
    if operand.swapped { bits.swap_bytes() >> (64 - 8 * size) } else { bits }
}
