//! The stages of a compression, in the order that every back end runs them.

use std::ops::Range;

use truesum::{Array, DType, Device, Error, Op, Reduction, Result, View, refuse};

use crate::curve::Curve;
use crate::stages::{Stages, Target};
use crate::{Compressed, Compression, Reference, Tally, cpu, gpu, hilbert};

/// The input bytes for each CPU thread in a batch, which then stays in cache between the stages.
const CPU_BATCH_BYTES: usize = 2 << 20;
/// The input bytes that go to a GPU at a time.
const GPU_BATCH_BYTES: usize = 16 << 20;

impl Compression {
    /// Compresses a frame (depth, lateral) or a loop (frame, depth, lateral) of envelope, IQ or RF.
    pub fn run<'v>(&self, echoes: impl Into<View<'v>>) -> Result<Compressed> {
        let echoes = echoes.into();
        let home = echoes.device();
        let pipeline =
            self.pipeline(echoes.dtype(), echoes.shape(), self.device.as_ref().unwrap_or(&home))?;
        let (grey, tally) = pipeline.run(&echoes.with_rank(3))?;
        Ok(Compressed { grey: grey.into_shape(echoes.shape())?.into_device(&home)?, tally })
    }

    /// Compresses a loop that need not fit in memory, a few frames at a time. `read` is asked for ranges of
    /// frames in order, twice over for [`Reference::Loop`]; `write` is given their grey levels.
    pub fn stream<E: From<Error>>(
        &self,
        dtype: DType,
        shape: [usize; 3],
        mut read: impl FnMut(Range<usize>) -> std::result::Result<Array, E>,
        mut write: impl FnMut(Array) -> std::result::Result<(), E>,
    ) -> std::result::Result<Tally, E> {
        let mut pipeline = self.pipeline(dtype, &shape, self.device.as_ref().unwrap_or(&Device::CPU))?;
        let mut checked = |frames: Range<usize>| -> std::result::Result<Array, E> {
            let (wanted, batch) = ([frames.len(), shape[1], shape[2]], read(frames)?);
            let wrong =
                || Error::Invalid(format!("frames of {dtype} in the shape {wanted:?} were asked for"));
            Ok(Some(batch)
                .filter(|batch| (batch.dtype(), batch.shape()) == (dtype, &wanted[..]))
                .ok_or_else(wrong)?)
        };
        if pipeline.needs_first_pass() {
            for frames in pipeline.batches() {
                pipeline.survey(&checked(frames)?.view())?;
            }
        }
        let mut tally = Tally::default();
        for frames in pipeline.batches() {
            let batch = checked(frames)?;
            let mut grey = Array::allocate(self.dtype, batch.shape(), &Device::CPU)?;
            tally += pipeline.compress_to_host(&batch.view(), grey.elements_mut())?;
            write(grey)?;
        }
        Ok(tally)
    }

    fn pipeline<'a>(&'a self, input: DType, shape: &[usize], device: &'a Device) -> Result<Pipeline<'a>> {
        let shape = match *shape {
            [rows, columns] => [1, rows, columns],
            [frames, rows, columns] => [frames, rows, columns],
            _ => refuse!(
                Invalid,
                "the shape {shape:?} is neither a frame (depth, lateral) nor a loop (frame, depth, lateral)"
            ),
        };
        self.check(input, shape[1])?;
        Pipeline::new(self, input, shape, device)
    }
}

struct Pipeline<'a> {
    settings: &'a Compression,
    device: &'a Device,
    stages: Box<dyn Stages + 'a>,
    working: DType,
    gains: Vec<f64>,
    frames: usize,
    frames_per_batch: usize,
    /// The greatest magnitude of a first pass over the loop, once there has been one.
    surveyed: Option<f64>,
}

