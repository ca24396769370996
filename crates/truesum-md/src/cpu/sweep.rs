//! What every kernel does with a row of a list: it sets four i atoms against each j cluster, and adds what it finds to both.

use bytemuck::Zeroable;

use super::block::{Block, Rows, SLOTS, Triples, four};
use super::lanes::*;
use super::list::{List, Row};
use crate::arithmetic::Arithmetic;
use crate::model::Model;

/// What the kernels read.
pub struct Inputs<'a, A: Arithmetic> {
    pub model: &'a Model,
    pub blocks: &'a [Block],
    pub places: &'a [Triples<A::Place>],
    /// For each block and each type of i atom, the coefficients with each slot. It is empty if the loops for one type are to run.
    pub coefficients: &'a [Rows<A::Real, 4>],
    /// With EAM, once the densities are known: the slope of each slot's embedding energy.
    pub slopes: &'a [Rows<A::Real, 1>],
}

/// Along each axis, the force on the i atoms from j atoms that are moved by an edge, with the sign of that move.
pub type Crossings = [i128; 3];

/// The block and the lane of the j atoms from a slot, in a kernel that takes `n` of them at a time.
#[inline(always)]
pub fn locate(slot: u32, n: usize) -> (usize, usize) {
    (slot as usize / SLOTS, slot as usize % SLOTS / n * n)
}

/// A cluster of i atoms as it meets the j clusters of a row.
pub struct Sweep<'a, A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool> {
    pub simd: S,
    pub inputs: &'a Inputs<'a, A>,
    /// With one type, its coefficients.
    pub only_pair: [A::Real; 4],
    edges: [A::Place; 3],
    kinds: [usize; 4],
    /// By axis and row.
    places: [[L::Places; 4]; 3],
}

impl<'a, A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const TYPED: bool>
    Sweep<'a, A, S, L, HALVES, TYPED>
{
    pub const ROWS: usize = rows::<HALVES>();
    pub const N: usize = columns::<HALVES>(L::Reals::LEN);

    #[inline(always)]
    pub fn new(simd: S, inputs: &'a Inputs<'a, A>) -> Self {
        let (edges, only_pair) = (inputs.model.edges.map(A::place), A::coefficients(&inputs.model.pairs[0]));
        Sweep {
            simd,
            inputs,
            only_pair,
            edges,
            kinds: [0; 4],
            places: [[L::Places::splat(simd, Zeroable::zeroed()); 4]; 3],
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, row: &Row) {
        let (inputs, slot, block) = (self.inputs, row.slot as usize, row.slot as usize / SLOTS);
        if TYPED {
            self.kinds =
                four(&inputs.blocks[block].tag, slot).map(|tag| tag.kind().min(inputs.model.kinds.len() - 1));
        }
        for axis in 0..3 {
            let shift = self.edges[axis] * row.shift[axis].into();
            let moved = four(&inputs.places[block].0[axis], slot).map(|place| place - shift);
            for at in 0..Self::ROWS {
                self.places[axis][at] = spread::<HALVES, _, _>(self.simd, moved, at);
            }
        }
    }

    #[inline(always)]
    pub fn coefficient(&self, which: usize, slot: u32, row: usize) -> L::Reals {
        if !TYPED {
            return L::Reals::splat(self.simd, self.only_pair[which]);
        }
        let (block, lane) = locate(slot, Self::N);
        let (first, atom) = (block * self.inputs.model.kinds.len(), row * 4 / Self::ROWS);
        let low = &self.inputs.coefficients[first + self.kinds[atom]].0[which];
        let high = &self.inputs.coefficients[first + self.kinds[atom + usize::from(HALVES)]].0[which];
        load::<HALVES, _, _>(self.simd, &low[lane..], &high[lane..])
    }

    /// Writes the separations from the j atoms, by axis and row.
    #[inline(always)]
    pub fn separate(&self, slot: u32, apart: &mut [[L::Reals; 4]; 3]) {
        let (block, lane) = locate(slot, Self::N);
        for (axis, theirs) in self.inputs.places[block].0.iter().enumerate() {
            let theirs: L::Places = load::<HALVES, _, _>(self.simd, &theirs[lane..], &theirs[lane..]);
            for row in 0..Self::ROWS {
                apart[axis][row] = L::reals(self.places[axis][row] - theirs);
            }
        }
    }

    /// A row's squared distances, and which of them are pairs that count and are within the cutoff.
    #[inline(always)]
    pub fn within(
        &self,
        slot: u32,
        pairs: Option<u64>,
        apart: &[[L::Reals; 4]; 3],
        row: usize,
    ) -> (L::Reals, Mask<L::Reals, S>) {
        let (x, y, z) = (apart[0][row], apart[1][row], apart[2][row]);
        let squared = z.mul_add_precise(z, y.mul_add_precise(y, x * x));
        let mut counts = squared.simd_lt(self.coefficient(0, slot, row));
        if let Some(pairs) = pairs {
            counts &= mask_of::<S, L::Reals>(self.simd, pairs, row);
        }
        (squared, counts)
    }
}

/// The totals of `AXES` quantities for the i atoms of a row, and the window that holds those of the j atoms.
pub struct Tally<'a, A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const AXES: usize> {
    /// By axis and row.
    totals: [[L::Counts; 4]; AXES],
    window: &'a mut [Rows<A::Count, AXES>],
    /// The blocks from the j atoms' own to their place in the window, and the place of the i atoms there.
    offset: usize,
    own: (usize, usize),
}

