//! Matrix products on the CPU. They are part of `truesum`, and may change in any release.
//!
//! A *line* is a row of the first `factor` or a column of the second. A product is cut into `blocks` of entries. Narrow factors are first
//! multiplied in plain f64, by `rough` or by `few_rows`. Other factors, and blocks that were left with many undecided entries, go to `fine`,
//! which has a deeper form for those that it leaves so itself.
//! `finish` rounds either kind of estimate, and what is still undecided is recomputed as any sum is.

#![allow(missing_docs)]

mod blocks;
mod covariance;
mod estimate;
mod factor;
mod few_rows;
mod fine;
mod finish;
mod panels;
mod rough;

pub use blocks::{centred_products, multiply};
pub use covariance::{Moments, comoment};
