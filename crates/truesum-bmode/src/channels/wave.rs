//! What a probe transmits, and when it arrives at a point. The twin is `arrival` in `kernels/beamform.cl`.

use std::f64::consts::FRAC_PI_2;

use truesum::{Result, refuse};

use super::probe::{Elements, LANES, LATEST, Probe};

/// In no transmit does sound go so many times the array's width between the first element's firing and the last's.
const WIDEST_SPREAD: f64 = 20.0;

/// One transmit.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Wave {
    shape: Shape,
    delay: f64,
}

/// What a [`Wave`] was made from.
#[derive(Debug, Clone, PartialEq)]
#[doc(hidden)]
pub enum Shape {
    Plane(f64),
    Spherical([f64; 2]),
    Wavelets(Vec<f64>),
}

impl Wave {
    /// A plane wave, steered by `angle` radians toward positive x. Its first element fires at time zero.
    pub fn plane(angle: f64) -> Wave {
        Wave { shape: Shape::Plane(angle), delay: 0.0 }
    }

    /// A wave that is at the point (x, z) at time zero: a virtual source behind the array, or a focus before it.
    pub fn spherical(x: f64, z: f64) -> Wave {
        Wave { shape: Shape::Spherical([x, z]), delay: 0.0 }
    }

    /// Each element fires at its own time, or not at all if that is NaN. The wave arrives with the earliest wavelet.
    /// Beyond a focus that is the weak one from the array's end, and [`Wave::spherical`] times the main wave.
    pub fn from_delays(delays: impl Into<Vec<f64>>) -> Wave {
        Wave { shape: Shape::Wavelets(delays.into()), delay: 0.0 }
    }

    /// The same wave, so many seconds later.
    pub fn delayed(self, seconds: f64) -> Wave {
        Wave { delay: self.delay + seconds, ..self }
    }

    /// Its shape and its delay, for Python.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Shape, f64) {
        (self.shape, self.delay)
    }

    pub(crate) fn front(&self, probe: &Probe, elements: &Elements) -> Result<Front> {
        let mut times = match &self.shape {
            Shape::Wavelets(delays) => delays.iter().filter(|delay| !delay.is_nan()).collect(),
            _ => Vec::new(),
        };
        times.push(&self.delay);
        if let Some(delay) = times.iter().find(|delay| !(-LATEST..=LATEST).contains(**delay)) {
            refuse!(Invalid, "a delay is in seconds, within {LATEST} of zero, not {delay:?}; 1 us is 1e-6");
        }
        let (lead, mut starts) = (self.delay * probe.c, Vec::new());
        let (kind, numbers) = match self.shape {
            Shape::Plane(angle) if angle.abs() < FRAC_PI_2 => {
                let (sine, half_span) = (libm::sin(angle), -elements.get(0)[0]);
                (Kind::Plane, [sine, libm::cos(angle), half_span * sine.abs() + lead])
            }
            Shape::Plane(angle) => {
                refuse!(
                    Invalid,
                    "an angle is in radians, within pi/2 of zero, not {angle:?}; is it in degrees?"
                )
            }
            Shape::Spherical([x, z]) if x.is_finite() && z.is_finite() => (Kind::Spherical, [x, z, lead]),
            Shape::Spherical(point) => refuse!(Invalid, "a wave's source must be finite, not {point:?}"),
            Shape::Wavelets(ref delays) if delays.len() != elements.count => refuse!(
                Invalid,
                "the probe has {} elements, and a transmit has {} delays; delays are (transmit, element)",
                elements.count,
                delays.len()
            ),
            Shape::Wavelets(_) if times.len() == 1 => {
                refuse!(Invalid, "a transmit's delays are all NaN, so no element fires")
            }
            Shape::Wavelets(ref delays) => {
                starts.extend(delays.iter().map(|delay| delay * probe.c));
                let [first, last] =
                    [f64::min, f64::max].map(|pick| starts.iter().copied().fold(f64::NAN, pick));
                let width = probe.pitch * probe.elements as f64 + probe.wavelength();
                if last - first > WIDEST_SPREAD * width {
                    refuse!(
                        Invalid,
                        "a transmit's delays are {:.1e} s apart, and sound crosses the array in {:.1e} s; delays are in \
                         seconds, with NaN for a silent element",
                        (last - first) / probe.c,
                        width / probe.c
                    );
                }
                starts.resize(elements.padded(), f64::NAN);
                (Kind::Wavelets, [0.0, 0.0, lead])
            }
        };
        Ok(Front { kind, numbers, starts })
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Plane,
    Spherical,
    Wavelets,
}

/// A wave on a probe, with its times as the distances that sound goes in them.
pub struct Front {
    pub kind: Kind,
    /// A plane wave's sine and cosine, or a source's x and z. Then what is added to every arrival.
    pub numbers: [f64; 3],
    /// When each element fires, for wavelets.
    pub starts: Vec<f64>,
}

#[inline(always)]
pub fn distance(dx: f64, dz: f64) -> f64 {
    dx.mul_add(dx, dz * dz).sqrt()
}

impl Front {
    #[inline(always)]
    pub fn arrival(&self, elements: &Elements, x: f64, z: f64) -> f64 {
        let [first, second, lead] = self.numbers;
        lead + match self.kind {
            Kind::Plane => x.mul_add(first, z * second),
            Kind::Spherical if z < second => -distance(x - first, z - second),
            Kind::Spherical => distance(x - first, z - second),
            Kind::Wavelets => {
                let ([xs, zs, ..], mut earliest) = (elements.planes(), [f64::INFINITY; LANES]);
                let places = xs.as_chunks::<LANES>().0.iter().zip(zs.as_chunks::<LANES>().0);
                for ((xs, zs), starts) in places.zip(self.starts.as_chunks::<LANES>().0) {
                    for lane in 0..LANES {
                        let own = starts[lane] + distance(x - xs[lane], z - zs[lane]);
                        earliest[lane] = if own < earliest[lane] { own } else { earliest[lane] };
                    }
                }
                earliest.into_iter().fold(f64::INFINITY, f64::min)
            }
        }
    }
}
