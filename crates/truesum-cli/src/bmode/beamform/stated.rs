//! What flags and files say of a probe and its transmits. Nothing that they leave out is assumed.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use truesum_bmode::{Probe, Wave};

use super::numeric::Numeric;
use super::transmits::Transmits;
use super::units::{Degrees, Hertz, Metres, Seconds, Speed};
use crate::options::count;
use crate::paths::in_file;
use crate::settings::{self, as_flag};

#[derive(clap::Args, serde::Deserialize, Clone, Default)]
#[command(next_help_heading = "Probe")]
#[serde(default, deny_unknown_fields)]
pub struct Stated {
    /// How many elements the array has
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    #[serde(deserialize_with = "as_flag")]
    pub elements: Option<usize>,

    /// Between neighbouring elements' centres: in metres, or such as 0.3mm
    #[arg(long, value_name = "LENGTH")]
    #[serde(deserialize_with = "as_flag")]
    pub pitch: Option<Metres>,

    /// That of a convex array, likewise [default: a linear array]
    #[arg(long, value_name = "LENGTH")]
    #[serde(deserialize_with = "as_flag")]
    pub radius: Option<Metres>,

    /// The centre frequency: in Hz, or such as 5MHz
    #[arg(long, value_name = "FREQUENCY")]
    #[serde(deserialize_with = "as_flag")]
    pub fc: Option<Hertz>,

    /// For IQ: the frequency that it was demodulated by [default: fc]
    #[arg(long, value_name = "FREQUENCY")]
    #[serde(deserialize_with = "as_flag")]
    pub modulation_frequency: Option<Hertz>,

    /// The sampling frequency
    #[arg(long, value_name = "FREQUENCY")]
    #[serde(deserialize_with = "as_flag")]
    pub fs: Option<Hertz>,

    /// The speed of sound, in m/s
    #[arg(long, value_name = "SPEED")]
    #[serde(deserialize_with = "as_flag")]
    pub c: Option<Speed>,

    /// The time of the first sample: in seconds, or such as 9.95us
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    #[serde(deserialize_with = "as_flag")]
    pub t0: Option<Seconds>,

    /// For RF: its bandwidth, as a percentage of fc
    #[arg(long, value_name = "PERCENT")]
    #[serde(deserialize_with = "as_flag")]
    pub bandwidth: Option<f64>,

    /// For Doppler: the frames a second
    #[arg(long, value_name = "FREQUENCY")]
    #[serde(deserialize_with = "as_flag")]
    pub prf: Option<Hertz>,

    /// The plane waves of a frame, in degrees: a list such as -5,0,5, or FIRST:LAST:COUNT
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true)]
    #[serde(deserialize_with = "as_flag")]
    pub angles: Option<Degrees>,

    /// For other waves: an array (transmit, element) of seconds, with NaN where an element is silent
    #[arg(long, value_name = "FILE", conflicts_with = "angles")]
    pub delays: Option<PathBuf>,

    /// A pixel's depth over the width that listens to it, or 0 for the whole array [default: 1.5]
    #[arg(long, value_name = "F")]
    #[serde(deserialize_with = "as_flag")]
    pub f_number: Option<f64>,

    /// Those of a recording.
    #[arg(skip)]
    #[serde(skip)]
    pub transmits: Option<Transmits>,

    /// A recording's pulses a second, which are its frames a second if a frame has one transmit.
    #[arg(skip)]
    #[serde(skip)]
    pub pulse_rate: Option<f64>,
}

impl Stated {
    pub fn from_toml(path: &Path) -> Result<Stated> {
        let stated: Stated = settings::read(path)?;
        if stated.angles.is_some() && stated.delays.is_some() {
            bail!("{}: it has both angles and delays; keep one", path.display());
        }
        Ok(Stated { delays: stated.delays.as_ref().map(|named| settings::beside(path, named)), ..stated })
    }

    /// These values, and for the rest those of `other`.
    pub fn or(self, other: Stated) -> Stated {
        let has_transmits = self.angles.is_some() || self.delays.is_some() || self.transmits.is_some();
        let Stated { angles, delays, transmits, .. } = if has_transmits { &self } else { &other }.clone();
        macro_rules! each {
            ($($field:ident)*) => { Stated { $($field: self.$field.or(other.$field),)* angles, delays, transmits } };
        }
        each!(elements pitch radius fc modulation_frequency fs c t0 bandwidth prf f_number pulse_rate)
    }

    /// Asks at once for all that is missing.
    pub fn probe(&self, is_rf: bool, is_doppler: bool) -> Result<Probe> {
        let mut missing = Vec::new();
        let mut need = |flag: &'static str, value: Option<f64>| {
            missing.extend(value.is_none().then_some(flag));
            value.unwrap_or(0.0)
        };
        let (bandwidth, prf) = (self.bandwidth, self.prf.map(|prf| prf.0).or(self.pulse_rate));
        need("--elements", self.elements.map(|_| 0.0));
        let mut probe = Probe::new(
            self.elements.unwrap_or(0),
            need("--pitch", self.pitch.map(|pitch| pitch.0)),
            need("--fc", self.fc.map(|fc| fc.0)),
            need("--fs", self.fs.map(|fs| fs.0)),
            need("--c", self.c.map(|c| c.0)),
            need("--t0", self.t0.map(|t0| t0.0)),
        );
        probe.bandwidth = is_rf.then(|| need("--bandwidth", bandwidth));
        probe.modulation_frequency = self.modulation_frequency.map(|frequency| frequency.0);
        probe.prf = is_doppler.then(|| need("--prf (the frames a second)", prf));
        probe.radius = self.radius.map(|radius| radius.0).filter(|&radius| radius != f64::INFINITY);
        if self.angles.is_none() && self.delays.is_none() && self.transmits.is_none() {
            missing.push("--angles (0 for one unsteered plane wave) or --delays");
        }
        if !missing.is_empty() {
            bail!(
                "the probe is not fully described; give {}, as flags, in a --probe file or in a MAT file's struct param",
                missing.join(", ")
            );
        }
        probe.check()?;
        Ok(probe)
    }

    pub fn waves(&self, probe: &Probe) -> Result<Vec<Wave>> {
        let waves: Vec<_> = match (&self.angles, &self.delays, &self.transmits) {
            (Some(Degrees(angles)), ..) => {
                angles.iter().map(|angle| Wave::plane(angle.to_radians())).collect()
            }
            (_, Some(path), _) => {
                let delays = Numeric::of(&truesum_io::read_array(path, None)?.view(), "the delays");
                delays.and_then(|delays| Transmits::Delays(delays).waves(probe)).map_err(in_file(path))?
            }
            (.., transmits) => {
                transmits.as_ref().map_or(Ok(Vec::new()), |transmits| transmits.waves(probe))?
            }
        };
        if let Some(rate) = probe.prf.filter(|_| self.prf.is_none() && waves.len() > 1) {
            bail!(
                "a frame has {} transmits, and the file's PRF of {rate} may count either; give --prf (the frames a second)",
                waves.len()
            );
        }
        Ok(waves)
    }
}
