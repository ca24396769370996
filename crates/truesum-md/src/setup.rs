//! All that a simulation is, apart from its step and where its atoms are.

use truesum::{Result, refuse};

use crate::limits::{check_not_negative, check_positive};
use crate::system::edges_of;
use crate::{Eam, LennardJones, Settings, System};

/// Bussi's thermostat, the barostat and a ramp act at every step that is a multiple of this.
pub const INTERVAL: u64 = 10;

/// The bulk modulus that the barostat works with, and the volume at which it was last measured.
#[derive(Debug, Clone, Copy)]
pub struct Stiffness {
    pub modulus: f64,
    pub volume: f64,
}

#[derive(Debug, Clone)]
pub struct Setup {
    /// Only its units, types and ids matter, and its box, which is that of step 0.
    pub system: System,
    pub bounds: [[f64; 3]; 2],
    /// It is empty if there is an `eam`.
    pub potential: LennardJones,
    pub eam: Option<Eam>,
    pub settings: Settings,
    /// The first and last step of the settings' ramp, once they are known.
    pub ramp: Option<[u64; 2]>,
    pub stiffness: Option<Stiffness>,
}

impl Setup {
    pub fn new(system: System, potential: LennardJones, eam: Option<Eam>, settings: Settings) -> Setup {
        Setup { bounds: system.bounds, system, potential, eam, settings, ramp: None, stiffness: None }
    }

    pub fn edges(&self) -> [f64; 3] {
        edges_of(self.bounds)
    }

    pub fn volume(&self) -> f64 {
        self.edges().iter().product()
    }

    /// Refuses settings that are out of range, or that do not go together.
    pub fn check(&self) -> Result<()> {
        let Settings { timestep, skin, thermostat, bussi, ramp_to, barostat, .. } = self.settings;
        check_positive("the timestep", timestep)?;
        check_not_negative("the skin", skin.unwrap_or_default())?;
        check_not_negative("the ramp's last temperature", ramp_to.unwrap_or_default())?;
        if let Some((temperature, damping, _)) = self.settings.bath() {
            check_not_negative("the bath's temperature", temperature)?;
            check_positive("the damping time", damping)?;
        } else if ramp_to.is_some() {
            refuse!(Invalid, "a ramp of temperature needs a thermostat");
        } else if barostat.is_some() {
            refuse!(Invalid, "a barostat needs a thermostat, which gives the temperature that it samples");
        }
        if let Some(barostat) = barostat {
            check_not_negative("the size of the pressure", barostat.pressure.abs())?;
            check_positive("the barostat's damping time", barostat.damping)?;
        }
        if thermostat.is_some() && bussi.is_some() {
            refuse!(Invalid, "there can be only one thermostat, Langevin's or Bussi's");
        } else if bussi.is_some() && self.system.particles.len() == 1 {
            refuse!(Invalid, "Bussi's thermostat keeps the momentum, so it needs two atoms or more");
        }
        Ok(())
    }

    /// Whether anything acts at each [`INTERVAL`].
    pub fn is_coupled(&self) -> bool {
        self.settings.bussi.is_some() || self.settings.barostat.is_some() || self.settings.ramp_to.is_some()
    }

    /// The thermostat's temperature times Boltzmann's constant, as it was last set at or before a step.
    pub fn thermal_energy(&self, step: u64) -> f64 {
        let (start, ..) = self.settings.bath().unwrap_or_default();
        let temperature = self.settings.ramp_to.zip(self.ramp).map_or(start, |(end, [first, last])| {
            let part = ((step - step % INTERVAL).clamp(first, last) - first) as f64 / (last - first) as f64;
            start * (1.0 - part) + end * part
        });
        temperature * self.system.units.boltzmann()
    }
}
