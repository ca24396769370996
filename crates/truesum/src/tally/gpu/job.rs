//! The host's side of `kernels/tally/job.h`.

use bytemuck::{Pod, Zeroable};
use truesum_device::{Source, kernel_file};

use crate::DType;
use crate::exact::Format;
use crate::plan::Offsets;
use crate::tally::Statistic;
use crate::tally::finish::initial_key;
use crate::tally::statistic::Recipe;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub start: Offsets,
    pub elements: u64,
    pub chunk: u64,
    pub outputs: u64,
    pub width: u64,
    pub first_group: u64,
    pub groups: u64,
    pub size: u64,
    pub key_start: i64,
    pub key_stride: i64,
    flip: u64,
    initial: u64,
    pub rank: u32,
    pub index: u32,
    pub key_type: u32,
    pub copies: u32,
    pub planes: u32,
    input: u32,
    output: u32,
    precision: u32,
    is_narrow: u32,
    skips_nan: u32,
    has_count: u32,
    has_sum: u32,
    has_squares: u32,
    has_initial: u32,
    is_extreme: u32,
    divides: u32,
}

pub const BY_KEYS: u32 = 1;
pub const BY_SEGMENTS: u32 = 2;

/// A type's size, plus sixteen times its kind.
pub fn code_of(dtype: DType) -> u32 {
    16 * crate::gpu::kind_of(dtype) as u32 + dtype.size() as u32
}

impl Job {
    pub fn new(recipe: &Recipe) -> Job {
        let Recipe { statistic, rule, .. } = *recipe;
        Job {
            flip: recipe.flip(),
            initial: initial_key(recipe).unwrap_or(0),
            input: code_of(rule.input),
            output: code_of(rule.output),
            precision: rule.output.format().map_or(0, |Format { precision, .. }| precision),
            is_narrow: rule.input.fits_f32().into(),
            skips_nan: rule.skip_nan.into(),
            has_count: recipe.has_count().into(),
            has_sum: statistic.has_sum().into(),
            has_squares: statistic.has_squares().into(),
            has_initial: rule.initial.is_some().into(),
            is_extreme: statistic.is_extreme().into(),
            divides: (statistic == Statistic::Mean).into(),
            ..Job::zeroed()
        }
    }
}

/// Types and statistics are told at run time, since atomics take longer than the branches.
pub fn kernel_source(entry: &'static str) -> Source {
    let own = if entry == "finish" { kernel_file!("tally/finish.cl") } else { kernel_file!("tally/add.cl") };
    Source { entry, files: vec![kernel_file!("tally/job.h"), own], defines: Vec::new() }
}
