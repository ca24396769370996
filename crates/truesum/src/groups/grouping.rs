//! A statistic of each group of an array's rows.

use truesum_device::Gpu;
use truesum_exact::{Number, Options, refuse};
use truesum_gpu::Schedule;
use truesum_plan::{GroupJob, Index, PerAxis, checked_len};

use super::inputs::{Inputs, device_for, on, rule_of};
use crate::prepared::{Outline, Prepared};
use crate::stream::streams_of;
use crate::{Array, DType, Device, Op, Reduction, Result, Scalar, Statistic, View};

/// A statistic of groups of rows, exact for each group whatever the order of the rows.
///
/// The result has the values' shape with a row for each group, and is where the values are. An empty group has
/// the result of nothing; for `min` and `max` that is the initial value, or else NaN, or for integers an error.
/// A group whose weights sum to zero is NaN.
///
/// ```
/// use truesum::{Grouping, Statistic};
///
/// let prices = [1e16, 5.0, 1.0, -1e16];
/// let sums = Grouping::new(Statistic::Sum).by_keys(&prices, &[0, 2, 0, 0])?;
/// assert_eq!(sums.to_vec::<f64>()?, [1.0, 0.0, 5.0]);
///
/// let greatest = Grouping::new(Statistic::Max).by_offsets(&prices, &[0, 1, 4])?;
/// assert_eq!(greatest.to_vec::<f64>()?, [1e16, 5.0]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Grouping {
    statistic: Statistic,
    options: Options,
    size: Option<usize>,
    device: Option<Device>,
}

impl Grouping {
    /// A statistic, found where the values are.
    pub fn new(statistic: Statistic) -> Grouping {
        Grouping { statistic, options: Options::default(), size: None, device: None }
    }

    /// For keys: the number of groups, which is otherwise the greatest key plus one.
    pub fn size(self, size: usize) -> Self {
        Grouping { size: Some(size), ..self }
    }

    /// The type of the result. The input is never cast first.
    pub fn dtype(self, dtype: DType) -> Self {
        Grouping { options: Options { dtype: Some(dtype), ..self.options }, ..self }
    }

