//! A simulation's constants, in the units that make its arithmetic exact where order could matter.
//!
//! A place is a whole number of grid units, below 2^49, in an f64. So are the box's edges, and so a separation
//! is exact whichever periodic image gave it. A coarse place drops the last 20 bits and fits an i32. A pair's
//! force, energy and virial are each rounded to a whole number of quanta, and whole numbers add in any order.
//!
//! Checkpoints continue bit for bit, so nothing here that reaches a trajectory may ever change.

use bytemuck::{Pod, Zeroable};
use truesum::{Result, refuse};

use crate::arithmetic::{Arithmetic, Double, Mixed, Pair};
use crate::limits::{check_not_negative, check_positive};
use crate::system::AXES;
use crate::{Interaction, LennardJones, Precision, Settings, System};

/// Grid units to a coarse unit.
pub const COARSE: f64 = (1 << 20) as f64;

/// One type. Its twin is in `kernels/job.h`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Kind {
    pub mass: f64,
    /// The velocity that a quantum of force gives in half a step.
    pub kick: f64,
    /// The deviation of the velocity that the bath adds in a step.
    pub noise: f64,
}

/// What moves an atom. Its twin is in `kernels/job.h`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Motion {
    /// Grid units that a unit of velocity covers in half a step.
    pub half_drift: f64,
    /// What is left of a velocity after a step's friction.
    pub friction: f64,
    /// The longest step along an axis, in grid units.
    pub longest: f64,
    pub seed: u64,
}

#[derive(Debug, Clone)]
pub struct Model {
    pub precision: Precision,
    /// The length of a grid unit.
    pub grid: f64,
    pub edges: [f64; 3],
    /// The force of a quantum at this precision, and the energy of one.
    pub force_quantum: f64,
    pub energy_quantum: f64,
    /// Quanta of energy to a quantum of double precision's force times a grid unit.
    pub lever: f64,
    pub kinds: Vec<Kind>,
    pub pairs: Vec<Pair>,
    pub motion: Motion,
    pub has_bath: bool,
    /// The least and greatest sigma, in grid units.
    pub sigmas: [f64; 2],
    /// In coarse units: how far the lists reach, and how far an atom may wander before they are stale.
    pub reach: f32,
    pub leash: f32,
}

/// The greatest power of two that is not above a positive, normal number.
fn power_below(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 52 << 52)
}

fn range(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values.map(|value| [value; 2]).reduce(|[least, most], [value, _]| [least.min(value), most.max(value)])
}

/// The ranges of what the pairs that interact have.
struct Extremes {
    sigmas: [f64; 2],
    cutoff: f64,
    /// The greatest `epsilon / sigma`.
    force: f64,
}

impl Extremes {
    fn of(table: &[Interaction], system: &System, precision: Precision) -> Result<Extremes> {
        let over =
            |value: fn(&Interaction) -> f64| range(table.iter().filter(|pair| pair.epsilon > 0.0).map(value));
        let [shortest, longest] = range(system.edges().into_iter()).unwrap_or_default();
        // An ideal gas has no length of its own.
        let sigmas = over(|pair| pair.sigma).unwrap_or([shortest / 2.0; 2]);
        let [_, cutoff] = over(|pair| pair.cutoff).unwrap_or_default();
        let [weakest, force] = over(|pair| pair.epsilon / pair.sigma).unwrap_or([1.0; 2]);
        let most_sigmas = if precision == Precision::Mixed { 2048.0 } else { 1_048_576.0 };
        if let Some(axis) = (0..3).find(|&axis| system.edges()[axis] < 2.0 * cutoff * (1.0 - 1e-12)) {
            let (name, edge) = (AXES[axis], system.edges()[axis]);
            refuse!(Invalid, "the box's {name} edge, {edge}, is less than twice the cutoff, {cutoff}");
        } else if longest > most_sigmas * sigmas[0] {
            refuse!(
                Invalid,
                "the box is {longest} long, and {precision} precision allows {most_sigmas} times the least sigma, {}",
                sigmas[0]
            );
        } else if weakest < 1e-12 * force {
            refuse!(Invalid, "one pair's epsilon / sigma is less than 1e-12 of another's; make it 0");
        }
        Ok(Extremes { sigmas, cutoff, force })
    }
}

