//! Every value of each group, for medians and quantiles.

use std::cmp::Ordering;

use truesum::{DType, Element, Quantile, Result, View};
use truesum_exact::{Fraction, Number, Rank};

use super::entry;
use super::settled::{quotient_as, value_of};
use super::totals::Exact;
use crate::memory::{collected, no_room, reserve};
use crate::scaled::Scaled;
use crate::{Cells, Decimal, Kind, Value, Values};

/// Short groups of one length are selected from as the rows of a matrix of about so many values.
const MATRIX_VALUES: usize = 1 << 15;

/// A list for each group, as far as any has one.
struct Lists<T>(Vec<Vec<T>>);

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Lists(Vec::new())
    }
}

impl<T: Copy> Lists<T> {
    fn get(&self, group: usize) -> &[T] {
        self.0.get(group).map_or(&[], Vec::as_slice)
    }

    #[inline]
    fn list(&mut self, group: usize) -> Result<&mut Vec<T>> {
        if let Some(more) = (group + 1).checked_sub(self.0.len()).filter(|&more| more > 0) {
            reserve(&mut self.0, more).map(|()| self.0.resize_with(group + 1, Vec::new))?;
        }
        Ok(&mut self.0[group])
    }

    #[inline]
    fn push(&mut self, group: u32, value: T) -> Result<()> {
        let list = self.list(group as usize)?;
        if list.len() == list.capacity() {
            list.try_reserve_exact(list.len() / 2 + 3).map_err(|_| no_room())?;
        }
        list.push(value);
        Ok(())
    }

    /// Moves values in, the fewer after the more.
    fn take(&mut self, group: usize, mut theirs: Vec<T>) -> Result<()> {
        if !theirs.is_empty() {
            let ours = self.list(group)?;
            if ours.len() < theirs.len() {
                std::mem::swap(ours, &mut theirs);
            }
            ours.try_reserve_exact(theirs.len()).map_err(|_| no_room())?;
            ours.append(&mut theirs);
        }
        Ok(())
    }

    fn merge(&mut self, other: &mut Lists<T>, mut moves: impl Iterator<Item = (usize, usize)>) -> Result<()> {
        moves.try_for_each(|(from, to)| {
            self.take(to, other.0.get_mut(from).map(std::mem::take).unwrap_or_default())
        })
    }
}