impl<'a> Pipeline<'a> {
    fn new(
        settings: &'a Compression,
        input: DType,
        [frames, rows, columns]: [usize; 3],
        device: &'a Device,
    ) -> Result<Self> {
        let is_wide = input.part() == DType::F64 || settings.dtype == DType::F64;
        let (working, curve) = (if is_wide { DType::F64 } else { DType::F32 }, Curve::new(settings));
        if matches!(settings.reference, Reference::Fixed(m) if !is_wide && !(m as f32).is_normal()) {
            refuse!(Invalid, "the reference {} is outside the range of f32; ask for f64", settings.reference);
        }
        let (stages, bytes): (Box<dyn Stages>, _) = match device {
            Device::Gpu(gpu) => (Box::new(gpu::Kernels::new(gpu, working, curve)?), GPU_BATCH_BYTES),
            Device::Cpu(cpu) => (cpu::stages(cpu, working, curve)?, CPU_BATCH_BYTES * cpu.threads_in_use()?),
            _ => refuse!(Unsupported, "B-mode does not run on {device}; use cpu"),
        };
        let frame_bytes = rows.saturating_mul(columns).saturating_mul(input.size().max(working.size()));
        let is_compensated = settings.gain_per_row != 0.0 && frames.min(columns) > 0;
        let mut gains = truesum_exact::try_filled(0.0, if is_compensated { rows } else { 0 })?;
        for (row, gain) in gains.iter_mut().enumerate() {
            *gain = truesum_math::exp10(settings.gain_per_row * row as f64 / settings.mode.decade());
        }
        let (frames, frames_per_batch) = (
            if frame_bytes == 0 { 0 } else { frames },
            settings.batch.unwrap_or(bytes / frame_bytes.max(1)).max(1),
        );
        Ok(Pipeline { settings, device, stages, working, gains, frames, frames_per_batch, surveyed: None })
    }

    fn batches(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (frames, len) = (self.frames, self.frames_per_batch);
        (0..frames).step_by(len).map(move |first| first..frames.min(first + len))
    }

    fn needs_first_pass(&self) -> bool {
        self.settings.reference == Reference::Loop && self.frames > self.frames_per_batch
    }

    /// A loop on the device goes through whole, and any other in batches.
    fn run(mut self, echoes: &View<'_>) -> Result<(Array, Tally)> {
        let is_resident = self.device.gpu().is_some() && echoes.device() == *self.device;
        let place = if is_resident { self.device } else { &Device::CPU };
        let (mut grey, mut tally) =
            (Array::allocate(self.settings.dtype, echoes.shape(), place)?, Tally::default());
        if echoes.is_empty() {
            return Ok((grey, tally));
        } else if is_resident && !self.settings.rf {
            tally = self.compress(echoes, &mut Target::Device(&grey))?;
            return Ok((grey, tally));
        } else if is_resident {
            return self.run(&echoes.to_device(&Device::CPU)?.view());
        }
        if self.needs_first_pass() {
            self.batches().try_for_each(|frames| self.survey(&echoes.slice(0, frames)?))?;
        }
        let bytes = grey.elements_mut::<u8>();
        for (frames, bytes) in
            self.batches().zip(bytes.chunks_mut(bytes.len() / self.frames * self.frames_per_batch))
        {
            tally += self.compress_to_host(&echoes.slice(0, frames)?, bytes)?;
        }
        Ok((grey, tally))
    }

    /// Takes a batch into the loop's maximum.
    fn survey(&mut self, echoes: &View<'_>) -> Result<()> {
        let brought = self.bring(echoes)?;
        let echoes = brought.as_ref().map_or(echoes.clone(), Array::view);
        let as_they_stand =
            self.are_perhaps_magnitudes(&echoes).then(|| self.maxima_of_bits(&echoes)).transpose()?;
        let greatest = match as_they_stand.map(|bits| self.finite(&bits)).transpose()?.flatten() {
            Some(greatest) => greatest,
            None => {
                let magnitudes = self.stages.magnitudes(&echoes, &self.gains)?.0;
                self.maximum().initial(0).dtype(DType::F64).run(&magnitudes)?.item()?
            }
        };
        self.surveyed = Some(greatest.max(self.surveyed.unwrap_or(0.0)));
        Ok(())
    }

