//! The part of the body that a picture shows, in millimetres.

use anyhow::{Result, bail};
use truesum_bmode::{Geometry, Probe, Scan};

use super::transmits::outline;
use super::units::Span;
use crate::bmode::margins::Scale;
use crate::present;

const MOST_PIXELS: usize = 1 << 27;
/// Pixels that are as square as this are not resampled.
const SQUARE_WITHIN: f64 = 1e-9;

#[derive(clap::Args)]
#[command(next_help_heading = "Grid")]
pub struct Wanted {
    /// Along the array from its centre, in mm [default: all that the array faces]
    #[arg(long, value_name = "FIRST:LAST:COUNT", allow_hyphen_values = true)]
    x: Option<Span>,

    /// Into the body, in mm [default: all that was recorded]
    #[arg(long, value_name = "FIRST:LAST:COUNT", allow_hyphen_values = true)]
    z: Option<Span>,

    /// The side of a pixel in a PNG, in mm [default: the finer of the grid's steps]
    #[arg(long, value_name = "SIZE")]
    pub pixel: Option<f64>,
}

pub struct Field {
    pub x: Span,
    pub z: Span,
    /// Between rows, and between columns.
    pub steps: [f64; 2],
    pixel: Option<f64>,
}

impl Wanted {
    /// What is not given has points half a wavelength apart.
    pub fn field(&self, probe: &Probe, samples: usize) -> Result<Field> {
        let step = probe.wavelength() * 1e3 / 2.0;
        let covering = |first: f64, last: f64| {
            let steps = ((last - first) / step).floor().max(0.0);
            Span { first, last: first + steps * step, count: (steps as usize).saturating_add(1) }
        };
        let ([first, last], [half_span, apex]) = (probe.depths(samples), outline(probe)?);
        let z = self.z.unwrap_or_else(|| covering(first.max(0.0) * 1e3, (last + apex / 2.0) * 1e3));
        // A convex array looks out along the radii through its ends.
        let half_width = half_span * probe.radius.map_or(1.0, |radius| 1.0 + last.max(0.0) / radius) * 1e3;
        let half_width = (half_width / step).round() * step;
        let x = self.x.unwrap_or_else(|| covering(-half_width, half_width + step / 2.0));
        for (flag, span) in [("--x", self.x), ("--z", self.z)] {
            span.iter().try_for_each(|span| check_form(flag, span, 2.0 * step))?;
        }
        if x.count.saturating_mul(z.count) > MOST_PIXELS {
            bail!(
                "a grid of {} by {} points is past the limit of 2^27; give --x and --z with fewer",
                x.count,
                z.count
            );
        }
        let steps = [z.step().or(x.step()), x.step().or(z.step())].map(|own| own.unwrap_or(step));
        Ok(Field { x, z, steps, pixel: self.pixel })
    }
}

/// Catches metres, and MATLAB's FIRST:STEP:LAST, which ends a span just past zero.
fn check_form(flag: &str, span: &Span, wavelength: f64) -> Result<()> {
    let Span { first, last, count } = *span;
    let is_sliver = first >= 0.0 && last < 2.0 * wavelength;
    if count > 2 && first.abs().max(last.abs()) < wavelength / 2.0 {
        bail!(
            "{flag} is FIRST:LAST:COUNT in mm, and lies within half a wavelength of zero; were metres given?"
        );
    } else if count > 2 && last > 0.0 && last < 1.0 && (is_sliver || span.step() > Some(wavelength)) {
        present::warn(format_args!(
            "{flag} is FIRST:LAST:COUNT, so it has {count} points and ends at {last} mm; steps of {last} mm up to \
             {count} mm are {first}:{count}:{}",
            ((count as f64 - first) / last).round() + 1.0
        ));
    }
    Ok(())
}

impl Field {
    pub fn shape(&self) -> [usize; 2] {
        [self.z.count, self.x.count]
    }

    /// The way to square pixels, unless the grid's are.
    pub fn scan(&self) -> Result<Option<Scan>> {
        let [depth, lateral] = self.steps;
        if self.pixel.is_none() && (depth / lateral - 1.0).abs() < SQUARE_WITHIN {
            return Ok(None);
        }
        let geometry = self.pixel.into_iter().fold(Geometry::linear(depth, lateral), Geometry::pixel);
        Ok(Some(geometry.scan(self.z.count, self.x.count)?))
    }

    /// The scales of depth and of width, for a picture of this height and width.
    pub fn scales(&self, picture: [usize; 2]) -> [Scale<'static>; 2] {
        let sides = [(self.z, "z, mm"), (self.x, "x, mm")];
        [0, 1].map(|axis| {
            let (span, unit) = sides[axis];
            Scale::covering(span.first, self.steps[axis], span.count, picture[axis], unit)
        })
    }
}
