//! Energy models of patterns on a grid: energies and gradients of boards, relaxation, annealing to boards
//! that obey the rules, Boltzmann sampling, and observables with their errors. A seed fixes every result on the
//! CPU, CUDA and OpenCL.
//!
//! ```
//! use truesum_lattice::{Chains, Model};
//!
//! let model = Model::classic();
//! let mut chains = Chains::default();
//! chains.count = 100;
//! let solved = model.solve(&chains, &mut ())?;
//! assert!(solved.valid.iter().all(|&valid| valid));
//! assert!(model.energy(&solved.boards, None)?.iter().all(|energy| energy.total == 0.0));
//! # Ok::<(), truesum::Error>(())
//! ```

mod boards;
mod chains;
mod energy;
mod gradient;
mod kernels;
mod model;
mod relax;
mod rows;
mod schedule;
mod sums;
mod terms;

pub use chains::{Chains, Estimate, Measure, Measured, Sampled, Solved};
pub use energy::Energy;
pub use model::Model;
pub use relax::{Method, Relax, Relaxed};
pub use schedule::Record;
pub use terms::{Mirror, Terms};

/// Variants that between them use every CUDA kernel, for checking that they compile.
#[doc(hidden)]
pub fn kernel_sources() -> Vec<truesum::driver::Source> {
    kernels::sources().into_iter().chain(chains::kernel_sources()).collect()
}

/// The WGSL kernels' variants, for checking that they translate.
#[doc(hidden)]
pub fn wgsl_sources() -> Vec<truesum::driver::Source> {
    kernels::wgsl_sources()
}
