use std::fmt;

use truesum_device::{Api, Gpu, Queue};
use truesum_exact::refuse;

use crate::{Device, Result};

/// A queue of work on CUDA or OpenCL. It runs its work in order, and independently of other streams.
///
/// A [`Prepared`](crate::Prepared) reduction can be queued on it without waiting. An error that only the data can show is
/// then kept for the next [`synchronize`](Self::synchronize), or for the next call that waits on this stream.
#[derive(Clone)]
pub struct Stream(pub(crate) Queue);

pub(crate) fn has_streams(gpu: &Gpu) -> bool {
    gpu.info().api != Api::WebGpu
}

pub(crate) fn streams_of(device: &Device) -> Result<&Gpu> {
    match device.gpu() {
        Some(gpu) if has_streams(gpu) => Ok(gpu),
        _ => refuse!(Unsupported, "{device} has no streams, and prepares nothing ahead; use cuda or opencl"),
    }
}

impl Stream {
    /// A new stream.
    pub fn new(device: &Device) -> Result<Stream> {
        Ok(Stream(Queue::new(streams_of(device)?)?))
    }

    /// The stream that [`Reduction::run`](crate::Reduction::run) and copies use. On CUDA it is the legacy default stream.
    pub fn default_of(device: &Device) -> Result<Stream> {
        Ok(Stream(Queue::own(streams_of(device)?)))
    }

    /// A `CUstream` or `cudaStream_t` that another library owns.
    ///
    /// # Safety
    /// It must belong to the device's primary context, and outlive this value and its clones. If it captures a graph, the
    /// buffers in that graph must outlive its replays.
    pub unsafe fn from_cuda(device: &Device, stream: usize) -> Result<Stream> {
        // SAFETY: the caller's promise.
        Ok(Stream(unsafe { Queue::borrow(streams_of(device)?, stream) }?))
    }

    /// Its `CUstream`, for another library, if it is on CUDA.
    pub fn as_cuda(&self) -> Option<usize> {
        (self.0.gpu().info().api == Api::Cuda).then(|| self.0.id())
    }

    /// Waits for all that was queued on it. If any of that had an error, it returns one, and keeps those of other kinds
    /// for the next call.
    pub fn synchronize(&self) -> Result<()> {
        truesum_gpu::synchronize(&self.0)
    }
}

/// As [`Stream::synchronize`], for every stream of every device that has run a reduction.
pub fn synchronize() -> Result<()> {
    truesum_gpu::synchronize_all()
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream {:#x} of {}", self.0.id(), self.0.gpu())
    }
}
