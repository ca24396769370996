//! What groups and accumulators share: their rule, and their arrays on the device that reads them.

use truesum_exact::{Options, Rule, refuse};
use truesum_plan::{
    Dim, Dims, GroupJob, Index, KEYS, OUT, Offsets, Operand, VALUES, dense_strides, simplify,
};

use crate::array::pairing::aligned;
use crate::{Array, DType, Device, Result, Statistic, View};

/// The rule for each part of a complex number, and the type of the whole result.
pub fn rule_of(
    statistic: Statistic,
    options: Options,
    input: DType,
    second: Option<DType>,
) -> Result<(Rule, DType)> {
    if input.is_complex() && options.skip_nan {
        refuse!(Unsupported, "groups and accumulators cannot skip complex NaNs; a plain reduction can");
    }
    options.rule(statistic.name(), statistic.definition(), input, second)
}

/// The device that was chosen, or else where the values are.
pub fn device_for(chosen: &Option<Device>, values: &View<'_>) -> Result<Device> {
    let device = chosen.clone().unwrap_or_else(|| values.device());
    device.gpu().map_or(Ok(()), truesum_gpu::check_has_groups).map(|()| device)
}

/// A view where `device` can read it. `moved` holds any copy.
pub fn on<'a>(device: &Device, view: &View<'a>, moved: &'a mut Option<Array>) -> Result<View<'a>> {
    if view.memory.gpu() == device.gpu() {
        return view.check_readable().map(|()| view.clone());
    }
    Ok(moved.insert(view.to_device(device)?).view())
}

/// The values, any weights and any mask.
pub struct Inputs<'a> {
    pub values: View<'a>,
    pub weights: Option<View<'a>>,
    pub mask: Option<View<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn of(values: impl Into<View<'a>>) -> Inputs<'a> {
        Inputs { values: values.into(), weights: None, mask: None }
    }

    pub fn weighted(values: impl Into<View<'a>>, weights: impl Into<View<'a>>) -> Inputs<'a> {
        Inputs { weights: Some(weights.into()), ..Inputs::of(values) }
    }

    /// The same arrays where `device` can read them. `moved` holds any copies.
    pub fn placed(
        &self,
        device: &Device,
        [values, weights, mask]: &'a mut [Option<Array>; 3],
    ) -> Result<Inputs<'a>> {
        let placed =
            |view: &Option<View<'a>>, moved| view.as_ref().map(|view| on(device, view, moved)).transpose();
        Ok(Inputs {
            values: on(device, &self.values, values)?,
            weights: placed(&self.weights, weights)?,
            mask: placed(&self.mask, mask)?,
        })
    }

    /// The same arrays in one shape, as for a plain reduction along `axes`.
    pub fn aligned(self, rule: &Rule, axes: Option<&[isize]>) -> Result<Inputs<'a>> {
        let [values, weights, mask] =
            aligned(rule.terms(), [Some(self.values), self.weights, self.mask], axes)?;
        Ok(Inputs { values: values.expect("they were given"), weights, mask })
    }

    fn offsets(&self, of: impl Fn(&View<'a>) -> isize) -> Offsets {
        Offsets([
            of(&self.values),
            self.weights.as_ref().map_or(0, &of),
            self.mask.as_ref().map_or(0, &of),
            0,
        ])
    }

    pub fn operands(&self) -> [Option<Operand<'a>>; 3] {
        [Some(&self.values), self.weights.as_ref(), self.mask.as_ref()].map(|view| view.map(View::operand))
    }

    pub fn start(&self) -> Offsets {
        self.offsets(|view| view.offset)
    }

    /// Each axis, and last the parts of a complex number. `OUT` offsets count the outputs, in C order over the axes that
    /// are kept.
    pub fn dims(&self, is_kept: impl Fn(usize) -> bool) -> Dims {
        let View { shape, dtype, .. } = &self.values;
        let (part, parts) = (dtype.part().size(), dtype.size() / dtype.part().size());
        let grid: Vec<_> =
            shape.iter().enumerate().map(|(axis, &len)| if is_kept(axis) { len } else { 1 }).collect();
        let dim = |(axis, next): (usize, isize)| Dim {
            len: shape[axis],
            step: self.offsets(|view| view.strides[axis])
                + Offsets::of(OUT, if is_kept(axis) { next } else { 0 }),
        };
        let across_parts = Dim { len: parts, step: Offsets::of(VALUES, part as isize) + Offsets::of(OUT, 1) };
        dense_strides(&grid, parts).into_iter().enumerate().map(dim).chain([across_parts]).collect()
    }

    /// The job for groups of their rows, which there must be. `keys` are for an index of keys.
    pub fn group_job(&self, rule: Rule, index: Index<'a>, keys: Option<&View<'a>>) -> GroupJob<'a> {
        let (mut columns, mut inputs, mut start) =
            (self.dims(|axis| axis > 0), self.operands(), self.start());
        let mut rows = columns.remove(0);
        (inputs[KEYS], start[KEYS], rows.step[KEYS]) =
            keys.map_or((None, 0, 1), |keys| (Some(keys.operand()), keys.offset, keys.strides[0]));
        simplify(&mut columns);
        GroupJob { rule: Rule { is_grouped: true, ..rule }, inputs, start, rows, columns, index }
    }
}
