//! Compiled kernels, and their arguments.

use std::sync::Arc;

use super::driver::{Launch, OWN_QUEUE, Program, foreign_buffer};
use crate::{Api, Buffer, Error, Gpu, Queue, Result};

/// One argument of a kernel.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// A whole buffer.
    Buffer(&'a Buffer),
    /// Part of a buffer. Only WebGPU needs or takes these.
    Window(Window<'a>),
    /// A number or a struct, by value. A WGSL kernel takes one, as a uniform of whole words up to 4 KiB.
    Value(&'a [u8]),
}

/// The bytes of a buffer that one launch reaches.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The buffer.
    pub buffer: &'a Buffer,
    /// The first byte, a multiple of [`Window::ALIGNMENT`].
    pub start: usize,
    /// Past the last byte.
    pub end: usize,
    /// Whether the kernel writes there.
    pub written: bool,
}

impl Window<'_> {
    /// What a window's start must be a multiple of.
    pub const ALIGNMENT: usize = 256;
}

impl<'a> Arg<'a> {
    pub(crate) fn window(self) -> Option<Window<'a>> {
        match self {
            Arg::Buffer(buffer) => Some(Window { buffer, start: 0, end: buffer.len(), written: true }),
            Arg::Window(window) => Some(window),
            Arg::Value(_) => None,
        }
    }
}

/// A compiled kernel.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) gpu: Gpu,
    pub(crate) program: Arc<dyn Program>,
}

impl Kernel {
    /// Queues `blocks` blocks of [`BLOCK_SIZE`](crate::BLOCK_SIZE) threads, or of as many as a WGSL kernel
    /// states. `job` is the first argument, by value.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters, and the kernel must stay inside its buffers.
    pub unsafe fn launch(&self, blocks: usize, job: &[u8], buffers: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the caller's promise, passed on.
        unsafe { self.launch_grid([blocks, 1], &[&[Arg::Value(job)], buffers].concat()) }
    }

    /// The same with any arguments, and with rows of blocks. Only WebGPU needs or takes more than one row: its
    /// limit on blocks is for each side.
    ///
    /// # Safety
    /// As [`launch`](Self::launch).
    pub unsafe fn launch_grid(&self, grid: [usize; 2], args: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the caller's promise, passed on.
        unsafe { self.checked_launch(Launch { grid, queue: OWN_QUEUE, overlaps: false }, args) }
    }

    /// Queues blocks on any of the device's queues. If it `overlaps`, the kernel may start before the last one has ended.
    ///
    /// # Safety
    /// As [`launch`](Self::launch). A kernel that overlaps must define `OVERLAPS`, and touch no global memory before
    /// `AWAIT_EARLIER_KERNEL`.
    pub unsafe fn launch_on(
        &self,
        queue: &Queue,
        blocks: usize,
        overlaps: bool,
        args: &[Arg<'_>],
    ) -> Result<()> {
        if *queue.gpu() != self.gpu {
            return Err(Error::failed("launching a kernel", "the stream belongs to another device"));
        }
        // SAFETY: the caller's promise, passed on.
        unsafe { self.checked_launch(Launch { grid: [blocks, 1], queue: queue.handle, overlaps }, args) }
    }

    /// # Safety
    /// As [`launch_on`](Self::launch_on).
    unsafe fn checked_launch(&self, launch: Launch, args: &[Arg<'_>]) -> Result<()> {
        let [blocks, rows] = launch.grid;
        let refuse = |reason: String| Err(Error::failed("launching a kernel", reason));
        let limits = self.gpu.limits();
        for Window { buffer, start, end, .. } in args.iter().filter_map(|arg| arg.window()) {
            let in_reach = match self.gpu.info().api {
                Api::WebGpu => end.saturating_sub(start) as u64 <= limits.binding_bytes,
                _ => start == 0,
            };
            if *buffer.gpu() != self.gpu {
                return Err(foreign_buffer());
            } else if !in_reach || start > end || end > buffer.len() {
                return refuse(format!("bytes {start} to {end} of {buffer:?} cannot be bound"));
            }
        }
        match blocks {
            0 => Ok(()),
            _ if blocks.max(rows) > limits.groups || (rows != 1 && self.gpu.info().api != Api::WebGpu) => {
                refuse(format!("{blocks} by {rows} blocks are too many"))
            }
            // SAFETY: the caller's promise, passed on.
            _ => unsafe { self.program.launch(launch, args) },
        }
    }
}
