//! Channel data, however its axes are stored, and what its file says of the probe.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use truesum::{Array, Device, View};
use truesum_bmode::{Probe, Target, Wave};
use truesum_io::{Archive, Input, Values};

use super::stated::Stated;
use super::{must, points, uff};
use crate::options::Source;
use crate::paths::in_file;
use crate::present;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Axis {
    Frame,
    Transmit,
    Sample,
    Element,
}

/// The order in which everything else takes them.
const AXES: [Axis; 4] = [Axis::Frame, Axis::Transmit, Axis::Sample, Axis::Element];

/// A line of fewer samples than this is hardly a recording.
const FEWEST_LIKELY_SAMPLES: usize = 100;

#[derive(Clone, Copy)]
enum Habit {
    NumPy,
    Matlab,
    Uff,
}

/// A file's array, before the probe is known.
pub struct Opened {
    values: Values,
    habit: Habit,
    pub stated: Stated,
}

/// What a file says of its probe, and the name and the habit of its channel data if that shows them.
fn described(archive: &Archive, array: Option<&str>) -> Result<(Stated, Option<String>, Habit)> {
    if archive.is_matlab() {
        let name = array.map_or_else(|| must::data_name(archive), |name| Ok(Some(name.into())))?;
        return Ok((must::read(archive)?, name, Habit::Matlab));
    }
    Ok(match uff::Group::find(archive, array)? {
        Some(group) => (group.read()?, Some(group.data_name()), Habit::Uff),
        None => (Stated::default(), array.map(String::from), Habit::NumPy),
    })
}

impl Opened {
    pub fn new(path: &Path, source: &Source) -> Result<Opened> {
        // A pipe can be read only once, so only its array is.
        let archive =
            if source.is_raw() || !path.is_file() { None } else { Input::open(path)?.into_archive()? };
        let (stated, stored, habit) = match archive {
            Some(archive) => {
                let (stated, name, habit) = described(&archive, source.array()).map_err(in_file(path))?;
                (stated, source.open_named(path, name.as_deref(), "--array")?, habit)
            }
            None => {
                let stored = source.open(path)?;
                let habit = if stored.is_from_matlab() { Habit::Matlab } else { Habit::NumPy };
                (Stated::default(), stored, habit)
            }
        };
        Ok(Opened { values: stored.values_or_nan().map_err(in_file(path))?, habit, stated })
    }

    pub fn is_rf(&self) -> bool {
        !self.values.view().dtype().is_complex()
    }

    /// A third axis is that of the transmits if there are several, and otherwise that of the frames.
    fn usual_order(&self, transmits: usize) -> Vec<Axis> {
        use Axis::*;
        let rank = self.values.view().shape().len();
        let is_kept = |axis: &Axis| match axis {
            Frame => rank > 3 || (rank == 3 && transmits == 1),
            Transmit => rank > 3 || (rank == 3 && transmits != 1),
            _ => true,
        };
        let all = match self.habit {
            Habit::NumPy => AXES,
            Habit::Matlab => [Sample, Element, Transmit, Frame],
            Habit::Uff => [Frame, Transmit, Element, Sample],
        };
        all.into_iter().filter(is_kept).collect()
    }

    pub fn arranged(self, order: &[Axis], probe: &Probe, transmits: usize) -> Result<Recording> {
        let is_guessed = order.is_empty();
        let order = if is_guessed { self.usual_order(transmits) } else { order.into() };
        let stored = self.values.view().shape().to_vec();
        let name = |axis: &Axis| ["frame", "transmit", "sample", "element"][*axis as usize];
        let taken = order.iter().map(name).collect::<Vec<_>>().join(",");
        let count = |axis| order.iter().filter(|&&own| own == axis).count();
        if AXES.map(count).iter().any(|&count| count > 1) || count(Axis::Sample) + count(Axis::Element) < 2 {
            bail!("--order names sample and element, and no axis twice, not {taken}");
        } else if order.len() != stored.len() {
            bail!("its shape, {stored:?}, is not that of the axes {taken}");
        }
        let shape = AXES.map(|axis| order.iter().position(|&own| own == axis).map_or(1, |at| stored[at]));
        let (elements, reading) = (probe.elements, format!("its shape, {stored:?}, is taken as {taken}"));
        if shape[3] != elements && stored.contains(&elements) {
            let may_be_pairs = self.is_rf() && stored.ends_with(&[elements, 2]);
            bail!(
                "the axes are in the wrong order for a probe of {elements} elements: {reading}; name them with --order{}",
                if may_be_pairs { ", or if the last axis is I and Q, store complex numbers" } else { "" }
            );
        } else if shape[3] != elements {
            bail!("the probe has {elements} elements, and the data has {}: {reading}", shape[3]);
        } else if shape[1] != transmits {
            bail!(
                "the angles or delays count {transmits} in a frame, and the data has {}: {reading}",
                shape[1]
            );
        } else if shape.contains(&0) {
            bail!("the array is empty: {reading}");
        }
        if is_guessed && shape[2] < FEWEST_LIKELY_SAMPLES.min(shape[0]) {
            present::warn(format_args!(
                "the recording has {} frames of only {} samples: {reading}; if that is wrong, name the axes with --order",
                shape[0], shape[2]
            ));
        }
        let is_loop = order.contains(&Axis::Frame);
        Ok(Recording {
            frames: shape[0],
            samples: shape[2],
            is_loop,
            data: Data::Stored(self.values.into(), order),
        })
    }
}

pub struct Recording {
    pub frames: usize,
    pub samples: usize,
    /// Whether it has an axis of frames.
    pub is_loop: bool,
    data: Data,
}

enum Data {
    Stored(Box<Values>, Vec<Axis>),
    Simulated(Vec<Target>),
}

impl Recording {
    pub fn simulated(probe: &Probe, is_doppler: bool) -> Result<Recording> {
        let ((targets, samples), frames) =
            (points::scene(probe)?, if is_doppler { points::FRAMES } else { 1 });
        Ok(Recording { frames, samples, is_loop: is_doppler, data: Data::Simulated(targets) })
    }

    /// Some frames of one transmit, as (frame, sample, element).
    pub fn read(
        &self,
        frames: Range<usize>,
        transmit: usize,
        probe: &Probe,
        wave: &Wave,
    ) -> truesum::Result<Array> {
        let (values, order) = match &self.data {
            Data::Simulated(targets) => {
                return truesum_bmode::simulate(probe, wave, targets, frames, self.samples);
            }
            Data::Stored(values, order) => (values, order),
        };
        let mut order: Vec<_> =
            AXES.into_iter().filter(|axis| !order.contains(axis)).chain(order.clone()).collect();
        let mut view: View<'_> = values.view().with_rank(4);
        for to in 0..4 {
            let from = order.iter().position(|&axis| axis == AXES[to]).expect("each is there");
            view = view.move_axis(from, to)?;
            order[to..=from].rotate_right(1);
        }
        let copy = view.slice(0, frames.clone())?.slice(1, transmit..transmit + 1)?.to_device(&Device::CPU);
        values.release();
        copy?.into_shape(&[frames.len(), self.samples, probe.elements])
    }
}
