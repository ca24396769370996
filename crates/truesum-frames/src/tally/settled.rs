//! From a tally to its groups' results.

use truesum::{DType, Error, Result, Statistic};
use truesum_exact::superaccumulator::{COUNT, GREATEST_KEY};
use truesum_exact::{Format, Number, Rule, Superaccumulator, Terms};

use super::kept::Kept;
use super::totals::Totals;
use super::{Lane, Lanes, are_binary};
use crate::question::Plan;
use crate::scaled::Scaled;
use crate::{Cells, Kind, Operation, Value};

/// A tally whose registers have been drained.
pub struct Settled {
    pub plan: Plan,
    pub size: usize,
    pub sums: Vec<(Lanes, Superaccumulator)>,
    pub rare: foldhash::HashMap<u32, Totals>,
    pub(super) kept: Kept,
}

/// A result, from its bits.
#[inline]
pub fn value_of(dtype: DType, bits: u64) -> Value<'static> {
    match dtype {
        DType::F64 => Value::Real(f64::from_bits(bits)),
        _ if dtype.is_float() => Value::Real(Number::decode(dtype, bits).to_f64()),
        _ if dtype.is_signed_integer() => Value::Whole((bits as i64).into()),
        _ => Value::Whole(bits.into()),
    }
}

/// Stands for any result that its kind cannot hold.
const TOO_LARGE: Error = Error::Overflow(DType::I64);

/// An exact number over a count, as a result of some kind. Only for a time, which is rounded to its unit, may that be above 1.
pub fn quotient_as(kind: Kind, dividend: Scaled, count: u64) -> Result<Value<'static>> {
    let value = match kind {
        Kind::Number(dtype) if let Some(format) = dtype.format() => {
            Some(value_of(dtype, dividend.round(format)))
        }
        Kind::Decimal { digits, scale } => {
            dividend.into_decimal(scale).filter(|decimal| decimal.fits(digits)).map(Value::of_decimal)
        }
        _ => {
            let (least, greatest) = match kind {
                Kind::Number(DType::Bool) => (0, 1),
                Kind::Number(dtype) => dtype.range().unwrap_or_default(),
                Kind::Duration { .. } => (i64::MIN.into(), i64::MAX.into()),
                _ => (i128::MIN, i128::MAX),
            };
            dividend
                .nearest_quotient(count)
                .filter(|whole| (least..=greatest).contains(whole))
                .map(Value::Whole)
        }
    };
    value.ok_or(TOO_LARGE)
}

impl Settled {
    fn binary(&self, lane: Lane) -> Option<&Superaccumulator> {
        self.sums.iter().find(|(lanes, _)| *lanes == [lane; 2]).map(|(_, sums)| sums)
    }

