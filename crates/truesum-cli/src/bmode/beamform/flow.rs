//! Doppler's flags, and its colours over the grey picture.

use anyhow::{Result, bail};
use truesum::{Array, DType, Device};
use truesum_bmode::{Compression, Mode, Probe};

use super::images::Ensemble;
use crate::bmode::margins::Bar;
use crate::options::count;
use crate::present;

/// Away from the probe is blue and toward it red, each lighter with speed.
const VELOCITY: &[[u8; 3]] = &[
    [150, 255, 255],
    [0, 150, 255],
    [0, 40, 220],
    [25, 0, 25],
    [220, 20, 0],
    [255, 140, 0],
    [255, 255, 120],
];
const POWER: &[[u8; 3]] = &[[70, 0, 0], [200, 30, 0], [255, 150, 0], [255, 255, 150]];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Map {
    Velocity,
    Power,
}

pub const USUAL_THRESHOLD: f64 = 20.0;

#[derive(clap::Args)]
#[command(next_help_heading = "Doppler")]
pub struct Doppler {
    /// Lay the flow over the grey picture, or write it as an array
    #[arg(long = "doppler", value_name = "MAP", ignore_case = true)]
    pub map: Option<Map>,

    /// First remove each pixel's polynomial of this degree along the frames; 0 removes what stands still
    #[arg(long, value_name = "DEGREE", requires = "map")]
    pub wall: Option<usize>,

    /// The frames for each picture of flow [default: all]
    #[arg(long, value_name = "FRAMES", requires = "map", value_parser = count::<usize>)]
    ensemble: Option<usize>,

    /// Colour the pixels whose power is within this much of the greatest
    #[arg(long, value_name = "DB", requires = "map", default_value_t = USUAL_THRESHOLD)]
    pub threshold: f64,
}

/// The colour at a share of the way through evenly spaced ones.
fn colour(stops: &[[u8; 3]], share: f64) -> [u8; 3] {
    let place = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let at = (place as usize).min(stops.len() - 2);
    [0, 1, 2].map(|channel| {
        let [from, to] = [at, at + 1].map(|stop| f64::from(stops[stop][channel]));
        (from + (to - from) * (place - at as f64)).round() as u8
    })
}

impl Doppler {
    /// The frames in each ensemble, of so many in all.
    pub fn ensemble(&self, frames: usize) -> Result<usize> {
        match self.ensemble.unwrap_or(frames) {
            _ if !(self.threshold > 0.0 && self.threshold <= 300.0) => {
                bail!("--threshold is how far below the greatest power, up to 300 dB, not {}", self.threshold)
            }
            _ if frames < 2 => bail!("Doppler needs at least two frames, and the recording has {frames}"),
            len if !(2..=frames).contains(&len) => {
                bail!("--ensemble is from 2 to the {frames} frames, not {len}")
            }
            len => Ok(len),
        }
    }

    pub fn bar(&self, probe: &Probe, height: usize) -> Result<Bar> {
        let most = probe.nyquist_velocity()?;
        let (unit, ends, stops) = match self.map {
            Some(Map::Power) => ("dB", [0.0, -self.threshold], POWER),
            _ => ("m/s", [most, -most], VELOCITY),
        };
        Ok(Bar {
            unit,
            ends,
            colours: Bar::values([1.0, 0.0], height).map(|share| colour(stops, share)).collect(),
        })
    }

    /// Planes of red, green and blue, from `grey` and the flow.
    pub fn over(&self, grey: &[u8], flow: &Ensemble, probe: &Probe, device: &Device) -> Result<Array> {
        let strength =
            Compression::new().mode(Mode::Power).dynamic_range(self.threshold).device(device.clone());
        let (strength, most) = (strength.run(&flow.power)?, probe.nyquist_velocity()?);
        let (levels, spoiled) = (strength.grey.to_vec::<u8>()?, strength.tally.nan);
        if spoiled > 0 {
            present::warn(format_args!("the flow is NaN at {spoiled} of the pixels, which are left grey"));
        }
        let mut picture = Array::zeros(DType::U8, &[&[3], flow.power.shape()].concat())?;
        let planes = picture.elements_mut::<u8>();
        for (pixel, velocity) in flow.velocity.to_vec::<f32>()?.into_iter().enumerate() {
            let own = match self.map {
                _ if levels[pixel] == 0 || velocity.is_nan() => [grey[pixel]; 3],
                Some(Map::Power) => colour(POWER, f64::from(levels[pixel]) / 255.0),
                _ => colour(VELOCITY, (f64::from(velocity) / most + 1.0) / 2.0),
            };
            planes.iter_mut().skip(pixel).step_by(grey.len()).zip(own).for_each(|(to, level)| *to = level);
        }
        Ok(picture)
    }
}
