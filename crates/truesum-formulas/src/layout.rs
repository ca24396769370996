//! Checks a formula's operands, and turns their shapes and strides into as few loops as will do.

use std::cmp::Reverse;

use smallvec::SmallVec;
use truesum::driver::{Api, Buffer};
use truesum::{DType, Device, Result, View, refuse};

use crate::convert::widen;
use crate::formula::Formula;

pub const MOST_OPERANDS: usize = 16;
/// `layers.h` derives it.
const LONGEST_ROW: usize = 1 << 26;

/// An input or an output.
#[derive(Debug, Clone)]
pub enum Operand<'a> {
    /// An input may have any real type, and broadcasts to the first output. An output has floats or bool. Beside arrays on a GPU,
    /// an input on the host must have one element.
    Array(View<'a>),
    /// The same number for every element.
    Number(f64),
    /// Uniform random numbers: those of the key, from this index on, in the first output's C order.
    Draws(u64),
    /// An output that is not wanted. The first one always is.
    Unwanted,
}

/// All that a formula is applied to.
#[derive(Debug, Clone, Copy)]
pub struct Operands<'a> {
    /// The inputs, and then the outputs. With folds, an output after the first may have one element for each row.
    pub all: &'a [Operand<'a>],
    /// Philox's key, for [`Operand::Draws`].
    pub key: u64,
}

/// Where an operand's elements come from, or go.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// Its offsets are addresses.
    Host(DType),
    Device(DType, &'a Buffer),
    Number(f64),
    /// Its offsets are indices.
    Draws,
    Unwanted,
}

pub type Offsets = [isize; MOST_OPERANDS];

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    pub steps: Offsets,
}

impl Axis {
    pub const ONCE: Axis = Axis { len: 1, steps: [0; MOST_OPERANDS] };
}

pub struct Layout<'a> {
    pub slots: SmallVec<[Slot<'a>; MOST_OPERANDS]>,
    pub start: Offsets,
    /// The innermost first. There is at least one, and with folds that is the row.
    pub axes: SmallVec<[Axis; 5]>,
    pub key: u64,
}

/// The offsets of an element, given its index over some axes.
pub fn locate(mut at: Offsets, axes: &[Axis], mut index: usize) -> Offsets {
    for axis in axes {
        if index == 0 {
            break;
        }
        let along = (index % axis.len) as isize;
        at = std::array::from_fn(|slot| at[slot].wrapping_add(axis.steps[slot] * along));
        index /= axis.len;
    }
    at
}

/// An array's place, and the offset of its first element.
fn slot_of<'a>(view: &View<'a>, device: &Device, is_output: bool) -> Result<(Slot<'a>, isize)> {
    let dtype = view.dtype();
    if dtype.is_complex() || (is_output && dtype.is_integer()) {
        refuse!(Type, "a formula cannot {} {dtype}", if is_output { "give" } else { "take" });
    }
    let is_aligned = |offset: usize| {
        let mut strides = view.shape().iter().zip(view.strides());
        offset.is_multiple_of(dtype.size())
            && strides.all(|(&len, stride)| len == 1 || stride.unsigned_abs().is_multiple_of(dtype.size()))
    };
    match (view.as_buffer(), view.as_ptr(), device.gpu()) {
        (Some((buffer, offset)), _, Some(gpu)) if buffer.gpu() == gpu => {
            if !is_aligned(buffer.misalignment() + offset) {
                refuse!(Unsupported, "an array on {gpu} must be aligned for its type");
            }
            Ok((Slot::Device(dtype, buffer), offset as isize))
        }
        (_, Some(first), None) => Ok((Slot::Host(dtype), first.expose_provenance() as isize)),
        (_, Some(first), Some(_)) if view.len() == 1 && !is_output => {
            let mut number = [0.0];
            // SAFETY: the view has this one element.
            unsafe { widen(dtype, first.expose_provenance() as isize, 0, &mut number) };
            Ok((Slot::Number(number[0]), 0))
        }
        _ => refuse!(Invalid, "the arrays must all be on {device}, but one is on {}", view.device()),
    }
}

