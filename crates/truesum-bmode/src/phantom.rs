//! A synthetic frame, for trying things without a recording.

use truesum::{Array, Complex, Device, Result, View};
use truesum_math::random::{normals, philox};

/// The millimetres between the phantom's rows, and between its columns.
pub const PHANTOM_SPACING: [f64; 2] = [0.1, 0.1];

const ROWS: usize = 450;
const COLUMNS: usize = 400;

/// Round lesions: row, column, radius, and amplitude beside the background's. Zero is a cyst.
const LESIONS: [(usize, usize, usize, f32); 6] = [
    (100, 90, 20, 0.0),
    (210, 90, 32, 0.0),
    (345, 90, 48, 0.0),
    (100, 310, 36, 3.0),
    (225, 310, 36, 0.35),
    (350, 310, 36, 1.8),
];
const POINT_AMPLITUDE: f32 = 220.0;

/// The standard deviations of the beam, in pixels: a pulse is shorter than it is wide.
const PULSE_LENGTH: f64 = 1.1;
const BEAM_WIDTH: f64 = 2.4;

/// A frame of complex IQ, 45 mm deep: speckle, three cysts, three lesions, and a line of point targets.
pub fn phantom() -> Result<Array> {
    let scatterer = |at: usize| {
        let (row, column, words) = (at / COLUMNS, at % COLUMNS, philox(0, [at as u32, 0, 0, 0]));
        let inside = LESIONS
            .iter()
            .find(|(r, c, radius, _)| r.abs_diff(row).pow(2) + c.abs_diff(column).pow(2) < radius * radius);
        let [re, im] = normals(words[0], words[1]);
        let is_point = column == COLUMNS / 2 && row % 70 == 50;
        if is_point {
            POINT_AMPLITUDE.into()
        } else {
            Complex::new(re, im) * inside.map_or(1.0, |lesion| lesion.3)
        }
    };
    let scatterers: Vec<_> = (0..ROWS * COLUMNS).map(scatterer).collect();
    let echoes = blurred(&blurred(&scatterers, COLUMNS, ROWS, PULSE_LENGTH), 1, COLUMNS, BEAM_WIDTH);
    View::from(&echoes).reshape(&[ROWS, COLUMNS])?.to_device(&Device::CPU)
}

/// A Gaussian blur along the axis that has this stride and length.
fn blurred(field: &[Complex<f32>], stride: usize, len: usize, deviation: f64) -> Vec<Complex<f32>> {
    let reach = (4.0 * deviation) as usize;
    let weights: Vec<_> = (0..=reach)
        .map(|d| truesum_math::exp(-0.5 * (d * d) as f64 / (deviation * deviation)) as f32)
        .collect();
    let at_pixel = |at: usize| {
        let own = at / stride % len;
        let near = own.saturating_sub(reach)..len.min(own + reach + 1);
        near.map(|other| field[at - own * stride + other * stride] * weights[own.abs_diff(other)]).sum()
    };
    (0..field.len()).map(at_pixel).collect()
}
