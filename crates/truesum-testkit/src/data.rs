//! Seeded elements, as bit patterns, in the styles that break inexact methods.

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use truesum::DType;

use crate::oracle::layout;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Ordinary,
    /// Few significant bits, so that results are often ties.
    Coarse,
    /// Every exponent.
    Wide,
    /// Pairs of opposite values of every size, and a few that are left.
    Cancelling,
    /// One value, half its last place, and something tiny of either sign.
    BesideATie,
    Subnormal,
    NearOverflow,
    /// Ordinary, with a few zeros, infinities and NaNs.
    Special,
    /// Values that differ only in their last bits.
    NearlyConstant,
    /// Close to one, so that long products stay in range.
    NearOne,
    MostlyZero,
    /// Pairs that cancel, from the greatest value down, so that partial sums come close to overflow.
    CancellingHuge,
    NegativeZeros,
}

use Style::*;

pub const STYLES: [Style; 13] = [
    Ordinary,
    Coarse,
    Wide,
    Cancelling,
    BesideATie,
    Subnormal,
    NearOverflow,
    Special,
    NearlyConstant,
    NearOne,
    MostlyZero,
    CancellingHuge,
    NegativeZeros,
];

/// The elements of one output.
pub fn generate(rng: &mut ChaCha8Rng, dtype: DType, style: Style, len: usize) -> Vec<u64> {
    let mut elements = match layout(dtype) {
        Some(format) => floats(rng, format, style, len),
        None => integers(rng, dtype, style, len),
    };
    elements.shuffle(rng);
    elements
}

fn floats(rng: &mut ChaCha8Rng, (fraction, exponent): (u32, u32), style: Style, len: usize) -> Vec<u64> {
    let (bias, top, sign) =
        ((1u64 << (exponent - 1)) - 1, (1u64 << exponent) - 2, 1u64 << (fraction + exponent));
    let draw = |rng: &mut ChaCha8Rng, fields: std::ops::RangeInclusive<u64>| {
        (rng.random::<u64>() & (sign | ((1 << fraction) - 1))) | rng.random_range(fields) << fraction
    };
    let (infinity, base) = ((top + 1) << fraction, draw(rng, 1..=top - 1));
    let specials = [0, sign, infinity, sign | infinity, infinity | 1, sign | infinity | 1 << (fraction - 1)];
    let special = [*specials.choose(rng).unwrap(), *specials.choose(rng).unwrap()];
    let one = |rng: &mut ChaCha8Rng| match style {
        Special if rng.random_ratio(1, len as u32 + 1) => *special.choose(rng).unwrap(),
        MostlyZero if rng.random_ratio(15, 16) => rng.random::<u64>() & sign,
        Ordinary | Special | MostlyZero => draw(rng, bias - 4..=bias + 2),
        Coarse => draw(rng, bias - 1..=bias + 1) >> (fraction / 2 + 1) << (fraction / 2 + 1),
        Wide | Cancelling | BesideATie => draw(rng, 0..=top),
        Subnormal => draw(rng, 0..=1) & !((1 << fraction) - (1 << rng.random_range(0..=fraction))),
        NearOverflow => draw(rng, top - 1..=top) | ((1 << fraction) - 4),
        CancellingHuge if rng.random() => infinity - 1,
        CancellingHuge => draw(rng, top - 2..=top),
        NegativeZeros => sign,
        NearlyConstant => base + u64::from(rng.random_ratio(1, len as u32 + 1)),
        NearOne => {
            ((bias << fraction) + rng.random_range(0..1 << (fraction / 2)) - (1 << (fraction / 2 - 1)))
                | (rng.random::<u64>() & sign)
        }
    };
    let mut elements: Vec<_> = (0..len).map(|_| one(rng)).collect();
    if matches!(style, Cancelling | BesideATie | CancellingHuge) {
        let left = if style == BesideATie { 3 } else { rng.random_range(0..3) };
        for pair in elements[left.min(len)..].chunks_mut(2) {
            match pair {
                [a, b] => *b = *a ^ sign,
                _ => pair[0] = 0,
            }
        }
    }
    if let (BesideATie, [value, half, tiny, ..]) = (style, &mut elements[..]) {
        let field = rng.random_range(u64::from(fraction) + 3..=top);
        *value = draw(rng, field..=field);
        *half = (field - u64::from(fraction) - 1) << fraction | (rng.random::<u64>() & sign);
        *tiny = if rng.random_ratio(1, 4) { 0 } else { draw(rng, 0..=field - u64::from(fraction) - 3) };
    }
    elements
}

fn integers(rng: &mut ChaCha8Rng, dtype: DType, style: Style, len: usize) -> Vec<u64> {
    let (width, base) = (8 * dtype.size() as u32, rng.random::<u64>());
    let small = |rng: &mut ChaCha8Rng, most: i64| {
        rng.random_range(if dtype.is_signed_integer() { -most } else { 0 }..=most) as u64
    };
    let mut previous = 0;
    let mut one = |at: usize| {
        previous = match style {
            MostlyZero | Special if rng.random_ratio(15, 16) => 0,
            Wide | MostlyZero => rng.random(),
            Cancelling | CancellingHuge if at % 2 == 1 => u64::wrapping_neg(previous),
            Cancelling | BesideATie => rng.random::<u64>() >> rng.random_range(0..64),
            NegativeZeros => 0,
            NearOverflow | Special | CancellingHuge => {
                *[u64::MAX, 1 << (width - 1), (1 << (width - 1)) - 1].choose(rng).unwrap()
            }
            NearlyConstant => base.wrapping_add(small(rng, 1)),
            NearOne if rng.random_ratio(len.saturating_sub(9) as u32, len as u32) => 1,
            NearOne => small(rng, 127) | 1,
            Coarse | Subnormal => small(rng, 2),
            Ordinary => small(rng, 100),
        };
        previous & (u64::MAX >> (64 - width))
    };
    (0..len).map(&mut one).collect()
}
