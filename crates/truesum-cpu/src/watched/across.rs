//! The walk down columns, where the elements that lie side by side belong to different outputs.

use std::ops::Range;

use truesum_plan::VALUES;
use truesum_simd::lanes::*;

use super::{Target, WINDOW, Watched};
use crate::families::PlainSum;
use crate::kernel::{Cursor, Kernel, Tile};

const ROWS_UNROLLED: usize = 6;

/// Some steps down adjacent octets.
#[derive(Clone, Copy)]
struct Turn {
    steps: usize,
    step: isize,
    ahead: isize,
    scale: f64,
    is_first: bool,
    is_last: bool,
}

impl<S: Simd, P: PlainSum<S> + 'static, T: Stored<S, P::Lanes>, K: Kernel + 'static> Watched<S, T, P, K> {
    /// Adds one step of adjacent octets, and returns where the next is.
    ///
    /// # Safety
    /// The step must be readable from `at`.
    #[inline(always)]
    unsafe fn step<const N: usize>(&self, at: *const u8, turn: Turn, sums: &mut [P; N]) -> *const u8 {
        for (octet, sum) in sums.iter_mut().enumerate() {
            if octet % Self::IN_A_LINE == 0 {
                prefetch(at.wrapping_add(octet * Self::BYTES).wrapping_offset(turn.ahead));
            }
            // SAFETY: the caller's promise.
            sum.add(unsafe { self.load(at.add(octet * Self::BYTES)) }, turn.scale);
        }
        at.wrapping_offset(turn.step)
    }

    /// Takes `N` adjacent octets down some steps. Between turns, their sums are kept where their balls will be.
    ///
    /// # Safety
    /// The steps must be readable from `at`.
    #[inline(always)]
    unsafe fn turn<const N: usize>(&self, mut at: *const u8, turn: Turn, balls: &mut [Word]) -> mask64x8<S> {
        let (simd, balls) = (self.simd, &mut balls[..N * Self::BALL]);
        let (mut sums, mut ordinary) = ([P::zero(simd); N], mask64x8::splat(simd, true));
        if !turn.is_first {
            for (sum, words) in sums.iter_mut().zip(balls.chunks_exact(Self::BALL)) {
                *sum = P::from_words([words[0].load(simd), words[1].load(simd)]);
            }
        }
        // One load that serves a few distant rows in turn runs at half the speed on Zen 5, probably because the processor takes
        // those addresses for a stride and fetches rows that do not exist. So the first rows have loads of their own.
        let own_loads = if N == 1 { 0 } else { ROWS_UNROLLED };
        for row in 0..own_loads {
            if row < turn.steps {
                // SAFETY: the caller's promise.
                at = unsafe { self.step(at, turn, &mut sums) };
            }
        }
        for _ in own_loads..turn.steps {
            // SAFETY: as above.
            at = unsafe { self.step(at, turn, &mut sums) };
        }
        for (sum, words) in sums.into_iter().zip(balls.chunks_exact_mut(Self::BALL)) {
            if turn.is_last {
                ordinary &= Self::close(sum, turn.scale, words);
            } else {
                for (word, lanes) in words.iter_mut().zip(sum.to_words()).take(P::WORDS) {
                    *word = Word(lanes.to_array());
                }
            }
        }
        ordinary
    }

    /// Sums some steps of a tile whose octets are adjacent, and returns whether nothing was lost.
    ///
    /// # Safety
    /// The steps must be the tile's.
    #[inline(always)]
    unsafe fn window(&self, tile: &Tile, Range { start, end }: Range<usize>, balls: &mut [Word]) -> bool {
        let cursor = Cursor { first: self.flag.clear(tile.cursors[VALUES].first), ..tile.cursors[VALUES] };
        // SAFETY: the caller's promise.
        let scale = P::scale(unsafe { self.load(cursor.at(0, start)) });
        let (mut ordinary, abreast) =
            (mask64x8::splat(self.simd, true), tile.octets / P::ABREAST * P::ABREAST);
        for from in (start..end).step_by(tile.turn) {
            let (steps, first) = (tile.turn.min(end - from), cursor.at(0, from));
            let (is_first, is_last) = (from == start, from + steps == end);
            let turn = Turn { steps, step: cursor.step, ahead: tile.ahead, scale, is_first, is_last };
            // SAFETY: as above.
            unsafe {
                for octet in (0..abreast).step_by(P::ABREAST) {
                    let (at, balls) = (first.add(octet * Self::BYTES), &mut balls[octet * Self::BALL..]);
                    ordinary &= if P::ABREAST == 4 {
                        self.turn::<4>(at, turn, balls)
                    } else {
                        self.turn::<2>(at, turn, balls)
                    };
                }
                for octet in abreast..tile.octets {
                    ordinary &= self.turn::<1>(
                        first.add(octet * Self::BYTES),
                        turn,
                        &mut balls[octet * Self::BALL..],
                    );
                }
            }
            if self.flag.is_raised(balls) {
                return false;
            }
        }
        ordinary.all_true()
    }

    /// Adds a tile whose octets are adjacent.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    pub(super) unsafe fn across(&self, tile: &Tile, (octets, first, states): Target<'_>) {
        let len = tile.octets * Self::BALL;
        for start in (0..tile.steps.count).step_by(WINDOW) {
            let (end, fresh) = (tile.steps.count.min(start + WINDOW), tile.fresh && start == 0);
            reserve(states, len * size_of::<Word>());
            let own = &mut octets.partials[first * Self::BALL..][..len];
            let balls = if fresh { &mut *own } else { &mut states[..len] };
            // SAFETY: these are the tile's steps.
            let is_exact = octets.backoff.attempt(
                #[inline(always)]
                || unsafe { self.window(tile, start..end, balls) },
            );
            if !is_exact {
                // SAFETY: as above.
                unsafe { self.redo(tile, start..end, fresh, (octets, first, states)) };
            } else if !fresh {
                self.careful.merge(own, states);
            }
        }
    }
}
