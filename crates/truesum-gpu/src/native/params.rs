//! The host's side of `kernels/job.h`, where each field is explained. The kernels check its size.

use bytemuck::{Pod, Zeroable};
use truesum_device::BLOCK_SIZE;

use super::tuning::{Geometry, merge_lanes};
use truesum_exact::Rule;
use truesum_plan::{Dim, Offsets, Plan};
use truesum_simd::with_default_float_mode;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Loop {
    inner: Dim,
    next: Dim,
    rank: u32,
    spilled: u32,
}

impl Loop {
    fn new(dims: &[Dim], spill: &mut Vec<Dim>) -> Loop {
        let (mut inner_first, spilled) = (dims.iter().rev().copied(), spill.len() as u32);
        let [inner, next] = [inner_first.next(), inner_first.next()].map(|dim| dim.unwrap_or(Dim::ONCE));
        spill.extend(inner_first);
        Loop { inner, next, rank: dims.len() as u32, spilled }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    start: Offsets,
    kept: Loop,
    reduced: Loop,
    outputs: usize,
    positions: usize,
    count: f64,
    pub first_index: isize,
    whole: u64,

    ddof: f64,
    scale: f64,
    is_scale_exact: u32,
    halves_a_pair: u32,
    initial_key: i64,
    initial_role: i64,

    pub first_block: usize,
    lanes: u32,
    items: u32,
    item_blocks: usize,
    chunks_per_run: usize,
    chunks_per_split: usize,
    chunks: usize,
    first_slot: u32,
    end_slot: u32,
    finishes: u64,
    pub fold_width: usize,
    pub undecided_capacity: usize,
}

impl Params {
    /// For a piece of a reduction over `all_positions`. Also returns the axes that do not fit.
    pub fn new(rule: &Rule, plan: &Plan, all_positions: usize) -> (Params, Vec<Dim>) {
        let mut spill = Vec::new();
        let (initial_key, initial_role) =
            rule.key_of_nothing().map_or((0, 0), |(key, competes)| (key, 1 + i64::from(competes)));
        let count = all_positions as f64;
        let scale = with_default_float_mode(|| {
            let (ratio, freedom) = (rule.definition.ratio(), count - rule.ddof as f64);
            1.0 / (0..ratio.counts).fold(ratio.ddof.map_or(1.0, |_| freedom), |divisor, _| divisor * count)
        });
        let params = Params {
            start: plan.start,
            kept: Loop::new(&plan.kept, &mut spill),
            reduced: Loop::new(&plan.reduced, &mut spill),
            outputs: plan.outputs(),
            positions: plan.positions(),
            count,
            whole: u64::from(plan.positions() == all_positions),
            ddof: rule.ddof as f64,
            scale,
            is_scale_exact: all_positions.is_power_of_two().into(),
            halves_a_pair: rule.halves_a_pair().into(),
            initial_key,
            initial_role,
            ..Params::zeroed()
        };
        (params, spill)
    }

    pub fn lay_out(&mut self, geometry: &Geometry) {
        let Geometry { lanes, items, item_blocks, chunks_per_run, chunks_per_split, chunks, .. } = *geometry;
        let (lanes, items) = (lanes as u32, items as u32);
        *self = Params { lanes, items, item_blocks, chunks_per_run, chunks_per_split, chunks, ..*self };
    }

    /// For the merge of one piece's `slots`. Returns how many blocks that takes.
    pub fn lay_out_merge(&mut self, slots: usize, is_first: bool, is_last: bool) -> usize {
        let lanes = merge_lanes(slots, self.outputs);
        (self.lanes, self.items) = (lanes as u32, (BLOCK_SIZE / lanes) as u32);
        (self.first_slot, self.end_slot, self.finishes) = (is_first.into(), 1 + slots as u32, is_last.into());
        self.outputs.div_ceil(BLOCK_SIZE / lanes)
    }
}
