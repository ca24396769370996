//! What each API provides. Ranges are checked before they reach a driver.

use std::any::Any;

use crate::{Arg, Error, Result, Source};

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

    /// Waits for this device's queue.
    fn finish(&self) -> Result<()>;

    /// Waits for other libraries' queues too.
    fn finish_all(&self) -> Result<()> {
        self.finish()
    }
}

pub(crate) trait Memory: Any + Send + Sync {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    fn zero(&self, bytes: usize) -> Result<()>;

    fn address(&self) -> Option<u64> {
        None
    }
}

pub(crate) trait Program: Send + Sync {
    /// # Safety
    /// As [`crate::Kernel::launch`].
    unsafe fn launch(&self, grid: [usize; 2], args: &[Arg<'_>]) -> Result<()>;
}

pub(crate) fn foreign_buffer() -> Error {
    Error::failed("launching a kernel", "a buffer belongs to another device")
}
