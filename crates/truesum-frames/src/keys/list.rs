//! Keys side by side: those of a batch's rows, or of some groups.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::LazyLock;

use foldhash::quality::FixedState;
use truesum::Result;
use truesum_exact::superaccumulator::prefetch;
use truesum_simd::{Level, vectorized};

use super::cell::*;
use super::column::pack;
use crate::memory::{collected, reserve};
use crate::{Cells, Values};

/// They are random, so that no file can be made to collide. No result depends on them.
static SEEDS: LazyLock<[u64; 4]> = LazyLock::new(|| [0, 1, 2, 3].map(|at| RandomState::new().hash_one(at)));

#[derive(Default)]
pub struct KeyList {
    /// For a long key, its hash, and beside its mark its place in `long`.
    pub(super) packed: Vec<Packed>,
    /// The length and then the bytes of each long key.
    long: Vec<u8>,
}

#[inline(always)]
fn is_long(packed: Packed) -> bool {
    len_of(packed) > MOST_PACKED
}

/// Those of the long keys, or of the others. The two may come in any order, so they are told apart once, with no branch.
fn places_of<const LONG_ONES: bool>(keys: &[Packed]) -> Vec<usize> {
    let (mut places, mut count) = (vec![0; keys.len()], 0);
    for (at, &key) in keys.iter().enumerate() {
        places[count] = at;
        count += usize::from(is_long(key) == LONG_ONES);
    }
    places.truncate(count);
    places
}

/// Keys of up to 32 bytes are compared with no call.
#[inline(always)]
pub fn are_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        16..=32 => (a.first_chunk::<16>() == b.first_chunk()) & (a.last_chunk::<16>() == b.last_chunk()),
        _ => a == b,
    }
}

