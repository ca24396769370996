//! What scans and moving windows share: a result for each element, along one axis.

use truesum_exact::{Definition, Options, Rule, refuse};
use truesum_gpu::Schedule;
use truesum_plan::{
    Dim, OUT, Offsets, PerAxis, Place, ScanJob, ScanPlan, VALUES, Window, dense_strides, simplify,
};
use truesum_series::{Question, RunningColumn};

use super::call::{Call, Inputs, first};
use crate::array::pairing::resolve;
use crate::{Array, Cpu, DType, Device, Result, View};

/// A window as it was asked for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Frame {
    pub len: usize,
    pub min_count: Option<usize>,
    pub is_centred: bool,
    pub is_median: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Sweep {
    pub name: &'static str,
    pub definition: Definition,
    /// Without one, all elements are one series, in C order.
    pub axis: Option<isize>,
    pub is_reversed: bool,
    pub frame: Option<Frame>,
    pub options: Options,
    pub device: Option<Device>,
}

impl Sweep {
    pub fn new(
        name: &'static str,
        definition: Definition,
        axis: Option<isize>,
        frame: Option<Frame>,
    ) -> Sweep {
        Sweep { name, definition, axis, is_reversed: false, frame, options: Options::default(), device: None }
    }

    fn is_median(&self) -> bool {
        self.frame.is_some_and(|frame| frame.is_median)
    }

    /// The rule for each part of a complex number, and the type of the whole result.
    fn rule(&self, input: DType) -> Result<(Rule, DType)> {
        let Sweep { name, definition, options, .. } = *self;
        if !ScanPlan::has_states_for(definition) {
            let others = if self.frame.is_some() { "count and median" } else { "and prod" };
            refuse!(
                Invalid,
                "a {} has sum, mean, var, std, sem, min, max, {others}; not {name}",
                if self.frame.is_some() { "window" } else { "scan" }
            );
        } else if input.is_complex() && options.skip_nan {
            refuse!(Unsupported, "scans and windows cannot skip complex NaNs; a plain reduction can");
        }
        let Some(Frame { len, min_count, .. }) = self.frame else {
            return options.rule(name, definition, input, None);
        };
        if len == 0 {
            refuse!(Invalid, "a window must have at least one element, not 0");
        } else if let Some(min_count) = min_count.filter(|&min_count| min_count > len) {
            refuse!(Invalid, "min_count is {min_count}, which is more than the window's {len} elements");
        }
        let (rule, usual) = Options { dtype: None, ..options }.rule(name, definition, input, None)?;
        let output = options.dtype.unwrap_or(if usual.part().is_float() { usual } else { DType::F64 });
        if !output.part().is_float() || output.is_complex() != input.is_complex() {
            let kind = if input.is_complex() { "a complex type" } else { "a float" };
            refuse!(Type, "a moving {name} of {input} gives {kind}, not {output}");
        }
        Ok((Rule { output: output.part(), ..rule }, output))
    }

    /// The values as one axis, if that is asked for and their strides allow it. A single number is a series of one.
    fn flattened<'a>(&self, values: &View<'a>) -> Option<View<'a>> {
        if self.axis.is_some() {
            return Some(values.with_rank(1));
        }
        let mut dims = values.axes_beside(&dense_strides(&values.shape, 1));
        simplify(&mut dims);
        let [Dim { len, step }] = dims[..] else { return None };
        Some(View {
            shape: PerAxis::from_slice(&[len]),
            strides: PerAxis::from_slice(&[step[VALUES]]),
            ..values.clone()
        })
    }

    fn job<'a>(&self, values: &View<'a>) -> Result<ScanJob<'a>> {
        let (rule, dtype) = self.rule(values.dtype)?;
        let mut series = values.axes_beside(&dense_strides(&values.shape, dtype.size()));
        let (mut along, mut start) = (
            series.remove(resolve(self.axis.unwrap_or(0), series.len())?),
            Offsets::of(VALUES, values.offset),
        );
        if self.is_reversed {
            (start, along.step) = (start + along.step * (along.len - 1), Offsets::ZERO - along.step);
        }
        let between_parts =
            Offsets::of(VALUES, rule.input.size() as isize) + Offsets::of(OUT, rule.output.size() as isize);
        series.push(Dim { len: dtype.size() / rule.output.size(), step: between_parts });
        series.sort_by_key(|dim| std::cmp::Reverse(dim.pace()));
        simplify(&mut series);
        let window = self.frame.map(|Frame { len, min_count, is_centred, .. }| {
            let ahead = if is_centred { (len - 1) / 2 } else { 0 };
            let [behind, ahead] = [len - 1 - ahead, ahead].map(|side| side.min(along.len - 1));
            Window { behind, ahead, min_count: min_count.unwrap_or(len).min(along.len + 1) }
        });
        Ok(ScanJob { rule, values: values.operand(), plan: ScanPlan { start, series, along, window } })
    }

    pub fn for_column(&self) -> Result<RunningColumn> {
        let whole_output = self.rule(DType::I64)?.1;
        let options = Options { dtype: self.options.dtype.filter(|dtype| dtype.is_float()), ..self.options };
        let (rule, window) = (
            Sweep { options, ..self.clone() }.rule(DType::F64)?.0,
            self.frame.map(|frame| [frame.len, frame.min_count.unwrap_or(frame.len)]),
        );
        RunningColumn::new(Question {
            rule,
            whole_output: whole_output.is_integer().then_some(whole_output),
            needs_wholes: self.options.dtype.is_some(),
            is_median: self.is_median(),
            window,
        })
    }
}

