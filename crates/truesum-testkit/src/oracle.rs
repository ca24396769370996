//! The specification in big integers. It shares no code with the library, and rounds another way: by
//! searching the output type's bit patterns.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};
use truesum::{DType, Method, Op};

use crate::functions::{exp, log, log_1p};

/// `mantissa * 2^exponent`.
#[derive(Debug, Clone)]
pub struct Exact(BigInt, i64);

impl Exact {
    pub fn whole(value: impl Into<BigInt>) -> Exact {
        Exact(value.into(), 0)
    }

    fn at(&self, exponent: i64) -> BigInt {
        &self.0 << (self.1 - exponent) as usize
    }

    fn add(&self, other: &Exact) -> Exact {
        let exponent = self.1.min(other.1);
        Exact(self.at(exponent) + other.at(exponent), exponent)
    }

    fn mul(&self, other: &Exact) -> Exact {
        Exact(&self.0 * &other.0, self.1 + other.1)
    }

    fn neg(&self) -> Exact {
        Exact(-&self.0, self.1)
    }

    fn abs(&self) -> Exact {
        Exact(self.0.abs(), self.1)
    }

    fn cmp(&self, other: &Exact) -> Ordering {
        self.add(&other.neg()).0.cmp(&BigInt::zero())
    }
}

#[derive(Debug, Clone)]
pub enum Value {
    Nan,
    Infinity { negative: bool },
    Finite { exact: Exact, negative: bool },
}

/// A float type's fraction and exponent bits.
pub fn layout(dtype: DType) -> Option<(u32, u32)> {
    match dtype {
        DType::F16 => Some((10, 5)),
        DType::BF16 => Some((7, 8)),
        DType::F32 => Some((23, 8)),
        DType::F64 => Some((52, 11)),
        _ => None,
    }
}

/// The value of a pattern with no sign. Infinity's pattern gives the power of two past the greatest.
fn unsigned(bits: u64, (fraction, exponent): (u32, u32)) -> Exact {
    let (field, rest, bias) =
        ((bits >> fraction) as i64, bits & ((1 << fraction) - 1), (1i64 << (exponent - 1)) - 1);
    let mantissa = if field == 0 { rest } else { rest + (1 << fraction) };
    Exact(mantissa.into(), field.max(1) - bias - i64::from(fraction))
}

impl Value {
    pub fn of(dtype: DType, bits: u64) -> Value {
        let width = 8 * dtype.size() as u32;
        let (sign, rest) = (bits >> (width - 1) == 1, bits & ((1 << (width - 1)) - 1));
        match layout(dtype) {
            Some(format @ (fraction, exponent)) => match rest.cmp(&(((1 << exponent) - 1) << fraction)) {
                Ordering::Greater => Value::Nan,
                Ordering::Equal => Value::Infinity { negative: sign },
                Ordering::Less if sign => {
                    Value::Finite { exact: unsigned(rest, format).neg(), negative: true }
                }
                Ordering::Less => Value::Finite { exact: unsigned(rest, format), negative: false },
            },
            None if dtype == DType::Bool => Value::finite(Exact::whole(u8::from(bits != 0))),
            None if dtype.is_signed_integer() && sign => {
                Value::finite(Exact::whole(i128::from(bits) - (1 << width)))
            }
            None => Value::finite(Exact::whole(bits)),
        }
    }

    fn finite(exact: Exact) -> Value {
        Value::Finite { negative: exact.0.is_negative(), exact }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Value::Nan)
    }

    fn is_zero(&self) -> bool {
        matches!(self, Value::Finite { exact, .. } if exact.0.is_zero())
    }

    fn is_negative(&self) -> bool {
        matches!(self, Value::Infinity { negative: true } | Value::Finite { negative: true, .. })
    }

    fn abs(&self) -> Value {
        match self {
            Value::Nan => Value::Nan,
            Value::Infinity { .. } => Value::Infinity { negative: false },
            Value::Finite { exact, .. } => Value::finite(exact.abs()),
        }
    }

    fn add(&self, other: &Value) -> Value {
        match (self, other) {
            (Value::Finite { exact: a, .. }, Value::Finite { exact: b, .. }) => Value::finite(a.add(b)),
            (Value::Finite { .. }, special) | (special, Value::Finite { .. }) => special.clone(),
            (Value::Infinity { negative: a }, Value::Infinity { negative: b }) if a == b => self.clone(),
            _ => Value::Nan,
        }
    }

    fn mul(&self, other: &Value) -> Value {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Value::Finite { exact: a, .. }, Value::Finite { exact: b, .. }) => {
                Value::Finite { exact: a.mul(b), negative }
            }
            _ if self.is_nan() || other.is_nan() || self.is_zero() || other.is_zero() => Value::Nan,
            _ => Value::Infinity { negative },
        }
    }

    /// The order of two numbers, with the zeros equal.
    #[allow(clippy::should_implement_trait)]
    pub fn cmp(&self, other: &Value) -> Ordering {
        let rank = |value: &Value| match value {
            Value::Infinity { negative } => 1 - 2 * i32::from(*negative),
            _ => 0,
        };
        match (self, other) {
            (Value::Finite { exact: a, .. }, Value::Finite { exact: b, .. }) => a.cmp(b),
            _ => rank(self).cmp(&rank(other)),
        }
    }

    pub fn to_f64(&self) -> f64 {
        f64::from_bits(store(self, DType::F64).unwrap())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Empty,
    Overflow,
    ZeroWeights,
}

