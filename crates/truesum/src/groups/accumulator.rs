//! A reduction whose elements come in chunks.

use truesum_exact::superaccumulator::COUNT;
use truesum_exact::{Options, Rule, Superaccumulator, refuse};
use truesum_plan::{Dims, Job, MAX_ELEMENTS, OUT, PerAxis, Plan};
use truesum_simd::Threads;

use super::inputs::{Inputs, device_for, rule_of};
use crate::array::pairing::resolve;
use crate::{Array, Cpu, DType, Device, Reduction, Result, Statistic, View};

/// The exact state of a statistic, to which chunks are added and other states merged in any order.
///
/// It takes its type from the first chunk or state. The result, and the bytes, are those of all the elements at
/// once. After an error it is as it was.
///
/// ```
/// use truesum::{Accumulator, Statistic};
///
/// let (mut here, mut there) = (Accumulator::new(Statistic::Mean), Accumulator::new(Statistic::Mean));
/// here.add(&[1e308, 1e308, 3.0])?;
/// there.add(&[-1e308, -1e308, 3.0])?;
/// here.merge(&Accumulator::from_bytes(&there.to_bytes()?)?)?;
/// assert_eq!(here.result()?.item::<f64>()?, 1.0);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Accumulator {
    pub(super) statistic: Statistic,
    pub(super) options: Options,
    pub(super) axes: Option<PerAxis<isize>>,
    pub(super) device: Option<Device>,
    pub(super) state: Option<State>,
}

#[derive(Clone)]
pub(super) struct State {
    pub input: DType,
    pub weights: Option<DType>,
    /// Of the result.
    pub shape: PerAxis<usize>,
    /// The reduced axes from 0, ascending, unless they are all those of any chunk.
    pub axes: Option<PerAxis<isize>>,
    /// The most elements that an output has had, skipped ones included.
    pub seen: u64,
    pub sums: Superaccumulator,
}

impl Accumulator {
    /// A statistic of every element.
    pub fn new(statistic: Statistic) -> Accumulator {
        Accumulator { statistic, options: Options::default(), axes: None, device: None, state: None }
    }

    /// Reduces only these axes, and keeps the others, whose lengths every chunk must share.
    ///
    /// # Panics
    /// If it already has elements.
    pub fn axes(self, axes: &[isize]) -> Self {
        assert!(self.state.is_none(), "an accumulator's axes are set before its first chunk");
        Accumulator { axes: Some(PerAxis::from_slice(axes)), ..self }
    }

    /// Leaves NaNs out, of the count too.
    ///
    /// # Panics
    /// If it already has elements.
    pub fn skip_nan(self, skip_nan: bool) -> Self {
        assert!(self.state.is_none(), "an accumulator's skip_nan is set before its first chunk");
        Accumulator { options: Options { skip_nan, ..self.options }, ..self }
    }

    /// The type of the result, which may be changed at any time.
    pub fn dtype(self, dtype: DType) -> Self {
        Accumulator { options: Options { dtype: Some(dtype), ..self.options }, ..self }
    }

    /// For `var`, `std` and `sem`: divides by the count less this. By default it is 0, or 1 for `sem`. It may be changed at any time.
    pub fn ddof(self, ddof: u64) -> Self {
        Accumulator { options: Options { ddof: Some(ddof), ..self.options }, ..self }
    }

