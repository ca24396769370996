//! [`crate::arithmetic::force`] on the lanes of a cluster pair.

use bytemuck::Zeroable;

use super::block::Triples;
use super::lanes::*;
use super::list::List;
use super::sweep::{Crossings, Inputs, Sweep, Tally};
use crate::arithmetic::Arithmetic;

/// Four i atoms against the j atoms from a slot: their separations by axis and row, and `(sigma/r)^2`.
#[derive(Clone, Copy)]
struct Meeting<V> {
    slot: u32,
    apart: [[V; 4]; 3],
    seconds: [V; 4],
}

/// A meeting is one long chain of latencies. Cut in two, more of them overlap, and each half fits the registers.
impl<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>
    Sweep<'_, A, S, L, HALVES, TYPED>
{
    /// The first half, up to the division.
    #[inline(always)]
    fn approach(&self, slot: u32, pairs: Option<u64>, meeting: &mut Meeting<L::Reals>) {
        self.separate(slot, &mut meeting.apart);
        for row in 0..Self::ROWS {
            let (squared, counts) = self.within(slot, pairs, &meeting.apart, row);
            meeting.seconds[row] = L::only(counts, self.coefficient(1, slot, row) / squared);
        }
        meeting.slot = slot;
    }

    /// The second half: each force over distance. `greatest` keeps the most so far, which with several types is times sigma.
    #[inline(always)]
    fn repel(&self, meeting: &Meeting<L::Reals>, greatest: &mut L::Reals) -> [L::Reals; 4] {
        let (slot, mut scales) = (meeting.slot, meeting.seconds);
        for row in 0..Self::ROWS {
            let (second, fourth) = (scales[row], scales[row] * scales[row]);
            let bracket = fourth.mul_add_precise(second, L::Reals::splat(self.simd, (-0.5).into()));
            scales[row] = fourth * fourth * (bracket * self.coefficient(2, slot, row));
            *greatest =
                greatest.max(if TYPED { scales[row] * self.coefficient(3, slot, row) } else { scales[row] });
        }
        scales
    }
}

/// Finds the forces of a list's pairs in its window, unless one is out of range.
#[inline(always)]
pub fn find<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>(
    simd: S,
    inputs: &Inputs<'_, A>,
    list: &List,
    forces: &mut [Triples<A::Count>],
) -> Option<Crossings> {
    let (mut sweep, zero) =
        (Sweep::<A, S, L, HALVES, TYPED>::new(simd, inputs), L::Reals::splat(simd, Zeroable::zeroed()));
    let (mut meetings, mut greatest, mut crossings) = (Vec::new(), zero, [0; 3]);
    for (row, whole, partial) in list.rows() {
        let len = partial.len() + whole.len();
        if meetings.len() < len {
            meetings.resize(len, Meeting { slot: 0, apart: [[zero; 4]; 3], seconds: [zero; 4] });
        }
        sweep.enter(row);
        let (masked, rest) = meetings[..len].split_at_mut(partial.len());
        for (meeting, &(slot, pairs)) in masked.iter_mut().zip(partial) {
            sweep.approach(slot, Some(pairs), meeting);
        }
        for (meeting, &slot) in rest.iter_mut().zip(whole) {
            sweep.approach(slot, None, meeting);
        }
        let mut tally = Tally::<A, S, L, HALVES, 3>::new(simd, list, row, [len, inputs.places.len()], forces);
        for meeting in &meetings[..len] {
            tally.push(simd, meeting.slot, &sweep.repel(meeting, &mut greatest), &meeting.apart);
        }
        tally.close_forces(inputs.model, row, &mut crossings);
    }
    // Rounding keeps order, so one type's sigma can multiply the greatest alone.
    let sigma = if TYPED { 1.0.into() } else { sweep.only_pair[3] };
    (greatest.reduce_max() * sigma <= A::PAIR_LIMIT.into()).then_some(crossings)
}
