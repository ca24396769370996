//! The one loop over a tile, compiled for each family, element type and instruction set.

use std::marker::PhantomData;

use super::families::{Family, Keep, Steps};
use super::finish::{Ending, Finish};
use super::partial::Partial;
use super::simd::*;
use crate::DType;
use crate::job::Keying;
use crate::plan::{MASK, SECOND, VALUES};

/// Steps that a family takes before its state is closed into a partial.
pub(super) const MAX_STEPS: usize = 256;

/// Where one operand's vectors are: the first, and the bytes to the next group's and the next step's.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub first: *const u8,
    pub group: isize,
    pub step: isize,
}

impl Plane {
    /// An absent mask, which keeps everything.
    pub const ALL_TRUE: Plane = Plane { first: [1u8; LANES].as_ptr(), group: 0, step: 0 };

    #[inline(always)]
    fn at(&self, group: usize, step: usize) -> *const u8 {
        self.first.wrapping_offset(group as isize * self.group + step as isize * self.step)
    }
}

/// Vectors of eight elements: each of `groups` accumulators takes `steps` of them.
pub(super) struct Tile {
    pub planes: [Plane; 3],
    pub groups: usize,
    pub steps: Steps,
    /// Elements in one more, partial step.
    pub tail: usize,
    /// Steps that one group takes before the next has its turn, so that memory is read nearly in order.
    pub turn: usize,
    /// Bytes ahead of each load to prefetch.
    pub ahead: isize,
    pub masked: bool,
    pub skip_nan: bool,
    pub keying: Keying,
    /// Whether to overwrite the groups' estimates, not add to them.
    pub fresh: bool,
}

/// Estimates, eight lanes to a group.
#[derive(Default)]
pub(super) struct Groups {
    pub partials: Vec<Word>,
    /// Kept only for masked jobs.
    pub counts: Vec<Word>,
    pub origins: Vec<Word>,
}

impl Groups {
    pub fn make_room(&mut self, groups: usize, words: usize) {
        reserve(&mut self.partials, groups * words * size_of::<Word>());
        reserve(&mut self.counts, groups * size_of::<Word>());
        reserve(&mut self.origins, groups * size_of::<Word>());
    }
}

pub(super) trait Kernel: Sync {
    /// The type that it reads.
    fn stored(&self) -> DType;
    /// Words in each group's partial.
    fn words(&self) -> usize;

    /// Adds a tile to the groups from `first` on. `states` is scratch.
    ///
    /// # Safety
    /// Every vector of the tile, and its tail, must be readable.
    unsafe fn accumulate(&self, tile: &Tile, groups: &mut Groups, first: usize, states: &mut Vec<Word>);

    fn merge(&self, into: &mut [Word], from: &[Word]);

    /// Joins the lanes of each group of `rows` into one lane of `into`.
    fn fold_rows(&self, into: &mut [Word], rows: &[Word]);

    /// Writes `outputs` results of `size` bytes to `results`, and lists those that are undecided. `count`
    /// is every output's number of elements, unless the groups kept their own.
    fn finish(&self, finishing: &Finishing<'_>, results: &mut [Word], undecided: &mut Vec<usize>);
}

pub(super) struct Finishing<'a> {
    pub ending: &'a Ending,
    pub groups: &'a Groups,
    pub outputs: usize,
    pub size: usize,
    pub count: Option<f64>,
}

/// Family `F`, reading elements of type `T`.
pub(super) struct Tuned<S, T, F>(S, PhantomData<fn(T, F)>);

