//! The back end for CUDA and OpenCL.
//!
//! One kernel estimates every output and lists those it cannot decide. `redo` then recomputes them.

mod launch;
mod params;
mod redo;
mod tuning;
mod variant;
mod workspace;

use truesum_device::{Buffer, Gpu};
use variant::PARTIAL_BYTES;
pub use variant::kernel_sources;
use workspace::Workspace;

use super::{Feed, Piece, Reducer, Variant};
use crate::Result;
use crate::job::Rule;
use crate::op::Family;
use crate::plan::{Grid, Plan};

/// Recomputing one output exactly takes about as long as estimating this many elements again.
const EXACT_COST: usize = 1 << 19;
/// Up to this many outputs are recomputed within the time of the launches themselves.
const FEW: usize = 64;

pub(super) fn with_run(
    gpu: &Gpu,
    variant: Variant<'_>,
    feed: impl FnOnce(&dyn Reducer) -> Result<usize>,
) -> Result<usize> {
    let workspace = Workspace::take(gpu)?;
    let recomputed = feed(&Run { gpu, rule: variant.rule, masked: variant.masked, workspace: &workspace })?;
    // After an error it may hold a stale list, so it is kept only here.
    workspace.release();
    Ok(recomputed)
}

/// What all the launches of one job share.
struct Run<'a> {
    gpu: &'a Gpu,
    rule: &'a Rule,
    masked: bool,
    workspace: &'a Workspace,
}

impl Reducer for Run<'_> {
    fn room(&self) -> (usize, usize) {
        (PARTIAL_BYTES, self.workspace.capacity)
    }

    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<usize> {
        let listed = self.reduce_and_list(feed, out)?;
        // A feed from the host has few enough outputs to list them all.
        let (None, Feed::Resident(whole)) = (listed, feed) else { return Ok(listed.unwrap_or_default()) };
        let mut recomputed = 0;
        for (at, kept) in Grid::at_most(&whole.plan.kept, self.workspace.capacity).boxes() {
            let plan = Plan { start: whole.plan.start + at, kept, ..whole.plan.clone() };
            recomputed +=
                self.reduce_and_list(&Feed::Resident(Piece { plan, ..*whole }), out)?.unwrap_or_default();
        }
        Ok(recomputed)
    }
}

impl Run<'_> {
    /// Fills `out`, and returns how many outputs were recomputed, or `None` if they were too many to list.
    fn reduce_and_list(&self, feed: &Feed<'_>, out: &Buffer) -> Result<Option<usize>> {
        let narrow = self.rule.is_narrow() && matches!(self.rule.op.family(), Family::Moments | Family::Dot);
        let mut undecided = self.estimate(feed, narrow, out)?;
        if narrow && undecided > FEW.max(feed.outputs().saturating_mul(feed.positions()) / EXACT_COST) {
            undecided = self.estimate(feed, false, out)?;
        }
        if undecided > 0 {
            self.rule.check_redo()?;
            if undecided > self.workspace.capacity {
                return Ok(None);
            }
            self.recompute(feed, &self.workspace.listed(undecided)?, out)?;
        }
        Ok(Some(undecided))
    }
}
