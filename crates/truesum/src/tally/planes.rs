//! The exact state of many outputs.
//!
//! A plane has a signed word for each output. An output's sum is its word in each plane times that plane's power
//! of two, and those powers are eight bits apart. An element adds digits below 2^32 to one or two planes, which its
//! exponent picks, so nothing carries for a long time. A plane exists only once something is added to it: ordinary
//! data makes a few, and an outlier costs one or two more.

use std::ops::Range;

use crate::cpu::simd::prefetch;
use crate::error::refuse;
use crate::{Error, Result};

/// The planes' slots. `kernels/tally/job.h` has the same.
pub const COUNT: usize = 0;
/// The counts of NaNs, of positive and of negative infinities.
pub const SPECIALS: Range<usize> = 1..4;
/// The greatest key, unsigned.
pub const BEST: usize = 4;
/// From 2^-1088 and 2^-2176 up, with room for 2^53 of the greatest f64.
pub const SUMS: Range<usize> = 8..296;
pub const SQUARES: Range<usize> = 296..848;
pub const SLOTS: usize = SQUARES.end;

/// The slots from one digit to the next.
pub const DIGIT: usize = 4;
/// The plane of 2^0 is this far into [`SUMS`], and twice as far into [`SQUARES`].
pub const UNITS: usize = 136;
/// A word holds twice this many digits.
pub const MOST_ADDS: usize = 1 << 30;

pub fn exponent_of(slot: usize) -> i32 {
    let units = if SUMS.contains(&slot) { SUMS.start + UNITS } else { SQUARES.start + 2 * UNITS };
    8 * (slot as i32 - units as i32)
}

#[derive(Clone)]
pub struct Planes {
    outputs: usize,
    /// Each is empty, or has a word for each output. They end at the last that exists, for a wide table has many.
    planes: Vec<Vec<i64>>,
    /// No word holds more digits than this.
    adds: usize,
    /// How many more planes it may make.
    allowance: usize,
}

fn no_room(words: usize) -> Error {
    Error::Resources(format!("could not allocate {} bytes", 8 * words as u128))
}

/// With small pages, a random word of a large plane costs a walk of the page tables.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(words: &mut [i64]) {
    const ALIGNMENT: usize = 64 << 10;
    if size_of_val(words) >= 4 << 20 {
        let first = words.as_ptr().align_offset(ALIGNMENT).min(words.len());
        let words = &mut words[first..];
        // SAFETY: this is advice about our own memory, and changes none of it.
        unsafe { libc::madvise(words.as_mut_ptr().cast(), size_of_val(words), libc::MADV_HUGEPAGE) };
    }
}

impl Planes {
    pub fn new(outputs: usize) -> Planes {
        Planes { outputs, planes: Vec::new(), adds: 0, allowance: usize::MAX }
    }

