//! Lanes along the outputs, one lane each. Narrow columns are first widened, by taking several of their
//! rows as one.

use std::ops::Range;

use super::{AHEAD, PANEL, Walker, Workspace, chunks, lanes, lanes_mut};
use crate::estimates::Estimates;
use crate::families::Steps;
use crate::kernel::{Cursor, MAX_STEPS, Tile};
use crate::load::{Loaded, Patch, Scratch};
use truesum_plan::{Dim, VALUES, runs};
use truesum_simd::lanes::*;

/// Rows of a wide tile that are read side by side. Processors prefetch only so many streams.
const ROWS_ABREAST: usize = 8;

/// Bytes that prefetches run ahead along each of those rows.
const COLUMNS_AHEAD: isize = 512;

/// The widest that folding makes a row.
const WIDEST_FOLD: usize = 512;

/// Where a panel's estimates go.
struct Target<'a> {
    octets: &'a mut Estimates,
    first_octet: usize,
    fresh: bool,
    scratch: &'a mut Scratch,
    states: &'a mut Vec<Word>,
}

impl Walker<'_> {
    /// The outputs lie in one run.
    pub fn down_columns(&self, outputs: Range<usize>, positions: Range<usize>, work: &mut Workspace) {
        if let Some(fold) = self.fold(outputs.len(), positions.len()) {
            return self.folded(outputs, positions, fold, work);
        }
        let plan = &self.job.plan;
        let whole_octets = outputs.len() / LANES;
        if whole_octets == 0 || plan.inner_reduced().len < ROWS_ABREAST.min(plan.positions()) {
            return self.gathered(outputs, positions, true, work);
        }
        // A last, partial octet is read as the end of a whole one, and in step with the others, while its rows are in cache.
        let (overlap, words) = (outputs.len().next_multiple_of(LANES) - outputs.len(), self.kernel.words());
        if overlap > 0 {
            lanes_mut(&mut work.outputs.origins)
                .copy_within(outputs.len() - LANES..outputs.len(), whole_octets * LANES);
        }
        let parts =
            [(outputs.start, whole_octets, 0), (outputs.end - LANES, usize::from(overlap > 0), whole_octets)];
        for stretch in chunks(positions.clone(), MAX_STEPS) {
            for run in runs(&plan.reduced, stretch) {
                for (first, octets, first_octet) in parts.into_iter().filter(|&(_, octets, _)| octets > 0) {
                    let columns = Dim { len: octets * LANES, ..plan.inner_kept() };
                    let patch =
                        Patch { at: plan.output(first) + run.at, rows: run.dim, columns, row: 0, column: 0 };
                    let Workspace { outputs: octets, scratch, spare: states, .. } = work;
                    self.tall_patch(
                        patch,
                        run.first,
                        1,
                        Target { octets, first_octet, fresh: run.first == positions.start, scratch, states },
                    );
                }
            }
        }
        if overlap > 0 {
            let Estimates { partials, counts, origins, .. } = &mut work.outputs;
            let last = partials[whole_octets * words..][..words]
                .iter_mut()
                .chain([&mut counts[whole_octets], &mut origins[whole_octets]]);
            last.for_each(|word| word.0.copy_within(overlap.., 0));
        }
    }

    /// Any outputs and positions, through scratch memory.
    pub fn gathered(
        &self,
        outputs: Range<usize>,
        positions: Range<usize>,
        fresh: bool,
        work: &mut Workspace,
    ) {
        for stretch in chunks(positions.clone(), (PANEL / outputs.len()).clamp(32, MAX_STEPS)) {
            self.patches(&outputs, &stretch, false, &mut work.patches);
            let steps =
                Steps { count: stretch.len(), first_position: stretch.start as f64, position_step: 1.0 };
            let Workspace { outputs: octets, scratch, spare: states, patches, .. } = work;
            let fresh = fresh && stretch.start == positions.start;
            self.panel(
                patches,
                outputs.len(),
                steps,
                Target { octets, first_octet: 0, fresh, scratch, states },
            );
        }
    }

    /// How many rows to take as one, if that fills whole vectors and they follow each other in memory.
    fn fold(&self, width: usize, positions: usize) -> Option<usize> {
        let (kept, reduced) = (self.job.plan.inner_kept(), self.job.plan.inner_reduced());
        let follows = |(slot, _)| reduced.step[slot] == kept.step[slot] * width as isize;
        let least = LANES >> width.trailing_zeros().min(LANES.ilog2());
        let fold = least * if self.loader.is_in_place(kept) { 1 } else { 64usize.div_ceil(least * width) };
        let pays = fold > 1 && fold * width <= WIDEST_FOLD && reduced.len.min(positions) >= 16 * fold;
        (pays && self.job.streamed().all(follows)).then_some(fold)
    }

    fn folded(&self, outputs: Range<usize>, positions: Range<usize>, fold: usize, work: &mut Workspace) {
        let (plan, words, width) = (&self.job.plan, self.kernel.words(), outputs.len());
        let columns = Dim { len: fold * width, ..plan.inner_kept() };
        work.lanes.make_room(columns.len / LANES, words);
        let indexed = self.is_indexed();
        for (lane, origin) in lanes_mut(&mut work.lanes.origins)[..columns.len].iter_mut().enumerate() {
            *origin =
                if indexed { (lane / width) as f64 } else { lanes(&work.outputs.origins)[lane % width] };
        }

        // Rows that are left over at the end of a run go straight to the outputs' own lanes.
        let (mut lanes_fresh, mut outputs_fresh) = (true, true);
        for run in runs(&plan.reduced, positions) {
            let rows = Dim { len: run.dim.len / fold, step: run.dim.step * fold };
            if rows.len > 0 {
                let patch =
                    Patch { at: plan.output(outputs.start) + run.at, rows, columns, row: 0, column: 0 };
                let Workspace { lanes: octets, scratch, spare: states, .. } = work;
                let fresh = std::mem::take(&mut lanes_fresh);
                self.tall_patch(
                    patch,
                    run.first,
                    fold,
                    Target { octets, first_octet: 0, fresh, scratch, states },
                );
            }
            let left_over = run.first + rows.len * fold..run.first + run.dim.len;
            if !left_over.is_empty() {
                self.gathered(outputs.clone(), left_over, std::mem::take(&mut outputs_fresh), work);
            }
        }

        let (octets, copy) = (width.div_ceil(LANES), &mut work.fold_row);
        copy.make_room(octets, words);
        for row in 0..fold {
            let fresh = std::mem::take(&mut outputs_fresh);
            let into = if fresh { &mut work.outputs } else { &mut *copy };
            for (output, lane) in (0..width).zip(row * width..) {
                lanes_mut(&mut into.counts)[output] = lanes(&work.lanes.counts)[lane];
                for word in 0..words {
                    let value = work.lanes.partials[lane / LANES * words + word].0[lane % LANES];
                    into.partials[output / LANES * words + word].0[output % LANES] = value;
                }
            }
            if !fresh {
                self.merge(&mut work.outputs, copy, octets);
            }
        }
    }

    /// A patch of any height, whose rows are `position_step` positions apart.
    fn tall_patch(&self, patch: Patch, first_position: usize, position_step: usize, target: Target<'_>) {
        let tallest = if self.loader.is_in_place(patch.columns) {
            usize::MAX
        } else {
            (PANEL / patch.columns.len).max(32)
        };
        for rows in chunks(0..patch.rows.len, tallest) {
            let piece = Patch {
                at: patch.at + patch.rows.step * rows.start,
                rows: Dim { len: rows.len(), ..patch.rows },
                ..patch
            };
            let first_position = (first_position + rows.start * position_step) as f64;
            let steps = Steps { count: rows.len(), first_position, position_step: position_step as f64 };
            let fresh = target.fresh && rows.start == 0;
            let Target { first_octet, .. } = target;
            let target = Target {
                octets: target.octets,
                first_octet,
                fresh,
                scratch: target.scratch,
                states: target.states,
            };
            self.panel(&[piece], patch.columns.len, steps, target);
        }
    }

    fn panel(&self, patches: &[Patch], width: usize, steps: Steps, target: Target<'_>) {
        let cursor =
            |rows: Loaded| Cursor { first: rows.first, octet: rows.size * LANES as isize, step: rows.pitch };
        // SAFETY: the patches come from the plan, and the loader pads rows to whole vectors.
        unsafe {
            let cursors = self.loader.load(patches, (steps.count, width), false, target.scratch);
            let tile =
                Tile { fresh: target.fresh, ..self.tile(cursors, cursor, width.div_ceil(LANES), steps) };
            let in_place = matches!(patches, [patch] if self.loader.is_in_place(patch.columns));
            let Cursor { step, .. } = tile.cursors[VALUES];
            let turn = (AHEAD.unsigned_abs() / step.unsigned_abs().max(1)).max(ROWS_ABREAST);
            let tile = match (in_place && tile.octets > 1, step.abs() <= AHEAD) {
                (true, true) => Tile { turn, ahead: step * turn as isize, ..tile },
                // With a single turn, finishing comes next, and the next batch can arrive meanwhile.
                (true, false) if steps.count <= turn => Tile { ahead: AHEAD, ..tile },
                (true, false) => Tile { turn, ahead: COLUMNS_AHEAD, ..tile },
                (false, _) => tile,
            };
            let tile = if in_place { self.in_streams(tile) } else { tile };
            self.kernel.accumulate(&tile, target.octets, target.first_octet, target.states);
        }
    }
}
