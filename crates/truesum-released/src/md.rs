use std::fmt::{Debug, Display};
use std::io::{self, Write};
use std::str::FromStr;

use truesum::{Device, Error, Progress, Result};
use truesum_md::*;

fn _uses() {
    signatures! {
        Checkpoint::is_one => fn(&[u8]) -> bool;
        Checkpoint::step => fn(&Checkpoint) -> u64;
        Checkpoint::to_bytes => fn(&Checkpoint) -> Result<Vec<u8>>;
        Checkpoint::from_bytes => fn(&[u8]) -> Result<Checkpoint>;
        System::parse => fn(&str) -> Result<System>;
        System::write_data => fn(&System, &mut dyn Write) -> io::Result<()>;
        System::write_as => fn(&System, &str, u64, &mut dyn Write) -> io::Result<()>;
        TrajectoryFormat::of_extension => fn(&str) -> Option<TrajectoryFormat>;
        TrajectoryFormat::write => fn(TrajectoryFormat, &System, u64, &mut dyn Write) -> io::Result<()>;
        System::fcc => fn([u32; 3], f64, f64, u64) -> Result<System>;
        System::thermalized => fn(System, f64, u64) -> Result<System>;
        LennardJones::unit => fn(f64) -> LennardJones;
        LennardJones::add => fn(&mut LennardJones, [u32; 2], Interaction) -> Result<()>;
        |forces| LennardJones::pairs(forces).collect() => fn(&LennardJones) -> Vec<([u32; 2], Interaction)>;
        LennardJones::between => fn(&LennardJones, u32, u32) -> Result<Interaction>;
        Rdf::new => fn(usize, f64, Option<[u32; 2]>) -> Result<Rdf>;
        Rdf::sample => fn(&mut Rdf, &Simulation) -> Result<()>;
        Rdf::curve => fn(&Rdf) -> Vec<[f64; 2]>;
        Simulation::new => fn(&System, &LennardJones, &Settings) -> Result<Simulation>;
        Simulation::resume => fn(Checkpoint, &Settings) -> Result<Simulation>;
        Simulation::run => fn(&mut Simulation, u64, &mut dyn Progress) -> Result<()>;
        Simulation::system => fn(&Simulation) -> Result<System>;
        Simulation::forces => fn(&Simulation) -> Result<Vec<[f64; 3]>>;
        Simulation::checkpoint => fn(&Simulation) -> Result<Checkpoint>;
        Simulation::step => fn(&Simulation) -> u64;
        Simulation::atom_count => fn(&Simulation) -> usize;
        Simulation::device => fn(&Simulation) -> &Device;
        Simulation::settings => fn(&Simulation) -> &Settings;
        Simulation::potential => fn(&Simulation) -> &LennardJones;
        Simulation::builds => fn(&Simulation) -> u64;
        MOST_ATOMS => usize;
        MOST_TYPES => usize;
        Species::new => fn(f64) -> Species;
        Particle::new => fn(u64, u32, [f64; 3]) -> Particle;
        System::new => fn([[f64; 3]; 2], Vec<Species>, Vec<Particle>) -> Result<System>;
        System::bounds => fn(&System) -> [[f64; 3]; 2];
        System::edges => fn(&System) -> [f64; 3];
        System::volume => fn(&System) -> f64;
        System::species => fn(&System) -> &[Species];
        System::particles => fn(&System) -> &[Particle];
        System::potential => fn(&System) -> Option<&LennardJones>;
        System::assumptions => fn(&System) -> &[Assumption];
        System::with_potential => fn(System, Option<LennardJones>) -> System;
        Simulation::thermo => fn(&Simulation) -> Result<Thermo>;
        Simulation::msd => fn(&Simulation) -> Result<f64>;
    }
    implements! { Checkpoint: Debug + Clone + Send + Sync }
    implements! { TrajectoryFormat: Debug + Clone + Copy + PartialEq + Eq + Send + Sync }
    implements! { Interaction: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! {
        Mixing: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync + FromStr<Err = Error>
    }
    implements! { LennardJones: Debug + Clone + Default + PartialEq + Send + Sync }
    implements! { Rdf: Debug + Clone + PartialEq + Send + Sync }
    implements! {
        Precision: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync + Display + FromStr<Err =
        Error>
    }
    implements! { Kernel: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + FromStr<Err = Error> }
    implements! { Langevin: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! { Settings: Debug + Clone + PartialEq + Send + Sync + Default }
    implements! { Simulation: Send }
    implements! { Species: Debug + Clone + PartialEq + Send + Sync }
    implements! { Particle: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! { System: Debug + Clone + PartialEq + Send + Sync }
    implements! { Assumption: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + Display }
    implements! { Thermo: Debug + Clone + Copy + PartialEq + Send + Sync }
    fields! { Checkpoint { note: String } }
    variants! { TrajectoryFormat: Xyz Dump }
    fields! { Interaction { epsilon: f64, sigma: f64, cutoff: f64 } }
    let _ = |Interaction { epsilon: _, sigma: _, cutoff: _ }| ();
    variants! { Mixing: LorentzBerthelot Geometric }
    fields! { LennardJones { mixing: Mixing, shift: bool, tail: bool } }
    fields! { Rdf { range: f64, types: Option<[u32; 2]>, counts: Vec<u64>, ideal: f64 } }
    variants! { Precision: Double Mixed }
    variants! { Kernel: FourByN TwoByTwoN AllPairs }
    fields! { Langevin { temperature: f64, damping: f64, seed: u64 } }
    let _ = |Langevin { temperature: _, damping: _, seed: _ }| ();
    fields! {
        Settings { timestep: f64, precision: Precision, thermostat: Option<Langevin>, skin: Option<f64>,
        device: Option<Device>, kernel: Option<Kernel> }
    }
    fields! { Species { mass: f64, name: String } }
    fields! { Particle { id: u64, kind: u32, position: [f64; 3], velocity: [f64; 3], image: [i32; 3] } }
    variants! { Assumption: Cutoff Mixing }
    fields! {
        Thermo { step: u64, time: f64, temp: f64, pe: f64, ke: f64, energy: f64, press: f64,
        pressure_tensor: [f64; 6], virial: f64, tail_energy: f64, tail_pressure: f64 }
    }
}
