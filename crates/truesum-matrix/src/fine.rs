//! The product of any factors, to about twice the precision of f64. The twin is `kernels/matrix/fine.cl` in `truesum-gpu`.
//!
//! An entry's high sum starts from an *offset*, 12 * 2^e, where the product of its lines' norms is below 2^(e + 1). It then stays
//! between 8 * 2^e and 16 * 2^e, so the difference of two high sums is exact. With that, a second fused multiply-add gives what the
//! first one lost, and those residuals are added to a low sum: four operations for each product, where a pair of f64 takes ten.
//!
//! Let u = 2^-53, and M be the greatest magnitude of the low sum. A residual is at most 2 M, so it and its addition lose at most
//! 3 u M between them, barring underflow. If the lines' least set bits make a unit q, every residual and low sum is a multiple of q, and
//! with M below 2^51 q nothing is lost at all. That decides ties, exact zeros and integers.
//!
//! Where even that cancels, as in the product of an orthogonal matrix of f64 with its transpose, the *deep* form puts a middle sum between
//! the two. Each product is split exactly in two. What the high sum loses of the first part, at most 2^(e - 50), goes to the middle sum,
//! and so does the second part, which is smaller. The middle sum has an offset of its own, so what it loses is known exactly too, and
//! that is the residual.

use truesum_cpu::ball::{Ball, HUGE, TINY, UNDERFLOW, two_product};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use crate::estimate::Fine;
use crate::factor::{Factor, chunks};
use crate::panels::{Panels, SLAB, is_wide};

/// The depth that shares an offset.
const DEPTH: usize = 256;

/// Of the finite elements of eight lines: about their norm or more, and at most their least set bit.
#[derive(Clone, Copy, Default)]
struct Survey {
    norm: Word,
    least: Word,
}

#[inline(always)]
fn survey<S: Simd>(simd: S, panel: &[Word]) -> Survey {
    let infinity = splat(simd, f64::INFINITY);
    let (mut squares, mut peak, mut least) = (splat(simd, 0.0), splat(simd, 0.0), infinity);
    for word in panel {
        let x = only(word.load(simd).is_finite(), word.load(simd).abs());
        // Clearing a bit of the exponent, in a power of two, takes away no more than the element.
        let lowest = x - f64x8::from_bits(x.to_bits() & (x.to_bits() - 1));
        (squares, peak, least) =
            (x.mul_add(x, squares), peak.max(x), least.min(x.simd_eq(0.0).select(infinity, lowest)));
    }
    // The squares may overflow or underflow, and the peak cannot.
    let norm = (squares.sqrt() + two_to(-500)).min(peak * (panel.len() as f64).sqrt());
    Survey { norm: Word(norm.to_array()), least: Word(least.to_array()) }
}

