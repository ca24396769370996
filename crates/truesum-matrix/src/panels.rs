//! Packs a factor for the kernels. A *panel* has a word for each depth, whose lanes are up to eight lines.

use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use crate::factor::{Factor, Runs, Scratch};

/// The rows that are packed at a time, which stay in the second-level cache.
pub const SLAB: usize = 96;

/// Whether a vector register holds an octet, so that there is room for 24 of them.
pub const fn is_wide<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN == LANES
}

#[derive(Default)]
pub struct Panels {
    words: Vec<Word>,
    pub count: usize,
    depth: usize,
    scratch: Scratch,
}

/// Lane j of vector i becomes lane i of vector j.
#[inline(always)]
fn transposed<S: Simd>(octets: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
    /// The compiler finds the shuffles.
    #[inline(always)]
    fn four<S: Simd>([a, b, c, d]: [f64x4<S>; 4]) -> [f64x4<S>; 4] {
        let simd = a.simd;
        let (ab_even, ab_odd) = (
            f64x4::load_array(simd, [a[0], b[0], a[2], b[2]]),
            f64x4::load_array(simd, [a[1], b[1], a[3], b[3]]),
        );
        let (cd_even, cd_odd) = (
            f64x4::load_array(simd, [c[0], d[0], c[2], d[2]]),
            f64x4::load_array(simd, [c[1], d[1], c[3], d[3]]),
        );
        let ((ab_0, ab_2), (ab_1, ab_3), (cd_0, cd_2), (cd_1, cd_3)) =
            (ab_even.split(), ab_odd.split(), cd_even.split(), cd_odd.split());
        [ab_0.combine(cd_0), ab_1.combine(cd_1), ab_2.combine(cd_2), ab_3.combine(cd_3)]
    }
    let [a, b, c, d, e, f, g, h] = octets;
    let (a, b, c, d, e, f, g, h) =
        (a.split(), b.split(), c.split(), d.split(), e.split(), f.split(), g.split(), h.split());
    let (upper, lower) = (
        [four([a.0, b.0, c.0, d.0]), four([a.1, b.1, c.1, d.1])],
        [four([e.0, f.0, g.0, h.0]), four([e.1, f.1, g.1, h.1])],
    );
    let mut all = octets;
    for at in 0..LANES {
        all[at] = upper[at / 4][at % 4].combine(lower[at / 4][at % 4]);
    }
    all
}

impl Panels {
    /// One more keeps panels out of each other's cache sets.
    #[inline(always)]
    fn pitch(&self) -> usize {
        self.depth.next_multiple_of(LANES) + 1
    }

    #[inline(always)]
    pub fn panel(&self, index: usize) -> &[Word] {
        &self.words[index * self.pitch()..][..self.depth]
    }

    /// Makes `count` panels, which begin `lines` apart. Lanes past the factor's last line are zeros.
    #[inline(never)]
    pub fn pack(&mut self, level: Level, factor: &Factor<'_>, lines: usize, count: usize) {
        (self.count, self.depth) = (count, factor.depth);
        let pitch = self.pitch();
        reserve(&mut self.words, count * pitch * size_of::<Word>());
        let (words, is_along_depth) = (&mut self.words[..count * pitch], factor.is_along_depth);
        if factor.fits_f32() {
            let runs = factor.runs::<f32>(level, &mut self.scratch);
            vectorized!(level, simd => pack(simd, runs, is_along_depth, lines, pitch, words));
        } else {
            let runs = factor.runs::<f64>(level, &mut self.scratch);
            vectorized!(level, simd => pack(simd, runs, is_along_depth, lines, pitch, words));
        }
        for (pivots, panel) in factor.pivots.chunks(lines).zip(words.chunks_exact_mut(pitch)) {
            let pivots: [f64; LANES] = std::array::from_fn(|lane| pivots.get(lane).copied().unwrap_or(0.0));
            panel
                .iter_mut()
                .for_each(|word| word.0 = std::array::from_fn(|lane| word.0[lane] - pivots[lane]));
        }
    }
}

#[inline(always)]
fn pack<S: Simd, T: Stored<S, f64x8<S>>>(
    simd: S,
    runs: Runs<'_, T>,
    is_along_depth: bool,
    lines: usize,
    pitch: usize,
    words: &mut [Word],
) {
    if !is_along_depth {
        for first in (0..runs.count).step_by(LANES) {
            for (index, panel) in words.chunks_exact_mut(pitch).enumerate() {
                for (run, word) in (first..).zip(&mut panel[first..][..LANES]) {
                    runs.prefetch(run + LANES, index * lines);
                    *word = Word(runs.padded(simd, run, index * lines).to_array());
                }
            }
        }
        return;
    }
    for (index, panel) in words.chunks_exact_mut(pitch).enumerate() {
        for (first, words) in (0..).step_by(LANES).zip(panel.chunks_exact_mut(LANES)) {
            let (mut octets, line) = ([splat(simd, 0.0); LANES], index * lines);
            if line + LANES <= runs.count && first + LANES <= runs.len {
                for (run, octet) in (line..).zip(&mut octets) {
                    runs.prefetch(run + LANES, first);
                    // SAFETY: that was just checked.
                    *octet = unsafe { runs.octet(simd, run, first) };
                }
            } else {
                for (run, octet) in (line..).zip(&mut octets) {
                    *octet = runs.padded(simd, run, first);
                }
            }
            for (word, octet) in words.iter_mut().zip(transposed(octets)) {
                *word = Word(octet.to_array());
            }
        }
    }
}

/// The sum of each line's squares.
#[inline(always)]
pub fn squares_of<S: Simd>(simd: S, panel: &[Word]) -> f64x8<S> {
    let (mut sums, (quads, rest)) = ([splat(simd, 0.0); 4], panel.as_chunks::<4>());
    for quad in quads {
        for (sum, word) in sums.iter_mut().zip(quad) {
            *sum = word.load(simd).mul_add(word.load(simd), *sum);
        }
    }
    for word in rest {
        sums[0] = word.load(simd).mul_add(word.load(simd), sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
