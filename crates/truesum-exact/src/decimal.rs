//! Decimals, and their statistics.

use std::fmt;

use crate::dyadic::Dyadic;
use crate::finisher::{Sums, exactly};
use crate::natural::Natural;
use crate::{Number, Op, Result, Rule, Terms, Totals};

/// `unscaled / 10^scale`. It is printed with `scale` places.
#[derive(Debug, Clone, Default)]
pub struct Decimal {
    /// Whole, unless floats have been added to it.
    unscaled: Dyadic,
    scale: u8,
}

fn power_of_ten(exponent: u8) -> Dyadic {
    let step = |done: u8| Dyadic::whole(10u64.pow((exponent - done).min(19).into()));
    (0..exponent).step_by(19).fold(Dyadic::whole(1), |power, done| power.times(&step(done)))
}

impl Decimal {
    /// The digits of Arrow's widest decimal, and so its greatest scale.
    pub const MOST_DIGITS: u8 = 76;

    /// From the big-endian two's complement of its unscaled value, unless it is past the widest.
    pub fn from_be_bytes(bytes: &[u8], scale: u8) -> Option<Decimal> {
        let digit = |(at, &byte): (usize, &u8)| {
            (8 * (bytes.len() - 1 - at) as i32, if at == 0 { (byte as i8).into() } else { byte.into() })
        };
        (bytes.len() <= 32 && scale <= Decimal::MOST_DIGITS).then(|| Decimal {
            unscaled: Dyadic::of_digits(bytes.iter().enumerate().rev().map(digit)),
            scale,
        })
    }

    fn unscaled(unscaled: Dyadic) -> Decimal {
        Decimal { unscaled, scale: 0 }
    }

    pub fn scale(&self) -> u8 {
        self.scale
    }

    /// The same number, with at least so many places.
    pub fn with_scale(&self, scale: u8) -> Decimal {
        match scale.saturating_sub(self.scale) {
            0 => self.clone(),
            more => Decimal { unscaled: self.unscaled.times(&power_of_ten(more)), scale },
        }
    }

    fn plus(&self, other: &Decimal) -> Decimal {
        let (ours, theirs) = (self.with_scale(other.scale), other.with_scale(self.scale));
        Decimal { unscaled: ours.unscaled.plus(&theirs.unscaled), ..ours }
    }

    fn with_sign(&self, negative: bool) -> Decimal {
        Decimal { unscaled: Dyadic { negative, ..self.unscaled.clone() }, ..*self }
    }

    fn times(&self, other: &Decimal) -> Decimal {
        Decimal { unscaled: self.unscaled.times(&other.unscaled), scale: self.scale + other.scale }
    }

    fn magnitude(&self) -> Natural {
        self.unscaled.magnitude.shifted_left(self.unscaled.exponent as usize)
    }

    /// Its scale, sign and number of limbs, a byte each, and then the limbs.
    fn write(&self, bytes: &mut Vec<u8>) {
        let magnitude = self.magnitude();
        bytes.extend([self.scale, self.unscaled.negative.into(), magnitude.limbs().len() as u8]);
        bytes.extend(magnitude.limbs().iter().flat_map(|limb| limb.to_le_bytes()));
    }

    fn read(bytes: &mut &[u8], greatest_scale: u8) -> Option<Decimal> {
        let &[scale, sign @ (0 | 1), len @ ..32] = bytes.split_off(..3)? else { return None };
        let limbs = bytes.split_off(..8 * usize::from(len))?.as_chunks().0;
        let magnitude = Natural::from_limbs(limbs.iter().copied().map(u64::from_le_bytes));
        (scale <= greatest_scale).then(|| Decimal { unscaled: Dyadic::new(sign == 1, &magnitude, 0), scale })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut limbs, mut digits, scale) =
            (self.magnitude().limbs().to_vec(), Vec::new(), self.scale.into());
        while digits.len() <= scale || limbs.iter().any(|&limb| limb != 0) {
            let mut rest = 0;
            for limb in limbs.iter_mut().rev() {
                let part = rest << 64 | u128::from(*limb);
                (*limb, rest) = ((part / 10) as u64, part % 10);
            }
            digits.push(char::from(b'0' + rest as u8));
        }
        if scale > 0 {
            digits.insert(scale, '.');
        }
        digits.extend(self.unscaled.negative.then_some('-'));
        f.write_str(&String::from_iter(digits.iter().rev()))
    }
}

