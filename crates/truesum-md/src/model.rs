//! A simulation's constants, in the units that make its arithmetic exact where order could matter.
//!
//! A place is a whole number of grid units, below 2^49, in an f64. So are the box's edges, and so a separation
//! is exact whichever periodic image gave it. A coarse place drops the last 20 bits and fits an i32. A pair's
//! force, energy and virial are each rounded to a whole number of quanta, and whole numbers add in any order.
//!
//! Checkpoints continue bit for bit, so nothing here that reaches a trajectory may ever change.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use truesum::{Result, refuse};

use crate::arithmetic::{Arithmetic, Double, Mixed, Pair, power_below};
use crate::eam::arithmetic::Embedded;
use crate::eam::splines::Splines;
use crate::field::{Field, Form, range};
use crate::limits::check_positive;
use crate::setup::Setup;
use crate::system::AXES;
use crate::{Interaction, Precision, Settings, Species};

/// Grid units to a coarse unit.
pub const COARSE: f64 = (1 << 20) as f64;

/// One type. Its twin is in `kernels/job.h`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Kind {
    /// It gives energies with velocities, in any units.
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
    pub embedded: Option<Embedded>,
    pub motion: Motion,
    /// Whether Langevin's thermostat is on.
    pub has_bath: bool,
    pub has_barostat: bool,
    /// The least and greatest sigma, in grid units.
    pub sigmas: [f64; 2],
    /// In coarse units: the cutoff, how far new lists reach, and how far an atom may wander before they are stale.
    pub cutoff: f64,
    pub reach: f32,
    pub leash: f64,
}

/// The length of a grid unit, and a box's edges in such units.
pub fn grid_for(edges: [f64; 3], precision: Precision) -> (f64, [f64; 3]) {
    let grid = power_below(edges.into_iter().fold(0.0, f64::max)) / (1u64 << 48) as f64;
    let unit = if precision == Precision::Mixed { COARSE } else { 1.0 };
    (grid, edges.map(|edge| (edge / grid / unit).floor() * unit))
}

/// Refuses a box that is too small or too large for a field, and otherwise gives the least and greatest sigma.
fn sigmas_in(edges: [f64; 3], field: &Field, precision: Precision) -> Result<[f64; 2]> {
    let [shortest, longest] = range(edges.into_iter()).unwrap_or_default();
    // An ideal gas has no length of its own.
    let (sigmas, cutoff) = (field.sigmas.unwrap_or([shortest / 2.0; 2]), field.cutoff);
    let most_sigmas = if precision == Precision::Mixed { 2048.0 } else { 1_048_576.0 };
    if let Some(axis) = (0..3).find(|&axis| edges[axis] < 2.0 * cutoff * (1.0 - 1e-12)) {
        let (name, edge) = (AXES[axis], edges[axis]);
        refuse!(Invalid, "the box's {name} edge, {edge}, is less than twice the cutoff, {cutoff}");
    } else if longest > most_sigmas * sigmas[0] {
        refuse!(
            Invalid,
            "the box is {longest} long, and {precision} precision allows {most_sigmas} times the least sigma, {}",
            sigmas[0]
        );
    }
    (0..3).try_for_each(|axis| check_positive(format_args!("the box's {} edge", AXES[axis]), edges[axis]))?;
    Ok(sigmas)
}

/// What a potential's coefficients are measured in.
struct Measures {
    grid: f64,
    half_box: f64,
    /// The force of a quantum at each precision, and the energy of one.
    double: f64,
    mixed: f64,
    energy: f64,
}

impl Measures {
    /// A cutoff is squared as a separation is, so that half a box is never inside it.
    fn squared_cutoff(&self, cutoff: f64) -> (f64, f32) {
        let fine = (cutoff / self.grid).min(self.half_box);
        let coarse = (fine / COARSE) as f32;
        (fine * fine, coarse * coarse)
    }

    fn lennard_jones(&self, pair: &Interaction, is_shifted: bool) -> Pair {
        if pair.epsilon == 0.0 {
            return Pair::zeroed();
        }
        let (cutoff, sigma) = (self.squared_cutoff(pair.cutoff), pair.sigma / self.grid);
        let (strength, coarse_sigma) =
            (48.0 * pair.epsilon / (pair.sigma * pair.sigma) * self.grid, sigma / COARSE);
        let rest =
            [coarse_sigma * coarse_sigma, strength * COARSE / self.mixed, coarse_sigma].map(|x| x as f32);
        let shift = if is_shifted { pair.energy_at_cutoff() } else { 0.0 };
        Pair {
            double: [cutoff.0, sigma * sigma, strength / self.double, sigma],
            mixed: [cutoff.1, rest[0], rest[1], rest[2]],
            energy: [4.0 * pair.epsilon, shift].map(|energy| energy / self.energy),
        }
    }

