//! Cuts a job into batches of outputs, and takes each batch from memory to stored results.

mod columns;
mod origins;
mod rows;

use std::cell::RefCell;
use std::ops::Range;

use super::Team;
use super::families::Steps;
use super::finish::Ending;
use super::groups::{Finishing, Groups};
use super::kernel::{Kernel, MAX_STEPS, Plane, Tile};
use super::load::{Loader, Patch, Rows, Scratch};
use super::select::Choice;
use super::simd::*;
use crate::array::copy::{self, Side};
use crate::job::Job;
use crate::op::Family;
use crate::plan::{Dim, Layout, OUT, VALUES, runs};

/// Elements in a block that goes through scratch memory.
const BLOCK: usize = 8192;

/// Bytes that prefetches run ahead of loads, along consecutive memory.
const AHEAD: isize = 2048;

/// Bytes that each of several streams is read for at a time, and the fewest that are cut into streams.
const STREAM_TURN: usize = 1024;
const STREAMS_FROM: usize = 128 << 10;

/// How the lanes of a vector lie in the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Course {
    /// Along one output's elements.
    Rows,
    /// Along adjacent outputs, within one run of them.
    Columns,
    /// Along outputs that are gathered from any runs, or transposed out of short rows.
    Gathered,
}

/// Memory that one batch works in. It is kept for the thread's next batch.
#[derive(Default)]
struct Workspace {
    /// One lane for each output.
    outputs: Groups,
    /// Several lanes for each output, before they are joined.
    lanes: Groups,
    spare: Vec<Word>,
    scratch: Scratch,
    patches: Vec<Patch>,
}

thread_local! {
    #[allow(clippy::vec_box)]
    static IDLE: RefCell<Vec<Box<Workspace>>> = const { RefCell::new(Vec::new()) };
}

impl Workspace {
    fn take() -> Box<Workspace> {
        IDLE.try_with(|idle| idle.borrow_mut().pop()).ok().flatten().unwrap_or_default()
    }

    fn release(self: Box<Self>) {
        let _ = IDLE.try_with(|idle| {
            if idle.borrow().len() < 4 {
                idle.borrow_mut().push(self);
            }
        });
    }
}

pub(super) struct Walker<'a> {
    job: &'a Job<'a>,
    level: Level,
    team: &'a Team,
    kernel: &'a dyn Kernel,
    loader: Loader<'a>,
    course: Course,
    /// Batches do not cross the ends of stretches of this many outputs.
    stretch: usize,
    batch_len: usize,
}

