//! The one loop over a tile, compiled for each family, element type and instruction set.

use std::marker::PhantomData;

use crate::estimates::{self, Estimates, Finishing};
use crate::families::{Estimator, Keep, Steps};
use crate::kernel::{JOINED_ROW, Kernel, MAX_STEPS, STREAMS, Tile, present, read};
use crate::partial::Partial;
use crate::token::Token;
use truesum_exact::DType;
use truesum_plan::{MASK, SECOND, VALUES};
use truesum_simd::lanes::*;
use truesum_simd::vectorize;

/// Family `F`, reading elements of type `T`.
pub struct TileLoop<S, T, F>(S, PhantomData<fn(T, F)>);

impl<S: Token, F: Estimator<S> + 'static, T: Stored<S, F::Lanes>> TileLoop<S, T, F> {
    const IS_HOT: bool = F::IS_HOT && !S::IS_SCALAR;

    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }

    pub fn boxed(simd: S) -> Box<dyn Kernel> {
        Box::new(Self::new(simd))
    }

    /// Adds the first `len` lanes of one step, and returns those that took part.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    unsafe fn step<const MASKED: bool>(
        simd: S,
        tile: &Tile,
        state: &mut F,
        at: [*const u8; 3],
        len: usize,
    ) -> Keep<S> {
        prefetch(at[VALUES].wrapping_offset(tile.ahead));
        // SAFETY: the caller's promise.
        let x = T::widen(simd, unsafe { read(at[VALUES], len) });
        // SAFETY: as above.
        let y = if F::PAIRED { T::widen(simd, unsafe { read(at[SECOND], len) }) } else { x };
        let mut keep = None;
        if MASKED || len < LANES {
            // SAFETY: as above.
            let mut lanes = unsafe { present(simd, MASKED.then_some(at[MASK]), len) };
            if MASKED && tile.skip_nan {
                lanes &= F::is_number(x, &tile.keying) & F::is_number(y, &tile.keying);
            }
            keep = Some(lanes);
        }
        state.add(x, y, keep, &tile.keying);
        keep
    }

    /// Where an octet's next `steps` are many and adjacent, adds them in pairs, which share a prefetch. Returns how
    /// many it added.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    unsafe fn pairs(
        simd: S,
        tile: &Tile,
        state: &mut F,
        (octet, from): (usize, usize),
        steps: usize,
    ) -> usize {
        let (cursor, bytes) = (tile.cursors[VALUES], LANES * size_of::<T>());
        if const { !F::IS_HOT || F::PAIRED } || steps < 16 || cursor.step != bytes as isize {
            return 0;
        }
        let first = cursor.at(octet, from);
        state.add_pairs(
            steps / 2,
            #[inline(always)]
            |pair| {
                let at = first.wrapping_add(2 * bytes * pair);
                prefetch(at.wrapping_offset(tile.ahead));
                // SAFETY: the caller's promise.
                unsafe { [T::widen(simd, read(at, LANES)), T::widen(simd, read(at.add(bytes), LANES))] }
            },
            &tile.keying,
        );
        steps / 2 * 2
    }

    /// # Safety
    /// As [`Kernel::accumulate`], and `states` has room for a state for each octet.
    #[inline(always)]
    unsafe fn run<const MASKED: bool>(
        simd: S,
        tile: &Tile,
        octets: &mut Estimates,
        first: usize,
        states: *mut F,
    ) {
        // A local copy lets the compiler keep the tile in registers across stores.
        let (tile, words) = (&Tile { ..*tile }, F::Partial::WORDS);
        let partials = &mut octets.partials[first * words..][..tile.octets * words];
        let (counts, origins) =
            (&mut octets.counts[first..][..tile.octets], &octets.origins[first..][..tile.octets]);
        // Steps that do not make up a turn of every stream come last, in order.
        let stream_len =
            if tile.interleaved { tile.steps.count / STREAMS / tile.turn * tile.turn } else { 0 };
        let (mut start, mut turns) = (0, 0);
        loop {
            let from = match start < STREAMS * stream_len {
                true => turns % STREAMS * stream_len + turns / STREAMS * tile.turn,
                false => start,
            };
            let round = start / MAX_STEPS * MAX_STEPS;
            let round_end = tile.steps.count.min(round + MAX_STEPS);
            let end = round_end.min(start + tile.turn);
            let tail = if end == tile.steps.count { tile.tail } else { 0 };
            let first_position = tile.steps.first_position + round as f64 * tile.steps.position_step;
            let steps = Steps { count: end - round + usize::from(tail > 0), first_position, ..tile.steps };
            for octet in 0..tile.octets {
                // SAFETY: a state is read only after an earlier turn of this round wrote it, and the steps
                // are the tile's.
                unsafe {
                    let mut state = if start == round {
                        F::begin(origins[octet].load(simd))
                    } else {
                        states.add(octet).read()
                    };
                    let mut taken = i32x8::splat(simd, 0);
                    let paired = if MASKED {
                        0
                    } else {
                        Self::pairs(simd, tile, &mut state, (octet, from), end - start)
                    };
                    let mut at = [0, 1, 2].map(|slot| tile.cursors[slot].at(octet, from + paired));
                    for _ in start + paired..end {
                        if let Some(keep) = Self::step::<MASKED>(simd, tile, &mut state, at, LANES) {
                            taken -= keep.to_vector();
                        }
                        at = [0, 1, 2].map(|slot| at[slot].wrapping_offset(tile.cursors[slot].step));
                    }
                    if tail > 0
                        && let Some(keep) = Self::step::<MASKED>(simd, tile, &mut state, at, tail)
                    {
                        taken -= keep.to_vector();
                    }
                    if MASKED {
                        let before = if tile.fresh && start == 0 {
                            splat(simd, 0.0)
                        } else {
                            counts[octet].load(simd)
                        };
                        counts[octet] = Word((before + whole_to_f64(taken)).to_array());
                    }
                    if end < round_end {
                        states.add(octet).write(state);
                        continue;
                    }
                    let (closed, slot) =
                        (state.close(steps, origins[octet].load(simd)), &mut partials[octet * words..]);
                    if tile.fresh && round == 0 {
                        closed
                    } else {
                        F::Partial::load(simd, slot).merge(closed)
                    }
                    .store(slot);
                }
            }
            if end == tile.steps.count {
                return;
            }
            (start, turns) = (end, turns + 1);
        }
    }

    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    unsafe fn run_whole_rows(simd: S, tile: &Tile, outputs: &mut Estimates, first: usize) {
        let (tile, cursor) = (&Tile { ..*tile }, tile.cursors[VALUES]);
        let elements = Steps { count: tile.steps.count * LANES + tile.tail, ..tile.steps };
        let mut rows = [F::begin(splat(simd, 0.0)); LANES];
        let (octets, stream_len) = (tile.octets.div_ceil(LANES), tile.octets / LANES / STREAMS);
        for turn in 0..octets {
            let octet =
                if turn < STREAMS * stream_len { turn % STREAMS * stream_len + turn / STREAMS } else { turn };
            let origins = outputs.origins[first + octet];
            for (lane, row) in rows.iter_mut().enumerate().take(tile.octets - octet * LANES) {
                let (mut state, mut at) =
                    (F::begin(splat(simd, origins.0[lane])), cursor.at(octet * LANES + lane, 0));
                // SAFETY: these are the tile's steps.
                unsafe {
                    for _ in 0..tile.steps.count {
                        Self::step::<false>(simd, tile, &mut state, [at; 3], LANES);
                        at = at.wrapping_add(LANES * size_of::<T>());
                    }
                    if tile.tail > 0 {
                        Self::step::<false>(simd, tile, &mut state, [at; 3], tile.tail);
                    }
                }
                *row = state;
            }
            let partial = F::join_lanes(rows).close(elements, origins.load(simd));
            partial.store(&mut outputs.partials[(first + octet) * F::Partial::WORDS..]);
        }
    }
}

