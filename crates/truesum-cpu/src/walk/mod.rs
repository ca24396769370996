//! Cuts a job into batches of outputs, and takes each batch from memory to stored results.

mod columns;
mod origins;
mod rows;
mod workspace;

use std::ops::Range;

use truesum_exact::{Finisher, Result};
use truesum_plan::copy::{self, Side};
use truesum_plan::{Dim, Job, Layout, Memory, OUT, VALUES, runs};
use truesum_simd::lanes::*;
use truesum_simd::{Level, Threads};

use crate::estimates::{Estimates, Finishing};
use crate::families::Steps;
use crate::finish::Ending;
use crate::kernel::{Cursor, JOINED_ROW, Kernel, MAX_STEPS, Tile};
use crate::load::{Loaded, Loader, Patch};
use crate::select::{self, Choice};
use workspace::{Borrowed, Workspace};

/// Elements in a panel that goes through scratch memory.
const PANEL: usize = 8192;

/// Bytes that prefetches run ahead of loads, along consecutive memory.
const AHEAD: isize = 2048;

/// Bytes that each of several streams is read for at a time, and the fewest that are cut into streams.
const STREAM_TURN: usize = 1024;
const STREAMS_FROM: usize = 128 << 10;

/// The most elements that a thread takes before it looks whether it was interrupted.
const LONGEST_PART: usize = 1 << 24;

/// Rough cycles for each element, in the three ways to settle what a first pass leaves.
const WIDER_COST: u128 = 1;
const LOSSLESS_COST: u128 = 4;
const EXACT_COST: u128 = 30;

/// How the lanes of a vector lie in the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LaneOrder {
    /// Along one output's elements.
    Rows,
    /// Along adjacent outputs, within one run of them.
    Columns,
    /// Along outputs that are gathered from any runs, or transposed out of short rows.
    Gathered,
}

pub struct Walker<'a> {
    job: &'a Job<'a>,
    level: Level,
    threads: &'a Threads,
    kernel: &'a dyn Kernel,
    loader: Loader<'a>,
    lane_order: LaneOrder,
    /// Batches do not cross the ends of stretches of this many outputs.
    stretch: usize,
    batch_len: usize,
}

