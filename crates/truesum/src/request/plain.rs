//! The shortcut for short vectors.

use super::{Reduction, Report};
use crate::array::Memory;
use crate::job::{Job, Rule};
use crate::plan::{Dim, Dims, Offsets, Plan, VALUES};
use crate::{Array, Op, Result, View, cpu};

const SHORT_VECTOR: usize = 1 << 16;

/// A whole real vector on the host, with no options. For a short one, the general way would take longer to
/// arrive at this job than the job takes.
pub(super) fn run_plainly(
    request: &Reduction<'_>,
    values: &View<'_>,
    report: &mut Report,
) -> Result<Option<Array>> {
    let Reduction {
        op: op @ (Op::Sum | Op::Mean | Op::Min | Op::Max | Op::Var | Op::Std),
        axes: None,
        grid: None,
        keepdims: false,
        dtype: None,
        device: None,
        skip_nan: false,
        ddof,
        initial: None,
        second: None,
        mask: None,
    } = *request
    else {
        return Ok(None);
    };
    let (Memory::Host(_), &[len @ 2..=SHORT_VECTOR], false) =
        (values.memory, values.shape(), values.dtype.is_complex())
    else {
        return Ok(None);
    };
    let (input, output) = (values.dtype, op.output(values.dtype, None)?);
    let mut result = Array::zeros(output, &[])?;
    let reduced = Dims::from_slice(&[Dim { len, step: Offsets::of(VALUES, values.strides[0]) }]);
    let job = Job {
        rule: Rule { op, input, second: None, output, skip_nan: false, ddof, initial: None },
        inputs: [Some(values.operand()), None, None],
        out: result.target(),
        plan: Plan {
            start: Offsets::of(VALUES, values.offset),
            kept: Dims::from_slice(&[Dim::ONCE]),
            reduced,
        },
    };
    report.recomputed = cpu::run(&crate::Cpu::new(), &job)?;
    Ok(Some(result))
}
