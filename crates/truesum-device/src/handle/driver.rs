//! What each API provides. Ranges are checked before they reach a driver.

use std::any::Any;

use crate::{Arg, Error, Result, Source};

/// A driver's own pointer to a queue.
pub(crate) type QueueHandle = usize;

/// Stands for the device's own queue.
pub(crate) const OWN_QUEUE: QueueHandle = 0;

pub(crate) trait Driver: Send + Sync {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;

    /// Memory past the limit on one buffer, where the API's kernels take windows.
    fn allocate_in_segments(&self, bytes: usize, _segment_bytes: usize) -> Result<Box<dyn Memory>> {
        Err(Error::OutOfMemory { bytes: bytes as u64 })
    }

    /// A few bytes that the host reads after most launches, placed where that is quickest.
    fn allocate_signal(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        self.allocate(bytes)
    }

    /// Wraps memory that another library owns.
    fn borrow(&self, _address: u64) -> Result<Box<dyn Memory>> {
        Err(Error::failed("sharing memory", "only CUDA memory has addresses"))
    }

    fn build(&self, source: &Source) -> Result<Box<dyn Program>>;

    fn create_queue(&self) -> Result<QueueHandle> {
        Err(Error::failed("making a stream", "only CUDA and OpenCL have them"))
    }

    /// What was launched on it still runs.
    fn destroy_queue(&self, _queue: QueueHandle) {}

    fn is_capturing(&self, _queue: QueueHandle) -> Result<bool> {
        Ok(false)
    }

    fn finish_queue(&self, queue: QueueHandle) -> Result<()>;

    /// Waits for every queue, other libraries' too.
    fn finish_all(&self) -> Result<()> {
        self.finish_queue(OWN_QUEUE)
    }
}

pub(crate) trait Memory: Any + Send + Sync {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    fn zero(&self, bytes: usize) -> Result<()>;

    fn peek(&self, _queue: QueueHandle, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.read(offset, bytes)
    }

    fn poke(&self, _queue: QueueHandle, offset: usize, bytes: &[u8]) -> Result<()> {
        self.write(offset, bytes)
    }

    fn address(&self) -> Option<u64> {
        None
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) struct Launch {
    pub grid: [usize; 2],
    pub queue: QueueHandle,
    /// As in [`crate::Kernel::launch_on`].
    pub overlaps: bool,
}

pub(crate) trait Program: Send + Sync {
    /// # Safety
    /// As [`crate::Kernel::launch`].
    unsafe fn launch(&self, launch: Launch, args: &[Arg<'_>]) -> Result<()>;
}

pub(crate) fn foreign_buffer() -> Error {
    Error::failed("launching a kernel", "a buffer belongs to another device")
}
