//! What a back end is given: memory, loops over it, and a rule. It is part of `truesum`, and may change in any release.

#![allow(missing_docs)]

mod bins;
pub mod copy;
mod dims;
mod group_job;
mod job;
mod matrices;
mod memory;
mod pieces;
mod plan;
mod series;
mod shape;

pub use bins::Bins;
pub use dims::{Dim, Dims, MASK, OUT, Offsets, SECOND, VALUES, locate, reach, runs, simplify};
pub use group_job::{GroupJob, Index, KEYS, bad_key};
pub use job::{Job, Operand};
pub use matrices::{BIAS, MatrixJob, MatrixPlan, Pivots};
pub use memory::{HostBytes, Memory, Place};
pub use pieces::Grid;
pub use plan::{Layout, Plan};
pub use series::{ScanJob, ScanPlan, Selection, Window};
pub use shape::{MAX_ELEMENTS, MAX_RANK, PerAxis, checked_len, dense_strides};
