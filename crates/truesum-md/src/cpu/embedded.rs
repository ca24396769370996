//! [`crate::eam::arithmetic`] on the lanes of a cluster pair.
//!
//! Only about a quarter of those lanes are within a metal's cutoff, and a table costs as much for each lane. So a row's pairs are
//! packed into full vectors for the tables, and then spread back over the lanes that they came from.

use bytemuck::Zeroable;

use super::block::{Rows, SLOTS, Triples, four};
use super::lanes::*;
use super::list::List;
use super::lookup::{Packed, Stage};
use super::sweep::{Crossings, Inputs, Sweep, Tally, locate};
use crate::arithmetic::Arithmetic;
use crate::eam::arithmetic::Embedded;

/// Four i atoms against the j atoms from a slot: their separations by axis and row, and each row's lanes that were packed.
#[derive(Clone, Copy)]
struct Meeting<V, M> {
    slot: u32,
    apart: [[V; 4]; 3],
    counts: [M; 4],
    starts: [u32; 4],
}

type Meetings<V, S> = Vec<Meeting<V, Mask<V, S>>>;

impl<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>
    Sweep<'_, A, S, L, HALVES, TYPED>
{
    /// Packs a meeting's pairs after `len` others. Only forces need the separations again.
    #[inline(always)]
    fn pack<const FORCES: bool>(
        &self,
        (slot, pairs): (u32, Option<u64>),
        meeting: &mut Meeting<L::Reals, Mask<L::Reals, S>>,
        packed: &mut [&mut [A::Real]; 4],
        len: &mut usize,
    ) {
        let mut apart = meeting.apart;
        self.separate(slot, &mut apart);
        for row in 0..Self::ROWS {
            let (squared, counts) = self.within(slot, pairs, &apart, row);
            for which in 0..if TYPED { 4 } else { 1 } {
                let values = if which == 0 { squared } else { self.coefficient(which, slot, row) };
                values.compress(counts).store_slice(&mut packed[which][*len..][..L::Reals::LEN]);
            }
            (0..3).filter(|_| FORCES).for_each(|axis| meeting.apart[axis][row] = apart[axis][row]);
            (meeting.counts[row], meeting.starts[row]) = (counts, *len as u32);
            *len += counts.to_bitmask().count_ones() as usize;
        }
        meeting.slot = slot;
    }

    /// Packs a row's pairs, and looks them up.
    #[inline(always)]
    fn look_up<const FORCES: bool>(
        &self,
        embedded: &Embedded,
        (whole, partial): (&[u32], &[(u32, u64)]),
        meetings: &mut Meetings<L::Reals, S>,
        packed: &mut Packed<A>,
    ) {
        let (count, zero) = (whole.len() + partial.len(), L::Reals::splat(self.simd, Zeroable::zeroed()));
        if meetings.len() < count {
            meetings.resize(
                count,
                Meeting { slot: 0, apart: [[zero; 4]; 3], counts: [zero.simd_lt(zero); 4], starts: [0; 4] },
            );
            packed.make_room(count * 4 * Self::N);
        }
        let ((masked, rest), mut columns, mut len) =
            (meetings[..count].split_at_mut(partial.len()), packed.inputs(), 0);
        for (meeting, &(slot, pairs)) in masked.iter_mut().zip(partial) {
            self.pack::<FORCES>((slot, Some(pairs)), meeting, &mut columns, &mut len);
        }
        for (meeting, &slot) in rest.iter_mut().zip(whole) {
            self.pack::<FORCES>((slot, None), meeting, &mut columns, &mut len);
        }
        packed.look_up::<S, L, TYPED>(
            self.simd,
            embedded,
            self.only_pair,
            len,
            if FORCES { Stage::Forces } else { Stage::Densities },
        );
    }

    /// What was looked up for one row of a meeting, with zeros for the lanes that were not.
    #[inline(always)]
    fn unpack(
        &self,
        values: &[A::Real],
        meeting: &Meeting<L::Reals, Mask<L::Reals, S>>,
        row: usize,
    ) -> L::Reals {
        L::Reals::from_slice(self.simd, &values[meeting.starts[row] as usize..][..L::Reals::LEN])
            .expand(meeting.counts[row])
    }
}

