//! Quantiles, percentiles and medians.

use std::sync::Arc;

use truesum_exact::{Fraction, Options, Rule, refuse};
use truesum_gpu::Schedule;
use truesum_plan::{Dim, Dims, OUT, Offsets, PerAxis, Plan, Selection, VALUES, checked_len};

use super::call::{self, Call, Inputs, first};
use crate::array::pairing::reduced_axes;
use crate::{Array, Cpu, DType, Device, Method, Op, Prepared, Result, View};

/// Quantiles, found by selection, which neither sorts nor changes the values. One that lies between two elements is the exact point
/// between them, rounded once.
///
/// Floats keep their type. Integers give f64, unless the [`Method`] picks an element. A NaN makes the result NaN unless it is skipped,
/// and -0 is below +0.
///
/// ```
/// use truesum::{Method, Quantile};
///
/// assert_eq!(Quantile::median().run(&[-20000i16, 30000])?.item::<f64>()?, 5000.0);
///
/// let quartiles = Quantile::each(&[0.25, 0.75]).method(Method::Lower).run(&[4, 1, 3, 2])?;
/// assert_eq!(quartiles.to_vec::<i32>()?, [1, 3]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Quantile {
    qs: Vec<f64>,
    /// Whether the result has a first axis for them.
    are_several: bool,
    is_percent: bool,
    method: Method,
    axes: Option<PerAxis<isize>>,
    keepdims: bool,
    options: Options,
    device: Option<Device>,
}

impl Quantile {
    /// The quantile `q`, from 0 to 1, of all the elements, where they are.
    pub fn new(q: f64) -> Quantile {
        Quantile { are_several: false, ..Quantile::each(&[q]) }
    }

    /// The quantile 0.5.
    pub fn median() -> Quantile {
        Quantile::new(0.5)
    }

    /// Several at once. The result has a first axis for them.
    pub fn each(qs: &[f64]) -> Quantile {
        let (method, options) = Default::default();
        Quantile {
            qs: qs.to_vec(),
            are_several: true,
            is_percent: false,
            method,
            axes: None,
            keepdims: false,
            options,
            device: None,
        }
    }

    /// Takes each q as a percentage, from 0 to 100.
    pub fn percent(self, is_percent: bool) -> Self {
        Quantile { is_percent, ..self }
    }

    /// What becomes of one that lies between two elements.
    pub fn method(self, method: Method) -> Self {
        Quantile { method, ..self }
    }

    /// Reduces only these axes. Negative ones count from the end.
    pub fn axes(self, axes: &[isize]) -> Self {
        Quantile { axes: Some(PerAxis::from_slice(axes)), ..self }
    }