/// What a statistic keeps of some finite numbers.
#[derive(Clone, Default)]
pub struct DecimalTotals {
    pub count: u64,
    /// The linear sum, or the extreme.
    pub value: Decimal,
    squares: Decimal,
}

impl DecimalTotals {
    pub fn of(terms: Terms, cell: &Decimal) -> DecimalTotals {
        let value = match terms {
            Terms::Magnitudes => cell.with_sign(false),
            Terms::Nonzeros => Decimal::unscaled(Dyadic::whole((!cell.unscaled.is_zero()).into())),
            _ => cell.clone(),
        };
        DecimalTotals {
            count: 1,
            value,
            squares: if terms.has_quadratic_sum() { cell.times(cell) } else { Decimal::default() },
        }
    }

    pub fn of_extreme(count: u64, whole: i64) -> DecimalTotals {
        let value = Decimal::unscaled(Dyadic::new(whole < 0, &whole.unsigned_abs().into(), 0));
        DecimalTotals { count, value, squares: Decimal::default() }
    }

    /// Those of a superaccumulator's output, unless it has met an infinity or a NaN.
    pub fn of_sums(sums: &Totals<'_>, output: usize) -> Option<DecimalTotals> {
        let [value, squares] = sums.totals(output).map(|total| total.ok().map(Decimal::unscaled));
        Some(DecimalTotals { count: sums.count(output), value: value?, squares: squares? })
    }

    pub fn merge(&mut self, terms: Terms, other: &DecimalTotals) {
        if !terms.is_extremum() {
            self.value = self.value.plus(&other.value);
        } else if other.count > 0 {
            // The extreme takes the greatest scale, so that the order of rows does not show.
            let is_less =
                other.value.plus(&self.value.with_sign(!self.value.unscaled.negative)).unscaled.negative;
            let best = if self.count == 0 || is_less == (terms == Terms::Least) { other } else { &*self };
            self.value = best.value.with_scale(self.value.scale.max(other.value.scale));
        }
        if terms.has_quadratic_sum() {
            self.squares = self.squares.plus(&other.squares);
        }
        self.count = self.count.saturating_add(other.count);
    }

    /// The result's bits. Only whole numbers are given an integer's type.
    pub fn finish(&self, rule: &Rule) -> Result<u64> {
        let scale = self.value.scale.max(self.squares.scale.div_ceil(2));
        let totals = [self.value.with_scale(scale), self.squares.with_scale(2 * scale)]
            .map(|total| Ok(total.unscaled));
        let sums =
            Sums { count: self.count, totals, unit: (scale > 0).then(|| power_of_ten(scale)), pivot: None };
        match rule.terms().is_extremum() {
            true if self.count == 0 && rule.output.is_float() => exactly(Number::Nan, rule.output),
            true => sums.finish(&Rule { definition: Op::Sum.definition(), ..*rule }),
            false => sums.finish(rule),
        }
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.count.to_le_bytes());
        self.value.write(bytes);
        self.squares.write(bytes);
    }

    /// Of decimals with at most this scale.
    pub fn read(bytes: &mut &[u8], scale: u8) -> Option<DecimalTotals> {
        let scale = Some(scale).filter(|&scale| scale <= Decimal::MOST_DIGITS)?;
        Some(DecimalTotals {
            count: u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?),
            value: Decimal::read(bytes, scale)?,
            squares: Decimal::read(bytes, 2 * scale)?,
        })
    }
}
