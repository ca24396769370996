//! The elementwise functions and fused layers behind `truesum.torch` and `truesum.jax`. It is part of `truesum`, and may
//! change in any release.
//!
//! A *formula* works in f64 with `+ - * / sqrt fma` alone, and each of its results is rounded once. It is written once, in
//! `kernels/formulas`, and that text is compiled for the CPU, CUDA and OpenCL, so all three give the same bits.
//!
//! A formula with *folds* also takes maxima and sums along the last axis, which are its *rows*.

mod catalogue;
mod convert;
mod cpu;
mod formula;
mod gpu;
mod layout;
mod primitives;

use truesum::driver::Queue;
use truesum::{Device, Result, refuse};

pub use formula::Formula;
#[doc(hidden)]
pub use gpu::kernel_sources;
use layout::Layout;
pub use layout::{Operand, Operands};

impl Formula {
    /// Every formula.
    pub fn all() -> impl Iterator<Item = &'static Formula> {
        catalogue::FORMULAS.iter().flatten()
    }

    /// The formula whose function has this name.
    pub fn named(name: &str) -> Result<&'static Formula> {
        match Formula::all().find(|formula| formula.name == name) {
            Some(formula) => Ok(formula),
            None => refuse!(Invalid, "there is no formula called {name:?}"),
        }
    }

    /// Writes the outputs, which are all on `device`. On a GPU it only queues the work, on `queue` or else on the device's own.
    ///
    /// # Safety
    /// The outputs must be writable, and nothing else may use them until the work ends. An output may be the same view as an
    /// input, but may not otherwise share an element with any operand.
    pub unsafe fn apply(
        &self,
        operands: &Operands<'_>,
        device: &Device,
        queue: Option<&Queue>,
    ) -> Result<()> {
        let Some(layout) = Layout::new(self, operands, device)? else { return Ok(()) };
        // SAFETY: the caller's promise, and the layout keeps to the views.
        unsafe {
            match device {
                Device::Cpu(settings) => cpu::apply(settings, self, &layout),
                Device::Gpu(device) => gpu::apply(queue.unwrap_or(&Queue::own(device)), self, &layout),
                _ => refuse!(Unsupported, "{device} has no formulas"),
            }
        }
    }
}
