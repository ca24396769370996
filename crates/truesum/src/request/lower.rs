//! Turns a checked request into jobs, and hands them to its back end.

use super::axes::{Tiles, Tiling};
use super::{Reduction, Report};
use crate::array::{Memory, dense_strides};
use crate::exact::Number;
use crate::job::{Job, Operand, Rule};
use crate::op::Family;
use crate::plan::{Dim, Dims, MASK, OUT, Offsets, Plan, SECOND, VALUES};
use crate::{Array, DType, Device, Error, Op, Result, Scalar, View, cpu, gpu};

/// A request's arrays, in one shape. Indexed by [`VALUES`], [`SECOND`] and [`MASK`].
pub(super) type Inputs<'a> = [Option<View<'a>>; 3];

pub(super) struct Lowered<'a> {
    pub values: View<'a>,
    pub inputs: Inputs<'a>,
    pub tiling: Tiling,
    /// Where it runs, and where its arrays are.
    pub device: &'a Device,
    pub place: &'a Device,
    pub report: &'a mut Report,
}

impl Lowered<'_> {
    pub fn reduce(&mut self, request: &Reduction<'_>) -> Result<Array> {
        let (input, second) = (self.values.dtype, self.inputs[SECOND].as_ref().map(View::dtype));
        let promoted =
            second.map_or(input, |second| if second.is_complex() { second } else { input.promote(second) });
        let op = if request.op == Op::Average && second.is_none() { Op::Mean } else { request.op };
        // As in NumPy, an average of integers is f64 whatever the weights.
        let averages_integers = op == Op::Average && input.range().is_some() && !promoted.is_complex();
        let output =
            op.output(if input.is_complex() || averages_integers { input } else { promoted }, request.dtype)?;
        let skipped = |initial: &Scalar| request.skip_nan && Number::from_scalar(*initial) == Number::Nan;
        let initial = request.initial.map(|initial| cast_initial(initial, input)).transpose()?;
        // A NaN that is skipped still makes the extremum of nothing else NaN.
        let only_skipped = request.initial.as_ref().is_some_and(skipped);
        let initial = initial.filter(|_| !only_skipped || self.values.is_empty());
        let skip_nan = request.skip_nan && (input.part().is_float() || second.is_some_and(DType::is_float));
        let rule = Rule {
            op,
            input: input.part(),
            second,
            output: output.part(),
            skip_nan,
            ddof: request.ddof,
            initial,
        };
        if op.family() == Family::Extremum && skip_nan && request.initial.is_none() {
            self.check_mask_leaves_some(request)?;
        }
        match op {
            Op::Min | Op::Max if output != input => self.fill_and_convert(rule, input, output),
            Op::ArgMin | Op::ArgMax if output != DType::I64 => {
                self.fill_and_convert(rule, DType::I64, output)
            }
            Op::LogSumExp => {
                let lowest = input
                    .range()
                    .map_or(Scalar::Float(f64::NEG_INFINITY), |range| Scalar::Int(range.0 as i64));
                let initial = Some(cast_initial(lowest, input)?);
                let maxima = self.fill(Rule { op: Op::Max, output: input, initial, ..rule }, input, None)?;
                self.fill(Rule { second: Some(input), ..rule }, output, Some(&maxima))
            }
            Op::SumSquares => {
                self.inputs[SECOND] = Some(self.values.clone());
                self.fill(Rule { second: Some(input), ..rule }, output, None)
            }
            Op::Sum | Op::Mean if input.is_complex() && skip_nan => {
                let offset = self.values.offset + rule.input.size() as isize;
                self.inputs[SECOND] = Some(View { offset, ..self.values.clone() });
                self.fill(Rule { second: Some(rule.input), ..rule }, output, None)
            }
            _ => self.fill(rule, output, None),
        }
    }

    /// Back ends count what is left, and cannot tell a mask that left nothing, which is an error, from
    /// elements that were all NaN.
    fn check_mask_leaves_some(&self, request: &Reduction<'_>) -> Result<()> {
        let Some(mask) = &self.inputs[MASK] else { return Ok(()) };
        let (axes, grid, device) = (request.axes.clone(), request.grid.clone(), Some(self.device.clone()));
        let some = Reduction { axes, grid, device, ..Reduction::new(Op::Any) }.run(mask)?;
        if Reduction::new(Op::All).run(&some)?.item()? { Ok(()) } else { Err(Error::Empty(request.op)) }
    }

    /// For the families that give only their `own` type.
    fn fill_and_convert(&mut self, rule: Rule, own: DType, output: DType) -> Result<Array> {
        let results = self.fill(Rule { output: own, ..rule }, own, None)?;
        // The product of one element is that element in another type, and keeps a zero's sign.
        Reduction::new(Op::Prod).axes(&[]).dtype(output).device(self.device.clone()).run(&results)
    }

    /// Runs `rule` for every output. `per_output` stands in for the second array.
    fn fill(&mut self, rule: Rule, output: DType, per_output: Option<&Array>) -> Result<Array> {
        if self.values.is_empty() {
            return self.of_nothing(rule, output);
        }
        let mut result = Array::allocate(output, &self.tiling.shape, self.place.gpu())?;
        let mut inputs = self.inputs.each_ref().map(|view| view.as_ref().map(View::operand));
        inputs[SECOND] = per_output.map(|array| array.view().operand()).or(inputs[SECOND]);
        let per_output_size = per_output.map_or(0, |array| array.dtype().size());
        let element =
            Offsets::of(OUT, output.size() as isize) + Offsets::of(SECOND, per_output_size as isize);
        for region in self.tiling.regions() {
            let job = Job { rule, inputs, out: result.target(), plan: self.plan(&rule, &region, element) };
            self.report.recomputed += match self.device {
                Device::Cpu(settings) => cpu::run(settings, &job)?,
                Device::Gpu(device) => gpu::run(device, &job)?,
            };
        }
        Ok(result)
    }

    /// `element` is the size of an element of each array that has the result's shape.
    fn plan(&self, rule: &Rule, region: &[Tiles], element: Offsets) -> Plan {
        let of_inputs = |read: &dyn Fn(&View<'_>) -> isize| {
            let present =
                self.inputs.iter().enumerate().filter_map(|(slot, view)| Some((slot, view.as_ref()?)));
            present.fold(Offsets::ZERO, |all, (slot, view)| all + Offsets::of(slot, read(view)))
        };
        let (indexed, grid_strides) =
            (rule.op.family() == Family::Position, dense_strides(&self.tiling.grid, 1));
        let (mut start, mut kept, mut reduced) = (of_inputs(&|view| view.offset), Dims::new(), Dims::new());
        let mut weight: usize = region.iter().map(|tiles| tiles.len).product();
        for (axis, tiles) in region.iter().enumerate().filter(|(axis, _)| self.values.shape[*axis] > 1) {
            let (step, next_output) =
                (of_inputs(&|view| view.strides[axis]), element * grid_strides[axis] as usize);
            weight /= tiles.len;
            start = start + step * tiles.first_element + next_output * tiles.first_tile;
            let index = Offsets::of(OUT, if indexed { weight as isize } else { 0 });
            kept.extend(
                (tiles.count > 1).then(|| Dim { len: tiles.count, step: step * tiles.len + next_output }),
            );
            reduced.extend((tiles.len > 1).then(|| Dim { len: tiles.len, step: step + index }));
        }
        if self.values.dtype.is_complex() {
            // The parts are one more kept axis. Along it, the second array steps to the other part.
            let size = rule.input.size() as isize;
            let other_part = Offsets::of(SECOND, if rule.second.is_some() { -size } else { 0 });
            let step = Offsets::of(VALUES, size) + other_part + Offsets::of(OUT, rule.output.size() as isize);
            kept.push(Dim { len: 2, step });
        }
        Plan::new(start, kept, reduced, indexed)
    }

    /// With no data to read, every output is that of one element which is masked out.
    fn of_nothing(&self, rule: Rule, output: DType) -> Result<Array> {
        let mut result = Array::zeros(output, &self.tiling.shape)?;
        let reduces_nothing = self.tiling.regions().flatten().any(|tiles| tiles.len == 0);
        if reduces_nothing {
            let (mut zeros, mut bits) = ([0u8; 8], [0u8; 8]);
            let memory = Memory::Host(zeros.as_mut_ptr());
            let operand = |dtype| Operand { memory, dtype, swapped: false };
            let job = Job {
                rule: Rule { skip_nan: false, ..rule },
                inputs: [Some(rule.input), rule.second, Some(DType::Bool)].map(|dtype| dtype.map(operand)),
                out: Memory::Host(bits.as_mut_ptr()),
                plan: Plan::new(Offsets::ZERO, Dims::new(), Dims::new(), false),
            };
            cpu::run(&crate::Cpu::new(), &job)?;
            let (size, bytes) = (rule.output.size(), result.as_bytes_mut().unwrap_or_default());
            bytes.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&bits[..size]));
        }
        result.into_device(self.place)
    }
}

pub(crate) fn cast_initial(initial: Scalar, dtype: DType) -> Result<u64> {
    let unfit = || {
        Error::Invalid(format!(
            "the initial value {} is not a {dtype}",
            Number::from_scalar(initial).to_f64()
        ))
    };
    Number::from_scalar(initial).cast(dtype).ok_or_else(unfit)
}
