//! Schedules the passes over the data.

use truesum_device::{BLOCK_SIZE, Gpu, Source};
use truesum_exact::{Finisher, Pivot, Result, Terms};
use truesum_plan::{Dim, MASK, Plan, SECOND, VALUES};

use super::params::{Params, SettlingParams};
use super::source::{Family, PARTIAL_BYTES};
use super::tuning::{FOLD, Geometry, Loads, merge_lanes};
use crate::exact::Settling;
use crate::mailbox::MOST_COUNTS;
use crate::schedule::{NOWHERE, Places, Schedule};
use crate::variant::Variant;

/// Up to this many elements, a launch of some three microseconds is a part of the call worth saving.
const SHORT_CALL: usize = 1 << 27;
/// The most that one block of a merge may have to recompute, which takes it half a millisecond.
const MERGE_ELEMENTS: usize = 1 << 20;

/// What the launches of one reduction share, over all its pieces.
pub struct Passes<'a> {
    family: Family<'a>,
    places: Places,
    positions: usize,
    pieces: usize,
    estimated: usize,
    /// Where the partials are, and how many slots each output has.
    partials: Option<(usize, usize)>,
    /// For a launch of its own, if any output can be undecided and the estimate does not settle it.
    settling: Option<Settling>,
    can_be_undecided: bool,
}

