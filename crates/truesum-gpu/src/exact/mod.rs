//! The superaccumulator of CUDA and OpenCL, which is filled by atomic additions of whole numbers and finished on the
//! device. A first pass over the elements finds which planes they need.

mod job;

use bytemuck::{cast_slice, cast_slice_mut};
use job::{BAD_KEY, CACHE, FAULT_EMPTY, FAULT_OVERFLOW, FIRST_FAULT};
pub use job::{BY_KEYS, BY_LIST, BY_SEGMENTS, Elements, Job, source};
use truesum_device::{Buffer, Gpu};
use truesum_exact::superaccumulator::{COUNT, DIGIT, GREATEST_KEY, LINEAR, MOST_ADDS, QUADRATIC, SLOTS};
use truesum_exact::{DType, Error, Pivot, Result, Rule, Superaccumulator, Terms, digits_of};
use truesum_plan::{Dim, Offsets, Operand};

use crate::feed::buffers_of;

/// Calls its argument on each part of some elements.
pub type Parts<'a> = &'a dyn Fn(&mut dyn FnMut(Elements<'_>) -> Result<()>) -> Result<()>;

/// The planes that some elements need.
pub struct Planes<'a> {
    rule: &'a Rule,
    pub job: Job,
    /// Ascending.
    pub slots: Vec<usize>,
    /// Each slot's plane, and then each plane's slot.
    directory: Buffer,
    status: Buffer,
    /// Whether an output has more elements than a word could take.
    carries: bool,
}

fn zeroed(gpu: &Gpu, bytes: usize) -> Result<Buffer> {
    let buffer = gpu.allocate(bytes)?;
    Ok(buffer.zero().map(|()| buffer)?)
}

/// What went wrong in the kernels.
pub struct Faults {
    /// The first row whose key is out of range.
    pub bad_key: Option<usize>,
    /// The first output that has no result, and why.
    pub output: Option<(usize, Error)>,
}

fn faults(status: &Buffer, rule: &Rule) -> Result<Faults> {
    let mut words = [0u64; 2];
    status.read(0, cast_slice_mut(&mut words))?;
    let error = |first: u64| match first % 4 {
        FAULT_EMPTY => rule.empty(),
        FAULT_OVERFLOW => Error::Overflow(rule.output),
        _ => Error::ZeroWeights,
    };
    let first = |at: usize| Some(!words[at]).filter(|&first| first != u64::MAX);
    let output = first(FIRST_FAULT).map(|first| (first as usize / 4, error(first)));
    Ok(Faults { bad_key: first(BAD_KEY).map(|row| row as usize), output })
}

impl<'a> Planes<'a> {
    /// For outputs of at most so many positions each.
    pub fn survey(
        gpu: &Gpu,
        rule: &'a Rule,
        mut job: Job,
        positions: usize,
        parts: Parts<'_>,
    ) -> Result<Planes<'a>> {
        let (terms, other, carries) =
            (rule.terms(), rule.second.unwrap_or(rule.input), positions > MOST_ADDS);
        let linear = match terms {
            Terms::Nonzeros => DType::Bool,
            Terms::Exponentials => DType::F64,
            Terms::Weighted => other,
            _ => rule.input,
        };
        let (directory, mut is_needed) = (zeroed(gpu, 8 * SLOTS)?, vec![0u32; SLOTS]);
        if [linear, rule.input, other].iter().all(|dtype| dtype.lane() != DType::F64) {
            (is_needed[LINEAR.units], is_needed[QUADRATIC.units]) =
                (terms.has_linear_sum().into(), terms.has_quadratic_sum().into());
        } else if terms.has_linear_sum() || terms.has_quadratic_sum() {
            parts(&mut |elements| job.over_elements("survey", elements, &[&directory], &|| Ok(())))?;
            directory.read(0, cast_slice_mut(&mut is_needed))?;
        }

        let has_key = terms.is_extremum() || rule.definition.pivot == Pivot::Maximum;
        let mut slots = Vec::from_iter(
            rule.has_count().then_some(COUNT).into_iter().chain(has_key.then_some(GREATEST_KEY)),
        );
        let mut bits = [0; 2];
        for (at, (sum, digits)) in
            [(LINEAR, digits_of(linear)), (QUADRATIC, digits_of(rule.input) + digits_of(other))]
                .into_iter()
                .enumerate()
        {
            let firsts: Vec<_> = sum.digits.clone().filter(|&slot| is_needed[slot] != 0).collect();
            let planes = digits + usize::from(carries);
            slots.extend(sum.specials.clone().filter(|&slot| is_needed[slot] != 0));
            slots.extend(firsts.iter().flat_map(|first| (*first..).step_by(DIGIT).take(planes)));
            if let (Some(&least), Some(&greatest)) = (firsts.first(), firsts.last()) {
                // Words are below 2^63 and their planes eight bits apart, so all together are below 2^64 of the top one.
                (job.least[at], bits[at]) =
                    (sum.exponent_of(least), 8 * (greatest - least + DIGIT * (planes - 1)) + 64);
            }
        }
        // The spread takes one more count than the squares, and the divisor at most three more than the weights.
        let (ratio, count_bits) = (rule.definition.ratio(), positions.max(1).ilog2() as usize + 1);
        let divisor_bits =
            bits[0].max(1) + count_bits * (usize::from(ratio.counts) + usize::from(ratio.ddof.is_some()));
        job.limbs = ((divisor_bits.max(bits[1] + count_bits) + 2).div_ceil(32)).max(2) as u32;

        slots.sort_unstable();
        slots.dedup();
        let mut entries = vec![u32::MAX; 2 * SLOTS];
        for (plane, &slot) in slots.iter().enumerate() {
            (entries[slot], entries[SLOTS + plane]) = (plane as u32, slot as u32);
        }
        directory.write(0, cast_slice(&entries))?;
        job.planes = slots.len() as u32;
        Ok(Planes { rule, job, slots, directory, status: zeroed(gpu, 16)?, carries })
    }

    /// The words of so many outputs, with some of the surveyed elements added.
    pub fn filled(&mut self, outputs: usize, parts: Parts<'_>) -> Result<Buffer> {
        let len = self.slots.len() * outputs;
        (self.job.outputs, self.job.copies) = (outputs, 1 << (CACHE / len.max(1)).clamp(1, 32).ilog2());
        let words = zeroed(self.status.gpu(), 8 * len)?;
        let state = [&self.directory, &words, &self.status];
        let carry = || if self.carries { self.job.over_outputs("carry", &state) } else { Ok(()) };
        parts(&mut |elements| self.job.over_elements("add", elements, &state, &carry)).map(|()| words)
    }

    /// Stores the results, where they are `listed` or else in order, and waits.
    pub fn finish(&self, words: &Buffer, listed: Option<&Buffer>, out: &Buffer) -> Result<Faults> {
        self.job.over_outputs(
            "finish_outputs",
            &[listed.unwrap_or(out), out, &self.directory, words, &self.status],
        )?;
        faults(&self.status, self.rule)
    }

    pub fn download(&self, words: &Buffer) -> Result<Superaccumulator> {
        let mut sums = Superaccumulator::new(self.job.outputs);
        sums.prepare(MOST_ADDS)?;
        for (plane, &slot) in self.slots.iter().enumerate() {
            words.read(8 * plane * sums.outputs(), cast_slice_mut(sums.plane(slot)?))?;
        }
        Ok(sums)
    }
}

/// Stores elements in the rule's output type, each rounded once, at the indices that their `OUT` offsets give.
pub fn cast(rule: &Rule, values: Operand<'_>, start: Offsets, dims: &[Dim], out: &Buffer) -> Result<()> {
    let (inputs, status) =
        (buffers_of([Some(values), None, None], start, dims, &[])?, zeroed(out.gpu(), 16)?);
    Job::new(rule, None).over_elements(
        "cast",
        Elements { inputs, index: None, start, dims },
        &[out, &status],
        &|| Ok(()),
    )?;
    faults(&status, rule)?.output.map_or(Ok(()), |(_, error)| Err(error))
}
