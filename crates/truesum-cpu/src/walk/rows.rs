//! Lanes along each output's elements. An output has a whole octet, whose lanes are joined at the end.

use std::ops::Range;

use super::{PANEL, Walker, Workspace, chunks, in_turns, lanes, lanes_mut};
use crate::families::Steps;
use crate::kernel::{Cursor, MAX_STEPS, STREAMS, Tile};
use crate::load::Loaded;
use truesum_exact::Terms;
use truesum_plan::runs;
use truesum_simd::lanes::*;

/// Shorter runs are gathered end to end, since each tile has a cost to close.
const SHORT_RUN: usize = 128;

/// The longest row that a kernel takes without closing a tile.
const ONE_TILE: usize = MAX_STEPS * LANES;

impl Walker<'_> {
    pub fn along_rows(&self, outputs: Range<usize>, positions: Range<usize>, work: &mut Workspace) {
        let (plan, words, rows) = (&self.job.plan, self.kernel.words(), outputs.len());
        let is_short =
            positions.len() == plan.positions() && positions.len() <= self.kernel.longest_whole_row();
        if is_short
            && plan.reduced.len() == 1
            && !self.job.is_masked()
            && self.joined_rows(&outputs, &positions, work)
        {
            return;
        }
        work.lanes.make_room(rows.next_multiple_of(2), words);
        let origins = &mut work.lanes.origins[..rows];
        match self.job.rule.terms() {
            _ if self.is_indexed() => origins.fill(Word(std::array::from_fn(|lane| lane as f64))),
            Terms::Squares | Terms::Moments | Terms::Exponentials => {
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
                self.rows_of(&outputs, stretch.clone(), (PANEL / stretch.len()).max(1), first, work);
            }
        } else {
            let in_place = self.loader.is_in_place(inner);
            for run in runs(&plan.reduced, positions) {
                let stretch = run.first..run.first + run.dim.len;
                let together = if in_place { rows } else { (PANEL / 4 / stretch.len()).max(1) };
                self.rows_of(&outputs, stretch, together, first, work);
            }
        }

        self.kernel.fold_rows(&mut work.outputs.partials, &mut work.lanes.partials, rows);
        if self.job.is_masked() {
            let counts = lanes_mut(&mut work.outputs.counts).iter_mut();
            counts.zip(&work.lanes.counts[..rows]).for_each(|(count, row)| *count = row.0.iter().sum());
        }
    }

    /// Rows so short that joining their lanes would take as long as adding them. Returns whether the kernel could take them so.
    fn joined_rows(&self, outputs: &Range<usize>, positions: &Range<usize>, work: &mut Workspace) -> bool {
        let in_place = self.loader.is_in_place(self.job.plan.inner_reduced());
        let together = if in_place {
            outputs.len()
        } else {
            (PANEL / 4 / positions.len()).max(1).next_multiple_of(LANES)
        };
        chunks(outputs.clone(), together).all(|rows| {
            let tile = self.row_tile(&rows, positions, work);
            // SAFETY: the tile was just loaded.
            unsafe { self.kernel.whole_rows(&tile, &mut work.outputs, rows.start - outputs.start) }
        })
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
                    let tile =
                        Tile { fresh: positions.start == first, ..self.row_tile(&rows, &positions, work) };
                    // Long rows are streams of their own; one that is left alone is cut into streams.
                    let is_long = positions.len() > ONE_TILE;
                    for octets in chunks(0..rows.len(), if is_long { STREAMS } else { rows.len() }) {
                        let (first, tile) = (rows.start - outputs.start + octets.start, tile.part(octets));
                        let tile = match tile.octets {
                            1 => self.in_streams(tile),
                            _ if is_long => in_turns(tile),
                            _ => tile,
                        };
                        // SAFETY: the tile was just loaded.
                        unsafe { self.kernel.accumulate(&tile, &mut work.lanes, first, &mut work.spare) };
                    }
                }
            }
        }
    }

    /// A tile with an octet for each row, which reads exactly these elements. It lasts until the next load.
    fn row_tile(&self, rows: &Range<usize>, positions: &Range<usize>, work: &mut Workspace) -> Tile {
        self.patches(rows, positions, true, &mut work.patches);
        let len = positions.len();
        // SAFETY: the patches come from the plan.
        let cursors = unsafe { self.loader.load(&work.patches, (rows.len(), len), true, &mut work.scratch) };
        let steps =
            Steps { count: len / LANES, first_position: positions.start as f64, position_step: LANES as f64 };
        let cursor =
            |rows: Loaded| Cursor { first: rows.first, octet: rows.pitch, step: rows.size * LANES as isize };
        Tile { tail: len % LANES, ..self.tile(cursors, cursor, rows.len(), steps) }
    }
}
