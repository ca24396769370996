//! Adds elements to a table one at a time, each to any output. The twin is `kernels/tally/add.cl`.

use super::blocks::QUEUE;
use crate::cpu::simd::Level;
use crate::tally::planes::{BEST, COUNT, DIGIT, Planes, SPECIALS, SQUARES, SUMS, UNITS};
use crate::tally::statistic::Recipe;
use crate::{DType, Result, vectorized};

/// Room to take a queue of elements apart in vectors, so that the loop that adds them does little else. Each is a
/// magnitude times the power of a plane of [`SUMS`].
pub struct Terms {
    magnitudes: [u64; QUEUE],
    planes: [u64; QUEUE],
    amounts: [i64; QUEUE],
}

#[inline(always)]
fn is_finite(lane: u64) -> bool {
    lane >> 52 & 0x7ff != 0x7ff
}

impl Terms {
    pub fn new() -> Terms {
        Terms { magnitudes: [0; QUEUE], planes: [0; QUEUE], amounts: [0; QUEUE] }
    }

    /// Floats, less their last `dropped` bits, which are zeros. Those that are not finite are taken as zero, and
    /// it returns whether there were any.
    #[inline(always)]
    fn take_floats(&mut self, lanes: &[u64], dropped: u64) -> bool {
        let mut specials = 0;
        for ((&lane, magnitude), plane) in lanes.iter().zip(&mut self.magnitudes).zip(&mut self.planes) {
            specials |= u64::from(!is_finite(lane));
            let lane = if is_finite(lane) { lane } else { 0 };
            let field = lane >> 52 & 0x7ff;
            let mantissa = (lane & ((1 << 52) - 1) | u64::from(field != 0) << 52) >> dropped;
            // A zero goes where a one would, so that it makes no plane of its own.
            let field = if mantissa == 0 { 1023 } else { field + u64::from(field == 0) };
            let place = field + dropped + 8 * UNITS as u64 - 1075;
            (*magnitude, *plane) = (mantissa << (place % 8), place / 8);
        }
        specials != 0
    }

    #[inline(always)]
    fn add(&mut self, recipe: &Recipe, planes: &mut Planes, lanes: &[u64], outputs: &[u64]) -> Result<()> {
        let (input, len) = (recipe.rule.input, lanes.len());
        // A float with 24 bits makes one digit, below 2^31; one with 53 makes two.
        let (digits, signs) = (if input.fits_f32() { 1 } else { 2 }, -i64::from(input != DType::U64));
        let sign_of = |lane: u64| lane as i64 >> 63 & signs;
        if matches!(input, DType::I64 | DType::U64) {
            for (&lane, magnitude) in lanes.iter().zip(&mut self.magnitudes) {
                *magnitude = (lane as i64 ^ sign_of(lane)).wrapping_sub(sign_of(lane)) as u64;
            }
            self.planes[..len].fill(UNITS as u64);
        } else if self.take_floats(lanes, if digits == 1 { 29 } else { 0 }) {
            count_specials(recipe, planes, lanes, outputs)?;
        }
        for digit in 0..digits {
            for ((amount, magnitude), &lane) in self.amounts.iter_mut().zip(&self.magnitudes).zip(lanes) {
                *amount = ((magnitude >> (32 * digit) & 0xffff_ffff) as i64 ^ sign_of(lane)) - sign_of(lane);
            }
            planes.add_each(SUMS.start + DIGIT * digit, &self.planes, outputs, &self.amounts[..len])?;
        }
        if recipe.statistic.has_squares() {
            self.planes[..len].iter_mut().for_each(|plane| *plane *= 2);
            for digit in 0..2 * digits {
                for (amount, &magnitude) in self.amounts[..len].iter_mut().zip(&self.magnitudes) {
                    *amount = i64::from((u128::from(magnitude).pow(2) >> (32 * digit)) as u32);
                }
                planes.add_each(
                    SQUARES.start + DIGIT * digit,
                    &self.planes,
                    outputs,
                    &self.amounts[..len],
                )?;
            }
        }
        Ok(())
    }
}

fn count_specials(recipe: &Recipe, planes: &mut Planes, lanes: &[u64], outputs: &[u64]) -> Result<()> {
    for (&lane, &output) in lanes.iter().zip(outputs).filter(|(lane, _)| !is_finite(**lane)) {
        let value = f64::from_bits(lane);
        if !(value.is_nan() && recipe.rule.skip_nan) {
            let kind = if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) };
            planes.plane(SPECIALS.start + kind)?[output as usize] += 1;
        }
    }
    Ok(())
}

pub fn scatter(
    level: Level,
    recipe: &Recipe,
    terms: &mut Terms,
    planes: &mut Planes,
    lanes: &[u64],
    outputs: &[u64],
) -> Result<()> {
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
    if recipe.statistic.has_sum() {
        vectorized!(level, terms.add(recipe, planes, lanes, outputs))
    } else {
        Ok(())
    }
}
