//! Sorts many short series at once, with a word of them side by side at each position.

use truesum_simd::lanes::Word;
use truesum_simd::{Level, vectorized};

use super::keys::Key;

/// The pairs of positions that Batcher's merge exchange puts in order, one after another.
pub fn network(len: usize) -> Vec<[u16; 2]> {
    let (mut pairs, top) = (Vec::new(), len.next_power_of_two() / 2);
    for bit in std::iter::successors(Some(top), |bit| Some(bit / 2)).take_while(|&bit| bit > 0) {
        let (mut reach, mut wanted, mut distance) = (top, 0, bit);
        while distance > 0 {
            let firsts = (0..len.saturating_sub(distance)).filter(|first| first & bit == wanted);
            pairs.extend(firsts.map(|first| [first as u16, (first + distance) as u16]));
            (distance, reach, wanted) = (reach - bit, reach / 2, bit);
        }
    }
    pairs
}

pub fn sort<K: Key>(level: Level, network: &[[u16; 2]], words: &mut [Word]) {
    vectorized!(
        level,
        for pair in network {
            let [first, second] = pair.map(usize::from);
            let (mut lesser, mut greater) = ([words[first]], [words[second]]);
            let keys = bytemuck::cast_slice_mut::<_, K>(&mut lesser)
                .iter_mut()
                .zip(bytemuck::cast_slice_mut::<_, K>(&mut greater));
            for (a, b) in keys {
                (*a, *b) = ((*a).min(*b), (*a).max(*b));
            }
            (words[first], words[second]) = (lesser[0], greater[0]);
        }
    )
}
