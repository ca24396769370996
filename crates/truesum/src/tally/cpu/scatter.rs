//! Adds elements to a table one at a time, each to any output. The twin is `kernels/tally/add.cl`.

use crate::tally::planes::{BEST, COUNT, DIGIT, Planes, SPECIALS, SQUARES, SUMS, UNITS};
use crate::tally::statistic::Recipe;
use crate::{DType, Result};

/// In a table with more outputs than this, each word is asked for so many elements before it is needed.
const CACHED_OUTPUTS: usize = 1 << 15;
const AHEAD: usize = 24;

/// A finite element, as a magnitude times the power of a plane of [`SUMS`].
struct Term {
    negative: bool,
    magnitude: u64,
    plane: usize,
}

/// A float with 24 bits makes one digit, below 2^31; one with 53 makes two.
#[inline(always)]
fn float_term<const DIGITS: usize>(lane: u64) -> Term {
    let (field, dropped) = ((lane >> 52 & 0x7ff) as usize, if DIGITS == 1 { 29 } else { 0 });
    let mantissa = (lane & ((1 << 52) - 1) | u64::from(field != 0) << 52) >> dropped;
    // A zero goes where a one would, so that it makes no plane of its own.
    let place = if mantissa == 0 { 1023 } else { field.max(1) } + dropped + 8 * UNITS - 1075;
    Term { negative: lane >> 63 != 0, magnitude: mantissa << (place % 8), plane: place / 8 }
}

#[inline(always)]
fn add_term<const DIGITS: usize, const SQUARED: bool>(
    planes: &mut Planes,
    output: usize,
    term: Term,
) -> Result<()> {
    let Term { negative, magnitude, plane } = term;
    for digit in 0..DIGITS {
        let amount = i64::from((magnitude >> (32 * digit)) as u32);
        planes.plane(SUMS.start + plane + DIGIT * digit)?[output] += if negative { -amount } else { amount };
    }
    for digit in 0..if SQUARED { 2 * DIGITS } else { 0 } {
        let amount = (u128::from(magnitude).pow(2) >> (32 * digit)) as u32;
        planes.plane(SQUARES.start + 2 * plane + DIGIT * digit)?[output] += i64::from(amount);
    }
    Ok(())
}

#[inline(always)]
fn add_floats<const DIGITS: usize, const SQUARED: bool>(
    recipe: &Recipe,
    planes: &mut Planes,
    lanes: &[u64],
    outputs: &[u64],
) -> Result<()> {
    let fetch = |planes: &Planes, at: usize| {
        let (plane, output) = (float_term::<DIGITS>(lanes[at]).plane, outputs[at] as usize);
        (0..DIGITS).for_each(|digit| planes.prefetch(SUMS.start + plane + DIGIT * digit, output));
    };
    let fetched = if planes.outputs() > CACHED_OUTPUTS { lanes.len() } else { 0 };
    (0..AHEAD.min(fetched)).for_each(|at| fetch(planes, at));
    for (at, (&lane, &output)) in lanes.iter().zip(outputs).enumerate() {
        if at + AHEAD < fetched {
            fetch(planes, at + AHEAD);
        }
        let value = f64::from_bits(lane);
        if lane >> 52 & 0x7ff != 0x7ff {
            add_term::<DIGITS, SQUARED>(planes, output as usize, float_term::<DIGITS>(lane))?;
        } else if !(value.is_nan() && recipe.rule.skip_nan) {
            let kind = if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) };
            planes.plane(SPECIALS.start + kind)?[output as usize] += 1;
        }
    }
    Ok(())
}

#[inline(always)]
fn add_sums<const SQUARED: bool>(
    recipe: &Recipe,
    planes: &mut Planes,
    lanes: &[u64],
    outputs: &[u64],
) -> Result<()> {
    let is_signed = recipe.rule.input == DType::I64;
    match recipe.rule.input {
        DType::I64 | DType::U64 => lanes.iter().zip(outputs).try_for_each(|(&lane, &output)| {
            let negative = is_signed && (lane as i64) < 0;
            let term =
                Term { negative, magnitude: if negative { lane.wrapping_neg() } else { lane }, plane: UNITS };
            add_term::<2, SQUARED>(planes, output as usize, term)
        }),
        narrow if narrow.fits_f32() => add_floats::<1, SQUARED>(recipe, planes, lanes, outputs),
        _ => add_floats::<2, SQUARED>(recipe, planes, lanes, outputs),
    }
}

pub fn scatter(recipe: &Recipe, planes: &mut Planes, lanes: &[u64], outputs: &[u64]) -> Result<()> {
    let each = || lanes.iter().zip(outputs).map(|(&lane, &output)| (lane, output as usize));
    if recipe.has_count() {
        let (counts, skips) = (planes.plane(COUNT)?, recipe.rule.skip_nan && !recipe.is_whole());
        each().for_each(|(lane, output)| {
            counts[output] += i64::from(!(skips && f64::from_bits(lane).is_nan()))
        });
    }
    if recipe.statistic.is_extreme() {
        let best: &mut [u64] = bytemuck::cast_slice_mut(planes.plane(BEST)?);
        each().for_each(|(lane, output)| best[output] = best[output].max(recipe.key_of(lane)));
    }
    match (recipe.statistic.has_sum(), recipe.statistic.has_squares()) {
        (true, true) => add_sums::<true>(recipe, planes, lanes, outputs),
        (true, false) => add_sums::<false>(recipe, planes, lanes, outputs),
        _ => Ok(()),
    }
}
