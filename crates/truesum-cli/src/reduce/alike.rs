//! Keys that are two groups, and that a person would take for one.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::quality::FixedState;
use unicode_normalization::UnicodeNormalization;

use super::summary::{Summary, cells_of, text_of};
use crate::present::warn;

/// The same for cells that are one number, or that differ only in letter case, Unicode's form or a full stop.
fn fingerprint(cell: &[u8], room: &mut String) -> u64 {
    let text = text_of(cell);
    // Past 2^53, neighbours are the same f64.
    if let Some(number) = text.parse().ok().filter(|number: &f64| number.abs() < 9e15) {
        return (number + 0.0).to_bits();
    }
    room.clear();
    if text.is_ascii() {
        room.push_str(&text);
        room.make_ascii_lowercase();
    } else {
        room.extend(text.nfkc().flat_map(char::to_lowercase));
    }
    FixedState::default().hash_one(room.trim_end_matches('.'))
}

/// Names one such pair for each column of keys.
pub fn warn_of_keys(summary: &Summary) -> Result<()> {
    summary.keys.check_room(size_of::<(u64, &[u8])>(), 0)?;
    let (mut cells, mut room) = (Vec::with_capacity(summary.keys.len()), String::new());
    for (column, name) in summary.question.by.iter().enumerate() {
        let filled =
            summary.keys.iter().filter_map(|key| cells_of(key).nth(column)).filter(|cell| !cell.is_empty());
        cells.clear();
        cells.extend(filled.map(|cell| (fingerprint(cell, &mut room), cell)));
        cells.sort_unstable();
        if let Some(pair) = cells.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
            let [one, other] = [pair[0].1, pair[1].1].map(text_of);
            warn(format_args!(
                "{name:?}: the keys {one:?} and {other:?} are two groups, for keys are compared as text"
            ));
        }
    }
    Ok(())
}
