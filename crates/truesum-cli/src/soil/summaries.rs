//! The summaries of a sweep's settings, and their differences from a baseline.

use std::collections::HashMap;

use anyhow::Result;
use truesum_soil::{Parameters, Summary};

use super::baseline::{Baseline, Family};

/// A world's values of `Outcome::MEASURES`.
pub type Measures = [f64; 4];

pub struct Setting {
    pub number: u64,
    pub parameters: Parameters,
    pub replicates: usize,
    pub summaries: [Summary; 4],
    pub difference: Option<Box<Difference>>,
}

/// A setting less its baseline.
pub struct Difference {
    pub baseline: u64,
    /// The layouts that both have, if the sweep is paired.
    pub pairs: Option<usize>,
    pub summaries: [Summary; 4],
}

/// One setting's worlds, in order.
#[derive(Default)]
struct Worlds {
    /// Their numbers within the setting, if the sweep is paired.
    replicates: Vec<u64>,
    measures: [Vec<f64>; 4],
}

/// Takes worlds in order, and keeps their measures only until their setting is complete and has been compared.
#[derive(Default)]
pub struct Summaries {
    pub settings: Vec<Setting>,
    pub baseline: Option<Baseline>,
    pub is_paired: bool,
    current: Option<(u64, Parameters)>,
    worlds: Worlds,
    /// Each with its index among the settings.
    baselines: HashMap<Family, (usize, Worlds)>,
    waiting: HashMap<Family, Vec<(usize, Worlds)>>,
}

fn of_each(summary: impl Fn(usize) -> truesum::Result<Summary>) -> Result<[Summary; 4]> {
    Ok([summary(0)?, summary(1)?, summary(2)?, summary(3)?])
}

impl Summaries {
    /// A paired sweep is compared with its first setting, unless it has another baseline.
    pub fn new(baseline: Option<Baseline>, is_paired: bool) -> Summaries {
        Summaries {
            baseline: baseline.or(is_paired.then_some(Baseline::Setting(0))),
            is_paired,
            ..Summaries::default()
        }
    }

    pub fn add(
        &mut self,
        setting: u64,
        replicate: u64,
        parameters: impl FnOnce() -> Parameters,
        measures: Measures,
    ) -> Result<()> {
        if self.current.is_none_or(|(current, _)| current != setting) {
            self.close()?;
            self.current = Some((setting, parameters()));
        }
        self.worlds.replicates.extend(self.is_paired.then_some(replicate));
        self.worlds.measures.iter_mut().zip(measures).for_each(|(all, measure)| all.push(measure));
        Ok(())
    }

    /// Ends the latest setting.
    pub fn close(&mut self) -> Result<()> {
        let Some((number, parameters)) = self.current.take() else { return Ok(()) };
        let (worlds, at) = (std::mem::take(&mut self.worlds), self.settings.len());
        let (replicates, summaries) =
            (worlds.measures[0].len(), of_each(|which| Summary::of(&worlds.measures[which]))?);
        self.settings.push(Setting { number, parameters, replicates, summaries, difference: None });
        let Some(baseline) = &self.baseline else { return Ok(()) };
        let (family, is_baseline) = baseline.place_of(number, parameters);
        // Only pairs need more than the summaries.
        let own = (at, if self.is_paired { worlds } else { Worlds::default() });
        let mut ready = Vec::new();
        if self.baselines.contains_key(&family) {
            ready.push(own);
        } else if is_baseline {
            self.settings[at].difference = self.difference(&own, &own)?;
            ready = self.waiting.remove(&family).unwrap_or_default();
            self.baselines.insert(family.clone(), own);
        } else {
            self.waiting.entry(family.clone()).or_default().push(own);
        }
        for own in ready {
            self.settings[own.0].difference = self.difference(&own, &self.baselines[&family])?;
        }
        Ok(())
    }

    /// There is none if the two are paired but have no layout in common, as may be so in a shard.
    fn difference(
        &self,
        (at, ours): &(usize, Worlds),
        (base, theirs): &(usize, Worlds),
    ) -> Result<Option<Box<Difference>>> {
        let both = [at, base].map(|&index| &self.settings[index]);
        let shared = |(ours, replicate)| Some((ours, theirs.replicates.binary_search(replicate).ok()?));
        let pairs = Vec::from_iter(ours.replicates.iter().enumerate().filter_map(shared));
        let summaries = of_each(|which| match self.is_paired {
            true => Summary::of(&Vec::from_iter(
                pairs.iter().map(|&(a, b)| ours.measures[which][a] - theirs.measures[which][b]),
            )),
            false if at == base => Summary::of(&[0.0; 2]),
            false => {
                Ok(Summary::difference(both.map(|setting| (setting.summaries[which], setting.replicates))))
            }
        });
        let pairs = self.is_paired.then_some(pairs.len());
        Ok(if pairs == Some(0) {
            None
        } else {
            Some(Box::new(Difference { baseline: both[1].number, pairs, summaries: summaries? }))
        })
    }
}
