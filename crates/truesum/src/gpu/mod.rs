//! The back end for CUDA and OpenCL.
//!
//! One kernel estimates every output and lists those it cannot decide. `redo` then recomputes them.
//! Host arrays go through in pieces, which `stream` cuts.

mod launch;
mod params;
mod redo;
mod stream;
mod tuning;
mod variant;
mod workspace;

use launch::Piece;
use stream::Feed;
use truesum_device::{Buffer, Gpu};
pub use variant::kernel_sources;
use workspace::Workspace;

use crate::Result;
use crate::array::Memory;
use crate::error::refuse;
use crate::job::{Job, Rule};
use crate::op::Family;
use crate::plan::{Grid, Plan};

/// Recomputing one output exactly takes about as long as estimating this many elements again.
const EXACT_COST: usize = 1 << 19;
/// Up to this many outputs are recomputed within the time of the launches themselves.
const FEW: usize = 64;

/// Runs a job whose arrays are all on `gpu` or all on the host, and returns how many outputs were
/// recomputed exactly.
pub(crate) fn run(gpu: &Gpu, job: &Job<'_>) -> Result<usize> {
    let workspace = Workspace::take(gpu)?;
    let run =
        Run { gpu, rule: &job.rule, masked: job.inputs[crate::plan::MASK].is_some(), workspace: &workspace };
    let recomputed = match job.out {
        Memory::Device(out) => run.resident(job, out)?,
        Memory::Host(_) => stream::through_pieces(&run, job)?,
    };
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

impl Run<'_> {
    fn resident(&self, job: &Job<'_>, out: &Buffer) -> Result<usize> {
        let mut inputs = [None; 3];
        for (slot, operand) in job.inputs.iter().enumerate() {
            let Some(operand) = operand else { continue };
            let (Memory::Device(buffer), size) = (operand.memory, operand.dtype.size()) else {
                unreachable!("a job's arrays are in one place")
            };
            if operand.swapped || !launch::is_aligned(buffer, &job.plan, slot, size, |_| false) {
                refuse!(Unsupported, "{} reads only aligned little-endian elements; use cpu", self.gpu);
            }
            inputs[slot] = Some(buffer);
        }
        let part = |plan: Plan| self.reduce(&Feed::Resident(Piece { inputs, plan, first_index: 0 }), out);
        if let Some(recomputed) = part(job.plan.clone())? {
            return Ok(recomputed);
        }
        // Too many were undecided to list, so take few enough outputs at a time that all can be.
        let mut recomputed = 0;
        for (at, kept) in Grid::at_most(&job.plan.kept, self.workspace.capacity).boxes() {
            recomputed +=
                part(Plan { start: job.plan.start + at, kept, ..job.plan.clone() })?.unwrap_or_default();
        }
        Ok(recomputed)
    }

    /// Fills `out`, and returns how many outputs were recomputed, or `None` if they were too many to list.
    fn reduce(&self, feed: &Feed<'_>, out: &Buffer) -> Result<Option<usize>> {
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
