//! Looks up a metal's functions for pairs that are packed into full vectors.

use bytemuck::Zeroable;

use super::block::SLOTS;
use super::lanes::*;
use crate::arithmetic::Arithmetic;
use crate::eam::arithmetic::Embedded;
use crate::eam::splines::Cubic;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Densities,
    Forces,
}

/// Columns with an entry for each pair. Past the last pair they hold earlier ones or zeros, which can be looked up too.
pub struct Packed<A: Arithmetic> {
    /// The squared distances, and with several types the first cubic of each function.
    inputs: [Vec<A::Real>; 4],
    /// Each function's cubic.
    knots: [Vec<A::Count>; 3],
    /// The densities that the i atom gets and gives. For forces, their parts of the force over distance for a unit of
    /// embedding slope, and then the pair term's. Until then, the first and last hold the part of a step and the distance.
    outputs: [Vec<A::Real>; 3],
}

impl<A: Arithmetic> Default for Packed<A> {
    fn default() -> Self {
        Packed { inputs: Default::default(), knots: Default::default(), outputs: Default::default() }
    }
}

/// The value and slope of each lane's cubic. Whole cubics are loaded and transposed, which is quicker than gathering.
#[inline(always)]
fn evaluate<A: Arithmetic, S: Simd, L: Lanes<A, S>>(
    cubics: &[Cubic<A::Real>],
    knots: &[A::Count],
    part: L::Reals,
) -> [L::Reals; 2] {
    let (mut loaded, each) = ([part; 4], L::Reals::LEN / 4);
    for (at, loaded) in loaded.iter_mut().enumerate() {
        // The low bits of a rounded number are the same with the bias.
        *loaded = L::of_cubics(part.token(), |nth| &cubics[knots[at * each + nth].into() as u32 as usize]);
    }
    let ((even_low, odd_low), (even_high, odd_high)) =
        (loaded[0].deinterleave(loaded[1]), loaded[2].deinterleave(loaded[3]));
    let ((constant, square), (linear, cube)) =
        (even_low.deinterleave(even_high), odd_low.deinterleave(odd_high));
    let inner = cube.mul_add_precise(part, square);
    let outer = inner.mul_add_precise(part, linear);
    [outer.mul_add_precise(part, constant), cube.mul_add_precise(part, inner).mul_add_precise(part, outer)]
}

impl<A: Arithmetic> Packed<A> {
    pub fn make_room(&mut self, pairs: usize) {
        let len = pairs + SLOTS;
        self.inputs
            .iter_mut()
            .chain(&mut self.outputs)
            .for_each(|column| column.resize(len, Zeroable::zeroed()));
        self.knots.iter_mut().for_each(|column| column.resize(len, Zeroable::zeroed()));
    }

    #[inline(always)]
    pub fn inputs(&mut self) -> [&mut [A::Real]; 4] {
        self.inputs.each_mut().map(|column| &mut column[..])
    }

    #[inline(always)]
    pub fn outputs(&self) -> [&[A::Real]; 3] {
        self.outputs.each_ref().map(|column| &column[..])
    }

    /// Works out the outputs of `len` pairs. The square roots come first, in a loop of their own, so that no load waits for one.
    #[inline(always)]
    pub fn look_up<S: Simd, L: Lanes<A, S>, const TYPED: bool>(
        &mut self,
        simd: S,
        embedded: &Embedded,
        only_pair: [A::Real; 4],
        len: usize,
        stage: Stage,
    ) {
        let (lanes, cubics) = (L::Reals::LEN, embedded.splines.cubics::<A>());
        let [per_unit, last, strength, _] = A::coefficients(&embedded.scales);
        let (one, limit) = (L::Reals::splat(simd, 1.0.into()), L::Reals::splat(simd, A::PAIR_LIMIT.into()));
        let (len, is_wanted) = (len.next_multiple_of(lanes), [true, TYPED, stage == Stage::Forces]);
        let inputs = self.inputs.each_ref().map(|column| &column[..len]);
        let knots = &mut self.knots.each_mut().map(|column| &mut column[..len]);
        let outputs = &mut self.outputs.each_mut().map(|column| &mut column[..len]);
        for at in 0..len / lanes {
            let these = at * lanes..(at + 1) * lanes;
            let distance = L::Reals::from_slice(simd, &inputs[0][these.clone()]).sqrt()
                * L::Reals::splat(simd, per_unit);
            let knot = distance.floor().min(L::Reals::splat(simd, last));
            (distance - knot).min(one).store_slice(&mut outputs[0][these.clone()]);
            distance.store_slice(&mut outputs[2][these.clone()]);
            for which in 0..3 {
                let first = match TYPED {
                    true => L::Reals::from_slice(simd, &inputs[1 + which][these.clone()]),
                    false => L::Reals::splat(simd, only_pair[1 + which]),
                };
                if is_wanted[which] {
                    L::rounded(first + knot, one).store_slice(&mut knots[which][these.clone()]);
                }
            }
        }
        for at in 0..len / lanes {
            let these = at * lanes..(at + 1) * lanes;
            let part = L::Reals::from_slice(simd, &outputs[0][these.clone()]);
            let inverse = one / L::Reals::from_slice(simd, &outputs[2][these.clone()]);
            let weight = inverse * L::Reals::splat(simd, strength);
            for which in 0..3 {
                if is_wanted[which] {
                    let [value, slope] = evaluate::<A, S, L>(cubics, &knots[which][these.clone()], part);
                    let output = match (stage, which) {
                        (Stage::Densities, _) => value.min(limit).max(-limit),
                        (Stage::Forces, 2) => (slope - value * inverse) * inverse * weight,
                        (Stage::Forces, _) => slope * weight,
                    };
                    output.store_slice(&mut outputs[which][these.clone()]);
                }
            }
        }
    }
}