    fn embedded(&self, splines: &Arc<Splines>) -> (Vec<Pair>, Embedded) {
        let (&Splines { step, cutoff, knots, .. }, squared) =
            (&**splines, self.squared_cutoff(splines.cutoff));
        let pair = |&[got, given, term]: &[usize; 3]| Pair {
            double: [squared.0, got as f64, given as f64, term as f64],
            mixed: [squared.1, got as f32, given as f32, term as f32],
            energy: [0.0; 2],
        };
        let scales = |unit: f64, quantum: f64, limit: f32| {
            [
                unit / step,
                (knots - 1) as f64,
                -unit / (step * step * quantum),
                f64::from(limit) * unit / cutoff,
            ]
        };
        let scales = Pair {
            double: scales(self.grid, self.double, Double::PAIR_LIMIT),
            mixed: scales(self.grid * COARSE, self.mixed, Mixed::PAIR_LIMIT).map(|x| x as f32),
            energy: [0.0; 2],
        };
        let embedded = Embedded { splines: splines.clone(), scales, per_energy: 1.0 / self.energy };
        (splines.firsts.iter().map(pair).collect(), embedded)
    }
}

impl Model {
    /// The constants that hold from a step on. The grid has the setup's precision, and the arithmetic has the field's.
    pub fn new(setup: &Setup, field: &Field, step: u64) -> Result<Model> {
        let (Settings { timestep, thermostat, skin, .. }, precision) =
            (setup.settings.clone(), field.precision);
        let sigmas = sigmas_in(setup.edges(), field, setup.settings.precision)?;
        let (grid, edges) = grid_for(setup.edges(), setup.settings.precision);
        let half_box = edges.into_iter().fold(f64::INFINITY, f64::min) / 2.0;
        let [double, mixed] = [Double::QUANTA, Mixed::QUANTA].map(|quanta| power_below(field.force) / quanta);
        let force_quantum = if precision == Precision::Mixed { mixed } else { double };
        let energy_quantum = double * 2.0 * power_below(sigmas[1]);

        let measures = Measures { grid, half_box, double, mixed, energy: energy_quantum };
        let (pairs, embedded) = match &field.form {
            Form::LennardJones(table) => {
                (table.iter().map(|pair| measures.lennard_jones(pair, setup.potential.shift)).collect(), None)
            }
            Form::Eam(splines) => {
                let (pairs, embedded) = measures.embedded(splines);
                (pairs, Some(embedded))
            }
        };

        let friction = thermostat.map_or(1.0, |bath| truesum_math::exp(-timestep / bath.damping));
        let heat = (1.0 - friction * friction) * setup.thermal_energy(step);
        let kind = |species: &Species| {
            let mass = species.mass * setup.system.units.inertia();
            Kind { mass, kick: timestep / 2.0 / mass * force_quantum, noise: (heat / mass).sqrt() }
        };

        // Lists stay shorter than the box, so they need only the nearest images.
        let skin = (skin.unwrap_or(0.3 * sigmas[0]).min(field.cutoff) / grid).min(0.9 * half_box);
        Ok(Model {
            precision,
            grid,
            edges,
            force_quantum,
            energy_quantum,
            lever: double * grid / energy_quantum,
            kinds: setup.system.species.iter().map(kind).collect(),
            pairs,
            embedded,
            motion: Motion {
                half_drift: timestep / 2.0 / grid,
                friction,
                longest: (sigmas[0] / grid).min(half_box) / 2.0,
                seed: setup.settings.bath().map_or(0, |(.., seed)| seed),
            },
            has_bath: thermostat.is_some(),
            has_barostat: setup.settings.barostat.is_some(),
            sigmas: sigmas.map(|sigma| sigma / grid),
            cutoff: field.cutoff / grid / COARSE,
            // A pair within the cutoff was within the cutoff and two leashes. The lists measure that with
            // coarse places and edges, each under a unit off along each axis, which makes at most 4 sqrt(3)
            // units, and in f32, which makes a few parts in 2^24.
            reach: ((field.cutoff / grid + skin) / COARSE * (1.0 + 1e-5) + 8.0) as f32,
            leash: skin / COARSE / 2.0,
        })
    }

    pub fn pair(&self, a: usize, b: usize) -> &Pair {
        &self.pairs[a * self.kinds.len() + b]
    }

    pub fn coarse_edges(&self) -> [i32; 3] {
        self.edges.map(Mixed::place)
    }
}
