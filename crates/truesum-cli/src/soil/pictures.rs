//! Worlds over time, and the map of one.

use anyhow::Result;
use truesum_io::{Panel, Series};
use truesum_soil::{Run, Step, Summary, World};

/// A plot has about this many steps, and a map up to this many agents of each kind.
const PLOTTED_STEPS: usize = 400;
const MOST_DOTS: usize = 20_000;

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
        Ok(Panel::new("step", title, vec![series]))
    };
    [panel("CO2", |step| step.co2), panel("biomass", |step| step.biomass)].into_iter().collect()
}

/// The agents at the end of a run. A dot's area goes with its carbon, beside the most of its kind.
pub fn map(world: &World, run: &Run) -> Panel {
    let dots =
        |name: &str, places: &[[f32; 2]], carbon: &[u64], largest: f64, is_shown: &dyn Fn(usize) -> bool| {
            let (most, every) = (
                carbon.iter().max().map_or(1, |&most| most.max(1)) as f64,
                places.len().div_ceil(MOST_DOTS).max(1),
            );
            let largest = largest * (400.0 / places.len().clamp(400, MOST_DOTS) as f64).sqrt();
            let shown: Vec<_> = (0..places.len()).step_by(every).filter(|&at| is_shown(at)).collect();
            let name = if every > 1 { format!("{name}, 1 in {every}") } else { name.into() };
            let radii = shown.iter().map(|&at| 0.6 + largest * (carbon[at] as f64 / most).sqrt()).collect();
            Series { radii, ..Series::line(name, shown.iter().map(|&at| places[at].map(f64::from))) }
        };
    let colonies = |name, is_dormant| {
        dots(name, world.colonies.places(), &run.colony_carbon, 9.0, &|at| {
            run.colony_dormant[at] == is_dormant
        })
    };
    let series = vec![
        dots("deposits", world.deposits.places(), &run.deposit_carbon, 4.0, &|_| true),
        colonies("dormant colonies", true),
        colonies("active colonies", false),
    ];
    Panel { is_map: true, ..Panel::new("x", "y", series) }
}
