//! Sorts many short series at once, with a word of them side by side at each position.

use truesum_simd::fearless_simd::{i8x64, i16x32, i32x16};
use truesum_simd::lanes::*;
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
    macro_rules! in_order {
        ($vector:ident, $a:expr, $b:expr) => {{
            let (a, b): ($vector<_>, $vector<_>) = ($a.bitcast(), $b.bitcast());
            (a.min(b).bitcast(), a.max(b).bitcast())
        }};
    }
    vectorized!(level, simd => for &[first, second] in network {
        let (a, b) = (words[usize::from(first)].load(simd), words[usize::from(second)].load(simd));
        let (lesser, greater): (f64x8<_>, f64x8<_>) = match size_of::<K>() {
            1 => in_order!(i8x64, a, b),
            2 => in_order!(i16x32, a, b),
            4 => in_order!(i32x16, a, b),
            _ => in_order!(i64x8, a, b),
        };
        (words[usize::from(first)], words[usize::from(second)]) = (Word(lesser.to_array()), Word(greater.to_array()));
    })
}
