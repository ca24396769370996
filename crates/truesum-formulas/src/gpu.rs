//! Applies a formula on CUDA or OpenCL, by `kernels/apply.cl`.

use bytemuck::{Pod, Zeroable, bytes_of};
use truesum::driver::{Arg, BLOCK_SIZE, Queue, Source, kernel_file};
use truesum::{DType, Result};
use truesum_gpu::{ELEMENT_HEADERS, kind_of};

use crate::catalogue;
use crate::formula::Formula;
use crate::layout::{Axis, Layout, MOST_OPERANDS, Slot, locate};
use crate::primitives::{MOST_FOLDS, MOST_OUTPUTS};

/// How many elements each thread has on their way from memory.
const ITEMS: usize = 4;
/// The axes that one launch walks besides the innermost. Any more take several launches.
const OUTER_RANK: usize = 4;
/// Kinds of operand besides those of `element.h`. An unwanted output counts as a number.
const KIND_NUMBER: i64 = 5;
const KIND_DRAWS: i64 = 6;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operand {
    /// For a number, its bits.
    first: isize,
    step: isize,
    outer_steps: [isize; OUTER_RANK],
}

/// A kernel takes only as many operands as it has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    len: usize,
    pieces: usize,
    pieces_in_row: usize,
    first_block: usize,
    lane_bits: usize,
    key: u64,
    outer_lens: [usize; OUTER_RANK],
    operands: [Operand; MOST_OPERANDS],
}

/// The kind of each operand, and the bytes in its elements.
type Types = [(i64, usize)];

fn source(formula: &Formula, types: &Types, is_long: bool) -> Source {
    let (trial, own) = ((formula.trial)(), [truesum_math::random::C_HEADER, kernel_file!("primitives.h")]);
    let files =
        [&ELEMENT_HEADERS[..], &own, &catalogue::FILES, &[formula.choice, kernel_file!("apply.cl")]].concat();
    let (kinds, sizes) = types.iter().rev().fold((0, 0), |(kinds, sizes), (kind, size)| {
        (kinds << 3 | kind, sizes << 2 | i64::from(size.ilog2()))
    });
    let defines = vec![
        ("INPUTS", formula.inputs as i64),
        ("OUTPUTS", trial.written as i64),
        ("FOLDS", trial.folds as i64),
        ("SUMS", trial.sums as i64),
        ("IS_FUSED", formula.is_fused.into()),
        ("IS_LONG", is_long.into()),
        ("KINDS", kinds),
        ("SIZES", sizes),
        ("KIND_NUMBER", KIND_NUMBER),
        ("KIND_DRAWS", KIND_DRAWS),
        ("ITEMS", ITEMS as i64),
        ("OUTER_RANK", OUTER_RANK as i64),
        ("MOST_FOLDS", MOST_FOLDS as i64),
        ("MOST_OUTPUTS", MOST_OUTPUTS as i64),
        ("HAS_LONG_ELEMENTS", 1),
        ("OVERLAPS", 1),
    ];
    Source { entry: "apply", files, defines }
}

/// A variant of each fused formula and of those with primitives of their own, for checking that they compile where there is no GPU.
pub fn kernel_sources() -> Vec<Source> {
    let dtypes = [DType::F32, DType::BF16, DType::F16, DType::F64].into_iter().cycle();
    let formulas = Formula::all().filter(|formula| formula.is_fused || formula.name == "normal_draw");
    let variant = |(formula, dtype): (&Formula, DType)| {
        let mut types = vec![(kind_of(dtype), dtype.size()); formula.inputs + formula.outputs()];
        types[formula.inputs - 1].0 = KIND_DRAWS;
        source(formula, &types, formula.folds() > 0 && dtype == DType::F32)
    };
    formulas.zip(dtypes).map(variant).collect()
}

/// # Safety
/// As [`Formula::apply`].
pub unsafe fn apply(queue: &Queue, formula: &Formula, layout: &Layout<'_>) -> Result<()> {
    let (gpu, row, has_folds) = (queue.gpu(), layout.axes[0], formula.folds() > 0);
    let (outer, further) = layout.axes[1..].split_at(OUTER_RANK.min(layout.axes.len() - 1));
    let outer: [Axis; OUTER_RANK] =
        std::array::from_fn(|axis| outer.get(axis).copied().unwrap_or(Axis::ONCE));
    let lanes = row.len.div_ceil(ITEMS).next_power_of_two().min(BLOCK_SIZE);
    let pieces_in_row = if has_folds { 1 } else { row.len.div_ceil(lanes * ITEMS) };
    let pieces = pieces_in_row * outer.iter().map(|axis| axis.len).product::<usize>();
    let mut job = Job {
        len: row.len,
        pieces,
        pieces_in_row,
        lane_bits: lanes.ilog2() as usize,
        key: layout.key,
        outer_lens: outer.map(|axis| axis.len),
        ..Job::zeroed()
    };

    let Slot::Device(_, output) = layout.slots[formula.inputs] else { unreachable!("the layout checked it") };
    let (mut buffers, mut types) = ([output; MOST_OPERANDS], [(KIND_NUMBER, 8); MOST_OPERANDS]);
    for (slot, place) in layout.slots.iter().enumerate() {
        match *place {
            Slot::Device(dtype, buffer) => {
                (buffers[slot], types[slot]) = (buffer, (kind_of(dtype), dtype.size()))
            }
            Slot::Draws => types[slot].0 = KIND_DRAWS,
            _ => {}
        }
    }
    let kernel =
        gpu.kernel(&source(formula, &types[..layout.slots.len()], has_folds && row.len > lanes * ITEMS))?;
    let (blocks, most_blocks) = (pieces.div_ceil(BLOCK_SIZE / lanes), gpu.limits().groups);
    // Blocks that start early go wherever there is room, which spreads a wave of a few for each multiprocessor unevenly.
    let overlaps = !(gpu.info().compute_units..8 * gpu.info().compute_units).contains(&blocks);
    let job_bytes = size_of::<Job>() - (MOST_OPERANDS - layout.slots.len()) * size_of::<Operand>();

    for index in 0..further.iter().map(|axis| axis.len).product() {
        let start = locate(layout.start, further, index);
        for (slot, place) in layout.slots.iter().enumerate() {
            let first =
                if let Slot::Number(number) = place { number.to_bits() as isize } else { start[slot] };
            job.operands[slot] =
                Operand { first, step: row.steps[slot], outer_steps: outer.map(|axis| axis.steps[slot]) };
        }
        for first_block in (0..blocks).step_by(most_blocks) {
            job.first_block = first_block;
            let args: [Arg<'_>; 1 + MOST_OPERANDS] = std::array::from_fn(|at| match at {
                0 => Arg::Value(&bytes_of(&job)[..job_bytes]),
                _ => Arg::Buffer(buffers[at - 1]),
            });
            // SAFETY: the kernel was built for these operands, keeps to the layout, and waits before it touches memory.
            unsafe { kernel.launch_on(queue, most_blocks.min(blocks - first_block), overlaps, &args) }?;
        }
    }
    Ok(())
}
