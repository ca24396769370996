//! The exact state of one column, or of a column and its weights, for each group.
//!
//! Nearly every cell goes to the [`registers`]. A float that does not fit them goes to a superaccumulator, and a decimal that
//! does not, to big numbers. At the end the registers are drained into superaccumulators too, and those are finished.

mod kept;
mod registers;
mod settled;
mod totals;
mod window;

use kept::Kept;
use registers::{NO_GROUP, Registers, Term};
pub use settled::Settled;
pub use totals::Totals;
use totals::exact;
use truesum::{DType, Result};
use truesum_exact::superaccumulator::{GREATEST_KEY, MOST_ADDS, SLOTS};
use truesum_exact::{Adder, BATCH, Superaccumulator, Terms};
use truesum_simd::{Level, vectorized};
pub use window::Window;
use window::{are_flags, convert};

use crate::memory::no_room;
use crate::question::Plan;
use crate::{Cells, Values};

/// What a term was before it became a whole number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Whole,
    Real,
    /// With this scale.
    Decimal(u8),
}

/// Those of the two factors. A column with no weights is its own second.
pub type Lanes = [Lane; 2];

impl Lane {
    pub fn of(values: &Values<'_>, terms: Terms) -> Lane {
        match values {
            Values::Real(_) => Lane::Real,
            Values::Unscaled(_, scale) if !are_flags(terms) => Lane::Decimal(*scale),
            Values::Decimals(_) if !are_flags(terms) => Lane::Decimal(0),
            _ => Lane::Whole,
        }
    }

    pub fn dtype(self) -> DType {
        if self == Lane::Real { DType::F64 } else { DType::I64 }
    }
}

pub fn are_binary(lanes: Lanes) -> bool {
    !lanes.iter().any(|lane| matches!(lane, Lane::Decimal(_)))
}

/// A thread's space to work in.
pub struct Room {
    level: Level,
    terms: [Vec<Term>; 2],
    misfits: Vec<bool>,
    groups: Vec<u32>,
    /// The rows that did not fit.
    rows: Vec<u32>,
    adder: Box<Adder>,
}

impl Room {
    pub fn new(level: Level) -> Room {
        let (terms, misfits, groups, rows, adder) = Default::default();
        Room { level, terms, misfits, groups, rows, adder }
    }
}

#[derive(Default)]
pub struct Tally {
    /// By the lanes, and the exponents of their units.
    registers: Vec<((Lanes, [i32; 2]), Registers)>,
    pub sums: Vec<(Lanes, Superaccumulator)>,
    pub rare: foldhash::HashMap<u32, Totals>,
    kept: Kept,
}

fn entry<K: PartialEq, V>(entries: &mut Vec<(K, V)>, key: K, make: impl FnOnce() -> V) -> &mut V {
    let at = entries.iter().position(|(own, _)| *own == key).unwrap_or(entries.len());
    entries.extend((at == entries.len()).then(|| (key, make())));
    &mut entries[at].1
}

fn is_nan(values: &Values<'_>, row: usize) -> bool {
    matches!(values, Values::Real(reals) if reals[row].is_nan())
}

fn lanes_in<'a>(values: &'a Values<'_>) -> &'a [u64] {
    match values {
        Values::Whole(wholes) => bytemuck::cast_slice(wholes),
        Values::Real(reals) => bytemuck::cast_slice(reals),
        _ => unreachable!("only whole numbers and floats are spilled"),
    }
}

impl Tally {
    fn registers(&mut self, terms: Terms, units: (Lanes, [i32; 2]), size: usize) -> Result<&mut Registers> {
        let registers = entry(&mut self.registers, units, || Registers::new(terms));
        registers.grow(size).map(|()| registers)
    }

    fn sums(&mut self, lanes: Lanes, size: usize) -> Result<&mut Superaccumulator> {
        let sums = entry(&mut self.sums, lanes, || Superaccumulator::new(0));
        sums.resize(size).map(|()| sums)
    }

    fn add_rare(&mut self, terms: Terms, group: u32, totals: Totals) -> Result<()> {
        self.rare.try_reserve(1).map_err(|_| no_room())?;
        self.rare.entry(group).or_default().merge(terms, totals);
        Ok(())
    }