    /// A table that refuses to grow past so many bytes.
    pub fn within(outputs: usize, bytes: usize) -> Planes {
        Planes { allowance: bytes / 8 / outputs.max(1), ..Planes::new(outputs) }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The planes that exist among some slots, the least first.
    pub fn among(&self, slots: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &[i64])> {
        let slots = slots.start..slots.end.min(self.planes.len());
        slots.map(|slot| (slot, &self.planes[slot][..])).filter(|(_, words)| !words.is_empty())
    }

    #[inline(always)]
    pub fn get(&self, slot: usize, output: usize) -> i64 {
        self.planes.get(slot).and_then(|words| words.get(output)).copied().unwrap_or(0)
    }

    /// Adds each amount to its output, in the plane `offset` above its slot.
    pub fn add_each(&mut self, offset: usize, slots: &[u64], outputs: &[u64], amounts: &[i64]) -> Result<()> {
        /// In a table that outgrows the cache, each word is asked for so many elements before it is needed.
        const AHEAD: usize = 24;
        let (mut next, len) = (0, amounts.len());
        let (slots, outputs, fetched) =
            (&slots[..len], &outputs[..len], if self.outputs > 1 << 15 { len } else { 0 });
        loop {
            let planes = self.planes.get_mut(offset..).unwrap_or_default();
            let mut add = |at: usize| {
                if at + AHEAD < fetched
                    && let Some(words) = planes.get(slots[at + AHEAD] as usize)
                {
                    prefetch(words.as_ptr().wrapping_add(outputs[at + AHEAD] as usize).cast());
                }
                planes
                    .get_mut(slots[at] as usize)?
                    .get_mut(outputs[at] as usize)
                    .map(|word| *word += amounts[at])
            };
            let Some(stopped) = (next..len).find(|&at| add(at).is_none()) else { return Ok(()) };
            self.plane(offset + slots[stopped] as usize)?[outputs[stopped] as usize] += amounts[stopped];
            next = stopped + 1;
        }
    }

    #[cold]
    fn make(&mut self, slot: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(1).ok_or_else(|| no_room(self.outputs))?;
        self.planes.resize(self.planes.len().max(slot + 1), Vec::new());
        self.planes[slot] = bytemuck::try_zeroed_vec(self.outputs).map_err(|()| no_room(self.outputs))?;
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(&mut self.planes[slot]);
        Ok(())
    }

    #[inline(always)]
    pub fn plane(&mut self, slot: usize) -> Result<&mut [i64]> {
        if self.planes.get(slot).is_none_or(Vec::is_empty) {
            self.make(slot)?;
        }
        Ok(&mut self.planes[slot])
    }

    /// Must come before so many more digits, at most [`MOST_ADDS`], are added to any word.
    pub fn prepare(&mut self, adds: usize) -> Result<()> {
        if self.adds + adds >= 2 * MOST_ADDS {
            *self = self.carried()?;
        }
        self.adds += adds;
        Ok(())
    }

    /// Adds outputs that have seen nothing, or drops the last ones.
    pub fn resize(&mut self, outputs: usize) -> Result<()> {
        if outputs == self.outputs {
            return Ok(());
        }
        for words in self.planes.iter_mut().filter(|words| !words.is_empty()) {
            words.try_reserve(outputs.saturating_sub(words.len())).map_err(|_| no_room(outputs))?;
        }
        self.planes.iter_mut().filter(|words| !words.is_empty()).for_each(|words| words.resize(outputs, 0));
        self.outputs = outputs;
        Ok(())
    }

    /// Adds another table, whose output `k` is this one's `place(k)`. After an error nothing has been added.
    pub fn merge_at(&mut self, other: &Planes, place: impl Fn(usize) -> usize) -> Result<()> {
        if other.adds > MOST_ADDS {
            return self.merge_at(&other.carried()?, place);
        }
        self.prepare(other.adds)?;
        other.among(0..SLOTS).try_for_each(|(slot, _)| self.plane(slot).map(drop))?;
        for (slot, theirs) in other.among(0..SLOTS) {
            let (ours, theirs) = (&mut self.planes[slot][..], theirs.iter().enumerate());
            match slot {
                BEST => theirs
                    .for_each(|(at, &key)| ours[place(at)] = (key as u64).max(ours[place(at)] as u64) as i64),
                // An untouched page of a rare plane stays untouched.
                _ => theirs.filter(|(_, word)| **word != 0).for_each(|(at, word)| ours[place(at)] += word),
            }
        }
        Ok(())
    }

    /// Adds a table of the same outputs, and takes over the planes that it alone has.
    pub fn absorb(&mut self, mut other: Planes) -> Result<()> {
        if other.adds > MOST_ADDS {
            other = other.carried()?;
        }
        self.prepare(other.adds)?;
        self.planes.resize(self.planes.len().max(other.planes.len()), Vec::new());
        for (ours, theirs) in
            self.planes.iter_mut().zip(&mut other.planes).filter(|(ours, _)| ours.is_empty())
        {
            std::mem::swap(ours, theirs);
        }
        self.merge_at(&Planes { adds: 0, ..other }, |output| output)
    }

    /// The one form that these values have: digits from -2^31 to 2^31 - 1, at every fourth slot, and no plane of
    /// zeros.
    pub fn carried(&self) -> Result<Planes> {
        let mut carried = Planes { adds: 1, ..Planes::new(self.outputs) };
        for (slot, words) in
            self.among(0..SUMS.start).filter(|(_, words)| words.iter().any(|&word| word != 0))
        {
            carried.plane(slot)?.copy_from_slice(words);
        }
        let (mut carries, mut is_carrying) = (Vec::new(), false);
        for slot in (SUMS.start..SLOTS).step_by(DIGIT) {
            for (at, words) in self.among(slot..slot + DIGIT) {
                carries.resize(self.outputs, 0i128);
                carries
                    .iter_mut()
                    .zip(words)
                    .for_each(|(carry, &word)| *carry += i128::from(word) << (8 * (at - slot)));
                is_carrying = true;
            }
            if is_carrying && carries.iter().any(|&carry| carry as i32 != 0) {
                carried
                    .plane(slot)?
                    .iter_mut()
                    .zip(&carries)
                    .for_each(|(digit, &carry)| *digit = (carry as i32).into());
            }
            if is_carrying {
                carries.iter_mut().for_each(|carry| *carry = (*carry + (1 << 31)) >> 32);
                is_carrying = carries.iter().any(|&carry| carry != 0);
            }
            if is_carrying && [SUMS.end, SQUARES.end].contains(&(slot + DIGIT)) {
                refuse!(Invalid, "a state holds more than any elements could have made");
            }
        }
        Ok(carried)
    }

    pub fn bytes(&self) -> usize {
        8 * self.outputs * self.among(0..SLOTS).count()
    }
}
