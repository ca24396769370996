//! Files of settings, in TOML.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// A file may state this as `version`, and is taken to be of it if it does not.
const VERSION: i64 = 1;

/// Keys may be in any letter case, with `-` or `_` between words. One that `T` lacks is an error.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = truesum_io::read_text(path)?;
    let parse = || -> Result<T> {
        let mut table = with_plain_keys(text.parse()?)?;
        if let Some(version) = table.remove("version").filter(|version| version.as_integer() != Some(VERSION))
        {
            bail!("its version is {version}, and this truesum reads only the number {VERSION}");
        }
        Ok(table.try_into()?)
    };
    parse().map_err(|error| {
        anyhow!("{}: {}", path.display(), error.to_string().trim_end().replace("\nin `", " in `"))
    })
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
