//! The last pass of a float sum or a dot product, which is exact at any spread of exponents.
//!
//! A partial is a row of the splitter's digits, each an f64 that is a whole number of its place's unit. A few steps at a
//! time are cut into digits, at only the places that they reach.

use std::marker::PhantomData;
use std::ops::Range;

use truesum_exact::DType;
use truesum_plan::{MASK, SECOND, VALUES};
use truesum_simd::lanes::*;
use truesum_simd::splitter::{self, TURN};
use truesum_simd::vectorize;

use crate::ball::{Ball, HUGE, TINY, two_product, two_sum};
use crate::estimates::{self, Estimates, Finishing};
use crate::kernel::{Kernel, Tile, present, read};
use crate::partial::Partial;

/// The first words of a partial: the IEEE sum of the elements that are not finite, and the count of those
/// that are finite but reach [`HUGE`]. The digits follow, least first.
const SPECIAL: usize = 0;
const BEYOND: usize = 1;
const DIGITS: usize = 2;

/// If `PAIRED`, the terms are products with the second array.
pub struct Digits<S, T, const PAIRED: bool>(S, PhantomData<fn(T)>);

impl<S: Simd, T: Stored<S, f64x8<S>>, const PAIRED: bool> Digits<S, T, PAIRED> {
    const IS_F64: bool = size_of::<T>() == 8;
    /// The product of two f32s is exact in f64. That of two f64s is two terms.
    const FACTORS: i32 = 1 + PAIRED as i32;
    const PRECISION: i32 = if Self::IS_F64 { 53 } else { 24 * Self::FACTORS };
    const FIRST: usize = splitter::place_below(if Self::IS_F64 { -1074 } else { -149 * Self::FACTORS });
    /// The last place takes only carries.
    const PLACES: usize =
        splitter::place_above(if Self::IS_F64 { splitter::LIMIT } else { 128 * Self::FACTORS } - 1) + 2
            - Self::FIRST;
    const WORDS: usize = DIGITS + Self::PLACES;

    pub fn boxed(simd: S) -> Box<dyn Kernel> {
        Box::new(Self(simd, PhantomData))
    }

    /// Leaves a digit at no more than half of the next place's unit.
    #[inline(always)]
    fn carry(simd: S, digits: &mut [Word], place: usize, digit: f64x8<S>) {
        let carried = splitter::rounded_to(digit, Self::FIRST + place + 1);
        digits[place] = Word((digit - carried).to_array());
        add_to(simd, &mut digits[place + 1], carried);
    }

    #[inline(always)]
    fn carry_all(simd: S, digits: &mut [Word]) {
        for place in 0..Self::PLACES - 1 {
            Self::carry(simd, digits, place, digits[place].load(simd));
        }
    }

    #[inline(always)]
    fn add(simd: S, partial: &mut [Word], elements: &mut [f64x8<S>]) {
        let places = loop {
            if let Some(places) = splitter::places(simd, elements, Self::PRECISION) {
                break places;
            }
            for x in elements.iter_mut() {
                let (finite, within) = (x.is_finite(), x.abs().simd_lt(HUGE));
                add_to(simd, &mut partial[SPECIAL], only(!finite, *x));
                add_to(simd, &mut partial[BEYOND], only(finite & !within, splat(simd, 1.0)));
                *x = only(within, *x);
            }
        };
        for place in (places.start.max(Self::FIRST)..places.end).rev() {
            let digit =
                partial[DIGITS + place - Self::FIRST].load(simd) + splitter::split_off(simd, elements, place);
            Self::carry(simd, &mut partial[DIGITS..], place - Self::FIRST, digit);
        }
    }

    /// A product that two f64s may not hold becomes one that is beyond all places.
    #[inline(always)]
    fn product(x: f64x8<S>, y: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
        let (high, low) = two_product(x, y);
        let is_held = high.abs().simd_lt(HUGE) & (high.abs().simd_ge(TINY) | x.simd_eq(0.0) | y.simd_eq(0.0));
        let is_special = !(x.is_finite() & y.is_finite());
        ((is_held | is_special).select(high, splat(x.simd, HUGE)), only(is_held, low))
    }

