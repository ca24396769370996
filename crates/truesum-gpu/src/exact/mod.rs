//! The exact kernels of CUDA and OpenCL: a superaccumulator's `planes` for groups, and `settle` for what an estimate leaves.

mod job;
mod planes;
mod settle;

pub use job::{
    BY_BINS, BY_KEYS, BY_SEGMENTS, Elements, FINISHER, HEADERS, Job, PRODUCT, SETTLING, UNDECIDED,
};
pub use job::{defines, source, source_of};
pub use planes::Planes;
pub use settle::{REGION, Settling, TALLY_BYTES, undecided_bits};
use truesum_exact::{Result, Rule};
use truesum_plan::{Dim, OUT, Offsets, Place};

use crate::schedule::Schedule;

/// Stores elements in the rule's output type, each rounded once, at the indices that their `OUT` offsets give.
pub fn schedule_cast(
    schedule: &mut Schedule,
    rule: &Rule,
    [from, to]: [Place; 2],
    start: Offsets,
    dims: &[Dim],
) -> Result<()> {
    // A launch would add a temporary's offset to the indices.
    let (to, start) = match to {
        Place::Temporary(offset) => {
            (Place::Temporary(0), start + Offsets::of(OUT, (offset / rule.output.size()) as isize))
        }
        array => (array, start),
    };
    let elements = Elements { places: [Some(from), None, None, Some(to)], start, dims };
    Job::new(rule, None).over_elements(schedule, &source("cast", true, None), elements, &|_| Ok(()))
}
