//! Every operation, described once.

use std::fmt;

use crate::definition::Finisher::{self, All, Any, Extreme, Index, Log};
use crate::definition::Terms::*;
use crate::definition::{Definition, Pivot, Ratio};

const TOTAL: Finisher = Finisher::Ratio(Ratio::TOTAL);
const MEAN: Finisher = Finisher::Ratio(Ratio::MEAN);

/// Divided by n `counts` times, and by n - ddof if there is a default for `ddof`.
const fn quotient(counts: u8, ddof: Option<u8>) -> Finisher {
    Finisher::Ratio(Ratio { counts, ddof, root: false })
}

const fn root(counts: u8, ddof: Option<u8>) -> Finisher {
    Finisher::Ratio(Ratio { counts, ddof, root: true })
}

macro_rules! operations {
    ($(#[$doc:meta] $variant:ident $name:literal: $terms:ident, $pivot:ident, $finisher:expr;)*) => {
        /// A reduction. "Rounded once" is the exact result, rounded to nearest with ties to even.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            $(#[$doc] $variant,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// The name on the command line and in Python.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name,)* }
            }

            #[doc(hidden)]
            #[inline]
            pub fn definition(self) -> Definition {
                match self {
                    $(Op::$variant => Definition { terms: $terms, pivot: Pivot::$pivot, finisher: $finisher },)*
                }
            }
        }
    };
}

// Each row has the terms, the pivot and the finisher. New rows go last, since programs may cast these to numbers.
operations! {
    /// The sum, rounded once.
    Sum "sum": Values, Zero, TOTAL;
    /// The exact mean, rounded once.
    Mean "mean": Values, Zero, MEAN;
    /// The product, rounded once.
    Prod "prod": Factors, Zero, TOTAL;
    /// The least element, with -0 below +0.
    Min "min": Least, Zero, Extreme;
    /// The greatest element, with +0 above -0.
    Max "max": Greatest, Zero, Extreme;
    /// The exact variance, rounded once.
    Var "var": Moments, Element, quotient(1, Some(0));
    /// The square root of the exact variance, rounded once.
    Std "std": Moments, Element, root(1, Some(0));
    /// The sum of the squares, rounded once.
    SumSquares "sum_squares": Squares, Zero, TOTAL;
    /// The sum of the magnitudes, rounded once.
    Norm1 "norm1": Magnitudes, Zero, TOTAL;
    /// The square root of the exact sum of the squares, rounded once.
    Norm2 "norm2": Squares, Zero, root(0, None);
    /// The sum of the products with a second array, rounded once.
    Dot "dot": Products, Zero, TOTAL;
    /// The exact mean, weighted by a second array if there is one, rounded once.
    Average "average": Weighted, Zero, TOTAL;
    /// The first index of the least element, or of the first NaN.
    ArgMin "argmin": Least, Zero, Index;
    /// The first index of the greatest element, or of the first NaN.
    ArgMax "argmax": Greatest, Zero, Index;
    /// Whether any element is not zero.
    Any "any": Nonzeros, Zero, Any;
    /// Whether no element is zero.
    All "all": Nonzeros, Zero, All;
    /// How many elements are not zero.
    CountNonzero "count_nonzero": Nonzeros, Zero, TOTAL;
    /// The log of the sum of the exponentials: reproducible, not exact.
    LogSumExp "logsumexp": Exponentials, Maximum, Log;
    /// The log of the sum: reproducible, not exact.
    LogSum "log_sum": Values, Zero, Log;
    /// The square root of the exact mean of the squares, rounded once.
    Rms "rms": Squares, Zero, root(1, None);
    /// The standard error of the mean: the root of the exact variance over the count, rounded once. `ddof` is 1 by default.
    Sem "sem": Moments, Element, root(2, Some(1));
}

macro_rules! statistics {
    ($($first:ident)*, Count, $($variant:ident)*) => {
        /// What a `Grouping` or an `Accumulator` finds: the count, or any operation that has an exact state to merge.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Statistic {
            $(#[doc = concat!("As [`Op::", stringify!($first), "`].")] $first,)*
            /// How many elements there are, less any NaNs that are skipped.
            Count,
            $(#[doc = concat!("As [`Op::", stringify!($variant), "`].")] $variant,)*
        }

        impl Statistic {
            /// Every statistic.
            pub const ALL: &[Statistic] = &[$(Self::$first,)* Self::Count, $(Self::$variant),*];

            /// The operation of the same name. The count has none.
            pub fn op(self) -> Option<Op> {
                match self { $(Self::$first => Some(Op::$first),)* Self::Count => None, $(Self::$variant => Some(Op::$variant),)* }
            }
        }
    };
}

statistics!(Sum Mean, Count, Min Max Var Std SumSquares Norm1 Norm2 Dot Average Any All CountNonzero LogSum Rms Sem);

impl Statistic {
    /// The name on the command line and in Python.
    pub fn name(self) -> &'static str {
        self.op().map_or("count", Op::name)
    }

    #[doc(hidden)]
    pub fn definition(self) -> Definition {
        let count = Definition { terms: Nothing, pivot: Pivot::Zero, finisher: Finisher::Count };
        self.op().map_or(count, Op::definition)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_with_a_state_to_merge_is_a_statistic() {
        for &op in Op::ALL {
            let is_listed = Statistic::ALL.iter().any(|statistic| statistic.op() == Some(op));
            assert_eq!(is_listed, op.definition().is_mergeable(), "{op:?}");
        }
    }
}
