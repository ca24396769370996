//! Matrix products on CUDA and OpenCL.
//!
//! Narrow factors begin with `rough`, and `fine` redoes the tiles where that left many entries undecided. Other factors begin with
//! `fine`, or in a large product with `sliced` before it, and the deep form of `fine` redoes those tiles. Where tiles are few, a pass
//! splits the depth among blocks, and `merge` follows it. `settle` comes last, as after any estimate.

mod covariance;
mod job;
mod source;
mod tiling;

use std::ops::Range;

use bytemuck::Zeroable;
pub use covariance::{CovarianceBlock, schedule_covariances};
use job::Job;
use source::Pass;
pub use source::kernel_sources;
use tiling::{LINE_BYTES, Precision, SLICES_BYTES, Tiling};
use truesum_device::{BLOCK_SIZE, Source};
use truesum_exact::{DType, Result, Rule};
use truesum_plan::{BIAS, Dim, Layout, MatrixPlan, Place, SECOND, VALUES};

use crate::exact::Settling;
use crate::schedule::{NOWHERE, Places, Schedule};
use crate::variant::Variant;

/// With no more products than this for each multiprocessor, or with a side of one or two, settling every entry takes only a few times the estimate.
const NEVER_REFINED: usize = 1 << 18;

const ARRAYS: Places =
    [Some(Place::Array(0)), Some(Place::Array(1)), Some(Place::Array(2)), Some(Place::Array(3))];

struct Launches<'a> {
    schedule: &'a mut Schedule,
    plan: &'a MatrixPlan,
    places: Places,
    job: Job,
    /// The scratch memory that one pass after another works in.
    workspace: Range<usize>,
}

impl<'a> Launches<'a> {
    fn new(schedule: &'a mut Schedule, plan: &'a MatrixPlan, places: Places) -> Result<Launches<'a>> {
        let [batches, _] = schedule.loops([&plan.batches, &[]])?;
        let (axes, entries) = ([plan.rows, plan.columns, plan.depth], plan.entries());
        let mut job = Job { batches, axes, entries, marks: NOWHERE, tallies: NOWHERE, ..Job::zeroed() };
        (job.header.start, job.crowded) = (plan.start, schedule.reserve(1));
        Ok(Launches { schedule, plan, places, job, workspace: 0..0 })
    }

    /// The bytes of the factors and the result.
    fn footprint(&self, rule: &Rule) -> usize {
        let MatrixPlan { batches, rows, columns, depth, .. } = self.plan;
        let bytes = |slot: usize, lines: &Dim, dtype: DType| {
            let moving = batches.iter().chain([lines, depth]).filter(|dim| dim.step[slot] != 0);
            moving.fold(dtype.size(), |bytes, dim| bytes * dim.len)
        };
        self.plan.entries() * rule.output.size()
            + bytes(VALUES, rows, rule.input)
            + bytes(SECOND, columns, rule.second.unwrap_or(rule.input))
    }

    fn workspace_of(&mut self, bytes: usize) -> usize {
        if bytes > self.workspace.len() {
            let start = self.schedule.reserve(bytes);
            self.workspace = start..start + bytes;
        }
        self.workspace.start
    }

    /// Cuts the factors into slices, and multiplies those.
    fn add_sliced(&mut self, pass: Pass<'_>, tiling: Tiling) -> Result<()> {
        let (line_count, job) = (tiling.lines(self.plan), self.job.tiled(tiling, self.plan));
        let pieces_bytes = line_count * tiling.split_depth * SLICES_BYTES;
        let pieces = self.workspace_of(pieces_bytes + line_count * LINE_BYTES);
        let (job, [slice, sliced]) =
            (Job { pieces, lines: pieces + pieces_bytes, ..job }, pass.sliced(tiling.tile));
        self.in_launches(&slice, job, line_count / 16)?;
        self.in_launches(&sliced, job, job.tiles)
    }

    /// A pass, and its merge if it has one.
    fn add(&mut self, pass: Pass<'_>) -> Result<()> {
        let (plan, gpu, partial_bytes) =
            (self.plan, self.schedule.gpu().clone(), pass.precision.partial_bytes());
        let tiling = Tiling::quickest(&gpu, plan, pass.precision, self.footprint(pass.rule));
        let Tiling { tile, splits, .. } = tiling;
        let (tiles, is_split) = (tiling.blocks(plan), splits > 1 || pass.is_centred);
        let partials =
            if is_split { self.workspace_of(splits * plan.entries() * partial_bytes) } else { NOWHERE };
        let job = Job { partials, ..self.job.tiled(tiling, plan) };
        let source = pass.source(tile, [VALUES, SECOND].map(|slot| plan.lies_along_depth(slot)), is_split);
        if pass.precision == Precision::Rough {
            self.in_launches(&source, job, tiles)?;
        } else {
            // Its blocks go round the tiles. Where they seldom have anything to do, they are few enough to end at once.
            let most = if pass.refines { tile.resident * gpu.info().compute_units } else { tiles };
            let blocks = tiles.min(most).min(gpu.limits().groups);
            self.schedule.push(&source, blocks, true, &Job { blocks, ..job }, self.places)?;
        }
        match is_split {
            true => self.in_launches(&pass.merge(), job, plan.entries().div_ceil(BLOCK_SIZE)),
            false => Ok(()),
        }
    }

    fn in_launches(&mut self, source: &Source, job: Job, blocks: usize) -> Result<()> {
        let most = self.schedule.gpu().limits().groups;
        (0..blocks).step_by(most).try_for_each(|first_block| {
            self.schedule.push(
                source,
                most.min(blocks - first_block),
                true,
                &Job { first_block, ..job },
                self.places,
            )
        })
    }
}

