//! The exact state of a question about a table.
//!
//! While the groups are few, each thread has all of them to itself. Once they are many, they are kept only here, in *shards*
//! that the threads take turns at, so that memory does not grow with the threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use truesum::{Cpu, Result, refuse};
use truesum_simd::{Level, Threads};

use crate::groups::{Arrivals, Groups};
use crate::keys::{KeyList, values_of};
use crate::memory::{can_keep, too_many_to_keep};
use crate::question::Plan;
use crate::tally::{Lane, Lanes, Tally, Window};
use crate::{Kind, Question, Value, spell};

const MOST_ROWS: u64 = 1 << 53;
/// A look at a key costs about as much as so many elements of a plain sum.
const KEY_COST: usize = 16;
/// Enough that a thread seldom waits, and few enough that each has a good share of a batch.
const SHARDS_A_THREAD: usize = 4;
const SHARDS: (usize, usize) = (32, 256);

/// Every pair of lanes, where one stands for all scales of decimals.
pub(crate) const LANES: [Lane; 3] = [Lane::Whole, Lane::Real, Lane::Decimal(0)];

/// What a thread keeps between its batches.
pub(crate) struct Desk {
    pub groups: Groups,
    pub arrivals: Arrivals,
}

/// Threads share it by way of [`Worker`](crate::Worker)s. All of those must be gone before it is merged, saved or finished.
pub struct Summary {
    pub(crate) question: Question,
    pub(crate) plans: Vec<Plan>,
    /// For each measure, its plan.
    pub(crate) sources: Vec<usize>,
    pub(crate) windows: Vec<Window>,
    /// For each plan and pair of lanes, how many rows it has had, skipped NaNs included.
    seen: Vec<[[AtomicU64; 3]; 3]>,
    pub(crate) shards: Vec<Mutex<Groups>>,
    /// How many values have been kept for quantiles.
    pub(crate) kept: AtomicU64,
    /// Whether the groups are many.
    pub(crate) is_sharded: AtomicBool,
    /// Those that no worker has now.
    pub(crate) desks: Mutex<Vec<Desk>>,
    pub(crate) level: Level,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Summary {
    pub fn new(question: Question) -> Result<Arc<Summary>> {
        let (cpu, (plans, sources)) = (Cpu::new(), question.plans());
        let columns =
            question.measures.iter().map(|measure| measure.column.max(measure.weights.unwrap_or(0)) + 1);
        let shards = (SHARDS_A_THREAD * cpu.threads_in_use()?).next_power_of_two().clamp(SHARDS.0, SHARDS.1);
        let summary = Summary {
            windows: (0..columns.max().unwrap_or(0)).map(|_| Window::default()).collect(),
            seen: plans.iter().map(|_| Default::default()).collect(),
            shards: (0..shards).map(|_| Mutex::default()).collect(),
            kept: 0.into(),
            is_sharded: false.into(),
            desks: Mutex::default(),
            level: cpu.level()?,
            question,
            plans,
            sources,
        };
        if summary.question.keys == 0 {
            // With no keys there is one group, even of no rows.
            let mut only = KeyList::default();
            only.push(&[])?;
            summary.take_in(only, &mut [])?;
        }
        Ok(Arc::new(summary))
    }

    pub fn question(&self) -> &Question {
        &self.question
    }

    pub(crate) fn seen(&self, plan: usize, lanes: Lanes) -> &AtomicU64 {
        let [x, y] = lanes.map(|lane| LANES.iter().position(|&own| own == lane).unwrap_or(2));
        &self.seen[plan][x][y]
    }

    pub(crate) fn count(&self, plan: usize, lanes: Lanes, rows: u64) -> Result<()> {
        if self.seen(plan, lanes).fetch_add(rows, Relaxed) + rows > MOST_ROWS {
            refuse!(Invalid, "a table has at most 2^53 rows");
        }
        Ok(())
    }

    pub(crate) fn columns_kept(&self) -> u64 {
        self.plans.iter().filter(|plan| plan.keeps_values).count() as u64
    }

    /// Refuses at once if the values of so many more rows could not be kept.
    pub fn expect_rows(&self, rows: u64) -> Result<()> {
        let (kept, more) = (self.kept.load(Relaxed), rows.saturating_mul(self.columns_kept()).min(MOST_ROWS));
        if more == 0 || can_keep(kept, more) { Ok(()) } else { Err(too_many_to_keep(kept + more, kept == 0)) }
    }

    /// Whether any float has gone into a measure, from its column and from its weights.
    pub fn has_floats(&self, measure: usize) -> [bool; 2] {
        let has = |lanes| self.seen(self.sources[measure], lanes).load(Relaxed) > 0;
        [LANES.map(|y| [Lane::Real, y]), LANES.map(|x| [x, Lane::Real])]
            .map(|pairs| pairs.into_iter().any(has))
    }

    /// Has `visit` add to each shard that has any of some partitioned keys. It waits for one only when it can do nothing else.
    pub(crate) fn visit(
        &self,
        spans: Vec<Range<usize>>,
        mut visit: impl FnMut(&mut Groups, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for (shard, span) in self.shards.iter().zip(spans).filter(|(_, span)| !span.is_empty()) {
            match shard.try_lock() {
                Ok(mut groups) => visit(&mut groups, span)?,
                Err(_) => waiting.push((shard, span)),
            }
        }
        waiting.into_iter().try_for_each(|(shard, span)| visit(&mut locked(shard), span))
    }

    /// Adds groups with these keys, which may repeat.
    pub(crate) fn take_in(&self, keys: KeyList, tallies: &mut [Tally]) -> Result<()> {
        let mut arrivals = Arrivals::new(self.level);
        arrivals.keys = keys;
        arrivals.hash()?;
        tallies.iter_mut().try_for_each(Tally::carry)?;
        let (from, spans) = arrivals.partition(self.shards.len())?;
        self.visit(spans, |groups, span| {
            groups.find(&self.plans, &mut arrivals, span.clone())?;
            groups.merge(&self.plans, tallies, &from[span], &arrivals)
        })
    }

    /// Brings in what the threads kept to themselves, and returns the number of groups.
    pub(crate) fn gather(&self) -> Result<usize> {
        for Desk { groups: Groups { table, mut tallies }, .. } in std::mem::take(&mut *locked(&self.desks)) {
            self.take_in(table.into_keys(), &mut tallies)?;
        }
        let groups = self.shards.iter().map(|shard| locked(shard).len()).sum();
        if groups > u32::MAX as usize {
            refuse!(Invalid, "a table may have at most 2^32 groups");
        }
        Ok(groups)
    }

    /// Whether its keys, which are of these kinds, would stay apart and in the same order if they were [spelt](spell).
    pub fn is_as_spelt(&self, kinds: &[Kind]) -> Result<bool> {
        let is_spelt = |value: Value<'_>| match value {
            Value::Bytes(bytes @ [first, .., last]) if bytes.is_ascii() => *first.min(last) > b' ',
            Value::Bytes(bytes) => {
                std::str::from_utf8(bytes).is_ok_and(|text| text.trim().len() == text.len())
            }
            _ => true,
        };
        let are_spelt = |shard| {
            locked::<Groups>(shard).table.keys().iter().all(|key| values_of(key, kinds).all(is_spelt))
        };
        let threads = Threads::for_work(&Cpu::new(), KEY_COST * self.gather()?)?;
        Ok(!kinds.contains(&Kind::Binary)
            && (!kinds.contains(&Kind::Text) || !threads.map(&self.shards, are_spelt).contains(&false)))
    }

    /// Moves in the groups of another summary of the same question. Its keys are of these kinds, and are [spelt](spell), for
    /// this one's are text.
    pub fn merge(&self, other: &Summary, kinds: &[Kind]) -> Result<()> {
        assert!(self.question == other.question && kinds.len() == self.question.keys);
        other.gather()?;
        for plan in 0..self.plans.len() {
            for lanes in LANES.into_iter().flat_map(|x| LANES.map(|y| [x, y])) {
                self.count(plan, lanes, other.seen(plan, lanes).swap(0, Relaxed))?;
            }
        }
        let (mut text, mut key) = (Vec::new(), Vec::new());
        for shard in &other.shards {
            let (Groups { table, mut tallies }, mut spelt) =
                (std::mem::take(&mut *locked(shard)), KeyList::default());
            for theirs in table.keys().iter() {
                key.clear();
                for (value, &kind) in values_of(theirs, kinds).zip(kinds) {
                    text.clear();
                    spell(value, kind, &mut text);
                    crate::keys::write_cell(
                        if value == Value::Null { value } else { Value::Bytes(&text) },
                        &mut key,
                    )?;
                }
                spelt.push(&key)?;
            }
            self.take_in(spelt, &mut tallies)?;
        }
        Ok(())
    }
}
