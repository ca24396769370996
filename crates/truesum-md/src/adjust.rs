//! What is done to all the atoms between two steps. The twins are in `kernels/adjust.cl`.

use bytemuck::{Pod, Zeroable};
use truesum_math::ROUNDER;

use crate::model::Model;

/// A change to every velocity.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Steering {
    /// What is kept of it, what a quantum of force adds, and what is added along each axis.
    pub keep: f64,
    pub push: f64,
    pub offsets: [f64; 3],
}

impl Steering {
    #[inline(always)]
    pub fn velocity(&self, axis: usize, velocity: f64, force: f64) -> f64 {
        force.mul_add(self.push, velocity.mul_add(self.keep, self.offsets[axis]))
    }
}

/// A change of the box, which carries the atoms along.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    from: [f64; 3],
    to: [f64; 3],
    factors: [f64; 3],
}

impl Stretch {
    /// There is none if the box stays as it is.
    pub fn between(old: &Model, new: &Model) -> Option<Stretch> {
        let (from, to) = (old.edges, new.edges);
        (from != to || old.grid != new.grid).then(|| Stretch {
            from,
            to,
            factors: [0, 1, 2].map(|axis| to[axis] / from[axis]),
        })
    }

    /// It does not matter whether the place has been wrapped.
    #[inline(always)]
    pub fn place(&self, axis: usize, place: f64) -> f64 {
        let turns = f64::from(i32::from(place >= self.from[axis]) - i32::from(place < 0.0));
        ((place - turns * self.from[axis]).mul_add(self.factors[axis], ROUNDER) - ROUNDER)
            + turns * self.to[axis]
    }

    /// The coarse place at which an atom was listed.
    #[inline(always)]
    pub fn anchor(&self, axis: usize, anchor: i32) -> i32 {
        f64::from(anchor).mul_add(self.factors[axis], ROUNDER).to_bits() as i32
    }

    /// How far an atom may now wander from its anchor. If that is negative, the lists are stale already.
    ///
    /// The anchors of a pair that is not listed were at least the cutoff and two leashes apart. That distance is now at least
    /// the least factor times as long, less what the anchors and the edge lost in rounding, which is under 3 sqrt(3) coarse units.
    pub fn leash(&self, leash: f64, old: &Model, new: &Model) -> f64 {
        let least = self.factors.into_iter().fold(f64::INFINITY, f64::min);
        let is_moderate = leash >= 0.0 && old.grid == new.grid && least > 0.9;
        if is_moderate { (least * (old.cutoff + 2.0 * leash) - new.cutoff) / 2.0 - 4.0 } else { -1.0 }
    }
}

/// What the square of an atom's wandering may not exceed.
pub fn squared_leash(leash: f64) -> f32 {
    leash as f32 * leash.abs() as f32
}
