//! A short cut for a batch whose keys can be few: its rows are numbered by their keys with no hashing, and then one row of
//! each number is looked up.

use truesum_simd::{Level, vectorized};

use crate::{Cells, Values};

/// So many rows are enough to show that most columns' integers are far apart.
const GLANCE: usize = 16;
const UNUSED: u32 = u32::MAX;

#[derive(Default)]
pub struct Codes {
    /// For each row, a number that only rows of the same key share.
    pub of_rows: Vec<u32>,
    /// For each number, one of its rows, and later its group.
    pub table: Vec<u32>,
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

impl Codes {
    /// Numbers so many rows, if there can be at most half as many keys, and returns one row of each number that is used.
    pub fn number(&mut self, level: Level, rows: usize, keys: &[Cells<'_>]) -> Option<Vec<u32>> {
        let (most, mut span, mut digits) = (rows as u64 / 2, 1u64, Vec::new());
        for Cells { values, present } in keys {
            let (least, count) = match values {
                Values::Coded(_, entries) => (0, entries.len() as u64),
                Values::Whole(wholes) if extent(&wholes[..rows.min(GLANCE)]).1 < most => {
                    let (least, reach) = vectorized!(level, extent(wholes));
                    (least, reach.min(most) + 1)
                }
                _ => return None,
            };
            let base = count + u64::from(present.is_some());
            span = Some(span.saturating_mul(base)).filter(|&span| span <= most)?;
            digits.push((least, base as u32));
        }
        self.of_rows.clear();
        self.of_rows.resize(rows, 0);
        for (Cells { values, present }, (least, base)) in keys.iter().zip(digits) {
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
                _ => unreachable!("no other column has digits"),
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
