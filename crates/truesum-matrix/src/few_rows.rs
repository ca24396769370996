//! The plain f64 product of a few rows. Packing the second factor would take longer than multiplying it, so it is read in place.

use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use crate::estimate::Rough;
use crate::factor::{Factor, Runs, Scratch, chunks};
use crate::panels::{Panels, squares_of};

pub const FEW_ROWS: usize = LANES;

/// The runs of the second factor that are read side by side.
const RUNS: usize = 4;
/// The depth that is summed before it joins the block's sums, across the lines and along them.
const DEPTH_ACROSS: usize = 512;
const DEPTH_ALONG: usize = 2048;
/// Along the depth, prefetches are for the pair of runs that is about so many elements on, or for the next pair if runs are longer.
const AHEAD: usize = 1024;

#[inline(never)]
pub fn estimate(level: Level, [a, b]: &[Factor<'_>; 2], rows: &mut Panels) -> Rough {
    let mut rough = Rough::zeros(a.lines, b.lines.div_ceil(LANES));
    if b.is_along_depth {
        vectorized!(level, simd => along(simd, level, a, b, &mut rough));
    } else {
        vectorized!(level, simd => across(simd, level, a, b, rows, &mut rough));
    }
    rough
}

/// Each lane is a column.
#[inline(always)]
fn across<S: Simd>(
    simd: S,
    level: Level,
    a: &Factor<'_>,
    b: &Factor<'_>,
    rows: &mut Panels,
    rough: &mut Rough,
) {
    let (mut partials, mut scratch) = (rough.sums.clone(), Scratch::default());
    for depth in chunks(a.depth, DEPTH_ACROSS) {
        let b = b.some_depth(depth.clone());
        rows.pack(level, &a.some_depth(depth), LANES, 1);
        let squares = squares_of(simd, rows.panel(0)).to_array();
        rough.rows.iter_mut().zip(squares).for_each(|(sum, more)| *sum += more);
        for depth in chunks(b.depth, RUNS) {
            let (part, mut xs) = (b.some_depth(depth.clone()), [Word::default(); RUNS]);
            xs[..depth.len()].copy_from_slice(&rows.panel(0)[depth]);
            let runs = part.runs::<f32>(level, &mut scratch);
            let (whole, mut ys) =
                (if runs.count == RUNS { runs.len / LANES } else { 0 }, [splat(simd, 0.0); RUNS]);
            for (octet, squares) in rough.columns.iter_mut().enumerate() {
                if octet < whole {
                    for (run, y) in ys.iter_mut().enumerate() {
                        runs.prefetch(run + RUNS, octet * LANES);
                        // SAFETY: these runs have so many whole octets.
                        *y = unsafe { runs.octet(simd, run, octet * LANES) };
                    }
                } else {
                    for (run, y) in ys.iter_mut().enumerate() {
                        *y = runs.padded(simd, run, octet * LANES);
                    }
                }
                let [p, q, r, s] = ys;
                *squares = Word(
                    p.mul_add(p, q.mul_add(q, r.mul_add(r, s.mul_add(s, squares.load(simd))))).to_array(),
                );
                for row in 0..a.lines.min(LANES) {
                    let more = p.mul_add(
                        xs[0].0[row],
                        q.mul_add(xs[1].0[row], r.mul_add(xs[2].0[row], s * xs[3].0[row])),
                    );
                    let sum = &mut partials[octet * a.lines + row];
                    *sum = Word((sum.load(simd) + more).to_array());
                }
            }
        }
        for (octet, partials) in partials.chunks_exact_mut(a.lines).enumerate() {
            for (row, partial) in partials.iter_mut().enumerate() {
                let sum = &mut rough.sums[row * rough.octets + octet];
                *sum = Word((sum.load(simd) + std::mem::take(partial).load(simd)).to_array());
            }
        }
    }
    rough.chain = RUNS + a.depth.min(DEPTH_ACROSS) / RUNS + a.depth / DEPTH_ACROSS;
}

#[inline(always)]
fn total<S: Simd>(x: f64x8<S>) -> f64 {
    let (low, high) = x.split();
    let (low, high) = (low + high).split();
    (low + high)[0] + (low + high)[1]
}

/// Each lane has every eighth element of one column.
#[inline(always)]
fn along<S: Simd>(simd: S, level: Level, a: &Factor<'_>, b: &Factor<'_>, rough: &mut Rough) {
    let (mut a_scratch, mut b_scratch, mut a) = (Scratch::default(), Scratch::default(), *a);
    a.is_along_depth = true;
    let (sums, pitch): (&mut [f64], _) = (bytemuck::cast_slice_mut(&mut rough.sums), rough.octets * LANES);
    let (squares, mut rows): (&mut [f64], _) = (bytemuck::cast_slice_mut(&mut rough.columns), Vec::new());
    for depth in chunks(a.depth, DEPTH_ALONG) {
        let (part, steps) = (a.some_depth(depth.clone()), depth.len().div_ceil(LANES));
        let runs = part.runs::<f32>(level, &mut a_scratch);
        rows.resize(a.lines * steps, Word::default());
        for (row, words) in rows.chunks_exact_mut(steps).enumerate() {
            for (step, word) in words.iter_mut().enumerate() {
                let is_whole = step < runs.len / LANES;
                let octet =
                    if is_whole { runs.padded(simd, row, step * LANES) } else { runs.rest(simd, row) };
                *word = Word(octet.to_array());
            }
            rough.rows[row] += total(squares_of(simd, words));
        }
        let ahead = 2 * (AHEAD / 2).div_ceil(depth.len());
        for lines in chunks(b.lines, LANES) {
            let part = b.some_lines(lines.clone()).some_depth(depth.clone());
            let runs = part.runs::<f32>(level, &mut b_scratch);
            for run in (0..runs.count).step_by(2) {
                let column = lines.start + run;
                // The squares take the place of a row, and share a pass with the first.
                let [own, first] = dots::<S, true>(simd, runs, (run, ahead), [&rows[..steps]; 2]);
                add_pair(&mut squares[column..], own);
                add_pair(&mut sums[column..], first);
                for row in (1..a.lines).step_by(2) {
                    let next = (row + 1).min(a.lines - 1);
                    let [upper, lower] = dots::<S, false>(
                        simd,
                        runs,
                        (run, ahead),
                        [row, next].map(|row| &rows[row * steps..][..steps]),
                    );
                    add_pair(&mut sums[row * pitch + column..], upper);
                    if next > row {
                        add_pair(&mut sums[next * pitch + column..], lower);
                    }
                }
            }
        }
    }
    rough.chain = a.depth.min(DEPTH_ALONG) / LANES + 4 + a.depth / DEPTH_ALONG;
}

#[inline(always)]
fn add_pair(sums: &mut [f64], [first, second]: [f64; 2]) {
    (sums[0], sums[1]) = (sums[0] + first, sums[1] + second);
}

/// The products of two rows with a run and the next one. If `SQUARES`, the runs themselves stand for the first row, and
/// the pair that is `ahead` runs on is prefetched.
#[inline(always)]
fn dots<S: Simd, const SQUARES: bool>(
    simd: S,
    runs: Runs<'_, f32>,
    (run, ahead): (usize, usize),
    [upper, lower]: [&[Word]; 2],
) -> [[f64; 2]; 2] {
    let (mut sums, next, whole) =
        ([[splat(simd, 0.0); 2]; 2], (run + 1).min(runs.count - 1), runs.len / LANES);
    macro_rules! step {
        ($step:expr, $ys:expr) => {
            for (at, y) in $ys.into_iter().enumerate() {
                sums[0][at] = y.mul_add(if SQUARES { y } else { upper[$step].load(simd) }, sums[0][at]);
                sums[1][at] = y.mul_add(lower[$step].load(simd), sums[1][at]);
            }
        };
    }
    for step in 0..whole.min(upper.len()).min(lower.len()) {
        if SQUARES {
            runs.prefetch(run + ahead, step * LANES);
            runs.prefetch(next + ahead, step * LANES);
        }
        // SAFETY: both runs have so many whole octets.
        step!(step, unsafe { [runs.octet(simd, run, step * LANES), runs.octet(simd, next, step * LANES)] });
    }
    if whole < upper.len() {
        step!(whole, [runs.rest(simd, run), runs.rest(simd, next)]);
    }
    [[total(sums[0][0]), total(sums[0][1])], [total(sums[1][0]), total(sums[1][1])]]
}
