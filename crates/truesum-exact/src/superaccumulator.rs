//! The exact state of many outputs: for each, a count, a greatest key and two sums. The twins are
//! `exact/superaccumulator.h` and `wgsl/superaccumulator.wgsl` in `truesum-gpu`.
//!
//! A plane has a signed word for each output. An output's sum is its word in each plane times that plane's power
//! of two, and those powers are eight bits apart. A term adds digits below 2^32 to a few planes, which its
//! exponent picks, so nothing carries for a long time. A plane exists only once something is added to it: ordinary
//! data makes a few, and an outlier costs one or two more.

use std::ops::Range;

use crate::error::no_room;
use crate::{Result, refuse};

/// Planes are known by their slots, which saved states hold too.
pub const COUNT: usize = 0;
pub const GREATEST_KEY: usize = 4;
pub const SLOTS: usize = 848;

/// The slots of one sum.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sum {
    /// The counts of NaNs, of positive and of negative infinities.
    pub specials: Range<usize>,
    pub digits: Range<usize>,
    /// The digit of 2^0.
    pub units: usize,
}

/// Of single numbers, from 2^-1088 up, with room for 2^53 of the greatest f64.
pub const LINEAR: Sum = Sum { specials: 1..4, digits: 8..296, units: 144 };
/// Of products of two, from 2^-2176 up.
pub const QUADRATIC: Sum = Sum { specials: 5..8, digits: 296..SLOTS, units: 568 };

/// The slots from one digit to the next.
pub const DIGIT: usize = 4;
/// A word holds twice this many digits.
pub const MOST_ADDS: usize = 1 << 30;

impl Sum {
    pub fn exponent_of(&self, slot: usize) -> i32 {
        8 * (slot as i32 - self.units as i32)
    }
}

/// The planes of consecutive slots. Each is empty, or has a word for each output.
#[derive(Clone, Default)]
struct Window {
    first: usize,
    planes: Vec<Vec<i64>>,
}

#[derive(Clone)]
pub struct Superaccumulator {
    outputs: usize,
    /// For the slots before the digits, and for each sum's digits.
    windows: [Window; 3],
    /// No word holds more digits than this.
    adds: usize,
    /// How many more planes it may make.
    allowance: usize,
}

#[inline(always)]
fn window_of(slot: usize) -> usize {
    usize::from(slot >= LINEAR.digits.start) + usize::from(slot >= QUADRATIC.digits.start)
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

#[inline(always)]
pub fn prefetch(_at: *const u8) {
    // SAFETY: a prefetch never faults, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(_at.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _at, options(nostack, readonly, preserves_flags));
    }
}

impl Superaccumulator {
    pub fn new(outputs: usize) -> Self {
        Superaccumulator { outputs, windows: Default::default(), adds: 0, allowance: usize::MAX }
    }

