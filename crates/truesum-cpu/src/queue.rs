//! Collects elements of any type and layout, each with its output, and adds them to a superaccumulator in batches.

use truesum_exact::superaccumulator::Sum;
use truesum_exact::{Adder, BATCH, DType, Result, Rule, Superaccumulator};
use truesum_plan::copy::{self, Side};
use truesum_plan::{Dim, MASK, OUT, Offsets, Operand, SECOND, VALUES};
use truesum_simd::{Level, vectorized};

use crate::convert::{Conversion, convert};

type Batch = [u64; BATCH];

/// Copies `len` elements to the place `first` of a batch, where they lie side by side in their own type.
///
/// # Safety
/// There must be an element at `offset`, and at each `stride` from it.
#[inline]
pub unsafe fn gather(
    from: Operand<'_>,
    (offset, stride): (isize, isize),
    len: usize,
    to: &mut Batch,
    first: usize,
) {
    let size = from.dtype.size();
    let to = bytemuck::cast_slice_mut::<_, u8>(to)[first * size..][..len * size].as_mut_ptr();
    let side = Side { len, from: stride, to: size as isize };
    // SAFETY: the caller's promise, and the room just sliced.
    unsafe { copy::rectangle(size, from.swapped, from.memory.host(offset), to, Side::ONCE, side) }
}

/// The first `len` elements of a gathered batch, as a type of 64 bits.
#[inline]
pub fn widened<'a>(
    level: Level,
    (from, to): (DType, DType),
    gathered: &'a mut Batch,
    spare: &'a mut Batch,
    len: usize,
) -> &'a mut [u64] {
    if from.size() == 8 {
        return &mut gathered[..len];
    }
    let lanes = &mut spare[..len];
    // SAFETY: both batches have room for `len` elements of any type.
    unsafe {
        convert(
            level,
            Conversion::Value,
            (from, to),
            gathered.as_ptr().cast(),
            lanes.as_mut_ptr().cast(),
            len,
        )
    };
    lanes
}

/// The methods that take offsets require that there is an element of each input there.
pub struct Queue<'a> {
    level: Level,
    pub rule: Rule,
    pub inputs: [Option<Operand<'a>>; 3],
    pub into: &'a mut Superaccumulator,
    len: usize,
    gathered: [Batch; 3],
    widened: [Batch; 2],
    outputs: Batch,
    adder: Adder,
}

impl<'a> Queue<'a> {
    pub fn new(
        level: Level,
        rule: Rule,
        inputs: [Option<Operand<'a>>; 3],
        into: &'a mut Superaccumulator,
    ) -> Self {
        let (outputs, adder) = ([0; BATCH], Adder::default());
        Queue {
            level,
            rule,
            inputs,
            into,
            len: 0,
            gathered: [outputs; 3],
            widened: [outputs; 2],
            outputs,
            adder,
        }
    }

    /// Takes a run of at most [`BATCH`] elements, and returns where their outputs are to be written.
    ///
    /// # Safety
    /// As the type says.
    pub unsafe fn push(&mut self, at: Offsets, run: Dim) -> Result<&mut [u64]> {
        if self.len + run.len > BATCH {
            self.flush()?;
        }
        for (slot, (input, gathered)) in self.inputs.iter().zip(&mut self.gathered).enumerate() {
            if let Some(input) = *input {
                // SAFETY: the caller's promise.
                unsafe { gather(input, (at[slot], run.step[slot]), run.len, gathered, self.len) };
            }
        }
        self.len += run.len;
        Ok(&mut self.outputs[self.len - run.len..self.len])
    }

    /// Takes a run whose `OUT` offsets are its outputs.
    ///
    /// # Safety
    /// As the type says.
    pub unsafe fn add_run(&mut self, at: Offsets, run: Dim) -> Result<()> {
        for first in (0..run.len).step_by(BATCH) {
            let at = at + run.step * first;
            // SAFETY: the caller's promise.
            let outputs = unsafe { self.push(at, Dim { len: BATCH.min(run.len - first), ..run }) }?;
            outputs
                .iter_mut()
                .zip(0..)
                .for_each(|(output, index)| *output = (at[OUT] + index * run.step[OUT]) as u64);
        }
        Ok(())
    }

    /// Must come last, and before the rule or the inputs change.
    pub fn flush(&mut self) -> Result<()> {
        let Queue { level, rule, inputs, .. } = *self;
        let (mut len, [values, second, mask], [x, y]) =
            (std::mem::take(&mut self.len), &mut self.gathered, &mut self.widened);
        if len == 0 {
            return Ok(());
        }
        let types = [VALUES, SECOND].map(|slot| inputs[slot].map_or(DType::U64, |input| input.dtype));
        let [x, y] = [(types[0], values, x), (types[1], second, y)]
            .map(|(dtype, gathered, spare)| widened(level, (dtype, DType::F64), gathered, spare, len));
        let skips = types.map(|dtype| rule.skip_nan && dtype.is_float() && !rule.terms().is_extremum());
        if skips != [false; 2] || inputs[MASK].is_some() {
            let (mask, queued): (&[u8], _) = (bytemuck::cast_slice(mask), std::mem::take(&mut len));
            for at in 0..queued {
                let is_skipped =
                    (skips[0] & f64::from_bits(x[at]).is_nan()) | (skips[1] & f64::from_bits(y[at]).is_nan());
                (x[len], y[len], self.outputs[len]) = (x[at], y[at], self.outputs[at]);
                len += usize::from(!is_skipped & (inputs[MASK].is_none() | (mask[at] != 0)));
            }
        }
        vectorized!(level, self.adder.add(&rule, self.into, &mut x[..len], &y[..len], &self.outputs[..len]))
    }

    /// Adds at most [`BATCH`] f64 straight to a sum.
    pub fn add_numbers(&mut self, sum: Sum, numbers: &[u64], outputs: &[u64]) -> Result<()> {
        vectorized!(self.level, self.adder.add_numbers(self.into, sum, (numbers, DType::F64), outputs))
    }
}
