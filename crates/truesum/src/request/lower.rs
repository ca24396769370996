//! Turns a checked request into steps, and hands them to a back end.

use truesum_exact::{Finisher, Number, Pivot, Rule, Superaccumulator, Terms, Totals};
use truesum_plan::{Dim, Dims, Job, MASK, OUT, Offsets, Place, Plan, SECOND, VALUES, dense_strides};

use super::Reduction;
use super::backend::Backend;
use super::partition::{Partition, Stretch};
use crate::array::pairing::aligned;
use crate::{DType, Error, Op, Result, Scalar, View};

/// A request's arrays. Indexed by [`VALUES`], [`SECOND`] and [`MASK`].
pub(super) type Inputs<'a> = [Option<View<'a>>; 3];

/// The arrays that a step reads, in one shape, and whose memory each is.
struct Reading<'a> {
    views: Inputs<'a>,
    places: [Option<Place>; 3],
}

impl<'a> Reading<'a> {
    fn values(&self) -> &View<'a> {
        self.views[VALUES].as_ref().expect("every request has values")
    }

    /// Reads the values' memory as the second array too, so many bytes on.
    fn read_values_again(&mut self, offset: isize) {
        let values = self.values();
        self.views[SECOND] = Some(View { offset: values.offset + offset, ..values.clone() });
        self.places[SECOND] = self.places[VALUES];
    }
}

pub(super) struct Lowered<'a> {
    reading: Reading<'a>,
    partition: Partition,
    rule: Rule,
    initial: Option<Scalar>,
    pub dtype: DType,
}