    /// Adds a strand of cells and one of their weights, each with its window's exponent. There are `size` groups.
    pub fn add(
        &mut self,
        plan: &Plan,
        factors: [(&Cells<'_>, i32); 2],
        (groups, size): (&[u32], usize),
        room: &mut Room,
    ) -> Result<()> {
        let (terms, len, [(x, _), (y, _)]) = (plan.terms(), groups.len(), factors);
        if plan.keeps_values {
            return self.kept.add(x, groups, plan.skip_nan);
        }
        let lanes = [x, y].map(|cells| Lane::of(&cells.values, terms));
        let factors = &factors[..1 + usize::from(terms.is_paired())];
        // An extreme of these needs no more than the superaccumulator's own word.
        let is_direct = terms.is_extremum() && are_binary(lanes);
        room.misfits.clear();
        room.misfits.resize(len, is_direct);
        let mut has_misfits = is_direct;
        for (&(cells, exponent), converted) in factors.iter().zip(&mut room.terms).filter(|_| !is_direct) {
            converted.resize(len.max(converted.len()), [0; 2]);
            let values = (&cells.values, exponent);
            has_misfits |= convert(room.level, terms, values, &mut converted[..len], &mut room.misfits);
        }

        let mut masks = factors.iter().filter_map(|(cells, _)| cells.present.as_deref()).peekable();
        let is_plain = masks.peek().is_none() && !has_misfits;
        room.groups.clear();
        room.groups.extend_from_slice(if is_plain { &[] } else { groups });
        for present in masks {
            let each = room.groups.iter_mut().zip(present);
            each.for_each(|(group, &is_present)| *group = if is_present { *group } else { NO_GROUP });
        }
        if has_misfits {
            room.rows.resize(len, 0);
            let mut count = 0;
            for (row, (group, &is_misfit)) in room.groups.iter_mut().zip(&room.misfits).enumerate() {
                let is_skipped = plan.skip_nan && (is_nan(&x.values, row) | is_nan(&y.values, row));
                room.rows[count] = row as u32;
                count += usize::from(is_misfit & (*group != NO_GROUP) & !is_skipped);
                *group = if is_misfit { NO_GROUP } else { *group };
            }
            room.rows.truncate(count);
            self.spill(plan, ([&x.values, &y.values], lanes), (groups, size), room)?;
        }
        if is_plain || room.groups.iter().any(|&group| group != NO_GROUP) {
            let last = factors.len() - 1;
            let exponents = [0, last].map(|at| if are_flags(terms) { 0 } else { factors[at].1 });
            let groups = if is_plain { groups } else { &room.groups };
            self.registers(terms, (lanes, exponents), size)?.add(groups, &room.terms[0], &room.terms[last]);
        }
        Ok(())
    }

    /// Adds the rows that did not fit the registers.
    fn spill(
        &mut self,
        plan: &Plan,
        (factors, lanes): ([&Values<'_>; 2], Lanes),
        (groups, size): (&[u32], usize),
        Room { level, rows, adder, .. }: &mut Room,
    ) -> Result<()> {
        if !are_binary(lanes) {
            return rows.iter().map(|&row| row as usize).try_for_each(|row| {
                let [x, y] = factors.map(|values| exact(values, row));
                self.add_rare(plan.terms(), groups[row], Totals::of_row(plan.terms(), x, y))
            });
        }
        let (rule, [mut x, mut y, mut outputs]) = (plan.rule(lanes.map(Lane::dtype)), [[0; BATCH]; 3]);
        for rows in rows.chunks(BATCH) {
            let ([xs, ys], sums, len) = (factors.map(lanes_in), self.sums(lanes, size)?, rows.len());
            for (at, row) in rows.iter().map(|&row| row as usize).enumerate() {
                (x[at], y[at], outputs[at]) = (xs[row], ys[row], groups[row].into());
            }
            vectorized!(*level, adder.add(&rule, sums, &mut x[..len], &y[..len], &outputs[..len]))?;
        }
        Ok(())
    }

    /// Must come before it is merged into others. Each word of its superaccumulators is then one digit.
    pub fn carry(&mut self) -> Result<()> {
        self.sums.iter_mut().try_for_each(|(_, sums)| sums.carried().map(|carried| *sums = carried))
    }

    /// Adds another's group `from[k]` to this one's `to[k]`. This one has `size` groups. Kept values are moved.
    pub fn merge(
        &mut self,
        terms: Terms,
        other: &mut Tally,
        from: &[u32],
        (to, size): (&[u32], usize),
    ) -> Result<()> {
        let moves = || from.iter().zip(to).map(|(&from, &to)| (from as usize, to as usize));
        self.kept.merge(&mut other.kept, moves())?;
        for (units, theirs) in &other.registers {
            self.registers(terms, *units, size)?.merge(theirs, moves());
        }
        for (lanes, theirs) in &other.sums {
            let ours = self.sums(*lanes, size)?;
            ours.prepare(from.len().min(MOST_ADDS))?;
            for (slot, words) in theirs.among(0..SLOTS) {
                let filled = || {
                    moves().filter_map(|(from, to)| Some((*words.get(from).filter(|&&word| word != 0)?, to)))
                };
                let Some(plane) = filled().next().map(|_| ours.plane(slot)).transpose()? else { continue };
                match slot {
                    GREATEST_KEY => {
                        filled().for_each(|(key, to)| plane[to] = (key as u64).max(plane[to] as u64) as i64)
                    }
                    _ => filled().for_each(|(word, to)| plane[to] += word),
                }
            }
        }
        let mut rare = from.iter().zip(to).filter_map(|(from, &to)| Some((to, other.rare.get(from)?)));
        rare.try_for_each(|(to, totals)| self.add_rare(terms, to, totals.clone()))
    }

    /// Drains the registers. There are so many groups.
    pub fn settle(mut self, plan: Plan, size: usize) -> Result<Settled> {
        for ((lanes, exponents), registers) in std::mem::take(&mut self.registers) {
            registers.drain(exponents, self.sums(lanes, size)?)?;
        }
        self.sums.iter_mut().try_for_each(|(_, sums)| sums.resize(size))?;
        self.kept.unify()?;
        Ok(Settled { plan, size, sums: self.sums, rare: self.rare, kept: self.kept })
    }
}
