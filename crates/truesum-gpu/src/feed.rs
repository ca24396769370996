//! Gives a back end its elements. A host array goes through the device in pieces, so that it may be larger than the
//! device's memory.

use std::slice;

use truesum_device::{Buffer, Gpu};
use truesum_exact::{Result, refuse};
use truesum_plan::{
    Dim, Dims, Grid, HostBytes, Job, Layout, Memory, OUT, Offsets, Operand, Plan, VALUES, copy, simplify,
};
use truesum_simd::check_interrupt;

/// The input bytes of one piece. Its copy takes long enough to hide the cost of a launch.
const PIECE_BYTES: usize = 16 << 20;

/// What fills a device's buffer with the outputs of a feed.
pub trait Reducer {
    /// The bytes in one output's partial, and the most outputs that a feed from the host may have.
    fn room(&self) -> (usize, usize);

    /// Returns how many outputs were recomputed.
    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize>;
}

/// Part of a reduction whose elements are on the device.
pub struct Piece<'a> {
    pub inputs: [Option<&'a Buffer>; 3],
    pub plan: Plan,
    /// The logical index of its first position.
    pub first_index: isize,
}

impl<'a> Piece<'a> {
    pub fn resident(job: &Job<'a>) -> Piece<'a> {
        let buffer = |operand: Operand<'a>| match operand.memory {
            Memory::Device(buffer) => buffer,
            Memory::Host(_) => unreachable!("a job's arrays are in one place"),
        };
        Piece {
            inputs: job.inputs.map(|operand| operand.map(buffer)),
            plan: job.plan.clone(),
            first_index: 0,
        }
    }
}

/// Refuses an array on a device whose elements its kernels could not read.
pub fn check_readable(
    operand: Operand<'_>,
    first: isize,
    mut strides: impl Iterator<Item = isize>,
) -> Result<()> {
    let Memory::Device(buffer) = operand.memory else { return Ok(()) };
    let is_whole = |offset: isize| offset % operand.dtype.size() as isize == 0;
    if operand.swapped || !is_whole(first + buffer.misalignment() as isize) || !strides.all(is_whole) {
        refuse!(Unsupported, "{} reads only aligned little-endian elements; use cpu", buffer.gpu());
    }
    Ok(())
}

/// Whether an operand's start and steps are multiples of `bytes`, but for those along one axis of the plan.
pub fn is_aligned(plan: &Plan, slot: usize, bytes: usize, exempt: &Dim) -> bool {
    let others = plan.kept.iter().chain(&plan.reduced).filter(|dim| !std::ptr::eq(*dim, exempt));
    others.map(|dim| dim.step).chain([plan.start]).all(|at| at[slot] % bytes as isize == 0)
}

/// Where a reduction's pieces come from.
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
pub enum Feed<'a> {
    Resident(Piece<'a>),
    /// The same outputs over each box of positions, sent again for each pass.
    Streamed {
        gpu: &'a Gpu,
        job: &'a Job<'a>,
        plan: &'a Plan,
        boxes: &'a Grid<'a>,
    },
}

impl Feed<'_> {
    pub fn plan(&self) -> &Plan {
        match self {
            Feed::Resident(piece) => &piece.plan,
            Feed::Streamed { plan, .. } => plan,
        }
    }

    pub fn outputs(&self) -> usize {
        self.plan().outputs()
    }

    pub fn pieces(&self) -> usize {
        match self {
            Feed::Resident(_) => 1,
            Feed::Streamed { boxes, .. } => boxes.count(),
        }
    }

    pub fn each(&self, visit: &mut dyn FnMut(&Piece<'_>) -> Result<()>) -> Result<()> {
        match self {
            Feed::Resident(piece) => visit(piece),
            Feed::Streamed { gpu, job, plan, boxes } => boxes.boxes().try_for_each(|(mut at, reduced)| {
                let first_index = std::mem::take(&mut at[OUT]);
                let (buffers, plan) =
                    send(gpu, job, Plan { start: plan.start + at, kept: plan.kept.clone(), reduced })?;
                visit(&Piece { inputs: buffers.each_ref().map(Option::as_ref), plan, first_index })
            }),
        }
    }
}

