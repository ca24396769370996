//! Ultrasound B-mode: from beamformed echoes to grey levels, and from those to a picture.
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
//! The grey levels have the same bits on the CPU, CUDA and OpenCL.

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

pub use compression::{Compressed, Compression, Mode, Reference, Tally};
pub use geometry::{Geometry, Scan};
#[doc(hidden)]
pub use gpu::kernel_sources;
pub use phantom::{PHANTOM_SPACING, phantom};
