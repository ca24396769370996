//! Copies elements as the keys that `max` uses, in integers of their own size.

use std::ops::{BitAnd, BitXor, Range, Shr};

use truesum_exact::{Keying, Rule};
use truesum_plan::copy::Side;
use truesum_plan::{Dim, Operand, VALUES, runs};
use truesum_simd::{Level, vectorized};

use crate::copy::copy;

pub trait Key:
    bytemuck::Pod
    + Ord
    + Send
    + Sync
    + Into<i64>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Shr<usize, Output = Self>
{
    const MIN: Self;
    /// Every NaN's key.
    const MAX: Self;

    fn cut(wide: i64) -> Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn cut(wide: i64) -> Self {
                wide as $type
            }
        }
    )*};
}

keys!(i8, i16, i32, i64);

#[inline(always)]
pub fn key_of<K: Key>(bits: K, keying: Keying) -> K {
    let [magnitude, infinity, flip] = [keying.magnitude, keying.infinity, keying.flip].map(K::cut);
    if bits & magnitude > infinity {
        K::MAX
    } else {
        bits ^ (bits >> (8 * size_of::<K>() - 1) & magnitude) ^ flip
    }
}

/// One series: elements at the positions of some axes.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    pub rule: &'a Rule,
    pub level: Level,
    pub values: Operand<'a>,
    pub start: isize,
    pub dims: &'a [Dim],
}

impl Series<'_> {
    pub fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product()
    }

    /// Copies some positions' bits, for this series and those that follow it `across`. `steps` are the elements from one position to
    /// the next in the copy, and from one series to the next.
    pub fn copy<K: Key>(&self, positions: Range<usize>, across: Dim, steps: [usize; 2], to: &mut [K]) {
        let size = size_of::<K>();
        assert!(size == self.values.dtype.size() && positions.end <= self.len());
        assert!((positions.len() - 1) * steps[0] + (across.len - 1) * steps[1] < to.len());
        let series = Side { len: across.len, from: across.step[VALUES], to: (steps[1] * size) as isize };
        for run in runs(self.dims, positions.clone()) {
            let along = Side { len: run.dim.len, from: run.dim.step[VALUES], to: (steps[0] * size) as isize };
            let sides = if steps[0] == 1 { [series, along] } else { [along, series] };
            let (from, to) = (
                self.values.memory.host(self.start + run.at[VALUES]),
                &mut to[(run.first - positions.start) * steps[0]..],
            );
            // SAFETY: these are elements of the series, and the room was just checked.
            unsafe { copy(size, self.values.swapped, from, to.as_mut_ptr().cast(), sides) };
        }
    }

    /// Turns bits into keys, and returns how many are NaN's.
    pub fn make_keys<K: Key>(&self, keys: &mut [K]) -> usize {
        let (keying, mut nans) = (self.rule.keying(), 0);
        vectorized!(
            self.level,
            for some in keys.chunks_mut(1 << 30) {
                let mut greatest = 0u32;
                for key in some {
                    *key = key_of(*key, keying);
                    greatest += u32::from(*key == K::MAX);
                }
                nans += greatest as usize;
            }
        );
        if self.rule.input.is_float() { nans } else { 0 }
    }

    /// Fills `to` with the keys from a position on, and returns how many are NaN's.
    pub fn load<K: Key>(&self, first: usize, to: &mut [K]) -> usize {
        self.copy(first..first + to.len(), Dim::ONCE, [1, 0], to);
        self.make_keys(to)
    }
}
