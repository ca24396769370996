//! What every call on series does: it finds its device, and runs there at once or is prepared for a stream.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use truesum_device::Gpu;
use truesum_exact::refuse;
use truesum_gpu::Schedule;
use truesum_plan::PerAxis;

use crate::prepared::{Key, Outline, resident};
use crate::request::placed;
use crate::stream::has_streams;
use crate::{Array, Cpu, DType, Device, Prepared, Report, Result, View};

/// In the slots of the values, the second array and the keys.
pub(super) type Inputs<'a> = [Option<View<'a>>; 3];

pub(super) trait Call {
    /// For messages, in the plural.
    const NAME: &'static str;

    fn chosen_device(&self) -> Option<&Device>;

    /// Checks the call, and gives its result's type and shape.
    fn outline(&self, inputs: &Inputs<'_>) -> Result<(DType, PerAxis<usize>)>;

    /// Fills a result that is not empty. Returns how many of its elements were recomputed.
    fn on_cpu(&self, cpu: &Cpu, inputs: &Inputs<'_>, out: &mut Array) -> Result<usize>;

    /// Adds the launches for a result that is not empty.
    fn schedule(&self, schedule: &mut Schedule, inputs: &Inputs<'_>) -> Result<()>;

    /// All that the launches depend on besides the arrays, or `None` if they are not worth keeping.
    fn options(&self) -> Option<Vec<u64>>;
}

pub(super) fn first<'i, 'a>(inputs: &'i Inputs<'a>) -> &'i View<'a> {
    inputs.iter().flatten().next().expect("every call has an array")
}

pub(super) fn only<'a>(values: impl Into<View<'a>>) -> Inputs<'a> {
    [Some(values.into()), None, None]
}

pub(super) fn check_device<C: Call>(device: &Device) -> Result<()> {
    match device.gpu() {
        Some(gpu) if !has_streams(gpu) => {
            refuse!(Unsupported, "{} do not run on {gpu}; use cpu, cuda or opencl", C::NAME)
        }
        _ => Ok(()),
    }
}

/// The result is complete on return, and is where the first array is.
pub(super) fn run<C: Call>(call: &C, inputs: &Inputs<'_>) -> Result<(Array, Report)> {
    let ((dtype, shape), home) = (call.outline(inputs)?, first(inputs).device());
    let device = call.chosen_device().unwrap_or(&home);
    check_device::<C>(device)?;
    let (mut result, mut copies) = (Array::for_result(dtype, &shape, device)?, [None, None, None]);
    let inputs = placed(inputs.each_ref().map(Option::as_ref), device, &mut copies)?;
    let recomputed = match (device, result.as_buffer()) {
        _ if result.is_empty() => 0,
        (Device::Gpu(_), Some(out)) => {
            prepare_once(call, &inputs)?.run_alone(&Vec::from_iter(inputs.iter().flatten().cloned()), out)?
        }
        _ => call.on_cpu(&device.host(), &inputs, &mut result)?,
    };
    Ok((result.into_device(&home)?, Report { recomputed }))
}

fn gpu_of(call: &impl Call, inputs: &Inputs<'_>) -> Result<Gpu> {
    resident(call.chosen_device(), first(inputs), inputs.each_ref().map(Option::as_ref))
}

pub(super) fn prepare(call: &impl Call, inputs: &Inputs<'_>) -> Result<Prepared> {
    let ((dtype, shape), outlines) =
        (call.outline(inputs)?, inputs.each_ref().map(|view| view.as_ref().map(Outline::of)));
    let mut schedule = Schedule::new(&gpu_of(call, inputs)?)?;
    if !shape.contains(&0) {
        call.schedule(
            &mut schedule,
            &outlines.each_ref().map(|outline| outline.as_ref().map(Outline::view)),
        )?;
    }
    Ok(Prepared::new(schedule, outlines, dtype, &shape))
}

/// The same, or what an earlier call like it prepared.
pub(super) fn prepare_once<C: Call>(call: &C, inputs: &Inputs<'_>) -> Result<Arc<Prepared>> {
    let Some(options) = call.options() else { return prepare(call, inputs).map(Arc::new) };
    let mut key = Key::new(&gpu_of(call, inputs)?, inputs.each_ref().map(Option::as_ref));
    key.list(&[BuildHasherDefault::<DefaultHasher>::new().hash_one(C::NAME); 2]);
    key.list(&options);
    key.found_or_else(|| prepare(call, inputs))
}
