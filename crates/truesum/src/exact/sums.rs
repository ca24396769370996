//! Every operation that is a function of a count and one or two exact sums.

use super::dyadic::Dyadic;
use super::wide::{Span, Wide};
use super::{Format, Number};
use crate::job::Rule;
use crate::op::{Family, Term};
use crate::{DType, Error, Op, Result};

/// What the linear sum adds for an element `x`, beside the second array's `y`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linear {
    Of(Term),
    /// `y`.
    Weight,
    /// e^(x - y), as `truesum_math` computes it in f64.
    Exponential,
}

impl Rule {
    pub fn linear(&self) -> (Linear, Span) {
        match (self.op.family(), self.second) {
            (Family::Sum(Term::Nonzero), _) => (Linear::Of(Term::Nonzero), Span::of(DType::Bool)),
            (Family::Sum(term), _) => (Linear::Of(term), Span::of(self.input)),
            (Family::Exponentials, _) => (Linear::Exponential, Span::of(DType::F64)),
            (Family::Dot, Some(second)) => (Linear::Weight, Span::of(second)),
            _ => (Linear::Of(Term::Value), Span::of(self.input)),
        }
    }

    /// The span of the sum of products, if there is one: `x * y`, or with no second array `x * x`.
    pub fn quadratic(&self) -> Option<Span> {
        matches!(self.op.family(), Family::Moments | Family::Dot)
            .then(|| Span::of(self.input).times(Span::of(self.second.unwrap_or(self.input))))
    }
}

#[derive(Clone)]
pub(crate) struct Sums {
    term: Linear,
    count: u64,
    linear: Wide,
    quadratic: Option<Wide>,
    /// `logsumexp`'s maximum.
    pivot: Option<f64>,
}

impl Sums {
    pub fn new(rule: &Rule) -> Sums {
        let (term, span) = rule.linear();
        Sums {
            term,
            count: 0,
            linear: Wide::new(span),
            quadratic: rule.quadratic().map(Wide::new),
            pivot: None,
        }
    }

    /// Words in the form that kernels write: the count, the pivot's bits, then each accumulator.
    pub fn words(rule: &Rule) -> usize {
        2 + rule.linear().1.words() + rule.quadratic().map_or(0, Span::words)
    }

    pub fn add_words(&mut self, words: &[i64]) {
        let (linear, quadratic) = words[2..].split_at(self.linear.words().len());
        self.count += words[0] as u64;
        self.pivot = Some(f64::from_bits(words[1] as u64));
        self.linear.add_words(linear);
        self.quadratic.iter_mut().for_each(|wide| wide.add_words(quadratic));
    }

    #[inline]
    pub(super) fn add(&mut self, x: Number, y: Number) {
        self.count += 1;
        self.linear.add(match self.term {
            Linear::Of(Term::Value) => x,
            Linear::Of(Term::Magnitude) => x.abs(),
            Linear::Of(Term::Nonzero) => Number::whole(false, u64::from(!x.is_zero())),
            Linear::Weight => y,
            Linear::Exponential => Number::from_f64(truesum_math::exp(
                x.to_f64() - *self.pivot.get_or_insert_with(|| y.to_f64()),
            )),
        });
        if let Some(quadratic) = &mut self.quadratic {
            quadratic.add_product(x, if self.term == Linear::Weight { y } else { x });
        }
    }

    pub(super) fn merge(&mut self, other: &Sums) {
        self.count += other.count;
        self.pivot = self.pivot.or(other.pivot);
        self.linear.add_words(other.linear.words());
        if let (Some(ours), Some(theirs)) = (&mut self.quadratic, &other.quadratic) {
            ours.add_words(theirs.words());
        }
    }

    /// The result's bits.
    pub fn finish(self, rule: &Rule) -> Result<u64> {
        let quadratic = self.quadratic.map_or(Err(Number::Nan), Wide::total);
        Totals { count: self.count, linear: self.linear.total(), quadratic, pivot: self.pivot }.finish(rule)
    }
}