    /// Reads chunks on this device, and not where they are. The state and the result are always on the host.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Accumulator { device: Some(device.into()), ..self }
    }

    /// What it finds.
    pub fn statistic(&self) -> Statistic {
        self.statistic
    }

    /// The type that its result was asked to have, and its `ddof`.
    #[doc(hidden)]
    pub fn result_options(&self) -> (Option<DType>, u64) {
        (self.options.dtype, self.options.ddof_of(self.statistic.definition()))
    }

    /// The axes that it reduces, unless that is all of them.
    #[doc(hidden)]
    pub fn reduced_axes(&self) -> Option<&[isize]> {
        self.axes.as_deref()
    }

    /// One with the same options, and no elements.
    #[doc(hidden)]
    pub fn emptied(&self) -> Accumulator {
        Accumulator { axes: self.axes.clone(), device: self.device.clone(), state: None, ..*self }
    }

    /// The shape of its result, once it has a chunk.
    pub fn shape(&self) -> Option<&[usize]> {
        self.state.as_ref().map(|state| &state.shape[..])
    }

    /// The bytes that its state takes in memory.
    pub fn memory(&self) -> usize {
        self.state.as_ref().map_or(0, |state| state.sums.bytes())
    }

    /// A state for chunks of this shape, with nothing added yet.
    fn state_for(&self, input: DType, weights: Option<DType>, shape: &[usize]) -> Result<State> {
        let resolved = |axes: &PerAxis<isize>| {
            axes.iter().map(|&axis| resolve(axis, shape.len()).map(|axis| axis as isize)).collect()
        };
        let mut axes: Option<PerAxis<isize>> = self.axes.as_ref().map(resolved).transpose()?;
        axes.iter_mut().for_each(|axes| axes.sort_unstable());
        if let Some(twice) = axes.iter().flat_map(|axes| axes.windows(2)).find(|pair| pair[0] == pair[1]) {
            refuse!(Invalid, "axis {} is given twice", twice[0]);
        }
        let is_kept = |axis: &usize| axes.as_ref().is_some_and(|axes| !axes.contains(&(*axis as isize)));
        let kept: PerAxis<usize> = (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).collect();
        let seen = (0..shape.len()).filter(|axis| !is_kept(axis)).map(|axis| shape[axis] as u64).product();
        let outputs = kept.iter().product::<usize>() * (input.size() / input.part().size());
        Ok(State { input, weights, shape: kept, axes, seen, sums: Superaccumulator::new(outputs) })
    }

    fn rule(&self, state: &State) -> Result<(Rule, DType)> {
        rule_of(self.statistic, self.options, state.input, state.weights)
    }

    /// Whether a chunk's or another accumulator's state can join this one's.
    fn check_fits(&self, other: &State) -> Result<()> {
        self.rule(other)?;
        let Some(own) = &self.state else { return Ok(()) };
        if own.input != other.input {
            refuse!(Type, "the accumulator holds {}, and cannot take {}", own.input, other.input);
        } else if own.weights != other.weights {
            let [own, other] = [own, other].map(|state| {
                state.weights.map_or("no weights".into(), |dtype| format!("weights of {dtype}"))
            });
            refuse!(Type, "the accumulator holds {own}, and cannot take {other}");
        } else if (&own.shape, &own.axes) != (&other.shape, &other.axes) {
            refuse!(
                Invalid,
                "the accumulator's result has the shape {:?}, and this would give {:?}",
                &own.shape[..],
                &other.shape[..]
            );
        } else if own.seen + other.seen > MAX_ELEMENTS as u64 {
            refuse!(Invalid, "an accumulator takes at most 2^53 elements for each result");
        }
        Ok(())
    }

    fn take_in(&mut self, more: State) -> Result<()> {
        match &mut self.state {
            Some(own) => own.sums.absorb(more.sums).map(|()| own.seen += more.seen)?,
            None => self.state = Some(more),
        }
        Ok(())
    }

    /// Adds the elements of a chunk, which may be on a GPU.
    pub fn add<'a>(&mut self, chunk: impl Into<View<'a>>) -> Result<()> {
        self.add_inputs(Inputs::of(chunk))
    }

    /// The same with the second array of `dot` or `average`, which pairs with the chunk as in a plain reduction. As there,
    /// the result of weights that sum to zero is an error.
    pub fn add_weighted<'a>(
        &mut self,
        chunk: impl Into<View<'a>>,
        weights: impl Into<View<'a>>,
    ) -> Result<()> {
        self.add_inputs(Inputs::weighted(chunk, weights))
    }

    /// Adds the elements of a chunk where an array of bool, broadcast to its shape, is true. An output that has had none is
    /// NaN for the `min` or `max` of floats.
    pub fn add_masked<'a>(&mut self, chunk: impl Into<View<'a>>, mask: impl Into<View<'a>>) -> Result<()> {
        self.add_inputs(Inputs { mask: Some(mask.into()), ..Inputs::of(chunk) })
    }

    fn add_inputs(&mut self, given: Inputs<'_>) -> Result<()> {
        let (chunk, weights, mut moved) =
            (&given.values, given.weights.as_ref().map(View::dtype), [None, None, None]);
        let ((rule, _), device) =
            (rule_of(self.statistic, self.options, chunk.dtype, weights)?, device_for(&self.device, chunk)?);
        let extremum = self.statistic.op().filter(|_| rule.terms().is_extremum() && given.mask.is_none());
        // With no axes named, a dot product is of all the elements, whatever the rank.
        let axes = self.axes.as_deref().or((chunk.shape.len() != 1).then_some(&[]));
        let reader = if extremum.is_some() { chunk.device() } else { device.clone() };
        let inputs = given.placed(&reader, &mut moved)?.aligned(&rule, axes)?;
        let mut more = self.state_for(chunk.dtype, weights, inputs.values.shape())?;
        self.check_fits(&more)?;
        match extremum {
            _ if inputs.values.is_empty() => {}
            None => more.sums = sums_of(&device, rule, &inputs, more.axes.as_deref())?,
            // An extremum is exact already, so the plain reduction finds it.
            Some(op) => {
                let reduction = Reduction::new(op).skip_nan(self.options.skip_nan).device(device);
                let found = more
                    .axes
                    .iter()
                    .fold(reduction, |reduction, axes| reduction.axes(axes))
                    .run(chunk)?
                    .into_device(&Device::CPU)?;
                more.sums = sums_of(&self.cpu().into(), rule, &Inputs::of(found.view()), Some(&[]))?;
                if rule.has_count() {
                    more.sums.plane(COUNT)?.fill(more.seen as i64);
                }
            }
        }
        self.take_in(more)
    }

    /// Adds the elements of another accumulator of the same statistic, axes and `skip_nan`.
    pub fn merge(&mut self, other: &Accumulator) -> Result<()> {
        if self.statistic != other.statistic {
            refuse!(
                Invalid,
                "a state of {} cannot be merged into one of {}",
                other.statistic,
                self.statistic
            );
        } else if self.options.skip_nan != other.options.skip_nan {
            refuse!(Invalid, "a state that skips NaNs cannot be merged with one that does not");
        }
        let Some(more) = &other.state else { return Ok(()) };
        let rank = more.shape.len() + more.axes.as_ref().map_or(0, PerAxis::len);
        if self.state_for(more.input, None, &vec![1; rank]).ok().is_none_or(|own| own.axes != more.axes) {
            refuse!(Invalid, "states along different axes cannot be merged");
        }
        self.check_fits(more)?;
        match &mut self.state {
            Some(own) => own.sums.merge_at(&more.sums, |output| output).map(|()| own.seen += more.seen),
            None => self.take_in(more.clone()),
        }
    }

    fn cpu(&self) -> Cpu {
        if let Some(Device::Cpu(cpu)) = self.device { cpu } else { Cpu::new() }
    }

    /// The statistic of all the elements so far. With no chunk yet, it is that of an empty f64 vector.
    pub fn result(&self) -> Result<Array> {
        let nothing;
        let state = match (&self.state, &self.axes) {
            (Some(state), _) => state,
            (None, Some(_)) => {
                refuse!(Invalid, "an accumulator along axes has no shape until it has a chunk")
            }
            (None, None) => {
                nothing = self.state_for(
                    DType::F64,
                    self.statistic.definition().terms.is_paired().then_some(DType::F64),
                    &[0],
                )?;
                &nothing
            }
        };
        let (rule, output) = self.rule(state)?;
        let mut result = Array::zeros(output, &state.shape)?;
        if rule.terms().is_extremum() && state.seen == 0 && !result.is_empty() {
            refuse!(Invalid, "{} of no elements has no result", self.statistic);
        }
        let threads = Threads::for_work(&self.cpu(), 32 * result.len())?;
        truesum_cpu::finish(&threads, &rule, &state.sums, &|_| rule.empty(), result.elements_mut())
            .map(|()| result)
    }
}

/// The inputs are on `device`.
fn sums_of(
    device: &Device,
    rule: Rule,
    inputs: &Inputs<'_>,
    axes: Option<&[isize]>,
) -> Result<Superaccumulator> {
    let dims = inputs.dims(|axis| axes.is_some_and(|axes| !axes.contains(&(axis as isize))));
    let (kept, reduced): (Dims, Dims) = dims.into_iter().partition(|dim| dim.step[OUT] != 0);
    let job = Job { rule, inputs: inputs.operands(), plan: Plan::new(inputs.start(), kept, reduced, false) };
    match device {
        Device::Cpu(cpu) => truesum_cpu::accumulate(cpu, &job),
        Device::Gpu(gpu) => truesum_gpu::accumulate(gpu, &job),
    }
}

impl std::fmt::Debug for Accumulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Accumulator({}", self.statistic)?;
        self.state.iter().try_for_each(|state| {
            write!(f, " of {} {}, shape {:?}", state.seen, state.input, &state.shape[..])
        })?;
        write!(f, ")")
    }
}
