//! Hands a matrix product to a back end.

use truesum_device::Gpu;
use truesum_exact::{Rule, refuse};
use truesum_gpu::Schedule;
use truesum_plan::copy::strided;
use truesum_plan::{Job, MatrixJob, Memory, OUT, Place, Plan, SECOND, VALUES};
use truesum_simd::check_interrupt;

use super::operands::Operands;
use crate::array::pairing::broadcast;
use crate::stream::has_streams;
use crate::{Array, Device, Result, View};

/// A matrix with no more entries would fill too little of a tile, and its entries are quicker as dot products.
const DOT_PRODUCTS: usize = 16;

fn suits_dot(job: &MatrixJob<'_>) -> bool {
    job.bias.is_none() && job.plan.depth.len > 0 && job.plan.rows.len * job.plan.columns.len <= DOT_PRODUCTS
}

/// With no more rows or columns, a GPU takes wide factors sooner as dot products, though those read the other factor for each. On an
/// H200, one row by 4099 x 4091 of f64 takes 67 µs so and 365 µs in tiles. Four rows take 220 µs.
const WIDE_DOT_LINES: usize = 4;

fn suits_dot_on_gpu(job: &MatrixJob<'_>) -> bool {
    let MatrixJob { rule, plan, bias, .. } = job;
    let is_wide = rule.output.is_float() && !rule.suits_rough_product();
    suits_dot(job)
        || (is_wide
            && bias.is_none()
            && plan.depth.len > 0
            && plan.rows.len.min(plan.columns.len) <= WIDE_DOT_LINES)
}

fn dot_products<'a>(job: &MatrixJob<'a>) -> Job<'a> {
    let (Plan { start, kept, reduced }, [first, second]) = (job.plan.dot_products(), job.factors);
    Job {
        rule: job.rule,
        inputs: [Some(first), Some(second), None],
        plan: Plan::new(start, kept, reduced, false),
    }
}

/// The launches for operands on CUDA or OpenCL, whose offsets are from multiples of 16.
pub(super) fn schedule(gpu: &Gpu, operands: &Operands<'_>, rule: Rule) -> Result<Schedule> {
    let (job, mut schedule) = (operands.job(rule), Schedule::new(gpu)?);
    if operands.shape().contains(&0) {
        return Ok(schedule);
    } else if suits_dot_on_gpu(&job) {
        let places = [Some(VALUES), Some(SECOND), None, Some(OUT)].map(|slot| slot.map(Place::Array));
        truesum_gpu::schedule_reduction(&mut schedule, &rule, &dot_products(&job).plan, places)?;
    } else {
        truesum_gpu::schedule_matmul(&mut schedule, &rule, job.bias_type(), &job.plan)?;
    }
    Ok(schedule)
}

/// For operands on the host, or on WebGPU. Returns how many entries were recomputed.
pub(super) fn run(device: &Device, operands: &Operands<'_>, rule: Rule, out: &mut Array) -> Result<usize> {
    let job = operands.job(rule);
    match device {
        Device::Gpu(gpu) if !has_streams(gpu) && job.bias.is_some() => {
            refuse!(Unsupported, "a matrix product on {gpu} cannot have a bias; use cpu, cuda or opencl")
        }
        _ if out.is_empty() => Ok(0),
        Device::Cpu(settings) if suits_dot(&job) => {
            truesum_cpu::reduce(settings, &dot_products(&job), out.target())
        }
        Device::Cpu(settings) => truesum_matrix::multiply(settings, &job, out.target()),
        Device::Gpu(gpu) if has_streams(gpu) => {
            let whole = out.view().reshape(&operands.shape())?.strides;
            in_blocks(gpu, operands, rule, out.target(), &whole)
        }
        Device::Gpu(_) if job.plan.depth.len == 0 => View::from_bytes(&[0; 8], rule.output)?
            .as_strided(&[out.len()], &[0], 0)?
            .copy_to(out.target())
            .map(|()| 0),
        Device::Gpu(gpu) => truesum_gpu::reduce(gpu, &dot_products(&job), out.target()),
    }
}

