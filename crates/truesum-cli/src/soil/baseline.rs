//! Which setting another is compared with.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use truesum_soil::{Parameter, Parameters};

/// The same for a baseline and for all the settings that are compared with it.
pub type Family = Vec<u64>;

#[derive(Clone)]
pub enum Baseline {
    /// One setting for all, by its number.
    Setting(u64),
    /// For each setting, the one that has these values and is otherwise the same.
    Values(Vec<(Parameter, f64)>),
}

impl Baseline {
    /// A setting's family, and whether it is that family's baseline.
    pub fn place_of(&self, number: u64, parameters: Parameters) -> (Family, bool) {
        match self {
            Baseline::Setting(baseline) => (Family::new(), number == *baseline),
            Baseline::Values(values) => {
                let mut moved = parameters;
                values.iter().for_each(|&(parameter, value)| moved[parameter] = value);
                (
                    Parameter::ALL.iter().map(|&one| (moved[one] + 0.0).to_bits()).collect(),
                    moved == parameters,
                )
            }
        }
    }

    pub fn check_is_among(&self, settings: impl Iterator<Item = (u64, Parameters)>) -> Result<()> {
        let (mut taken, mut numbers, mut has_baseline) = (Vec::new(), None, false);
        for (number, parameters) in settings {
            if self.place_of(number, parameters).1 {
                has_baseline = true;
                continue;
            }
            numbers = Some([numbers.map_or(number, |[first, _]: [u64; 2]| first), number]);
            if let (Baseline::Values(values), 0..8) = (self, taken.len()) {
                let own = Baseline::Values(values.iter().map(|&(one, _)| (one, parameters[one])).collect())
                    .to_string();
                taken.extend(Some(own).filter(|own| !taken.contains(own)));
            }
        }
        match (self, numbers.unwrap_or_default()) {
            (Baseline::Values(_), _) if has_baseline && numbers.is_none() => {
                bail!(
                    "every setting has {self}, so each would be its own baseline; name a parameter that is varied"
                )
            }
            _ if has_baseline => Ok(()),
            (Baseline::Setting(_), [first, last]) => {
                bail!("there is no {self} to be the baseline; the settings here are from {first} to {last}")
            }
            _ => bail!(
                "no setting has {self}, so it cannot be the baseline; there are such as {}",
                taken.join("; ")
            ),
        }
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Baseline::Setting(number) => write!(f, "setting {number}"),
            Baseline::Values(values) => f.write_str(
                &Vec::from_iter(values.iter().map(|(name, value)| format!("{name}={value}"))).join(","),
            ),
        }
    }
}

impl FromStr for Baseline {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Baseline> {
        let value = |part: &str| {
            let (name, value) =
                part.split_once('=').context("it must be a setting's number, or such as radius=30")?;
            Ok((name.parse()?, value.trim().parse().map_err(|_| anyhow!("{value:?} is not a number"))?))
        };
        match text.trim().parse() {
            Ok(number) => Ok(Baseline::Setting(number)),
            Err(_) => text.split(',').map(value).collect::<Result<_>>().map(Baseline::Values),
        }
    }
}
