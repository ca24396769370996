//! Quantiles, by selection among keys. Short series are sorted by a `network`, long ones are sifted through a `bracket`, and any
//! other is copied and partitioned.

mod between;
mod bracket;
pub mod halves;
mod keys;
mod network;
mod rolling;

use std::ops::Range;

pub use between::Interpolator;
pub use keys::key_of;
use keys::{Key, Series};
pub use rolling::rolling_median;
use truesum_exact::{Rank, Result, try_filled};
use truesum_plan::{Dim, Layout, Memory, OUT, Offsets, Operand, Selection, VALUES, runs};
use truesum_simd::lanes::Word;
use truesum_simd::{Cpu, Level, Threads};

use crate::shares::in_shares;

/// An element costs about as much as this many of a plain sum.
const ELEMENT_COST: usize = 8;
const NETWORK_UP_TO: usize = 1024;
const BRACKETS_FROM: usize = 1 << 13;
const MOST_BRACKETS: usize = 8;
/// Columns are copied a cache line abreast, if all the threads' copies fit in this.
const COLUMN_BYTES: usize = 48 << 20;

/// Writes each output's quantiles.
pub fn select(cpu: &Cpu, selection: &Selection<'_>, values: Operand<'_>, out: Memory<'_>) -> Result<()> {
    let (outputs, level) = (selection.plan.outputs(), cpu.level()?);
    let (len, fractions) = (selection.plan.positions(), selection.fractions.len());
    let threads = Threads::helping_caller(cpu, ELEMENT_COST * outputs * len)?;
    // A few long series go one after another, each with all the threads.
    let is_sifted = len >= BRACKETS_FROM && fractions <= MOST_BRACKETS.min(len / BRACKETS_FROM);
    let is_each_shared = is_sifted && outputs < 2 * threads.count();
    let within = threads.for_part(if is_each_shared { ELEMENT_COST * len } else { 0 });
    let unit = if within.count() > 1 {
        outputs
    } else if outputs >= 64 * threads.count() {
        64
    } else {
        1
    };
    let of_share = |outputs| {
        let interpolator = Interpolator::new(&selection.rule, level);
        let mut selector = Selector {
            selection,
            values,
            out,
            level,
            threads: &within,
            copies: threads.count(),
            is_sifted,
            interpolator,
        };
        match values.dtype.size() {
            1 => selector.of_outputs::<i8>(outputs),
            2 => selector.of_outputs::<i16>(outputs),
            4 => selector.of_outputs::<i32>(outputs),
            _ => selector.of_outputs::<i64>(outputs),
        }?;
        selector.interpolator.flush();
        Ok(0)
    };
    in_shares(&threads, outputs, unit, &of_share).map(drop)
}

struct Selector<'a> {
    selection: &'a Selection<'a>,
    values: Operand<'a>,
    out: Memory<'a>,
    level: Level,
    /// Those that work on one series, and how many series may be copied at a time.
    threads: &'a Threads,
    copies: usize,
    is_sifted: bool,
    interpolator: Interpolator<'a>,
}

/// Each fraction's rank, for the count that was last asked about.
#[derive(Default)]
struct Ranks {
    count: usize,
    ranks: Vec<Rank>,
    /// All the indices that they need, in order.
    indices: Vec<usize>,
}

impl Ranks {
    /// There are none if the results are NaN.
    fn among(&mut self, selection: &Selection<'_>, nans: usize) -> &Ranks {
        let count = if nans == 0 || selection.rule.skip_nan { selection.plan.positions() - nans } else { 0 };
        if std::mem::replace(&mut self.count, count) != count {
            self.ranks.clear();
            self.ranks.extend(
                selection.fractions.iter().filter(|_| count > 0).map(|fraction| fraction.rank(count)),
            );
            self.indices.clear();
            self.indices.extend(self.ranks.iter().flat_map(|rank| [rank.below, rank.above()]));
            self.indices.sort_unstable();
            self.indices.dedup();
        }
        self
    }
}

/// Puts the keys at some ascending indices where sorting would. The first key has the index `first`.
fn partition<K: Key>(keys: &mut [K], first: usize, indices: &[usize]) {
    if let Some(&index) = indices.get(indices.len() / 2) {
        let (before, _, after) = keys.select_nth_unstable(index - first);
        partition(before, first, &indices[..indices.len() / 2]);
        partition(after, index + 1, &indices[indices.len() / 2 + 1..]);
    }
}

