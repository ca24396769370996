//! What can be changed between two runs.

use truesum::{Result, refuse};

use crate::limits::check_velocity;
use crate::simulation::LAST_STEP;
use crate::{Barostat, Settings, Simulation};

impl Simulation {
    /// Gives it the `thermostat`, `bussi` and `ramp_to` of some settings, from this step on.
    pub fn set_thermostat(&mut self, &Settings { thermostat, bussi, ramp_to, .. }: &Settings) -> Result<()> {
        let mut checkpoint = self.checkpoint()?;
        checkpoint.setup.settings = Settings { thermostat, bussi, ramp_to, ..checkpoint.setup.settings };
        checkpoint.setup.ramp = None;
        self.restart(checkpoint)
    }

    /// Gives it another barostat, or none, from this step on.
    pub fn set_barostat(&mut self, barostat: Option<Barostat>) -> Result<()> {
        let mut checkpoint = self.checkpoint()?;
        (checkpoint.setup.settings.barostat, checkpoint.setup.stiffness) = (barostat, None);
        self.restart(checkpoint)
    }

    /// Spreads a ramp that has not begun over so many steps, however the runs that take them are cut up.
    pub fn plan_ramp(&mut self, steps: u64) {
        let step = self.step();
        if self.setup.settings.ramp_to.is_some() && (1..=LAST_STEP.saturating_sub(step)).contains(&steps) {
            self.setup.ramp.get_or_insert([step, step + steps]);
        }
    }

    /// Whether it has a ramp that has not yet ended.
    #[doc(hidden)]
    pub fn is_ramping(&self) -> bool {
        self.setup.settings.ramp_to.is_some() && self.setup.ramp.is_none_or(|[_, last]| self.step() < last)
    }

    /// Replaces every atom's velocity, by ascending id.
    pub fn set_velocities(&mut self, velocities: &[[f64; 3]]) -> Result<()> {
        let mut checkpoint = self.checkpoint()?;
        let atoms = &mut checkpoint.atoms;
        if velocities.len() != atoms.len() {
            refuse!(Invalid, "there are {} atoms and {} velocities", atoms.len(), velocities.len());
        }
        for ((atom, particle), velocity) in atoms.iter_mut().zip(&self.setup.system.particles).zip(velocities)
        {
            check_velocity(particle.id, velocity)?;
            atom.velocity = *velocity;
        }
        self.restart(checkpoint)
    }
}