/// The pattern nearest to a number with no sign, given how each candidate compares with that number.
fn nearest(format: (u32, u32), compare: impl Fn(&Exact) -> Ordering) -> u64 {
    let (mut low, mut high) = (0, ((1u64 << format.1) - 1) << format.0);
    while low < high {
        let middle = low + (high - low) / 2;
        let tie = unsigned(middle, format).add(&unsigned(middle + 1, format)).mul(&Exact(BigInt::one(), -1));
        match compare(&tie) {
            Ordering::Equal => return middle + middle % 2,
            Ordering::Greater => high = middle,
            Ordering::Less => low = middle + 1,
        }
    }
    low
}

/// `value / divisor`, or its square root, in a float type.
fn quotient(value: &Value, divisor: &Exact, root: bool, dtype: DType) -> u64 {
    let format @ (fraction, exponent) = layout(dtype).unwrap();
    let infinity = ((1u64 << exponent) - 1) << fraction;
    let sign = u64::from(value.is_negative() != (divisor.0.is_negative() && !value.is_zero()))
        << (fraction + exponent);
    match value {
        Value::Nan => infinity | 1 << (fraction - 1),
        Value::Infinity { .. } => sign | infinity,
        Value::Finite { exact, .. } => {
            let (exact, divisor) = (exact.abs(), divisor.abs());
            sign | nearest(format, |x| if root { x.mul(x) } else { x.clone() }.mul(&divisor).cmp(&exact))
        }
    }
}

fn store(value: &Value, dtype: DType) -> Result<u64, Failure> {
    let (Value::Finite { exact, .. }, None) = (value, layout(dtype)) else {
        return Ok(quotient(value, &Exact::whole(1), false, dtype));
    };
    let (whole, width) = (i128::try_from(exact.at(0)).map_err(|_| Failure::Overflow)?, 8 * dtype.size());
    let range = if dtype.is_signed_integer() { -1 << (width - 1)..1 << (width - 1) } else { 0..1 << width };
    if range.contains(&whole) { Ok((whole & ((1 << width) - 1)) as u64) } else { Err(Failure::Overflow) }
}

fn total(terms: impl Iterator<Item = Value>) -> Value {
    terms.fold(Value::finite(Exact::whole(0)), |sum, term| sum.add(&term))
}

fn product(factors: &[Value]) -> Value {
    match factors {
        [] => Value::finite(Exact::whole(1)),
        [only] => only.clone(),
        _ => product(&factors[..factors.len() / 2]).mul(&product(&factors[factors.len() / 2..])),
    }
}

/// NumPy's promotion of two real types.
pub fn promoted(a: DType, b: DType) -> DType {
    use DType::*;
    // The bits that a type's magnitudes take.
    let bits = |dtype: DType| {
        if dtype == Bool { 1 } else { 8 * dtype.size() - usize::from(dtype.is_signed_integer()) }
    };
    match (layout(a), layout(b)) {
        _ if a == b => a,
        (Some(_), Some(_)) => {
            if a == F64 || b == F64 {
                F64
            } else {
                F32
            }
        }
        (None, Some(_)) => promoted(b, a),
        (Some(_), None) if b.size() < a.size() => a,
        (Some(_), None) => {
            if b.size() == 2 && a != F64 {
                F32
            } else {
                F64
            }
        }
        (None, None) => {
            let types = if a.is_signed_integer() || b.is_signed_integer() {
                [I8, I16, I32, I64]
            } else {
                [U8, U16, U32, U64]
            };
            types.into_iter().find(|&wide| bits(wide) >= bits(a).max(bits(b))).unwrap_or(F64)
        }
    }
}

