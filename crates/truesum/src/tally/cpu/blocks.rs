//! Adds rectangles of elements to a table: long columns in vectors, and the rest through a queue.

use super::load::load;
use super::peel::{DIGITS, MOST_ROWS, Strip, peel};
use super::scatter::{Terms, scatter};
use crate::cpu::simd::{LANES, Level};
use crate::job::Operand;
use crate::plan::{Dim, OUT, Offsets, VALUES};
use crate::tally::planes::{COUNT, DIGIT, Planes, SQUARES, SUMS, UNITS};
use crate::tally::statistic::Recipe;
use crate::{DType, Result, vectorized};

pub const QUEUE: usize = 512;
/// Fewer rows do not repay adding a strip's sums to the table.
const LEAST_ROWS: usize = 8;

/// The methods that take offsets require that there is an element of `values` at each, and an output of `planes`.
pub struct Adder<'a> {
    recipe: &'a Recipe,
    values: Operand<'a>,
    level: Level,
    planes: &'a mut Planes,
    queued: usize,
    lanes: [u64; QUEUE],
    outputs: [u64; QUEUE],
    terms: Terms,
    strips: Vec<Strip>,
    gathered: Vec<u64>,
}

/// Rows of whole strips. Lane `l` goes to the output of column `l % columns.len`.
#[derive(Clone, Copy)]
struct Tile {
    at: Offsets,
    rows: Dim,
    strips: usize,
    /// The bytes from one lane to the next.
    stride: isize,
    columns: Dim,
}

impl<'a> Adder<'a> {
    pub fn new(recipe: &'a Recipe, values: Operand<'a>, level: Level, planes: &'a mut Planes) -> Self {
        let (lanes, outputs, strips, gathered) = ([0; QUEUE], [0; QUEUE], Vec::new(), Vec::new());
        Adder {
            recipe,
            values,
            level,
            planes,
            queued: 0,
            lanes,
            outputs,
            terms: Terms::new(),
            strips,
            gathered,
        }
    }

    /// Must come last.
    pub fn flush(&mut self) -> Result<()> {
        let queued = std::mem::take(&mut self.queued);
        scatter(
            self.level,
            self.recipe,
            &mut self.terms,
            self.planes,
            &self.lanes[..queued],
            &self.outputs[..queued],
        )
    }

    /// Queues at most [`QUEUE`] elements, and returns where their outputs are to be written.
    ///
    /// # Safety
    /// As the type says.
    #[inline(always)]
    pub unsafe fn queue(&mut self, offset: isize, stride: isize, len: usize) -> Result<&mut [u64]> {
        if self.queued + len > QUEUE {
            self.flush()?;
        }
        let places = self.queued..self.queued + len;
        self.queued += len;
        // SAFETY: the caller's promise.
        unsafe { load::<false>(self.values, offset, stride, &mut self.lanes[places.clone()]) };
        Ok(&mut self.outputs[places])
    }

    /// # Safety
    /// As the type says.
    pub unsafe fn add_run(&mut self, at: Offsets, run: Dim) -> Result<()> {
        for first in (0..run.len).step_by(QUEUE) {
            let at = at + run.step * first;
            // SAFETY: the caller's promise.
            let outputs = unsafe { self.queue(at[VALUES], run.step[VALUES], QUEUE.min(run.len - first)) }?;
            outputs
                .iter_mut()
                .zip(0..)
                .for_each(|(output, index)| *output = (at[OUT] + index * run.step[OUT]) as u64);
        }
        Ok(())
    }

    /// # Safety
    /// As the type says.
    unsafe fn add_singly(&mut self, at: Offsets, rows: Dim, columns: Dim) -> Result<()> {
        let (outer, inner) =
            if rows.len > columns.len && columns.len < LANES { (columns, rows) } else { (rows, columns) };
        // SAFETY: the caller's promise.
        (0..outer.len).try_for_each(|index| unsafe { self.add_run(at + outer.step * index, inner) })
    }

    /// Adds rows, each of whose columns has one output.
    ///
    /// # Safety
    /// As the type says.
    pub unsafe fn add_block(&mut self, at: Offsets, rows: Dim, columns: Dim) -> Result<()> {
        let is_one_run = columns.len == 1 || rows.step[VALUES] == columns.step[VALUES] * columns.len as isize;
        // Eight narrow rows that follow each other make one row of whole strips.
        let fold =
            if is_one_run && columns.len < 64 && !columns.len.is_multiple_of(LANES) { LANES } else { 1 };
        let (long_rows, strips) = (rows.len / fold, columns.len * fold / LANES);
        if self.recipe.is_whole() || self.recipe.statistic.is_extreme() || long_rows < LEAST_ROWS {
            // SAFETY: the caller's promise.
            return unsafe { self.add_singly(at, rows, columns) };
        }
        let stride = if columns.len == 1 { rows.step[VALUES] } else { columns.step[VALUES] };
        let [most_rows, most_strips] =
            if self.is_in_place(stride) { [MOST_ROWS, 256] } else { [MOST_ROWS / 4, 8] };
        for row in (0..long_rows).step_by(most_rows) {
            for strip in (0..strips).step_by(if fold > 1 { strips } else { most_strips }) {
                let tile = Tile {
                    at: at + rows.step * (row * fold) + columns.step * (strip * LANES),
                    rows: Dim { len: most_rows.min(long_rows - row), step: rows.step * fold },
                    strips: if fold > 1 { strips } else { most_strips.min(strips - strip) },
                    stride,
                    columns,
                };
                // SAFETY: the tile is within the block.
                unsafe { self.add_tile(tile) }?;
            }
        }
        // SAFETY: these are the rows, or the columns, that no tile had.
        unsafe {
            match fold {
                1 => (strips * LANES..columns.len)
                    .try_for_each(|column| self.add_block(at + columns.step * column, rows, Dim::ONCE)),
                _ => self.add_singly(
                    at + rows.step * (long_rows * fold),
                    Dim { len: rows.len % fold, ..rows },
                    columns,
                ),
            }
        }
    }

