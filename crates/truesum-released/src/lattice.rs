use std::fmt::{Debug, Display};
use std::str::FromStr;

use truesum::{Array, Device, Error, Progress, Result};
use truesum_lattice::*;

fn _uses<'a>() {
    signatures! {
        Model::sample => fn(&Model, f64, &Chains, &mut dyn Progress) -> Result<Sampled>;
        Model::solve => fn(&Model, &Chains, &mut dyn Progress) -> Result<Solved>;
        Energy::NAMES => [&str; 8];
        Energy::values => fn(&Energy) -> [f64; 8];
        Model::energy => fn(&Model, &'a [f32], Option<&Device>) -> Result<Vec<Energy>>;
        Model::gradient => fn(&Model, &'a [f32], Option<&Device>) -> Result<Array>;
        Model::new => fn([usize; 2], Terms) -> Result<Model>;
        Model::classic => fn() -> Model;
        Model::with_field => fn(Model, &'a [f32]) -> Result<Model>;
        Model::with_pins => fn(Model, &'a [f32]) -> Result<Model>;
        Model::shape => fn(&Model) -> [usize; 2];
        Model::terms => fn(&Model) -> &Terms;
        Model::random_boards => fn(&Model, usize, u64) -> Result<Array>;
        Model::relax => fn(&Model, &'a [f32], &Relax, &mut dyn Progress) -> Result<Relaxed>;
    }
    implements! { Chains: Debug + Clone + Send + Sync + Default }
    implements! { Sampled: Debug + Send + Sync }
    implements! { Solved: Debug + Send + Sync }
    implements! { Energy: Debug + Clone + Copy + Default + PartialEq + Send + Sync }
    implements! {
        Mirror: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { Terms: Debug + Clone + PartialEq + Send + Sync + Default }
    implements! { Model: Debug + Clone + Send + Sync }
    implements! {
        Method: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync + FromStr<Err = Error>
    }
    implements! { Relax: Debug + Clone + Send + Sync + Default }
    implements! { Relaxed: Debug + Send + Sync }
    implements! { Record: Debug + Clone + Copy + PartialEq + Send + Sync }
    fields! { Chains { count: u32, sweeps: u32, seed: u64, records: u32, device: Option<Device> } }
    fields! { Sampled { boards: Array, history: Vec<Record> } }
    fields! { Solved { boards: Array, valid: Vec<bool>, unmet: Option<String>, history: Vec<Record> } }
    fields! {
        Energy { sum: f64, symmetry: f64, count: f64, center: f64, binarize: f64, coupling: f64, field: f64,
        total: f64 }
    }
    variants! { Mirror: LeftRight TopBottom Transpose }
    fields! {
        Terms { mirrors: Vec<Mirror>, symmetry_weight: f64, count_target: f64, count_weight: f64,
        center_target: f64, center_weight: f64, binarize_weight: f64, coupling: f64, periodic: bool }
    }
    variants! { Method: Descent Adam }
    fields! {
        Relax { steps: u32, method: Method, step_size: Option<f64>, temperature: f64, seed: u64, records: u32,
        device: Option<Device> }
    }
    fields! { Relaxed { boards: Array, energy: Vec<Energy>, history: Vec<Record> } }
    fields! { Record { step: u32, energy: Energy } }
}