/// Finds the densities that a list's pairs give, in its window.
#[inline(always)]
pub fn densities<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>(
    simd: S,
    (inputs, embedded): (&Inputs<'_, A>, &Embedded),
    list: &List,
    densities: &mut [Rows<A::Count, 1>],
) {
    let (mut sweep, one) =
        (Sweep::<A, S, L, HALVES, TYPED>::new(simd, inputs), L::Reals::splat(simd, 1.0.into()));
    let (mut meetings, mut packed) = (Vec::new(), Packed::default());
    for (row, whole, partial) in list.rows() {
        let len = whole.len() + partial.len();
        sweep.enter(row);
        sweep.look_up::<false>(embedded, (whole, partial), &mut meetings, &mut packed);
        let [got, given, _] = packed.outputs();
        let mut tally =
            Tally::<A, S, L, HALVES, 1>::new(simd, list, row, [len, inputs.places.len()], densities);
        for meeting in &meetings[..len] {
            tally.add(
                simd,
                meeting.slot,
                #[inline(always)]
                |_, row| {
                    let got = sweep.unpack(got, meeting, row);
                    [
                        L::rounded(got, one),
                        L::rounded(if TYPED { sweep.unpack(given, meeting, row) } else { got }, -one),
                    ]
                },
            );
        }
        tally.close();
    }
}

/// Finds the forces of a list's pairs in its window, unless one is out of range.
#[inline(always)]
pub fn forces<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>(
    simd: S,
    (inputs, embedded): (&Inputs<'_, A>, &Embedded),
    list: &List,
    forces: &mut [Triples<A::Count>],
) -> Option<Crossings> {
    let (mut sweep, bound) = (
        Sweep::<A, S, L, HALVES, TYPED>::new(simd, inputs),
        L::Reals::splat(simd, A::coefficients(&embedded.scales)[3]),
    );
    let (mut meetings, mut packed, mut crossings, mut are_in_range) =
        (Vec::new(), Packed::default(), [0; 3], bound.simd_le(bound));
    for (row, whole, partial) in list.rows() {
        let len = whole.len() + partial.len();
        sweep.enter(row);
        sweep.look_up::<true>(embedded, (whole, partial), &mut meetings, &mut packed);
        let ([got, given, term], mut own) = (packed.outputs(), [bound; 4]);
        let slopes = four(&inputs.slopes[row.slot as usize / SLOTS].0[0], row.slot as usize);
        for at in 0..rows::<HALVES>() {
            own[at] = spread::<HALVES, _, _>(simd, slopes, at);
        }
        let mut tally = Tally::<A, S, L, HALVES, 3>::new(simd, list, row, [len, inputs.places.len()], forces);
        for meeting in &meetings[..len] {
            let ((block, lane), mut scales) = (locate(meeting.slot, columns::<HALVES>(L::Reals::LEN)), own);
            let theirs = &inputs.slopes[block].0[0][lane..];
            let theirs: L::Reals = load::<HALVES, _, _>(simd, theirs, theirs);
            for at in 0..rows::<HALVES>() {
                let got = sweep.unpack(got, meeting, at);
                let given = if TYPED { sweep.unpack(given, meeting, at) } else { got };
                scales[at] = (own[at] * got + theirs * given) + sweep.unpack(term, meeting, at);
                are_in_range &= scales[at].abs().simd_le(bound);
            }
            tally.push(simd, meeting.slot, &scales, &meeting.apart);
        }
        tally.close_forces(inputs.model, row, &mut crossings);
    }
    are_in_range.all_true().then_some(crossings)
}
