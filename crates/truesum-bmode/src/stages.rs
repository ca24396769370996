//! What a back end does for a compression.
//!
//! *Magnitudes* are dense floats of the working type, finite and not negative; a NaN is marked by -1 and an
//! infinity by -2, so that no maximum sees them. An envelope usually is such an array as it stands. The
//! library's maximum of its bits, as unsigned integers, then gives the reference and proves that, since a
//! sign, an infinity or a NaN would exceed every finite magnitude.

use truesum::{Array, Result, View};

use crate::Tally;

/// Where grey levels go: where the stages run.
pub enum Target<'a> {
    Host(&'a mut [u8]),
    Device(&'a Array),
}

/// What a back end does. Its arrays are loops, on its device; but for the echoes, they are dense.
pub trait Stages {
    /// Whether it can read a dense view where it lies.
    fn reads_in_place(&self, magnitudes: &View<'_>) -> bool;

    /// `gains` has a factor for each row, or is empty.
    fn magnitudes(&self, echoes: &View<'_>, gains: &[f64]) -> Result<(Array, Tally)>;

    /// Each frame's finite magnitude of rank `ceil(share * count / 10^8)`, and at least the first; zero if
    /// there is none.
    fn percentiles(&self, magnitudes: &View<'_>, share: u32) -> Result<Array>;

    /// `references` has one magnitude, or one for each frame. It may not wait for the device.
    fn levels(&self, magnitudes: &View<'_>, references: &Array, target: &mut Target<'_>) -> Result<()>;
}
