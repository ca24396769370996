//! Adds the terms of elements to a superaccumulator, each to any output. The twin is `exact/superaccumulator.h` in
//! `truesum-gpu`.
//!
//! Elements come in [lanes](DType::lane), a batch at a time. They are taken apart in loops that become vectors of the
//! caller's instruction set, so that the loop that adds their digits does little else.

use crate::superaccumulator::{COUNT, DIGIT, GREATEST_KEY, LINEAR, QUADRATIC, Sum};
use crate::{DType, Number, Result, Rule, Superaccumulator, Terms};

pub const BATCH: usize = 256;
/// The place of 2^0.
const UNITS: u64 = (LINEAR.units - LINEAR.digits.start) as u64;

/// The lanes of elements of one type.
type Lanes<'a> = (&'a [u64], DType);

/// Numbers as a magnitude times the power of a plane. A sign is 0 or -1.
struct Parts {
    magnitudes: [u64; BATCH],
    places: [u64; BATCH],
    signs: [i64; BATCH],
}

#[inline(always)]
fn is_finite(lane: u64) -> bool {
    lane >> 52 & 0x7ff != 0x7ff
}

/// A float with 24 bits makes one digit, below 2^31; one with 53 makes two.
pub fn digits_of(dtype: DType) -> usize {
    if dtype.fits_f32() { 1 } else { 2 }
}

impl Parts {
    const ZERO: Parts = Parts { magnitudes: [0; BATCH], places: [0; BATCH], signs: [0; BATCH] };

    /// Takes those that are not finite as zero, and returns whether there were any.
    #[inline(always)]
    fn take(&mut self, (lanes, dtype): Lanes<'_>) -> bool {
        let each = lanes.iter().zip(&mut self.magnitudes).zip(&mut self.places).zip(&mut self.signs);
        if dtype.lane() != DType::F64 {
            let is_signed = -i64::from(dtype == DType::I64);
            for (((&lane, magnitude), place), sign) in each {
                *sign = lane as i64 >> 63 & is_signed;
                (*magnitude, *place) = ((lane as i64 ^ *sign).wrapping_sub(*sign) as u64, UNITS);
            }
            return false;
        }
        let (zeros, mut specials) = (if digits_of(dtype) == 1 { 29 } else { 0 }, 0);
        for (((&lane, magnitude), place), sign) in each {
            specials |= u64::from(!is_finite(lane));
            let lane = if is_finite(lane) { lane } else { 0 };
            let field = lane >> 52 & 0x7ff;
            let mantissa = (lane & ((1 << 52) - 1) | u64::from(field != 0) << 52) >> zeros;
            // A zero goes where a one would, so that it makes no plane of its own.
            let field = if mantissa == 0 { 1023 } else { field | u64::from(field == 0) };
            let bit = field.wrapping_add(zeros + 8 * UNITS - 1075);
            (*magnitude, *place, *sign) = (mantissa << (bit % 8), bit / 8, lane as i64 >> 63);
        }
        specials != 0
    }
}

/// Room to take a batch apart in.
pub struct Adder {
    factors: [Parts; 2],
    amounts: [i64; BATCH],
}

#[cold]
fn count_specials(
    into: &mut Superaccumulator,
    sum: Sum,
    outputs: &[u64],
    special: &dyn Fn(usize) -> Option<Number>,
) -> Result<()> {
    for (special, &output) in
        outputs.iter().enumerate().filter_map(|(at, output)| Some((special(at)?, output)))
    {
        let kind = usize::from(special != Number::Nan) + usize::from(special.is_negative());
        into.plane(sum.specials.start + kind)?[output as usize] += 1;
    }
    Ok(())
}

fn special_at((lanes, dtype): Lanes<'_>, at: usize) -> (Number, bool) {
    let number = Number::decode(dtype.lane(), lanes[at]);
    (number, !matches!(number, Number::Finite { .. }))
}

fn raise_keys(rule: &Rule, into: &mut Superaccumulator, lanes: &[u64], outputs: &[u64]) -> Result<()> {
    let keys: &mut [u64] = bytemuck::cast_slice_mut(into.plane(GREATEST_KEY)?);
    for (&lane, &output) in lanes.iter().zip(outputs) {
        keys[output as usize] = keys[output as usize].max(rule.stored_key(lane));
    }
    Ok(())
}

impl Default for Adder {
    fn default() -> Adder {
        Adder { factors: [Parts::ZERO; 2], amounts: [0; BATCH] }
    }
}

