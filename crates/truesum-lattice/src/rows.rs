//! The gradient of every term but the count, a row at a time: the definition. The twins are `local_gradient`
//! in `kernels/board.h` and `board.wgsl`.
//!
//! A vector is eight cells of one board if `LANES` is 1, or one cell of eight interleaved boards if it is 8,
//! so that narrow boards fill vectors too.

use truesum_simd::fearless_simd::f32x8;
use truesum_simd::fearless_simd::prelude::*;

use crate::model::FREE;
use crate::{Mirror, Model};

pub const WIDTH: usize = 8;

#[inline(always)]
pub fn load<S: Simd>(simd: S, numbers: &[f32], at: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &numbers[at..at + WIDTH])
}

#[inline(always)]
pub fn store<S: Simd>(numbers: &mut [f32], at: usize, vector: f32x8<S>) {
    numbers[at..at + WIDTH].copy_from_slice(&vector.to_array());
}

/// A vector of an array that has one number for each cell of a board, such as the field.
#[inline(always)]
pub fn per_cell<S: Simd, const LANES: usize>(simd: S, row: &[f32], at: usize) -> f32x8<S> {
    match LANES {
        1 if at + WIDTH <= row.len() => load(simd, row, at),
        1 => f32x8::load_array(simd, std::array::from_fn(|lane| row.get(at + lane).copied().unwrap_or(FREE))),
        _ => f32x8::splat(simd, row[at / LANES]),
    }
}

/// The numbers that one step of a row reads. Each line has a vector's margin at both ends.
pub struct Lines<T = Vec<f32>> {
    pub own: T,
    pub opposite: T,
    transposed: T,
    /// The images under a quarter turn, each way round.
    turned: [T; 2],
    above: T,
    below: T,
}

impl Lines {
    pub fn new(len: usize) -> Lines {
        let line = || vec![0.0; len.next_multiple_of(WIDTH) + 2 * WIDTH];
        Lines {
            own: line(),
            opposite: line(),
            transposed: line(),
            turned: [line(), line()],
            above: line(),
            below: line(),
        }
    }

    /// Slices of one length, which a loop keeps in registers and checks once.
    #[inline(always)]
    pub fn borrowed(&self) -> Lines<&[f32]> {
        let [own, opposite, transposed, above, below] =
            [&self.own, &self.opposite, &self.transposed, &self.above, &self.below]
                .map(|line| &line[..self.own.len()]);
        let turned = self.turned.each_ref().map(|line| &line[..self.own.len()]);
        Lines { own, opposite, transposed, turned, above, below }
    }

    /// Fills the lines that `row` reads beyond its own and its opposite, through `fetch` for a row and `cell`
    /// for a row and a column.
    #[inline(always)]
    pub fn surround<const LANES: usize>(
        &mut self,
        model: &Model,
        row: usize,
        fetch: impl Fn(usize, &mut [f32]),
        cell: impl Fn(usize, usize) -> [f32; LANES],
    ) {
        let columns = model.columns;
        if model.mirrors().contains(&Mirror::Transpose) {
            for (other, lanes) in self.transposed[WIDTH..].as_chunks_mut().0[..columns].iter_mut().enumerate()
            {
                *lanes = cell(other, row);
            }
        }
        if model.mirrors().contains(&Mirror::QuarterTurn) {
            let [forth, back] =
                self.turned.each_mut().map(|line| &mut line[WIDTH..].as_chunks_mut().0[..columns]);
            for column in 0..columns {
                (forth[column], back[column]) =
                    (cell(column, columns - 1 - row), cell(columns - 1 - column, row));
            }
        }
        if model.terms.coupling != 0.0 {
            let [above, below] = model.beside(row, model.rows);
            fetch(above, &mut self.above[WIDTH..]);
            fetch(below, &mut self.below[WIDTH..]);
            let [first, last] = [model.beside(0, columns)[0], model.beside(columns - 1, columns)[1]]
                .map(|column| WIDTH + column * LANES);
            self.own.copy_within(first..first + LANES, WIDTH - LANES);
            self.own.copy_within(last..last + LANES, WIDTH + columns * LANES);
        }
    }
}

