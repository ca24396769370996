//! An open device, with its buffers and kernels, and what a driver must give them.

mod buffer;
pub(crate) mod driver;
mod kernel;
mod queue;

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use buffer::Buffer;
use buffer::Spares;
use driver::{Driver, OWN_QUEUE, Program};
pub use kernel::{Arg, Kernel, Window};
pub use queue::Queue;

use crate::{Info, Limits, Result, Source, lock};

pub(crate) struct Shared {
    info: Info,
    pub(crate) spares: Mutex<Spares>,
    programs: Mutex<HashMap<Source, Arc<dyn Program>>>,
    pub(crate) driver: Box<dyn Driver>,
    process: u32,
    /// Whether it has had a queue besides its own, and whether a spare buffer has been reused.
    has_queues: AtomicBool,
    has_reused: AtomicBool,
}

/// An open device. Clones share its queue and its compiled kernels.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) shared: Arc<Shared>,
    limits: Limits,
    spares_f64: Option<bool>,
    specialises: bool,
}

impl Gpu {
    pub(crate) fn new(info: Info, driver: Box<dyn Driver>) -> Gpu {
        let (spares, programs, process) = (Mutex::default(), Mutex::default(), std::process::id());
        let (limits, specialises, has_queues, has_reused) =
            (info.limits, !info.software, false.into(), false.into());
        let shared = Arc::new(Shared { info, spares, programs, driver, process, has_queues, has_reused });
        Gpu { shared, limits, spares_f64: None, specialises }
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
        Gpu { limits, ..self.clone() }
    }

    /// A handle to the same device that adds f32, f16 and bf16 mostly in f32, or else in f64, whichever the device is
    /// quicker at. No result depends on it. It overrules `TRUESUM_SPARE_F64`.
    #[doc(hidden)]
    pub fn sparing_f64(&self, spares: bool) -> Gpu {
        Gpu { spares_f64: Some(spares), ..self.clone() }
    }

    /// What [`sparing_f64`](Self::sparing_f64) chose.
    #[doc(hidden)]
    pub fn spares_f64(&self) -> Option<bool> {
        self.spares_f64
    }

    /// Whether it is worth compiling more kernels for it, to save a little on each call. A CPU that stands in for a GPU takes
    /// far longer to compile one, and gains nothing.
    #[doc(hidden)]
    pub fn specialises(&self) -> bool {
        self.specialises
    }

    /// A handle to the same device with that choice overruled, so that tests reach both kinds of kernel anywhere.
    #[doc(hidden)]
    pub fn specialising(&self, specialises: bool) -> Gpu {
        Gpu { specialises, ..self.clone() }
    }

    /// The kernel built from `source`: from memory, from the disk cache, or compiled now.
    #[doc(hidden)]
    pub fn kernel(&self, source: &Source) -> Result<Kernel> {
        if let Some(program) = lock(&self.shared.programs).get(source) {
            return Ok(Kernel { gpu: self.clone(), program: program.clone() });
        }
        // Built outside the lock, so that one thread's compile does not stall another's launches.
        let built = Arc::from(self.shared.driver.build(source)?);
        let program = lock(&self.shared.programs).entry(source.clone()).or_insert(built).clone();
        Ok(Kernel { gpu: self.clone(), program })
    }

    /// Waits for everything that was launched.
    pub fn finish(&self) -> Result<()> {
        self.shared.driver.finish_queue(OWN_QUEUE)
    }

    /// Waits for every stream of the device, other libraries' too.
    #[doc(hidden)]
    pub fn finish_all(&self) -> Result<()> {
        self.shared.driver.finish_all()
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
