//! Sorts keys, by way of strings of bytes that are in the same order.

use std::cmp::Ordering;
use std::ops::Range;

use rayon::slice::ParallelSliceMut;
use truesum::Result;
use truesum_simd::Threads;

use super::{KeyList, values_of};
use crate::memory::{collected, reserve};
use crate::{Decimal, Kind, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    /// As frames sort: by value, with null last.
    ByValue,
    /// As the command prints: null is first, and a column of text that is all numbers is sorted as numbers.
    AsPrinted,
}

/// So many bytes are sorted beside each key's number.
const PREFIX: usize = 12;
/// Keys go to a thread so many at a time.
const SHARE: usize = 1 << 14;
/// The first byte of a cell, for all but null and empty text. A whole number adds its length, or takes it away.
const FILLED: u8 = 0x80;

fn number_in(text: &[u8]) -> Option<f64> {
    if (1..16).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        return Some(text.iter().fold(0, |whole, digit| 10 * whole + i64::from(digit - b'0')) as f64);
    }
    // A duration is spelt as a number of seconds.
    std::str::from_utf8(text.strip_suffix(b" s").unwrap_or(text)).ok()?.parse().ok()
}

fn write_real(real: f64, bytes: &mut Vec<u8>) {
    let bits = real.to_bits();
    bytes.extend((bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)).to_be_bytes());
}

/// A longer magnitude is further from zero.
fn write_whole(is_negative: bool, magnitude: &[u8], bytes: &mut Vec<u8>) {
    let len = magnitude.iter().rposition(|&byte| byte != 0).map_or(0, |top| top + 1);
    bytes.push(if is_negative { FILLED - len as u8 } else { FILLED + len as u8 });
    bytes.extend(magnitude[..len].iter().rev().map(|&byte| if is_negative { !byte } else { byte }));
}

/// It ends with a zero, and the two least bytes are escaped, so that text comes before any that continues it.
fn write_text(text: &[u8], bytes: &mut Vec<u8>) {
    if text.iter().fold(u8::MAX, |least, &byte| least.min(byte)) >= 2 {
        bytes.extend_from_slice(text);
    } else {
        for &byte in text {
            bytes.extend((byte < 2).then_some(1));
            bytes.push(byte + u8::from(byte < 2));
        }
    }
    bytes.push(0);
}

struct Ranking<'a> {
    keys: &'a KeyList,
    kinds: &'a [Kind],
    order: Order,
    /// For each column, whether it is text that is sorted as numbers.
    are_numbers: Vec<bool>,
    /// How many bytes all the strings start with alike.
    shared: usize,
}

impl Ranking<'_> {
    fn write(&self, at: usize, bytes: &mut Vec<u8>) {
        for (value, &is_number) in values_of(self.keys.get(at), self.kinds).zip(&self.are_numbers) {
            match value {
                Value::Null => bytes.push(if self.order == Order::ByValue { u8::MAX } else { 0 }),
                Value::Bytes([]) => bytes.push(1),
                Value::Bytes(text) => {
                    bytes.push(FILLED);
                    is_number
                        .then(|| number_in(text))
                        .flatten()
                        .into_iter()
                        .for_each(|x| write_real(x, bytes));
                    write_text(text, bytes);
                }
                Value::Real(real) => {
                    bytes.push(FILLED);
                    write_real(real, bytes);
                }
                Value::Whole(whole) => write_whole(whole < 0, &whole.unsigned_abs().to_le_bytes(), bytes),
                Value::Wide(wide) => {
                    write_whole(wide.is_negative(), bytemuck::cast_slice(Decimal::limbs(&wide)), bytes)
                }
            }
        }
    }

    fn shared_by(&self, some: Range<usize>) -> usize {
        let (mut first, mut bytes) = (Vec::new(), Vec::new());
        self.write(0, &mut first);
        for at in some {
            bytes.clear();
            self.write(at, &mut bytes);
            first.truncate(first.iter().zip(&bytes).take_while(|(a, b)| a == b).count());
            // It is not worth a pass to skip a few bytes.
            if first.len() < 4 {
                return 0;
            }
        }
        first.len()
    }

    /// Sorts keys that have the same prefix.
    fn break_tie(&self, threads: &Threads, tied: &mut [u128]) -> Result<()> {
        let (mut bytes, mut spans) = (Vec::new(), Vec::new());
        reserve(&mut spans, tied.len())?;
        for &entry in &*tied {
            let (at, start) = (entry as u32 as usize, bytes.len());
            reserve(&mut bytes, 2 * self.keys.get(at).len() + 16 * self.kinds.len())?;
            self.write(at, &mut bytes);
            spans.push((start + self.shared + PREFIX..bytes.len(), at));
        }
        sort(threads, &mut spans, |a, b| bytes[a.0.clone()].cmp(&bytes[b.0.clone()]));
        tied.iter_mut().zip(spans).for_each(|(entry, (_, at))| *entry = at as u128);
        Ok(())
    }
}

fn sort<T: Send>(threads: &Threads, all: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync + Send) {
    match threads.count() > 1 && all.len() > SHARE {
        true => threads.enter(|| all.par_sort_unstable_by(compare)),
        false => all.sort_unstable_by(compare),
    }
}

/// The places of distinct keys, in order.
pub fn in_order(keys: &KeyList, kinds: &[Kind], order: Order, threads: &Threads) -> Result<Vec<u32>> {
    let shares = || (0..keys.len()).step_by(SHARE).map(|first| first..keys.len().min(first + SHARE));
    let is_number = |value| !matches!(value, Value::Bytes(text @ [_, ..]) if number_in(text).is_none());
    let has_numbers = |column: usize| {
        let are_numbers = |share: Range<usize>| {
            share.flat_map(|at| values_of(keys.get(at), kinds).nth(column)).all(is_number)
        };
        (order, kinds[column]) == (Order::AsPrinted, Kind::Text)
            && !threads.map(shares(), are_numbers).contains(&false)
    };
    let mut ranking =
        Ranking { keys, kinds, order, are_numbers: (0..kinds.len()).map(has_numbers).collect(), shared: 0 };
    ranking.shared = threads.map(shares(), |share| ranking.shared_by(share)).into_iter().min().unwrap_or(0);
    let mut entries = collected((0..keys.len()).map(|at| at as u128))?;
    threads.map(entries.chunks_mut(SHARE), |entries| {
        let mut bytes = Vec::new();
        for entry in entries {
            bytes.clear();
            ranking.write(*entry as usize, &mut bytes);
            bytes.extend([0; 16]);
            *entry |= u128::from_be_bytes(*bytes[ranking.shared..].first_chunk().expect("it was padded"))
                >> 32
                << 32;
        }
    });
    sort(threads, &mut entries, u128::cmp);
    // No string is the start of another, so those that are tied go on past the prefix.
    let (is_tie, mut rest, mut shares) =
        (|a: &u128, b: &u128| a >> 32 == b >> 32, &mut entries[..], Vec::new());
    while !rest.is_empty() {
        let len = (SHARE..rest.len()).find(|&at| !is_tie(&rest[at - 1], &rest[at])).unwrap_or(rest.len());
        shares.extend(rest.split_off_mut(..len));
    }
    let break_ties = |share: &mut [u128]| {
        share
            .chunk_by_mut(is_tie)
            .filter(|tied| tied.len() > 1)
            .try_for_each(|tied| ranking.break_tie(threads, tied))
    };
    threads.map(shares, break_ties).into_iter().collect::<Result<()>>()?;
    collected(entries.into_iter().map(|entry| entry as u32))
}
