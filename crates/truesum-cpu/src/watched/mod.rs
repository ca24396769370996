//! The first try at a float sum: plain additions, with the processor's inexact flag watched over a window of them at a time. A
//! window that lost anything is done again by the kernel that bounds its losses.

mod across;
mod along;

use std::marker::PhantomData;
use std::ops::Range;

use truesum_exact::DType;
use truesum_plan::VALUES;
use truesum_simd::lanes::*;
use truesum_simd::{InexactFlag, vectorize};

use crate::ball::{Ball, HUGE};
use crate::estimates::{Estimates, Finishing};
use crate::families::{PlainSum, Steps};
use crate::kernel::{Cursor, Kernel, Tile, read};
use crate::partial::Partial;

/// The steps of a window. With more, ordinary data would outgrow the sums too often.
const WINDOW: usize = 1024;
const LINE_BYTES: usize = 64;
/// The longest row whose lanes are joined before the flag is read.
const LONGEST_WHOLE_ROW: usize = 2048;

/// Sum `P` of elements of type `T`, before kernel `K`, whose partials are balls.
pub struct Watched<S, T, P, K> {
    simd: S,
    flag: InexactFlag,
    careful: K,
    types: PhantomData<fn(T, P)>,
}

impl<S: Simd, P: PlainSum<S> + 'static, T: Stored<S, P::Lanes>, K: Kernel + 'static> Watched<S, T, P, K> {
    const BYTES: usize = LANES * size_of::<T>();
    const IN_A_LINE: usize = LINE_BYTES / Self::BYTES;
    const BALL: usize = Ball::<S>::WORDS;

    pub fn boxed(simd: S, careful: K) -> Box<dyn Kernel> {
        match InexactFlag::get() {
            Some(flag) => Box::new(Self { simd, flag, careful, types: PhantomData }),
            None => Box::new(careful),
        }
    }

    /// # Safety
    /// A vector must be readable there.
    #[inline(always)]
    unsafe fn load(&self, at: *const u8) -> P::Lanes {
        // SAFETY: the caller's promise.
        T::widen(self.simd, unsafe { read(at, LANES) })
    }

    /// Stores a sum, and returns the lanes that are ordinary. The careful kernel knows what to do with the others.
    #[inline(always)]
    fn close(sum: P, scale: f64, to: &mut [Word]) -> mask64x8<S> {
        let ball = sum.close(scale);
        ball.store(to);
        if P::WORDS == 1 { mask64x8::splat(ball.high.simd, true) } else { ball.high.abs().simd_lt(HUGE) }
    }

    /// Has the careful kernel add some steps of a tile, and its tail if they are the last.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(never)]
    unsafe fn redo(
        &self,
        tile: &Tile,
        steps: Range<usize>,
        fresh: bool,
        (octets, first, states): Target<'_>,
    ) {
        let cursors = tile.cursors.map(|cursor| Cursor { first: cursor.at(0, steps.start), ..cursor });
        let tail = if steps.end == tile.steps.count { tile.tail } else { 0 };
        let part = Tile {
            cursors,
            steps: Steps { count: steps.len(), ..tile.steps },
            tail,
            fresh,
            interleaved: false,
            ..*tile
        };
        // SAFETY: the caller's promise.
        unsafe { self.careful.accumulate(&part, octets, first, states) }
    }
}

/// The estimates that a tile is added to, its first octet among them, and scratch memory.
type Target<'a> = (&'a mut Estimates, usize, &'a mut Vec<Word>);

impl<S: Simd, P: PlainSum<S> + 'static, T: Stored<S, P::Lanes>, K: Kernel + 'static> Kernel
    for Watched<S, T, P, K>
{
    fn stored(&self) -> DType {
        T::DTYPE
    }

    fn words(&self) -> usize {
        Self::BALL
    }

    unsafe fn accumulate(&self, tile: &Tile, octets: &mut Estimates, first: usize, states: &mut Vec<Word>) {
        let (cursor, is_plain) = (tile.cursors[VALUES], !tile.masked && tile.steps.count > 0);
        // SAFETY: the caller's promise.
        unsafe {
            if is_plain && cursor.step == Self::BYTES as isize {
                vectorize!(
                    self.simd,
                    for octet in 0..tile.octets {
                        self.along(&tile.part(octet..octet + 1), (octets, first + octet, states));
                    }
                )
            } else if is_plain && cursor.octet == Self::BYTES as isize && tile.tail == 0 {
                vectorize!(self.simd, self.across(&Tile { ..*tile }, (octets, first, states)))
            } else {
                self.careful.accumulate(tile, octets, first, states)
            }
        }
    }

    fn longest_whole_row(&self) -> usize {
        LONGEST_WHOLE_ROW
    }

    unsafe fn whole_rows(&self, tile: &Tile, outputs: &mut Estimates, first: usize) -> bool {
        let (balls, len) =
            (&mut outputs.partials[first / LANES * Self::BALL..], tile.steps.count * LANES + tile.tail);
        // SAFETY: the caller's promise.
        unsafe {
            (tile.steps.count > 0
                && outputs.backoff.attempt(|| vectorize!(self.simd, self.rows(&Tile { ..*tile }, balls))))
                || (len <= self.careful.longest_whole_row() && self.careful.whole_rows(tile, outputs, first))
        }
    }

    fn merge(&self, into: &mut [Word], from: &[Word]) {
        self.careful.merge(into, from);
    }

    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize) {
        self.careful.fold_rows(into, rows, used);
    }

    fn finish(
        &self,
        finishing: &Finishing<'_>,
        estimates: &mut Estimates,
        results: &mut [Word],
        undecided: &mut Vec<usize>,
    ) {
        self.careful.finish(finishing, estimates, results, undecided);
    }
}
