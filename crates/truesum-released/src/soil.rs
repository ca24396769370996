use std::fmt::{Debug, Display};
use std::ops::{Index, IndexMut, Range};
use std::str::FromStr;

use truesum::{Device, Error, Progress, Result};
use truesum_soil::*;

fn _uses() {
    signatures! {
        Ensemble::world => fn(&Ensemble, u64) -> Result<World>;
        Ensemble::outcomes => fn(&Ensemble, Range<u64>, &mut dyn Progress) -> Result<Vec<Outcome>>;
        Ensemble::stream => fn(&Ensemble, Range<u64>, &(dyn Fn(u64, &mut Parameters) + Sync),
            &mut dyn Progress, fn(u64, &[Outcome]) -> Result<()>) -> Result<()>;
        Parameter::check => fn(Parameter, f64) -> Result<()>;
        Summary::of => fn(&[f64]) -> Result<Summary>;
        Span::Values => fn(Vec<f64>) -> Span;
        Span::Between => fn(f64, f64) -> Span;
        Sweep::new => fn(&Ensemble, &[(Parameter, Span)], Option<u64>, u64) -> Result<Sweep>;
        Sweep::replicates => fn(&Sweep) -> u64;
        Sweep::worlds => fn(&Sweep) -> u64;
        Sweep::varied => fn(&Sweep) -> Vec<Parameter>;
        Sweep::shard => fn(&Sweep, u64, u64) -> Result<Range<u64>>;
        Sweep::vary => fn(&Sweep, u64, &mut Parameters);
        Agents::push => fn(&mut Agents, f64, f64, f64) -> Result<()>;
        Agents::len => fn(&Agents) -> usize;
        Agents::is_empty => fn(&Agents) -> bool;
        Agents::places => fn(&Agents) -> &[[f32; 2]];
        Agents::carbon => fn(&Agents) -> &[u64];
        World::run => fn(&World, Option<u64>, Option<&Device>, &mut dyn Progress) -> Result<Run>;
        Parameter::ALL => &[Parameter];
        Parameter::name => fn(Parameter) -> &'static str;
        Parameter::is_whole => fn(Parameter) -> bool;
        Parameter::meaning => fn(Parameter) -> &'static str;
    }
    implements! { Ensemble: Debug + Clone + Default + Send + Sync }
    implements! {
        Parameters: Debug + Clone + Copy + PartialEq + Send + Sync + Index<Parameter> + IndexMut<Parameter> +
        Default
    }
    implements! {
        Parameter: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { Summary: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! { Span: Debug + Clone + PartialEq + Send + Sync + FromStr<Err = Error> }
    implements! { Sweep: Debug + Clone + Send + Sync }
    implements! { Agents: Debug + Clone + Default + PartialEq + Send + Sync }
    implements! { World: Debug + Clone + PartialEq + Send + Sync }
    implements! { Stop: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + Display }
    implements! { Outcome: Debug + Clone + Copy + PartialEq + Eq + Send + Sync }
    implements! { Step: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync }
    implements! { Run: Debug + Clone + PartialEq + Eq + Send + Sync }
    fields! {
        Ensemble { parameters: Parameters, colonies: Option<Agents>, deposits: Option<Agents>, seed: u64,
        max_steps: Option<u64>, device: Option<Device> }
    }
    fields! { Summary { mean: f64, sd: f64, low: f64, high: f64 } }
    fields! { World { colonies: Agents, deposits: Agents, parameters: Parameters } }
    let _ = |World { colonies: _, deposits: _, parameters: _ }| ();
    variants! { Stop: NoCo2 MaxSteps }
    fields! { Outcome { links: u64, steps: u64, stop: Stop, co2: u64, biomass: u64, dormant: u64 } }
    fields! { Step { co2: u64, biomass: u64, dormant: u64 } }
    fields! {
        Run { outcome: Outcome, history: Vec<Step>, colony_carbon: Vec<u64>, colony_dormant: Vec<bool>,
        deposit_carbon: Vec<u64> }
    }
    variants! {
        Parameter: Colonies Deposits ColonyCarbon DepositCarbon Width Radius RespirationRate GrowthRate
        DecompositionRate InitialCo2 ColonyClusters DepositClusters ColonySpread DepositSpread
    }
}
