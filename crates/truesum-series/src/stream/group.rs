//! What one group keeps of its rows, for the results that are not sums.

use std::collections::VecDeque;

use truesum_exact::{DType, Dyadic, Format, Number, Product, Result, Rule, Scalar, Terms, refuse};
use truesum_plan::Bins;

use crate::select::halves::Halves;

/// Rows cannot be read again, so a product has enough limbs for all but contrived ones from the start.
const PRODUCT_LIMBS: usize = 6;

/// What is found of the cells.
#[derive(Clone, Copy)]
pub struct Question {
    /// For cells of f64. A median has the maximum's.
    pub rule: Rule,
    /// The type of the result while all of a group's cells are whole, if it is not the same.
    pub whole_output: Option<DType>,
    /// That type was asked for, so a cell that is not whole is an error.
    pub needs_wholes: bool,
    pub is_median: bool,
    /// The rows in a window, and the fewest cells that give a number.
    pub window: Option<[usize; 2]>,
}

#[derive(Default)]
pub struct Group {
    pub rows: usize,
    /// The cells in its window, and how many of those are numbers and NaNs.
    pub window: VecDeque<Option<Scalar>>,
    pub count: usize,
    pub nans: usize,
    pub has_reals: bool,
    /// The keys that are greater than all later ones, each with its row.
    leaders: VecDeque<(i64, usize)>,
    whole_leader: Option<i64>,
    halves: Halves,
    product: Option<Box<Product>>,
}

pub fn is_nan(cell: Option<Scalar>) -> bool {
    matches!(cell, Some(Scalar::Float(x)) if x.is_nan())
}

/// A number's key as an f64, and back.
fn in_order(bits: u64) -> i64 {
    Bins::key(DType::F64, bits)
}

fn number_of(key: i64) -> Number {
    Number::decode(DType::F64, in_order(key as u64) as u64)
}

/// The mean of some decimals, which are finite.
fn mean_of(unscaled: &[Number], unit: &Dyadic, format: Format) -> u64 {
    let add = |sum: Dyadic, &number| match number {
        Number::Finite { negative, magnitude, exponent } => {
            sum.plus(&Dyadic::new(negative, &magnitude.into(), exponent.into()))
        }
        _ => sum,
    };
    unscaled
        .iter()
        .fold(Dyadic::default(), add)
        .round_quotient(&unit.times(&Dyadic::whole(unscaled.len() as u64)), format)
}

impl Group {
    pub fn product(&mut self, rule: Rule, cell: Option<Scalar>) -> Result<u64> {
        let product = self.product.get_or_insert_with(|| Box::new(Product::new(PRODUCT_LIMBS)));
        cell.inspect(|&cell| product.multiply_if_kept(&rule, Number::from_scalar(cell), true));
        let input = if self.has_reals { DType::F64 } else { DType::I64 };
        match product.finish(&Rule { input, ..rule })? {
            Some(bits) => Ok(bits),
            None => refuse!(
                Unsupported,
                "this product is too near a tie to round as its rows pass; scan it as an array"
            ),
        }
    }

    /// Rounding keeps the order, so each cell is first rounded to the result's type.
    pub fn extremum(
        &mut self,
        &Question { rule, window, whole_output, .. }: &Question,
        unit: Option<&Dyadic>,
        cell: Option<Scalar>,
    ) -> Number {
        let (flip, format) =
            (-i64::from(rule.terms() == Terms::Least), rule.output.format().unwrap_or(Format::F64));
        if let Some(cell) = cell.filter(|_| !is_nan(cell)) {
            let number = Number::from_scalar(cell);
            let rounded = Number::decode(
                rule.output,
                unit.map_or(number.round(format), |unit| mean_of(&[number], unit, format)),
            );
            let key = in_order(rounded.to_f64().to_bits()) ^ flip;
            while self.leaders.pop_back_if(|leader| leader.0 <= key).is_some() {}
            self.leaders.extend((window.is_some() || self.leaders.is_empty()).then_some((key, self.rows)));
            if let Scalar::Int(whole) = cell {
                self.whole_leader = self.whole_leader.max(Some(whole ^ flip));
            }
        }
        self.leaders.pop_front_if(|leader| window.is_some_and(|[rows, _]| self.rows - leader.1 >= rows));
        match self.whole_leader.filter(|_| whole_output.is_some() && !self.has_reals) {
            Some(whole) => Number::from_scalar(Scalar::Int(whole ^ flip)),
            None => self.leaders.front().map_or(Number::Nan, |leader| number_of(leader.0 ^ flip)),
        }
    }

    pub fn median(
        &mut self,
        &Question { rule, window, .. }: &Question,
        unit: Option<&Dyadic>,
        cell: Option<Scalar>,
    ) -> Result<u64> {
        if let Some(Scalar::Int(whole)) = cell
            && whole as f64 as i128 != whole.into()
        {
            refuse!(
                Unsupported,
                "a moving median of a table takes only integers that f64 holds, and not {whole}; scan it as an array"
            );
        }
        let key =
            cell.filter(|_| !is_nan(cell)).map(|cell| in_order(Number::from_scalar(cell).to_f64().to_bits()));
        self.halves.replace((self.rows - 1) % window.map_or(usize::MAX, |[rows, _]| rows), key);
        let format = rule.output.format().unwrap_or(Format::F64);
        Ok(match self.halves.middle() {
            None => format.nan(),
            Some((_, keys)) if let Some(unit) = unit => mean_of(&keys.map(number_of), unit, format),
            Some((_, [lower, upper])) if lower == upper => number_of(lower).round(format),
            Some((rank, keys)) => rank.interpolate(keys.map(number_of), format),
        })
    }
}
