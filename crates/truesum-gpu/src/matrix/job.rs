//! The host's side of `kernels/matrix/job.h`, where each field is explained. The kernels check its size.

use bytemuck::{Pod, Zeroable};
use truesum_plan::{Dim, MatrixPlan};

use super::tiling::Tiling;
use crate::schedule::{Header, Loop};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub header: Header,
    pub batches: Loop,
    pub axes: [Dim; 3],
    pub row_tiles: usize,
    pub column_tiles: usize,
    pub tiles: usize,
    pub splits: usize,
    pub split_depth: usize,
    pub first_block: usize,
    pub blocks: usize,
    pub entries: usize,
    pub partials: usize,
    pub pieces: usize,
    pub lines: usize,
    pub crowded: usize,
    pub marks: usize,
    pub tallies: usize,
}

impl Job {
    pub fn tiled(self, tiling: Tiling, plan: &MatrixPlan) -> Job {
        let Tiling { row_tiles, column_tiles, splits, split_depth, .. } = tiling;
        Job { row_tiles, column_tiles, tiles: tiling.blocks(plan), splits, split_depth, ..self }
    }
}
