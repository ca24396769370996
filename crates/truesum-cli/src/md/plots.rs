//! The plot of a run's table.

use truesum_io::{Panel, Series};
use truesum_md::Simulation;

use super::plan::Plan;
use super::table::Columns;

/// The columns that a checkpoint keeps for the plot, in this order. The first six are always there.
pub fn plotted(columns: &Columns) -> impl Iterator<Item = &str> {
    let others =
        columns.names.iter().map(String::as_str).filter(|name| *name == "volume" || name.starts_with("msd_"));
    ["time", "temp", "pe", "energy", "press", "msd"].into_iter().chain(others)
}

/// Each quantity has its own axis, since the energies differ by far more than either changes.
pub fn panels(plan: &Plan, columns: &Columns, simulation: &Simulation) -> Vec<Panel> {
    let line = |label: &str, names: [&str; 2]| {
        let places = names.map(|name| plotted(columns).position(|other| other == name).unwrap_or(usize::MAX));
        let points =
            plan.plotted.iter().map(|row| places.map(|at| row.get(at).map_or(f64::NAN, |bits| bits.value())));
        Series::line(label, points.filter(|point| !point[1].is_nan()))
    };
    let panel = |title: &str, name: &str, lines| {
        Panel::new("time", title, lines).with_units(&columns.unit("time"), &columns.unit(name))
    };
    let single = |(title, name)| panel(title, name, vec![line("", ["time", name])]);
    let (settings, mut panels) = (simulation.settings(), Vec::new());
    if settings.ramp_to.is_some() {
        let (title, name) =
            if settings.barostat.is_some() { ("volume", "volume") } else { ("potential energy", "pe") };
        let response = Panel::new("temperature", title, vec![line("", ["temp", name]).with_dots(1.5)]);
        panels.push(response.with_units(&columns.unit("temp"), &columns.unit(name)));
    }
    panels.extend(
        [
            ("temperature", "temp"),
            ("potential energy", "pe"),
            ("total energy", "energy"),
            ("pressure", "press"),
        ]
        .map(single),
    );
    panels.extend(settings.barostat.map(|_| single(("volume", "volume"))));
    if plan.has_msd {
        let by_type =
            (1..).zip(simulation.species()).filter(|_| plan.has_msd_by_type).map(|(kind, species)| {
                line(format!("type {kind} {}", species.name).trim_end(), ["time", &format!("msd_{kind}")])
            });
        let all = line(if plan.has_msd_by_type { "all" } else { "" }, ["time", "msd"]);
        panels.push(panel("mean squared displacement", "msd", [all].into_iter().chain(by_type).collect()));
    }
    panels
}
