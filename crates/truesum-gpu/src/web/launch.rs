//! Launches one pass. The structs are the host's side of `kernels/wgsl/job.wgsl`, which explains them.

use bytemuck::{Pod, Zeroable};
use truesum_device::{Arg, Buffer, Window};

use super::Passes;
use super::mapping::Mapping;
use super::shader::{Duties, Walk};
use crate::feed::Piece;
use truesum_exact::{DType, Result};
use truesum_plan::{Dim, MASK, OUT, Plan, SECOND, VALUES, reach};

/// What a pass leaves for the next: `slots` partials of each output.
pub struct Partials {
    buffer: Buffer,
    pub slots: usize,
}

pub struct Pass<'a> {
    pub piece: &'a Piece<'a>,
    pub mapping: Mapping,
    pub earlier: Option<Partials>,
    /// Whether it stores results rather than partials.
    pub finishes: bool,
}

impl Pass<'_> {
    fn duties(&self) -> Duties {
        let (Mapping { walk, lanes, joined, .. }, plan) = (self.mapping, &self.piece.plan);
        Duties {
            walk,
            lanes,
            joined,
            positions: plan.positions(),
            reduced_rank: axes_in_use(&plan.reduced).count(),
            absorbs: self.earlier.is_some(),
            finishes: self.finishes,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Axis {
    step: [i32; 4],
    weight: i64,
    len: u32,
    padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    start: [i32; 4],
    first_index: i64,
    ddof: u64,
    initial: u64,
    has_initial: u32,
    first_workgroup: u32,
    /// `outputs` to `two`, and a word of padding.
    counts: [u32; 12],
    /// Axes have at least two elements, and a launch at most 2^25 outputs and 2^30 positions.
    dims: [Axis; 64],
}

/// A loop's axes, the innermost first, less any others that cutting left with one element.
fn axes_in_use(dims: &[Dim]) -> impl Iterator<Item = &Dim> {
    dims.iter().rev().enumerate().filter(|(at, dim)| *at == 0 || dim.len > 1).map(|(_, dim)| dim)
}

/// The window that holds the elements which `plan` steps over in one array.
fn window<'a>(buffer: &'a Buffer, plan: &Plan, slot: usize, dtype: DType) -> Window<'a> {
    let reduced = if slot == OUT { &[][..] } else { &plan.reduced };
    let backwards = plan.kept.iter().chain(reduced).map(|dim| dim.step[slot].min(0) * (dim.len - 1) as isize);
    let first = (plan.start[slot] + backwards.sum::<isize>()) as usize;
    let end = first + (reach(&plan.kept) + reach(reduced))[slot] as usize + dtype.size();
    Window { buffer, start: first - first % Window::ALIGNMENT, end, written: slot == OUT }
}

impl Passes<'_> {
    pub fn launch(&self, pass: &Pass<'_>, out: &Buffer, faults: &Buffer) -> Result<Option<Partials>> {
        let (rule, Piece { inputs, plan, .. }, mapping) =
            (self.shader.variant.rule, pass.piece, pass.mapping);
        let arrays = [
            (VALUES, inputs[VALUES], Some(rule.input)),
            (SECOND, inputs[SECOND], rule.second),
            (MASK, inputs[MASK], Some(DType::Bool)),
            (OUT, pass.finishes.then_some(out), Some(rule.output)),
        ];
        let windows = arrays.map(|(slot, buffer, dtype)| Some(window(buffer?, plan, slot, dtype?)));
        let bytes = mapping.slots() * plan.outputs() * self.shader.partial_bytes();
        let later = (!pass.finishes).then(|| self.gpu.allocate(bytes)).transpose()?;

        // An absent array is never read, so the values can stand in.
        let read = |slot: usize| windows[slot].or(windows[VALUES]).map(Arg::Window);
        let earlier = pass.earlier.as_ref().map(|earlier| Arg::Buffer(&earlier.buffer)).or(read(VALUES));
        let target = later.as_ref().map(Arg::Buffer).or(read(OUT));
        let arrays_read = match mapping.walk {
            Walk::None => &[][..],
            Walk::Packs | Walk::Batches { .. } => &[VALUES],
            Walk::Singles => &[VALUES, SECOND, MASK],
        };
        let buffers: Vec<_> = [earlier, target, Some(Arg::Buffer(faults))]
            .into_iter()
            .chain(arrays_read.iter().map(|&slot| read(slot)))
            .flatten()
            .collect();

        let (kernel, mut params) =
            (self.gpu.kernel(&self.shader.source(&pass.duties()))?, self.params(pass, &windows));
        let (workgroups, most) =
            ((plan.outputs() * mapping.lanes).div_ceil(mapping.working), self.gpu.limits().groups);
        for first_workgroup in (0..workgroups).step_by(most * most) {
            params.first_workgroup = first_workgroup as u32;
            let args = [&[Arg::Value(bytemuck::bytes_of(&params))], &buffers[..]].concat();
            let count = (workgroups - first_workgroup).min(most * most);
            let grid = [count.div_ceil(count.div_ceil(most)), count.div_ceil(most)];
            // SAFETY: the arguments are the bindings of job.wgsl and of the walk. Each window holds all that
            // the plan steps over, and each buffer of partials is sized for the slots that the job states.
            unsafe { kernel.launch_grid(grid, &args) }?;
        }
        Ok(later.map(|buffer| Partials { buffer, slots: mapping.slots() }))
    }

    fn params(&self, pass: &Pass<'_>, windows: &[Option<Window<'_>>; 4]) -> Params {
        let (rule, plan, mapping) = (self.shader.variant.rule, &pass.piece.plan, pass.mapping);
        let (mut dims, mut rank, mut ranks) = ([Axis::zeroed(); 64], 0, [0; 2]);
        for (axes, end) in [&plan.kept, &plan.reduced].into_iter().zip(&mut ranks) {
            for dim in axes_in_use(axes) {
                let (step, weight) = (dim.step.0.map(|step| step as i32), dim.step[OUT] as i64);
                dims[rank] = Axis { step, weight, len: dim.len as u32, padding: 0 };
                rank += 1;
            }
            *end = rank;
        }
        let Mapping { abreast, lanes, joined, working, .. } = mapping;
        let earlier_slots = pass.earlier.as_ref().map_or(0, |earlier| earlier.slots);
        let (outputs, positions, slots) = (plan.outputs(), plan.positions(), mapping.slots());
        Params {
            start: std::array::from_fn(|slot| {
                windows[slot].map_or(0, |window| (plan.start[slot] - window.start as isize) as i32)
            }),
            first_index: pass.piece.first_index as i64,
            ddof: rule.ddof,
            initial: rule.initial.unwrap_or(0),
            has_initial: rule.initial.is_some().into(),
            first_workgroup: 0,
            counts: [
                outputs,
                positions,
                ranks[0],
                ranks[1],
                abreast,
                lanes,
                joined,
                working,
                earlier_slots,
                slots,
                2,
                0,
            ]
            .map(|count| count as u32),
            dims,
        }
    }
}
