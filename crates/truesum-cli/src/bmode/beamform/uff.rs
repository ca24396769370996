//! USTB's Ultrasound File Format: an HDF5 group of channel data, with its probe and its sequence of waves.

use anyhow::{Result, anyhow, bail};
use truesum_bmode::Probe;
use truesum_io::Archive;

use super::numeric::{Numeric, scalar};
use super::stated::Stated;
use super::transmits::{FromOrigin, Transmits, outline};
use super::units::{Hertz, Metres, Seconds, Speed};

/// How far an element may be from its place in a linear or convex array, as a share of the pitch.
const PLACED_WITHIN: f64 = 0.01;
/// The values of `wavefront`.
const PLANE: f64 = 0.0;
const SPHERICAL: f64 = 1.0;

/// A group of channel data.
pub struct Group<'a> {
    archive: &'a Archive,
    /// It ends in a slash.
    path: &'a str,
}

impl<'a> Group<'a> {
    /// The file's only one, or the one that `array` names, by itself or by its data.
    pub fn find(archive: &'a Archive, array: Option<&str>) -> Result<Option<Group<'a>>> {
        let names = archive.names();
        let groups = names.iter().filter_map(|name| name.strip_suffix("initial_time"));
        let is_wanted = |path: &&str| {
            let named =
                |array: &str| array.trim_matches('/').trim_end_matches("/data") == path.trim_end_matches('/');
            names.contains(&format!("{path}sampling_frequency")) && array.is_none_or(named)
        };
        match groups.filter(is_wanted).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [path] => Ok(Some(Group { archive, path })),
            ref several => {
                bail!(
                    "it holds several recordings: {}; choose one with --array, or Python's group",
                    several.join(", ")
                )
            }
        }
    }

    pub fn data_name(&self) -> String {
        format!("{}data", self.path)
    }

    fn number(&self, field: &str) -> Result<Option<f64>> {
        scalar(self.archive, &format!("{}{field}", self.path))
    }

    /// Complex data is IQ about its `modulation_frequency`.
    pub fn read(&self) -> Result<Stated> {
        let is_complex = self.archive.names().contains(&format!("{}/real", self.data_name()));
        let modulation = self.number("modulation_frequency")?;
        if is_complex && modulation == Some(0.0) {
            bail!(
                "its data is complex but not demodulated, which is not supported; store the real RF, or IQ"
            );
        }
        let [fc, modulation] = [self.number("pulse/center_frequency")?, modulation]
            .map(|hertz| hertz.filter(|&hertz| hertz != 0.0).map(Hertz));
        let (array, waves) = (self.array()?, self.waves());
        let waves: Vec<_> = waves.iter().map(|wave| self.wave(wave)).collect::<Result<_>>()?;
        Ok(Stated {
            elements: Some(array.elements),
            pitch: Some(Metres(array.pitch)),
            radius: array.radius.map(Metres),
            fc: fc.or(modulation),
            modulation_frequency: modulation.filter(|_| is_complex),
            fs: self.number("sampling_frequency")?.map(Hertz),
            c: self.number("sound_speed")?.map(Speed),
            t0: self.number("initial_time")?.map(Seconds),
            bandwidth: self
                .number("pulse/fractional_bandwidth")?
                .filter(|&share| share != 0.0)
                .map(|b| 100.0 * b),
            pulse_rate: self.number("PRF")?,
            transmits: (!waves.is_empty()).then_some(Transmits::FromOrigin(waves)),
            ..Stated::default()
        })
    }

    /// The array's shape, in a probe whose other values stand for nothing.
    fn array(&self) -> Result<Probe> {
        let geometry = Numeric::field(self.archive, &format!("{}probe/geometry", self.path))?;
        let places: Vec<[f64; 3]> = match geometry {
            Some(Numeric(shape, rows)) => match shape[..] {
                [7, count] => (0..count).map(|at| [0, 1, 2].map(|row| rows[row * count + at])).collect(),
                _ => bail!("probe/geometry must have 7 rows, and its shape is {shape:?}"),
            },
            None => Vec::new(),
        };
        let apart =
            |[x, _, z]: [f64; 3], [other_x, _, other_z]: [f64; 3]| libm::hypot(x - other_x, z - other_z);
        let steps: Vec<_> = places.windows(2).map(|pair| apart(pair[0], pair[1])).collect();
        let mean_step = (!steps.is_empty()).then(|| steps.iter().sum::<f64>() / steps.len() as f64);
        let need = |field: &str, found: Option<f64>| {
            self.number(field)?.or(found).ok_or_else(|| anyhow!("{}{field} is missing", self.path))
        };
        let pitch = need("probe/pitch", mean_step)?;
        let elements = need("probe/N", mean_step.map(|_| places.len() as f64))? as usize;
        // The circle through the origin and the first element.
        let curved = places.first().filter(|[.., z]| -z > PLACED_WITHIN * pitch);
        let radius = self.number("probe/radius")?.or(curved.map(|[x, _, z]| (x * x + z * z) / (-2.0 * z)));
        let radius = radius.filter(|radius| radius.is_finite());
        let mut array = Probe::new(elements, pitch, 1e3, 1e3, 1e3, 0.0);
        array.radius = radius;
        let (ours, [_, apex]) = (array.positions()?, outline(&array)?);
        let is_placed = |(&place, &[x, z]): (&[f64; 3], &[f64; 2])| {
            apart(place, [x, 0.0, z - apex]) + place[1].abs() <= PLACED_WITHIN * pitch
        };
        if ![0, elements].contains(&places.len()) || !places.iter().zip(&ours).all(is_placed) {
            bail!(
                "its probe is not a linear or convex array of {elements} evenly spaced elements about the origin"
            );
        }
        Ok(array)
    }

    /// The waves' groups within this one, in order. A single wave is the sequence itself.
    fn waves(&self) -> Vec<&'a str> {
        let within = self.archive.names().iter().filter_map(|name| name.strip_prefix(self.path));
        let waves = within.filter_map(|name| name.strip_suffix("source/azimuth"));
        let is_wave = |wave: &&str| wave.starts_with("sequence/") && wave.matches('/').count() <= 2;
        let mut waves: Vec<_> = waves.filter(is_wave).collect();
        waves.sort_by_key(|wave| wave.len());
        waves
    }

    fn wave(&self, path: &str) -> Result<FromOrigin> {
        let number = |field: &str| self.number(&format!("{path}{field}"));
        let need = |field: &str| number(field)?.ok_or_else(|| anyhow!("{path}{field} is missing"));
        if number("source/elevation")?.is_some_and(|elevation| elevation.abs() > 1e-6) {
            bail!("{path}source is out of the array's plane, which is not supported");
        }
        let distance = match number("wavefront")?.unwrap_or(SPHERICAL) {
            PLANE => None,
            // Old files have a plane wave as one from infinitely far.
            SPHERICAL => Some(need("source/distance")?).filter(|distance| !distance.is_infinite()),
            _ => bail!("{path}wavefront is neither plane nor spherical, which is not supported"),
        };
        Ok(FromOrigin { azimuth: need("source/azimuth")?, distance, delay: number("delay")?.unwrap_or(0.0) })
    }
}