impl<'a, A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool, const AXES: usize>
    Tally<'a, A, S, L, HALVES, AXES>
{
    /// For a row with so many meetings, of `blocks` in all.
    #[inline(always)]
    pub fn new(
        simd: S,
        list: &List,
        row: &Row,
        [meetings, blocks]: [usize; 2],
        window: &'a mut [Rows<A::Count, AXES>],
    ) -> Self {
        let biases = L::Counts::splat(simd, (meetings as i32).into()) * L::Counts::splat(simd, L::BIAS);
        Tally {
            totals: [[L::Counts::splat(simd, Zeroable::zeroed()) - biases; 4]; AXES],
            offset: (row.shift[0] as usize * blocks).wrapping_sub(list.window.start),
            own: (row.slot as usize / SLOTS - list.window.start, row.slot as usize % SLOTS / 4),
            window,
        }
    }

    /// For each axis and row, adds the first of two [rounded](Lanes::rounded) amounts to the i atoms, and takes the second from
    /// the j atoms.
    #[inline(always)]
    pub fn add(&mut self, simd: S, slot: u32, amounts: impl Fn(usize, usize) -> [L::Counts; 2]) {
        let (block, lane) = locate(slot, columns::<HALVES>(L::Counts::LEN));
        let theirs = &mut self.window[self.offset.wrapping_add(block)].0;
        for axis in 0..AXES {
            let mut taken = L::Counts::splat(simd, Zeroable::zeroed());
            for row in 0..rows::<HALVES>() {
                let [own, other] = amounts(axis, row);
                self.totals[axis][row] += own;
                taken += other - L::Counts::splat(simd, L::BIAS);
            }
            subtract::<HALVES, _, _>(&mut theirs[axis][lane..], taken);
        }
    }

    /// Adds the i atoms' totals to the window, and returns them.
    #[inline(always)]
    pub fn close(self) -> [[A::Count; 4]; AXES] {
        let mut all = [[Zeroable::zeroed(); 4]; AXES];
        for (axis, own) in self.window[self.own.0].0.iter_mut().enumerate() {
            all[axis] = totals::<HALVES, _, _>(self.totals[axis]);
            let own = own.as_chunks_mut::<4>().0[self.own.1].iter_mut();
            own.zip(all[axis]).for_each(|(own, more)| *own = A::wrapping_add(*own, more));
        }
        all
    }
}

impl<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool> Tally<'_, A, S, L, HALVES, 3> {
    /// Applies forces, from their sizes over distance and their separations.
    #[inline(always)]
    pub fn push(&mut self, simd: S, slot: u32, scales: &[L::Reals; 4], apart: &[[L::Reals; 4]; 3]) {
        self.add(
            simd,
            slot,
            #[inline(always)]
            |axis, row| [L::rounded(scales[row], apart[axis][row]); 2],
        );
    }

    #[inline(always)]
    pub fn close_forces(self, model: &Model, row: &Row, crossings: &mut Crossings) {
        let totals = self.close();
        if model.has_barostat && row.shift != [0; 3] {
            for axis in 0..3 {
                let force = totals[axis].into_iter().fold(0i64, |sum, total| sum.wrapping_add(total.into()));
                crossings[axis] += i128::from(row.shift[axis]) * i128::from(force);
            }
        }
    }
}