impl KeyList {
    pub fn len(&self) -> usize {
        self.packed.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.packed[..]) + self.long.len()
    }

    #[inline]
    pub fn get(&self, at: usize) -> &[u8] {
        let packed = &self.packed[at];
        if !is_long(*packed) {
            return &bytemuck::bytes_of(packed)[..len_of(*packed)];
        }
        let (len, rest) = self.long[(packed[1] ^ LONG[1]) as usize..].split_at(size_of::<usize>());
        &rest[..bytemuck::pod_read_unaligned(len)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// Whether a key is the same as one of another list's. There may be none at the first place.
    #[inline(always)]
    pub(super) fn has_at(&self, at: usize, other: &KeyList, theirs: usize) -> bool {
        let (Some(&own), wanted) = (self.packed.get(at), other.packed[theirs]) else { return false };
        match is_long(wanted) {
            false => (own[0] ^ wanted[0]) | (own[1] ^ wanted[1]) == 0,
            true => own[0] == wanted[0] && are_same(self.get(at), other.get(theirs)),
        }
    }

    /// Each `k` for which the key at `places[k]` is not the other list's `first + k`.
    #[inline(never)]
    pub(super) fn unlike(&self, places: &[u32], other: &KeyList, first: usize) -> Vec<usize> {
        let (own, mut unlike) = (&self.packed[..], Vec::with_capacity(places.len() / 2));
        let wanted = &other.packed[first..][..places.len()];
        if !other.long.is_empty() {
            unlike.extend(
                places_of::<true>(wanted)
                    .into_iter()
                    .filter(|&k| !self.has_at(places[k] as usize, other, first + k)),
            );
            unlike.extend(
                places_of::<false>(wanted)
                    .into_iter()
                    .filter(|&k| own.get(places[k] as usize) != Some(&wanted[k])),
            );
            return unlike;
        }
        for (k, (&at, wanted)) in places.iter().zip(wanted).enumerate() {
            if own.get(at as usize).is_none_or(|own| (own[0] ^ wanted[0]) | (own[1] ^ wanted[1]) != 0) {
                unlike.push(k);
            }
        }
        unlike
    }

    /// Asks for what [`has_at`](Self::has_at) will first read.
    #[inline(always)]
    pub(super) fn prefetch(&self, at: u32) {
        prefetch(self.packed.as_ptr().wrapping_add(at as usize).cast());
    }

    /// And for what it will read next, if any key is long.
    #[inline(always)]
    pub(super) fn prefetch_long(&self, places: impl Iterator<Item = u32>) {
        if !self.long.is_empty() {
            for &packed in places.filter_map(|at| self.packed.get(at as usize)) {
                let place = std::hint::select_unpredictable(is_long(packed), packed[1] ^ LONG[1], 0);
                [0, 32]
                    .into_iter()
                    .for_each(|more| prefetch(self.long.as_ptr().wrapping_add(place as usize + more)));
            }
        }
    }

    /// Writes a hash for each key. It takes only multiplications of single words, of which there are vectors.
    pub fn hash(&self, level: Level, hashes: &mut Vec<u32>) -> Result<()> {
        let [a, b, c, _] = SEEDS.map(|seed| seed | 1);
        let spread = |word: u64, seed: u64| (word ^ word >> 32).wrapping_mul(seed);
        hashes.truncate(self.len());
        reserve(hashes, self.len() - hashes.len()).map(|()| hashes.resize(self.len(), 0))?;
        vectorized!(level, {
            for (hash, &[low, high]) in hashes.iter_mut().zip(&self.packed) {
                let both =
                    spread(low, a).wrapping_add(spread(if is_long([low, high]) { 0 } else { high }, b));
                *hash = (spread(both, c) >> 32) as u32;
            }
        });
        Ok(())
    }

    /// Adds the bytes of a long key, which `write` gives. Its hash is left for later.
    #[inline(always)]
    fn store(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Packed> {
        let (place, start) = (self.long.len(), self.long.len() + size_of::<usize>());
        reserve(&mut self.long, size_of::<usize>())?;
        self.long.extend_from_slice(&[0; size_of::<usize>()]);
        write(&mut self.long)?;
        let len = self.long.len() - start;
        self.long[place..start].copy_from_slice(&len.to_ne_bytes());
        Ok([0, LONG[1] | place as u64])
    }

    #[inline(always)]
    fn hash_long(&mut self, at: usize, hasher: &FixedState) {
        let mut state = hasher.build_hasher();
        state.write(self.get(at));
        self.packed[at][0] = state.finish();
    }

    /// `packed` is its own, or for a long one that of another list.
    #[inline]
    fn push_packed(&mut self, mut packed: Packed, key: &[u8]) -> Result<()> {
        if is_long(packed) {
            [_, packed[1]] =
                self.store(|long| reserve(long, key.len()).map(|()| long.extend_from_slice(key)))?;
        }
        reserve(&mut self.packed, 1).map(|()| self.packed.push(packed))
    }

    pub fn push(&mut self, key: &[u8]) -> Result<()> {
        self.push_packed(pack_key(key), key)?;
        if key.len() > MOST_PACKED {
            self.hash_long(self.len() - 1, &FixedState::with_seed(SEEDS[3]));
        }
        Ok(())
    }

    #[inline]
    pub fn push_from(&mut self, other: &KeyList, at: usize) -> Result<()> {
        self.push_packed(other.packed[at], other.get(at))
    }

    /// The list with its keys in another order. The bytes of long keys stay where they are.
    pub fn permuted(self, order: &[u32]) -> Result<KeyList> {
        Ok(KeyList { packed: collected(order.iter().map(|&at| self.packed[at as usize]))?, long: self.long })
    }

    /// The same, with the bytes of long keys in the order of the keys.
    pub fn compacted(self) -> Result<KeyList> {
        const AHEAD: u32 = 16;
        if self.long.is_empty() {
            return Ok(self);
        }
        let mut own = KeyList::default();
        reserve(&mut own.packed, self.len()).and(reserve(&mut own.long, self.long.len()))?;
        for at in 0..self.len() {
            self.prefetch_long([(at as u32).wrapping_add(AHEAD)].into_iter());
            own.push_from(&self, at)?;
        }
        Ok(own)
    }

    pub fn append(&mut self, other: &KeyList) -> Result<()> {
        let before = self.long.len() as u64;
        reserve(&mut self.packed, other.len()).and(reserve(&mut self.long, other.long.len()))?;
        self.long.extend_from_slice(&other.long);
        let moved = |&[low, high]: &Packed| [low, if is_long([low, high]) { high + before } else { high }];
        self.packed.extend(other.packed.iter().map(moved));
        Ok(())
    }

    /// Becomes the keys of so many rows, from their columns.
    pub fn set(&mut self, level: Level, rows: usize, columns: &[Cells<'_>]) -> Result<()> {
        self.packed.truncate(if columns.is_empty() { 0 } else { rows });
        self.packed.resize(rows, [0; 2]);
        self.long.clear();
        for (at, Cells { values, present }) in columns.iter().enumerate() {
            pack(level, values, &mut self.packed, at == 0, present.as_deref());
        }
        if vectorized!(level, self.packed.iter().fold(0, |any, key| any | key[1])) >= LONG[1] {
            let (long, hasher) = (places_of::<true>(&self.packed), FixedState::with_seed(SEEDS[3]));
            for &row in &long {
                self.packed[row] = self.store(|long| {
                    columns.iter().try_for_each(|cells| match &cells.values {
                        Values::Bytes(all) if cells.is_present(row) => write_payload(all[row], long),
                        _ => write_cell(cells.value(row), long),
                    })
                })?;
            }
            // Bytes that have only just been written are slow to read in other widths, so this is a pass of its own.
            long.into_iter().for_each(|row| self.hash_long(row, &hasher));
        }
        Ok(())
    }
}
