//! What to compress to, and the checks on it.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use truesum::{Array, DType, Device, Error, Result, refuse};

/// Within these, in dB, no intermediate value leaves the range of f32.
const MOST_DYNAMIC_RANGE: f64 = 600.0;
const MOST_GAIN: f64 = 300.0;

/// How a magnitude becomes a grey level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// In proportion to its decibels.
    #[default]
    Log,
    /// In proportion to itself.
    Linear,
    /// In proportion to its decibels, where it is a power, such as Doppler's: `10 log10`, not `20 log10`.
    Power,
}

impl Mode {
    /// The decibels in a factor of ten.
    #[doc(hidden)]
    pub fn decade(self) -> f64 {
        if self == Mode::Power { 10.0 } else { 20.0 }
    }
}

/// The magnitude that is white, before any gain.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Reference {
    /// Each frame's maximum.
    #[default]
    Frame,
    /// The whole loop's maximum, which stops flicker.
    Loop,
    /// Each frame's pixel of nearest rank to this percentile, taken to six decimal places.
    Percentile(f64),
    /// This magnitude.
    Fixed(f64),
}

/// How many pixels were not plain magnitudes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// These are black, and do not count toward the reference.
    pub nan: u64,
    /// These are white, and do not count toward the reference.
    pub infinite: u64,
    /// These count by their magnitude. They suggest that the data is RF.
    pub negative: u64,
}

/// The result of a [`Compression`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Compressed {
    /// Levels from 0 to 255, in the input's shape and where the input is.
    pub grey: Array,
    /// What was unusual about the input.
    pub tally: Tally,
}

/// Dynamic-range compression, and its settings. It can be run on any number of arrays.
#[derive(Debug, Clone)]
#[must_use]
pub struct Compression {
    pub(crate) dynamic_range: f64,
    pub(crate) gain: f64,
    pub(crate) mode: Mode,
    pub(crate) reference: Reference,
    pub(crate) dtype: DType,
    pub(crate) gain_per_row: f64,
    pub(crate) rf: bool,
    pub(crate) device: Option<Device>,
    pub(crate) batch: Option<usize>,
}

impl Default for Compression {
    fn default() -> Compression {
        Compression::new()
    }
}

impl Compression {
    /// 60 dB below each frame's maximum, to 8 bits, where the data is.
    pub fn new() -> Compression {
        let (mode, reference) = Default::default();
        Compression {
            dynamic_range: 60.0,
            gain: 0.0,
            mode,
            reference,
            dtype: DType::U8,
            gain_per_row: 0.0,
            rf: false,
            device: None,
            batch: None,
        }
    }

    /// How far below the reference black is, in dB: above 0, and at most 600, or 300 for a power.
    pub fn dynamic_range(self, dynamic_range: f64) -> Self {
        Compression { dynamic_range, ..self }
    }

    /// In dB, within 300 of zero. It applies after the floor, so in [`Mode::Log`] it lifts black.
    pub fn gain(self, gain: f64) -> Self {
        Compression { gain, ..self }
    }

    /// Log, linear or power.
    pub fn mode(self, mode: Mode) -> Self {
        Compression { mode, ..self }
    }

    /// The magnitude that is white.
    pub fn reference(self, reference: Reference) -> Self {
        Compression { reference, ..self }
    }

    /// `U8`, which is rounded to nearest, or `F32` or `F64`, which are not rounded.
    pub fn dtype(self, dtype: DType) -> Self {
        Compression { dtype, ..self }
    }

    /// Time-gain compensation: amplifies by `gain` dB for each unit of depth below the first row, where
    /// rows are `spacing` units apart. It applies before the reference is found.
    pub fn time_gain(self, gain: f64, spacing: f64) -> Self {
        Compression { gain_per_row: gain * spacing, ..self }
    }

    /// Takes the input as RF, whose envelope the host finds by the Hilbert transform along depth.
    pub fn rf(self, rf: bool) -> Self {
        Compression { rf, ..self }
    }

