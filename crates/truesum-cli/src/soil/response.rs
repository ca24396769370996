//! How CO2 and biomass respond to the varied parameters: as curves for a grid, and as dots for a hypercube.

use anyhow::{Result, bail};
use truesum_io::{Panel, Series};
use truesum_soil::{Parameter, Summary};

use super::pictures::{CARBON, unit_of};
use super::summaries::{Setting, Summaries};

/// A plot has lines for up to this many settings of the other parameters, and otherwise up to this many dots.
const MOST_LINES: usize = 8;
const MOST_DOTS: usize = 4000;

/// The settings that share their values of some parameters, by those values' names and in the order of another's.
fn lines<'a>(
    settings: &'a [Setting],
    first: Parameter,
    others: &[Parameter],
) -> Vec<(String, Vec<&'a Setting>)> {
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
    lines
}

/// The means, and then any differences from the baseline.
pub fn panels(Summaries { settings, baseline, .. }: &Summaries, varied: &[Parameter]) -> Result<Vec<Panel>> {
    let Some((&first, others)) = varied.split_first() else {
        bail!("no parameter is varied, so there is no response to plot")
    };
    let lines = lines(settings, first, others);
    let is_scatter = lines.len() > MOST_LINES || lines.iter().all(|(_, line)| line.len() == 1);
    let means = ["CO2 released", "final biomass"]
        .map(String::from)
        .into_iter()
        .enumerate()
        .map(|(at, title)| (at, title, false));
    let differences = baseline.iter().flat_map(|baseline| {
        ["CO2", "biomass"]
            .into_iter()
            .enumerate()
            .map(move |(at, name)| (at, format!("{name} less that of {baseline}"), true))
    });
    let mut panels = Vec::new();
    for (measure, title, is_difference) in means.chain(differences) {
        let summary = |setting: &Setting| match is_difference {
            true => setting.difference.as_ref().map(|difference| difference.summaries[measure]),
            false => Some(setting.summaries[measure]),
        };
        let series = |name: &str, shown: &[&Setting], along: Parameter| {
            let found =
                shown.iter().filter_map(|setting| Some((setting.parameters[along], summary(setting)?)));
            let (points, band) =
                found.map(|(x, Summary { mean, low, high, .. })| ([x, mean], [low, high])).unzip();
            Series { name: name.into(), points, band, ..Series::default() }
        };
        let panel = |along: Parameter, series| {
            Panel::new(along.name(), &title, series).with_units(unit_of(along), CARBON)
        };
        if is_scatter {
            let shown = Vec::from_iter(settings.iter().step_by(settings.len().div_ceil(MOST_DOTS).max(1)));
            panels.extend(
                varied.iter().map(|&along| panel(along, vec![series("", &shown, along).with_dots(2.5)])),
            );
        } else {
            panels.push(panel(first, lines.iter().map(|(name, line)| series(name, line, first)).collect()));
        }
    }
    Ok(panels)
}