    /// Loads the terms of an octet's steps, with zeros for the lanes that are left out, and counts the others.
    ///
    /// # Safety
    /// The steps must be the tile's, where its tail is the last.
    #[inline(always)]
    unsafe fn load(
        simd: S,
        tile: &Tile,
        (octet, steps): (usize, Range<usize>),
        [highs, lows]: &mut [[f64x8<S>; TURN]; 2],
    ) -> i32x8<S> {
        let (mut taken, zero) = (i32x8::splat(simd, 0), splat(simd, 0.0));
        for ((step, high), low) in steps.zip(highs).zip(lows) {
            let at = [VALUES, SECOND].map(|slot| tile.cursors[slot].at(octet, step));
            prefetch(at[VALUES].wrapping_offset(tile.ahead));
            let (mut x, mut y);
            // SAFETY: the caller's promise.
            unsafe {
                if step < tile.steps.count && !tile.masked {
                    x = T::widen(simd, read(at[VALUES], LANES));
                    y = if PAIRED { T::widen(simd, read(at[SECOND], LANES)) } else { x };
                } else {
                    let len = if step < tile.steps.count { LANES } else { tile.tail };
                    let mut keep =
                        present(simd, tile.masked.then_some(tile.cursors[MASK].at(octet, step)), len);
                    x = T::widen(simd, read(at[VALUES], len));
                    y = if PAIRED { T::widen(simd, read(at[SECOND], len)) } else { x };
                    if tile.skip_nan {
                        keep &= x.is_number() & y.is_number();
                    }
                    taken -= keep.to_vector();
                    (x, y) = (x.or_neutral(Some(keep), zero), y.or_neutral(Some(keep), zero));
                }
            }
            if const { PAIRED && Self::IS_F64 } {
                (*high, *low) = Self::product(x, y);
            } else {
                *high = if PAIRED { x * y } else { x };
            }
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

impl<S: Simd, T: Stored<S, f64x8<S>>, const PAIRED: bool> Kernel for Digits<S, T, PAIRED> {
    fn stored(&self) -> DType {
        T::DTYPE
    }

    fn words(&self) -> usize {
        Self::WORDS
    }

    fn is_lossless(&self) -> bool {
        true
    }

    fn summands(&self) -> Range<usize> {
        DIGITS..Self::WORDS
    }

    unsafe fn accumulate(&self, tile: &Tile, octets: &mut Estimates, first: usize, _: &mut Vec<Word>) {
        let (simd, tile) = (self.0, &Tile { ..*tile });
        let partials = &mut octets.partials[first * Self::WORDS..][..tile.octets * Self::WORDS];
        let counts = &mut octets.counts[first..][..tile.octets];
        if tile.fresh {
            partials.fill(Word::default());
            counts.fill(Word::default());
        }
        vectorize!(simd, {
            let (steps, mut terms) =
                (tile.steps.count + usize::from(tile.tail > 0), [[splat(simd, 0.0); TURN]; 2]);
            let turn = tile.turn.clamp(TURN / 2, TURN);
            for start in (0..steps).step_by(turn) {
                let len = turn.min(steps - start);
                for (octet, partial) in partials.chunks_exact_mut(Self::WORDS).enumerate() {
                    // SAFETY: the caller's promise.
                    let taken = unsafe { Self::load(simd, tile, (octet, start..start + len), &mut terms) };
                    add_to(simd, &mut counts[octet], whole_to_f64(taken));
                    for terms in &mut terms[..1 + usize::from(PAIRED && Self::IS_F64)] {
                        Self::add(simd, partial, &mut terms[..len]);
                    }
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

    /// Each partial becomes a ball in its place, which is finished as any other.
    fn finish(
        &self,
        finishing: &Finishing<'_>,
        estimates: &mut Estimates,
        results: &mut [Word],
        undecided: &mut Vec<usize>,
    ) {
        let simd = self.0;
        vectorize!(simd, {
            for octet in 0..finishing.outputs.div_ceil(LANES) {
                let count = finishing.count_of(simd, estimates, octet);
                let partial = &mut estimates.partials[octet * Self::WORDS..][..Self::WORDS];
                Self::carry_all(simd, &mut partial[DIGITS..]);
                Self::total(simd, partial, count).store(&mut estimates.partials[octet * Ball::<S>::WORDS..]);
            }
        });
        estimates::finish::<S, Ball<S>>(simd, finishing, estimates, results, undecided);
    }
}
