//! One step of relaxation: the definition. The twins are `kernels/relax.cl` and `relax.wgsl`.
//!
//! Each row is stored beside its opposite, the one as far from the other edge, and the two step together.
//! Where no term reaches further, they do so in place.

use truesum_math::random::{normals, philox};
use truesum_simd::fearless_simd::prelude::*;
use truesum_simd::fearless_simd::{f32x8, u32x8};
use truesum_simd::is_scalar;

use super::{FORGETTING, NOISE_STREAM, Stepping};
use crate::Model;
use crate::rows::{Lines, Slopes, WIDTH, load, per_cell, store};

/// This many vectors of up to 2^19 + 1 units each fit 32 bits.
const VECTORS_PER_SUM: usize = 4096;

/// For each lane of a vector, the sums of the cells and of the gains, in units.
pub type Sums = [[u64; WIDTH]; 2];

/// What is the same for all the rows of a step.
#[derive(Clone, Copy)]
pub struct Step<'a, const LANES: usize> {
    pub model: &'a Model,
    pub stepping: Stepping,
    /// The numbers in a stored row.
    pub stride: usize,
    pub mu: [f32; WIDTH],
    pub shifts: [f32; WIDTH],
}

#[inline(always)]
fn within_unit<S: Simd>(x: f32x8<S>) -> f32x8<S> {
    x.max(0.0).min(1.0)
}

/// A number from 0 to 1, in units: 16 has a last place of 2^-19.
#[inline(always)]
fn in_units<S: Simd>(x: f32x8<S>) -> u32x8<S> {
    (x + 16.0).bitcast::<u32x8<S>>() - 16f32.to_bits()
}

