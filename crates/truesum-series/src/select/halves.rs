//! A window's keys in two heaps, whose tops are its middle. The twin is `series/rolling_median.cl` in `truesum-gpu`.

use truesum_exact::Rank;

/// The most elements in a window.
pub const MOST_SLOTS: usize = (1 << 31) - 1;
const ABSENT: u32 = u32::MAX;

/// Each key has a slot, which a later key takes over.
#[derive(Default)]
pub struct Halves {
    /// The lower half, and the complements of the upper half, each with the greatest on top. The lower has any odd one.
    heaps: [Vec<(i64, u32)>; 2],
    /// Each slot's index in its heap, doubled, plus that heap's number.
    places: Vec<u32>,
}

impl Halves {
    pub fn clear(&mut self) {
        self.heaps.iter_mut().for_each(Vec::clear);
        self.places.clear();
    }

    pub fn count(&self) -> usize {
        self.heaps[0].len() + self.heaps[1].len()
    }

    /// The median's rank and its neighbours, unless there are no keys.
    #[inline]
    pub fn middle(&self) -> Option<(Rank, [i64; 2])> {
        let (lower, rank) = (self.heaps[0].first()?.0, Rank::middle(self.count()));
        Some((rank, [lower, if rank.is_between() { !self.heaps[1][0].0 } else { lower }]))
    }

    /// Fills a gap in a heap with a node, which then rises or sinks to its place.
    #[inline]
    fn sift(&mut self, side: usize, mut index: usize, node: (i64, u32)) {
        let (heap, places) = (&mut self.heaps[side][..], &mut self.places[..]);
        let mut put = |heap: &mut [(i64, u32)], index: usize, node: (i64, u32)| {
            (heap[index], places[node.1 as usize]) = (node, (2 * index + side) as u32);
        };
        while index > 0 && heap[(index - 1) / 2].0 < node.0 {
            put(heap, index, heap[(index - 1) / 2]);
            index = (index - 1) / 2;
        }
        while 2 * index + 1 < heap.len() {
            let (left, right) = (2 * index + 1, (2 * index + 2).min(heap.len() - 1));
            let child = left + usize::from(heap[right].0 > heap[left].0);
            if heap[child].0 <= node.0 {
                break;
            }
            put(heap, index, heap[child]);
            index = child;
        }
        put(heap, index, node);
    }

    fn take_out(&mut self, side: usize, index: usize) -> (i64, u32) {
        let node = self.heaps[side].swap_remove(index);
        if let Some(&moved) = self.heaps[side].get(index) {
            self.sift(side, index, moved);
        }
        node
    }

    fn put_in(&mut self, side: usize, node: (i64, u32)) {
        self.heaps[side].push(node);
        self.sift(side, self.heaps[side].len() - 1, node);
    }

    /// Puts a key, or none, in the place of whatever a slot had.
    #[inline]
    pub fn replace(&mut self, slot: usize, key: Option<i64>) {
        if slot >= self.places.len() {
            self.places.resize(slot + 1, ABSENT);
        }
        let place = std::mem::replace(&mut self.places[slot], ABSENT);
        let (side, index) = (place as usize % 2, place as usize / 2);
        match key {
            Some(key) if place != ABSENT => self.sift(side, index, (key ^ -(side as i64), slot as u32)),
            Some(key) => {
                let side = self.count() % 2;
                self.put_in(side, (key ^ -(side as i64), slot as u32));
            }
            None if place != ABSENT => {
                self.take_out(side, index);
                if self.heaps[0].len() != self.count().div_ceil(2) {
                    let (key, slot) = self.take_out(1 - side, 0);
                    self.put_in(side, (!key, slot));
                }
            }
            None => {}
        }
        // A new key in the wrong half has risen to its top.
        if let (Some(&lower), Some(&upper)) = (self.heaps[0].first(), self.heaps[1].first())
            && lower.0 > !upper.0
        {
            self.sift(0, 0, (!upper.0, upper.1));
            self.sift(1, 0, (!lower.0, lower.1));
        }
    }
}
