//! Turns a checked request into jobs, and hands them to its back end.

use truesum_exact::{Finisher, Number, Pivot, Rule, Superaccumulator, Terms, Totals, refuse};
use truesum_plan::{Dim, Dims, Job, MASK, Memory, OUT, Offsets, Plan, SECOND, VALUES, dense_strides};

use super::partition::{Partition, Stretch};
use super::{Reduction, Report};
use crate::{Array, DType, Device, Error, Op, Result, Scalar, View};

/// A request's arrays, in one shape. Indexed by [`VALUES`], [`SECOND`] and [`MASK`].
pub(super) type Inputs<'a> = [Option<View<'a>>; 3];

/// Where a result goes.
pub(super) enum Target<'a> {
    New(&'a mut Option<Array>),
    /// The caller's, on the host.
    Slice(&'a mut [u8]),
}

impl Target<'_> {
    pub fn memory(&mut self, dtype: DType, shape: &[usize], place: &Device) -> Result<Memory<'_>> {
        let len: usize = shape.iter().product();
        match self {
            Target::New(array) => Ok(array.insert(Array::allocate(dtype, shape, place)?).target()),
            Target::Slice(bytes) if bytes.len() == len * dtype.size() => Ok(Memory::Host(bytes.as_mut_ptr())),
            Target::Slice(bytes) => refuse!(
                Invalid,
                "the result has {len} elements, and the slice {}",
                bytes.len() / dtype.size()
            ),
        }
    }
}

pub(super) struct Lowered<'a> {
    pub values: View<'a>,
    pub inputs: Inputs<'a>,
    pub partition: Partition,
    /// Where it runs, and where its arrays are.
    pub device: &'a Device,
    pub place: &'a Device,
    pub report: Report,
}

impl Lowered<'_> {
    pub fn reduce(mut self, request: &Reduction<'_>, mut target: Target<'_>) -> Result<Report> {
        let (&Reduction { op, options, .. }, input) = (request, self.values.dtype);
        let (mut rule, output) =
            options.rule(op.name(), op.definition(), input, self.inputs[SECOND].as_ref().map(View::dtype))?;
        let definition = rule.definition;
        if definition.finisher == Finisher::Extreme && rule.skip_nan {
            match options.initial.map(Number::from_scalar) {
                None => self.check_mask_leaves_some(request)?,
                // A NaN that is skipped still makes the extremum of nothing else NaN.
                Some(Number::Nan) if !self.values.is_empty() => rule.initial = None,
                Some(_) => {}
            }
        }
        let mut maxima = None;
        if definition.pivot == Pivot::Maximum {
            let lowest =
                input.range().map_or(Scalar::Float(f64::NEG_INFINITY), |range| Scalar::Int(range.0 as i64));
            let initial = Number::from_scalar(lowest).cast(input);
            maxima = Some(self.filled(Rule {
                definition: Op::Max.definition(),
                output: input,
                initial,
                ..rule
            })?);
            rule.second = Some(input);
        } else if definition.terms == Terms::Squares && definition.is_total() {
            // A dot product's estimate measures what it loses, so it decides ties and integers.
            (self.inputs[SECOND], rule) =
                (Some(self.values.clone()), Rule { second: Some(input), ..rule.with_terms(Terms::Products) });
        } else if input.is_complex() && rule.skip_nan {
            let offset = self.values.offset + rule.input.size() as isize;
            (self.inputs[SECOND], rule.second) =
                (Some(View { offset, ..self.values.clone() }), Some(rule.input));
        }
        // An extremum comes only in the input's type, and its index in i64.
        let own = match definition.finisher {
            Finisher::Extreme => input,
            Finisher::Index => DType::I64,
            _ => output,
        };
        let out = target.memory(output, &self.partition.shape, self.place)?;
        match own == output {
            true => self.fill(rule, maxima.as_ref(), out)?,
            false => self.filled(Rule { output: own, ..rule })?.view().cast_to(output, out)?,
        }
        Ok(self.report)
    }

    /// Back ends count what is left, and cannot tell a mask that left nothing, which is an error, from
    /// elements that were all NaN.
    fn check_mask_leaves_some(&self, request: &Reduction<'_>) -> Result<()> {
        let Some(mask) = &self.inputs[MASK] else { return Ok(()) };
        let (axes, grid, device) = (request.axes.clone(), request.grid.clone(), Some(self.device.clone()));
        let some = Reduction { axes, grid, device, ..Reduction::new(Op::Any) }.run(mask)?;
        if Reduction::new(Op::All).run(&some)?.item()? { Ok(()) } else { Err(Error::Empty(request.op)) }
    }

    fn filled(&mut self, rule: Rule) -> Result<Array> {
        let mut result = Array::allocate(rule.output, &self.partition.shape, self.place)?;
        self.fill(rule, None, result.target()).map(|()| result)
    }

    /// Runs `rule` for every output. `per_output` stands in for the second array.
    fn fill(&mut self, rule: Rule, per_output: Option<&Array>, out: Memory<'_>) -> Result<()> {
        let parts = if self.values.dtype.is_complex() { 2 } else { 1 };
        if self.values.is_empty() {
            return self.fill_with_nothing(rule, parts, out);
        }
        let mut inputs = self.inputs.each_ref().map(|view| view.as_ref().map(View::operand));
        inputs[SECOND] = per_output.map(|array| array.view().operand()).or(inputs[SECOND]);
        let per_output_size = per_output.map_or(0, |array| array.dtype().size());
        let element = Offsets::of(OUT, (parts * rule.output.size()) as isize)
            + Offsets::of(SECOND, per_output_size as isize);
        for region in self.partition.regions() {
            let job = Job { rule, inputs, plan: self.plan(&rule, &region, element) };
            self.report.recomputed += match self.device {
                Device::Cpu(settings) => truesum_cpu::reduce(settings, &job, out)?,
                Device::Gpu(gpu) => truesum_gpu::reduce(gpu, &job, out)?,
            };
        }
        Ok(())
    }

    /// `element` is the size of an element of each array that has the result's shape.
    fn plan(&self, rule: &Rule, region: &[Stretch], element: Offsets) -> Plan {
        let of_inputs = |read: &dyn Fn(&View<'_>) -> isize| {
            let present =
                self.inputs.iter().enumerate().filter_map(|(slot, view)| Some((slot, view.as_ref()?)));
            present.fold(Offsets::ZERO, |all, (slot, view)| all + Offsets::of(slot, read(view)))
        };
        let (indexed, grid_strides) =
            (rule.definition.finisher == Finisher::Index, dense_strides(&self.partition.grid, 1));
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

    /// With no data to read, every output is that of no elements.
    fn fill_with_nothing(&self, rule: Rule, parts: usize, out: Memory<'_>) -> Result<()> {
        if !self.partition.regions().flatten().any(|stretch| stretch.len == 0) {
            return Ok(());
        }
        let bits = match rule.terms() {
            Terms::Factors => Number::whole(false, 1).cast(rule.output).ok_or(Error::Overflow(rule.output)),
            Terms::Least | Terms::Greatest => rule
                .initial
                .map(|bits| Number::decode(rule.input, bits))
                .and_then(|initial| initial.cast(rule.output))
                .ok_or_else(|| rule.empty()),
            _ => Totals::new(&rule, &Superaccumulator::new(1)).finish(0),
        };
        let (bytes, len) = (bits?.to_le_bytes(), parts * self.partition.shape.iter().product::<usize>());
        View::from_bytes(&bytes, rule.output)?.as_strided(&[len], &[0], 0)?.copy_to(out)
    }
}