impl<'a> Passes<'a> {
    pub fn new(
        gpu: &Gpu,
        variant: Variant<'a>,
        whole: &Plan,
        places: Places,
        pieces: usize,
    ) -> Result<Passes<'a>> {
        let mut offsets = whole.kept.iter().chain(&whole.reduced).map(|dim| dim.step).chain([whole.start]);
        let is_self = places[SECOND] == places[VALUES]
            && variant.rule.second == Some(variant.rule.input)
            && offsets.all(|at| at[SECOND] == at[VALUES]);
        let (rule, positions) = (variant.rule, whole.positions());
        // Keys and counts are exact, and an i64 holds any count.
        let is_exact = rule.terms().is_extremum()
            || matches!(rule.definition.finisher, Finisher::Any | Finisher::All)
            || (rule.terms() == Terms::Nonzeros && rule.output.size() == 8);
        let family = Family::new(gpu, variant, is_self, positions)?;
        Ok(Passes {
            family,
            places,
            positions,
            pieces,
            estimated: 0,
            partials: None,
            settling: None,
            can_be_undecided: !is_exact,
        })
    }

    pub fn can_be_undecided(&self) -> bool {
        self.can_be_undecided
    }

    /// Estimates the next piece. After the last, every output is stored or marked as undecided.
    pub fn estimate(&mut self, schedule: &mut Schedule, piece: &Plan, first_index: isize) -> Result<()> {
        let (rule, plan) = (self.family.variant.rule, lengthened(piece));
        let folded = self.folded(&plan).filter(|_| self.pieces == 1);
        let (walked, fold) = folded.as_ref().map_or((&plan, 1), |folded| (folded, FOLD));
        let mut geometry =
            Geometry::new(schedule.gpu(), &Loads { rule, plan: walked }, self.pieces > 1 || folded.is_some());
        geometry.mapping.folded = folded.is_some();
        // Later pieces keep to the slots that the first one needed.
        if let Some((_, slots)) = self.partials {
            geometry.shares.chunks_per_split = geometry.shares.chunks.div_ceil(slots);
            geometry.splits = geometry.shares.chunks.div_ceil(geometry.shares.chunks_per_split);
        }
        let slots = geometry.splits * fold;
        if self.partials.is_none() && geometry.mapping.split {
            self.partials = Some((schedule.reserve((1 + slots) * plan.outputs() * PARTIAL_BYTES), slots));
        }
        let (is_split, lanes) = (geometry.mapping.split, merge_lanes(slots, plan.outputs()));
        let (blocks, merging_blocks) = (geometry.blocks(), plan.outputs().div_ceil(BLOCK_SIZE / lanes));
        let settles = self.settles_in_place(
            schedule.gpu(),
            &plan,
            if is_split { merging_blocks } else { blocks },
            is_split,
        );
        if self.can_be_undecided && !settles && self.estimated == 0 {
            self.settling = Some(Settling::new(
                schedule,
                rule,
                [plan.outputs(), self.positions],
                plan.layout(),
                self.pieces,
            )?);
        }
        self.estimated += 1;

        let mut params = self.params(schedule, walked, first_index)?;
        params.shares = geometry.shares;
        params.fold_width = plan.inner_kept().len;
        let (source, own) =
            (self.family.estimate(&geometry.mapping, settles && !is_split), settles.then_some(&plan));
        self.launch(schedule, &source, (blocks, geometry.overlaps), params, own.filter(|_| !is_split))?;
        if is_split {
            let mut params = self.params(schedule, &plan, first_index)?;
            params.lay_out_merge(slots, lanes, self.estimated == 1, self.estimated == self.pieces);
            self.launch(schedule, &self.family.merge(settles), (merging_blocks, true), params, own)?;
        }
        Ok(())
    }

    /// Whether the blocks that store the results also recompute those that are undecided. That saves a launch, which matters
    /// only to a short call. A merge has few blocks, so it takes that on only for sums, which are very seldom undecided.
    fn settles_in_place(&self, gpu: &Gpu, plan: &Plan, blocks: usize, is_merge: bool) -> bool {
        let (terms, elements) =
            (self.family.variant.rule.terms(), plan.outputs().saturating_mul(plan.positions()));
        let is_light =
            if is_merge { !terms.has_quadratic_sum() && elements / blocks <= MERGE_ELEMENTS } else { true };
        self.can_be_undecided
            && gpu.specialises()
            && self.pieces == 1
            && terms != Terms::Factors
            && blocks <= MOST_COUNTS.min(gpu.limits().groups)
            && elements <= SHORT_CALL
            && is_light
    }

    fn params(&self, schedule: &mut Schedule, plan: &Plan, first_index: isize) -> Result<Params> {
        let mut params = Params::new(schedule, self.family.variant.rule, plan, self.positions)?;
        (params.first_index, params.partials) = (first_index, self.partials.map_or(NOWHERE, |(at, _)| at));
        (params.marks, params.tallies) =
            self.settling.map_or((NOWHERE, NOWHERE), |settling| (settling.marks, settling.tallies));
        Ok(params)
    }

    /// `settled` is the plan whose outputs the kernel settles itself.
    fn launch(
        &self,
        schedule: &mut Schedule,
        source: &Source,
        (blocks, overlaps): (usize, bool),
        mut params: Params,
        settled: Option<&Plan>,
    ) -> Result<()> {
        if let Some(plan) = settled {
            let exact = Settling::in_place(plan).job(schedule, self.family.variant, plan)?;
            return schedule.push(source, blocks, overlaps, &SettlingParams(params, exact), self.places);
        }
        let most = schedule.gpu().limits().groups;
        (0..blocks).step_by(most).try_for_each(|first_block| {
            params.first_block = first_block;
            schedule.push(source, most.min(blocks - first_block), overlaps, &params, self.places)
        })
    }

    /// Adds a piece to the outputs that are undecided. After the last, they are stored.
    pub fn settle(&self, schedule: &mut Schedule, piece: &Plan) -> Result<()> {
        self.settling
            .map_or(Ok(()), |settling| settling.schedule(schedule, self.family.variant, piece, self.places))
    }

    /// Tall columns too narrow for whole loads, such as the channels of images, with [`FOLD`] rows taken as
    /// one. Not for the families that tie each output to a pivot or a position.
    fn folded(&self, plan: &Plan) -> Option<Plan> {
        let (rule, columns, rows) = (self.family.variant.rule, plan.inner_kept(), plan.inner_reduced());
        let follow = [VALUES, SECOND, MASK]
            .iter()
            .all(|&slot| rows.step[slot] == columns.step[slot] * columns.len as isize);
        let is_narrow = (2..32).contains(&columns.len) && !columns.len.is_multiple_of(FOLD);
        let is_tall = rows.len >= 1 << 12 && rows.len.is_multiple_of(FOLD) && plan.outputs() <= 1 << 15;
        let is_free = rule.definition.pivot == Pivot::Zero
            && rule.definition.finisher != Finisher::Index
            && !matches!(rule.terms(), Terms::Factors | Terms::Squares);
        (follow && is_narrow && is_tall && is_free).then(|| {
            let mut folded = plan.clone();
            folded.kept[plan.kept.len() - 1].len *= FOLD;
            folded.reduced[plan.reduced.len() - 1] = Dim { len: rows.len / FOLD, step: rows.step * FOLD };
            folded
        })
    }
}

/// Threads spread along the innermost reduced axis, so a very short one trades places with the longest. Memory is then
/// read up to once for each of its elements, so where the threads can spread over outputs, only the shortest do.
fn lengthened(plan: &Plan) -> Plan {
    let (mut plan, inner) = (plan.clone(), plan.reduced.len() - 1);
    if plan.reduced[inner].len < if plan.outputs() < 8 { 16 } else { 4 } {
        let longest = (0..=inner).max_by_key(|&axis| plan.reduced[axis].len).unwrap_or(inner);
        plan.reduced.swap(longest, inner);
    }
    plan
}
