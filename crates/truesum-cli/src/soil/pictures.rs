//! Worlds over time, the map of one, and the units of every plot.

use anyhow::Result;
use truesum_io::{Panel, Series};
use truesum_soil::{Agents, Parameter, Run, Step, Summary, World};

/// A plot has about this many steps, and a map up to this many agents of each kind.
const PLOTTED_STEPS: usize = 400;
const MOST_DOTS: usize = 20_000;

/// The model takes any one unit of each.
pub const CARBON: &str = "carbon units";
const LENGTH: &str = "length units";

pub fn unit_of(parameter: Parameter) -> &'static str {
    use Parameter::*;
    match parameter {
        ColonyCarbon | DepositCarbon | InitialCo2 => CARBON,
        Width | Depth | Radius | ColonySpread | DepositSpread => LENGTH,
        RespirationRate | GrowthRate | DecompositionRate => "per step",
        _ => "count",
    }
}

/// CO2 and biomass: the mean over the histories, in a band of one standard deviation. Each history starts
/// before the first step, and a world that has ended stays as it was.
pub fn over_time(histories: &[Vec<Step>]) -> Result<Vec<Panel>> {
    let last = histories.iter().map(|history| history.len() - 1).max().unwrap_or(0);
    let name = if histories.len() > 1 { format!("mean ± sd of {}", histories.len()) } else { String::new() };
    let panel = |title: &str, measure: fn(&Step) -> u64| {
        let mut series = Series::line(&name, []);
        for step in (0..last).step_by(last / PLOTTED_STEPS + 1).chain([last]) {
            let values: Vec<_> = histories
                .iter()
                .map(|history| measure(&history[step.min(history.len() - 1)]) as f64)
                .collect();
            let Summary { mean, sd, .. } = Summary::of(&values)?;
            series.points.push([step as f64, mean]);
            series.band.extend(sd.is_finite().then_some([mean - sd, mean + sd]));
        }
        Ok(Panel::new("step", title, vec![series]).with_units("", CARBON))
    };
    [panel("CO2", |step| step.co2), panel("biomass", |step| step.biomass)].into_iter().collect()
}

/// The agents at the end of a run, from above, and if any has a z, from the side too.
pub fn map(world: &World, run: &Run) -> Vec<Panel> {
    let is_deep = [&world.colonies, &world.deposits].iter().any(|agents| !agents.depths().is_empty());
    let from_side =
        is_deep.then(|| view(world, run, "z", |agents, at| agents.depths().get(at).copied().unwrap_or(0.0)));
    [view(world, run, "y", |agents, at| agents.places()[at][1])].into_iter().chain(from_side).collect()
}

/// A dot's area goes with its carbon, beside the most of its kind.
fn view(world: &World, run: &Run, axis: &str, up: fn(&Agents, usize) -> f32) -> Panel {
    let dots =
        |name: &str, agents: &Agents, carbon: &[u64], largest: f64, is_shown: &dyn Fn(usize) -> bool| {
            let places = agents.places();
            let (most, every) = (
                carbon.iter().max().map_or(1, |&most| most.max(1)) as f64,
                places.len().div_ceil(MOST_DOTS).max(1),
            );
            let largest = largest * (400.0 / places.len().clamp(400, MOST_DOTS) as f64).sqrt();
            let shown: Vec<_> = (0..places.len()).step_by(every).filter(|&at| is_shown(at)).collect();
            let name = if every > 1 { format!("{name}, 1 in {every}") } else { name.into() };
            let radii = shown.iter().map(|&at| 0.6 + largest * (carbon[at] as f64 / most).sqrt()).collect();
            Series {
                radii,
                ..Series::line(name, shown.iter().map(|&at| [places[at][0], up(agents, at)].map(f64::from)))
            }
        };
    let colonies = |name, is_dormant| {
        dots(name, &world.colonies, &run.colony_carbon, 9.0, &|at| run.colony_dormant[at] == is_dormant)
    };
    let series = vec![
        dots("deposits", &world.deposits, &run.deposit_carbon, 4.0, &|_| true),
        colonies("dormant colonies", true),
        colonies("active colonies", false),
    ];
    Panel { is_map: true, ..Panel::new("x", axis, series).with_units(LENGTH, LENGTH) }
}