impl<'a> Lowered<'a> {
    pub fn new(request: &Reduction<'_>, inputs: Inputs<'a>) -> Result<Lowered<'a>> {
        let (&Reduction { op, options, .. }, every_axis) = (request, request.grid.as_ref().map(|_| &[][..]));
        let views = aligned(op.definition().terms, inputs, request.axes.as_deref().or(every_axis))?;
        let places = std::array::from_fn(|slot| views[slot].as_ref().map(|_| Place::Array(slot)));
        let reading = Reading { views, places };
        let (values, second) = (reading.values(), reading.views[SECOND].as_ref());
        let partition = Partition::new(request, &values.shape)?;
        let (rule, dtype) =
            options.rule(op.name(), op.definition(), values.dtype, second.map(View::dtype))?;
        Ok(Lowered { reading, partition, rule, initial: options.initial, dtype })
    }

    pub fn shape(&self) -> &[usize] {
        &self.partition.shape
    }

    pub fn reduce(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let (mut rule, input, output) = (self.rule, self.reading.values().dtype, self.dtype);
        let (definition, out) = (rule.definition, Place::Array(OUT));
        if definition.finisher == Finisher::Extreme && rule.skip_nan && !self.reading.values().is_empty() {
            match self.initial.map(Number::from_scalar) {
                None => self.check_mask_leaves_some(backend)?,
                // A NaN that is skipped still makes the extremum of nothing else NaN.
                Some(Number::Nan) => rule.initial = None,
                Some(_) => {}
            }
        }
        if definition.pivot == Pivot::Maximum {
            let lowest =
                input.range().map_or(Scalar::Float(f64::NEG_INFINITY), |range| Scalar::Int(range.0 as i64));
            let initial = Number::from_scalar(lowest).cast(input);
            let maxima = Rule { definition: Op::Max.definition(), output: input, initial, ..rule };
            self.reading.places[SECOND] = Some(self.filled(backend, &self.reading, maxima)?);
            rule.second = Some(input);
        } else if definition.terms == Terms::Squares && definition.is_total() {
            // A dot product's estimate measures what it loses, so it decides ties and integers.
            self.reading.read_values_again(0);
            rule = Rule { second: Some(input), ..rule.with_terms(Terms::Products) };
        } else if input.is_complex() && rule.skip_nan {
            self.reading.read_values_again(rule.input.size() as isize);
            rule.second = Some(rule.input);
        }
        // An extremum comes only in the input's type, and its index in i64.
        let own = match definition.finisher {
            Finisher::Extreme => input,
            Finisher::Index => DType::I64,
            _ => output,
        };
        if own == output {
            return self.fill(backend, &self.reading, rule, out);
        }
        let results = self.filled(backend, &self.reading, Rule { output: own, ..rule })?;
        backend.cast(results, [own, output], self.outputs())
    }

    /// The one job of a reduction along axes, unless it has no elements. Its `OUT` offsets count the outputs.
    pub fn job(&self) -> Option<Job<'a>> {
        let region = self.partition.regions().next().filter(|_| !self.reading.values().is_empty())?;
        let plan = self.plan(&self.reading, &self.rule, &region, Offsets::of(OUT, 1));
        let inputs = self.reading.views.each_ref().map(|view| view.as_ref().map(View::operand));
        Some(Job { rule: self.rule, inputs, plan })
    }

    pub fn outputs(&self) -> usize {
        self.shape().iter().product()
    }

    /// Back ends count what is left, and cannot tell a mask that left nothing, which is an error, from elements that were
    /// all NaN. The same extremum of the mask itself has just that error.
    fn check_mask_leaves_some(&self, backend: &mut dyn Backend) -> Result<()> {
        let (mask, place) = (&self.reading.views[MASK], self.reading.places[MASK]);
        if mask.is_some() {
            let reading = Reading { views: [mask.clone(), None, mask.clone()], places: [place, None, place] };
            self.filled(
                backend,
                &reading,
                Rule { input: DType::Bool, output: DType::Bool, skip_nan: false, ..self.rule },
            )?;
        }
        Ok(())
    }

    fn filled(&self, backend: &mut dyn Backend, reading: &Reading<'_>, rule: Rule) -> Result<Place> {
        let place = backend.temporary(rule.output, self.outputs())?;
        self.fill(backend, reading, rule, place).map(|()| place)
    }

    /// Runs `rule` for every output.
    fn fill(&self, backend: &mut dyn Backend, reading: &Reading<'_>, rule: Rule, out: Place) -> Result<()> {
        let parts = if reading.values().dtype.is_complex() { 2 } else { 1 };
        if reading.values().is_empty() {
            return self.fill_with_nothing(backend, rule, parts, out);
        }
        // The maxima have the result's shape.
        let maximum_size = if rule.definition.pivot == Pivot::Maximum { rule.input.size() } else { 0 };
        let element = Offsets::of(OUT, (parts * rule.output.size()) as isize)
            + Offsets::of(SECOND, maximum_size as isize);
        let mut regions = self.partition.regions();
        regions.try_for_each(|region| {
            backend.reduce(rule, self.plan(reading, &rule, &region, element), reading.places, out)
        })
    }

    /// `element` is the size of an element of each array that has the result's shape.
    fn plan(&self, reading: &Reading<'_>, rule: &Rule, region: &[Stretch], element: Offsets) -> Plan {
        let of_inputs = |read: &dyn Fn(&View<'_>) -> isize| {
            let [values, second, mask] = reading.views.each_ref().map(|view| view.as_ref().map_or(0, read));
            Offsets([values, second, mask, 0])
        };
        let (indexed, grid_strides) =
            (rule.definition.finisher == Finisher::Index, dense_strides(&self.partition.grid, 1));
        let (mut start, mut kept, mut reduced) = (of_inputs(&|view| view.offset), Dims::new(), Dims::new());
        let (values, mut weight) =
            (reading.values(), region.iter().map(|tiles| tiles.len).product::<usize>());
        for (axis, tiles) in region.iter().enumerate().filter(|(axis, _)| values.shape[*axis] > 1) {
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
        if values.dtype.is_complex() {
            // The parts are one more kept axis. Along it, the second array steps to the other part.
            let size = rule.input.size() as isize;
            let other_part = Offsets::of(SECOND, if rule.second.is_some() { -size } else { 0 });
            let step = Offsets::of(VALUES, size) + other_part + Offsets::of(OUT, rule.output.size() as isize);
            kept.push(Dim { len: 2, step });
        }
        Plan::new(start, kept, reduced, indexed)
    }

    /// With no data to read, every output is that of no elements.
    fn fill_with_nothing(
        &self,
        backend: &mut dyn Backend,
        rule: Rule,
        parts: usize,
        out: Place,
    ) -> Result<()> {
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
        backend.fill(out, rule.output, bits?, parts * self.outputs())
    }
}
