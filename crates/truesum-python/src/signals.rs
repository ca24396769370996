//! Long runs that Ctrl-C can stop.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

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

/// The same for work that reports no progress, such as a reduction.
pub fn watched<T: Send>(py: Python<'_>, work: impl FnOnce() -> truesum::Result<T> + Send) -> PyResult<T> {
    py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let kept = raised.clone();
        let should_stop =
            move || Python::attach(|py| py.check_signals()).map_err(|error| kept.set(Some(error))).is_err();
        let outcome = truesum::interruptibly(should_stop, work);
        raised.take().map_or_else(|| outcome.map_err(translate), Err)
    })
}
