//! Device memory. Freed buffers are kept for reuse, because a driver's allocation takes longer than
//! most reductions.

use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use super::driver::Memory;
use crate::{Error, Gpu, Result, lock};

/// Sizes are rounded up to this, so that small buffers stand in for each other.
const GRANULE: usize = 512;
const MOST_SPARES: usize = 64;
/// Spare buffers hold at most this fraction of the device's memory.
const SPARE_FRACTION: u64 = 64;
/// Or this much, where the size of that memory is unknown.
const SPARE_BYTES: u64 = 512 << 20;

struct Spare {
    memory: Box<dyn Memory>,
    capacity: usize,
    /// Another library or another queue had it, and may still have work queued on it.
    lent: bool,
}

/// Freed buffers, the oldest first.
#[derive(Default)]
pub(crate) struct Spares(Vec<Spare>);

impl Spares {
    fn take(&mut self, capacity: usize) -> Option<Spare> {
        self.0.iter().rposition(|spare| spare.capacity == capacity).map(|at| self.0.remove(at))
    }

    fn trim(&mut self, most_bytes: u64) {
        let mut bytes: u64 = self.0.iter().map(|spare| spare.capacity as u64).sum();
        while bytes > most_bytes || self.0.len() > MOST_SPARES {
            bytes -= self.0.remove(0).capacity as u64;
        }
    }
}

/// Bytes on a device.
pub struct Buffer {
    memory: ManuallyDrop<Box<dyn Memory>>,
    gpu: Gpu,
    len: usize,
    /// The size allocated, if the memory can be reused.
    capacity: Option<usize>,
    lent: AtomicBool,
}

impl Gpu {
    /// A buffer with unspecified contents.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let too_many = || Error::OutOfMemory { bytes: bytes as u64 };
        let capacity = bytes.max(1).checked_next_multiple_of(GRANULE).ok_or_else(too_many)?;
        let (driver, segment) =
            (&self.shared.driver, (self.limits().buffer_bytes as usize / GRANULE).max(1) * GRANULE);
        if capacity > segment {
            self.release_spares();
            return Ok(self.wrap(driver.allocate_in_segments(capacity, segment)?, bytes, None));
        }
        let spare = lock(&self.shared.spares).take(capacity);
        self.trim_spares();
        let memory = match spare {
            Some(Spare { memory, lent: true, .. }) => driver.finish_all().map(|()| memory)?,
            Some(Spare { memory, .. }) => {
                self.shared.has_reused.store(true, Ordering::Release);
                if self.shared.has_queues.load(Ordering::Acquire) {
                    self.finish()?;
                }
                memory
            }
            None => driver.allocate(capacity).or_else(|_| {
                self.release_spares();
                driver.allocate(capacity)
            })?,
        };
        Ok(self.wrap(memory, bytes, Some(capacity)))
    }

    /// A buffer that holds a copy of `bytes`.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.allocate(bytes.len())?;
        buffer.write(0, bytes)?;
        Ok(buffer)
    }

    /// A small zeroed buffer that is quick for the host to read and slow for kernels to write. A [`Queue`](crate::Queue)
    /// reads and writes it.
    #[doc(hidden)]
    pub fn allocate_signal(&self, bytes: usize) -> Result<Buffer> {
        let buffer = self.wrap(self.shared.driver.allocate_signal(bytes)?, bytes, None);
        buffer.write(0, &vec![0; bytes])?;
        Ok(buffer)
    }

    /// A buffer over CUDA memory that another library owns.
    ///
    /// # Safety
    /// `bytes` bytes from `address` must stay allocated on this device while the buffer lives.
    pub unsafe fn borrow(&self, address: u64, bytes: usize) -> Result<Buffer> {
        Ok(self.wrap(self.shared.driver.borrow(address)?, bytes, None))
    }

    /// Gives the memory that is kept for reuse back to the driver.
    pub fn release_spares(&self) {
        lock(&self.shared.spares).trim(0);
    }

    fn trim_spares(&self) {
        let memory = self.info().memory;
        lock(&self.shared.spares).trim(if memory == 0 { SPARE_BYTES } else { memory / SPARE_FRACTION });
    }

    fn wrap(&self, memory: Box<dyn Memory>, len: usize, capacity: Option<usize>) -> Buffer {
        Buffer { memory: ManuallyDrop::new(memory), gpu: self.clone(), len, capacity, lent: false.into() }
    }
}

impl Buffer {
    /// The device that holds it.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Its size in bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether its size is zero.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Copies `bytes` in, after the work already queued.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.within(offset, bytes.len(), |memory| memory.write(offset, bytes))
    }

    /// Waits for the work already queued, then copies bytes out.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.within(offset, bytes.len(), |memory| memory.read(offset, bytes))
    }

    /// Queues the zeroing of the whole buffer.
    pub fn zero(&self) -> Result<()> {
        self.within(0, self.len, |memory| memory.zero(self.len))
    }

    /// The remainder of its address by 16. Only borrowed memory can have one.
    #[doc(hidden)]
    pub fn misalignment(&self) -> usize {
        self.memory.address().map_or(0, |address| (address % 16) as usize)
    }

    /// Its CUDA address, for another library. The memory is then not reused until all that library's
    /// work is done, and dropping the buffer calls no driver, so it is safe in a stream callback.
    pub fn lend(&self) -> Option<u64> {
        self.lent.store(true, Ordering::Relaxed);
        self.memory.address()
    }

    #[cfg_attr(not(any(feature = "disk-cache", feature = "webgpu")), expect(dead_code))]
    pub(crate) fn memory<M: Memory>(&self) -> Result<&M> {
        let memory: &dyn std::any::Any = &**self.memory;
        memory.downcast_ref().ok_or_else(super::driver::foreign_buffer)
    }

    pub(super) fn within(
        &self,
        offset: usize,
        len: usize,
        act: impl FnOnce(&dyn Memory) -> Result<()>,
    ) -> Result<()> {
        match offset.checked_add(len) {
            Some(end) if end <= self.len && len == 0 => Ok(()),
            Some(end) if end <= self.len => act(&**self.memory),
            _ => Err(Error::failed(
                "a copy",
                format!("{len} bytes at {offset} overrun a buffer of {}", self.len),
            )),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        if let Some(capacity) = self.capacity {
            let lent = *self.lent.get_mut();
            lock(&self.gpu.shared.spares).0.push(Spare { memory, capacity, lent });
            if !lent {
                self.gpu.trim_spares();
            }
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on {}", self.len, self.gpu)
    }
}
