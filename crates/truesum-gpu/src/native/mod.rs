//! The back end for CUDA and OpenCL.
//!
//! One kernel estimates every output and lists those it cannot decide. If they are many, a finer one
//! follows. `redo` recomputes those that are left.

mod launch;
mod params;
mod redo;
mod source;
mod tuning;
mod undecided;

pub use source::kernel_sources;
use source::{PARTIAL_BYTES, Precision};
use truesum_device::{Buffer, Gpu};
use truesum_exact::{Result, Rule};
use truesum_plan::{Grid, Plan};
use undecided::Undecided;

use crate::feed::{Feed, Piece, Reducer};
use crate::variant::Variant;

/// Whether a finer pass over all the data takes less time than recomputing the undecided outputs. The
/// costs are in elements of that pass.
fn repays(feed: &Feed<'_>, undecided: usize) -> bool {
    const LAUNCHES: u128 = 1 << 24;
    const FINISHING: u128 = 1 << 17;
    let positions = feed.positions() as u128;
    undecided as u128 * (FINISHING + 16 * positions) > LAUNCHES + feed.outputs() as u128 * positions
}

pub fn with_launcher(
    gpu: &Gpu,
    variant: Variant<'_>,
    feed: impl FnOnce(&dyn Reducer) -> Result<usize>,
) -> Result<usize> {
    let undecided = Undecided::take(gpu)?;
    let recomputed =
        feed(&Launcher { gpu, rule: variant.rule, masked: variant.masked, undecided: &undecided })?;
    // After an error it may hold a stale list, so it is kept only here.
    undecided.release();
    Ok(recomputed)
}

/// What all the launches of one job share.
struct Launcher<'a> {
    gpu: &'a Gpu,
    rule: &'a Rule,
    masked: bool,
    undecided: &'a Undecided,
}

impl Reducer for Launcher<'_> {
    fn room(&self) -> (usize, usize) {
        (PARTIAL_BYTES, self.undecided.capacity)
    }

    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize> {
        let listed = self.reduce_and_list(feed, out)?;
        // A feed from the host has few enough outputs to list them all.
        let (None, Feed::Resident(whole)) = (listed, feed) else { return Ok(listed.unwrap_or_default()) };
        let mut recomputed = 0;
        for (at, kept) in Grid::at_most(&whole.plan.kept, self.undecided.capacity).boxes() {
            let plan = Plan { start: whole.plan.start + at, kept, ..whole.plan.clone() };
            recomputed +=
                self.reduce_and_list(&Feed::Resident(Piece { plan, ..*whole }), out)?.unwrap_or_default();
        }
        Ok(recomputed)
    }
}

impl Launcher<'_> {
    /// Fills `out`, and returns how many outputs were recomputed, or `None` if they were too many to list.
    fn reduce_and_list(&self, feed: &Feed<'_>, out: &Buffer) -> Result<Option<usize>> {
        let (first, finer) = Precision::of(self.rule);
        let mut undecided = self.estimate(feed, first, out)?;
        if let Some(finer) = finer.filter(|_| repays(feed, undecided)) {
            undecided = self.estimate(feed, finer, out)?;
        }
        if undecided > 0 {
            if self.rule.terms().is_extremum() {
                return Err(self.rule.empty());
            } else if undecided > self.undecided.capacity {
                return Ok(None);
            }
            self.recompute(feed, &self.undecided.listed(undecided)?, out)?;
        }
        Ok(Some(undecided))
    }
}