pub fn through_pieces(gpu: &Gpu, reducer: &dyn Reducer, job: &Job<'_>, results: Memory<'_>) -> Result<usize> {
    let (whole, size, (partial_bytes, capacity)) = (&job.plan, job.rule.output.size(), reducer.room());
    let bytes = PIECE_BYTES.min(gpu.limits().binding_bytes as usize / 2);
    let elements =
        (bytes / job.inputs.iter().flatten().map(|input| input.dtype.size()).sum::<usize>()).max(1);
    // Whole outputs if they fit; but columns are cut across, since their rows are what is adjacent.
    let abreast = if whole.layout() == Layout::Columns { whole.inner_kept().len } else { 1 };
    let most_outputs = (elements / whole.positions()).max(abreast.min(bytes / partial_bytes));

    let mut recomputed = 0;
    for (at, host_kept) in Grid::at_most(&whole.kept, most_outputs.min(capacity)).boxes() {
        // On the device this box's outputs are dense.
        let (mut start, mut kept, mut outputs) = (whole.start + at, host_kept.clone(), 1);
        let host_out = results.host(std::mem::take(&mut start[OUT]));
        for dim in kept.iter_mut().rev() {
            dim.step[OUT] = (outputs * size) as isize;
            outputs *= dim.len;
        }
        let out = gpu.allocate(outputs * size)?;
        let (plan, boxes) = (
            Plan { start, kept, reduced: whole.reduced.clone() },
            Grid::at_most(&whole.reduced, elements / outputs),
        );
        let reduced = if boxes.count() == 1 {
            let (buffers, plan) = send(gpu, job, plan.clone())?;
            reducer.reduce(
                &Feed::Resident(Piece {
                    inputs: buffers.each_ref().map(Option::as_ref),
                    plan,
                    first_index: 0,
                }),
                &out,
            )
        } else {
            reducer.reduce(&Feed::Streamed { gpu, job, plan: &plan, boxes: &boxes }, &out)
        };
        recomputed += reduced?;

        let mut results = HostBytes::zeroed(outputs * size)?;
        out.read(0, &mut results)?;
        let both = plan
            .kept
            .iter()
            .zip(&host_kept)
            .map(|(dense, host)| crossing(dense.len, dense.step[OUT], host.step[OUT]));
        // SAFETY: these are the box's outputs, dense in `results` and within the job's plan on the host.
        unsafe { copy::strided(size, false, results.as_ptr(), host_out, &both.collect::<Dims>()) };
    }
    Ok(recomputed)
}

fn crossing(len: usize, from: isize, to: isize) -> Dim {
    Dim { len, step: Offsets::of(VALUES, from) + Offsets::of(OUT, to) }
}

/// Copies the elements that `plan` reads to the device, and returns the plan for them there.
fn send(gpu: &Gpu, job: &Job<'_>, mut plan: Plan) -> Result<([Option<Buffer>; 3], Plan)> {
    check_interrupt()?;
    let mut buffers = [None, None, None];
    for (slot, operand) in job.inputs.iter().enumerate() {
        buffers[slot] = operand.map(|operand| send_operand(gpu, operand, slot, &mut plan)).transpose()?;
    }
    simplify(&mut plan.kept);
    simplify(&mut plan.reduced);
    Ok((buffers, plan))
}

/// Closes the gaps between an operand's elements, keeping their order in memory and any broadcasting.
fn send_operand(gpu: &Gpu, operand: Operand<'_>, slot: usize, plan: &mut Plan) -> Result<Buffer> {
    let (size, first) = (operand.dtype.size(), operand.memory.host(std::mem::take(&mut plan.start[slot])));
    let mut axes: Vec<_> =
        plan.kept.iter_mut().chain(&mut plan.reduced).filter(|dim| dim.step[slot] != 0).collect();
    axes.sort_by_key(|dim| dim.step[slot].unsigned_abs());
    let (mut bytes, mut copied, mut dense) = (size, Dims::new(), !operand.swapped);
    for dim in axes {
        copied.insert(0, crossing(dim.len, dim.step[slot], bytes as isize));
        dense &= dim.len == 1 || dim.step[slot] == bytes as isize;
        dim.step[slot] = bytes as isize;
        bytes *= dim.len;
    }
    if dense {
        // SAFETY: the plan's elements are exactly these bytes.
        return Ok(gpu.upload(unsafe { slice::from_raw_parts(first, bytes) })?);
    }
    let mut packed = HostBytes::zeroed(bytes)?;
    // SAFETY: the plan's elements are readable, and `packed` has room for each once.
    unsafe { copy::strided(size, operand.swapped, first, packed.as_mut_ptr(), &copied) };
    Ok(gpu.upload(&packed)?)
}
