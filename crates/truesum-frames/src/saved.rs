//! A summary whose keys are text, in the parts of a saved state. `docs/groups.md` gives their format.

use std::sync::atomic::Ordering::Relaxed;

use truesum::{Accumulator, Cpu, DType, Result, refuse};
use truesum_exact::Superaccumulator;
use truesum_simd::Threads;

use crate::keys::{KeyList, in_order, values_of, write_cell};
use crate::memory::{check_room, collected, no_room};
use crate::outcome::GROUP_COST;
use crate::question::Plan;
use crate::summary::{LANES, locked};
use crate::tally::{Lane, Lanes, Tally, Totals, are_binary};
use crate::{Kind, Order, Summary, Value};

/// About what a cell of a key takes beside its text, and a group of a column, while they are saved.
const KEY_CELL_BYTES: usize = 160;
const SAVED_BYTES: usize = 48;

/// The groups are in order, so that the bytes depend on neither the threads nor the order of the rows.
pub struct Saved {
    pub keys: Vec<Vec<Option<String>>>,
    /// For each thing that is accumulated, an accumulator for each pair of whole numbers and floats. Then come its decimals,
    /// which take no bytes if its columns have none.
    pub parts: Vec<Vec<Vec<u8>>>,
}

fn saved_lanes(plan: &Plan) -> impl Iterator<Item = Lanes> {
    let all = LANES.into_iter().flat_map(|x| LANES.map(|y| [x, y]));
    all.filter(|&[x, y]| are_binary([x, y]) && (x == y || plan.weights.is_some()))
}

fn empty_accumulator(plan: &Plan, [x, y]: Lanes) -> (Accumulator, (DType, Option<DType>)) {
    (Accumulator::new(plan.statistic).skip_nan(plan.skip_nan), (x.dtype(), plan.weights.map(|_| y.dtype())))
}

impl Summary {
    /// How many accumulators each thing that is accumulated is saved as.
    pub fn saved_accumulators(&self) -> impl Iterator<Item = usize> {
        self.plans.iter().map(|plan| saved_lanes(plan).count())
    }

    /// `scales` has each column's greatest, if it has decimals.
    pub fn save(&self, scales: &[Option<u8>]) -> Result<Saved> {
        let (size, kinds) = (self.gather()?, vec![Kind::Text; self.question.keys]);
        let (mut shards, mut keys) = (Vec::from_iter(self.shards.iter().map(locked)), KeyList::default());
        shards.iter().try_for_each(|shard| keys.append(shard.table.keys()))?;
        check_room(
            size,
            size * (KEY_CELL_BYTES * kinds.len() + SAVED_BYTES * self.plans.len()) + 4 * keys.bytes(),
        )?;
        let order =
            in_order(&keys, &kinds, Order::AsPrinted, &Threads::for_work(&Cpu::new(), GROUP_COST * size)?)?;
        let (mut places, all) = (vec![0; size], collected((0..size).map(|group| group as u32))?);
        (0..).zip(&order).for_each(|(place, &group)| places[group as usize] = place);
        let mut parts = Vec::new();
        for (at, plan) in self.plans.iter().enumerate() {
            let (mut sorted, mut places) = (Tally::default(), &places[..]);
            for shard in shards.iter_mut().filter(|shard| shard.len() > 0) {
                let to = places.split_off(..shard.len()).unwrap_or_default();
                shard.tallies[at].carry()?;
                sorted.merge(plan.terms(), &mut shard.tallies[at], &all[..to.len()], (to, size))?;
            }
            parts.push(self.parts_of(at, sorted, size, scales[plan.column].max(scales[plan.other()]))?);
        }
        let text = |value| {
            if let Value::Bytes(text) = value { Some(String::from_utf8_lossy(text).into()) } else { None }
        };
        let cells = |&group: &u32| values_of(keys.get(group as usize), &kinds).map(text).collect();
        Ok(Saved { keys: order.iter().map(cells).collect(), parts })
    }

    fn parts_of(&self, at: usize, tally: Tally, size: usize, scale: Option<u8>) -> Result<Vec<Vec<u8>>> {
        let (plan, mut decimals) = (self.plans[at], Vec::from_iter(scale));
        let (mut settled, rule) = (tally.settle(plan, size)?, plan.rule([DType::F64; 2]));
        if let Some(scale) = scale {
            let mixed = [[Lane::Real, Lane::Decimal(0)], [Lane::Decimal(0), Lane::Real]];
            let totals = settled.totals(&rule, |lanes| !are_binary(lanes));
            if mixed.into_iter().any(|lanes| self.seen(at, lanes).load(Relaxed) > 0)
                || (0..size).any(|group| totals(group).write(plan.terms(), scale, &mut decimals).is_none())
            {
                refuse!(Unsupported, "a state cannot hold products of decimals and floats");
            }
        }
        let mut parts = Vec::new();
        for lanes in saved_lanes(&plan) {
            let found = settled.sums.iter().position(|(own, _)| *own == lanes);
            let sums = found.map_or(Superaccumulator::new(size), |found| settled.sums.swap_remove(found).1);
            let (empty, types) = empty_accumulator(&plan, lanes);
            parts.push(empty.of_groups(types, self.seen(at, lanes).load(Relaxed), sums).to_bytes()?);
        }
        parts.push(decimals);
        Ok(parts)
    }

    /// Adds what a summary of the same question saved. After an error it is of no use.
    pub fn load(&self, keys: &[Vec<Option<String>>], parts: &[Vec<&[u8]>]) -> Result<()> {
        let (mut list, mut key, mut tallies) = (KeyList::default(), Vec::new(), Vec::new());
        for cells in keys {
            if cells.len() != self.question.keys {
                refuse!(Invalid, "a key does not match its table");
            }
            key.clear();
            let value =
                |cell| Option::<&String>::map_or(cell, Value::Null, |text| Value::Bytes(text.as_bytes()));
            cells.iter().try_for_each(|cell| write_cell(value(cell.as_ref()), &mut key))?;
            list.push(&key)?;
        }
        for ((at, plan), parts) in self.plans.iter().enumerate().zip(parts) {
            let mut tally = Tally::default();
            for (lanes, bytes) in saved_lanes(plan).zip(parts) {
                let (empty, types) = empty_accumulator(plan, lanes);
                let found = Accumulator::from_bytes(bytes)?.into_groups(&empty, types);
                let Some((seen, sums)) = found.filter(|(_, sums)| sums.outputs() == keys.len()) else {
                    refuse!(Invalid, "a column's state does not match its table's");
                };
                self.count(at, lanes, seen)?;
                tally.sums.extend((seen > 0).then_some((lanes, sums)));
            }
            if let Some([scale, rest @ ..]) = parts.get(saved_lanes(plan).count()) {
                let mut rest = rest;
                tally.rare.try_reserve(keys.len()).map_err(|_| no_room())?;
                let each =
                    (0..keys.len()).map_while(|group| Some((group as u32, Totals::read(&mut rest, *scale)?)));
                tally.rare.extend(each);
                if tally.rare.len() != keys.len() || !rest.is_empty() {
                    refuse!(Invalid, "a column's decimals do not match its table");
                }
            }
            tallies.push(tally);
        }
        self.take_in(list, &mut tallies)
    }
}
