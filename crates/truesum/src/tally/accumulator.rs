//! A reduction whose elements come in chunks.

use super::finish::finish;
use super::planes::{COUNT, Planes};
use super::source::{dims_of, on};
use super::statistic::{Options, Recipe};
use super::{Statistic, cpu, gpu};
use crate::array::{MAX_ELEMENTS, PerAxis};
use crate::error::refuse;
use crate::plan::{Dims, OUT, Offsets, Plan, VALUES};
use crate::request::resolve;
use crate::{Array, Cpu, DType, Device, Reduction, Result, View};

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
    pub(super) options: Options,
    pub(super) axes: Option<PerAxis<isize>>,
    pub(super) device: Option<Device>,
    pub(super) state: Option<State>,
}

#[derive(Clone)]
pub(super) struct State {
    pub input: DType,
    /// Of the result.
    pub shape: PerAxis<usize>,
    /// The reduced axes from 0, ascending, unless they are all those of any chunk.
    pub axes: Option<PerAxis<isize>>,
    /// The most elements that an output has had, skipped ones included.
    pub seen: u64,
    pub planes: Planes,
}

impl Accumulator {
    /// A statistic of every element.
    pub fn new(statistic: Statistic) -> Accumulator {
        Accumulator { options: Options::new(statistic), axes: None, device: None, state: None }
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

    /// For `var` and `std`: divides by the count less this. It may be changed at any time.
    pub fn ddof(self, ddof: u64) -> Self {
        Accumulator { options: Options { ddof, ..self.options }, ..self }
    }

    /// Reads chunks on this device, and not where they are. The state and the result are always on the host.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Accumulator { device: Some(device.into()), ..self }
    }

    /// What it finds.
    pub fn statistic(&self) -> Statistic {
        self.options.statistic
    }

    /// The type that its result was asked to have, and its `ddof`.
    #[doc(hidden)]
    pub fn result_options(&self) -> (Option<DType>, u64) {
        (self.options.dtype, self.options.ddof)
    }

    /// The bytes that its state takes in memory.
    pub fn memory(&self) -> usize {
        self.state.as_ref().map_or(0, |state| state.planes.bytes())
    }

    /// A state for chunks of this shape, with no planes yet.
    fn state_for(&self, input: DType, shape: &[usize]) -> Result<State> {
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
        Ok(State { input, shape: kept, axes, seen, planes: Planes::new(outputs) })
    }

    /// Whether a chunk's or another accumulator's state can join this one's.
    fn check_fits(&self, other: &State) -> Result<()> {
        self.options.recipe(other.input)?;
        let Some(own) = &self.state else { return Ok(()) };
        if own.input != other.input {
            refuse!(Type, "the accumulator holds {}, and cannot take {}", own.input, other.input);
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
            Some(own) => own.planes.absorb(more.planes).map(|()| own.seen += more.seen)?,
            None => self.state = Some(more),
        }
        Ok(())
    }

    /// Adds the elements of a chunk, which may be on a GPU.
    pub fn add<'a>(&mut self, chunk: impl Into<View<'a>>) -> Result<()> {
        let chunk = chunk.into();
        let mut more = self.state_for(chunk.dtype, chunk.shape())?;
        self.check_fits(&more)?;
        let (recipe, device) =
            (self.options.recipe(chunk.dtype)?, self.device.clone().unwrap_or_else(|| chunk.device()));
        gpu::check_supported(&device)?;
        if recipe.statistic.is_extreme() && !chunk.is_empty() {
            // An extreme is exact already, so the plain reduction finds it.
            let reduction =
                Reduction::new(recipe.rule.op).skip_nan(self.options.skip_nan).device(device.clone());
            let extremes =
                more.axes.iter().fold(reduction, |reduction, axes| reduction.axes(axes)).run(&chunk)?;
            more.planes = table_of(&Device::Cpu(self.cpu()), &recipe, &extremes.view(), Some(&[]))?;
            if recipe.has_count() {
                more.planes.plane(COUNT)?.fill(more.seen as i64);
            }
        } else if !chunk.is_empty() {
            more.planes = table_of(&device, &recipe, &chunk, more.axes.as_deref())?;
        }
        self.take_in(more)
    }

    /// Adds the elements of another accumulator of the same statistic, axes and `skip_nan`.
    pub fn merge(&mut self, other: &Accumulator) -> Result<()> {
        let (ours, theirs) = (self.options, other.options);
        if ours.statistic != theirs.statistic {
            refuse!(
                Invalid,
                "a state of {} cannot be merged into one of {}",
                theirs.statistic,
                ours.statistic
            );
        } else if ours.skip_nan != theirs.skip_nan {
            refuse!(Invalid, "a state that skips NaNs cannot be merged with one that does not");
        }
        let Some(more) = &other.state else { return Ok(()) };
        let rank = more.shape.len() + more.axes.as_ref().map_or(0, PerAxis::len);
        if self.state_for(more.input, &vec![1; rank]).ok().is_none_or(|own| own.axes != more.axes) {
            refuse!(Invalid, "states along different axes cannot be merged");
        }
        self.check_fits(more)?;
        match &mut self.state {
            Some(own) => own.planes.merge_at(&more.planes, |output| output).map(|()| own.seen += more.seen),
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
                nothing = self.state_for(DType::F64, &[0])?;
                &nothing
            }
        };
        let recipe = self.options.recipe(state.input)?;
        let mut result = Array::zeros(recipe.output, &state.shape)?;
        if recipe.statistic.is_extreme() && state.seen == 0 && !result.is_empty() {
            refuse!(Invalid, "{} of no elements has no result", recipe.statistic);
        }
        finish(&self.cpu(), &recipe, &state.planes, [0, 1], result.as_bytes_mut().unwrap_or_default())
            .map(|()| result)
    }
}

fn table_of(device: &Device, recipe: &Recipe, chunk: &View<'_>, axes: Option<&[isize]>) -> Result<Planes> {
    let mut moved = None;
    let chunk = on(device, chunk, &mut moved)?;
    let dims = dims_of(&chunk, |axis| axes.is_some_and(|axes| !axes.contains(&(axis as isize))));
    let (kept, reduced): (Dims, Dims) = dims.into_iter().partition(|dim| dim.step[OUT] != 0);
    let plan = Plan::new(Offsets::of(VALUES, chunk.offset), kept, reduced, false);
    match device {
        Device::Cpu(cpu) => cpu::along_axes(cpu, recipe, chunk.operand(), &plan),
        Device::Gpu(_) => gpu::along_axes(recipe, chunk.operand(), &plan),
    }
}

impl std::fmt::Debug for Accumulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Accumulator({}", self.options.statistic)?;
        self.state.iter().try_for_each(|state| {
            write!(f, " of {} {}, shape {:?}", state.seen, state.input, &state.shape[..])
        })?;
        write!(f, ")")
    }
}
