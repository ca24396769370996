//! How the engine and the workloads use a processor: instruction sets, vectors, float modes and threads.
//! It is part of `truesum`, and may change in any release.

#![allow(missing_docs)]

mod float_mode;
mod helpers;
mod inexact;
mod instruction_set;
mod interrupt;
pub mod lanes;
mod settings;
pub mod splitter;
mod threads;

pub use fearless_simd;
pub use float_mode::with_default_float_mode;
pub use inexact::InexactFlag;
pub use instruction_set::{InstructionSet, Level, call_apart_if_scalar, is_scalar};
pub use interrupt::{check_interrupt, interruptibly};
pub use settings::{Cpu, set_threads};
pub use threads::Threads;
