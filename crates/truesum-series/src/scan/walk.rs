//! One thread's walk over its tasks.

use std::collections::HashMap;
use std::ops::Range;

use truesum_exact::Result;
use truesum_plan::Window;
use truesum_simd::Threads;
use truesum_simd::lanes::{LANES, Word};

use super::cut::{Cut, Strip};
use super::mover::Mover;
use super::settle::{Cursor, Settler};
use super::tile::Tile;
use crate::states::{Results, Sweeps};

/// A long window's suffixes are kept for this many steps at a time, so that they stay in cache.
const SUFFIXES: usize = 64;

/// What all the walkers share.
pub struct Course<'a> {
    pub mover: Mover<'a>,
    pub sweeps: &'a dyn Sweeps,
    pub cut: &'a Cut,
    pub threads: &'a Threads,
    pub settler: &'a Settler<'a>,
    /// Each task's states of its whole segment, if they are of any use.
    pub totals: Vec<Vec<Word>>,
}

pub struct Walker<'a> {
    course: &'a Course<'a>,
    task: usize,
    strip: Strip,
    /// For the elements that enter, those that leave, and those that are only gathered.
    tiles: [Tile; 3],
    /// The entries whose results are not yet stored, as the first lane's positions.
    pending: Range<usize>,
    bits: Vec<Word>,
    undecided: Vec<u8>,
    staging: Vec<Word>,
    /// For the lanes that have had an undecided entry.
    cursors: HashMap<usize, Cursor>,
    pub recomputed: usize,
}

