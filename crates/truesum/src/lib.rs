//! Parallel reductions with one right answer: the exact result, rounded once, with the same bits on
//! every CPU and GPU.
//!
//! For a slice, call a function:
//!
//! ```
//! assert_eq!(truesum::sum(&[1e308, 1e308, -1e308]), 1e308);
//! assert_eq!(truesum::mean(&[0.1, 0.1, 0.1]), 0.1);
//! ```
//!
//! For axes, strides, an output type or a device, describe a [`Reduction`] and run it on a [`View`]:
//!
//! ```
//! use truesum::{DType, Op, Reduction, View};
//!
//! let pixels: Vec<u8> = (0..12).collect();
//! let images = View::from(&pixels).reshape(&[2, 2, 3])?;
//! let means = Reduction::new(Op::Mean).axes(&[1, 2]).dtype(DType::F32).run(images)?;
//! assert_eq!(means.to_vec::<f32>()?, [2.5, 8.5]);
//! # Ok::<(), truesum::Error>(())
//! ```
//!
//! A reduction runs where its data is, so an [`Array`] on a GPU stays there between calls:
//!
//! ```no_run
//! use truesum::{Device, Op, Reduction, View};
//!
//! let gpu = Device::open("cuda")?;
//! let table = View::from(&vec![1.5f32; 4096]).reshape(&[64, 64])?.to_device(&gpu)?;
//! let column_sums = Reduction::new(Op::Sum).axes(&[0]).run(&table)?;
//! let largest: f32 = Reduction::new(Op::Max).run(&column_sums)?.item()?;
//! # Ok::<(), truesum::Error>(())
//! ```
//!
//! To queue one on a [`Stream`] without waiting, or to capture it in a CUDA graph, make it [`Prepared`].
//!
//! A [`Matmul`] multiplies matrices, and a [`Covariance`] gives covariances or correlations.
//!
//! A [`Scan`] gives running totals, and [`Rolling`] moving windows. There is a [`Quantile`] and a [`Histogram`] too.
//!
//! A [`Grouping`] reduces groups of rows, and an [`Accumulator`] reduces chunks, on any number of machines.
//!
//! The Cargo features `cuda`, `opencl`, `webgpu` and `ndarray` are on by default. Without them no
//! GPU dependency is compiled.
//!
//! Unoptimised, the kernels are slow to build and very slow to run. For debug builds, add this to your
//! `Cargo.toml`:
//!
//! ```toml
//! [profile.dev.package]
//! truesum-cpu = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! truesum-matrix = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! truesum-series = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! truesum-simd = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! ```

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("truesum needs a 64-bit little-endian target");

mod array;
mod device;
mod groups;
mod matrix;
#[cfg(all(windows, target_env = "gnu"))]
mod mingw;
mod prepared;
mod progress;
mod request;
mod series;
mod slices;
mod stream;

#[doc(hidden)]
pub use array::pairing::paired;
pub use array::{Array, View};
pub use device::Device;
pub use groups::{Accumulator, Grouping};
pub use matrix::{Covariance, Matmul, matmul};
pub use prepared::Prepared;
pub use progress::Progress;
#[doc(hidden)]
pub use request::ExactSums;
pub use request::{Reduction, Report};
pub use series::{Histogram, Quantile, Rolling, Scan, bincount};
pub use slices::{Real, max, mean, min, prod, rms, sem, std, sum, var};
pub use stream::{Stream, synchronize};
/// The device layer: what was found, its limits, and raw buffers.
pub use truesum_device as driver;
#[doc(hidden)]
pub use truesum_exact::refuse;
pub use truesum_exact::{
    Complex, DType, Element, Error, ErrorKind, Method, Op, Result, Scalar, Statistic, bf16, f16,
};
pub use truesum_plan::MAX_RANK;
#[doc(hidden)]
pub use truesum_series::RunningColumn;
pub use truesum_simd::{Cpu, InstructionSet, interruptibly, set_threads};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/recipes.md")]
struct ReadmeExamples;
