//! An open device, with its buffers and kernels, and what a driver must give them.

mod buffer;
pub(crate) mod driver;
mod kernel;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

pub use buffer::Buffer;
use buffer::Spares;
use driver::{Driver, Program};
pub use kernel::{Arg, Kernel, Window};

use crate::{Info, Limits, Result, Source, lock};

pub(crate) struct Shared {
    info: Info,
    pub(crate) spares: Mutex<Spares>,
    programs: Mutex<HashMap<Source, Arc<dyn Program>>>,
    pub(crate) driver: Box<dyn Driver>,
    process: u32,
}

/// An open device. Clones share its queue and its compiled kernels.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) shared: Arc<Shared>,
    limits: Limits,
}

impl Gpu {
    pub(crate) fn new(info: Info, driver: Box<dyn Driver>) -> Gpu {
        let (spares, programs, process) = (Mutex::default(), Mutex::default(), std::process::id());
        Gpu { limits: info.limits, shared: Arc::new(Shared { info, spares, programs, driver, process }) }
    }

    /// Whether this process is a fork of the one that opened the device.
    pub(crate) fn inherited(&self) -> bool {
        self.shared.process != std::process::id()
    }

    /// What the driver says about this device.
    pub fn info(&self) -> &Info {
        &self.shared.info
    }

    /// The limits that this handle keeps to.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// A handle to the same device with lower limits. None can be raised.
    pub fn with_limits(&self, lower: impl FnOnce(&mut Limits)) -> Gpu {
        let mut wanted = self.limits;
        lower(&mut wanted);
        let buffer_bytes = wanted.buffer_bytes.min(self.limits.buffer_bytes);
        let limits = Limits {
            buffer_bytes,
            binding_bytes: wanted.binding_bytes.min(self.limits.binding_bytes).min(buffer_bytes),
            groups: wanted.groups.clamp(1, self.limits.groups),
        };
        Gpu { shared: self.shared.clone(), limits }
    }

    /// The kernel built from `source`: from memory, from the disk cache, or compiled now.
    #[doc(hidden)]
    pub fn kernel(&self, source: &Source) -> Result<Kernel<'_>> {
        if let Some(program) = lock(&self.shared.programs).get(source) {
            return Ok(Kernel { gpu: self, program: program.clone() });
        }
        // Built outside the lock, so that one thread's compile does not stall another's launches.
        let built = Arc::from(self.shared.driver.build(source)?);
        let program = lock(&self.shared.programs).entry(source.clone()).or_insert(built).clone();
        Ok(Kernel { gpu: self, program })
    }

    /// Waits for everything that was launched.
    pub fn finish(&self) -> Result<()> {
        self.shared.driver.finish()
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.info().api, self.info().index)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.info().name)
    }
}
