//! The results of all the groups, in the order of their keys.

use truesum::{Cpu, Error};
use truesum_simd::Threads;

use crate::groups::Groups;
use crate::keys::{KeyList, in_order, values_of};
use crate::summary::locked;
use crate::{Cells, Kind, Order, Summary, Value};

/// A group's finishing costs about as much as so many elements of a plain sum.
pub(crate) const GROUP_COST: usize = 64;

/// What is decided only once all the rows are in.
pub struct Finishing {
    /// Those of the keys' columns, and then that of each measure's results, as [`Measure::kind`](crate::Measure::kind) gives it.
    pub kinds: Vec<Kind>,
    /// For the measures that take one.
    pub ddof: Option<u64>,
    pub order: Order,
}

/// Why a summary gave no outcome.
#[derive(Debug)]
pub enum Failure {
    /// The kind of this measure's results cannot hold one of them.
    TooLarge {
        measure: usize,
    },
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error)
    }
}

/// A table whose columns are the keys and then the measures.
pub struct Outcome {
    kinds: Vec<Kind>,
    keys: KeyList,
    results: Vec<Cells<'static>>,
}

impl Summary {
    fn results_of(&self, groups: Groups, how: &Finishing) -> Result<(KeyList, Vec<Cells<'static>>), Failure> {
        let (size, keys, mut results) = (groups.len(), groups.table.into_keys(), Vec::new());
        let mut tallies = groups.tallies.into_iter();
        let mut by_plan = Vec::from_iter(self.sources.iter().copied().zip(0usize..));
        by_plan.sort_unstable();
        for measures in by_plan.chunk_by(|a, b| a.0 == b.0) {
            let settled = tallies.next().unwrap_or_default().settle(self.plans[measures[0].0], size)?;
            for &(_, measure) in measures {
                let operation = self.question.measures[measure].operation;
                let cells = settled.finish(operation, how.ddof, how.kinds[self.question.keys + measure]);
                results.push((
                    measure,
                    cells.map_err(|error| match error {
                        Error::Overflow(_) => Failure::TooLarge { measure },
                        other => other.into(),
                    })?,
                ));
            }
        }
        results.sort_unstable_by_key(|(measure, _)| *measure);
        Ok((keys, results.into_iter().map(|(_, cells)| cells).collect()))
    }

    /// Its keys alone, which must be text, in any order. It is left with no groups.
    pub fn finish_keys(&self) -> truesum::Result<Outcome> {
        let mut keys = KeyList::default();
        self.gather()?;
        self.shards
            .iter()
            .try_for_each(|shard| keys.append(std::mem::take(&mut *locked(shard)).table.keys()))?;
        Ok(Outcome { kinds: vec![Kind::Text; self.question.keys], keys, results: Vec::new() })
    }

    /// It is left with no groups.
    pub fn finish(&self, how: Finishing) -> Result<Outcome, Failure> {
        assert_eq!(how.kinds.len(), self.question.keys + self.question.measures.len());
        let groups = self.gather()?;
        let threads = Threads::for_work(&Cpu::new(), GROUP_COST * groups * how.kinds.len())?;
        let shards = self.shards.iter().map(|shard| std::mem::take(&mut *locked(shard)));
        let parts = threads.map(shards.filter(|shard| shard.len() > 0), |shard| {
            threads.check_interrupt()?;
            self.results_of(shard, &how)
        });
        // Which shard a group is in is chance, and must not decide which measure is named.
        let too_large =
            |part: &_| if let Err(Failure::TooLarge { measure }) = part { Some(*measure) } else { None };
        if let Some(measure) = parts.iter().filter_map(too_large).min() {
            return Err(Failure::TooLarge { measure });
        }
        let (mut keys, mut results) = self.results_of(Groups::default(), &how)?;
        for part in parts {
            let (more_keys, more) = part?;
            keys.append(&more_keys)?;
            results.iter_mut().zip(more).try_for_each(|(all, more)| all.append(more))?;
        }
        let order = in_order(&keys, &how.kinds[..self.question.keys], how.order, &threads)?;
        let results =
            threads.map(results, |cells| cells.taken(&order)).into_iter().collect::<Result<_, _>>()?;
        Ok(Outcome { keys: keys.permuted(&order)?.compacted()?, results, kinds: how.kinds })
    }
}

impl Outcome {
    pub fn rows(&self) -> usize {
        self.keys.len()
    }

    /// Of each column.
    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// How many of its columns are keys.
    pub fn keys(&self) -> usize {
        self.kinds.len() - self.results.len()
    }

    #[inline]
    pub fn value(&self, column: usize, row: usize) -> Value<'_> {
        match column.checked_sub(self.keys()) {
            Some(measure) => self.results[measure].value(row),
            None => values_of(self.keys.get(row), &self.kinds).nth(column).expect("a key has all its cells"),
        }
    }

    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = Value<'_>> + Clone {
        (0..self.rows()).map(move |row| self.value(column, row))
    }
}
