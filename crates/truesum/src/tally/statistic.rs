//! The statistics, and what each keeps.

use std::fmt;
use std::str::FromStr;

use crate::error::refuse;
use crate::job::Rule;
use crate::{DType, Error, Op, Result};

/// What a [`Grouping`](crate::Grouping) or an [`Accumulator`](crate::Accumulator) finds. Each has the result of the
/// [`Op`] of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Statistic {
    Sum,
    Mean,
    /// How many elements there are, less any NaNs that are skipped.
    Count,
    Min,
    Max,
    Var,
    Std,
}

impl Statistic {
    /// Every statistic.
    pub const ALL: &[Statistic] =
        &[Self::Sum, Self::Mean, Self::Count, Self::Min, Self::Max, Self::Var, Self::Std];

    /// The name on the command line and in Python.
    pub fn name(self) -> &'static str {
        if self == Statistic::Count { "count" } else { self.op().name() }
    }

    pub(super) fn op(self) -> Op {
        [Op::Sum, Op::Mean, Op::CountNonzero, Op::Min, Op::Max, Op::Var, Op::Std][self as usize]
    }

    pub(super) fn is_extreme(self) -> bool {
        matches!(self, Statistic::Min | Statistic::Max)
    }

    pub(super) fn has_sum(self) -> bool {
        !self.is_extreme() && self != Statistic::Count
    }

    pub(super) fn has_squares(self) -> bool {
        matches!(self, Statistic::Var | Statistic::Std)
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Statistic {
    type Err = Error;

    /// Takes the name in any letter case.
    fn from_str(text: &str) -> Result<Statistic> {
        match Statistic::ALL.iter().find(|statistic| statistic.name().eq_ignore_ascii_case(text)) {
            Some(&statistic) => Ok(statistic),
            None => refuse!(
                Invalid,
                "groups, tables and partial results have sum, mean, count, min, max, var and std, not {text:?}"
            ),
        }
    }
}

/// The options that groups and accumulators share.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Options {
    pub statistic: Statistic,
    pub dtype: Option<DType>,
    pub skip_nan: bool,
    pub ddof: u64,
}

impl Options {
    pub fn new(statistic: Statistic) -> Options {
        Options { statistic, dtype: None, skip_nan: false, ddof: 0 }
    }

    pub fn recipe(self, input: DType) -> Result<Recipe> {
        let Options { statistic, skip_nan, ddof, .. } = self;
        if ddof != 0 && !statistic.has_squares() {
            refuse!(Invalid, "ddof is for var and std, not {statistic}");
        } else if input.is_complex() && skip_nan {
            refuse!(Unsupported, "groups and accumulators cannot skip complex NaNs; a plain reduction can");
        }
        let named =
            |error: Error| Error::Type(error.to_string().replace(statistic.op().name(), statistic.name()));
        let output = statistic.op().output(input, self.dtype).map_err(named)?;
        let (op, input) = (statistic.op(), input.part());
        let rule = Rule { op, input, second: None, output: output.part(), skip_nan, ddof, initial: None };
        Ok(Recipe { statistic, rule, output })
    }
}

/// A statistic of one type of input. The rule is for each part of a complex number.
#[derive(Debug, Clone, Copy)]
pub(super) struct Recipe {
    pub statistic: Statistic,
    pub rule: Rule,
    pub output: DType,
}

/// The key of an output that has seen only NaNs that were skipped. Zero has seen nothing.
pub(super) const ONLY_SKIPPED: u64 = 1;
pub(super) const NAN_KEY: u64 = u64::MAX;

impl Recipe {
    /// An element travels in a lane of 64 bits: as an f64, unless it is an integer that may be too long for one.
    pub fn is_whole(&self) -> bool {
        matches!(self.rule.input, DType::I64 | DType::U64)
    }

    /// The type of a lane.
    pub fn lane(&self) -> DType {
        if self.is_whole() { self.rule.input } else { DType::F64 }
    }

    /// Every key of a long integer is in use, so only a count can show that there were none.
    pub fn has_count(&self) -> bool {
        if self.statistic.is_extreme() { self.is_whole() } else { self.statistic != Statistic::Sum }
    }

    /// What to flip in a lane to make its key, apart from a negative float's magnitude.
    #[inline(always)]
    pub fn flip(&self) -> u64 {
        let sign = if self.rule.input == DType::U64 { 0 } else { 1 << 63 };
        if self.statistic == Statistic::Min { !sign } else { sign }
    }

    /// Orders lanes so that the wanted one has the greatest key. A float's is neither 0, 1 nor the greatest.
    #[inline(always)]
    pub fn key_of(&self, lane: u64) -> u64 {
        match (self.is_whole(), f64::from_bits(lane).is_nan()) {
            (true, _) => lane ^ self.flip(),
            (false, true) => {
                if self.rule.skip_nan {
                    ONLY_SKIPPED
                } else {
                    NAN_KEY
                }
            }
            (false, false) => in_order(lane) ^ self.flip(),
        }
    }

    pub fn lane_of(&self, key: u64) -> u64 {
        match (self.is_whole(), key) {
            (true, _) => key ^ self.flip(),
            (false, 0 | ONLY_SKIPPED | NAN_KEY) => f64::NAN.to_bits(),
            (false, _) => in_order(key ^ self.flip()),
        }
    }
}

/// An f64's bits as a signed integer in the order of the floats, and back.
#[inline(always)]
fn in_order(bits: u64) -> u64 {
    bits ^ ((bits as i64 >> 63) as u64 >> 1)
}
