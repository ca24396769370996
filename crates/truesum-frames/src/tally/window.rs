//! Turns cells into the whole numbers that registers add.
//!
//! A float is a whole number of some power of two. A column's *window* is the binades whose floats are, in units of one such
//! power, short enough to be factors. It is placed around the column's usual size, and what is outside is a *misfit*.

use std::sync::{Mutex, PoisonError};

use truesum_exact::Terms;
use truesum_simd::{Level, vectorized};

use super::registers::{FACTOR_BITS, Term, term};
use crate::{Cells, Values};

/// The greatest shift of a float's 53 bits.
const SPAN: u64 = FACTOR_BITS as u64 - 53;
/// At least so many binades are below the usual one. Values near zero are commoner than values far above the rest.
const BELOW: i32 = 25;
/// The last place of a float whose exponent field is zero would be 2 to the minus this.
const BIAS: i32 = 1075;
/// Between these units, no subnormal, infinity or NaN is in the window, and every sum has its slots in a superaccumulator.
const EXPONENTS: (i32, i32) = (-1072, 920);
/// Each place has registers of its own, so a column that drifts is followed only so far.
const MOST_PLACES: u8 = 3;
const SAMPLE: usize = 15;

/// The exponent of a column's unit, and how many it has had.
#[derive(Default)]
pub struct Window(Mutex<(i32, u8)>);

impl Window {
    /// The exponent to use for some cells. It changes no result.
    pub fn place(&self, cells: &Cells<'_>) -> i32 {
        let Values::Real(reals) = &cells.values else { return 0 };
        let (exponent, places) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let rows = (0..reals.len())
            .step_by(reals.len() / SAMPLE + 1)
            .chain((0..reals.len()).filter(|_| *places == 0));
        let rows = rows.take(if *places == 0 { usize::MAX } else { SAMPLE });
        let normal = rows.filter(|&row| cells.is_present(row) && reals[row].is_normal()).take(SAMPLE);
        let mut last_places =
            Vec::from_iter(normal.map(|row| (reals[row].to_bits() >> 52 & 0x7ff) as i32 - BIAS));
        last_places.sort_unstable();
        if let Some(&usual) = last_places.get(last_places.len() / 2)
            && *places < MOST_PLACES
            && (*places == 0
                || (last_places.len() > SAMPLE / 2 && !(4..SPAN as i32).contains(&(usual - *exponent))))
        {
            (*exponent, *places) = (((usual - BELOW) & !7).clamp(EXPONENTS.0, EXPONENTS.1), *places + 1);
        }
        *exponent
    }
}

/// A float in the window's units, and whether it is a misfit, which is then zero.
#[inline(always)]
fn in_units(real: f64, exponent: i32) -> (Term, bool) {
    let bits = real.to_bits();
    let (shift, sign) = ((bits >> 52 & 0x7ff).wrapping_sub((exponent + BIAS) as u64), bits as i64 >> 63);
    let mantissa = ((bits & ((1 << 52) - 1) | 1 << 52) as i64 ^ sign).wrapping_sub(sign);
    let (mantissa, places) = if shift <= SPAN { (mantissa, shift) } else { (0, 0) };
    ([(mantissa << places) as u64, (mantissa >> 1 >> (63 - places)) as u64], shift > SPAN && bits << 1 != 0)
}

#[inline(always)]
fn fill<T: Copy>(
    cells: &[T],
    terms: &mut [Term],
    misfits: &mut [bool],
    convert: impl Fn(T) -> (Term, bool),
) -> bool {
    let mut is_any = false;
    for ((&cell, term), misfit) in cells.iter().zip(terms).zip(misfits) {
        let (converted, is_misfit) = convert(cell);
        (*term, *misfit, is_any) = (converted, *misfit | is_misfit, is_any | is_misfit);
    }
    is_any
}

/// Whether these terms are the same whatever a cell's size, unless that is zero.
pub fn are_flags(terms: Terms) -> bool {
    matches!(terms, Terms::Nothing | Terms::Nonzeros)
}

/// Writes each cell's term, marks the misfits, and says whether there were any.
pub fn convert(
    level: Level,
    kind: Terms,
    (values, exponent): (&Values<'_>, i32),
    terms: &mut [Term],
    misfits: &mut [bool],
) -> bool {
    let flag = |is_set: bool| ([is_set.into(), 0], false);
    let is_any = match values {
        Values::Whole(wholes) if are_flags(kind) => fill(wholes, terms, misfits, |whole| flag(whole != 0)),
        Values::Real(reals) if are_flags(kind) => {
            fill(reals, terms, misfits, |real| (flag(real.to_bits() << 1 != 0).0, real.is_nan()))
        }
        Values::Unscaled(longs, _) if are_flags(kind) => fill(longs, terms, misfits, |long| flag(long != 0)),
        Values::Decimals(decimals) if are_flags(kind) => {
            fill(decimals, terms, misfits, |decimal| flag(decimal.unscaled() != Some(0)))
        }
        Values::Whole(wholes) => fill(wholes, terms, misfits, |whole| (term(whole.into()), false)),
        Values::Real(reals) => {
            vectorized!(level, fill(reals, terms, misfits, |real| in_units(real, exponent)))
        }
        Values::Unscaled(longs, _) => {
            let most = if kind.has_quadratic_sum() { FACTOR_BITS } else { 127 };
            fill(longs, terms, misfits, |long| (term(long), long.unsigned_abs() >> most != 0))
        }
        Values::Decimals(decimals) => fill(decimals, terms, misfits, |_| ([0; 2], true)),
        Values::Bytes(_) | Values::Coded(..) | Values::Unread => {
            terms.fill([0; 2]);
            false
        }
    };
    if kind == Terms::Magnitudes {
        terms.iter_mut().for_each(|own| *own = term(bytemuck::cast::<_, i128>(*own).wrapping_abs()));
    }
    is_any
}
