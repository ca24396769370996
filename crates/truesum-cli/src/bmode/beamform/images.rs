//! A recording's images and flow, made on demand in memory that does not grow with its length.

use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use truesum::{Array, DType, Device, View};
use truesum_bmode::{Beamformer, Probe, Wave, demodulate, doppler};

use super::recording::Recording;

/// The images that are held at a time, unless one is larger. A GPU holds more, so that they stay there.
const HOST_BYTES: usize = 16 << 20;
const GPU_BYTES: usize = 256 << 20;
/// With more frames at a time, nothing is gained and progress is seldom shown.
const MOST_FRAMES: usize = 1024;
/// Beamforming is quickest with a multiple of this many frames.
const GROUP: usize = 16;

pub struct Images<'a> {
    pub recording: Recording,
    pub probe: Probe,
    pub waves: Vec<Wave>,
    pub beamformer: Beamformer<'a>,
    pub shape: [usize; 2],
    pub device: Device,
}

/// What Doppler makes of some frames, and the images of at least the first of them.
pub struct Ensemble {
    pub power: Array,
    pub velocity: Array,
    pub images: Array,
}

impl Images<'_> {
    fn frame_bytes(&self) -> usize {
        self.shape[0] * self.shape[1] * DType::C64.size()
    }

    fn budget(&self) -> usize {
        if self.device.is_hardware_gpu() { GPU_BYTES } else { HOST_BYTES }
    }

    /// The frames to ask for at a time.
    pub fn batch(&self) -> usize {
        let fitting = (self.budget() / self.frame_bytes()).clamp(1, MOST_FRAMES);
        if fitting > GROUP { fitting / GROUP * GROUP } else { fitting }
    }

    pub fn batches(&self, frames: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        frames.clone().step_by(self.batch()).map(move |first| first..frames.end.min(first + self.batch()))
    }

    /// They are on the device.
    pub fn read(&self, frames: Range<usize>) -> Result<Array> {
        self.beamformer.stream(frames.len(), self.recording.samples, |some, transmit| {
            let some = frames.start + some.start..frames.start + some.end;
            let data = self.recording.read(some, transmit, &self.probe, &self.waves[transmit])?;
            let data = data.into_device(&self.device)?;
            Ok(if data.dtype().is_complex() {
                data
            } else {
                demodulate(&data, &self.probe, Some(&self.device))?
            })
        })
    }

    pub fn ensemble(&self, frames: Range<usize>, wall: Option<usize>) -> Result<Ensemble> {
        if frames.len() > self.batch().max(self.budget() / self.frame_bytes()) {
            return self.long_ensemble(frames, wall);
        }
        let images = self.read(frames)?;
        let flow = doppler(&images, &self.probe, wall, Some(&self.device))?;
        Ok(Ensemble { power: flow.power, velocity: flow.velocity, images })
    }

    /// The images go to a temporary file, and come back a run of pixels at a time.
    fn long_ensemble(&self, frames: Range<usize>, wall: Option<usize>) -> Result<Ensemble> {
        let flow_in = |images: &Array| doppler(images, &self.probe, wall, Some(&self.device));
        // What Doppler would refuse is refused before the work.
        flow_in(&Array::zeros(DType::C64, &[frames.len(), 0, 0])?)?;
        let no_room =
            || format!("so many frames' images could not be kept in {}", std::env::temp_dir().display());
        let mut file = tempfile::tempfile().with_context(no_room)?;
        for batch in self.batches(frames.clone()) {
            let images = self.read(batch)?.into_device(&Device::CPU)?;
            file.write_all(images.as_bytes().unwrap_or_default()).with_context(no_room)?;
        }
        let (pixels, size) = (self.shape[0] * self.shape[1], DType::C64.size());
        let mut fetch = |frames: usize, run: Range<usize>| -> Result<Array> {
            let mut images = Array::zeros(DType::C64, &[frames, 1, run.len()])?;
            for (frame, bytes) in images.elements_mut().chunks_mut(run.len() * size).enumerate() {
                file.seek(SeekFrom::Start(((frame * pixels + run.start) * size) as u64))?;
                file.read_exact(bytes)?;
            }
            Ok(images)
        };
        let (step, mut maps) = ((HOST_BYTES / size / frames.len()).max(1), [Vec::new(), Vec::new()]);
        for first in (0..pixels).step_by(step) {
            let flow = flow_in(&fetch(frames.len(), first..pixels.min(first + step))?)?;
            maps[0].extend(flow.power.as_slice::<f32>()?);
            maps[1].extend(flow.velocity.as_slice::<f32>()?);
        }
        let [power, velocity] =
            maps.map(|map: Vec<f32>| View::from(&map).reshape(&self.shape)?.to_device(&Device::CPU));
        let images = fetch(1, 0..pixels)?.into_shape(&[1, self.shape[0], self.shape[1]])?;
        Ok(Ensemble { power: power?, velocity: velocity?, images })
    }
}
