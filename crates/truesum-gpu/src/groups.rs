//! Groups and accumulators, on CUDA and OpenCL.

use std::ops::Range;

use truesum_device::{Api, Buffer, Gpu};
use truesum_exact::{Error, Result, Superaccumulator, refuse};
use truesum_plan::{Dim, Dims, GroupJob, Index, Job, KEYS, MASK, simplify};

use crate::exact::{self, BY_KEYS, BY_SEGMENTS, Elements, Faults, Planes};
use crate::feed::buffers_of;

/// The words of the groups take at most this much, or an eighth of the device.
const MOST_BYTES: u64 = 4 << 30;

pub fn check_has_groups(gpu: &Gpu) -> Result<()> {
    if gpu.info().api == Api::WebGpu {
        refuse!(
            Unsupported,
            "groups and accumulators need 64-bit atomics, which {gpu} lacks; use cpu, cuda or opencl"
        );
    }
    Ok(())
}

/// The exact state of a job whose arrays are on `gpu`.
pub fn accumulate(gpu: &Gpu, job: &Job<'_>) -> Result<Superaccumulator> {
    let Job { rule, inputs, plan } = job;
    let mut dims: Dims = plan.kept.iter().chain(&plan.reduced).copied().collect();
    dims.sort_by_key(|dim| std::cmp::Reverse(dim.pace()));
    simplify(&mut dims);
    let elements = Elements {
        inputs: buffers_of(*inputs, plan.start, &dims, &[])?,
        index: None,
        start: plan.start,
        dims: &dims,
    };
    let mut planes = Planes::survey(
        gpu,
        rule,
        exact::Job::new(rule, inputs[MASK].map(|mask| mask.dtype)),
        plan.positions(),
        &|visit| visit(elements),
    )?;
    let words = planes.filled(plan.outputs(), &|visit| visit(elements))?;
    planes.download(&words)
}

/// Writes each group's results.
pub fn reduce_groups(job: &GroupJob<'_>, out: &Buffer) -> Result<()> {
    let (gpu, size, width) = (out.gpu(), job.groups(), job.width());
    let mut launch = exact::Job::new(&job.rule, job.inputs[KEYS].map(|keys| keys.dtype));
    let offsets = match job.index {
        Index::Keys(_) => None,
        Index::Segments(offsets) => Some(gpu.upload(bytemuck::cast_slice(offsets))?),
    };
    (launch.index, launch.size, launch.width) =
        (if offsets.is_some() { BY_SEGMENTS } else { BY_KEYS }, size, width);
    (launch.first_key, launch.key_stride) = (job.start[KEYS], job.rows.step[KEYS]);
    let inputs = buffers_of(job.inputs, job.start, &[job.rows], &job.columns)?;
    let visit_rows = |groups: &Range<usize>, visit: &mut dyn FnMut(Elements<'_>) -> Result<()>| {
        let (rows, columns) = (job.rows_of(groups), job.columns.iter().copied().filter(|dim| dim.len > 1));
        let dims: Dims = [Dim { len: rows.len(), ..job.rows }].into_iter().chain(columns).collect();
        visit(Elements {
            inputs,
            index: offsets.as_ref(),
            start: job.start + job.rows.step * rows.start,
            dims: &dims,
        })
    };
    let mut planes =
        Planes::survey(gpu, &job.rule, launch, job.rows.len, &|visit| visit_rows(&(0..size), visit))?;

    let room = MOST_BYTES.min(gpu.info().memory / 8).min(gpu.limits().binding_bytes) as usize;
    let span = (room / 8 / planes.slots.len().max(1) / width).max(1);
    // With no groups, one pass still finds that the keys are out of range.
    for groups in (0..size.max(1)).step_by(span).map(|first| first..size.min(first + span)) {
        (planes.job.first_group, planes.job.groups) = (groups.start, groups.len());
        let words = planes.filled(groups.len() * width, &|visit| visit_rows(&groups, visit))?;
        match planes.finish(&words, None, out)? {
            Faults { bad_key: Some(row), .. } => return Err(job.bad_key(row)),
            Faults { output: Some((output, Error::Empty(_))), .. } => {
                return Err(job.rule.empty_group(output / width));
            }
            Faults { output, .. } => output.map_or(Ok(()), |(_, error)| Err(error))?,
        }
    }
    Ok(())
}
