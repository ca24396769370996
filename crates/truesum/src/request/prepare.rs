//! Works out a reduction's launches ahead of its data.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use bytemuck::cast_slice;
use smallvec::SmallVec;
use truesum_device::Gpu;
use truesum_exact::Number;
use truesum_gpu::Schedule;

use super::Reduction;
use super::lower::Lowered;
use crate::prepared::{Outline, Prepared, misalignment};
use crate::stream::streams_of;
use crate::{DType, Device, Result, View};

/// A program that goes through more kinds of call than this prepares some again.
const MOST_CACHED: usize = 1024;

/// All that a reduction's launches depend on, as words, which are quick to compare.
type Key = SmallVec<[u64; 32]>;

fn cache() -> MutexGuard<'static, HashMap<Key, Arc<Prepared>>> {
    static CACHE: LazyLock<Mutex<HashMap<Key, Arc<Prepared>>>> = LazyLock::new(Mutex::default);
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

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
        cache().get(&self.key(&gpu, inputs)?).cloned()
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
        let (home, inputs) = (values.device(), [Some(values), self.second.as_ref(), self.mask.as_ref()]);
        let device = self.device.as_ref().unwrap_or(&home);
        let gpu = streams_of(device)?;
        inputs.into_iter().flatten().try_for_each(|view| view.check_on(gpu))?;
        Ok((gpu.clone(), inputs))
    }

    fn prepare_on(&self, gpu: &Gpu, outlines: [Option<Outline>; 3]) -> Result<Prepared> {
        let views = outlines.each_ref().map(|outline| outline.as_ref().map(Outline::view));
        let (mut lowered, mut schedule) = (Lowered::new(self, views)?, Schedule::new(gpu)?);
        lowered.reduce(&mut schedule)?;
        Ok(Prepared::new(schedule, outlines, lowered.dtype, lowered.shape()))
    }

    /// There is none for an initial value that the type does not hold, which is refused later.
    fn key(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Option<Key> {
        let (options, limits) = (self.options, gpu.limits());
        let initial = match options.initial {
            Some(initial) => Number::from_scalar(initial).cast(inputs[0]?.dtype)?,
            None => 0,
        };
        let flags = [
            gpu.specialises(),
            self.keepdims,
            options.skip_nan,
            options.initial.is_some(),
            options.ddof.is_some(),
            self.axes.is_some(),
            self.grid.is_some(),
        ];
        let choices = [
            gpu.info().api as u8,
            self.op as u8,
            options.dtype.map_or(u8::MAX, |dtype| dtype as u8),
            gpu.spares_f64().map_or(2, u8::from),
        ];
        let mut key = Key::new();
        key.push(
            flags
                .into_iter()
                .fold(u32::from_le_bytes(choices).into(), |word, flag| word << 1 | u64::from(flag)),
        );
        key.extend_from_slice(&[
            gpu.info().index as u64,
            limits.binding_bytes,
            limits.groups as u64,
            initial,
            options.ddof.unwrap_or(0),
        ]);
        let mut list = |words: &[u64]| {
            key.push(words.len() as u64);
            key.extend_from_slice(words);
        };
        list(cast_slice(self.axes.as_deref().unwrap_or_default()));
        list(cast_slice(self.grid.as_deref().unwrap_or_default()));
        for view in inputs {
            list(view.map(|view| (view.dtype as u64) << 8 | misalignment(view) as u64).as_slice());
            view.inspect(|view| {
                [cast_slice(view.shape()), cast_slice(view.strides())].into_iter().for_each(&mut list)
            });
        }
        Some(key)
    }

    pub(super) fn cached(&self, gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Result<Arc<Prepared>> {
        let key = self.key(gpu, inputs);
        if let Some(prepared) = key.as_ref().and_then(|key| cache().get(key).cloned()) {
            return Ok(prepared);
        }
        let (prepared, mut cache) =
            (Arc::new(self.prepare_on(gpu, inputs.map(|view| view.map(Outline::of)))?), cache());
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        cache.extend(key.map(|key| (key, prepared.clone())));
        Ok(prepared)
    }
}