    /// Keeps each reduced axis, with a length of one.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Quantile { keepdims, ..self }
    }

    /// The type of the result, which is a float unless it is the usual one. The input is never cast first.
    pub fn dtype(self, dtype: DType) -> Self {
        Quantile { options: Options { dtype: Some(dtype), ..self.options }, ..self }
    }

    /// Leaves NaNs out. The quantile of nothing but NaNs is NaN.
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        Quantile { options: Options { skip_nan, ..self.options }, ..self }
    }

    /// Runs on this device, to which the values are copied if they are elsewhere.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Quantile { device: Some(device.into()), ..self }
    }

    /// The result is complete on return, and is where `values` is. A series with no elements is an error.
    pub fn run<'v>(&self, values: impl Into<View<'v>>) -> Result<Array> {
        call::run(self, &call::only(values)).map(|(result, _)| result)
    }

    /// Works out and compiles its launches, for arrays on CUDA or OpenCL that are laid out like `values`. No element is read.
    pub fn prepare<'v>(&self, values: impl Into<View<'v>>) -> Result<Prepared> {
        call::prepare(self, &call::only(values))
    }

    /// The same, or what an earlier call like it prepared.
    #[doc(hidden)]
    pub fn prepare_once(&self, values: &View<'_>) -> Result<Arc<Prepared>> {
        call::prepare_once(self, &call::only(values))
    }

    fn fractions(&self) -> Vec<Fraction> {
        let whole = if self.is_percent { 100.0 } else { 1.0 };
        self.qs.iter().map(|&q| Fraction { q, whole, method: self.method }).collect()
    }

    fn rule(&self, input: DType) -> Result<Rule> {
        let usual = if input.is_float() || self.method.picks() { input } else { DType::F64 };
        let output = self.options.dtype.unwrap_or(usual);
        if input.is_complex() {
            refuse!(Type, "a quantile does not take complex numbers, which have no order");
        } else if output != usual && !output.is_float() {
            refuse!(Type, "this quantile of {input} gives {usual} or a float, not {output}");
        }
        let (rule, _) =
            Options { dtype: None, ..self.options }.rule("quantile", Op::Max.definition(), input, None)?;
        Ok(Rule { output, ..rule })
    }

    fn selection<'f>(&self, values: &View<'_>, fractions: &'f [Fraction]) -> Result<Selection<'f>> {
        let (rule, mut kept, mut reduced) = (self.rule(values.dtype)?, Dims::new(), Dims::new());
        let mut fraction_step = rule.output.size() as isize;
        for (axis, is_reduced) in
            reduced_axes(self.axes.as_deref(), values.shape.len())?.into_iter().enumerate().rev()
        {
            let (len, step) = (values.shape[axis], Offsets::of(VALUES, values.strides[axis]));
            if is_reduced {
                reduced.insert(0, Dim { len, step });
            } else {
                kept.insert(0, Dim { len, step: step + Offsets::of(OUT, fraction_step) });
                fraction_step *= len as isize;
            }
        }
        Ok(Selection {
            rule,
            plan: Plan::new(Offsets::of(VALUES, values.offset), kept, reduced, false),
            fractions,
            fraction_step,
        })
    }
}

impl Call for Quantile {
    const NAME: &'static str = "quantiles";

    fn chosen_device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    fn outline(&self, inputs: &Inputs<'_>) -> Result<(DType, PerAxis<usize>)> {
        let (values, mut shape) =
            (first(inputs), PerAxis::from_iter(self.are_several.then_some(self.qs.len())));
        self.fractions().into_iter().try_for_each(Fraction::check)?;
        for (&len, is_reduced) in
            values.shape.iter().zip(reduced_axes(self.axes.as_deref(), values.shape.len())?)
        {
            if is_reduced && len == 0 {
                refuse!(Invalid, "the series is empty, so it has no median or other quantile");
            }
            shape.extend(if is_reduced { self.keepdims.then_some(1) } else { Some(len) });
        }
        checked_len(&shape).and(self.rule(values.dtype)).map(|rule| (rule.output, shape))
    }

    fn on_cpu(&self, cpu: &Cpu, inputs: &Inputs<'_>, out: &mut Array) -> Result<usize> {
        let (values, fractions) = (first(inputs), self.fractions());
        truesum_series::select(cpu, &self.selection(values, &fractions)?, values.operand(), out.target())
            .map(|()| 0)
    }

    fn schedule(&self, schedule: &mut Schedule, inputs: &Inputs<'_>) -> Result<()> {
        truesum_gpu::schedule_selection(schedule, &self.selection(first(inputs), &self.fractions())?)
    }

    fn options(&self) -> Option<Vec<u64>> {
        let flags =
            [self.are_several, self.is_percent, self.keepdims, self.options.skip_nan, self.axes.is_some()]
                .map(u64::from);
        let numbers = [
            self.method as u64,
            self.options.dtype.map_or(u64::MAX, |dtype| dtype as u64),
            self.qs.len() as u64,
        ];
        let lists =
            self.qs.iter().map(|q| q.to_bits()).chain(self.axes.iter().flatten().map(|&axis| axis as u64));
        Some(flags.into_iter().chain(numbers).chain(lists).collect())
    }
}