/// The type of a result for which no type was asked.
pub fn usual_output(op: Op, input: DType, second: Option<DType>) -> DType {
    let both = second.map_or(input, |second| promoted(input, second));
    match op {
        Op::ArgMin | Op::ArgMax | Op::CountNonzero => DType::I64,
        Op::Any | Op::All => DType::Bool,
        Op::Min | Op::Max => input,
        Op::Average if layout(input).is_none() => DType::F64,
        _ if layout(both).is_some() => both,
        Op::Sum | Op::Prod | Op::SumSquares | Op::Norm1 | Op::Dot
            if both.is_signed_integer() || both == DType::Bool =>
        {
            DType::I64
        }
        Op::Sum | Op::Prod | Op::SumSquares | Op::Norm1 | Op::Dot => DType::U64,
        _ => DType::F64,
    }
}

/// The covariance of two variables, or without a `ddof` their correlation.
pub fn covariance(x: &[Value], y: &[Value], ddof: Option<u64>, output: DType) -> u64 {
    let (count, nan) = (Exact::whole(x.len()), quotient(&Value::Nan, &Exact::whole(1), false, output));
    // Each deviation from the mean, times the count.
    let deviations = |values: &[Value]| match total(values.iter().cloned()) {
        Value::Finite { exact, .. } => Some(Vec::from_iter(
            values.iter().map(|x| x.mul(&Value::finite(count.clone())).add(&Value::finite(exact.neg()))),
        )),
        _ => None,
    };
    let (Some(x), Some(y)) = (deviations(x), deviations(y)) else { return nan };
    let products = |x: &[Value], y: &[Value]| total(x.iter().zip(y).map(|(x, y)| x.mul(y)));
    let (both, sign) = (products(&x, &y), 1 << (8 * output.size() - 1));
    match (ddof, products(&x, &x).mul(&products(&y, &y))) {
        (Some(ddof), _) if x.len() as u64 > ddof => {
            quotient(&both, &count.mul(&count).mul(&Exact::whole(x.len() as u64 - ddof)), false, output)
        }
        (None, Value::Finite { exact, .. }) if !exact.0.is_zero() => {
            quotient(&both.mul(&both), &exact, true, output) | if both.is_negative() { sign } else { 0 }
        }
        _ => nan,
    }
}

/// In ascending order, with -0 before +0. With a NaN there is no order, and it gives nothing.
pub fn sorted(values: &[Value]) -> Vec<Value> {
    let mut sorted = if values.iter().any(Value::is_nan) { Vec::new() } else { values.to_vec() };
    sorted.sort_by(|a, b| b.is_negative().cmp(&a.is_negative()).then_with(|| a.cmp(b)));
    sorted
}

/// The quantile `q / whole`.
pub fn quantile(values: &[Value], fraction: [f64; 2], method: Method, output: DType) -> u64 {
    quantile_of_sorted(&sorted(values), fraction, method, output)
}

pub fn quantile_of_sorted(sorted: &[Value], [q, whole]: [f64; 2], method: Method, output: DType) -> u64 {
    let (Some(last), Value::Finite { exact, .. }) =
        (sorted.len().checked_sub(1), Value::of(DType::F64, q.to_bits()))
    else {
        return store(&Value::Nan, output).unwrap();
    };
    // The index, times the divisor.
    let numpys = last as f64 * (q / whole);
    let (index, divisor) = match method {
        Method::Linear => (exact.mul(&Exact::whole(last)), whole as usize),
        Method::Lower => (Exact::whole(numpys.floor() as usize), 1),
        Method::Higher => (Exact::whole(numpys.ceil() as usize), 1),
        Method::Nearest => (Exact::whole(numpys.round_ties_even() as usize), 1),
        _ => (Exact::whole((numpys.floor() + numpys.ceil()) as usize), 2),
    };
    let past = |at: usize| index.add(&Exact::whole(at * divisor).neg());
    let below = (0..=last.min(numpys as usize + 1)).rev().find(|&at| !past(at).0.is_negative()).unwrap();
    let (lower, upper) = (&sorted[below], &sorted[last.min(below + 1)]);
    if past(below).0.is_zero() || (lower.cmp(upper).is_eq() && lower.is_negative() == upper.is_negative()) {
        return if output == DType::Bool {
            u64::from(!lower.is_zero())
        } else {
            store(lower, output).unwrap()
        };
    }
    let weighted =
        lower.mul(&Value::finite(past(below + 1).neg())).add(&upper.mul(&Value::finite(past(below))));
    quotient(&weighted, &Exact::whole(divisor), false, output)
}

pub struct Question {
    pub op: Op,
    pub input: DType,
    pub output: DType,
    pub ddof: u64,
    pub initial: Option<Value>,
}

