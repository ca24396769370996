//! The summaries of a sweep's settings, as a table.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value};
use truesum_io::{PLOT_EXTENSIONS, write_plot, write_whole};
use truesum_soil::{Outcome, Parameter, Summary};

use super::baseline::Baseline;
use super::response;
use super::summaries::{Setting, Summaries};
use crate::paths::{check_output, start_of};
use crate::present;

#[derive(clap::Args)]
pub struct Report {
    /// Give each setting's difference from this one: its number, or such as colony_clusters=0 for the one that has
    /// that value and is otherwise the same [default: 0 if the sweep is paired, and else none]
    #[arg(long, value_name = "SETTING")]
    pub baseline: Option<Baseline>,

    /// Write the summary of each setting to this file, and print it only with --json
    #[arg(long, value_name = "OUT.csv")]
    pub summary: Option<PathBuf>,

    /// Plot the response of CO2 and biomass to the first varied parameter, with 95% intervals
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,
}

/// Checks an output in CSV that is no sweep's rows. Those take long to make, and often have a name much like it.
pub fn check_table(path: &Path, others: &[PathBuf]) -> Result<()> {
    check_output(path, &["csv"], others)?;
    if path.is_file() && start_of(path).is_ok_and(|start| start.starts_with(b"world,se")) {
        bail!("{} holds a sweep's rows, which would be lost; give the output another name", path.display());
    }
    Ok(())
}

impl Report {
    pub fn has_plot(&self) -> bool {
        self.plot.is_some()
    }

    pub fn check(&self, others: &[PathBuf]) -> Result<()> {
        self.summary.iter().try_for_each(|path| check_table(path, others))?;
        self.plot.iter().try_for_each(|path| check_output(path, PLOT_EXTENSIONS, others))
    }

    /// Without `varied`, it is the parameters that differ between settings, the slowest to change first.
    pub fn write(
        &self,
        out: &mut dyn Write,
        summaries: Summaries,
        varied: Option<Vec<Parameter>>,
        json: bool,
    ) -> Result<()> {
        let settings = &summaries.settings;
        let first_change = |parameter: Parameter| {
            settings
                .iter()
                .position(|setting| setting.parameters[parameter] != settings[0].parameters[parameter])
        };
        let varied = varied.unwrap_or_else(|| {
            let mut varied =
                Vec::from_iter(Parameter::ALL.iter().copied().filter(|&one| first_change(one).is_some()));
            varied.sort_by_key(|&parameter| std::cmp::Reverse(first_change(parameter)));
            varied
        });
        let lacking = settings.iter().filter(|setting| setting.difference.is_none()).count();
        if let Some(baseline) = summaries.baseline.as_ref().filter(|_| lacking > 0) {
            present::warn(format_args!(
                "{lacking} settings have no difference, since the worlds of their baseline, {baseline}, are not here"
            ));
        }
        let records =
            || settings.iter().map(|setting| record(setting, &varied, summaries.baseline.is_some()));
        if let Some(path) = &self.summary {
            write_whole(path, |file| present::csv(file, records()))?;
        }
        if json || self.summary.is_none() {
            present::records(out, records(), json)?;
        }
        self.plot.iter().try_for_each(|path| Ok(write_plot(path, &response::panels(&summaries, &varied)?)?))
    }
}

fn record(setting: &Setting, varied: &[Parameter], is_compared: bool) -> Value {
    let mut record = Map::from_iter([("setting".into(), setting.number.into())]);
    for &parameter in varied {
        let value = setting.parameters[parameter];
        record.insert(
            parameter.to_string(),
            if parameter.is_whole() { (value as u64).into() } else { value.into() },
        );
    }
    record.insert("replicates".into(), setting.replicates.into());
    for (name, Summary { mean, sd, low, high, .. }) in Outcome::MEASURES.iter().zip(setting.summaries) {
        let figures = [("mean", mean), ("sd", sd), ("low", low), ("high", high)];
        record.extend(figures.map(|(figure, value)| (format!("{name}_{figure}"), value.into())));
    }
    if is_compared {
        let difference = setting.difference.as_deref();
        record.insert("baseline".into(), difference.map(|found| found.baseline).into());
        record.insert("pairs".into(), difference.and_then(|found| found.pairs).into());
        for (which, name) in Outcome::MEASURES.iter().enumerate() {
            let figures = difference
                .map(|found| found.summaries[which])
                .map(|found| [found.mean, found.low, found.high]);
            for (at, suffix) in ["", "_low", "_high"].into_iter().enumerate() {
                record
                    .insert(format!("{name}_difference{suffix}"), figures.map(|figures| figures[at]).into());
            }
        }
    }
    record.into()
}
