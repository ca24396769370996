//! One group's state in numbers of any size. It is slow, and so is for rare cells, and for finishing decimals.

use std::cmp::Ordering;

use truesum::Result;
use truesum_exact::{Dyadic, Natural, Number, Rule, Sums, Terms};

use crate::scaled::{Scaled, power_of_ten};
use crate::{Decimal, Values};

/// A number, or else the infinity or NaN that it is.
pub type Exact = std::result::Result<Scaled, Number>;

pub fn exact(values: &Values<'_>, row: usize) -> Exact {
    match values {
        Values::Whole(wholes) => Ok((&Decimal::new(wholes[row].into(), 0)).into()),
        Values::Real(reals) => Scaled::of_number(Number::from_f64(reals[row])),
        Values::Unscaled(longs, scale) => Ok((&Decimal::new(longs[row], *scale)).into()),
        Values::Decimals(decimals) => Ok((&decimals[row]).into()),
        Values::Bytes(_) | Values::Coded(..) | Values::Unread => Ok(Scaled::default()),
    }
}

fn sum_of(a: Exact, b: Exact) -> Exact {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok(a.plus(b)),
        (Err(a), Err(b)) if a != b => Err(Number::Nan),
        (Err(special), _) | (_, Err(special)) => Err(special),
    }
}

fn product_of(a: &Exact, b: &Exact) -> Exact {
    let sign = |factor: &Exact| factor.as_ref().map_or_else(|&special| special, Scaled::sign);
    match (a, b) {
        (Ok(a), Ok(b)) => Ok(a.times(b)),
        _ => Err(sign(a).times_special(sign(b))),
    }
}

#[derive(Clone)]
pub struct Totals {
    pub count: u64,
    /// Or the extreme.
    pub linear: Exact,
    pub quadratic: Exact,
}

impl Default for Totals {
    fn default() -> Totals {
        Totals { count: 0, linear: Ok(Scaled::default()), quadratic: Ok(Scaled::default()) }
    }
}

impl Totals {
    /// Of one row. Without weights, `y` is `x`.
    pub fn of_row(terms: Terms, x: Exact, y: Exact) -> Totals {
        let quadratic = if terms.has_quadratic_sum() { product_of(&x, &y) } else { Ok(Scaled::default()) };
        let linear = match terms {
            Terms::Magnitudes => y.map(|y| y.with_sign(false)),
            _ if terms.has_linear_sum() || terms.is_extremum() => y,
            _ => Ok(Scaled::default()),
        };
        Totals { count: 1, linear, quadratic }
    }

    pub fn merge(&mut self, terms: Terms, other: Totals) {
        let Totals { count, linear, quadratic } = std::mem::take(self);
        let best = if terms == Terms::Least { Ordering::Less } else { Ordering::Greater };
        let linear = match (linear, other.linear) {
            (ours, theirs) if !terms.is_extremum() => sum_of(ours, theirs),
            (Ok(ours), Ok(theirs)) if other.count > 0 && (count == 0 || theirs.compare(&ours) == best) => {
                Ok(theirs)
            }
            (ours, _) => ours,
        };
        *self = Totals {
            count: count.saturating_add(other.count),
            linear,
            quadratic: sum_of(quadratic, other.quadratic),
        };
    }

    /// The bits of the result of anything but an extremum.
    pub fn finish(self, rule: &Rule) -> Result<u64> {
        let [linear, quadratic] =
            [&self.linear, &self.quadratic].map(|sum| sum.as_ref().map_or(0, |sum| sum.scale));
        // In a quotient of the two sums, their common scale cancels.
        let (scale, scales) = match rule.terms() {
            Terms::Weighted => (0, [linear.max(quadratic); 2]),
            _ => {
                let scale = linear.max(quadratic.div_ceil(2));
                (scale, [scale, 2 * scale])
            }
        };
        let totals = [(self.linear, scales[0]), (self.quadratic, scales[1])]
            .map(|(sum, scale)| sum.map(|sum| sum.with_scale(scale).unscaled));
        Sums { count: self.count, totals, unit: (scale > 0).then(|| power_of_ten(scale)), pivot: None }
            .finish(rule)
    }

    /// Adds its one form as bytes, for cells of at most this scale. There is none if floats went into it.
    pub fn write(self, terms: Terms, scale: u8, bytes: &mut Vec<u8>) -> Option<()> {
        bytes.extend(self.count.to_le_bytes());
        let (own, scale) = if self.count > 0 { (self, scale) } else { (Totals::default(), 0) };
        for (sum, scale) in
            [(own.linear, scale), (own.quadratic, 2 * scale * u8::from(terms.has_quadratic_sum()))]
        {
            let sum = sum.ok()?.with_scale(scale);
            let magnitude =
                sum.magnitude().filter(|magnitude| magnitude.limbs().len() < MOST_LIMBS.into())?;
            bytes.extend([sum.scale, sum.unscaled.negative.into(), magnitude.limbs().len() as u8]);
            bytes.extend(magnitude.limbs().iter().flat_map(|limb| limb.to_le_bytes()));
        }
        Some(())
    }

    /// Of cells with at most this scale.
    pub fn read(bytes: &mut &[u8], scale: u8) -> Option<Totals> {
        let most = Some(scale).filter(|&scale| scale <= Decimal::MOST_DIGITS)?;
        let count = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        let mut sum = |most: u8| {
            let &[scale, sign @ (0 | 1), len @ ..MOST_LIMBS] = bytes.split_off(..3)? else { return None };
            let limbs = bytes.split_off(..8 * usize::from(len))?.as_chunks().0;
            let magnitude = Natural::from_limbs(limbs.iter().copied().map(u64::from_le_bytes));
            (scale <= most).then(|| Ok(Scaled { unscaled: Dyadic::new(sign == 1, &magnitude, 0), scale }))
        };
        Some(Totals { count, linear: sum(most)?, quadratic: sum(2 * most)? })
    }
}

/// A saved sum has fewer.
const MOST_LIMBS: u8 = 32;
