//! Delay-and-sum. The frames of a sample are first gathered side by side, so that each delay is worked out once for all
//! of them. A pixel adds its elements in order, and then its transmits, so its bits depend on nothing else.

mod across;
mod cpu;
mod gpu;
mod plan;
mod taps;

use std::ops::Range;

use plan::{Batch, Plan};
use truesum::{Array, DType, Device, Error, Result, View, refuse};
use truesum_simd::with_default_float_mode;

use super::grid::Grid;
use super::kernels::{brought, device_for};
use super::probe::Probe;
use super::wave::Wave;

/// Delay-and-sum of IQ onto a grid, and its settings. It can be run on any number of recordings.
#[derive(Debug, Clone)]
#[must_use]
pub struct Beamformer<'a> {
    probe: Probe,
    grid: Grid<'a>,
    waves: Vec<Wave>,
    f_number: f64,
    device: Option<Device>,
}

/// What a back end does.
trait Summer {
    /// Adds a batch's images, from its IQ as (1, frame, sample, element), to those of earlier transmits.
    fn add(&mut self, batch: Batch, iq: &View<'_>, images: &mut Array) -> Result<()>;
}

impl<'a> Beamformer<'a> {
    /// For one unsteered plane wave, with an f-number of 1.5, where the data is.
    pub fn new(probe: &Probe, grid: Grid<'a>) -> Beamformer<'a> {
        Beamformer { probe: *probe, grid, waves: vec![Wave::plane(0.0)], f_number: 1.5, device: None }
    }

    /// The transmits of a frame, whose images are added.
    pub fn waves(self, waves: impl IntoIterator<Item = Wave>) -> Self {
        Beamformer { waves: waves.into_iter().collect(), ..self }
    }

    /// A pixel's depth over the width of the aperture that listens to it. With zero, the whole array does.
    pub fn f_number(self, f_number: f64) -> Self {
        Beamformer { f_number, ..self }
    }

    /// Runs on this device, wherever the data is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Beamformer { device: Some(device.into()), ..self }
    }

    /// Complex64 images (frame, depth, lateral) of IQ (frame, transmit, sample, element), where the IQ is. With one
    /// transmit that axis may be left out, and then that of the frames too.
    pub fn run<'v>(&self, iq: impl Into<View<'v>>) -> Result<Array> {
        let iq = iq.into();
        let (home, transmits) = (iq.device(), self.waves.len());
        let device = device_for(self.device.as_ref(), &home)?;
        self.probe.check()?;
        let [samples, _] = self.probe.check_shape(iq.shape())?;
        let (rank, frames) = match *iq.shape() {
            _ if !iq.dtype().is_complex() => {
                refuse!(Type, "IQ is complex, and this is {}; demodulate RF first", iq.dtype())
            }
            [_, _] if transmits <= 1 => (2, 1),
            [frames, _, _] if transmits <= 1 => (3, frames),
            [frames, own, _, _] if own == transmits => (3, frames),
            _ => refuse!(
                Invalid,
                "the angles or delays are of {transmits} transmit{}, so the shape must be (frame, {transmits}, sample, \
                 element), not {:?}",
                if transmits == 1 { "" } else { "s" },
                iq.shape()
            ),
        };
        // The host's data goes to a GPU a batch at a time, and any other at once.
        let copy = if home.gpu().is_some() { brought(&iq, &device)? } else { None };
        let whole = copy.as_ref().map_or(iq.clone(), Array::view).with_rank(4);
        let whole = if iq.shape().len() == 3 { whole.move_axis(1, 0)? } else { whole };
        let images =
            self.in_batches::<Error>(&device, [frames, samples], &mut |Batch { frames, transmit }, add| {
                add(&whole.slice(0, frames)?.slice(1, transmit..transmit + 1)?.move_axis(1, 0)?)
            })?;
        let shape = images.shape()[3 - rank..].to_vec();
        images.into_shape(&shape)?.into_device(&home)
    }

    /// The same for IQ that need not fit in memory. `read` is asked for a few frames of one transmit at a time, as
    /// (frame, sample, element). The images stay on the device, which by default is the CPU.
    pub fn stream<E: From<Error>>(
        &self,
        frames: usize,
        samples: usize,
        mut read: impl FnMut(Range<usize>, usize) -> std::result::Result<Array, E>,
    ) -> std::result::Result<Array, E> {
        let device = device_for(self.device.as_ref(), &Device::CPU)?;
        self.in_batches(&device, [frames, samples], &mut |Batch { frames, transmit }, add| {
            let (wanted, iq) = ([frames.len(), samples, self.probe.elements], read(frames, transmit)?);
            if !iq.dtype().is_complex() || iq.shape() != wanted {
                return Err(
                    Error::Invalid(format!("complex IQ in the shape {wanted:?} was asked for")).into()
                );
            }
            Ok(add(&iq.view().with_rank(4))?)
        })
    }

    /// A warning, if much of the grid is behind the array, or deeper than so many samples reach.
    #[doc(hidden)]
    pub fn doubt(&self, samples: usize) -> Result<Option<String>> {
        Ok(Plan::new(&self.probe, &self.grid, &self.waves, self.f_number, [1, samples])?.doubt(&self.probe))
    }

    /// `lend` shows each batch's IQ, as (1, frame, sample, element), to the function that adds it.
    #[expect(clippy::type_complexity)]
    fn in_batches<E: From<Error>>(
        &self,
        device: &Device,
        [frames, samples]: [usize; 2],
        lend: &mut dyn FnMut(Batch, &mut dyn FnMut(&View<'_>) -> Result<()>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Array, E> {
        let (Beamformer { probe, grid, waves, f_number, .. }, [rows, columns]) = (self, self.grid.shape());
        let plan = with_default_float_mode(|| Plan::new(probe, grid, waves, *f_number, [frames, samples]))?;
        let mut images = Array::allocate(DType::C64, &[frames, rows, columns], device)?;
        if images.is_empty() {
            return Ok(images);
        }
        with_default_float_mode(|| plan.check_reach(probe))?;
        let mut summer: Box<dyn Summer> = match device.gpu() {
            Some(gpu) => Box::new(gpu::Launches::new(gpu, &plan)?),
            None => Box::new(cpu::Loops::new(&device.host(), &plan)?),
        };
        for batch in plan.batches(frames) {
            lend(batch.clone(), &mut |iq| {
                let copy = brought(iq, device)?;
                summer.add(batch.clone(), &copy.as_ref().map_or(iq.clone(), Array::view), &mut images)
            })?;
        }
        device.gpu().map(|gpu| gpu.finish()).transpose().map_err(Error::from)?;
        Ok(images)
    }
}
