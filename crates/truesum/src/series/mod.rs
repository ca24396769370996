//! Series: scans, moving windows, quantiles and histograms.

mod call;
mod histogram;
mod quantile;
mod rolling;
mod scan;
mod sweep;

pub use histogram::{Histogram, bincount};
pub use quantile::Quantile;
pub use rolling::Rolling;
pub use scan::Scan;
