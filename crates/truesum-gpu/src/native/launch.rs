//! Launches the pass over the data.

use truesum_device::{Arg, Buffer, Source};

use super::Launcher;
use super::params::Params;
use super::source::{PARTIAL_BYTES, Precision};
use super::tuning::{FOLD, Geometry, Loads};
use crate::feed::{Feed, Piece};
use crate::variant::Variant;
use truesum_exact::Result;
use truesum_exact::Terms;
use truesum_exact::{Finisher, Pivot};
use truesum_plan::{Dim, MASK, Plan, SECOND, VALUES};

impl Launcher<'_> {
    fn variant(&self) -> Variant<'_> {
        Variant { rule: self.rule, masked: self.masked }
    }

    /// Stores an estimate of every output, and returns how many are undecided.
    pub fn estimate(&self, feed: &Feed<'_>, precision: Precision, out: &Buffer) -> Result<usize> {
        let (undecided, pieces) = (self.undecided, feed.pieces());
        let (mut partials, mut done) = (None::<(Buffer, usize)>, 0);
        feed.each(&mut |piece| {
            let plan = lengthened(&piece.plan);
            let folded = self.folded(&plan).filter(|_| pieces == 1);
            let (walked, fold) = folded.as_ref().map_or((&plan, 1), |folded| (folded, FOLD));
            let loads = Loads { rule: self.rule, inputs: piece.inputs, plan: walked };
            let mut geometry = Geometry::new(self.gpu, &loads, pieces > 1 || folded.is_some());
            geometry.mapping.folded = folded.is_some();
            // Later pieces keep to the slots that the first one needed.
            if let Some((_, slots)) = partials {
                geometry.chunks_per_split = geometry.chunks.div_ceil(slots);
                geometry.splits = geometry.chunks.div_ceil(geometry.chunks_per_split);
            }
            let slots = geometry.splits * fold;
            if partials.is_none() && geometry.mapping.split {
                partials = Some((self.gpu.allocate((1 + slots) * feed.outputs() * PARTIAL_BYTES)?, slots));
            }
            let partials = partials.as_ref().map_or(out, |(buffer, _)| buffer);
            let buffers = [out, partials, &undecided.list, &undecided.signal];
            let params_for = |plan| {
                let (mut params, spill) = Params::new(self.rule, plan, feed.positions());
                (params.first_index, params.undecided_capacity) = (piece.first_index, undecided.capacity);
                (params, spill)
            };

            let (mut params, spill) = params_for(walked);
            params.lay_out(&geometry);
            params.fold_width = plan.inner_kept().len;
            let source = self.variant().estimate(precision, &geometry.mapping);
            self.launch(&source, geometry.item_blocks * geometry.splits, (params, &spill), piece, &buffers)?;

            done += 1;
            if geometry.mapping.split {
                let (mut params, spill) = params_for(&plan);
                let blocks = params.lay_out_merge(slots, done == 1, done == pieces);
                self.launch(&self.variant().merge(precision), blocks, (params, &spill), piece, &buffers)?;
            }
            Ok(())
        })?;
        undecided.take_count()
    }

    /// Tall columns too narrow for whole loads, such as the channels of images, with [`FOLD`] rows taken as
    /// one. Not for the families that tie each output to a pivot or a position.
    fn folded(&self, plan: &Plan) -> Option<Plan> {
        let (columns, rows) = (plan.inner_kept(), plan.inner_reduced());
        let follow = [VALUES, SECOND, MASK]
            .iter()
            .all(|&slot| rows.step[slot] == columns.step[slot] * columns.len as isize);
        let is_narrow = (2..32).contains(&columns.len) && !columns.len.is_multiple_of(FOLD);
        let is_tall = rows.len >= 1 << 12 && rows.len.is_multiple_of(FOLD) && plan.outputs() <= 1 << 15;
        let is_free = self.rule.definition.pivot == Pivot::Zero
            && self.rule.definition.finisher != Finisher::Index
            && !matches!(self.rule.terms(), Terms::Factors | Terms::Squares);
        (follow && is_narrow && is_tall && is_free).then(|| {
            let mut folded = plan.clone();
            folded.kept[plan.kept.len() - 1].len *= FOLD;
            folded.reduced[plan.reduced.len() - 1] = Dim { len: rows.len / FOLD, step: rows.step * FOLD };
            folded
        })
    }

    /// Launches a kernel that takes `INPUT_PARAMETERS` and then `buffers`.
    fn launch(
        &self,
        source: &Source,
        blocks: usize,
        (params, spill): (Params, &[Dim]),
        piece: &Piece<'_>,
        buffers: &[&Buffer],
    ) -> Result<()> {
        let kernel = self.gpu.kernel(source)?;
        let spill = (!spill.is_empty()).then(|| self.gpu.upload(bytemuck::cast_slice(spill))).transpose()?;
        // An absent array is never read, so any buffer can stand in.
        let inputs =
            piece.inputs.into_iter().chain([spill.as_ref()]).map(|buffer| buffer.unwrap_or(buffers[0]));
        let most = self.gpu.limits().groups;
        for first_block in (0..blocks).step_by(most) {
            let mut params = params;
            params.first_block = first_block;
            let mut args: Vec<Arg<'_>> =
                inputs.clone().chain(buffers.iter().copied()).map(Arg::Buffer).collect();
            args.insert(0, Arg::Value(bytemuck::bytes_of(&params)));
            // SAFETY: the arguments are those of `INPUT_PARAMETERS` and the kernel's own, the plan stays
            // inside the inputs and the output, and each caller sizes its other buffers for its launch.
            unsafe { kernel.launch(most.min(blocks - first_block), &args) }?;
        }
        Ok(())
    }
}

/// Threads spread along the innermost reduced axis, so a very short one trades places with the longest.
fn lengthened(plan: &Plan) -> Plan {
    let (mut plan, inner) = (plan.clone(), plan.reduced.len() - 1);
    if plan.reduced[inner].len < 16 {
        let longest = (0..=inner).max_by_key(|&axis| plan.reduced[axis].len).unwrap_or(inner);
        plan.reduced.swap(longest, inner);
    }
    plan
}
