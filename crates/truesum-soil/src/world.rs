//! One world, and what a run of it gives.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use truesum::driver::Api;
use truesum::{Device, Result, refuse};

use crate::parameters::MOST_CARBON;
use crate::{Agents, Parameter, Parameters};

/// Below this much carbon in all, 32 bits hold every amount and every sum of two.
pub const NARROW_CARBON: u64 = 1 << 30;

/// The rates, as steps use them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rates {
    pub respiration: f32,
    pub growth: f32,
    pub decomposition: f32,
}

impl Rates {
    pub fn of(parameters: &Parameters) -> Rates {
        let [respiration, growth, decomposition] =
            [Parameter::RespirationRate, Parameter::GrowthRate, Parameter::DecompositionRate]
                .map(|rate| parameters[rate] as f32);
        Rates { respiration, growth, decomposition }
    }
}

/// Colonies, deposits, and the rules that they follow.
#[derive(Debug, Clone, PartialEq)]
pub struct World {
    /// The microbes.
    pub colonies: Agents,
    /// The organic matter.
    pub deposits: Agents,
    /// Only the radius, the rates and the initial CO2 matter here.
    pub parameters: Parameters,
}

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// A step released no CO2.
    NoCo2,
    /// It reached the most steps that it was allowed.
    MaxSteps,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The pairs of a colony and a deposit within its reach.
    pub links: u64,
    /// The steps that were run, with the last, which may have released nothing.
    pub steps: u64,
    /// Why there were no more.
    pub stop: Stop,
    /// All the CO2, with what there was at the start.
    pub co2: u64,
    /// The carbon in colonies.
    pub biomass: u64,
    /// The colonies that are dormant.
    pub dormant: u64,
}

impl Outcome {
    /// The names of [`measures`](Self::measures).
    #[doc(hidden)]
    pub const MEASURES: [&str; 4] = ["co2", "biomass", "steps", "dormant"];

    /// What settings are compared by.
    #[doc(hidden)]
    pub fn measures(&self) -> [f64; 4] {
        [self.co2, self.biomass, self.steps, self.dormant].map(|count| count as f64)
    }
}

/// A world's totals after a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// All the CO2 so far.
    pub co2: u64,
    /// The carbon in colonies.
    pub biomass: u64,
    /// The colonies that are dormant.
    pub dormant: u64,
}

/// A whole run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// The totals after each step.
    pub history: Vec<Step>,
    /// Each colony's carbon at the end.
    pub colony_carbon: Vec<u64>,
    /// Whether each colony is then dormant.
    pub colony_dormant: Vec<bool>,
    /// Each deposit's carbon at the end.
    pub deposit_carbon: Vec<u64>,
}

/// What one step did: the CO2 that it released, the carbon that colonies gained, and how many fell dormant.
pub type Change = [u64; 3];

/// A world on its way.
pub trait Stepper {
    /// Takes some steps, at least one and at most `most`, and stops after any that releases nothing.
    fn advance(&mut self, most: u64, record: &mut dyn FnMut(Change)) -> Result<()>;

    /// The colonies' carbon, whether each is dormant, and the deposits' carbon.
    fn agents(&self) -> Result<(Vec<u64>, Vec<bool>, Vec<u64>)>;
}

/// The carbon of the colonies and deposits, if the world may hold it.
pub fn check_carbon(parameters: &Parameters, colonies: u128, deposits: u128) -> Result<u64> {
    let total = colonies + deposits + parameters[Parameter::InitialCo2] as u128;
    if total > MOST_CARBON.into() {
        refuse!(Invalid, "the world's carbon, {total} in all, is past the limit of 2^53");
    }
    Ok((colonies + deposits) as u64)
}

pub fn check_device(device: &Device) -> Result<()> {
    if device.gpu().is_some_and(|gpu| gpu.info().api == Api::WebGpu) {
        refuse!(
            Unsupported,
            "the soil model needs f32 products rounded to nearest, which {device} does not promise; use cpu, cuda or opencl"
        );
    }
    Ok(())
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Stop::NoCo2 { "no_co2" } else { "max_steps" })
    }
}