impl<'a> Selector<'a> {
    /// `keys_of` is given a fraction's number and its rank.
    fn store<K: Key>(&mut self, at: Offsets, ranks: &Ranks, keys_of: impl Fn(usize, Rank) -> [K; 2]) {
        for fraction in 0..self.selection.fractions.len() {
            let found = ranks.ranks.get(fraction).map(|&rank| (rank, keys_of(fraction, rank).map(K::into)));
            // SAFETY: this thread alone writes this output.
            unsafe {
                self.interpolator
                    .push(found, self.out.host(at[OUT] + fraction as isize * self.selection.fraction_step))
            };
        }
    }

    fn of_outputs<K: Key>(&mut self, outputs: Range<usize>) -> Result<()> {
        let (Selection { rule, plan, .. }, width) = (self.selection, size_of::<Word>() / size_of::<K>());
        let (len, inner) = (plan.positions(), plan.inner_kept().len.min(outputs.len()));
        let is_sorted = len <= NETWORK_UP_TO && inner >= width.min(4 * (1 + len / 128));
        let is_staged = plan.layout() == Layout::Columns
            && inner > 1
            && len * size_of::<Word>() * self.copies <= COLUMN_BYTES;
        let network = if is_sorted { network::network(len) } else { Vec::new() };
        let mut words = vec![Word::default(); if is_sorted || is_staged { len } else { 0 }];
        let (mut ranks, mut copy, abreast) =
            (Ranks::default(), Vec::new(), if words.is_empty() { 1 } else { width });
        let dense = [Dim { len, step: Offsets::of(VALUES, size_of::<K>() as isize) }];
        for (run, first) in runs(&plan.kept, outputs)
            .flat_map(|run| (0..run.dim.len).step_by(abreast).map(move |first| (run, first)))
        {
            self.threads.check_interrupt()?;
            let (at, across) = (
                plan.start + run.at + run.dim.step * first,
                Dim { len: abreast.min(run.dim.len - first), ..run.dim },
            );
            let series = Series {
                rule,
                level: self.level,
                values: self.values,
                start: at[VALUES],
                dims: &plan.reduced,
            };
            if is_sorted {
                series.copy::<K>(0..len, across, [width, 1], bytemuck::cast_slice_mut(&mut words));
                let has_nans = series.make_keys::<K>(bytemuck::cast_slice_mut(&mut words)) > 0;
                network::sort::<K>(self.level, &network, &mut words);
                let keys: &[K] = bytemuck::cast_slice(&words);
                for lane in 0..across.len {
                    let nans = (0..len)
                        .rev()
                        .take_while(|index| has_nans && keys[index * width + lane] == K::MAX)
                        .count();
                    let neighbours =
                        |_, rank: Rank| [keys[rank.below * width + lane], keys[rank.above() * width + lane]];
                    self.store(at + across.step * lane, ranks.among(self.selection, nans), neighbours);
                }
            } else if is_staged {
                series.copy::<K>(0..len, across, [1, len], bytemuck::cast_slice_mut(&mut words));
                let values = Operand {
                    memory: Memory::Host(words.as_mut_ptr().cast()),
                    swapped: false,
                    ..self.values
                };
                for lane in 0..across.len {
                    let series = Series {
                        values,
                        start: (lane * len * size_of::<K>()) as isize,
                        dims: &dense,
                        ..series
                    };
                    self.of_series::<K>(&series, at + across.step * lane, &mut ranks, &mut copy)?;
                }
            } else {
                self.of_series(&series, at, &mut ranks, &mut copy)?;
            }
        }
        Ok(())
    }

    fn of_series<K: Key>(
        &mut self,
        series: &Series<'_>,
        at: Offsets,
        ranks: &mut Ranks,
        copy: &mut Vec<K>,
    ) -> Result<()> {
        let (fractions, len) = (self.selection.fractions, series.len());
        if self.is_sifted {
            let (mut brackets, nans) = bracket::brackets::<K>(series, fractions, self.threads)?;
            let ranks = ranks.among(self.selection, nans);
            let neighbours =
                ranks.ranks.iter().zip(&mut brackets).map(|(rank, bracket)| {
                    Some([bracket.key_at(rank.below)?, bracket.key_at(rank.above())?])
                });
            if let Some(neighbours) = neighbours.collect::<Option<Vec<_>>>() {
                self.store(at, ranks, |fraction, _| neighbours[fraction]);
                return Ok(());
            }
        }
        if copy.is_empty() {
            *copy = try_filled(K::MIN, len)?;
        }
        let ranks = ranks.among(self.selection, series.load(0, copy));
        partition(copy, 0, &ranks.indices);
        self.store(at, ranks, |_, rank| [copy[rank.below], copy[rank.above()]]);
        Ok(())
    }
}