/// A model's terms, as a row's loop uses them.
#[derive(Clone, Copy)]
pub struct Slopes<'a, const LANES: usize> {
    model: &'a Model,
    pub mirrors: [bool; 5],
    pub is_coupled: bool,
    binarize: f32,
    symmetry: f32,
    coupling: f32,
    len: usize,
    pub field: &'a [f32],
    /// The center's place, if it is in the row and has a weight.
    pub center: Option<usize>,
}

impl<'a, const LANES: usize> Slopes<'a, LANES> {
    pub fn new(model: &'a Model) -> Self {
        let (terms, len) = (&model.terms, model.columns * LANES);
        let mirrors = Mirror::ALL.map(|mirror| model.mirrors().contains(&mirror));
        let [binarize, symmetry, coupling] =
            [terms.binarize_weight as f32, 2.0 * terms.symmetry_weight as f32, 2.0 * terms.coupling as f32];
        Slopes {
            model,
            mirrors,
            binarize,
            symmetry,
            coupling,
            len,
            is_coupled: coupling != 0.0,
            field: &[],
            center: None,
        }
    }

    #[inline(always)]
    pub fn of_row(self, row: usize) -> Self {
        let model = self.model;
        let center =
            (row == model.rows / 2 && model.terms.center_weight != 0.0).then_some(model.columns / 2 * LANES);
        Slopes { field: model.field.get(row * model.columns..).unwrap_or_default(), center, ..self }
    }

    /// The same, for a row with no field, center, transpose or turn. Given constants, the loop then has no
    /// branches.
    #[inline(always)]
    pub fn plain(self, [left_right, top_bottom, is_coupled]: [bool; 3]) -> Self {
        Slopes {
            mirrors: [left_right, top_bottom, false, false, false],
            is_coupled,
            field: &[],
            center: None,
            ..self
        }
    }

    /// The vector at `at` of a line that is read from its other end.
    #[inline(always)]
    fn reversed<S: Simd>(&self, simd: S, line: &[f32], at: usize) -> f32x8<S> {
        let mut image = load(simd, line, self.len - at).to_array();
        if LANES == 1 {
            image.reverse();
        }
        f32x8::load_array(simd, image)
    }

    /// The cells of the vector at `at`, and their gradient.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, lines: &Lines<&[f32]>, at: usize) -> [f32x8<S>; 2] {
        let x = load(simd, lines.own, WIDTH + at);
        let mut gradient = x.mul_add_precise(-2.0 * self.binarize, self.binarize);
        if !self.field.is_empty() {
            gradient += per_cell::<S, LANES>(simd, self.field, at);
        }
        if self.mirrors[0] {
            gradient = (x - self.reversed(simd, lines.own, at)).mul_add_precise(self.symmetry, gradient);
        }
        if self.mirrors[1] {
            gradient = (x - load(simd, lines.opposite, WIDTH + at)).mul_add_precise(self.symmetry, gradient);
        }
        if self.mirrors[2] {
            gradient =
                (x - load(simd, lines.transposed, WIDTH + at)).mul_add_precise(self.symmetry, gradient);
        }
        if self.mirrors[3] {
            gradient = (x - self.reversed(simd, lines.opposite, at)).mul_add_precise(self.symmetry, gradient);
        }
        if self.mirrors[4] {
            for line in lines.turned {
                gradient = (x - load(simd, line, WIDTH + at)).mul_add_precise(self.symmetry, gradient);
            }
        }
        if self.is_coupled {
            let across = (x - load(simd, lines.own, WIDTH + at - LANES))
                + (x - load(simd, lines.own, WIDTH + at + LANES));
            let down = (x - load(simd, lines.above, WIDTH + at)) + (x - load(simd, lines.below, WIDTH + at));
            gradient = (across + down).mul_add_precise(self.coupling, gradient);
        }
        if let Some(center) = self.center.filter(|center| center.wrapping_sub(at) < WIDTH) {
            let terms = &self.model.terms;
            let pulled =
                (x - terms.center_target as f32).mul_add_precise(2.0 * terms.center_weight as f32, gradient);
            let is_center = std::array::from_fn(|lane| f32::from(LANES > 1 || at + lane == center));
            gradient = f32x8::load_array(simd, is_center).simd_gt(0.0).select(pulled, gradient);
        }
        [x, gradient]
    }
}
