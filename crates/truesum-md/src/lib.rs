//! Lennard-Jones molecular dynamics, with the same trajectory on every instruction set, number of threads and
//! GPU.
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

mod arithmetic;
mod assumption;
mod atom;
mod cells;
mod checkpoint;
mod cpu;
mod engine;
mod fault;
mod files;
mod generate;
mod gpu;
mod limits;
mod model;
mod placement;
mod potential;
mod rdf;
mod reference;
mod settings;
mod simulation;
mod system;
mod thermo;

pub use assumption::Assumption;
pub use checkpoint::Checkpoint;
pub use files::TrajectoryFormat;
#[doc(hidden)]
pub use gpu::kernel_sources;
pub use limits::{MOST_ATOMS, MOST_TYPES};
pub use potential::{Interaction, LennardJones, Mixing};
pub use rdf::Rdf;
pub use settings::{Kernel, Langevin, Precision, Settings};
pub use simulation::Simulation;
pub use system::{Particle, Species, System};
pub use thermo::Thermo;
