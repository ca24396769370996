//! Scans, moving windows and quantiles on CUDA and OpenCL.

mod job;
mod scan;
mod select;
mod source;

pub use scan::schedule_scan;
pub use select::{schedule_rolling_median, schedule_selection};
pub use source::kernel_sources;
