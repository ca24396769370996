//! Relaxation on the host: how boards are bundled, stored and shared among threads.

use std::ops::Range;

use truesum::{Array, Cpu, DType, Device, Result, View};
use truesum_exact::try_filled;
use truesum_simd::Level;
use truesum_simd::Threads;
use truesum_simd::vectorized;

use super::step::{Step, Sums};
use super::{Descent, Stepping};
use crate::Model;
use crate::boards::cells_of;
use crate::rows::{Lines, WIDTH};

/// From this many cells, threads share one board.
const LARGE: usize = 1 << 16;

/// `LANES` boards, interleaved.
struct Bundle<'a, const LANES: usize> {
    step: Step<'a, LANES>,
    stored: Vec<f32>,
    /// The boards before the step, or nothing if it is in place.
    old: Vec<f32>,
    /// Adam's two means for each row in turn, or nothing.
    means: Vec<f32>,
}

impl<const LANES: usize> Bundle<'_, LANES> {
    fn advance(&mut self, steps: Range<u32>, level: Level, threads: &Threads) {
        let (model, stride, all_pairs) =
            (self.step.model, self.step.stride, self.step.model.rows.div_ceil(2));
        let pairs = if model.cells() < LARGE { all_pairs } else { all_pairs.div_ceil(4 * threads.count()) };
        let scratch =
            |_| (Lines::new(stride), vec![0.0; if self.step.stepping.noise > 0.0 { stride } else { 0 }]);
        let mut scratches: Vec<_> = (0..all_pairs.div_ceil(pairs)).map(scratch).collect();
        for _ in steps {
            self.step.stepping.advance();
            if !self.old.is_empty() {
                std::mem::swap(&mut self.stored, &mut self.old);
            }
            let (step, old, mut totals) = (self.step, &self.old, [[0; 2]; LANES]);
            let means =
                self.means.chunks_mut(4 * pairs * stride).chain(std::iter::repeat_with(Default::default));
            let bands = self.stored.chunks_mut(2 * pairs * stride).zip(means).zip(&mut scratches).enumerate();
            let work = |(band, (rows, scratch))| vectorized!(level, simd => step.band(simd, old, band * pairs, rows, scratch));
            let mut add = |[cells, gains]: Sums| {
                (0..WIDTH).for_each(|lane| {
                    totals[lane % LANES] =
                        [totals[lane % LANES][0] + cells[lane], totals[lane % LANES][1] + gains[lane]]
                });
            };
            if pairs == all_pairs {
                bands.map(work).for_each(add)
            } else {
                threads.map(bands, work).into_iter().for_each(&mut add)
            }
            self.step.shifts = std::array::from_fn(|lane| {
                step.stepping.settle(totals[lane % LANES], &mut self.step.mu[lane])
            });
        }
    }
}

struct Bundles<'a, const LANES: usize> {
    level: Level,
    threads: Threads,
    bundles: Vec<Bundle<'a, LANES>>,
    boards: Array,
}

pub fn start<'a>(
    model: &'a Model,
    cpu: &Cpu,
    stepping: Stepping,
    boards: &View<'_>,
) -> Result<Box<dyn Descent + 'a>> {
    let is_narrow = model.columns < 128 && model.cells() < LARGE && boards.shape()[0] >= WIDTH / 2;
    Ok(match is_narrow {
        true => Box::new(Bundles::<WIDTH>::new(model, cpu, stepping, boards)?),
        false => Box::new(Bundles::<1>::new(model, cpu, stepping, boards)?),
    })
}

impl<'a, const LANES: usize> Bundles<'a, LANES> {
    fn new(model: &'a Model, cpu: &Cpu, stepping: Stepping, boards: &View<'_>) -> Result<Self> {
        let (stride, threads) =
            ((model.columns * LANES).next_multiple_of(WIDTH), Threads::for_work(cpu, 256 * boards.len())?);
        let reaches_far =
            model.terms.coupling != 0.0 || model.mirrors().iter().any(|mirror| mirror.swaps_axes());
        let zeros = |copies: usize| try_filled(0.0, copies * stride * model.rows);
        let bundles =
            cells_of(boards).chunks(LANES * model.cells()).zip((stepping.first_board..).step_by(LANES));
        let bundles = threads.map(bundles, |(boards, first_board)| {
            let step = Step {
                model,
                stepping: Stepping { first_board, ..stepping },
                stride,
                mu: [0.0; WIDTH],
                shifts: [0.0; WIDTH],
            };
            let mut stored = zeros(1)?;
            for (line, cells) in boards.chunks(model.columns).enumerate() {
                let first = step.place(line % model.rows) + line / model.rows;
                stored[first..].iter_mut().step_by(LANES).zip(cells).for_each(|(to, &x)| *to = x);
            }
            Ok(Bundle {
                step,
                stored,
                old: zeros(reaches_far.into())?,
                means: zeros(2 * usize::from(stepping.epsilon > 0.0))?,
            })
        });
        let (bundles, boards) = (
            bundles.into_iter().collect::<Result<_>>()?,
            Array::allocate(DType::F32, boards.shape(), &Device::CPU)?,
        );
        Ok(Bundles { level: cpu.level()?, threads, bundles, boards })
    }
}

impl<const LANES: usize> Descent for Bundles<'_, LANES> {
    fn advance(&mut self, steps: Range<u32>) -> Result<()> {
        self.threads
            .map(&mut self.bundles, |bundle| bundle.advance(steps.clone(), self.level, &self.threads));
        Ok(())
    }

    fn boards(&mut self) -> Result<View<'_>> {
        let (model, all) = (self.bundles[0].step.model, self.boards.elements_mut::<f32>());
        let bundles = self.bundles.iter().zip(all.chunks_mut(LANES * model.cells()));
        self.threads.map(bundles, |(Bundle { step, stored, .. }, boards)| {
            let mut cells = vec![0.0; step.stride];
            for row in 0..model.rows {
                vectorized!(self.level, simd => step.decode(simd, row, &stored[step.place(row)..], &mut cells));
                for (lane, board) in boards.chunks_mut(model.cells()).enumerate() {
                    let line = &mut board[row * model.columns..][..model.columns];
                    line.iter_mut().zip(cells[lane..].iter().step_by(LANES)).for_each(|(to, &x)| *to = x);
                }
            }
        });
        Ok(self.boards.view())
    }

    fn into_boards(self: Box<Self>) -> Array {
        self.boards
    }
}
