//! A statistic of each group of an array's rows.

use std::ops::Range;

use super::finish::finish;
use super::source::{Index, Rows, check_integers, on};
use super::statistic::{Options, Recipe};
use super::{Statistic, cpu, gpu};
use crate::cpu::Team;
use crate::error::refuse;
use crate::request::cast_initial;
use crate::{Array, Cpu, DType, Device, Error, Op, Reduction, Result, Scalar, View};

/// Tables may take this much, and as much as the values, and this much more for each output.
const TABLE_BYTES: usize = 256 << 20;
const BYTES_AN_OUTPUT: usize = 64;
/// Segments are taken in batches of about this many outputs, whose table stays in cache.
const BATCH: usize = 1 << 12;

/// A statistic of groups of rows, exact for each group whatever the order of the rows.
///
/// The result has the values' shape with a row for each group, and is where the values are. An empty group has
/// the result of nothing; for `min` and `max` that is the initial value, or else NaN, or for integers an error.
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
    options: Options,
    size: Option<usize>,
    initial: Option<Scalar>,
    device: Option<Device>,
}

impl Grouping {
    /// A statistic, found where the values are.
    pub fn new(statistic: Statistic) -> Grouping {
        Grouping { options: Options::new(statistic), size: None, initial: None, device: None }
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

    /// For `var` and `std`: divides by the count less this.
    pub fn ddof(self, ddof: u64) -> Self {
        Grouping { options: Options { ddof, ..self.options }, ..self }
    }

    /// For `min` and `max`: one more element of every group, in the input's type.
    pub fn initial(self, initial: impl Into<Scalar>) -> Self {
        Grouping { initial: Some(initial.into()), ..self }
    }

    /// Runs on this device, to which the arrays are copied if they are elsewhere.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Grouping { device: Some(device.into()), ..self }
    }

    /// Row `r` is in group `keys[r]`. The keys are integers from 0, in any order.
    pub fn by_keys<'a>(&self, values: impl Into<View<'a>>, keys: impl Into<View<'a>>) -> Result<Array> {
        let (values, keys, mut moved) = (values.into(), keys.into(), None);
        check_integers("keys", &keys)?;
        if values.shape.first().is_some_and(|&rows| rows != keys.len()) {
            refuse!(Invalid, "there are {} keys for {} rows of values", keys.len(), values.shape[0]);
        }
        let device = self.device_for(&values)?;
        let keys = on(&device, &keys, &mut moved)?;
        let size = match self.size {
            None if keys.is_empty() => 0,
            None => {
                let greatest =
                    Reduction::new(Op::Max).device(device.clone()).run(&keys)?.into_device(&Device::CPU)?;
                let lane = cpu::whole_lanes(&greatest.view().reshape(&[1])?)[0];
                if keys.dtype.is_signed_integer() && (lane as i64) < 0 {
                    0
                } else {
                    (lane as usize).saturating_add(1)
                }
            }
            Some(size) => size,
        };
        self.run(&device, &values, Index::Keys(&keys, size))
    }

    /// Group `g` is the rows from `offsets[g]` to just before `offsets[g + 1]`.
    pub fn by_offsets<'a>(&self, values: impl Into<View<'a>>, offsets: impl Into<View<'a>>) -> Result<Array> {
        let (values, offsets, mut moved) = (values.into(), offsets.into(), None);
        check_integers("offsets", &offsets)?;
        if self.size.is_some() {
            refuse!(Invalid, "segments take no size");
        } else if offsets.is_empty() {
            refuse!(Invalid, "n segments take n + 1 offsets");
        }
        let (lanes, rows) =
            (cpu::whole_lanes(&on(&Device::CPU, &offsets, &mut moved)?), Rows::of(&values)?.rows.len);
        if let Some(at) = lanes.iter().position(|&offset| offset > rows as u64) {
            refuse!(Invalid, "the offset at position {at} is not from 0 to the number of rows, {rows}");
        } else if let Some(at) = lanes.windows(2).position(|pair| pair[1] < pair[0]) {
            refuse!(
                Invalid,
                "offsets must ascend, and the one at position {} is {} after {}",
                at + 1,
                lanes[at + 1],
                lanes[at]
            );
        }
        self.run(&self.device_for(&values)?, &values, Index::Segments(bytemuck::cast_slice(&lanes)))
    }

    fn device_for(&self, values: &View<'_>) -> Result<Device> {
        let device = self.device.clone().unwrap_or_else(|| values.device());
        gpu::check_supported(&device).map(|()| device)
    }

    fn run(&self, device: &Device, values: &View<'_>, index: Index<'_>) -> Result<Array> {
        let (mut recipe, mut moved) = (self.options.recipe(values.dtype)?, None);
        if self.initial.is_some() && !recipe.statistic.is_extreme() {
            refuse!(Invalid, "an initial value is for min and max, not {}", recipe.statistic);
        }
        recipe.rule.initial = self.initial.map(|initial| cast_initial(initial, values.dtype)).transpose()?;
        let placed = on(device, values, &mut moved)?;
        let (rows, mut shape) = (Rows::of(&placed)?, values.shape.clone());
        shape[0] = index.groups();
        let mut result = Array::allocate(recipe.output, &shape, device.gpu())?;
        match (device, result.as_bytes_mut()) {
            _ if rows.width == 0 => {}
            (Device::Cpu(cpu), Some(out)) => on_cpu(cpu, &recipe, &rows, index, out)?,
            _ => gpu::of_groups(
                &recipe,
                &rows,
                index,
                result.as_buffer().expect("it was allocated on the GPU"),
            )?,
        }
        result.into_device(&values.device())
    }
}

fn on_cpu(cpu: &Cpu, recipe: &Recipe, rows: &Rows<'_>, index: Index<'_>, out: &mut [u8]) -> Result<()> {
    let (groups, elements) = (index.groups(), rows.rows.len * rows.width);
    if matches!(index, Index::Keys(..)) {
        let bytes = TABLE_BYTES + elements * recipe.rule.input.size() + BYTES_AN_OUTPUT * groups * rows.width;
        return some_groups(cpu, recipe, rows, index, 0..groups, bytes, out);
    }
    let batch = (BATCH / rows.width).max(1);
    let batches = out.chunks_mut(batch * rows.width * recipe.rule.output.size()).zip((0..).step_by(batch));
    let done = Team::for_work(cpu, 4 * elements + 32 * groups)?.map(batches, |(out, first)| {
        some_groups(cpu, recipe, rows, index, first..groups.min(first + batch), usize::MAX, out)
    });
    done.into_iter().collect()
}

/// Data with many exponents makes many planes. If those of all the groups do not fit, fewer are taken at a time.
fn some_groups(
    cpu: &Cpu,
    recipe: &Recipe,
    rows: &Rows<'_>,
    index: Index<'_>,
    groups: Range<usize>,
    bytes: usize,
    mut out: &mut [u8],
) -> Result<()> {
    let (mut first, mut span) = (groups.start, groups.len());
    loop {
        let some = first..groups.end.min(first + span);
        match cpu::of_groups(
            cpu,
            recipe,
            rows,
            index,
            some.clone(),
            if span > 1 { bytes } else { usize::MAX },
        ) {
            Err(Error::Resources(_)) if span > 1 => span = span.div_ceil(3),
            planes => {
                let out = out
                    .split_off_mut(..some.len() * rows.width * recipe.rule.output.size())
                    .unwrap_or_default();
                finish(cpu, recipe, &planes?, [first, rows.width], out)?;
                first = some.end;
                if first == groups.end {
                    return Ok(());
                }
            }
        }
    }
}
