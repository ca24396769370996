//! Sorts atoms into columns along z, so that consecutive slots make compact clusters.

use std::ops::Range;

use bytemuck::Zeroable;
use truesum_simd::vectorized;

use super::Workers;
use super::block::{Block, SLOTS, Triples};
use crate::arithmetic::{Arithmetic, Mixed};
use crate::atom::{Atom, Tag, wrap};
use crate::model::Model;

/// Marks a slot that only repeats the last atom's place.
const FILLER: u64 = 1 << 31;

pub struct Columns {
    /// How many there are along x and y. They are numbered y first.
    pub counts: [usize; 2],
    /// The slots of a column are a multiple of this many.
    pub cluster: usize,
    atoms: usize,
    /// Each one's first slot, and then the end of the last.
    pub starts: Vec<usize>,
    /// Each one's atoms.
    pub filled: Vec<usize>,
    /// Each slot's coarse place at the last sort.
    pub anchors: Vec<Triples<i32>>,
    /// Each old slot's column, above its coarse z; then each new slot's z, above its old slot.
    keys: Vec<[u64; SLOTS]>,
    order: Vec<u64>,
    spare: Vec<Block>,
}

impl Columns {
    pub fn new(atoms: usize, cluster: usize) -> Columns {
        let (counts, starts, filled, anchors, keys, order, spare) = Default::default();
        Columns { counts, cluster, atoms, starts, filled, anchors, keys, order, spare }
    }

    fn counts_for(&self, model: &Model) -> [usize; 2] {
        // Four atoms should fill a cube. A droplet is denser than its box, so a liquid's width is the most; but
        // there are never so many columns that their fillers outnumber the atoms by far.
        let [x, y, z] = model.edges;
        let cubic = (4.0 * x * y * z / self.atoms as f64).cbrt().min(1.8 * model.sigmas[1]);
        let most = (self.atoms / (2 * self.cluster)).max(1);
        let width = cubic.max((x * y / most as f64).sqrt());
        [x, y].map(|edge| ((edge / width).round() as usize).clamp(1, most))
    }

    pub fn len(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Consecutive columns with about equal numbers of slots.
    pub fn shares(&self, parts: usize) -> Vec<Range<usize>> {
        let slots = self.starts[self.len()];
        let first =
            |part: usize| self.starts[..self.len()].partition_point(|&start| start * parts < slots * part);
        (0..parts).map(|part| first(part)..first(part + 1)).collect()
    }

    /// Wraps the atoms into the box, and puts them in their new slots.
    pub fn sort(&mut self, blocks: &mut Vec<Block>, model: &Model, workers: &Workers) {
        self.counts = self.counts_for(model);
        self.find_columns(blocks, model, workers);
        self.deal();
        self.sort_columns(workers);

        let (len, level) = (self.order.len() / SLOTS, workers.level);
        self.spare.resize(len, Block::zeroed());
        self.anchors.resize(len, Triples::default());
        let (share, old) = (workers.share(len), &blocks[..]);
        let shares = self
            .spare
            .chunks_mut(share)
            .zip(self.anchors.chunks_mut(share))
            .zip(self.order.chunks(share * SLOTS));
        workers.threads.map(shares, |((new, anchors), order)| {
            vectorized!(level, {
                for ((block, anchor), order) in new.iter_mut().zip(anchors).zip(order.as_chunks::<SLOTS>().0)
                {
                    for (lane, key) in order.iter().enumerate() {
                        let slot = (key % FILLER) as usize;
                        let (atom, kick) =
                            (old[slot / SLOTS].get(slot % SLOTS), old[slot / SLOTS].kick[slot % SLOTS]);
                        match key & FILLER {
                            0 => block.set(lane, atom, kick),
                            _ => block.set(lane, Atom { velocity: [0.0; 3], tag: Tag::EMPTY, ..atom }, 0.0),
                        }
                    }
                    (0..3).for_each(|axis| anchor.0[axis] = block.place[axis].map(Mixed::place));
                }
            })
        });
        std::mem::swap(blocks, &mut self.spare);
    }

    fn find_columns(&mut self, blocks: &mut [Block], model: &Model, workers: &Workers) {
        self.keys.resize(blocks.len(), [0; SLOTS]);
        let (share, [along_x, along_y], none) = (workers.share(blocks.len()), self.counts, self.len());
        let densities = [0, 1].map(|axis| self.counts[axis] as f64 / model.edges[axis]);
        workers.threads.map(blocks.chunks_mut(share).zip(self.keys.chunks_mut(share)), |(blocks, keys)| {
            vectorized!(workers.level, {
                for (block, keys) in blocks.iter_mut().zip(keys) {
                    for axis in 0..3 {
                        let slots = block.place[axis].iter_mut().zip(&mut block.image[axis]);
                        slots.for_each(|(place, image)| wrap(place, image, model.edges[axis]));
                    }
                    for (lane, key) in keys.iter_mut().enumerate() {
                        let [x, y] =
                            [0, 1].map(|axis| (block.place[axis][lane] * densities[axis]) as i32 as usize);
                        let column = x.min(along_x - 1) * along_y + y.min(along_y - 1);
                        let column = if block.tag[lane] == Tag::EMPTY { none } else { column };
                        *key = (column as u64) << 32 | Mixed::place(block.place[2][lane]) as u64;
                    }
                }
            })
        });
    }

    /// Gives each column its slots, and its atoms in their old order.
    fn deal(&mut self) {
        let (keys, len) = (self.keys.as_flattened(), self.len());
        self.filled.clear();
        self.filled.resize(len + 1, 0);
        keys.iter().for_each(|key| self.filled[(key >> 32) as usize] += 1);
        self.starts.clear();
        self.starts.push(0);
        (0..len).for_each(|column| {
            self.starts.push(self.starts[column] + self.filled[column].next_multiple_of(self.cluster))
        });
        self.order.clear();
        self.order.resize(self.starts[len].next_multiple_of(SLOTS), FILLER);
        let mut next = self.starts.clone();
        for (slot, key) in (0..).zip(keys).filter(|(_, key)| (*key >> 32) as usize != len) {
            let next = &mut next[(key >> 32) as usize];
            self.order[*next] = key << 32 | slot;
            *next += 1;
        }
    }

    fn sort_columns(&mut self, workers: &Workers) {
        let (shares, mut rest) = (self.shares(workers.parts), &mut self.order[..]);
        let pieces = shares.into_iter().map(|columns| {
            let slots = self.starts[columns.end] - self.starts[columns.start];
            (columns, rest.split_off_mut(..slots).unwrap_or_default())
        });
        workers.threads.map(pieces, |(columns, mut order)| {
            for column in columns.filter(|&column| self.filled[column] > 0) {
                let slots =
                    order.split_off_mut(..self.starts[column + 1] - self.starts[column]).unwrap_or_default();
                let (atoms, fillers) = slots.split_at_mut(self.filled[column]);
                atoms.sort_unstable();
                fillers.fill(atoms[atoms.len() - 1] | FILLER);
            }
        });
    }
}
