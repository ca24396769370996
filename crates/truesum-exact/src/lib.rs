//! The definition of every result, in plain integer arithmetic. It is part of `truesum`, which exports what is
//! public of it; the rest may change in any release.
//!
//! An operation is a [`Definition`]. Its terms are added to a [`Superaccumulator`], and [`Totals`] finishes them. Back
//! ends may first estimate a result with a rigorous error bound, and come here for what that cannot decide.

#![allow(missing_docs)]

mod comoment;
mod definition;
mod dtype;
mod dyadic;
mod error;
mod expression;
mod finisher;
mod format;
mod keys;
mod names;
mod natural;
mod number;
mod op;
mod options;
mod product;
mod quantile;
mod rule;
pub mod superaccumulator;
mod terms;
mod totals;

pub use comoment::Comoment;
pub use definition::{Definition, Finisher, Pivot, Ratio, Terms};
pub use dtype::{DType, Element, Scalar};
pub use dyadic::Dyadic;
pub use error::{Error, ErrorKind, Result, try_filled};
pub use expression::{Expression, Quotient, Rounding};
pub use finisher::{Sums, Total};
pub use format::Format;
pub use half::{bf16, f16};
pub use keys::Keying;
pub use natural::Natural;
pub use num_complex::Complex;
pub use number::Number;
pub use op::{Op, Statistic};
pub use options::Options;
pub use product::Product;
pub use quantile::{Fraction, Method, Rank};
pub use rule::{Rule, empty_group};
pub use superaccumulator::Superaccumulator;
pub use terms::{Adder, BATCH, digits_of};
pub use totals::Totals;
