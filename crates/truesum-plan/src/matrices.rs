//! The loops of a batch of matrix products.

use truesum_exact::{DType, Rule};

use crate::{Dim, Dims, MASK, Offsets, Operand, Plan, SECOND, VALUES, simplify};

/// A product has no mask, and keeps its bias in that slot.
pub const BIAS: usize = MASK;

/// What is subtracted from each row of the first factor, and from each column of the second. Every difference must be exact.
pub type Pivots<'a> = [&'a [f64]; 2];

/// The first factor is in the slot [`VALUES`], and the other in [`SECOND`]. The result is dense, and its offsets start at zero.
#[derive(Debug, Clone)]
pub struct MatrixPlan {
    pub start: Offsets,
    /// Outermost first, and never empty.
    pub batches: Dims,
    pub rows: Dim,
    pub columns: Dim,
    /// The axis that is summed over. It alone may have no elements.
    pub depth: Dim,
}

impl MatrixPlan {
    /// Matrices that lie one below another and share their second factor become one tall matrix.
    pub fn new(start: Offsets, mut batches: Dims, mut rows: Dim, columns: Dim, depth: Dim) -> MatrixPlan {
        simplify(&mut batches);
        let inner = batches[batches.len() - 1];
        if inner.step[SECOND] == 0 && (rows.len == 1 || inner.step == rows.step * rows.len) {
            rows =
                Dim { len: inner.len * rows.len, step: if rows.len == 1 { inner.step } else { rows.step } };
            batches.pop();
            simplify(&mut batches);
        }
        MatrixPlan { start, batches, rows, columns, depth }
    }

    pub fn matrices(&self) -> usize {
        self.batches.iter().map(|dim| dim.len).product()
    }

    pub fn entries(&self) -> usize {
        self.matrices() * self.rows.len * self.columns.len
    }

    /// The same entries, once the factors have traded slots.
    pub fn transposed(&self) -> MatrixPlan {
        let traded = |Offsets([first, second, bias, out])| Offsets([second, first, bias, out]);
        let dim = |dim: &Dim| Dim { step: traded(dim.step), ..*dim };
        MatrixPlan {
            start: traded(self.start),
            batches: self.batches.iter().map(dim).collect(),
            rows: dim(&self.columns),
            columns: dim(&self.rows),
            depth: dim(&self.depth),
        }
    }

    /// Whether a factor's neighbours in memory are along the depth.
    pub fn lies_along_depth(&self, slot: usize) -> bool {
        let lines = if slot == VALUES { self.rows } else { self.columns };
        let pace =
            |dim: Dim| if dim.len > 1 { dim.step[slot].unsigned_abs().wrapping_sub(1) } else { usize::MAX };
        pace(self.depth) <= pace(lines)
    }

    /// The reduction that has an output for each entry, in the result's order.
    pub fn dot_products(&self) -> Plan {
        let mut kept: Dims = self.batches.iter().copied().chain([self.rows, self.columns]).collect();
        simplify(&mut kept);
        Plan { start: self.start, kept, reduced: Dims::from_slice(&[self.depth]) }
    }
}

/// Matrix products. The rule is that of `dot`, and the plan's offsets stay inside the operands.
#[derive(Clone)]
pub struct MatrixJob<'a> {
    pub rule: Rule,
    pub factors: [Operand<'a>; 2],
    pub bias: Option<Operand<'a>>,
    pub plan: MatrixPlan,
}

impl MatrixJob<'_> {
    pub fn transposed(&self) -> Self {
        let [first, second] = self.factors;
        let rule = self.rule.with_factors_traded();
        MatrixJob { rule, factors: [second, first], bias: self.bias, plan: self.plan.transposed() }
    }

    pub fn bias_type(&self) -> Option<DType> {
        self.bias.map(|bias| bias.dtype)
    }
}