    /// Reads each group's totals, of the lanes that are chosen and of the rare cells. `rule` is any of the plan's.
    pub fn totals<'a>(
        &'a self,
        rule: &'a Rule,
        is_chosen: impl Fn(Lanes) -> bool,
    ) -> impl Fn(usize) -> Totals + 'a {
        let chosen = self.sums.iter().filter(|(lanes, _)| is_chosen(*lanes));
        let readers =
            Vec::from_iter(chosen.map(|(lanes, sums)| (*lanes, truesum_exact::Totals::new(rule, sums))));
        move |group| {
            let of_lanes = |(lanes, reader): &(Lanes, truesum_exact::Totals<'_>)| {
                let [x, y] = lanes.map(|lane| if let Lane::Decimal(scale) = lane { scale } else { 0 });
                let [linear, quadratic] = reader.totals(group);
                let products = if self.plan.terms().has_quadratic_sum() { x + y } else { 0 };
                Totals {
                    count: reader.count(group),
                    linear: linear.map(|unscaled| Scaled { unscaled, scale: y }),
                    quadratic: quadratic.map(|unscaled| Scaled { unscaled, scale: products }),
                }
            };
            let parts = readers.iter().map(of_lanes).chain(self.rare.get(&(group as u32)).cloned());
            let join = |mut all: Totals, part| {
                all.merge(self.plan.terms(), part);
                all
            };
            parts.reduce(join).unwrap_or_default()
        }
    }

    fn has_decimals(&self) -> bool {
        !self.rare.is_empty() || self.sums.iter().any(|(lanes, _)| !are_binary(*lanes))
    }

    /// Each group's result, of this kind. An overflow is that of the kind, whichever type it names.
    pub fn finish(&self, operation: Operation, ddof: Option<u64>, kind: Kind) -> Result<Cells<'static>> {
        if let Some(fraction) = operation.fraction() {
            return self.kept.finish(self.size, fraction, kind);
        }
        let statistic = operation.statistic().unwrap_or(self.plan.statistic);
        let (rule, groups) = (Plan { statistic, ..self.plan }.rule([DType::F64; 2]), 0..self.size);
        let ddof = rule.definition.ratio().ddof.map_or(0, |usual| ddof.unwrap_or(usual.into()));
        let rule =
            Rule { ddof, output: if let Kind::Number(dtype) = kind { dtype } else { DType::F64 }, ..rule };
        let (totals, result) = (self.totals(&rule, |_| true), |bits| value_of(rule.output, bits));
        match kind {
            _ if rule.terms().is_extremum() => self.extremes(kind),
            Kind::Number(_) if self.has_decimals() => {
                Cells::of_results(kind, groups.map(|group| totals(group).finish(&rule).map(result)))
            }
            Kind::Number(_) => {
                let mut joined = Superaccumulator::new(self.size);
                let all = match &self.sums[..] {
                    [(_, only)] => only,
                    several => {
                        several.iter().try_for_each(|(_, sums)| joined.merge_at(sums, |group| group))?;
                        &joined
                    }
                };
                let reader = truesum_exact::Totals::new(&rule, all);
                Cells::of_results(kind, groups.map(|group| reader.finish(group).map(result)))
            }
            _ => {
                let exactly = |Totals { count, linear, .. }| match (statistic, count) {
                    (Statistic::Sum, _) => quotient_as(kind, linear.map_err(|_| TOO_LARGE)?, 1),
                    (_, 0) => Ok(Value::Null),
                    _ => quotient_as(kind, linear.map_err(|_| TOO_LARGE)?, count),
                };
                Cells::of_results(kind, groups.map(totals).map(exactly))
            }
        }
    }

    /// That of no cells is null, or for floats NaN.
    fn extremes(&self, kind: Kind) -> Result<Cells<'static>> {
        let (terms, [whole_rule, real_rule]) =
            (self.plan.terms(), [DType::I64, DType::F64].map(|dtype| self.plan.rule([dtype; 2])));
        let (wholes, reals, has_decimals) =
            (self.binary(Lane::Whole), self.binary(Lane::Real), self.has_decimals());
        let decimals = self.totals(&real_rule, |lanes| !are_binary(lanes));
        let format =
            if let Kind::Number(dtype) = kind { dtype.format().map(|format| (dtype, format)) } else { None };
        let extreme = |group: usize| {
            let key = |sums: &Superaccumulator| sums.get(GREATEST_KEY, group) as u64;
            let whole = wholes
                .filter(|sums| sums.get(COUNT, group) > 0)
                .map(|sums| whole_rule.number_of_stored(key(sums)));
            let decimal = has_decimals.then(|| decimals(group)).filter(|totals| totals.count > 0);
            if let Some((dtype, format)) = format {
                let real = reals
                    .map(key)
                    .filter(|&key| key > ONLY_SKIPPED)
                    .map(|key| real_rule.number_of_stored(key));
                let rounded = [whole, real].map(|number| number.map(|number| number.round(format)));
                let all = rounded
                    .into_iter()
                    .chain([decimal.and_then(|best| Some(best.linear.ok()?.round(format)))]);
                return Ok(value_of(dtype, best_float(terms, format, all.flatten())));
            }
            if let (Kind::Number(dtype), Some(whole), None) = (kind, whole, &decimal)
                && let Some(bits) = whole.cast(dtype)
            {
                return Ok(value_of(dtype, bits));
            }
            let mut best = decimal.unwrap_or_default();
            whole
                .map(Scaled::of_number)
                .into_iter()
                .for_each(|x| best.merge(terms, Totals::of_row(terms, x.clone(), x)));
            best.linear
                .ok()
                .filter(|_| best.count > 0)
                .map_or(Ok(Value::Null), |best| quotient_as(kind, best, 1))
        };
        Cells::of_results(kind, (0..self.size).map(extreme))
    }
}

/// A saved state has this key for a group whose floats were all skipped.
const ONLY_SKIPPED: u64 = 1;

/// The extreme of the bits of some floats. Rounding keeps the order, so they may have been rounded first.
fn best_float(terms: Terms, format: Format, floats: impl Iterator<Item = u64>) -> u64 {
    let rank = |&bits: &u64| {
        let magnitude = (bits & !format.sign(true)) as i64;
        let in_order = if bits & format.sign(true) == 0 { magnitude } else { !magnitude };
        (bits == format.nan(), if terms == Terms::Least { !in_order } else { in_order })
    };
    floats.max_by_key(rank).unwrap_or(format.nan())
}