impl<'a> Walker<'a> {
    pub fn new(job: &'a Job<'a>, level: Level, choice: &'a Choice, threads: &'a Threads) -> Walker<'a> {
        let (plan, loader) = (&job.plan, Loader::new(job, level, choice));
        let (kept, positions) = (plan.inner_kept(), plan.positions());
        // A batch should repay its setup, stay in cache, and leave every thread some batches.
        let shared_out = plan.outputs() / (8 * threads.count());
        let rows_in_batch = (32 * PANEL / positions)
            .min(if positions <= JOINED_ROW { 1024 } else { 256 })
            .min(shared_out.max(3 * PANEL / positions))
            .max(LANES);
        // Longer stretches of each row come from memory a fifth faster, but only a sum's state for them stays in cache.
        let widest = match loader.is_in_place(kept) {
            true if job.rule.is_float_sum() => 8192,
            true => 2048,
            false => 512,
        };
        let (lane_order, stretch, batch_len) = match plan.layout() {
            Layout::Rows => (LaneOrder::Rows, plan.outputs(), rows_in_batch),
            Layout::Columns if plan.kept.len() == 1 || kept.len.saturating_mul(positions) >= PANEL / 4 => {
                (LaneOrder::Columns, kept.len, widest)
            }
            _ => (LaneOrder::Gathered, plan.outputs(), (PANEL / 2 / positions).clamp(128, 1024)),
        };
        let batch_len = batch_len / LANES * LANES;
        Walker { job, level, threads, kernel: &*choice.kernel, loader, lane_order, stretch, batch_len }
    }

    /// Makes passes over a batch of so many outputs: with this kernel, and then with finer ones while that is quicker
    /// than the exact path. A pass is given the outputs that the one before left, and lists those that it leaves.
    pub fn refining(
        &self,
        outputs: usize,
        mut pass: impl FnMut(&Walker<'_>, Option<Vec<usize>>) -> Result<Vec<usize>>,
    ) -> Result<Vec<usize>> {
        let (&Walker { job, level, threads, lane_order, stretch, batch_len, .. }, mut left) =
            (self, pass(self, None)?);
        if left.is_empty() || self.kernel.is_lossless() {
            return Ok(left);
        }
        let lossless = select::lossless(level, &job.rule);
        // Where many sums fail together, they cancel, and twice the precision may well not do.
        let cancels = lossless.is_some() && left.len() >= 4 && 2 * left.len() > outputs;
        let (positions, wider) =
            (job.plan.positions() as u128, select::wider(level, &job.rule).filter(|_| !cancels));
        for (choice, cost) in [(wider, WIDER_COST), (lossless, LOSSLESS_COST)] {
            let Some(choice) = choice else { continue };
            // Each output also has a cost of its own.
            let (again, exact) =
                (cost * positions + 6 * choice.kernel.words() as u128, EXACT_COST * (positions + 14));
            if left.len() as u128 * exact > outputs as u128 * again {
                let (kernel, loader) = (&*choice.kernel, Loader::new(job, level, &choice));
                left = pass(
                    &Walker { job, level, threads, kernel, loader, lane_order, stretch, batch_len },
                    Some(left),
                )?;
            }
        }
        Ok(left)
    }

    fn is_indexed(&self) -> bool {
        self.job.rule.definition.finisher == Finisher::Index
    }

    pub fn batches(&self) -> usize {
        self.job.plan.outputs() / self.stretch * self.stretch.div_ceil(self.batch_len)
    }

    pub fn batch(&self, index: usize) -> Range<usize> {
        let per_stretch = self.stretch.div_ceil(self.batch_len);
        let (base, first) = (index / per_stretch * self.stretch, index % per_stretch * self.batch_len);
        base + first..base + self.stretch.min(first + self.batch_len)
    }

    /// The estimates of a batch, with a lane for each output.
    pub fn estimate(&self, outputs: Range<usize>) -> Result<Borrowed> {
        let (positions, words) = (self.job.plan.positions(), self.kernel.words());
        let octets = outputs.len().div_ceil(LANES);
        let parts = self.threads.parts(self.batches(), outputs.len().saturating_mul(positions));
        let part_len = positions
            .div_ceil(parts)
            .min(LONGEST_PART / outputs.len())
            .next_multiple_of(if self.lane_order == LaneOrder::Rows { 64 } else { 16 });
        let part = |part: usize| {
            let (mut work, range) = (Borrowed::take(), part * part_len..positions.min((part + 1) * part_len));
            work.outputs.make_room(octets, words);
            origins::fill(self.job, outputs.clone(), &mut work.outputs.origins[..octets]);
            match self.lane_order {
                LaneOrder::Rows => self.along_rows(outputs.clone(), range, &mut work),
                LaneOrder::Columns => self.down_columns(outputs.clone(), range, &mut work),
                LaneOrder::Gathered => self.gathered(outputs.clone(), range, true, &mut work),
            }
            Ok(work)
        };
        let join = |mut work: Borrowed, other: Borrowed| {
            self.merge(&mut work.outputs, &other.outputs, octets);
            Ok(work)
        };
        self.threads.fold(0..positions.div_ceil(part_len), &part, &join)
    }

    /// How many elements of a lane's output were not left out.
    pub fn count(&self, work: &Workspace, lane: usize) -> f64 {
        if self.job.is_masked() {
            lanes(&work.outputs.counts)[lane]
        } else {
            self.job.plan.positions() as f64
        }
    }

    /// The numbers whose exact sum is a lane's, if nothing was lost.
    pub fn summands<'w>(
        &self,
        work: &'w Workspace,
        lane: usize,
    ) -> Option<impl Iterator<Item = f64> + use<'w>> {
        let (words, summands) = (self.kernel.words(), self.kernel.summands());
        let partial = work.outputs.partials[lane / LANES * words..][..words]
            .iter()
            .map(move |word| word.0[lane % LANES]);
        let is_exact =
            |(at, word): (usize, f64)| if summands.contains(&at) { word.is_finite() } else { word == 0.0 };
        partial.clone().enumerate().all(is_exact).then_some(partial)
    }

    fn merge(&self, into: &mut Estimates, from: &Estimates, octets: usize) {
        self.kernel.merge(&mut into.partials[..octets * self.kernel.words()], &from.partials);
        if self.job.is_masked() {
            let counts = lanes_mut(&mut into.counts[..octets]);
            counts.iter_mut().zip(lanes(&from.counts)).for_each(|(count, more)| *count += more);
        }
    }

    /// Stores a batch's results, and lists the outputs among them that are undecided.
    pub fn store(&self, outputs: Range<usize>, out: Memory<'_>) -> Result<Vec<usize>> {
        let work = &mut *self.estimate(outputs.clone())?;
        let (job, size, mut undecided) = (self.job, self.job.rule.output.size(), Vec::new());
        let count = (!job.is_masked()).then(|| job.plan.positions() as f64);
        let finishing = Finishing { ending: &Ending::new(&job.rule), outputs: outputs.len(), size, count };
        reserve(&mut work.spare, outputs.len().next_multiple_of(LANES) * size);
        self.kernel.finish(&finishing, &mut work.outputs, &mut work.spare, &mut undecided);
        for run in runs(&job.plan.kept, outputs.clone()) {
            let side = Side { len: run.dim.len, from: size as isize, to: run.dim.step[OUT] };
            // SAFETY: the results were just written, and this batch alone writes these outputs.
            unsafe {
                let from = work.spare.as_ptr().cast::<u8>().add((run.first - outputs.start) * size);
                copy::rectangle(
                    size,
                    false,
                    from,
                    out.host((job.plan.start + run.at)[OUT]),
                    Side::ONCE,
                    side,
                );
            }
        }
        undecided.iter_mut().for_each(|output| *output += outputs.start);
        Ok(undecided)
    }

    /// Lists the patches of a panel of outputs by positions, or of positions by outputs.
    fn patches(
        &self,
        outputs: &Range<usize>,
        positions: &Range<usize>,
        outputs_are_rows: bool,
        into: &mut Vec<Patch>,
    ) {
        let plan = &self.job.plan;
        into.clear();
        for kept in runs(&plan.kept, outputs.clone()) {
            into.extend(runs(&plan.reduced, positions.clone()).map(|reduced| {
                let mut sides: [(Dim, usize); 2] =
                    [(kept.dim, kept.first - outputs.start), (reduced.dim, reduced.first - positions.start)];
                sides.rotate_left(usize::from(!outputs_are_rows));
                let [(rows, row), (columns, column)] = sides;
                Patch { at: plan.start + kept.at + reduced.at, rows, columns, row, column }
            }));
        }
    }

    /// A tile over loaded cursors, for a kernel that takes all of each octet's steps in one turn.
    fn tile(
        &self,
        cursors: [Option<Loaded>; 3],
        cursor: impl Fn(Loaded) -> Cursor,
        octets: usize,
        steps: Steps,
    ) -> Tile {
        Tile {
            cursors: cursors.map(|rows| rows.map_or(Cursor::ALL_TRUE, &cursor)),
            octets,
            steps,
            tail: 0,
            turn: usize::MAX / 2,
            interleaved: false,
            ahead: cursors[VALUES].and_then(|rows| rows.to_next).unwrap_or(AHEAD),
            masked: self.job.is_masked(),
            skip_nan: self.loader.skip_nan,
            keying: self.job.rule.keying(),
            fresh: false,
        }
    }
}

impl Walker<'_> {
    /// A tile that is one stretch of memory, read as several streams if it is long enough.
    fn in_streams(&self, tile: Tile) -> Tile {
        let step = tile.cursors[VALUES].step.unsigned_abs();
        let is_long = step * tile.steps.count >= STREAMS_FROM && step <= STREAM_TURN / 8;
        let interleaved = is_long && !self.is_indexed();
        if interleaved { Tile { interleaved, ..in_turns(tile) } } else { tile }
    }
}

/// A tile whose streams each advance by about [`STREAM_TURN`] bytes at a time.
fn in_turns(tile: Tile) -> Tile {
    let step = tile.cursors[VALUES].step.unsigned_abs();
    let turn = (STREAM_TURN / step).next_power_of_two().min(MAX_STEPS);
    Tile { turn, ahead: (2 * turn * step) as isize, ..tile }
}

fn lanes(words: &[Word]) -> &[f64] {
    bytemuck::cast_slice(words)
}

fn lanes_mut(words: &mut [Word]) -> &mut [f64] {
    bytemuck::cast_slice_mut(words)
}

/// Cuts a range into pieces of at most `len`.
fn chunks(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(len).map(move |start| start..range.end.min(start.saturating_add(len)))
}
