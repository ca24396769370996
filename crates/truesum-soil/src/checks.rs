//! Settings that would not do what their author expects, which are refused or warned of.

use truesum::{Result, refuse};

use crate::Parameter::{self, *};
use crate::{Agents, Ensemble, Parameters};

/// Each rate, the kind of agent that it acts on, and what comes of its being lost. A colony's own rates are the first.
const RULES: [(Parameter, usize, &str); 3] = [
    (RespirationRate, 0, "such a colony releases no CO2, and a step with none ends the run"),
    (GrowthRate, 0, "such a colony never grows"),
    (DecompositionRate, 1, "such a deposit offers nothing"),
];

fn is_lost(rate: f64, carbon: u64) -> bool {
    rate > 0.0 && carbon > 0 && rate as f32 * (carbon as f32) < 1.0
}

fn lost(rule: usize, rate: &str, carbon: u64) -> String {
    format!(
        "{rate} of a carbon of {carbon} rounds to nothing, since carbon is whole, so {}; count carbon in a smaller unit",
        RULES[rule].2
    )
}

impl Ensemble {
    /// Refuses to vary a parameter twice, or one that would change nothing.
    #[doc(hidden)]
    pub fn check_varied(&self, varied: &[Parameter]) -> Result<()> {
        for (at, &parameter) in varied.iter().enumerate() {
            self.check_matters(parameter)?;
            if varied[..at].contains(&parameter) {
                refuse!(Invalid, "{parameter} is varied twice");
            } else if self.colonies.as_ref().is_some_and(|colonies| colonies.all_have_own(parameter)) {
                refuse!(Invalid, "{parameter} changes nothing, since every colony has its own");
            }
        }
        for (spread, clusters) in [(ColonySpread, ColonyClusters), (DepositSpread, DepositClusters)] {
            if varied.contains(&spread) && !varied.contains(&clusters) && self.parameters[clusters] == 0.0 {
                refuse!(Invalid, "{spread} changes nothing while {clusters} is 0");
            }
        }
        Ok(())
    }

    /// What to warn of, if rounding the given agents' places to f32 may have changed their links, at its own
    /// radius or at any that replace it.
    #[doc(hidden)]
    pub fn rounding_warnings(&self, varied_radii: Option<&[f64]>) -> Vec<String> {
        let own = [self.parameters[Radius]];
        let warning = |(agents, kind): (Option<&Agents>, Parameter)| {
            Some(format!("{kind}: {}", agents?.rounding_warning(varied_radii.unwrap_or(&own))?))
        };
        self.given().into_iter().zip([Colonies, Deposits]).filter_map(warning).collect()
    }

    /// What to warn of, if only one kind of agent leaves the plane, or if a rate is so small that it rounds to nothing,
    /// in any of these settings.
    #[doc(hidden)]
    pub fn warnings(&self, settings: impl IntoIterator<Item = Parameters>) -> Vec<String> {
        let mut found: [Option<String>; 4] = Default::default();
        let mut least_given = [None; 3];
        for (rule, (rate, kind, _)) in RULES.into_iter().enumerate() {
            let Some(agents) = self.given()[kind] else { continue };
            for (index, &carbon) in agents.carbon.iter().enumerate().filter(|(_, carbon)| **carbon > 0) {
                match agents.rates.get(index).and_then(|rates| *rates.get(rule)?) {
                    Some(own) if found[rule].is_none() && is_lost(own.into(), carbon) => {
                        found[rule] =
                            Some(lost(rule, &format!("the {rate} {own} of colony {index} (from 0)"), carbon))
                    }
                    Some(_) => {}
                    None => {
                        least_given[rule] =
                            Some(least_given[rule].map_or(carbon, |least: u64| least.min(carbon)))
                    }
                }
            }
        }
        for setting in settings {
            for (rule, (rate, kind, _)) in RULES.into_iter().enumerate() {
                let random = setting[[ColonyCarbon, DepositCarbon][kind]] as u64;
                let carbon = self.given()[kind].map_or(random, |_| least_given[rule].unwrap_or(0));
                if found[rule].is_none() && is_lost(setting[rate], carbon) {
                    found[rule] = Some(lost(rule, &format!("{rate} {}", setting[rate]), carbon));
                }
            }
            let has_z = self
                .given()
                .map(|given| given.map_or(setting[Depth] > 0.0, |agents| !agents.depths.is_empty()));
            let is_deep =
                self.given().map(|given| given.map_or(setting[Depth] > 0.0, |agents| agents.deepest > 0.0));
            if let Some(flat) = (0..2).find(|&kind| !has_z[kind] && is_deep[1 - kind] && found[3].is_none()) {
                let [flat_kind, deep_kind] = [flat, 1 - flat].map(|kind| [Colonies, Deposits][kind]);
                let remedy = if self.given()[flat].is_some() {
                    "give them a column z"
                } else {
                    "give the world a depth"
                };
                found[3] =
                    Some(format!("the {deep_kind} have a z, but the {flat_kind} all lie at z = 0; {remedy}"));
            }
        }
        found.into_iter().flatten().collect()
    }

    /// Refuses a parameter that describes random agents of a kind that is given.
    #[doc(hidden)]
    pub fn check_matters(&self, parameter: Parameter) -> Result<()> {
        let is_unused = match parameter {
            Colonies | ColonyCarbon | ColonyClusters | ColonySpread => self.colonies.is_some(),
            Deposits | DepositCarbon | DepositClusters | DepositSpread => self.deposits.is_some(),
            Depth => self.colonies.is_some() && self.deposits.is_some(),
            _ => false,
        };
        if is_unused {
            refuse!(Invalid, "{parameter} describes agents that are placed at random, and these are given");
        }
        Ok(())
    }
}