    fn is_in_place(&self, stride: isize) -> bool {
        let Operand { dtype, swapped, .. } = self.values;
        matches!(dtype, DType::F32 | DType::F64) && !swapped && stride == dtype.size() as isize
    }

    /// # Safety
    /// As the type says.
    unsafe fn add_tile(&mut self, tile: Tile) -> Result<()> {
        let Tile { at, rows, strips, stride, .. } = tile;
        let mut rectangle = (self.values.memory.host(at[VALUES]).cast_const(), rows.step[VALUES]);
        let is_f32 = self.is_in_place(stride) && self.values.dtype == DType::F32;
        if !self.is_in_place(stride) {
            let lanes = strips * LANES;
            self.gathered.resize(rows.len * lanes, 0);
            let run = if rows.step[VALUES] == stride * lanes as isize { rows.len * lanes } else { lanes };
            for (row, gathered) in self.gathered.chunks_mut(run).enumerate() {
                // SAFETY: the caller's promise.
                vectorized!(self.level, unsafe {
                    load::<false>(self.values, (at + rows.step * row)[VALUES], stride, gathered)
                });
            }
            rectangle = (self.gathered.as_ptr().cast(), 8 * lanes as isize);
        }
        self.strips.resize(strips, Strip::default());
        let used = match self.recipe.statistic.has_squares() {
            // The square of an f32 is exact in f64.
            true => {
                if is_f32 {
                    5
                } else {
                    DIGITS
                }
            }
            false => 2,
        };
        let (skips, peeled) = (self.recipe.rule.skip_nan, &mut self.strips[..]);
        macro_rules! peel {
            ($(($is_f32:literal, $used:literal))*) => {
                match (is_f32, skips, used) {
                    $(
                        // SAFETY: the rectangle is the tile, or its copy.
                        ($is_f32, true, $used) => vectorized!(self.level, simd => unsafe { peel::<_, $is_f32, true, $used>(simd, rectangle, rows.len, peeled) }),
                        // SAFETY: as above.
                        ($is_f32, false, $used) => vectorized!(self.level, simd => unsafe { peel::<_, $is_f32, false, $used>(simd, rectangle, rows.len, peeled) }),
                    )*
                    _ => unreachable!("no type has {used} digits"),
                }
            };
        }
        peel!((true, 2)(true, 5)(false, 2)(false, 8));
        // SAFETY: the caller's promise.
        (0..strips).try_for_each(|strip| unsafe { self.add_strip(tile, strip, used) })
    }

    /// Adds a strip's sums or, if they are not exact, its elements.
    ///
    /// # Safety
    /// As the type says.
    unsafe fn add_strip(
        &mut self,
        Tile { at, rows, stride, columns, .. }: Tile,
        index: usize,
        used: usize,
    ) -> Result<()> {
        let (strip, mut column) = (&self.strips[index], index * LANES % columns.len);
        let outputs = [(); LANES].map(|()| {
            let output = at[OUT] + columns.step[OUT] * column as isize;
            column = if column + 1 == columns.len { 0 } else { column + 1 };
            output as usize
        });
        if !strip.is_exact() {
            let first =
                |lane: usize| Offsets::of(VALUES, at[VALUES] + stride * (index * LANES + lane) as isize);
            // SAFETY: each lane of the strip is a run of the tile.
            return (0..LANES).try_for_each(|lane| unsafe {
                self.add_run(first(lane) + Offsets::of(OUT, outputs[lane] as isize), rows)
            });
        }
        let mut add = |slot: usize, amounts: [i64; LANES]| {
            if amounts != [0; LANES] {
                let words = self.planes.plane(slot)?;
                outputs.into_iter().zip(amounts).for_each(|(output, amount)| words[output] += amount);
            }
            Result::Ok(())
        };
        if self.recipe.has_count() {
            add(COUNT, strip.counts(rows.len))?;
        }
        for digit in 0..if self.recipe.statistic.has_sum() { used } else { 0 } {
            let units = if digit < 2 { SUMS.start + UNITS } else { SQUARES.start + 2 * UNITS };
            let (slot, sums) =
                (units.wrapping_add_signed(strip.unit(digit) as isize / 8), strip.sums(digit, rows.len));
            add(slot, sums.map(|sum| sum & 0xffff_ffff))?;
            add(slot + DIGIT, sums.map(|sum| sum >> 32))?;
        }
        Ok(())
    }
}
