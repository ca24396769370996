//! The shortcut for short vectors.

use truesum_exact::{Finisher, Options, Terms};
use truesum_plan::{Dim, Dims, Job, Memory, Offsets, Plan, VALUES};

use super::lower::Target;
use super::{Reduction, Report};
use crate::{Cpu, Device, Result, View};

const SHORT_VECTOR: usize = 1 << 16;

/// A whole real vector on the host, with no options. For a short one, the general way would take longer to
/// arrive at this job than the job takes.
pub(super) fn run_plainly(
    request: &Reduction<'_>,
    values: &View<'_>,
    target: &mut Target<'_>,
) -> Result<Option<Report>> {
    let Reduction {
        op,
        axes: None,
        grid: None,
        keepdims: false,
        options,
        device: None,
        second: None,
        mask: None,
    } = *request
    else {
        return Ok(None);
    };
    let (
        Memory::Host(_),
        &[len @ 2..=SHORT_VECTOR],
        Options { dtype: None, skip_nan: false, initial: None, .. },
    ) = (values.memory, values.shape(), options)
    else {
        return Ok(None);
    };
    let definition = op.definition();
    if values.dtype.is_complex()
        || !(matches!(definition.terms, Terms::Values | Terms::Moments)
            || definition.finisher == Finisher::Extreme)
    {
        return Ok(None);
    }
    let (rule, output) = options.rule(op.name(), definition, values.dtype, None)?;
    let reduced = Dims::from_slice(&[Dim { len, step: Offsets::of(VALUES, values.strides[0]) }]);
    let plan =
        Plan { start: Offsets::of(VALUES, values.offset), kept: Dims::from_slice(&[Dim::ONCE]), reduced };
    let job = Job { rule, inputs: [Some(values.operand()), None, None], plan };
    Ok(Some(Report {
        recomputed: truesum_cpu::reduce(&Cpu::new(), &job, target.memory(output, &[], &Device::CPU)?)?,
    }))
}
