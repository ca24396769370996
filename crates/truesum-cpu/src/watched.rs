//! The first try at a float sum: plain additions, with the processor's inexact flag watched over a window of them at a time. A
//! window that lost anything is done again by the kernel that bounds its losses.

use std::marker::PhantomData;
use std::ops::Range;

use truesum_exact::DType;
use truesum_plan::VALUES;
use truesum_simd::lanes::*;
use truesum_simd::{InexactFlag, vectorize};

use crate::ball::{Ball, HUGE};
use crate::estimates::{Estimates, Finishing};
use crate::families::{PlainSum, Steps};
use crate::kernel::{Cursor, Kernel, STREAMS, Tile, present, read};
use crate::partial::Partial;

/// The steps of a window. With more, ordinary data would outgrow the sums too often.
const WINDOW: usize = 1024;
const LINE_BYTES: usize = 64;
const ROWS_UNROLLED: usize = 6;
/// The longest row whose lanes are joined before the flag is read.
const LONGEST_WHOLE_ROW: usize = 2048;
/// Stretches of fewer bytes are read in order, and not as streams.
const STREAMS_FROM: usize = 128 << 10;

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

    /// Adds a tile of one octet, whose steps are adjacent.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    unsafe fn along(&self, tile: &Tile, (octets, first, states): Target<'_>) {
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
        // A processor guesses each load's next address from its last few. If one load serves a few distant rows in turn, it keeps
        // fetching rows that do not exist, which halves the speed on Zen 5. So the first rows have loads of their own.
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
    unsafe fn across(&self, tile: &Tile, (octets, first, states): Target<'_>) {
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

    /// # Safety
    /// As [`Kernel::whole_rows`].
    #[inline(always)]
    unsafe fn rows(&self, tile: &Tile, balls: &mut [Word]) -> bool {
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

/// The estimates that a tile is added to, its first octet among them, and scratch memory.
type Target<'a> = (&'a mut Estimates, usize, &'a mut Vec<Word>);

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
