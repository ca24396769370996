//! A probe, its settings, and the checks that catch a value in the wrong unit.

use std::f64::consts::PI;

use truesum::{Result, refuse};

const MOST_ELEMENTS: usize = 1 << 16;
/// The samples of all elements for one transmit. Kernels count them in 32 bits.
const MOST_SAMPLES: usize = 1 << 28;
/// No echo is so late, in seconds.
pub const LATEST: f64 = 0.1;
/// The elements that the CPU takes at a time.
pub const LANES: usize = 16;

/// A linear or convex array, and how it recorded. Units are SI.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Probe {
    /// How many elements it has.
    pub elements: usize,
    /// The distance between neighbouring elements' centres.
    pub pitch: f64,
    /// The centre frequency.
    pub fc: f64,
    /// The frequency that recorded IQ was demodulated by, where that is not `fc`.
    pub modulation_frequency: Option<f64>,
    /// The sampling frequency.
    pub fs: f64,
    /// The speed of sound.
    pub c: f64,
    /// The time of the first sample.
    pub t0: f64,
    /// As a percentage of `fc`. Only [`demodulate`](crate::demodulate) needs it.
    pub bandwidth: Option<f64>,
    /// The frames a second. Only [`doppler`](crate::doppler) needs it.
    pub prf: Option<f64>,
    /// That of a convex array, whose z = 0 is the chord through its end elements.
    pub radius: Option<f64>,
}

/// The elements' x and z, and the sine and the cosine of the angle that each faces. Each is padded to whole
/// [`LANES`] with elements that see no point.
pub struct Elements {
    pub count: usize,
    pub planes: Vec<f64>,
}

impl Elements {
    #[inline(always)]
    pub fn padded(&self) -> usize {
        self.planes.len() / 4
    }

    #[inline(always)]
    pub fn planes(&self) -> [&[f64]; 4] {
        let (x, rest) = self.planes.split_at(self.padded());
        let (z, rest) = rest.split_at(x.len());
        let (sine, cosine) = rest.split_at(x.len());
        [x, z, sine, cosine]
    }

    pub fn get(&self, element: usize) -> [f64; 4] {
        self.planes().map(|plane| plane[element])
    }
}

impl Probe {
    /// A linear array with no `bandwidth` and no `prf`. The other fields can be set afterwards.
    pub const fn new(elements: usize, pitch: f64, fc: f64, fs: f64, c: f64, t0: f64) -> Probe {
        Probe {
            elements,
            pitch,
            fc,
            modulation_frequency: None,
            fs,
            c,
            t0,
            bandwidth: None,
            prf: None,
            radius: None,
        }
    }

    /// Refuses values that no probe has, which are usually in another unit.
    pub fn check(&self) -> Result<()> {
        let Probe { elements, pitch, fc, fs, c, t0, .. } = *self;
        let positive = [
            ("pitch", pitch),
            ("fc", fc),
            ("fs", fs),
            ("modulation_frequency", self.modulation()),
            ("c", c),
            ("prf", self.prf.unwrap_or(1.0)),
        ];
        if let Some((name, value)) = positive.iter().find(|(_, value)| !(*value > 0.0 && value.is_finite())) {
            refuse!(Invalid, "{name} must be positive and finite, not {value:?}");
        } else if !(1..=MOST_ELEMENTS).contains(&elements) {
            refuse!(Invalid, "a probe has from 1 to {MOST_ELEMENTS} elements, not {elements}");
        } else if let Some((name, hertz)) = positive[1..4].iter().find(|(_, f)| !(1e3..=1e11).contains(f)) {
            refuse!(Invalid, "{name} is in Hz, from 1e3 to 1e11, not {hertz:?}; 5 MHz is 5e6");
        } else if !(100.0..=20_000.0).contains(&c) {
            refuse!(Invalid, "c is in m/s, from 100 to 20000, not {c:?}; in soft tissue it is about 1540");
        } else if !(-LATEST..=LATEST).contains(&t0) {
            refuse!(Invalid, "t0 is in seconds, within {LATEST} of zero, not {t0:?}; 10 us is 10e-6");
        } else if pitch > 50.0 * self.wavelength() {
            refuse!(
                Invalid,
                "a pitch of {pitch:?} m is {:.0} wavelengths; were millimetres given as metres?",
                pitch / self.wavelength()
            );
        } else if let Some(bandwidth) = self.bandwidth.filter(|share| !(2.0..200.0).contains(share)) {
            refuse!(Invalid, "bandwidth is a percentage of fc, from 2 to below 200, not {bandwidth:?}");
        }
        match self.radius {
            Some(radius) if radius > 2.0 => refuse!(
                Invalid,
                "the radius is {radius:?} m; were millimetres given as metres? A linear array has no radius"
            ),
            Some(radius) if !(radius > 0.0 && self.turn(radius) * (elements - 1) as f64 <= PI) => refuse!(
                Invalid,
                "{elements} elements {pitch:?} m apart do not fit on half a circle of radius {radius:?} m"
            ),
            _ => Ok(()),
        }
    }

