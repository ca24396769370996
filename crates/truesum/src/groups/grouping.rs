//! A statistic of each group of an array's rows.

use truesum_exact::{Number, Options, refuse};
use truesum_plan::Index;

use super::inputs::{Inputs, device_for, on, rule_of};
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

    fn of_keys(&self, inputs: Inputs<'_>, keys: &View<'_>) -> Result<Array> {
        check_integers("keys", keys)?;
        if rows_of(&inputs.values)? != keys.len() {
            refuse!(Invalid, "there are {} keys for {} rows of values", keys.len(), inputs.values.shape[0]);
        }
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

    fn run(
        &self,
        device: &Device,
        given: &Inputs<'_>,
        index: Index<'_>,
        keys: Option<&View<'_>>,
    ) -> Result<Array> {
        let (rule, output) = rule_of(
            self.statistic,
            self.options,
            given.values.dtype,
            given.weights.as_ref().map(View::dtype),
        )?;
        let mut moved = [None, None, None];
        let inputs = given.on(device, &rule, Some(&[0]), &mut moved)?;
        if inputs.values.shape.len() != given.values.shape.len()
            || inputs.values.shape[0] != given.values.shape[0]
        {
            refuse!(
                Invalid,
                "the weights would make values of shape {:?} into other rows, of shape {:?}",
                given.values.shape(),
                inputs.values.shape()
            );
        }
        let (job, mut shape) = (inputs.group_job(rule, index, keys), inputs.values.shape.clone());
        shape[0] = job.groups();
        let mut result = Array::allocate(output, &shape, device)?;
        match (device, result.as_bytes_mut()) {
            _ if job.width() == 0 => {}
            (Device::Cpu(cpu), Some(out)) => truesum_cpu::reduce_groups(cpu, &job, out)?,
            _ => truesum_gpu::reduce_groups(&job, result.as_buffer().expect("it was allocated on the GPU"))?,
        }
        result.into_device(&given.values.device())
    }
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
