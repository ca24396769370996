//! Checks a request, and brings its arrays to one shape and to where it runs.

use super::axes::Tiling;
use super::lower::{Inputs, Lowered};
use super::pairing::{broadcast, pair};
use super::plain::run_plainly;
use super::{Reduction, Report};
use crate::array::checked_len;
use crate::error::refuse;
use crate::op::Family;
use crate::plan::{MASK, SECOND, VALUES};
use crate::{Array, DType, Device, Op, Result, View, gpu};

pub(super) fn run(request: &Reduction<'_>, values: &View<'_>, report: &mut Report) -> Result<Array> {
    check_options(request)?;
    if let Some(result) = run_plainly(request, values, report)? {
        return Ok(result);
    }
    let home = values.device();
    let device = request.device.as_ref().unwrap_or(&home);
    device.gpu().map_or(Ok(()), |gpu| gpu::check_supported(gpu, request.op))?;
    // A GPU streams host arrays, so only arrays on another GPU must move; the others follow resident values.
    let place = if values.memory.gpu() == device.gpu() { device } else { &Device::CPU };
    let given = [Some(values), request.second.as_ref(), request.mask.as_ref()];
    let mut moved = [None, None, None];
    for (view, moved) in given.iter().zip(&mut moved) {
        if let Some(view) = view.filter(|view| view.memory.gpu() != place.gpu()) {
            *moved = Some(view.to_device(place)?);
        }
    }
    let inputs =
        std::array::from_fn(|slot| moved[slot].as_ref().map(Array::view).or_else(|| given[slot].cloned()));
    let (inputs, values) = align(request, inputs)?;
    let tiling = Tiling::new(request, &values.shape)?;
    let mut lowered = Lowered { values, inputs, tiling, device, place, report };
    lowered.reduce(request)?.into_device(&home)
}

fn check_options(request: &Reduction<'_>) -> Result<()> {
    let op = request.op;
    match (op, &request.second) {
        (Op::Dot, None) => refuse!(Invalid, "dot needs a second array"),
        (Op::Dot | Op::Average, _) | (_, None) => {}
        _ => refuse!(Invalid, "{op} takes one array; only dot and average take two"),
    }
    if request.ddof != 0 && !matches!(op, Op::Var | Op::Std) {
        refuse!(Invalid, "ddof is for var and std, not {op}");
    }
    if request.initial.is_some() && op.family() != Family::Extremum {
        refuse!(Invalid, "an initial value is for min and max, not {op}");
    }
    match &request.mask {
        Some(mask) if mask.dtype != DType::Bool => refuse!(Type, "a mask must be bool, not {}", mask.dtype),
        _ => Ok(()),
    }
}

fn align<'a>(request: &Reduction<'_>, mut inputs: Inputs<'a>) -> Result<(Inputs<'a>, View<'a>)> {
    if let [Some(a), Some(b), _] = &inputs {
        let every_axis = request.grid.as_ref().map(|_| &[][..]);
        [inputs[VALUES], inputs[SECOND]] =
            pair(request.op, a, b, request.axes.as_deref().or(every_axis))?.map(Some);
    }
    let values = inputs[VALUES].clone().expect("every request has values");
    checked_len(&values.shape)?;
    if let Some(mask) = &mut inputs[MASK] {
        let Some(repeated) = broadcast(mask, &values.shape) else {
            refuse!(Invalid, "a mask of shape {:?} does not broadcast to {:?}", mask.shape(), values.shape());
        };
        *mask = repeated;
    }
    Ok((inputs, values))
}