impl<S: Simd, F: Family<S> + 'static, T: Stored<S, F::Lanes>> Tuned<S, T, F> {
    pub fn boxed(simd: S) -> Box<dyn Kernel> {
        Box::new(Self(simd, PhantomData))
    }

    /// # Safety
    /// `len` elements must be readable from `at`.
    #[inline(always)]
    unsafe fn read<E: bytemuck::Pod>(at: *const u8, len: usize) -> [E; LANES] {
        let (at, mut elements) = (at.cast::<E>(), [E::zeroed(); LANES]);
        // SAFETY: the caller's promise.
        unsafe {
            if len == LANES {
                return at.cast::<[E; LANES]>().read_unaligned();
            }
            for (lane, element) in elements.iter_mut().enumerate() {
                *element = at.add(lane.min(len - 1)).read_unaligned();
            }
        }
        elements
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
        let x = T::widen(simd, unsafe { Self::read(at[VALUES], len) });
        // SAFETY: as above.
        let y = if F::PAIRED { T::widen(simd, unsafe { Self::read(at[SECOND], len) }) } else { x };
        let mut keep = None;
        if MASKED || len < LANES {
            let mut lanes = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]).simd_lt(len as i32);
            if MASKED {
                // SAFETY: as above.
                lanes &=
                    <u8 as Stored<S, i32x8<S>>>::widen(simd, unsafe { Self::read(at[MASK], len) }).simd_gt(0);
            }
            if MASKED && tile.skip_nan {
                lanes &= F::is_number(x, &tile.keying) & F::is_number(y, &tile.keying);
            }
            keep = Some(lanes);
        }
        state.add(x, y, keep, &tile.keying);
        keep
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
        let mut start = 0;
        loop {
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
                    let mut at = [0, 1, 2].map(|slot| tile.planes[slot].at(group, start));
                    for _ in start..end {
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
            start = end;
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
            match tile.masked {
                true => vectorize!(simd, Self::run::<true>(simd, tile, groups, first, states)),
                false => vectorize!(simd, Self::run::<false>(simd, tile, groups, first, states)),
            }
        }
    }

    fn merge(&self, into: &mut [Word], from: &[Word]) {
        merge::<S, F::Partial>(self.0, into, from);
    }

    fn fold_rows(&self, into: &mut [Word], rows: &[Word]) {
        fold_rows::<S, F::Partial>(self.0, into, rows);
    }

    fn finish(&self, finishing: &Finishing<'_>, results: &mut [Word], undecided: &mut Vec<usize>) {
        finish::<S, F::Partial>(self.0, finishing, results, undecided);
    }
}

// These depend only on the partial, so families that share one share their code.

fn merge<S: Simd, P: Partial<S>>(simd: S, into: &mut [Word], from: &[Word]) {
    vectorize!(simd, {
        for (into, from) in into.chunks_exact_mut(P::WORDS).zip(from.chunks_exact(P::WORDS)) {
            P::load(simd, into).merge(P::load(simd, from)).store(into);
        }
    })
}

fn fold_rows<S: Simd, P: Partial<S>>(simd: S, into: &mut [Word], rows: &[Word]) {
    vectorize!(simd, {
        for (into, rows) in into.chunks_exact_mut(P::WORDS).zip(rows.chunks(LANES * P::WORDS)) {
            let (mut level, mut len) = ([P::empty(simd); LANES], rows.len() / P::WORDS);
            for (partial, row) in level.iter_mut().zip(rows.chunks_exact(P::WORDS)) {
                *partial = P::load(simd, row);
            }
            for _ in 0..LANES.ilog2() {
                len = len.div_ceil(2);
                for at in 0..len {
                    level[at] = level[2 * at].merge_pairs(level[2 * at + 1]);
                }
            }
            level[0].store(into);
        }
    })
}

fn finish<S: Simd, P: Finish<S>>(
    simd: S,
    finishing: &Finishing<'_>,
    results: &mut [Word],
    undecided: &mut Vec<usize>,
) {
    let &Finishing { ending, groups, outputs, size, count } = finishing;
    vectorize!(simd, {
        for group in 0..outputs.div_ceil(LANES) {
            let count = match count {
                Some(count) => splat(simd, count),
                None => groups.counts[group].load(simd),
            };
            let partial = P::load(simd, &groups.partials[group * P::WORDS..]);
            let outcome = partial.finish(ending, count, groups.origins[group].load(simd));
            let bits = outcome.bits.to_array();
            match size {
                1 => bytemuck::cast_slice_mut(results)[group] = bits.map(|bits| bits as u8),
                2 => bytemuck::cast_slice_mut(results)[group] = bits.map(|bits| bits as u16),
                4 => bytemuck::cast_slice_mut(results)[group] = bits.map(|bits| bits as u32),
                _ => bytemuck::cast_slice_mut(results)[group] = bits,
            }
            if !outcome.decided.all_true() {
                let (decided, first) = (outcome.decided.to_bitmask(), group * LANES);
                undecided.extend(
                    (first..outputs.min(first + LANES)).filter(|at| decided >> (at - first) & 1 == 0),
                );
            }
        }
    })
}
