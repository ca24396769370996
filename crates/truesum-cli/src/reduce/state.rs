//! A table's digest as a file. `docs/groups.md` gives the format.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use truesum_frames::{Decimal, Kind, Operation, Saved, Summary, check_room};

use super::digest::Digest;
use super::heading::Heading;
use super::question::Question;

pub const MAGIC: &[u8] = b"\x89TRUETB\n";
/// A state is written in the first version that can hold it, for older readers.
const VERSION: u32 = 3;
/// About what a cell of a key takes in a [`Header`] beside its text.
const KEY_CELL_BYTES: usize = 160;
const DAMAGED: &str = "the state is damaged or cut short";

/// Whether a file that starts so is a state, of a table or of an array.
pub fn is_a_state(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(b"\x89TRUEAC\n")
}

#[derive(Serialize, Deserialize)]
struct Header {
    op: String,
    skip_nan: bool,
    ddof: Option<u64>,
    dtype: Option<String>,
    by: Vec<String>,
    rows: u64,
    columns: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<Column>,
    /// From version 2, null is no value and "" is empty text. Before it, "" is no value.
    keys: Vec<Vec<Option<String>>>,
}

#[derive(Serialize, Deserialize)]
struct Column {
    name: String,
    narrow: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    /// Before version 3, it is only in the column's decimals.
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<u8>,
    empty: u64,
}

/// Those that Parquet has, by their names in a state.
fn times() -> impl Iterator<Item = (String, Kind)> {
    let of_unit = |(unit, places)| {
        let instant = |is_zoned| Kind::Instant { places, is_zoned };
        [("time", Kind::Time { places }), ("local", instant(false)), ("utc", instant(true))]
            .map(|(name, kind)| (format!("{name} {unit}"), kind))
    };
    [("ms", 3), ("us", 6), ("ns", 9)].into_iter().flat_map(of_unit).chain([("date".into(), Kind::Date)])
}

impl Column {
    fn of(heading: &Heading, version: u32) -> Column {
        let Heading { name, is_narrow, unit, time, scale, empty, .. } = heading.clone();
        let time = time.and_then(|time| times().find(|(_, kind)| *kind == time)).map(|(name, _)| name);
        Column { name, narrow: is_narrow, unit, time, scale: scale.filter(|_| version > 2), empty }
    }

    fn into_heading(self) -> Result<Heading> {
        let Column { name, narrow, unit, time, scale, empty } = self;
        let time = time.map(|time| times().find(|(name, _)| *name == time).context(DAMAGED)).transpose()?;
        Ok(Heading {
            name,
            is_narrow: narrow,
            unit,
            time: time.map(|(_, kind)| kind),
            scale,
            digits: None,
            empty,
        })
    }
}

impl Digest {
    /// With the groups in order, so that the bytes depend on neither the threads nor the order of the rows.
    pub fn saved(&mut self) -> Result<Vec<u8>> {
        let scales = Vec::from_iter(self.headings.iter().map(|heading| heading.scale));
        let Saved { mut keys, parts } = self.summary(true)?.1.save(&scales)?;
        let Question { ref operations, skip_nan, ddof, dtype, ref by, has_weights } = self.question;
        let has = |test: fn(&Heading) -> bool| self.headings.iter().any(test);
        let version = if operations.len() > 1 || has_weights || has(|heading| heading.time.is_some()) {
            VERSION
        } else if has(|heading| heading.scale.is_some() || heading.unit.is_some())
            || keys.iter().flatten().any(|cell| cell.as_deref() == Some(""))
        {
            2
        } else {
            keys.iter_mut().flatten().for_each(|cell| _ = cell.get_or_insert_default());
            1
        };
        let mut columns = Vec::from_iter(self.headings.iter().map(|heading| Column::of(heading, version)));
        let (op, dtype, weights) =
            (self.question.name(), dtype.map(|dtype| dtype.to_string()), columns.pop_if(|_| has_weights));
        let header =
            Header { op, skip_nan, ddof, dtype, by: by.clone(), rows: self.rows, columns, weights, keys };
        let mut bytes = [MAGIC, &version.to_le_bytes()].concat();
        let mut put = |part: Vec<u8>| bytes.extend((part.len() as u64).to_le_bytes().into_iter().chain(part));
        put(serde_json::to_vec(&header)?);
        for own in parts {
            own.into_iter().take(if version == 1 { 2 } else { usize::MAX }).for_each(&mut put);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Digest> {
        let checked =
            bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
        let (version, mut rest) =
            checked.and_then(|(body, _)| body.strip_prefix(MAGIC)?.split_first_chunk()).context(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            bail!("the state is of version {version}, and this truesum reads versions up to {VERSION}");
        }
        let mut part = || {
            let (len, after) = rest.split_first_chunk().context(DAMAGED)?;
            rest = after;
            rest.split_off(..u64::from_le_bytes(*len) as usize).context(DAMAGED)
        };
        let json = part()?;
        let count = |mark: u8| json.iter().filter(|&&byte| byte == mark).count();
        check_room(count(b'[').saturating_sub(3), KEY_CELL_BYTES * count(b',') + 2 * json.len())?;
        let Header { op, skip_nan, ddof, dtype, by, rows, columns, weights, mut keys } =
            serde_json::from_slice(json).context(DAMAGED)?;
        let question = Question {
            operations: op
                .split(',')
                .map(|name| name.parse().map(Operation::Statistic))
                .collect::<Result<_, _>>()?,
            skip_nan,
            ddof,
            dtype: dtype.map(|dtype| dtype.parse()).transpose()?,
            by,
            has_weights: weights.is_some(),
        };
        Question { ddof: None, dtype: None, ..question.clone() }.check().context(DAMAGED)?;
        let summary = Summary::new(question.of_columns(columns.len()))?;
        let parts = summary
            .saved_accumulators()
            .map(|count| (0..count + usize::from(version > 1)).map(|_| part()).collect());
        let parts: Vec<Vec<_>> = parts.collect::<Result<_>>()?;
        let mut headings =
            columns.into_iter().chain(weights).map(Column::into_heading).collect::<Result<Vec<_>>>()?;
        match version {
            1 => keys.iter_mut().flatten().for_each(|cell| _ = cell.take_if(|text| text.is_empty())),
            2 => headings
                .iter_mut()
                .zip(&parts)
                .for_each(|(heading, own)| heading.scale = own[2].first().copied()),
            _ => {}
        }
        if parts.is_empty()
            || !rest.is_empty()
            || headings.iter().any(|heading| heading.scale > Some(Decimal::MOST_DIGITS))
        {
            bail!(DAMAGED);
        }
        summary.load(&keys, &parts)?;
        let (kinds, are_texts) = (vec![Kind::Text; question.by.len()], vec![false; question.by.len()]);
        Ok(Digest { question, rows, headings, summaries: vec![(kinds, summary)], are_texts })
    }
}
