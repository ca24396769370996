//! The one loop over a tile, compiled for each family, element type and instruction set.

use std::marker::PhantomData;

use super::families::{Family, Keep, Steps};
use super::groups::{self, Finishing, Groups};
use super::kernel::{Kernel, MAX_STEPS, STREAMS, Tile, present, read};
use super::partial::Partial;
use super::simd::*;
use crate::DType;
use crate::plan::{MASK, SECOND, VALUES};

/// Family `F`, reading elements of type `T`.
pub(super) struct Tuned<S, T, F>(S, PhantomData<fn(T, F)>);

impl<S: Simd, F: Family<S> + 'static, T: Stored<S, F::Lanes>> Tuned<S, T, F> {
    pub fn boxed(simd: S) -> Box<dyn Kernel> {
        Box::new(Self(simd, PhantomData))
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

    /// Where a group's next `steps` are many and adjacent, adds them in pairs, which share a prefetch. Returns how
    /// many it added.
    ///
    /// # Safety
    /// As [`Kernel::accumulate`].
    #[inline(always)]
    unsafe fn pairs(
        simd: S,
        tile: &Tile,
        state: &mut F,
        (group, from): (usize, usize),
        steps: usize,
    ) -> usize {
        let (plane, bytes) = (tile.planes[VALUES], LANES * size_of::<T>());
        if !F::IS_HOT || F::PAIRED || steps < 16 || plane.step != bytes as isize {
            return 0;
        }
        let first = plane.at(group, from);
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
    /// As [`Kernel::accumulate`], and `states` has room for a state for each group.
    #[inline(always)]
    unsafe fn run<const MASKED: bool>(
        simd: S,
        tile: &Tile,
        groups: &mut Groups,
        first: usize,
        states: *mut F,
    ) {
        // A local copy lets the compiler keep the tile in registers across stores.
        let (tile, words) = (&Tile { ..*tile }, F::Partial::WORDS);
        let partials = &mut groups.partials[first * words..][..tile.groups * words];
        let (counts, origins) =
            (&mut groups.counts[first..][..tile.groups], &groups.origins[first..][..tile.groups]);
        // Steps that do not make up a whole round come last, in order.
        let stream_len =
            if tile.interleaved { tile.steps.count / STREAMS / tile.turn * tile.turn } else { 0 };
        let (mut start, mut turns) = (0, 0);
        loop {
            let from = match start < STREAMS * stream_len {
                true => turns % STREAMS * stream_len + turns / STREAMS * tile.turn,
                false => start,
            };
            let block = start / MAX_STEPS * MAX_STEPS;
            let block_end = tile.steps.count.min(block + MAX_STEPS);
            let end = block_end.min(start + tile.turn);
            let tail = if end == tile.steps.count { tile.tail } else { 0 };
            let first_position = tile.steps.first_position + block as f64 * tile.steps.position_step;
            let steps = Steps { count: end - block + usize::from(tail > 0), first_position, ..tile.steps };
            for group in 0..tile.groups {
                // SAFETY: a state is read only after an earlier turn of this block wrote it, and the steps
                // are the tile's.
                unsafe {
                    let mut state = if start == block {
                        F::begin(origins[group].load(simd))
                    } else {
                        states.add(group).read()
                    };
                    let mut taken = i32x8::splat(simd, 0);
                    let paired = if MASKED {
                        0
                    } else {
                        Self::pairs(simd, tile, &mut state, (group, from), end - start)
                    };
                    let mut at = [0, 1, 2].map(|slot| tile.planes[slot].at(group, from + paired));
                    for _ in start + paired..end {
                        if let Some(keep) = Self::step::<MASKED>(simd, tile, &mut state, at, LANES) {
                            taken -= keep.to_vector();
                        }
                        at = [0, 1, 2].map(|slot| at[slot].wrapping_offset(tile.planes[slot].step));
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
                            counts[group].load(simd)
                        };
                        counts[group] = Word((before + whole_to_f64(taken)).to_array());
                    }
                    if end < block_end {
                        states.add(group).write(state);
                        continue;
                    }
                    let (closed, slot) =
                        (state.close(steps, origins[group].load(simd)), &mut partials[group * words..]);
                    if tile.fresh && block == 0 {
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
    unsafe fn run_whole_rows(simd: S, tile: &Tile, outputs: &mut Groups, first: usize) {
        let (tile, plane) = (&Tile { ..*tile }, tile.planes[VALUES]);
        let elements = Steps { count: tile.steps.count * LANES + tile.tail, ..tile.steps };
        let mut rows = [F::begin(splat(simd, 0.0)); LANES];
        let (groups, stream_len) = (tile.groups.div_ceil(LANES), tile.groups / LANES / STREAMS);
        for turn in 0..groups {
            let group =
                if turn < STREAMS * stream_len { turn % STREAMS * stream_len + turn / STREAMS } else { turn };
            let origins = outputs.origins[first + group];
            for (lane, row) in rows.iter_mut().enumerate().take(tile.groups - group * LANES) {
                let (mut state, mut at) =
                    (F::begin(splat(simd, origins.0[lane])), plane.at(group * LANES + lane, 0));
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
            partial.store(&mut outputs.partials[(first + group) * F::Partial::WORDS..]);
        }
    }
}

impl<S: Simd, F: Family<S> + 'static, T: Stored<S, F::Lanes>> Kernel for Tuned<S, T, F> {
    fn stored(&self) -> DType {
        T::DTYPE
    }

    fn words(&self) -> usize {
        F::Partial::WORDS
    }

    unsafe fn accumulate(&self, tile: &Tile, groups: &mut Groups, first: usize, states: &mut Vec<Word>) {
        const { assert!(align_of::<F>() <= align_of::<Word>()) };
        let (simd, states) = (self.0, reserve(states, tile.groups * size_of::<F>()).cast());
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
                        Self::run::<false>(simd, &constant, groups, first, states)
                    })
                };
            }
            let is_plain = F::IS_HOT && tile.fresh && tile.tail == 0;
            match (tile.masked, tile.steps.count) {
                (false, 2) if is_plain => with_steps!(2),
                (false, 3) if is_plain => with_steps!(3),
                (false, 4) if is_plain => with_steps!(4),
                (true, _) => vectorize!(simd, Self::run::<true>(simd, tile, groups, first, states)),
                (false, _) => vectorize!(simd, Self::run::<false>(simd, tile, groups, first, states)),
            }
        }
    }

    fn merge(&self, into: &mut [Word], from: &[Word]) {
        groups::merge::<S, F::Partial>(self.0, into, from);
    }

    fn joins_lanes(&self) -> bool {
        F::IS_HOT
    }

    unsafe fn whole_rows(&self, tile: &Tile, outputs: &mut Groups, first: usize) {
        if F::IS_HOT {
            // SAFETY: the caller's promise.
            vectorize!(self.0, unsafe { Self::run_whole_rows(self.0, tile, outputs, first / LANES) });
        }
    }

    fn fold_rows(&self, into: &mut [Word], rows: &mut [Word], used: usize) {
        groups::fold_rows::<S, F::Partial>(self.0, into, rows, used);
    }

    fn finish(&self, finishing: &Finishing<'_>, results: &mut [Word], undecided: &mut Vec<usize>) {
        groups::finish::<S, F::Partial>(self.0, finishing, results, undecided);
    }
}
