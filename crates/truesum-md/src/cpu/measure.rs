//! Sums the energy and the virial over a list.

use super::block::{Block, SLOTS, four};
use super::list::List;
use crate::arithmetic::{TERMS, terms};
use crate::eam::arithmetic::Embedded;
use crate::model::Model;

/// For a list whose j clusters have `N` atoms. The loops over them become vectors.
#[inline(always)]
pub fn pair_sums<const N: usize, const TYPED: bool>(
    model: &Model,
    blocks: &[Block],
    list: &List,
) -> [i128; TERMS] {
    let (mut sums, only_pair) = ([0; TERMS], model.pairs[0]);
    for (row, whole, partial) in list.rows() {
        let (slot, mut lanes) = (row.slot as usize, [[0i64; SLOTS]; TERMS]);
        let own = &blocks[slot / SLOTS];
        // Each lane of a block is one pair: N j atoms against as many i atoms as fit.
        for first in (0..4).step_by((SLOTS / N).min(4)) {
            let atom_in = |lane: usize| (first + lane / N) % 4;
            let places: [[f64; SLOTS]; 3] = [0, 1, 2].map(|axis| {
                let shift = f64::from(row.shift[axis]) * model.edges[axis];
                std::array::from_fn(|lane| four(&own.place[axis], slot)[atom_in(lane)] - shift)
            });
            let kinds = if TYPED { four(&own.kinds(), slot) } else { [0; 4] };
            for at in 0..whole.len() + partial.len() {
                let (other, pairs) =
                    whole.get(at).map_or_else(|| partial[at - whole.len()], |&other| (other, u64::MAX));
                let (theirs, start) = (&blocks[other as usize / SLOTS], other as usize % SLOTS / N * N);
                let mut apart = places;
                for (apart, theirs) in apart.iter_mut().zip(&theirs.place) {
                    (0..SLOTS).for_each(|lane| apart[lane] -= theirs[start + lane % N]);
                }
                for lane in 0..SLOTS.min(4 * N) {
                    let their_kind = theirs.tag[start + lane % N].kind().min(model.kinds.len() - 1);
                    let pair = if TYPED { model.pair(kinds[atom_in(lane)], their_kind) } else { &only_pair };
                    let is_counted = pairs >> (first * N) & 1 << lane != 0;
                    let terms = terms(
                        [apart[0][lane], apart[1][lane], apart[2][lane]],
                        pair,
                        model.lever,
                        is_counted,
                    );
                    (0..TERMS)
                        .for_each(|term| lanes[term][lane] = lanes[term][lane].wrapping_add(terms[term]));
                }
            }
        }
        for (sum, lanes) in sums.iter_mut().zip(lanes) {
            *sum += i128::from(lanes.into_iter().fold(0, i64::wrapping_add));
        }
    }
    sums
}

/// The same for a metal's pairs, one at a time. Its list's j clusters have `width` atoms.
#[inline(always)]
pub fn embedded_sums(
    (model, metal): (&Model, &Embedded),
    (blocks, slopes): (&[Block], &[f64]),
    list: &List,
    width: usize,
) -> [i128; TERMS] {
    let (mut sums, last_kind) = ([0; TERMS], model.kinds.len() - 1);
    let at = |slot: usize| blocks[slot / SLOTS].get(slot % SLOTS);
    for (row, whole, partial) in list.rows() {
        for (nth, slot) in (row.slot as usize..).take(4).enumerate() {
            let (own, mut totals) = (at(slot), [0i64; TERMS]);
            let place =
                [0, 1, 2].map(|axis| own.place[axis] - f64::from(row.shift[axis]) * model.edges[axis]);
            for (first, pairs) in whole.iter().map(|&first| (first, u64::MAX)).chain(partial.iter().copied())
            {
                for lane in (0..width).filter(|lane| pairs >> (nth * width + lane) & 1 != 0) {
                    let (other, slopes) =
                        (at(first as usize + lane), [slopes[slot], slopes[first as usize + lane]]);
                    let pair = model.pair(own.tag.kind().min(last_kind), other.tag.kind().min(last_kind));
                    if let Some(terms) = metal.terms(
                        [0, 1, 2].map(|axis| place[axis] - other.place[axis]),
                        pair,
                        slopes,
                        model.lever,
                    ) {
                        (0..TERMS).for_each(|term| totals[term] = totals[term].wrapping_add(terms[term]));
                    }
                }
            }
            (0..TERMS).for_each(|term| sums[term] += i128::from(totals[term]));
        }
    }
    sums
}
