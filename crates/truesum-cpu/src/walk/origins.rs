//! What each output's elements are measured from.

use std::ops::Range;

use truesum_exact::{DType, Finisher, Number, Pivot, Terms};
use truesum_plan::{Job, MASK, Offsets, Operand, SECOND, VALUES, runs};
use truesum_simd::lanes::{Word, two_to};

use super::lanes_mut;

/// A pivot is looked for among this many elements. Any finite one gives the right result.
const PIVOT_SEARCH: usize = 16;

pub fn fill(job: &Job<'_>, outputs: Range<usize>, origins: &mut [Word]) {
    let definition = job.rule.definition;
    let maxima = match definition.pivot {
        Pivot::Element => None,
        Pivot::Maximum => job.inputs[SECOND],
        Pivot::Zero if definition.terms == Terms::Squares && job.rule.input == DType::F64 => {
            return scales(job, outputs, origins);
        }
        Pivot::Zero
            if matches!(definition.terms, Terms::Squares | Terms::Moments)
                || definition.finisher == Finisher::Index =>
        {
            return origins.fill(Word::default());
        }
        Pivot::Zero => return,
    };
    let values = job.values();
    for run in runs(&job.plan.kept, outputs.clone()) {
        let (mut at, lanes) = (job.plan.start + run.at, &mut lanes_mut(origins)[run.first - outputs.start..]);
        let lanes = &mut lanes[..run.dim.len];
        let is_usual = maxima.is_none() && job.inputs[MASK].is_none();
        // SAFETY: the run's first elements are the plan's.
        if is_usual && unsafe { first_elements(values, at[VALUES], run.dim.step[VALUES], lanes) } {
            continue;
        }
        for origin in lanes {
            // SAFETY: `at` is the first element of one of the plan's outputs.
            *origin = unsafe {
                match maxima {
                    Some(maxima) => read_f64(maxima, at[SECOND]),
                    None => pivot(job, values, at),
                }
            };
            at = at + run.dim.step;
        }
    }
}

/// For each norm whose first element is very large or small, a power of two that brings that near one. Otherwise zero.
fn scales(job: &Job<'_>, outputs: Range<usize>, origins: &mut [Word]) {
    let values = job.values();
    for run in runs(&job.plan.kept, outputs.clone()) {
        let first = (job.plan.start + run.at)[VALUES];
        for (at, origin) in (0..).zip(&mut lanes_mut(origins)[run.first - outputs.start..][..run.dim.len]) {
            // SAFETY: it is the first element of one of the plan's outputs.
            let exponent =
                (unsafe { values.bits(first + at * run.dim.step[VALUES]) } >> 52 & 0x7ff) as i32 - 1023;
            *origin = if (301..1023).contains(&exponent.abs()) {
                two_to(-exponent.clamp(-1000, 1000))
            } else {
                0.0
            };
        }
    }
}

/// The usual case, in a tight loop: native f32, f64 or i64, all finite. Returns whether that held.
///
/// # Safety
/// There must be an element at each of `origins.len()` steps from `first`.
unsafe fn first_elements(values: Operand<'_>, first: isize, step: isize, origins: &mut [f64]) -> bool {
    macro_rules! each {
        ($type:ty) => {{
            let (mut at, mut finite) = (values.memory.host(first), true);
            for origin in origins {
                // SAFETY: the caller's promise.
                *origin = unsafe { at.cast::<$type>().read_unaligned() } as f64;
                (at, finite) = (at.wrapping_offset(step), finite & (origin.abs() < f64::INFINITY));
            }
            finite
        }};
    }
    match (values.dtype, values.swapped) {
        (DType::F32, false) => each!(f32),
        (DType::F64, false) => each!(f64),
        (DType::I64, false) => each!(i64),
        _ => false,
    }
}

/// # Safety
/// `at` must be the first element of one of the plan's outputs.
#[inline]
unsafe fn pivot(job: &Job<'_>, values: Operand<'_>, mut at: Offsets) -> f64 {
    let inner = job.plan.inner_reduced();
    for _ in 0..inner.len.min(PIVOT_SEARCH) {
        // SAFETY: the loop stays within the output's first run.
        let (x, kept) = unsafe {
            (
                read_f64(values, at[VALUES]),
                job.inputs[MASK].is_none_or(|mask| *mask.memory.host(at[MASK]) != 0),
            )
        };
        if kept && x.is_finite() {
            return x;
        }
        at = at + inner.step;
    }
    0.0
}

/// # Safety
/// There must be an element at `offset`.
#[inline(always)]
unsafe fn read_f64(operand: Operand<'_>, offset: isize) -> f64 {
    // SAFETY: the caller's promise.
    let bits = unsafe { operand.bits(offset) };
    match operand.dtype {
        DType::F32 => f32::from_bits(bits as u32).into(),
        DType::F64 => f64::from_bits(bits),
        dtype => Number::decode(dtype, bits).to_f64(),
    }
}
