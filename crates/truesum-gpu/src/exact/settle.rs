//! Schedules the kernels that recompute undecided outputs. `kernels/exact/settle.cl` explains the parts.

use truesum_exact::superaccumulator::{DIGIT, SLOTS};
use truesum_exact::{DType, Result, Rule, Terms, refuse};
use truesum_plan::{Layout, Plan};

use super::{Job, source};
use crate::mailbox::MOST_COUNTS;
use crate::schedule::{NOWHERE, Places, Schedule};
use crate::variant::{Variant, operation_constants};

/// The outputs that a block looks through at a time.
pub const REGION: usize = 1024;
pub const TALLY_BYTES: usize = 8 * (SLOTS / DIGIT + 2);

/// As many blocks as a multiprocessor holds, so that those with nothing to do all end at once.
const BLOCKS_PER_UNIT: usize = 3;
/// Elements that repay a block, and one clearing and finishing of its columns.
const BLOCK_ELEMENTS: usize = 1 << 13;
const COLUMNS_ELEMENTS: usize = 1 << 15;
const COLUMNS: usize = 32;

/// The twin of the function in `kernels/step.h`.
pub fn undecided_bits(size: usize) -> u64 {
    (u64::MAX >> (65 - 8 * size)) - 2
}

#[derive(Clone, Copy)]
pub struct Settling {
    pub marks: usize,
    pub tallies: usize,
    /// Outputs for each block, and the blocks that share them.
    chunk: usize,
    splits: usize,
    abreast: usize,
    positions: usize,
}

impl Settling {
    pub fn new(schedule: &mut Schedule, rule: &Rule, whole: &Plan, pieces: usize) -> Result<Settling> {
        let (gpu, outputs, positions) = (schedule.gpu(), whole.outputs(), whole.positions());
        let most = (crate::knob("settlers", BLOCKS_PER_UNIT) * gpu.info().compute_units)
            .min(MOST_COUNTS)
            .min(gpu.limits().groups);
        let blocks = (outputs.saturating_mul(positions + 16) / BLOCK_ELEMENTS).clamp(1, most);
        // Eight neighbouring columns share what is fetched from memory.
        let (least, abreast) = match whole.layout() {
            Layout::Columns => (8, COLUMNS),
            _ => (1, 1 << (COLUMNS_ELEMENTS / positions).clamp(1, COLUMNS).ilog2()),
        };
        let mut chunk = outputs.div_ceil(blocks).max(least);
        if chunk > u32::MAX as usize / 2 {
            refuse!(Unsupported, "{outputs} results are too many for {gpu}; use cpu");
        }
        let mut marks = NOWHERE;
        if chunk > REGION && pieces == 1 {
            (chunk, marks) = (chunk.next_multiple_of(REGION), schedule.reserve(outputs.div_ceil(REGION)));
        }
        let has_tallies = rule.terms() != Terms::Factors;
        let splits =
            if has_tallies && chunk <= COLUMNS { (blocks / outputs.div_ceil(chunk)).max(1) } else { 1 };
        let tallies = if has_tallies && splits * pieces > 1 {
            schedule.reserve(outputs * TALLY_BYTES)
        } else {
            NOWHERE
        };
        Ok(Settling { marks, tallies, chunk, splits, abreast, positions })
    }

    pub fn schedule(
        self,
        schedule: &mut Schedule,
        variant: Variant<'_>,
        piece: &Plan,
        places: Places,
    ) -> Result<()> {
        let mut job = Job::new(variant.rule, variant.masked.then_some(DType::Bool));
        let splits = self.splits.min(piece.positions());
        (job.header.start, job.loops) = (piece.start, schedule.loops([&piece.kept, &piece.reduced])?);
        (job.outputs, job.elements, job.positions) = (piece.outputs(), piece.positions(), self.positions);
        (job.marks, job.tallies, job.chunk) = (self.marks, self.tallies, self.chunk);
        (job.splits, job.abreast) = (splits as u32, self.abreast as u32);
        let entry = if variant.rule.terms() == Terms::Factors { "settle_products" } else { "settle" };
        let mut source = source(entry, job.is_plain());
        if crate::knob("special", 0) == 1 {
            let parts = operation_constants(variant.rule.definition)
                .iter()
                .rev()
                .fold(0, |parts, (_, part)| parts << 2 | part);
            source.defines.retain(|(name, _)| *name != "SPECIALISED");
            source.defines.extend(
                variant.element_defines().into_iter().chain([("SPECIALISED", 1), ("OPERATION_PARTS", parts)]),
            );
        }
        if crate::knob("settle", 1) == 0 {
            return Ok(());
        }
        schedule.push(
            &source,
            job.outputs.div_ceil(self.chunk) * splits,
            crate::knob("overlap", 1) >= 1,
            &job,
            places,
        )
    }
}
