//! The shortcut for small arrays.

use truesum_exact::{Finisher, Options, Terms};
use truesum_plan::{Dim, Dims, Job, Memory, OUT, Offsets, PerAxis, Plan, VALUES};

use super::{Reduction, Report, Target};
use crate::array::pairing::resolve;
use crate::{Cpu, Device, Result, View};

const SMALL_ARRAY: usize = 1 << 20;

/// A real array on the host, with no options but its axes. For a small one, the general way would take longer to
/// arrive at this job than the job takes. That way also names any error in the axes.
pub(super) fn run_plainly(
    request: &Reduction<'_>,
    values: &View<'_>,
    target: &mut Target<'_>,
) -> Result<Option<Report>> {
    let Reduction { op, ref axes, grid: None, keepdims, options, device: None, second: None, mask: None } =
        *request
    else {
        return Ok(None);
    };
    let (Memory::Host(_), 1..=SMALL_ARRAY, Options { dtype: None, skip_nan: false, initial: None, .. }) =
        (values.memory, values.len(), options)
    else {
        return Ok(None);
    };
    let (definition, lens, strides) = (op.definition(), values.shape(), values.strides());
    let is_one_step = matches!(definition.terms, Terms::Values | Terms::Moments)
        || definition.finisher == Finisher::Extreme;
    let with_axis = |set: u64, &axis: &isize| {
        Some(set | 1 << resolve(axis, lens.len()).ok()?).filter(|&more| more != set)
    };
    let reduced_axes = axes.as_ref().map_or(Some(u64::MAX), |axes| axes.iter().try_fold(0, with_axis));
    let Some(reduced_axes) = reduced_axes.filter(|_| is_one_step && !values.dtype.is_complex()) else {
        return Ok(None);
    };
    let (rule, output) = options.rule(op.name(), definition, values.dtype, None)?;
    let mut plan =
        Plan { start: Offsets::of(VALUES, values.offset), kept: Dims::new(), reduced: Dims::new() };
    let (mut shape, mut next_output) = (PerAxis::new(), output.size());
    for (axis, (&len, &stride)) in lens.iter().zip(strides).enumerate().rev() {
        let step = Offsets::of(VALUES, stride);
        if reduced_axes >> axis & 1 == 0 {
            plan.kept.push(Dim { len, step: step + Offsets::of(OUT, next_output as isize) });
            shape.push(len);
            next_output *= len;
            continue;
        }
        plan.reduced.push(Dim { len, step });
        if keepdims {
            shape.push(1);
        }
    }
    shape.reverse();
    plan.follow_memory(false);
    let job = Job { rule, inputs: [Some(values.operand()), None, None], plan };
    Ok(Some(Report {
        recomputed: truesum_cpu::reduce(&Cpu::new(), &job, target.memory(output, &shape, &Device::CPU)?)?,
    }))
}
