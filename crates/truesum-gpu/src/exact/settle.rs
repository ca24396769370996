//! Schedules the kernels that recompute undecided outputs. `kernels/exact/settle.h` explains the parts.

use truesum_exact::superaccumulator::{DIGIT, SLOTS};
use truesum_exact::{DType, Result, Rule, Terms, refuse};
use truesum_plan::{Layout, Plan};

use super::{Job, source};
use crate::mailbox::MOST_COUNTS;
use crate::schedule::{NOWHERE, Places, Schedule};
use crate::variant::{Variant, kind_of};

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
    positions: usize,
    /// What a matrix product adds to each output.
    pub bias: Option<DType>,
}

impl Settling {
    pub fn new(
        schedule: &mut Schedule,
        rule: &Rule,
        [outputs, positions]: [usize; 2],
        layout: Layout,
        pieces: usize,
    ) -> Result<Settling> {
        let gpu = schedule.gpu();
        let most = (BLOCKS_PER_UNIT * gpu.info().compute_units).min(MOST_COUNTS).min(gpu.limits().groups);
        let blocks = (outputs.saturating_mul(positions + 16) / BLOCK_ELEMENTS).clamp(1, most);
        // Eight neighbouring columns share what is fetched from memory.
        let least = if layout == Layout::Columns { 8 } else { 1 };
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
        Ok(Settling { marks, tallies, chunk, splits, positions, bias: None })
    }

    /// For an estimate's own blocks, which list their undecided outputs.
    pub fn in_place(whole: &Plan) -> Settling {
        Settling {
            marks: NOWHERE,
            tallies: NOWHERE,
            chunk: 0,
            splits: 1,
            positions: whole.positions(),
            bias: None,
        }
    }

    pub fn job(self, schedule: &mut Schedule, variant: Variant<'_>, piece: &Plan) -> Result<Job> {
        let mut job = Job::new(variant.rule, variant.masked.then_some(DType::Bool));
        (job.header.start, job.loops) = (piece.start, schedule.loops([&piece.kept, &piece.reduced])?);
        (job.outputs, job.elements, job.positions) = (piece.outputs(), piece.positions(), self.positions);
        (job.marks, job.tallies, job.chunk) = (self.marks, self.tallies, self.chunk);
        job.bias = self.bias.map_or([0; 2], |bias| [kind_of(bias) as u32, bias.size() as u32]);
        let abreast = if piece.layout() == Layout::Columns {
            COLUMNS
        } else {
            COLUMNS_ELEMENTS / self.positions.max(1)
        };
        (job.splits, job.abreast) =
            (self.splits.min(piece.positions()).max(1) as u32, 1 << abreast.clamp(1, COLUMNS).ilog2());
        Ok(job)
    }

    pub fn schedule(
        self,
        schedule: &mut Schedule,
        variant: Variant<'_>,
        piece: &Plan,
        places: Places,
    ) -> Result<()> {
        let job = self.job(schedule, variant, piece)?;
        let source = match variant.rule.terms() {
            Terms::Factors => source("settle_products", true, None),
            _ => source("settle", job.is_plain(), schedule.gpu().specialises().then_some(variant)),
        };
        schedule.push(&source, job.outputs.div_ceil(self.chunk) * job.splits as usize, true, &job, places)
    }
}
