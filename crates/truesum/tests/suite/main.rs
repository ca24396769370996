//! The one suite that every back end and instruction set runs.

mod api;
mod backends;
mod bounds;
mod case;
mod cuda_compiles;
mod data;
mod hard_inputs;
mod oracle;
mod paths;
mod properties;
mod tally;
mod webgpu;
