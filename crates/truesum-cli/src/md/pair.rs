//! The coefficients of two types, as they are typed.

use std::str::FromStr;

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer};

use crate::options::Numbers;
use crate::settings::one_or_several;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub types: Numbers<u32>,
    pub epsilon: f64,
    pub sigma: f64,
    pub cutoff: Option<f64>,
}

impl FromStr for Pair {
    type Err = String;

    fn from_str(text: &str) -> Result<Pair, String> {
        let Numbers(numbers) = text.replace(['=', ':'], " ").parse::<Numbers<String>>()?;
        let [a, b, epsilon, sigma, cutoff @ ..] = &numbers[..] else {
            return Err("it must be two types, epsilon, sigma and any cutoff, such as 1,2=1.5,0.8,2".into());
        };
        let real = |word: &String| word.parse().map_err(|_| format!("{word:?} is not a number"));
        if cutoff.len() > 1 {
            return Err("it has too many numbers; decimals take a point".into());
        }
        let cutoff = cutoff.first().map(real).transpose()?;
        Ok(Pair { types: format!("{a} {b}").parse()?, epsilon: real(epsilon)?, sigma: real(sigma)?, cutoff })
    }
}

/// In a run file, each is a table or its flag's text.
pub fn pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Pair>, D::Error> {
    let pair = |value: toml::Value| match value {
        toml::Value::String(text) => text.parse(),
        table => table.try_into().map_err(|error| error.to_string()),
    };
    one_or_several(deserializer)?
        .into_iter()
        .map(pair)
        .collect::<Result<_, _>>()
        .map_err(serde::de::Error::custom)
}

/// A pair of types, the lower first.
pub fn two(types: &Numbers<u32>) -> Result<[u32; 2]> {
    let [a, b]: [u32; 2] = types.0[..].try_into().ok().context("a pair has two types, such as 1,2")?;
    Ok([a.min(b), a.max(b)])
}
