//! Checks a request, and brings its arrays to one shape and to where it runs.

use truesum_plan::VALUES;

use super::lower::{Lowered, Target};
use super::partition::Partition;
use super::plain::run_plainly;
use super::{Reduction, Report};
use crate::array::pairing::aligned;
use crate::{Array, Device, Result, View};

pub(super) fn run(request: &Reduction<'_>, values: &View<'_>, mut target: Target<'_>) -> Result<Report> {
    if let Some(report) = run_plainly(request, values, &mut target)? {
        return Ok(report);
    }
    request.options.check(request.op.name(), request.op.definition(), request.second.is_some())?;
    let home = values.device();
    let device = request.device.as_ref().unwrap_or(&home);
    device.gpu().map_or(Ok(()), |gpu| truesum_gpu::check_supported(gpu, request.op))?;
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
    let every_axis = request.grid.as_ref().map(|_| &[][..]);
    let inputs = aligned(request.op.definition().terms, inputs, request.axes.as_deref().or(every_axis))?;
    let values = inputs[VALUES].clone().expect("every request has values");
    let partition = Partition::new(request, &values.shape)?;
    Lowered { values, inputs, partition, device, place, report: Report::default() }.reduce(request, target)
}
