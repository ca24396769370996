//! Follows one world, step by step.

use truesum::{Device, Progress, Result};
use truesum_simd::with_default_float_mode;

use crate::links::Links;
use crate::world::{NARROW_CARBON, Stepper, check_carbon, check_device};
use crate::{Outcome, Parameter, Run, Step, Stop, World, cpu, gpu};

impl World {
    /// Runs it until a step releases no CO2, or for `max_steps`. By default that is on the CPU, which skips
    /// dormant colonies. Progress is counted in dormant colonies.
    pub fn run(
        &self,
        max_steps: Option<u64>,
        device: Option<&Device>,
        progress: &mut dyn Progress,
    ) -> Result<Run> {
        let mut history = Vec::new();
        let (outcome, stepper) =
            self.follow(max_steps, device.unwrap_or(&Device::CPU), &mut |step| history.push(step), progress)?;
        let (colony_carbon, colony_dormant, deposit_carbon) = stepper.agents()?;
        Ok(Run { outcome, history, colony_carbon, colony_dormant, deposit_carbon })
    }

    pub(crate) fn follow(
        &self,
        max_steps: Option<u64>,
        device: &Device,
        record: &mut dyn FnMut(Step),
        progress: &mut dyn Progress,
    ) -> Result<(Outcome, Box<dyn Stepper>)> {
        check_device(device)?;
        self.parameters.check()?;
        self.deposits.check_are_deposits()?;
        let carbon = check_carbon(&self.parameters, self.colonies.total.into(), self.deposits.total.into())?;
        let level = device.host().level()?;
        let links = with_default_float_mode(|| {
            Links::find(&self.colonies, &self.deposits, self.parameters[Parameter::Radius] as f32)
        })?;
        let (co2, biomass) = (self.parameters[Parameter::InitialCo2] as u64, self.colonies.total);
        let mut outcome = Outcome {
            links: links.deposits.len() as u64,
            steps: 0,
            stop: Stop::MaxSteps,
            co2,
            biomass,
            dormant: 0,
        };
        let mut stepper: Box<dyn Stepper> = match device.gpu() {
            Some(gpu) => Box::new(gpu::Stepped::new(gpu, self, &links)?),
            None if carbon < NARROW_CARBON => Box::new(cpu::State::<i32>::new(level, self, links)),
            None => Box::new(cpu::State::<i64>::new(level, self, links)),
        };
        let max_steps = max_steps.unwrap_or(u64::MAX);
        while outcome.steps < max_steps && outcome.stop == Stop::MaxSteps {
            stepper.advance(max_steps - outcome.steps, &mut |[released, gained, fallen]| {
                outcome.steps += 1;
                outcome.co2 += released;
                outcome.biomass += gained;
                outcome.dormant += fallen;
                outcome.stop = if released == 0 { Stop::NoCo2 } else { Stop::MaxSteps };
                record(Step { co2: outcome.co2, biomass: outcome.biomass, dormant: outcome.dormant });
            })?;
            progress.report(outcome.dormant, self.colonies.len() as u64)?;
        }
        Ok((outcome, stepper))
    }
}
