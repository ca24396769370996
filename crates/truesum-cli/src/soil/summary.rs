//! The summaries of a sweep's settings, as a table and as response curves.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value};
use truesum_io::{Panel, Series, Stated, Table};
use truesum_soil::{Outcome, Parameter, Parameters, Summary};

use super::rows::FORMAT;
use crate::paths::{check_output, in_file};
use crate::present;
use crate::tables::report;

const MEASURES: [&str; 4] = ["co2", "biomass", "steps", "dormant"];
/// A plot has lines for up to this many settings of the other parameters, and otherwise up to this many dots.
const MOST_LINES: usize = 8;
const MOST_DOTS: usize = 4000;

/// A world's values of [`MEASURES`].
pub type Measures = [f64; 4];

pub fn measures_of(outcome: &Outcome) -> Measures {
    [outcome.co2, outcome.biomass, outcome.steps, outcome.dormant].map(|count| count as f64)
}

struct Setting {
    number: u64,
    parameters: Parameters,
    replicates: usize,
    summaries: [Summary; 4],
}

/// Takes worlds in order, and keeps their measures only until their setting is complete.
#[derive(Default)]
pub struct Summaries {
    settings: Vec<Setting>,
    current: Option<(u64, Parameters)>,
    measures: [Vec<f64>; 4],
}

impl Summaries {
    pub fn add(
        &mut self,
        setting: u64,
        parameters: impl FnOnce() -> Parameters,
        measures: Measures,
    ) -> Result<()> {
        if self.current.is_none_or(|(current, _)| current != setting) {
            self.close()?;
            self.current = Some((setting, parameters()));
        }
        self.measures.iter_mut().zip(measures).for_each(|(all, measure)| all.push(measure));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if let Some((number, parameters)) = self.current.take() {
            let [co2, biomass, steps, dormant] = self.measures.each_ref().map(|values| Summary::of(values));
            self.settings.push(Setting {
                number,
                parameters,
                replicates: self.measures[0].len(),
                summaries: [co2?, biomass?, steps?, dormant?],
            });
            self.measures.iter_mut().for_each(Vec::clear);
        }
        Ok(())
    }

    /// From the files of a sweep or of its shards, in any order.
    pub fn read(paths: &[PathBuf]) -> Result<Summaries> {
        const FIRST: [&str; 3] = ["format", "world", "setting"];
        const LEN: usize = FIRST.len() + MEASURES.len() + Parameter::ALL.len();
        let mut names =
            FIRST.into_iter().chain(MEASURES).chain(Parameter::ALL.iter().map(|parameter| parameter.name()));
        let (names, mut rows) = ([(); LEN].map(|()| names.next().unwrap_or_default()), Vec::new());
        let mut shared = None;
        for path in paths {
            let table = Table::read(path, &names, Stated::default()).map_err(in_file(path))?;
            for (line, cells) in
                table.cells(["worlds", "seed", "max_steps", "layout"]).map_err(in_file(path))?
            {
                if *shared.get_or_insert_with(|| cells.clone()) != cells {
                    bail!(
                        "{}: line {line}: its worlds, seed, max_steps or layout is not that of the first row",
                        path.display()
                    );
                }
            }
            let (found, mut findings) = table.numbers(names).map_err(in_file(path))?;
            findings.left_out.clear();
            report(path, &findings);
            rows.extend(found.into_iter().map(|(line, cells)| (path, line, cells)));
        }
        rows.sort_by(|a, b| a.2[1].total_cmp(&b.2[1]));
        let mut summaries = Summaries::default();
        for (at, (path, line, [format, world, setting, co2, biomass, steps, dormant, values @ ..])) in
            rows.iter().enumerate()
        {
            let (place, before) =
                (|| format!("{}: line {line}", path.display()), at.checked_sub(1).map(|at| &rows[at].2));
            if *format != f64::from(FORMAT) {
                bail!("{}: its format is {format}, and this truesum reads format {FORMAT}", place());
            } else if before.is_some_and(|before| before[1] == *world) {
                bail!("{}: world {world} is there twice", place());
            } else if before.is_some_and(|before| {
                before[2] > *setting || (before[2] == *setting && before[7..] != *values)
            }) {
                bail!("{}: it is not of the same sweep as the world before it", place());
            }
            let mut parameters = Parameters::default();
            Parameter::ALL.iter().zip(values).for_each(|(&parameter, &value)| parameters[parameter] = value);
            summaries.add(*setting as u64, || parameters, [*co2, *biomass, *steps, *dormant])?;
        }
        let worlds = shared.and_then(|[worlds, ..]| worlds.parse().ok()).unwrap_or(0.0);
        let numbers = rows.iter().map(|(.., cells)| cells[1]).chain([worlds]);
        if let Some((first, next)) = (0u64..).zip(numbers).find(|&(world, number)| number > world as f64) {
            present::warn(format_args!(
                "{} worlds are missing, among them {first} to {}; is a shard absent or unfinished?",
                worlds - rows.len() as f64,
                next - 1.0
            ));
        }
        Ok(summaries)
    }
}