impl<'a> Walker<'a> {
    pub fn new(job: &'a Job<'a>, level: Level, choice: &'a Choice, team: &'a Team) -> Walker<'a> {
        let (plan, loader) = (&job.plan, Loader::new(job, level, choice));
        let (kept, positions) = (plan.inner_kept(), plan.positions());
        // A batch should repay its setup, stay in cache, and leave every thread some batches.
        let shared_out = plan.outputs() / (8 * team.threads());
        let rows_in_batch = (32 * BLOCK / positions)
            .min(if positions <= rows::BRIEF_ROW { 1024 } else { 256 })
            .min(shared_out.max(BLOCK / positions))
            .max(LANES);
        let widest = if loader.is_in_place(kept) { 2048 } else { 512 };
        let (course, stretch, batch_len) = match plan.layout() {
            Layout::Rows => (Course::Rows, plan.outputs(), rows_in_batch),
            Layout::Columns if kept.len.saturating_mul(positions) >= BLOCK / 4 => {
                (Course::Columns, kept.len, widest)
            }
            _ => (Course::Gathered, plan.outputs(), (BLOCK / 2 / positions).clamp(128, 1024)),
        };
        let batch_len = batch_len / LANES * LANES;
        Walker { job, level, team, kernel: &*choice.kernel, loader, course, stretch, batch_len }
    }

    /// The same batches, through another kernel.
    pub fn with_kernel<'b>(&'b self, choice: &'b Choice) -> Walker<'b> {
        let Walker { job, level, team, course, stretch, batch_len, .. } = *self;
        let (kernel, loader) = (&*choice.kernel, Loader::new(job, level, choice));
        Walker { job, level, team, kernel, loader, course, stretch, batch_len }
    }

    pub fn batches(&self) -> usize {
        self.job.plan.outputs() / self.stretch * self.stretch.div_ceil(self.batch_len)
    }

    pub fn batch(&self, index: usize) -> Range<usize> {
        let per_stretch = self.stretch.div_ceil(self.batch_len);
        let (base, first) = (index / per_stretch * self.stretch, index % per_stretch * self.batch_len);
        base + first..base + self.stretch.min(first + self.batch_len)
    }

    /// Stores a batch's results, and lists the outputs among them that are undecided.
    pub fn estimate(&self, outputs: Range<usize>) -> Vec<usize> {
        let (positions, words) = (self.job.plan.positions(), self.kernel.words());
        let groups = outputs.len().div_ceil(LANES);
        let parts = self.team.parts(self.batches(), outputs.len().saturating_mul(positions));
        let part_len = positions.div_ceil(parts).next_multiple_of(64);
        let part = |part: usize| {
            let (mut work, range) =
                (Workspace::take(), part * part_len..positions.min((part + 1) * part_len));
            work.outputs.make_room(groups, words);
            origins::fill(self.job, outputs.clone(), &mut work.outputs.origins[..groups]);
            match self.course {
                Course::Rows => self.along_rows(outputs.clone(), range, &mut work),
                Course::Columns => self.down_columns(outputs.clone(), range, &mut work),
                Course::Gathered => self.gathered(outputs.clone(), range, 0, true, &mut work),
            }
            work
        };
        let join = |mut work: Box<Workspace>, other: Box<Workspace>| {
            self.merge(&mut work.outputs, &other.outputs, groups);
            other.release();
            work
        };
        let mut work = self.team.fold(0..positions.div_ceil(part_len), &part, &join);
        let undecided = self.store(outputs, &mut work);
        work.release();
        undecided
    }

    fn merge(&self, into: &mut Groups, from: &Groups, groups: usize) {
        self.kernel.merge(&mut into.partials[..groups * self.kernel.words()], &from.partials);
        if self.job.is_masked() {
            let counts = lanes_mut(&mut into.counts[..groups]);
            counts.iter_mut().zip(lanes(&from.counts)).for_each(|(count, more)| *count += more);
        }
    }

    fn store(&self, outputs: Range<usize>, work: &mut Workspace) -> Vec<usize> {
        let (job, size, mut undecided) = (self.job, self.job.rule.output.size(), Vec::new());
        let count = (!job.is_masked()).then(|| job.plan.positions() as f64);
        let finishing = Finishing {
            ending: &Ending::new(&job.rule),
            groups: &work.outputs,
            outputs: outputs.len(),
            size,
            count,
        };
        reserve(&mut work.spare, outputs.len().next_multiple_of(LANES) * size);
        self.kernel.finish(&finishing, &mut work.spare, &mut undecided);
        for run in runs(&job.plan.kept, outputs.clone()) {
            let side = Side { len: run.dim.len, from: size as isize, to: run.dim.step[OUT] };
            // SAFETY: the results were just written, and this batch alone writes these outputs.
            unsafe {
                let from = work.spare.as_ptr().cast::<u8>().add((run.first - outputs.start) * size);
                copy::rectangle(
                    size,
                    false,
                    from,
                    job.out.host((job.plan.start + run.at)[OUT]),
                    Side::ONCE,
                    side,
                );
            }
        }
        undecided.iter_mut().for_each(|output| *output += outputs.start);
        undecided
    }

    /// Lists the patches of a block of outputs by positions, or of positions by outputs.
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

    /// A tile over loaded planes, for a kernel that takes all of each group's steps in one turn.
    fn tile(
        &self,
        planes: [Option<Rows>; 3],
        plane: impl Fn(Rows) -> Plane,
        groups: usize,
        steps: Steps,
    ) -> Tile {
        Tile {
            planes: planes.map(|rows| rows.map_or(Plane::ALL_TRUE, &plane)),
            groups,
            steps,
            tail: 0,
            turn: usize::MAX / 2,
            interleaved: false,
            ahead: planes[VALUES].and_then(|rows| rows.to_next).unwrap_or(AHEAD),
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
        let step = tile.planes[VALUES].step.unsigned_abs();
        let is_long = step * tile.steps.count >= STREAMS_FROM && step <= STREAM_TURN / 8;
        let interleaved = is_long && self.job.rule.op.family() != Family::Position;
        if interleaved { Tile { interleaved, ..in_turns(tile) } } else { tile }
    }
}

/// A tile whose streams each advance by about [`STREAM_TURN`] bytes at a time.
fn in_turns(tile: Tile) -> Tile {
    let step = tile.planes[VALUES].step.unsigned_abs();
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
