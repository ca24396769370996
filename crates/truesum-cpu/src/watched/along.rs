//! The walks for elements of one output that lie side by side.

use truesum_plan::VALUES;
use truesum_simd::lanes::*;

use super::{LINE_BYTES, Target, WINDOW, Watched};
use crate::ball::Ball;
use crate::families::PlainSum;
use crate::kernel::{Cursor, Kernel, STREAMS, Tile, present};
use crate::partial::Partial;

/// Stretches of fewer bytes are read in order, and not as streams.
const STREAMS_FROM: usize = 128 << 10;

impl<S: Simd, P: PlainSum<S> + 'static, T: Stored<S, P::Lanes>, K: Kernel + 'static> Watched<S, T, P, K> {
    /// The sum of `rounds` times [`STREAMS`] cache lines. Those of a round are `apart`, and the next round is `step` on.
    ///
    /// # Safety
    /// They must be readable.
    #[inline(always)]
    unsafe fn lines(
        &self,
        mut at: *const u8,
        [apart, step]: [usize; 2],
        rounds: usize,
        ahead: isize,
        scale: f64,
    ) -> P {
        let mut sums = [P::zero(self.simd); 4];
        for _ in 0..rounds {
            for stream in 0..STREAMS {
                let line = at.wrapping_add(stream * apart);
                prefetch(line.wrapping_offset(ahead));
                for vector in 0..Self::IN_A_LINE {
                    // SAFETY: the caller's promise.
                    let x = unsafe { self.load(line.add(vector * Self::BYTES)) };
                    sums[(stream * Self::IN_A_LINE + vector) % P::ABREAST].add(x, scale);
                }
            }
            at = at.wrapping_add(step);
        }
        if P::ABREAST == 4 {
            sums[0].plus(sums[2]).plus(sums[1].plus(sums[3]))
        } else {
            sums[0].plus(sums[1])
        }
    }

    /// The sum of adjacent vectors, and then of a tail, which is read as the end of a whole vector.
    ///
    /// # Safety
    /// They must be readable, and there must be at least one.
    #[inline(always)]
    unsafe fn row(&self, at: *const u8, vectors: usize, tail: usize, ahead: isize, scale: f64) -> P {
        let (simd, rounds) = (self.simd, vectors / (STREAMS * Self::IN_A_LINE));
        // SAFETY: the caller's promise.
        unsafe {
            let mut sum = if rounds > 0 {
                self.lines(at, [LINE_BYTES, STREAMS * LINE_BYTES], rounds, ahead, scale)
            } else {
                P::zero(simd)
            };
            for vector in rounds * STREAMS * Self::IN_A_LINE..vectors {
                prefetch(at.add(vector * Self::BYTES).wrapping_offset(ahead));
                sum.add(self.load(at.add(vector * Self::BYTES)), scale);
            }
            if tail > 0 {
                let last = self.load(at.add((vectors - 1) * Self::BYTES + tail * size_of::<T>()));
                sum.add(
                    last.or_neutral(Some(!present(simd, None, LANES - tail)), P::zero_lanes(simd)),
                    scale,
                );
            }
            sum
        }
    }

    /// Adds a tile of one octet, whose steps are adjacent.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    pub(super) unsafe fn along(&self, tile: &Tile, (octets, first, states): Target<'_>) {
        let (simd, count, part) = (self.simd, tile.steps.count, WINDOW / STREAMS);
        // The steps that do not make up a window of every stream come last, in order.
        let stream_len = if count * Self::BYTES >= STREAMS_FROM { (count - 1) / WINDOW * part } else { 0 };
        for start in (0..count).step_by(WINDOW) {
            let (is_streams, end, fresh) =
                (start < STREAMS * stream_len, count.min(start + WINDOW), tile.fresh && start == 0);
            let (from, mut words) = (if is_streams { start / STREAMS } else { start }, [Word::default(); 3]);
            // SAFETY: these are the tile's steps.
            let is_exact = octets.backoff.attempt(
                #[inline(always)]
                || unsafe {
                    let at = self.flag.clear(tile.cursors[VALUES].at(0, from));
                    let scale = P::scale(self.load(at));
                    let sum = match is_streams {
                        true => self.lines(
                            at,
                            [stream_len * Self::BYTES, LINE_BYTES],
                            part / Self::IN_A_LINE,
                            tile.ahead,
                            scale,
                        ),
                        false => self.row(
                            at,
                            end - start,
                            if end == count { tile.tail } else { 0 },
                            tile.ahead,
                            scale,
                        ),
                    };
                    Self::close(sum, scale, &mut words).all_true() && !self.flag.is_raised(&words)
                },
            );
            if is_exact {
                let (sum, slot) = (Ball::load(simd, &words), &mut octets.partials[first * Self::BALL..]);
                if fresh { sum } else { Ball::load(simd, slot).plus(sum) }.store(slot);
                continue;
            }
            for stream in 0..if is_streams { STREAMS } else { 1 } {
                let from = from + stream * stream_len;
                // SAFETY: as above.
                unsafe {
                    self.redo(
                        tile,
                        from..if is_streams { from + part } else { end },
                        fresh && stream == 0,
                        (octets, first, states),
                    )
                };
            }
        }
    }

    /// # Safety
    /// As [`Kernel::whole_rows`].
    #[inline(always)]
    pub(super) unsafe fn rows(&self, tile: &Tile, balls: &mut [Word]) -> bool {
        let cursor = Cursor { first: self.flag.clear(tile.cursors[VALUES].first), ..tile.cursors[VALUES] };
        let (octets, is_long) =
            (tile.octets.div_ceil(LANES), tile.octets * tile.steps.count * Self::BYTES >= STREAMS_FROM);
        let stream_len = if is_long { tile.octets / LANES / STREAMS } else { 0 };
        // SAFETY: the caller's promise.
        let scale = P::scale(unsafe { self.load(cursor.first) });
        let (mut rows, mut ordinary) = ([P::zero(self.simd); LANES], mask64x8::splat(self.simd, true));
        for turn in 0..octets {
            let octet =
                if turn < STREAMS * stream_len { turn % STREAMS * stream_len + turn / STREAMS } else { turn };
            for (lane, row) in rows.iter_mut().enumerate().take(tile.octets - octet * LANES) {
                // SAFETY: the caller's promise.
                *row = unsafe {
                    self.row(
                        cursor.at(octet * LANES + lane, 0),
                        tile.steps.count,
                        tile.tail,
                        tile.ahead,
                        scale,
                    )
                };
            }
            ordinary &= Self::close(P::join_lanes(rows), scale, &mut balls[octet * Self::BALL..]);
            if (turn % 8 == 0 || turn + 1 == octets) && self.flag.is_raised(balls) {
                return false;
            }
        }
        ordinary.all_true()
    }
}
