//! Works out a reduction's launches ahead of its data.

use std::sync::Arc;

use bytemuck::cast_slice;
use truesum_device::Gpu;
use truesum_exact::Number;
use truesum_gpu::Schedule;

use super::Reduction;
use super::lower::Lowered;
use crate::prepared::{Key, Outline, Prepared, resident};
use crate::stream::streams_of;
use crate::{DType, Device, Result, View};

impl Reduction<'_> {
    /// Works out and compiles its launches, for arrays on CUDA or OpenCL that are laid out like `values` and like its own
    /// second array and mask. No element is read.
    pub fn prepare<'v>(&self, values: impl Into<View<'v>>) -> Result<Prepared> {
        let values = values.into();
        let (gpu, inputs) = self.resident(&values)?;
        self.prepare_on(&gpu, inputs.map(|view| view.map(Outline::of)))
    }

    /// The same, or what an earlier call like it prepared.
    #[doc(hidden)]
    pub fn prepare_once(&self, values: &View<'_>) -> Result<Arc<Prepared>> {
        let (gpu, inputs) = self.resident(values)?;
        self.cached(&gpu, inputs)
    }

    /// Only what an earlier call prepared, which takes no time to find.
    #[doc(hidden)]
    pub fn prepared_earlier(&self, values: &View<'_>) -> Option<Arc<Prepared>> {
        let (gpu, inputs) = self.resident(values).ok()?;
        self.key(&gpu, inputs)?.found()
    }

    /// Compiles the kernels that it needs for a dense array of this type and shape on its device, so that the first call
    /// does not. A second array, if the operation takes one, is taken to be alike. The CPU needs none.
    pub fn warm_up(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        let Some(device @ Device::Gpu(_)) = &self.device else { return Ok(()) };
        let values = Outline::of(&View::outline(dtype, shape)?);
        let second = self.second.as_ref().map(Outline::of).or(self
            .op
            .definition()
            .terms
            .is_paired()
            .then(|| values.clone()));
        self.prepare_on(streams_of(device)?, [Some(values), second, self.mask.as_ref().map(Outline::of)])
            .map(drop)
    }

    /// The one GPU that has all its arrays.
    fn resident<'v>(&'v self, values: &'v View<'v>) -> Result<(Gpu, [Option<&'v View<'v>>; 3])> {
        let inputs = [Some(values), self.second.as_ref(), self.mask.as_ref()];
        Ok((resident(self.device.as_ref(), values, inputs)?, inputs))
    }

    fn prepare_on(&self, gpu: &Gpu, outlines: [Option<Outline>; 3]) -> Result<Prepared> {
        let views = outlines.each_ref().map(|outline| outline.as_ref().map(Outline::view));
        let (mut lowered, mut schedule) = (Lowered::new(self, views)?, Schedule::new(gpu)?);
        lowered.reduce(&mut schedule)?;
        Ok(Prepared::new(schedule, outlines, lowered.dtype, lowered.shape()))
    }

    /// There is none for an initial value that the type does not hold, which is refused later.
    fn key(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Option<Key> {
        let (options, mut key) = (self.options, Key::new(gpu, inputs));
        let initial = match options.initial {
            Some(initial) => Number::from_scalar(initial).cast(inputs[0]?.dtype)?,
            None => 0,
        };
        let flags = [
            self.keepdims,
            options.skip_nan,
            options.initial.is_some(),
            options.ddof.is_some(),
            self.axes.is_some(),
            self.grid.is_some(),
        ];
        let choices = (self.op as u64) << 8 | options.dtype.map_or(0xff, |dtype| dtype as u64);
        key.list(&[
            flags.into_iter().fold(choices, |word, flag| word << 1 | u64::from(flag)),
            initial,
            options.ddof.unwrap_or(0),
        ]);
        key.list(cast_slice(self.axes.as_deref().unwrap_or_default()));
        key.list(cast_slice(self.grid.as_deref().unwrap_or_default()));
        Some(key)
    }

    pub(super) fn cached(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Result<Arc<Prepared>> {
        let prepare = || self.prepare_on(gpu, inputs.map(|view| view.map(Outline::of)));
        self.key(gpu, inputs).map_or_else(|| prepare().map(Arc::new), |key| key.found_or_else(prepare))
    }
}