/// The same elements, with each axis that only repeats them cut to one.
fn unrepeated<'a>(view: &View<'a>) -> View<'a> {
    let shape = view
        .shape
        .iter()
        .zip(&view.strides)
        .map(|(&len, &stride)| if stride == 0 { len.min(1) } else { len });
    View { shape: shape.collect(), ..view.clone() }
}

/// Swaps the last two axes if those of `like` lie column by column, so that a copy transposes nothing.
fn in_memory_order<'a>(mut view: View<'a>, like: &View<'_>) -> View<'a> {
    let last = view.shape.len() - 1;
    if like.strides[last - 1].unsigned_abs() < like.strides[last].unsigned_abs() {
        view.shape.swap(last - 1, last);
        view.strides.swap(last - 1, last);
    }
    view
}

/// Copies the operands that are not on `place`, and goes on with them all there.
pub(super) fn with_operands_on<R>(
    place: &Device,
    operands: &Operands<'_>,
    then: impl FnOnce(&Operands<'_>) -> Result<R>,
) -> Result<R> {
    let (views, mut copies) = (operands.views(), [None, None, None]);
    for (view, copy) in views.iter().zip(&mut copies) {
        if let Some(view) = view.filter(|view| view.memory.gpu() != place.gpu()) {
            *copy = Some(in_memory_order(unrepeated(view), view).to_device(place)?);
        }
    }
    let [first, second, bias] = std::array::from_fn(|slot| match &copies[slot] {
        Some(copy) => broadcast(&in_memory_order(copy.view(), views[slot]?), views[slot]?.shape()),
        None => views[slot].cloned(),
    });
    let (first, second) = first.zip(second).expect("a copy has its view's shape");
    then(&Operands { first, second, bias })
}

/// Sends host operands through a GPU, in blocks of the result that it has room for. The result has these strides.
fn in_blocks(
    gpu: &Gpu,
    operands: &Operands<'_>,
    rule: Rule,
    out: Memory<'_>,
    strides: &[isize],
) -> Result<usize> {
    check_interrupt()?;
    let (shape, size) = (operands.shape(), rule.output.size());
    let inputs =
        operands.views().into_iter().flatten().map(|view| unrepeated(view).len() * view.dtype.size());
    let bytes = inputs.sum::<usize>() + shape.iter().product::<usize>() * size;
    let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]).filter(|&axis| shape[axis] > 1);
    // Scratch memory and other programs need room too.
    if let Some(axis) =
        longest.filter(|_| bytes as u64 > gpu.limits().binding_bytes.min(gpu.info().memory / 8))
    {
        let half = shape[axis] / 2;
        let tail = Memory::Host(out.host(half as isize * strides[axis]));
        return Ok(in_blocks(gpu, &operands.slice(axis, 0..half)?, rule, out, strides)?
            + in_blocks(gpu, &operands.slice(axis, half..shape[axis])?, rule, tail, strides)?);
    }
    let device = Device::Gpu(gpu.clone());
    let block = Array::for_result(rule.output, &shape, &device)?;
    let recomputed = with_operands_on(&device, operands, |operands| {
        let [first, second, bias] = operands.views().map(|view| Some((view?.as_buffer()?.0, 0)));
        // SAFETY: the launches were made for these new arrays.
        unsafe {
            schedule(gpu, operands, rule)?.run_alone([
                first,
                second,
                bias,
                block.as_buffer().map(|block| (block, 0)),
            ])
        }
    })?;
    if block.view().strides() == strides {
        return block.view().copy_to(out).map(|()| recomputed);
    }
    let block = block.into_device(&Device::CPU)?;
    // SAFETY: the block has the shape of this part of the result.
    unsafe {
        strided(size, false, block.view().memory.host(0), out.host(0), &block.view().axes_beside(strides))
    };
    Ok(recomputed)
}
