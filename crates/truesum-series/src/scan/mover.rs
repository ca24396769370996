//! Moves elements into lanes of 64 bits, and results back out.

use std::ops::Range;

use truesum_cpu::convert::{Conversion, convert};
use truesum_exact::DType;
use truesum_plan::copy::Side;
use truesum_plan::{Memory, OUT, ScanJob};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

use super::cut::Strip;
use super::transpose::Rows;
use crate::copy::copy;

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
    pub unsafe fn widen(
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
            copy(size, values.swapped, values.memory.host(from), packed, sides);
            if packed != to {
                convert(self.level, Conversion::Value, (values.dtype, self.lane), packed, to, len);
            }
        }
    }

    /// The reverse, for results.
    ///
    /// # Safety
    /// The entries must be this task's own.
    unsafe fn narrow(&self, bits: &[u64], [steps, lanes]: [Side; 2], width: usize, to: isize) {
        let size = self.job.rule.output.size() as isize;
        let (from, to) = (bits[..steps.len * width].as_ptr().cast::<u8>(), self.out.host(to));
        if (size, lanes.to) != (4, 4) {
            let sides = [Side { from: 8 * width as isize, ..steps }, Side { from: 8, ..lanes }];
            // SAFETY: the caller's promise. A result is the first bytes of its lane.
            return unsafe { copy(size as usize, false, from, to, sides) };
        }
        vectorized!(
            self.level,
            for step in 0..steps.len {
                let to = to.wrapping_offset(step as isize * steps.to).cast::<u32>();
                for (lane, &bits) in bits[step * width..][..lanes.len].iter().enumerate() {
                    // SAFETY: the caller's promise.
                    unsafe { to.add(lane).write_unaligned(bits as u32) };
                }
            }
        )
    }

    /// Stores the results of so many steps from the first lane's `position`.
    pub fn store(
        &self,
        strip: &Strip,
        (position, steps): (usize, usize),
        bits: &[Word],
        staging: &mut Vec<Word>,
    ) {
        let (along, size, stride) =
            (self.job.plan.along.step[OUT], self.job.rule.output.size(), strip.octets());
        let side = |len, to| Side { len, from: 0, to };
        if !strip.is_transposed {
            let (sides, to) = (
                [side(steps, along), side(strip.series.len, strip.series.step[OUT])],
                strip.at[OUT] + position as isize * along,
            );
            // SAFETY: these are the strip's entries.
            return unsafe { self.narrow(bytemuck::cast_slice(bits), sides, stride * LANES, to) };
        }
        for octet in 0..stride {
            let places: [_; LANES] = std::array::from_fn(|lane| {
                let (at, position) = strip.lane(octet * LANES + lane, position as isize);
                (
                    at[OUT] + position * along,
                    if octet * LANES + lane < strip.lanes() { self.within(position, steps).end } else { 0 },
                )
            });
            if size >= 4 && places.iter().all(|place| place.1 == steps) {
                let rows = Rows {
                    starts: places.map(|place| self.out.host(place.0)),
                    len: steps,
                    size,
                    along,
                    stride,
                };
                // SAFETY: each lane has this many entries there.
                unsafe { rows.write(self.level, &bits[octet..]) };
                continue;
            }
            // SAFETY: each staged row goes to its lane's own entries.
            unsafe {
                Rows::staged(staging, steps, stride).write(self.level, &bits[octet..]);
                for (row, (to, len)) in bytemuck::cast_slice(staging).chunks(steps).zip(places) {
                    self.narrow(row, [Side::ONCE, side(len, along)], len, to);
                }
            }
        }
    }
}
