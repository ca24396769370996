//! Groups, histograms and accumulators, on CUDA and OpenCL.

use bytemuck::cast_slice_mut;
use truesum_device::{Api, Gpu, Queue};
use truesum_exact::superaccumulator::MOST_ADDS;
use truesum_exact::{Result, Rule, Superaccumulator, Terms, refuse};
use truesum_plan::{Bins, Dim, Dims, GroupJob, Index, Job, KEYS, MASK, OUT, Place, SECOND, VALUES, simplify};

use crate::exact::{self, BY_BINS, BY_KEYS, BY_SEGMENTS, Elements, Planes};
use crate::feed::Piece;
use crate::schedule::{Buffers, Schedule};

/// The words of the groups take at most this much, or an eighth of the device.
const MOST_BYTES: u64 = 4 << 30;
/// There is room for this many planes, which ordinary data does not reach, or for this many words if that is more.
const USUAL_PLANES: usize = 32;
const LEAST_WORDS: usize = 1 << 21;

pub fn check_has_groups(gpu: &Gpu) -> Result<()> {
    if gpu.info().api == Api::WebGpu {
        refuse!(
            Unsupported,
            "groups and accumulators need 64-bit atomics, which {gpu} lacks; use cpu, cuda or opencl"
        );
    }
    Ok(())
}

/// The exact state of a job whose arrays are on `gpu`. It waits for the survey, so as to make only the planes that are needed.
pub fn accumulate(gpu: &Gpu, job: &Job<'_>) -> Result<Superaccumulator> {
    let (Job { rule, inputs, plan }, mut schedule) = (job, Schedule::new(gpu)?);
    let mut dims: Dims = plan.kept.iter().chain(&plan.reduced).copied().collect();
    dims.sort_by_key(|dim| std::cmp::Reverse(dim.pace()));
    simplify(&mut dims);
    let [values, second, mask] = Piece::resident(job).inputs;
    let arrays = [values, second, mask, None].map(|buffer| Some((buffer?, 0)));
    let elements = Elements {
        places: std::array::from_fn(|slot| arrays[slot].map(|_| Place::Array(slot))),
        start: plan.start,
        dims: &dims,
    };
    // SAFETY: the launches are made for the job's own arrays, and each caller allocates what they reserved.
    let run = |schedule: &Schedule, scratch| unsafe {
        schedule.run(&Queue::own(gpu), Buffers { arrays, scratch: Some(scratch) })
    };

    let mut launch = exact::Job::new(rule, inputs[MASK].map(|mask| mask.dtype));
    launch.outputs = plan.outputs();
    let mut planes = Planes::survey(&mut schedule, rule, launch, plan.positions(), elements)?;
    let (scratch, mut surveyed) =
        (gpu.allocate(schedule.scratch_bytes())?, vec![0; schedule.scratch_bytes()]);
    run(&schedule, &scratch)?;
    scratch.read(0, &mut surveyed)?;

    let slots = Planes::slots(&surveyed[planes.job.layout..][..Planes::LAYOUT_BYTES]);
    schedule.clear();
    planes.make_room(&mut schedule, slots.len().max(1) * plan.outputs());
    planes.fill(&mut schedule, 0)?;
    let scratch = gpu.allocate(schedule.scratch_bytes())?;
    scratch.write(0, &surveyed)?;
    run(&schedule, &scratch)?;

    let mut sums = Superaccumulator::new(plan.outputs());
    sums.prepare(MOST_ADDS)?;
    for (plane, &slot) in slots.iter().enumerate() {
        scratch.read(planes.job.words + 8 * plane * sums.outputs(), cast_slice_mut(sums.plane(slot)?))?;
    }
    Ok(sums)
}

/// Adds the launches that write each group's results. Only the types of the job's arrays are used. For segments, the third
/// array is their offsets.
pub fn schedule_groups(schedule: &mut Schedule, job: &GroupJob<'_>) -> Result<()> {
    let mut launch = exact::Job::new(&job.rule, job.inputs[KEYS].map(|keys| keys.dtype));
    launch.index = if let Index::Keys(_) = job.index { BY_KEYS } else { BY_SEGMENTS };
    (launch.size, launch.width, launch.outputs) = (job.groups(), job.width(), job.groups() * job.width());
    let (rows, columns) =
        (job.rows_of(&(0..job.groups())), job.columns.iter().copied().filter(|dim| dim.len > 1));
    let dims: Dims = [Dim { len: rows.len(), ..job.rows }].into_iter().chain(columns).collect();
    (launch.header.start, launch.key_stride) = (job.start + job.rows.step * rows.start, job.rows.step[KEYS]);
    let places = [Some(VALUES), job.inputs[SECOND].map(|_| SECOND), Some(KEYS), Some(OUT)]
        .map(|slot| slot.map(Place::Array));
    add_and_finish(
        schedule,
        &job.rule,
        launch,
        job.rows.len,
        Elements { places, start: launch.header.start, dims: &dims },
    )
}

/// The same for a histogram's bins. The job's third array has the elements that are binned, and only the parts of a complex number are kept.
pub fn schedule_histogram(
    schedule: &mut Schedule,
    Job { rule, inputs, plan }: &Job<'_>,
    bins: &Bins,
) -> Result<()> {
    let mut launch = exact::Job::new(rule, inputs[KEYS].map(|elements| elements.dtype));
    (launch.index, launch.size, launch.greatest_key) = (BY_BINS, bins.least.len(), bins.greatest);
    (launch.width, launch.outputs) = (plan.outputs(), bins.count() * plan.outputs());
    launch.bins = schedule.constant(bytemuck::cast_slice(&bins.least))?;
    let values = if rule.terms() == Terms::Nothing { KEYS } else { VALUES };
    let places = [Some(values), None, Some(KEYS), Some(OUT)].map(|slot| slot.map(Place::Array));
    let dims: Dims = plan.reduced.iter().chain(plan.kept.iter().filter(|dim| dim.len > 1)).copied().collect();
    add_and_finish(
        schedule,
        rule,
        launch,
        plan.positions(),
        Elements { places, start: plan.start, dims: &dims },
    )
}

/// Each output has at most so many positions.
fn add_and_finish(
    schedule: &mut Schedule,
    rule: &Rule,
    launch: exact::Job,
    positions: usize,
    elements: Elements<'_>,
) -> Result<()> {
    let (mut planes, places) =
        (Planes::survey(schedule, rule, launch, positions, elements)?, elements.places);
    let (gpu, outputs) = (schedule.gpu(), launch.outputs);
    let limit = MOST_BYTES.min(gpu.info().memory / 8).min(gpu.limits().binding_bytes) as usize / 8;
    let wanted =
        outputs.saturating_mul(planes.most).min(outputs.saturating_mul(USUAL_PLANES).max(LEAST_WORDS));
    let room = wanted.min(limit).max(planes.most);
    planes.make_room(schedule, room);
    // With no groups, one pass still finds that the keys are out of range.
    for pass in 0..outputs.div_ceil(room / planes.most).max(1) {
        planes.fill(schedule, pass)?;
        planes.job.over_outputs(schedule, "finish_outputs", places)?;
    }
    planes.job.in_one_block(schedule, "report", places)
}
