//! The MIOR model of microbes and organic matter in soil, with the same integers on the CPU, CUDA and OpenCL.
//!
//! ```
//! use truesum_soil::{Ensemble, Parameter};
//!
//! let mut ensemble = Ensemble::default();
//! ensemble.parameters[Parameter::Radius] = 25.0;
//! let outcomes = ensemble.outcomes(0..100, &mut ())?;
//!
//! // Any world of an ensemble can be made again, and followed step by step.
//! let run = ensemble.world(42)?.run(None, None, &mut ())?;
//! assert_eq!(run.outcome, outcomes[42]);
//! # Ok::<(), truesum::Error>(())
//! ```

mod agents;
mod batches;
mod checks;
mod cpu;
mod ensemble;
mod gpu;
mod layout;
mod links;
mod parameters;
mod run;
mod sensitivity;
mod summary;
mod sweep;
mod world;

pub use agents::{Agent, Agents};
pub use ensemble::{Ensemble, Layouts};
#[doc(hidden)]
pub use gpu::kernel_sources;
pub use parameters::{Parameter, Parameters};
pub use sensitivity::{Index, Indices, Sensitivity};
pub use summary::Summary;
pub use sweep::{Span, Sweep};
pub use world::{Outcome, Run, Step, Stop, World};
