//! Each operation, described once: what it accumulates and what type it gives.

use std::fmt;
use std::str::FromStr;

use crate::error::refuse;
use crate::{DType, Error, Result};

macro_rules! operations {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// A reduction. "Rounded once" is the exact result, rounded to nearest with ties to even.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = $doc] $variant,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// The name on the command line and in Python.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name,)* }
            }

            /// The macro that selects it in a kernel.
            pub(crate) fn flag(self) -> &'static str {
                match self { $(Op::$variant => concat!("OP_", $name),)* }
            }
        }
    };
}

operations! {
    Sum "sum" "The sum, rounded once.",
    Mean "mean" "The exact mean, rounded once.",
    Prod "prod" "The product, rounded once.",
    Min "min" "The least element, with -0 below +0.",
    Max "max" "The greatest element, with +0 above -0.",
    Var "var" "The exact variance, rounded once.",
    Std "std" "The square root of the exact variance, rounded once.",
    SumSquares "sum_squares" "The sum of the squares, rounded once.",
    Norm1 "norm1" "The sum of the magnitudes, rounded once.",
    Norm2 "norm2" "The square root of the exact sum of the squares, rounded once.",
    Dot "dot" "The sum of the products with a second array, rounded once.",
    Average "average" "The exact mean, weighted by a second array if there is one, rounded once.",
    ArgMin "argmin" "The first index of the least element, or of the first NaN.",
    ArgMax "argmax" "The first index of the greatest element, or of the first NaN.",
    Any "any" "Whether any element is not zero.",
    All "all" "Whether no element is zero.",
    CountNonzero "count_nonzero" "How many elements are not zero.",
    LogSumExp "logsumexp" "The log of the sum of the exponentials: reproducible, not exact.",
    LogSum "log_sum" "The log of the sum: reproducible, not exact.",
}

/// What an operation accumulates. Back ends have code for each family, not for each operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Sum(Term),
    /// The sum of the elements and of their squares.
    Moments,
    /// The sum of the products with a second array, and for an average that array's sum.
    Dot,
    Product,
    Extremum,
    /// An extremum and where it is.
    Position,
    /// The sum of e^(x - max), where the second array holds the maxima.
    Exponentials,
}

/// What a sum adds for each element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    Value,
    Magnitude,
    /// One, unless the element is zero.
    Nonzero,
}

impl Op {
    pub(crate) fn family(self) -> Family {
        match self {
            Op::Sum | Op::Mean | Op::LogSum => Family::Sum(Term::Value),
            Op::Norm1 => Family::Sum(Term::Magnitude),
            Op::Any | Op::All | Op::CountNonzero => Family::Sum(Term::Nonzero),
            Op::Var | Op::Std | Op::Norm2 => Family::Moments,
            Op::SumSquares | Op::Dot | Op::Average => Family::Dot,
            Op::Prod => Family::Product,
            Op::Min | Op::Max => Family::Extremum,
            Op::ArgMin | Op::ArgMax => Family::Position,
            Op::LogSumExp => Family::Exponentials,
        }
    }

    /// The type of the result for an input of type `input`, when the caller asked for `wanted`.
    pub(crate) fn output(self, input: DType, wanted: Option<DType>) -> Result<DType> {
        let usual = match self {
            Op::Sum | Op::Mean if input.is_complex() => input,
            _ if input.is_complex() => refuse!(Type, "{self} does not take complex numbers; sum and mean do"),
            Op::ArgMin | Op::ArgMax | Op::CountNonzero => DType::I64,
            Op::Any | Op::All => DType::Bool,
            Op::Min | Op::Max => input,
            _ if input.is_float() => input,
            Op::Sum | Op::Prod | Op::SumSquares | Op::Norm1 | Op::Dot => {
                if input.is_signed_integer() || input == DType::Bool { DType::I64 } else { DType::U64 }
            }
            _ => DType::F64,
        };
        let Some(wanted) = wanted.filter(|&wanted| wanted != usual) else {
            return Ok(usual);
        };
        let (allowed, kinds) = match self {
            Op::Any | Op::All => (false, "bool"),
            Op::ArgMin | Op::ArgMax | Op::CountNonzero => (wanted.is_integer(), "an integer"),
            _ if usual.is_complex() => (wanted.is_complex(), "a complex type"),
            _ if usual.is_float() => (wanted.is_float(), "a float"),
            _ => (wanted.is_float() || wanted.is_integer(), "an integer or a float"),
        };
        if !allowed {
            refuse!(Type, "{self} of {input} gives {kinds}, not {wanted}");
        }
        Ok(wanted)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Op {
    type Err = Error;

    /// Takes the name in any letter case, with `-` or `_` between words.
    fn from_str(text: &str) -> Result<Op> {
        let named = |name: &str| Op::ALL.iter().copied().find(|op| op.name() == name);
        named(text).or_else(|| named(&text.to_ascii_lowercase().replace('-', "_"))).ok_or_else(|| {
            let names: Vec<_> = Op::ALL.iter().map(|op| op.name()).collect();
            Error::Invalid(format!("unknown operation {text:?}; the operations are {}", names.join(", ")))
        })
    }
}