    /// Runs on this device, wherever the data is. The result still goes where the data is.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Compression { device: Some(device.into()), ..self }
    }

    /// Takes so many frames at a time, for a source that is quicker with more.
    #[doc(hidden)]
    pub fn batch(self, frames: usize) -> Self {
        Compression { batch: Some(frames), ..self }
    }

    pub(crate) fn check(&self, input: DType, rows: usize) -> Result<()> {
        let Compression { dynamic_range, gain, dtype, .. } = *self;
        let deepest_gain = self.gain_per_row * rows.saturating_sub(1) as f64;
        let most_range = MOST_DYNAMIC_RANGE * self.mode.decade() / 20.0;
        if !(dynamic_range > 0.0 && dynamic_range <= most_range) {
            refuse!(
                Invalid,
                "the dynamic range must be above 0 and at most {most_range} dB, not {dynamic_range:?}"
            );
        } else if !(-MOST_GAIN..=MOST_GAIN).contains(&gain) {
            refuse!(Invalid, "the gain must be within {MOST_GAIN} dB of zero, not {gain:?}");
        } else if !(-MOST_GAIN..=MOST_GAIN).contains(&deepest_gain) {
            refuse!(
                Invalid,
                "the time gain reaches {deepest_gain:?} dB at the last row, past the limit of {MOST_GAIN}; check the spacing"
            );
        } else if !matches!(dtype, DType::U8 | DType::F32 | DType::F64) {
            refuse!(Type, "grey levels are u8, f32 or f64, not {dtype}");
        } else if input == DType::Bool {
            refuse!(Type, "echoes are numbers, not bool");
        } else if self.mode == Mode::Power && (self.rf || input.is_complex()) {
            refuse!(Type, "RF and IQ are amplitudes, and the mode power is for their squares; use log");
        } else if self.rf && input.is_complex() {
            refuse!(
                Type,
                "RF is real, and this is {input}; complex data is IQ, which needs no envelope detection"
            );
        }
        match self.reference {
            Reference::Percentile(p) if !(0.0..=100.0).contains(&p) => {
                refuse!(Invalid, "a percentile is from 0 to 100, not {p:?}")
            }
            Reference::Fixed(m) if !(m > 0.0 && m.is_finite()) => {
                refuse!(Invalid, "a fixed reference must be positive and finite, not {m:?}")
            }
            _ => Ok(()),
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.nan += other.nan;
        self.infinite += other.infinite;
        self.negative += other.negative;
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Mode> {
        match text.trim().to_ascii_lowercase().as_str() {
            "log" => Ok(Mode::Log),
            "linear" => Ok(Mode::Linear),
            "power" => Ok(Mode::Power),
            _ => refuse!(Invalid, "unknown mode {text:?}; the modes are log, linear and power"),
        }
    }
}

impl FromStr for Reference {
    type Err = Error;

    /// Takes `frame`, `loop`, a percentile such as `p99.5` or `99.5%`, or a number.
    fn from_str(text: &str) -> Result<Reference> {
        let lower = text.trim().to_ascii_lowercase();
        let percentile = lower.strip_prefix('p').or(lower.strip_suffix('%')).map(|p| p.trim().parse());
        match (lower.as_str(), percentile, lower.parse()) {
            ("frame", ..) => Ok(Reference::Frame),
            ("loop", ..) => Ok(Reference::Loop),
            (_, Some(Ok(percentile)), _) => Ok(Reference::Percentile(percentile)),
            (.., Ok(magnitude)) => Ok(Reference::Fixed(magnitude)),
            _ => refuse!(
                Invalid,
                "unknown reference {text:?}; give frame, loop, a percentile such as p99.5, or a number"
            ),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reference::Frame => f.write_str("frame"),
            Reference::Loop => f.write_str("loop"),
            Reference::Percentile(percentile) => write!(f, "p{percentile}"),
            Reference::Fixed(magnitude) => write!(f, "{magnitude:?}"),
        }
    }
}