pub fn estimate(level: Level, factors: &[Factor<'_>; 2], panels: &mut [Panels; 2], is_deep: bool) -> Fine {
    vectorized!(level, simd => in_panels(simd, level, factors, panels, is_deep))
}

#[inline(always)]
fn in_panels<S: Simd>(
    simd: S,
    level: Level,
    [a, b]: &[Factor<'_>; 2],
    [rows, columns]: &mut [Panels; 2],
    is_deep: bool,
) -> Fine {
    let (octets, together) =
        (b.lines.div_ceil(LANES), if is_wide::<S>() { 4 } else { 2 } >> u32::from(is_deep));
    let mut fine = Fine::zeros(a.lines.next_multiple_of(together), octets);
    let (mut of_rows, mut of_columns) = ([Survey::default(); SLAB / LANES], vec![Survey::default(); octets]);
    for depth in chunks(a.depth, DEPTH) {
        columns.pack(level, &b.some_depth(depth.clone()), LANES, octets);
        for slab in chunks(a.lines, SLAB) {
            rows.pack(
                level,
                &a.some_lines(slab.clone()).some_depth(depth.clone()),
                LANES,
                slab.len().div_ceil(LANES),
            );
            for (panel, found) in of_rows.iter_mut().enumerate().take(rows.count) {
                *found = survey(simd, rows.panel(panel));
            }
            for (octet, found) in of_columns.iter_mut().enumerate() {
                if slab.start == 0 {
                    *found = survey(simd, columns.panel(octet));
                }
                for row in (0..slab.len()).step_by(together) {
                    let sides =
                        [(rows.panel(row / LANES), &of_rows[row / LANES]), (columns.panel(octet), &*found)];
                    let row = slab.start + row;
                    match (const { is_wide::<S>() }, is_deep) {
                        (true, false) => add_tile::<S, 4, false>(simd, sides, row, octet, &mut fine),
                        (true, true) => add_tile::<S, 2, true>(simd, sides, row, octet, &mut fine),
                        (false, false) => add_tile::<S, 2, false>(simd, sides, row, octet, &mut fine),
                        (false, true) => add_tile::<S, 1, true>(simd, sides, row, octet, &mut fine),
                    }
                }
            }
        }
    }
    fine
}

#[inline(always)]
fn offset_for<S: Simd>(magnitudes: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits(magnitudes.max(TINY).min(HUGE).to_bits() & EXPONENT_BITS) * 12.0
}

/// Adds to a sum that is the greater, and returns exactly what that lost (Dekker).
#[inline(always)]
fn add_below<S: Simd>(sum: &mut f64x8<S>, x: f64x8<S>) -> f64x8<S> {
    let before = std::mem::replace(sum, *sum + x);
    x - (*sum - before)
}

/// The sums of eight entries, and the greatest magnitude that each low sum has had.
#[derive(Clone, Copy)]
struct Entries<S: Simd> {
    high: f64x8<S>,
    middle: f64x8<S>,
    low: f64x8<S>,
    peak: f64x8<S>,
}

impl<S: Simd> Entries<S> {
    #[inline(always)]
    fn open(norms: f64x8<S>, depth: f64) -> Self {
        let (high, zero) = (offset_for(norms), splat(norms.simd, 0.0));
        Entries { high, middle: offset_for(high * (depth * two_to(-52))), low: zero, peak: zero }
    }

    #[inline(always)]
    fn add<const IS_DEEP: bool>(&mut self, x: f64x8<S>, y: f64x8<S>) {
        if IS_DEEP {
            let (upper, lower) = two_product(x, y);
            let from_high = add_below(&mut self.middle, add_below(&mut self.high, upper));
            self.low += from_high + add_below(&mut self.middle, lower);
        } else {
            let high = x.mul_add_precise(y, self.high);
            self.low += x.mul_add_precise(y, self.high - high);
            self.high = high;
        }
        self.peak = self.peak.max(self.low.abs());
    }

    #[inline(always)]
    fn close(self, norms: f64x8<S>, unit: f64x8<S>, depth: f64) -> (f64x8<S>, Ball<S>) {
        let is_exact = unit.simd_ge(UNDERFLOW) & self.peak.simd_lt(unit * two_to(51));
        let error = only(!is_exact, self.peak * (3.0 * depth * two_to(-53)) + UNDERFLOW);
        let start = Entries::open(norms, depth);
        let rest = Ball { high: self.middle - start.middle, low: self.low, error }
            .or(self.high.is_finite(), Ball::zero(unit.simd));
        // Finite products cannot overflow below this, however many tiles are joined.
        let is_valid = norms.simd_lt(HUGE * two_to(-50));
        (only(is_valid, self.high - start.high), rest.where_valid(is_valid))
    }
}

#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize, const IS_DEEP: bool>(
    simd: S,
    [(rows, of_rows), (columns, of_columns)]: [(&[Word], &Survey); 2],
    row: usize,
    octet: usize,
    fine: &mut Fine,
) {
    let (lane, depth, norms) = (row % LANES / ROWS * ROWS, rows.len() as f64, of_columns.norm.load(simd));
    let mut tile = [Entries::open(norms, depth); ROWS];
    for (at, entries) in (lane..).zip(&mut tile) {
        *entries = Entries::open(norms * of_rows.norm.0[at], depth);
    }
    for (xs, y) in rows.iter().zip(columns) {
        for (at, entries) in (lane..).zip(&mut tile) {
            entries.add::<IS_DEEP>(splat(simd, xs.0[at]), y.load(simd));
        }
    }
    for (at, entries) in tile.into_iter().enumerate() {
        let unit = of_columns.least.load(simd) * of_rows.least.0[lane + at];
        fine.add(row + at, octet, entries.close(norms * of_rows.norm.0[lane + at], unit, depth));
    }
}
