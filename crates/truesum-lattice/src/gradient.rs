//! The gradient of the energy. The library sums each board where it lies, and one pass does the rest.

use truesum::driver::Arg;
use truesum::{Array, Cpu, DType, Device, Op, Reduction, Result, View};
use truesum_simd::Threads;
use truesum_simd::fearless_simd::prelude::*;
use truesum_simd::vectorized;

use crate::Model;
use crate::boards::{Boards, buffer_of, cells_of, joined};
use crate::kernels::{Kernels, Stage};
use crate::rows::{Lines, Slopes, WIDTH};

impl Model {
    /// The energy's derivative by each cell of a board or a batch, pinned or not: f32 in the boards' shape,
    /// and where they are.
    pub fn gradient<'v>(&self, boards: impl Into<View<'v>>, device: Option<&Device>) -> Result<Array> {
        let given = boards.into();
        let (all, home, mut parts) = (self.batch(&given)?, given.device(), Vec::new());
        let device = device.unwrap_or(&home);
        for run in self.runs(device, all.shape()[0])? {
            let boards = Boards::on(device, &all.slice(0, run.clone())?)?;
            let (boards, mut gradient) =
                (boards.view(), Array::allocate(DType::F32, boards.view().shape(), device)?);
            let sums = Reduction::new(Op::Sum)
                .axes(&[1, 2])
                .dtype(DType::F64)
                .device(device.clone())
                .run(&boards)?;
            if let Device::Cpu(cpu) = device {
                self.gradient_on_cpu(cpu, cells_of(&boards), sums.as_slice()?, gradient.elements_mut())?;
            } else {
                let kernels = Kernels::new(self, buffer_of(&boards).gpu(), run.len())?;
                let buffers =
                    [&boards, &sums.view(), &gradient.view()].map(|array| Arg::Buffer(buffer_of(array)));
                kernels.launch(&kernels.compile(Stage::Gradient)?, Default::default(), &buffers)?;
            }
            if !sums.to_vec::<f64>()?.iter().all(|sum| sum.is_finite()) {
                return Err(self.not_finite(&boards, run.start));
            }
            parts.push(gradient);
        }
        joined(parts, given.shape(), &home)
    }

    fn gradient_on_cpu(&self, cpu: &Cpu, cells: &[f32], sums: &[f64], gradient: &mut [f32]) -> Result<()> {
        let (level, band) = (cpu.level()?, ((1 << 15) / self.columns).max(1));
        Threads::for_work(cpu, 4 * cells.len())?.map(
            gradient.chunks_mut(band * self.columns).enumerate(),
            |(task, gradient)| {
                let (columns, slopes, mut lines) =
                    (self.columns, Slopes::<1>::new(self), Lines::new(self.columns));
                for (line, gradient) in (task * band..).zip(gradient.chunks_mut(columns)) {
                    let (board, row) = (&cells[line / self.rows * self.cells()..], line % self.rows);
                    let fetch = |row: usize, to: &mut [f32]| {
                        to[..columns].copy_from_slice(&board[row * columns..][..columns])
                    };
                    fetch(row, &mut lines.own[WIDTH..]);
                    fetch(self.rows - 1 - row, &mut lines.opposite[WIDTH..]);
                    lines.surround(self, row, fetch, |row, column| [board[row * columns + column]]);
                    let pull =
                        (2.0 * self.terms.count_weight * (sums[line / self.rows] - self.terms.count_target))
                            as f32;
                    let slopes = slopes.of_row(row);
                    vectorized!(level, simd => for (vector, to) in gradient.chunks_mut(WIDTH).enumerate() {
                        let [_, local] = slopes.at(simd, &lines.borrowed(), vector * WIDTH);
                        to.copy_from_slice(&(local + pull).to_array()[..to.len()]);
                    });
                }
            },
        );
        Ok(())
    }
}
