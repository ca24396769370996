//! One thread's way of adding batches to a summary.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use truesum::{Error, Result};

use crate::groups::{Arrivals, Groups, Strands, pairs};
use crate::keys::Codes;
use crate::memory::{can_keep, no_room, too_many_to_keep};
use crate::summary::{Desk, locked};
use crate::tally::{Lane, Window};
use crate::{Batch, Cells, Summary};

/// A thread keeps its groups to itself while they and their tallies are no more than this, which is a few MiB.
const OWN_ENTRIES: usize = 1 << 17;
/// However wide the table, it keeps so many, for shards would each get too few rows to repay a visit.
const OWN_GROUPS: usize = 1 << 10;
/// It then takes so many rows through all the steps at a time, which keeps them in the nearest cache.
const STEP_ROWS: usize = 1 << 10;
/// The free memory is looked at each time that so many more values have been kept.
const CHECKED_VALUES: u64 = 1 << 20;

pub struct Worker {
    summary: Arc<Summary>,
    /// It goes back to the summary when the worker is dropped.
    desk: Option<Desk>,
}

/// How many of so many rows are present in both.
fn present_in([x, y]: [&Cells<'_>; 2], rows: usize) -> usize {
    match (&x.present, &y.present) {
        (Some(ours), Some(theirs)) => ours.iter().zip(&**theirs).filter(|(a, b)| **a & **b).count(),
        (Some(_), None) => x.count(rows),
        _ => y.count(rows),
    }
}

/// The strands that have any of so many rows, each with the exponent of its window.
fn placed<'a>(strands: &'a [Cells<'_>], rows: usize, window: &Window) -> Result<Strands<'a>> {
    let place = |cells: &'a Cells<'_>| {
        let numbers = cells.numbers(rows)?;
        let exponent = window.place(&numbers);
        Ok((numbers, exponent))
    };
    strands.iter().filter(|cells| cells.count(rows) > 0).map(place).collect()
}

fn steps(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(STEP_ROWS).map(move |first| first..rows.min(first + STEP_ROWS))
}

impl Worker {
    pub fn new(summary: &Arc<Summary>) -> Worker {
        Worker { summary: summary.clone(), desk: locked(&summary.desks).pop() }
    }

    /// After an error the summary has only part of the batch, and is of no use.
    pub fn add(&mut self, batch: &Batch<'_>) -> Result<()> {
        let more = batch.rows as u64 * self.summary.columns_kept();
        if more == 0 {
            return self.add_to_groups(batch);
        }
        let kept = self.summary.kept.fetch_add(more, Relaxed);
        let is_due = kept / CHECKED_VALUES != (kept + more) / CHECKED_VALUES;
        let added = if is_due && !can_keep(kept, 2 * CHECKED_VALUES) {
            Err(no_room())
        } else {
            self.add_to_groups(batch)
        };
        added.map_err(
            |error| if let Error::Resources(_) = error { too_many_to_keep(kept, false) } else { error },
        )
    }

    fn add_to_groups(&mut self, Batch { rows, keys, columns }: &Batch<'_>) -> Result<()> {
        let (summary, rows, plans) = (&*self.summary, *rows, &self.summary.plans[..]);
        assert!(keys.len() == summary.question.keys && rows <= u32::MAX as usize);
        let Desk { groups: own, arrivals } = self.desk.get_or_insert_with(|| Desk {
            groups: Groups::default(),
            arrivals: Arrivals::new(summary.level),
        });
        let placed =
            columns.iter().zip(&summary.windows).map(|(strands, window)| placed(strands, rows, window));
        let mut columns = placed.collect::<Result<Vec<_>>>()?;
        for (at, plan) in plans.iter().enumerate() {
            for pair in pairs(plan, &columns).map(|pair| pair.map(|(cells, _)| cells)) {
                let lanes = pair.map(|cells| Lane::of(&cells.values, plan.terms()));
                summary.count(at, lanes, present_in(pair, rows) as u64)?;
            }
        }

        let add =
            |groups: &mut Groups, columns: &[Strands<'_>], rows: Range<usize>, arrivals: &mut Arrivals| {
                groups.find(plans, arrivals, rows.clone())?;
                groups.add(plans, columns, rows, arrivals)
            };
        if summary.is_sharded.load(Relaxed) {
            arrivals.set(rows, keys)?;
            let (order, spans) = arrivals.partition(summary.shards.len())?;
            for (cells, _) in columns.iter_mut().flatten() {
                *cells = cells.taken(&order)?;
            }
            summary.visit(spans, |shard, span| add(shard, &columns, span, arrivals))?;
        } else if let Some(few) = arrivals.codes.number(summary.level, rows, keys) {
            arrivals
                .set(few.len(), &keys.iter().map(|cells| cells.taken(&few)).collect::<Result<Vec<_>>>()?)?;
            own.find(plans, arrivals, 0..few.len())?;
            arrivals.codes.assign(&arrivals.groups);
            for step in steps(rows) {
                let Arrivals { groups, codes: Codes { of_rows, table, .. }, .. } = arrivals;
                groups.clear();
                groups.extend(of_rows[step.clone()].iter().map(|&number| table[number as usize]));
                own.add(plans, &columns, step, arrivals)?;
            }
        } else {
            arrivals.set(rows, keys)?;
            steps(rows).try_for_each(|step| add(own, &columns, step, arrivals))?;
        }
        if own.len() > OWN_GROUPS && own.len() * (1 + plans.len()) > OWN_ENTRIES {
            summary.is_sharded.store(true, Relaxed);
        }
        if own.len() > 0 && summary.is_sharded.load(Relaxed) {
            let Groups { table, mut tallies } = std::mem::take(own);
            summary.take_in(table.into_keys(), &mut tallies)?;
        }
        Ok(())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        locked(&self.summary.desks).extend(self.desk.take());
    }
}
