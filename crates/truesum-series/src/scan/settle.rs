//! Recomputes undecided entries exactly. A lane keeps an exact state from one such entry to the next, so that all of them together
//! cost no more than one exact pass.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use truesum_cpu::queue::Queue;
use truesum_exact::superaccumulator::LINEAR;
use truesum_exact::{DType, Error, Number, Op, Product, Result, Rule, Superaccumulator, Terms, Totals};
use truesum_plan::{Dim, Dims, Job, OUT, Offsets, Plan, ScanJob, VALUES};
use truesum_simd::{Cpu, Level, Threads};

use crate::exact::{counting, finish, negated, run_totals};

/// The exact state of some elements of a series.
pub struct Cursor {
    covers: Range<usize>,
    sums: Superaccumulator,
    product: Product,
    limbs: usize,
}

impl Cursor {
    pub fn new() -> Cursor {
        Cursor::with_limbs(3)
    }

    fn with_limbs(limbs: usize) -> Cursor {
        Cursor { covers: 0..0, sums: Superaccumulator::new(1), product: Product::new(limbs), limbs }
    }
}

type SegmentTotal = Arc<OnceLock<Result<Superaccumulator>>>;

pub struct Settler<'a> {
    job: &'a ScanJob<'a>,
    cpu: Cpu,
    level: Level,
    threads: &'a Threads,
    segment: usize,
    /// By the offset of their first element. Each is found by the first lane that needs it.
    totals: Mutex<HashMap<isize, SegmentTotal>>,
}

