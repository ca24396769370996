//! The device layer of truesum: finds GPUs, holds their buffers, and compiles, caches and launches
//! kernels. It knows no reduction.
//!
//! Every driver is loaded at run time, so this crate builds and runs on a machine with none. Each
//! device has a queue of its own, which runs work in the order it was given.

mod api;
#[cfg(feature = "disk-cache")]
mod cache;
#[cfg(feature = "cuda")]
mod cuda;
mod error;
mod handle;
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub mod nvrtc;
mod open;
#[cfg(feature = "opencl")]
mod opencl;
mod source;
#[cfg(feature = "cuda")]
mod target;
#[cfg(feature = "webgpu")]
mod webgpu;

pub use api::{Api, Info, Limits};
pub use error::{Error, Result};
#[doc(hidden)]
pub use handle::{Arg, Kernel, Queue, Window};
pub use handle::{Buffer, Gpu};
#[doc(hidden)]
pub use source::{BLOCK_SIZE, File, Source};

/// Locks a mutex whose contents stay valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
