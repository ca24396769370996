//! Applies a formula on the CPU. A tile of each input is widened to a column of f64, the formula runs down the columns, and its
//! results are narrowed. So a formula is compiled once for all types and layouts. With folds, a tile is a row.

use std::ops::Range;

use truesum::{Cpu, Result};
use truesum_simd::{Level, Threads, vectorized};

use crate::catalogue::{coarse_part, fine_part};
use crate::convert::{narrow, widen};
use crate::formula::{Formula, LAST_PASS, Pass};
use crate::layout::{Layout, Offsets, Slot, locate};
use crate::primitives::{MOST_FOLDS, MOST_OUTPUTS, choose, draw_at};

/// The columns of a tile this long stay in the first cache.
const TILE: usize = 512;
/// About how many elements a thread takes at a time.
const TASK: usize = 1 << 14;
/// About how many elements could be summed in the time that a formula takes for one.
const COST: usize = 4;
/// Columns are padded to a multiple of this, and folds keep as many totals, so that no loop has a remainder.
const LANES: usize = 16;

/// # Safety
/// As [`Formula::apply`].
pub unsafe fn apply(settings: &Cpu, formula: &Formula, layout: &Layout<'_>) -> Result<()> {
    let (level, elements, trial) = (settings.level()?, layout.elements(), (formula.trial)());
    let tile = if trial.folds > 0 { layout.axes[0].len } else { TILE.min(elements) };
    let (task, len) = (TASK.next_multiple_of(tile), tile.next_multiple_of(LANES));
    let run = |index: usize| {
        let results = if formula.is_fused { MOST_OUTPUTS } else { 1 };
        let (mut inputs, mut results) = (vec![0.0; formula.inputs * len], vec![0.0; results * len]);
        for (column, slot) in inputs.chunks_mut(len).zip(&layout.slots) {
            if let Slot::Number(number) = slot {
                column.fill(*number);
            }
        }
        for first in (index * task..elements.min((index + 1) * task)).step_by(tile) {
            let (range, mut totals) = (first..elements.min(first + tile), [0.0; MOST_FOLDS]);
            // SAFETY: the caller's promise. No other task has these elements.
            unsafe { load(level, layout, range.clone(), &mut inputs, len) };
            for number in (0..trial.folds).chain([LAST_PASS]) {
                (formula.pass)(
                    level,
                    Pass {
                        number,
                        row_length: tile as f64,
                        totals,
                        len,
                        inputs: &inputs,
                        results: &mut results,
                    },
                );
                if let Some(total) = totals.get_mut(number) {
                    *total = fold(level, trial.sums >> number & 1 == 1, &mut results[..len], tile);
                }
            }
            // SAFETY: as above.
            unsafe { store(level, layout, range, formula.inputs, &results, len) };
        }
        Ok(())
    };
    let threads = Threads::helping_caller(settings, elements.saturating_mul(COST))?;
    threads.enter(|| threads.fold(0..elements.div_ceil(task), &run, &|(), ()| Ok(())))
}

/// The total of the first `count` terms. It is exact, so any order gives it.
fn fold(level: Level, is_sum: bool, terms: &mut [f64], count: usize) -> f64 {
    let greater = |a: f64, b: f64| choose(b > a, b, a);
    terms[count..].fill(if is_sum { 0.0 } else { f64::NEG_INFINITY });
    let batches = terms.as_chunks::<LANES>().0;
    vectorized!(level, {
        if is_sum {
            let (mut coarse, mut fine) = ([0.0; LANES], [0.0; LANES]);
            for batch in batches {
                for lane in 0..LANES {
                    coarse[lane] += coarse_part(batch[lane]);
                    fine[lane] += fine_part(batch[lane]);
                }
            }
            coarse.iter().sum::<f64>() + fine.iter().sum::<f64>()
        } else {
            let mut greatest = [f64::NEG_INFINITY; LANES];
            for batch in batches {
                for lane in 0..LANES {
                    greatest[lane] = greater(greatest[lane], batch[lane]);
                }
            }
            greatest.into_iter().fold(f64::NEG_INFINITY, greater) + 0.0
        }
    })
}

/// The stretches of a range along the innermost axis: each one's offsets, and its place in the range.
fn runs(layout: &Layout<'_>, range: Range<usize>) -> impl Iterator<Item = (Offsets, Range<usize>)> {
    let (row, mut next) = (layout.axes[0].len, range.start);
    std::iter::from_fn(move || {
        let first = next;
        next = range.end.min((first / row + 1) * row);
        (first < range.end)
            .then(|| (locate(layout.start, &layout.axes, first), first - range.start..next - range.start))
    })
}

/// # Safety
/// The layout's inputs must be readable.
unsafe fn load(level: Level, layout: &Layout<'_>, range: Range<usize>, columns: &mut [f64], len: usize) {
    for (at, run) in runs(layout, range) {
        for (slot, column) in columns.chunks_mut(len).enumerate() {
            let (at, step, to) = (at[slot], layout.axes[0].steps[slot], &mut column[run.clone()]);
            match layout.slots[slot] {
                // SAFETY: the run is within the array.
                Slot::Host(dtype) => vectorized!(level, unsafe { widen(dtype, at, step, to) }),
                Slot::Draws => vectorized!(level, {
                    for (index, draw) in to.iter_mut().enumerate() {
                        *draw = draw_at(layout.key, at.wrapping_add(index as isize * step) as u64);
                    }
                }),
                _ => {}
            }
        }
    }
}

/// # Safety
/// The layout's outputs, which follow its `inputs`, must be writable in this range.
unsafe fn store(
    level: Level,
    layout: &Layout<'_>,
    range: Range<usize>,
    inputs: usize,
    columns: &[f64],
    len: usize,
) {
    for (at, run) in runs(layout, range) {
        for (slot, column) in (inputs..layout.slots.len()).zip(columns.chunks(len)) {
            let step = layout.axes[0].steps[slot];
            let from = if step == 0 { &column[run.start..=run.start] } else { &column[run.clone()] };
            if let Slot::Host(dtype) = layout.slots[slot] {
                // SAFETY: the run is within the array.
                vectorized!(level, unsafe { narrow(dtype, from, at[slot], step) });
            }
        }
    }
}
