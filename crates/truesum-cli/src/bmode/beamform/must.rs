//! The struct `param`, in which MUST and PyMUST describe a probe.

use anyhow::{Result, bail};
use truesum_io::Archive;

use super::numeric::{Numeric, scalar};
use super::stated::Stated;
use super::transmits::Transmits;
use super::units::{Hertz, Metres, Seconds, Speed};

const PREFIX: &str = "param.";

fn is_field(name: &str) -> bool {
    name.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

pub fn has_param(archive: &Archive) -> bool {
    archive.names().iter().any(|name| is_field(name))
}

/// The only array beside `param`, or else the one that is named RF or IQ.
pub fn data_name(archive: &Archive) -> Result<Option<String>> {
    let others: Vec<_> = archive.names().iter().map(String::as_str).filter(|name| !is_field(name)).collect();
    let is_usual = |name: &&str| ["RF", "IQ"].iter().any(|usual| name.eq_ignore_ascii_case(usual));
    let usual: Vec<_> = others.iter().copied().filter(is_usual).collect();
    match (&others[..], &usual[..]) {
        ([only], _) | (_, [only]) => Ok(Some((*only).into())),
        ([], _) => bail!(
            "it holds no array of channel data; a cell array is not read, so join its cells with cat(3, RF{{:}})"
        ),
        _ => Ok(None),
    }
}

pub fn read(archive: &Archive) -> Result<Stated> {
    let number = |field: &str| scalar(archive, &format!("{PREFIX}{field}"));
    let array = |field: &str| Numeric::field(archive, &format!("{PREFIX}{field}"));
    for (field, what) in [
        ("elements", "places the elements one by one"),
        ("RXangle", "steers the reception"),
        ("passive", "is of passive imaging"),
    ] {
        if array(field)?.is_some_and(|Numeric(_, all)| all.iter().any(|&number| number != 0.0)) {
            bail!("{PREFIX}{field} {what}, which is not supported");
        }
    }
    let elements = number("Nelements")?;
    if let Some(count) = elements.filter(|count| count.fract() != 0.0 || *count < 0.0) {
        bail!("{PREFIX}Nelements must be a whole number, not {count}");
    }
    let delays = array("TXdelay")?;
    let from_delays =
        delays.as_ref().and_then(|Numeric(shape, _)| shape.iter().rfind(|&&len| len > 1).copied());
    Ok(Stated {
        elements: elements.map(|count| count as usize).or(from_delays),
        pitch: number("pitch")?.map(Metres),
        radius: number("radius")?.map(Metres),
        fc: number("fc")?.or(number("f0")?).map(Hertz),
        fs: number("fs")?.map(Hertz),
        c: number("c")?.map(Speed),
        t0: number("t0")?.map(Seconds),
        bandwidth: number("bandwidth")?,
        pulse_rate: number("PRF")?.or(number("PRP")?.map(f64::recip)),
        f_number: number("fnumber")?,
        transmits: delays.map(Transmits::Delays),
        ..Stated::default()
    })
}
