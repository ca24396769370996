//! The host's side of `kernels/matrix/covariance.cl`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use truesum_device::{BLOCK_SIZE, Source, kernel_file};
use truesum_exact::{DType, Result};
use truesum_plan::{OUT, Place, SECOND};

use super::ARRAYS;
use crate::schedule::{Header, Schedule};
use crate::variant::kind_of;
use crate::{ELEMENT_HEADERS, mailbox};

/// Some rows of a covariance matrix, and some columns that start on the diagonal or beyond those rows.
pub struct CovarianceBlock {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The variables of the whole matrix.
    pub side: usize,
    /// The observations of each.
    pub count: usize,
    /// `None` for correlations.
    pub ddof: Option<u64>,
    pub output: DType,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    header: Header,
    side: usize,
    first_row: usize,
    rows: usize,
    first_column: usize,
    columns: usize,
    blocks: usize,
    count: f64,
    freedom: f64,
}

pub fn source(entry: &'static str, output: DType, is_correlation: bool) -> Source {
    let own = [
        kernel_file!("step.h"),
        kernel_file!("ball.h"),
        kernel_file!("round.h"),
        kernel_file!("matrix/covariance.cl"),
    ];
    let defines = [
        ("HAS_LONG_ELEMENTS", 1),
        ("OUTPUT_KIND", kind_of(output)),
        ("OUTPUT_SIZE", output.size() as i64),
        ("IS_CORRELATION", is_correlation.into()),
        ("JOB_BYTES", size_of::<Job>() as i64),
    ];
    Source {
        entry,
        files: [&ELEMENT_HEADERS[..], &own].concat(),
        defines: [&defines[..], &mailbox::DEFINES].concat(),
    }
}

/// Adds the launches that round a block. They count the entries that they leave undecided, as recomputed outputs.
///
/// The first array has the block's centred products. The second has a ball for each variable's centred sum, and then room for one
/// for each spread. A block on the diagonal leaves its rows' spreads there, and must come before any other that has those variables.
/// The third array has a bool for each variable, which says whether it is finite. The last is the whole matrix.
pub fn schedule_covariances(schedule: &mut Schedule, block: &CovarianceBlock) -> Result<()> {
    let &CovarianceBlock { ref rows, ref columns, side, count, ddof, output } = block;
    let most_blocks = mailbox::MOST_COUNTS.min(schedule.gpu().limits().groups);
    let job = |threads: usize| Job {
        header: Header::zeroed(),
        side,
        first_row: rows.start,
        rows: rows.len(),
        first_column: columns.start,
        columns: columns.len(),
        blocks: threads.div_ceil(BLOCK_SIZE).min(most_blocks),
        count: count as f64,
        freedom: (count as u64 - ddof.unwrap_or(0)) as f64,
    };
    if ddof.is_none() && rows.start == columns.start {
        let (job, mut places) = (job(rows.len()), ARRAYS);
        places[OUT] = Some(Place::Array(SECOND));
        schedule.push(&source("spreads", DType::F64, true), job.blocks, false, &job, places)?;
    }
    let job = job(rows.len() * columns.len());
    schedule.push(&source("covariances", output, ddof.is_none()), job.blocks, false, &job, ARRAYS)
}
