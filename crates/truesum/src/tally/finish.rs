//! From a table to results, on the host. `kernels/tally/finish.cl` is the twin of the quick way.

use super::Statistic;
use super::planes::{BEST, COUNT, Planes, SPECIALS, SQUARES, SUMS, exponent_of};
use super::statistic::{NAN_KEY, Recipe};
use crate::cpu::Team;
use crate::error::refuse;
use crate::exact::{Format, Number, Totals};
use crate::{Cpu, Error, Result};

const BATCH: usize = 1 << 12;

struct Finisher<'a> {
    recipe: &'a Recipe,
    planes: &'a Planes,
    /// With their exponents, the least first.
    sums: Vec<(i32, &'a [i64])>,
    squares: Vec<(i32, &'a [i64])>,
    has_specials: bool,
}

/// The key that `min` or `max` starts from.
pub fn initial_key(recipe: &Recipe) -> Option<u64> {
    let initial = Number::decode(recipe.rule.input, recipe.rule.initial?);
    Some(recipe.key_of(initial.cast(recipe.lane())?))
}

impl Finisher<'_> {
    /// An output's sum as a whole number and an exponent, if it fits 127 bits.
    #[inline]
    fn short_sum(&self, output: usize) -> Option<(i128, i32)> {
        let (mut sum, mut place) = (0i128, 0);
        for &(exponent, words) in self.sums.iter().rev().filter(|(_, words)| words[output] != 0) {
            let gap = if sum == 0 { 0 } else { (place - exponent) as u32 };
            if gap + 2 > sum.unsigned_abs().leading_zeros() {
                return None;
            }
            (sum, place) = ((sum << gap) + i128::from(words[output]), exponent);
        }
        Some((sum, place))
    }

    /// A float sum or mean, with no big number.
    #[inline]
    fn quickly(&self, output: usize, count: u64, format: Format) -> Option<u64> {
        let (sum, exponent) = self.short_sum(output)?;
        let (negative, magnitude, exponent) = (sum < 0, sum.unsigned_abs(), i64::from(exponent));
        match self.recipe.statistic {
            Statistic::Sum => Some(format.round(negative, magnitude, exponent, false)),
            _ if count == 0 => Some(format.nan()),
            // With the top bit set, the quotient has at least 74 bits.
            _ => {
                let shift = magnitude.leading_zeros() % 128;
                let (floor, divisor) = ((magnitude << shift) / u128::from(count), u128::from(count));
                Some(format.round(
                    negative,
                    floor,
                    exponent - i64::from(shift),
                    floor * divisor != magnitude << shift,
                ))
            }
        }
    }

    fn extreme(&self, output: usize, group: usize) -> Result<u64> {
        let (Recipe { statistic, rule, .. }, key) = (self.recipe, self.planes.get(BEST, output) as u64);
        let is_empty = if self.recipe.is_whole() { self.planes.get(COUNT, output) == 0 } else { key == 0 };
        let key = match initial_key(self.recipe) {
            Some(initial) => key.max(initial),
            None if is_empty && rule.input.is_float() => NAN_KEY,
            None if is_empty => {
                refuse!(Invalid, "group {group} is empty, and has no {statistic}; give an initial value")
            }
            None => key,
        };
        Number::decode(self.recipe.lane(), self.recipe.lane_of(key))
            .cast(rule.output)
            .ok_or(Error::Overflow(rule.output))
    }

    fn bits(&self, output: usize, group: usize) -> Result<u64> {
        let (Recipe { statistic, rule, .. }, count) = (self.recipe, self.planes.get(COUNT, output) as u64);
        if statistic.is_extreme() {
            return self.extreme(output, group);
        } else if *statistic == Statistic::Count {
            return Number::whole(false, count).cast(rule.output).ok_or(Error::Overflow(rule.output));
        }
        let specials = [0, 1, 2]
            .map(|at| if self.has_specials { self.planes.get(SPECIALS.start + at, output) } else { 0 });
        let quick = rule.output.format().filter(|_| specials == [0; 3] && !statistic.has_squares());
        if let Some(bits) = quick.and_then(|format| self.quickly(output, count, format)) {
            return Ok(bits);
        }
        let [sums, squares] = [&self.sums, &self.squares]
            .map(|planes| planes.iter().map(|(exponent, words)| (*exponent, words[output])));
        Totals::of_digits(count, specials, sums, squares).finish(rule)
    }
}

/// Writes the results of the first outputs. They are those of groups from `first`, with `width` to a group.
pub fn finish(
    cpu: &Cpu,
    recipe: &Recipe,
    planes: &Planes,
    [first, width]: [usize; 2],
    out: &mut [u8],
) -> Result<()> {
    let [sums, squares] = [SUMS, SQUARES]
        .map(|slots| planes.among(slots).map(|(slot, words)| (exponent_of(slot), words)).collect());
    let finisher =
        Finisher { recipe, planes, sums, squares, has_specials: planes.among(SPECIALS).next().is_some() };
    let size = recipe.rule.output.size();
    let batches =
        Team::for_work(cpu, out.len() * 8)?.map(out.chunks_mut(BATCH * size).enumerate(), |(batch, out)| {
            let mut group = (first + batch * BATCH / width, batch * BATCH % width);
            for (output, out) in (batch * BATCH..).zip(out.chunks_exact_mut(size)) {
                out.iter_mut()
                    .zip(finisher.bits(output, group.0)?.to_le_bytes())
                    .for_each(|(out, byte)| *out = byte);
                group = if group.1 + 1 == width { (group.0 + 1, 0) } else { (group.0, group.1 + 1) };
            }
            Ok(())
        });
    batches.into_iter().collect()
}
