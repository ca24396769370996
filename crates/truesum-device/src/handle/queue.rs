//! Queues of launches besides a device's own: CUDA's streams and OpenCL's command queues.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::driver::{OWN_QUEUE, QueueHandle};
use crate::{Api, Buffer, Error, Gpu, Result};

/// `CU_STREAM_LEGACY`, which is another name for the device's own queue.
const LEGACY_STREAM: usize = 1;

/// Runs launches in order, and independently of other queues.
#[derive(Clone)]
pub struct Queue {
    gpu: Gpu,
    pub(crate) handle: QueueHandle,
    _owner: Option<Arc<Owner>>,
}

struct Owner(Gpu, QueueHandle);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.shared.driver.destroy_queue(self.1);
    }
}

impl Queue {
    /// The device's own queue, which its buffers' copies use.
    pub fn own(gpu: &Gpu) -> Queue {
        Queue { gpu: gpu.clone(), handle: OWN_QUEUE, _owner: None }
    }

    /// A new queue, on CUDA or OpenCL.
    pub fn new(gpu: &Gpu) -> Result<Queue> {
        let handle = gpu.shared.driver.create_queue()?;
        Queue { gpu: gpu.clone(), handle, _owner: Some(Arc::new(Owner(gpu.clone(), handle))) }.announced()
    }

    /// # Safety
    /// `stream` must be a `CUstream` of the device's primary context, and outlive the queue.
    pub unsafe fn borrow(gpu: &Gpu, stream: usize) -> Result<Queue> {
        match stream {
            _ if gpu.info().api != Api::Cuda => Err(Error::failed("sharing a stream", "only CUDA has them")),
            OWN_QUEUE | LEGACY_STREAM => Ok(Queue::own(gpu)),
            handle => Queue { gpu: gpu.clone(), handle, _owner: None }.announced(),
        }
    }

    /// From now on, a buffer is reused only once the device's own queue is done with it.
    fn announced(self) -> Result<Queue> {
        let has_queues = &self.gpu.shared.has_queues;
        if !has_queues.load(Ordering::Acquire) && !self.is_capturing()? {
            has_queues.store(true, Ordering::Release);
            if self.gpu.shared.has_reused.load(Ordering::Acquire) {
                self.gpu.finish()?;
            }
        }
        Ok(self)
    }

    /// Its device.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Tells it from the device's other live queues. On CUDA it is the `CUstream`.
    pub fn id(&self) -> usize {
        self.handle
    }

    /// Waits for everything that was launched on it.
    pub fn finish(&self) -> Result<()> {
        self.gpu.shared.driver.finish_queue(self.handle)
    }

    /// Whether launches are recorded in a CUDA graph, and not run.
    pub fn is_capturing(&self) -> Result<bool> {
        if self.handle == OWN_QUEUE { Ok(false) } else { self.gpu.shared.driver.is_capturing(self.handle) }
    }

    /// Reads a [signal buffer](Gpu::allocate_signal), and waits for no other queue.
    pub fn peek(&self, signal: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        signal.within(offset, bytes.len(), |memory| memory.peek(self.handle, offset, bytes))
    }

    /// Writes one likewise.
    pub fn poke(&self, signal: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        signal.within(offset, bytes.len(), |memory| memory.poke(self.handle, offset, bytes))
    }
}