impl<const LANES: usize> Step<'_, LANES> {
    pub fn place(&self, row: usize) -> usize {
        let opposite = self.model.rows - 1 - row;
        (2 * row.min(opposite) + usize::from(row > opposite)) * self.stride
    }

    fn pins(&self, row: usize) -> &[f32] {
        self.model.pins.get(row * self.model.columns..).unwrap_or_default()
    }

    /// A cell is its pin, or else what is stored less its lane's shift, within [0, 1].
    #[inline(always)]
    pub fn decode<S: Simd>(&self, simd: S, row: usize, stored: &[f32], cells: &mut [f32]) {
        // Added, so that a negative zero becomes positive before its maximum with zero is taken.
        let (shifts, pins) = (f32x8::load_array(simd, self.shifts.map(|shift| 0.0 - shift)), self.pins(row));
        let cells = &mut cells[..self.stride];
        for (cells, stored) in cells.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
            *cells = within_unit(f32x8::load_array(simd, *stored) + shifts).to_array();
        }
        for at in (0..if pins.is_empty() { 0 } else { self.stride }).step_by(WIDTH) {
            let pins = per_cell::<S, LANES>(simd, pins, at);
            store(cells, at, pins.simd_ge(0.0).select(pins, load(simd, cells, at)));
        }
    }

    /// Steps the rows that `next` has room for, from pair `first_pair` on. `old` is the whole of the boards
    /// before, or empty if that is `next` itself.
    #[inline(always)]
    pub fn band<S: Simd>(
        &self,
        simd: S,
        old: &[f32],
        first_pair: usize,
        (next, means): (&mut [f32], &mut [f32]),
        (lines, noise): &mut (Lines, Vec<f32>),
    ) -> Sums {
        let (model, stride, slopes, mut sums) =
            (self.model, self.stride, Slopes::<LANES>::new(self.model), Sums::default());
        let mut means = means.chunks_mut(2 * stride);
        for (top, pair) in (first_pair..).zip(next.chunks_mut(2 * stride)) {
            let (rows, stored) = (
                [top, model.rows - 1 - top],
                if old.is_empty() { &*pair } else { &old[2 * top * stride..][..pair.len()] },
            );
            self.decode(simd, rows[0], stored, &mut lines.own[WIDTH..]);
            self.decode(simd, rows[1], &stored[stored.len() - stride..], &mut lines.opposite[WIDTH..]);
            for (row, next) in rows.into_iter().zip(pair.chunks_mut(stride)) {
                if !old.is_empty() {
                    let cell = |row: usize, column: usize| -> [f32; LANES] {
                        let (pin, stored) = (
                            model.pin(row * model.columns + column),
                            &old[self.place(row) + column * LANES..][..LANES],
                        );
                        std::array::from_fn(|lane| {
                            pin.unwrap_or((stored[lane] - self.shifts[lane]).clamp(0.0, 1.0) + 0.0)
                        })
                    };
                    lines.surround(
                        model,
                        row,
                        #[inline(always)]
                        |row, cells| self.decode(simd, row, &old[self.place(row)..], cells),
                        cell,
                    );
                }
                let (stepping, first_cell) = (&self.stepping, (row * model.columns) as u32);
                for (at, noise) in noise.iter_mut().enumerate() {
                    let (cell, board) =
                        (first_cell + (at / LANES) as u32, stepping.first_board + (at % LANES) as u32);
                    let words = philox(stepping.seed, [cell, stepping.steps[0], board, NOISE_STREAM]);
                    *noise = normals(words[0], words[1])[0];
                }
                let (slopes, pins, means) =
                    (slopes.of_row(row), self.pins(row), means.next().unwrap_or_default());
                let is_plain = [slopes.field, pins, means, noise].iter().all(|used| used.is_empty())
                    && slopes.center.is_none()
                    && !slopes.mirrors[2..].contains(&true);
                macro_rules! with_constant_terms {
                    ($([$($term:literal),*])*) => {
                        match [slopes.mirrors[0], slopes.mirrors[1], slopes.is_coupled] {
                            $([$($term),*] if const { !is_scalar::<S>() } && is_plain => {
                                let plain = slopes.plain([$($term),*]);
                                self.row(simd, (plain, &[]), (lines, &[]), (next, &mut []), &mut sums)
                            })*
                            _ => self.row(simd, (slopes, pins), (lines, noise), (next, means), &mut sums),
                        }
                    };
                }
                with_constant_terms!(
                    [true, false, false] [true, true, false] [false, false, true] [true, true, true]
                );
                std::mem::swap(&mut lines.own, &mut lines.opposite);
            }
        }
        sums
    }

    #[inline(always)]
    fn row<S: Simd>(
        &self,
        simd: S,
        (slopes, pins): (Slopes<'_, LANES>, &[f32]),
        (lines, noise): (&Lines, &[f32]),
        (next, means): (&mut [f32], &mut [f32]),
        sums: &mut Sums,
    ) {
        let (stepping, mu, len, none) = (
            self.stepping,
            f32x8::load_array(simd, self.mu),
            self.model.columns * LANES,
            u32x8::splat(simd, 0),
        );
        let lines = &lines.borrowed();
        for part in 0..len.div_ceil(VECTORS_PER_SUM * WIDTH) {
            let first = part * VECTORS_PER_SUM * WIDTH;
            let (mut cells, mut gains) = (none, none);
            for vector in 0..(len - first).div_ceil(WIDTH).min(VECTORS_PER_SUM) {
                let at = first + vector * WIDTH;
                let [x, gradient] = slopes.at(simd, lines, at);
                let (mut direction, mut share) = (gradient + mu, f32x8::splat(simd, 0.0));
                if !means.is_empty() {
                    let (mean, square) = (load(simd, means, at), load(simd, means, self.stride + at));
                    let mean = (gradient - mean).mul_add_precise(FORGETTING[0], mean);
                    let square = (direction * direction - square).mul_add_precise(FORGETTING[1], square);
                    let gain =
                        f32x8::splat(simd, 1.0) / ((square / stepping.weights[1]).sqrt() + stepping.epsilon);
                    store(means, at, mean);
                    store(means, self.stride + at, square);
                    (direction, share) = ((mean / stepping.weights[0] + mu) * gain, gain * stepping.epsilon);
                }
                let mut z = direction.mul_add_precise(-stepping.size, x);
                if !noise.is_empty() {
                    z = load(simd, noise, at).mul_add_precise(stepping.noise, z);
                }
                store(next, at, z);
                if !pins.is_empty() {
                    let is_pinned = per_cell::<S, LANES>(simd, pins, at).simd_ge(0.0);
                    (z, share) = (is_pinned.select(x, z), is_pinned.select(f32x8::splat(simd, 0.0), share));
                }
                let (mut cell, mut gain) = (in_units(within_unit(z)), in_units(share) + 1);
                if LANES == 1 && at + WIDTH > len {
                    let is_cell =
                        u32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]).simd_lt((len - at) as u32);
                    (cell, gain) = (is_cell.select(cell, none), is_cell.select(gain, none));
                }
                (cells, gains) = (cells + cell, gains + gain);
            }
            for (sums, added) in sums
                .iter_mut()
                .zip([cells.to_array(), gains.to_array()])
                .take(1 + usize::from(!means.is_empty()))
            {
                *sums = std::array::from_fn(|lane| sums[lane] + u64::from(added[lane]));
            }
        }
    }
}
