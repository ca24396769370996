//! A superaccumulator on the device, which is filled by atomic additions of whole numbers. A first pass over the elements
//! finds which planes they need.

use bytemuck::{Pod, Zeroable};
use truesum_device::Source;
use truesum_exact::superaccumulator::{DIGIT, MOST_ADDS, SLOTS};
use truesum_exact::{DType, Result, Rule, Terms, digits_of};
use truesum_plan::Place;

use super::{Elements, Job, source};
use crate::schedule::Schedule;
use crate::variant::{Variant, span_of};

/// From this many elements on, a call is long enough to gain from kernels that are compiled for its types.
const SPECIALISED_ELEMENTS: usize = 1 << 19;

/// Its twin in `kernels/exact/superaccumulator.h` explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    faults: [u64; 2],
    planes: [u32; 2],
    /// Each plane's slot, then each slot's plane and whether it is needed.
    tables: [[u32; SLOTS]; 3],
}

pub struct Planes<'a> {
    pub job: Job,
    elements: Elements<'a>,
    add: Source,
    /// The most planes that any data of these types could need.
    pub most: usize,
    /// Whether an output has more elements than a word could take.
    carries: bool,
}

impl<'a> Planes<'a> {
    pub const LAYOUT_BYTES: usize = size_of::<Layout>();

    /// Schedules the survey, for outputs of at most so many positions each.
    pub fn survey(
        schedule: &mut Schedule,
        rule: &Rule,
        mut job: Job,
        positions: usize,
        elements: Elements<'a>,
    ) -> Result<Planes<'a>> {
        let (terms, other, carries) =
            (rule.terms(), rule.second.unwrap_or(rule.input), positions > MOST_ADDS);
        let linear = match terms {
            Terms::Nonzeros => DType::Bool,
            Terms::Weighted => other,
            _ => rule.input,
        };
        let digits = [digits_of(linear), digits_of(rule.input) + digits_of(other)]
            .map(|digits| digits + usize::from(carries));
        // Each factor's first slot is rounded down, and a sum has three planes for NaNs and infinities.
        let most_of = |sum: usize, span: usize| span / 8 + 4 + DIGIT * digits[sum] + 3;
        let span = |dtype| span_of(dtype)[1] as usize;
        let most = 2
            + usize::from(terms.has_linear_sum()) * most_of(0, span(linear))
            + usize::from(terms.has_quadratic_sum()) * most_of(1, span(rule.input) + span(other));
        let has_sums = terms.has_linear_sum() || terms.has_quadratic_sum();
        let is_surveyed =
            has_sums && [linear, rule.input, other].iter().any(|dtype| dtype.lane() == DType::F64);
        (job.digits, job.is_surveyed) = (digits.map(|digits| digits as u32), is_surveyed.into());

        let len: usize = elements.dims.iter().map(|dim| dim.len).product();
        let is_specialised = schedule.gpu().specialises() && len >= SPECIALISED_ELEMENTS;
        let variant = is_specialised.then_some(Variant { rule, masked: false });
        let [survey, add] = ["survey", "add"].map(|entry| source(entry, job.is_plain(), variant));

        job.layout = schedule.reserve(Self::LAYOUT_BYTES);
        schedule.fill(Place::Temporary(job.layout), &[0], Self::LAYOUT_BYTES)?;
        if is_surveyed {
            job.over_elements(schedule, &survey, elements, &|_| Ok(()))?;
        }
        job.in_one_block(schedule, "lay_out", elements.places)?;
        Ok(Planes { job, elements, add, most, carries })
    }

    /// The slots of the planes, from the bytes that the survey left.
    pub fn slots(layout: &[u8]) -> Vec<usize> {
        let layout: Layout = bytemuck::pod_read_unaligned(layout);
        layout.tables[0][..layout.planes[0] as usize].iter().map(|&slot| slot as usize).collect()
    }

    pub fn make_room(&mut self, schedule: &mut Schedule, words: usize) {
        (self.job.words, self.job.room) = (schedule.reserve(8 * words), words);
    }

    /// Schedules the adding of every element to the outputs of one pass.
    pub fn fill(&mut self, schedule: &mut Schedule, pass: usize) -> Result<()> {
        self.job.pass = pass;
        let (job, places) = (self.job, self.elements.places);
        job.over_outputs(schedule, "clear", places)?;
        let carry = |schedule: &mut Schedule| {
            if self.carries { job.over_outputs(schedule, "carry", places) } else { Ok(()) }
        };
        job.over_elements(schedule, &self.add, self.elements, &carry)
    }
}
