//! Quantities as people type them.

use std::str::FromStr;

use crate::options::{Numbers, count};

/// The points along one side of a picture.
const MOST_POINTS: usize = 1 << 20;
/// In radians, this is past the 45 degrees that any array steers.
const LEAST_LIKELY_DEGREES: f64 = 0.8;

/// A number in an SI unit, or with the unit and a prefix after it.
fn quantity(text: &str, unit: &str) -> Result<f64, String> {
    let text = text.trim();
    let (number, suffix) =
        text.split_at(text.trim_end_matches(|c: char| c.is_alphabetic() || c == '/').len());
    let prefix = match suffix.len().checked_sub(unit.len()).and_then(|at| suffix.split_at_checked(at)) {
        Some((prefix, own)) if own.eq_ignore_ascii_case(unit) => prefix,
        _ => "?",
    };
    let exponent = match (prefix, unit) {
        ("", _) => 0,
        ("k" | "K", "Hz") => 3,
        ("M" | "m", "Hz") => 6,
        ("c", "m") => -2,
        ("m", "m" | "s") => -3,
        ("u" | "µ" | "μ", "m" | "s") => -6,
        ("n", "s") => -9,
        _ => return text.parse().map_err(|_| format!("{text:?} is not a number, or a quantity in {unit}")),
    };
    // As one decimal it is rounded once, so 0.3mm is 0.3e-3 to the bit.
    let scaled = |number: &str| format!("{number}e{exponent}").parse::<f64>();
    scaled(number.trim())
        .or_else(|_| scaled("1").and_then(|unit| Ok(number.trim().parse::<f64>()? * unit)))
        .map_err(|_| format!("{text:?} is not a quantity in {unit}, with a point for decimals"))
}

macro_rules! quantities {
    ($($name:ident $unit:literal),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name(pub f64);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<$name, String> {
                quantity(text, $unit).map($name)
            }
        }
    )*};
}
quantities!(Metres "m", Hertz "Hz", Seconds "s", Speed "m/s");

/// Evenly spaced numbers, typed as `FIRST:LAST:COUNT`.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: f64,
    pub last: f64,
    pub count: usize,
}

impl Span {
    /// With one number, there is none.
    pub fn step(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.last - self.first) / (self.count - 1) as f64)
    }

    /// Those of NumPy's `linspace`, to the bit.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let step = self.step().unwrap_or(0.0);
        (0..self.count - 1).map(move |at| at as f64 * step + self.first).chain([self.last])
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Span, String> {
        let &[first, last, points] = &text.split(':').collect::<Vec<_>>()[..] else {
            return Err("give FIRST:LAST:COUNT, such as 10:35:251".into());
        };
        let number = |word: &str| {
            let finite = word.trim().parse().ok().filter(|number: &f64| number.is_finite());
            finite.ok_or_else(|| format!("{word:?} is not a number"))
        };
        let count =
            count(points).map_err(|error| format!("{error}; the form is FIRST:LAST:COUNT, with no step"))?;
        let span = Span { first: number(first)?, last: number(last)?, count };
        match span {
            _ if !(1..=MOST_POINTS).contains(&count) => Err(format!("COUNT is from 1 to {MOST_POINTS}")),
            Span { first, last, count: 1 } if first != last => Err("with a COUNT of 1, FIRST is LAST".into()),
            Span { first, last, count: 2.. } if first >= last => Err("FIRST must be below LAST".into()),
            _ => Ok(span),
        }
    }
}

/// A list, or a span.
#[derive(Clone)]
pub struct Degrees(pub Vec<f64>);

impl Degrees {
    /// A warning, if the waves are steered so little that the angles are likelier in radians.
    pub fn doubt(&self) -> Option<String> {
        let steepest = self.0.iter().map(|angle| angle.abs()).fold(0.0, f64::max);
        (steepest > 0.0 && steepest < LEAST_LIKELY_DEGREES).then(|| {
            format!("angles are in degrees, and the steepest is only {steepest}; were radians given?")
        })
    }
}

impl FromStr for Degrees {
    type Err = String;

    fn from_str(text: &str) -> Result<Degrees, String> {
        let angles = match text.contains(':') {
            true => text.parse::<Span>()?.values().collect(),
            false => text.parse::<Numbers<f64>>()?.0,
        };
        match angles.iter().find(|angle| angle.abs() >= 90.0 || angle.is_nan()) {
            Some(angle) => Err(format!("an angle is in degrees, within 90 of zero, not {angle}")),
            None => Ok(Degrees(angles)),
        }
    }
}
