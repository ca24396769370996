//! The entries of the matrix: estimated and rounded a block at a time, and recomputed on the host where that leaves them undecided.

use truesum_device::Gpu;
use truesum_exact::{Format, try_filled};
use truesum_gpu::{CovarianceBlock, Schedule};
use truesum_matrix::Moments;
use truesum_simd::{Threads, check_interrupt};

use super::variables::{BALL_BYTES, Part, Variables};
use crate::{Array, Cpu, Device, Result, View};

/// The rows whose undecided entries are recomputed together, and the columns that are mirrored together.
const BAND: usize = 64;

/// Fills `matrix`, which is on the variables' device. It comes back on the host if the host had to work on it.
pub(super) fn fill(variables: &Variables<'_>, ddof: Option<u64>, matrix: Array) -> Result<Array> {
    if let Some(gpu) = variables.device.gpu()
        && round_on_gpu(gpu, variables, ddof, &matrix)? == 0
    {
        return Ok(matrix);
    }
    let mut matrix = matrix.into_device(&Device::CPU)?;
    match matrix.dtype().size() {
        2 => Triangle::<2>::of(&mut matrix).complete(variables, ddof),
        4 => Triangle::<4>::of(&mut matrix).complete(variables, ddof),
        _ => Triangle::<8>::of(&mut matrix).complete(variables, ddof),
    }?;
    Ok(matrix)
}

/// Rows and columns that cover the upper triangle. Thin strips waste little on the lower one, and their estimates take less memory than
/// the result. The last strip comes first, so that the spreads of each block's columns are known.
fn blocks<'a>(variables: &Variables<'a>) -> Result<Vec<[Part<'a>; 2]>> {
    let (side, mut blocks) = (variables.len(), Vec::new());
    let height = (side / 8).next_multiple_of(64).clamp(64, 1024);
    for first in (0..side).step_by(height).rev() {
        for rows in variables.parts(first..side.min(first + height))?.into_iter().rev() {
            let all_columns = variables.parts(rows.numbers.start..side)?;
            blocks.extend(all_columns.into_iter().map(|columns| [rows.clone(), columns]));
        }
    }
    Ok(blocks)
}

/// Returns how many entries are undecided.
fn round_on_gpu(gpu: &Gpu, variables: &Variables<'_>, ddof: Option<u64>, matrix: &Array) -> Result<usize> {
    let (side, count, blocks) = (variables.len(), variables.count(), blocks(variables)?);
    let (moments, one) =
        (gpu.allocate(2 * side * BALL_BYTES)?, View::from(&[1f32]).to_device(variables.device)?);
    for part in variables.parts(0..side)? {
        let ones = Part::repeating(&one.view(), count)?;
        part.products_on_gpu(gpu, &ones, &moments, part.numbers.start)?;
    }
    let largest = blocks.iter().map(|[rows, columns]| rows.numbers.len() * columns.numbers.len()).max();
    let products = gpu.allocate(largest.unwrap_or(0) * BALL_BYTES)?;
    let is_finite = gpu.upload(bytemuck::cast_slice(&variables.is_finite))?;
    let arrays = [Some(&products), Some(&moments), Some(&is_finite), matrix.as_buffer()];
    let mut undecided = 0;
    for [rows, columns] in blocks {
        check_interrupt()?;
        rows.products_on_gpu(gpu, &columns, &products, 0)?;
        let (rows, columns, output) = (rows.numbers, columns.numbers, matrix.dtype());
        let mut schedule = Schedule::new(gpu)?;
        truesum_gpu::schedule_covariances(
            &mut schedule,
            &CovarianceBlock { rows, columns, side, count, ddof, output },
        )?;
        // SAFETY: these are the arrays that it asks for, and the blocks come in its order.
        undecided += unsafe { schedule.run_alone(arrays.map(|buffer| Some((buffer?, 0)))) }?;
    }
    Ok(undecided)
}

/// A matrix on the host, with entries of so many bytes. Only those from the diagonal on are kept up until it is complete.
struct Triangle<'a, const SIZE: usize> {
    entries: &'a mut [[u8; SIZE]],
    side: usize,
    format: Format,
}

impl<'a, const SIZE: usize> Triangle<'a, SIZE> {
    fn of(matrix: &'a mut Array) -> Self {
        let (side, format) = (matrix.shape()[0], matrix.dtype().format().expect("a variance is a float"));
        Triangle { entries: matrix.elements_mut::<u8>().as_chunks_mut().0, side, format }
    }

    fn entry(bits: u64) -> [u8; SIZE] {
        std::array::from_fn(|byte| bits.to_le_bytes()[byte])
    }

    /// A GPU has rounded what it could already.
    fn complete(mut self, variables: &Variables<'_>, ddof: Option<u64>) -> Result<()> {
        if let Device::Cpu(cpu) = variables.device {
            self.round(cpu, variables, ddof)?;
        }
        self.settle(variables, ddof)?;
        self.mirror();
        Ok(())
    }

    fn round(&mut self, cpu: &Cpu, variables: &Variables<'_>, ddof: Option<u64>) -> Result<()> {
        let (side, count, format, mut sums) = (self.side, variables.count(), self.format, Vec::new());
        for part in variables.parts(0..side)? {
            sums.extend(Part::repeating(&View::from(&[1f32]), count)?.products_on_cpu(cpu, &part)?);
        }
        let (is_finite, spreads) = (&variables.is_finite, try_filled([0.0; 3], side)?);
        let mut moments = Moments { level: cpu.level()?, count, ddof, format, is_finite, sums, spreads };
        for [rows, columns] in blocks(variables)? {
            check_interrupt()?;
            let (products, rows, columns) =
                (rows.products_on_cpu(cpu, &columns)?, rows.numbers, columns.numbers);
            if rows.start == columns.start {
                let diagonal = rows.clone().zip(products.iter().step_by(columns.len() + 1));
                diagonal.for_each(|(variable, &squares)| moments.take_spread(variable, squares));
            }
            let each_row = self.entries.chunks_exact_mut(side).enumerate().skip(rows.start);
            let each_row = each_row.zip(products.chunks_exact(columns.len()));
            Threads::for_work(cpu, 64 * products.len())?.map(each_row, |((row, entries), products)| {
                let first = columns.start.max(row);
                let results = moments.results(row, first, &products[first - columns.start..]);
                entries[first..].iter_mut().zip(results).for_each(|(entry, bits)| *entry = Self::entry(bits));
            });
        }
        Ok(())
    }

    fn settle(&mut self, variables: &Variables<'_>, ddof: Option<u64>) -> Result<()> {
        let (side, sign) = (self.side, Self::entry(self.format.undecided()));
        for first in (0..side).step_by(BAND) {
            let mut undecided = Vec::new();
            for row in first..side.min(first + BAND) {
                let entries = (row..).zip(&self.entries[row * side..][row..side]);
                undecided
                    .extend(entries.filter(|(_, entry)| **entry == sign).map(|(column, _)| [row, column]));
            }
            for ([row, column], bits) in
                undecided.iter().zip(variables.exactly(&undecided, ddof, self.format)?)
            {
                self.entries[row * side + column] = Self::entry(bits);
            }
        }
        Ok(())
    }

    fn mirror(&mut self) {
        for first in (0..self.side).step_by(BAND) {
            for row in first + 1..self.side {
                for column in first..row.min(first + BAND) {
                    self.entries[row * self.side + column] = self.entries[column * self.side + row];
                }
            }
        }
    }
}