#[derive(clap::Args)]
pub struct Report {
    /// Write the summary of each setting to this file, and print it only with --json
    #[arg(long, value_name = "OUT.csv")]
    summary: Option<PathBuf>,

    /// Plot the response of CO2 and biomass to the first varied parameter, with 95% intervals
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
}

impl Report {
    pub fn has_plot(&self) -> bool {
        self.plot.is_some()
    }

    pub fn check(&self, others: &[PathBuf]) -> Result<()> {
        self.summary.iter().try_for_each(|path| check_output(path, &["csv"], others))?;
        self.plot.iter().try_for_each(|path| check_output(path, &["svg"], others))
    }

    /// Without `varied`, it is the parameters that differ between settings, the slowest to change first.
    pub fn write(
        &self,
        out: &mut dyn Write,
        mut summaries: Summaries,
        varied: Option<Vec<Parameter>>,
        json: bool,
    ) -> Result<()> {
        summaries.close()?;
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
        let records = || settings.iter().map(|setting| record(setting, &varied));
        if let Some(path) = &self.summary {
            truesum_io::write_whole(path, |file| present::csv(file, records()))?;
        }
        if json || self.summary.is_none() {
            present::records(out, records(), json)?;
        }
        self.plot.iter().try_for_each(|path| plot(path, settings, &varied))
    }
}

fn record(setting: &Setting, varied: &[Parameter]) -> Value {
    let mut record = Map::from_iter([("setting".into(), setting.number.into())]);
    for &parameter in varied {
        let value = setting.parameters[parameter];
        record.insert(
            parameter.to_string(),
            if parameter.is_whole() { (value as u64).into() } else { value.into() },
        );
    }
    record.insert("replicates".into(), setting.replicates.into());
    for (name, Summary { mean, sd, low, high, .. }) in MEASURES.iter().zip(setting.summaries) {
        record.extend(
            [("mean", mean), ("sd", sd), ("low", low), ("high", high)]
                .map(|(figure, value)| (format!("{name}_{figure}"), value.into())),
        );
    }
    record.into()
}

fn plot(path: &Path, settings: &[Setting], varied: &[Parameter]) -> Result<()> {
    let Some((&first, others)) = varied.split_first() else {
        bail!("no parameter is varied, so there is no response to plot")
    };
    let mut lines: Vec<(String, Vec<&Setting>)> = Vec::new();
    for setting in settings {
        let name =
            Vec::from_iter(others.iter().map(|&other| format!("{other} {}", setting.parameters[other])))
                .join(", ");
        match lines.iter().position(|(known, _)| *known == name) {
            Some(at) => lines[at].1.push(setting),
            None if lines.len() > MOST_LINES => break,
            None => lines.push((name, vec![setting])),
        }
    }
    lines
        .iter_mut()
        .for_each(|(_, line)| line.sort_by(|a, b| a.parameters[first].total_cmp(&b.parameters[first])));
    let is_scatter = lines.len() > MOST_LINES || lines.iter().all(|(_, line)| line.len() == 1);
    let mut panels = Vec::new();
    for (measure, title) in ["CO2 released", "final biomass"].into_iter().enumerate() {
        let point = |setting: &Setting, along: Parameter| {
            [setting.parameters[along], setting.summaries[measure].mean]
        };
        if is_scatter {
            for &along in varied {
                let dots = Series::line(
                    "",
                    settings
                        .iter()
                        .step_by(settings.len().div_ceil(MOST_DOTS).max(1))
                        .map(|setting| point(setting, along)),
                );
                panels.push(Panel::new(
                    along.name(),
                    title,
                    vec![Series { radii: vec![2.5; dots.points.len()], ..dots }],
                ));
            }
            continue;
        }
        let curve = |(name, line): &(String, Vec<&Setting>)| Series {
            band: line
                .iter()
                .map(|setting| [setting.summaries[measure].low, setting.summaries[measure].high])
                .collect(),
            ..Series::line(name, line.iter().map(|setting| point(setting, first)))
        };
        panels.push(Panel::new(first.name(), title, lines.iter().map(curve).collect()));
    }
    Ok(truesum_io::write_plot(path, &panels)?)
}
