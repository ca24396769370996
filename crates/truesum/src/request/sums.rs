//! A request's sums before they are rounded, for results that need those of several requests.

use truesum_exact::superaccumulator::SLOTS;
use truesum_exact::{Options, Quotient, Superaccumulator, Totals, refuse};
use truesum_simd::Threads;

use super::Reduction;
use super::lower::Lowered;
use crate::{Array, Cpu, DType, Device, Op, Result, View};

/// Outputs that a thread finishes at a time.
const BATCH: usize = 1 << 10;

/// The count, the linear and the quadratic sum of each output, as far as the operation keeps them.
#[derive(Clone)]
pub struct ExactSums {
    /// The type of the request's own result.
    pub dtype: DType,
    /// Its shape.
    pub shape: Vec<usize>,
    sums: Superaccumulator,
}

impl Reduction<'_> {
    /// The sums that it would round, for real numbers along axes.
    #[doc(hidden)]
    pub fn exact_sums(&self, values: &View<'_>) -> Result<ExactSums> {
        let (device, definition) =
            (self.device.clone().unwrap_or_else(|| values.device()), self.op.definition());
        if self.grid.is_some() || values.dtype.is_complex() || !definition.is_mergeable() {
            refuse!(Unsupported, "this {} has no exact sums", self.op);
        }
        device.gpu().map_or(Ok(()), truesum_gpu::check_has_groups)?;
        let given = [Some(values), self.second.as_ref(), self.mask.as_ref()];
        let mut moved = [None, None, None];
        let inputs = super::run::placed(given, &device, &mut moved)?;
        let lowered = Lowered::new(self, inputs)?;
        let sums = match (lowered.job(), &device) {
            (None, _) => Superaccumulator::new(lowered.outputs()),
            (Some(job), Device::Cpu(cpu)) => truesum_cpu::accumulate(cpu, &job)?,
            (Some(job), Device::Gpu(gpu)) => truesum_gpu::accumulate(gpu, &job)?,
        };
        Ok(ExactSums { dtype: lowered.dtype, shape: lowered.shape().to_vec(), sums })
    }
}

impl ExactSums {
    /// Adds those of the same request for other elements.
    pub fn merge(&mut self, other: &ExactSums) -> Result<()> {
        if self.dtype != other.dtype {
            refuse!(Type, "sums that give {} cannot take some that give {}", self.dtype, other.dtype);
        }
        self.check_shape(other)?;
        self.sums.merge_at(&other.sums, |output| output)
    }

    fn check_shape(&self, other: &ExactSums) -> Result<()> {
        if self.shape != other.shape {
            refuse!(Invalid, "sums of the shapes {:?} and {:?} do not go together", self.shape, other.shape);
        }
        Ok(())
    }

    /// Each plane's slot and words, to send to another process of the same release.
    pub fn to_planes(&self) -> Result<Vec<(usize, Vec<u8>)>> {
        let bytes = |(slot, words)| (slot, bytemuck::cast_slice(words).to_vec());
        Ok(self.sums.carried()?.among(0..SLOTS).map(bytes).collect())
    }

    /// The inverse of [`to_planes`](Self::to_planes).
    pub fn from_planes(dtype: DType, shape: Vec<usize>, planes: &[(usize, &[u8])]) -> Result<ExactSums> {
        let mut sums = Superaccumulator::new(truesum_plan::checked_len(&shape)?);
        sums.prepare(1)?;
        for &(slot, bytes) in planes {
            if slot >= SLOTS || bytes.len() != 8 * sums.outputs() {
                refuse!(Invalid, "the sums are damaged");
            }
            bytemuck::cast_slice_mut(sums.plane(slot)?).copy_from_slice(bytes);
        }
        Ok(ExactSums { dtype, shape, sums })
    }

    /// A quotient of the sums for each output, on the host. A complex type has one for each part.
    ///
    /// # Panics
    /// If there are no sums, or a quotient names some that are not there.
    pub fn round(all: &[&ExactSums], parts: &[Quotient], dtype: DType) -> Result<Array> {
        all.iter().try_for_each(|other| all[0].check_shape(other))?;
        let (part, size) = (dtype.part(), dtype.part().size());
        if parts.len() * size != dtype.size() {
            refuse!(Type, "a result of {} parts cannot be {dtype}", parts.len());
        }
        // No rule finishes these totals, so any will do.
        let (rule, _) = Options::default().rule("sum", Op::Sum.definition(), DType::F64, None)?;
        let totals = Vec::from_iter(all.iter().map(|each| Totals::new(&rule, &each.sums)));
        let mut result = Array::zeros(dtype, &all[0].shape)?;
        let threads = Threads::for_work(&Cpu::new(), result.len().saturating_mul(256))?;
        let batches = result.elements_mut::<u8>().chunks_mut(BATCH * size).enumerate();
        let finished = threads.map(batches, |(batch, out)| {
            threads.check_interrupt()?;
            for (at, out) in (batch * BATCH..).zip(out.chunks_exact_mut(size)) {
                let bits = parts[at % parts.len()].finish(&totals, at / parts.len(), part)?;
                out.copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            Ok(())
        });
        finished.into_iter().collect::<Result<()>>().map(|()| result)
    }
}
