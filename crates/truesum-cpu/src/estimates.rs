//! Estimates in memory, and the steps that depend only on their kind of partial. Families that share a
//! partial share this code.

use crate::finish::{Ending, Finish};
use crate::partial::Partial;
use crate::round::Outcome;
use truesum_simd::lanes::*;
use truesum_simd::vectorize;

/// Estimates, eight lanes to an octet.
#[derive(Default)]
pub struct Estimates {
    pub partials: Vec<Word>,
    /// Kept only for masked jobs.
    pub counts: Vec<Word>,
    pub origins: Vec<Word>,
    pub backoff: Backoff,
}

/// Data that loses something in one window of plain additions mostly does in the next, so after each failure twice as many are not tried.
#[derive(Default, Clone, Copy)]
pub struct Backoff {
    failures: u32,
    to_skip: u32,
}

impl Backoff {
    #[inline(always)]
    pub fn attempt(&mut self, window: impl FnOnce() -> bool) -> bool {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return false;
        }
        let is_exact = window();
        *self = if is_exact {
            Backoff::default()
        } else {
            Backoff { failures: (self.failures + 1).min(6), to_skip: (1 << self.failures) - 1 }
        };
        is_exact
    }
}

impl Estimates {
    pub fn make_room(&mut self, octets: usize, words: usize) {
        self.backoff = Backoff::default();
        reserve(&mut self.partials, octets * words * size_of::<Word>());
        reserve(&mut self.counts, octets * size_of::<Word>());
        reserve(&mut self.origins, octets * size_of::<Word>());
    }
}

pub struct Finishing<'a> {
    pub ending: &'a Ending,
    pub outputs: usize,
    /// Bytes in each result.
    pub size: usize,
    /// Every output's number of elements, unless the octets kept their own.
    pub count: Option<f64>,
}

impl Finishing<'_> {
    #[inline(always)]
    pub fn count_of<S: Simd>(&self, simd: S, estimates: &Estimates, octet: usize) -> f64x8<S> {
        match self.count {
            Some(count) => splat(simd, count),
            None => estimates.counts[octet].load(simd),
        }
    }

    /// Writes one octet's results in their place, and lists those that are undecided.
    #[inline(always)]
    fn put<S: Simd>(
        &self,
        octet: usize,
        outcome: Outcome<S>,
        results: &mut [Word],
        undecided: &mut Vec<usize>,
    ) {
        let &Finishing { outputs, size, .. } = self;
        let bits = outcome.bits.to_array();
        match size {
            1 => bytemuck::cast_slice_mut(results)[octet] = bits.map(|bits| bits as u8),
            2 => bytemuck::cast_slice_mut(results)[octet] = bits.map(|bits| bits as u16),
            4 => bytemuck::cast_slice_mut(results)[octet] = bits.map(|bits| bits as u32),
            _ => bytemuck::cast_slice_mut(results)[octet] = bits,
        }
        if !outcome.decided.all_true() {
            let (decided, first) = (outcome.decided.to_bitmask(), octet * LANES);
            undecided
                .extend((first..outputs.min(first + LANES)).filter(|at| decided >> (at - first) & 1 == 0));
        }
    }
}

#[inline(never)]
pub fn merge<S: Simd, P: Partial<S>>(simd: S, into: &mut [Word], from: &[Word]) {
    vectorize!(simd, {
        for (into, from) in into.chunks_exact_mut(P::WORDS).zip(from.chunks_exact(P::WORDS)) {
            P::load(simd, into).merge(P::load(simd, from)).store(into);
        }
    })
}

#[inline(never)]
pub fn fold_rows<S: Simd, P: Partial<S>>(simd: S, into: &mut [Word], rows: &mut [Word], used: usize) {
    vectorize!(simd, {
        let mut len = used;
        for _ in 0..LANES.ilog2() {
            len = len.div_ceil(2);
            for at in 0..len {
                let pair = &rows[2 * at * P::WORDS..][..2 * P::WORDS];
                P::load(simd, pair)
                    .merge_pairs(P::load(simd, &pair[P::WORDS..]))
                    .store(&mut rows[at * P::WORDS..]);
            }
        }
        into[..len * P::WORDS].copy_from_slice(&rows[..len * P::WORDS]);
    })
}

#[inline(never)]
pub fn finish<S: Simd, P: Finish<S>>(
    simd: S,
    finishing: &Finishing<'_>,
    estimates: &Estimates,
    results: &mut [Word],
    undecided: &mut Vec<usize>,
) {
    let &Finishing { ending, outputs, count, .. } = finishing;
    vectorize!(simd, {
        let partials = &estimates.partials[..outputs.div_ceil(LANES) * P::WORDS];
        if count.is_some_and(
            #[inline(always)]
            |count| P::finish_all_plainly(simd, ending, partials, count, results),
        ) {
            return;
        }
        for octet in 0..outputs.div_ceil(LANES) {
            let partial = P::load(simd, &estimates.partials[octet * P::WORDS..]);
            let outcome = partial.finish(
                ending,
                finishing.count_of(simd, estimates, octet),
                estimates.origins[octet].load(simd),
            );
            finishing.put(octet, outcome, results, undecided);
        }
    })
}
