//! From exact sums to a result: the one quotient, root and rounding. The twins are `exact/finisher.h` and
//! `wgsl/finisher.wgsl` in `truesum-gpu`.

use crate::dyadic::Dyadic;
use crate::{DType, Error, Finisher, Format, Number, Ratio, Result, Rule, Terms};

/// A sum, or else the infinity or NaN that it is.
pub type Total = std::result::Result<Dyadic, Number>;

pub fn exactly(number: Number, dtype: DType) -> Result<u64> {
    number.cast(dtype).ok_or(Error::Overflow(dtype))
}

/// All that is known of one output, unless it is an extremum or a product.
pub struct Sums {
    pub count: u64,
    /// The linear and the quadratic one.
    pub totals: [Total; 2],
    /// For decimals: what the linear sum is to be divided by, and the quadratic one by its square.
    pub unit: Option<Dyadic>,
    pub pivot: Option<f64>,
}

impl Sums {
    pub fn finish(self, rule: &Rule) -> Result<u64> {
        // Infinities, NaNs, quotients and roots arise only where the output is a float.
        let (format, [linear, _]) = (rule.output.format().unwrap_or(Format::F64), &self.totals);
        match rule.definition.finisher {
            Finisher::Ratio(_) if rule.has_count() && self.count <= rule.ddof => Ok(format.nan()),
            Finisher::Ratio(ratio) => self.ratio(ratio, rule, format),
            Finisher::Count => exactly(Number::whole(false, self.count), rule.output),
            Finisher::Any => Ok(linear.as_ref().is_ok_and(|sum| !sum.is_zero()).into()),
            Finisher::All => {
                Ok(linear.as_ref().is_ok_and(|sum| sum.minus(Dyadic::whole(self.count)).is_zero()).into())
            }
            Finisher::Log => Ok(self.log().round(format)),
            Finisher::Extreme | Finisher::Index => unreachable!("an extremum has no sums"),
        }
    }

    fn ratio(self, ratio: Ratio, rule: &Rule, format: Format) -> Result<u64> {
        let (n, [linear, quadratic]) = (Dyadic::whole(self.count), self.totals);
        let mut divisor =
            self.unit.map(|unit| if rule.terms().has_quadratic_sum() { unit.times(&unit) } else { unit });
        let dividend = match (rule.terms(), linear, quadratic) {
            (Terms::Moments, Ok(sum), Ok(squares)) => Ok(n.times(&squares).minus(sum.times(&sum))),
            (Terms::Weighted, Ok(weights), products) if !weights.is_zero() => {
                let sign = Number::whole(divisor.insert(weights).negative, 1);
                products.map_err(|special| special.times_special(sign))
            }
            (Terms::Weighted, Ok(_), _) if !rule.is_grouped => return Err(Error::ZeroWeights),
            (Terms::Moments | Terms::Weighted, ..) => Err(Number::Nan),
            (Terms::Squares | Terms::Products, _, products) => products,
            (_, sum, _) => sum,
        };
        let freedom = ratio.ddof.map(|_| Dyadic::whole(self.count - rule.ddof));
        let factors = std::iter::repeat_n(n, ratio.counts.into()).chain(freedom).chain(divisor);
        match (dividend, factors.reduce(|divisor, factor| divisor.times(&factor))) {
            (Err(special), _) => Ok(special.round(format)),
            (Ok(dividend), divisor) if ratio.root => {
                Ok(dividend.round_root(&divisor.unwrap_or(Dyadic::whole(1)), format))
            }
            (Ok(dividend), Some(divisor)) => Ok(dividend.round_quotient(&divisor, format)),
            (Ok(total), None) => total.store(rule.output),
        }
    }

    fn log(self) -> Number {
        let (unit, [linear, _]) = (self.unit.unwrap_or(Dyadic::whole(1)), self.totals);
        let nearest = |sum: Dyadic| f64::from_bits(sum.round_quotient(&unit, Format::F64));
        match (linear, self.pivot) {
            (Ok(sum), _) if sum.is_zero() => Number::Infinite { negative: true },
            // The maximum's own term is one.
            (Ok(sum), Some(pivot)) => {
                Number::from_f64(pivot + truesum_math::log_1p(nearest(sum.minus(Dyadic::whole(1)))))
            }
            (Ok(sum), None) if !sum.negative => {
                // The sum is rounded to 53 bits with its exponent set aside, so it cannot overflow.
                let scale = sum.exponent + sum.magnitude.bits() as i64;
                let mantissa = nearest(Dyadic { exponent: sum.exponent - scale, ..sum });
                Number::from_f64(truesum_math::log_scaled(mantissa, scale as i32))
            }
            (Err(infinity @ Number::Infinite { negative: false }), _) => infinity,
            _ => Number::Nan,
        }
    }
}