impl Call for Sweep {
    const NAME: &'static str = "scans and windows";

    fn chosen_device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    fn outline(&self, inputs: &Inputs<'_>) -> Result<(DType, PerAxis<usize>)> {
        let values = first(inputs).with_rank(1);
        let shape = match self.axis {
            Some(axis) => resolve(axis, values.shape.len()).map(|_| values.shape.clone())?,
            None => PerAxis::from_slice(&[values.len()]),
        };
        Ok((self.rule(values.dtype)?.1, shape))
    }

    fn on_cpu(&self, cpu: &Cpu, inputs: &Inputs<'_>, out: &mut Array) -> Result<usize> {
        let (given, mut copy) = (first(inputs), None);
        let values = match self.flattened(given) {
            Some(values) => values,
            None => copy.insert(given.to_device(&Device::CPU)?).view().reshape(&[given.len()])?,
        };
        match self.is_median() {
            true => truesum_series::rolling_median(cpu, &self.job(&values)?, out.target()).map(|()| 0),
            false => truesum_series::scan(cpu, &self.job(&values)?, out.target()),
        }
    }

    fn schedule(&self, schedule: &mut Schedule, inputs: &Inputs<'_>) -> Result<()> {
        let (given, mut place) = (first(inputs), Place::Array(VALUES));
        let values = match self.flattened(given) {
            Some(values) => values,
            None => {
                let (mut parts, part) = (given.clone(), given.dtype.part());
                parts.shape.push(given.dtype.size() / part.size());
                parts.strides.push(part.size() as isize);
                place = Place::Temporary(schedule.reserve(given.len() * given.dtype.size()));
                View { dtype: part, ..parts }.schedule_cast(schedule, [Place::Array(VALUES), place], part)?;
                View::outline(given.dtype, &[given.len()])?
            }
        };
        let ScanJob { rule, plan, .. } = self.job(&values)?;
        match self.is_median() {
            true => truesum_gpu::schedule_rolling_median(schedule, &rule, &plan),
            false => truesum_gpu::schedule_scan(schedule, &rule, &plan, place),
        }
    }

    fn options(&self) -> Option<Vec<u64>> {
        let (Options { dtype, skip_nan, ddof, .. }, or_none) =
            (self.options, |word: Option<u64>| [word.is_some().into(), word.unwrap_or(0)]);
        let frame = self.frame.map(|frame| {
            [frame.len, frame.min_count.unwrap_or(frame.len), frame.is_centred.into()].map(|word| word as u64)
        });
        let choices = [self.axis.map(|axis| axis as u64), dtype.map(|dtype| dtype as u64), ddof]
            .into_iter()
            .flat_map(or_none);
        let flags = [self.is_reversed, skip_nan, self.frame.is_some()].map(u64::from);
        Some(
            choices
                .chain(flags)
                .chain(frame.into_iter().flatten())
                .chain(self.name.bytes().map(u64::from))
                .collect(),
        )
    }
}

/// The methods that `Scan` and `Rolling` have alike.
macro_rules! sweep_methods {
    () => {
        /// Goes along this axis. A negative one counts from the end.
        pub fn axis(mut self, axis: isize) -> Self {
            self.0.axis = Some(axis);
            self
        }

        /// The type of the result. The input is never cast first.
        pub fn dtype(mut self, dtype: DType) -> Self {
            self.0.options.dtype = Some(dtype);
            self
        }

        /// Leaves NaNs out, of the count too.
        pub fn skip_nan(mut self, skip_nan: bool) -> Self {
            self.0.options.skip_nan = skip_nan;
            self
        }

        /// For `var`, `std` and `sem`: divides by the count less this. By default it is 0, or 1 for `sem`.
        pub fn ddof(mut self, ddof: u64) -> Self {
            self.0.options.ddof = Some(ddof);
            self
        }

        /// Runs on this device, to which the values are copied if they are elsewhere.
        pub fn device(mut self, device: impl Into<Device>) -> Self {
            self.0.device = Some(device.into());
            self
        }

        /// The result is complete on return, and is where `values` is.
        pub fn run<'v>(&self, values: impl Into<View<'v>>) -> Result<Array> {
            self.run_with_report(values).map(|(result, _)| result)
        }

        /// As [`run`](Self::run), and says how the result was reached.
        pub fn run_with_report<'v>(&self, values: impl Into<View<'v>>) -> Result<(Array, Report)> {
            call::run(&self.0, &call::only(values))
        }

        /// Works out and compiles its launches, for arrays on CUDA or OpenCL that are laid out like `values`. No element is read.
        pub fn prepare<'v>(&self, values: impl Into<View<'v>>) -> Result<Prepared> {
            call::prepare(&self.0, &call::only(values))
        }

        /// The same, or what an earlier call like it prepared.
        #[doc(hidden)]
        pub fn prepare_once(&self, values: &View<'_>) -> Result<std::sync::Arc<Prepared>> {
            call::prepare_once(&self.0, &call::only(values))
        }

        /// The same results for a table's column, as its rows pass.
        #[doc(hidden)]
        pub fn for_column(&self) -> Result<truesum_series::RunningColumn> {
            self.0.for_column()
        }
    };
}

pub(super) use sweep_methods;
