//! NumPy's rules for the shapes and types of a matrix product.

use truesum_exact::{Options, Rule, refuse};
use truesum_plan::{Dim, MatrixJob, MatrixPlan, Offsets, PerAxis, checked_len, dense_strides};

use crate::array::pairing::broadcast;
use crate::{DType, Op, Result, View};

/// Stacks of matrices with the same leading axes. The bias has the result's shape, with both of a matrix's axes.
#[derive(Clone)]
pub(super) struct Operands<'a> {
    pub first: View<'a>,
    pub second: View<'a>,
    pub bias: Option<View<'a>>,
}

fn with_axis_at<'a>(mut view: View<'a>, axis: usize) -> View<'a> {
    view.shape.insert(axis, 1);
    view.strides.insert(axis, 0);
    view
}

impl<'a> Operands<'a> {
    /// Also gives the result's shape, which lacks the axis that a vector was given.
    pub fn align(
        a: &View<'a>,
        b: &View<'a>,
        bias: Option<&View<'a>>,
    ) -> Result<(Operands<'a>, PerAxis<usize>)> {
        let (a_shape, b_shape) = (a.shape(), b.shape());
        if a_shape.is_empty() || b_shape.is_empty() {
            refuse!(
                Invalid,
                "matmul takes vectors and matrices, not single numbers; the shapes are {a_shape:?} and {b_shape:?}"
            );
        }
        let (is_row, is_column, rank) =
            (a_shape.len() == 1, b_shape.len() == 1, a_shape.len().max(b_shape.len()).max(2));
        let (first, second) = (
            a.with_rank(rank),
            if is_column { with_axis_at(b.clone(), 1) } else { b.clone() }.with_rank(rank),
        );
        let (&[.., rows, depth], &[.., other_depth, columns]) = (first.shape(), second.shape()) else {
            unreachable!("both have two axes")
        };
        if depth != other_depth {
            refuse!(
                Invalid,
                "shapes {a_shape:?} and {b_shape:?} do not make a matrix product: a row of the first has {depth} elements, and a column \
                 of the second has {other_depth}"
            );
        }
        let common = |axis| if first.shape[axis] == 1 { second.shape[axis] } else { first.shape[axis] };
        let stacked = |sides: &[Option<usize>]| {
            PerAxis::from_iter((0..rank - 2).map(common).chain(sides.iter().flatten().copied()))
        };
        let (Some(first), Some(second)) = (
            broadcast(&first, &stacked(&[Some(rows), Some(depth)])),
            broadcast(&second, &stacked(&[Some(depth), Some(columns)])),
        ) else {
            refuse!(
                Invalid,
                "shapes {a_shape:?} and {b_shape:?} are stacks of matrices whose leading axes do not broadcast together"
            );
        };
        let shape = stacked(&[(!is_row).then_some(rows), (!is_column).then_some(columns)]);
        [&shape, &first.shape, &second.shape].iter().try_for_each(|shape| checked_len(shape).map(drop))?;
        let bias = match bias.map(|bias| (broadcast(bias, &shape), bias)) {
            Some((None, bias)) => refuse!(
                Invalid,
                "a bias of shape {:?} does not broadcast to the result's {shape:?}",
                bias.shape()
            ),
            bias => bias.and_then(|(repeated, _)| repeated),
        };
        let added = [(is_row, rank - 2), (is_column, rank - 1)].into_iter().filter(|(is_added, _)| *is_added);
        let bias = bias.map(|bias| added.fold(bias, |bias, (_, axis)| with_axis_at(bias, axis)));
        Ok((Operands { first, second, bias }, shape))
    }

    /// That of `dot`, with the bias in the promotion of types.
    pub fn rule(&self, dtype: Option<DType>) -> Result<Rule> {
        let types = || self.views().into_iter().flatten().map(View::dtype);
        let promoted = types()
            .find(|dtype| dtype.is_complex())
            .or_else(|| types().reduce(DType::promote))
            .expect("there are factors");
        let (rule, _) = Options { dtype, ..Options::default() }.rule(
            "matmul",
            Op::Dot.definition(),
            promoted,
            Some(promoted),
        )?;
        Ok(Rule { input: self.first.dtype, second: Some(self.second.dtype), ..rule })
    }

    pub fn views(&self) -> [Option<&View<'a>>; 3] {
        [Some(&self.first), Some(&self.second), self.bias.as_ref()]
    }

    /// The result's shape, with both of a matrix's axes.
    pub fn shape(&self) -> PerAxis<usize> {
        let last = self.first.shape.len() - 1;
        self.first.shape[..last].iter().chain(&self.second.shape[last..]).copied().collect()
    }

    /// The part that makes some of the result.
    pub fn slice(&self, axis: usize, range: std::ops::Range<usize>) -> Result<Operands<'a>> {
        let rank = self.first.shape.len();
        let cut = |view: &View<'a>, depth_axis| {
            if axis == depth_axis { Ok(view.clone()) } else { view.slice(axis, range.clone()) }
        };
        let bias = self.bias.as_ref().map(|bias| cut(bias, rank)).transpose()?;
        Ok(Operands { first: cut(&self.first, rank - 1)?, second: cut(&self.second, rank - 2)?, bias })
    }

    pub fn job(&self, rule: Rule) -> MatrixJob<'a> {
        let (Operands { first, second, bias }, shape) = (self, self.shape());
        let (out, rank) = (dense_strides(&shape, rule.output.size()), shape.len());
        let dim = |axis: usize| {
            let of_factor =
                |view: &View<'_>, depth_axis| if axis == depth_axis { 0 } else { view.strides[axis] };
            let of_bias = bias.as_ref().map_or(0, |bias| bias.strides[axis]);
            Dim {
                len: shape[axis],
                step: Offsets([of_factor(first, rank - 1), of_factor(second, rank - 2), of_bias, out[axis]]),
            }
        };
        let depth = Dim {
            len: first.shape[rank - 1],
            step: Offsets([first.strides[rank - 1], second.strides[rank - 2], 0, 0]),
        };
        let start = Offsets([first.offset, second.offset, bias.as_ref().map_or(0, |bias| bias.offset), 0]);
        let plan =
            MatrixPlan::new(start, (0..rank - 2).map(dim).collect(), dim(rank - 2), dim(rank - 1), depth);
        MatrixJob {
            rule,
            factors: [first.operand(), second.operand()],
            bias: bias.as_ref().map(View::operand),
            plan,
        }
    }
}