/// Each sum, or else the infinity or NaN that it is.
pub(crate) struct Totals {
    count: u64,
    linear: std::result::Result<Dyadic, Number>,
    quadratic: std::result::Result<Dyadic, Number>,
    pivot: Option<f64>,
}

impl Totals {
    /// From the counts of NaNs and of each infinity, and the digits of the elements' sum and of their squares'.
    pub fn of_digits<D: Iterator<Item = (i32, i64)>>(
        count: u64,
        specials: [i64; 3],
        sum: D,
        squares: D,
    ) -> Totals {
        let linear = Number::of_specials(&specials).map_or_else(|| Ok(Dyadic::of_digits(sum)), Err);
        Totals { count, linear, quadratic: Ok(Dyadic::of_digits(squares)), pivot: None }
    }

    /// The result's bits.
    pub fn finish(self, rule: &Rule) -> Result<u64> {
        // Infinities, NaNs, quotients and roots arise only where the output is a float.
        let format = rule.output.format().unwrap_or(Format::F64);
        let (count, one) = (Dyadic::whole(self.count), Dyadic::whole(1));
        Ok(match (rule.op, self.linear, self.quadratic) {
            (Op::Mean | Op::Average, ..) if self.count == 0 => format.nan(),
            (Op::Sum | Op::Norm1 | Op::CountNonzero, Ok(sum), _) => sum.store(rule.output)?,
            (Op::Mean, Ok(sum), _) => sum.round_quotient(&count, format),
            (Op::Sum | Op::Norm1 | Op::Mean, Err(special), _) => special.round(format),
            (Op::Any, Ok(sum), _) => u64::from(!sum.is_zero()),
            (Op::All, Ok(sum), _) => u64::from(count.minus(&sum).is_zero()),

            (Op::Dot | Op::SumSquares, _, Ok(products)) => products.store(rule.output)?,
            (Op::Norm2, _, Ok(squares)) => squares.round_root(&one, format),
            (Op::Dot | Op::SumSquares | Op::Norm2, _, Err(special)) => special.round(format),
            (Op::Average, Ok(weights), _) if weights.is_zero() => return Err(Error::ZeroWeights),
            (Op::Average, Ok(weights), Ok(products)) => products.round_quotient(&weights, format),
            (Op::Average, Ok(weights), Err(Number::Infinite { negative })) => {
                Number::Infinite { negative: negative != weights.negative }.round(format)
            }
            (Op::Var | Op::Std, Ok(sum), Ok(squares)) if self.count > rule.ddof => {
                let spread = count.times(&squares).minus(&sum.times(&sum));
                let divisor = count.times(&Dyadic::whole(self.count - rule.ddof));
                match rule.op {
                    Op::Var => spread.round_quotient(&divisor, format),
                    _ => spread.round_root(&divisor, format),
                }
            }

            (Op::LogSum | Op::LogSumExp, Ok(sum), _) if sum.is_zero() => {
                Number::Infinite { negative: true }.round(format)
            }
            (Op::LogSum, Err(infinity @ Number::Infinite { negative: false }), _) => infinity.round(format),
            (Op::LogSum, Ok(sum), _) if !sum.negative => {
                // The sum is rounded to 53 bits with its exponent set aside, so it cannot overflow.
                let scale = sum.exponent + sum.magnitude.bits() as i64;
                let mantissa = Dyadic { exponent: sum.exponent - scale, ..sum }.store(DType::F64)?;
                Number::from_f64(truesum_math::log_scaled(f64::from_bits(mantissa), scale as i32))
                    .round(format)
            }
            (Op::LogSumExp, Ok(sum), _) => {
                let rest = f64::from_bits(sum.minus(&one).store(DType::F64)?);
                Number::from_f64(self.pivot.unwrap_or(f64::NAN) + truesum_math::log_1p(rest)).round(format)
            }
            _ => format.nan(),
        })
    }
}
