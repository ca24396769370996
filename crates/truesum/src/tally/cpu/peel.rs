//! Exact sums of long columns, eight at a time.
//!
//! Adding `1.5 * 2^(unit + 52)` to a number below 2^(unit + 48) rounds it to a whole number of units, which the
//! sum's low bits then hold; and what that rounding left over is an exact difference, below 2^unit. So each
//! addition peels off a digit of 48 bits. If nothing is left after a few, the digits' sums are the exact sum.

use truesum_math::ROUNDER;

use crate::cpu::NarrowSum;
use crate::cpu::simd::*;

const WIDTH: i32 = 48;
/// So many digits, in each of eight lanes, sum to less than 2^61.
pub const MOST_ROWS: usize = 512;
/// Two digits of the elements; three of their squares, and three of what the squares' rounding lost.
pub const DIGITS: usize = 8;
/// Strips take turns over this many rows, so that memory is read in a few long streams. On Skylake, 8 are 5% slower.
const TURN: usize = 6;
/// Prefetches run this many bytes ahead, and at least a turn. Longer rows are streams of their own, and share it.
const AHEAD: isize = 2048;
/// A first look at the elements may miss the greatest by this many binades.
const MARGIN: i32 = 6;

/// Rows of eight elements, and the bytes ahead of each to prefetch.
#[derive(Clone, Copy)]
struct Stream {
    first: *const u8,
    stride: isize,
    ahead: isize,
}

impl Stream {
    /// # Safety
    /// The row must be readable.
    #[inline(always)]
    unsafe fn read<T>(self, row: usize) -> [T; LANES] {
        let at = self.first.wrapping_offset(row as isize * self.stride);
        prefetch(at.wrapping_offset(self.ahead));
        // SAFETY: the caller's promise.
        unsafe { at.cast::<[T; LANES]>().read_unaligned() }
    }
}

/// Eight columns.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    /// The elements should be below 2^top, which is a multiple of 8.
    top: i32,
    digits: [[u64; LANES]; DIGITS],
    greatest: [f64; LANES],
    left: [u64; LANES],
    /// The NaNs that were skipped, negated.
    skipped: [i64; LANES],
}

impl Strip {
    /// An empty strip for elements up to `greatest` times 2^`margin`.
    fn reaching(greatest: f64, margin: i32) -> Strip {
        let exponent = if greatest == 0.0 { 0 } else { (greatest.to_bits() >> 52) as i32 - 1022 };
        // Within these, no square or unit overflows; and an element whose square underflows is left over.
        Strip { top: (exponent + margin + 7).clamp(-360, 480) & !7, ..Strip::default() }
    }

    /// A strip of plain sums, as if it had taken their rows. If they were rounded, it is not exact.
    #[inline(always)]
    fn of_sums<S: Simd>(plain: NarrowSum<S>, rows: usize) -> Strip {
        let (sums, greatest) = (plain.sum.to_array(), to_f64(plain.greatest()).to_array());
        let mut strip = Strip::reaching(greatest.into_iter().fold(0.0, f64::max), MOST_ROWS.ilog2() as i32);
        let stream = Stream { first: sums.as_ptr().cast(), stride: 0, ahead: 0 };
        // SAFETY: the one row is the sums.
        unsafe { strip.add::<S, false, false, 2>(plain.sum.simd, stream, 1) };
        for digit in 0..2 {
            let bias = strip.rounder(digit).to_bits().wrapping_mul(rows as u64 - 1);
            strip.digits[digit] = strip.digits[digit].map(|sum| sum.wrapping_add(bias));
        }
        strip.left[0] |= u64::from(plain.may_be_rounded(rows).any_true());
        Strip { greatest, ..strip }
    }

    fn greatest(&self) -> f64 {
        self.greatest.into_iter().fold(0.0, f64::max)
    }

    /// A NaN is always left over, and an infinity is too great.
    pub fn is_exact(&self) -> bool {
        self.greatest() < two_to(self.top) && self.left.iter().all(|bits| bits << 1 == 0)
    }

    /// The exponent of a digit's unit.
    #[inline(always)]
    pub fn unit(&self, digit: usize) -> i32 {
        match digit as i32 {
            digit @ ..2 => self.top - WIDTH * (digit + 1),
            digit @ ..5 => 2 * self.top - WIDTH * (digit - 1),
            digit => 2 * self.top - WIDTH * (digit - 3),
        }
    }

    #[inline(always)]
    fn rounder(&self, digit: usize) -> f64 {
        ROUNDER * two_to(self.unit(digit))
    }

    /// Each lane's sum of a digit, over so many rows.
    #[inline(always)]
    pub fn sums(&self, digit: usize, rows: usize) -> [i64; LANES] {
        let bias = self.rounder(digit).to_bits().wrapping_mul(rows as u64);
        self.digits[digit].map(|sum| sum.wrapping_sub(bias) as i64)
    }

