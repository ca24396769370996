//! What a back end is given: a checked request, with nothing left of axes, shapes or broadcasting.

use truesum_exact::{DType, Rule};

use crate::{MASK, Memory, Offsets, Plan, SECOND, VALUES};

/// An array that a job reads.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub memory: Memory<'a>,
    pub dtype: DType,
    pub swapped: bool,
}

impl Operand<'_> {
    /// An element's bits, zero-extended.
    ///
    /// # Safety
    /// There must be an element at `offset`, on the host.
    #[inline(always)]
    pub unsafe fn bits(self, offset: isize) -> u64 {
        let (from, size) = (self.memory.host(offset), self.dtype.size());
        // SAFETY: the caller's promise.
        let bits = unsafe {
            match size {
                1 => from.read().into(),
                2 => from.cast::<u16>().read_unaligned().into(),
                4 => from.cast::<u32>().read_unaligned().into(),
                _ => from.cast::<u64>().read_unaligned(),
            }
        };
        if self.swapped { bits.swap_bytes() >> (64 - 8 * size) } else { bits }
    }
}

/// A reduction along axes. The plan's offsets stay inside the operands. Its `OUT` offsets are each output's own bytes of
/// a result, or its index in a superaccumulator.
#[derive(Clone)]
pub struct Job<'a> {
    pub rule: Rule,
    /// Indexed by [`VALUES`], [`SECOND`] and [`MASK`].
    pub inputs: [Option<Operand<'a>>; 3],
    pub plan: Plan,
}

impl<'a> Job<'a> {
    #[inline]
    pub fn values(&self) -> Operand<'a> {
        self.inputs[VALUES].expect("every job has values")
    }

    /// Whether some elements may be left out, so that the rest must be counted.
    #[inline]
    pub fn is_masked(&self) -> bool {
        self.rule.skip_nan || self.inputs[MASK].is_some()
    }

    /// The same loops, with the arrays in these slots as the values and the second array.
    pub fn reading(&self, rule: Rule, values: usize, second: Option<usize>) -> Job<'a> {
        let moved =
            |Offsets(at): Offsets| Offsets([at[values], second.map_or(0, |slot| at[slot]), at[2], at[3]]);
        let mut plan = Plan { start: moved(self.plan.start), ..self.plan.clone() };
        plan.kept.iter_mut().chain(&mut plan.reduced).for_each(|dim| dim.step = moved(dim.step));
        let inputs = [self.inputs[values], second.and_then(|slot| self.inputs[slot]), self.inputs[MASK]];
        let [input, second, _] = inputs.map(|operand| operand.map(|operand| operand.dtype));
        Job { rule: Rule { input: input.expect("every job has values"), second, ..rule }, inputs, plan }
    }

    /// The operands that are read for each element.
    pub fn streamed(&self) -> impl Iterator<Item = (usize, Operand<'a>)> + use<'a> {
        let per_output = self.rule.second_of_each_element().is_none().then_some(SECOND);
        let present = self.inputs.into_iter().enumerate().filter_map(|(slot, input)| Some((slot, input?)));
        present.filter(move |(slot, _)| Some(*slot) != per_output)
    }
}
