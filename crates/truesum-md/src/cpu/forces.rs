//! The force kernel: [`crate::arithmetic::force`] on the lanes of a cluster pair, applied to both sides.

use bytemuck::Zeroable;

use super::block::{Block, Rows, SLOTS, Triples, four};
use super::lanes::*;
use super::list::List;
use crate::arithmetic::Arithmetic;
use crate::model::Model;

/// What the kernel reads.
pub struct Inputs<'a, A: Arithmetic> {
    pub model: &'a Model,
    pub blocks: &'a [Block],
    pub places: &'a [Triples<A::Place>],
    /// With several types: for each block and each type of i atom, the coefficients with each slot.
    pub coefficients: &'a [Rows<A::Real, 4>],
}

/// Four i atoms against the j atoms from a slot: their separations by axis and row, and `(sigma/r)^2`.
#[derive(Clone, Copy)]
struct Meeting<V> {
    slot: u32,
    apart: [[V; 4]; 3],
    seconds: [V; 4],
}

/// A cluster of i atoms as it meets the j clusters of a row.
struct Sweep<'a, A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool> {
    simd: S,
    inputs: &'a Inputs<'a, A>,
    /// With one type, its coefficients.
    only_pair: [A::Real; 4],
    kinds: [usize; 4],
    /// By axis and row.
    places: [[L::Places; 4]; 3],
    totals: [[L::Counts; 4]; 3],
    /// The greatest force over distance so far, which with several types is also times sigma.
    greatest: L::Reals,
}

impl<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>
    Sweep<'_, A, S, L, HALVES, TYPED>
{
    const ROWS: usize = rows::<HALVES>();
    const N: usize = columns::<HALVES>(L::Reals::LEN);

    #[inline(always)]
    fn coefficient(&self, which: usize, block: usize, lane: usize, row: usize) -> L::Reals {
        if !TYPED {
            return L::Reals::splat(self.simd, self.only_pair[which]);
        }
        let (first, atom) = (block * self.inputs.model.kinds.len(), row * 4 / Self::ROWS);
        let low = &self.inputs.coefficients[first + self.kinds[atom]].0[which];
        let high = &self.inputs.coefficients[first + self.kinds[atom + usize::from(HALVES)]].0[which];
        load::<HALVES, _, _>(self.simd, &low[lane..], &high[lane..])
    }

    #[inline(always)]
    fn locate(slot: u32) -> (usize, usize) {
        (slot as usize / SLOTS, slot as usize % SLOTS / Self::N * Self::N)
    }

    /// The first half of a meeting, up to the division.
    #[inline(always)]
    fn approach(&self, slot: u32, pairs: Option<u64>, meeting: &mut Meeting<L::Reals>) {
        let (simd, (block, lane)) = (self.simd, Self::locate(slot));
        let Meeting { apart, seconds, .. } = meeting;
        for (axis, theirs) in self.inputs.places[block].0.iter().enumerate() {
            let theirs: L::Places = load::<HALVES, _, _>(simd, &theirs[lane..], &theirs[lane..]);
            for row in 0..Self::ROWS {
                apart[axis][row] = L::reals(self.places[axis][row] - theirs);
            }
        }
        for row in 0..Self::ROWS {
            let (x, y, z) = (apart[0][row], apart[1][row], apart[2][row]);
            let squared = z.mul_add_precise(z, y.mul_add_precise(y, x * x));
            let mut counts = squared.simd_lt(self.coefficient(0, block, lane, row));
            if let Some(pairs) = pairs {
                counts &= mask_of::<S, L::Reals>(simd, pairs, row);
            }
            seconds[row] = L::only(counts, self.coefficient(1, block, lane, row) / squared);
        }
        meeting.slot = slot;
    }

    /// The second half. The j atoms' totals are `offset` blocks from their own.
    #[inline(always)]
    fn repel(&mut self, meeting: &Meeting<L::Reals>, forces: &mut [Triples<A::Count>], offset: usize) {
        let (simd, (block, lane), mut scales) = (self.simd, Self::locate(meeting.slot), meeting.seconds);
        for row in 0..Self::ROWS {
            let (second, fourth) = (scales[row], scales[row] * scales[row]);
            let bracket = fourth.mul_add_precise(second, L::Reals::splat(simd, (-0.5).into()));
            scales[row] = fourth * fourth * (bracket * self.coefficient(2, block, lane, row));
            let size = if TYPED { scales[row] * self.coefficient(3, block, lane, row) } else { scales[row] };
            self.greatest = self.greatest.max(size);
        }
        let reactions = &mut forces[offset.wrapping_add(block)].0;
        for axis in 0..3 {
            let mut reaction = L::Counts::splat(simd, Zeroable::zeroed());
            for row in 0..Self::ROWS {
                let force = L::rounded(scales[row], meeting.apart[axis][row]);
                self.totals[axis][row] += force;
                reaction += force - L::Counts::splat(simd, L::BIAS);
            }
            subtract::<HALVES, _, _>(&mut reactions[axis][lane..], reaction);
        }
    }

    /// A meeting is one long chain of latencies. Cut in two, more of them overlap, and each half fits the registers.
    #[inline(always)]
    fn meet_all(
        &mut self,
        whole: &[u32],
        partial: &[(u32, u64)],
        meetings: &mut Vec<Meeting<L::Reals>>,
        forces: &mut [Triples<A::Count>],
        offset: usize,
    ) {
        let len = partial.len() + whole.len();
        if meetings.len() < len {
            let zero = L::Reals::splat(self.simd, Zeroable::zeroed());
            meetings.resize(len, Meeting { slot: 0, apart: [[zero; 4]; 3], seconds: [zero; 4] });
        }
        let (masked, rest) = meetings[..len].split_at_mut(partial.len());
        for (meeting, &(slot, pairs)) in masked.iter_mut().zip(partial) {
            self.approach(slot, Some(pairs), meeting);
        }
        for (meeting, &slot) in rest.iter_mut().zip(whole) {
            self.approach(slot, None, meeting);
        }
        for meeting in &meetings[..len] {
            self.repel(meeting, forces, offset);
        }
    }
}

