//! An atom on the grid, and how it moves in a step. The twins are in `kernels/advance.cl`.

use bytemuck::{Pod, Zeroable};
use truesum_math::ROUNDER;
use truesum_math::random::{normals, philox};

use crate::arithmetic::{Arithmetic, Pair};
use crate::model::{Model, Motion};
use crate::{Particle, System};

const INDEX_BITS: u32 = 26;

/// An atom's type from 0, above its index in the order of ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tag(u32);

impl Tag {
    /// A slot that holds no atom.
    pub const EMPTY: Tag = Tag(u32::MAX);

    pub fn new(index: usize, kind: usize) -> Tag {
        Tag((kind as u32) << INDEX_BITS | index as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize % (1 << INDEX_BITS)
    }

    #[inline(always)]
    pub fn kind(self) -> usize {
        self.0 as usize >> INDEX_BITS
    }
}

/// Its twin is in `kernels/job.h`, and checkpoints hold its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Atom {
    pub place: [f64; 3],
    pub velocity: [f64; 3],
    pub image: [i32; 3],
    pub tag: Tag,
}

/// Brings a place that is less than an edge outside the box back into it.
#[inline(always)]
pub fn wrap(place: &mut f64, image: &mut i32, edge: f64) {
    let turns = i32::from(*place >= edge) - i32::from(*place < 0.0);
    (*place, *image) = (*place - f64::from(turns) * edge, image.wrapping_add(turns));
}

impl Atom {
    /// On a grid of this unit and these edges.
    pub fn all_of(system: &System, (grid, edges): (f64, [f64; 3])) -> Vec<Atom> {
        let on_grid = |(index, &Particle { kind, position, velocity, image, .. }): (usize, &Particle)| {
            let mut atom = Atom { place: [0.0; 3], velocity, image, tag: Tag::new(index, kind as usize - 1) };
            for (axis, edge) in system.edges().into_iter().enumerate() {
                let offset = position[axis] - system.bounds[0][axis];
                let within = offset.rem_euclid(edge);
                atom.image[axis] = image[axis].wrapping_add(((offset - within) / edge).round() as i32);
                atom.place[axis] = (within / grid).round_ties_even() + 0.0;
                wrap(&mut atom.place[axis], &mut atom.image[axis], edges[axis]);
            }
            atom
        };
        system.particles.iter().enumerate().map(on_grid).collect()
    }

    pub fn wrapped(mut self, model: &Model) -> Atom {
        (0..3).for_each(|axis| wrap(&mut self.place[axis], &mut self.image[axis], model.edges[axis]));
        self
    }

    /// From the nearest image of another atom to this one. Both are in the box.
    #[inline(always)]
    pub fn separation<A: Arithmetic>(&self, other: &Atom, model: &Model) -> [A::Place; 3] {
        [0, 1, 2].map(|axis| {
            let (apart, edge) = (self.place[axis] - other.place[axis], model.edges[axis]);
            let shift = if 2.0 * apart.abs() > edge { edge.copysign(apart) } else { 0.0 };
            A::place(self.place[axis] - shift) - A::place(other.place[axis])
        })
    }
}

/// What random numbers are for.
#[derive(Clone, Copy)]
pub enum Stream {
    Start,
    Bath,
    Rescaling,
    Barostat,
}

#[inline(always)]
pub fn random_words(seed: u64, stream: Stream, index: u32, step: u64) -> [u32; 4] {
    philox(seed, [index, step as u32, (step >> 32) as u32, stream as u32])
}

#[inline(always)]
pub fn three_normals(seed: u64, stream: Stream, index: u32, step: u64) -> [f32; 3] {
    let words = random_words(seed, stream, index, step);
    let ([x, y], [z, _]) = (normals(words[0], words[1]), normals(words[2], words[3]));
    [x, y, z]
}

impl Motion {
    /// A velocity after a step in the bath, given its noise times a normal number.
    #[inline(always)]
    pub fn bathed(&self, velocity: f64, push: f64) -> f64 {
        velocity.mul_add(self.friction, push)
    }

    /// The whole grid units that an atom covers with half a step at each velocity. It does not depend on the
    /// place, so it does not matter when that is wrapped.
    #[inline(always)]
    pub fn travel(&self, before: f64, after: f64) -> f64 {
        (before + after).mul_add(self.half_drift, ROUNDER) - ROUNDER
    }
}

impl Model {
    pub fn pair_of(&self, a: &Atom, b: &Atom) -> &Pair {
        self.pair(a.tag.kind(), b.tag.kind())
    }
}