impl<'a> Layout<'a> {
    /// It is `None` if there are no elements.
    pub fn new(formula: &Formula, operands: &Operands<'a>, device: &Device) -> Result<Option<Layout<'a>>> {
        let (name, inputs, trial) = (formula.name, formula.inputs, (formula.trial)());
        let shape = match operands.all.get(inputs) {
            Some(Operand::Array(first)) if operands.all.len() == inputs + trial.written => first.shape(),
            _ => refuse!(Invalid, "{name} takes {inputs} inputs and then {} outputs", trial.written),
        };
        if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
            refuse!(
                Unsupported,
                "{name} needs f64 arithmetic, which {device} lacks; use cpu, cuda or opencl"
            );
        }
        let axes = shape.iter().rev().map(|&len| Axis { len, ..Axis::ONCE }).collect();
        let mut layout = Layout { slots: SmallVec::new(), start: Axis::ONCE.steps, axes, key: operands.key };
        let rows = usize::from(trial.folds > 0).min(shape.len());
        for (slot, operand) in operands.all.iter().enumerate() {
            let (place, first) = match (operand, slot >= inputs) {
                (Operand::Array(view), is_output) => {
                    layout.broadcast(slot, view, shape)?;
                    let mut repeating = layout.axes[if slot > inputs { rows } else { 0 }..].iter();
                    if is_output
                        && repeating.any(|axis| axis.len > 1 && axis.steps[slot] == 0)
                        && !view.is_empty()
                    {
                        refuse!(Invalid, "several elements of the output share their memory; copy it first");
                    }
                    slot_of(view, device, is_output)?
                }
                (&Operand::Number(number), false) => (Slot::Number(number), 0),
                (&Operand::Draws(first), false) => (Slot::Draws, layout.count_along(slot, first)),
                (Operand::Unwanted, true) => (Slot::Unwanted, 0),
                _ => refuse!(Invalid, "operand {slot} of {name} cannot be {operand:?}"),
            };
            layout.slots.push(place);
            layout.start[slot] = first;
        }
        if shape.contains(&0) {
            return Ok(None);
        } else if rows > 0 && layout.axes[0].len > LONGEST_ROW {
            refuse!(
                Unsupported,
                "{name} takes rows of up to {LONGEST_ROW} elements, not {}",
                layout.axes[0].len
            );
        }
        layout.simplify(rows, inputs);
        Ok(Some(layout))
    }

    fn broadcast(&mut self, slot: usize, view: &View<'_>, shape: &[usize]) -> Result<()> {
        for (at, (&len, &stride)) in view.shape().iter().zip(view.strides()).rev().enumerate() {
            match self.axes.get_mut(at) {
                Some(_) if len == 1 => {}
                Some(axis) if axis.len == len => axis.steps[slot] = stride,
                _ => refuse!(Invalid, "an array of shape {:?} does not broadcast to {shape:?}", view.shape()),
            }
        }
        Ok(())
    }

    /// Makes an operand's offset its element's index in C order, plus `first`.
    fn count_along(&mut self, slot: usize, first: u64) -> isize {
        let mut step = 1;
        for axis in &mut self.axes {
            axis.steps[slot] = step;
            step *= axis.len as isize;
        }
        first as isize
    }

    /// Puts the axes after the first `rows` in an output's order, and joins those that continue each other.
    fn simplify(&mut self, rows: usize, output: usize) {
        let mut free: SmallVec<[Axis; 5]> = self.axes.drain(rows..).filter(|axis| axis.len > 1).collect();
        free.sort_by_key(|axis| (axis.steps[output].unsigned_abs(), Reverse(axis.len)));
        free.dedup_by(|outer, inner| {
            let continues = outer.steps == inner.steps.map(|step| step * inner.len as isize);
            inner.len *= if continues { outer.len } else { 1 };
            continues
        });
        self.axes.extend(free);
        if self.axes.is_empty() {
            self.axes.push(Axis::ONCE);
        }
    }

    pub fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }
}
