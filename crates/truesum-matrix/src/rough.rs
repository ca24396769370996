//! The product of narrow factors in plain f64, from packed panels.

use truesum_simd::lanes::*;
use truesum_simd::{InexactFlag, Level, vectorized};

use crate::estimate::Rough;
use crate::factor::{Factor, chunks};
use crate::few_rows::{self, FEW_ROWS};
use crate::panels::{Panels, SLAB, is_wide, squares_of};

/// The depth that is summed in registers. A shallower one tightens the bound, and goes more often through the block's sums.
const DEPTH: usize = 192;

pub fn estimate(level: Level, factors: &[Factor<'_>; 2], panels: &mut [Panels; 2]) -> Rough {
    let flag = InexactFlag::get();
    // SAFETY: the pointer comes back as it was. Every element is then found through it.
    let factors = flag.map_or(factors, |flag| unsafe { &*flag.clear(factors.as_ptr().cast()).cast() });
    let mut rough = match factors[0].lines {
        ..=FEW_ROWS => few_rows::estimate(level, factors, &mut panels[0]),
        _ => vectorized!(level, simd => in_panels_that_suit(simd, level, factors, panels)),
    };
    if flag.is_some_and(|flag| !flag.is_raised(&rough.sums[..])) {
        rough.chain = 0;
    }
    rough.close();
    rough
}

#[inline(always)]
fn in_panels_that_suit<S: Simd>(
    simd: S,
    level: Level,
    factors: &[Factor<'_>; 2],
    panels: &mut [Panels; 2],
) -> Rough {
    if const { is_wide::<S>() } {
        in_panels::<S, 8, 3>(simd, level, factors, panels)
    } else {
        in_panels::<S, 6, 1>(simd, level, factors, panels)
    }
}

#[inline(always)]
fn in_panels<S: Simd, const ROWS: usize, const OCTETS: usize>(
    simd: S,
    level: Level,
    [a, b]: &[Factor<'_>; 2],
    [rows, columns]: &mut [Panels; 2],
) -> Rough {
    let octets = b.lines.div_ceil(LANES).next_multiple_of(OCTETS);
    let mut rough = Rough::zeros(a.lines.next_multiple_of(ROWS), octets);
    for depth in chunks(a.depth, DEPTH) {
        columns.pack(level, &b.some_depth(depth.clone()), LANES, octets);
        for slab in chunks(a.lines, SLAB) {
            rows.pack(
                level,
                &a.some_lines(slab.clone()).some_depth(depth.clone()),
                ROWS,
                slab.len().div_ceil(ROWS),
            );
            for (panel, squares) in
                rough.rows[slab.start..].chunks_exact_mut(ROWS).enumerate().take(rows.count)
            {
                let more = squares_of(simd, rows.panel(panel)).to_array();
                squares.iter_mut().zip(more).for_each(|(square, more)| *square += more);
            }
            for octet in (0..octets).step_by(OCTETS) {
                let these: [_; OCTETS] = std::array::from_fn(|nth| columns.panel(octet + nth));
                for (panel, squares) in
                    these.iter().zip(&mut rough.columns[octet..]).filter(|_| slab.start == 0)
                {
                    *squares = Word((squares.load(simd) + squares_of(simd, panel)).to_array());
                }
                for panel in 0..rows.count {
                    let sums = &mut rough.sums[(slab.start + panel * ROWS) * octets + octet..];
                    add_tile::<S, ROWS, OCTETS>(simd, rows.panel(panel), these, sums, octets);
                }
            }
        }
    }
    Rough { chain: a.depth.min(DEPTH) + a.depth / DEPTH, ..rough }
}

/// The rows of `sums` are `pitch` apart.
#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize, const OCTETS: usize>(
    simd: S,
    rows: &[Word],
    columns: [&[Word]; OCTETS],
    sums: &mut [Word],
    pitch: usize,
) {
    let (mut tile, sums) = ([[splat(simd, 0.0); OCTETS]; ROWS], &mut sums[..(ROWS - 1) * pitch + OCTETS]);
    for at in 0..ROWS * OCTETS {
        prefetch(sums.as_ptr().wrapping_add(at / OCTETS * pitch + at % OCTETS).cast());
    }
    assert!(columns.iter().all(|panel| panel.len() == rows.len()));
    for (k, x) in rows.iter().enumerate() {
        for (row, sums) in tile.iter_mut().enumerate() {
            for (sum, panel) in sums.iter_mut().zip(columns) {
                // SAFETY: the lengths were just checked.
                *sum = unsafe { panel.get_unchecked(k) }.load(simd).mul_add(splat(simd, x.0[row]), *sum);
            }
        }
    }
    for (row, more) in tile.into_iter().enumerate() {
        for (octet, more) in more.into_iter().enumerate() {
            let sum = &mut sums[row * pitch + octet];
            *sum = Word((sum.load(simd) + more).to_array());
        }
    }
}
