//! What truesum's tests share: the oracle, hard data and the devices to run on.

#![allow(missing_docs)]

pub mod data;
pub mod devices;
mod functions;
pub mod oracle;
