//! The last pass of a float sum, which is exact at any spread of exponents.
//!
//! A partial is a row of digits at fixed places, each an f64 that is a whole number of its place's unit.
//! A few steps at a time are cut into digits from the top down, at only the places that they reach.

use std::marker::PhantomData;
use std::ops::Range;

use truesum_math::ROUNDER;

use super::ball::{Ball, HUGE, two_sum};
use super::families::Extent;
use super::finish::Finish;
use super::groups::{Finishing, Groups};
use super::kernel::{Kernel, Tile, present, read};
use super::simd::*;
use crate::DType;
use crate::plan::{MASK, VALUES};

/// Bits from one place to the next. A digit of one element is at most 2^45 units, so the sum of a turn's
/// is at most 2^50, and fits beside a rounder.
const WIDTH: i32 = 46;
const TURN: usize = 32;

/// The first words of a partial: the IEEE sum of the elements that are not finite, and the count of those
/// that are finite but reach [`HUGE`]. The digits follow, least first.
const SPECIAL: usize = 0;
const BEYOND: usize = 1;
const DIGITS: usize = 2;

pub(super) struct Digits<S, T>(S, PhantomData<fn(T)>);

impl<S: Simd, T: Stored<S, f64x8<S>>> Digits<S, T> {
    const IS_F64: bool = size_of::<T>() == 8;
    const PRECISION: i32 = if Self::IS_F64 { 53 } else { 24 };
    /// The exponent of the least unit.
    const BASE: i32 = if Self::IS_F64 { -1074 } else { -149 };
    /// The last place takes only carries.
    const PLACES: usize = Self::place_above(if Self::IS_F64 { 899 } else { 127 }) + 2;
    const WORDS: usize = DIGITS + Self::PLACES;

    pub fn boxed(simd: S) -> Box<dyn Kernel> {
        Box::new(Self(simd, PhantomData))
    }

    /// The least place where a number with this exponent is at most 2^45 units.
    const fn place_above(exponent: i32) -> usize {
        ((exponent + 1 - Self::BASE) / WIDTH) as usize
    }

    /// Adding this rounds a number of up to 2^51 units to a whole number of them.
    #[inline(always)]
    fn rounder(place: usize) -> f64 {
        two_to(Self::BASE + place as i32 * WIDTH + 52) * (ROUNDER / two_to(52))
    }

    /// Leaves a digit at no more than half of the next place's unit.
    #[inline(always)]
    fn carry(simd: S, digits: &mut [Word], place: usize, digit: f64x8<S>) {
        let carried = (digit + Self::rounder(place + 1)) - Self::rounder(place + 1);
        digits[place] = Word((digit - carried).to_array());
        add_to(simd, &mut digits[place + 1], carried);
    }

    #[inline(always)]
    fn carry_all(simd: S, digits: &mut [Word]) {
        for place in 0..Self::PLACES - 1 {
            Self::carry(simd, digits, place, digits[place].load(simd));
        }
    }

    /// The places that the elements reach, or `None` if one of them is beyond all.
    #[inline(always)]
    fn places(simd: S, elements: &[f64x8<S>]) -> Option<Range<usize>> {
        let mut extent = Extent::new(simd);
        for &x in elements {
            extent.take(x);
        }
        let (greatest, least, mut highest, mut lowest) =
            (extent.greatest.to_array(), extent.least.to_array(), 0, u32::MAX);
        for lane in 0..LANES {
            (highest, lowest) = (highest.max(greatest[2 * lane + 1]), lowest.min(least[2 * lane + 1]));
        }
        let [highest, lowest] = [highest, lowest].map(|upper| (upper >> 21) as i32 - 1023);
        let first = (lowest - (Self::PRECISION - 1) - Self::BASE).max(0) / WIDTH;
        (highest < 900).then(|| first as usize..Self::place_above(highest.max(Self::BASE)) + 1)
    }

    #[inline(always)]
    fn add(simd: S, partial: &mut [Word], elements: &mut [f64x8<S>]) {
        let places = loop {
            if let Some(places) = Self::places(simd, elements) {
                break places;
            }
            for x in elements.iter_mut() {
                let (finite, within) = (x.is_finite(), x.abs().simd_lt(HUGE));
                add_to(simd, &mut partial[SPECIAL], only(!finite, *x));
                add_to(simd, &mut partial[BEYOND], only(finite & !within, splat(simd, 1.0)));
                *x = only(within, *x);
            }
        };
        for place in places.rev() {
            // Beside the rounder, a digit is the low bits, so integers can do the adding.
            let rounder = Self::rounder(place);
            let surplus = rounder.to_bits().wrapping_mul(elements.len() as u64 - 1);
            let mut bits = u64x8::splat(simd, surplus.wrapping_neg());
            for x in elements.iter_mut() {
                let rounded = *x + rounder;
                bits += rounded.to_bits();
                *x -= rounded - rounder;
            }
            let digit = partial[DIGITS + place].load(simd) + (f64x8::from_bits(bits) - rounder);
            Self::carry(simd, &mut partial[DIGITS..], place, digit);
        }
    }