impl<'a> Walker<'a> {
    pub fn new(course: &'a Course<'a>) -> Walker<'a> {
        let (strip, (tiles, bits, undecided, staging, cursors)) = (course.cut.task(0).0, Default::default());
        Walker {
            course,
            task: 0,
            strip,
            tiles,
            pending: 0..0,
            bits,
            undecided,
            staging,
            cursors,
            recomputed: 0,
        }
    }

    /// Returns the first lane's positions.
    fn begin(&mut self, task: usize) -> Range<usize> {
        let (strip, first) = self.course.cut.task(task);
        (self.task, self.strip, self.pending) = (task, strip, first..first);
        self.tiles.iter_mut().for_each(Tile::forget);
        self.cursors.clear();
        first..self.course.mover.job.plan.along.len.min(first + self.course.cut.segment)
    }

    /// So many empty states for each octet.
    fn empty_states(&self, count: usize) -> Vec<Word> {
        let mut states = vec![Word::default(); count * self.strip.octets() * self.course.sweeps.words()];
        self.course.sweeps.clear(&mut states);
        states
    }

    pub fn total(&mut self, task: usize) -> Result<Vec<Word>> {
        let (Range { start, end }, mut states) = (self.begin(task), self.empty_states(1));
        for first in (start..end).step_by(self.course.cut.steps) {
            self.add(&mut states, first as isize..end.min(first + self.course.cut.steps) as isize)?;
        }
        Ok(states)
    }

    pub fn walk(&mut self, task: usize) -> Result<()> {
        let entries = self.begin(task);
        match self.course.mover.job.plan.window {
            None => self.scan(entries),
            Some(window) if window.width() <= SUFFIXES => self.slide_short(entries, window),
            Some(window) => self.slide(entries, window),
        }
    }

    /// Adds the elements at some positions, the last first.
    fn add(&mut self, states: &mut [Word], mut positions: Range<isize>) -> Result<()> {
        let Course { mover, sweeps, cut, threads, .. } = self.course;
        while !positions.is_empty() {
            threads.check_interrupt()?;
            let some = positions.start.max(positions.end - cut.steps as isize)..positions.end;
            self.tiles[2].cover(mover, &self.strip, some.clone(), 0);
            for (octet, state) in states.chunks_mut(sweeps.words()).enumerate() {
                sweeps.gather(state, self.tiles[2].run(&self.strip, some.clone(), octet));
            }
            positions.end = some.start;
        }
        Ok(())
    }

    /// The same in any order, with whole segments taken from their totals.
    fn gather(&mut self, states: &mut [Word], positions: Range<isize>) -> Result<()> {
        let (Course { mover, sweeps, cut, totals, .. }, segment) =
            (self.course, self.course.cut.segment as isize);
        let start = positions.start.max(-(((LANES - 1) * self.strip.shift) as isize));
        let end = positions.end.min(mover.job.plan.along.len as isize);
        let whole = -(-start).div_euclid(segment)..end.div_euclid(segment);
        if totals.is_empty() || whole.is_empty() {
            return self.add(states, start..end);
        }
        let totals = &totals[self.task / cut.parts * cut.parts..][..cut.parts];
        for first in whole.clone() {
            let mut shifted = self.empty_states(usize::from(self.strip.shift > 0));
            for (lane, own) in (0..LANES).filter_map(|lane| Some((lane, lane.checked_add_signed(first)?))) {
                let words = shifted.iter_mut().zip(totals.get(own / LANES).into_iter().flatten());
                words.for_each(|(to, from)| to.0[lane] = from.0[own % LANES]);
            }
            let others = if self.strip.shift > 0 { &shifted } else { &totals[first as usize] };
            states
                .chunks_mut(sweeps.words())
                .zip(others.chunks(sweeps.words()))
                .for_each(|(state, other)| sweeps.join(state, other));
        }
        self.add(states, start..whole.start * segment)?;
        self.add(states, whole.end * segment..end)
    }

    fn scan(&mut self, entries: Range<usize>) -> Result<()> {
        let (Course { mover, sweeps, cut, .. }, mut states) = (self.course, self.empty_states(1));
        if !self.course.totals.is_empty() {
            self.gather(&mut states, isize::MIN..entries.start as isize)?;
        }
        for first in entries.clone().step_by(cut.steps) {
            let some = first as isize..entries.end.min(first + cut.steps) as isize;
            self.tiles[0].cover(mover, &self.strip, some.clone(), 0);
            self.extend_pending(some.len());
            for (octet, state) in states.chunks_mut(sweeps.words()).enumerate() {
                let results =
                    Results { bits: &mut self.bits[octet..], undecided: &mut self.undecided[octet..] };
                sweeps.scan(state, self.tiles[0].run(&self.strip, some.clone(), octet), results);
            }
            self.flush(&mut states)?;
        }
        Ok(())
    }

    /// A tile has some whole blocks, and the elements that enter after them.
    fn slide_short(&mut self, entries: Range<usize>, window: Window) -> Result<()> {
        let (Course { mover, sweeps, cut, .. }, width) = (self.course, window.width());
        let (steps, mut suffixes) =
            ((2 * cut.steps).next_multiple_of(width), vec![Word::default(); width * sweeps.words()]);
        for block in entries.clone().step_by(steps) {
            let (len, first) = (steps.min(entries.end - block), block as isize - window.behind as isize);
            let elements = first..first + (len.next_multiple_of(width) + width) as isize;
            self.tiles[0].cover(mover, &self.strip, elements.clone(), 0);
            self.extend_pending(len.next_multiple_of(width));
            self.pending.end = block + len;
            for octet in 0..self.strip.octets() {
                let results =
                    Results { bits: &mut self.bits[octet..], undecided: &mut self.undecided[octet..] };
                sweeps.slide_blocks(
                    width,
                    self.tiles[0].run(&self.strip, elements.clone(), octet),
                    &mut suffixes,
                    results,
                );
            }
            self.flush(&mut [])?;
        }
        Ok(())
    }

    /// A block's leaving elements go in chunks. A pass from its end keeps the state after each chunk, and from that the chunk's own
    /// suffixes are found when they are needed. So memory grows with the root of the window.
    fn slide(&mut self, entries: Range<usize>, window: Window) -> Result<()> {
        let (Course { mover, sweeps, cut, .. }, width) = (self.course, window.width());
        let longest = width.min(entries.len());
        let (chunk, words) = (longest.min(SUFFIXES.max(longest.isqrt())), sweeps.words());
        let (steps, stride) = ((cut.steps / chunk).max(1) * chunk, self.strip.octets() * words);
        let (mut middles, mut entered) = (self.empty_states(longest.div_ceil(chunk)), self.empty_states(1));
        let mut suffixes = vec![Word::default(); chunk * words];
        for block in entries.clone().step_by(width) {
            let (len, first) = (width.min(entries.end - block), block as isize - window.behind as isize);
            let leaving = |index: usize| {
                first + (index * chunk) as isize..first + len.min((index + 1) * chunk) as isize
            };
            let chunks = len.div_ceil(chunk);
            let last = &mut middles[(chunks - 1) * stride..][..stride];
            sweeps.clear(last);
            if len < width {
                self.gather(last, first + len as isize..first + width as isize)?;
            }
            for index in (1..chunks).rev() {
                middles.copy_within(index * stride..(index + 1) * stride, (index - 1) * stride);
                self.add(&mut middles[(index - 1) * stride..][..stride], leaving(index))?;
            }
            for (index, leaving) in (0..chunks).map(|index| (index, leaving(index))) {
                if self.pending.len() + leaving.len() > steps {
                    self.flush(&mut [])?;
                }
                let entering = leaving.start + width as isize..leaving.end + width as isize;
                let further = steps.min(entries.end - self.pending.end);
                self.tiles[0].cover(mover, &self.strip, entering.clone(), further);
                self.tiles[1].cover(mover, &self.strip, leaving.clone(), further);
                let place = self.extend_pending(leaving.len());
                for (octet, entered) in entered.chunks_mut(words).enumerate() {
                    let runs = [
                        self.tiles[1].run(&self.strip, leaving.clone(), octet),
                        self.tiles[0].run(&self.strip, entering.clone(), octet),
                    ];
                    let results = Results {
                        bits: &mut self.bits[place + octet..],
                        undecided: &mut self.undecided[place + octet..],
                    };
                    sweeps.slide(
                        (&middles[index * stride + octet * words..], entered, index == 0),
                        runs,
                        &mut suffixes,
                        results,
                    );
                }
            }
        }
        self.flush(&mut [])
    }

    /// Makes room for so many more entries, and returns where theirs starts.
    fn extend_pending(&mut self, steps: usize) -> usize {
        let (place, len) =
            (self.pending.len() * self.strip.octets(), (self.pending.len() + steps) * self.strip.octets());
        if self.bits.len() < len {
            self.bits.resize(len, Word::default());
            self.undecided.resize(len, 0);
        }
        self.undecided[place..len].fill(0);
        self.pending.end += steps;
        place
    }

    /// Settles the pending entries that are undecided, and stores them all. A scan's states then go on from the exact sums.
    fn flush(&mut self, states: &mut [Word]) -> Result<()> {
        let (Course { mover, sweeps, settler, threads, .. }, octets) = (self.course, self.strip.octets());
        threads.check_interrupt()?;
        let (first, steps) = (self.pending.start, self.pending.len());
        let undecided = &self.undecided[..steps * octets];
        let has_undecided = undecided.iter().fold(0, |any, lanes| any | lanes) != 0;
        for lane in 0..if has_undecided { self.strip.lanes() } else { 0 } {
            let ((at, position), octet) = (self.strip.lane(lane, first as isize), lane / LANES);
            let is_undecided = |step: usize| undecided[step * octets + octet] >> (lane % LANES) & 1 != 0;
            let (len, position) = (mover.within(position, steps).end, position as usize);
            let Some(step) = (0..len).find(|&step| is_undecided(step)) else { continue };
            let len = if states.is_empty() {
                (0..len).rfind(|&step| is_undecided(step)).unwrap_or(step) + 1
            } else {
                len
            };
            let cursor = self.cursors.entry(lane).or_insert_with(Cursor::new);
            let wanted = |entry: usize| is_undecided(entry - position);
            for (entry, bits) in settler.settle(cursor, at, position + step..position + len, &wanted)? {
                self.bits[(entry - position) * octets + octet].0[lane % LANES] = f64::from_bits(bits);
                self.recomputed += 1;
            }
            if let Some(state) = states.chunks_mut(sweeps.words()).nth(octet)
                && let Some(sum) = settler.estimate_of(cursor)?
            {
                sweeps.restart(state, lane % LANES, sum);
            }
        }
        mover.store(&self.strip, (first, steps), &self.bits, &mut self.staging);
        self.pending.start = self.pending.end;
        Ok(())
    }
}
