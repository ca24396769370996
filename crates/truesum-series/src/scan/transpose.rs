//! Turns eight rows into lanes, and back, in registers.

use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

/// Sixteen streams are more than a processor follows well by itself.
const PREFETCHED_BYTES: usize = 512;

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

/// Elements of four bytes are f32, and become f64.
///
/// # Safety
/// Each row must have an element for each word.
pub unsafe fn into_lanes(level: Level, rows: [*const u8; LANES], size: usize, words: &mut [Word]) {
    #[inline(always)]
    unsafe fn typed<S: Simd, T: Stored<S, f64x8<S>> + Into<f64>>(
        simd: S,
        rows: [*const u8; LANES],
        words: &mut [Word],
    ) {
        let (blocks, rest) = words.as_chunks_mut::<LANES>();
        let whole = blocks.len() * LANES;
        for (block, words) in blocks.iter_mut().enumerate() {
            let mut loaded = [splat(simd, 0.0); LANES];
            for lane in 0..LANES {
                let from = rows[lane].cast::<[T; LANES]>().wrapping_add(block);
                prefetch(from.cast::<u8>().wrapping_add(PREFETCHED_BYTES));
                // SAFETY: the caller's promise.
                loaded[lane] = T::widen(simd, unsafe { from.read_unaligned() });
            }
            let loaded = transposed(loaded);
            for step in 0..LANES {
                words[step] = Word(loaded[step].to_array());
            }
        }
        for (step, word) in (whole..).zip(rest) {
            // SAFETY: the caller's promise.
            *word = Word(rows.map(|row| unsafe { row.cast::<T>().add(step).read_unaligned() }.into()));
        }
    }
    // SAFETY: the caller's promise.
    vectorized!(level, simd => unsafe { if size == 4 { typed::<_, f32>(simd, rows, words) } else { typed::<_, f64>(simd, rows, words) } })
}

/// Stores the first four or eight bytes of each lane.
///
/// # Safety
/// Each row must have room for an element of each word.
pub unsafe fn out_of_lanes(level: Level, words: &[Word], rows: [*mut u8; LANES], size: usize) {
    let (blocks, rest) = words.as_chunks::<LANES>();
    vectorized!(level, simd => for (block, words) in blocks.iter().enumerate() {
        let mut loaded = [splat(simd, 0.0); LANES];
        for step in 0..LANES {
            loaded[step] = words[step].load(simd);
        }
        let loaded = transposed(loaded);
        for lane in 0..LANES {
            let (bits, to) = (loaded[lane].to_bits().to_array(), rows[lane].wrapping_add(block * LANES * size));
            prefetch(to.wrapping_add(PREFETCHED_BYTES));
            // SAFETY: the caller's promise.
            unsafe {
                match size {
                    4 => to.cast::<[u32; LANES]>().write_unaligned(bits.map(|bits| bits as u32)),
                    _ => to.cast::<[u64; LANES]>().write_unaligned(bits),
                }
            }
        }
    });
    for (step, word) in (blocks.len() * LANES..).zip(rest) {
        for (row, bits) in rows.into_iter().zip(word.0.map(f64::to_bits)) {
            // SAFETY: the caller's promise.
            unsafe {
                match size {
                    4 => row.cast::<u32>().add(step).write_unaligned(bits as u32),
                    _ => row.cast::<u64>().add(step).write_unaligned(bits),
                }
            }
        }
    }
}
