//! Brings a request's arrays to where it runs, and runs it.

use truesum_exact::refuse;
use truesum_plan::Memory;

use super::backend::AtOnce;
use super::lower::{Inputs, Lowered};
use super::plain::run_plainly;
use super::{Reduction, Report, Target};
use crate::stream::has_streams;
use crate::{Array, Device, Result, View};

pub(super) fn run(request: &Reduction<'_>, values: &View<'_>, mut target: Target<'_>) -> Result<Report> {
    if let Some(report) = run_plainly(request, values, &mut target)? {
        return Ok(report);
    }
    let home = values.device();
    let device = request.device.as_ref().unwrap_or(&home);
    request.check(device)?;
    // A GPU streams host arrays, so only arrays on another GPU must move; the others follow resident values.
    let place = if values.memory.gpu() == device.gpu() { device } else { &Device::CPU };
    let given = [Some(values), request.second.as_ref(), request.mask.as_ref()];
    let mut moved = [None, None, None];
    let inputs = placed(given, place, &mut moved)?;
    if let Some(gpu) = place.gpu().filter(|gpu| has_streams(gpu)) {
        let prepared = request.cached(gpu, inputs.each_ref().map(Option::as_ref))?;
        let Memory::Device(out) = target.memory(prepared.dtype(), prepared.shape(), place)? else {
            refuse!(Invalid, "a result on {gpu} cannot go straight into a slice");
        };
        return Ok(Report {
            recomputed: prepared.run_alone(&Vec::from_iter(inputs.into_iter().flatten()), out)?,
        });
    }
    let operands = inputs.each_ref().map(|view| view.as_ref().map(View::operand));
    let mut lowered = Lowered::new(request, inputs)?;
    let out = target.memory(lowered.dtype, lowered.shape(), place)?;
    let mut backend =
        AtOnce { inputs: operands, out, device, place, temporaries: Vec::new(), report: Report::default() };
    lowered.reduce(&mut backend).map(|()| backend.report)
}

/// The same arrays where `place` can read them. `moved` holds any copies.
pub(crate) fn placed<'a>(
    given: [Option<&View<'a>>; 3],
    place: &Device,
    moved: &'a mut [Option<Array>; 3],
) -> Result<Inputs<'a>> {
    for (view, moved) in given.iter().zip(&mut *moved) {
        if let Some(view) = view.filter(|view| view.memory.gpu() != place.gpu()) {
            *moved = Some(view.to_device(place)?);
        }
    }
    let moved = &*moved;
    let inputs: Inputs<'a> =
        std::array::from_fn(|slot| moved[slot].as_ref().map(Array::view).or_else(|| given[slot].cloned()));
    if place.gpu().is_some() {
        inputs.iter().flatten().try_for_each(View::check_readable)?;
    }
    Ok(inputs)
}