/// Finds the forces of a list's pairs in its window, and says whether all were in range.
#[inline(always)]
pub fn find<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>(
    simd: S,
    inputs: &Inputs<'_, A>,
    list: &List,
    forces: &mut [Triples<A::Count>],
) -> bool {
    let (edges, only_pair) = (inputs.model.edges.map(A::place), A::coefficients(&inputs.model.pairs[0]));
    let zero = L::Counts::splat(simd, Zeroable::zeroed());
    let mut sweep = Sweep::<A, S, L, HALVES, TYPED> {
        simd,
        inputs,
        only_pair,
        kinds: [0; 4],
        places: [[L::Places::splat(simd, Zeroable::zeroed()); 4]; 3],
        totals: [[zero; 4]; 3],
        greatest: L::Reals::splat(simd, Zeroable::zeroed()),
    };
    let mut meetings = Vec::new();
    for (row, whole, partial) in list.rows() {
        let (slot, block) = (row.slot as usize, row.slot as usize / SLOTS);
        if TYPED {
            sweep.kinds =
                four(&inputs.blocks[block].tag, slot).map(|tag| tag.kind().min(inputs.model.kinds.len() - 1));
        }
        let biases = L::Counts::splat(simd, ((whole.len() + partial.len()) as i32).into());
        sweep.totals = [[zero - biases * L::Counts::splat(simd, L::BIAS); 4]; 3];
        for axis in 0..3 {
            let shift = edges[axis] * row.shift[axis].into();
            let moved = four(&inputs.places[block].0[axis], slot).map(|place| place - shift);
            for at in 0..rows::<HALVES>() {
                sweep.places[axis][at] = spread::<HALVES, _, _>(simd, moved, at);
            }
        }
        let offset = (row.shift[0] as usize * inputs.places.len()).wrapping_sub(list.window.start);
        sweep.meet_all(whole, partial, &mut meetings, forces, offset);
        for (axis, own) in forces[block - list.window.start].0.iter_mut().enumerate() {
            let own = own.as_chunks_mut::<4>().0[slot % SLOTS / 4].iter_mut();
            own.zip(totals::<HALVES, _, _>(sweep.totals[axis]))
                .for_each(|(own, more)| *own = A::wrapping_add(*own, more));
        }
    }
    // Rounding keeps order, so one type's sigma can multiply the greatest alone.
    let sigma = if TYPED { 1.0.into() } else { only_pair[3] };
    sweep.greatest.reduce_max() * sigma <= A::PAIR_LIMIT.into()
}
