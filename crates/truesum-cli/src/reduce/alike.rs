//! Keys that are two groups, and that a person would take for one.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::quality::FixedState;
use rayon::slice::ParallelSliceMut;
use truesum::Cpu;
use truesum_frames::{Kind, Outcome, Value, check_room};
use truesum_simd::Threads;
use unicode_normalization::UnicodeNormalization;

use crate::present::warn;

/// Keys go to a thread so many at a time, and each costs about as much as so many elements of a plain sum.
const SHARE: usize = 1 << 14;
const KEY_COST: usize = 64;

/// The same for cells that are one number, or that differ only in letter case, Unicode's form or a full stop.
fn fingerprint(cell: &[u8], room: &mut String) -> u64 {
    if cell.len() < 16 && cell.iter().all(u8::is_ascii_digit) {
        return (cell.iter().fold(0, |whole, digit| 10 * whole + i64::from(digit - b'0')) as f64).to_bits();
    }
    let text = std::str::from_utf8(cell).unwrap_or_default();
    // Past 2^53, neighbours are the same f64.
    if let Some(number) = text.parse().ok().filter(|number: &f64| number.abs() < 9e15) {
        return (number + 0.0).to_bits();
    }
    room.clear();
    if text.is_ascii() {
        room.push_str(text);
        room.make_ascii_lowercase();
    } else {
        room.extend(text.nfkc().flat_map(char::to_lowercase));
    }
    FixedState::default().hash_one(room.trim_end_matches('.'))
}

/// Names one such pair for each column of keys. Only text can have one.
pub fn warn_of_keys(names: &[String], outcome: &Outcome) -> Result<()> {
    let (rows, threads) = (outcome.rows(), Threads::for_work(&Cpu::new(), KEY_COST * outcome.rows())?);
    for (column, name) in
        names.iter().enumerate().filter(|(column, _)| outcome.kinds()[*column] == Kind::Text)
    {
        let cell =
            |row: u32| if let Value::Bytes(cell) = outcome.value(column, row as usize) { cell } else { b"" };
        check_room(rows, rows * size_of::<(u64, u32)>())?;
        let mut prints = Vec::from_iter((0..rows as u32).map(|row| (0, row)));
        threads.map(prints.chunks_mut(SHARE), |prints| {
            let mut room = String::new();
            for (print, row) in prints {
                *print = Some(cell(*row))
                    .filter(|cell| !cell.is_empty())
                    .map_or(u64::MAX, |cell| fingerprint(cell, &mut room));
            }
        });
        threads
            .enter(|| if threads.count() > 1 { prints.par_sort_unstable() } else { prints.sort_unstable() });
        let is_alike = |pair: &&[(u64, u32)]| pair[0].0 == pair[1].0 && cell(pair[0].1) != cell(pair[1].1);
        if let Some(pair) = prints.windows(2).find(is_alike) {
            let mut cells = [pair[0].1, pair[1].1].map(|row| String::from_utf8_lossy(cell(row)));
            cells.sort();
            let [one, other] = cells;
            warn(format_args!(
                "{name:?}: the keys {one:?} and {other:?} are two groups, for keys are compared as text"
            ));
        }
    }
    Ok(())
}