    /// One that refuses to grow past so many bytes.
    pub fn within(outputs: usize, bytes: usize) -> Self {
        Superaccumulator { allowance: bytes / 8 / outputs.max(1), ..Self::new(outputs) }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub fn bytes(&self) -> usize {
        8 * self.outputs * self.among(0..SLOTS).count()
    }

    /// The planes that exist among some slots, the least first.
    pub fn among(&self, slots: Range<usize>) -> impl Iterator<Item = (usize, &[i64])> {
        let all = self
            .windows
            .iter()
            .flat_map(|window| (window.first..).zip(window.planes.iter().map(Vec::as_slice)));
        all.filter(move |(slot, words)| slots.contains(slot) && !words.is_empty())
    }

    /// A plane, which is empty if it does not exist.
    #[inline]
    pub fn words(&self, slot: usize) -> &[i64] {
        let Window { first, planes } = &self.windows[window_of(slot)];
        planes.get(slot.wrapping_sub(*first)).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn get(&self, slot: usize, output: usize) -> i64 {
        self.words(slot).get(output).copied().unwrap_or(0)
    }

    /// A slot's place in its window, which grows to reach it.
    fn place_of(&mut self, slot: usize) -> &mut Vec<i64> {
        debug_assert!(slot < SLOTS);
        let Window { first, planes } = &mut self.windows[window_of(slot)];
        if planes.is_empty() {
            *first = slot;
        } else if slot < *first {
            planes.splice(..0, vec![Vec::new(); std::mem::replace(first, slot) - slot]);
        }
        if planes.len() <= slot - *first {
            planes.resize(slot + 1 - *first, Vec::new());
        }
        &mut planes[slot - *first]
    }

    /// A plane, which is made if it does not exist.
    pub fn plane(&mut self, slot: usize) -> Result<&mut [i64]> {
        if self.words(slot).is_empty() {
            let full = || no_room::<i64>(self.outputs);
            self.allowance = self.allowance.checked_sub(1).ok_or_else(full)?;
            *self.place_of(slot) = bytemuck::try_zeroed_vec(self.outputs).map_err(|()| full())?;
            #[cfg(target_os = "linux")]
            ask_for_huge_pages(self.place_of(slot));
        }
        Ok(self.place_of(slot))
    }

    /// Adds each amount to its output, in the plane that is its place above the slot `base` of some sum's digits.
    pub(crate) fn add_each(
        &mut self,
        base: usize,
        places: &[u64],
        outputs: &[u64],
        amounts: &[i64],
    ) -> Result<()> {
        /// In planes that outgrow the cache, each word is asked for so many elements before it is needed.
        const AHEAD: usize = 24;
        let (mut next, len) = (0, amounts.len());
        let (places, outputs, fetched) =
            (&places[..len], &outputs[..len], if self.outputs > 1 << 15 { len } else { 0 });
        loop {
            let Window { first, planes } = &mut self.windows[window_of(base)];
            let (planes, shift) = (&mut planes[..], base.wrapping_sub(*first));
            let index = |at: usize| shift.wrapping_add(places[at] as usize);
            let mut add = |at: usize| {
                if at + AHEAD < fetched
                    && let Some(words) = planes.get(index(at + AHEAD))
                {
                    prefetch(words.as_ptr().wrapping_add(outputs[at + AHEAD] as usize).cast());
                }
                planes.get_mut(index(at))?.get_mut(outputs[at] as usize).map(|word| *word += amounts[at])
            };
            let Some(stopped) = (next..len).find(|&at| add(at).is_none()) else { return Ok(()) };
            self.plane(base + places[stopped] as usize)?[outputs[stopped] as usize] += amounts[stopped];
            next = stopped + 1;
        }
    }

    /// Must come before so many more digits, at most [`MOST_ADDS`], are added to any word.
    pub fn prepare(&mut self, adds: usize) -> Result<()> {
        debug_assert!(adds <= MOST_ADDS);
        if self.adds + adds >= 2 * MOST_ADDS {
            *self = self.carried()?;
        }
        self.adds += adds;
        Ok(())
    }

    fn planes_mut(&mut self) -> impl Iterator<Item = &mut Vec<i64>> {
        self.windows.iter_mut().flat_map(|window| &mut window.planes).filter(|words| !words.is_empty())
    }

    /// Adds outputs that have seen nothing, or drops the last ones.
    pub fn resize(&mut self, outputs: usize) -> Result<()> {
        if outputs != self.outputs {
            for words in self.planes_mut() {
                words
                    .try_reserve(outputs.saturating_sub(words.len()))
                    .map_err(|_| no_room::<i64>(outputs))?;
            }
            self.planes_mut().for_each(|words| words.resize(outputs, 0));
            self.outputs = outputs;
        }
        Ok(())
    }

    /// Adds another, whose output `k` is this one's `place(k)`. After an error nothing has been added.
    pub fn merge_at(&mut self, other: &Self, place: impl Fn(usize) -> usize) -> Result<()> {
        if other.adds > MOST_ADDS {
            return self.merge_at(&other.carried()?, place);
        }
        self.prepare(other.adds)?;
        other.among(0..SLOTS).try_for_each(|(slot, _)| self.plane(slot).map(drop))?;
        for (slot, theirs) in other.among(0..SLOTS) {
            let (ours, theirs) = (&mut self.place_of(slot)[..], theirs.iter().enumerate());
            match slot {
                GREATEST_KEY => theirs
                    .for_each(|(at, &key)| ours[place(at)] = (key as u64).max(ours[place(at)] as u64) as i64),
                // An untouched page of a rare plane stays untouched.
                _ => theirs.filter(|(_, word)| **word != 0).for_each(|(at, word)| ours[place(at)] += word),
            }
        }
        Ok(())
    }

    /// Adds another of the same outputs, and takes over the planes that it alone has.
    pub fn absorb(&mut self, mut other: Self) -> Result<()> {
        debug_assert_eq!(self.outputs, other.outputs);
        if other.adds > MOST_ADDS {
            other = other.carried()?;
        }
        self.prepare(std::mem::take(&mut other.adds))?;
        for (slot, theirs) in
            other.windows.iter_mut().flat_map(|window| (window.first..).zip(&mut window.planes))
        {
            if self.words(slot).is_empty() {
                std::mem::swap(self.place_of(slot), theirs);
            }
        }
        self.merge_at(&other, |output| output)
    }

    /// The one form that these values have: digits from -2^31 to 2^31 - 1, at every fourth slot, and no plane of
    /// zeros.
    pub fn carried(&self) -> Result<Self> {
        let mut carried = Superaccumulator { adds: 1, ..Self::new(self.outputs) };
        for (slot, words) in
            self.among(0..LINEAR.digits.start).filter(|(_, words)| words.iter().any(|&word| word != 0))
        {
            carried.plane(slot)?.copy_from_slice(words);
        }
        let (mut carries, mut is_carrying) = (Vec::new(), false);
        for slot in (LINEAR.digits.start..SLOTS).step_by(DIGIT) {
            for (above, words) in (0..DIGIT)
                .map(|above| (above, self.words(slot + above)))
                .filter(|(_, words)| !words.is_empty())
            {
                carries.resize(self.outputs, 0i128);
                carries
                    .iter_mut()
                    .zip(words)
                    .for_each(|(carry, &word)| *carry += i128::from(word) << (8 * above));
                is_carrying = true;
            }
            if is_carrying && carries.iter().any(|&carry| carry as i32 != 0) {
                let digits = carried.plane(slot)?.iter_mut();
                digits.zip(&carries).for_each(|(digit, &carry)| *digit = (carry as i32).into());
            }
            if is_carrying {
                carries.iter_mut().for_each(|carry| *carry = (*carry + (1 << 31)) >> 32);
                is_carrying = carries.iter().any(|&carry| carry != 0);
            }
            if is_carrying && [LINEAR.digits.end, SLOTS].contains(&(slot + DIGIT)) {
                refuse!(Invalid, "a state holds more than any elements could have made");
            }
        }
        Ok(carried)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(words: &[(usize, i64)]) -> Superaccumulator {
        let mut made = Superaccumulator::new(1);
        words.iter().for_each(|&(above, word)| made.plane(LINEAR.units + above).unwrap()[0] += word);
        made
    }

    fn canonical(sums: &Superaccumulator) -> Vec<(usize, i64)> {
        sums.carried().unwrap().among(0..SLOTS).map(|(slot, words)| (slot - LINEAR.units, words[0])).collect()
    }

    #[test]
    fn a_value_has_one_carried_form() {
        for words in [&[(0, 1 << 31)][..], &[(3, 128)], &[(9, 1), (1, 1 << 23), (2, -1 << 56)]] {
            assert_eq!(canonical(&of(words)), [(0, -1 << 31), (4, 1)]);
        }
        assert_eq!(canonical(&of(&[(1, 1), (0, -256)])), []);
    }

    #[test]
    fn planes_past_the_allowance_are_refused() {
        let mut sums = Superaccumulator::within(10, 160);
        assert!([20, 400, 20, 19].map(|slot| sums.plane(slot).is_ok()) == [true, true, true, false]);
    }
}
