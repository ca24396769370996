//! Brings a strip's elements into lanes, and its results back out. A tile has a word for each octet at each step.

use std::ops::Range;

use truesum_cpu::convert::{Conversion, convert};
use truesum_exact::DType;
use truesum_plan::copy::{Side, rectangle};
use truesum_plan::{Memory, OUT, ScanJob, VALUES};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use super::cut::Strip;
use super::transpose::{into_lanes, out_of_lanes};
use crate::states::Run;

/// What moving elements needs to know.
#[derive(Clone, Copy)]
pub struct Mover<'a> {
    pub job: &'a ScanJob<'a>,
    pub level: Level,
    /// The type of 64 bits that elements become.
    pub lane: DType,
    pub out: Memory<'a>,
}

impl Mover<'_> {
    /// Of so many steps from a position, those that are within the series.
    pub fn within(&self, position: isize, steps: usize) -> Range<usize> {
        let step_of = |end: isize| (end - position).clamp(0, steps as isize) as usize;
        step_of(0)..step_of(self.job.plan.along.len as isize)
    }

    /// Copies `steps` rows of elements into rows of `width` lanes, of which any spare ones become zero.
    ///
    /// # Safety
    /// The elements must be the job's, and `to` must have room.
    unsafe fn widen(
        &self,
        from: isize,
        [steps, lanes]: [Side; 2],
        width: usize,
        raw: &mut Vec<Word>,
        to: *mut u8,
    ) {
        let (values, len) = (self.job.values, steps.len * width);
        let size = values.dtype.size();
        let packed = if values.dtype == self.lane { to } else { reserve(raw, len * size) };
        let sides = [Side { to: (width * size) as isize, ..steps }, Side { to: size as isize, ..lanes }];
        // SAFETY: the caller's promise, and the room just made.
        unsafe {
            if lanes.len < width {
                packed.write_bytes(0, len * size);
            }
            vectorized!(
                self.level,
                rectangle(size, values.swapped, values.memory.host(from), packed, sides[0], sides[1])
            );
            if packed != to {
                convert(self.level, Conversion::Value, (values.dtype, self.lane), packed, to, len);
            }
        }
    }

    /// The reverse, for results. It overwrites the lanes.
    ///
    /// # Safety
    /// The entries must be this task's own.
    unsafe fn narrow(&self, bits: &mut [u64], [steps, lanes]: [Side; 2], width: usize, to: isize) {
        let size = self.job.rule.output.size() as isize;
        let (from, to) = (bits[..steps.len * width].as_ptr().cast::<u8>(), self.out.host(to));
        // SAFETY: the caller's promise. A result is the first bytes of its lane.
        vectorized!(self.level, unsafe {
            match size {
                4 if lanes.to == size => (0..steps.len).for_each(|step| {
                    let (row, to) = (
                        &bits[step * width..][..lanes.len],
                        to.offset(step as isize * steps.to).cast::<u32>(),
                    );
                    row.iter()
                        .enumerate()
                        .for_each(|(lane, &bits)| to.add(lane).write_unaligned(bits as u32));
                }),
                _ => rectangle(
                    size as usize,
                    false,
                    from,
                    to,
                    Side { from: 8 * width as isize, ..steps },
                    Side { from: 8, ..lanes },
                ),
            }
        })
    }

    /// Stores the results of so many steps from the first lane's `position`.
    pub fn store(
        &self,
        strip: &Strip,
        (position, steps): (usize, usize),
        bits: &mut [Word],
        rows: &mut Vec<Word>,
    ) {
        let (along, size) = (self.job.plan.along.step[OUT], self.job.rule.output.size());
        let side = |len, to| Side { len, from: 0, to };
        if !strip.is_transposed {
            let sides = [side(steps, along), side(strip.lanes.len, strip.lanes.step[OUT])];
            // SAFETY: these are the strip's entries.
            return unsafe {
                self.narrow(
                    bytemuck::cast_slice_mut(bits),
                    sides,
                    strip.octets() * LANES,
                    strip.at[OUT] + position as isize * along,
                )
            };
        }
        let places: [_; LANES] = std::array::from_fn(|lane| {
            let (at, position) = strip.lane(lane, position as isize);
            (
                at[OUT] + position * along,
                if lane < strip.lanes.len { self.within(position, steps).end } else { 0 },
            )
        });
        if size >= 4 && along == size as isize && places.iter().all(|place| place.1 == steps) {
            // SAFETY: each lane has this many entries there.
            return unsafe {
                out_of_lanes(self.level, &bits[..steps], places.map(|place| self.out.host(place.0)), size)
            };
        }
        let staged = reserve(rows, steps * size_of::<Word>());
        // SAFETY: the rows have just that room, and each goes to its lane's own entries.
        unsafe {
            out_of_lanes(
                self.level,
                &bits[..steps],
                std::array::from_fn(|lane| staged.add(8 * steps * lane)),
                8,
            );
            for (row, (to, len)) in bytemuck::cast_slice_mut(rows).chunks_mut(steps).zip(places) {
                self.narrow(row, [Side::ONCE, side(len, along)], len, to);
            }
        }
    }
}

