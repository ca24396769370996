//! Sends a host array through the device in pieces, so that it may be larger than the device's memory.

use std::slice;

use truesum_device::{Buffer, Gpu};

use super::{Piece, Reducer};
use crate::Result;
use crate::array::{HostBytes, copy};
use crate::job::{Job, Operand};
use crate::plan::{Dim, Dims, Grid, Layout, OUT, Offsets, Plan, VALUES, simplify};

/// The input bytes of one piece. Its copy takes long enough to hide the cost of a launch.
const PIECE_BYTES: usize = 16 << 20;

/// Where a reduction's pieces come from.
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
pub(super) enum Feed<'a> {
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

    pub fn positions(&self) -> usize {
        self.plan().positions()
    }

    /// The offset in the device's output buffer at which an output goes.
    pub fn place(&self, output: usize) -> isize {
        self.plan().output(output)[OUT]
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

pub(super) fn through_pieces(gpu: &Gpu, run: &dyn Reducer, job: &Job<'_>) -> Result<usize> {
    let (whole, size, (partial_bytes, capacity)) = (&job.plan, job.rule.output.size(), run.room());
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
        let host_out = job.out.host(std::mem::take(&mut start[OUT]));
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
            run.reduce(
                &Feed::Resident(Piece {
                    inputs: buffers.each_ref().map(Option::as_ref),
                    plan,
                    first_index: 0,
                }),
                &out,
            )
        } else {
            run.reduce(&Feed::Streamed { gpu, job, plan: &plan, boxes: &boxes }, &out)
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
