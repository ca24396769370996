//! Worlds followed step by step.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use truesum::Progress;
use truesum_io::{PLOT_EXTENSIONS, WholeFile, write_plot};
use truesum_soil::{Outcome, Parameter, Step};

use super::pictures;
use super::report::check_table;
use super::setup::Setup;
use crate::options::count_within;
use crate::paths::{check_distinct, check_output};
use crate::present::{self, Bar};

#[derive(clap::Args)]
pub struct Follow {
    /// The world's number, as in a sweep's rows; or its replicate, if the sweep was paired
    #[arg(long, value_name = "K", default_value_t = 0)]
    world: u64,

    /// Follow this many worlds, from that one on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count_within(1..=100_000))]
    replicates: u32,

    /// Write the CO2, biomass and dormant colonies after each step
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,

    /// Plot CO2 and biomass over time, with a band if there are several worlds
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,

    /// Draw the first world as it ends
    #[arg(long, value_name = "OUT.svg|png")]
    map: Option<PathBuf>,

    #[command(flatten)]
    setup: Setup,
}

impl Follow {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let (ensemble, inputs) = self.setup.ensemble()?;
        [ensemble.rounding_warnings(None), ensemble.warnings([ensemble.parameters])]
            .concat()
            .iter()
            .for_each(present::warn);
        self.output.iter().try_for_each(|path| check_table(path, &inputs))?;
        self.plot
            .iter()
            .chain(&self.map)
            .try_for_each(|path| check_output(path, PLOT_EXTENSIONS, &inputs))?;
        self.plot.iter().zip(&self.map).try_for_each(|(plot, map)| check_distinct(plot, map))?;
        let mut steps_file = self.output.as_deref().map(WholeFile::create).transpose()?;
        steps_file.iter_mut().try_for_each(|file| writeln!(file, "world,step,co2,biomass,dormant"))?;
        let mut bar = Bar::new(if self.replicates == 1 { "colonies dormant" } else { "worlds" });
        let (mut records, mut histories, mut silent) = (Vec::new(), Vec::new(), ());
        for (done, number) in (1..).zip((self.world..=u64::MAX).take(self.replicates as usize)) {
            let world = ensemble.world(number)?;
            let run = world.run(
                ensemble.max_steps,
                ensemble.device.as_ref(),
                if self.replicates == 1 { &mut bar } else { &mut silent as &mut dyn Progress },
            )?;
            if let Some(path) = self.map.as_ref().filter(|_| done == 1) {
                write_plot(path, &pictures::map(&world, &run))?;
            }
            let mut start = Step::default();
            (start.co2, start.biomass) =
                (world.parameters[Parameter::InitialCo2] as u64, world.colonies.carbon().iter().sum());
            let history = [&[start], &run.history[..]].concat();
            if let Some(file) = &mut steps_file {
                history.iter().enumerate().try_for_each(|(step, Step { co2, biomass, dormant, .. })| {
                    writeln!(file, "{number},{step},{co2},{biomass},{dormant}")
                })?;
            }
            histories.extend(self.plot.is_some().then_some(history));
            let Outcome { links, steps, stop, co2, biomass, dormant, .. } = run.outcome;
            records.push(json!({"world": number, "links": links, "steps": steps, "stop": stop.to_string(), "co2": co2, "biomass": biomass, "dormant": dormant}));
            bar.report(done, self.replicates.into())?;
        }
        drop(bar);
        steps_file.map(WholeFile::finish).transpose()?;
        if let Some(path) = &self.plot {
            write_plot(path, &pictures::over_time(&histories)?)?;
        }
        Ok(present::records(out, records, self.setup.common.json)?)
    }
}
