//! Memory that CUDA's kernels reach.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering};

use cudarc::driver::sys;

use super::Context;
use crate::Result;
use crate::handle::driver::{Memory, OWN_QUEUE};

pub(super) enum Kind {
    Owned,
    Borrowed,
    /// Host memory that kernels write over the bus. Copies to and from it wait for nothing.
    Mapped,
}

pub(super) struct Allocation {
    pub context: Context,
    pub address: u64,
    pub kind: Kind,
}

impl Memory for Allocation {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address + offset as u64;
        if let Kind::Mapped = self.kind {
            for (at, &byte) in bytes.iter().enumerate() {
                // SAFETY: the range was checked, and it is host memory.
                unsafe { AtomicU8::from_ptr((to as *mut u8).add(at)) }.store(byte, Ordering::Relaxed);
            }
            return Ok(());
        }
        // SAFETY: the range was checked, and the call returns once the source has been read.
        let copy = || unsafe { sys::cuMemcpyHtoD_v2(to, bytes.as_ptr().cast(), bytes.len()) };
        self.context.call("copying in", copy)?;
        // The bytes may still be on their way, and another library's stream would not wait for them.
        self.context.finish(OWN_QUEUE)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (from, to, len) = (self.address + offset as u64, bytes.as_mut_ptr(), bytes.len());
        if let Kind::Mapped = self.kind {
            for (at, byte) in bytes.iter_mut().enumerate() {
                // SAFETY: the range was checked, and it is host memory.
                *byte = unsafe { AtomicU8::from_ptr((from as *mut u8).add(at)) }.load(Ordering::Relaxed);
            }
            return Ok(());
        }
        // SAFETY: the range was checked, and the call returns once the copy is done.
        self.context.call("copying out", || unsafe { sys::cuMemcpyDtoH_v2(to.cast(), from, len) })
    }

    fn zero(&self, bytes: usize) -> Result<()> {
        // SAFETY: the range was checked.
        self.context.call("zeroing", || unsafe { sys::cuMemsetD8Async(self.address, 0, bytes, null_mut()) })
    }

    fn address(&self) -> Option<u64> {
        Some(self.address)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory is ours and is freed once; the driver waits for work that still uses it.
        let _ = unsafe {
            match self.kind {
                Kind::Owned => self.context.status(|| sys::cuMemFree_v2(self.address)),
                Kind::Mapped => self.context.status(|| sys::cuMemFreeHost(self.address as *mut c_void)),
                Kind::Borrowed => return,
            }
        };
    }
}
