//! Sobol indices, as a table and a plot.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value};
use truesum_io::{PLOT_EXTENSIONS, Panel, Series, write_plot, write_whole};
use truesum_soil::{Index, Indices, Outcome, Parameter, Sensitivity, Span};

use super::report::check_table;
use super::setup::Setup;
use super::variation;
use crate::options::count;
use crate::paths::check_output;
use crate::present::{self, Bar};

#[derive(clap::Args)]
pub struct Apportion {
    /// A parameter and what it is drawn from: a range such as 10:50, or values such as 0,5
    #[arg(long, value_name = "NAME=VALUES", value_parser = variation, required = true)]
    vary: Vec<(Parameter, Span)>,

    /// Each takes three worlds, and one more for each parameter
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = count::<u64>)]
    samples: u64,

    /// Write the indices to this file, and print them only with --json
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,

    /// Plot the indices of CO2 and biomass, with 95% intervals
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    setup: Setup,
}

fn record(measure: &str, indices: &Indices) -> Value {
    let names = [("measure", measure), ("parameter", indices.name())].map(|(key, name)| (key, name.into()));
    let figures = Indices::NAMES.into_iter().zip(indices.values().map(Value::from));
    Map::from_iter(names.into_iter().chain(figures).map(|(key, value)| (key.into(), value))).into()
}

fn panel((title, factors): (&str, &Vec<Indices>)) -> Panel {
    let dots = |name: &str, offset: f64, index: fn(&Indices) -> Index| {
        let points = (0..).zip(factors).map(|(at, factor)| [f64::from(at) + offset, index(factor).value]);
        let band = factors.iter().map(|factor| [index(factor).low, index(factor).high]).collect();
        Series { band, ..Series::line(name, points).with_dots(4.5) }
    };
    let series =
        vec![dots("first order", -0.1, |factor| factor.first), dots("total", 0.1, |factor| factor.total)];
    let panel = Panel::new("parameter", title, series).with_units("", "share of variance");
    Panel { categories: factors.iter().map(|factor| factor.name().into()).collect(), ..panel }
}

impl Apportion {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let ((ensemble, inputs), json) = (self.setup.ensemble()?, self.setup.common.json);
        self.setup.check_has_no_flag(&self.vary)?;
        let study = Sensitivity::new(&ensemble, &self.vary, self.samples)?;
        self.output.iter().try_for_each(|path| check_table(path, &inputs))?;
        self.plot.iter().try_for_each(|path| check_output(path, PLOT_EXTENSIONS, &inputs))?;
        study.warnings().iter().for_each(present::warn);
        let found = study.run(&mut Bar::new("worlds"))?;
        let records = || {
            let measures = Outcome::MEASURES.iter().zip(&found);
            measures.flat_map(|(measure, factors)| factors.iter().map(|indices| record(measure, indices)))
        };
        if let Some(path) = &self.output {
            write_whole(path, |file| present::csv(file, records()))?;
        }
        if let Some(path) = &self.plot {
            let titles = ["index of CO2", "index of biomass"];
            write_plot(path, &Vec::from_iter(titles.into_iter().zip(&found).map(panel)))?;
        }
        if json || self.output.is_none() {
            present::records(out, records(), json)?;
        }
        Ok(())
    }
}
