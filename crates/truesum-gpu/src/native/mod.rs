//! The back end for CUDA and OpenCL.
//!
//! One kernel estimates every output, and stores a sign in place of each that it cannot decide. Another always follows,
//! and recomputes those exactly, unless the first does that itself. So the host need not look at the data, or wait for it.

mod estimate;
mod from_host;
mod params;
mod source;
mod tuning;

use estimate::Passes;
pub use from_host::FromHost;
pub use source::kernel_sources;
use truesum_exact::{Result, Rule};
use truesum_plan::{MASK, Plan};

use crate::schedule::{Places, Schedule};
use crate::variant::Variant;

/// Adds the launches of a reduction. The plan's offsets are from addresses that are multiples of 16.
pub fn schedule_reduction(schedule: &mut Schedule, rule: &Rule, plan: &Plan, places: Places) -> Result<()> {
    let mut passes =
        Passes::new(schedule.gpu(), Variant { rule, masked: places[MASK].is_some() }, plan, places, 1)?;
    passes.estimate(schedule, plan, 0)?;
    passes.settle(schedule, plan)
}