impl<T: Element> Lists<T> {
    /// Gives `store` each of some groups with its quantile, in this type. None is empty.
    fn select(
        &self,
        mut groups: Vec<usize>,
        how: Fraction,
        dtype: DType,
        mut store: impl FnMut(usize, u64),
    ) -> Result<()> {
        let (quantile, mut matrix) =
            (Quantile::new(how.q).method(how.method).dtype(dtype).axes(&[1]), Vec::new());
        groups.sort_unstable_by_key(|&group| self.0[group].len());
        for alike in groups.chunk_by(|&a, &b| self.0[a].len() == self.0[b].len()) {
            let len = self.0[alike[0]].len();
            for rows in alike.chunks(MATRIX_VALUES.div_ceil(len)) {
                matrix.clear();
                rows.iter()
                    .filter(|_| rows.len() > 1)
                    .for_each(|&group| matrix.extend_from_slice(&self.0[group]));
                let values = if let &[only] = rows { &self.0[only] } else { &matrix };
                let found = quantile.run(View::from(values).reshape(&[rows.len(), len])?)?;
                for (&group, bytes) in
                    rows.iter().zip(found.as_bytes().unwrap_or_default().chunks(dtype.size()))
                {
                    store(group, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Kept {
    reals: Lists<f64>,
    /// Whole numbers, and the unscaled values of decimals that fit, by their scale.
    wholes: Vec<(u8, Lists<i64>)>,
    decimals: Lists<Decimal>,
}

/// The two values that a rank lies between.
fn neighbours<T: Clone>(all: &mut [T], rank: Rank, compare: impl Fn(&T, &T) -> Ordering) -> [T; 2] {
    let (_, lower, above) = all.select_nth_unstable_by(rank.below, &compare);
    let upper = above.iter().filter(|_| rank.is_between()).min_by(|a, b| compare(a, b));
    [lower.clone(), upper.unwrap_or(lower).clone()]
}

/// Of numbers that are not NaN.
fn compare(a: &Exact, b: &Exact) -> Ordering {
    let side =
        |x: &Exact| x.as_ref().map_or_else(|infinity| if infinity.is_negative() { -1 } else { 1 }, |_| 0);
    if let (Ok(a), Ok(b)) = (a, b) { a.compare(b) } else { side(a).cmp(&side(b)) }
}

impl Kept {
    pub fn add(&mut self, cells: &Cells<'_>, groups: &[u32], skip_nan: bool) -> Result<()> {
        let mut rows = groups.iter().copied().enumerate().filter(|&(row, _)| cells.is_present(row));
        match &cells.values {
            Values::Real(reals) => rows
                .filter(|&(row, _)| !(skip_nan && reals[row].is_nan()))
                .try_for_each(|(row, to)| self.reals.push(to, reals[row])),
            Values::Whole(wholes) => {
                let lists = entry(&mut self.wholes, 0, Lists::default);
                rows.try_for_each(|(row, to)| lists.push(to, wholes[row]))
            }
            Values::Unscaled(longs, scale) => {
                let lists = entry(&mut self.wholes, *scale, Lists::default);
                rows.try_for_each(|(row, to)| match longs[row].try_into() {
                    Ok(short) => lists.push(to, short),
                    Err(_) => self.decimals.push(to, Decimal::new(longs[row], *scale)),
                })
            }
            Values::Decimals(decimals) => {
                rows.try_for_each(|(row, to)| self.decimals.push(to, decimals[row]))
            }
            Values::Bytes(_) | Values::Coded(..) | Values::Unread => Ok(()),
        }
    }

    /// Moves in another's group `from` as this one's `to`, for each such pair.
    pub fn merge(
        &mut self,
        other: &mut Kept,
        moves: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<()> {
        for (scale, theirs) in &mut other.wholes {
            entry(&mut self.wholes, *scale, Lists::default).merge(theirs, moves.clone())?;
        }
        self.reals.merge(&mut other.reals, moves.clone()).and(self.decimals.merge(&mut other.decimals, moves))
    }

    /// Where a group has floats, makes floats of its whole numbers too, if that changes none.
    pub fn unify(&mut self) -> Result<()> {
        let lists = self
            .wholes
            .iter_mut()
            .filter(|(scale, _)| *scale == 0)
            .flat_map(|(_, lists)| lists.0.iter_mut().enumerate());
        for (group, wholes) in lists {
            if !self.reals.get(group).is_empty() && wholes.iter().all(|whole| whole.unsigned_abs() <= 1 << 53)
            {
                self.reals
                    .take(group, std::mem::take(wholes).into_iter().map(|whole| whole as f64).collect())?;
            }
        }
        Ok(())
    }

    /// A quantile of a group that is neither all floats nor all whole numbers, or whose result is no plain number.
    fn exactly(&self, group: usize, how: Fraction) -> Result<Option<Exact>> {
        let (reals, long) = (self.reals.get(group), self.decimals.get(group));
        let short = self.wholes.iter().map(|(scale, lists)| (*scale, lists.get(group)));
        let count = reals.len() + long.len() + short.clone().map(|(_, list)| list.len()).sum::<usize>();
        if count == 0 || reals.iter().any(|real| real.is_nan()) {
            return Ok(None);
        }
        let scale =
            short.clone().map(|(scale, _)| scale).chain(long.iter().map(Decimal::scale)).max().unwrap_or(0);
        let decimals =
            short.flat_map(|(scale, list)| list.iter().map(move |&x| Decimal::new(x.into(), scale)));
        let (decimals, rank, mut unscaled) =
            (decimals.chain(long.iter().copied()), how.rank(count), Vec::new());
        reserve(&mut unscaled, count)?;
        unscaled.extend(decimals.clone().map_while(|decimal| decimal.unscaled_at(scale)));
        let pair = if unscaled.len() == count {
            neighbours(&mut unscaled, rank, i128::cmp)
                .map(|unscaled| Ok((&Decimal::new(unscaled, scale)).into()))
        } else {
            let mut all = collected(reals.iter().map(|&real| Scaled::of_number(Number::from_f64(real))))?;
            reserve(&mut all, count - reals.len())?;
            all.extend(decimals.map(|decimal| Ok((&decimal).into())));
            neighbours(&mut all, rank, compare)
        };
        let [high, low] =
            rank.share.map(|share| Scaled::of_number(Number::from_f64(share)).unwrap_or_default());
        Ok(match pair {
            [Ok(lower), _] if !rank.is_between() => Some(Ok(lower)),
            [Ok(lower), Ok(upper)] => Some(Ok(upper.minus(lower.clone()).times(&high.plus(low)).plus(lower))),
            [Err(lower), Err(upper)] if lower != upper => None,
            [Err(infinity), _] | [_, Err(infinity)] => Some(Err(infinity)),
        })
    }

    /// Each of so many groups' quantile, of this kind. That of no values is null, or for floats NaN.
    pub fn finish(&self, size: usize, how: Fraction, kind: Kind) -> Result<Cells<'static>> {
        let lens = |group| {
            let wholes = self.wholes.iter().map(move |(_, lists)| lists.get(group).len());
            wholes.sum::<usize>() + self.reals.get(group).len() + self.decimals.get(group).len()
        };
        let only = |own: &dyn Fn(usize) -> usize| {
            Vec::from_iter((0..size).filter(|&group| own(group) == lens(group).max(1)))
        };
        let mut found = collected(std::iter::repeat_n(None, size))?;
        // Whole numbers that are picked stay as they are, whichever integer they are then called.
        let dtype = if let Kind::Number(dtype) = kind
            && dtype.is_float()
        {
            dtype
        } else {
            DType::I64
        };
        if kind.is_float() {
            self.reals.select(only(&|group| self.reals.get(group).len()), how, dtype, |group, bits| {
                found[group] = Some(bits)
            })?;
        }
        if let Some((_, wholes)) =
            self.wholes.iter().find(|(scale, _)| *scale == 0).filter(|_| matches!(kind, Kind::Number(_)))
        {
            wholes.select(only(&|group| wholes.get(group).len()), how, dtype, |group, bits| {
                found[group] = Some(bits)
            })?;
        }
        let result = |(group, found): (usize, Option<u64>)| match found {
            Some(bits) => Ok(value_of(dtype, bits)),
            None => match self.exactly(group, how)? {
                Some(Ok(exact)) => quotient_as(kind, exact, 1),
                Some(Err(infinity)) => Ok(Value::Real(infinity.to_f64())),
                None => Ok(Value::Null),
            },
        };
        Cells::of_results(kind, found.into_iter().enumerate().map(result))
    }
}
