//! Fills tables on CUDA and OpenCL, with atomic additions of whole numbers.
//!
//! A first pass finds which planes the elements need. The device rounds what fits 128 bits; the host finishes
//! variances, and any table with a wider sum.

mod job;

use std::ops::Range;

use bytemuck::{bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
pub use job::kernel_source;
use job::{BY_KEYS, BY_SEGMENTS, Job, code_of};
use truesum_device::{Api, Arg, Buffer, GROUP_SIZE, Gpu};

use super::finish::finish;
use super::planes::{BEST, COUNT, DIGIT, MOST_ADDS, Planes, SLOTS, SPECIALS, SQUARES, SUMS, UNITS};
use super::source::{Index, Rows, bad_key};
use super::statistic::Recipe;
use crate::array::Memory;
use crate::error::refuse;
use crate::job::Operand;
use crate::plan::{Dim, Dims, Grid, Offsets, Plan, VALUES};
use crate::{Cpu, Device, Result};

/// The words that a group of threads keeps in local memory.
const CACHE: usize = 2560;
/// A table of groups takes at most this much, or an eighth of the device.
const TABLE_BYTES: u64 = 4 << 30;

pub fn check_supported(device: &Device) -> Result<()> {
    if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
        refuse!(
            Unsupported,
            "groups and accumulators need 64-bit atomics, which {device} lacks; use cpu, cuda or opencl"
        );
    }
    Ok(())
}

/// The buffer of an array whose first element is at `start`.
fn resident<'a>(
    operand: Operand<'a>,
    start: isize,
    mut strides: impl Iterator<Item = isize>,
) -> Result<&'a Buffer> {
    let Memory::Device(buffer) = operand.memory else { unreachable!("arrays are moved to the device first") };
    let is_aligned = |offset: isize| offset % operand.dtype.size() as isize == 0;
    if operand.swapped || !is_aligned(start + buffer.misalignment() as isize) || !strides.all(is_aligned) {
        refuse!(Unsupported, "{} reads only aligned little-endian elements; use cpu", buffer.gpu());
    }
    Ok(buffer)
}

/// Some elements on a device, and the planes that they need.
struct Run<'a> {
    gpu: &'a Gpu,
    job: Job,
    values: &'a Buffer,
    /// Keys or offsets, or else any buffer.
    index: &'a Buffer,
    /// Ascending.
    slots: Vec<usize>,
    /// Each slot's plane, and then each plane's slot.
    directory: Buffer,
    /// The complement of the first row whose key is out of range; and whether some output is unfinished.
    status: Buffer,
}

