//! Work along series: a result for each element, or a few of each series' elements by their rank.

use std::ops::Range;

use truesum_exact::{Definition, Finisher, Fraction, Rule, Terms};

use crate::{Dim, Dims, Offsets, Operand, Plan};

/// The elements around each entry. Neither side is longer than the series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub behind: usize,
    pub ahead: usize,
    /// With fewer elements than this, the entry is NaN.
    pub min_count: usize,
}

impl Window {
    #[inline]
    pub fn width(&self) -> usize {
        self.behind + 1 + self.ahead
    }
}

/// Series that are not empty. `OUT` offsets are each entry's own bytes of the result.
#[derive(Debug, Clone)]
pub struct ScanPlan {
    pub start: Offsets,
    /// From one series to the next, outermost first and never empty.
    pub series: Dims,
    pub along: Dim,
    /// Without one, an entry covers all elements up to its own.
    pub window: Option<Window>,
}

impl ScanPlan {
    /// Whether back ends have running states for an operation's parts.
    pub fn has_states_for(definition: Definition) -> bool {
        use Terms::*;
        matches!(definition.terms, Nothing | Values | Moments | Factors | Least | Greatest)
            && matches!(definition.finisher, Finisher::Ratio(_) | Finisher::Count | Finisher::Extreme)
    }

    pub fn count(&self) -> usize {
        self.series.iter().map(|dim| dim.len).product()
    }

    /// The elements that an entry covers.
    #[inline]
    pub fn covered_by(&self, entry: usize) -> Range<usize> {
        match self.window {
            Some(Window { behind, ahead, .. }) => {
                entry.saturating_sub(behind)..self.along.len.min(entry + 1 + ahead)
            }
            None => 0..entry + 1,
        }
    }

    pub fn min_count(&self) -> usize {
        self.window.map_or(0, |window| window.min_count)
    }
}

/// A scan, or moving windows, on the host. The offsets stay inside the values.
pub struct ScanJob<'a> {
    /// For a median, it is the maximum's, whose keys put the elements in order.
    pub rule: Rule,
    pub values: Operand<'a>,
    pub plan: ScanPlan,
}

/// Quantiles of each of a plan's outputs, which has at least one element.
pub struct Selection<'a> {
    /// The maximum's, whose keys put the elements in order.
    pub rule: Rule,
    pub plan: Plan,
    pub fractions: &'a [Fraction],
    /// The bytes from an output's result for one fraction to that for the next.
    pub fraction_step: isize,
}
