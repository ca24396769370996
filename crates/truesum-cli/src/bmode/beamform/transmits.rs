//! Transmits as files describe them. They become waves once the probe is settled, which a flag may yet change.

use anyhow::{Result, bail};
use truesum_bmode::{Probe, Wave};

use super::numeric::Numeric;

/// Delays are those of a plane wave if none is further from it than this share of a period.
const PLANE_WITHIN: f64 = 1e-3;
/// A source on the array's face is stored in polar form, often in f32, and so may come out this far behind it.
const ON_THE_FACE: f64 = 1e-6;

#[derive(Clone)]
pub enum Transmits {
    /// One row for each.
    Delays(Numeric),
    FromOrigin(Vec<FromOrigin>),
}

/// A wave as UFF has it. The origin is the middle of the array's face, and time zero is when the wave passes there.
#[derive(Clone)]
pub struct FromOrigin {
    /// Those of its source. A plane wave has no distance.
    pub azimuth: f64,
    pub distance: Option<f64>,
    /// From time zero to the start of its acquisition.
    pub delay: f64,
}

/// Half the distance between an array's end elements, and how far the middle of its face is before their chord.
pub fn outline(probe: &Probe) -> Result<[f64; 2]> {
    let half_span = -probe.positions()?[0][0];
    let apex = |radius: f64| radius - (radius * radius - half_span * half_span).max(0.0).sqrt();
    Ok([half_span, probe.radius.map_or(0.0, apex)])
}

impl Transmits {
    pub fn is_single(&self) -> bool {
        match self {
            Transmits::Delays(Numeric(shape, _)) => shape.iter().filter(|&&len| len > 1).count() <= 1,
            Transmits::FromOrigin(waves) => waves.len() == 1,
        }
    }

    pub fn waves(&self, probe: &Probe) -> Result<Vec<Wave>> {
        let [half_span, apex] = outline(probe)?;
        let wave = |&FromOrigin { azimuth, distance, delay }: &FromOrigin| {
            let (sine, cosine) = libm::sincos(azimuth);
            let (wave, later) = match distance {
                None => (Wave::plane(azimuth), -(apex * cosine + half_span * sine.abs())),
                Some(distance) => {
                    let sign = if distance * cosine < -ON_THE_FACE { -1.0 } else { 1.0 };
                    (Wave::spherical(distance * sine, distance * cosine + apex), sign * distance.abs())
                }
            };
            wave.delayed(later / probe.c - delay)
        };
        match self {
            Transmits::Delays(delays) => from_delays(delays, probe),
            Transmits::FromOrigin(waves) => Ok(waves.iter().map(wave).collect()),
        }
    }
}

/// The delays of a plane wave give that wave, which is quicker and has no ripple between the elements.
fn from_delays(Numeric(shape, delays): &Numeric, probe: &Probe) -> Result<Vec<Wave>> {
    let (count, places) = (probe.elements, probe.positions()?);
    if !matches!(shape[..], [own] | [_, own] if own == count) && shape[..] != [count, 1] {
        bail!(
            "the probe has {count} elements, and the delays' shape is {shape:?}; they are (transmit, element)"
        );
    }
    let wave = |delays: &[f64]| {
        let sine = probe.c * (delays[count - 1] - delays[0]) / (places[count - 1][0] - places[0][0]);
        let cosine = (1.0 - sine * sine).sqrt();
        let is_on_plane = |(delay, [x, z]): (&f64, &[f64; 2])| {
            let due = delays[0] + ((x - places[0][0]) * sine + z * cosine) / probe.c;
            (delay - due).abs() * probe.fc <= PLANE_WITHIN
        };
        // Two elements fit a plane whatever their delays.
        match count > 2 && cosine > 0.0 && delays.iter().zip(&places).all(is_on_plane) {
            true => Wave::plane(libm::asin(sine)).delayed(delays[0].min(delays[count - 1])),
            false => Wave::from_delays(delays),
        }
    };
    Ok(delays.chunks(count).map(wave).collect())
}
