//! Numbers keys as they first come.

use std::ops::Range;

use truesum::{Result, refuse};
use truesum_exact::superaccumulator::prefetch;
use truesum_simd::Level;

use super::KeyList;
use crate::memory::reserve;

const EMPTY: u32 = u32::MAX;
/// At most one slot in so many is filled, so that most keys are in the first that is tried.
const SPARSENESS: usize = 4;
/// A table that stays in the cache can afford more.
const CACHED_SPARSENESS: usize = 32;
const CACHED_SLOTS: usize = 1 << 12;
/// With more slots than this, what is about to be read is first asked for.
const DISTANT_FROM: usize = 1 << 14;

/// A hash table with linear probing, whose slots hold the places of its keys.
#[derive(Default)]
pub struct KeyTable {
    keys: KeyList,
    slots: Vec<u32>,
}

impl KeyTable {
    pub fn keys(&self) -> &KeyList {
        &self.keys
    }

    pub fn into_keys(self) -> KeyList {
        self.keys
    }

    fn grow(&mut self, level: Level) -> Result<()> {
        let keys = self.keys.len() + 1;
        if keys > EMPTY as usize / SPARSENESS {
            refuse!(Invalid, "a table may have at most 2^30 groups");
        }
        let len = (SPARSENESS * keys).max(CACHED_SLOTS.min(CACHED_SPARSENESS * keys)).next_power_of_two();
        self.slots = Vec::new();
        reserve(&mut self.slots, len)?;
        self.slots.resize(len, EMPTY);
        let mut hashes = Vec::new();
        self.keys.hash(level, &mut hashes)?;
        for (group, hash) in (0..).zip(hashes) {
            let mut slot = hash as usize & (len - 1);
            while self.slots[slot] != EMPTY {
                slot = (slot + 1) & (len - 1);
            }
            self.slots[slot] = group;
        }
        Ok(())
    }

    #[inline]
    fn find_or_add(&mut self, level: Level, keys: &KeyList, at: usize, hash: u32) -> Result<u32> {
        let sparseness = if self.slots.len() < CACHED_SLOTS { CACHED_SPARSENESS } else { SPARSENESS };
        if sparseness * self.keys.len() >= self.slots.len() {
            self.grow(level)?;
        }
        let (mask, mut slot) = (self.slots.len() - 1, hash as usize);
        loop {
            match self.slots[slot & mask] {
                EMPTY => {
                    self.keys.push_from(keys, at)?;
                    self.slots[slot & mask] = self.keys.len() as u32 - 1;
                }
                group if self.keys.has_at(group as usize, keys, at) => return Ok(group),
                _ => slot += 1,
            }
        }
    }

    /// Finds the group of each of some keys, and makes those that are new. There is a hash for each of `keys`.
    ///
    /// Each step is taken for all the rows before the next, so that in a table that outgrows the cache the processor waits for
    /// many rows at once.
    pub fn find(
        &mut self,
        level: Level,
        (keys, hashes): (&KeyList, &[u32]),
        rows: Range<usize>,
        groups: &mut Vec<u32>,
    ) -> Result<()> {
        if self.slots.is_empty() {
            self.grow(level)?;
        }
        let (first, hashes, slots, own) = (rows.start, &hashes[rows], &self.slots[..], &self.keys);
        let (mask, is_distant) = (slots.len() - 1, slots.len() > DISTANT_FROM);
        if is_distant {
            hashes
                .iter()
                .for_each(|&hash| prefetch(slots.as_ptr().wrapping_add(hash as usize & mask).cast()));
        }
        groups.clear();
        groups.extend(hashes.iter().map(|&hash| slots[hash as usize & mask]));
        if is_distant {
            groups.iter().for_each(|&group| own.prefetch(group));
            own.prefetch_long(groups.iter().copied());
        }
        let (mut unfound, mut new) = (own.unlike(groups, keys, first), Vec::new());
        for step in 1.. {
            new.extend(unfound.extract_if(.., |row| groups[*row] == EMPTY));
            if unfound.is_empty() {
                break;
            }
            for &row in &unfound {
                groups[row] = slots[(hashes[row] as usize + step) & mask];
                own.prefetch(groups[row]);
            }
            own.prefetch_long(unfound.iter().map(|&row| groups[row]));
            unfound.retain(|&row| !own.has_at(groups[row] as usize, keys, first + row));
        }
        for row in new {
            groups[row] = self.find_or_add(level, keys, first + row, hashes[row])?;
        }
        Ok(())
    }
}
