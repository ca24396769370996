//! Shape, strides and axes, boiled down to two nested loops that every back end shares: one over the
//! outputs (the kept axes), and one over the positions that feed an output (the reduced axes).

use crate::{Dim, Dims, Offsets, VALUES, locate, simplify};

/// Rows of at most this many elements are too short to fill vectors of their own.
const SHORT_ROW: usize = 24;

#[derive(Debug, Clone)]
pub struct Plan {
    /// Where the first element of the first output is.
    pub start: Offsets,
    /// Outermost first, and never empty.
    pub kept: Dims,
    /// Outermost first, and never empty. For `argmin` and `argmax` the `OUT` step is the axis's
    /// weight in the index; otherwise it is zero.
    pub reduced: Dims,
}

/// Which way memory runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Neighbours feed the same output, and there are many.
    Rows,
    /// Neighbours feed the same output, and there are few.
    ShortRows,
    /// Neighbours feed different outputs.
    Columns,
}

impl Plan {
    pub fn new(start: Offsets, kept: Dims, reduced: Dims, indexed: bool) -> Plan {
        let mut plan = Plan { start, kept, reduced };
        plan.follow_memory(indexed);
        plan
    }

    /// Orders the axes as memory has them and joins those that continue each other. If `indexed`, the
    /// reduced axes keep their order, so that a position is an index in logical C order.
    pub fn follow_memory(&mut self, indexed: bool) {
        follow_memory(&mut self.start, &mut self.kept);
        match indexed {
            true => simplify(&mut self.reduced),
            false => follow_memory(&mut self.start, &mut self.reduced),
        }
    }

    #[inline]
    pub fn outputs(&self) -> usize {
        self.kept.iter().map(|dim| dim.len).product()
    }

    /// The elements that feed each output.
    #[inline]
    pub fn positions(&self) -> usize {
        self.reduced.iter().map(|dim| dim.len).product()
    }

    #[inline]
    pub fn inner_kept(&self) -> Dim {
        self.kept[self.kept.len() - 1]
    }

    #[inline]
    pub fn inner_reduced(&self) -> Dim {
        self.reduced[self.reduced.len() - 1]
    }

    /// Where an output's first element is, and where the output goes.
    #[inline]
    pub fn output(&self, output: usize) -> Offsets {
        self.start + locate(&self.kept, output)
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        let (kept, reduced) = (self.inner_kept(), self.inner_reduced());
        if kept.len > 1 && (reduced.len == 1 || kept.pace() < reduced.pace()) {
            Layout::Columns
        } else if self.positions() <= SHORT_ROW {
            Layout::ShortRows
        } else {
            Layout::Rows
        }
    }
}

fn follow_memory(start: &mut Offsets, dims: &mut Dims) {
    if matches!(dims[..], [only] if only.len > 1 && only.step[VALUES] >= 0) {
        return;
    }
    for dim in dims.iter_mut().filter(|dim| dim.len > 1 && dim.step[VALUES] < 0) {
        *start = *start + dim.step * (dim.len - 1);
        dim.step = Offsets::ZERO - dim.step;
    }
    dims.sort_by_key(|dim| std::cmp::Reverse(dim.pace()));
    simplify(dims);
}
