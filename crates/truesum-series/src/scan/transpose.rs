//! Turns eight rows into lanes, and back. Rows with no gaps go through registers, eight elements at a time.

use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

/// Sixteen streams are more than a processor follows well by itself.
const PREFETCHED_BYTES: usize = 512;

/// Rows of elements of four or eight bytes. Each has a word's lane at every `stride`th word.
#[derive(Clone, Copy)]
pub struct Rows {
    pub starts: [*mut u8; LANES],
    pub len: usize,
    pub size: usize,
    /// The bytes from one element to the next.
    pub along: isize,
    pub stride: usize,
}

impl Rows {
    /// Scratch rows of eight-byte elements, one after another.
    pub fn staged(buffer: &mut Vec<Word>, len: usize, stride: usize) -> Rows {
        let first = reserve(buffer, len * size_of::<Word>());
        Rows {
            starts: std::array::from_fn(|lane| first.wrapping_add(8 * len * lane)),
            len,
            size: 8,
            along: 8,
            stride,
        }
    }

    /// The steps that go through registers.
    #[inline(always)]
    fn whole_blocks(&self) -> usize {
        if self.along == self.size as isize { self.len / LANES * LANES } else { 0 }
    }

    #[inline(always)]
    fn element<T>(&self, lane: usize, step: usize) -> *mut T {
        self.starts[lane].wrapping_offset(step as isize * self.along).cast()
    }

    /// Elements of four bytes are f32, and become f64.
    ///
    /// # Safety
    /// The rows must be readable.
    pub unsafe fn read(self, level: Level, words: &mut [Word]) {
        // SAFETY: the caller's promise.
        vectorized!(level, simd => unsafe { if self.size == 4 { self.read_as::<_, f32>(simd, words) } else { self.read_as::<_, f64>(simd, words) } })
    }

    /// # Safety
    /// As [`read`](Self::read).
    #[inline(always)]
    unsafe fn read_as<S: Simd, T: Stored<S, f64x8<S>>>(self, simd: S, words: &mut [Word]) {
        for first in (0..self.whole_blocks()).step_by(LANES) {
            let mut block = [splat(simd, 0.0); LANES];
            for (lane, row) in block.iter_mut().enumerate() {
                prefetch(self.element::<u8>(lane, first).wrapping_add(PREFETCHED_BYTES));
                // SAFETY: the caller's promise.
                *row = T::widen(simd, unsafe { self.element::<[T; LANES]>(lane, first).read_unaligned() });
            }
            for (step, lanes) in transposed(block).into_iter().enumerate() {
                words[(first + step) * self.stride] = Word(lanes.to_array());
            }
        }
        for step in self.whole_blocks()..self.len {
            let mut elements = [T::zeroed(); LANES];
            for (lane, element) in elements.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                *element = unsafe { self.element::<T>(lane, step).read_unaligned() };
            }
            words[step * self.stride] = Word(T::widen(simd, elements).to_array());
        }
    }

    /// Stores the first bytes of each lane.
    ///
    /// # Safety
    /// The rows must be the caller's to write.
    pub unsafe fn write(self, level: Level, words: &[Word]) {
        // SAFETY: the caller's promise.
        vectorized!(level, simd => unsafe { if self.size == 4 { self.write_as::<_, u32>(simd, words) } else { self.write_as::<_, u64>(simd, words) } })
    }

    /// # Safety
    /// As [`write`](Self::write).
    #[inline(always)]
    unsafe fn write_as<S: Simd, T: Copy>(self, simd: S, words: &[Word]) {
        for first in (0..self.whole_blocks()).step_by(LANES) {
            let mut block = [splat(simd, 0.0); LANES];
            for (step, lanes) in block.iter_mut().enumerate() {
                *lanes = words[(first + step) * self.stride].load(simd);
            }
            for (lane, row) in transposed(block).into_iter().enumerate() {
                prefetch(self.element::<u8>(lane, first).wrapping_add(PREFETCHED_BYTES));
                let halves: u32x16<S> = row.bitcast();
                // SAFETY: the caller's promise.
                unsafe {
                    match size_of::<T>() {
                        4 => self
                            .element::<u32x8<S>>(lane, first)
                            .write_unaligned(halves.unzip_low(halves).split().0),
                        _ => self.element::<f64x8<S>>(lane, first).write_unaligned(row),
                    }
                }
            }
        }
        for step in self.whole_blocks()..self.len {
            for (lane, bits) in words[step * self.stride].0.iter().enumerate() {
                // SAFETY: the caller's promise. A lane has room for a `T`.
                unsafe {
                    self.element::<T>(lane, step).write_unaligned(std::ptr::from_ref(bits).cast::<T>().read())
                };
            }
        }
    }
}

/// Three perfect shuffles.
#[inline(always)]
fn transposed<S: Simd>(rows: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
    #[inline(always)]
    fn shuffled<S: Simd>([a, b, c, d, e, f, g, h]: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
        [
            a.zip_low(e),
            a.zip_high(e),
            b.zip_low(f),
            b.zip_high(f),
            c.zip_low(g),
            c.zip_high(g),
            d.zip_low(h),
            d.zip_high(h),
        ]
    }
    shuffled(shuffled(shuffled(rows)))
}
