//! The GPU back ends: `native` for CUDA and OpenCL, and `web` for WebGPU. They are part of `truesum`, and may change in
//! any release.
//!
//! For arrays on the device, `native`, `groups`, `matrix` and `series` add launches to a `schedule`, which can be queued without waiting.
//! `exact` is their superaccumulator. A host array goes to either back end in the pieces that `feed` cuts.

#![allow(missing_docs)]

mod exact;
mod feed;
mod groups;
mod mailbox;
mod matrix;
mod native;
mod schedule;
mod series;
mod variant;
mod web;

pub use exact::schedule_cast;
pub use feed::check_readable;
use feed::{Feed, Piece, Reducer};
pub use groups::{accumulate, check_has_groups, schedule_groups, schedule_histogram};
pub use mailbox::{synchronize, synchronize_all};
pub use matrix::{CovarianceBlock, schedule_centred_products, schedule_covariances, schedule_matmul};
pub use native::schedule_reduction;
pub use schedule::{Buffers, Schedule};
pub use series::{schedule_rolling_median, schedule_scan, schedule_selection};
use truesum_device::{Api, File, Gpu, Source, kernel_file};
use truesum_exact::{Finisher, Op, Result, refuse};
use truesum_plan::{Job, MASK, Memory};
use variant::Variant;
pub use variant::kind_of;
pub use web::wgsl_sources;

/// What another crate's kernel needs in order to find, load and store elements of any type.
pub const ELEMENT_HEADERS: [File; 3] =
    [truesum_math::C_HEADER, kernel_file!("dims.h"), kernel_file!("element.h")];

/// Variants that between them use every kernel file, for checking that they compile where there is no GPU to run them.
pub fn kernel_sources() -> Vec<Source> {
    [native::kernel_sources(), matrix::kernel_sources(), series::kernel_sources()].concat()
}

/// Refuses an operation for which `gpu` cannot give the same bits as the other devices.
pub fn check_supported(gpu: &Gpu, op: Op) -> Result<()> {
    if gpu.info().api == Api::WebGpu && op.definition().finisher == Finisher::Log {
        refuse!(Unsupported, "{op} needs f64 arithmetic, which {gpu} lacks; use cpu, cuda or opencl");
    }
    Ok(())
}

/// Runs a job whose arrays are all on the host, or all on a WebGPU device. Returns how many outputs were recomputed.
pub fn reduce(gpu: &Gpu, job: &Job<'_>, out: Memory<'_>) -> Result<usize> {
    let feed = |reducer: &dyn Reducer| match out {
        Memory::Device(out) => reducer.reduce(&Feed::Resident(Piece::resident(job)), out),
        Memory::Host(_) => feed::through_pieces(gpu, reducer, job, out),
    };
    let variant = Variant { rule: &job.rule, masked: job.inputs[MASK].is_some() };
    match gpu.info().api {
        Api::WebGpu => feed(&web::Passes::new(gpu, variant)),
        _ => feed(&native::FromHost(variant)),
    }
}