/// One output, from its kept elements: each with its index and its partner in the second array.
/// `had_some` says whether there were any before NaNs were skipped.
pub fn answer(
    question: &Question,
    elements: &[(usize, Value, Option<Value>)],
    had_some: bool,
) -> Result<u64, Failure> {
    let Question { op, output, ddof, .. } = *question;
    let (xs, count) = (|| elements.iter().map(|(_, x, _)| x.clone()), elements.len() as u64);
    let products = || total(elements.iter().map(|(_, x, y)| x.mul(y.as_ref().unwrap_or(x))));
    let nonzero = xs().filter(|x| !x.is_zero()).count() as u64;
    let wanted = if matches!(op, Op::Min | Op::ArgMin) { Ordering::Less } else { Ordering::Greater };
    let exactly = |x: f64| Value::of(DType::F64, x.to_bits());
    match op {
        Op::Sum => store(&total(xs()), output),
        Op::Norm1 => store(&total(xs().map(|x| x.abs())), output),
        Op::Dot | Op::SumSquares => store(&products(), output),
        Op::Norm2 => Ok(quotient(&products(), &Exact::whole(1), true, output)),
        Op::Prod => match product(&xs().collect::<Vec<_>>()) {
            zero if zero.is_zero() && layout(question.input).is_none() => store(&zero.abs(), output),
            value => store(&value, output),
        },
        Op::Mean | Op::Average | Op::Rms if count == 0 => store(&Value::Nan, output),
        Op::Rms => Ok(quotient(&products(), &Exact::whole(count), true, output)),
        Op::Mean => Ok(quotient(&total(xs()), &Exact::whole(count), false, output)),
        Op::Average => match total(elements.iter().map(|(_, _, weight)| weight.clone().unwrap())) {
            weights if weights.is_zero() => Err(Failure::ZeroWeights),
            Value::Finite { exact, .. } => Ok(quotient(&products(), &exact, false, output)),
            _ => store(&Value::Nan, output),
        },
        Op::Var | Op::Std | Op::Sem => match total(xs()) {
            Value::Finite { exact: sum, .. } if count > ddof => {
                // Each deviation from the mean, times the count.
                let (n, shift) = (Exact::whole(count), Value::finite(sum.neg()));
                let squares =
                    total(xs().map(|x| x.mul(&Value::finite(n.clone())).add(&shift)).map(|d| d.mul(&d)));
                let divisor = n.mul(&n).mul(&Exact::whole(count - ddof));
                Ok(quotient(
                    &squares,
                    &if op == Op::Sem { divisor.mul(&n) } else { divisor },
                    op != Op::Var,
                    output,
                ))
            }
            _ => store(&Value::Nan, output),
        },
        Op::Min | Op::Max => {
            let better = |best: Value, x: Value| {
                let order = x.cmp(&best).then(best.is_negative().cmp(&x.is_negative()));
                if x.is_nan() || (!best.is_nan() && order == wanted) { x } else { best }
            };
            let best = xs().chain(question.initial.clone()).reduce(better);
            store(&best.or(had_some.then_some(Value::Nan)).ok_or(Failure::Empty)?, output)
        }
        Op::ArgMin | Op::ArgMax => {
            let beats = |x: &Value, best: &Value| !best.is_nan() && (x.is_nan() || x.cmp(best) == wanted);
            let best = elements.iter().reduce(|best, next| if beats(&next.1, &best.1) { next } else { best });
            Ok(best.ok_or(Failure::Empty)?.0 as u64)
        }
        Op::Any => Ok((nonzero > 0).into()),
        Op::All => Ok((nonzero == count).into()),
        Op::CountNonzero => store(&Value::finite(Exact::whole(nonzero)), output),
        // These two are defined by exact sums around those of `functions`.
        Op::LogSum => match total(xs()) {
            sum if sum.is_zero() => store(&exactly(f64::NEG_INFINITY), output),
            sum if sum.is_negative() => store(&Value::Nan, output),
            Value::Finite { exact, .. } => {
                let scale = exact.1 + exact.0.bits() as i64;
                let mantissa = Value::finite(Exact(exact.0, exact.1 - scale)).to_f64();
                store(&exactly(log(mantissa, scale)), output)
            }
            special => store(&special, output),
        },
        Op::LogSumExp => {
            let xs: Vec<f64> = xs().map(|x| x.to_f64()).collect();
            let greatest = xs.iter().fold(f64::NEG_INFINITY, |a, &b| if b > a || b.is_nan() { b } else { a });
            if !greatest.is_finite() {
                return store(&exactly(greatest), output);
            }
            let rest = total(xs.iter().map(|x| exp(x - greatest)).chain([-1.0]).map(exactly));
            store(&exactly(greatest + log_1p(rest.to_f64())), output)
        }
        _ => unreachable!("{op} has no oracle"),
    }
}
