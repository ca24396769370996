//! Files of settings, in TOML.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use toml::{Table, Value};

use crate::options::Numbers;
use crate::present::warn;

/// A file may state this as `version`, and is taken to be of it if it does not.
const VERSION: i64 = 1;

/// Keys may be in any letter case, with `-` or `_` between words. One that `T` lacks is an error.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read_with(path, |table| Ok(table.try_into()?))
}

/// The same, where the keys that are `A`'s flags or these `aliases` go to `A`, and the rest to `B`.
pub fn read_in_two<A: DeserializeOwned + clap::Args, B: DeserializeOwned>(
    path: &Path,
    aliases: &[&str],
) -> Result<(A, B)> {
    let flags = A::augment_args(clap::Command::new(""));
    let is_first =
        |key: &str| aliases.contains(&key) || flags.get_arguments().any(|flag| flag.get_id() == key);
    read_with(path, |table| {
        let (first, second): (Table, Table) = table.into_iter().partition(|(key, _)| is_first(key));
        Ok((first.try_into()?, second.try_into()?))
    })
}

fn read_with<T>(path: &Path, convert: impl Fn(Table) -> Result<T>) -> Result<T> {
    let text = truesum_io::read_text(path)?;
    let parse = || -> Result<T> {
        let mut table = with_plain_keys(text.parse().map_err(|error| with_hint(error, &text))?)?;
        if table.is_empty() {
            warn(format_args!("{}: it has no settings", path.display()));
        }
        if let Some(version) = table.remove("version").filter(|version| version.as_integer() != Some(VERSION))
        {
            bail!("its version is {version}, and this truesum reads only the number {VERSION}");
        }
        convert(table)
    };
    parse().map_err(|error| {
        anyhow!("{}: {}", path.display(), error.to_string().trim_end().replace("\nin `", " in `"))
    })
}

/// A word processor's spaces and quotes look like TOML's, so the parser's own message is a riddle.
fn with_hint(error: toml::de::Error, text: &str) -> anyhow::Error {
    let is_lookalike = |c: &char| (c.is_whitespace() && !c.is_ascii()) || "“”‘’−".contains(*c);
    let line =
        error.span().and_then(|span| text.get(..span.start)).map(|before| before.matches('\n').count());
    match line.and_then(|line| text.lines().nth(line)?.chars().find(is_lookalike)) {
        Some(found) => anyhow!(
            "{error}this line has the character U+{:04X}; type a plain space, quote or minus",
            u32::from(found)
        ),
        None => error.into(),
    }
}

fn with_plain_keys(table: Table) -> Result<Table> {
    let mut plain = Table::new();
    for (key, value) in table {
        if plain.insert(key.to_lowercase().replace(['-', ' '], "_"), plain_within(value)?).is_some() {
            bail!("the key {key} is given twice");
        }
    }
    Ok(plain)
}

fn plain_within(value: Value) -> Result<Value> {
    Ok(match value {
        Value::Table(inner) => with_plain_keys(inner)?.into(),
        Value::Array(items) => Value::Array(items.into_iter().map(plain_within).collect::<Result<_>>()?),
        other => other,
    })
}

/// A path in a file of settings is relative to that file.
pub fn beside(settings: &Path, named: &Path) -> PathBuf {
    settings.parent().unwrap_or(settings).join(named)
}

/// A value that is read as its flag's text is.
pub fn as_flag<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    value.as_str().unwrap_or(&value.to_string()).parse().map(Some).map_err(serde::de::Error::custom)
}

/// One value, or a list of them.
pub fn one_or_several<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Array(items) => Value::Array(items),
        one => Value::Array(vec![one]),
    }
    .try_into()
    .map_err(serde::de::Error::custom)
}

/// One number, a list or the text of a flag.
impl<'de, T: FromStr> Deserialize<'de> for Numbers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        value.as_str().unwrap_or(&value.to_string()).parse().map_err(serde::de::Error::custom)
    }
}
