//! Arrays on the host and on devices: borrowed views, and owned results.

mod copy;
#[cfg(feature = "ndarray")]
mod ndarray;
mod owned;
pub(crate) mod pairing;
mod view;

pub use owned::Array;
pub use view::View;