impl<'a> Settler<'a> {
    pub fn new(job: &'a ScanJob<'a>, cpu: &Cpu, threads: &'a Threads, segment: usize) -> Result<Settler<'a>> {
        Ok(Settler {
            job,
            cpu: cpu.threads(1),
            level: cpu.level()?,
            threads,
            segment,
            totals: Mutex::default(),
        })
    }

    /// The bits of those of some entries that are wanted. The cursor is left at the last of them all.
    pub fn settle(
        &self,
        cursor: &mut Cursor,
        at: Offsets,
        entries: Range<usize>,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<(usize, u64)>> {
        let ScanJob { rule, plan, .. } = self.job;
        match rule.terms() {
            // Only an extremum that its type cannot hold is undecided.
            Terms::Least | Terms::Greatest => return Err(Error::Overflow(rule.output)),
            Terms::Factors => {
                return entries
                    .filter(|&entry| wanted(entry))
                    .map(|entry| Ok((entry, self.product(cursor, at, entry)?)))
                    .collect();
            }
            _ => {}
        }
        let (first, last) = (plan.covered_by(entries.start), plan.covered_by(entries.end - 1));
        self.move_to(cursor, at, first.clone())?;
        let leaves_at =
            plan.window.map_or(0, |window| (first.start + window.behind + 1).saturating_sub(entries.start));
        let mut changes = self.one_by_one(at, first.end..last.end, 1, entries.len())?;
        changes.absorb(negated(self.one_by_one(
            at,
            first.start..last.start,
            leaves_at,
            entries.len(),
        )?)?)?;
        run_totals(&mut cursor.sums, &mut changes, |_| 0)?;
        cursor.covers = last;
        let totals = Totals::new(rule, &changes);
        let wanted = entries.enumerate().filter(|(_, entry)| wanted(*entry));
        wanted.map(|(output, entry)| Ok((entry, finish(rule, &totals, output, plan.min_count())?))).collect()
    }

    /// For a sum: two f64s near the cursor's, and a bound on the rest.
    pub fn estimate_of(&self, cursor: &Cursor) -> Result<Option<[f64; 3]>> {
        if self.job.rule.terms() != Terms::Values {
            return Ok(None);
        }
        let rule = Rule { definition: Op::Sum.definition(), output: DType::F64, ..self.job.rule };
        let (mut rest, mut parts) = (cursor.sums.clone(), [0.0; 3]);
        for part in &mut parts {
            *part = f64::from_bits(Totals::new(&rule, &rest).finish(0)?);
            Queue::new(self.level, rule, [None; 3], &mut rest).add_numbers(
                LINEAR,
                &[(-*part).to_bits()],
                &[0],
            )?;
        }
        Ok(Some([parts[0], parts[1], 2.0 * parts[2].abs()]))
    }

    /// The first of some elements, and the run of them, with `OUT` offsets that count outputs from `output` in steps of `step`.
    fn run(&self, at: Offsets, elements: Range<usize>, [output, step]: [usize; 2]) -> (Offsets, Dim) {
        let along = Offsets::of(VALUES, self.job.plan.along.step[VALUES]);
        let start =
            Offsets::of(VALUES, at[VALUES]) + along * elements.start + Offsets::of(OUT, output as isize);
        (start, Dim { len: elements.len(), step: along + Offsets::of(OUT, step as isize) })
    }

    /// Each element in an output of its own, from `first` on.
    fn one_by_one(
        &self,
        at: Offsets,
        elements: Range<usize>,
        first: usize,
        outputs: usize,
    ) -> Result<Superaccumulator> {
        let (mut sums, (start, run)) = (Superaccumulator::new(outputs), self.run(at, elements, [first, 1]));
        let mut queue =
            Queue::new(self.level, counting(&self.job.rule), [Some(self.job.values), None, None], &mut sums);
        // SAFETY: these are elements of one of the job's series.
        unsafe { queue.add_run(start, run) }?;
        queue.flush().map(|()| sums)
    }

    fn sum_of(&self, at: Offsets, elements: Range<usize>) -> Result<Superaccumulator> {
        self.threads.check_interrupt()?;
        let (start, run) = self.run(at, elements, [0, 0]);
        let plan = Plan::new(start, Dims::new(), Dims::from_slice(&[run]), false);
        truesum_cpu::accumulate(
            &self.cpu,
            &Job { rule: counting(&self.job.rule), inputs: [Some(self.job.values), None, None], plan },
        )
    }

    /// The same, with whole segments shared among the lanes that need them.
    fn add_elements(&self, to: &mut Superaccumulator, at: Offsets, mut elements: Range<usize>) -> Result<()> {
        while !elements.is_empty() {
            let some = elements.start..elements.end.min((elements.start + 1).next_multiple_of(self.segment));
            elements.start = some.end;
            if some.len() < self.segment.max(1 << 12) {
                to.absorb(self.sum_of(at, some)?)?;
                continue;
            }
            let key = self.run(at, some.clone(), [0, 0]).0[VALUES];
            let total =
                self.totals.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
            to.absorb(total.get_or_init(|| self.sum_of(at, some)).clone()?)?;
        }
        Ok(())
    }

    fn move_to(&self, cursor: &mut Cursor, at: Offsets, elements: Range<usize>) -> Result<()> {
        if elements.start >= cursor.covers.end {
            *cursor = Cursor { covers: elements.start..elements.start, ..Cursor::new() };
        }
        let mut left = Superaccumulator::new(1);
        self.add_elements(&mut left, at, cursor.covers.start..elements.start)?;
        cursor.sums.absorb(negated(left)?)?;
        self.add_elements(&mut cursor.sums, at, cursor.covers.end..elements.end)
    }

    /// It starts again with twice the limbs whenever they do not decide an entry.
    fn product(&self, cursor: &mut Cursor, at: Offsets, entry: usize) -> Result<u64> {
        let ScanJob { rule, values, plan } = self.job;
        loop {
            for element in cursor.covers.end..=entry {
                // SAFETY: it is an element of one of the job's series.
                let bits = unsafe { values.bits((at + plan.along.step * element)[VALUES]) };
                cursor.product.multiply_if_kept(rule, Number::decode(values.dtype, bits), true);
                // An earlier entry's overflow ends the call.
                if element % 1024 == 1023 {
                    self.threads.check_interrupt().and_then(|()| cursor.product.finish(rule))?;
                }
            }
            cursor.covers.end = entry + 1;
            match cursor.product.finish(rule)? {
                Some(bits) => return Ok(bits),
                None => *cursor = Cursor::with_limbs(2 * cursor.limbs),
            }
        }
    }
}
