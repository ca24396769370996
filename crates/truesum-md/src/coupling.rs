//! What ties a run to its surroundings at each [`INTERVAL`]: Bussi's thermostat, the barostat and a ramp.
//!
//! The host decides each change from exact sums and counted random numbers, so it is the same on every device.

use truesum::{Error, Op, Reduction, Result};
use truesum_math::random::{normals, uniform};
use truesum_math::{exp, log_scaled};

use crate::adjust::Steering;
use crate::atom::{Stream, random_words, three_normals};
use crate::setup::{INTERVAL, Stiffness};
use crate::{Barostat, Bussi, Simulation};

/// Atoms with less than this part of the thermostat's kinetic energy are at rest. Rescaling would only amplify rounding.
const AT_REST: f64 = 1e-6;
/// The strain that measures the bulk modulus.
const PROBE: f64 = 0.005;
/// The modulus is measured again once the volume has changed by this factor, and replaced if it has changed by the next. So in
/// equilibrium it stays the same, as the barostat's proof needs.
const REMEASURED: f64 = 1.05;
const REPLACED: f64 = 1.5;
/// The most that the pressure strains an edge at once, beyond undoing the noise, and the most with the noise.
const MOST_DRIVEN: f64 = 0.01;
const MOST_STRAIN: f64 = 0.5;

fn differ(a: f64, b: f64, factor: f64) -> bool {
    a > factor * b || b > factor * a
}

fn mean([x, y, z]: [f64; 3]) -> f64 {
    (x + y + z) / 3.0
}

/// The sum of the squares of two or more normal numbers, by Marsaglia and Tsang's method for the gamma distribution.
fn chi_squared(freedoms: f64, seed: u64, step: u64) -> f64 {
    let shape = freedoms / 2.0 - 1.0 / 3.0;
    let attempt = |index| {
        let words = random_words(seed, Stream::Rescaling, index, step);
        let (normal, chance) =
            (f64::from(normals(words[0], words[1])[0]), 1.0 - f64::from(uniform(words[2])));
        let root = 1.0 + normal / (9.0 * shape).sqrt();
        let cube = root * root * root;
        let is_taken = cube > 1e-300
            && log_scaled(chance, 0) < normal * normal / 2.0 + shape * (1.0 - cube + log_scaled(cube, 0));
        is_taken.then_some(2.0 * shape * cube)
    };
    (1..u32::MAX).find_map(attempt).expect("19 attempts in 20 succeed")
}

impl Simulation {
    /// Acts on the step that is about to be taken.
    pub(crate) fn couple(&mut self) -> Result<()> {
        self.setup.settings.bussi.map(|bussi| self.rescale_velocities(bussi)).transpose()?;
        let factors = self.setup.settings.barostat.map(|barostat| self.strain(barostat)).transpose()?;
        if factors.is_some() || self.model.has_bath { self.stretch(factors) } else { Ok(()) }
    }

    /// The part of a departure that a damping time leaves after an interval.
    fn memory(&self, damping: f64) -> f64 {
        exp(-(INTERVAL as f64) * self.setup.settings.timestep / damping)
    }

    /// Draws the kinetic energy about the centre of mass as Bussi, Donadio and Parrinello (2007) do in their appendix, which is
    /// exact for any interval.
    fn rescale_velocities(&mut self, bussi: Bussi) -> Result<()> {
        let (atoms, thermal) = (self.atom_count(), self.setup.thermal_energy(self.step()));
        let motion = self.engine()?.motion()?;
        let [momenta, velocities] = [0, 1].map(|row| motion.view().slice(0, row..row + 1));
        let (momenta, device) = (momenta?, self.device().clone());
        let whole: f64 = Reduction::new(Op::Dot)
            .with(velocities?)
            .axes(&[0, 1, 2])
            .device(device.clone())
            .run(momenta.clone())?
            .item()?;
        let momentum = Reduction::new(Op::Sum).axes(&[-1]).device(device).run(momenta)?.to_vec::<f64>()?;
        let mass: f64 =
            self.model.kinds.iter().zip(&self.census).map(|(kind, count)| kind.mass * count).sum();
        let drift = [0, 1, 2].map(|axis| momentum[axis] / mass);
        let twice_kinetic = whole - (0..3).map(|axis| momentum[axis] * drift[axis]).sum::<f64>();

        let (freedoms, seed) = ((3 * atoms - 3) as f64, self.model.motion.seed);
        if twice_kinetic <= AT_REST * freedoms * thermal {
            let temperature = thermal / self.setup.system.units.boltzmann();
            let drawn = self.setup.system.clone().thermalized(temperature, seed ^ self.step())?.particles;
            let moving =
                drawn.iter().map(|particle| [0, 1, 2].map(|axis| particle.velocity[axis] + drift[axis]));
            return self.set_velocities(&Vec::from_iter(moving));
        }
        let (memory, normal) =
            (self.memory(bussi.damping), three_normals(seed, Stream::Rescaling, 0, self.step())[0]);
        let share = (1.0 - memory) * thermal / twice_kinetic;
        let along = memory.sqrt() + f64::from(normal) * share.sqrt();
        let keep = (along * along + share * chi_squared(freedoms - 1.0, seed, self.step())).sqrt();
        self.engine_mut()?.steer(&Steering {
            keep,
            push: 0.0,
            offsets: drift.map(|speed| (1.0 - keep) * speed),
        })
    }

