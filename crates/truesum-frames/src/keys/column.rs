//! Packs a whole column of cells.

use truesum_simd::{Level, vectorized};

use super::cell::*;
use crate::Values;

/// Puts a column's cells after those that the keys have, or if it is the first, in their place.
#[inline(always)]
fn extend(
    keys: &mut [Packed],
    is_first: bool,
    present: Option<&[bool]>,
    cells: impl Iterator<Item = Packed>,
) {
    match present {
        None if is_first => keys.iter_mut().zip(cells).for_each(|(key, cell)| *key = cell),
        None => keys.iter_mut().zip(cells).for_each(|(key, cell)| *key = joined(*key, cell)),
        Some(present) => keys.iter_mut().zip(cells).zip(present).for_each(|((key, cell), &is_present)| {
            let cell = if is_present { cell } else { NULL };
            *key = if is_first { cell } else { joined(*key, cell) };
        }),
    }
}

/// As [`extend`], for values of any form.
pub fn pack(
    level: Level,
    values: &Values<'_>,
    keys: &mut [Packed],
    is_first: bool,
    present: Option<&[bool]>,
) {
    match values {
        Values::Whole(wholes) => {
            vectorized!(level, extend(keys, is_first, present, wholes.iter().map(|&x| pack_whole(x))))
        }
        Values::Real(reals) => extend(keys, is_first, present, reals.iter().map(|&x| pack_real(x))),
        Values::Unscaled(longs, _) => extend(keys, is_first, present, longs.iter().map(|&x| pack_long(x))),
        Values::Decimals(decimals) => {
            let cells = decimals.iter().map(|decimal| decimal.unscaled().map_or(LONG, pack_long));
            extend(keys, is_first, present, cells)
        }
        Values::Bytes(cells) => extend(keys, is_first, present, cells.iter().map(|x| pack_bytes(x))),
        Values::Coded(codes, entries) => {
            let mut packed = vec![NULL; entries.len()];
            pack(level, entries, &mut packed, true, None);
            extend(
                keys,
                is_first,
                present,
                codes.iter().map(|&code| packed.get(code as usize).copied().unwrap_or(NULL)),
            )
        }
        Values::Unread => extend(keys, is_first, present, std::iter::repeat(pack_bytes(&[]))),
    }
}
