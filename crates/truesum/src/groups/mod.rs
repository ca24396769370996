//! Statistics whose exact state is kept, so that elements can go to any output and states can be merged: groups,
//! segments and accumulators.
//!
//! A [`Reduction`](crate::Reduction) may estimate, because it can read its elements again. Here each element is added
//! exactly, to a superaccumulator.

mod accumulator;
mod grouping;
mod inputs;
mod state;

pub use accumulator::Accumulator;
pub use grouping::Grouping;
