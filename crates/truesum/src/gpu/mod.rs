//! The GPU back ends: `native` for CUDA and OpenCL, and `web` for WebGPU. Either is fed an array that is on
//! the device as one piece, and a host array in the pieces that `stream` cuts.

mod native;
mod stream;
mod web;

pub use native::kernel_sources;
use stream::Feed;
use truesum_device::{Api, Buffer, Gpu};

use crate::array::Memory;
use crate::error::refuse;
use crate::job::{Job, Rule};
use crate::plan::{Dim, MASK, Plan};
use crate::{DType, Op, Result};

/// What fills a device's buffer with the outputs of a feed.
trait Reducer {
    /// The bytes in one output's partial, and the most outputs that a feed from the host may have.
    fn room(&self) -> (usize, usize);

    /// Returns how many outputs were recomputed.
    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize>;
}

/// Refuses an operation for which `gpu` cannot give the same bits as the other devices.
pub(crate) fn check_supported(gpu: &Gpu, op: Op) -> Result<()> {
    if gpu.info().api == Api::WebGpu && matches!(op, Op::LogSumExp | Op::LogSum) {
        refuse!(Unsupported, "{op} needs f64 arithmetic, which {gpu} lacks; use cpu, cuda or opencl");
    }
    Ok(())
}

/// Runs a job whose arrays are all on `gpu` or all on the host, and returns how many outputs were
/// recomputed.
pub(crate) fn run(gpu: &Gpu, job: &Job<'_>) -> Result<usize> {
    let feed = |reducer: &dyn Reducer| match job.out {
        Memory::Device(out) => reducer.reduce(&Feed::Resident(Piece::resident(gpu, job)?), out),
        Memory::Host(_) => stream::through_pieces(gpu, reducer, job),
    };
    let variant = Variant { rule: &job.rule, masked: job.inputs[MASK].is_some() };
    match gpu.info().api {
        Api::WebGpu => feed(&web::Run::new(gpu, variant)),
        _ => native::with_run(gpu, variant, feed),
    }
}

/// The number by which kernels know a kind of type.
pub(crate) fn kind_of(dtype: DType) -> i64 {
    match dtype {
        DType::Bool => 0,
        DType::BF16 => 4,
        _ if dtype.is_float() => 3,
        _ => 1 + i64::from(dtype.is_signed_integer()),
    }
}

/// What a job's kernels are specialised for, apart from the layout.
#[derive(Clone, Copy)]
struct Variant<'a> {
    rule: &'a Rule,
    masked: bool,
}

impl Variant<'_> {
    /// The constants that tell a kernel in either language what it reads and writes.
    fn element_defines(self) -> [(&'static str, i64); 8] {
        let Rule { input, second, output, skip_nan, .. } = *self.rule;
        [
            ("INPUT_KIND", kind_of(input)),
            ("INPUT_SIZE", input.size() as i64),
            ("SECOND_KIND", second.map_or(0, kind_of)),
            ("SECOND_SIZE", second.map_or(0, DType::size) as i64),
            ("OUTPUT_KIND", kind_of(output)),
            ("OUTPUT_SIZE", output.size() as i64),
            ("HAS_MASK", self.masked.into()),
            ("SKIP_NAN", skip_nan.into()),
        ]
    }
}

/// Part of a reduction whose elements are on the device.
struct Piece<'a> {
    inputs: [Option<&'a Buffer>; 3],
    plan: Plan,
    /// The logical index of its first position.
    first_index: isize,
}

impl<'a> Piece<'a> {
    fn resident(gpu: &Gpu, job: &Job<'a>) -> Result<Piece<'a>> {
        let mut inputs = [None; 3];
        for (slot, operand) in job.inputs.iter().enumerate() {
            let Some(operand) = operand else { continue };
            let (Memory::Device(buffer), size) = (operand.memory, operand.dtype.size()) else {
                unreachable!("a job's arrays are in one place")
            };
            if operand.swapped || !is_aligned(buffer, &job.plan, slot, size, |_| false) {
                refuse!(Unsupported, "{gpu} reads only aligned little-endian elements; use cpu");
            }
            inputs[slot] = Some(buffer);
        }
        Ok(Piece { inputs, plan: job.plan.clone(), first_index: 0 })
    }
}

/// Whether an operand's start and steps are multiples of `bytes`, but for the axis that `exempt` picks.
fn is_aligned(
    buffer: &Buffer,
    plan: &Plan,
    slot: usize,
    bytes: usize,
    exempt: impl Fn(&Dim) -> bool,
) -> bool {
    let steps = plan.kept.iter().chain(&plan.reduced).filter(|dim| !exempt(dim)).map(|dim| dim.step[slot]);
    steps
        .chain([plan.start[slot] + buffer.misalignment() as isize])
        .all(|offset| offset % bytes as isize == 0)
}
