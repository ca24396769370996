//! Statistics whose exact state is kept, so that elements can go to any output and states can be merged: groups,
//! segments and accumulators.
//!
//! A [`Reduction`](crate::Reduction) may estimate, because it can read its elements again. Here each element is
//! added exactly, as whole numbers, to the [`planes`] of a table.

mod accumulator;
mod cpu;
mod finish;
mod format;
mod gpu;
mod grouping;
mod keyed;
mod planes;
mod source;
mod statistic;

pub use accumulator::Accumulator;
pub(crate) use gpu::kernel_source;
pub use grouping::Grouping;
pub use keyed::Keyed;
pub use statistic::Statistic;
