//! Applies a formula on the CPU. A tile of each input is widened to a column of f64, the formula runs down the columns, and its
//! results are narrowed. So a formula is compiled once for all types and layouts. With folds, a tile is a row.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use truesum::{Cpu, DType, Result, bf16, f16};
use truesum_simd::lanes::two_to;
use truesum_simd::{Level, Threads, vectorized};

use crate::catalogue::{coarse_part, fine_part};
use crate::formula::{Formula, LAST_PASS, Pass};
use crate::layout::{Layout, Offsets, Slot, locate};
use crate::primitives::{MOST_FOLDS, MOST_OUTPUTS, ROUNDER, choose, draw_at};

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
                (formula.pass)(level, Pass { number, totals, len, inputs: &inputs, results: &mut results });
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

/// # Safety
/// There must be an element at `first` and at each step from it, for as many as `to` holds.
#[inline(always)]
unsafe fn widen(dtype: DType, first: isize, step: isize, to: &mut [f64]) {
    macro_rules! each {
        ($type:ty, $convert:expr) => {{
            let first = with_exposed_provenance::<$type>(first as usize);
            // SAFETY: the caller's promise.
            let at = |offset: isize| $convert(unsafe { first.byte_offset(offset).read_unaligned() });
            const SIZE: isize = size_of::<$type>() as isize;
            match step {
                0 => to.fill(at(0)),
                SIZE => (0..).zip(to).for_each(|(index, to)| *to = at(index * SIZE)),
                _ => (0..).zip(to).for_each(|(index, to)| *to = at(index * step)),
            }
        }};
    }
    match dtype {
        DType::F32 => each!(f32, f64::from),
        DType::F64 => each!(f64, f64::from),
        DType::BF16 => each!(bf16, |x: bf16| f64::from(f32::from_bits(u32::from(x.to_bits()) << 16))),
        DType::F16 => each!(f16, f16::to_f64),
        DType::Bool => each!(u8, |byte| f64::from(byte != 0)),
        DType::U8 => each!(u8, f64::from),
        DType::I8 => each!(i8, f64::from),
        DType::U16 => each!(u16, f64::from),
        DType::I16 => each!(i16, f64::from),
        DType::U32 => each!(u32, f64::from),
        DType::I32 => each!(i32, f64::from),
        DType::U64 => each!(u64, |x| x as f64),
        DType::I64 => each!(i64, |x| x as f64),
        _ => unreachable!("the layout refuses complex numbers"),
    }
}

/// The bits of x in a 16-bit format. The twin of `nearest_bits` in `element.h`.
#[inline(always)]
fn nearest_16_bits<const PRECISION: u64, const BIAS: u64>(x: f64) -> u16 {
    let magnitude = choose(x.abs() < two_to(BIAS as i32 + 1), x.abs(), two_to(BIAS as i32 + 1));
    let binade = f64::from_bits(magnitude.to_bits() >> 52 << 52);
    let rounder = binade.max(two_to(1 - BIAS as i32)) * (ROUNDER * two_to(1 - PRECISION as i32));
    let bits = (((magnitude + rounder) - rounder) * two_to(BIAS as i32 - 1023)).to_bits() >> (53 - PRECISION);
    (if x.is_nan() { 0x7fff >> (PRECISION - 2) << (PRECISION - 2) } else { x.to_bits() >> 63 << 15 | bits })
        as u16
}

/// Every NaN becomes the positive quiet one.
///
/// # Safety
/// As [`widen`], and those elements must be writable.
#[inline(always)]
unsafe fn narrow(dtype: DType, from: &[f64], first: isize, step: isize) {
    macro_rules! each {
        ($type:ty, $convert:expr) => {{
            let first = with_exposed_provenance_mut::<$type>(first as usize);
            // SAFETY: the caller's promise.
            let put =
                |offset: isize, x: f64| unsafe { first.byte_offset(offset).write_unaligned($convert(x)) };
            const SIZE: isize = size_of::<$type>() as isize;
            match step {
                SIZE => (0..).zip(from).for_each(|(index, &x)| put(index * SIZE, x)),
                _ => (0..).zip(from).for_each(|(index, &x)| put(index * step, x)),
            }
        }};
    }
    match dtype {
        DType::F32 => {
            each!(u32, |x: f64| if (x as f32).is_nan() { 0x7fc << 20 } else { (x as f32).to_bits() })
        }
        DType::F64 => each!(u64, |x: f64| if x.is_nan() { 0x7ff8 << 48 } else { x.to_bits() }),
        DType::BF16 => each!(u16, nearest_16_bits::<8, 127>),
        DType::F16 => each!(u16, nearest_16_bits::<11, 15>),
        _ => each!(u8, |x| u8::from(x != 0.0)),
    }
}
