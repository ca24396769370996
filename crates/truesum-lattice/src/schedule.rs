//! Where a long run goes by default, and where it pauses: to record its energy, and to report progress.

use std::ops::Range;

use truesum::{Device, Result, refuse};

use crate::Energy;

/// Below this many updates of a cell, the host is done before a GPU has started.
const WORTH_A_GPU: f64 = 1e9;

/// The mean energy of a run's boards after some steps or sweeps.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The steps or sweeps before it.
    pub step: u32,
    /// Each term's mean over the boards.
    pub energy: Energy,
}

pub fn check_records(steps: u32, records: u32) -> Result<()> {
    if records.min(steps) > 1 << 20 {
        refuse!(Invalid, "a history has at most 2^20 records, not {records}");
    }
    Ok(())
}

pub fn default_device(updates: f64) -> Device {
    if updates < WORTH_A_GPU { Device::CPU } else { Device::fastest() }
}

/// The steps after which to record: `records` of them, evenly spread from the start to the end.
pub fn record_steps(steps: u32, records: u32) -> Vec<u32> {
    let gaps = u64::from(records.saturating_sub(1).min(steps));
    match (records, gaps) {
        (0, _) => Vec::new(),
        (_, 0) => vec![steps],
        _ => (0..=gaps).map(|gap| (u64::from(steps) * gap / gaps) as u32).collect(),
    }
}

/// The steps in ranges of at most about `updates` updates, of which one ends at each recorded step. A record
/// at the start has an empty range. Each comes with whether to record after it.
pub fn segments(
    steps: u32,
    records: u32,
    cells: usize,
    updates: usize,
) -> impl Iterator<Item = (Range<u32>, bool)> {
    let (mut pauses, mut done) = (record_steps(steps, records).into_iter().peekable(), 0u32);
    let longest = (updates / cells.max(1)).clamp(1, 1 << 16) as u32;
    std::iter::from_fn(move || {
        let (start, pause) = (done, pauses.peek().copied().or((done < steps).then_some(steps))?);
        done = pause.min(start.saturating_add(longest));
        Some((start..done, pauses.next_if_eq(&done).is_some()))
    })
}
