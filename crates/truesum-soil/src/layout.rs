//! Places agents at random. The twin is `place_of` in `kernels/ensemble.cl`.

use bytemuck::{Pod, Zeroable};
use truesum_math::random::{normals, philox, uniform};

use crate::Agents;

/// Philox's streams for the z of clustered colonies and deposits.
const DEPTH_STREAM: u32 = 8;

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
    /// Zero for a plane.
    pub depth: f32,
    pub padding: u32,
}

impl Scatter {
    /// Philox's counter is the agent, the layout's two words, and `kind`: 0 for colonies and 1 for deposits,
    /// and two more for the centres of their clusters. An agent has the same x and y at any depth.
    #[inline(always)]
    pub fn agents(&self, seed: u64, layout: u64, kind: u32) -> Agents {
        let draw =
            |index: u32, stream: u32| philox(seed, [index, layout as u32, (layout >> 32) as u32, stream]);
        let anywhere = |words: [u32; 4]| [uniform(words[0]) * self.width, uniform(words[1]) * self.width];
        let centre_of =
            |words: [u32; 4]| draw(((u64::from(words[2]) * u64::from(self.clusters)) >> 32) as u32, kind + 2);
        let mut places = vec![[0.0; 2]; self.count as usize];
        if self.clusters == 0 || self.width == 0.0 {
            for (index, place) in places.iter_mut().enumerate() {
                *place = anywhere(draw(index as u32, kind));
            }
        } else {
            for (index, place) in places.iter_mut().enumerate() {
                let words = draw(index as u32, kind);
                let centre = anywhere(centre_of(words));
                let offset = normals(words[0], words[1]);
                *place =
                    [0, 1].map(|axis| wrapped(offset[axis].mul_add(self.spread, centre[axis]), self.width));
            }
        }
        let mut depths = vec![0.0; if self.depth > 0.0 { self.count as usize } else { 0 }];
        if self.clusters == 0 {
            for (index, depth) in depths.iter_mut().enumerate() {
                *depth = uniform(draw(index as u32, kind)[3]) * self.depth;
            }
        } else {
            for (index, depth) in depths.iter_mut().enumerate() {
                let centre = uniform(centre_of(draw(index as u32, kind))[3]) * self.depth;
                let words = draw(index as u32, kind + DEPTH_STREAM);
                *depth = wrapped(normals(words[0], words[1])[0].mul_add(self.spread, centre), self.depth);
            }
        }
        Agents {
            places,
            depths,
            rates: Vec::new(),
            deepest: self.depth,
            carbon: vec![self.carbon; self.count as usize],
            total: self.carbon * u64::from(self.count),
            extent: self.width,
            rounding: 0.0,
        }
    }
}

/// A cluster that passes one edge comes in at the other, so that edges are no emptier than the middle.
#[inline(always)]
fn wrapped(coordinate: f32, side: f32) -> f32 {
    let inside = (coordinate / side).floor().mul_add(-side, coordinate);
    if inside > 0.0 { inside.min(side) } else { 0.0 }
}
