//! A short cut for a batch whose keys can be few: its rows are numbered by their keys with no hashing, and then one row of
//! each number is looked up.

use truesum_simd::{Level, vectorized};

use super::cell::number_of;
use super::list::are_same;
use crate::{Cells, Values};

/// So many rows are enough to show that most columns' integers are far apart.
const GLANCE: usize = 16;
/// Text is numbered in a table of this many slots, and only while no more than so many are tried for a cell.
const SLOTS: usize = 1 << 13;
const MOST_TRIES: usize = 12;
/// After text has turned out to be too varied, so many batches go by before it is tried again.
const REST: u8 = 15;
const UNUSED: u32 = u32::MAX;

#[derive(Default)]
pub struct Codes {
    /// For each row, a number that only rows of the same key share.
    pub of_rows: Vec<u32>,
    /// For each number, one of its rows, and later its group.
    pub table: Vec<u32>,
    resting: u8,
}

/// The least of some integers, and how far the greatest is from it.
#[inline(always)]
fn extent(wholes: &[i64]) -> (i64, u64) {
    let (least, greatest) =
        wholes.iter().fold((i64::MAX, i64::MIN), |(least, greatest), &x| (least.min(x), greatest.max(x)));
    (least, greatest.abs_diff(least))
}

/// Puts one more digit after each number. The greatest digit stands for a null.
#[inline(always)]
fn append(numbers: &mut [u32], base: u32, present: Option<&[bool]>, digits: impl Iterator<Item = u32>) {
    let each = numbers.iter_mut().zip(digits);
    match present {
        None => each.for_each(|(number, digit)| *number = *number * base + digit),
        Some(present) => each.zip(present).for_each(|((number, digit), &is_present)| {
            *number = *number * base + if is_present { digit } else { base - 1 }
        }),
    }
}

/// Two words that, with its length, are all of a cell of up to 16 bytes, and stand for a longer one.
#[inline(always)]
fn sketch(cell: &[u8]) -> [u64; 2] {
    let word = |at: usize| cell[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
    match cell.len() {
        ..8 => [number_of(cell) as u64, 0],
        len @ 8..=16 => [word(0), word(len - 8)],
        len => [word(0) ^ word(len / 2 - 4).rotate_left(29), word(len - 8)],
    }
}

/// Numbers cells as they first come, unless there are more than `most`. Returns also how many there are.
fn number_text(cells: &[&[u8]], most: usize) -> Option<(Vec<u32>, usize)> {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let (mut slots, mut numbers) = ([u16::MAX; SLOTS], vec![0; cells.len()]);
    let mut entries = Vec::<([u64; 2], &[u8])>::new();
    for (&cell, number) in cells.iter().zip(&mut numbers) {
        let words = sketch(cell);
        let mixed = (words[0].wrapping_mul(ODD).rotate_left(31) ^ words[1]).wrapping_add(cell.len() as u64);
        let first = ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> (64 - SLOTS.ilog2())) as usize;
        let is_it = |&(own, text): &([u64; 2], &[u8])| {
            (own[0] == words[0]) & (own[1] == words[1]) & (text.len() == cell.len())
                && (cell.len() <= 16 || are_same(text, cell))
        };
        let mut tried = (first..first + MOST_TRIES).map(|slot| slot % SLOTS);
        let slot = &mut slots[tried.find(|&slot| entries.get(usize::from(slots[slot])).is_none_or(is_it))?];
        if *slot == u16::MAX {
            *slot = (entries.len() < most.min(SLOTS / 4)).then_some(entries.len() as u16)?;
            entries.push((words, cell));
        }
        *number = (*slot).into();
    }
    Some((numbers, entries.len()))
}

impl Codes {
    /// Numbers so many rows, if there can be at most half as many keys, and returns one row of each number that is used.
    pub fn number(&mut self, level: Level, rows: usize, keys: &[Cells<'_>]) -> Option<Vec<u32>> {
        let (most, mut span, mut digits) = (rows as u64 / 2, 1u64, Vec::new());
        let tries_text = self.resting == 0;
        self.resting = self.resting.saturating_sub(1);
        for Cells { values, present } in keys {
            let (mut least, mut own) = (0, Vec::new());
            let count = match values {
                Values::Coded(_, entries) => entries.len() as u64,
                Values::Whole(wholes) if extent(&wholes[..rows.min(GLANCE)]).1 < most => {
                    let reach;
                    (least, reach) = vectorized!(level, extent(wholes));
                    reach.min(most) + 1
                }
                Values::Bytes(cells) if tries_text => {
                    self.resting = REST;
                    let count;
                    (own, count) = number_text(cells, (most / span.max(1)) as usize)?;
                    count as u64
                }
                _ => return None,
            };
            let base = count + u64::from(present.is_some());
            span = Some(span.saturating_mul(base)).filter(|&span| span <= most)?;
            digits.push((least, base as u32, own));
        }
        self.resting = 0;
        self.of_rows.clear();
        self.of_rows.resize(rows, 0);
        for (Cells { values, present }, (least, base, own)) in keys.iter().zip(digits) {
            let (numbers, present) = (&mut self.of_rows[..], present.as_deref());
            match values {
                Values::Whole(wholes) => {
                    vectorized!(
                        level,
                        append(numbers, base, present, wholes.iter().map(|x| x.wrapping_sub(least) as u32))
                    )
                }
                Values::Coded(codes, _) => {
                    vectorized!(level, append(numbers, base, present, codes.iter().copied()))
                }
                _ => vectorized!(level, append(numbers, base, present, own.iter().copied())),
            }
        }
        self.table.clear();
        self.table.resize(span as usize, UNUSED);
        let table = &mut self.table[..];
        self.of_rows.iter().zip(0..).for_each(|(&number, row)| table[number as usize] = row);
        Some(table.iter().copied().filter(|&row| row != UNUSED).collect())
    }

    /// Takes the groups of the rows that [`number`](Self::number) returned.
    pub fn assign(&mut self, groups: &[u32]) {
        self.table
            .iter_mut()
            .filter(|row| **row != UNUSED)
            .zip(groups)
            .for_each(|(entry, &group)| *entry = group);
    }
}