    /// Leaves NaNs out, of the count too.
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        Grouping { options: Options { skip_nan, ..self.options }, ..self }
    }

    /// For `var`, `std` and `sem`: divides by the count less this. By default it is 0, or 1 for `sem`.
    pub fn ddof(self, ddof: u64) -> Self {
        Grouping { options: Options { ddof: Some(ddof), ..self.options }, ..self }
    }

    /// For `min` and `max`: one more element of every group, in the input's type.
    pub fn initial(self, initial: impl Into<Scalar>) -> Self {
        Grouping { options: Options { initial: Some(initial.into()), ..self.options }, ..self }
    }

    /// Runs on this device, to which the arrays are copied if they are elsewhere.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Grouping { device: Some(device.into()), ..self }
    }

    /// Row `r` is in group `keys[r]`. The keys are integers from 0, in any order.
    pub fn by_keys<'a>(&self, values: impl Into<View<'a>>, keys: impl Into<View<'a>>) -> Result<Array> {
        self.of_keys(Inputs::of(values), &keys.into())
    }

    /// Group `g` is the rows from `offsets[g]` to just before `offsets[g + 1]`.
    pub fn by_offsets<'a>(&self, values: impl Into<View<'a>>, offsets: impl Into<View<'a>>) -> Result<Array> {
        self.of_offsets(Inputs::of(values), &offsets.into())
    }

    /// As [`by_keys`](Self::by_keys), with the second array of `dot` or `average`. That has an element for each row, or
    /// broadcasts with the values.
    pub fn weighted_by_keys<'a>(
        &self,
        values: impl Into<View<'a>>,
        weights: impl Into<View<'a>>,
        keys: impl Into<View<'a>>,
    ) -> Result<Array> {
        self.of_keys(Inputs::weighted(values, weights), &keys.into())
    }

    /// As [`by_offsets`](Self::by_offsets), with such a second array.
    pub fn weighted_by_offsets<'a>(
        &self,
        values: impl Into<View<'a>>,
        weights: impl Into<View<'a>>,
        offsets: impl Into<View<'a>>,
    ) -> Result<Array> {
        self.of_offsets(Inputs::weighted(values, weights), &offsets.into())
    }

    /// Works out and compiles the launches of [`by_keys`](Self::by_keys), or with weights of
    /// [`weighted_by_keys`](Self::weighted_by_keys), for arrays on CUDA or OpenCL that are laid out like these. It needs a
    /// [`size`](Self::size), since the result's shape cannot wait for the keys. A row whose key is out of range is left out,
    /// and is an error of the stream.
    pub fn prepare(
        &self,
        values: &View<'_>,
        weights: Option<&View<'_>>,
        keys: &View<'_>,
    ) -> Result<Prepared> {
        check_keys(values, keys)?;
        let Some(size) = self.size else {
            refuse!(
                Invalid,
                "groups can be prepared or queued only with a size, since otherwise the keys decide the result's shape"
            );
        };
        let (device, views) = (device_for(&self.device, values)?, [Some(values), weights, Some(keys)]);
        let gpu = streams_of(&device)?;
        views.into_iter().flatten().try_for_each(|view| view.check_on(gpu))?;
        self.prepare_on(gpu, views, Index::Keys(size))
    }

    /// The third array is the keys, or the offsets of the segments.
    fn prepare_on(&self, gpu: &Gpu, views: [Option<&View<'_>>; 3], index: Index<'_>) -> Result<Prepared> {
        let (outlines, mut schedule) = (views.map(|view| view.map(Outline::of)), Schedule::new(gpu)?);
        let [values, weights, third] = outlines.each_ref().map(|outline| outline.as_ref().map(Outline::view));
        let (given, keys) = (
            Inputs { values: values.expect("they were given"), weights, mask: None },
            third.filter(|_| matches!(index, Index::Keys(_))),
        );
        let (job, dtype, shape) = self.job(given, index, keys.as_ref())?;
        if job.width() > 0 {
            truesum_gpu::schedule_groups(&mut schedule, &job)?;
        }
        Ok(Prepared::new(schedule, outlines, dtype, &shape))
    }

    fn of_keys(&self, inputs: Inputs<'_>, keys: &View<'_>) -> Result<Array> {
        check_keys(&inputs.values, keys)?;
        let (device, mut moved) = (device_for(&self.device, &inputs.values)?, None);
        let keys = on(&device, keys, &mut moved)?;
        let size = match self.size {
            None if keys.is_empty() => 0,
            None => {
                let greatest =
                    integers(&Reduction::new(Op::Max).device(device.clone()).run(&keys)?.view())?[0];
                if keys.dtype.is_signed_integer() {
                    greatest.wrapping_add(1)
                } else {
                    greatest.saturating_add(1)
                }
            }
            Some(size) => size,
        };
        self.run(&device, &inputs, Index::Keys(size), Some(&keys))
    }

    fn of_offsets(&self, inputs: Inputs<'_>, offsets: &View<'_>) -> Result<Array> {
        check_integers("offsets", offsets)?;
        if self.size.is_some() {
            refuse!(Invalid, "segments take no size");
        } else if offsets.is_empty() {
            refuse!(Invalid, "n segments take n + 1 offsets");
        }
        let (rows, offsets) = (rows_of(&inputs.values)?, integers(offsets)?);
        if let Some(at) = offsets.iter().position(|&offset| offset > rows) {
            refuse!(Invalid, "the offset at position {at} is not from 0 to the number of rows, {rows}");
        } else if let Some(at) = offsets.windows(2).position(|pair| pair[1] < pair[0]) {
            refuse!(
                Invalid,
                "offsets must ascend, and the one at position {} is {} after {}",
                at + 1,
                offsets[at + 1],
                offsets[at]
            );
        }
        self.run(&device_for(&self.device, &inputs.values)?, &inputs, Index::Segments(&offsets), None)
    }

    /// The job, and the type and shape of its result.
    fn job<'a>(
        &self,
        given: Inputs<'a>,
        index: Index<'a>,
        keys: Option<&View<'a>>,
    ) -> Result<(GroupJob<'a>, DType, PerAxis<usize>)> {
        let (rule, dtype) = rule_of(
            self.statistic,
            self.options,
            given.values.dtype,
            given.weights.as_ref().map(View::dtype),
        )?;
        let (own, inputs) = (given.values.shape.clone(), given.aligned(&rule, Some(&[0]))?);
        let mut shape = inputs.values.shape.clone();
        if shape.len() != own.len() || shape[0] != own[0] {
            refuse!(
                Invalid,
                "the weights would make values of shape {own:?} into other rows, of shape {shape:?}"
            );
        }
        let job = inputs.group_job(rule, index, keys);
        shape[0] = job.groups();
        checked_len(&shape).map(|_| (job, dtype, shape))
    }

    fn run(
        &self,
        device: &Device,
        given: &Inputs<'_>,
        index: Index<'_>,
        keys: Option<&View<'_>>,
    ) -> Result<Array> {
        let mut moved = [None, None, None];
        let inputs = given.placed(device, &mut moved)?;
        let result = match device {
            Device::Cpu(cpu) => {
                let (job, dtype, shape) = self.job(inputs, index, keys)?;
                let mut result = Array::zeros(dtype, &shape)?;
                if job.width() > 0 {
                    truesum_cpu::reduce_groups(cpu, &job, result.elements_mut())?;
                }
                result
            }
            Device::Gpu(gpu) => {
                let offsets = match index {
                    Index::Segments(offsets) => {
                        Some(View::from(bytemuck::cast_slice::<_, u64>(offsets)).to_device(device)?)
                    }
                    Index::Keys(_) => None,
                };
                let views = [
                    Some(inputs.values),
                    inputs.weights,
                    offsets.as_ref().map(Array::view).or(keys.cloned()),
                ];
                let prepared = self.prepare_on(gpu, views.each_ref().map(Option::as_ref), index)?;
                let result = Array::allocate(prepared.dtype(), prepared.shape(), device)?;
                prepared.run_alone(
                    &Vec::from_iter(views.into_iter().flatten()),
                    result.as_buffer().expect("it is on the GPU"),
                )?;
                result
            }
        };
        result.into_device(&given.values.device())
    }
}

