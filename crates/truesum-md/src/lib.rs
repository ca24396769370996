//! Molecular dynamics of Lennard-Jones atoms and of metals, with the same trajectory on every instruction set, number of
//! threads and GPU.
//!
//! ```
//! use truesum_md::{LennardJones, Settings, Simulation, System};
//!
//! let system = System::fcc([5; 3], 0.8442, 1.44, 0)?;
//! let mut simulation = Simulation::new(&system, &LennardJones::unit(2.5), &Settings::default())?;
//! simulation.run(100, &mut ())?;
//! assert!(simulation.thermo()?.temp < 1.0);
//! # Ok::<(), truesum::Error>(())
//! ```

mod adjust;
mod arithmetic;
mod assumption;
mod atom;
mod average;
mod bytes;
mod cells;
mod changes;
mod checkpoint;
mod coupling;
mod cpu;
mod diagnosis;
mod eam;
mod elements;
mod engine;
mod fault;
mod field;
mod files;
mod generate;
mod gpu;
mod limits;
mod minimize;
mod model;
mod placement;
mod potential;
mod rdf;
mod reference;
mod settings;
mod setup;
mod simulation;
mod system;
mod thermo;
mod units;

pub use assumption::Assumption;
pub use average::{Average, block_average};
pub use checkpoint::Checkpoint;
pub use eam::Eam;
pub use files::TrajectoryFormat;
pub use generate::Lattice;
#[doc(hidden)]
pub use gpu::kernel_sources;
pub use limits::{MOST_ATOMS, MOST_TYPES};
pub use minimize::Minimum;
pub use potential::{Interaction, LennardJones, Mixing};
pub use rdf::Rdf;
pub use settings::{Barostat, Bussi, Kernel, Langevin, Precision, Settings};
pub use simulation::Simulation;
pub use system::{Particle, Species, System};
pub use thermo::Thermo;
pub use units::{Symbols, Units};