/// Adds the launches of products that have at least one entry. The factors, any bias and the result are the caller's arrays.
pub fn schedule_matmul(
    schedule: &mut Schedule,
    rule: &Rule,
    bias: Option<DType>,
    plan: &MatrixPlan,
) -> Result<()> {
    let mut places = ARRAYS;
    places[BIAS] = places[BIAS].filter(|_| bias.is_some());
    let mut settling = Settling::new(schedule, rule, [plan.entries(), plan.depth.len], Layout::Rows, 1)?;
    settling.bias = bias;

    // The narrow tiles are tall.
    let (mut tall, mut tall_rule, mut tall_places) = (plan.clone(), *rule, places);
    if plan.rows.len < plan.columns.len.min(128) {
        (tall, tall_rule) = (plan.transposed(), rule.with_factors_traded());
        tall_places.swap(VALUES, SECOND);
    }
    let mut launches = Launches::new(schedule, &tall, tall_places)?;
    (launches.job.marks, launches.job.tallies) = (settling.marks, settling.tallies);
    let [usual, finer] = if rule.suits_rough_product() {
        [Precision::Rough, Precision::Fine]
    } else {
        [Precision::Fine, Precision::Deep]
    };
    let first = Pass { rule: &tall_rule, bias, precision: usual, refines: false, is_centred: false };
    let gpu = launches.schedule.gpu();
    let is_refined = rule.output.is_float()
        && tall.columns.len > 2
        && plan.entries().saturating_mul(plan.depth.len) > NEVER_REFINED * gpu.info().compute_units;
    let slicing = match usual {
        Precision::Fine if is_refined => Tiling::for_slices(gpu, &tall, launches.footprint(&tall_rule)),
        _ => None,
    };
    if let Some(tiling) = slicing {
        launches.add_sliced(Pass { precision: Precision::Sliced, ..first }, tiling)?;
    }
    launches.add(Pass { refines: slicing.is_some(), ..first })?;
    if is_refined {
        launches.add(Pass { precision: finer, refines: true, ..first })?;
    }
    settling.schedule(schedule, Variant { rule, masked: false }, &plan.dot_products(), places)
}

/// Adds the launches that estimate one product of centred factors, as three f64 for each entry. The third array has the pivots of
/// the rows and then those of the columns. The rule's output is f64, and the result's offsets are for that, so 8 bytes are one entry.
pub fn schedule_centred_products(schedule: &mut Schedule, rule: &Rule, plan: &MatrixPlan) -> Result<()> {
    Launches::new(schedule, plan, ARRAYS)?.add(Pass {
        rule,
        bias: None,
        precision: Precision::Fine,
        refines: false,
        is_centred: true,
    })
}
