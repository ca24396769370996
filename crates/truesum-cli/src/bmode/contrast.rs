//! The flags that say how magnitudes become grey levels.

use anyhow::Result;
use truesum::View;
use truesum_bmode::{Compression, Mode, Reference, Tally};

use super::margins::Bar;
use crate::present;

const DYNAMIC_RANGE: f64 = 60.0;

#[derive(clap::Args)]
pub struct Contrast {
    /// How far below the reference black is
    #[arg(long, value_name = "DB", default_value_t = DYNAMIC_RANGE, help_heading = "Contrast")]
    dynamic_range: f64,

    /// Brighten by this much, after the floor
    #[arg(long, value_name = "DB", default_value_t = 0.0, help_heading = "Contrast")]
    gain: f64,

    /// log, linear, or power for values that are squared amplitudes
    #[arg(long, default_value = "log", help_heading = "Contrast")]
    mode: Mode,

    /// What is white: the maximum of each `frame` or of the `loop`, a percentile such as p99.5, or a number
    #[arg(long, default_value = "frame", help_heading = "Contrast")]
    pub reference: Reference,

    /// Time-gain compensation, in dB for each unit of depth below the first row
    #[arg(long, visible_alias = "time-gain", value_name = "DB", help_heading = "Contrast")]
    pub tgc: Option<f64>,
}

impl Contrast {
    pub fn is_usual(&self) -> bool {
        let Contrast { dynamic_range, gain, mode, reference, tgc } = *self;
        (dynamic_range, gain, mode, reference, tgc) == (DYNAMIC_RANGE, 0.0, Mode::Log, Reference::Frame, None)
    }

    fn curve(&self) -> Compression {
        Compression::new().dynamic_range(self.dynamic_range).gain(self.gain).mode(self.mode)
    }

    /// For rows that are `spacing` apart.
    pub fn compression(&self, spacing: f64) -> Compression {
        self.curve().reference(self.reference).time_gain(self.tgc.unwrap_or(0.0), spacing)
    }

    /// The grey levels from the reference down to black.
    pub fn bar(&self, height: usize) -> Result<Bar> {
        let ends = [0.0, -self.dynamic_range];
        let ramp: Vec<_> =
            Bar::values(ends, height).map(|level| libm::pow(10.0, level / self.mode.decade())).collect();
        let levels =
            self.curve().reference(Reference::Fixed(1.0)).run(View::from(&ramp).reshape(&[height, 1])?)?;
        Ok(Bar {
            unit: "dB",
            ends,
            colours: levels.grey.as_slice()?.iter().map(|&level| [level; 3]).collect(),
        })
    }
}

/// The tally counts the missing values among its NaNs.
pub fn warn(tally: Tally, missing: u64) {
    let notes = [
        (missing, "missing, shown black"),
        (tally.nan.saturating_sub(missing), "NaN, shown black"),
        (tally.infinite, "infinite, shown white"),
        (tally.negative, "negative, taken by magnitude; if the data is RF, add --rf"),
    ];
    for (count, what) in notes.into_iter().filter(|(count, _)| *count > 0) {
        present::warn(format_args!("{count} {} {what}", if count == 1 { "value is" } else { "values are" }));
    }
}
