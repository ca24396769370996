//! The keys of a table's groups. They grow with the input, so memory for them is asked for and may be refused.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::HashTable;
use truesum::{Error, Result};

/// What must be left after the keys have grown: enough for the small things that abort when they fail.
const SPARE_BYTES: usize = 8 << 20;
/// That is checked after so many more bytes of keys and their groups.
const CHECKED_BYTES: usize = 1 << 20;
/// A group's usual share of its columns.
const GROUP_BYTES: usize = 64;

/// Keys without repeats, numbered as they came.
#[derive(Default)]
pub struct Keys {
    text: Vec<u8>,
    ends: Vec<usize>,
    groups: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    unchecked_bytes: usize,
}

#[inline(always)]
fn key_in<'a>(text: &'a [u8], ends: &[usize], group: usize) -> &'a [u8] {
    &text[group.checked_sub(1).map_or(0, |before| ends[before])..ends[group]]
}

fn no_room(groups: usize) -> Error {
    Error::Resources(format!("there is not enough memory for {groups} groups"))
}

/// Refuses unless so many bytes more could be had for so many groups.
pub fn check_room(groups: usize, bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    let outcome = room.try_reserve_exact(bytes + SPARE_BYTES.min(groups << 10));
    std::hint::black_box(room);
    outcome.map_err(|_| no_room(groups))
}

impl Keys {
    /// The one key of a table that has no column of keys.
    pub fn of_one_group() -> Keys {
        let mut keys = Keys { ends: vec![0], ..Keys::default() };
        let hash = keys.hasher.hash_one(&[0u8; 0][..]);
        keys.groups.insert_unique(hash, 0, |_| hash);
        keys
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|group| &self[group])
    }

    /// Refuses unless there is memory for so many bytes a group, and so many copies of the keys.
    pub fn check_room(&self, bytes: usize, copies: usize) -> Result<()> {
        check_room(self.len(), bytes * self.len() + copies * self.text.len())
    }

    #[inline]
    pub fn group_of(&mut self, key: &[u8]) -> Result<u32> {
        let hash = self.hasher.hash_one(key);
        match self.groups.find(hash, |&group| &self[group as usize] == key) {
            Some(&group) => Ok(group),
            None => self.add(key, hash),
        }
    }

    fn add(&mut self, key: &[u8], hash: u64) -> Result<u32> {
        let Ok(group) = u32::try_from(self.len()) else {
            return Err(Error::Invalid("a table may have at most 2^32 groups".into()));
        };
        let Keys { text, ends, groups, hasher, unchecked_bytes } = self;
        let capacities = (text.capacity(), ends.capacity(), groups.capacity());
        if text.try_reserve(key.len()).and(ends.try_reserve(1)).is_err()
            || groups.try_reserve(1, |&group| hasher.hash_one(key_in(text, ends, group as usize))).is_err()
        {
            return Err(no_room(group as usize));
        }
        text.extend_from_slice(key);
        ends.push(text.len());
        groups.insert_unique(hash, group, |&group| hasher.hash_one(key_in(text, ends, group as usize)));
        *unchecked_bytes += key.len() + GROUP_BYTES;
        if *unchecked_bytes > CHECKED_BYTES
            || capacities != (text.capacity(), ends.capacity(), groups.capacity())
        {
            *unchecked_bytes = 0;
            self.check_room(0, 0)?;
        }
        Ok(group)
    }
}

impl Index<usize> for Keys {
    type Output = [u8];

    #[inline(always)]
    fn index(&self, group: usize) -> &[u8] {
        key_in(&self.text, &self.ends, group)
    }
}
