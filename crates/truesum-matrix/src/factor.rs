//! Some lines of a factor, and reading them as floats.

use std::ops::Range;

use truesum_cpu::convert::{Conversion, convert};
use truesum_exact::Element;
use truesum_plan::copy::{self, Side};
use truesum_plan::{Dim, Operand};
use truesum_simd::Level;
use truesum_simd::lanes::*;

/// All its elements are readable.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    operand: Operand<'a>,
    at: isize,
    pub lines: usize,
    pub depth: usize,
    line_step: isize,
    depth_step: isize,
    /// Whether it is read a line at a time, and not across the lines.
    pub is_along_depth: bool,
    /// What to subtract from each line, unless it is empty.
    pub pivots: &'a [f64],
}

#[derive(Default)]
pub struct Scratch {
    gathered: Vec<Word>,
    converted: Vec<Word>,
}

/// Runs of adjacent elements: lines, or else the lines' elements at one depth.
#[derive(Clone, Copy)]
pub struct Runs<'a, T> {
    first: *const T,
    pitch: isize,
    pub count: usize,
    pub len: usize,
    memory: std::marker::PhantomData<&'a T>,
}

/// The ranges of at most `step` that make up `0..len`.
pub fn chunks(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

impl<'a> Factor<'a> {
    /// # Safety
    /// The operand must have an element at `at`, and at every step of these axes' `slot` from there.
    pub unsafe fn new(
        operand: Operand<'a>,
        slot: usize,
        at: isize,
        [lines, depth]: [Dim; 2],
        is_along_depth: bool,
    ) -> Self {
        let (line_step, depth_step) = (lines.step[slot], depth.step[slot]);
        Factor {
            operand,
            at,
            lines: lines.len,
            depth: depth.len,
            line_step,
            depth_step,
            is_along_depth,
            pivots: &[],
        }
    }

    #[inline]
    pub fn some_lines(&self, lines: Range<usize>) -> Self {
        assert!(lines.start <= lines.end && lines.end <= self.lines);
        let at = self.at + lines.start as isize * self.line_step;
        Factor { at, lines: lines.len(), pivots: self.pivots.get(lines).unwrap_or_default(), ..*self }
    }

    #[inline]
    pub fn some_depth(&self, depth: Range<usize>) -> Self {
        assert!(depth.start <= depth.end && depth.end <= self.depth);
        Factor { at: self.at + depth.start as isize * self.depth_step, depth: depth.len(), ..*self }
    }

    pub fn fits_f32(&self) -> bool {
        self.operand.dtype.fits_f32()
    }

    /// Its elements as f32 or f64: in place if they are that already, and else in scratch memory.
    pub fn runs<'s, T: Element>(&'s self, level: Level, scratch: &'s mut Scratch) -> Runs<'s, T> {
        let (Operand { memory, dtype, swapped }, size) = (self.operand, self.operand.dtype.size());
        let (lines, depth) = ((self.lines, self.line_step), (self.depth, self.depth_step));
        let ((count, mut pitch), (len, step)) =
            if self.is_along_depth { (lines, depth) } else { (depth, lines) };
        let mut first = memory.host(self.at).cast_const();
        if swapped || (step != size as isize && len > 1) {
            let (to, outer) = (reserve(&mut scratch.gathered, count * len * size), (len * size) as isize);
            let sides =
                (Side { len: count, from: pitch, to: outer }, Side { len, from: step, to: size as isize });
            // SAFETY: these are its elements, and there is room for them.
            unsafe { copy::rectangle(size, swapped, first, to, sides.0, sides.1) };
            (first, pitch) = (to, outer);
        }
        if dtype != T::DTYPE {
            let to = reserve(&mut scratch.converted, count * len * size_of::<T>());
            for run in 0..count {
                // SAFETY: as above.
                unsafe {
                    let (from, to) = (first.offset(run as isize * pitch), to.add(run * len * size_of::<T>()));
                    convert(level, Conversion::Value, (dtype, T::DTYPE), from, to, len);
                }
            }
            (first, pitch) = (to, (len * size_of::<T>()) as isize);
        }
        Runs { first: first.cast(), pitch, count, len, memory: std::marker::PhantomData }
    }
}

impl<T: bytemuck::Pod> Runs<'_, T> {
    /// Eight elements of a run.
    ///
    /// # Safety
    /// They must be there.
    #[inline(always)]
    pub unsafe fn octet<S: Simd>(&self, simd: S, run: usize, first: usize) -> f64x8<S>
    where
        T: Stored<S, f64x8<S>>,
    {
        // SAFETY: the caller's promise.
        T::widen(simd, unsafe { self.address(run, first).cast::<[T; LANES]>().read_unaligned() })
    }

    /// The same, with zeros for those that are not there.
    #[inline(always)]
    pub fn padded<S: Simd>(&self, simd: S, run: usize, first: usize) -> f64x8<S>
    where
        T: Stored<S, f64x8<S>>,
    {
        if run >= self.count {
            splat(simd, 0.0)
        } else if first + LANES <= self.len {
            // SAFETY: that was just checked.
            unsafe { self.octet(simd, run, first) }
        } else {
            T::widen(simd, self.tail(run, first))
        }
    }

    /// The elements after a run's whole octets, among zeros. Runs of one length have them in the same lanes.
    #[inline(always)]
    pub fn rest<S: Simd>(&self, simd: S, run: usize) -> f64x8<S>
    where
        T: Stored<S, f64x8<S>>,
    {
        let last = self.padded(simd, run, self.len.saturating_sub(LANES));
        let repeated = self.len.next_multiple_of(LANES) - self.len.max(LANES);
        only(mask64x8::from_bitmask(simd, 0xff << repeated & 0xff), last)
    }

    #[inline(never)]
    fn tail(&self, run: usize, first: usize) -> [T; LANES] {
        std::array::from_fn(|lane| {
            if first + lane < self.len {
                // SAFETY: the one caller has checked the run.
                unsafe { self.address(run, first + lane).read_unaligned() }
            } else {
                T::zeroed()
            }
        })
    }

    #[inline(always)]
    fn address(&self, run: usize, at: usize) -> *const T {
        self.first.wrapping_byte_offset(run as isize * self.pitch).wrapping_add(at)
    }

    /// Any place may be asked for.
    #[inline(always)]
    pub fn prefetch(&self, run: usize, at: usize) {
        prefetch(self.address(run, at).cast());
    }
}