    /// The pressure of the forces along each axis, as an energy over a volume.
    fn configurational_pressure(&self) -> Result<[f64; 3]> {
        let (volume, quantum) = (self.setup.volume(), self.model.force_quantum * self.model.grid);
        let [_, tail] = self.tail()?;
        Ok(self.engine()?.virial()?.map(|virial| virial * quantum / volume + tail))
    }

    /// The bulk modulus, for the barostat's pace alone. It is that of a stretch that is too quick for the atoms to follow, which
    /// is the stiffest that the barostat meets.
    fn modulus(&mut self, pressure: f64, of_gas: f64) -> Result<f64> {
        let (volume, bounds, known) = (self.setup.volume(), self.setup.bounds, self.setup.stiffness);
        if let Some(known) = known.filter(|known| !differ(known.volume, volume, REMEASURED)) {
            return Ok(known.modulus);
        }
        self.stretch(Some([1.0 + PROBE; 3]))?;
        self.start()?;
        let measured =
            ((pressure - mean(self.configurational_pressure()?)) / (3.0 * PROBE)).max(0.0) + of_gas;
        self.setup.bounds = bounds;
        self.stretch(None)?;
        self.start()?;
        let modulus = known
            .map(|known| known.modulus)
            .filter(|&old| !differ(old, measured, REPLACED))
            .unwrap_or(measured);
        self.setup.stiffness = Some(Stiffness { modulus, volume });
        Ok(modulus)
    }

    /// The factor of each edge, from Bernetti and Bussi's (2020) equation for the strain. The velocities are not scaled, so the
    /// pressure's kinetic part is its mean.
    fn strain(&mut self, barostat: Barostat) -> Result<[f64; 3]> {
        let (thermal, volume) = (self.setup.thermal_energy(self.step()), self.setup.volume());
        let moving = self.atom_count() - usize::from(self.setup.settings.bussi.is_some());
        let (kinetic, wanted) =
            (moving as f64 * thermal / volume, barostat.pressure / self.setup.system.units.pressure());
        let pressures = self.configurational_pressure()?;
        let modulus = self.modulus(mean(pressures), wanted.abs().max(kinetic / 2.0))?.max(f64::MIN_POSITIVE);

        let pace = 1.0 - self.memory(barostat.damping);
        let draws = three_normals(self.model.motion.seed, Stream::Barostat, 0, self.step()).map(f64::from);
        let spread = (2.0 * pace * thermal / (3.0 * modulus * volume)).sqrt();
        let most = MOST_DRIVEN + 2.0 * spread;
        // A spring of this modulus keeps its variance under a step of any pace if its noise has this factor.
        let common = mean(draws) * (1.0 - pace / 2.0).sqrt();
        Ok([0, 1, 2].map(|axis| {
            let (pressure, draw) = match barostat.is_anisotropic {
                true => (pressures[axis], common + (draws[axis] - mean(draws))),
                false => (mean(pressures), common),
            };
            let driven = (pace * (pressure + kinetic - wanted) / (3.0 * modulus)).clamp(-most, most);
            let strain = (driven + spread * draw).clamp(-MOST_STRAIN, MOST_STRAIN);
            if strain > 0.0 { 1.0 / exp(-strain) } else { exp(strain) }
        }))
    }

    /// Multiplies the edges by any factors, and gives the engine the box and the temperature as they then are.
    fn stretch(&mut self, factors: Option<[f64; 3]>) -> Result<()> {
        if let Some(factors) = factors {
            let (lower, edges) = (self.setup.bounds[0], self.setup.edges());
            self.setup.bounds[1] = [0, 1, 2].map(|axis| lower[axis] + edges[axis] * factors[axis]);
        }
        let model = self.model_now().map_err(|error| {
            let advice = match self.setup.volume() < self.setup.system.volume()
                || factors.is_none_or(|all| all.iter().any(|&x| x < 1.0))
            {
                true => "use more atoms, or less pressure",
                false => "a gas needs a positive pressure to hold it",
            };
            Error::Unstable(format!("step {}: under the barostat, {error}; {advice}", self.step()))
        })?;
        self.engine_mut()?.remodel(&model)?;
        self.model = model;
        Ok(())
    }
}

#[test]
fn chi_squared_has_its_mean_and_variance() {
    for freedoms in [2.0, 5.0, 3000.0] {
        let draws = Vec::from_iter((0..40_000).map(|step| chi_squared(freedoms, 1, step)));
        // Both bounds are about four standard errors.
        assert!((truesum::mean(&draws) - freedoms).abs() < 0.02 * (2.0 * freedoms).sqrt());
        assert!((truesum::var(&draws) / (2.0 * freedoms) - 1.0).abs() < 0.06);
    }
}
