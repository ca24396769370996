//! Relaxation on a GPU. Launches are only queued, and nothing is read back.

use std::ops::Range;

use truesum::driver::{Api, Arg, BLOCK_SIZE, Buffer, Gpu};
use truesum::{Array, DType, Device, Result, View};

use super::{Descent, Stepping};
use crate::Model;
use crate::boards::{Boards, buffer_of};
use crate::kernels::{Compiled, Kernels, Stage, WARP_CELLS, tiles};

/// Where one block has a whole board, a launch takes this many steps. More could pass a software driver's
/// limit on loops.
const STEPS_PER_LAUNCH: usize = 64;
/// Three slots, each of two sums and mu.
const STATE_BYTES: usize = 3 * 3 * 8;

struct Queued<'a> {
    gpu: &'a Gpu,
    kernels: Kernels<'a>,
    kernel: Compiled,
    steps_per_launch: usize,
    stepping: Stepping,
    /// An even step reads the first and writes the second.
    boards: [Array; 2],
    means: [Buffer; 2],
    state: Buffer,
}

pub fn start<'a>(
    model: &'a Model,
    device: &'a Device,
    stepping: Stepping,
    start: Boards<'_>,
) -> Result<Box<dyn Descent + 'a>> {
    let (gpu, is_adam) = (device.gpu().expect("it is not the host"), stepping.epsilon > 0.0);
    let first = match start {
        Boards::Owned(array) => array,
        Boards::Borrowed(view) => view.cast(DType::F32, device)?,
    };
    let zeros = |bytes| gpu.allocate(bytes).and_then(|buffer| buffer.zero().map(|()| buffer));
    let (kernels, mean_bytes) =
        (Kernels::new(model, gpu, first.shape()[0])?, if is_adam { 4 * first.len() } else { 0 });
    let suits_warps = gpu.info().api == Api::Cuda
        && model.cells() <= WARP_CELLS
        && first.shape()[0] >= 8 * gpu.info().compute_units;
    let tile_threads = if suits_warps { 32 } else { BLOCK_SIZE };
    Ok(Box::new(Queued {
        gpu,
        kernel: kernels.compile(Stage::Relax { is_adam, is_noisy: stepping.noise > 0.0, tile_threads })?,
        kernels,
        steps_per_launch: if tiles(model) == 1 { STEPS_PER_LAUNCH } else { 1 },
        stepping,
        means: [zeros(mean_bytes)?, zeros(mean_bytes)?],
        state: zeros(STATE_BYTES * first.shape()[0])?,
        boards: {
            let second = Array::allocate(DType::F32, first.shape(), device)?;
            [first, second]
        },
    }))
}

impl Queued<'_> {
    /// With no steps, the kernel writes the boards as they are into the array that the next step would.
    fn launch(&mut self, steps: u32) -> Result<()> {
        self.stepping.steps[1] = self.stepping.steps[0] + steps;
        let [even, odd] = self.boards.each_ref().map(|boards| buffer_of(&boards.view()));
        self.kernels.launch(
            &self.kernel,
            self.stepping,
            &[even, odd, &self.means[0], &self.means[1], &self.state].map(Arg::Buffer),
        )?;
        self.stepping.slot = (self.stepping.slot + steps.min(1)) % 3;
        (0..steps).for_each(|_| self.stepping.advance());
        Ok(())
    }

    fn spare(&self) -> usize {
        1 - self.stepping.steps[0] as usize % 2
    }
}

impl Descent for Queued<'_> {
    fn advance(&mut self, steps: Range<u32>) -> Result<()> {
        for first in steps.clone().step_by(self.steps_per_launch) {
            self.launch((steps.end - first).min(self.steps_per_launch as u32))?;
        }
        Ok(self.gpu.finish()?)
    }

    fn boards(&mut self) -> Result<View<'_>> {
        self.launch(0)?;
        Ok(self.boards[self.spare()].view())
    }

    fn into_boards(self: Box<Self>) -> Array {
        let (spare, [even, odd]) = (self.spare(), self.boards);
        if spare == 0 { even } else { odd }
    }
}
