//! Which thread of a pass takes what. The fields are explained in `kernels/wgsl/job.wgsl`.

use truesum_device::Buffer;

use super::Passes;
use super::shader::Walk;
use crate::feed::{Piece, is_aligned};
use crate::variant::Variant;
use truesum_exact::{DType, Terms};
use truesum_plan::{Layout, MASK, SECOND, VALUES};

/// Threads that keep one compute unit busy.
const THREADS_PER_UNIT: usize = 2048;
/// A thread's start and end cost about as much as a quarter of this many loads.
const LEAST_LOADS: usize = 32;
/// Threads along a row whose loads together are one request to memory.
const ROW_LANES: usize = 32;

#[derive(Clone, Copy)]
pub struct Mapping {
    pub walk: Walk,
    pub abreast: usize,
    pub lanes: usize,
    pub joined: usize,
    pub working: usize,
}

impl Mapping {
    /// The partials that each output is left with.
    pub fn slots(&self) -> usize {
        self.lanes / self.joined
    }

    pub fn of_elements(passes: &Passes<'_>, piece: &Piece<'_>, earlier_slots: usize) -> Mapping {
        let (plan, size) = (&piece.plan, passes.shader.variant.rule.input.size());
        let (outputs, positions) = (plan.outputs(), plan.positions());
        let abreast = if plan.layout() == Layout::Columns { plan.inner_kept().len } else { 1 };
        let (walk, width) =
            if comes_in_packs(passes, piece) { (Walk::Packs, 16 / size) } else { (Walk::Singles, 1) };

        let filling = (passes.gpu.info().compute_units * THREADS_PER_UNIT / outputs).max(ROW_LANES / abreast);
        let needed = positions
            .div_ceil(passes.shader.longest_walk())
            .max(earlier_slots.div_ceil(passes.shader.fan_in()));
        let lanes = filling.min(positions / width / LEAST_LOADS).max(needed).max(1);
        let Variant { rule, masked } = passes.shader.variant;
        // In packs, a second array is the first.
        let is_of_one_array =
            matches!(rule.terms(), Terms::Values | Terms::Magnitudes | Terms::Squares | Terms::Moments)
                || (rule.terms() == Terms::Products && walk == Walk::Packs);
        let is_plain_sum = is_of_one_array && !masked && !rule.skip_nan;
        let batches =
            Walk::Batches { packed: walk == Walk::Packs, quads: if positions <= 4 { 1 } else { 4 } };
        Mapping::new(
            passes,
            if is_plain_sum && rule.input == DType::F32 { batches } else { walk },
            outputs,
            abreast,
            lanes,
        )
    }

    pub fn of_partials(passes: &Passes<'_>, outputs: usize, slots: usize) -> Mapping {
        let fan_in = passes.shader.fan_in();
        let mut lanes = slots.div_ceil(fan_in);
        if lanes == 1 {
            return Mapping::new(passes, Walk::None, outputs, outputs, 1);
        }
        // Neighbours join sooner than one thread reads their partials in turn.
        lanes = lanes.max(slots.min(passes.shader.most_joined()).min(THREADS_PER_UNIT * 32 / outputs));
        Mapping::new(
            passes,
            Walk::None,
            outputs,
            if passes.shader.most_joined() > 1 { 1 } else { outputs },
            lanes,
        )
    }

    /// About `lanes` lanes: more to fill the last workgroup, and fewer if their partials would not fit.
    fn new(passes: &Passes<'_>, walk: Walk, outputs: usize, abreast: usize, lanes: usize) -> Mapping {
        let joined =
            lanes.next_power_of_two().min(1 << (passes.shader.most_joined() / abreast).max(1).ilog2());
        let slots = lanes.div_ceil(joined).min(passes.capacity() / outputs).max(1);
        let threads = passes.shader.threads(joined);
        let working = if joined == 1 { threads } else { threads - threads % (abreast * joined) };
        Mapping { walk, abreast, lanes: slots * joined, joined, working }
    }
}

/// Whether the values lie in aligned runs, and nothing else is read.
fn comes_in_packs(passes: &Passes<'_>, &Piece { inputs, ref plan, .. }: &Piece<'_>) -> bool {
    let (rule, inner) = (passes.shader.variant.rule, &plan.reduced[plan.reduced.len() - 1]);
    let Some(values) = inputs[VALUES] else { return false };
    let mut offsets = plan.kept.iter().chain(&plan.reduced).map(|dim| dim.step).chain([plan.start]);
    let second_is_the_same = |second: &Buffer| {
        std::ptr::eq(second, values)
            && rule.second == Some(rule.input)
            && offsets.all(|at| at[SECOND] == at[VALUES])
    };
    inputs[MASK].is_none()
        && inputs[SECOND].is_none_or(second_is_the_same)
        && inner.step[VALUES] == rule.input.size() as isize
        && (plan.reduced.len() == 1 || (inner.len * rule.input.size()).is_multiple_of(16))
        && is_aligned(plan, VALUES, 16, inner)
}
