//! The one suite that every back end and instruction set runs.

mod api;
mod backends;
mod bounds;
mod calls;
mod case;
mod cuda_compiles;
mod float_mode;
mod groups;
mod hard_inputs;
mod matrices;
mod paths;
mod properties;
mod series;
mod streams;
mod webgpu;