    fn compress_to_host(&self, echoes: &View<'_>, bytes: &mut [u8]) -> Result<Tally> {
        let brought = self.bring(echoes)?;
        let echoes = brought.as_ref().map_or(echoes.clone(), Array::view);
        if self.device.gpu().is_none() {
            return self.compress(&echoes, &mut Target::Host(bytes));
        }
        let grey = Array::allocate(self.settings.dtype, echoes.shape(), self.device)?;
        let tally = self.compress(&echoes, &mut Target::Device(&grey))?;
        grey.as_buffer().map(|buffer| buffer.read(0, bytes)).transpose()?;
        Ok(tally)
    }

    /// A batch's envelope or IQ on the device, unless it is there already.
    fn bring(&self, echoes: &View<'_>) -> Result<Option<Array>> {
        if self.settings.rf {
            return hilbert::envelope(&self.device.host(), echoes, self.working)?
                .into_device(self.device)
                .map(Some);
        }
        (echoes.device().gpu() != self.device.gpu()).then(|| echoes.to_device(self.device)).transpose()
    }

    fn compress(&self, echoes: &View<'_>, target: &mut Target<'_>) -> Result<Tally> {
        if self.are_perhaps_magnitudes(echoes) {
            let bits = self.maxima_of_bits(echoes)?;
            // The levels are queued before the maxima are looked at, so a GPU never waits for the host.
            let other = self.reference_other_than_maxima(echoes)?;
            self.stages.levels(echoes, other.as_ref().unwrap_or(&bits), target)?;
            if self.finite(&bits)?.is_some() {
                return Ok(Tally::default());
            }
        }
        let (magnitudes, tally) = self.stages.magnitudes(echoes, &self.gains)?;
        let references = match self.reference_other_than_maxima(&magnitudes.view())? {
            Some(references) => references,
            None => self.maximum().initial(0).run(&magnitudes)?,
        };
        self.stages.levels(&magnitudes.view(), &references, target)?;
        self.device.gpu().map(|gpu| gpu.finish()).transpose()?;
        Ok(tally)
    }

    fn are_perhaps_magnitudes(&self, echoes: &View<'_>) -> bool {
        let is_plain = echoes.dtype() == self.working && self.gains.is_empty() && echoes.is_dense();
        is_plain && self.stages.reads_in_place(echoes)
    }

    /// Of each frame if that is the reference, and otherwise of all.
    fn maximum(&self) -> Reduction<'static> {
        let axes: &[isize] = if self.settings.reference == Reference::Frame { &[1, 2] } else { &[0, 1, 2] };
        Reduction::new(Op::Max).axes(axes).device(self.device.clone())
    }

    fn maxima_of_bits(&self, echoes: &View<'_>) -> Result<Array> {
        let unsigned = if self.working == DType::F64 { DType::U64 } else { DType::U32 };
        self.maximum().run(echoes.reinterpret(unsigned))
    }

    /// The greatest of some maxima of bits, if it is a finite magnitude.
    fn finite(&self, bits: &Array) -> Result<Option<f64>> {
        let greatest = match self.working {
            DType::F64 => bits.to_vec()?.into_iter().max().map(f64::from_bits),
            _ => bits.to_vec()?.into_iter().max().map(|bits| f32::from_bits(bits).into()),
        };
        Ok(greatest.filter(|greatest| greatest.is_finite() && greatest.is_sign_positive()))
    }

    fn reference_other_than_maxima(&self, magnitudes: &View<'_>) -> Result<Option<Array>> {
        let fixed = match (self.settings.reference, self.surveyed) {
            (Reference::Percentile(p), _) => {
                return self.stages.percentiles(magnitudes, (p * 1e6).round() as u32).map(Some);
            }
            (Reference::Fixed(fixed), _) | (_, Some(fixed)) => fixed,
            _ => return Ok(None),
        };
        let (wide, narrow) = ([fixed], [fixed as f32]);
        if self.working == DType::F64 { View::from(&wide) } else { View::from(&narrow) }
            .to_device(self.device)
            .map(Some)
    }
}
