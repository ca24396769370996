//! Observables by temperature, as a table and a plot.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};
use truesum_io::{PLOT_EXTENSIONS, write_plot, write_whole};
use truesum_lattice::{Measure, Measured};

use super::making::chains_for;
use super::model::read_boards;
use super::{Place, show};
use crate::options::{count, count_within};
use crate::paths::check_output;
use crate::present::{self, Bar};

#[derive(Clone)]
struct Temperatures(Vec<f64>);

#[derive(clap::Args)]
pub struct Study {
    /// In the energy's units: 2.3, or 1.5,2,2.3, or 1.5:3:16 for sixteen from 1.5 to 3
    #[arg(long, short, value_name = "T", value_parser = temperatures)]
    temperature: Temperatures,

    /// The sweeps of each chain, with its warm-up
    #[arg(long, default_value_t = Measure::default().sweeps, value_parser = count::<u32>)]
    sweeps: u32,

    /// The first sweeps, which are not measured [default: a fifth of them]
    #[arg(long, value_name = "N", value_parser = count::<u32>)]
    warm_up: Option<u32>,

    /// The chains at each temperature [default: 16, or one for each board of --start]
    #[arg(long, value_name = "N", value_parser = count_within(1..=u32::MAX))]
    chains: Option<u32>,

    /// Go on from these boards, in .npy, CSV or PNG: one for all the chains, or one for each [default: random ones]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,

    /// Fixes the result on the CPU, CUDA and OpenCL
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Write the table to this file, and print it only with --json
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,

    /// Plot each observable by temperature, with its error as a band
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    place: Place,
}

fn temperatures(text: &str) -> Result<Temperatures> {
    let number = |word: &str| word.trim().parse::<f64>().map_err(|_| anyhow!("{word:?} is not a number"));
    match Vec::from_iter(text.split(':'))[..] {
        [list] => list.split(',').map(number).collect::<Result<_>>().map(Temperatures),
        [from, to, many] => {
            let (from, to) = (number(from)?, number(to)?);
            let last =
                count_within(2..=1 << 16)(many).map_err(|error| anyhow!("the count is {many}; {error}"))? - 1;
            // To twelve digits, so that they are the numbers that a person would type.
            let spaced =
                |at: u32| number(&format!("{:.11e}", from + (to - from) * f64::from(at) / f64::from(last)));
            (0..=last).map(spaced).collect::<Result<_>>().map(Temperatures)
        }
        _ => bail!("a range is FROM:TO:COUNT, such as 1.5:3:16"),
    }
}

fn record(row: &Measured) -> Value {
    let mut record = Map::from_iter([("temperature".into(), row.temperature.into())]);
    for (name, estimate) in Measured::NAMES.into_iter().zip(row.estimates()) {
        record
            .extend([(name.into(), estimate.value.into()), (format!("{name}_error"), estimate.error.into())]);
    }
    record.insert("converged".into(), row.converged.into());
    record.into()
}

impl Study {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let (Place { device, common, description, text }, Temperatures(temperatures)) =
            (self.place, self.temperature);
        let boards = self.start.as_deref().map(|path| read_boards(path, &text)).transpose()?;
        let start = boards.as_ref().zip(self.start.as_deref());
        let (model, inputs) = description.build(start, &text)?;
        self.output.iter().try_for_each(|path| check_output(path, &["csv"], &inputs))?;
        self.plot.iter().try_for_each(|path| check_output(path, PLOT_EXTENSIONS, &inputs))?;
        let mut settings = Measure::default();
        (settings.sweeps, settings.warm_up, settings.seed) = (self.sweeps, self.warm_up, self.seed);
        settings.chains = chains_for(self.chains, start, settings.chains);
        settings.device = common.chosen_device(device.as_deref())?;
        let rows = match &boards {
            Some(boards) => model.measure_from(boards, &temperatures, &settings, &mut Bar::new("sweeps"))?,
            None => model.measure(&temperatures, &settings, &mut Bar::new("sweeps"))?,
        };
        Measured::warning(&rows).iter().for_each(present::warn);
        if let Some(path) = &self.output {
            write_whole(path, |file| present::csv(file, rows.iter().map(record)))?;
        }
        self.plot.iter().try_for_each(|path| write_plot(path, &show::measured_plots(&rows)))?;
        if common.json || self.output.is_none() {
            present::records(out, rows.iter().map(record), common.json)?;
        }
        Ok(())
    }
}
