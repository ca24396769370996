//! The host's side of `kernels/job.h`, where each field is explained. The kernels check its size.

use bytemuck::{Pod, Zeroable};
use truesum_device::BLOCK_SIZE;

use super::tuning::Shares;
use crate::schedule::{Header, Loop, Schedule};
use crate::{exact, mailbox};
use truesum_exact::{Result, Rule};
use truesum_plan::{Plan, VALUES, reach};
use truesum_simd::with_default_float_mode;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    header: Header,
    loops: [Loop; 2],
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
    pub shares: Shares,
    extent: isize,
    first_slot: u32,
    end_slot: u32,
    finishes: u64,
    pub fold_width: usize,
    pub partials: usize,
    pub marks: usize,
    pub tallies: usize,
}

/// The job of a kernel that settles its own outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SettlingParams(pub Params, pub exact::Job);

impl Params {
    /// For a piece of a reduction over `all_positions`.
    pub fn new(schedule: &mut Schedule, rule: &Rule, plan: &Plan, all_positions: usize) -> Result<Params> {
        let (initial_key, initial_role) =
            rule.key_of_nothing().map_or((0, 0), |(key, competes)| (key, 1 + i64::from(competes)));
        let count = all_positions as f64;
        let scale = with_default_float_mode(|| {
            let (ratio, freedom) = (rule.definition.ratio(), count - rule.ddof as f64);
            1.0 / (0..ratio.counts).fold(ratio.ddof.map_or(1.0, |_| freedom), |divisor, _| divisor * count)
        });
        let mut params = Params {
            loops: schedule.loops([&plan.kept, &plan.reduced])?,
            extent: (reach(&plan.kept) + reach(&plan.reduced))[VALUES] + rule.input.size() as isize,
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
        (params.header.start, params.header.subject) = (plan.start, mailbox::subject(rule));
        Ok(params)
    }

    /// For the merge of one piece's `slots`, by so many lanes for each output.
    pub fn lay_out_merge(&mut self, slots: usize, lanes: usize, is_first: bool, is_last: bool) {
        (self.shares.lanes, self.shares.items) = (lanes as u32, (BLOCK_SIZE / lanes) as u32);
        (self.first_slot, self.end_slot, self.finishes) = (is_first.into(), 1 + slots as u32, is_last.into());
    }
}