/// Some positions of a strip. They may reach beyond the series.
#[derive(Default)]
pub struct Tile {
    positions: Range<isize>,
    words: Vec<Word>,
    present: Vec<u8>,
    raw: Vec<Word>,
    rows: Vec<Word>,
}

impl Tile {
    pub fn forget(&mut self) {
        self.positions = 0..0;
    }

    /// Makes sure that it has these positions. If it has to load them, it loads up to `further` in all.
    pub fn cover(&mut self, mover: &Mover<'_>, strip: &Strip, positions: Range<isize>, further: usize) {
        if positions.start < self.positions.start || positions.end > self.positions.end {
            let (first, steps) = (positions.start, positions.len().max(further));
            self.positions = first..first + steps as isize;
            reserve(&mut self.words, steps * strip.octets() * size_of::<Word>());
            self.present.clear();
            self.present.resize(steps, u8::MAX);
            if strip.is_transposed {
                self.load_rows(mover, strip, first, steps)
            } else {
                self.load_columns(mover, strip, first, steps)
            }
        }
    }

    pub fn run(&self, strip: &Strip, positions: Range<isize>, octet: usize) -> Run<'_> {
        let (step, stride) = ((positions.start - self.positions.start) as usize, strip.octets());
        Run {
            words: &self.words[step * stride + octet..],
            stride,
            present: &self.present[step..][..positions.len()],
        }
    }

    fn leave_out(&mut self, within: &Range<usize>, lanes: u8) {
        let (before, after) = self.present.split_at_mut(within.end);
        before[..within.start].iter_mut().chain(after).for_each(|present| *present &= !lanes);
    }

    fn load_columns(&mut self, mover: &Mover<'_>, strip: &Strip, first: isize, steps: usize) {
        let (along, within) = (mover.job.plan.along.step[VALUES], mover.within(first, steps));
        let sides = [(within.len(), along), (strip.lanes.len, strip.lanes.step[VALUES])]
            .map(|(len, from)| Side { len, from, to: 0 });
        let (from, to) = (
            strip.at[VALUES] + (first + within.start as isize) * along,
            &mut self.words[within.start * strip.octets()..],
        );
        // SAFETY: these positions are within the strip's series, and `cover` made room for them.
        unsafe { mover.widen(from, sides, strip.octets() * LANES, &mut self.raw, to.as_mut_ptr().cast()) };
        self.leave_out(&within, u8::MAX);
    }

    fn load_rows(&mut self, mover: &Mover<'_>, strip: &Strip, first: isize, steps: usize) {
        let (values, along) = (mover.job.values, mover.job.plan.along.step[VALUES]);
        // Spare lanes repeat the last.
        let places: [_; LANES] = std::array::from_fn(|lane| {
            let (at, position) = strip.lane(lane.min(strip.lanes.len - 1), first);
            (at[VALUES] + position * along, mover.within(position, steps))
        });
        let is_plain = (values.dtype == mover.lane || values.dtype == DType::F32) && !values.swapped;
        if is_plain
            && along == values.dtype.size() as isize
            && places.iter().all(|place| place.1.len() == steps)
        {
            let rows = places.map(|place| values.memory.host(place.0).cast_const());
            // SAFETY: each lane has this many elements there.
            return unsafe { into_lanes(mover.level, rows, values.dtype.size(), &mut self.words[..steps]) };
        }
        let staged = reserve(&mut self.rows, steps * size_of::<Word>());
        // SAFETY: only positions within the series are read, and the rows have just this room.
        unsafe {
            for (lane, (from, within)) in places.into_iter().enumerate() {
                let sides = [Side::ONCE, Side { len: within.len(), from: along, to: 0 }];
                let (from, to) =
                    (from + within.start as isize * along, staged.add(8 * (steps * lane + within.start)));
                mover.widen(from, sides, within.len(), &mut self.raw, to);
                self.leave_out(&within, 1 << lane);
            }
            into_lanes(
                mover.level,
                std::array::from_fn(|lane| staged.add(8 * steps * lane).cast_const()),
                8,
                &mut self.words[..steps],
            );
        }
    }
}
