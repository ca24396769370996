//! What the formulas are written in, besides arithmetic. `kernels/primitives.h` has their twins.

use std::f64::consts::FRAC_PI_2;

pub use truesum_math::ROUNDER;
use truesum_math::random::philox;
use truesum_simd::lanes::two_to;

pub const INFINITE: f64 = f64::INFINITY;
pub const NOT_A_NUMBER: f64 = f64::NAN;

pub const MOST_FOLDS: usize = 4;
pub const MOST_OUTPUTS: usize = 4;

macro_rules! from_c {
    ($($name:ident($($argument:ident),*) = $method:ident;)*) => {$(
        #[inline(always)]
        pub fn $name($($argument: f64),*) -> f64 {
            f64::$method($($argument),*)
        }
    )*};
}

from_c! {
    fma(a, b, c) = mul_add;
    fabs(x) = abs;
    sqrt(x) = sqrt;
    copysign(magnitude, sign) = copysign;
    floor(x) = floor;
    rint(x) = round_ties_even;
}

/// Both values are worked out, so that a loop over elements has no branch, and is vectorised.
#[inline(always)]
pub fn choose(condition: bool, if_true: f64, if_false: f64) -> f64 {
    std::hint::select_unpredictable(condition, if_true, if_false)
}

/// For a whole exponent from -1022 to 1023.
#[inline(always)]
pub fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + ROUNDER).to_bits().wrapping_add(1023) << 52)
}

/// A normal x is 2^`exponent_of` times `significand_of`, apart from its sign.
#[inline(always)]
pub fn exponent_of(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 52 & 0x7ff | ROUNDER.to_bits()) - (ROUNDER + 1023.0)
}

#[inline(always)]
pub fn significand_of(x: f64) -> f64 {
    f64::from_bits(x.to_bits() << 12 >> 12 | 1f64.to_bits())
}

/// 2 / pi, with the units in the last bit of the first word.
#[rustfmt::skip]
const QUARTERS_IN_A_RADIAN: [u64; 20] = [
    0,
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// An angle of at least 1/2 in quarter turns, modulo 4, with 126 bits after the point. This is Payne and Hanek's method.
///
/// The angle is a whole number times 2^e. Bits of 2 / pi above 2^(1 - e) make whole turns, so the window starts at bit 62 + e.
/// What follows its 192 bits adds less than 2^-137, and no f64 is nearer to a quarter turn than 2^-62.
#[inline(always)]
fn quarter_turns(a: f64) -> u128 {
    let first = (a.to_bits() >> 52 & 0x7ff).max(1022) as usize - 1013;
    let whole = u128::from(a.to_bits() << 12 >> 12 | 1 << 52);
    let times = |word: usize| {
        let [high, low] = [0, 1].map(|next| u128::from(QUARTERS_IN_A_RADIAN[first / 64 + word + next]));
        whole * ((high << 64 | low) << (first % 64) >> 64)
    };
    (times(0) << 64).wrapping_add(times(1)).wrapping_add(times(2) >> 64)
}

/// Smaller angles need no reducing.
const UNDER_AN_EIGHTH_TURN: f64 = 0.75;

/// The nearest whole number of quarter turns in an angle that is not negative, modulo 4.
#[inline(always)]
pub fn quarters_in(a: f64) -> f64 {
    choose(a < UNDER_AN_EIGHTH_TURN, 0.0, f64::from((quarter_turns(a).wrapping_add(1 << 125) >> 126) as u32))
}

/// What is left of the angle without those.
#[inline(always)]
pub fn angle_past_quarters(a: f64) -> f64 {
    let fraction = quarter_turns(a) << 2;
    let turned = (fraction >> 64) as i64 as f64 + fraction as u64 as f64 * two_to(-64);
    choose(a < UNDER_AN_EIGHTH_TURN, a, turned * (FRAC_PI_2 * two_to(-64)))
}

/// One of the 2^53 evenly spaced numbers from 0 to just below 1.
#[inline(always)]
pub fn draw_at(key: u64, index: u64) -> f64 {
    let [high, low, ..] = philox(key, [index as u32, (index >> 32) as u32, 0, 0]);
    f64::from(high) * two_to(-32) + f64::from(low >> 11) * two_to(-53)
}

/// What a fused formula knows of its row, and gives of one element.
///
/// The formula runs whole in every pass. A pass reads only one fold's term, or at last the outputs, so the compiler drops the rest,
/// and with it all that depends on totals which are not known yet.
#[derive(Default)]
pub struct RowState {
    pub length: f64,
    pub totals: [f64; MOST_FOLDS],
    pub terms: [f64; MOST_FOLDS],
    pub outputs: [f64; MOST_OUTPUTS],
    pub folds: usize,
    /// A bit for each fold that is a sum.
    pub sums: usize,
    pub written: usize,
}

pub type Row<'a> = &'a mut RowState;

#[inline(always)]
pub fn row_length(row: Row<'_>) -> f64 {
    row.length
}

/// The greatest of the row's terms that is not NaN. If that is zero, it is +0.
#[inline(always)]
pub fn row_max(row: Row<'_>, term: f64) -> f64 {
    row.terms[row.folds] = term;
    row.folds += 1;
    row.totals[row.folds - 1]
}

/// The sum of terms of at most 4, each rounded to a multiple of 2^-52.
#[inline(always)]
pub fn row_sum_of_small(row: Row<'_>, term: f64) -> f64 {
    row.sums |= 1 << row.folds;
    row_max(row, term)
}

#[inline(always)]
pub fn output(row: Row<'_>, value: f64) {
    row.outputs[row.written] = value;
    row.written += 1;
}
