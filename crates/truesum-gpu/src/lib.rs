//! The GPU back ends: `native` for CUDA and OpenCL, and `web` for WebGPU. They are part of `truesum`, and may change in
//! any release.
//!
//! Either is fed an array that is on the device as one piece, and a host array in the pieces that `feed` cuts. `exact` is
//! the superaccumulator of CUDA and OpenCL, for groups and for what an estimate leaves undecided.

#![allow(missing_docs)]

mod exact;
mod feed;
mod groups;
mod native;
mod variant;
mod web;

pub use exact::cast;
use feed::{Feed, Piece, Reducer};
pub use groups::{accumulate, check_has_groups, reduce_groups};
pub use native::kernel_sources;
use truesum_device::{Api, Gpu};
use truesum_exact::{Finisher, Op, Result, refuse};
use truesum_plan::{Job, MASK, Memory};
use variant::Variant;

/// Refuses an operation for which `gpu` cannot give the same bits as the other devices.
pub fn check_supported(gpu: &Gpu, op: Op) -> Result<()> {
    if gpu.info().api == Api::WebGpu && op.definition().finisher == Finisher::Log {
        refuse!(Unsupported, "{op} needs f64 arithmetic, which {gpu} lacks; use cpu, cuda or opencl");
    }
    Ok(())
}

/// Runs a job whose arrays are all on `gpu` or all on the host, and returns how many outputs were recomputed.
pub fn reduce(gpu: &Gpu, job: &Job<'_>, out: Memory<'_>) -> Result<usize> {
    let feed = |reducer: &dyn Reducer| match out {
        Memory::Device(out) => reducer.reduce(&Feed::Resident(Piece::resident(job)?), out),
        Memory::Host(_) => feed::through_pieces(gpu, reducer, job, out),
    };
    let variant = Variant { rule: &job.rule, masked: job.inputs[MASK].is_some() };
    match gpu.info().api {
        Api::WebGpu => feed(&web::Passes::new(gpu, variant)),
        _ => native::with_launcher(gpu, variant, feed),
    }
}
