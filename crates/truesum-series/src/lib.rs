//! Series on the CPU: scans, moving windows, quantiles and histograms. It is part of `truesum`, and may change in any release.
//!
//! A `scan` walks eight series, or eight segments of one, side by side, each with one of the running `states`. What those cannot
//! decide is found in superaccumulators, by `exact`. A `stream` of rows uses those from the start.

#![allow(missing_docs)]

mod copy;
mod exact;
mod histogram;
mod scan;
mod select;
mod shares;
mod states;
mod stream;

pub use histogram::histogram;
pub use scan::scan;
pub use select::{rolling_median, select};
pub use stream::{Question, RunningColumn};
