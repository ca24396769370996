//! Memory that CUDA's kernels reach.

use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::{Mutex, MutexGuard};

use cudarc::driver::sys;

use super::Context;
use crate::handle::driver::Memory;
use crate::{Result, lock};

pub(super) enum Kind {
    Owned,
    Borrowed,
    /// Host memory that kernels write over the bus. The lock keeps the host's copies, and the zeroing
    /// that they wait for, apart from each other.
    Mapped(Mutex<()>),
}

pub(super) struct Allocation {
    pub context: Context,
    pub address: u64,
    pub kind: Kind,
}

impl Allocation {
    fn lock_if_mapped(&self) -> Option<MutexGuard<'_, ()>> {
        if let Kind::Mapped(access) = &self.kind { Some(lock(access)) } else { None }
    }
}

impl Memory for Allocation {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address + offset as u64;
        if let Some(_alone) = self.lock_if_mapped() {
            self.context.finish()?;
            // SAFETY: the range was checked, it is locked host memory, and the kernels that use it are done.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to as *mut u8, bytes.len()) };
            return Ok(());
        }
        // SAFETY: the range was checked, and the call returns once the source has been read.
        let copy = || unsafe { sys::cuMemcpyHtoD_v2(to, bytes.as_ptr().cast(), bytes.len()) };
        self.context.call("copying in", copy)?;
        // The bytes may still be on their way, and another library's stream would not wait for them.
        self.context.finish()
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (from, to, len) = (self.address + offset as u64, bytes.as_mut_ptr(), bytes.len());
        if let Some(_alone) = self.lock_if_mapped() {
            self.context.finish()?;
            // SAFETY: the range was checked, it is locked host memory, and the kernels that write it are done.
            unsafe { ptr::copy_nonoverlapping(from as *const u8, to, len) };
            return Ok(());
        }
        // SAFETY: the range was checked, and the call returns once the copy is done.
        self.context.call("copying out", || unsafe { sys::cuMemcpyDtoH_v2(to.cast(), from, len) })
    }

    fn zero(&self, bytes: usize) -> Result<()> {
        let _alone = self.lock_if_mapped();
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
                Kind::Mapped(_) => self.context.status(|| sys::cuMemFreeHost(self.address as *mut c_void)),
                Kind::Borrowed => return,
            }
        };
    }
}