impl<'a> Run<'a> {
    fn new(recipe: &Recipe, values: Operand<'a>, start: Offsets, dims: &[Dim]) -> Result<Run<'a>> {
        let values = resident(
            values,
            start[VALUES],
            dims.iter().filter(|dim| dim.len > 1).map(|dim| dim.step[VALUES]),
        )?;
        let (gpu, mut is_needed) = (values.gpu(), vec![0u32; SLOTS]);
        let (directory, status) = (gpu.allocate(8 * SLOTS)?, gpu.allocate(16)?);
        [&directory, &status].into_iter().try_for_each(Buffer::zero)?;
        let mut run =
            Run { gpu, job: Job::new(recipe), values, index: values, slots: Vec::new(), directory, status };
        if recipe.statistic.has_sum() && recipe.is_whole() {
            is_needed[SUMS.start + UNITS] = 1;
        } else if recipe.statistic.has_sum() {
            run.each_box(start, dims, |job, dims| {
                run.launch("survey", job, job.elements, &[values, dims, &run.directory])
            })?;
            run.directory.read(0, cast_slice_mut(&mut is_needed))?;
        }

        let digits = if recipe.rule.input.fits_f32() { 1 } else { 2 };
        let slots_from = |slot: usize| {
            let squares = 0..if recipe.statistic.has_squares() { 2 * digits } else { 0 };
            let squares = squares.map(move |digit| SQUARES.start + 2 * (slot - SUMS.start) + DIGIT * digit);
            (0..digits).map(move |digit| slot + DIGIT * digit).chain(squares)
        };
        run.slots.extend(
            recipe
                .has_count()
                .then_some(COUNT)
                .into_iter()
                .chain(recipe.statistic.is_extreme().then_some(BEST)),
        );
        run.slots.extend(
            SPECIALS
                .filter(|&slot| is_needed[slot] != 0)
                .chain(SUMS.filter(|&slot| is_needed[slot] != 0).flat_map(slots_from)),
        );
        run.slots.sort_unstable();
        run.slots.dedup();
        let mut directory = vec![u32::MAX; 2 * SLOTS];
        for (plane, &slot) in run.slots.iter().enumerate() {
            (directory[slot], directory[SLOTS + plane]) = (plane as u32, slot as u32);
        }
        run.directory.write(0, cast_slice(&directory))?;
        run.job.planes = run.slots.len() as u32;
        Ok(run)
    }

    /// Each group of threads takes a chunk of `len` things.
    fn launch(&self, entry: &'static str, job: &Job, len: u64, buffers: &[&Buffer]) -> Result<()> {
        let groups = (16 * self.gpu.info().compute_units).min(self.gpu.limits().groups) as u64;
        let least = if entry == "finish" { GROUP_SIZE } else { 4 * CACHE };
        let mut job = *job;
        job.chunk = len.div_ceil(groups).next_multiple_of(4 * GROUP_SIZE as u64).max(least as u64);
        let args: Vec<_> = [Arg::Value(bytes_of(&job))]
            .into_iter()
            .chain(buffers.iter().map(|buffer| Arg::Buffer(buffer)))
            .collect();
        // SAFETY: each caller lists its kernel's parameters. Offsets are those of checked views; the kernel drops
        // keys that are out of range, and digits for which the survey made no plane.
        Ok(unsafe {
            self.gpu.kernel(&kernel_source(entry))?.launch(len.div_ceil(job.chunk) as usize, &args)
        }?)
    }

    /// Visits the elements in boxes of at most [`MOST_ADDS`].
    fn each_box(
        &self,
        start: Offsets,
        dims: &[Dim],
        mut visit: impl FnMut(&Job, &Buffer) -> Result<()>,
    ) -> Result<()> {
        if dims.iter().any(|dim| dim.len == 0) {
            return Ok(());
        }
        Grid::at_most(dims, MOST_ADDS).boxes().try_for_each(|(at, dims)| {
            let mut job = self.job;
            (job.start, job.rank, job.elements) =
                (start + at, dims.len() as u32, dims.iter().map(|dim| dim.len as u64).product());
            visit(&job, &self.gpu.upload(cast_slice(&dims))?)
        })
    }

    fn download(&self, table: &Buffer) -> Result<Planes> {
        let mut planes = Planes::new(self.job.outputs as usize);
        planes.prepare(MOST_ADDS)?;
        for (plane, &slot) in self.slots.iter().enumerate() {
            table.read(8 * plane * planes.outputs(), cast_slice_mut(planes.plane(slot)?))?;
        }
        Ok(planes)
    }

    /// The table on the device; or, if an output has more `positions` than its words could take, on the host.
    fn fill(
        &mut self,
        start: Offsets,
        dims: &[Dim],
        outputs: usize,
        positions: usize,
    ) -> Result<(Buffer, Option<Planes>)> {
        let words = self.slots.len() * outputs;
        (self.job.outputs, self.job.copies) =
            (outputs as u64, 1 << (CACHE / words.max(1)).clamp(1, 32).ilog2());
        let (table, mut whole) =
            (self.gpu.allocate(8 * words)?, (positions > MOST_ADDS).then(|| Planes::new(outputs)));
        table.zero()?;
        self.each_box(start, dims, |job, dims| {
            self.launch(
                "add",
                job,
                job.elements,
                &[self.values, dims, self.index, &self.directory, &table, &self.status],
            )?;
            whole
                .iter_mut()
                .try_for_each(|whole| whole.absorb(self.download(&table)?).and_then(|()| Ok(table.zero()?)))
        })?;
        Ok((table, whole))
    }
}

/// The table of a reduction along axes.
pub fn along_axes(recipe: &Recipe, values: Operand<'_>, plan: &Plan) -> Result<Planes> {
    let mut dims: Dims = plan.kept.iter().chain(&plan.reduced).copied().collect();
    dims.sort_by_key(|dim| std::cmp::Reverse(dim.pace()));
    crate::plan::simplify(&mut dims);
    let mut run = Run::new(recipe, values, plan.start, &dims)?;
    let (table, whole) = run.fill(plan.start, &dims, plan.outputs(), plan.positions())?;
    whole.map_or_else(|| run.download(&table), Ok)
}

/// Writes each group's results.
pub fn of_groups(recipe: &Recipe, rows: &Rows<'_>, index: Index<'_>, out: &Buffer) -> Result<()> {
    let elements_of = |groups: &Range<usize>| {
        let (some, columns) = (index.rows(groups), rows.columns.iter().copied().filter(|dim| dim.len > 1));
        (
            rows.start + rows.rows.step * some.start,
            [Dim { len: some.len(), ..rows.rows }].into_iter().chain(columns).collect::<Dims>(),
        )
    };
    let (size, offsets) = (index.groups(), if let Index::Segments(offsets) = index { offsets } else { &[] });
    let ((start, dims), offsets) = (elements_of(&(0..size)), out.gpu().upload(cast_slice(offsets))?);
    let mut run = Run::new(recipe, rows.values, start, &dims)?;
    (run.job.index, run.index, run.job.size, run.job.width) =
        (BY_SEGMENTS, &offsets, size as u64, rows.width as u64);
    if let Index::Keys(keys, _) = index {
        run.index =
            resident(keys.operand(), keys.offset, keys.strides.iter().copied().filter(|_| keys.len() > 1))?;
        (run.job.index, run.job.key_type) = (BY_KEYS, code_of(keys.dtype));
        (run.job.key_start, run.job.key_stride) = (keys.offset as i64, keys.strides[0] as i64);
    }

    let room = TABLE_BYTES.min(run.gpu.info().memory / 8).min(run.gpu.limits().binding_bytes) as usize;
    let span = (room / 8 / run.slots.len().max(1) / rows.width).max(1);
    // With no groups, one pass still finds the first key that is out of range.
    for groups in (0..size.max(1)).step_by(span).map(|first| first..size.min(first + span)) {
        let ((start, dims), outputs) = (elements_of(&groups), groups.len() * rows.width);
        (run.job.first_group, run.job.groups) = (groups.start as u64, groups.len() as u64);
        let (table, whole) = run.fill(start, &dims, outputs, dims[0].len)?;
        let is_finished_there = whole.is_none() && !recipe.statistic.has_squares();
        if is_finished_there {
            run.launch("finish", &run.job, outputs as u64, &[&run.directory, &table, out, &run.status])?;
        }
        let mut status = [0u64; 2];
        run.status.read(0, bytes_of_mut(&mut status))?;
        if let (Index::Keys(keys, _), 1..) = (index, status[0]) {
            return bad_key(keys, !status[0] as usize, size);
        } else if !is_finished_there || status[1] != 0 {
            let (planes, bytes) =
                (whole.map_or_else(|| run.download(&table), Ok)?, recipe.rule.output.size());
            let mut results = vec![0; outputs * bytes];
            finish(&Cpu::new(), recipe, &planes, [groups.start, rows.width], &mut results)?;
            out.write(groups.start * rows.width * bytes, &results)?;
            run.status.zero()?;
        }
    }
    Ok(())
}