impl Adder {
    /// Adds at most [`BATCH`] numbers to either sum.
    #[inline(always)]
    pub fn add_numbers(
        &mut self,
        into: &mut Superaccumulator,
        sum: Sum,
        x: Lanes<'_>,
        outputs: &[u64],
    ) -> Result<()> {
        let (parts, amounts) = (&mut self.factors[0], &mut self.amounts[..outputs.len()]);
        let base = sum.units - UNITS as usize;
        into.prepare(outputs.len())?;
        if parts.take(x) {
            count_specials(into, sum, outputs, &|at| {
                Some(special_at(x, at)).filter(|found| found.1).map(|found| found.0)
            })?;
        }
        for digit in 0..digits_of(x.1) {
            for ((amount, magnitude), sign) in amounts.iter_mut().zip(&parts.magnitudes).zip(&parts.signs) {
                *amount = ((magnitude >> (32 * digit) & 0xffff_ffff) as i64 ^ sign).wrapping_sub(*sign);
            }
            into.add_each(base + DIGIT * digit, &parts.places, outputs, amounts)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn add_products(
        &mut self,
        into: &mut Superaccumulator,
        [x, y]: [Lanes<'_>; 2],
        outputs: &[u64],
    ) -> Result<()> {
        let ([a, b], amounts) = (&mut self.factors, &mut self.amounts[..outputs.len()]);
        into.prepare(outputs.len())?;
        if a.take(x) | b.take(y) {
            count_specials(into, QUADRATIC, outputs, &|at| {
                let (x, y) = (special_at(x, at), special_at(y, at));
                (x.1 || y.1).then(|| x.0.times_special(y.0))
            })?;
        }
        for at in 0..amounts.len() {
            (a.places[at], a.signs[at]) =
                (a.places[at].wrapping_add(b.places[at]), a.signs[at] ^ b.signs[at]);
            (a.magnitudes[at], b.magnitudes[at]) = a.magnitudes[at].carrying_mul(b.magnitudes[at], 0);
        }
        for digit in 0..digits_of(x.1) + digits_of(y.1) {
            let halves = if digit < 2 { &a.magnitudes } else { &b.magnitudes };
            for ((amount, half), sign) in amounts.iter_mut().zip(halves).zip(&a.signs) {
                *amount = ((half >> (32 * (digit % 2)) & 0xffff_ffff) as i64 ^ sign).wrapping_sub(*sign);
            }
            into.add_each(QUADRATIC.digits.start + DIGIT * digit, &a.places, outputs, amounts)?;
        }
        Ok(())
    }

    /// Adds the terms and the count of at most [`BATCH`] elements `x`, which it may overwrite. `y` has the second
    /// array's, if there is one. Any NaNs that are skipped have been taken out, unless the terms are an extremum's.
    #[inline(always)]
    pub fn add(
        &mut self,
        rule: &Rule,
        into: &mut Superaccumulator,
        x: &mut [u64],
        y: &[u64],
        outputs: &[u64],
    ) -> Result<()> {
        debug_assert!(x.len() == outputs.len() && x.len() <= BATCH);
        let (terms, is_float, y) =
            (rule.terms(), rule.input.lane() == DType::F64, (y, rule.second.unwrap_or(rule.input)));
        if rule.has_count() {
            let counts = into.plane(COUNT)?;
            outputs.iter().for_each(|&output| counts[output as usize] += 1);
        }
        let mut dtype = rule.input;
        match terms {
            Terms::Least | Terms::Greatest => raise_keys(rule, into, x, outputs)?,
            Terms::Magnitudes if is_float => x.iter_mut().for_each(|lane| *lane &= u64::MAX >> 1),
            Terms::Magnitudes if dtype == DType::I64 => {
                x.iter_mut().for_each(|lane| *lane = lane.cast_signed().unsigned_abs());
                dtype = DType::U64;
            }
            Terms::Nonzeros => {
                x.iter_mut()
                    .for_each(|lane| *lane = u64::from(*lane << u32::from(is_float) != 0) * 1f64.to_bits());
                dtype = DType::Bool;
            }
            Terms::Exponentials => {
                // The pivot is the maximum, so it is kept as the greatest key.
                raise_keys(rule, into, y.0, outputs)?;
                let nearest = |lane| Number::decode(rule.input.lane(), lane).to_f64();
                x.iter_mut()
                    .zip(y.0)
                    .for_each(|(x, &y)| *x = truesum_math::exp(nearest(*x) - nearest(y)).to_bits());
                dtype = DType::F64;
            }
            Terms::Factors => unreachable!("a product has no superaccumulator"),
            Terms::Nothing
            | Terms::Values
            | Terms::Magnitudes
            | Terms::Squares
            | Terms::Moments
            | Terms::Products
            | Terms::Weighted => {}
        }
        let x = (&*x, dtype);
        let other = if terms.is_paired() { y } else { x };
        if terms.has_linear_sum() {
            self.add_numbers(into, LINEAR, other, outputs)?;
        }
        if terms.has_quadratic_sum() {
            self.add_products(into, [x, other], outputs)?;
        }
        Ok(())
    }
}
