//! From channel data to images and flow. Units are SI; x runs along the array from its centre, and z into the body.

mod beamform;
mod demodulate;
mod doppler;
mod grid;
mod kernels;
mod probe;
mod simulate;
mod wave;

pub use beamform::Beamformer;
pub use demodulate::demodulate;
pub use doppler::{Flow, doppler};
pub use grid::Grid;
pub use kernels::sources;
pub use probe::Probe;
pub use simulate::{Target, simulate};
pub use wave::{Shape as WaveShape, Wave};
