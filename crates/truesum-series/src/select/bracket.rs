//! Selects from a long series with no copy of it (Floyd and Rivest). A sample gives two keys that almost surely have a quantile between
//! them, and one pass counts the elements outside those and keeps the few inside.

use std::ops::Range;

use truesum_exact::{Fraction, Result};
use truesum_plan::{VALUES, locate};
use truesum_simd::{Threads, vectorized};

use super::keys::{Key, Series, key_of};

const TILE: usize = 2048;
const MOST_SAMPLED: usize = 1 << 15;
/// The standard deviations from a quantile's expected place in the sample to either end.
const MARGIN: f64 = 4.0;

#[derive(Clone)]
pub struct Bracket<K> {
    ends: [K; 2],
    /// How many keys are below the first end, how many are not above it, and how many are not above the second.
    counts: [usize; 3],
    inside: Vec<K>,
}

impl<K: Key> Bracket<K> {
    /// The key at an index of the sorted series, unless the sample misled.
    pub fn key_at(&mut self, index: usize) -> Option<K> {
        let [below, through_first, through_second] = self.counts;
        match index.checked_sub(through_first) {
            None => (index >= below).then_some(self.ends[0]),
            Some(index) if index < self.inside.len() => Some(*self.inside.select_nth_unstable(index).1),
            Some(_) => (index < through_second).then_some(self.ends[1]),
        }
    }

    #[inline(always)]
    fn take(&mut self, keys: &[K], kept: &mut [K; TILE]) {
        let ([first, second], mut counts, mut len) = (self.ends, [0u32; 4], 0);
        for &key in keys {
            counts[0] += u32::from(key < first);
            counts[1] += u32::from(key <= first);
            counts[2] += u32::from(key <= second);
            counts[3] += u32::from(key < second);
        }
        self.counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count as usize);
        if counts[3] > counts[1] {
            let least = first.into().wrapping_add(1);
            let span = second.into().wrapping_sub(least) as u64;
            for &key in keys {
                kept[len % TILE] = key;
                len += usize::from((key.into().wrapping_sub(least) as u64) < span);
            }
            self.inside.extend_from_slice(&kept[..len]);
        }
    }
}

/// One element from each of some equal stretches, without any NaNs. Their places vary, so that a period in the data does not mislead.
fn sample<K: Key>(series: &Series<'_>) -> Vec<K> {
    let (len, keying) = (series.len(), series.rule.keying());
    let stretch = len / ((len as f64).cbrt().powi(2) as usize).min(MOST_SAMPLED);
    let key = |index: usize| {
        let within =
            (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).carrying_mul(stretch as u64, 0).1 as usize;
        // SAFETY: the position is one of the series'.
        key_of(
            K::cut(unsafe {
                series.values.bits(series.start + locate(series.dims, index * stretch + within)[VALUES])
            } as i64),
            keying,
        )
    };
    let mut keys = Vec::from_iter((0..len / stretch).map(key));
    keys.retain(|&key| key != K::MAX || !series.rule.input.is_float());
    keys
}

/// A bracket for each fraction, and the number of NaNs.
pub fn brackets<K: Key>(
    series: &Series<'_>,
    fractions: &[Fraction],
    threads: &Threads,
) -> Result<(Vec<Bracket<K>>, usize)> {
    let mut sample = sample::<K>(series);
    let around = |fraction: &Fraction| {
        let (q, len) = (fraction.q / fraction.whole, sample.len() as f64);
        let reach = MARGIN * (len * q * (1.0 - q)).sqrt() + MARGIN;
        let ends = [(q * len - reach, K::MIN), (q * len + reach, K::MAX)].map(|(index, beyond)| {
            if (0.0..len).contains(&index) { *sample.select_nth_unstable(index as usize).1 } else { beyond }
        });
        Bracket { ends, counts: [0; 3], inside: Vec::new() }
    };
    let empty = Vec::from_iter(fractions.iter().map(around));
    let sift = |positions: Range<usize>| {
        let (mut brackets, mut nans, [mut keys, mut kept]) = (empty.clone(), 0, [[K::MIN; TILE]; 2]);
        for first in positions.clone().step_by(TILE) {
            threads.check_interrupt()?;
            let keys = &mut keys[..TILE.min(positions.end - first)];
            nans += series.load(first, keys);
            vectorized!(
                series.level,
                for bracket in &mut brackets {
                    bracket.take(keys, &mut kept);
                }
            );
        }
        Ok((brackets, nans))
    };
    let (len, share) = (series.len(), series.len().div_ceil(threads.parts(1, 4 * series.len())));
    threads.fold(
        0..len.div_ceil(share),
        &|part| sift(part * share..len.min((part + 1) * share)),
        &|mut head, tail| {
            for (bracket, other) in head.0.iter_mut().zip(tail.0) {
                bracket.counts.iter_mut().zip(other.counts).for_each(|(total, count)| *total += count);
                bracket.inside.extend(other.inside);
            }
            Ok((head.0, head.1 + tail.1))
        },
    )
}
