use std::ops::ControlFlow;

use crate::{Error, Result};

/// Hears how far a long run has come, and may stop it. `()` hears nothing, and a closure is given the work
/// that is done and the whole.
pub trait Progress {
    /// Breaking ends the run with [`Error::Interrupted`].
    fn reached(&mut self, done: u64, whole: u64) -> ControlFlow<()>;

    /// [`reached`](Self::reached), as an error.
    fn report(&mut self, done: u64, whole: u64) -> Result<()> {
        self.reached(done, whole).continue_value().ok_or(Error::Interrupted)
    }
}

impl Progress for () {
    fn reached(&mut self, _: u64, _: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: FnMut(u64, u64) -> ControlFlow<()>> Progress for F {
    fn reached(&mut self, done: u64, whole: u64) -> ControlFlow<()> {
        self(done, whole)
    }
}