    /// Loads a group's steps, with zeros for the lanes that are left out, and counts the others.
    ///
    /// # Safety
    /// The steps must be the tile's, where its tail is the last.
    #[inline(always)]
    unsafe fn load(simd: S, tile: &Tile, group: usize, first: usize, into: &mut [f64x8<S>]) -> i32x8<S> {
        let mut taken = i32x8::splat(simd, 0);
        for (step, element) in (first..).zip(into) {
            let at = tile.planes[VALUES].at(group, step);
            prefetch(at.wrapping_offset(tile.ahead));
            if step < tile.steps.count && !tile.masked {
                // SAFETY: the caller's promise.
                *element = T::widen(simd, unsafe { read(at, LANES) });
                continue;
            }
            let len = if step < tile.steps.count { LANES } else { tile.tail };
            let mask = tile.masked.then_some(tile.planes[MASK].at(group, step));
            // SAFETY: as above.
            let (x, mut keep) = unsafe { (T::widen(simd, read(at, len)), present(simd, mask, len)) };
            if tile.skip_nan {
                keep &= x.is_number();
            }
            taken -= keep.to_vector();
            *element = x.or_neutral(Some(keep), splat(simd, 0.0));
        }
        taken
    }

    /// Carried digits do not overlap, so from the top down three f64s take the leading bits of their sum.
    #[inline(always)]
    fn total(simd: S, partial: &[Word], count: f64x8<S>) -> Ball<S> {
        let (mut leading, mut error) = ([splat(simd, 0.0); 3], splat(simd, 0.0));
        for digit in partial[DIGITS..].iter().rev() {
            let mut rest = digit.load(simd);
            if rest.simd_ne(0.0).any_true() {
                for level in &mut leading {
                    (*level, rest) = two_sum(*level, rest);
                }
                error += rest.abs();
            }
        }
        let special = partial[SPECIAL].load(simd);
        let within = partial[BEYOND].load(simd).simd_eq(0.0) & leading[0].abs().simd_lt(HUGE);
        Ball::off_ties(leading, error, count)
            .where_valid(within)
            .or(special.is_finite(), Ball::exact(special))
    }
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, word: &mut Word, more: f64x8<S>) {
    *word = Word((word.load(simd) + more).to_array());
}

impl<S: Simd, T: Stored<S, f64x8<S>>> Kernel for Digits<S, T> {
    fn stored(&self) -> DType {
        T::DTYPE
    }

    fn words(&self) -> usize {
        Self::WORDS
    }

    unsafe fn accumulate(&self, tile: &Tile, groups: &mut Groups, first: usize, _: &mut Vec<Word>) {
        let (simd, tile) = (self.0, &Tile { ..*tile });
        let partials = &mut groups.partials[first * Self::WORDS..][..tile.groups * Self::WORDS];
        let counts = &mut groups.counts[first..][..tile.groups];
        if tile.fresh {
            partials.fill(Word::default());
            counts.fill(Word::default());
        }
        vectorize!(simd, {
            let (steps, mut elements) =
                (tile.steps.count + usize::from(tile.tail > 0), [splat(simd, 0.0); TURN]);
            let turn = tile.turn.clamp(TURN / 2, TURN);
            for start in (0..steps).step_by(turn) {
                let elements = &mut elements[..turn.min(steps - start)];
                for (group, partial) in partials.chunks_exact_mut(Self::WORDS).enumerate() {
                    // SAFETY: the caller's promise.
                    let taken = unsafe { Self::load(simd, tile, group, start, elements) };
                    add_to(simd, &mut counts[group], whole_to_f64(taken));
                    Self::add(simd, partial, elements);
                }
            }
        })
    }

    fn merge(&self, into: &mut [Word], from: &[Word]) {
        let simd = self.0;
        vectorize!(simd, {
            for (into, from) in into.chunks_exact_mut(Self::WORDS).zip(from.chunks_exact(Self::WORDS)) {
                for (word, more) in into.iter_mut().zip(from) {
                    add_to(simd, word, more.load(simd));
                }
                Self::carry_all(simd, &mut into[DIGITS..]);
            }
        })
    }

    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize) {
        for (row, lanes) in rows.chunks_exact(Self::WORDS).take(used).enumerate() {
            for (word, lanes) in into[row / LANES * Self::WORDS..].iter_mut().zip(lanes) {
                if row % LANES == 0 {
                    *word = Word::default();
                }
                word.0[row % LANES] = lanes.0.iter().sum();
            }
        }
    }

    fn finish(&self, finishing: &Finishing<'_>, results: &mut [Word], undecided: &mut Vec<usize>) {
        let (simd, mut copy) = (self.0, vec![Word::default(); Self::WORDS]);
        let partials = finishing.groups.partials.chunks_exact(Self::WORDS);
        vectorize!(simd, {
            for (group, partial) in partials.take(finishing.outputs.div_ceil(LANES)).enumerate() {
                copy.copy_from_slice(partial);
                Self::carry_all(simd, &mut copy[DIGITS..]);
                let count = finishing.count_of(simd, group);
                let outcome =
                    Self::total(simd, &copy, count).finish(finishing.ending, count, splat(simd, 0.0));
                finishing.put(group, outcome, results, undecided);
            }
        })
    }
}