impl<S: Token, F: Estimator<S> + 'static, T: Stored<S, F::Lanes>> Kernel for TileLoop<S, T, F> {
    fn stored(&self) -> DType {
        T::DTYPE
    }

    fn words(&self) -> usize {
        F::Partial::WORDS
    }

    #[inline(never)]
    unsafe fn accumulate(&self, tile: &Tile, octets: &mut Estimates, first: usize, states: &mut Vec<Word>) {
        const { assert!(align_of::<F>() <= align_of::<Word>()) };
        let (simd, states) = (self.0, reserve(states, tile.octets * size_of::<F>()).cast());
        // SAFETY: the caller's promise, and the room just reserved.
        unsafe {
            // With so few steps, the loop's own bookkeeping would take most of the time. Given constants,
            // the compiler removes it.
            macro_rules! with_steps {
                ($count:literal) => {
                    vectorize!(simd, {
                        let steps = Steps { count: $count, ..tile.steps };
                        let constant =
                            Tile { steps, turn: $count, tail: 0, interleaved: false, fresh: true, ..*tile };
                        Self::run::<false>(simd, &constant, octets, first, states)
                    })
                };
            }
            // A branch on a constant alone is not compiled for the families that do not take it.
            if Self::IS_HOT && !tile.masked && tile.fresh && tile.tail == 0 {
                match tile.steps.count {
                    2 => return with_steps!(2),
                    3 => return with_steps!(3),
                    4 => return with_steps!(4),
                    _ => {}
                }
            }
            if S::IS_SCALAR || tile.masked {
                vectorize!(simd, Self::run::<true>(simd, tile, octets, first, states))
            } else {
                vectorize!(simd, Self::run::<false>(simd, tile, octets, first, states))
            }
        }
    }

    fn merge(&self, into: &mut [Word], from: &[Word]) {
        estimates::merge::<S, F::Partial>(self.0, into, from);
    }

    fn longest_whole_row(&self) -> usize {
        if Self::IS_HOT { JOINED_ROW } else { 0 }
    }

    unsafe fn whole_rows(&self, tile: &Tile, outputs: &mut Estimates, first: usize) -> bool {
        if Self::IS_HOT {
            // SAFETY: the caller's promise.
            vectorize!(self.0, unsafe { Self::run_whole_rows(self.0, tile, outputs, first / LANES) });
        }
        Self::IS_HOT
    }

    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize) {
        estimates::fold_rows::<S, F::Partial>(self.0, into, rows, used);
    }

    fn finish(
        &self,
        finishing: &Finishing<'_>,
        estimates: &mut Estimates,
        results: &mut [Word],
        undecided: &mut Vec<usize>,
    ) {
        estimates::finish::<S, F::Partial>(self.0, finishing, estimates, results, undecided);
    }
}
