//! Places agents at random. The twin is `place_of` in `kernels/ensemble.cl`.

use bytemuck::{Pod, Zeroable};
use truesum_math::random::{normals, philox, uniform};

use crate::Agents;

/// How the colonies or the deposits of one world are made.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scatter {
    /// Of each.
    pub carbon: u64,
    pub count: u32,
    /// Zero for uniform places.
    pub clusters: u32,
    pub spread: f32,
    pub width: f32,
}

impl Scatter {
    /// Philox's counter is the agent, the world's two words, and `kind`: 0 for colonies and 1 for deposits,
    /// and two more for the centres of their clusters.
    #[inline(always)]
    pub fn agents(&self, seed: u64, world: u64, kind: u32) -> Agents {
        let draw =
            |index: u32, stream: u32| philox(seed, [index, world as u32, (world >> 32) as u32, stream]);
        let anywhere = |words: [u32; 4]| [uniform(words[0]) * self.width, uniform(words[1]) * self.width];
        let mut places = vec![[0.0; 2]; self.count as usize];
        if self.clusters == 0 || self.width == 0.0 {
            for (index, place) in places.iter_mut().enumerate() {
                *place = anywhere(draw(index as u32, kind));
            }
        } else {
            for (index, place) in places.iter_mut().enumerate() {
                let words = draw(index as u32, kind);
                let centre =
                    anywhere(draw(((u64::from(words[2]) * u64::from(self.clusters)) >> 32) as u32, kind + 2));
                let offset = normals(words[0], words[1]);
                *place = [0, 1].map(|axis| self.wrapped(offset[axis].mul_add(self.spread, centre[axis])));
            }
        }
        Agents {
            places,
            carbon: vec![self.carbon; self.count as usize],
            total: self.carbon * u64::from(self.count),
            extent: self.width,
            rounding: 0.0,
        }
    }

    /// A cluster that passes one edge comes in at the other, so that edges are no emptier than the middle.
    #[inline(always)]
    fn wrapped(&self, coordinate: f32) -> f32 {
        let inside = (coordinate / self.width).floor().mul_add(-self.width, coordinate);
        if inside > 0.0 { inside.min(self.width) } else { 0.0 }
    }
}
