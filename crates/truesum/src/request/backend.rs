//! What takes the steps of a request: something that runs each at once, or a schedule that keeps them for a stream.

use truesum_exact::Rule;
use truesum_gpu::Schedule;
use truesum_plan::{Job, Memory, OUT, Operand, Place, Plan};

use super::Report;
use crate::{Array, DType, Device, Result, View};

pub(super) trait Backend {
    /// Room for so many elements.
    fn temporary(&mut self, dtype: DType, len: usize) -> Result<Place>;

    fn reduce(&mut self, rule: Rule, plan: Plan, inputs: [Option<Place>; 3], out: Place) -> Result<()>;

    /// Writes so many copies of one element.
    fn fill(&mut self, out: Place, dtype: DType, bits: u64, len: usize) -> Result<()>;

    /// Writes the result, from so many elements of another type.
    fn cast(&mut self, from: Place, types: [DType; 2], len: usize) -> Result<()>;
}

pub(super) struct AtOnce<'a> {
    pub inputs: [Option<Operand<'a>>; 3],
    pub out: Memory<'a>,
    /// Where it runs, and where its arrays are.
    pub device: &'a Device,
    pub place: &'a Device,
    pub temporaries: Vec<Array>,
    pub report: Report,
}

impl AtOnce<'_> {
    /// The inputs and the memory to write. A temporary is written before any later one is made.
    fn arrays(&mut self, inputs: [Option<Place>; 3], out: Place) -> ([Option<Operand<'_>>; 3], Memory<'_>) {
        let (out, earlier) = match (out, &mut self.temporaries[..]) {
            (Place::Temporary(_), [earlier @ .., last]) => (last.target(), &*earlier),
            (_, all) => (self.out, &*all),
        };
        let operand = |place| match place {
            Place::Array(slot) => self.inputs[slot],
            Place::Temporary(index) => Some(earlier[index].view().operand()),
        };
        (inputs.map(|place| place.and_then(operand)), out)
    }
}

impl Backend for AtOnce<'_> {
    fn temporary(&mut self, dtype: DType, len: usize) -> Result<Place> {
        self.temporaries.push(Array::allocate(dtype, &[len], self.place)?);
        Ok(Place::Temporary(self.temporaries.len() - 1))
    }

    fn reduce(&mut self, rule: Rule, plan: Plan, inputs: [Option<Place>; 3], out: Place) -> Result<()> {
        let (device, (inputs, out)) = (self.device, self.arrays(inputs, out));
        let job = Job { rule, inputs, plan };
        self.report.recomputed += match device {
            Device::Cpu(settings) => truesum_cpu::reduce(settings, &job, out)?,
            Device::Gpu(gpu) => truesum_gpu::reduce(gpu, &job, out)?,
        };
        Ok(())
    }

    fn fill(&mut self, out: Place, dtype: DType, bits: u64, len: usize) -> Result<()> {
        View::from_bytes(&bits.to_le_bytes(), dtype)?
            .as_strided(&[len], &[0], 0)?
            .copy_to(self.arrays([None; 3], out).1)
    }

    fn cast(&mut self, from: Place, [_, dtype]: [DType; 2], _: usize) -> Result<()> {
        let Place::Temporary(index) = from else { unreachable!("only a step's results are cast") };
        self.temporaries[index].view().cast_to(dtype, self.out)
    }
}

impl Backend for Schedule {
    fn temporary(&mut self, dtype: DType, len: usize) -> Result<Place> {
        Ok(Place::Temporary(self.reserve(len * dtype.size())))
    }

    fn reduce(
        &mut self,
        rule: Rule,
        plan: Plan,
        [values, second, mask]: [Option<Place>; 3],
        out: Place,
    ) -> Result<()> {
        truesum_gpu::schedule_reduction(self, &rule, &plan, [values, second, mask, Some(out)])
    }

    fn fill(&mut self, out: Place, dtype: DType, bits: u64, len: usize) -> Result<()> {
        Schedule::fill(self, out, &bits.to_le_bytes()[..dtype.size()], len * dtype.size())
    }

    fn cast(&mut self, from: Place, [own, dtype]: [DType; 2], len: usize) -> Result<()> {
        View::outline(own, &[len])?.schedule_cast(self, [from, Place::Array(OUT)], dtype)
    }
}
