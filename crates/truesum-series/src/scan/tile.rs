//! Some positions of a strip, in lanes. A tile has a word for each octet at each step.

use std::ops::Range;

use truesum_exact::DType;
use truesum_plan::VALUES;
use truesum_plan::copy::Side;
use truesum_simd::lanes::*;

use super::cut::Strip;
use super::mover::Mover;
use super::transpose::Rows;
use crate::states::Run;

/// Its positions may reach beyond the series.
#[derive(Default)]
pub struct Tile {
    positions: Range<isize>,
    words: Vec<Word>,
    present: Vec<u8>,
    raw: Vec<Word>,
    staging: Vec<Word>,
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
                (0..strip.octets()).for_each(|octet| self.load_rows(mover, strip, octet, first, steps))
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
        let sides = [(within.len(), along), (strip.series.len, strip.series.step[VALUES])]
            .map(|(len, from)| Side { len, from, to: 0 });
        let (from, to) = (
            strip.at[VALUES] + (first + within.start as isize) * along,
            &mut self.words[within.start * strip.octets()..],
        );
        // SAFETY: these positions are within the strip's series, and `cover` made room for them.
        unsafe { mover.widen(from, sides, strip.octets() * LANES, &mut self.raw, to.as_mut_ptr().cast()) };
        self.leave_out(&within, u8::MAX);
    }

    fn load_rows(&mut self, mover: &Mover<'_>, strip: &Strip, octet: usize, first: isize, steps: usize) {
        let (values, along, stride) = (mover.job.values, mover.job.plan.along.step[VALUES], strip.octets());
        // Spare lanes repeat the last.
        let places: [_; LANES] = std::array::from_fn(|lane| {
            let (at, position) = strip.lane((octet * LANES + lane).min(strip.lanes() - 1), first);
            (at[VALUES] + position * along, mover.within(position, steps))
        });
        let is_plain = (values.dtype == mover.lane || values.dtype == DType::F32) && !values.swapped;
        if is_plain && places.iter().all(|place| place.1.len() == steps) {
            let rows = Rows {
                starts: places.map(|place| values.memory.host(place.0)),
                len: steps,
                size: values.dtype.size(),
                along,
                stride,
            };
            // SAFETY: each lane has this many elements there.
            return unsafe { rows.read(mover.level, &mut self.words[octet..]) };
        }
        let staged = Rows::staged(&mut self.staging, steps, stride);
        // SAFETY: only positions within the series are read, and each staged row has room for all the steps.
        unsafe {
            for (lane, (from, within)) in places.into_iter().enumerate() {
                let sides = [Side::ONCE, Side { len: within.len(), from: along, to: 0 }];
                let (from, to) =
                    (from + within.start as isize * along, staged.starts[lane].add(8 * within.start));
                mover.widen(from, sides, within.len(), &mut self.raw, to);
                self.leave_out(&within, 1 << lane);
            }
            staged.read(mover.level, &mut self.words[octet..]);
        }
    }
}