    /// Refuses a shape that does not end in samples and elements.
    pub(crate) fn check_shape(&self, shape: &[usize]) -> Result<[usize; 2]> {
        let &[.., samples, elements] = shape else {
            refuse!(Invalid, "the shape {shape:?} is not that of channel data, (frame, sample, element)");
        };
        if elements != self.elements {
            match shape.iter().position(|&len| len == self.elements) {
                Some(axis) => refuse!(
                    Invalid,
                    "the axes are in the wrong order: the shape {shape:?} has the {} elements along axis {axis}, \
                     and must be (frame, sample, element)",
                    self.elements
                ),
                None => refuse!(
                    Invalid,
                    "the probe has {} elements, and the data has {elements}: its shape is {shape:?}",
                    self.elements
                ),
            }
        } else if samples < 2 {
            refuse!(
                Invalid,
                "each element needs at least two samples, and the shape {shape:?} has {samples}"
            );
        } else if samples > MOST_SAMPLES / elements {
            refuse!(
                Invalid,
                "{samples} samples of {elements} elements are past the limit of 2^28 in a transmit"
            );
        }
        Ok([samples, elements])
    }

    pub(crate) fn modulation(&self) -> f64 {
        self.modulation_frequency.unwrap_or(self.fc)
    }

    /// `c / fc`.
    pub fn wavelength(&self) -> f64 {
        self.c / self.fc
    }

    /// The velocity beyond which Doppler wraps around.
    pub fn nyquist_velocity(&self) -> Result<f64> {
        let Some(prf) = self.prf else {
            refuse!(Invalid, "Doppler needs the probe's prf, the frames a second");
        };
        Ok(self.c * prf / (4.0 * self.fc))
    }

    /// The depths, straight below the array, whose echoes of an unsteered wave are the first and the last of so
    /// many samples.
    pub fn depths(&self, samples: usize) -> [f64; 2] {
        [0.0, samples as f64 - 1.0].map(|sample| (self.t0 + sample / self.fs) * self.c / 2.0)
    }

    /// A warning, if RF is sampled so slowly that its band overlaps its mirror image.
    #[doc(hidden)]
    pub fn aliasing(&self) -> Option<String> {
        let mirror = 2.0 * self.fc;
        let apart = (mirror - (mirror / self.fs).round() * self.fs).abs();
        let (bandwidth, clear) = (self.bandwidth?, 100.0 * apart / self.fc);
        (bandwidth > clear).then(|| {
            format!(
                "at this fs and fc, a bandwidth of {bandwidth}% overlaps its own alias; only {}% is clear of it",
                clear.floor()
            )
        })
    }

    /// The x and z of each element's centre.
    pub fn positions(&self) -> Result<Vec<[f64; 2]>> {
        let elements = self.laid_out()?;
        Ok((0..self.elements).map(|element| elements.get(element)).map(|[x, z, ..]| [x, z]).collect())
    }

    /// The angle between neighbours on a convex array, whose pitch is a chord.
    fn turn(&self, radius: f64) -> f64 {
        2.0 * libm::asin(self.pitch / (2.0 * radius))
    }

    pub(crate) fn laid_out(&self) -> Result<Elements> {
        self.check()?;
        let (padded, middle) = (self.elements.next_multiple_of(LANES), (self.elements - 1) as f64 / 2.0);
        let mut planes = vec![f64::NAN; 4 * padded];
        for element in 0..self.elements {
            let place = element as f64 - middle;
            let own = self.radius.map_or([place * self.pitch, 0.0, 0.0, 1.0], |radius| {
                let turn = self.turn(radius);
                let (sine, cosine) = (libm::sin(place * turn), libm::cos(place * turn));
                [radius * sine, radius * (cosine - libm::cos(middle * turn)), sine, cosine]
            });
            planes.iter_mut().skip(element).step_by(padded).zip(own).for_each(|(to, value)| *to = value);
        }
        Ok(Elements { count: self.elements, planes })
    }
}
