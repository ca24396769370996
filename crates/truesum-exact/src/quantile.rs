//! Which two elements a quantile lies between, and the one rounding of the point between them. The twin is
//! `series/rank.h` in `truesum-gpu`.

use std::fmt;

use crate::dyadic::Dyadic;
use crate::{Format, Number, Result, refuse};

/// What a quantile is when it falls between two elements. These are NumPy's methods of the same names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The exact point between them, rounded once.
    #[default]
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// The nearer, or if they are equally near, the one whose index is even.
    Nearest,
    /// Their exact mean, rounded once.
    Midpoint,
}

impl Method {
    /// Every method.
    pub const ALL: &[Method] = &[Self::Linear, Self::Lower, Self::Higher, Self::Nearest, Self::Midpoint];

    /// The name on the command line and in Python.
    pub fn name(self) -> &'static str {
        ["linear", "lower", "higher", "nearest", "midpoint"][self as usize]
    }

    /// Whether its result is always one of the elements.
    #[doc(hidden)]
    pub fn picks(self) -> bool {
        !matches!(self, Method::Linear | Method::Midpoint)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The quantile `q / whole`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fraction {
    pub q: f64,
    /// 1, or 100 for a percentile.
    pub whole: f64,
    pub method: Method,
}

/// A place among sorted elements: the index `below`, and `(share[0] + share[1]) / whole` of the way to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rank {
    pub below: usize,
    pub share: [f64; 2],
    pub whole: f64,
}

impl Fraction {
    pub fn check(self) -> Result<()> {
        let (name, Fraction { q, whole, .. }) =
            (if self.whole == 1.0 { "quantile" } else { "percentile" }, self);
        if !(0.0..=whole).contains(&q) {
            refuse!(Invalid, "a {name} must be from 0 to {whole}, and q is {q}");
        }
        Ok(())
    }

    /// Its place among so many elements, of which there is one at least. It needs the default float mode.
    pub fn rank(self, count: usize) -> Rank {
        let (Fraction { q, whole, method }, last) = (self, (count - 1) as f64);
        // NumPy's index, with its two roundings.
        let index = last * (q / whole);
        let (below, share) = match method {
            Method::Linear => return self.exact_rank(last),
            Method::Lower => (index.floor(), 0.0),
            Method::Higher => (index.ceil(), 0.0),
            Method::Nearest => (index.round_ties_even(), 0.0),
            Method::Midpoint => (index.floor(), if index.fract() == 0.0 { 0.0 } else { 0.5 }),
        };
        Rank { below: below as usize, share: [share, 0.0], whole: 1.0 }
    }

    /// `q * last` is two f64s, since `last` is whole. What is left of the greater by a multiple of `whole` is exact: unless
    /// that multiple is zero, it is below 2^7 and a multiple of 2^-46, or for a whole of 1, at most 1 and a multiple of 2^-53.
    fn exact_rank(self, last: f64) -> Rank {
        let (Fraction { q, whole, .. }, high) = (self, self.q * last);
        let (low, mut below) = (q.mul_add(last, -high), (high / whole).floor());
        let rest = |below: f64| (-whole).mul_add(below, high);
        while rest(below) < -low {
            below -= 1.0;
        }
        while below < last && rest(below + 1.0) >= -low {
            below += 1.0;
        }
        Rank { below: below as usize, share: [rest(below), low], whole }
    }
}

impl Rank {
    /// The median's, which every `linear` quantile of a half has too.
    #[inline]
    pub fn middle(count: usize) -> Rank {
        Rank {
            below: (count - 1) / 2,
            share: [if count.is_multiple_of(2) { 0.5 } else { 0.0 }, 0.0],
            whole: 1.0,
        }
    }

    /// Whether the next element has any weight.
    #[inline]
    pub fn is_between(&self) -> bool {
        self.share[0] != -self.share[1]
    }

    /// The index of the last element that has any weight.
    #[inline]
    pub fn above(&self) -> usize {
        self.below + usize::from(self.is_between())
    }

    /// The bits of the point between two different elements, which both have some weight.
    pub fn interpolate(&self, neighbours: [Number; 2], format: Format) -> u64 {
        let exact = |number| match number {
            Number::Finite { negative, magnitude, exponent } => {
                Some(Dyadic::new(negative, &magnitude.into(), exponent.into()))
            }
            _ => None,
        };
        let [high, low, whole] = [self.share[0], self.share[1], self.whole]
            .map(|x| exact(Number::from_f64(x)).unwrap_or_default());
        match neighbours.map(exact) {
            [Some(lower), Some(upper)] => {
                let base = lower.times(&whole);
                base.plus(&upper.minus(lower).times(&high.plus(&low))).round_quotient(&whole, format)
            }
            [None, None] => format.nan(),
            [None, _] => neighbours[0].round(format),
            [_, None] => neighbours[1].round(format),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_rank_is_exact_where_the_rounded_one_is_whole() {
        let rank = |q, whole, count| Fraction { q, whole, method: Method::Linear }.rank(count);
        // The f64 nearest to 0.1 is above it, and the one nearest to 0.3 below.
        assert_eq!(
            [rank(0.1, 1.0, 11), rank(0.3, 1.0, 11)].map(|rank| [rank.below, rank.above()]),
            [[1, 2], [2, 3]]
        );
        assert_eq!(
            [rank(10.0, 100.0, 11), rank(100.0, 100.0, 1 << 53)].map(|rank| rank.above()),
            [1, (1 << 53) - 1]
        );
    }
}
