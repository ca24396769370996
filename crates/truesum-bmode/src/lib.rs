//! Ultrasound: from channel data to images and flow, from those to grey levels, and from those to a picture.
//!
//! ```
//! use truesum_bmode::{Compression, Reference};
//!
//! let echoes = truesum_bmode::phantom()?;
//! let compressed = Compression::new().dynamic_range(50.0).reference(Reference::Percentile(99.9)).run(&echoes)?;
//! assert_eq!(compressed.grey.shape(), echoes.shape());
//! assert_eq!(compressed.grey.as_slice::<u8>()?.iter().max(), Some(&255));
//! # Ok::<(), truesum::Error>(())
//! ```
//!
//! Channel data is demodulated and beamformed first. Units are SI:
//!
//! ```
//! use truesum_bmode::{Beamformer, Grid, Probe, Target, Wave, demodulate, doppler, simulate};
//!
//! let (pitch, fc, fs, c, t0) = (3e-4, 5e6, 2e7, 1540.0, 0.0);
//! let mut probe = Probe::new(64, pitch, fc, fs, c, t0);
//! (probe.bandwidth, probe.prf) = (Some(60.0), Some(5e3));
//! let target = Target::new([0.0, 0.02], [0.0, -0.1]);
//! let rf = simulate(&probe, &Wave::plane(0.0), &[target], 0..4, 700)?;
//! let images = Beamformer::new(&probe, Grid::new(&[0.0], &[0.02])?).run(&demodulate(&rf, &probe, None)?)?;
//! assert!((doppler(&images, &probe, None, None)?.velocity.item::<f32>()? - 0.1).abs() < 0.003);
//! # Ok::<(), truesum::Error>(())
//! ```
//!
//! All the results have the same bits on the CPU, CUDA and OpenCL.

mod channels;
mod compression;
mod cpu;
mod curve;
mod geometry;
mod gpu;
mod hilbert;
mod phantom;
mod pipeline;
mod real;
mod stages;

#[doc(hidden)]
pub use channels::WaveShape;
pub use channels::{Beamformer, Flow, Grid, Probe, Target, Wave, demodulate, doppler, simulate};
pub use compression::{Compressed, Compression, Mode, Reference, Tally};
pub use geometry::{Geometry, Scan};
pub use phantom::{PHANTOM_SPACING, phantom};

/// Variants that between them use every CUDA kernel, for checking that they compile.
#[doc(hidden)]
pub fn kernel_sources() -> Vec<truesum::driver::Source> {
    [gpu::sources(), channels::sources()].concat()
}

/// The WGSL kernels' variants, for checking that they translate.
#[doc(hidden)]
pub fn wgsl_sources() -> Vec<truesum::driver::Source> {
    gpu::wgsl_sources()
}
