//! The device layer of truesum: finds GPUs, holds their buffers, and compiles, caches and launches
//! kernels. It knows no reduction.
//!
//! Every driver is loaded at run time, so this crate builds and runs on a machine with none. Each
//! device has one queue, which runs work in the order it was given.

mod buffer;
#[cfg(feature = "disk-cache")]
mod cache;
#[cfg(feature = "cuda")]
mod cuda;
mod driver;
mod error;
mod gpu;
mod kernel;
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub mod nvrtc;
#[cfg(feature = "opencl")]
mod opencl;
mod source;
#[cfg(feature = "cuda")]
mod target;
#[cfg(feature = "webgpu")]
mod webgpu;

pub use buffer::Buffer;
pub use error::{Error, Result};
pub use gpu::{Api, Gpu, Info, Limits};
#[doc(hidden)]
pub use kernel::{Arg, Kernel, Window};
#[doc(hidden)]
pub use source::{File, GROUP_SIZE, Source};

/// Locks a mutex whose contents stay valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
