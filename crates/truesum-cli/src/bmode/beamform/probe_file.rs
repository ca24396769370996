//! A file that is read only for what it says of a probe: by `--probe`, and by Python.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use truesum_bmode::{Probe, Wave};
use truesum_io::{Archive, Input};

use super::stated::Stated;
use super::{must, uff};
use crate::paths::in_file;

/// The probe in a TOML, MAT or UFF file. `group` chooses among a UFF file's recordings.
pub fn read(path: &Path, group: Option<&str>) -> Result<Stated> {
    let input = Input::open(path)?;
    if input.is_table() || path.metadata()?.len() == 0 {
        return Stated::from_toml(path);
    }
    let archive = input.into_archive()?.ok_or_else(|| anyhow!("it is not TOML, MAT or UFF"));
    archive.and_then(|archive| in_archive(&archive, group)).map_err(in_file(path))
}

fn in_archive(archive: &Archive, group: Option<&str>) -> Result<Stated> {
    if must::has_param(archive) {
        return must::read(archive);
    }
    match uff::Group::find(archive, group)? {
        Some(group) => group.read(),
        None => bail!("it describes no probe: it has neither a struct named param nor UFF's channel data"),
    }
}

/// Those fields of a [`Probe`] that a file gives, by their names.
#[doc(hidden)]
pub fn probe_values(path: &Path, group: Option<&str>) -> Result<Vec<(&'static str, f64)>> {
    let stated = read(path, group)?;
    let has_one_transmit = stated.transmits.as_ref().is_some_and(|transmits| transmits.is_single());
    let values = [
        ("elements", stated.elements.map(|count| count as f64)),
        ("pitch", stated.pitch.map(|pitch| pitch.0)),
        ("radius", stated.radius.map(|radius| radius.0)),
        ("fc", stated.fc.map(|fc| fc.0)),
        ("modulation_frequency", stated.modulation_frequency.map(|frequency| frequency.0)),
        ("fs", stated.fs.map(|fs| fs.0)),
        ("c", stated.c.map(|c| c.0)),
        ("t0", stated.t0.map(|t0| t0.0)),
        ("bandwidth", stated.bandwidth),
        ("prf", stated.prf.map(|prf| prf.0).or(stated.pulse_rate.filter(|_| has_one_transmit))),
    ];
    Ok(values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// A file's transmits, on the probe as it was finally given.
#[doc(hidden)]
pub fn probe_waves(path: &Path, group: Option<&str>, probe: &Probe) -> Result<Vec<Wave>> {
    let mut probe = *probe;
    probe.prf = None;
    let waves = read(path, group)?.waves(&probe)?;
    if waves.is_empty() {
        bail!("{}: it does not describe the transmits", path.display());
    }
    Ok(waves)
}
