//! The CPU back end. It is part of `truesum`, and may change in any release.
//!
//! Lanes come in *octets* of eight. A `walk` feeds tiles of elements to a `kernel`, which keeps an estimate for each
//! output. `reduce` rounds those that it can decide, and `accumulate` adds those that lost nothing to a
//! superaccumulator. All other elements go there one by one through a `queue`, as those of `groups` do.

#![allow(missing_docs)]

mod accumulate;
pub mod ball;
pub mod convert;
mod digits;
mod estimates;
mod families;
pub mod finish;
mod groups;
mod kernel;
mod load;
pub mod partial;
pub mod queue;
pub mod redo;
mod reduce;
mod results;
pub mod round;
mod select;
mod tile_loop;
mod token;
mod walk;
mod watched;

pub use accumulate::{accumulate, in_parts};
pub use convert::cast;
pub use groups::{add_rows, reduce_groups};
pub use reduce::reduce;
pub use results::finish;