fn check_keys(values: &View<'_>, keys: &View<'_>) -> Result<()> {
    check_integers("keys", keys)?;
    if rows_of(values)? != keys.len() {
        refuse!(Invalid, "there are {} keys for {} rows of values", keys.len(), values.shape[0]);
    }
    Ok(())
}

fn rows_of(values: &View<'_>) -> Result<usize> {
    match values.shape.first() {
        Some(&rows) => Ok(rows),
        None => refuse!(Invalid, "groups are of rows, and a single number has none"),
    }
}

fn check_integers(name: &str, view: &View<'_>) -> Result<()> {
    if view.dtype.range().is_none() && !view.is_empty() {
        refuse!(Type, "{name} must be integers, not {}", view.dtype);
    } else if view.shape.len() != 1 {
        refuse!(Invalid, "{name} must have one dimension, not the shape {:?}", view.shape());
    }
    Ok(())
}

/// The elements, with any negative one as the greatest there is.
fn integers(view: &View<'_>) -> Result<Vec<usize>> {
    let dense = view.to_device(&Device::CPU)?;
    let (operand, size) = (dense.view().operand(), view.dtype.size());
    let integer = |at: usize| {
        // SAFETY: these are the copy's elements.
        Number::decode(view.dtype, unsafe { operand.bits((at * size) as isize) }).cast(DType::U64)
    };
    Ok((0..dense.len()).map(|at| integer(at).map_or(usize::MAX, |integer| integer as usize)).collect())
}