    pub fn counts(&self, rows: usize) -> [i64; LANES] {
        self.skipped.map(|negated| rows as i64 + negated)
    }

    /// Adds rows of eight f32 or f64, with the first `USED` digits.
    ///
    /// # Safety
    /// Each row, `stride` bytes from the last, must be readable.
    #[inline(always)]
    unsafe fn add<S: Simd, const IS_F32: bool, const SKIPS: bool, const USED: usize>(
        &mut self,
        simd: S,
        stream: Stream,
        rows: usize,
    ) {
        let (mut greatest, mut left) =
            (f64x8::load_array(simd, self.greatest), u64x8::load_array(simd, self.left));
        let (mut skipped, mut digits, mut rounders) =
            (i64x8::load_array(simd, self.skipped), [left; USED], [0.0; USED]);
        for digit in 0..USED {
            (digits[digit], rounders[digit]) =
                (u64x8::load_array(simd, self.digits[digit]), self.rounder(digit));
        }
        for row in 0..rows {
            // SAFETY: the caller's promise.
            let mut x = unsafe {
                match IS_F32 {
                    true => to_f64(f32x8::load_array(simd, stream.read(row))),
                    false => f64x8::load_array(simd, stream.read(row)),
                }
            };
            if SKIPS {
                let is_nan = x.is_nan();
                (skipped, x) = (skipped + is_nan.to_vector(), only(!is_nan, x));
            }
            greatest = greatest.max(x.abs());
            let (square, mut rest) = (x * x, x);
            for digit in 0..USED {
                let rounded = rest + rounders[digit];
                digits[digit] += rounded.to_bits();
                rest -= rounded - rounders[digit];
                if digit % 3 == 1 {
                    left |= rest.to_bits();
                    rest = if digit == 1 { square } else { x.mul_add_precise(x, -square) };
                }
            }
        }
        (self.greatest, self.left, self.skipped) = (greatest.to_array(), left.to_array(), skipped.to_array());
        self.digits.iter_mut().zip(digits).for_each(|(kept, digits)| *kept = digits.to_array());
    }
}

/// Fills strips from a rectangle's first byte and its stride.
///
/// # Safety
/// Each of its rows must have the elements of all the strips.
#[inline(always)]
pub unsafe fn peel<S: Simd, const IS_F32: bool, const SKIPS: bool, const USED: usize>(
    simd: S,
    (first, stride): (*const u8, isize),
    rows: usize,
    strips: &mut [Strip],
) {
    let ahead = if stride.abs() > AHEAD {
        AHEAD / 8
    } else {
        stride * (AHEAD / stride.abs().max(1)).max(TURN as isize)
    };
    let from = |strip: usize, row: usize| {
        let first = first.wrapping_add(strip * LANES * if IS_F32 { 4 } else { 8 });
        Stream { first: first.wrapping_offset(row as isize * stride), stride, ahead }
    };
    let turn = if strips.len() == 1 { rows } else { TURN };
    if IS_F32 && !SKIPS && USED == 2 {
        let mut sums = smallvec::SmallVec::<[_; 1]>::from_elem(NarrowSum::new(simd), strips.len());
        for row in (0..rows).step_by(turn) {
            for (index, kept) in sums.iter_mut().enumerate() {
                let (mut sum, stream) = (*kept, from(index, row));
                for row in 0..turn.min(rows - row) {
                    // SAFETY: the caller's promise, here and below.
                    sum.take(f32x8::load_array(simd, unsafe { stream.read(row) }));
                }
                *kept = sum;
            }
        }
        for (strip, sum) in strips.iter_mut().zip(sums) {
            *strip = Strip::of_sums(sum, rows);
        }
    } else {
        for (index, strip) in strips.iter_mut().enumerate() {
            *strip = Strip::default();
            // SAFETY: as above.
            unsafe { strip.add::<S, IS_F32, SKIPS, 0>(simd, from(index, 0), rows.min(TURN)) };
            *strip = Strip::reaching(strip.greatest(), MARGIN);
        }
        for row in (0..rows).step_by(turn) {
            for (index, strip) in strips.iter_mut().enumerate() {
                // SAFETY: as above.
                unsafe { strip.add::<S, IS_F32, SKIPS, USED>(simd, from(index, row), turn.min(rows - row)) };
            }
        }
    }
    for (index, strip) in strips.iter_mut().enumerate().filter(|(_, strip)| !strip.is_exact()) {
        *strip = Strip::reaching(strip.greatest(), 0);
        // SAFETY: as above.
        unsafe { strip.add::<S, IS_F32, SKIPS, USED>(simd, from(index, 0), rows) };
    }
}
