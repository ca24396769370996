//! Long runs that Ctrl-C can stop.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use truesum::Progress;

use crate::errors::translate;

/// Runs `work` without the GIL, and lets Python's signal handlers run whenever it reports progress.
pub fn interruptibly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn Progress) -> truesum::Result<T> + Send,
) -> PyResult<T> {
    let mut signals = Ok(());
    let outcome = py.detach(|| {
        work(&mut |_, _| {
            signals = Python::attach(|py| py.check_signals());
            if signals.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    signals.and_then(|()| outcome.map_err(translate))
}