impl Model {
    pub fn new(system: &System, potential: &LennardJones, settings: &Settings) -> Result<Model> {
        let Settings { timestep, precision, thermostat, skin, .. } = *settings;
        check_positive("the timestep", timestep)?;
        check_not_negative("the skin", skin.unwrap_or_default())?;
        let table = potential.table(system.species.len())?;
        let Extremes { sigmas, cutoff, force } = Extremes::of(&table, system, precision)?;

        let grid = power_below(system.edges().into_iter().fold(0.0, f64::max)) / (1u64 << 48) as f64;
        let unit = if precision == Precision::Mixed { COARSE } else { 1.0 };
        let edges = system.edges().map(|edge| (edge / grid / unit).floor() * unit);
        let half_box = edges.into_iter().fold(f64::INFINITY, f64::min) / 2.0;
        let [double, mixed] = [Double::QUANTA, Mixed::QUANTA].map(|quanta| power_below(force) / quanta);
        let force_quantum = if precision == Precision::Mixed { mixed } else { double };
        let energy_quantum = double * 2.0 * power_below(sigmas[1]);

        let pair = |pair: &Interaction| {
            if pair.epsilon == 0.0 {
                return Pair::zeroed();
            }
            let (cutoff, sigma) = ((pair.cutoff / grid).min(half_box), pair.sigma / grid);
            let strength = 48.0 * pair.epsilon / (pair.sigma * pair.sigma) * grid;
            // The cutoff is squared as a separation is, so that half a box is never inside it.
            let (coarse_cutoff, coarse_sigma) = ((cutoff / COARSE) as f32, sigma / COARSE);
            let rest =
                [coarse_sigma * coarse_sigma, strength * COARSE / mixed, coarse_sigma].map(|x| x as f32);
            let shift = if potential.shift { pair.energy_at_cutoff() } else { 0.0 };
            Pair {
                double: [cutoff * cutoff, sigma * sigma, strength / double, sigma],
                mixed: [coarse_cutoff * coarse_cutoff, rest[0], rest[1], rest[2]],
                energy: [4.0 * pair.epsilon, shift].map(|energy| energy / energy_quantum),
            }
        };

        let (mut friction, mut heat) = (1.0, 0.0);
        if let Some(bath) = thermostat {
            check_not_negative("the bath's temperature", bath.temperature)?;
            check_positive("the damping time", bath.damping)?;
            friction = truesum_math::exp(-timestep / bath.damping);
            heat = (1.0 - friction * friction) * bath.temperature;
        }
        let kind = |mass: f64| Kind {
            mass,
            kick: timestep / 2.0 / mass * force_quantum,
            noise: (heat / mass).sqrt(),
        };

        // Lists stay shorter than the box, so they need only the nearest images.
        let skin = (skin.unwrap_or(0.3 * sigmas[0]).min(cutoff) / grid).min(0.9 * half_box);
        Ok(Model {
            precision,
            grid,
            edges,
            force_quantum,
            energy_quantum,
            lever: double * grid / energy_quantum,
            kinds: system.species.iter().map(|species| kind(species.mass)).collect(),
            pairs: table.iter().map(pair).collect(),
            motion: Motion {
                half_drift: timestep / 2.0 / grid,
                friction,
                longest: (sigmas[0] / grid).min(half_box) / 2.0,
                seed: thermostat.map_or(0, |bath| bath.seed),
            },
            has_bath: thermostat.is_some(),
            sigmas: sigmas.map(|sigma| sigma / grid),
            // A pair within the cutoff was within the cutoff and two leashes. The lists measure that with
            // coarse places and edges, each under a unit off along each axis, which makes at most 4 sqrt(3)
            // units, and in f32, which makes a few parts in 2^24.
            reach: ((cutoff / grid + skin) / COARSE * (1.0 + 1e-5) + 8.0) as f32,
            leash: (skin / COARSE / 2.0) as f32,
        })
    }

    pub fn pair(&self, a: usize, b: usize) -> &Pair {
        &self.pairs[a * self.kinds.len() + b]
    }

    pub fn coarse_edges(&self) -> [i32; 3] {
        self.edges.map(Mixed::place)
    }
}
