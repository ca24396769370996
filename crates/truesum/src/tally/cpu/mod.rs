//! Fills tables on the host. Each thread has a table of its own, for some of the rows.

mod blocks;
mod load;
mod peel;
mod scatter;

use std::ops::Range;

use blocks::{Adder, QUEUE};
use load::load;
pub use load::whole_lanes;

use super::planes::{MOST_ADDS, Planes};
use super::source::{Index, Rows, bad_key};
use super::statistic::Recipe;
use crate::cpu::Team;
use crate::job::Operand;
use crate::plan::{Dim, Grid, Layout, OUT, Offsets, Plan, VALUES, locate, runs};
use crate::{Cpu, Result, View, vectorized};

/// A table of its own repays a thread that has this many elements for each output.
const ELEMENTS_AN_OUTPUT: usize = 8;
/// An element costs about as much as this many in a plain sum.
const COST: usize = 4;

/// Fills a table for each part, and merges them. Of several errors, the first part's is given.
fn in_parts(team: &Team, parts: usize, fill: &(impl Fn(usize) -> Result<Planes> + Sync)) -> Result<Planes> {
    let join = |head: Result<Planes>, tail: Result<Planes>| {
        let mut head = head?;
        head.absorb(tail?).map(|()| head)
    };
    team.enter(|| team.fold(0..parts, fill, &join))
}

/// The table of a reduction along axes. The plan's [`OUT`] offsets are indices of outputs.
pub fn along_axes(cpu: &Cpu, recipe: &Recipe, values: Operand<'_>, plan: &Plan) -> Result<Planes> {
    let (outputs, positions, level) = (plan.outputs(), plan.positions(), cpu.level()?);
    let team = Team::for_work(cpu, outputs * positions)?;
    // A row's lanes are joined for each part, which a short piece of it would not repay.
    let least = if plan.layout() == Layout::Rows { peel::MOST_ROWS * 8 } else { 16 * ELEMENTS_AN_OUTPUT };
    let parts = team.threads().min(positions / least).max(1);
    let boxes: Vec<_> =
        Grid::at_most(&plan.reduced, positions.div_ceil(parts).min(MOST_ADDS)).boxes().collect();
    in_parts(&team, boxes.len(), &|part| {
        let ((start, reduced), mut planes) = (&boxes[part], Planes::new(outputs));
        let positions = reduced.iter().map(|dim| dim.len).product();
        planes.prepare(positions)?;
        let mut adder = Adder::new(recipe, values, level, &mut planes);
        let is_across = plan.layout() != Layout::Rows;
        for columns in runs(&plan.kept, 0..outputs) {
            let (count, dim) = if is_across { (1, columns.dim) } else { (columns.dim.len, Dim::ONCE) };
            for at in (0..count).map(|column| plan.start + *start + columns.at + columns.dim.step * column) {
                for rows in runs(reduced, 0..positions) {
                    // SAFETY: these are the plan's elements and outputs.
                    unsafe { adder.add_block(at + rows.at, rows.dim, dim) }?;
                }
            }
        }
        adder.flush().map(|()| planes)
    })
}

/// The table of some groups, in about so many bytes. After theirs, it has the outputs of one more, for other rows.
pub fn of_groups(
    cpu: &Cpu,
    recipe: &Recipe,
    rows: &Rows<'_>,
    index: Index<'_>,
    groups: Range<usize>,
    bytes: usize,
) -> Result<Planes> {
    let (all, outputs) = (index.rows(&groups), (groups.len() + 1) * rows.width);
    let team = Team::for_work(cpu, (all.len() * rows.width).saturating_mul(COST))?;
    let threads = team.threads().min(all.len() / ELEMENTS_AN_OUTPUT / (groups.len() + 1)).max(1);
    let share = all.len().div_ceil(threads).clamp(1, MOST_ADDS);
    in_parts(&team, all.len().div_ceil(share).max(1), &|part| {
        let (first, mut planes) = (all.start + part * share, Planes::within(outputs, bytes / threads));
        add_groups(cpu, recipe, rows, index, &groups, first..all.end.min(first + share), &mut planes)
            .map(|()| planes)
    })
}

/// Adds at most [`MOST_ADDS`] rows to such a table, on this thread.
pub fn add_groups(
    cpu: &Cpu,
    recipe: &Recipe,
    rows: &Rows<'_>,
    index: Index<'_>,
    groups: &Range<usize>,
    part: Range<usize>,
    planes: &mut Planes,
) -> Result<()> {
    planes.prepare(part.len())?;
    let mut adder = Adder::new(recipe, rows.values, cpu.level()?, planes);
    match index {
        Index::Keys(keys, size) => {
            vectorized!(cpu.level()?, add_keyed(&mut adder, rows, keys, size, groups, part))?
        }
        Index::Segments(offsets) => {
            for (group, ends) in offsets[groups.start..=groups.end].windows(2).enumerate() {
                let (first, end) = (ends[0].max(part.start), ends[1].min(part.end));
                let at =
                    rows.start + rows.rows.step * first + Offsets::of(OUT, (group * rows.width) as isize);
                for columns in runs(&rows.columns, 0..if first < end { rows.width } else { 0 }) {
                    // SAFETY: the offsets were checked to be rows of the values.
                    unsafe {
                        adder.add_block(at + columns.at, Dim { len: end - first, ..rows.rows }, columns.dim)
                    }?;
                }
            }
        }
    }
    adder.flush()
}

#[inline(always)]
fn add_keyed(
    adder: &mut Adder<'_>,
    rows: &Rows<'_>,
    keys: &View<'_>,
    size: usize,
    groups: &Range<usize>,
    part: Range<usize>,
) -> Result<()> {
    let (mut lanes, width, stride) = ([0; QUEUE], rows.width, rows.rows.step[VALUES]);
    for first in part.clone().step_by(QUEUE) {
        let (lanes, at) = (&mut lanes[..QUEUE.min(part.end - first)], rows.start + rows.rows.step * first);
        // SAFETY: there is a key for each row.
        unsafe {
            load::<true>(
                keys.operand(),
                keys.offset + first as isize * keys.strides[0],
                keys.strides[0],
                lanes,
            )
        };
        if lanes.iter().fold(false, |any, &key| any | (key >= size as u64)) {
            return bad_key(keys, first + lanes.iter().take_while(|&&key| key < size as u64).count(), size);
        }
        lanes
            .iter_mut()
            .for_each(|key| *key = key.wrapping_sub(groups.start as u64).min(groups.len() as u64));
        if width < 8 {
            for column in (0..width).map(|column| at + locate(&rows.columns, column)) {
                // SAFETY: these are one column's elements in some of the rows.
                let outputs = unsafe { adder.queue(column[VALUES], stride, lanes.len()) }?;
                outputs
                    .iter_mut()
                    .zip(&*lanes)
                    .for_each(|(output, key)| *output = key * width as u64 + column[OUT] as u64);
            }
            continue;
        }
        for (row, &key) in lanes.iter().enumerate().filter(|(_, key)| **key < groups.len() as u64) {
            let at = at + rows.rows.step * row + Offsets::of(OUT, key as isize * width as isize);
            for run in runs(&rows.columns, 0..width) {
                // SAFETY: these are a row's elements, and its group's outputs.
                unsafe { adder.add_run(at + run.at, run.dim) }?;
            }
        }
    }
    Ok(())
}
