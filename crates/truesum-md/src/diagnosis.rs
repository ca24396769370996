//! The likely cause of a fault: overlapping atoms, wrong units, too much pressure or the timestep.

use crate::atom::Atom;
use crate::fault::{Fault, distance, least_pair};
use crate::field::{Field, Form};
use crate::model::Model;
use crate::setup::Setup;
use crate::{Precision, Units};

/// A bad start has shown itself by this step.
const SOON: u64 = 500;
/// Atoms in a cube of the least sigma. A solid has about one.
const CROWDED: f64 = 2.5;
/// In sigma. A Lennard-Jones pair then has 43 epsilon, and metals have softer cores.
const LENNARD_JONES_CORE: f64 = 0.8;
const METAL_CORE: f64 = 0.6;
/// In the greatest epsilon. Everything has boiled long before.
const HOT: f64 = 30.0;

pub struct Scene<'a> {
    pub setup: &'a Setup,
    pub field: &'a Field,
    /// The atoms at step 0.
    pub origin: &'a [Atom],
    pub fault: Fault,
    /// Whether the atoms have yet to move.
    pub is_at_start: bool,
}

impl Scene<'_> {
    fn crowding(&self, sigma: f64) -> Option<String> {
        let Setup { system, .. } = self.setup;
        let spacing = (system.volume() / self.origin.len() as f64).cbrt();
        let hint = if system.units == Units::Lj {
            "the box and sigma must share theirs"
        } else {
            "they must be in Å"
        };
        ((sigma / spacing).powi(3) > CROWDED).then(|| {
            format!("the atoms are only {spacing:.3e} apart on average, so their lengths are probably in the wrong units; {hint}")
        })
    }

    fn overlap(&self) -> Option<String> {
        if self.is_at_start && self.fault.is_overlap() {
            let sigma = if self.setup.eam.is_some() { "" } else { " and sigma" };
            return Some(format!("check the positions{sigma}"));
        } else if self.fault.step > SOON {
            return None;
        }
        let model =
            Model::new(&Setup { bounds: self.setup.system.bounds, ..self.setup.clone() }, self.field, 0)
                .ok()?;
        let rank = |a: &Atom, b: &Atom| {
            let core = match self.field.form {
                Form::LennardJones(_) => LENNARD_JONES_CORE * model.pair_of(a, b).double[3],
                Form::Eam(_) => METAL_CORE * model.sigmas[0],
            };
            Some(distance(a, b, &model) / (core * model.grid)).filter(|&part| part < 1.0)
        };
        let pair = least_pair(self.origin, &model, model.sigmas[1], rank)?;
        let ([a, b], apart) = (
            pair.map(|at| self.setup.system.particles[at].id),
            distance(&self.origin[pair[0]], &self.origin[pair[1]], &model),
        );
        // A minimiser needs forces that are in range too.
        let other_way = if self.is_at_start { "" } else { ", or minimize the energy first" };
        Some(format!(
            "atoms {a} and {b} overlapped at the start, {apart:.3e} apart; move them apart{other_way}"
        ))
    }

    fn heat(&self) -> Option<String> {
        let (system, units) = (&self.setup.system, self.setup.system.units);
        let twice_kinetic = |atom: &Atom| {
            system.species[atom.tag.kind()].mass * atom.velocity.iter().map(|v| v * v).sum::<f64>()
        };
        let hot = |atom: &&Atom| twice_kinetic(atom) * units.inertia() / 3.0 > HOT * self.field.depth;
        if self.setup.thermal_energy(self.fault.step) > HOT * self.field.depth {
            let hint = if units == Units::Lj { "; kelvins need real or metal units" } else { "" };
            Some(format!(
                "the thermostat is far too hot for this potential, so it may be in the wrong units{hint}"
            ))
        } else if 2 * self.origin.iter().filter(hot).count() > self.origin.len() {
            Some(format!(
                "the atoms started far too hot for this potential, so their velocities may not be in {units} units"
            ))
        } else {
            None
        }
    }

    fn timestep(&self, sigma: f64) -> Option<String> {
        let (system, timestep) = (&self.setup.system, self.setup.settings.timestep);
        let mass = system.species.iter().map(|species| species.mass).fold(f64::INFINITY, f64::min);
        let usual = 0.005 * sigma * (mass * system.units.inertia() / self.field.depth).sqrt();
        let (units, time) = (system.units, system.units.symbols().time);
        match timestep / usual {
            100.0.. if units != Units::Lj => Some(format!(
                "the timestep, {timestep}, is probably in the wrong units: {units} units count time in {time}, and about {usual:.0e} would do"
            )),
            3.0.. => Some(format!("shorten the timestep, from {timestep} to about {usual:.0e}")),
            _ => None,
        }
    }

    fn pressure(&self) -> Option<String> {
        let (barostat, part) =
            (self.setup.settings.barostat?, self.setup.volume() / self.setup.system.volume());
        let units = self.setup.system.units;
        (part < 0.8 && barostat.pressure > 0.0).then(|| {
            format!("the barostat has squeezed the box to {part:.2} of its volume; check that the pressure is in {units} units")
        })
    }

    /// What to do about it.
    pub fn advice(&self) -> String {
        let cause = self.field.sigmas.and_then(|[sigma, _]| {
            let of_start = self.crowding(sigma).or_else(|| self.overlap());
            let of_run = || self.timestep(sigma).or_else(|| self.heat()).or_else(|| self.pressure());
            if self.is_at_start { of_start } else { of_start.or_else(of_run) }
        });
        let usual = if self.is_at_start { "check the positions and the box" } else { "shorten the timestep" };
        let has_room = self.fault.is_of_force() && self.field.precision == Precision::Mixed;
        cause.unwrap_or(usual.into()) + if has_room { ", or try double precision's wider range" } else { "" }
    }
}
