//! Some groups, with their keys and the state of each column.

use std::ops::Range;

use truesum::Result;
use truesum_simd::Level;

use crate::Cells;
use crate::keys::{Codes, KeyList, KeyTable};
use crate::memory::collected;
use crate::question::Plan;
use crate::tally::{Room, Tally};

/// A column's strands, each with the exponent of its window.
pub type Strands<'a> = Vec<(Cells<'a>, i32)>;

/// Keys on their way into a table: those of a batch's rows, or of another table's groups.
pub struct Arrivals {
    pub keys: KeyList,
    hashes: Vec<u32>,
    /// Of the last keys that were looked for.
    pub groups: Vec<u32>,
    pub codes: Codes,
    level: Level,
    pub room: Room,
}

impl Arrivals {
    pub fn new(level: Level) -> Arrivals {
        let (keys, hashes, groups, codes) = Default::default();
        Arrivals { keys, hashes, groups, codes, level, room: Room::new(level) }
    }

    /// Takes the keys of so many rows, from their columns.
    pub fn set(&mut self, rows: usize, columns: &[Cells<'_>]) -> Result<()> {
        self.keys.set(self.level, rows, columns).and_then(|()| self.hash())
    }

    /// Must follow any other change of the keys.
    pub fn hash(&mut self) -> Result<()> {
        self.keys.hash(self.level, &mut self.hashes)
    }

    /// Sorts the keys into so many shards, a power of two above 1. Returns where each key was, and each shard's keys.
    pub fn partition(&mut self, shards: usize) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
        // A table's slot is from the other end of the hash.
        let shift = 32 - shards.ilog2();
        let mut spans = vec![0..0; shards];
        self.hashes.iter().for_each(|&hash| spans[(hash >> shift) as usize].end += 1);
        let mut start = 0;
        for span in &mut spans {
            (*span, start) = (start..start, start + span.end);
        }
        let mut order = collected(std::iter::repeat_n(0, self.hashes.len()))?;
        for (at, &hash) in self.hashes.iter().enumerate() {
            let end = &mut spans[(hash >> shift) as usize].end;
            order[*end] = at as u32;
            *end += 1;
        }
        self.keys = std::mem::take(&mut self.keys).permuted(&order)?;
        self.hashes = collected(order.iter().map(|&at| self.hashes[at as usize]))?;
        Ok((order, spans))
    }
}

#[derive(Default)]
pub struct Groups {
    pub table: KeyTable,
    /// One for each plan, once there is any group.
    pub tallies: Vec<Tally>,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.table.keys().len()
    }

    /// Finds or makes the groups of some arrivals, and leaves their numbers there.
    pub fn find(&mut self, plans: &[Plan], arrivals: &mut Arrivals, some: Range<usize>) -> Result<()> {
        let Arrivals { keys, hashes, groups, level, .. } = arrivals;
        self.tallies.resize_with(plans.len(), Tally::default);
        self.table.find(*level, (keys, hashes), some, groups)
    }

    /// Adds some rows, whose groups have just been found.
    pub fn add(
        &mut self,
        plans: &[Plan],
        columns: &[Strands<'_>],
        rows: Range<usize>,
        arrivals: &mut Arrivals,
    ) -> Result<()> {
        let groups = (&arrivals.groups[..], self.len());
        for (plan, tally) in plans.iter().zip(&mut self.tallies) {
            for [x, y] in pairs(plan, columns) {
                let cells = [x, y].map(|(cells, _)| cells.slice(rows.clone()));
                tally.add(plan, [(&cells[0], x.1), (&cells[1], y.1)], groups, &mut arrivals.room)?;
            }
        }
        Ok(())
    }

    /// Adds the groups `from` of other tallies to those that have just been found.
    pub fn merge(
        &mut self,
        plans: &[Plan],
        others: &mut [Tally],
        from: &[u32],
        arrivals: &Arrivals,
    ) -> Result<()> {
        let to = (&arrivals.groups[..], self.len());
        let mut each = plans.iter().zip(&mut self.tallies).zip(others);
        each.try_for_each(|((plan, ours), theirs)| ours.merge(plan.terms(), theirs, from, to))
    }
}

/// Each strand of a plan's column, with each of its weights', or else with itself.
pub fn pairs<'a, T>(plan: &Plan, columns: &'a [Vec<T>]) -> impl Iterator<Item = [&'a T; 2]> {
    let weights = plan.weights.map(|weights| &columns[weights][..]);
    let with = move |x| weights.unwrap_or(std::slice::from_ref(x)).iter().map(move |y| [x, y]);
    columns[plan.column].iter().flat_map(with)
}
