//! Counts, or sums of weights, in bins.

use std::ops::Range;

use truesum_cpu::queue::{Queue, gather, widened};
use truesum_exact::superaccumulator::COUNT;
use truesum_exact::{BATCH, DType, Result, Superaccumulator, Terms, try_filled};
use truesum_math::ROUNDER;
use truesum_plan::{Bins, Dim, Job, KEYS, runs};
use truesum_simd::{Cpu, Level, Threads, vectorized};

/// An element costs about as much as this many of a plain sum.
const ELEMENT_COST: usize = 8;

/// Finds each element's bin. Those in none get the number of bins.
struct Binner<'a> {
    bins: &'a Bins,
    /// With one more, for the elements outside.
    least: Vec<i64>,
    /// For edges that are about evenly spaced: the first, and the bins in a unit.
    even: Option<(f64, f64)>,
}

impl<'a> Binner<'a> {
    /// With the roundings, `(x - first) * scale` still never falls as x rises. So if it is within a half of each edge's index, then an
    /// element for which it is nearest to b lies strictly between the edges b - 1 and b + 1, and one comparison decides.
    fn new(bins: &'a Bins) -> Binner<'a> {
        let (first, scale) =
            (bins.edges[0], bins.count() as f64 / (bins.edges[bins.count()] - bins.edges[0]));
        let is_even = bins
            .edges
            .iter()
            .enumerate()
            .all(|(index, edge)| ((edge - first) * scale - index as f64).abs() < 0.49);
        let mut least = bins.least.clone();
        least.resize(bins.count() + 1, i64::MIN);
        Binner { bins, least, even: is_even.then_some((first, scale)) }
    }

    /// `lanes` become their keys.
    #[inline(always)]
    fn find_as(&self, lane: DType, lanes: &mut [u64], found: &mut [u64]) {
        let (&Bins { ref least, greatest, .. }, outside) = (self.bins, self.bins.count() as u64);
        let (Some(&lowest), last) = (least.first(), least.len().saturating_sub(1) as f64) else {
            return found.fill(outside);
        };
        let Some((first, scale)) = self.even else {
            for (&bits, bin) in lanes.iter().zip(found) {
                let key = Bins::key(lane, bits);
                *bin = if (lowest..=greatest).contains(&key) {
                    least.partition_point(|&least| least <= key) as u64 - 1
                } else {
                    outside
                };
            }
            return;
        };
        for (bits, bin) in lanes.iter_mut().zip(&mut *found) {
            let x = match lane {
                DType::F64 => f64::from_bits(*bits),
                DType::I64 => *bits as i64 as f64,
                _ => *bits as f64,
            };
            let (key, place) = (Bins::key(lane, *bits), (x - first) * scale);
            let nearest =
                (if place < last { place } else { last } + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
            (*bits, *bin) = (key as u64, if (key >= lowest) & (key <= greatest) { nearest } else { outside });
        }
        let (least, outside) = (&self.least[..], outside as usize);
        assert!(outside < least.len());
        for (&key, bin) in lanes.iter().zip(found) {
            *bin -= u64::from((key as i64) < least[(*bin as usize).min(outside)]);
        }
    }

    fn find(&self, level: Level, lane: DType, lanes: &mut [u64], found: &mut [u64]) {
        vectorized!(
            level,
            match lane {
                DType::F64 => self.find_as(DType::F64, lanes, found),
                DType::I64 => self.find_as(DType::I64, lanes, found),
                _ => self.find_as(DType::U64, lanes, found),
            }
        )
    }
}

/// Writes each bin's count, or sum of the job's values. Its third array has the elements that are binned. All its axes are reduced, but
/// for the parts of a complex number.
pub fn histogram(cpu: &Cpu, job: &Job<'_>, bins: &Bins, out: &mut [u8]) -> Result<()> {
    let (Job { rule, inputs, plan }, level, binner) = (job, cpu.level()?, Binner::new(bins));
    let (binned, len, parts) =
        (inputs[KEYS].expect("the elements are an input"), plan.positions(), plan.inner_kept());
    let threads = Threads::helping_caller(cpu, ELEMENT_COST * len)?;
    let add = |positions: Range<usize>, into: &mut Superaccumulator| {
        // Neighbours count in different copies, so that none waits for the one before.
        let copies = if bins.count() <= 1 << 10 { 4 } else { 1 };
        let mut counts =
            try_filled(0i64, if rule.terms() == Terms::Nothing { copies * (bins.count() + 1) } else { 0 })?;
        let (mut queue, [mut gathered, mut spare, mut found]) =
            (Queue::new(level, *rule, [inputs[0], None, None], into), [[0; BATCH]; 3]);
        for (batch, run) in positions
            .clone()
            .step_by(BATCH)
            .flat_map(|first| runs(&plan.reduced, first..positions.end.min(first + BATCH)))
            .enumerate()
        {
            if batch % 64 == 0 {
                threads.check_interrupt()?;
            }
            let (at, Dim { len, step }) = (plan.start + run.at, run.dim);
            // SAFETY: the run is one of the plan's.
            unsafe { gather(binned, (at[KEYS], step[KEYS]), len, &mut gathered, 0) };
            let lanes = widened(level, (binned.dtype, DType::F64), &mut gathered, &mut spare, len);
            binner.find(level, binned.dtype.lane(), lanes, &mut found[..len]);
            if !counts.is_empty() {
                found[..len]
                    .iter()
                    .enumerate()
                    .for_each(|(index, &bin)| counts[bin as usize * copies + (index & (copies - 1))] += 1);
                continue;
            }
            for part in 0..parts.len {
                // SAFETY: as above.
                let outputs = unsafe { queue.push(at + parts.step * part, run.dim) }?;
                outputs
                    .iter_mut()
                    .zip(&found)
                    .for_each(|(output, bin)| *output = bin * parts.len as u64 + part as u64);
            }
        }
        queue.flush()?;
        if !counts.is_empty() {
            into.plane(COUNT)?
                .iter_mut()
                .zip(counts.chunks(copies))
                .for_each(|(total, copies)| *total = copies.iter().sum());
        }
        Ok(())
    };
    let share = len.div_ceil(threads.count().min(len / 8 / bins.count()).max(1)).max(1);
    let sums = truesum_cpu::in_parts(&threads, len.div_ceil(share).max(1), &|part| {
        let mut sums = Superaccumulator::new((bins.count() + 1) * parts.len);
        add(part * share..len.min((part + 1) * share), &mut sums).map(|()| sums)
    })?;
    truesum_cpu::finish(&Threads::for_work(cpu, 32 * bins.count())?, rule, &sums, &|_| rule.empty(), out)
}
