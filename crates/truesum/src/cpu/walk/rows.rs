//! Lanes along each output's elements. An output has a whole group, whose lanes are joined at the end.

use std::ops::Range;

use super::{BLOCK, Walker, Workspace, chunks, lanes, lanes_mut};
use crate::cpu::families::Steps;
use crate::cpu::kernel::{MAX_STEPS, Plane, Tile};
use crate::cpu::load::Rows;
use crate::cpu::simd::*;
use crate::op::Family;
use crate::plan::runs;

/// Shorter runs are gathered end to end, since each tile has a cost to close.
const SHORT_RUN: usize = 128;

/// The longest row that a kernel takes without closing a tile.
const ONE_TILE: usize = MAX_STEPS * LANES;

impl Walker<'_> {
    pub(super) fn along_rows(&self, outputs: Range<usize>, positions: Range<usize>, work: &mut Workspace) {
        let (plan, words, rows) = (&self.job.plan, self.kernel.words(), outputs.len());
        work.lanes.make_room(rows, words);
        let origins = &mut work.lanes.origins[..rows];
        match self.job.rule.op.family() {
            Family::Position => origins.fill(Word(std::array::from_fn(|lane| lane as f64))),
            Family::Moments | Family::Exponentials => {
                origins
                    .iter_mut()
                    .zip(lanes(&work.outputs.origins))
                    .for_each(|(row, &own)| *row = Word([own; LANES]));
            }
            _ => {}
        }

        let (inner, first) = (plan.inner_reduced(), positions.start);
        if inner.len < SHORT_RUN && plan.reduced.len() > 1 {
            for stretch in chunks(positions, ONE_TILE / 2) {
                self.rows_of(&outputs, stretch.clone(), (BLOCK / stretch.len()).max(1), first, work);
            }
        } else {
            let in_place = self.loader.is_in_place(inner);
            for run in runs(&plan.reduced, positions) {
                let stretch = run.first..run.first + run.dim.len;
                let together = match (in_place, stretch.len()) {
                    (true, ..=ONE_TILE) => rows,
                    (_, len) => (BLOCK / 4 / len).max(1),
                };
                self.rows_of(&outputs, stretch, together, first, work);
            }
        }

        self.kernel.fold_rows(&mut work.outputs.partials, &work.lanes.partials[..rows * words]);
        if self.job.is_masked() {
            let counts = lanes_mut(&mut work.outputs.counts).iter_mut();
            counts.zip(&work.lanes.counts[..rows]).for_each(|(count, row)| *count = row.0.iter().sum());
        }
    }

    /// Adds a stretch of positions to every row, `together` rows at a time. Position `first` starts them.
    fn rows_of(
        &self,
        outputs: &Range<usize>,
        stretch: Range<usize>,
        together: usize,
        first: usize,
        work: &mut Workspace,
    ) {
        let plan = &self.job.plan;
        let longest = if self.loader.is_in_place(plan.inner_reduced()) { usize::MAX } else { ONE_TILE };
        for run in runs(&plan.kept, outputs.clone()) {
            for rows in chunks(run.first..run.first + run.dim.len, together) {
                for positions in chunks(stretch.clone(), longest) {
                    self.patches(&rows, &positions, true, &mut work.patches);
                    let len = positions.len();
                    let steps = Steps {
                        count: len / LANES,
                        first_position: positions.start as f64,
                        position_step: LANES as f64,
                    };
                    let plane = |rows: Rows| Plane {
                        first: rows.first,
                        group: rows.pitch,
                        step: rows.size * LANES as isize,
                    };
                    // SAFETY: the patches come from the plan, and the tile reads exactly their elements.
                    unsafe {
                        let planes =
                            self.loader.load(&work.patches, (rows.len(), len), true, &mut work.scratch);
                        let tile = self.tile(planes, plane, rows.len(), steps);
                        let tile = Tile { tail: len % LANES, fresh: positions.start == first, ..tile };
                        self.kernel.accumulate(
                            &tile,
                            &mut work.lanes,
                            rows.start - outputs.start,
                            &mut work.spare,
                        );
                    }
                }
            }
        }
    }
}
